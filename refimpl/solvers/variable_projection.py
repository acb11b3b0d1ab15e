"""Variable projection (Golub and Pereyra 1973): search only over the parameters that enter nonlinearly.

Most curves are linear in some parameters, as a exp(-b t) + c is in a and c. For any value of the others, q, the best
linear ones solve a linear least-squares problem. A search over q alone has no valley along which a and c can run off
together, and needs no start for them.

Golub and Pereyra are told which parameters are linear, and derive the Jacobian. We find them by trial, and use finite
differences. A linear parameter that would cross a bound is put on it.
"""

from collections.abc import Callable

import numpy as np

from refimpl.numerics.checks import Array, Mask
from refimpl.numerics.damped_svd import ScaledSvd
from refimpl.numerics.differences import magnitudes
from refimpl.numerics.rowwise import norm, row_norms
from refimpl.solvers.lm_problem import Problem, Settings
from refimpl.solvers.lm_profile import Fit

MOST_PARAMETERS = 20  # an iteration takes (linear + 2) (others + 1) evaluations, so beyond this it would rule the time
STRAIGHT = 1e-8  # a second difference below this share of the first is rounding


def variable_projection(problem: Problem, residuals: Callable[[Array], Array], x: Array, fit: Fit) -> Array | None:
    """The point where the search from x ends, or None if the method does not apply."""
    if len(x) > MOST_PARAMETERS:
        return None
    lower, upper = problem.lower, problem.upper
    moves = inward_moves(x, lower, upper)
    linear = linear_parameters(residuals, x, moves)
    if not linear.any() or linear.all():
        return None

    def completed(q: Array) -> Array:
        """q, with the best linear parameters for it. They are solved for from 0, so that no large terms cancel."""
        base = np.clip(0.0, lower, upper)
        base[~linear] = q
        r = residuals(base)
        steps = inward_moves(base, lower, upper)[linear]
        columns = np.array([residuals(base + step) - r for step in np.eye(len(x))[linear] * steps[:, None]])
        if np.isfinite(lengths := row_norms(columns)).all():
            base[linear] += steps * ScaledSvd(columns.T, r, lengths).solve(0.0)
        return np.clip(base, lower, upper)

    box = lower[~linear], upper[~linear]
    reduced = Problem(lambda q: residuals(completed(q)), None, *box, Settings(), problem.evaluations)
    return completed(fit(reduced, x[~linear]).x)


def inward_moves(x: Array, lower: Array, upper: Array) -> Array:
    """For each parameter, a move of about its own size that stays within the bounds."""
    size = magnitudes(x)
    return np.where(upper - x >= x - lower, np.minimum(size, upper - x), -np.minimum(size, x - lower))


def linear_parameters(residuals: Callable[[Array], Array], x: Array, moves: Array) -> Mask:
    """A set of parameters in which the residuals are linear all at once: a product a b admits only one of the two."""
    linear = np.zeros(len(x), dtype=bool)
    r = residuals(x)
    for j in range(len(x)):
        alone = np.arange(len(x)) == j
        linear[j] = True
        for moved in alone, linear:
            d = moves * moved / np.sqrt(2 + np.arange(len(x)))  # uneven, so that curvatures do not cancel
            half, whole = residuals(x + d / 2), residuals(x + d)
            linear[j] &= norm(whole - 2 * half + r) < STRAIGHT * norm(whole - r)
    return linear
