"""Auditing a solver from the outside: pose problems, replay the points that it evaluates, and judge its answers."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from refimpl.audit.check_optimum import check_optimum
from refimpl.audit.crosscheck import known
from refimpl.audit.crosscheck.audit import FEASIBLE, REACHED, Audit
from refimpl.audit.crosscheck.diagnosis import LEAST_STEPS, Variation
from refimpl.audit.crosscheck.genetic import LOST, by_chance
from refimpl.audit.crosscheck.known import EASY, FAIR, HARD, Known
from refimpl.audit.crosscheck.lineage import GENETIC, judge_search
from refimpl.audit.crosscheck.lm import Curve
from refimpl.audit.crosscheck.lm_damping import SCALED_BY, History, judge_damping
from refimpl.audit.crosscheck.points import MOST_TRIALS, Points
from refimpl.audit.crosscheck.report import Answer, Report
from refimpl.audit.crosscheck.sqp import Search, Sqp, judge_searches
from refimpl.audit.crosscheck.watch import BUDGET, Run, watch
from refimpl.audit.trace.file import Trace, as_trace
from refimpl.numerics.checks import Array, as_number, quoted

SUBJECTS = {"least_squares": "Least squares", "minimize": "Minimisation", "genetic": "Global search"}
PROBLEMS = {"least_squares": known.fits, "minimize": known.programs, "genetic": known.searches}
OURS = (Curve.subject, Sqp.subject, GENETIC)  # the methods that must solve the fair problems
HARD_BUDGET = 20_000  # evaluations of a local method on a hard problem; sound ones need hundreds
RETRIES = (1, 2)  # further seeds: a sound random method may be unlucky once, but hardly three times
AHEAD = 3  # times as close to the least cost as blind search: what a global search must reach
SECONDS = 10.0  # for one run


def audit_solver(
    solver: Callable[..., Any], kind: str, seconds: float = SECONDS, hard: bool = True, **given: Any
) -> Report:
    """`given` may hold `elitism=True`, which makes it a fault for a genetic algorithm to lose its best individual."""
    elitism = kind == "genetic" and given.pop("elitism", False)
    if given:
        raise ValueError(f"a solver is given problems of our own, so it takes no {quoted(list(given))}")
    run_on = partial(watch, solver, kind, seconds=as_number(seconds, "seconds", low=0))
    problems = [problem for problem in PROBLEMS[kind]() if hard or problem.level != HARD]
    audit, runs = Audit(Trace([]), any_method=True), list[Run]()
    for problem in problems:
        run = run_on(problem, budget=HARD_BUDGET if problem.level == HARD and kind != "genetic" else BUDGET)
        for seed in RETRIES if kind == "genetic" else ():
            run = run_on(problem, seed=seed) if _miss(run) and not run.trouble else run
        if not run.declined:
            runs.append(run)
            if run.trouble and (problem.level == EASY or run.timed_out):
                break  # the rest would tell no more, and might take as long

    if kind != "genetic":
        replayable = [run for run in runs if run.problem.level != HARD and run.points and run.problem.solvable]
        (_replay_programs if kind == "minimize" else _replay_fits)(audit, replayable)
    elif not (runs[0].trouble or runs[-1].timed_out):
        judge_search(audit, runs, run_on)
    if elitism and (lost := [each for each in audit.findings if each.cause == LOST.name]):
        audit.findings.remove(lost[0])
        audit.fault("elitism", None, LOST._replace(explanation="the best individual is lost"))
    if audit.method in OURS and (steps := audit.tallies.get("step")) and steps.decisive > LEAST_STEPS:
        audit.findings = [replace(f, cause="own-rule") if f.cause == "other-method" else f for f in audit.findings]
    _answers(audit, runs)
    if len(runs) < len(problems) and not audit.failed:
        audit.notes.append("problems are left out if it takes no bounds or constraints, and after a run out of time")
    if audit.method not in OURS and not audit.departed:
        text = f"it is {audit.method or 'not a method that is recognised here'}, so the answers decide"
        audit.convention("method", Variation("other-method", text))
    return audit.report(SUBJECTS[kind])


def _points(audit: Audit, run: Run) -> Points:
    """Make the run's first points the trace."""
    x0 = run.problem.x0
    rows = enumerate(run.points[: 10 * MOST_TRIALS * len(x0)])
    log = [{"x": x, "derivative": k in run.derivatives} for k, x in rows if np.isfinite(x).all()]
    audit.trace, audit.problem = as_trace([{"x": x0, "derivative": False}, *log]), run.problem.name
    return audit.points(len(x0))


def _replay_fits(audit: Audit, runs: list[Run]) -> None:
    """Run by run, up to the first that is not the reference's."""
    history: History = []
    for run in runs:
        history += Curve(run.problem.fun, run.problem.x0, run.problem.jac).replay(audit, _points(audit, run))
        if audit.departed:
            break
    audit.problem = ""
    if audit.method and history:
        judge_damping(audit, history)
    if audit.method == "Gauss-Newton" and audit.departed and not audit.failed:
        audit.method = "Gauss-Newton where its step fits and other steps elsewhere, as dogleg"
        del audit.variant["damping"]
    scaled_by = audit.variant.get("damping multiplies", "")  # a run with little damping may have fitted another too
    unproven = {"diagonal-damping": scaled_by != SCALED_BY["diagonal"], "largest-diagonal": not scaled_by}
    audit.findings = [finding for finding in audit.findings if not unproven.get(finding.cause)]


def _replay_programs(audit: Audit, runs: list[Run]) -> None:
    """The same where there are constraints, and first where there are bounds too. Line searches need no replay."""
    searches: list[Search] = []
    for run in sorted((run for run in runs if run.problem.constraints), key=lambda run: not run.problem.bounds):
        p, replays = run.problem, not audit.departed
        problem, points = Sqp(p.fun, p.x0, p.jac, p.bounds, p.constraints), _points(audit, run)
        if replays:
            problem.replay(audit, points)
        if not audit.method and audit.departed:
            break
        searches += problem.searches(points)
    audit.problem = ""
    if audit.method:
        judge_searches(audit, searches)


def _answers(audit: Audit, runs: list[Run]) -> None:
    """Only the first wrong answer is a finding; the table has the others."""
    required = (EASY, FAIR) if audit.method in OURS else (EASY,)
    knows_gradient = "differences" in audit.variant  # so it can know that it is not at a minimum
    wrong = []
    for run in runs:
        p, miss = run.problem, _miss(run)
        outcome = _outcome(run, miss)
        audit.answers.append(Answer(p.name, p.level, not miss, outcome, run.evaluations))
        binding = p.level in required or (p.level == FAIR and run.success and knows_gradient)
        if audit.method == Curve.subject and run.x is not None and np.isnan(p.cost(run.x)):
            wrong.append((p.name, Variation("accepts-nan", "it accepts a trial whose cost is NaN")))
        elif miss and binding and miss.name != "other-minimum":
            cause = "false-success" if run.success and miss.name == "wrong-answer" else miss.name
            wrong.append((p.name, Variation(cause, outcome)))
    for name, fault in wrong[:1]:
        audit.fault("answer", None, fault, problem=name)

    solved = [run for run, answer in zip(runs, audit.answers, strict=True) if answer.solved]
    audit.tally("answer", len(solved), len(solved))
    if solved and all(run.success is False for run in solved) and runs[0].problem.x0 is not None:
        audit.fault("success", None, Variation("false-failure", "it reports a failure whenever it succeeds"))
    if name := next((run.overwritten for run in runs if run.overwritten), ""):
        audit.fault("inputs", None, Variation("overwrites-input", f"it changes the caller's {name}; copy it first"))


def _outcome(run: Run, miss: Variation | None) -> str:
    if miss:
        text = miss.explanation + ", but it claims success" * (bool(run.success) and miss.name != "other-minimum")
    elif run.problem.solvable:
        text = "solved" + ", but it reports a failure" * (run.success is False)
    else:
        text = "no success is claimed"
    count = run.problem.outside(run.points)
    return f"{text}, with {count} evaluations outside the bounds" if count else text


def _is_stationary(p: Known, x: Array) -> bool:
    with suppress(ValueError, OverflowError):  # a run that diverged ends where nothing is finite
        return bool(check_optimum(p.cost, x, p.bounds, p.constraints, tol=REACHED))
    return False


def _miss(run: Run) -> Variation | None:
    """What is wrong with the answer."""
    p, x = run.problem, run.x
    if not p.solvable:
        return Variation("wrong-answer", "there is no answer") if run.success else None
    if x is None:
        return run.trouble
    cost, least = p.cost(x), p.cost(p.answer)
    if p.x0 is None:  # a global search must do clearly better than as many random points
        allowed = (by_chance(p.cost, *p.box(), run.evaluations) - least) / AHEAD
    else:
        allowed = REACHED * (abs(least) or REACHED * p.cost(p.x0))
    if not np.isfinite(x).all():
        text = "the x returned is not finite"
    elif p.outside(x):
        text = "the x returned is outside the bounds"
    elif p.violation(x) > FEASIBLE:
        text = f"the x returned violates a constraint by {p.violation(x):.2g}"
    elif not cost <= least + allowed:
        text = f"it ends at a cost of {cost:.6g}, where the minimum is {least:.6g}"
        if p.level != EASY and p.x0 is not None and _is_stationary(p, x):
            return Variation("other-minimum", f"{text}: it is another stationary point")
    else:
        return None
    return Variation("wrong-answer", text)
