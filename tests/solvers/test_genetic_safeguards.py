"""The default search, and the verdict. Each safeguard has the kind of problem that needs it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from refimpl import Status, genetic
from tests.solvers.landscapes import disguised, rastrigin


def search(cost, bounds, seed=0, **options):
    return genetic(cost, bounds, vectorized=True, seed=seed, **options)


def bowl(X):
    return np.sum((X - 1) ** 2, axis=1)


def crease(X):
    """The shares nearest (0.7, 0.2, 0.4, 0.1) that add up to 1. Each gives up 0.1, so the least cost is 0.04."""
    return np.sum((X - [0.7, 0.2, 0.4, 0.1]) ** 2, axis=1) + 1e4 * np.abs(X.sum(axis=1) - 1)


def test_a_narrow_valley_in_any_direction():
    f, *box = disguised("cigar", 8)
    result = search(f, [box] * 8)
    assert result.success and result.fun < 1e-10


def test_a_crease_is_followed_to_its_minimum():
    result = search(crease, [(0, 1)] * 4)
    assert result.success and result.fun == pytest.approx(0.04)


@pytest.mark.parametrize("seed", range(4))
def test_a_classic_run_that_sticks_on_a_crease_is_no_success(seed):
    result = search(crease, [(0, 1)] * 4, seed, crossover="sbx", generations=200)
    assert result.fun > 0.041 and not result.success


@pytest.mark.parametrize("seed", range(4))
def test_a_curved_crease_too_steep_to_follow_is_no_success(seed):
    result = search(lambda X: X[:, 0] + 1e10 * np.abs(np.sum(X**2, axis=1) - 1), [(-2, 2)] * 3, seed, generations=150)
    assert result.fun > -0.9999 and not result.success


def test_the_classic_restart_finds_the_deepest_basin_along_the_axes():
    result = search(rastrigin, [(-5.12, 5.12)] * 8)
    assert result.success and result.fun < 1e-9


def test_larger_populations_find_it_in_any_direction():
    f, *box = disguised("rastrigin", 4)
    assert sum(search(f, [box] * 4, seed).fun < 1e-9 for seed in range(3)) >= 2


def test_the_search_ends_early_and_counts_what_it_did():
    seen = []
    result = genetic(lambda x: seen.append((x - 1) @ (x - 1)) or seen[-1], [(-5, 5)] * 2, seed=0, trace=True)
    assert result.success and result.nfev == len(seen) < 20_000 and result.fun == min(seen)
    assert [step.iteration for step in result.steps] == list(range(result.nit + 1))
    assert np.all(np.diff([step.cost for step in result.steps]) <= 0)


@pytest.mark.parametrize(("population", "each"), [(None, 100), (40, 40)])
def test_a_generation_costs_the_same_in_either_scheme(population, each):
    result = search(rastrigin, [(-5, 5)] * 5, population=population, generations=20)
    assert (result.nit, result.status) == (20, Status.ITERATION_LIMIT)
    assert 20 * each < result.nfev < 22 * each


def test_a_good_start_that_the_population_ignores_is_finished():
    def needle(X):
        return np.minimum(1e4 * np.sum((X - 4) ** 2, axis=1), 1 + bowl(X))

    result = search(needle, [(-5, 5)] * 3, initial=[4.002, 4.002, 4.002])
    assert result.success and result.fun < 1e-15


@pytest.mark.parametrize(
    ("cost", "bounds", "least"),
    [
        (lambda X: bowl(X[:, :1]), [(-5, 5)] * 3, 0),  # variables that do not matter
        (lambda X: 1e9 + bowl(X), [(-5, 5)] * 3, 1e9),
        (lambda X: bowl(X - 1e6), [(1e6, 1e6 + 3)] * 2, 0),
        (bowl, [(-5, 5), (3, 3)], 4),
        (lambda X: 0 * X[:, 0], [(0, 1)] * 2, 0),
    ],
)
def test_awkward_minima_are_successes(cost, bounds, least):
    result = search(cost, bounds)
    assert result.success and result.fun == pytest.approx(least, rel=1e-14, abs=1e-15)


def test_a_minimum_on_the_bounds_is_met_exactly():
    result = search(lambda X: X @ [1, -2, 3, -4, 5, -6], [(0, 1)] * 6)
    assert result.success and result.x.tolist() == [0, 1] * 3


def test_a_noisy_cost_is_no_success():
    noise = np.random.default_rng(0)
    result = search(lambda X: bowl(X) + noise.normal(0, 0.01, len(X)), [(-5, 5)] * 3, generations=150)
    assert not result.success
    assert_allclose(result.x, 1, atol=0.2)


@pytest.mark.parametrize(("failure", "status"), [(np.nan, Status.NOT_FINITE), (-np.inf, Status.UNBOUNDED)])
def test_costs_that_are_never_finite(failure, status):
    assert search(lambda X: np.full(len(X), failure), [(0, 1)]).status is status


@pytest.mark.parametrize(("n", "population"), [(101, None), (30, 100)])
def test_where_arex_cannot_work_the_default_is_classic(n, population):
    options = {"population": population, "generations": 5}
    assert search(bowl, [(-5, 5)] * n, **options).fun == search(bowl, [(-5, 5)] * n, crossover="mixed", **options).fun
