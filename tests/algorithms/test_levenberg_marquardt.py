from itertools import islice, pairwise

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from refimpl import Status, least_squares
from refimpl.algorithms.backpropagation import Architecture
from refimpl.algorithms.levenberg_marquardt import Marquardt, levenberg_marquardt
from refimpl.estimators.network_least_squares import NetworkLeastSquares
from refimpl.estimators.samples import Samples
from refimpl.solvers.damping import Nielsen
from refimpl.solvers.least_squares import SCALINGS

AGE = np.array([1.0, 3, 7, 14, 28, 56, 90])
STRENGTH = np.array([10.4, 20.9, 32.3, 38.6, 44.1, 46.3, 48.2])  # simulated
START = np.array([10.0, 60.0])


def residuals(x):
    return x[0] * AGE / (x[1] + AGE) - STRENGTH


def jacobian(x):
    return np.column_stack([AGE / (x[1] + AGE), -x[0] * AGE / (x[1] + AGE) ** 2])


def test_it_reaches_minpacks_minimum_by_itself():
    *_, last = levenberg_marquardt(residuals, jacobian, START)
    assert last.status is Status.CONVERGED
    assert_allclose(last.x, scipy.optimize.leastsq(residuals, [50, 4], ftol=1e-15)[0], rtol=1e-6)


def test_one_step_by_hand():
    """r = x^2 - 2 at x = 1: J = 2, g = -2, so mu = 1 gives d = 2/5, and F falls from 1/2 to 1/1250, with 12/25 due."""
    _, step = islice(levenberg_marquardt(lambda x: x**2 - 2, lambda x: np.diag(2 * x), [1], Marquardt(1)), 2)
    assert_allclose([*step.x, step.cost, step.gain_ratio, step.rule.mu], [1.4, 1 / 1250, 1.04, 0.1])


@pytest.mark.parametrize("rule", [Marquardt(), Nielsen()])
@pytest.mark.parametrize("scaling", SCALINGS)
def test_least_squares_takes_these_steps(rule, scaling):
    plain = list(levenberg_marquardt(residuals, jacobian, START, rule, scaling=SCALINGS[scaling]))
    public = least_squares(residuals, START, jacobian, damping=rule, scaling=scaling, acceleration=False, trace=True)
    assert any(step.rejected for step in plain) and len(public.steps) >= len(plain)
    for ours, theirs in zip(plain, public.steps, strict=False):
        assert_allclose([*ours.x, ours.cost, *ours.scale], [*theirs.x, theirs.cost, *theirs.scale], rtol=1e-7)
        assert (ours.nfev, len(ours.rejected)) == (theirs.nfev, len(theirs.rejected))


@pytest.mark.parametrize("rows", [3, 7], ids=["more weights than rows", "more rows than weights"])
def test_the_network_trainer_takes_these_steps(rows):
    """One tanh unit and a linear output, with w = (weight, bias, output weight, output bias)."""
    t, y, start = AGE[:rows] / 9 - 1, STRENGTH[:rows] / 25 - 1, np.array([0.5, 0.1, 0.8, -0.2])

    def slopes(w):
        a = np.tanh(w[0] * t + w[1])
        return np.column_stack([w[2] * (1 - a * a) * t, w[2] * (1 - a * a), a, a**0])

    plain = levenberg_marquardt(lambda w: w[2] * np.tanh(w[0] * t + w[1]) + w[3] - y, slopes, start, Marquardt(1))
    trainer = NetworkLeastSquares(Architecture((1, 1, 1), ("tanh", "linear")), Samples.of(t[:, None], y[:, None]))
    for ours, theirs in islice(zip(plain, trainer.steps(start, Marquardt(1)), strict=True), 6):
        assert_allclose([*ours.x, ours.cost, ours.rule.mu], [*theirs.x, theirs.cost, theirs.rule.mu], rtol=1e-7)


@given(seed=st.integers(0, 10_000))
def test_each_step_lowers_the_cost_and_solves_the_penalised_problem(seed):
    rng = np.random.default_rng(seed)
    A, b = rng.normal(size=(6, 3)), rng.normal(size=6)

    def slopes(x):
        return A / np.cosh(A @ x)[:, None] ** 2

    steps = islice(levenberg_marquardt(lambda x: np.tanh(A @ x) - b, slopes, rng.normal(size=3), Marquardt(1)), 4)
    for before, step in pairwise(steps):
        stacked = np.vstack([slopes(before.x), np.sqrt(step.damping) * np.eye(3)])
        d = scipy.linalg.lstsq(stacked, np.r_[b - np.tanh(A @ before.x), 0, 0, 0])[0]
        assert_allclose(step.x - before.x, d, atol=1e-9)
        assert step.cost < before.cost


def test_it_says_when_it_is_stuck():
    *_, last = levenberg_marquardt(residuals, lambda x: -jacobian(x), START)
    assert last.status is Status.STALLED and (last.x == START).all() and len(last.rejected) > 10
    (only,) = levenberg_marquardt(lambda x: x * np.nan, np.diag, START)
    assert only.status is Status.NOT_FINITE
