"""Prediction intervals, from the errors e that were made on unseen groups.

The average half-width at a prediction p is

    h(p) = sqrt(a² + (b p)²)                                                                      (1)

which is constant if b = 0 and proportional to p if a = 0. A single row x then gets its own:

    h(p, x) = scale h(p) (1 + d²)^(growth / 2) s(x)²                                              (2)

Here d is its distance from the tested rows, where the model is less sure. The spread s(x) follows noise that depends on
the inputs. It is kernel ridge on the square roots of the errors' sizes, which are nearly normal.

Each choice (b / a, the growth, and whether to have a spread at all) is the most likely one for errors with Laplace's
distribution, whose heavy tails keep one wild error from deciding it. Up to constants, that minimises

    mean(log h) + log mean(|e| / h)                                                               (3)

Last, h is scaled until the wanted share of the errors lies within it: normalised conformal prediction (Lei and others,
"Distribution-free predictive inference for regression", 2018). Its correction for small samples counts groups, since
the errors within one are not independent. With G groups the share is raised to level (1 + 1 / G), which is past 1 for
fewer than nine. Even the largest error may then cover too little, so h is also made to hold a new group's mean error:

    t sqrt(mean over groups of (their mean e / h)²),    for t of Student's distribution with G - 1 degrees      (4)
"""

from dataclasses import dataclass, replace

import numpy as np

from refimpl.estimators.evidence import Tests, choose_covariance
from refimpl.estimators.kernel_ridge import kernel_ridge
from refimpl.models.kernel import KernelSum
from refimpl.numerics.checks import Array, Indices
from refimpl.numerics.groups import deal

LEVEL = 0.9
PROPORTIONAL_SHARES = np.array([0, 0.2, 0.4, 0.6, 0.7, 0.8, 0.9, 0.95, 0.98, 0.995, 0.999])  # of h² at a typical p
GROWTHS = (0.3, 0.5, 0.7, 1.0)  # never 0: no held-out row shows that the model holds far from the data
# `design` seeks out the narrowest intervals, and so the spread's luckiest errors. So s² is never below a third of its
# average. That floor is added after the scaling, or the noisy rows would pay for the cover that it gives to quiet ones.
LEAST_SPREAD, LEAST_SCALED_SPREAD = 0.6, 0.3
STRONG_EVIDENCE = 3.0  # the logarithm of a Bayes factor (Kass and Raftery 1995)
SPREAD_ROWS, SPREAD_CENTRES, SPREAD_FOLDS = 2000, 50, 4  # the sizes of errors are too noisy to show finer detail


@dataclass(frozen=True, eq=False)
class Interval:
    """Equation (1), with one a and one b for each target."""

    constant: Array
    proportional: Array
    level: float

    def __post_init__(self) -> None:
        if self.constant.ndim != 1 or self.constant.shape != self.proportional.shape:
            raise ValueError("an interval needs one constant and one proportional part for each target")

    def half_width(self, predicted: Array) -> Array:
        return np.hypot(self.constant, self.proportional * predicted)

    def times(self, factors: Array) -> "Interval":
        return Interval(factors * self.constant, factors * self.proportional, self.level)


@dataclass(frozen=True, eq=False)
class Widening:
    """The factor on h(p) in (2), for one target."""

    scale: float
    growth: float
    spread: KernelSum | None  # s(x) - 1, of standardised features

    def factor(self, Z: Array, distances: Array) -> Array:
        departure = self.spread.predict(Z)[:, 0] if self.spread else 0.0
        return self.scale * np.hypot(1, distances) ** self.growth * np.maximum(1 + departure, LEAST_SPREAD) ** 2


def learn_interval(measured: Array, predicted: Array, groups: Indices, level: float = LEVEL) -> Interval:
    """From predictions for unseen groups, as rows by targets. NaN marks a value that was not measured."""
    parts = []
    for y, p in zip(measured.T, predicted.T, strict=True):
        known = ~np.isnan(y)
        errors, p = (y - p)[known], p[known]
        a, b = _shape(errors, p)
        scale = _covering(errors / np.hypot(a, b * p), groups[known], level)
        parts.append((scale * a, scale * b))
    constant, proportional = np.array(parts).T.copy()
    return Interval(constant, proportional, level)


def learn_widening(errors: Tests, distances: Array, rng: np.random.Generator, level: float = LEVEL) -> Widening:
    """`errors.y` holds e / h(p), for rows at these distances from their training rows."""
    if not errors.y.any():
        return Widening(1.0, GROWTHS[0], None)
    growth = min(GROWTHS, key=lambda growth: _misfit(errors.y, np.hypot(1, distances) ** growth))
    errors = replace(errors, y=errors.y / np.hypot(1, distances) ** growth)
    sample = errors[np.sort(rng.permutation(len(errors.y))[:SPREAD_ROWS])]
    spread, unseen = _spread(sample, rng)
    gain = _misfit(sample.y, np.ones(len(unseen))) - _misfit(sample.y, unseen)
    if gain * len(np.unique(sample.mixes)) < STRONG_EVIDENCE:
        return Widening(_covering(errors.y, errors.sources, level), growth, None)
    return Widening(_covering(sample.y / unseen, sample.sources, level), growth, spread)


def _spread(errors: Tests, rng: np.random.Generator) -> tuple[KernelSum, Array]:
    """s(x) - 1, and for each row s(x)² from a fit that saw nothing of its group."""
    roots = np.sqrt(np.abs(errors.y))
    tests = replace(errors, y=roots / (roots.mean() or 1) - 1)
    covariance = choose_covariance(tests, rng)
    folds, unseen = deal(tests.sources, SPREAD_FOLDS, rng), np.empty(len(roots))
    for fold in np.unique(folds):
        others = kernel_ridge(tests[np.flatnonzero(folds != fold)], covariance, rng, SPREAD_CENTRES)
        unseen[folds == fold] = others.predict(tests.Z[folds == fold])[:, 0]
    return kernel_ridge(tests, covariance, rng, SPREAD_CENTRES), np.maximum(1 + unseen, LEAST_SCALED_SPREAD) ** 2


def _shape(errors: Array, p: Array) -> tuple[float, float]:
    """a and b of equation (1), up to a common factor."""
    typical = np.abs(p).mean()
    if typical == 0 or not errors.any():
        return 1.0, 0.0
    shapes = zip(np.sqrt(1 - PROPORTIONAL_SHARES), np.sqrt(PROPORTIONAL_SHARES) / typical, strict=True)
    return min(shapes, key=lambda shape: _misfit(errors, np.hypot(shape[0], shape[1] * p)))


def _misfit(errors: Array, h: Array) -> float:
    return float(np.log(h).mean() + np.log(np.abs(errors / h).mean() or 1))  # (3)


def _covering(errors: Array, groups: Indices, level: float) -> float:
    """The size that a new group's errors stay within, with the chance `level`."""
    _, labels, rows = np.unique(groups, return_inverse=True, return_counts=True)
    share = level * (1 + 1 / len(rows))
    if share <= 1:
        return float(np.quantile(np.abs(errors), share))
    from scipy.special import stdtrit

    t, means = stdtrit(max(len(rows) - 1, 1), (1 + level) / 2), np.bincount(labels, errors) / rows
    return float(max(np.abs(errors).max(), t * np.sqrt(np.mean(means**2))))  # (4)
