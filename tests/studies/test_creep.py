"""The study on simulated data, and each numerical erratum of docs/papers/creep.md."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from refimpl import read_table
from refimpl.concrete import creep as equations
from refimpl.metrics import p_value_of_r, pearson_r
from refimpl.studies.creep import protocol as study
from refimpl.studies.creep.data import TRUE_XI, creep_data, simulate
from refimpl.studies.creep.page import TABLE_2, page
from refimpl.studies.study import Request


@pytest.fixture(scope="module")
def result():
    return study.run(quick=True)


def columns(*dropped):
    return {column.name: column.numbers.copy() for column in simulate().columns if column.name not in dropped}


def test_the_papers_network_and_split(result):
    assert [len(part) for part in result.first.parts] == [42, 9, 9]
    assert sorted(np.concatenate(result.first.parts)) == list(range(60))
    assert result.first.weights == 7 * 15 + 16 * 20 + 21 == 446
    assert_allclose(result.correlation.r, np.corrcoef(result.data.X.T, result.data.y), atol=1e-12)


def test_test_rows_have_no_part_in_training(result):
    X, y, (training, _, test) = result.data.X.copy(), result.data.y.copy(), result.first.parts
    X[test], y[test] = 10 * X[test], 10 * y[test]
    assert_allclose(
        study.train_network(X, y, study.HIDDEN, [0, 0]).predicted[training], result.first.predicted[training]
    )


def test_a_study_has_no_part_in_its_own_predictions(result):
    changed, first = columns(), result.data.groups == 0
    changed["creep coefficient"][first] *= 3
    found = study.run(read_table(changed), quick=True)
    assert_allclose(found.held_out[study.CALIBRATED][first], result.held_out[study.CALIBRATED][first])
    assert not found.stand_in


def test_the_calibration_recovers_the_simulated_coefficients():
    assert_allclose(np.mean([study._recover([1, k]) for k in range(60)], axis=0), TRUE_XI, atol=0.06)


def test_influence_is_the_shift_of_a_refit(result):
    X, y = np.column_stack([result.data.code.basic, result.data.code.drying]), result.data.y
    refit = Ridge(result.calibration.alpha, fit_intercept=False).fit(X[1:], y[1:])
    assert result.influence[0] == pytest.approx(np.linalg.norm(refit.coef_ - result.calibration.xi))


def test_every_table_and_figure_says_simulated(result):
    made = page(result)
    html = made.html()
    assert html.count("<figcaption>Simulated data") == html.count("<img") == len(made.images) == 4
    assert html.count('class="caption">Simulated data') == html.count("<table")
    assert all(text in html for text in ("quick run", "0.9072", "1.1948", "Model Code 2020 was not checked"))


def test_a_table_without_the_codes_inputs_or_studies():
    table = columns("study", "RH (%)") | {"<i>$x^$ 水": np.arange(60.0) % 7}
    table["w/b"][4] = np.nan
    found = study.run(read_table(table), quick=True)
    html = page(replace(found, quick=False)).html()
    assert len(found.data.y) == 59 and list(found.held_out) == [study.NETWORK]
    assert "[1] is 水" in html and "&lt;i&gt;$x^$ 水" in html
    assert "no column is named rh" in html and not any(text in html for text in ("<i>", "quick run", "imulated"))


def test_merged_study_cells_a_copy_of_the_target_and_a_sparse_column(result):
    table = columns()
    table["study"][np.arange(60) % 10 > 0] = np.nan
    table["strain"], table["air"] = 350 * table["creep coefficient"], np.r_[1.0, 2.0, [np.nan] * 58]
    data = creep_data(read_table(table), Request())
    assert data.groups.tolist() == np.repeat(range(6), 10).tolist() and data.names == result.data.names


def test_roles_sources_and_exclusions():
    table = columns()
    table |= {"rig": table.pop("study"), "fibre": ["steel", "glass"] * 30}
    data = creep_data(read_table(table), Request(exclude="w/b", roles="E (GPa)=result", source="rig"))
    assert data.names == ("fcm (MPa)", "RH (%)", "T (°C)", "t0 (days)")
    assert data.groups.tolist() == np.repeat(range(6), 10).tolist() and data.grouped_by
    assert "Not an input, as it holds words: 'fibre'." in data.notes


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"RH (%)": 0.6}, "fraction"),
        ({"creep coefficient": np.arange(60.0)}, "not above 0"),
        ({"creep coefficient": 2}, "constant"),
        ({"creep coefficient": np.geomspace(1, 1e200, 60)}, "beyond"),
        ({"study": 1}, "--group"),
        ({f"x{k}": np.random.default_rng(k).normal(size=60) for k in range(55)}, "1 to 60 inputs"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(ValueError, match=message):
        creep_data(read_table(columns() | change), Request())


def test_equation_1_as_printed_exceeds_1():
    d = np.arange(5) - 2.0
    assert d @ d / np.sqrt(np.sum(d**2 * d**2)) == pytest.approx(1.715, abs=5e-4)
    assert pearson_r(d, d) == pytest.approx(1)


def test_which_of_the_papers_correlations_are_significant():
    t = scipy.stats.t.isf(0.025, 58)
    assert t / np.sqrt(58 + t * t) == pytest.approx(0.254, abs=5e-4)
    assert_allclose(p_value_of_r([-0.22, -0.30], 60), [0.091, 0.020], atol=5e-4)


def test_table_2_is_consistent():
    _, rmse, _, r2 = np.transpose(TABLE_2)
    assert_allclose(rmse / np.sqrt(1 - r2), [0.379, 0.430, 0.422], atol=5e-4)


def test_what_the_omitted_clauses_change():
    unfloored = 1 / (9 / 3 + 1)  # (20) for t0 = 1 and α = -1
    total = equations.basic_creep(28, unfloored, 365) + equations.drying_creep(28, 70, 200, unfloored, 365)
    assert total == pytest.approx(2.7034 + 2.0949, abs=1e-4)
    assert equations.adjusted_age(1.668, -1) == 0.5 < equations.adjusted_age(1.670, -1)
    steamed = equations.temperature_adjusted_age(3, curing=[(1, 20), (2, 90)])
    assert_allclose(equations.basic_creep(150, [3, steamed], 100), [0.497, 0.257], atol=5e-4)
    assert_allclose(equations.nonlinear_factor([0.4, 0.5, 0.6]), [1, 1.161834, 1.349859], atol=1e-6)


def test_the_two_readings_of_100_days_and_when_the_calibration_lowers_creep():
    totals = equations.basic_creep(150, 28, [100, 72]) + equations.drying_creep(150, 60, 75, 28, [100, 72])
    assert_allclose(totals, [0.374019, 0.347548], atol=1e-6)
    assert equations.calibrated_creep(1, 0.204) > 1.204 and equations.calibrated_creep(1, 0.206) < 1.206
