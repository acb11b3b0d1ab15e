"""The exercises on Levenberg-Marquardt: its step, a damping rule, and the whole solver."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from refimpl.lessons.exercises.exercise import Exercise, Function
from refimpl.lessons.exercises.solved import EVERY_ENTRY, Solved
from refimpl.lessons.exercises.starter import Starter
from refimpl.lessons.exercises.whole_solver import WholeSolver
from refimpl.numerics.checks import Array

STEP = Starter(
    "levenberg-marquardt",
    "lm_step(J, r, mu)",
    """One trial step of Levenberg-Marquardt.

    At the present x, the residuals are r and their Jacobian is J = dr/dx.
    The next trial is x + d, where d minimises

        |r + J d|^2 + mu |D d|^2

    Here the scaling D is the identity. Find d.

    Arguments, for m residuals and n parameters; either may be the greater
        J   (m, n)
        r   (m,)
        mu  the damping, a number above 0

    Return d
        d   (n,)

    By hand: J = [[1, 0], [0, 2], [1, 0]], r = [1, -3, 7] and mu = 2 give
        d = [-2, 1]""",
    {"J": "np.array([[1.0, 0.0], [0.0, 2.0], [1.0, 0.0]])", "r": "np.array([1.0, -3.0, 7.0])", "mu": "2.0"},
)


def linearisation(rng: Generator, m: int, n: int, mu: float) -> tuple[Array, Array, float]:
    return rng.standard_normal((m, n)) * np.linspace(0.6, 2, n), rng.standard_normal(m), mu


def step(J: Array, r: Array, mu: Any, h: float = 1, g: float = 1) -> Array:
    """Solves (h J'J + mu I) d = -g J'r. There may be a mu for each parameter."""
    return np.linalg.lstsq(h * J.T @ J + mu * np.eye(J.shape[1]), -g * J.T @ r)[0]


STEP_SIZES = [(7, 3, 2.7), (12, 5, 0.3), (3, 6, 0.8), (9, 2, 45.0), (5, 1, 0.01)]
STEP_MISTAKES: dict[str, Function] = {
    "the step has the wrong sign": partial(step, g=-1),
    "J'r has a factor of 2 that J'J lacks": partial(step, g=2),
    "J'J has a factor of 2 that J'r lacks": partial(step, h=2),
    "the step is too short by a factor of 2": partial(step, g=0.5),
    "J'J is too small by a factor of 2": partial(step, h=0.5),
    "J'J is divided by the number of residuals, but J'r is not": lambda J, r, mu: step(J, r, mu, h=1 / len(r)),
    "J'r is divided by the number of residuals, but J'J is not": lambda J, r, mu: step(J, r, mu, g=1 / len(r)),
    "the curvature is left out, which makes this steepest descent": partial(step, h=0),
    "the damping is left out, which makes this the Gauss-Newton step": lambda J, r, mu: step(J, r, 0),
    "the damping has the wrong sign": lambda J, r, mu: step(J, r, -mu),
    "the damping enters as its square root": lambda J, r, mu: step(J, r, mu**0.5),
    "the damping enters as its reciprocal": lambda J, r, mu: step(J, r, 1 / mu),
    "the damping is always 1, whatever mu is": lambda J, r, mu: step(J, r, 1),
    f"mu {EVERY_ENTRY}": lambda J, r, mu: np.linalg.lstsq(J.T @ J + mu, -J.T @ r)[0],
    "the system's matrix multiplies the right-hand side; it is not solved": (
        lambda J, r, mu: (J.T @ J + mu * np.eye(J.shape[1])) @ -J.T @ r
    ),
}
STEP_CONVENTIONS: dict[str, Function] = {
    "the damping multiplies diag(J'J), not the identity": lambda J, r, mu: step(J, r, mu * np.sum(J**2, axis=0)),
    "the damping enters as its square": lambda J, r, mu: step(J, r, mu**2),
    "the damping has a factor of 2": lambda J, r, mu: step(J, r, 2 * mu),
    "J'J and J'r both have a factor of 2, as for the plain sum of squares": partial(step, h=2, g=2),
    "J'J and J'r are both divided by the number of residuals": lambda J, r, mu: step(J, r, mu * len(r)),
}

DAMPING = Starter(
    "levenberg-marquardt",
    "lm_damping(mu, rho)",
    """The damping for the next trial, by a rule after Nielsen's.

    A trial at the damping mu had the gain ratio rho: the fall of the cost, over
    the fall that the linear model predicted. If rho > 0 the trial was accepted,
    and mu is multiplied by the greater of 1/3 and 1 - (2 rho - 1)^3. Otherwise
    it was rejected, and mu is doubled.

    Arguments
        mu   a number above 0
        rho  any number

    Return new_mu
        new_mu  a number

    By hand: mu = 8 and rho = 0.75 give
        new_mu = 7""",
    {"mu": "8.0", "rho": "0.75"},
)


def nielsen(mu: float, rho: float, floor: float = 1 / 3, power: int = 3, rejected: float = 2) -> float:
    return mu * (max(floor, 1 - (2 * rho - 1) ** power) if rho > 0 else rejected)


DAMPINGS = [(3.0, 0.8), (0.02, 0.1), (50.0, -0.7), (0.4, 0.98), (7.0, 2.5), (1.5, 0.0), (0.3, 0.5)]
DAMPING_MISTAKES: dict[str, Function] = {
    "the factor has no lower limit": partial(nielsen, floor=-np.inf),
    "the factor is always 1/3; the rule takes the greater of the two": lambda mu, rho: mu / 3,
    "the exponent is 2": partial(nielsen, power=2),
    "a rejected trial lowers the damping": partial(nielsen, rejected=0.5),
    "a rejected trial is treated as an accepted one": lambda mu, rho: mu * (1 - (2 * rho - 1) ** 3),
    "this is the factor, not the new damping": lambda mu, rho: nielsen(1, rho),
}

SOLVER = Starter(
    "levenberg-marquardt",
    "lm_solve(fun, x0)",
    """The whole iteration: minimise |fun(x)|^2 / 2 by Levenberg-Marquardt.

    Find the Jacobian by finite differences. The damping rule, the scaling and the
    stopping rule are yours to choose. The checker poses several curve fits, and
    watches the points at which you call fun.

    Arguments, for n parameters and m >= n residuals
        fun  a function from x, of shape (n,), to the residuals, of shape (m,)
        x0   (n,), the start

    Return x
        x    (n,), the parameters at the minimum

    The example's residuals are (10 (x_2 - x_1^2), 1 - x_1). They vanish at
        x = [1, 1]""",
    {"fun": "lambda x: np.array([10 * (x[1] - x[0] ** 2), 1 - x[0]])", "x0": "np.array([-1.2, 1.0])"},
)

SERIES: dict[str, Exercise] = {
    "lm": Solved(STEP, ["d"], step, linearisation, STEP_SIZES, STEP_MISTAKES, conventions=STEP_CONVENTIONS),
    "lm-damping": Solved(DAMPING, ["new_mu"], nielsen, lambda _, *given: given, DAMPINGS, DAMPING_MISTAKES),
    "lm-solver": WholeSolver(SOLVER, "least_squares"),
}
