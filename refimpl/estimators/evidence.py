"""The lengths and variances of kernel ridge with source terms, chosen by the evidence.

The targets y are taken as one draw from a Gaussian process (Rasmussen and Williams 2006, chapter 5), with

    C = level + trend k(x, x') + [same source] (offset + deviation k_s(x, x') + mix [same mix]) + noise I      (1)

The kernels are those of models/kernel.py. In k, each input has a rate for its wide step and one for its staircase, so
the data decide whether it matters and whether it acts smoothly. In k_s it has one rate. A rate is one over a length.
The evidence is the probability of y under (1). With a = C⁻¹ y, and for any parameter p,

    E = -log evidence = (y'a + log det C) / 2,    dE/dp = sum of W ∘ dC/dp,    W = (C⁻¹ - a a') / 2            (2)

The parameters are the logarithms of the rates and variances. Each has a normal prior, which keeps a small table from
settling on extremes. E costs the cube of the rows, so it is summed over small blocks of neighbouring rows, as if they
were independent (Deisenroth and Ng 2015).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from refimpl.models.kernel import SourceTerms, Steps, kernel_among
from refimpl.numerics.checks import Array, Indices
from refimpl.numerics.damped_normal import inverse_factor
from refimpl.numerics.groups import number_rows, places, shuffled
from refimpl.solvers.descent import descend
from refimpl.solvers.objective import Objective
from refimpl.solvers.rate_rules import Resilient
from refimpl.solvers.steps import budget, finish

Rates = tuple[float, float, float]

STAIRS = 32  # steps across an input's range
SHARPNESS = 3.0  # a step's slope times its width: it does most of its rise before the next begins
WIDE = 0.1  # the slope of the wide step, which is nearly straight over ±3 standard deviations
LEAST_NOISE = 1e-6  # of the variance of y; it keeps C invertible on exact data

# The priors, chosen on the tables of tests/benchmarks/accuracy.py, all taken together.
# Variances are shares of that of y, and rates are over the square root of the number of inputs.
VARIANCES = {"trend": 1.0, "offset": 0.2, "deviation": 0.15, "mix": 0.02, "noise": 0.05}
SMOOTH, ROUGH = (0.3, 0.2, 1.0), (0.02, 1.0, 1.0)  # rates of k's wide steps, of k's staircases, and of k_s
# Their standard deviations, as logarithms. The rates of one set share a factor, and each has its own.
VARIANCE_SPREAD, SHARED_SPREAD, OWN_SPREADS = 2.0, 1.5, (0.5, 0.8, 0.8)

# These bound the time.
BLOCK_ROWS, BLOCKS = 170, 8
ALL_STAIRS = 256  # in all inputs together
PIECE_ROWS = 80  # a larger source is spread over several blocks, since one source alone cannot show its offset
ITERATIONS, FIRST_STEP = 12, 0.35  # of resilient backpropagation, which needs no line search


@dataclass(frozen=True, eq=False)
class Tests:
    """Rows to learn from. Sources and mixes are numbered from 0. Without sources, give the mixes for both."""

    Z: Array  # standardised inputs
    y: Array
    sources: Indices
    mixes: Indices
    weights: Array  # with a mean of 1

    @property
    def has_sources(self) -> bool:
        return not np.array_equal(self.sources, self.mixes)

    def __getitem__(self, rows: Indices) -> "Tests":
        return Tests(self.Z[rows], self.y[rows], self.sources[rows], self.mixes[rows], self.weights[rows])


class Covariance(NamedTuple):
    """Equation (1)."""

    level: float
    trend: float
    steps: Steps  # of k
    source: SourceTerms


def choose_covariance(
    tests: Tests, rng: np.random.Generator, rates: Rates = SMOOTH, with_trend: bool = True
) -> Covariance:
    """The most probable rates and variances, from a prior on the rates. Without the trend, sources share nothing."""
    evidence = Evidence(tests, _blocks(tests, rng), rates, with_trend)
    steps = descend(Objective(evidence), np.zeros(len(evidence.spreads)), Resilient(size=FIRST_STEP))
    return evidence.covariance(finish(budget(steps, ITERATIONS))[0].x)


class Evidence:
    """Equation (2) plus the priors, and its gradient, as a function of each parameter's departure from its prior mean.

    The parameters are the five variances, the factor that each of three sets of rates shares, and the rates.
    """

    def __init__(self, tests: Tests, blocks: list[Indices], rates: Rates = SMOOTH, with_trend: bool = True) -> None:
        d = tests.Z.shape[1]
        self.steps, self.owners = _steps(tests.Z)
        self.scale = float(np.mean(tests.y**2)) or 1.0
        self.variances = self.scale * np.array(list(VARIANCES.values()))
        self.variances[0] *= with_trend
        self.variances[1:3] *= tests.has_sources or not with_trend
        self.level = self.scale * with_trend
        self.rates = np.array(rates)[:, None] / np.sqrt(max(tests.Z.any(axis=0).sum(), 1))
        self.spreads = np.concatenate([[VARIANCE_SPREAD] * 5, [SHARED_SPREAD] * 3, np.repeat(OWN_SPREADS, d)])
        self.blocks = [_Block.of(tests[rows], self.steps) for rows in blocks]

    def covariance(self, p: Array) -> Covariance:
        (trend, offset, deviation, mix, noise), rates = self._unpack(p)
        d, all_ = self.steps.n_inputs, self.steps
        wide = Steps(d, all_.columns[:d], all_.knots[:d], all_.slopes[:d], all_.heights[:d])
        source = SourceTerms(wide.times(rates[2]), offset, deviation, mix, noise + LEAST_NOISE * self.scale)
        return Covariance(self.level, trend, all_.times(rates.ravel()[self.owners]), source)

    def __call__(self, p: Array) -> tuple[float, Array]:
        variances, rates = self._unpack(p)
        trend, offset, deviation, mix, noise = variances
        d = rates.shape[1]
        cost, by_variance, by_rate = 0.0, np.zeros(5), np.zeros_like(rates)
        for features, y, same_source, same_mix, weights in self.blocks:
            U = features * rates.ravel()[self.owners]
            K = kernel_among(U)
            C = self.level + trend * K + mix * same_mix  # (1)
            C[np.diag_indices_from(C)] += (noise + LEAST_NOISE * self.scale) / weights
            if deviation:  # which, like the offset, is 0 without sources
                V = features[:, :d] * rates[2]
                K_s = kernel_among(V) * same_source
                C += offset * same_source + deviation * K_s
            factor = inverse_factor(C)
            inverse = factor.T @ factor
            a = inverse @ y
            cost += y @ a / 2 - np.log(factor.diagonal()).sum()  # (2)
            W = (inverse - np.outer(a, a)) / 2
            by_variance[0] += np.vdot(W, K)
            by_variance[3] += np.vdot(W, same_mix)
            by_variance[4] += W.diagonal() @ (1 / weights)
            by_rate[:2] += trend * np.bincount(self.owners, _by_height(W, K, U), 2 * d).reshape(2, d)
            if deviation:
                by_variance[1] += np.vdot(W, same_source)
                by_variance[2] += np.vdot(W, K_s)
                by_rate[2] += deviation * _by_height(W, K_s, V)
        gradient = np.concatenate([by_variance * variances, by_rate.sum(axis=1), by_rate.ravel()])
        return cost + np.sum((p / self.spreads) ** 2) / 2, gradient + p / self.spreads**2

    def _unpack(self, p: Array) -> tuple[Array, Array]:
        return self.variances * np.exp(p[:5]), self.rates * np.exp(p[5:8, None] + p[8:].reshape(3, -1))


def _by_height(W: Array, K: Array, U: Array) -> Array:
    """The sum of W ∘ dK/dp, where p is the logarithm of one feature's height: dK/dp = -2 K² (u - u')²."""
    M = W * K * K
    return -4 * (M.sum(axis=1) @ U**2 - np.einsum("ik,ik->k", U, M @ U))


class _Block(NamedTuple):
    features: Array
    y: Array
    same_source: Array
    same_mix: Array
    weights: Array

    @classmethod
    def of(cls, tests: Tests, steps: Steps) -> "_Block":
        same_source = 1.0 * np.equal.outer(tests.sources, tests.sources)
        same_mix = same_source * np.equal.outer(tests.mixes, tests.mixes)
        return cls(steps.predict(tests.Z), tests.y, same_source, same_mix, tests.weights)


def _steps(Z: Array) -> tuple[Steps, Indices]:
    """A wide step for each input, then the staircases; and each step's place among the first two sets of rates."""
    d = Z.shape[1]
    gaps = np.array([len(np.unique(z)) - 1 for z in Z.T])
    counts = np.minimum(gaps, min(STAIRS, ALL_STAIRS // max(int(np.sum(gaps > 1)), 1)))
    counts[counts == 1] = 0  # a single step is no different from the wide one
    j = np.repeat(np.arange(d), counts)
    widths = np.ptp(Z, axis=0)[j] / counts[j]
    knots = Z.min(axis=0)[j] + widths * (places(j) + 0.5)
    steps = Steps(
        d,
        columns=np.concatenate([np.arange(d), j]),
        knots=np.concatenate([np.zeros(d), knots]),
        slopes=np.concatenate([np.full(d, WIDE), SHARPNESS / widths]),
        heights=np.concatenate([np.full(d, 1 / WIDE), np.sqrt(2 / counts[j])]),
    )
    return steps, np.concatenate([np.arange(d) + d * (gaps == 1), d + j])  # between two values, any step is a stair


def _blocks(tests: Tests, rng: np.random.Generator) -> list[Indices]:
    """Sources are cut into pieces. A sample of the pieces is lined up along its principal axis, and cut into blocks."""
    order = np.lexsort([tests.mixes, tests.sources])
    place = np.empty_like(order)
    place[order] = places(tests.sources[order])
    pieces = number_rows(np.column_stack([tests.sources, place // PIECE_ROWS]))
    rows = np.argsort(shuffled(pieces, rng), kind="stable")[: BLOCKS * BLOCK_ROWS]
    Z, pieces = tests.Z[rows], pieces[rows]
    along = Z @ np.linalg.eigh(Z.T @ Z)[1][:, -1]
    middles = np.bincount(pieces, along)[pieces] / np.bincount(pieces)[pieces]
    return np.array_split(rows[np.lexsort([pieces, middles])], -(-len(rows) // BLOCK_ROWS))
