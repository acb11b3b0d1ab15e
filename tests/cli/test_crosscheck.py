import json
import sys
from pathlib import Path

import numpy as np
import pytest

from refimpl.audit.crosscheck.check import PROBLEMS, build
from tests.audit import twins


@pytest.mark.parametrize("problem", PROBLEMS)
def test_each_written_reference_agrees(command, problem):
    written = command("crosscheck", "--write", problem, "--out", "here")
    assert written.code == 0 and f"# problem: {problem}" in written.out
    assert all(path.name in written.out for path in Path("here").iterdir())
    done = command("crosscheck", "here/reference.jsonl")
    assert done.code == 0 and "agrees" in done.out


@pytest.mark.parametrize(
    ("bug", "form", "code", "words"),
    [
        ("", ".7e", 0, "agrees"),
        ("mean", ".7e", 0, "Convention (fit): the squared errors are averaged"),
        ("intercept", ".7e", 1, "Cause: the intercept is penalised"),
        ("", ".0e", 3, "print more digits"),
    ],
)
def test_exit_codes_on_own_data(command, bug, form, code, words):
    table = np.random.default_rng(0).normal(size=(15, 3)) + 2
    np.savetxt("mine.csv", table, delimiter=",", header="a,b,y", comments="")
    coef, intercept = twins.ridge(table[:, :2], table[:, 2], 7, bug)
    Path("fit.csv").write_text(twins.text([{"intercept": intercept, "coef": coef}], form))
    call = "crosscheck", "fit.csv", "--problem", "ridge", "--data", "mine.csv", "--set", "alpha=7"
    done = command(*call)
    assert done.code == code and words in done.out
    first = json.loads(command(*call, "--json").out)["first"]
    assert first["cause"] == "penalised-intercept" if code == 1 else first is None


def test_data_from_a_spreadsheet(command):
    Path("fit.txt").write_text("# problem: metrics\nmae = 0.7500000\n")  # the errors are 1 and -0.5
    Path("mine.csv").write_text("Trial mixes\n\nmeasured;predicted\n30,5;31,5\n42,0;41,5\n")
    assert command("crosscheck", "fit.txt", "--data", "mine.csv").code == 0
    Path("mine.csv").write_text("measured,predicted\n30.5,31.5\n42,\n43,44\n")
    assert "'predicted' has none in row 3" in command("crosscheck", "fit.txt", "--data", "mine.csv").err


def test_bad_input_and_earlier_output(command):
    Path("run.csv").write_text("# problem: lm\nstep,x\n0,30,4,1.5\n1,31,4\n")
    done = command("crosscheck", "run.csv")
    assert done.code == 2 and "run.csv: line 4 has 3 values" in done.err
    assert "choose from lm," in command("crosscheck", "--write", "nothing").err
    Path("data.txt").write_text("mine")
    assert command("crosscheck", "--write", "lm", "--out", ".").code == 2
    assert Path("data.txt").read_text() == "mine"


def test_a_solver_by_its_name(command, monkeypatch):
    monkeypatch.setattr("sys.path", [*sys.path])
    Path("mine.py").write_text("def stay(fun, x0):\n    print('thinking')\n    return x0\n")
    for name in "mine:stay", "mine.py:stay":
        done = command("crosscheck", name, "--json")
        assert done.code == 1 and json.loads(done.out)["first"]["cause"] == "wrong-answer"
    done = command("crosscheck", "scipy.optimize:leastsq", "--problem", "least_squares")
    assert done.code == 0 and "trust region" in done.out
    for name, words in {"mine:go": "cannot load mine:go", "math:pi": "not a function", "math:sin": "--problem"}.items():
        done = command("crosscheck", name)
        assert done.code == 2 and words in done.err


def test_the_problem_as_a_setting_and_a_trace_from_a_spreadsheet(command):
    rows = twins.text(twins.lm(**{name: getattr(build("lm", {}), name) for name in ("fun", "jac", "x0")}), ".9e", ";")
    header, *lines = rows.splitlines()
    text = "".join(f"{line};fine; so far\n" for line in lines)
    Path("run.csv").write_text(f"sep=;\n# exact: yes;;;\n{header};Remarks\n{text}")
    assert command("crosscheck", "run.csv", "--set", "problem=lm").code == 0
    assert command("crosscheck", "run.csv", "--set", "problem=lm", "--problem", "sqp").code == 2


def test_a_solver_file_past_the_size_limit(command, monkeypatch):
    monkeypatch.setattr("refimpl.tables.files.MAX_FILE_BYTES", 10)
    Path("big.py").write_text("def solve(fun, x0): return x0")
    done = command("crosscheck", "big.py:solve")
    assert done.code == 2 and "larger than the limit" in done.err
