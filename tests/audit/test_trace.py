from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from refimpl import write_trace
from refimpl.audit.trace import file as module
from refimpl.audit.trace.file import parse_trace, read_trace, trace_text

FIXTURE = Path(__file__).parents[1] / "formats" / "trace_version_1.csv"
JSON = (
    '{"refimpl-trace": 1, "problem": "lm"}\n{"step": 0, "x": [30.0, 4.0, 1.5]}\n{"step": 1, "x": [31.25, 3.5, 1.25]}\n'
)


def test_version_1_stays_readable():
    trace = read_trace(FIXTURE)
    assert (trace.settings, trace.lines) == ({"problem": "descent", "rate": "0.02"}, [5, 6])
    assert trace.rows[1]["x"].value.tolist() == [1.5, 2.5, -3.5, 4.5]
    assert trace.rows[1]["cost"].error == pytest.approx(5e-9)


@pytest.mark.parametrize(
    "text",
    [
        "step,x\n3,1.5,-0.025\n",
        "STEP  X(1)  X(2)\r\n    3   0.15000D+01  -0.25000D-01   \r\n",
        "step x\n 3 1.500-0.025\n",
        "step;x[1];x[0]\n3;-.025;+1.5;\n",
        '"step","x_1","x_2"\n3, 1.5 , -2.5E-002\n',
        "% a remark\nstep\tx\n3\t[1.5 -0.025]\n\n! another\n",
        "step,x\n3,Float32[1.5, -2.5f-2]\n",
        'step,x1,x2,note\n3,"1,5","-0,025","fine, so far"\n',
        ",step,x1,x2\n0,3,1.5,-0.025\n",
        '"","step","x"\n"1",3,1.5,-0.025\n',
        ";;;\n;step;x1;x2\n;3;1,5;-0,025\n",
        "| step | x1 | x2 |\n|:--|--:|---|\n| 3 | 1.5 | -0.025 |\n",
        "# step x1 x2\n3.0e+00 1.5 -0.025\n",
        "step=3 x=[1.5, -0.025]\n",
        "step =\n\n  3\n\nx =\n\n   1.5\n  -0.025\n",
        "step=3 x=[1.5\n -0.025]\n",
        "step x\n3 [ 1.5\n -0.025]\n",
        "step,x\n,,\n3,1.5,-0.025\n,,\n",
        "step: 3, x1: 1.5, x2: -0.025\n",
        '{"problem": "lm"}\n{"step": 3, "x": [1.5, -0.025]}',
        '[{"refimpl-trace": 1.0}, {"step": 3, "x": [1.5, -0.025]}]',
        '// a {remark\n[\n {\n  "step": 3, "note": "}",\n  "x": [\n   1.5,\n   -0.025\n  ]\n }\n]\n',
        "step;x\n3;1,5;-2,5E-02\n",
        "step x\n3 1,5 -0,025\n",
        'step,x\n3,"1,5","-0,025"\n',
        "```csv\nstep,x\n３,1.5,\N{MINUS SIGN}0.025\n```\n",
        "step=3 x=[np.float64(1.5), np.float64(-0.025)]\n",
        "step=3 x=array([ 1.5  , -0.025])\n",
        '{"step":   3, "x": [[0.15D+01], [-.025],]},\n',
    ],
)
def test_what_programs_print(text):
    (row,) = parse_trace(text).rows
    assert {name: field.value.tolist() for name, field in row.items()} == {"step": [3], "x": [1.5, -0.025]}


@pytest.mark.parametrize("text", ["x\n3,4,5\n", "3,4, 5\n", "step=1 x=[3,4,5]\n", "step;x\n1;[3,4,5]\n"])
def test_commas_between_whole_numbers_separate_them(text):
    assert parse_trace(text).rows[0]["x"].value.tolist() == [3, 4, 5]


def test_words_and_odd_numbers():
    (row,) = parse_trace("r2,a20,x\n1,2,T,false,-Inf,0.1-100,,-nan(ind),NaN\n").rows
    np.testing.assert_equal(row["x"].value, [1, 0, -np.inf, 1e-101, np.nan, np.nan, np.nan])
    assert list(row) == ["r2", "a20", "x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1: the trace ends before its first row"),
        ("step,x\n", "ends before its first row"),
        ("# refimpl-trace 2\nx\n1\n", "line 1: .* version 1, not '2'"),
        ("step,x\n0,1,2\n1,3\n", "line 3 has 2 values where 3 are expected"),
        ("step,x1,x2\n0,1,2,3\n", "line 2 has 4 values, but the header names 3"),
        ("step,cost,x\n0,abc,2\n", "line 2, field 'cost': 'abc' is not a number"),
        ("step,x\n0,*******\n", "line 2, field 'x'.*widen"),
        ("step,x\n#DIV/0!,1\n1,2\n", "line 2, field 'step': '#DIV/0!' is not a number"),
        ("step,x\n0,1.5,(0.025)\n", "line 2: .* accountant's negative"),
        ("My run\n\nstep,x\n0,1\n", "line 3.* start any title"),
        ("x,x\n1,2\n", "line 1: the column 'x' appears twice"),
        ("step,x\n0,1.0\nConverged after 1 step\n", "line 3 .* start it with #"),
        ("x\n1.250e-03\n1.125e-03\n1.06", "line 4 seems cut off"),
        ("x\n0.12345\n0.23456\n0.34", "line 4 seems cut off"),
        (JSON[:-8], "line 3 is not complete JSON"),
        ('{"x": [1, "two"]}\n', "line 1, field 'x': 'two'"),
        ('{"x": ' + "[" * 100_000, "line 1 is not complete JSON"),
    ],
    ids=lambda value: value[:20],
)
def test_malformed(text, message):
    with pytest.raises(ValueError, match=message):
        parse_trace(text)


def test_limit(monkeypatch):
    monkeypatch.setattr(module, "MAX_ROWS", 5)
    with pytest.raises(ValueError, match="can have 5 lines"):
        parse_trace("x\n" + "1\n" * 5)
    assert len(parse_trace("1\n" * 5).rows) == 5


@pytest.mark.parametrize("remark", ["run of 3 May, 20 °C", "the points at which r was evaluated"])
def test_a_remark_above_a_log_is_no_header(remark):
    assert parse_trace(f"# {remark}\n30 4 1.5\n").rows[0]["x"].value.tolist() == [30, 4, 1.5]


def test_whole_numbers_beside_quoted_decimal_commas():
    assert parse_trace('x\n30,4,"1,5"\n').rows[0]["x"].value.tolist() == [30, 4, 1.5]


NUMBERS = st.lists(st.floats(-1e9, 1e9, allow_subnormal=False), min_size=1, max_size=8)


@settings(max_examples=150)
@given(NUMBERS, st.sampled_from("efg"), st.integers(1, 17))
def test_the_error_covers_the_rounding(values, kind, digits):
    found = parse_trace("x\n" + "".join(f"{value:.{digits}{kind}}\n" for value in values)).column(["x"]).reshape(-1)
    assert (np.abs(found.value - values) <= found.error * (1 + 1e-9) + 4e-16 * np.abs(values)).all()


@given(st.lists(st.tuples(st.floats(), st.floats()), min_size=1, max_size=5), st.booleans())
def test_round_trip(iterates, as_json):
    trace = parse_trace(trace_text(iterates, as_json, problem="lm"))
    np.testing.assert_equal(trace.column(["x"], 2).value, iterates)
    assert trace.settings == {"problem": "lm"}


@pytest.mark.parametrize("text", [FIXTURE.read_text(), JSON], ids=["csv", "json"])
def test_no_cut_changes_a_number(text):
    whole = parse_trace(text).rows
    for end in range(len(text)):
        try:
            rows = parse_trace(text[:end]).rows
        except ValueError as error:
            assert "line" in str(error)
        else:
            for row, full in zip(rows[1:], whole[1:], strict=False):  # the first row has none to be compared with
                assert row["x"].value.tolist() == full["x"].value.tolist()


@settings(max_examples=150)
@given(
    st.sampled_from([FIXTURE.read_text(), JSON]),
    st.integers(0, 220),
    st.integers(0, 5),
    st.text('0123e.-,:#"[]{}x \n²', max_size=4),
)
def test_damage_gives_a_trace_or_names_the_line(text, start, length, insert):
    try:
        trace = parse_trace(text[:start] + insert + text[start + length :])
    except ValueError as error:
        assert str(error).startswith("line ")
    else:
        assert len(trace.rows) == len(trace.lines) > 0


def test_a_result_without_steps(tmp_path):
    from refimpl import least_squares

    with pytest.raises(ValueError, match="trace=True"):
        write_trace(least_squares(lambda x: x - 1, [0]), tmp_path / "run.csv")
