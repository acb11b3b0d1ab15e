from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import f as fisher
from scipy.stats import lognorm
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from refimpl import read_table
from refimpl.studies.marine_uhpc import protocol as marine_uhpc
from refimpl.studies.marine_uhpc.page import finding, page
from refimpl.studies.marine_uhpc.protocol import DAMPED, NETWORKS, SIZES, TRAINERS, components_kept, fit_network, run
from tests.studies.simulated_mixes import mixes, table_of


@pytest.fixture(scope="module")
def study():
    return run(quick=True)


def test_the_slump_table_gives_the_papers_design(study):
    assert (study.features, study.components, study.data.Y.shape) == (7, 5, (103, 3))
    assert components_kept(84, 5) == 4  # the chloride model
    assert {len(test) for _, test in study.splits} == {20, 21}


@pytest.mark.parametrize(("name", "degree", "terms"), [("linear", 1, 7), ("quadratic", 2, 35)])
def test_the_regressions_are_scikit_learns(study, name, degree, terms):
    X, Y = study.data.X, study.data.Y
    oracle = make_pipeline(StandardScaler(), PolynomialFeatures(degree), LinearRegression())
    for P, (training, _) in zip(study.predictions[DAMPED][name], study.splits, strict=True):
        np.testing.assert_allclose(P, oracle.fit(X[training], Y[training]).predict(X), atol=1e-6)
    r2 = r2_score(Y, oracle.fit(X, Y).predict(X), multioutput="raw_values")
    f = r2 / terms / ((1 - r2) / (103 - terms - 1))
    assert study.regressions[name].f_statistic_ == pytest.approx(f)
    assert study.regressions[name].p_value_ == pytest.approx(fisher.sf(f, terms, 103 - terms - 1), rel=1e-4, abs=0)


def test_the_cost_of_the_reduction_is_scikit_learns(study):
    (training, test), X, Y = study.splits[0], study.data.X, study.data.Y
    oracle = make_pipeline(StandardScaler(), PCA(5), LinearRegression()).fit(X[training], Y[training])
    assert study.held_out(DAMPED, marine_uhpc.REDUCED).predicted[: len(test)] == pytest.approx(oracle.predict(X[test]))
    assert study.contributions[:5] == pytest.approx(oracle[1].explained_variance_ratio_)


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("trainer", TRAINERS)
def test_test_rows_do_not_reach_a_network(study, name, trainer):
    (training, test), X, Y = study.splits[0], study.data.X.copy(), study.data.Y.copy()
    X[test], Y[test] = 3 * X[test], -9 * Y[test]
    ours, spoilt = (fit_network(name, trainer, d, training, 0, 10) for d in (study.data, replace(study.data, X=X, Y=Y)))
    assert np.array_equal(ours[1][training], spoilt[1][training])
    assert len(ours[0].network_.vector) == {"PCA-BP": 6 * 15 + 48}.get(name, 8 * 15 + 48)


def test_a_mix_stays_on_one_side_and_each_output_is_learnt(tmp_path):
    study = run(table_of(tmp_path, mixes()), target=["strength", "flow"], quick=True)
    cement = study.data.X[:, 0]
    assert not any(set(cement[training]) & set(cement[test]) for training, test in study.splits)
    training = study.splits[0][0]
    validation = fit_network("T-BP", DAMPED, study.data, training, 0, 1)[0].validation_rows_
    assert not set(cement[training[validation]]) & set(cement[np.delete(training, validation)])
    assert all(study.held_out(DAMPED, "GA-BP").scores(k)["r2"] > 0.6 for k in (0, 1))


@pytest.mark.parametrize(
    ("errors", "verdict"),
    [
        ((3, 2, 1), "holds on this table. It appears in 5 of 5"),
        ((2, 3, 1), "does not hold"),
        ((2, 1, 1), "not established"),
    ],
)
def test_the_finding_follows_the_errors(study, errors, verdict):
    made = {name: np.array([study.data.Y + error] * 5) for name, error in zip(NETWORKS, errors, strict=True)}
    assert verdict in finding(replace(study, predictions={DAMPED: made}), DAMPED)


def test_the_simulated_blend_keeps_the_papers_binder(study):
    assert study.gradings["cement"] == pytest.approx(lognorm.cdf(SIZES, 1.0, scale=0.015))
    free, held = study.blends.values()
    assert [held.masses[name] / held.masses["fly ash"] for name in ("cement", "silica fume")] == pytest.approx([7, 2])
    assert free.rmse <= held.rmse


def test_a_quadratic_that_is_too_large_is_left_out_with_its_reason(tmp_path, monkeypatch):
    monkeypatch.setattr(marine_uhpc, "QUICK_EPOCHS", 2)
    columns = {f"x{j}": x for j, x in enumerate(np.random.default_rng(0).normal(size=(71, 15)))}
    html = page(run(table_of(tmp_path, columns), target=["x0"], quick=True)).html()
    assert "The quadratic model was left out" in html and "too few rows" in html


def test_a_seed_repeats_and_the_page_names_the_stand_in(study):
    again = run(quick=True)
    for trainer in TRAINERS:
        assert all(np.array_equal(study.predictions[trainer][n], again.predictions[trainer][n]) for n in NETWORKS)
    html = page(study).html()
    assert all(words in html for words in ("slump table", "not a reproduction", "CC BY 4.0", "0.9924", "simulated"))


def test_real_fibre_types_and_curing_regimes(shared):
    table = read_table(shared / "data/check-only/uhpc_malik.csv")
    inputs = ["fibre_amount", "fibre_type", "cement", "water", "curing"]
    study = run(table, target=["fc_28d", "split_tensile_mpa"], inputs=inputs, group="study", quick=True)
    sources = np.array(table["study"].labels)[np.searchsorted(table.rows, study.data.rows)]
    assert not any(set(sources[training]) & set(sources[test]) for training, test in study.splits)
    assert study.features > len(inputs) and all(np.isfinite(P).all() for P in study.predictions[DAMPED].values())
