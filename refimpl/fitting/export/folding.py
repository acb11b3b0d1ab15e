"""Fold scaling into its neighbours, so that coefficients, weights and memberships are in the user's own units."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from refimpl.models.maps import Chain, Linear, Model, Rescale, SideBySide
from refimpl.models.network import FeedForward
from refimpl.models.quadratic import QuadraticTerms
from refimpl.models.sugeno import Sugeno
from refimpl.numerics.checks import Array

TOLERANCE = 2e-13  # of the largest prediction: 500 times below the 1e-10 that exports promise


def fold_scaling(model: Model, X: Array) -> Model:
    """The same model with fewer stages, unless that costs digits on these rows, as a column of 1e9 ± 1 would."""
    folded, Y = _fold(model), model.predict(X)
    return folded if (np.abs(folded.predict(X) - Y) <= TOLERANCE * np.abs(Y).max(axis=0)).all() else model


def _fold(model: Model) -> Model:
    if isinstance(model, SideBySide):
        return SideBySide(tuple(map(_fold, model.parts)))
    stages: list[Model] = []
    for stage in _flat(model):
        match stages := [*stages, stage]:
            case [*_, Rescale() | Linear() as first, Rescale() | Linear() as second]:
                stages[-2:] = [_compose(first, second)]
            case [*_, Rescale() | Linear() as first, FeedForward(W, b) as net]:
                layer = _compose(first, Linear(W[0], b[0]))
                stages[-2:] = [replace(net, weights=(layer.weights, *W[1:]), biases=(layer.bias, *b[1:]))]
            case [*_, FeedForward(W, b, [*_, "linear"]) as net, Rescale() | Linear() as second]:
                layer = _compose(Linear(W[-1], b[-1]), second)
                stages[-2:] = [replace(net, weights=(*W[:-1], layer.weights), biases=(*b[:-1], layer.bias))]
            case [*_, Rescale() as first, QuadraticTerms() as terms, Linear() as second]:
                stages[-3:] = [terms, _expand(first, terms, second)]
            case [*_, Rescale() as first, Sugeno() as system, Rescale() as second] if first.gain.all():
                stages[-3:] = [system.between(first, second)]
    return Chain(tuple(stages))


def _flat(model: Model) -> Iterator[Model]:
    if isinstance(model, Chain):
        for stage in model.stages:
            yield from _flat(stage)
    else:
        yield model


def _compose(first: Rescale | Linear, second: Rescale | Linear) -> Linear:
    A, B = (np.diag(stage.gain) if isinstance(stage, Rescale) else stage.weights for stage in (first, second))
    return Linear(B @ A, second.predict(first.predict(np.zeros((1, A.shape[1]))))[0])


def _expand(scaling: Rescale, terms: QuadraticTerms, linear: Linear) -> Linear:
    """With z = g x + c, a term q z_i z_j is q (g_i g_j x_i x_j + g_i c_j x_i + g_j c_i x_j + c_i c_j)."""
    n, (i, j) = terms.n_inputs, np.array(terms.pairs).T
    g, c, q = scaling.gain, scaling.predict(np.zeros(n)), linear.weights[:, n:]
    Q = np.zeros((len(q), n, n))
    Q[:, i, j] = q
    slopes = (linear.weights[:, :n] + (Q + Q.mT) @ c) * g
    return Linear(np.hstack([slopes, q * g[i] * g[j]]), linear.predict(terms.predict(c[None]))[0])
