import numpy as np
import pytest

from refimpl.evaluation.cross_validation import HeldOut, lead
from refimpl.evaluation.splits import group_splits
from refimpl.fitting.trial import encode
from refimpl.studies import mixes as module
from refimpl.studies.mixes import feature_names, r2_gain, study_data
from refimpl.studies.study import Request
from tests.studies.simulated_mixes import mixes, table_of


def blanked(values, rows):
    return ["" if row in rows else value for row, value in enumerate(values)]


def test_only_rows_with_every_target_are_used(tmp_path):
    columns = mixes()
    columns |= {"flow": blanked(columns["flow"], [0, 5]), "strength": blanked(columns["strength"], [5, 9])}
    data = study_data(table_of(tmp_path, columns), Request(["strength", "flow"]))
    assert sorted(set(range(2, 62)) - set(data.rows)) == [2, 7, 11]
    assert data.notes == ("Rows left out because a target was not measured: 3.",)


def test_features_are_named_and_gaps_are_filled_from_training_rows(tmp_path):
    columns = mixes()
    table = table_of(tmp_path, columns | {"sand": blanked(columns["sand"], [0, 1])})
    data = study_data(table, Request(["strength"], ["sand", "curing"]))
    encoding = encode(data, np.arange(20))
    X = dict(zip((name for _, name in feature_names(data, encoding)), encoding.predict(data.X).T, strict=True))
    assert X["sand"][0] == np.median(columns["sand"][2:20])
    assert np.flatnonzero(X["sand is blank"]).tolist() == [0, 1]
    assert (X["curing is steam"] == (columns["curing"] == "steam")).all()


@pytest.mark.parametrize(
    ("change", "targets", "group", "cause"),
    [
        ({}, None, None, "--target; the columns are cement"),
        ({}, ["curing"], None, "must hold numbers"),
        ({"a": blanked(range(60), range(30)), "b": blanked(range(60), range(25, 60))}, ["a", "b"], None, "only 0 rows"),
        ({"lab": list("abcde") * 12}, ["strength"], "lab", "need 10 sources, not 5"),
        ({"lab": ["a"] * 40 + list("bcdefghijk") * 2}, ["strength"], "lab", "one group holds 40 of the 60"),
    ],
)
def test_a_table_that_cannot_be_studied_is_refused(tmp_path, change, targets, group, cause):
    with pytest.raises(ValueError, match=cause):
        study_data(table_of(tmp_path, mixes() | change), Request(targets, group=group))


@pytest.mark.parametrize(("limit", "cause"), [("MAX_ROWS", "60 usable rows"), ("MAX_FEATURES", "make 5 features")])
def test_limits(tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(module, limit, 4)
    with pytest.raises(ValueError, match=cause):
        study_data(table_of(tmp_path, mixes()), Request(["strength"]))


def test_one_failed_run_is_no_evidence_of_a_better_model():
    Y, groups = np.linspace(0, 10, 200)[:, None], np.arange(200)
    splits = group_splits(groups)
    steady, unlucky = (
        HeldOut.collect(Y, splits, [Y[test] + (miss if k == 0 else 1) for k, (_, test) in enumerate(splits)])
        for miss in (1, 5)
    )
    gain, error = r2_gain(steady, unlucky, groups)
    assert gain == pytest.approx((25 - 1) / 5 / Y.var())
    assert error > gain > 5 * lead(steady, unlucky, groups)[1]


def test_the_options_on_columns_are_those_of_fit(tmp_path):
    columns = mixes() | {"plant": np.arange(60) // 6}
    table = table_of(tmp_path, columns | {"sand": blanked(columns["sand"], [0, 1])})
    request = Request("strength", exclude="water", roles="flow=ingredient", source="plant", blank_is_zero=True)
    data = study_data(table, request)
    assert [v.name for v in data.inputs] == ["cement", "sand", "curing", "flow"]
    assert (data.unit, data.group_count, data.X[0, 1]) == ("sources", 10, 0)
