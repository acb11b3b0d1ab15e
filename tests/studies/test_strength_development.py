"""The study, and each numerical erratum of docs/papers/strength-development.md. Expected fits are SciPy's."""

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose

from refimpl import read_table
from refimpl.concrete import PUBLISHED_STRENGTH, StrengthModel
from refimpl.concrete import strength as equations
from refimpl.concrete.strength_forecast import MODELS
from refimpl.metrics import mape, pearson_r, r2
from refimpl.studies.strength_development import protocol as study
from refimpl.studies.strength_development.page import TABLE_3, TABLE_4, page
from refimpl.studies.study import Request

PAPER = study.paper_trials()
TEN = PAPER.take(PAPER.mix != 5)
TABLE_5 = np.concatenate([PUBLISHED_STRENGTH.S, PUBLISHED_STRENGTH.i, PUBLISHED_STRENGTH.lam, [0]])
LIVE = [0, 2, 3, 4, 6, 7, 8, 10, 11]


@pytest.fixture(scope="module")
def result():
    return study.run(quick=True)


@pytest.mark.parametrize(
    ("model", "errors"),
    [
        (study.PAPER, {3: 5.426, 7: 4.591, 28: 4.215}),
        (study.EARLY, {7: 4.275, 28: 4.168}),
        (study.TWO_PARAMETER, {3: 4.065, 7: 4.765, 28: 3.276}),
        (study.YEH, {3: 11.481, 7: 11.318, 28: 7.867}),
    ],
)
def test_leaving_one_group_out(result, model, errors):
    found = {
        age: mape(PAPER.strength[PAPER.age == age], result.paper.held_out[model][PAPER.age == age]) for age in errors
    }
    assert found == pytest.approx(errors, abs=1e-3)


def test_the_fitting_analysis(result):
    sse = [20.3073, 18.4257, 18.7274, 20.5603, 20.1184, 17.9624, 19.2664, 20.3018, 18.4139, 12.7857, 17.8665]
    assert_allclose([fit.sse for _, fit in result.paper.folds], sse, atol=1e-4)
    assert_allclose(result.paper.standard_errors, [2.9, 56, 50, 0.68, 0.57, 0.68, 0.031, 0.99, 0.34], rtol=0.015)


def test_yehs_mixes_bring_slag_and_need_the_water_term(result):
    trials, errors = result.other.trials, result.other.held_out
    assert trials.present[1] and all(np.ptp(trials.age[trials.mix == mix]) for mix in np.unique(trials.mix))
    assert mape(trials.strength, errors[study.PAPER]) < 0.6 * mape(trials.strength, errors[study.NO_WATER])


def test_the_page(result):
    made = page(result)
    assert len(made.images) == made.html().count("<img") == 2
    assert all(text in made.html() for text in ("quick run", "21.3914", "<td>4.18</td>", "no reproduction"))


def test_a_users_table_of_three_mixes():
    columns = {"name": ["<b>", "B", "C"], "cement": [400, 300, 200], "slag": [0, 100, 200]}
    table = read_table(columns | {"early": [30, 24, 19], "late": [41, 40, 36]})
    found = study.run(table, target=["early=7", "late=28"], inputs=["cement", "slag"], group="name", quick=True)
    assert found.paper is None and found.other.sizes == (2,)
    assert "published" not in page(found).html()


def test_the_printed_r_squared_is_near_r_and_far_from_r_squared():
    for age, r, determination in (7, 0.935, 0.863), (28, 0.844, 0.657):
        part = TEN.take(TEN.age == age)
        fitted = PUBLISHED_STRENGTH.predict(part.q, age)
        assert [pearson_r(part.strength, fitted), r2(part.strength, fitted)] == pytest.approx(
            [r, determination], abs=1e-3
        )
        assert abs(r - TABLE_3[age][5]) < 0.01


def test_table_5_is_no_optimum():
    for trials, sse in (PAPER, 45.395), (TEN, 44.886):
        errors = PUBLISHED_STRENGTH.predict(trials.q, trials.age) - trials.strength
        assert errors @ errors == pytest.approx(sse, abs=1e-3)


def test_shares_in_per_cent_and_far_mixes_give_negative_strengths():
    p = equations.powers(np.array([70.0, 0, 0, 30]), PUBLISHED_STRENGTH.i)
    assert equations.strength_28(p, PUBLISHED_STRENGTH.S) == pytest.approx(-8305, abs=1)
    assert PUBLISHED_STRENGTH.predict([30, 0, 70, 0], 3) == pytest.approx(-12.4, abs=0.05)


def test_four_groups_give_eight_numbers_for_nine_unknowns():
    def jacobian(trials):
        log_q, L = np.log(np.where(trials.q > 0, trials.q, 1)), np.log(trials.age / 28)
        return equations.strength_and_jacobian(TABLE_5, trials.q, log_q, L, 0 * L)[1][:, LIVE]

    assert np.linalg.matrix_rank(jacobian(PAPER.take(np.isin(PAPER.mix, [0, 4, 6, 10])))) == 8
    assert np.linalg.cond(jacobian(PAPER)) == pytest.approx(1.84e4, rel=0.005)


def test_from_four_groups_the_two_parameter_model_does_better():
    paper, simple = (np.median(study._learning_curve(PAPER, MODELS[m], [4], 15, 0)) for m in ("paper", "two-parameter"))
    assert simple < paper


def test_a_fit_without_group_6_loses_to_the_published_network(result):
    measured, ours = PAPER.strength[PAPER.mix == 5], result.paper.held_out[study.PAPER][PAPER.mix == 5]
    assert_allclose(ours, [17.504, 23.293, 32.765], atol=1e-3)
    assert (abs(ours - measured) > abs(TABLE_4["network"] - measured)).all()


def test_the_opposite_signs_fit_about_as_well():
    def errors(x):
        return StrengthModel(*np.insert(x.reshape(3, 3), 1, 0, axis=1)).predict(PAPER.q, PAPER.age) - PAPER.strength

    bounds = np.repeat([[0, 0.1, 0], [100, 3, 1]], 3, axis=1)
    fit = scipy.optimize.least_squares(errors, [45, 9, 17, 2.5, 0.3, 0.2, 0.05, 0.1, 0.2], bounds=bounds)
    assert 2 * fit.cost == pytest.approx(22.338, abs=1e-2)
    assert (fit.x[1:3] > 5).all()


def test_a_users_mixes_may_be_named_in_merged_cells_but_need_varying_strengths():
    table = {
        "mix": ["A", "", "B", "", "C", ""],
        "cement": [400] * 6,
        "slag": [0, 0, 50, 50, 99, 99],
        "age": [7, 28] * 3,
    }
    trials = study._trials(read_table(table | {"strength": [30, 40, 28, 39, 25, 37]}), Request(group="mix"))
    assert trials.mix.tolist() == [0, 0, 1, 1, 2, 2]
    with pytest.raises(ValueError, match="constant"):
        study._trials(read_table(table | {"strength": [30] * 6}), Request(group="mix"))


def test_a_binder_can_be_excluded_but_no_role_given():
    table = {"cement": [400, 300, 200], "slag": [0, 90, 200], "fly ash": [9, 0, 50]}
    table = read_table(table | {"f7": [30, 24, 19], "f28": [41, 40, 36]})
    trials = study._trials(table, Request(["f7=7", "f28=28"], exclude="fly ash"))
    assert list(np.compress(trials.present, trials.binders)) == ["cement", "slag"]
    with pytest.raises(ValueError, match="no --roles"):
        study._trials(table, Request(roles="slag=result"))
