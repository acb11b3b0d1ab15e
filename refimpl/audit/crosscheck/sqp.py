"""SQP's problem, and the checks on a run. sqp_step.py replays its steps; their lengths are theirs to choose."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

import numpy as np

from refimpl.audit.crosscheck.audit import FEASIBLE, Audit
from refimpl.audit.crosscheck.diagnosis import LEAST_STEPS, Variation, options_of
from refimpl.audit.crosscheck.points import Points, Ray
from refimpl.audit.crosscheck.problem import Problem, Row, complex_step
from refimpl.audit.crosscheck.sqp_parts import HESSIAN_NAMES, STEP_MISTAKES, UPDATE_CONVENTIONS, UPDATE_MISTAKES
from refimpl.audit.crosscheck.sqp_step import EXACT, MULTIPLIERS, PROBED, PROGRAM_MISTAKES, STARTS, Y_MISTAKES, Program
from refimpl.audit.crosscheck.tolerance import DIFFERENCES, Comparison, Options, Replays, along, judged, screened
from refimpl.audit.trace.printed import Printed
from refimpl.numerics.checks import Array, as_vector

START, BOUNDS = (1.5, 0.5, 1.0, -0.5, 0.3, 1.0), [(-3.0, 3.0)] * 5 + [(0.0, 3.0)]
ANSWER = (0.814319307, 1.396345112, 0.665068747, -0.972002037, 1.024802581, 0.0)  # SciPy's
SHORT = 4  # variables, in the problem for a program that has equalities only
MEASURED = 1e-4  # the relative error of our second derivatives, by differences
SOLVED = 1e-9  # that of our first derivatives by differences
ARMIJO = 0.5  # of the predicted fall: the most that any line search asks for
LEFT = 0.2  # of that fall: an augmented Lagrangian may halve such a step once or twice, which leaves more

TOO_LONG = Variation("factor-2", "the step is longer than the quadratic program's, by a factor of about 2")
NO_SEARCH = Variation("no-line-search", "no step is ever shortened, even if cost and violation both rise")

REFUSED = Variation(
    "rejects-downhill",
    "a feasible step that lowers the cost as predicted is cut short; an inequality's violation is max(0, -c), not |c|",
)


def cost(x: Array) -> float:
    short = (x[0] - 1) ** 2 + (x[1] - 2) ** 2 + (x[2] - x[0]) ** 2 / 2 + x[3] ** 4 / 4 + x[3]
    return short if len(x) == SHORT else short + (x[4] - x[1]) ** 2 + (x[5] + x[0]) ** 2 / 2


def constraints(**kinds: Sequence[Callable[[Array], Any]]) -> list[dict[str, Any]]:
    """SciPy's dictionaries, from lists of functions `eq` and `ineq`."""
    return [{"type": kind, "fun": c, "jac": complex_step(c)} for kind, functions in kinds.items() for c in functions]


CONSTRAINTS = constraints(
    eq=[lambda x: x[:4] @ x[:4] - 4, lambda x: x[0] * x[1] - x[2] + x[3] + 0.5],
    ineq=[lambda x: 3 - x[1] ** 2 - x[4] ** 2 - x[5]],
)


class Search(NamedTuple):
    """What one line search shows of the merit function."""

    lengths: list[float]  # of its trials
    uphill: bool  # it takes a point that is worse in every way
    refused: bool  # it cuts short a step that every merit function accepts


@dataclass(eq=False)
class Sqp(Problem):
    """SQP: from start.txt, minimise

        f = (x1 - 1)^2 + (x2 - 2)^2 + (x3 - x1)^2 / 2 + x4^4 / 4 + x4 + (x5 - x2)^2 + (x6 + x1)^2 / 2

    subject to two equalities, an inequality, and the bounds -3 <= x1, ..., x5 <= 3 and 0 <= x6 <= 3:

        c1 = x1^2 + x2^2 + x3^2 + x4^2 - 4 = 0      c2 = x1 x2 - x3 + x4 + 0.5 = 0      c3 = 3 - x2^2 - x5^2 - x6 >= 0

    A program that has equalities only leaves out x5, x6, the last two terms of f, c3 and the bounds.

    With g = df/dx and A = dc/dx, the direction d minimises d'B d / 2 + g'd subject to the bounds on x + d, and to
    c + A d in place of each c. Any line search will do. B starts as the identity, and takes Powell's damped BFGS
    update; y is the change in g - A'multipliers.

    Print x for the start and for every step, or each time that f is evaluated. Optional: step, cost, hessian (the B at
    this x; print it if yours starts or changes in another way), restart (1 on a row that no ordinary step led to).
    """

    subject = "SQP"
    fun: Any = None
    x0: Any = None
    jac: Any = None
    bounds: Any = None
    constraints: Any = ()

    def __post_init__(self) -> None:
        self.standard = self.fun is None
        if self.standard:
            self.fun, self.jac, self.bounds, self.constraints = cost, complex_step(cost), BOUNDS, CONSTRAINTS
            self.x0 = START if self.x0 is None else self.x0
        if not callable(self.fun) or not (self.jac is None or callable(self.jac)):
            raise ValueError("fun must be a function, and jac a function or None")
        self.x0 = None if self.x0 is None else as_vector(self.x0, "x0")

    def check(self, audit: Audit) -> None:
        if self.standard and audit.iterates(None).value.shape[1] == SHORT:
            self.x0, self.bounds, self.constraints = self.x0[:SHORT], None, CONSTRAINTS[:2]
        X = audit.iterates(None if self.x0 is None else len(self.x0)).value
        points = audit.points(X.shape[1])
        self.replay(audit, points)
        if audit.method:
            judge_searches(audit, self.searches(points))
        feasible = [x for x in X[-1000:] if self.program.violations(x).max() <= FEASIBLE]
        standard = self.standard and len(self.x0) > SHORT
        audit.ends_at(feasible, self.program.cost, ANSWER if standard else None, lambda: self.program.minimum(X[-1]))

    def _program(self, x0: Array) -> Program:
        return Program(self.fun, self.jac, self.bounds, self.constraints, x0)

    def replay(self, audit: Audit, points: Points) -> None:
        """Judge the steps. A trace's rows may be all the trials, the iterates, or each search's first trial."""
        x = points.x
        self.program = self._program(as_vector(x.value[0], f"{audit.trace.where(0)}: x"))
        self.noise = DIFFERENCES if points.probes or audit.any_method else SOLVED * self.program.differenced
        self.biases = {k: self.program.bias(points, k) for k in points.probes}
        rays = points.rays()
        if audit.any_method:
            self._steps(audit, x, x, list(takewhile(lambda ray: not self._settled(x.value[ray.base]), rays)))
        else:
            moves = [Ray(k - 1, [k], [1.0]) for k in range(1, len(x.value)) if (x.value[k] != x.value[k - 1]).any()]
            readings = [partial(self._steps, x=x, starts=x, rays=rays)]
            readings += [partial(self._steps, x=x, starts=x, rays=moves)] * (rays != moves)
            readings += [partial(self._first_trials, x=x, rays=moves)] * (len(moves) == len(x.value) - 1 > 1)
            audit.best_of(*readings)
        audit.costs(x, self.program.cost, [], range(len(x.value)))

    def searches(self, points: Points) -> list[Search]:
        """Between feasible points every merit function is the cost, so Armijo's test on the cost must hold."""
        X, rays, found = points.x.value, points.rays(), []
        self.program = program = self._program(X[0])
        ends = [ray.base for ray in rays[1:]] + [ray.rows[-1] for ray in rays[-1:] if len(ray.rows) > 1]
        for ray, end in zip(rays, ends, strict=False):  # the log may end within a search
            if self._settled(X[ray.base]):
                break
            before, full, taken = three = X[[ray.base, ray.rows[0], end]]
            offered, gained = (program.cost(before) - program.cost(x) for x in (full, taken))
            predicted = program.linearised(before)[1][0] @ (before - full)
            uphill = gained < -FEASIBLE and (program.violations(taken) >= program.violations(before)).all()
            feasible = all(program.violations(x).max() < SOLVED for x in three)
            refused = feasible and offered > ARMIJO * predicted > FEASIBLE and gained < LEFT * offered
            found.append(Search(ray.lengths, bool(uphill), bool(refused)))
        return found

    def _settled(self, x: Array) -> bool:
        """Whether x is all but a KKT point. What a solver evaluates from there on are checks of its own."""
        d = self.program.solution(x, *self.program.linearised(x), np.eye(len(x)))[0]
        return bool(np.abs(d).max() < MEASURED * np.abs(x).max())

    def _first_trials(self, audit: Audit, x: Printed, rays: list[Ray]) -> None:
        """A step length that is worked out is no better than the differences that they may have used."""
        self.noise = DIFFERENCES
        self._steps(audit, x, Printed(self.program.behind(x.value), 3 * x.error), rays)
        if not audit.departed:
            audit.notes.append("each row is the first trial of a line search, from which the iterates were worked out")

    def _steps(self, audit: Audit, x: Printed, starts: Printed, rays: list[Ray]) -> None:
        """The direction of each iterate's first ray. A second one from there is a correction of their own."""
        rays = [ray for j, ray in enumerate(rays) if j == 0 or ray.base != rays[j - 1].base]
        path, aims = [ray.base for ray in rays] + [rays[-1].rows[-1] if rays else 0], [ray.rows[0] for ray in rays]
        n, restarts = x.value.shape[1], audit.trace.column(["restart"])
        B = audit.trace.column(HESSIAN_NAMES, n * n)
        draws = Printed(np.zeros((len(path), n)), np.ones((len(path), n)))  # 0, but standard normal in the copies
        parts = [starts.at(path), x.at([*aims, 0]), draws, *([B.at(path)] if B else [])]
        rows = Printed(*map(np.hstack, zip(*parts, strict=True)))
        replays = Replays(rows, partial(self.program.steps, [self.biases.get(k, 0) for k in path]), self.noise)
        compared, lengths = [k for k in aims if not (restarts and restarts.value[k, 0])], {}

        @screened
        def step(options: Options, k: int, copies: int) -> Comparison | None:
            bases, found = replays.at(options, aims.index(k), copies)
            comparison, lengths[k] = along(x.at(k), bases[:, :n], found[:, :n], max(options["noise"], self.noise))
            return comparison

        def update(options: Options, k: int) -> Comparison | None:
            assert B
            ours = replays.at(options, j := aims.index(k))[1][:, n:]
            slack = MEASURED * np.abs(ours[0]).max() * ("exact" in options)
            return judged(B.at(path[j + 1]), ours, options["noise"], slack)

        known, updates = STEP_MISTAKES + PROGRAM_MISTAKES, Y_MISTAKES + UPDATE_MISTAKES
        choices = [] if B else [STARTS, [*UPDATE_CONVENTIONS, *MULTIPLIERS]]
        choices += [PROBED] if self.biases else []
        best = audit.steps("step", step, compared, choices, known + ([] if B else updates), LEAST_STEPS)
        if not B:
            audit.hint("B was taken to be BFGS's, from the identity; if yours is another, print it as hessian")
        options = options_of(*best.conventions)
        if long := [k for k, fit in best.fits.items() if fit.decisive and step(options, k) and 1.9 < lengths[k] < 2.1]:
            audit.fault("step length", long[0], TOO_LONG)
        if B:
            audit.steps("hessian", update, compared, [STARTS[-2:], [*UPDATE_CONVENTIONS, *MULTIPLIERS, EXACT]], updates)
        if best.decisive:
            audit.method = self.subject
        if best.decisive >= LEAST_STEPS and not B:
            audit.variant.setdefault("Hessian", "BFGS")

    def reference(self) -> list[Row]:
        rows: list[Row] = []
        for step in self._program(self.x0).minimum(trace=True).steps:
            names = ("step_length", "x", "gradient", "constraints", "jacobian", "hessian", "direction")
            rows.append({"step": step.iteration, "restart": step.move not in ("start", "search"), "cost": step.fun})
            rows[-1] |= {name: getattr(step, name) for name in names}
            rows[-1]["multipliers"] = np.append(step.multipliers.equality, step.multipliers.inequality)
        return rows

    def inputs(self) -> dict[str, Array]:
        return {"start": self.x0}


def judge_searches(audit: Audit, searches: list[Search]) -> None:
    """Name the line search, or its fault. A trace need not show its trials."""
    factors = np.array([b / a for each in searches for a, b in pairwise(each.lengths)])
    if len(factors) > 1:
        low, middle, high = np.quantile(factors, [0.2, 0.5, 0.8])  # two steps that happen to be in line look like one
        varied = f"{'interpolation' if high < 1 else 'bracketing'}, mostly by factors of {low:.2g} to {high:.2g}"
        audit.variant["line search"] = varied if high - low > 1e-3 else f"backtracking by a factor of {middle:.3g}"
    if audit.failed or not audit.any_method:
        return
    if not len(factors) and sum(each.uphill for each in searches) >= LEAST_STEPS:
        audit.fault("line search", None, NO_SEARCH)
    elif any(each.refused for each in searches):
        audit.fault("line search", None, REFUSED)
