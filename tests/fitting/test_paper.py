"""What a paper needs of `fit`: its own models, baselines, an outside test set, and the numbers behind the scores."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.metrics import root_mean_squared_error
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures

import refimpl
from refimpl.fitting.learners import make_learner
from refimpl.reporting import plots
from tests.evaluation.simulated import laboratory, literature

TABLE = pd.DataFrame(laboratory(20))
QUICK = {"folds": 3, "repeats": 1}


@pytest.mark.parametrize(
    "text, expected",
    [
        ("network:15-20,logistic,rprop", {"hidden": (15, 20), "activation": "logistic", "trainer": "rprop"}),
        ("network:6-15-20-1", {"hidden": (15, 20)}),
        ("trainbr:8,max_epochs=50", {"hidden": 8, "trainer": "trainbr", "max_epochs": 50}),
        ("ga-bp:4-4,tansig-logsig,powell-beale", {"activation": ("tansig", "logsig"), "trainer": "powell-beale"}),
        ("anfis:3,gbell", {"memberships": 3, "shape": "gbell", "partition": "grid"}),
        ("ridge:alpha=1e-3,standardise=false", {"alpha": 0.001, "standardise": False}),
    ],
)
def test_the_short_form(text, expected):
    assert make_learner(text, n_inputs=6).get_params().items() >= expected.items()


@pytest.mark.parametrize(
    "models, message",
    [
        ("network:6-15-1", "6 inputs, but there are 5"),
        ("network:gbell", "'gbell' is no setting"),
        ("network:15,20", "given twice"),
        ("network:depth=3", "no setting 'depth'"),
        ("network:0", "hidden"),
        ("network:99999-99999", "limit"),
        ([], "at least one"),
        (["ridge"] * 101, "at most 100"),
        (refimpl.Ridge, "such as Ridge"),
        ([refimpl.PCA()], "fit and predict"),
        (LinearRegression(), "cannot be saved"),
    ],
)
def test_refused_models(models, message):
    with pytest.raises(ValueError, match=message):
        refimpl.fit(TABLE, "strength", models=models, **QUICK)


def test_a_configured_model_is_saved_like_any_other(tmp_path):
    network = refimpl.Network(hidden=(4, 3), max_epochs=5)
    ours, short = (refimpl.fit(TABLE, "strength", models=m, **QUICK) for m in (network, "network:4-3,max_epochs=5"))
    assert ours.chosen == "Network" and network.random_state is None
    refimpl.save_model(ours, tmp_path / "model.json")
    saved, other = (refimpl.predict(model, TABLE)["strength_predicted"] for model in (tmp_path, short))
    np.testing.assert_array_equal(saved, other)


def test_a_baseline_is_scored_on_the_same_splits_and_never_saved():
    better = make_pipeline(PolynomialFeatures(1), LinearRegression())
    models = {"least squares": refimpl.Ridge(alpha=1e-9), "theirs": better, "stiff": refimpl.Ridge(alpha=1e9)}
    result = refimpl.fit(TABLE, "strength", models=models, **QUICK)
    np.testing.assert_allclose(
        result.held_out["theirs"].predicted, result.held_out["least squares"].predicted, rtol=1e-6
    )
    assert refimpl.fit(TABLE, "strength", models=[models["stiff"], better], **QUICK).chosen == "Ridge"


def test_two_models_of_one_name_are_both_scored():
    models = ["ridge", LinearRegression(), LinearRegression(fit_intercept=False)]
    scores = refimpl.fit(TABLE, "strength", models=models, **QUICK).scores["models"]
    assert list(scores) == ["mean", "ridge", "LinearRegression", "LinearRegression #3"]


def test_an_outside_test_set(command):
    """The test has the first mix again, rounded and at another age, and three new mixes."""
    test = pd.concat([TABLE[:1].round().assign(age=56), pd.DataFrame(laboratory(3, seed=1))])
    TABLE.to_csv("train.csv", index=False)
    test.to_csv("test.csv", index=False)
    words = "fit", "train.csv", "--target", "strength", "--models", "ridge", "--jobs", 1, "--repeats", 2, "--out", "."
    done = command(*words, "--test", "test.csv")
    assert "training RMSE" in done.out and "1 of the 10 test rows" in done.out
    scores = json.loads(Path("scores.json").read_text(encoding="utf-8"))
    assert scores["test_rows_of_fitted_mixes"] == [2]
    for kind, name in (("test", "test.csv"), ("training", "train.csv")):
        done = command("predict", ".", name, "--out", "predicted.csv")
        rows = pd.read_csv("predicted.csv")
        rmse = root_mean_squared_error(rows.strength, rows.strength_predicted)
        assert scores[kind]["ridge"]["strength"]["rmse"] == pytest.approx(rmse) and f"{rmse:.4g}" in done.out
    assert "60 of the 60 rows are of mixes that the model was fitted to" in done.out

    held_out = pd.read_csv("held_out.csv")
    assert len(held_out) == 120 and (held_out.groupby(["repeat", "mix"]).fold.nunique() == 1).all()
    assert (set(held_out.repeat), set(held_out.fold)) == ({1, 2}, {1, 2, 3, 4, 5})
    np.testing.assert_allclose(held_out.strength_measured, TABLE.strength[held_out.row - 2])
    rmse = root_mean_squared_error(held_out.strength_measured, held_out.strength_ridge)
    assert scores["models"]["ridge"]["strength"]["rmse"] == pytest.approx(rmse)
    ours = pd.read_csv("statistics.csv", index_col=0).loc[
        "water", ["count", "mean", "sd", "min", "q1", "median", "q3", "max"]
    ]
    assert ours.tolist() == pytest.approx(TABLE.water.describe().tolist())
    assert len(pd.read_csv("test_predictions.csv")) == 10
    assert "overwrite" in command(*words, "--test", "held_out.csv").err


def test_the_test_set_changes_nothing_and_is_checked_first():
    plain, tested = (refimpl.fit(TABLE, "strength", models="ridge", test=test, **QUICK) for test in (None, TABLE[:1]))
    assert plain.scores["models"] == tested.scores["models"] and plain.scores["test"] is None
    with pytest.raises(ValueError, match="in the test table: .* no measured value"):
        refimpl.fit(TABLE, "strength", test=TABLE.drop(columns="strength"))


def test_test_rows_of_an_age_that_was_never_fitted_are_named():
    with pytest.warns(UserWarning, match="test table: outside the data in rows 1, 3: 'age' was 28"):
        refimpl.fit(TABLE.query("age == 28"), "strength", models="ridge", test=TABLE[:3], **QUICK)


def test_no_figure_of_an_earlier_fit_is_left_but_the_users_own_are(tmp_path):
    (tmp_path / "figures").mkdir()
    for name in ("test.svg", "errors-2.svg", "errors-final.svg"):
        (tmp_path / "figures" / name).touch()
    refimpl.fit(TABLE, "strength", inputs="cement", models="ridge", out=tmp_path, **QUICK)
    figures = {path.stem for path in (tmp_path / "figures").iterdir()}
    assert figures == {"errors", "importance", "effects", "correlations", "errors-final"}


def test_a_bad_measured_value_does_not_stop_a_prediction():
    model = refimpl.fit(TABLE, "strength", models="ridge", **QUICK)
    with pytest.warns(UserWarning, match="no scores"):
        assert refimpl.predict(model, TABLE[:3].assign(strength=[40, 41, "pending"])).scores == {}
    with pytest.warns(UserWarning, match="no such input: 'silica fume'"):
        refimpl.predict(model, TABLE.assign(**{"silica fume": 20}))


def test_a_target_that_spans_decades_gets_logarithmic_axes(tmp_path, monkeypatch):
    scales, parity = [], plots.parity
    monkeypatch.setattr(plots, "parity", lambda axes, *rest: parity(axes, *rest) or scales.append(axes.get_yscale()))
    table = literature(6)
    table["strength"] = 10 ** (table["strength"] / 8)
    refimpl.fit(table, "strength", models="ridge", test=table, out=tmp_path, **QUICK)
    assert scales == ["log"] * 4
    assert {"sources.svg", "test.svg"} < {path.name for path in (tmp_path / "figures").iterdir()}


@pytest.mark.parametrize("method", ["spawn", *["forkserver"] * (sys.platform != "win32")])
def test_a_missing_main_guard_is_named_once(tmp_path, method):
    (tmp_path / "script.py").write_text(
        f"import multiprocessing, refimpl\nmultiprocessing.set_start_method({method!r}, force=True)\n"
        "refimpl.fit(refimpl.data.example_path('slump'), 'flow', models='ridge', jobs=2)\n"
    )
    errors = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True, timeout=60).stderr
    assert errors.count("Traceback") == 1 and "the main guard is missing" in errors.splitlines()[-1]
