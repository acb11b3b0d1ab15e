"""The two methods that Levenberg-Marquardt blends, for its lesson. Each returns its iterates and their costs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from refimpl.numerics.checks import Array
from refimpl.numerics.steps import Status
from refimpl.solvers.descent import descend
from refimpl.solvers.direction_rules import ConjugateGradient
from refimpl.solvers.least_squares import LeastSquaresResult
from refimpl.solvers.objective import Objective
from refimpl.solvers.steps import budget, finish

Linearised = Callable[[Array], LeastSquaresResult]  # a run of no iterations from x, which gives r, J and a verdict
RIVAL_STEPS = 50
SETTLED = 1e-8  # a step of this share of x changes the cost by no more than its rounding


def path_of(records: Sequence[Any]) -> tuple[Array, Array]:
    return np.array([each.x for each in records]), np.array([each.cost for each in records])


def gauss_newton(linearised: Linearised, start: LeastSquaresResult, lower: Array, upper: Array) -> tuple[Array, Array]:
    """The step at a damping of 0, taken whether or not it lowers the cost. It is cut off at the bounds."""
    run = [at := start]
    while len(run) <= RIVAL_STEPS and at.status is Status.ITERATION_LIMIT:
        J = at.jac * (at.active_mask * at.grad >= 0)  # without the variables that press against a bound
        D = np.abs(J).max(axis=0) + ~J.any(axis=0)  # so that the rank does not depend on units
        x = np.clip(at.x - np.linalg.lstsq(J / D, at.fun)[0] / D, lower, upper)
        if np.allclose(x, at.x, rtol=SETTLED, atol=0) or not np.isfinite(x).all():
            break
        at = linearised(x)
        if np.isfinite(at.cost):
            run.append(at)
    return path_of(run)


class Steepest(ConjugateGradient):
    """Conjugate gradients with beta = 0."""

    def direction(self, g: Array, s: Array, y: Array) -> tuple[Array, float, dict]:
        return -g, self.first_length(-g, g, s, y), {}


def steepest_descent(linearised: Linearised, x: Array) -> tuple[Array, Array]:
    def cost_and_gradient(x: Array) -> tuple[float, Array]:
        at = linearised(x)
        return at.cost, at.grad

    return path_of(finish(budget(descend(Objective(cost_and_gradient), x, Steepest()), RIVAL_STEPS), trace=True)[1])
