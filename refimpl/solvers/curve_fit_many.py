"""`curve_fit_many`: one curve, fitted to each of many data sets.

The fits run together in batches (lm_batch.py). Any that does not end at a plain minimum there is done again by
`least_squares`, with all its safeguards, so that each verdict is as sound as a single fit's.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from refimpl.numerics.checks import Array, Indices, Mask, as_array, as_flag, choose
from refimpl.solvers.curve_fit import NAN_POLICIES, default_start, standard_deviations, with_mask
from refimpl.solvers.least_squares import box, least_squares, scaled_covariance
from refimpl.solvers.lm_batch import fit_batch
from refimpl.solvers.lm_problem import SETTLED
from refimpl.solvers.steps import Summary

BATCH = 40_000  # points in one batch: its arrays then stay in the processor's cache
MOST_NUMBERS = 100_000_000  # in Y, and in the covariances: 800 MB
BAD_DATA = "The data set holds NaN or infinity, or has fewer points than the curve has parameters."


@dataclass(frozen=True, eq=False, kw_only=True)
class ManyFits(Summary):
    """The answer of `curve_fit_many`, with a row for each data set."""

    x: Array
    success: Mask
    standard_errors: Array
    cost: Array  # half the weighted sum of squares
    covariance: Array = field(repr=False)
    message: list[str] = field(repr=False)


class DataSets:
    """The curve and its data. A point that does not count has the weight 0."""

    def __init__(self, f: Callable[..., Any], xdata: Any, Y: ArrayLike, sigma: Any, omit_nan: bool) -> None:
        self.f = f
        self.Y, masked = with_mask(Y, "Y")
        if self.Y.ndim != 2 or not 0 < self.Y.size <= MOST_NUMBERS:
            raise ValueError(
                f"Y must have a row for each data set, and from 1 to {MOST_NUMBERS:,} numbers, not shape {self.Y.shape}"
            )
        self.xdata, masked_x = with_mask(xdata, "xdata")
        if self.xdata.shape[-1:] != self.Y.shape[1:]:
            raise ValueError(
                f"xdata must have Y's {self.Y.shape[1]} points along its last axis, not {self.xdata.shape}"
            )
        self.own_x = self.xdata.shape[-2:] == self.Y.shape
        absent_x = masked_x | (omit_nan & np.isnan(self.xdata))
        lacks_input = absent_x.reshape(-1, *self.Y.shape[0 if self.own_x else 1 :]).any(axis=0)
        self.counts = ~(masked | lacks_input | (omit_nan & np.isnan(self.Y)))
        self.weights = None
        if sigma is not None:
            self.weights = 1 / standard_deviations(sigma, self.counts)
            self.counts &= self.weights > 0
        self.all_count = bool(self.counts.all())

    def curves(self, x: Array, fits: Indices | int) -> Any:
        """For a column of parameters for each of the numbered fits, or for a vector of them and one fit."""
        inputs = self.xdata[..., fits, :] if self.own_x else self.xdata
        return self.f(inputs, *(x[:, :, None] if x.ndim == 2 else x))

    def residuals(self, x: Array, fits: Indices | int) -> Array:
        r = self.curves(x, fits) - self.Y[fits]
        if self.weights is not None:
            r *= self.weights[fits]
        return r if self.all_count else np.where(self.counts[fits], r, 0.0)

    def check_broadcasting(self, starts: Array, lower: Array, upper: Array) -> None:
        """A curve that mixes the rows, as through a sum or a maximum, would give wrong fits without any error."""
        fits = np.array([0, len(starts) - 1, 0])
        x = np.clip(starts[fits] * [[1.0], [1.0], [1.01]], lower, upper)  # they must differ for mixing to show
        points = np.zeros(self.Y.shape[1])
        alone = np.array([self.curves(x[k], fit) + points for k, fit in enumerate(fits.tolist())])
        needs = "f must broadcast: given each parameter as a column, it must return a row for each data set"
        try:
            together = self.curves(x.T, fits) + points
        except (TypeError, ValueError, IndexError) as error:
            raise ValueError(f"{needs}. That failed: {error}") from error
        rounding = 1e-6 * np.abs(alone[np.isfinite(alone)]).max(initial=0)  # even in single precision
        if together.shape != alone.shape or not np.allclose(together, alone, rtol=0, atol=rounding, equal_nan=True):
            raise ValueError(f"{needs}, equal to what it returns for that data set alone")


def curve_fit_many(
    f: Callable[..., ArrayLike],
    xdata: ArrayLike,
    Y: ArrayLike,
    p0: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    absolute_sigma: bool = False,
    bounds: Any = (-np.inf, np.inf),
    *,
    nan_policy: str | None = None,
) -> ManyFits:
    """Fit the curve `f(xdata, *parameters)` to each row of Y, as for a bootstrap or a curve for each specimen.

    Parameters
    ----------
    f : callable
        The curve. It must broadcast: each parameter arrives as a column, with one value for each data set.
    xdata : array_like
        The inputs, with the points along the last axis. If its last two axes match Y's, each data set has its own.
    Y : array_like
        A row of measurements for each data set. Masked points do not count.
    p0 : array_like, optional
        One start for all, or a row for each data set. The default is `curve_fit`'s.
    sigma : array_like, optional
        The standard deviation of each point, for all data sets or for each. An infinite one is a weight of 0.
    absolute_sigma : bool
        True takes `sigma` as it is. False estimates its scale from each fit's residuals.
    bounds : (lower, upper)
        As for `least_squares`, and the same for all. A fit that meets a bound is done singly, which is much slower.
    nan_policy : {"raise", "omit"}, optional
        "omit" leaves out points that hold NaN, and "raise" refuses them. By default only their data set fails.

    Returns
    -------
    ManyFits
        `x`, `success`, `standard_errors`, `cost`, `covariance` and `message`, with a row for each data set.

    Examples
    --------
    >>> strengths = [[21.0, 32.5, 43.1, 48.2], [12.0, 21.0, 33.6, 39.0]]
    >>> fits = curve_fit_many(lambda t, a, b: a * t / (b + t), [3, 7, 28, 90], strengths, p0=[30, 1])
    >>> print(fits.success.all(), fits.x.round(1).tolist())
    True [[50.0, 4.0], [42.2, 7.3]]
    """
    data = DataSets(f, xdata, Y, sigma, choose(NAN_POLICIES, nan_policy or "raise", "nan_policy"))
    starts = _starts(default_start(f, bounds) if p0 is None else p0, len(data.Y))
    count, n = starts.shape
    lower, upper = box(bounds, starts[0])
    starts = np.clip(starts, lower, upper)
    columns = (lower[:, None], upper[:, None]) if np.isfinite([lower, upper]).any() else None
    points = data.counts.sum(axis=1)
    finite = (np.isfinite(data.Y) | ~data.counts).all(axis=1)
    if nan_policy == "raise" and not finite.all():
        raise ValueError(f"Y holds NaN or infinity in row {finite.argmin()}")
    usable = np.flatnonzero(finite & (points >= n))

    x, cost, rank = np.full((count, n), np.nan), np.full(count, np.nan), np.full(count, n)
    covariance, success = np.full((count, n, n), np.inf), np.zeros(count, dtype=bool)
    with np.errstate(all="ignore"):
        data.check_broadcasting(starts, lower, upper)
        size = max(1, BATCH // data.Y.shape[1])
        for first in range(0, len(usable), size):
            fits = usable[first : first + size]
            batch = fit_batch(data.residuals, starts[fits].T.copy(), fits, columns)
            x[fits], cost[fits], covariance[fits], success[fits] = (part.T for part in batch)
        message = [SETTLED[1] if solved else BAD_DATA for solved in success.tolist()]
        for k in usable[~success[usable]].tolist():
            fit = least_squares(data.residuals, starts[k], bounds=(lower, upper), args=(k,))
            x[k], cost[k], covariance[k], rank[k] = fit.x, fit.cost, fit.unscaled_covariance, fit.rank
            success[k], message[k] = fit.success, fit.message
        if not as_flag(absolute_sigma, "absolute_sigma"):
            covariance = scaled_covariance(covariance, cost, points - rank)
    errors = np.sqrt(covariance.diagonal(axis1=1, axis2=2))
    return ManyFits(x=x, success=success, standard_errors=errors, cost=cost, covariance=covariance, message=message)


def _starts(p0: ArrayLike, count: int) -> Array:
    starts = np.atleast_2d(as_array(p0, "p0"))
    if starts.ndim != 2 or len(starts) not in (1, count) or not starts.size:
        raise ValueError(f"p0 must be one start, or a row for each of the {count} data sets, not shape {starts.shape}")
    if count * starts.shape[1] ** 2 > MOST_NUMBERS:
        raise ValueError(f"the covariances would hold more than {MOST_NUMBERS:,} numbers; fit fewer data sets at once")
    return np.broadcast_to(starts, (count, starts.shape[1]))
