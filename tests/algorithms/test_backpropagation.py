"""Derivatives against the complex step, which subtracts nothing and so is exact to rounding."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import expit

from refimpl.algorithms.backpropagation import (
    Architecture,
    as_columns,
    backward,
    for_each_output,
    forward,
    gradient,
    jacobian,
    jacobian_gram,
    weight_derivatives,
)
from refimpl.models.network import FeedForward
from refimpl.models.starts import glorot, nguyen_widrow
from refimpl.numerics.activations import ACTIVATIONS, Activation

SINE = Activation(np.sin, np.cos)  # its slope cannot be had from its output
TEXTBOOK = {
    SINE: np.sin,
    "tanh": np.tanh,
    "logistic": lambda z: 1 / (1 + np.exp(-z)),
    "relu": lambda z: z * (z.real > 0),
}


@st.composite
def cases(draw):
    sizes = draw(st.lists(st.integers(1, 4), min_size=2, max_size=5))
    net = Architecture(tuple(sizes), tuple(draw(st.sampled_from([*ACTIVATIONS, SINE])) for _ in sizes[1:]))
    rng, rows = np.random.default_rng(draw(st.integers(0, 999))), draw(st.integers(1, 6))
    return net, rng.normal(size=net.n_weights), rng.normal(size=(rows, sizes[0])), rng.normal(size=(rows, sizes[-1]))


def outputs(net, w, X, masks=()):
    """The network unit by unit, straight from the documented order of the weights."""
    weights, values = iter(w), list(X.T)
    for layer, (units, name) in enumerate(zip(net.sizes[1:], net.activations, strict=True)):
        sums = [sum(next(weights) * value for value in [*values, 1]) for _ in range(units)]
        values = [TEXTBOOK.get(name, lambda z: z)(z) for z in sums]
        if layer < len(masks):
            values = list(values * masks[layer])
    return np.array(values)


def complex_step(f, w):
    return np.stack([f(w + 1e-30j * direction).imag * 1e30 for direction in np.eye(len(w))], axis=-1)


@given(cases())
def test_both_forward_passes(case):
    net, w, X, _ = case
    assert_allclose(forward(net, w, as_columns(X)).outputs[-1], outputs(net, w, X), atol=1e-13)
    assert_allclose(FeedForward.of(net, w).predict(X).T, outputs(net, w, X), atol=1e-13)
    assert_array_equal(FeedForward.of(net, w).vector, w)


@given(cases())
def test_gradient(case):
    net, w, X, Y = case
    expected = complex_step(lambda w: np.sum((outputs(net, w, X) - Y.T) ** 2) / 2, w)
    assert_allclose(gradient(net, w, X, Y), expected, rtol=1e-10, atol=1e-11)


@given(cases())
def test_jacobian_and_its_gram_matrix(case):
    net, w, X, Y = case
    J = complex_step(lambda w: outputs(net, w, X).ravel(), w)
    assert_allclose(jacobian(net, w, X), J, rtol=1e-10, atol=1e-12)
    done = for_each_output(forward(net, w, as_columns(X)))
    deltas = backward(net, done, np.eye(Y.shape[1]).repeat(len(X), axis=1))
    assert_allclose(jacobian_gram([A.T @ A for A in done.inputs], deltas), J @ J.T, rtol=1e-10, atol=1e-11)


@given(cases())
def test_gradient_under_dropout(case):
    net, w, X, Y = case
    masks = [2.0 * np.random.default_rng(0).integers(2, size=(units, len(X))) for units in net.sizes[1:-1]]
    done = forward(net, w, as_columns(X), masks)
    expected = complex_step(lambda w: np.sum(outputs(net, w, X, masks) * Y.T), w)
    assert_allclose(weight_derivatives(done.inputs, backward(net, done, Y.T)), expected, rtol=1e-10, atol=1e-11)


def test_logistic_does_not_overflow():
    z = np.array([-1e300, -800, -3, 0, 3, 800, 1e300])
    assert_allclose(ACTIVATIONS["logistic"](z), expit(z), atol=2e-16)


@pytest.mark.parametrize(
    ("weights", "biases", "activations"),
    [
        ([], [], []),
        ([(3,)], [3], ["tanh"]),
        ([(3, 2)], [2], ["tanh"]),
        ([(3, 2), (1, 4)], [3, 1], ["tanh", "linear"]),
        ([(3, 2)], [3], ["tanh", "linear"]),
        ([(3, 2)], [3], ["softmax"]),
    ],
)
def test_inconsistent_networks_are_refused(weights, biases, activations):
    with pytest.raises(ValueError, match="network|activation"):
        FeedForward(tuple(map(np.ones, weights)), tuple(map(np.ones, biases)), tuple(activations))


@pytest.mark.parametrize(("activation", "length"), [("tanh", 0.7 * 2), ("logistic", 1.4 * 2)])
def test_nguyen_widrow_lengths(activation, length):
    net = Architecture((4, 16, 1), (activation, "linear"))  # 16^(1/4) = 2
    model = FeedForward.of(net, nguyen_widrow(net, np.random.default_rng(0)))
    assert_allclose(np.linalg.norm(model.weights[0], axis=1), length)
    assert length / 2 < np.abs(model.biases[0]).max() <= length


def test_glorot_variance():
    net = Architecture((100, 200, 50), ("tanh", "linear"))
    model = FeedForward.of(net, glorot(net, np.random.default_rng(0)))
    assert_allclose([W.var() for W in model.weights], [2 / 300, 2 / 250], rtol=0.03)
