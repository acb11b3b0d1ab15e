import numpy as np
import pytest
from scipy.stats import norm, t

from refimpl.evaluation.intervals import learn_interval


@pytest.mark.parametrize("a, b", [(3, 0), (0.1, 0.1), (2, 0.05)])
def test_the_half_width_is_the_normal_quantile_at_low_and_high_predictions(a, b):
    rng = np.random.default_rng(0)
    p = rng.uniform(10, 100, (20_000, 1))
    interval = learn_interval(rng.normal(p, np.hypot(a, b * p)), p, np.arange(len(p)))
    at = np.array([15, 50, 95])
    assert interval.half_width(at) == pytest.approx(norm.ppf(0.95) * np.hypot(a, b * at), rel=0.08)


def test_few_groups_still_cover():
    rng = np.random.default_rng(0)
    p = rng.uniform(10, 100, (20, 300))
    half = learn_interval(rng.normal(p), p, np.arange(20)).half_width(p)
    assert 0.87 < np.mean(2 * norm.cdf(half) - 1) < 0.94


@pytest.mark.parametrize("sources", [3, 4, 5])
def test_a_new_laboratory_is_covered_though_the_table_has_few(sources):
    """Each of 400 targets is a table whose laboratories have offsets of deviation 1, and no other error."""
    groups = np.arange(sources).repeat(10)
    offsets = np.random.default_rng(0).normal(size=(sources, 400))
    mean_of_others = (offsets.sum(axis=0) - offsets) / (sources - 1)
    predicted = 100 + offsets.mean(axis=0)
    half = learn_interval(100 + offsets[groups], 100 + mean_of_others[groups], groups).half_width(predicted)
    assert 0.88 < np.mean(norm.cdf(predicted + half, 100) - norm.cdf(predicted - half, 100)) < 0.94


def test_gaps_and_exact_predictions():
    measured = np.array([[1.0, np.nan], [2, 1], [3, -1]])
    interval = learn_interval(measured, np.array([[1.0, 0], [2, 0], [3, 0]]), np.arange(3))
    assert interval.half_width(np.ones(2)) == pytest.approx([0, t.ppf(0.95, 1)])  # two errors of size 1
