"""`curve_fit` and `curve_fit_many`, against SciPy's `curve_fit`."""

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from refimpl import curve_fit, curve_fit_many

AGE = np.array([0.0, 1, 3, 7, 14, 28, 56, 90])
STRENGTH = np.array([0, 10.4, 20.9, 32.3, 38.6, 44.1, 46.3, 48.2])  # simulated
SIGMA = 0.2 + AGE / 50
FOURTH = AGE == 7


def hyperbola(t, a, b):
    return a * t / (b + t)


def slopes(t, a, b):
    return np.column_stack([t / (b + t), -a * t / (b + t) ** 2])


def scipys(f, x, y, **call):
    return scipy.optimize.curve_fit(f, x, y, ftol=1e-15, xtol=1e-15, **call)


def assert_same(ours, theirs):
    assert_allclose(ours[0], theirs[0], rtol=2e-6)
    assert_allclose(ours[1], theirs[1], rtol=1e-4)


@pytest.mark.parametrize(
    "call",
    [
        {},
        {"p0": [30, 1], "maxfev": 500},
        {"sigma": SIGMA},
        {"sigma": 0.5, "absolute_sigma": True},
        {"sigma": np.diag(SIGMA**2) + 0.01, "absolute_sigma": True, "jac": slopes},
        {"sigma": SIGMA, "jac": slopes},
        {"bounds": (0, [45, np.inf])},
        {"method": "trf", "loss": "soft_l1", "f_scale": 0.3, "p0": [50, 4]},
    ],
    ids=lambda call: ",".join(call),
)
def test_scipys_calls_give_scipys_answers(call):
    assert_same(curve_fit(hyperbola, AGE, STRENGTH, **call), scipys(hyperbola, AGE, STRENGTH, **call))


def test_several_inputs_and_an_object_for_xdata():
    x = (AGE, np.sqrt(AGE))
    expected = scipys(lambda x, a, b: a * x[0] + b * x[1], x, STRENGTH)
    assert_same(curve_fit(lambda x, a, b: a * x[0] + b * x[1], x, STRENGTH), expected)
    assert_same(curve_fit(lambda x, a, b: a * x["t"] + b * x["root"], {"t": x[0], "root": x[1]}, STRENGTH), expected)


@pytest.mark.parametrize(
    "call",
    [
        {"ydata": np.ma.array(np.where(FOURTH, -999, STRENGTH), mask=FOURTH)},
        {"xdata": np.ma.array(AGE, mask=FOURTH)},
        {"ydata": np.where(FOURTH, np.nan, STRENGTH), "nan_policy": "omit"},
        {"xdata": np.where(FOURTH, np.nan, AGE), "nan_policy": "omit"},
        {"sigma": np.where(FOURTH, np.inf, 1)},
    ],
)
def test_a_point_that_does_not_count_might_as_well_be_absent(call):
    expected = scipys(hyperbola, AGE[~FOURTH], STRENGTH[~FOURTH])
    call = {"xdata": AGE, "ydata": STRENGTH} | call
    assert_same(curve_fit(hyperbola, **call), expected)
    many = curve_fit_many(hyperbola, Y=call.pop("ydata")[None], p0=[30, 1], **call)
    assert_same((many.x[0], many.covariance[0]), expected)


def test_a_failure_raises_and_an_undetermined_parameter_warns():
    with pytest.raises(RuntimeError, match="Optimal parameters not found"):
        curve_fit(hyperbola, AGE, STRENGTH, maxfev=2)
    with pytest.warns(RuntimeWarning, match="Covariance"):
        assert np.isinf(curve_fit(lambda t, a, b: (a + b) * t, AGE, STRENGTH)[1]).all()
    assert curve_fit(hyperbola, AGE, STRENGTH, full_output=True)[2]["fvec"].shape == AGE.shape


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ({"ydata": np.where(FOURTH, np.nan, STRENGTH)}, r"NaN at index \[3\]"),
        ({"ydata": STRENGTH[:, None]}, "vector"),
        ({"ydata": STRENGTH[1:]}, "each of the 7 points"),
        ({"xdata": [1], "ydata": [1]}, "2 parameters"),
        ({"sigma": AGE}, r"positive, but is not at index \[0\]"),
        ({"sigma": [1, 2]}, "shape"),
        ({"sigma": -np.eye(8)}, "positive definite"),
        ({"f": lambda t, *p: t}, "give p0"),
        ({"args": (1,)}, "partial"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        curve_fit(**{"f": hyperbola, "xdata": AGE, "ydata": STRENGTH} | call)


@settings(max_examples=15)
@given(seed=st.integers(0, 1000), own_x=st.booleans(), weighted=st.booleans(), absolute=st.booleans())
def test_many_fits_are_scipys_one_by_one(seed, own_x, weighted, absolute):
    rng = np.random.default_rng(seed)
    X = AGE * rng.uniform(0.8, 1.2, (5, 8)) if own_x else np.tile(AGE, (5, 1))
    Y = hyperbola(X, *rng.uniform([30, 2], [60, 9], (5, 2)).T[:, :, None]) + rng.normal(size=X.shape)
    call = {"p0": [30, 1], "sigma": SIGMA if weighted else None, "absolute_sigma": absolute}
    fits = curve_fit_many(hyperbola, X if own_x else AGE, Y, **call)
    assert fits.success.all()
    for k in range(5):
        best, covariance = scipys(hyperbola, X[k], Y[k], **call)
        assert_same((fits.x[k], fits["standard_errors"][k]), (best, np.sqrt(covariance.diagonal())))


def test_each_data_set_has_its_own_verdict():
    def decay(t, a, b, c):
        return a * np.exp(-b * t) + c

    t = np.linspace(0, 4, 9)
    Y = np.array([decay(t, 2, 1.3, 0.5), t * np.nan, decay(t, -25, 0.7, 40), 3 - t, t + np.inf, decay(t, 1, 2, 3)])
    fits = curve_fit_many(decay, t, Y)
    assert fits.success.tolist() == [True, False, True, False, False, True]
    assert_allclose(fits.x[fits.success], [[2, 1.3, 0.5], [-25, 0.7, 40], [1, 2, 3]], rtol=1e-7)
    assert "NaN" in fits.message[1] and "running off" in fits.message[3] and len(repr(fits)) < 500


def test_many_fits_stay_within_bounds():
    def guarded(t, a, b):
        assert np.all(a <= 45)
        return hyperbola(t, a, b)

    Y, call = np.array([STRENGTH, STRENGTH / 2]), {"p0": [30, 1], "bounds": (0, [45, np.inf])}
    assert_allclose(
        curve_fit_many(guarded, AGE, Y, **call).x, [scipys(hyperbola, AGE, y, **call)[0] for y in Y], rtol=1e-6
    )


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ({"f": lambda t, a, b: a * t / (b + t) / np.max(a * t / (b + t))}, "broadcast"),
        ({"f": lambda t, a, b: float(a) * t + b}, "broadcast"),
        ({"Y": STRENGTH}, "a row for each data set"),
        ({"Y": [[1, 2], [1]]}, "equal length"),
        ({"xdata": AGE[1:]}, "8 points"),
        ({"p0": np.ones((3, 2))}, "each of the 2 data sets"),
        ({"sigma": 0}, "positive"),
    ],
)
def test_bad_input_for_many_fits_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        curve_fit_many(**{"f": hyperbola, "xdata": AGE, "Y": [STRENGTH, STRENGTH], "p0": [30, 1]} | call)
