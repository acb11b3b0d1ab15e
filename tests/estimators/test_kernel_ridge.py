"""The oracles are SciPy's normal density and differences, and scikit-learn's kernel ridge."""

import tracemalloc

import numpy as np
import pytest
from scipy.linalg.lapack import dpstrf
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn.kernel_ridge import KernelRidge

from refimpl.estimators import evidence, kernel_ridge
from refimpl.estimators.evidence import Evidence, choose_covariance


def simulated(rows, sources, offset=1.0, seed=0):
    """A sine of the first input, each source's offset, and noise of 0.1. Rows come in pairs of one mix."""
    rng = np.random.default_rng(seed)
    Z, mixes = rng.normal(size=(rows, 3)), np.arange(rows) // 2
    labels = mixes % sources
    y = np.sin(Z[:, 0]) + rng.normal(0, offset, sources)[labels] + rng.normal(0, 0.1, rows)
    return evidence.Tests(Z, y, labels, mixes, np.ones(rows))


def matrices(tests, covariance):
    """The trend's covariance, and the rest."""
    level, trend, steps, terms = covariance
    k, k_s = (1 / (1 + cdist(U, U, "sqeuclidean")) for U in (steps.predict(tests.Z), terms.steps.predict(tests.Z)))
    shared = terms.offset + terms.deviation * k_s + terms.mix * np.equal.outer(tests.mixes, tests.mixes)
    return level + trend * k, shared * np.equal.outer(tests.sources, tests.sources) + np.diag(
        terms.noise / tests.weights
    )


@pytest.fixture
def small():
    tests = simulated(40, 4)
    tests.weights[::3] = 2.5
    objective = Evidence(tests, [np.arange(40)])
    return tests, objective, np.random.default_rng(1).normal(0, 0.5, len(objective.spreads))


def test_the_cost_is_the_normal_density_and_the_priors(small):
    tests, objective, p = small
    density = multivariate_normal(cov=sum(matrices(tests, objective.covariance(p)))).logpdf(tests.y)
    cost, gradient = objective(p)
    assert cost == pytest.approx(-density - 20 * np.log(2 * np.pi) + np.sum((p / objective.spreads) ** 2) / 2)
    np.testing.assert_allclose(gradient, approx_fprime(p, lambda p: objective(p)[0], 1e-6), atol=1e-4)


def test_with_every_row_a_centre_it_is_kernel_ridge(small, monkeypatch):
    monkeypatch.setattr(kernel_ridge, "UNEXPLAINED", 0)
    monkeypatch.setattr(kernel_ridge, "BLOCK_ROWS", 15)
    tests, objective, p = small
    K, S = matrices(tests, objective.covariance(p))
    expected = KernelRidge(alpha=0, kernel="precomputed").fit(K + S, tests.y).predict(K)
    model = kernel_ridge.kernel_ridge(tests, objective.covariance(p), np.random.default_rng(0))
    np.testing.assert_allclose(model.predict(tests.Z)[:, 0], expected, atol=1e-9)


@pytest.mark.parametrize("shortlist", [1, 7, 1000])
def test_the_centres_are_the_pivots_of_lapack(shortlist, monkeypatch):
    monkeypatch.setattr(kernel_ridge, "SHORTLIST", shortlist)
    U = np.random.default_rng(0).normal(size=(120, 2))
    factor, pivots, rank, _ = dpstrf(0.5 + 2 / (1 + cdist(U, U, "sqeuclidean")), tol=0.01, lower=True)
    centres, L = kernel_ridge._centres(U, 0.5, 2.0, 0.01, 600)
    assert 20 < rank < 120 and centres == (pivots[:rank] - 1).tolist()
    np.testing.assert_allclose(L[pivots - 1], np.tril(factor)[:, :rank], atol=1e-10)


def test_the_evidence_finds_the_variances_and_the_input_that_matters():
    covariance = choose_covariance(simulated(500, 50), np.random.default_rng(0))
    terms, heights = covariance.source, np.bincount(covariance.steps.columns, covariance.steps.heights**2)
    assert terms.offset + terms.deviation == pytest.approx(1, rel=0.4)
    assert terms.mix + terms.noise == pytest.approx(0.01, rel=0.4)
    assert heights[0] > 10 * heights[1:].max()


def test_a_large_source_counts_once():
    """Half of the rows come from one source, which reads 2 too high."""
    tests, rng = simulated(400, 40, offset=0.5), np.random.default_rng(0)
    tests.sources[200:] = 40
    tests.y[200:] = np.sin(tests.Z[200:, 0]) + 2
    model = kernel_ridge.kernel_ridge(tests, choose_covariance(tests, rng), rng)
    assert abs(np.mean(model.predict(tests.Z)[:, 0] - np.sin(tests.Z[:, 0]))) < 0.25  # a pooled fit is 1 too high


@pytest.mark.parametrize("sources", [3, 2000])
def test_memory_is_bounded_at_100_000_rows(sources, monkeypatch):
    monkeypatch.setattr(evidence, "ITERATIONS", 8)
    tests, rng = simulated(100_000, sources), np.random.default_rng(0)
    tracemalloc.start()
    model = kernel_ridge.kernel_ridge(tests, choose_covariance(tests, rng), rng)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6  # a matrix of rows by rows would be 80,000e6
    assert np.std(model.predict(tests.Z[:500])[:, 0] - np.sin(tests.Z[:500, 0])) < 0.05
