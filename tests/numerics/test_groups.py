"""The expected groups follow from how each array was built."""

from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from refimpl.numerics.groups import deal, join, number_rows, repeats, sample, spreads


def test_equal_rows_and_equal_gaps_share_a_number():
    assert number_rows(np.array([[1, np.nan], [0, 2], [1, np.nan], [1, 2]])).tolist() == [2, 0, 2, 1]


@given(st.lists(st.integers(0, 5), min_size=1, max_size=40), st.integers(1, 40), st.integers(1, 10))
def test_a_sample_keeps_to_both_limits_and_takes_all_that_they_allow(labels, most, of_each):
    groups = np.array(labels)
    rows = sample(groups, most, of_each, np.random.default_rng(0))
    assert len(set(rows)) == len(rows) == min(most, np.minimum(np.bincount(groups), of_each).sum())
    assert np.bincount(groups[rows]).max() <= of_each
    assert np.count_nonzero(np.diff(groups[rows])) == len(set(groups[rows])) - 1


def test_join_and_spreads():
    assert join(np.array([0, 0, 1, 2]), np.array([0, 1, 1, 2])).tolist() == [0, 0, 0, 1]
    assert spreads(np.array([1, 4, np.nan, 2, np.nan]), np.array([0, 0, 0, 1, 2])).tolist() == [3, 0, 0]


def test_repeats_are_short_series_and_not_the_levels_of_a_factor():
    recipes = np.sort(np.random.default_rng(0).random((20, 3)), axis=0).repeat(3, axis=0)
    assert repeats(np.insert(recipes, 1, np.tile([7, 28, 90], 20), axis=1)).tolist() == (np.arange(60) // 3).tolist()
    assert repeats(np.array(list(product(range(20), range(20))))).max() == 399


@given(st.lists(st.integers(1, 9), min_size=5, max_size=30), st.integers(2, 5), st.integers(0, 99))
def test_groups_are_dealt_whole_and_evenly(sizes, folds, seed):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    dealt = deal(groups, folds, np.random.default_rng(seed))
    assert not spreads(dealt, groups).any()
    assert np.ptp(np.bincount(dealt, minlength=folds)) <= max(sizes)
