"""Levenberg-Marquardt's problems, and the checks on a run. lm_step.py replays its steps."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from refimpl.algorithms.backpropagation import as_columns, forward, jacobian
from refimpl.algorithms.levenberg_marquardt import Marquardt, levenberg_marquardt
from refimpl.audit.crosscheck.audit import Audit
from refimpl.audit.crosscheck.backprop import Net, jacobian_without_slopes
from refimpl.audit.crosscheck.diagnosis import LEAST_STEPS, Choices, Variation, options_of
from refimpl.audit.crosscheck.lm_damping import History, judge_damping, judge_trials, why_stuck
from refimpl.audit.crosscheck.lm_step import Replay
from refimpl.audit.crosscheck.lm_variations import (
    CLIPPED,
    DIFFERENCE_STEPS,
    STRETCHES,
    by_differences,
    conventions,
    mistakes,
)
from refimpl.audit.crosscheck.points import Points
from refimpl.audit.crosscheck.problem import GRADIENT, Problem, Row, central_differences, cost_forms, vector
from refimpl.audit.crosscheck.tolerance import DOUBLE, Options
from refimpl.audit.trace.printed import Printed
from refimpl.numerics.checks import Array, as_box, as_vector
from refimpl.solvers.domain import UserResiduals, require_arguments
from refimpl.solvers.least_squares import least_squares

AGE = np.array([1.0, 2, 3, 5, 7, 10, 14, 21, 28, 56, 90, 180])  # days
STRENGTH = np.array([9.1, 16.9, 20.6, 27.8, 30.7, 35.6, 37.9, 42.8, 43.9, 49.6, 51.2, 54.9])  # MPa, simulated
START, ANSWER = (30.0, 4.0, 1.5), (61.93721061, 1.906332774, 0.5247997489)  # the answer is SciPy's
FIRST_DAMPING, REFERENCE_STEPS = 1.0, 10
JACOBIAN = ("jacobian", "jac", "j")


def residuals(x: Array) -> Array:
    return x[0] * np.exp(-x[1] / AGE ** x[2]) - STRENGTH


def slopes(x: Array) -> Array:
    u = AGE ** -x[2]
    return np.exp(-x[1] * u)[:, None] * np.column_stack([u**0, -x[0] * u, x[0] * x[1] * u * np.log(AGE)])


class LeastSquares(Problem):
    """What the two problems share."""

    subject = "Levenberg-Marquardt"
    x0: Any
    bounds: Any = None
    answer: Any = None  # where it is known
    runs_to_the_end = True  # whether the minimum is the aim; a network's is not
    blind_jacobian: Any = None  # J without the activations' derivatives, where there are any
    noise = DOUBLE  # of J

    @abstractmethod
    def residuals(self, x: Array) -> Array: ...

    @abstractmethod
    def jacobian(self, x: Array) -> Array: ...

    def cost(self, x: Array) -> float:
        return float((r := self.residuals(x)) @ r) / 2

    def check(self, audit: Audit) -> None:
        X = audit.iterates(None if self.x0 is None else len(self.x0)).value
        if history := self.replay(audit, audit.points(X.shape[1])):
            judge_damping(audit, history)
        if self.runs_to_the_end:
            best = X[np.nanargmin([self.cost(x) for x in X])].clip(*(box := self.box(X.shape[1])))
            audit.ends_at([best], self.cost, self.answer, lambda: least_squares(self.residuals, best, bounds=box))

    def replay(self, audit: Audit, points: Points) -> History:
        """Judge each trial and its acceptance, and return what they show of the damping."""
        x, replay = points.x, Replay(self, audit.trace, points)
        N, n = replay.shape
        audit.differences = [] if points.probes else DIFFERENCE_STEPS
        self._derivatives(audit, x)
        rows, known = range(1, len(x.value)), mistakes(N, n, self.blind_jacobian is not None)
        if stuck := why_stuck(replay):
            audit.fault("step", 1, stuck)
            return []
        if (x.value == x.value[0]).all():
            audit.doubt("step", "x never moves, as when the step has the wrong sign; print each trial's x")
            return []
        least = LEAST_STEPS if replay.damping else LEAST_STEPS + (n == 2)
        choices = [*conventions(N, n, replay.damping is not None), [CLIPPED] * (self.bounds is not None)]
        choices += [STRETCHES] if audit.any_method and n > 2 else []
        best = audit.steps("step", replay.compare, rows, choices, known, least)
        history = judge_trials(replay, audit, best)
        if not audit.trace.name(JACOBIAN):
            audit.hint("print residuals and jacobian too, to tell a wrong derivative from a wrong solve")
        bases = replay.bases(options_of(*best.conventions))
        lowered = [k for k in best.fits if replay.cost_change(bases[k], k) < 0]
        audit.costs(x, self.cost, cost_forms(N), sorted({0, *replay.iterates(bases), *lowered}))
        return history

    def _derivatives(self, audit: Audit, x: Printed) -> None:
        """The optional columns, which belong to the x of their own row."""
        N, n = self.jacobian(x.value[0]).shape
        sign = Variation("residual-sign", "residuals are data minus model", {"factor": -1})
        by_column = Variation("column-major", "the Jacobian is printed column by column", {"order": "F"})
        factors = [
            Variation("gradient-scale", f"the gradient is {name} J'r", {"factor": factor})
            for name, factor in {"-": -1, "2": 2, "-2": -2, "1/N": 1 / N, "-1/N": -1 / N, "2/N": 2 / N}.items()
        ]

        def jacobian(x: Array, options: Options) -> Array:
            how = options.get("difference")
            return options.get("factor", 1) * (by_differences(self.residuals, x, *how) if how else self.jacobian(x))

        quantities: list[tuple[tuple[str, ...], int, Callable[[Array, Options], Array], Choices]] = [
            (("residuals", "residual", "r"), N, lambda x, o: o.get("factor", 1) * self.residuals(x), [[sign]]),
            (JACOBIAN, N * n, lambda x, o: jacobian(x, o).ravel(o.get("order", "C")), [[sign], [by_column]]),
            (GRADIENT, n, lambda x, o: self.residuals(x) @ jacobian(x, o), [factors]),
        ]
        for names, size, function, choices in quantities:
            if theirs := audit.trace.column(names, size):
                audit.pointwise(names[0], theirs, x, function, choices, least_noise=self.noise)

    def reference(self) -> list[Row]:
        rows: list[Row] = []
        steps = levenberg_marquardt(self.residuals, self.jacobian, self._start(), Marquardt(FIRST_DAMPING))
        for step in islice(steps, REFERENCE_STEPS + 1):
            for trial in step.rejected:
                rows.append({"step": step.iteration, "accepted": 0, "damping": trial.damping, "cost": trial.cost})
                rows[-1]["x"] = trial.x
            J, r = self.jacobian(step.x), self.residuals(step.x)
            rows.append({"step": step.iteration, "accepted": 1, "damping": step.damping, "cost": step.cost})
            rows[-1] |= {"x": step.x, "residuals": r, "jacobian": J, "gradient": step.gradient, "jtj": J.T @ J}
        return rows

    def call(self, function: Callable[..., Any]) -> list[Row]:
        """Three trials from the start, with dampings on the scale of J'J."""
        require_arguments(function, 'a whole solver takes the problem "least_squares"; a step', "J", "r", "damping")
        x, self.runs_to_the_end = self._start(), False
        J, r = self.jacobian(x), self.residuals(x)
        rows: list[Row] = [{"x": x}]
        for mu in np.median(np.sum(J * J, axis=0)) * np.array([0.3, 0.02, 7]):
            rows.append({"accepted": 0, "damping": mu, "x": x + vector(function(J.copy(), r.copy(), mu), "d", len(x))})
        return rows

    def box(self, n: int) -> tuple[Array, Array]:
        if self.bounds is not None and (not hasattr(self.bounds, "__len__") or len(self.bounds) != 2):
            raise ValueError("bounds must be the pair (lower, upper)")
        lower, upper = (-np.inf, np.inf) if self.bounds is None else self.bounds
        return as_box(lower, upper, n)

    def _start(self) -> Array:
        if self.x0 is None:
            raise ValueError("give x0, the point to start from")
        return self.x0


@dataclass(eq=False)
class Curve(LeastSquares):
    """Levenberg-Marquardt: fit a curve of strength against age.

    Each line of data.txt is an age t and a simulated strength y. Minimise cost = |r|^2 / 2, where

        r = x1 exp(-x2 / t^x3) - y

    Start from start.txt. With J = dr/dx, a trial is x + d, where (J'J + damping I) d = -J'r. Accept it if it lowers the
    cost. Any rule for the damping will do; ours starts at 1, and is divided by 10 on success and multiplied otherwise.

    Print x each time that r is evaluated, or for the start and for each trial. Optional: step, damping, cost, accepted
    (0 or 1), residuals, jacobian, gradient. From Python, a function is called as d = f(J, r, damping).
    """

    fun: Any = None
    x0: Any = None
    jac: Any = None
    bounds: Any = None

    def __post_init__(self) -> None:
        if self.fun is None:
            self.fun, self.jac, self.x0 = residuals, slopes, START if self.x0 is None else self.x0
            self.answer = ANSWER if self.bounds is None else None
        if not callable(self.fun):
            raise ValueError(f"fun must be a function that returns the residuals, not {self.fun!r}")
        self.x0 = None if self.x0 is None else as_vector(self.x0, "x0")
        if self.fun is residuals and self.x0 is not None and len(self.x0) != len(START):
            raise ValueError(f"x0 must have {len(START)} values")
        self.calls, self.noise = UserResiduals(self.fun, self.jac), DOUBLE if callable(self.jac) else 1e-10

    def residuals(self, x: Array) -> Array:
        return self.calls.residuals(x)

    def jacobian(self, x: Array) -> Array:
        if not callable(self.jac):
            return central_differences(self.residuals, x, *self.box(len(x)))
        if not self.calls.shape:
            self.residuals(x)  # which tells the shape
        return self.calls.jacobian(x)

    def inputs(self) -> dict[str, Array]:
        return {"data": np.column_stack([AGE, STRENGTH]), "start": self.x0}


@dataclass(eq=False)
class NetworkFit(Net, LeastSquares):
    """Levenberg-Marquardt: train a network of 2 inputs, 3 tanh units and 1 linear output.

    Each line of data.txt is two simulated inputs and a target. The residuals are r = output - target. x holds the
    weights layer by layer and unit by unit: a unit's incoming weights, then its bias. Start from start.txt.
    With J = dr/dx, a trial is x + d, where (J'J + damping I) d = -J'r. Accept it if it lowers cost = |r|^2 / 2.

    Print x for the start and for each trial, rejected ones too. Optional: step, damping, cost, accepted (0 or 1),
    residuals, jacobian, gradient. From Python, a function is called as d = f(J, r, damping).
    """

    hidden: Any = (3,)
    runs_to_the_end = False

    def residuals(self, x: Array) -> Array:
        return (forward(self.net, x, as_columns(self.X)).outputs[-1] - self.y.T).ravel()

    def jacobian(self, x: Array) -> Array:
        return jacobian(self.net, x, self.X)

    def blind_jacobian(self, x: Array) -> Array:
        return jacobian_without_slopes(self.net, x, self.X)
