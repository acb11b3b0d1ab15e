"""Compare a given Jacobian with finite differences whose own error is known, so that no step need be chosen."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from refimpl.numerics.checks import EPS, Array, Mask
from refimpl.numerics.differences import Differences
from refimpl.numerics.rowwise import norm, row_norms

MARGIN = 30  # times the estimated error of a difference: a gap that the differences cannot be blamed for
LINE_TOLERANCE = 1e-5  # relative. A forward difference of a smooth function is nearly always closer.


class Comparison(NamedTuple):
    given: Array
    measured: Array
    error: Array  # for each column of `measured`; infinite where it could not be measured

    def wrong_entries(self, tolerance: float) -> Mask:
        """Those that are off by more than the differences' error, and by more than this share of their size."""
        allowed = MARGIN * self.error + tolerance * np.abs(self.measured)
        return ~(np.abs(self.given - self.measured) <= allowed) & np.isfinite(allowed)

    def wrong_columns(self, tolerance: float) -> list[int]:
        """Likewise, by the length of each column."""
        allowed = MARGIN * self.error + tolerance * row_norms(self.measured.T)
        return np.flatnonzero(row_norms((self.given - self.measured).T) > allowed).tolist()


def compare(
    fun: Callable[[Array], Array], J: Array, x: Array, f: Array, lower: Array, upper: Array, noise: float = 0.0
) -> Comparison:
    """J beside central differences of `fun` at x, where f = fun(x), and `noise` is the least to expect in it.

    They are taken again a few roundings away from x. Whatever that changes is not known, and counts as error.
    """
    reach = np.maximum(np.abs(x), 1.0)  # a slope over a longer distance says little about the derivative at x
    differences = Differences(fun, np.maximum(lower, x - reach), np.minimum(upper, x + reach))
    differences.refine(x, f)
    differences.measured_noise = max(differences.measured_noise, noise)
    measured, error = differences.jacobian(x, f)
    beside = np.clip(x * (1 + 100 * EPS / np.sqrt(1 + np.arange(len(x)))), lower, upper)
    differences.last = None
    error = error + row_norms((differences.jacobian(beside, fun(beside))[0] - measured).T)
    return Comparison(J, measured, np.where(np.isfinite(error) & (lower < upper), error, np.inf))


def agrees_along_a_line(
    fun: Callable[[Array], Array], J: Array, x: Array, f: Array, lower: Array, upper: Array
) -> bool:
    """A proof by one evaluation that J needs no closer look: it foretells a short move of all variables at once.

    The move changes f equally through every column, so that a long column cannot hide an error in a short one.
    """
    lengths = row_norms(J.T)
    if not lengths.all():
        return False
    change = 1e-8 * (norm(f) + lengths.dot(np.abs(x)))  # the square root of the rounding unit, times the terms of f
    d = change / lengths / np.sqrt(1 + np.arange(len(x)) / len(x))  # uneven, so that two slips do not cancel
    moved = np.clip(x + np.where(x + d <= upper, d, -d), lower, upper)
    return norm(fun(moved) - f - J @ (moved - x)) < LINE_TOLERANCE * change
