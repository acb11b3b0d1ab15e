from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_squared_error

from refimpl.studies.fibre_scc.page import findings
from refimpl.studies.fibre_scc.protocol import LINEAR, Fit, run, sensitivity, train_anfis, train_networks
from refimpl.studies.mixes import study_data
from refimpl.studies.study import Request
from tests.studies.simulated_mixes import mixes, table_of

INPUTS = ["curing", "water", "cement", "sand"]


@pytest.fixture(scope="module")
def study():
    return run(quick=True)


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    return run(table_of(tmp_path_factory.mktemp("mixes"), mixes(60)), target=["strength"], inputs=INPUTS, quick=True)


def test_the_28_day_rows_stand_in(study, concrete):
    X, y = concrete
    assert np.array_equal(study.data.X, X[X[:, 7] == 28, :7]) and np.array_equal(study.data.Y[:, 0], y[X[:, 7] == 28])
    assert (len(study.trainers), list(study.widths)) == (8, list(range(1, 21)))
    assert study.anfis.size == (2**7, 2**7 * 8, 7 * 2 * 4, 7 + 2 * 14 + 2 * 2**7 + 3)
    assert [len(rows) / 425 for rows in study.network.parts.values()] == pytest.approx([0.7, 0.15, 0.15], abs=0.01)


def test_no_mix_straddles_a_split(simulated):
    cement = simulated.data.X[:, 0]
    for parts in (simulated.network.parts.values(), *simulated.splits):
        assert not any(set(cement[a]) & set(cement[b]) for a, b in combinations(parts, 2))
        assert sum(map(len, parts)) == 120


def test_test_rows_reach_neither_model(study):
    def spoilt(test):
        X, Y = study.data.X.copy(), study.data.Y.copy()
        X[test], Y[test] = 1.5 * X[test], -9 * Y[test]
        return replace(study.data, X=X, Y=Y)

    parts, split = tuple(study.network.parts.values()), study.splits[0]
    networks = [train_networks(data, parts, "trainlm", 6, [0, 1, 2]).fit for data in (study.data, spoilt(parts[2]))]
    systems = [train_anfis(data, split, 3) for data in (study.data, spoilt(split[1]))]
    for first, second in (networks, systems):
        assert np.array_equal(first.predict(study.data.X), second.predict(study.data.X))


def test_choices_follow_the_validation_rows_and_not_the_test_rows(study):
    def only(all_runs, validated, tested):
        return {
            key: replace(runs, errors=np.array([[1, key != validated, key != tested]]))
            for key, runs in all_runs.items()
        }

    made = replace(study, trainers=only(study.trainers, "trainoss", "trainlm"), widths=only(study.widths, 13, 6))
    assert (made.best_trainer, made.best_width) == ("trainoss", 13)


def test_the_tables_and_curves_belong_to_the_fitted_models(study):
    X, y, runs = study.data.X, study.data.Y[:, 0], study.trainers["trainlm"]
    errors = [mean_squared_error(y[rows], study.network.predict(X[rows])) for rows in study.network.parts.values()]
    assert runs.errors[runs.chosen] == pytest.approx(errors)
    assert study.network.curves["validation"].min() ** 2 == pytest.approx(runs.errors[:, 1].min())
    for part, rows in study.anfis.parts.items():
        assert study.anfis.curves[part][-1] ** 2 == pytest.approx(
            mean_squared_error(y[rows], study.anfis.predict(X[rows]))
        )
    training, test = study.splits[0]
    oracle = LinearRegression().fit(X[training], y[training])
    assert study.scores(LINEAR, mean_squared_error)[0] == pytest.approx(
        mean_squared_error(y[test], oracle.predict(X[test]))
    )


def test_the_sensitivity_recovers_the_simulated_effects(simulated):
    cement, water, *_ = np.ptp(simulated.data.X, axis=0)
    assert np.median(simulated.swings, axis=0) == pytest.approx([0.2 * cement, 0.3 * water, 0, 8], abs=3)


def test_surfaces_share_the_first_named_number(simulated):
    assert sorted(surface.inputs for surface in simulated.surfaces) == [(1, 0), (1, 2)]
    X, surface = simulated.data.X, next(surface for surface in simulated.surfaces if surface.inputs == (1, 0))
    commonest = np.bincount(X[:, 3].astype(int)).argmax()
    corner = np.array([[X[:, 0].min(), X[:, 1].max(), X[X[:, 3] == commonest, 2].mean(), commonest]])
    assert surface.predicted[0, -1] == pytest.approx(simulated.anfis.predict(corner)[0])


def test_a_wide_tables_grid_takes_the_features_that_matter(tmp_path):
    X = np.random.default_rng(0).normal(size=(12, 300))
    table = table_of(tmp_path, {f"x{j}": x for j, x in enumerate(X)} | {"y": X[4:8].sum(axis=0) - X[8:].sum(axis=0)})
    fit = train_anfis(study_data(table, Request(["y"])), (np.arange(250), np.arange(250, 300)), epochs=1)
    assert [j for j, _ in fit.features] == list(range(4, 12)) and fit.size.rules == 256


def test_one_target_at_a_time():
    with pytest.raises(ValueError, match="one column, not 2"):
        run(target=["strength", "water"])


def test_a_seed_repeats_and_the_findings_name_the_stand_in(study):
    assert np.array_equal(run(quick=True).swings, study.swings)
    assert all(words in findings(study)[0] for words in ("28-day rows", "no fibres", "not a reproduction", "quick run"))


def test_an_absent_fibre_is_not_the_centre_for_varying_its_amount(tmp_path):
    columns, kind = mixes(60), np.array(["", "", "steel", "glass", "basalt"] * 24)
    amount = np.where(kind == "", "", np.linspace(40, 160, 120).round().astype(str))
    table = table_of(tmp_path, columns | {"fibre": kind, "amount": amount})
    data = study_data(table, Request(["strength"], ["cement", "fibre", "amount"], group="none"))
    blank = data.inputs[1].categories.index("")
    curves = sensitivity(data, Fit({}, lambda X: 1.0 * (X[:, 1] == blank), {}))
    assert not curves[2].response.any()


def test_an_anfis_that_has_not_trained_is_called_so(study):
    for last, said in ((30.0, True), (7.0, False)):  # the strengths' deviation is 15 MPa
        anfis = replace(study.anfis, curves={"training": np.array([40, last])})
        assert ("has not trained" in findings(replace(study, anfis=anfis))[2]) == said
