"""What `minimize` does when SQP has ended. Each safeguard looks at the last record, and may start SQP again.

finer differences   Forward differences lead no closer than their own step, so turn to central ones there.
restoration         Stuck at an infeasible point, minimise the violation alone, as filter methods do (Nocedal and
                    Wright 2006). If it has a minimum above 0, the problem is INFEASIBLE.
Newton restart      Stuck at a feasible point, B may be to blame, so go on from the measured Hessian. If even
                    Newton's step promises less than rounding, the point is as good as f can show. Ours.
saddle escape       The KKT conditions hold at maxima and saddles too, so look for a way down. Ours.
horizon             A run that goes on for ever is stopped, and is UNBOUNDED if it is feasible. Ours.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from refimpl.algorithms import sqp
from refimpl.algorithms.sqp import TOLERANCE, SqpStep, Subproblem, sqp_steps
from refimpl.numerics.checks import Array, Mask
from refimpl.numerics.program import Layout, Point, Program, Trial, typical_scales
from refimpl.numerics.steps import Status
from refimpl.solvers.hessian import made_positive, measured_hessian
from refimpl.solvers.optimality import ROUNDED_LEVEL, is_confirmed, is_optimal_by_newton, sizes
from refimpl.solvers.program import UserProgram
from refimpl.solvers.steps import budget

MAX_RESTARTS = 30  # more would be going round in circles
HORIZON = 1e20  # x has run off when it has grown by this factor; rounding may end the run at its square root
LEAST_OBJECTIVE = -1e150  # below this, the square of f overflows
RESTORED = 1e-8  # the fall in the squared violations at which SQP takes over again
RESTORATION_STEPS = 300  # if that many have not halved the violation, the run has stalled

# Of the saddle escape:
SAME = 1e-5  # in scales: the errors of finite differences move a variable this far
ASIDE = 0.01  # of its terms: how far a straight line may leave an active constraint
REACHES = [10.0**k for k in range(-3, 31)]  # in scales: a start of 1 may be meant for a value of 6e23
CLEAR, PLAIN = 100, 1e8  # times the noise: a change that is surely real, and one that finite differences can follow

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
            is_learnt = step.iteration > 1  # a short first step only shows that the first B was a poor guess
            if is_learnt and not step.status and program.is_too_coarse_for(step.x - path[-1].x, step.x):
                step = replace(step, status=Status.STALLED, message=MESSAGES[Status.STALLED])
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
    x_scale = np.maximum(qp.x_scale, typical_scales(point, program.layout.general))  # the start may have misled
    return Start("restart", point, made_positive(W, point, qp.active, x_scale), x_scale, is_newton=True)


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


def lower_point(program: Program, qp: Subproblem, path: list[Trial]) -> Point | None:
    """A point to go on from, if the Lagrangian falls along a doubtful line and no other constraint is in the way.

    Descent seldom arrives at a maximum, a saddle or a plateau. But a start can lie on one, as round numbers often do,
    and the iterates stay on any plane of symmetry that they start on. So a variable is suspect if it never moved, or
    always had the size of another. Derivatives are of no more use there, so compare values. Along the active
    constraints, f - λᵀc changes as f would if the step bent to follow them, and at a minimum it cannot fall.
    """
    point, multipliers, layout = qp.point, qp.multipliers, program.layout
    held = multipliers != 0
    held[: layout.equalities] = True
    free = layout.lower < layout.upper
    free[layout.variable[held[layout.general :]]] = False
    lines = _doubtful_lines(np.array([each.x for each in path]) / qp.x_scale, free, flat=not point.g.any())
    if not lines:
        return None
    normals = point.A[held] * qp.x_scale
    normals /= np.abs(normals).max(axis=1, keepdims=True) + np.finfo(float).tiny
    along = np.array(lines)
    along -= along @ np.linalg.pinv(normals, rcond=SAME) @ normals  # along the active constraints
    along = (along * (np.abs(along) > SAME) * qp.x_scale)[np.abs(along).max(axis=1) > SAME]
    slope = np.abs(qp.residual)  # the test has allowed this much, so what it explains is no news

    def change(x: Array) -> float:
        trial, moved = program.trial(x), np.abs(x - point.x)
        room = held * ASIDE * (point.abs_A @ (moved + qp.x_scale)) + point.violation + 4 * point.c_error
        if (trial.violation > room).any():
            return np.inf
        return float(trial.f - point.f - multipliers @ (trial.c - point.c) + 2 * slope @ moved)

    noise = point.f_error + float(np.abs(multipliers) @ point.c_error)
    for line in (sign * line for line in along for sign in (1, -1)):
        if (x := _way_down(change, point.x, line, layout, noise)) is not None:
            found = program.at(x)
            return found if found.is_finite else None
    return None


def _doubtful_lines(path: Array, free: Mask, flat: bool) -> list[Array]:
    """In scales: each unmoved variable alone, and two of each set of twins apart. More twins would behave alike.

    A product such as x y falls only if both move, so all these lines are also taken together, and in turn up and down.
    """
    unmoved = flat | (path.max(axis=0) - path.min(axis=0) <= SAME)
    units = np.diag(np.where(unmoved, 1, np.copysign(1, path[-1])))
    lines = list(units[free & unmoved])
    (moved,) = (free & ~unmoved).nonzero()
    travel = np.abs(path[:, moved]).sum(axis=0) / len(path)
    order = travel.argsort(kind="stable")
    twins = (travel[order[1:]] - travel[order[:-1]] <= SAME).nonzero()[0].tolist()
    lines += [units[moved[order[k]]] - units[moved[order[k + 1]]] for k in twins if k - 1 not in twins]
    if len(lines) > 1:
        lines += [np.sum(lines, axis=0), (-1.0) ** np.arange(len(lines)) @ lines]
    return lines


def _way_down(change: Callable[[Array], float], x: Array, line: Array, layout: Layout, noise: float) -> Array | None:
    """A point on the line where the `change` from x is clearly negative, or None. It is followed until it rises."""
    best, lowest, last = None, 0.0, x
    for reach in REACHES:
        trial = layout.clip(x + reach * line)
        if (trial == last).all() or not (found := change(trial)) <= lowest + CLEAR * noise:
            break
        if found < lowest - CLEAR * noise:
            best, lowest = trial, found
        if lowest < -PLAIN * noise:
            break
        last = trial
    return best
