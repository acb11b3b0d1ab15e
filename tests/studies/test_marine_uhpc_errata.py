"""Each figure of docs/papers/marine-uhpc.md's errata, recomputed from the numbers that the paper's text prints."""

import numpy as np
import pytest
from pytest import approx

from refimpl.algorithms.backpropagation import Architecture
from refimpl.concrete.packing import andreasen_andersen
from refimpl.studies.marine_uhpc.page import PUBLISHED_R2

# Compressive, flexural, splitting, abrasion, chloride. Gains are in per cent of R².
LINEAR_F = np.array([45.6, 31.7, 26, 19.5])
QUADRATIC_OVER_LINEAR = np.array([16.08, 31.48, 28.42, 27.10, 67.92])
BP_OVER_LINEAR = np.array([17.32, 32.22, 31.56, 34.56, 296.06])
BP_OVER_QUADRATIC = np.array([1.07, 5.6, 2.43, 11.54, 135.86])
GA_OVER_BP = np.array([3.32, 1.69, 3.00, 11.62, 6.04])
GA_OVER_PCA = np.array([1.51, 1.16, 2.53, 8.17, 2.68])
CHLORIDE = {  # MAE, MSE, RMSE
    "T-BP": np.array([1431.6729, 9_972_531.7, 3157.9315]),
    "PCA-BP": np.array([810.8747, 5_220_356.2, 2284.8099]),
    "GA-BP": np.array([663.87, 1_187_349.7, 1089.6558]),
}


def then(first, second):
    """Two gains in a row."""
    return (100 + first) * (100 + second) / 100 - 100


def beyond(whole, first):
    """The second of two gains in a row."""
    return 100 * (100 + whole) / (100 + first) - 100


def f_value(r2, n, k):
    return r2 / k / ((1 - r2) / (n - k - 1))


def r2_value(f, n, k):
    return k * f / (k * f + n - k - 1)


OVER_LINEAR = np.where(np.arange(5) == 3, then(QUADRATIC_OVER_LINEAR, BP_OVER_QUADRATIC), BP_OVER_LINEAR)
OVER_QUADRATIC = np.where(np.arange(5) == 1, beyond(BP_OVER_LINEAR, QUADRATIC_OVER_LINEAR), BP_OVER_QUADRATIC)


def test_equation_1_as_printed_is_the_curve_less_one():
    D = np.array([0.001, 0.1, 1, 10])
    printed = (D**0.23 - 10**0.23) / (10**0.23 - 0.001**0.23)
    assert printed + 1 == approx([0, 0.257464, 0.532657, 1], abs=1e-6)
    assert andreasen_andersen(D, 0.001, 10) == approx(printed + 1)


def test_there_are_two_networks():
    assert [Architecture(sizes, ("tanh", "linear")).n_weights for sizes in ((7, 15, 4), (5, 12, 1))] == [184, 85]


def test_the_f_values_fit_all_rows():
    assert [f_value(0.2363, n, 5) for n in (105, 84)] == approx([6.13, 4.83], abs=0.005)
    assert r2_value(LINEAR_F, 90, 7).max() < 0.80 < r2_value(LINEAR_F, 72, 7).max()


def test_the_chloride_scores_share_one_variance():
    r2 = np.array([0.2363 * 3.9606, 0.9665, 0.9924])
    assert [scores[1] for scores in CHLORIDE.values()] / (1 - r2) == approx([1.556e8, 1.558e8, 1.562e8], rel=4e-4)
    mse = CHLORIDE["T-BP"][1] / (1 - np.array([0.9209, 0.9079]))  # of the linear and the quadratic model
    as_printed, terms = mse / (1 - np.array([0.2363, 0.3968])), np.array([5, 13])
    assert as_printed == approx([1.651e8, 1.795e8], rel=4e-4)
    assert as_printed * (105 - terms - 1) / 105 == approx([1.557e8, 1.556e8], rel=4e-4)


def test_the_quadratic_has_13_independent_terms():
    assert [k for k in range(1, 21) if round(f_value(0.3968, 105, k), 1) == 4.6] == [13]


def test_the_abstracts_average_reductions_are_chloride_alone():
    assert 100 * (1 - CHLORIDE["GA-BP"] / CHLORIDE["PCA-BP"]) == approx([18.13, 77.26, 52.31], abs=0.0051)


def test_three_percentages():
    assert OVER_QUADRATIC[1] == approx(0.56, abs=0.005)
    assert OVER_LINEAR[3] == approx(41.77, abs=0.005)
    assert beyond(GA_OVER_BP, GA_OVER_PCA)[3] == approx(3.19, abs=0.005)


def test_the_abstracts_gains_need_the_corrected_percentages():
    corrected, printed = (OVER_LINEAR, OVER_QUADRATIC), (BP_OVER_LINEAR, BP_OVER_QUADRATIC)
    assert [then(gain, GA_OVER_BP).mean() for gain in corrected] == approx([93.88, 37.36], abs=0.005)
    assert [then(gain, GA_OVER_BP).mean() for gain in printed] == approx([92.27, 38.38], abs=0.005)
    assert [GA_OVER_BP.mean(), GA_OVER_PCA.mean()] == approx([5.13, 3.21], abs=0.005)
    assert then(OVER_LINEAR, GA_OVER_BP).round().tolist() == [21, 34, 36, 58, 320]


def test_small_mismatches():
    assert all(np.sqrt(mse) == approx(rmse, abs=1e-3) for _, mse, rmse in CHLORIDE.values())
    assert 100 * (1 - np.sqrt(1 - 0.5606)) == approx(33.71, abs=0.005)
    assert 100 * np.sqrt(0.7511) == approx(86.67, abs=0.005)
    assert -beyond(-60.56, -27.50) == approx(45.6, abs=0.005)
    assert 100 * (1 - CHLORIDE["PCA-BP"][0] / CHLORIDE["T-BP"][0]) == approx(43.36, abs=0.005)


@pytest.mark.parametrize(
    ("model", "gain"),
    [
        ("linear", 0),
        ("quadratic", QUADRATIC_OVER_LINEAR),
        ("T-BP", OVER_LINEAR),
        ("PCA-BP", beyond(then(OVER_LINEAR, GA_OVER_BP), GA_OVER_PCA)),
        ("GA-BP", then(OVER_LINEAR, GA_OVER_BP)),
    ],
)
def test_the_pages_published_r2_follows_from_the_text(model, gain):
    linear = np.append(r2_value(LINEAR_F, 90, 7), 0.2363)
    assert PUBLISHED_R2[model] == approx(linear * (1 + gain / 100), abs=0.0011)
