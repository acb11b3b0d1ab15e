"""Sequential quadratic programming (Han 1977; Powell 1978; Nocedal and Wright 2006, chapter 18).

    minimise f(x)    subject to    cᵢ(x) = 0 for the first rows,    cᵢ(x) >= 0 for the others and for the bounds.

Write g for the gradient of f, A for the Jacobian of c, and L = f - λᵀc for the Lagrangian. At a minimum x is feasible,
and there are multipliers λ that meet the other Karush-Kuhn-Tucker (KKT) conditions:

    ∇L = g - Aᵀλ = 0,    λᵢ cᵢ = 0,    λᵢ >= 0 on inequalities.                                                   (1)

If B is the Hessian of L, then Newton's step d for (1), and the next λ, solve the quadratic program (QP)

    minimise ½ dᵀB d + gᵀd    subject to    c + A d = 0 or >= 0.                                                  (2)

The linearised rows can contradict each other although the true ones do not. Powell's relaxation then puts ξ cᵢ for each
violated cᵢ in (2), with ξ < 1. Far from a solution d may be too long, so a line search shortens it to s = α d, until it
lowers the L1 merit function. Its penalties μ rise at once and fall half way, and μ >= |λ| makes its slope negative:

    φ = f + Σ μᵢ violationᵢ,    φ'(0) <= gᵀd - ξ Σ μᵢ violationᵢ,                                                 (3)
    μ = max(1.1 |λ|, (μ + 1.1 |λ|) / 2).                                                                          (4)

B is learnt by the BFGS update from s and the change y in ∇L. That stays positive definite only if sᵀy > 0, so Powell
damps it. Where sᵀy < 0.2 sᵀB s, first

    y = θ y + (1 - θ) B s,    θ = 0.8 sᵀB s / (sᵀB s - sᵀy),                                                      (5)
    B = B + y yᵀ / sᵀy - B s sᵀB / sᵀB s.                                                                         (6)

Along a curved constraint an excellent full step can raise φ: the Maratos effect. The watchdog (Chamberlain, Powell,
Lemaréchal and Pedersen 1982) takes a full step on trust if it lowers L, and goes back if φ does not fall soon after.

Departures. Powell starts from B = I; ours is diagonal in the variables' scales, and is resized after the first step as
Shanno and Phua (1978) advise, but by sᵀy / sᵀB s. ξ comes from a list, where he finds the largest. The factor 1.1 in
(4), the limit on a long step's violation, the search's allowance for rounding and the relative stopping test are ours.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from math import hypot, inf, isfinite, sqrt
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from refimpl.numerics.checks import EPS, Array, Indices
from refimpl.numerics.exchange import solve_from_guess
from refimpl.numerics.line_search import ARMIJO, backtrack
from refimpl.numerics.program import Layout, Multipliers, Point, Program, Trial, typical_scales
from refimpl.numerics.steps import Status, Step

TOLERANCE = 1e-7  # of (1). An error e in ∇L costs about e² in f, so f is then right to nearly all its digits
FEASIBILITY = 1e-5  # times that, for the violations: they vanish with the square of the step
NEAR_ZERO = 0.01  # of its scale: the least size of a variable in the stopping test
RELAXATIONS = (1.0, 0.5, 0.1, 0.01, 0.0)  # the values of ξ, in the order tried; with 0, d = 0 is always feasible
MARGIN = 1.1  # in (4): μ = |λ| exactly would leave φ flat towards a violated row
DAMPING = 0.2  # in (5), as Powell chose it
FIRST_STEP = 3.0  # in scales. BFGS mends too long a step at once, and too short a one only slowly
LEAST_RESIZING = 0.01  # one step over flat ground says little about the other directions
TRUSTED_STEPS, REST = 3, 5  # the watchdog's patience, and the iterations without trust after it was misplaced
IDLE = 5  # stalled: for this many steps φ fell by no more than rounding, and d was no shorter than before

MESSAGES = {
    Status.CONVERGED: "The KKT conditions hold.",
    Status.STALLED: "No step makes progress, yet the KKT conditions do not hold. Check that any derivatives given are "
    "right and that the functions are smooth here, or start elsewhere.",
    Status.NOT_FINITE: "A function or a derivative is NaN or infinite here or just beyond. Start where all are "
    "defined, and add bounds that keep them so.",
}

HessianUpdate = Callable[[Array, Array, Array], Array]  # (B, s, y) -> the next B
LineSearch = Callable[[Callable[[float], float], float], float]  # (φ, φ'(0)) -> α, or 0 if no length will do


class Subproblem:
    """The QP (2) at a point, its solution, and the merit function (3) that judges a step along it.

    `guess` is the last active set. If there is no solution, d and λ are 0.
    """

    def __init__(
        self, program: Program, point: Point, B: Array, guess: Indices, x_scale: Array, relaxation: bool
    ) -> None:
        layout, errors = program.layout, (program.jacobian_error, 2 * point.c_error)
        for xi in RELAXATIONS if relaxation else RELAXATIONS[:1]:
            c = point.c if xi == 1 else np.where(point.violation > 0, xi * point.c, point.c)
            solved, active, d, lam = solve_from_guess(B, point.g, point.A, -c, layout.equalities, guess, *errors)  # (2)
            if solved:
                break
        layout.end_on_bounds(point.x, d, active)
        self.point, self.B, self.x_scale = point, B, x_scale
        self.solved, self.d, self.xi, self.active, self.multipliers = solved, d, xi, active, lam
        self.length = hypot(*(d / x_scale).tolist())
        self.residual = point.lagrangian_gradient(lam)  # ∇L

    def set_penalties(self, mu: Array) -> None:
        """Complete the merit function."""
        point, d, self.penalties = self.point, self.d, mu
        penalty = float(mu.dot(point.violation))
        self.phi = point.f + penalty  # (3)
        self.slope = float(point.g.dot(d)) - self.xi * penalty
        self.noise = 4 * float(point.f_error + mu.dot(point.c_error))  # what rounding can do to φ
        self.descends = 0 < self.length < inf and self.slope <= 100 * self.noise  # or rounding has spoilt B

    @property
    def size(self) -> Array:
        """Of each variable, for the stopping test."""
        return np.abs(self.point.x) + NEAR_ZERO * self.x_scale

    def merit(self, trial: Trial) -> float:
        return trial.f + float(self.penalties.dot(trial.violation))  # (3)


def _shown(path: str) -> Any:
    """A field of the record that its subproblem holds. An array is shown read-only."""

    def read(step: "SqpStep") -> Any:
        value = attrgetter(path)(step.subproblem)
        return np.broadcast_to(value, value.shape) if isinstance(value, np.ndarray) else value

    return property(read)


@dataclass(frozen=True, eq=False, kw_only=True)
class SqpStep(Step):
    """An iterate, how it was reached, and the QP solved there. `layout` gives the order of the rows."""

    move: str  # start, search, watchdog (on trust) or return (from where trust began); a safeguard names its own
    step_length: float  # the α that led here
    fun: float
    subproblem: Subproblem
    layout: Layout

    gradient = _shown("point.g")
    constraints = _shown("point.c")
    jacobian = _shown("point.A")
    hessian = _shown("B")
    direction = _shown("d")
    relaxation = _shown("xi")
    penalties = _shown("penalties")  # μ, as the search from here uses them
    merit = _shown("phi")
    x_scale = _shown("x_scale")

    @property
    def active(self) -> tuple[int, ...]:
        """The rows that d holds as equalities."""
        return tuple(self.subproblem.active.tolist())

    @property
    def multipliers(self) -> Multipliers:
        return self.layout.split(self.subproblem.multipliers)


def kkt_holds(qp: Subproblem, tol: float = TOLERANCE) -> bool:
    """Whether x is feasible and (1) holds, each relative to the terms that it is made of, so that no unit matters."""
    return qp.solved and is_stationary(qp, tol) and qp.point.is_feasible(qp.size, FEASIBILITY * tol)


def is_stationary(qp: Subproblem, tol: float) -> bool:
    """(1), beside the terms of f. Where f and g both vanish, d = 0 tells the same, since ∇L = -B d."""
    point, size = qp.point, qp.size
    error = max((np.abs(qp.residual) * size).max(), np.abs(qp.multipliers).dot(np.abs(point.c)))
    return bool(error <= tol * (abs(point.f) + np.abs(point.g).dot(size)) or qp.length <= tol)


def damped_bfgs(B: Array, s: Array, y: Array) -> Array:
    """The next B, after a step s that changed the Lagrangian's gradient by y."""
    Bs = B.dot(s)
    sBs, sy = s.dot(Bs), s.dot(y)
    if not sBs > 0:
        return B
    if sy < DAMPING * sBs:
        theta = (1 - DAMPING) * sBs / (sBs - sy)  # (5)
        y, sy = theta * y + (1 - theta) * Bs, DAMPING * sBs
    gained, lost = y / sqrt(sy), Bs / sqrt(sBs)
    return B + np.array([gained, lost]).T.dot([gained, -lost])  # (6)


def first_hessian(point: Point, x_scale: Array) -> Array:
    """The diagonal matrix whose unconstrained step is FIRST_STEP scales long. Unlike the identity, it has B's units."""
    change = hypot(*(point.g * x_scale).tolist()) or abs(point.f) or 1.0
    return np.diag(change / FIRST_STEP / x_scale**2)


def sqp_steps(
    program: Program,
    point: Point,
    *,
    hessian: Array | None = None,
    penalties: Array | None = None,
    x_scale: Array | None = None,
    hessian_update: HessianUpdate = damped_bfgs,
    exact_hessian: Callable[[Point, Subproblem], Array] | None = None,
    line_search: LineSearch = backtrack,
    is_solution: Callable[[Subproblem], bool] = kkt_holds,
    watchdog: bool = True,
    relaxation: bool = True,
) -> Iterator[SqpStep]:
    """Yield a record for each iterate from `point` on. To resume from a record, pass on its B, μ and scales.

    `exact_hessian` takes the place of the update: it gives a positive definite B from the new point and the last QP.
    `is_solution` is the stopping test. Trial points may overflow, so consume the records with NumPy's warnings off.

    >>> def values(x):  # f, and the one inequality x1 + x2 - 2 >= 0
    ...     return x @ x, [x.sum() - 2]
    >>> def derivatives(x):
    ...     return 2 * x, [[1, 1]]
    >>> program = Program(values, derivatives, equalities=0, inequalities=1, lower=[0, 0], upper=[5, 5])
    >>> *_, last = sqp_steps(program, program.at([3, 1]))
    >>> print(last.status.name, last.x.round(6), last.multipliers.inequality.round(6))
    CONVERGED [1. 1.] [2.]
    """
    x_scale = typical_scales(point, program.layout.general) if x_scale is None else x_scale
    B = first_hessian(point, x_scale) if hessian is None else np.array(hessian, dtype=float)
    mu = np.zeros(len(point.c)) if penalties is None else penalties
    active = np.arange(program.layout.equalities)
    guard, idle = Watchdog(program, line_search, watchdog), IdleCount()
    move = Move(point, 0.0, "start")
    for k in count():
        qp = Subproblem(program, point, B, active, x_scale, relaxation)  # (2)
        least = MARGIN * np.abs(qp.multipliers)
        qp.set_penalties(np.maximum(least, (mu + least) / 2 if k else mu))  # (4)

        status = None
        if not isfinite(point.f_error):
            status = Status.NOT_FINITE
        elif is_solution(qp):  # (1)
            status = Status.CONVERGED
        elif idle.is_over or not qp.descends:
            status = Status.STALLED
        yield _record(k, program, qp, move, status)
        if status:
            return

        qp, move = guard.advance(qp)  # the line search on (3). After a return, qp is an earlier one
        idle.count(qp, move)
        point, B, mu, active = move.point, qp.B, qp.penalties, qp.active
        if not guard.anchor:
            x_scale = np.maximum(x_scale, np.abs(point.x))

        s = point.x - qp.point.x
        y = point.lagrangian_gradient(qp.multipliers) - qp.residual
        if k == 0 and hessian is None and s @ y > 0:
            B = B * max(float(s @ y / (s @ B @ s)), LEAST_RESIZING)
        if not idle.is_over:
            B = exact_hessian(point, qp) if exact_hessian else hessian_update(B, s, y)  # (5), (6)


class Move(NamedTuple):
    """Where a step ended, at what share of d, and what kind of step it was."""

    point: Point
    alpha: float
    kind: str


class IdleCount:
    """Counts the steps that change φ by no more than rounding. Full ones still gain digits while they get shorter."""

    steps, shortest, is_over = 0, inf, False

    def count(self, qp: Subproblem, move: Move) -> None:
        cancellation = 4 * EPS * qp.B.diagonal().dot(move.point.x**2)  # of terms of f, near a minimum
        idle = abs(qp.merit(move.point) - qp.phi) <= qp.noise + cancellation
        if idle and qp.length >= self.shortest:
            self.steps += 1
        else:
            self.steps, self.shortest = 0, qp.length
        self.is_over = bool(idle and move.alpha < 1) or self.steps >= IDLE


class Watchdog:
    """Takes steps on trust, and goes back to the `anchor`, the QP at which trust began, if they do not pay off."""

    def __init__(self, program: Program, line_search: LineSearch, enabled: bool) -> None:
        self.program, self.line_search, self.enabled = program, line_search, enabled
        self.anchor: Subproblem | None = None
        self.trusted = self.rest = 0

    def advance(self, qp: Subproblem) -> tuple[Subproblem, Move]:
        """The next move, and the QP that it follows."""
        self.rest -= 1
        move, anchor = self.search(qp, 1.0, self.enabled and self.rest < 0), self.anchor
        if anchor is None:
            self.anchor, self.trusted = qp if move.kind == "watchdog" else None, 0
            return qp, move
        self.trusted += 1
        if anchor.merit(move.point) <= anchor.phi + ARMIJO * anchor.slope + anchor.noise:
            self.anchor = None
        elif self.trusted >= TRUSTED_STEPS or not move.alpha:
            self.anchor, self.rest = None, REST
            return anchor, self.search(anchor, 0.5, trust=False)._replace(kind="return")
        return qp, move

    def search(self, qp: Subproblem, longest: float, trust: bool) -> Move:
        """A line search along `longest` times d. With `trust`, a full step need only lower the Lagrangian."""
        start = qp.point
        trials: dict[float, Trial] = {}

        def trial(share: float) -> Trial:
            if share not in trials:
                trials[share] = self.program.trial(start.x + share * longest * qp.d)
            return trials[share]

        def phi(share: float) -> float:
            if share * longest * qp.length > 1 and _strays(qp, trial(share)):
                return inf
            return qp.merit(trial(share)) - qp.noise if share else qp.phi

        doubtful = trust and qp.phi + ARMIJO * qp.slope < phi(1.0) < inf  # the search would cut the full step
        on_trust = doubtful and trial(1.0).f - start.f < float(qp.multipliers @ (trial(1.0).c - start.c))
        share = 1.0 if on_trust else self.line_search(phi, longest * qp.slope)
        if share * longest * qp.length < EPS**2:
            return Move(start, 0.0, "search")
        point = self.program.differentiate(trial(share))
        if point.is_finite or (point.f == -inf and not point.violation.any()):
            return Move(point, share * longest, "watchdog" if on_trust else "search")
        return self.search(qp, share * longest / 2, trust=False)  # there the derivatives are undefined


def _strays(qp: Subproblem, trial: Trial) -> bool:
    """Whether a long step adds more to a violation than that row's own terms. Far off, φ may have no minimum."""
    terms = qp.point.abs_A @ qp.x_scale
    return bool(((trial.violation > qp.point.violation + terms) & (terms > 0)).any())


def _record(k: int, program: Program, qp: Subproblem, move: Move, status: Status | None) -> SqpStep:
    return SqpStep(
        iteration=k,
        x=qp.point.x,
        nfev=program.nfev,
        status=status,
        message=MESSAGES[status] if status else "",
        move=move.kind,
        step_length=move.alpha,
        fun=qp.point.f,
        subproblem=qp,
        layout=program.layout,
    )
