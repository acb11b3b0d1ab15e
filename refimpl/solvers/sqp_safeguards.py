"""What `minimize` does when SQP has ended. Each safeguard looks at the last record, and may start SQP again.

finer differences   Forward differences cannot lead closer, so turn to central ones.
restoration         Stuck at an infeasible point, minimise the violation alone, as filter methods do (Nocedal and
                    Wright 2006). If it has a minimum above 0, the problem is INFEASIBLE.
Newton restart      Stuck at a feasible point, B may be to blame, so go on from the measured Hessian. If even
                    Newton's step promises less than rounding, the point is as good as f can show. Ours.
saddle escape       The KKT conditions hold at maxima and saddles too (`saddles.py`). Ours.
horizon             A run that goes on for ever is stopped, and is UNBOUNDED if it is feasible. Ours.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from refimpl.algorithms import sqp
from refimpl.algorithms.sqp import TOLERANCE, SqpStep, Subproblem, sqp_steps
from refimpl.numerics.checks import Array
from refimpl.numerics.program import Point, Trial, typical_scales
from refimpl.numerics.steps import Status
from refimpl.solvers.hessian import made_positive, measured_hessian
from refimpl.solvers.optimality import ROUNDED_LEVEL, is_confirmed, is_optimal_by_newton, sizes
from refimpl.solvers.program import UserProgram
from refimpl.solvers.saddles import lower_point
from refimpl.solvers.steps import budget

MAX_RESTARTS = 30  # more would be going round in circles
HORIZON = 1e20  # x has run off when it has grown by this factor; rounding may end the run at its square root
LEAST_OBJECTIVE = -1e150  # below this, the square of f overflows
RESTORED = 1e-8  # the fall in the squared violations at which SQP takes over again
RESTORATION_STEPS = 300

MESSAGES = sqp.MESSAGES | {
    Status.INFEASIBLE: "The constraints are violated, and no small move lessens that. Loosen them, or start elsewhere.",
    Status.UNBOUNDED: "The objective keeps falling, with no minimum. Add the bound or constraint that is missing.",
}


class Start(NamedTuple):
    """Where a run of SQP starts, and why. Without a B or scales, SQP chooses its own."""

    move: str
    point: Point
    hessian: Array | None = None
    x_scale: Array | None = None
    is_newton: bool = False  # whether B was measured here


def safeguarded_steps(
    program: UserProgram,
    tol: float = TOLERANCE,
    hessian: Array | None = None,
    x_scale: Array | None = None,
    **settings: Any,
) -> Iterator[SqpStep]:
    """The records of `sqp_steps(**settings)` and of its restarts, as one run. `hessian` is the first B.

    Where rounding ends a run short of a very small `tol`, the default one decides the verdict.
    """
    point = program.at(program.x0)
    x_scale = program.x_scale = typical_scales(point, program.layout.general) if x_scale is None else x_scale
    start, horizon = Start("start", point, hessian, x_scale), HORIZON * max(x_scale.max(), 1)
    path: list[Trial] = []
    for restarts in range(MAX_RESTARTS + 1):
        given: dict[str, Any] = {"hessian": start.hessian, "x_scale": start.x_scale, **settings}
        for step in sqp_steps(program, start.point, is_solution=partial(is_confirmed, program, tol), **given):
            qp = step.subproblem
            if step.iteration == 0:
                first = qp
            if restarts:
                step = replace(step, iteration=len(path), move=step.move if step.iteration else start.move)
            path.append(Trial(step.x, step.fun, qp.point.c, qp.point.violation))
            if step.status or step.x.dot(step.x) > horizon**2 or step.fun < LEAST_OBJECTIVE:
                break
            yield step
        if not (qp.solved or settings.get("relaxation", True)):  # no rescue hides what the relaxation is for
            yield step
            return
        outcome = _outcome(program, step, first if start.is_newton else None, path, max(tol, TOLERANCE))
        if outcome in (Status.CONVERGED, Status.STALLED) and (lower := lower_point(program, qp, path)):
            outcome = Start("restart", lower, None, np.maximum(qp.x_scale, np.abs(lower.x)))
            horizon = max(horizon, HORIZON * np.abs(lower.x).max())
        if isinstance(outcome, Status) or restarts == MAX_RESTARTS:
            break
        yield replace(step, status=None, message="")
        start = outcome
    status = outcome if isinstance(outcome, Status) else Status.STALLED
    yield step if status is step.status else replace(step, status=status, message=MESSAGES[status])


def _outcome(
    program: UserProgram, step: SqpStep, newton: Subproblem | None, path: list[Trial], tol: float
) -> Status | Start:
    """The verdict on a run that ended at `step`, or where to start the next. `newton` began it, with a measured B."""
    qp, point = step.subproblem, step.subproblem.point
    if _has_run_off(program, step, path[0]):
        return Status.UNBOUNDED
    if step.status in (Status.CONVERGED, Status.NOT_FINITE):
        return step.status

    was_coarse = program.coarse
    if not newton:
        program.refine(point.x)
        point = program.at(point.x)
    if not point.is_finite:
        return Status.NOT_FINITE
    if was_coarse and step.status:
        return Start("restart", point, qp.B, qp.x_scale)

    size = sizes(qp)
    if not point.is_feasible(size, tol):
        restored, status = restore(program, point, qp.x_scale)
        if status is None or restored.is_feasible(size, tol):
            return Start("restoration", restored, None, qp.x_scale)
        was_feasible = any(not each.violation.any() for each in path)
        return Status.STALLED if was_feasible else status

    if newton and is_optimal_by_newton(program, newton, qp, tol):
        return Status.CONVERGED
    if newton and newton.phi - newton.merit(point) <= 10 * newton.noise:
        beyond = program.trial(point.x + qp.d / max(1, 1000 * qp.length))  # a short way along d
        return Status.STALLED if np.isfinite(beyond.f + beyond.c.sum()) else Status.NOT_FINITE
    W = measured_hessian(program, point, qp.multipliers, size * (point.x != 0))
    return Start("restart", point, made_positive(W, point, qp), qp.x_scale, is_newton=True)


def _has_run_off(program: UserProgram, step: SqpStep, origin: Trial) -> bool:
    """Whether a feasible point is past the horizon, or half way there with f enormous and still falling."""
    qp, point, far = step.subproblem, step.subproblem.point, HORIZON**0.5
    if point.f < LEAST_OBJECTIVE and not point.violation.any():
        return True
    if not (point.f < origin.f and np.abs(point.x).max() > far * max(np.abs(origin.x).max(), 1)):
        return False
    slope = float((np.abs(qp.residual) + program.of_f.errors) @ np.abs(point.x))
    falling = not program.coarse and point.f < -far * abs(origin.f) and slope > -ROUNDED_LEVEL * point.f
    return (step.status is None or falling) and point.is_feasible(sizes(qp), ROUNDED_LEVEL)


def restore(program: UserProgram, start: Point, x_scale: Array) -> tuple[Point, Status | None]:
    """Minimise ½ Σ (violationᵢ / unitᵢ)² within the bounds, which has no constraints to contradict each other.

    Returns a point that violates the constraints no more than `start`, and the verdict that holds if it still does.
    """
    layout, units = program.layout, start.abs_A @ x_scale + np.abs(start.c)
    units[units == 0] = 1
    latest: Trial = start

    def at(x: Array) -> Trial:
        nonlocal latest
        if not np.array_equal(x, latest.x):
            latest = program.trial(x)
        return latest

    def cost(x: Array) -> float:
        return float(np.sum((at(x).violation / units) ** 2) / 2)

    def gradient(x: Array) -> Array:
        point = program.differentiate(at(x))
        return (np.sign(point.c) * point.violation / units**2) @ point.A

    before = cost(start.x)
    inner = UserProgram(cost, start.x, gradient, np.column_stack([layout.lower, layout.upper]))
    inner.differenced = program.differenced
    rows = (start.A / units[:, None])[(start.violation > 0) | (np.arange(len(units)) < layout.equalities)]
    damped_gauss_newton = rows.T @ rows + np.diag(max(before, 1e-12) / x_scale**2)
    for step in budget(safeguarded_steps(inner, hessian=damped_gauss_newton, x_scale=x_scale), RESTORATION_STEPS):
        if step.fun <= RESTORED * before:
            break
    found = program.differentiate(at(step.x))
    found = found if step.fun < before and found.is_finite else start
    if step.status is Status.CONVERGED and step.fun > max(RESTORED * before, TOLERANCE**2):
        return found, Status.INFEASIBLE
    return found, None if step.fun < before / 2 else Status.STALLED
