"""Each figure of docs/papers/fibre-scc.md's checks and errata, recomputed from the paper's own tables."""

import numpy as np
from pytest import approx

from refimpl import Anfis, metrics
from refimpl.algorithms.backpropagation import Architecture
from refimpl.estimators.holdout import holdout
from refimpl.evaluation.sensitivity import five_levels
from refimpl.studies.fibre_scc.page import TABLE_3, TABLE_5, TABLE_6, TABLE_7

COUNTS, EDGES = np.array([46, 33, 35, 17]), np.array([50, 75, 100, 125, 162])  # Tables 1 and 2
RANGES = np.array([[1, 0, 300, 138, 70, 0.22, 451, 0], [7, 4, 900, 243, 691, 0.58, 1233, 1042]])  # Table 1
TABLE_8 = [
    [1, 2.5, 4, 5.5, 7],
    [0, 1, 2, 3, 4],
    [300, 450, 600, 750, 900],
    [138, 164, 191, 217, 243],
    [70, 225, 381, 536, 691],
    [0.2, 0.3, 0.4, 0.5, 0.6],
    [451, 647, 842, 1038, 1233],
    [0, 261, 521, 782, 1042],
]
R2, MSE = np.array([TABLE_6["all"][1:3], TABLE_7["all"][1:3]]).T


def pooled_mse(table):
    rows, _, mse, *_ = np.array([row for part, row in table.items() if part != "all"]).T
    return rows @ mse / rows.sum()


def test_table_5_is_a_grid_on_eight_inputs_and_not_seven():
    X = np.random.default_rng(0).uniform(*RANGES, (105, 8))
    eight, seven = (Anfis(shape="gauss2mf", method="backprop", max_epochs=1).fit(X[:, :n], X[:, 2]) for n in (8, 7))
    assert eight.size_._asdict() == TABLE_5
    assert seven.size_.rules == 128
    assert (eight.size_.linear_parameters + eight.size_.nonlinear_parameters) / 105 == approx(22.6, abs=0.05)


def test_the_weights_and_the_split_sizes():
    assert Architecture((8, 6, 1), ("logistic", "linear")).n_weights == 61
    assert [len(holdout(COUNTS.sum(), share, np.random.default_rng(0))[1]) for share in (0.15, 0.2)] == [20, 26]


def test_table_6_is_consistent_and_table_7_is_not():
    assert pooled_mse(TABLE_6) == approx(TABLE_6["all"][2], abs=0.05)
    assert [round(mse**0.5, 2) for _, _, mse, _, _ in TABLE_6.values()] == [row[3] for row in TABLE_6.values()]
    assert (pooled_mse(TABLE_7), pooled_mse(TABLE_7) ** 0.5) == approx((94.07, 9.70), abs=0.005)
    assert TABLE_7["training"][2] ** 0.5 == approx(9.38, abs=0.005)


def test_a20_is_whole_counts():
    for table, counts in ((TABLE_6, [86, 18, 18, 122]), (TABLE_7, [99, 23, 122])):
        assert [round(n / row[0], 2) for n, row in zip(counts, table.values(), strict=True)] == [
            row[4] for row in table.values()
        ]


def test_the_printed_r2_needs_more_spread_than_the_strengths_can_have():
    assert np.sqrt(MSE / (1 - R2)) == approx([46.5, 46.4], abs=0.05)
    # Variance is convex, so it is largest with every strength on an edge of its class: try each such table.
    upper = np.indices(COUNTS + 1).reshape(4, -1).T
    mean, square = (((COUNTS - upper) @ EDGES[:-1] ** k + upper @ EDGES[1:] ** k) / 131 for k in (1, 2))
    largest = (square - mean**2).max()
    assert largest**0.5 == approx(40.2, abs=0.05)
    assert 1 - MSE / largest == approx([0.9655, 0.9447], abs=1e-4)


def test_read_as_r_the_two_models_agree_on_a_possible_spread():
    assert np.sqrt(MSE / (1 - R2**2)) == approx([33.1, 33.1], abs=0.05)
    middles = np.repeat((EDGES[:-1] + EDGES[1:]) / 2, COUNTS)
    even = middles.var() + COUNTS @ np.diff(EDGES) ** 2 / 12 / 131  # spread evenly within each class
    assert even**0.5 == approx(28.8, abs=0.05)
    assert np.round([1 - MSE / even, R2**2], 2).T.tolist() == [[0.93, 0.95], [0.89, 0.92]]


def test_anfis_has_the_better_test_r2_but_the_worse_rmse():
    assert TABLE_7["test"][1] > TABLE_6["test"][1] and TABLE_7["test"][3] > TABLE_6["test"][3]


def test_a20s_formula_is_not_plus_or_minus_20_per_cent():
    predictions = [80, 83.3, 83.4, 120, 125, 125.1]
    assert [metrics.a20([100], [p]) for p in predictions] == [0, 0, 1, 1, 1, 0]
    assert [metrics.within20([100], [p]) for p in predictions] == [1, 1, 1, 1, 0, 0]


def test_table_8_is_five_even_levels_except_the_water_cement_ratio():
    levels = np.array([curve.levels for curve in five_levels(lambda X: X[:, :1], RANGES)])
    rounded = np.vstack([levels[:1], np.floor(levels[1:] + 0.5)])
    assert np.flatnonzero((rounded != TABLE_8).any(axis=1)).tolist() == [5]
    assert levels[5] == approx([0.22, 0.31, 0.40, 0.49, 0.58])
    assert TABLE_8[3][2] / TABLE_8[2][2] == approx(0.32, abs=0.005)


def test_table_3_is_far_below_the_final_model():
    assert sum(row[4] in (6, 7) for row in TABLE_3.values()) == 7
    final = [TABLE_6[part][2] for part in ("training", "validation", "test")]
    assert np.divide(final, TABLE_3["trainlm"][1:4]) == approx([6.5, 2.1, 2.4], abs=0.05)
