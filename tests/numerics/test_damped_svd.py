import numpy as np
import pytest
import scipy.linalg
from hypothesis import given
from hypothesis import strategies as st

from refimpl.numerics.damped_svd import DampedSvd


@st.composite
def systems(draw):
    rng = np.random.default_rng(draw(st.integers(0, 1000)))
    rows, rank, columns = (draw(st.integers(1, 7)) for _ in range(3))
    return rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns)), rng.normal(size=rows)


@given(systems(), st.sampled_from([0, 1e-8, 1e-2, 1, 1e6]))
def test_agrees_with_scipy_on_the_augmented_system(system, mu):
    A, b = system
    n = A.shape[1]
    expected = scipy.linalg.lstsq(np.vstack([A, np.sqrt(mu) * np.eye(n)]), np.r_[b, np.zeros(n)], cond=1e-12)[0]
    np.testing.assert_allclose(DampedSvd(A, b, np.zeros(n)).solve(mu), expected, rtol=1e-6, atol=1e-6)


@given(systems(), st.floats(1e-9, 0.9))
def test_damping_for_a_radius_gives_a_step_that_long(system, share):
    factors = DampedSvd(*system, np.zeros(system[0].shape[1]))
    radius = share * np.linalg.norm(factors.solve(0))
    assert np.linalg.norm(factors.solve(factors.damping_for(radius))) == pytest.approx(radius, rel=0.1)


@pytest.mark.parametrize("condition", [1, 1e2, 1e4, 1e8])
def test_a_tall_system_keeps_its_digits_at_any_condition(condition):
    rng = np.random.default_rng(0)
    A = rng.normal(size=(2000, 3)) * np.geomspace(1, condition, 3) @ np.linalg.qr(rng.normal(size=(3, 3)))[0]
    x = np.array([1.0, 2, 3])
    np.testing.assert_allclose(DampedSvd(A, A @ x, np.zeros(3)).solve(0), x, rtol=1e-10 + 1e-14 * condition)
