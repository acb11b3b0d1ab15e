"""All tables are simulated, so the right answers come from the formulas that made them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import refimpl
from refimpl.fitting.model_file import model_text
from tests.evaluation.simulated import laboratory, literature, trend
from tests.fitting.test_model_file import VERSION_1

NEW = {"cement": np.linspace(270, 430, 9), "water": np.full(9, 180.0)}
TRUTH = trend(**NEW)
MINE = pd.DataFrame({"cement": [280, 350, 420], "water": 180.0}).assign(strength=lambda t: trend(t.cement, 180) - 8)


def predicted(model, rows=NEW, target="strength"):
    found = refimpl.predict(model, rows)
    return found[f"{target}_predicted"], (found[f"{target}_high"] - found[f"{target}_low"]) / 2


@pytest.fixture(scope="module")
def general():
    return refimpl.fit(literature(40), "strength", models="ridge", repeats=1)


def test_the_scores_are_for_a_new_laboratory_with_a_known_one_beside_them(general):
    scores = general.scores
    assert (scores["sources"], scores["groups"]) == (40, 40)
    assert scores["models"]["ridge"]["strength"]["rmse"] == pytest.approx(37**0.5, rel=0.25)
    assert scores["known_source"]["strength"]["rmse"] == pytest.approx((1 + 1 / 7) ** 0.5, rel=0.15)
    assert scores["between_sources"]["strength"] == pytest.approx(36 / 37, abs=0.02)


def test_laboratories_that_agree_are_not_calibrated_much():
    agreed = refimpl.fit(literature(40, offset=0), "strength", models="ridge", repeats=1)
    assert agreed.scores["between_sources"]["strength"] < 0.1
    ours = refimpl.calibrate(agreed, MINE[:1].assign(strength=MINE.strength + 9))
    assert np.abs(predicted(ours)[0] - predicted(agreed)[0]).max() < 0.25  # of a test that is 1 too high


@pytest.mark.parametrize("tests", [1, 3])
def test_a_few_tests_find_the_offset_and_narrow_the_interval(general, tests):
    (_, wide), (after, narrow) = predicted(general), predicted(refimpl.calibrate(general, MINE[:tests]))
    assert after == pytest.approx(TRUTH - 8, abs=0.8)
    assert (narrow < wide / 3).all()


def test_intervals_cover_new_laboratories_before_and_after_calibration():
    general = refimpl.fit(literature(60, slope=0.03), "strength", models="ridge", repeats=1)
    others = pd.DataFrame(literature(150, seed=1, slope=0.03)).drop(columns="reference")
    with pytest.warns(UserWarning, match="outside the data"):
        before = refimpl.predict(general, others).scores["strength"]
        after = [
            refimpl.predict(refimpl.calibrate(general, others[k : k + 3]), others[k + 3 : k + 8]).scores["strength"]
            for k in range(0, len(others), 8)
        ]
    assert before["covered"] == pytest.approx(0.91, abs=0.07)  # two standard errors of a quantile from 60 sources
    assert np.mean([each["covered"] for each in after]) == pytest.approx(0.91, abs=0.07)


def test_a_laboratorys_own_slope_is_learnt_and_is_less_sure_away_from_its_tests():
    general = refimpl.fit(literature(40, slope=0.05), "strength", models="ridge", repeats=1)
    steep = MINE.assign(strength=MINE.strength + 0.05 * (MINE.cement - 350))
    assert predicted(refimpl.calibrate(general, steep))[0] == pytest.approx(
        TRUTH - 8 + 0.05 * (NEW["cement"] - 350), abs=1
    )
    half_widths = predicted(refimpl.calibrate(general, steep[:1]))[1]
    assert half_widths[-1] > 2 * half_widths[0]


def test_without_sources_the_offset_is_shrunk_and_specimens_of_one_mix_count_for_less():
    general = refimpl.fit(literature(offset=0), "strength", source="none", models="ridge", repeats=1)
    before = predicted(general)[0]
    for rows, share in (([0], 1 / 2), ([0, 4, 8], 3 / 4), ([4, 4, 4], 1 / (1 + 1 / 2 + 1 / 6))):
        tests = pd.DataFrame(NEW).assign(strength=before + 0.5).iloc[rows]
        assert predicted(refimpl.calibrate(general, tests))[0] - before == pytest.approx(0.5 * share, rel=0.25)
    assert predicted(refimpl.calibrate(general, MINE))[0] == pytest.approx(TRUTH - 8, abs=1.5)  # far beyond the prior


def test_a_file_of_version_1_can_be_calibrated_and_saved(tmp_path):
    tests = {"a": [3, 4], "b": [2, 3], "fibre": ["steel", "glass"], "y": [22, 19]}
    refimpl.save_model(refimpl.calibrate(VERSION_1, tests), tmp_path / "ours.json")
    row = {"a": 5, "b": 4, "fibre": "glass"}
    assert predicted(tmp_path / "ours.json", row, "y")[0] == pytest.approx(26 + 2, abs=0.05)


def test_a_calibrated_model_is_saved_whole_and_not_calibrated_again(general, tmp_path):
    refimpl.save_model(ours := refimpl.calibrate(general, MINE), tmp_path / "ours.json")
    assert model_text(tmp_path / "ours.json") == model_text(ours)
    with pytest.raises(ValueError, match="calibrated already"):
        refimpl.calibrate(tmp_path / "ours.json", MINE)


def test_a_target_that_was_not_tested_stays_as_it_was():
    table = literature() | {"slump": literature(seed=1)["strength"]}
    general = refimpl.fit(table, ["slump", "strength"], models="ridge", repeats=1)
    ours = refimpl.calibrate(general, MINE)
    np.testing.assert_array_equal(predicted(ours, target="slump")[0], predicted(general, target="slump")[0])
    assert predicted(ours)[0] == pytest.approx(TRUTH - 8, abs=1)


def test_design_uses_the_laboratorys_model(general):
    """Its strength is 62 + 0.1 cement - 0.3 water."""
    mix = refimpl.design(
        refimpl.calibrate(general, MINE), {"cement": 1}, "strength>=45", {"water": 180}, margin=False
    ).mix
    assert mix["cement"] == pytest.approx(370, abs=8)


def test_an_export_is_the_laboratorys_model(general, tmp_path):
    ours, names = refimpl.calibrate(general, MINE), {}
    refimpl.export(ours, "python", tmp_path / "ours.py", exact=True)
    exec((tmp_path / "ours.py").read_text(encoding="utf-8"), names)
    assert np.ravel(names["predict"]([NEW["cement"][3], 180])) == pytest.approx(predicted(ours)[0][3], rel=1e-10)


@pytest.mark.parametrize(
    "tests, message",
    [
        (MINE.drop(columns="strength"), "no measured value of 'strength'"),
        (MINE.assign(strength=np.nan), "no measured value of 'strength'"),
        (MINE.drop(columns="water"), "water"),
        (MINE.assign(water=[180, None, 180]), "'water' has no number in row 2"),
        (MINE.assign(strength=[40, "broke", 50]), "'broke' is not a number"),
        (MINE.assign(strength=145 * MINE.strength), "check that cell and its unit"),
        (MINE.assign(cement=1e300), "beyond"),
        (pd.concat([MINE] * 700), "limit is 2,000"),
    ],
)
def test_refusals(general, tests, message):
    with pytest.raises(ValueError, match=message):
        refimpl.calibrate(general, tests)


@pytest.mark.parametrize(
    "tests, message",
    [
        (MINE.assign(cement=MINE.cement / 1000), "rows 1-3: 'cement' is outside its tested range"),
        (MINE.assign(strength=MINE.strength / 6.895), "every 'strength' is off by a factor"),
    ],
)
def test_tests_in_another_unit_do_not_pass_in_silence(general, tests, message):
    with pytest.warns(UserWarning, match=message):
        refimpl.calibrate(general, tests)


def test_a_test_at_another_age_is_no_offset():
    table = pd.DataFrame(laboratory())
    general = refimpl.fit(table.query("age == 28"), "strength", models="ridge", repeats=1)
    with pytest.raises(ValueError, match="leave out the tests in rows 1, 3: 'age' was 28 in every tested row"):
        refimpl.calibrate(general, table[:3])


def test_the_command_says_what_changed_and_spares_its_inputs(command, general):
    refimpl.save_model(general, "model.json")
    MINE.to_csv("mine.csv", index=False)
    done = command("calibrate", "model.json", "mine.csv", "--out", "ours.json")
    assert done.code == 0 and "3 tests of 3 mixes" in done.out and "predictions fall by about" in done.out
    assert json.loads(Path("ours.json").read_text())["version"] == 2
    for read in ("model.json", "mine.csv"):
        assert "overwrite" in command("calibrate", ".", "mine.csv", "--out", read).err
