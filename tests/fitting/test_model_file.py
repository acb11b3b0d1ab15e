import json
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import refimpl
from refimpl import load_model, save_model
from refimpl.fitting.columns import Variable
from refimpl.fitting.learners import LEARNERS
from refimpl.fitting.model_file import model_text
from tests.evaluation.simulated import laboratory, trend

VERSION_1 = Path(__file__).parents[1] / "formats" / "model_version_1.json"


@pytest.mark.parametrize("name", [*LEARNERS, "trainrp"])
def test_a_reloaded_model_gives_the_same_bits(name, tmp_path):
    table = laboratory(12)
    table["water"][:6] = np.nan
    fitted = refimpl.fit(table, "strength", models=name, folds=2, repeats=1).predictor
    save_model(fitted, tmp_path / "model.json")
    loaded, X = load_model(tmp_path), fitted.tested_inputs * [1.01, 0.99, 1, 1, 1.1]
    assert loaded.learner == name
    for rows in (X, X[:1]):
        assert loaded.predict(rows).tobytes() == fitted.predict(rows).tobytes()
    assert model_text(loaded) == model_text(fitted)


def test_a_file_of_version_1_opens():
    """It is a quadratic fitted to simulated rows of y = 2 a + b², plus 10 for steel, without noise."""
    predicted = refimpl.predict(VERSION_1, {"a": [3, 5], "b": [2, 4], "fibre": ["steel", "glass"]})
    assert predicted["y_predicted"] == pytest.approx([20, 26])


@given(st.data())
def test_any_damage_is_refused_or_harmless(tmp_path, data):
    text, path = VERSION_1.read_bytes(), tmp_path / "model.json"
    at = data.draw(st.integers(0, len(text) - 3))
    path.write_bytes(
        text[:at] + data.draw(st.sampled_from([b"", *(c + text[at + 1 :] for c in (b"", b"7", b"\xff", b'"'))]))
    )
    try:
        loaded = load_model(path)
    except ValueError as error:
        assert str(path) in str(error)
    else:
        assert model_text(loaded) == model_text(load_model(VERSION_1))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])  # as Notepad and PowerShell save it
def test_layout_line_ends_and_encoding_may_change(tmp_path, encoding):
    text = json.dumps(json.loads(VERSION_1.read_text()), indent=1)
    (tmp_path / "model.json").write_text(text, encoding, newline="\r\n")
    assert load_model(tmp_path).learner == "quadratic"


@pytest.mark.parametrize(
    "field, value, message",
    [
        ("model", {"kind": "os.system"}, "unknown kind"),
        ("model", {"kind": "fill-gaps", "fill": 0, "marked": False}, "one output"),
        ("inputs", [], "do not match"),
        ("interval", 3, "damaged"),
    ],
)
def test_parts_that_do_not_fit_are_refused_even_with_a_right_checksum(tmp_path, field, value, message):
    document = json.loads(VERSION_1.read_text())
    document["model"][field] = value
    document["sha256"] = sha256(
        json.dumps(document["model"], sort_keys=True, separators=(",", ":")).encode()
    ).hexdigest()
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(ValueError, match=message):
        load_model(tmp_path)


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "not a model"),
        ("a,b\n1,2", "not a model"),
        ('{"chosen": 1}', "not a model"),
        ('{"format": "refimpl model", "version": 3}', "version 3"),
    ],
)
def test_other_files(tmp_path, text, message):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        load_model(tmp_path)


def test_a_file_of_version_2_opens():
    """It is a committee fitted to `literature(8)`, and calibrated on three tests that lie 8 below the trend."""
    rows = {"cement": np.array([300, 400]), "water": 180}
    predicted = refimpl.predict(VERSION_1.with_name("model_version_2.json"), rows)
    assert predicted["strength_predicted"] == pytest.approx(trend(**rows) - 8, abs=1.5)  # the noise is 1
    assert (predicted["strength_high"] - predicted["strength_low"] < 8).all()  # the laboratories differ by ±10


def test_stored_categories_that_differ_by_a_full_stop_stay_apart():
    """Version 1 took them for two."""
    variable = Variable("fibre", "", ("PP", "steel", "PP."), 0, 2, 0)
    assert variable.read(refimpl.read_table({"fibre": ["PP", "PP.", "Steel", "PP"]})).tolist() == [0, 2, 1, 0]
