"""Levenberg-Marquardt as others wrote it: the C example, a Python twin, and our own solver's traces."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from refimpl import crosscheck, least_squares, write_trace
from refimpl.audit.crosscheck import known
from refimpl.audit.crosscheck.check import build
from refimpl.audit.trace.file import parse_trace
from tests.audit import twins

SOURCE = Path(__file__).parents[2] / "docs" / "examples" / "lm.c"
DAMPED, DOWN = "A[j][j] += mu;", "d[j] = -g[j];"
BY_N = "for (int k = 0; k < P; k++) A[j][k] /= n; "
PLANTED = {  # the edits, then the verdict, the cause and the first wrong step
    "none": ({}, "agrees", None, None),
    "mean": ({DAMPED: BY_N + "g[j] /= n; " + DAMPED}, "convention", "mean-squares", None),
    "diagonal": ({DAMPED: "A[j][j] *= 1 + mu;"}, "convention", "diagonal-damping", None),
    "J'J / N": ({DAMPED: BY_N + DAMPED}, "mistake", "divided-by-n", 1),
    "factor": ({DOWN: "d[j] = -2 * g[j];"}, "mistake", "factor-2", 1),
    "sign": ({DOWN: "d[j] = g[j];"}, "mistake", "wrong-sign", 1),
    "stale": ({"        jacobian(x, J);": "if (k == 1) jacobian(x, J);"}, "mistake", "stale-jacobian", 2),
    "stale later": ({"        jacobian(x, J);": "if (k != 4) jacobian(x, J);"}, "mistake", "stale-jacobian", 4),
    "column": ({"J[i][2] = x[0]": "J[i][2] = -x[0]"}, "mistake", "jacobian-column", 1),
    "uphill": ({"trial_cost < cost": "trial_cost < 100 * cost"}, "mistake", "accepts-uphill", 1),
    "damping": ({"accepted ? 0.1 : 10": "accepted ? 10 : 10"}, "mistake", "damping-reversed", 2),
    "unlisted": ({"u * log(t[i])": "u * log10(t[i])"}, "unexplained", "", 1),
}


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
@pytest.mark.parametrize("planted", PLANTED)
def test_the_c_example(command, planted):
    edits, verdict, cause, step = PLANTED[planted]
    source = SOURCE.read_text()
    for old, new in edits.items():
        assert source.count(old) == 1
        source = source.replace(old, new)
    Path("lm.c").write_text(source)
    command("crosscheck", "--write", "lm")
    subprocess.run("cc lm.c -o lm -lm && ./lm lm-problem/data.txt > lm.csv", shell=True, check=True)
    report = crosscheck("lm.csv")
    assert report.verdict == verdict
    if step:
        assert (report.first.cause, report.first.step) == (cause, step)
    else:
        assert report.conventions == ([cause] if cause else [])


def checked(seed, form=".7e", **how):
    problem = twins.curve(seed)
    return crosscheck(parse_trace(twins.text(twins.lm(**problem, **how), form)), "lm", **problem)


def style(seed):
    """Every way of printing the damping and the rejected trials, with several rules for the damping."""
    return {
        "shows": ("used", "updated", "none")[seed % 3],
        "rejected": ("", "flagged", "plain", "repeat")[seed // 4 % 4],
        "mu": (3.0, 1e-3, 100.0, 0.1, 1.0)[seed % 5],
        **({"up": 2, "down": 3} if seed % 7 > 3 else {}),
        "steps": 7,
    }


def test_no_false_alarm_on_100_traces_of_8_digits():
    assert [seed for seed in range(100) if checked(seed, **style(seed)).verdict != "agrees"] == []


@pytest.mark.parametrize("form", [".3e", ".5e", ".16e", ".4f", ".8f", ".6g"])
def test_no_false_alarm_in_other_formats(form):
    verdicts = [checked(seed, form, **style(seed)).verdict for seed in range(0, 40, 5)]
    assert set(verdicts) <= {"agrees", "inconclusive"} and verdicts.count("agrees") >= 5


@pytest.mark.parametrize("shows", ["updated", "none"])
@pytest.mark.parametrize(
    ("bug", "cause", "step"),
    [
        ("hessian/n", "divided-by-n", 1),
        ("gradient*2", "factor-2", 1),
        ("sign", "wrong-sign", 1),
        ("stale", "stale-jacobian", 2),
    ],
)
def test_mistakes_are_named_without_the_damping_that_was_used(bug, cause, step, shows):
    first = checked(1, bug=bug, shows=shows, rejected="plain" if bug == "sign" else "", steps=4).first
    assert (first.cause, first.step) == (cause, step)


@pytest.mark.parametrize(("bug", "name"), [("mean", "mean-squares"), ("double", "factor-2")])
def test_conventions_show_through_an_updated_damping(bug, name):
    report = checked(2, bug=bug, shows="updated", down=3, up=2)
    assert report and report.conventions == [name]


def test_a_run_that_never_moves():
    assert checked(1, bug="sign", rejected="repeat").first.cause == "wrong-sign"
    stuck = parse_trace("mu x\n" + "".join(f"{1e6**k:g} 30 4 1.5\n" for k in range(9)))
    assert crosscheck(stuck, "lm").first.cause == "wrong-sign"
    report = checked(1, bug="sign")
    assert report.verdict == "inconclusive" and "wrong sign" in str(report)


def test_a_damping_that_was_not_the_one_used():
    problem = twins.curve(2)
    rows = twins.lm(**problem, steps=4)
    for row, false in zip(rows, [900.0, 700.0, 50.0, 300.0, 20.0], strict=True):
        row["mu"] = false
    assert crosscheck(rows, "lm", **problem).first.quantity == "damping"


@pytest.mark.parametrize(("form", "steps"), [(".1e", 8), (".7e", 1), (".7e", 0)])
def test_too_few_digits_or_steps_prove_nothing(form, steps):
    report = checked(2, form, steps=steps)
    assert (report.verdict, report.exit_code, bool(report)) == ("inconclusive", 3, False)


def test_a_small_error_in_one_iterate_is_found_and_left_unexplained():
    problem = twins.curve(1)
    rows = twins.lm(**problem, steps=3)
    rows[3]["x"] = rows[3]["x"] * [1, 1.0001, 1]
    first = crosscheck(parse_trace(twins.text(rows)), "lm", **problem).first
    assert (first.kind, first.step, first.line, first.entry) == ("unexplained", 3, 5, 2)


def test_a_network_without_its_activation_derivative():
    net = build("lm-network", {})
    right, wrong = (twins.lm(*twins.network(net.X, net.y[:, 0], bug), net.x0, steps=3) for bug in ("", "blind"))
    assert crosscheck(right, "lm-network").verdict == "agrees"
    first = crosscheck(wrong, "lm-network").first
    assert (first.cause, first.step) == ("missing-derivative", 1)


def test_a_damping_printed_after_its_update_is_not_taken_for_half_of_20_rows():
    net = build("lm-network", {})
    rows = twins.lm(*twins.network(net.X, net.y[:, 0]), net.x0, shows="updated", steps=3)
    assert crosscheck(rows, "lm-network").verdict == "agrees"


def test_differences_in_place_of_a_jacobian():
    problem = twins.curve(3)
    fun, x0 = problem["fun"], problem["x0"]

    def rough(x):
        return np.column_stack([(fun(x + h) - fun(x)) / h.sum() for h in np.diag(1e-7 * x)])

    assert crosscheck(twins.lm(**problem, steps=5), "lm", fun=fun).verdict == "agrees"
    assert crosscheck(twins.lm(fun, rough, x0, steps=5), "lm", **problem).conventions == ["low-precision"]


def test_low_precision_excuses_only_what_differences_or_single_precision_explain():
    problem = twins.curve(1)

    def off_by(error):
        return twins.lm(**problem | {"jac": lambda x: problem["jac"](x) * (1 + error)}, steps=4)

    assert re.search("off by about [1-4]e-08", str(crosscheck(off_by(3e-8), "lm", **problem)))  # at most that of J
    assert crosscheck(parse_trace("# exact: yes\n" + twins.text(off_by(3e-8), ".16e")), "lm", **problem).first.step == 1
    first = crosscheck(off_by(1e-5), "lm", **problem).first
    assert (first.kind, first.step) == ("unexplained", 1) and "length ratio 1" in first.clues


@pytest.mark.parametrize("settings", [{}, {"damping": "nielsen", "scaling": "diagonal", "acceleration": False}])
@pytest.mark.parametrize("name", ["run.csv", "run.jsonl"])
def test_our_own_traces_pass(tmp_path, settings, name):
    problem = twins.curve(6)
    write_trace(least_squares(**problem, **settings, trace=True), tmp_path / name, problem="lm")
    assert crosscheck(tmp_path / name, **problem)


@pytest.mark.parametrize("name", ["a start at 0", "parameters in other units", "NIST's Eckerle4"])
@pytest.mark.parametrize("settings", [{}, {"acceleration": False}])
def test_our_own_traces_pass_without_a_jacobian(name, settings):
    (p,) = (each for each in known.fits() if each.name == name)
    assert crosscheck(least_squares(p.fun, p.x0, trace=True, **settings), "lm", fun=p.fun)


@pytest.mark.parametrize(("factor", "cause"), [(-1, None), (1, "wrong-sign"), (-2, "factor-2")])
def test_one_step_as_a_function(factor, cause):
    report = crosscheck(lambda J, r, mu: factor * np.linalg.solve(J.T @ J + mu * np.eye(3), J.T @ r), "lm")
    assert report.first.cause == cause if cause else report.verdict == "agrees"
