"""Handing over a whole solver, or the log of one."""

import runpy
import shutil
import subprocess
import time
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from refimpl import check_optimum, crosscheck
from refimpl.audit.crosscheck import known
from refimpl.audit.crosscheck.check import build
from refimpl.audit.crosscheck.points import sort_points
from refimpl.audit.trace.file import parse_trace
from refimpl.audit.trace.printed import Printed
from tests.audit import textbook, twins
from tests.audit.peers import PEERS

SOLVERS = {"lm": "least_squares", "gauss_newton": "least_squares", "sqp": "minimize", "ga": "genetic"}
LM, GA = "Levenberg-Marquardt", "a genetic algorithm"
METHODS = {"SciPy lm": LM, "SciPy trf": LM, "lmfit": LM, "DEAP": GA, "PyGAD": GA, "pymoo": GA}
METHODS |= dict.fromkeys(["SciPy SLSQP", "NLopt SLSQP", "PySLSQP", "refimpl minimize"], "SQP")
METHODS |= {"SciPy differential evolution": "differential evolution", "refimpl least_squares": LM}
METHODS |= {"SciPy Nelder-Mead": "", "CMA-ES": "", "refimpl genetic": GA}


def audited(name, how="", **options):
    return crosscheck(partial(getattr(textbook, name), how=how, **options), SOLVERS[name], hard=name != "sqp")


@pytest.mark.parametrize("name", [*METHODS, "SciPy dogbox"])
def test_no_false_alarm_on_published_solvers(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # PySLSQP leaves a file
    kind, solver = PEERS[name]
    report = crosscheck(solver, kind)
    assert report and "own-rule" not in report.conventions, str(report)
    assert report.method == METHODS[name] if name in METHODS else "other-method" in report.conventions


def test_the_known_answers_are_optimal():
    """All but a cusp, which has no multipliers, and a problem without an answer."""
    for p in known.fits():
        found = optimize.least_squares(p.fun, p.answer, method="lm")
        assert p.cost(p.answer) == pytest.approx(found.cost, rel=1e-6, abs=1e-20), p.name
    for p in known.programs():
        if p.solvable and "cusp" not in p.name:
            assert check_optimum(p.fun, p.answer, p.bounds, p.constraints), p.name


@pytest.mark.parametrize(
    ("name", "how", "options", "words"),
    [
        ("lm", "wide", {}, ["0.0001 (1 + |x|)", "first damping: 0.01", "times 0.25 after a success; times 7 after"]),
        ("lm", "central", {"nielsen": True, "diagonal": True}, ["central", "Nielsen's", "multiplies: diag(J'J)"]),
        ("lm", "complex", {}, ["agrees", "multiplies: the identity"]),
        ("gauss_newton", "", {}, ["another method", "Gauss-Newton", "shortened along its own direction"]),
        ("gauss_newton", "steepest", {}, ["another method", "relative error", "angle", "length ratio"]),
        ("sqp", "blended", {}, ["backtracking by a factor of 0.6", "multipliers move by the step length"]),
        ("sqp", "weights", {}, ["agrees"]),
        ("ga", "", {}, ["population: 30", "exchanges genes", "best point ever seen is returned"]),
        ("ga", "no elite", {"crossover": "blx"}, [GA, "blends genes", "may be lost"]),
        ("ga", "survival", {}, ["acts on who survives"]),
    ],
)
def test_the_variant_is_named(name, how, options, words):
    report = audited(name, how, **options)
    assert report and [each for each in words if each not in str(report)] == []


def test_the_size_of_a_tournament_is_measured():
    assert float(audited("ga").variant["selection"].split()[-1]) == pytest.approx(3, abs=0.5)


@pytest.mark.parametrize(
    ("name", "how", "cause"),
    [
        ("lm", "central/h", "factor-2"),
        ("lm", "h=0", "false-success"),
        ("lm", "not put back", "not-put-back"),
        ("lm", "in place", "overwrites-input"),
        ("lm", "everywhere", "damping-everywhere"),
        ("lm", "negative", "damping-sign"),
        ("lm", "sign", "wrong-sign"),
        ("lm", "stale r", "stale-residuals"),
        ("lm", "trial's r", "stale-residuals"),
        ("lm", "stale J", "stale-jacobian"),
        ("lm", "stale cost", "accepts-uphill"),
        ("lm", "never falls", "damping-stuck"),
        ("lm", "reversed", "damping-reversed"),
        ("lm", "gives up", "gives-up"),
        ("lm", "rho*2", "gain-ratio"),
        ("lm", "nan", "accepts-nan"),
        ("ga", "reversed, with survival", "selection-reversed"),
        ("lm", "nu", "factor-not-reset"),
        ("sqp", "not shifted", "bounds-not-shifted"),
        ("sqp", "s=d", "full-step"),
        ("sqp", "theta", "damping-formula"),
        ("sqp", "weights, abs merit", "rejects-downhill"),
        ("sqp", "always succeeds", "false-success"),
        ("ga", "half the box", "first-population"),
        ("ga", "blind", "no-selection"),
        ("ga", "reversed", "selection-reversed"),
        ("ga", "one parent", "no-crossover"),
        ("ga", "last gene", "no-mutation"),
        ("ga", "upwards", "one-sided-mutation"),
        ("ga", "unseeded", "ignores-seed"),
        ("ga", "fixed seed", "ignores-seed"),
        ("ga", "unbounded", "out-of-bounds"),
        ("ga", "returns the worst", "not-the-best"),
    ],
)
def test_planted_bugs_are_named(name, how, cause):
    report = audited(name, how, **({"nielsen": True} if how in ("rho*2", "nu") else {}))
    assert (report.verdict, report.exit_code) == ("mistake", 1) and cause in [each.cause for each in report.faults]


def test_elitism_can_be_demanded():
    assert crosscheck(partial(textbook.ga, how="no elite"), "genetic", elitism=True).first.cause == "no-elitism"


@pytest.mark.parametrize(("crossover", "method"), [("simplex", GA), ("independent", "")])
def test_many_parents_show_in_the_directions_that_siblings_share(crossover, method):
    report = crosscheck(partial(textbook.ensemble, crossover=crossover), "genetic")
    assert report and report.method == method, str(report)


def test_a_search_that_takes_no_seed_need_not_repeat_itself():
    seeds = count()
    assert crosscheck(lambda fun, bounds: textbook.ga(fun, bounds, next(seeds)), "genetic")


def test_differential_evolution_must_return_its_best():
    def last(fun, bounds, seed):
        return optimize.differential_evolution(fun, bounds, seed=seed, popsize=4, polish=False).population[-1]

    assert "not the population's best" in str(crosscheck(last, "genetic"))


def test_waiting_is_not_taken_for_running():
    pauses = [0.7]

    def slow_to_start(fun, x0):
        time.sleep(pauses.pop() if pauses else 0)
        return x0

    assert crosscheck(slow_to_start, "least_squares", seconds=0.3).first.cause == "wrong-answer"


def spins(fun, x0):
    while True:
        pass


def evaluates_for_ever(fun, x0):
    while True:
        try:
            fun(x0)
        except Exception:
            continue


@pytest.mark.parametrize(
    ("solver", "cause", "words"),
    [
        (spins, "never-stops", "after 0.2 s"),
        (evaluates_for_ever, "never-stops", "had not stopped"),
        (lambda fun, x0: 1 / 0, "raises", "ZeroDivisionError"),
        (lambda fun, x0: exit(), "raises", "SystemExit"),
        (lambda fun, x0: fun(x0[:2]), "raises", "was given the shape (2,)"),
        (lambda fun, x0: None, "no-answer", "returned None"),
        (lambda fun, x0: "done", "no-answer", "not the 5 numbers"),
        (lambda fun, x0: fun(x0 * np.nan)[: len(x0)] if len(x0) == 5 else x0, "wrong-answer", "not finite"),
        (lambda fun, x0: x0, "wrong-answer", "where the minimum is"),
        (lambda fun, x0: x0 + 1e45, "wrong-answer", "where the minimum is"),
    ],
)
def test_a_broken_solver_gets_a_verdict(solver, cause, words):
    report = crosscheck(solver, "least_squares", seconds=0.2)
    assert not report and report.first.cause == cause and words in report.summary


def test_constraints_may_be_declined_but_not_ignored():
    assert crosscheck(lambda fun, x0: optimize.minimize(fun, x0), "minimize")
    ignoring = crosscheck(lambda fun, x0, bounds, **_: optimize.minimize(fun, x0, bounds=bounds), "minimize")
    assert ignoring.first.cause == "false-success"


def test_bad_calls():
    with pytest.raises(ValueError, match=r"callable as solver\(fun, x0\)"):
        crosscheck(lambda J, r, mu: 0, "least_squares")
    with pytest.raises(ValueError, match="takes no 'x0'"):
        crosscheck(textbook.lm, "least_squares", x0=[1])


def logged(function, form):
    """The function with one print inside, and what it has printed."""
    lines = []

    def printing(x):
        lines.append(" ".join(format(value, form) for value in x) + "\n")
        return function(x)

    return printing, lines


@pytest.mark.parametrize("form", [".17g", ".9e", ".7e"])
@pytest.mark.parametrize("problem", ["least_squares", "lm"])
def test_a_log_of_minpack(form, problem):
    curve = build("lm", {})
    fun, lines = logged(curve.fun, form)
    with np.errstate(all="ignore"):
        optimize.leastsq(fun, curve.x0)
    report = crosscheck(parse_trace("".join(lines)), problem)
    assert report and report.method == LM and "largest-diagonal" in report.conventions, str(report)


@pytest.mark.parametrize(("how", "cause"), [("wide", None), ("stale J", "stale-jacobian"), ("sign", "wrong-sign")])
def test_a_log_on_their_own_problem(how, cause):
    curve = twins.curve(2)
    fun, lines = logged(curve["fun"], ".17g")
    textbook.lm(fun, curve["x0"], how)
    report = crosscheck(parse_trace("".join(lines)), "least_squares", fun=curve["fun"])
    assert report.first.cause == cause if cause else report.verdict == "agrees"


@pytest.mark.parametrize(("method", "problem"), [("SLSQP", "sqp"), ("SLSQP", "minimize"), ("COBYLA", "minimize")])
def test_a_log_with_probes_and_line_searches(method, problem):
    p = build("sqp", {})
    fun, lines = logged(p.fun, ".17g")
    optimize.minimize(fun, p.x0, method=method, bounds=p.bounds, constraints=p.constraints)
    report = crosscheck(parse_trace("".join(lines)), problem)
    assert report and ("other-method" in report.conventions) == (method == "COBYLA"), str(report)
    assert crosscheck(parse_trace("".join(lines[:15])), problem).verdict == "inconclusive"


def test_a_log_of_descent_with_probes_and_line_searches():
    p = build("descent", {})
    fun, lines = logged(p.fun, ".17g")
    optimize.minimize(fun, p.x0, method="BFGS", options={"maxiter": 8})
    report = crosscheck(parse_trace("".join(lines)), "descent", rule="bfgs")
    assert report and "identity-start" in report.conventions, str(report)


def test_a_log_of_a_genetic_algorithm():
    p = build("genetic", {})
    for how, passes in {"": True, "unbounded": False, "reversed": False}.items():
        fun, lines = logged(p.fun, ".9g")
        textbook.ga(fun, p.bounds, 0, how)
        assert bool(crosscheck(parse_trace("".join(lines)), "genetic")) == passes, how


@pytest.mark.skipif(not shutil.which("octave"), reason="needs Octave")
def test_a_log_of_octaves_sqp(tmp_path):
    script = Path(__file__).parents[2] / "docs" / "examples" / "sqp_log.m"
    (tmp_path / "log.txt").write_bytes(subprocess.run(["octave", "-q", script], capture_output=True, check=True).stdout)
    report = crosscheck(tmp_path / "log.txt", "minimize")
    assert report and report.variant["line search"] == "backtracking by a factor of 0.45", str(report)


@settings(max_examples=40)
@given(st.integers(0, 2**32), st.integers(2, 6), st.sampled_from([1e-8, -1e-6, 1e-3]), st.booleans())
def test_the_front_end_recovers_what_was_done(seed, n, h, central):
    rng, log, trials, bases, base = np.random.default_rng(seed), [], [], [], -1
    for k in range(8):
        log.append(x := rng.normal(size=n))
        trials, bases = [*trials, len(log) - 1], [*bases, base]
        if k == 0 or rng.random() < 0.6:
            log += [x + sign * h * unit for unit in np.eye(n) for sign in (1, -1)[: 1 + central]]
            base = k
    points = sort_points(Printed(np.array(log), np.zeros((len(log), n))))
    assert (points.rows, points.bases) == (trials, bases)


CASES = {
    "1_trial_overflow": ["agrees", "agrees", "wrong-sign"],
    "2_difference_step": ["convention"] * 6,
    "3_slsqp_callback": ["agrees"],
    "4_anfis_lengths": ["convention", "gradient-not-zeroed", "unexplained"],
    "5_passes_with_wrong_answer": ["inconclusive", "no-variation", "scores-not-centred"],
    "6_adam_frozen": ["frozen-bias-correction"],
}


@pytest.mark.parametrize("name", CASES)
def test_each_case_gives_the_verdict_on_its_first_line(name, monkeypatch):
    folder, reports = Path(__file__).parent / "cases", []
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr("refimpl.crosscheck", lambda *a, **k: reports.append(crosscheck(*a, **k)) or reports[-1])
    with np.errstate():
        runpy.run_path(str(folder / f"{name}.py"))
    assert [(each.first and each.first.cause) or each.verdict for each in reports] == CASES[name]
    if name == "2_difference_step":
        assert all(
            f"step {h:g} |x|" in str(each) for h, each in zip([1e-5, 1e-4, 1e-3, 1e-4], reports[2:], strict=True)
        )


def test_statsmodels_pca(concrete):
    X = concrete[0][::20]
    fit = pytest.importorskip("statsmodels.multivariate.pca").PCA(X)
    report = crosscheck({"eigenvals": fit.eigenvals, "eigenvecs": fit.eigenvecs, "scores": fit.scores}, "pca", X=X)
    assert report and {"not-divided", "standardised", "unit-scores"} <= {*report.conventions}, str(report)
