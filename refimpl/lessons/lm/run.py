"""Levenberg-Marquardt beside the two methods that it blends: Gauss-Newton and steepest descent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from refimpl.lessons.problems import Names, Plane, defined, named, survey, window
from refimpl.numerics.checks import Array, as_vector
from refimpl.numerics.steps import Status
from refimpl.solvers.damping import Marquardt
from refimpl.solvers.descent import descend
from refimpl.solvers.direction_rules import ConjugateGradient
from refimpl.solvers.domain import UserResiduals
from refimpl.solvers.least_squares import LeastSquaresResult, box, least_squares
from refimpl.solvers.lm_problem import Evaluations, Linearisation, Problem, Settings
from refimpl.solvers.lm_trials import stopped_at_bounds
from refimpl.solvers.objective import Objective
from refimpl.solvers.steps import budget, finish

RIVAL_STEPS = 50  # for Gauss-Newton and for steepest descent
CURVE_POINTS = 200


class Curve(NamedTuple):
    """A curve of one input, and its data."""

    f: Callable[..., ArrayLike]
    xdata: Array
    ydata: Array
    labels: Sequence[str]

    def drawn(self, parameters: Array) -> tuple[Array, Array]:
        grid = np.linspace(self.xdata.min(), self.xdata.max(), CURVE_POINTS)
        return grid, defined(lambda p: self.f(grid, *p), parameters, CURVE_POINTS)


@dataclass(frozen=True, eq=False)
class Numbers:
    names: list[str]
    result: LeastSquaresResult
    r: Array  # at the start
    J: Array
    textbook: bool  # whether each step solves the damped system alone, with no bound, loss or acceleration
    rivals: dict[str, tuple[Array, Array]]  # each one's iterates and costs
    plane: Plane | None
    curve: Curve | None


class Steepest(ConjugateGradient):
    """Conjugate gradients with beta = 0."""

    def direction(self, g: Array, s: Array, y: Array) -> tuple[Array, float, dict]:
        return -g, self.first_length(-g, g, s, y), {}


def heat(t: Array, a: float, b: float) -> Array:
    return a / (1 + np.exp((b - t) / 3))


def example() -> dict[str, Any]:
    """Six simulated readings of the heat that a cement paste has given off."""
    return {
        "fun": heat,
        "x0": [100, 6],
        "xdata": [4, 8, 12, 16, 20, 24],
        "ydata": [12, 41, 128, 218, 278, 296],
        "labels": ("time (h)", "simulated heat (J/g)"),
        "names": ["a, the final heat (J/g)", "b, the half time (h)"],
        "damping": Marquardt(mu=0.01),
        "scaling": "diagonal",
    }


def run(
    fun: Callable[..., ArrayLike],
    x0: ArrayLike,
    jac: Any = None,
    bounds: Any = None,
    *,
    xdata: ArrayLike | None = None,
    ydata: ArrayLike | None = None,
    labels: Sequence[str] = ("x", "y"),
    names: Names = None,
    **settings: Any,
) -> Numbers:
    """Takes the arguments of `least_squares`. With `xdata` and `ydata`, `fun` and `jac` are as for `curve_fit`.

    Acceleration and rescue are off unless asked for, so that each step can be checked by hand.
    """
    curve = None if xdata is None and ydata is None else _curve(fun, xdata, ydata, labels)
    if curve:
        fun, jac = _for_least_squares(curve, jac)
    settings = {"acceleration": False, "rescue": False} | settings | {"trace": True}
    result = least_squares(fun, x0, jac, bounds, **settings)
    start, names = result.steps[0], named(names, len(result.x))
    if start.status is Status.NOT_FINITE:
        raise ValueError(start.message)
    lower, upper = box(bounds, start.x)
    user = UserResiduals(fun, jac, settings.get("args", ()), settings.get("kwargs"))

    def residuals(x: Array) -> Array:
        return defined(user.residuals, x, len(result.fun))

    problem = Problem(residuals, user.jacobian if callable(jac) else None, lower, upper, Settings(), Evaluations())
    with np.errstate(all="ignore"):
        first = problem.linearised(start.x, residuals(start.x))
        rivals = {"Gauss-Newton": _gauss_newton(problem, first)}
    if not problem.bounded:  # the descent rules know no bounds
        rivals["steepest descent"] = _steepest_descent(problem, start.x)
    path = np.array([step.x for step in result.steps])
    tried = np.vstack([path, *(x for x, _ in rivals.values()), *(t.x for step in result.steps for t in step.rejected)])
    low, high = window(path, margin=3)  # a trial farther off than this would shrink the path to a dot
    low, high = window(tried[((low <= tried) & (tried <= high)).all(axis=1)], margin=0.12)
    plane = survey(lambda x: np.sum(residuals(x) ** 2) / 2, np.maximum(low, lower), np.minimum(high, upper))
    textbook = not (settings["acceleration"] or problem.bounded or settings.get("loss", "linear") != "linear")
    return Numbers(names, result, first.r, first.J, textbook, rivals, plane, curve)


def _curve(f: Callable[..., ArrayLike], xdata: Any, ydata: Any, labels: Sequence[str]) -> Curve:
    if xdata is None or ydata is None:
        raise ValueError("give both xdata and ydata, or neither")
    curve = Curve(f, as_vector(xdata, "xdata"), as_vector(ydata, "ydata"), labels)
    if len(curve.xdata) != len(curve.ydata) or len(labels) != 2:
        raise ValueError("xdata and ydata must be equally long, and labels must name the two")
    return curve


def _for_least_squares(curve: Curve, jac: Any) -> tuple[Callable[[Array], Array], Any]:
    return (
        lambda p: np.asarray(curve.f(curve.xdata, *p)) - curve.ydata,
        (lambda p: jac(curve.xdata, *p)) if callable(jac) else jac,
    )


def _gauss_newton(problem: Problem, model: Linearisation) -> tuple[Array, Array]:
    """The step at a damping of 0, taken whether or not it lowers the cost."""
    points, costs = [model.x], [model.cost]
    while len(points) <= RIVAL_STEPS and model.finite and not model.settled:
        x = model.x + model.solve(0.0)
        if problem.bounded:
            x, _ = stopped_at_bounds(model, model.x, x, 0.0, problem.lower, problem.upper)
        model = problem.linearised(x, problem.fun(x))
        if np.isfinite(model.cost):
            points.append(x)
            costs.append(model.cost)
    return np.array(points), np.array(costs)


def _steepest_descent(problem: Problem, x: Array) -> tuple[Array, Array]:
    def cost_and_gradient(x: Array) -> tuple[float, Array]:
        r = problem.residuals(x)
        return float(r @ r) / 2, r @ problem.jacobian(x)

    _, steps = finish(budget(descend(Objective(cost_and_gradient), x, Steepest()), RIVAL_STEPS), trace=True)
    return np.array([step.x for step in steps]), np.array([step.cost for step in steps])
