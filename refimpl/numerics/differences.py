"""Finite-difference Jacobians that do not depend on the units of the variables.

    forward   (f(x + h) - f(x)) / h                                      error ~ h |f''| / 2 + noise / h       (1)
    central   f(x + t h) - f(x) = c1 t + c2 t^2 + c3 t^3 + c4 t^4,  fitted at t = -2, -1, 1, 2;  f' = c1 / h   (2)
    again     c1 = (f(x + h) - f(x - h)) / 2 - c3,  with the c3 of a fit close by                              (3)

With noise = eps |f|, and f changing on the scale of x itself, the two errors of (1) balance at h = eps^(1/2) |x|, which
gives 8 digits. (2) gives about 12 for four times the work, and shows when its step is wrong. For a variable far smaller
than the scale on which it matters, such as an intercept of 1e-12, c1 and c2 drown in the noise, and h grows. For one
far larger, such as the place of a narrow peak, c3 and c4 are not small, and h shrinks. A solver's last iterates
lie so close together that c3 stays as it was, and (3) halves the work.

No point outside the bounds is evaluated. Beside a bound, or beside a NaN, the points lie on the other side.
"""

from collections.abc import Callable
from math import frexp, inf, isfinite, ldexp, sqrt
from operator import mul
from typing import Any, NamedTuple

import numpy as np

from refimpl.numerics.checks import EPS, Array
from refimpl.numerics.rowwise import norm, row_norms

FORWARD_STEP, CENTRAL_STEP = sqrt(EPS), EPS**0.25  # times |x|
MOST_CHANGES = 12  # of one step
SAFETY = 30  # times an estimate of error: a gap that is surely real
NEAR, STEADY = 16, 1e-6  # (3) serves within this many steps h of a fit whose c3 and c4 were this small beside c1

# How many times the noise a difference must be: 4 digits of a forward one, 8 of a central one, or 4 of the curvature.
CLEAR_FORWARD, CLEAR_CENTRAL, CLEAR_CURVATURE = 1e4, 1e8, 1e4

# The values of t in (2), then those for one side, each with the matrix that turns the four changes of f into c1..c4.
STENCILS = [
    (t, np.linalg.inv(np.vander(t, 5, increasing=True)[:, 1:]))
    for t in ([-2, -1, 1, 2], [1, 2, 3, 4], [-4, -3, -2, -1])
]

# What a cubic leaves unexplained of 7 close values is noise (after More and Wild, 2011). Uneven spacing keeps the
# rounding errors from falling into a pattern.
PROBES = np.sqrt([0, 2, 7, 19, 37, 61, 97]) / 10
UNEXPLAINED = np.linalg.svd(np.vander(PROBES, 4))[0][:, 4:].T


def magnitudes(x: Array) -> Array:
    """|x|, and 1 where x is 0 and so shows no scale."""
    return np.abs(x) + (x == 0)


def forward_points(x: Array, h: Array, bounds: tuple[Array, Array] | None) -> Array:
    """x + h for every entry of x. Beside a bound it is x - h, cut short if need be, unless that is shorter still."""
    wanted = x + h
    if bounds is None:
        return wanted
    lower, upper = bounds
    ahead = np.minimum(np.maximum(wanted, lower), upper)
    cut = ahead != wanted
    if not np.count_nonzero(cut):
        return ahead
    behind = np.minimum(np.maximum(x - h, lower), upper)
    return np.where(cut & (np.abs(behind - x) > np.abs(ahead - x)), behind, ahead)


def secants(fun: Callable[[Array], Any], x: Array, f: Array, moved: Array) -> Array:
    """The Jacobian by (1), where f = fun(x), and variable j goes alone to moved[j]. One that stays has slopes of 0."""
    Jt = _with_each(fun, x, moved)
    Jt -= f
    Jt /= _spans(x, moved)[:, None]
    return Jt.T


def _spans(start: Array, end: Array) -> Array:
    spans = end - start
    spans[spans == 0] = inf
    return spans


def _with_each(fun: Callable[[Array], Any], x: Array, values: Array) -> Array:
    """One row of f for each variable, set alone to its entry of `values`."""
    return np.array([fun(_with(x, j, value)) for j, value in enumerate(values.tolist())])


def _with(x: Array, j: int, value: float) -> Array:
    x = x.copy()
    x[j] = value
    return x


class Quartic(NamedTuple):
    """The fit (2) along one variable."""

    slope: Array
    c3: Array
    h: float
    linear: float  # |c1|
    quadratic: float  # |c2|
    higher: float  # |c3| + |c4|

    def too_short(self, noise: float) -> bool:
        return self.linear <= CLEAR_CENTRAL * noise < inf and self.quadratic <= CLEAR_CURVATURE * noise

    def shortfall(self, noise: float) -> float:
        """The least factor on h that makes it long enough."""
        bend = max(self.quadratic, noise / 1000)
        return min(CLEAR_CENTRAL * noise / self.linear, sqrt(CLEAR_CURVATURE * noise / bend))

    def too_long(self, noise: float) -> bool:
        return not self.higher <= max(1e-5 * self.linear, 1e-2 * self.quadratic, 10 * noise)

    def error(self, noise: float) -> float:
        """Of the slope. The first term left out, c5, is taken to continue the fall from c1 to c3."""
        truncation = (
            4 * self.higher * self.higher / max(self.linear, self.quadratic, self.higher) if self.higher else 0.0
        )
        rounding = 16 * EPS * self.quadratic  # of the changes themselves, which counts where f is 0
        return (noise + rounding + truncation) / self.h


class Differences:
    """Differentiates `fun`, which maps a vector to a vector whose entries share a unit.

    A caller who knows that `fun` is noisy or rounded gives h as `relative_step` times |x|. That h is never adjusted.
    """

    def __init__(
        self, fun: Callable[[Array], Array], lower: Array, upper: Array, relative_step: Array | None = None
    ) -> None:
        self.fun, self.lower, self.upper, self.relative_step = fun, lower, upper, relative_step
        self.bounded = bool(np.isfinite(lower).any() or np.isfinite(upper).any())
        self.central, self.central_step = False, CENTRAL_STEP  # (2) waits for `refine`
        self.measured_noise = 0.0
        self.measured_at: Array | None = None
        self.last: tuple[Array, Array, Array, Array] | None = None  # x, h, c3 and the errors of the latest fits (2)

    def jacobian(self, x: Array, f: Array) -> tuple[Array, Array]:
        """The Jacobian at x, where f = fun(x), and the length of each column's error."""
        if self.relative_step is None and self.central:
            return self._by_last_quartics(x) or self._by_quartics(x, f)
        h = (FORWARD_STEP if self.relative_step is None else self.relative_step) * magnitudes(x)
        bounds = (self.lower, self.upper) if self.bounded else None
        moved = forward_points(x, h, bounds)
        J = secants(self.fun, x, f, moved)
        slopes = row_norms(J.T).tolist()
        noise = self._noise(x, f, slopes)
        errors = noise / np.abs(_spans(x, moved))
        if self.central:  # with the caller's own step
            return (J + secants(self.fun, x, f, forward_points(x, -h, bounds))) / 2, errors / 2
        if self.relative_step is None:
            for j, error in enumerate(errors.tolist()):
                if not slopes[j] > CLEAR_FORWARD * error:  # (1) is lost in the noise, so take (2)
                    fit = self._adjusted(x, f, j, self._quartic(x, f, j, CENTRAL_STEP * (abs(x[j]) or 1)), noise)
                    J[:, j], errors[j] = fit.slope, fit.error(noise)
        return J, errors

    def _by_quartics(self, x: Array, f: Array) -> tuple[Array, Array]:
        """(2) for every variable."""
        fits = [self._quartic(x, f, j, self.central_step * (abs(value) or 1)) for j, value in enumerate(x.tolist())]
        noise = self._noise(x, f, [fit.linear / fit.h for fit in fits])
        fits = [self._adjusted(x, f, j, fit, noise) for j, fit in enumerate(fits)]
        slopes, cubics, h, *_ = zip(*fits, strict=True)
        errors = np.array([fit.error(noise) for fit in fits])
        steady = all(fit.higher < STEADY * fit.linear for fit in fits)  # not on a plateau, which says nothing of c3
        self.last = (x, np.array(h), np.array(cubics), errors) if steady else None
        return np.array(slopes).T, errors

    def _by_last_quartics(self, x: Array) -> tuple[Array, Array] | None:
        """(3), if x is close to where (2) was last fitted."""
        if self.last is None:
            return None
        centre, h, cubics, errors = self.last
        up, down = x + h, x - h
        if not ((np.abs(x - centre) <= NEAR * h) & (self.lower <= down) & (up <= self.upper)).all():
            return None
        Jt = _with_each(self.fun, x, up) - _with_each(self.fun, x, down) - 2 * cubics
        Jt /= (up - down)[:, None]
        return (Jt.T, errors) if isfinite(Jt.sum()) else None

    def refine(self, x: Array, f: Array) -> None:
        """Turn to central differences, and measure the noise, which is far above eps in a single-precision model."""
        self.central, self.last, self.measured_at = True, None, x
        if self.relative_step is not None:
            noise, _ = self._scatter(x, f, self.relative_step * magnitudes(x))
            self.measured_noise = noise if isfinite(noise) else 0.0
            return
        reach = 1e-5
        noise, change = self._scatter(x, f, reach * np.abs(x))
        while 100 * EPS * (norm(f) + change / reach) < noise and reach > 1e-12:
            closer, closer_change = self._scatter(x, f, reach / 10 * np.abs(x))
            if closer_change == 0 or closer * 30 > noise < change / 10:
                break  # noise is the same over any reach, whereas a fine detail of f fades
            noise, change, reach = closer, closer_change, reach / 10
        self.measured_noise = noise if isfinite(noise) else 0.0

    def _scatter(self, x: Array, f: Array, reach: Array) -> tuple[float, float]:
        """Over a line about `reach` long: what a cubic leaves unexplained of f, and how much f changes."""
        line = reach * _uneven(len(x))
        line = np.maximum(np.where(x + line <= self.upper, line, -line), self.lower - x)
        changes = np.array([self.fun(probe) for probe in x + PROBES[1:, None] * line]) - f
        return norm((UNEXPLAINED[:, 1:] @ changes).ravel()), norm(changes.ravel())

    def _noise(self, x: Array, f: Array, slopes: list[float]) -> float:
        """However small f is, it is a sum of terms about as large as each slope times its x, and rounds like them."""
        terms = map(mul, map(abs, x.tolist()), slopes)
        return max(EPS * (norm(f) + sum(filter(isfinite, terms))), self.measured_noise)

    def _quartic(self, x: Array, f: Array, j: int, h: float) -> Quartic:
        """The fit (2), with a step of at most h."""
        start, low, high = float(x[j]), float(self.lower[j]), float(self.upper[j])
        h = min(h, (high - low) / 8)
        if not h > EPS * abs(start):  # the bounds fix this variable
            return Quartic(np.zeros_like(f), np.zeros_like(f), inf, inf, 0.0, 0.0)
        h = ldexp(0.5, frexp(h)[1])  # a power of two, so that x + t h is exact
        for offsets, weights in STENCILS:
            if low <= start + offsets[0] * h and start + offsets[-1] * h <= high:
                c = weights.dot(np.array([self.fun(_with(x, j, start + t * h)) for t in offsets]) - f)
                linear, quadratic, cubic, quartic = row_norms(c).tolist()
                if isfinite(linear):
                    break
        return Quartic(c[0] / h, c[2], h, linear, quadratic, cubic + quartic)

    def _adjusted(self, x: Array, f: Array, j: int, fit: Quartic, noise: float) -> Quartic:
        """The fit again, with a shorter or a longer step if it needs one."""
        first, shrink = fit, fit.too_long(noise)
        for _ in range(MOST_CHANGES):
            if shrink and fit.too_long(noise) and fit.h > 1e4 * EPS * abs(x[j]):
                h = fit.h / 16
            elif shrink or not fit.too_short(noise):
                break
            elif fit.linear > noise:
                h = 2 * fit.h * fit.shortfall(noise)
            else:  # it may truly have no effect, so stay where the function is likely to be defined
                h = min(4096 * fit.h, max(abs(x[j]), 1.0) / 2)
            tried = self._quartic(x, f, j, h)
            if not (shrink or (tried.h > fit.h and tried.error(noise) <= fit.error(noise))):
                break
            fit = tried
        if shrink and fit.linear == 0:  # flat, or mere rounding of terms that cancel out of sight, as in 1 - (1 - x)
            longer = self._quartic(x, f, j, 4096 * first.h)
            if longer.h > first.h and longer.higher <= 100 * first.higher < longer.linear:
                return self._adjusted(x, f, j, longer, max(noise, first.higher, longer.higher))
        return fit


def checked_jacobian(
    fun: Callable[[Array], Array], x: Array, f: Array, lower: Array, upper: Array, noise: float = 0.0
) -> tuple[Array, Array]:
    """A Jacobian to judge another by, and for each column a gap that its own error cannot be blamed for.

    `noise` is the least to expect in f. The differences are taken again with half the step, a few roundings away from
    x, and whatever that changes counts as error too. The gap is infinite for a column that could not be measured.
    """
    reach = np.maximum(np.abs(x), 1.0)  # a slope over a longer distance says little about the derivative at x
    differences = Differences(fun, np.maximum(lower, x - reach), np.minimum(upper, x + reach))
    differences.refine(x, f)
    differences.measured_noise = max(differences.measured_noise, noise)
    J, error = differences.jacobian(x, f)
    beside = np.clip(x * (1 + 100 * EPS * _uneven(len(x))), lower, upper)
    differences.last, differences.central_step = None, CENTRAL_STEP / 2
    error = error + row_norms((differences.jacobian(beside, fun(beside))[0] - J).T)
    return J, np.where(np.isfinite(error) & (lower < upper), SAFETY * error, inf)


def error_along_a_line(
    fun: Callable[[Array], Array], J: Array, x: Array, f: Array, lower: Array, upper: Array
) -> float:
    """The relative error of J, by one evaluation: how well it foretells a short move of all variables at once.

    The move changes f equally through every column, so that a long column cannot hide an error in a short one. It goes
    backwards, since forward differences would foretell their own step too well.
    """
    lengths = row_norms(J.T)
    if not lengths.all():
        return inf
    change = FORWARD_STEP * (norm(f) + lengths.dot(np.abs(x)))
    moved = forward_points(x, -change / lengths * _uneven(len(x)), (lower, upper))
    return float(norm(fun(moved) - f - J.dot(moved - x)) / change)


def _uneven(n: int) -> Array:
    """Factors from 1 to 0.7 for a move of n variables, so that the effects of two cannot cancel."""
    return 1 / np.sqrt(1 + np.arange(n) / n)
