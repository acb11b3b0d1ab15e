"""A committee of Bayesian-regularised networks, each trained on a part of the mixes, and kernel ridge beside them.

Networks from different starts and different rows err in different ways, so their mean errs less (Perrone and Cooper
1993; Breiman 1996). Training goes in rounds, each with its own size of network. A round deals the groups of rows into
folds and trains one member without each fold. So every row has an out-of-bag prediction o, from a member that saw
nothing of its group, and round k earns the share

    a_k  proportional to  1 / mean((y - o_k)^2)^2                                                              (1)

Members also learn from those before them. With R_j the earlier members' mean of (df/dz_j)^2, the next one sees

    z_j g_j,    g_j  proportional to  R_j^(1/4)                                                                (2)

Under one penalty for all weights, that gives each input its own prior: a cautious form of MacKay's automatic relevance
determination. And a target that lies far from its out-of-bag prediction is pulled in, as by Huber's loss:

    y <- o + clip(y - o, -c, c),    c = 3 times the 90th percentile of |y - o|                                 (3)

If a table is too wide for even the smallest network, its rare indicator columns share one input (pooling.py).

The last member is kernel ridge with source terms (kernel_ridge.py). It is fitted to y alone, which gives g, and
to what the networks' mean f leaves, which gives h. With s the slope of y on o, from 0 to 1, the committee predicts

    (g + s f + h) / 2                                                                                          (4)

The lengths and variances of h are chosen on y - s o, or the networks would be trusted for having seen the answers.
Its prior is that of a rough function, since the networks have taken what is smooth. Such local detail does not carry
over to a new source, and only g knows of sources. So with sources there is no h, and g counts twice:

    (2 g + s f) / 3                                                                                            (5)
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from refimpl.algorithms.backpropagation import Architecture
from refimpl.estimators.base import Regressor
from refimpl.estimators.evidence import ROUGH, Tests, choose_covariance
from refimpl.estimators.kernel_ridge import kernel_ridge
from refimpl.estimators.network_least_squares import train_bayesian
from refimpl.estimators.pooling import pooled_effects, rare_indicators
from refimpl.estimators.scaling import standardise
from refimpl.estimators.transforms import standard_inputs, target_asinh_transform, target_limits
from refimpl.models.committee import Sum, weighted_sum
from refimpl.models.maps import Chain, Linear, Model, SideBySide
from refimpl.models.network import FeedForward
from refimpl.numerics.checks import EPS, Array, Indices, Seed, as_rng, as_weights
from refimpl.numerics.groups import deal, number_labels, number_rows, repeats

# These constants and the exponents were chosen on the tables of tests/benchmarks/accuracy.py, all taken together.
ROUNDS = ((12, 12), (4, 25), (12, 15), (8, 25), (8, 50))  # hidden units and epochs: noisy tables favour short runs
FOLDS = 5
RESIDUAL_BOUND = 3.0  # in (3); five standard deviations of normal errors
LEAST_RESIDUAL_BOUND = (
    0.25  # the least c, in standard deviations of y: on exact data the worst rows are hard, not wrong
)

# These bound the time and the size of the formula.
MEMBER_WEIGHTS = 200  # wide tables get fewer units
FEWEST_UNITS = 3
POOLED_UNITS = 6  # at most, where indicators are pooled; twice as many gained under 2 % on simulated categories
MEMBER_ROWS = 5000


@dataclass(eq=False)
class Committee(Regressor):
    """The default model: small Bayesian-regularised networks, and kernel ridge with a term for each source.

    It chooses its transforms, sizes, lengths and penalties from the training rows. Each target is fitted alone.

    Parameters
    ----------
    random_state : int, numpy.random.Generator or None, default None
        Decides the members' first weights and the rows that each one sees. The same seed gives the same model.

    Attributes
    ----------
    model_ : Model
        The fitted formula, from inputs to targets. With sources, it predicts for a source that is new.
    n_features_in_ : int
        The number of inputs.

    Examples
    --------
    >>> X = np.linspace(0, 3, 40)[:, None]
    >>> Committee(random_state=0).fit(X, np.sin(X[:, 0])).predict([[np.pi / 6]]).round(2)
    array([0.5])
    """

    random_state: Seed = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        sources: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Train the members.

        Parameters
        ----------
        X : array of shape (rows, inputs)
        y : array of shape (rows,) or (rows, targets)
        groups : array of shape (rows,), optional
            Labels of the rows that belong together, as one mix at several ages. Without them, or with fewer than five
            groups, rows that differ in one column at most are a group.
        sources : array of shape (rows,), optional
            Each row's paper or laboratory. What a source's rows have in common is then kept out of the trend.
        sample_weight : array of shape (rows,), optional
            A weight of k counts as k copies of the row, and 0 leaves it out.

        Returns
        -------
        Committee
            This estimator, fitted.
        """
        X, Y = self._training_data(X, y)
        rng = as_rng(self.random_state, "random_state")
        labels = np.zeros((len(X), 2))
        for column, name, given in zip(labels.T, ("groups", "sources"), (groups, sources), strict=True):
            if given is not None:
                column[:] = number_labels(np.asarray(given).astype(str), len(X), name)
        rows, weights = _distinct(np.hstack([X, Y, labels]), as_weights(sample_weight, len(X)))
        X, Y = X[rows], Y[rows]
        mixes, origins = (number_rows(column[:, None]) for column in labels[rows].T)
        mixes = mixes if mixes.max() + 1 >= FOLDS else repeats(X)
        inputs = standard_inputs(X)
        tests = Tests(inputs.predict(X), Y[:, 0], origins if origins.any() else mixes, mixes, weights)
        self.model_ = Chain((*inputs.stages, SideBySide(tuple(_fit_target(tests, y[:, None], rng) for y in Y.T))))
        return self


def _distinct(table: Array, weights: Array | None) -> tuple[Indices, Array]:
    """One of each set of equal rows, and their total weights, with a mean of 1. Rows of weight 0 are left out."""
    kinds = number_rows(table)
    totals = np.bincount(kinds, weights)
    return np.unique(kinds, return_index=True)[1][totals > 0], totals[totals > 0] / totals[totals > 0].mean()


def _fit_target(tests: Tests, Y: Array, rng: np.random.Generator) -> Model:
    """From standardised inputs to one target, in its own units."""
    warp = target_asinh_transform(Y)
    scaling = standardise(warp.predict(Y), tests.weights)
    tests = replace(tests, y=scaling.predict(warp.predict(Y))[:, 0])
    if not (tests.y.any() and tests.Z.any()):  # nothing varies, so there is nothing to learn
        return Linear(np.zeros((1, tests.Z.shape[1])), Y[0] + np.average(Y - Y[0], axis=0, weights=tests.weights))
    members, shares, y, o = _train_rounds(tests, rng)
    s = float(np.clip(y @ o / max(float(o @ o), EPS), 0, 1))
    g = kernel_ridge(replace(tests, y=y), choose_covariance(replace(tests, y=y), rng), rng)
    if tests.has_sources:
        total, factor = Sum((weighted_sum(members, s * shares / 2), g)), 2 / 3  # (5)
    else:
        networks = weighted_sum(members, s * shares)
        residuals = y - Sum((networks,)).predict(tests.Z)[:, 0]
        covariance = choose_covariance(replace(tests, y=y - s * o), rng, ROUGH)
        total, factor = Sum((networks, g, kernel_ridge(replace(tests, y=residuals), covariance, rng))), 1 / 2  # (4)
    back = scaling.inverse()
    return Chain((total, replace(back, gain=factor * back.gain), warp.inverse(), target_limits(Y)))


class Trained(NamedTuple):
    members: list[FeedForward]
    shares: Array  # of each member, by (1)
    targets: Array  # after (3)
    out_of_bag: Array


def _train_rounds(tests: Tests, rng: np.random.Generator) -> Trained:
    """Members leave out whole sources if there are enough to fill the folds, and otherwise whole mixes."""
    Z, y = tests.Z, tests.y
    groups = tests.sources if tests.sources.max() + 1 >= FOLDS else tests.mixes
    members: list[FeedForward] = []
    rounds, relevance, pulled_in = np.empty((0, len(y))), np.zeros(Z.shape[1]), y
    jumps = _pooled_jumps(Z)
    for units, epochs in ROUNDS:
        folds, predicted = deal(groups, FOLDS, rng), np.empty(len(y))
        for fold in np.unique(folds):
            seen = replace(tests, y=pulled_in)[_at_most(MEMBER_ROWS, np.flatnonzero(folds != fold), rng)]
            if jumps.any():
                member = _train_pooled(seen, jumps, members, relevance, units, epochs, rng)
            else:
                member = _train_member(seen, _gains(Z, relevance), units, epochs, rng)
            members.append(member)
            relevance += _squared_slopes(member, seen.Z)
            predicted[folds == fold] = member.predict(Z[folds == fold])[:, 0]
        rounds = np.vstack([rounds, predicted])
        shares = (np.average((pulled_in - rounds) ** 2, axis=1, weights=tests.weights) + EPS) ** -2  # (1)
        shares /= shares.sum()
        out_of_bag = shares @ rounds
        reach = max(RESIDUAL_BOUND * np.quantile(np.abs(y - out_of_bag), 0.9), LEAST_RESIDUAL_BOUND)
        pulled_in = np.clip(y, out_of_bag - reach, out_of_bag + reach)  # (3)
    each = len(members) // len(ROUNDS)
    return Trained(members, np.repeat(shares / each, each), pulled_in, out_of_bag)


def _train_member(tests: Tests, gains: Array, units: int, epochs: int, rng: np.random.Generator) -> FeedForward:
    """A network of Z, trained on Z times the gains. It starts small, where tanh is nearly straight."""
    inputs = int(np.count_nonzero(gains))
    units = min(units, max(MEMBER_WEIGHTS // (inputs + 2), FEWEST_UNITS))
    net = Architecture((len(gains), units, 1), ("tanh", "linear"))
    w = rng.normal(size=net.n_weights)
    hidden, output = net.matrices(w)
    hidden *= 0.7 / np.sqrt(inputs)
    output *= 0.3 / np.sqrt(units)
    member = FeedForward.of(
        net, train_bayesian(net, w, tests.Z * gains, tests.y[:, None], epochs, weights=tests.weights)
    )
    return FeedForward((member.weights[0] * gains, member.weights[1]), member.biases, member.activations)


def _pooled_jumps(Z: Array) -> Array:
    """For each column to be pooled, the difference between its two values. For every other column, 0."""
    too_wide = FEWEST_UNITS * (np.count_nonzero(Z.any(axis=0)) + 2) > MEMBER_WEIGHTS
    return np.ptp(Z, axis=0) * (too_wide & rare_indicators(Z))


def _train_pooled(
    tests: Tests,
    jumps: Array,
    earlier: list[FeedForward],
    relevance: Array,
    units: int,
    epochs: int,
    rng: np.random.Generator,
) -> FeedForward:
    """A network of Z, in which the pooled columns share one input. Their effects are on what the last member left."""
    pooled = jumps > 0
    explained = earlier[-1].predict(tests.Z * ~pooled)[:, 0] if earlier else 0.0
    b, effect = pooled_effects(tests.Z[:, pooled], tests.y - explained, tests.weights, jumps[pooled])
    own = tests.Z[:, ~pooled]
    gains = _gains(own, relevance[~pooled]) if own.any() else np.zeros(own.shape[1])
    narrow = replace(tests, Z=np.column_stack([own, effect]))
    member = _train_member(narrow, np.append(gains, 1), min(units, POOLED_UNITS), epochs, rng)
    hidden, output = member.weights
    W = np.empty((len(hidden), len(pooled)))
    W[:, ~pooled] = hidden[:, :-1]
    W[:, pooled] = np.outer(hidden[:, -1], b)
    return replace(member, weights=(W, output))


def _squared_slopes(member: FeedForward, Z: Array) -> Array:
    """The mean of (df/dz_j)^2 over the rows, for f = v tanh(W z + b) + c."""
    (W, v), (b, _) = member.weights, member.biases
    return np.mean(((v * (1 - np.tanh(Z @ W.T + b) ** 2)) @ W) ** 2, axis=0)


def _gains(Z: Array, relevance: Array) -> Array:
    """Equation (2), with a root mean square of 1. A constant column gets 0."""
    gains = (relevance + EPS) ** 0.25 * Z.any(axis=0)
    return gains / np.sqrt(np.mean(gains[gains > 0] ** 2))


def _at_most(limit: int, rows: Indices, rng: np.random.Generator) -> Indices:
    return rows if len(rows) <= limit else rng.choice(rows, limit, replace=False)
