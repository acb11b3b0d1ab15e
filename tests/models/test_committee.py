import numpy as np
import pytest
from scipy.spatial.distance import cdist

from refimpl.algorithms.backpropagation import Architecture
from refimpl.models.committee import RadialBasis, Sum, weighted_sum
from refimpl.models.maps import Chain, Linear, SideBySide
from refimpl.models.network import FeedForward
from refimpl.models.transforms import Clip, Sinh


def test_the_merged_network_is_the_weighted_sum_of_its_members():
    rng = np.random.default_rng(0)
    nets = [Architecture((3, units, 1), ("tanh", "linear")) for units in (2, 5)]
    first, second = (FeedForward.of(net, rng.normal(size=net.n_weights)) for net in nets)
    X = rng.normal(size=(20, 3))
    merged = weighted_sum([first, second], np.array([0.3, 0.6]))
    np.testing.assert_allclose(merged.predict(X), 0.3 * first.predict(X) + 0.6 * second.predict(X), atol=1e-14)


def test_without_rounding_the_distance_is_scipys_city_block():
    rng = np.random.default_rng(0)
    X, centres, rates = rng.normal(size=(700, 4)), rng.normal(size=(200, 4)), rng.random(4)
    D, weights = cdist(X, centres, "cityblock", w=rates), rng.normal(size=200)
    np.testing.assert_allclose(RadialBasis(centres, rates, np.zeros(4), weights).predict(X)[:, 0], np.exp(-D) @ weights)


def test_rounding_is_the_other_side_of_a_right_triangle():
    model = RadialBasis(np.array([[1.0]]), np.array([2.0]), np.array([4.0]), np.ones(1))
    assert model.predict(np.array([[4.0]])).item() == pytest.approx(np.exp(-10))


def test_a_sum_adds_its_parts_on_every_row():
    X = np.arange(1500.0)[:, None]
    total = Sum((Linear(np.array([[2.0]]), np.zeros(1)), Linear(np.array([[1.0]]), np.ones(1))))
    np.testing.assert_array_equal(total.predict(X), 3 * X + 1)


def test_inconsistent_parts_are_refused():
    with pytest.raises(ValueError, match="do not go together"):
        RadialBasis(np.ones((3, 2)), np.ones(2), np.ones(2), np.ones(2))
    with pytest.raises(ValueError, match="at least one"):
        Sum(())


def test_centres_with_repeated_values_and_rows():
    rng = np.random.default_rng(0)
    centres = np.column_stack([rng.integers(40, size=300), np.eye(5)[rng.integers(5, size=300)], np.ones(300)])
    X, rates, weights = rng.normal(size=(500, 7)), rng.random(7), rng.normal(size=300)
    expected = np.exp(-cdist(X, centres, "cityblock", w=rates)) @ weights
    np.testing.assert_allclose(RadialBasis(centres, rates, np.zeros(7), weights).predict(X)[:, 0], expected)
    model = RadialBasis(centres, rates, np.full(7, 0.02), weights)
    np.testing.assert_allclose(model.predict(X[300:301]), model.predict(X)[300:301], rtol=1e-13)


def test_pieces_of_different_widths_do_not_join():
    two, three = (RadialBasis(np.ones((1, n)), np.ones(n), np.ones(n), np.ones(1)) for n in (2, 3))
    with pytest.raises(ValueError, match="as many inputs"):
        Sum((two, three))
    with pytest.raises(ValueError, match="as many outputs"):
        Sum((two, Linear(np.eye(2), np.zeros(2))))
    with pytest.raises(ValueError, match="gives 3 values, but the next takes 2"):
        Chain((Clip(np.zeros(3), np.ones(3)), SideBySide((Sum((two,)),))))
    with pytest.raises(ValueError, match="gives 2 values, but the next takes 1"):
        Chain((SideBySide((two, two)), Sinh(np.zeros(1), np.ones(1))))
