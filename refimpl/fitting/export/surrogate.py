"""A model that holds tested rows, replaced by a small network that imitates it and holds none.

This is model compression: the model labels many simulated mixes, and the network is trained on those labels alone.
A simulated mix lies between two tested ones, with each input moved at random besides. The network has at most a quarter
as many weights as the table has cells, unless that would leave it fewer than ten units.
"""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass, replace
from math import prod
from statistics import NormalDist
from typing import Any

import numpy as np

from refimpl.algorithms.backpropagation import Architecture
from refimpl.estimators.network_least_squares import train_bayesian
from refimpl.estimators.ridge import Ridge
from refimpl.estimators.scaling import standardise
from refimpl.estimators.transforms import standard_inputs, target_asinh_transform, target_limits
from refimpl.fitting.predictor import Predictor
from refimpl.models.committee import weighted_sum
from refimpl.models.maps import Chain, Model, SideBySide
from refimpl.models.network import FeedForward
from refimpl.models.sugeno import Sugeno
from refimpl.numerics.checks import Array

ROW_FIELDS = {"centres", "anchors"}  # of the kernel models, which keep a tested row for each term
CELLS_PER_WEIGHT = 4  # of the table: so few weights cannot store it

# These bound the time, at about 2 s a target. They and BLUR were chosen on the three example tables together.
MEMBERS, MEMBER_WEIGHTS, LEAST_UNITS = 5, 250, 2
MIXES = 2500  # for each member
EPOCHS, WORK = 40, 1e10  # a wide table gets fewer epochs: one costs mixes times weights squared
BLUR = 0.25  # of the difference between the two tested mixes
RIDGE = 1e-3  # on the output weights, since units that are nearly straight are nearly alike


def holds_rows(model: Model) -> bool:
    """Whether the formula has tested rows among its constants: as a kernel's centres, or as ANFIS's clusters."""
    return any(
        vars(piece).keys() & ROW_FIELDS or (isinstance(piece, Sugeno) and not _is_grid(piece))
        for piece in _pieces(model)
    )


def surrogate(model: Predictor) -> Predictor:
    """The same predictor with the imitation as its model. Its interval is wider by what the imitation misses."""
    rng = np.random.default_rng(0)
    tested = model.encoding.predict(model.tested_inputs)
    inputs = standard_inputs(tested)
    width = tested.shape[1] + 2  # the weights of one hidden unit
    units = max(min(tested.size // (CELLS_PER_WEIGHT * MEMBERS), MEMBER_WEIGHTS) // width, LEAST_UNITS)
    epochs = int(np.clip(WORK / (MIXES * (units * width) ** 2), EPOCHS // 6, EPOCHS))
    simulated = model.encoding.predict(simulated_mixes(model, MEMBERS * MIXES, rng))
    Z, parts = inputs.predict(simulated), []
    for y in model.model.predict(simulated).T[:, :, None]:
        warp = target_asinh_transform(y)
        network = _fitted(Z, warp.predict(y), units, epochs, rng)
        parts.append(Chain((network, warp.inverse(), target_limits(y))))
    imitation = replace(model, model=Chain((*inputs.stages, SideBySide(tuple(parts)))))
    missed = np.sqrt(np.mean(differences(imitation, model) ** 2, axis=0))
    z = NormalDist().inv_cdf((1 + model.interval.level) / 2)
    return replace(imitation, interval=replace(model.interval, constant=np.hypot(model.interval.constant, z * missed)))


def _fitted(Z: Array, y: Array, units: int, epochs: int, rng: np.random.Generator) -> FeedForward:
    """Each member learns what those before it leave. Their units form one layer, whose output is fitted anew."""
    net, members, left = Architecture((Z.shape[1], units, 1), ("tanh", "linear")), [], y
    for rows in np.split(np.arange(len(Z)), MEMBERS):
        scaled = standardise(left[rows]).predict(left[rows])
        start = rng.normal(size=net.n_weights) / np.sqrt(Z.shape[1])
        members.append(FeedForward.of(net, train_bayesian(net, start, Z[rows], scaled, epochs)))
        whole = weighted_sum(members, np.ones(len(members)))
        output = Ridge(RIDGE).fit(np.tanh(Z @ whole.weights[0].T + whole.biases[0]), y)
        whole = replace(whole, weights=(whole.weights[0], output.coef_), biases=(whole.biases[0], output.intercept_))
        left = y - whole.predict(Z)
    return whole


def differences(imitation: Predictor, model: Predictor) -> Array:
    """On the tested rows, by targets."""
    return imitation.predict(model.tested_inputs) - model.predict(model.tested_inputs)


def simulated_mixes(model: Predictor, count: int, rng: np.random.Generator) -> Array:
    """Categories, gaps, and amounts that are absent from the nearer mix, stay as they are in that mix."""
    a, b = model.tested_inputs[rng.integers(len(model.tested_inputs), size=(2, count))]
    share = rng.random((count, 1)) ** 2 / 2 + BLUR * rng.standard_normal(a.shape)
    low, high = np.array([(v.low, v.high) for v in model.inputs]).T
    fixed = np.isnan(b) | (a == 0) | [bool(v.categories) for v in model.inputs]
    return np.where(fixed, a, np.clip(a + share * (b - a), low, high))


def _is_grid(system: Sugeno) -> bool:
    return len(system.rules) >= prod(max(count, 1) for count in system.memberships.counts) > 1


def _pieces(piece: Any) -> Iterator[Any]:
    if is_dataclass(piece):
        yield piece
        piece = tuple(getattr(piece, field.name) for field in fields(piece))
    for part in piece if isinstance(piece, tuple) else ():
        yield from _pieces(part)
