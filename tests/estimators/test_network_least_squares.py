import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import lstsq
from scipy.optimize import least_squares, minimize_scalar
from scipy.stats import multivariate_normal

from refimpl.algorithms.backpropagation import Architecture, jacobian
from refimpl.estimators import network_least_squares
from refimpl.estimators.network_least_squares import NetworkLeastSquares, bayesian_problem, train_bayesian
from refimpl.estimators.samples import Samples
from refimpl.models.network import FeedForward
from refimpl.models.starts import glorot, nguyen_widrow
from refimpl.numerics.steps import Status
from refimpl.solvers.damping import Nielsen
from refimpl.solvers.steps import budget, finish


@pytest.mark.parametrize("alpha", [0, 0.3])
@pytest.mark.parametrize("outputs", [1, 3])
@pytest.mark.parametrize("rows", [5, 32, 70], ids=["dual", "one chunk", "normal"])
def test_the_step_is_the_damped_least_squares_solution(rows, outputs, alpha, monkeypatch):
    monkeypatch.setattr(network_least_squares, "CHUNK", 32)
    rng, net, mu = np.random.default_rng(0), Architecture((3, 4, 2, outputs), ("tanh", "logistic", "linear")), 0.01
    w, X, Y = rng.normal(size=net.n_weights), rng.normal(size=(rows, 3)), rng.normal(size=(rows, outputs))
    scale, identity = rng.uniform(1, 3, outputs), np.eye(len(w))
    A = np.vstack([jacobian(net, w, X) * scale.repeat(rows)[:, None], alpha**0.5 * identity])
    r = np.r_[((FeedForward.of(net, w).predict(X) - Y) * scale).T.ravel(), alpha**0.5 * w]
    d = lstsq(np.vstack([A, mu**0.5 * identity]), np.r_[-r, 0 * w])[0]

    problem = NetworkLeastSquares(net, Samples.of(X, Y, scale), alpha)
    start = next(problem.steps(w, Nielsen()))
    assert problem.dual == (rows * outputs < len(w))
    assert_allclose(problem.solve(mu), d, atol=1e-8)
    assert_allclose(start.gradient, A.T @ r, atol=1e-11)
    assert_allclose(start.cost, r @ r / 2)


def test_scipy_finds_the_same_minimum():
    rng, net = np.random.default_rng(0), Architecture((2, 2, 1), ("tanh", "linear"))
    truth, X = rng.normal(size=9) * 2, rng.normal(size=(80, 2))
    Y = FeedForward.of(net, truth).predict(X) + 0.02 * rng.normal(size=(80, 1))
    theirs = least_squares(lambda w: np.r_[(FeedForward.of(net, w).predict(X) - Y)[:, 0], 0.1 * w], truth, ftol=1e-14)
    last, _ = finish(budget(NetworkLeastSquares(net, Samples.of(X, Y), 0.01).steps(truth, Nielsen()), 500))
    assert last.status is Status.CONVERGED
    assert_allclose(last.x, theirs.x, atol=1e-4)


@pytest.mark.parametrize(("rows", "inputs"), [(40, 5), (25, 30)], ids=["normal", "dual"])
def test_the_bayesian_penalty_maximises_the_evidence(rows, inputs):
    """Without a hidden layer the evidence is exactly a Gaussian density, which SciPy can maximise."""
    rng, net = np.random.default_rng(1), Architecture((inputs, 1), ("linear",))
    X = rng.normal(size=(rows, inputs)) / np.arange(1, inputs + 1)
    y = X @ rng.normal(size=inputs) + 0.5 * rng.normal(size=rows)

    def surprise(log_alpha):
        shape = np.eye(rows) + (X @ X.T + 1) / np.exp(log_alpha)
        return -multivariate_normal(cov=shape * (y @ np.linalg.solve(shape, y) / rows)).logpdf(y)

    problem, rule = bayesian_problem(net, Samples.of(X, y[:, None]), tolerance=1e-12)
    finish(budget(problem.steps(glorot(net, rng), rule), 300))
    assert_allclose(problem.alpha, np.exp(minimize_scalar(surprise, bounds=(-5, 5)).x), rtol=1e-3)


def test_bayesian_training_leaves_the_noise_alone():
    rng, net = np.random.default_rng(0), Architecture((1, 30, 1), ("tanh", "linear"))  # 91 weights for 40 rows
    X = np.linspace(-2, 2, 40)[:, None]
    w = train_bayesian(net, glorot(net, rng), X, np.sin(2 * X) + 0.2 * rng.normal(size=X.shape))
    assert np.std(FeedForward.of(net, w).predict(X) - np.sin(2 * X)) < 0.12  # interpolation would give 0.2


def test_the_penalty_settles_on_a_wide_table_of_noise():
    rng, net = np.random.default_rng(0), Architecture((300, 10, 1), ("tanh", "linear"))
    for _ in range(12):
        problem, rule = bayesian_problem(net, Samples.of(rng.normal(size=(20, 300)), rng.normal(size=(20, 1))))
        last, _ = finish(budget(problem.steps(nguyen_widrow(net, rng), rule), 300))
        assert last.status is not Status.ITERATION_LIMIT
