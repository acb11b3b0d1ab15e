"""Running their solver on one problem, and noting each point at which it asks for a value."""

import ctypes
import inspect
import threading
import time
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count
from typing import Any

import numpy as np

from refimpl.audit.crosscheck.diagnosis import Variation
from refimpl.audit.crosscheck.known import Known
from refimpl.numerics.checks import Array

BUDGET = 300_000  # evaluations; sound genetic algorithms take up to 100,000
PATIENCE = 6  # times the time limit, for a solver that waits, or that a busy machine holds up
HUGE = 1e100  # for a residual that overflows: LAPACK may loop for ever on an infinity, where no time limit reaches
CALLS = {
    "least_squares": "solver(fun, x0)",
    "minimize": "solver(fun, x0, jac=, bounds=, constraints=)",
    "genetic": "solver(fun, bounds, seed=)",
}


class Interrupted(BaseException):
    """Ends a run from inside. It is no `Exception`, so that the solver's own handlers let it through."""


@dataclass(eq=False)
class Run:
    """What was seen of one run."""

    problem: Known
    points: list[Array] = field(default_factory=list)
    derivatives: set[int] = field(default_factory=set)  # the points at which it called a derivative, or a complex step
    evaluations: int = 0
    x: Array | None = None
    success: bool | None = None  # None if it makes no claim
    trouble: Variation | None = None  # why there is no x
    timed_out: bool = False
    overwritten: str = ""  # the argument that it changed
    seeded: bool = False  # it takes a seed
    declined: bool = False  # it says that it has no such bounds or constraints


def watch(
    solver: Callable[..., Any], kind: str, problem: Known, seconds: float, budget: int = BUDGET, seed: int = 0
) -> Run:
    """Call it as `CALLS` says. The run is cut off after `budget` evaluations, or after `seconds`."""
    run = Run(problem)
    n = len(problem.answer)

    def watched(function: Callable[[Array], Any], derivative: bool = False, counts: bool = False) -> Any:
        def call(x: Any) -> Any:
            x = np.array(x, dtype=complex if np.iscomplexobj(x) else float)
            if x.shape != (n,):
                raise ValueError(f"the function takes one point of shape {(n,)}, but was given the shape {x.shape}")
            run.evaluations += counts
            if run.evaluations > budget or len(run.points) > 10 * budget:
                raise Interrupted
            if derivative or x.dtype == complex:
                run.derivatives.add(len(run.points))
            run.points.append(x.real)
            value = function(x)
            return np.clip(value, -HUGE, HUGE) if kind == "least_squares" and x.dtype == float else value

        return call

    inputs: dict[str, Any] = {"x0": problem.x0, "bounds": problem.bounds}
    given = deepcopy(inputs)
    keywords: dict[str, Any] = {"seed": seed} if kind == "genetic" else {}
    if kind == "minimize":
        constraints = [c | {"fun": watched(c["fun"]), "jac": watched(c["jac"], True)} for c in problem.constraints]
        keywords = {"jac": watched(problem.jac, True), "bounds": given["bounds"], "constraints": constraints}
    arguments = watched(problem.fun, counts=True), given["bounds" if kind == "genetic" else "x0"]
    keywords = _accepted(solver, kind, keywords)
    run.seeded = "seed" in keywords
    needed = [name for name in ("bounds", "constraints") if kind == "minimize" and getattr(problem, name)]
    if any(name not in keywords for name in needed):
        run.declined = True
        return run
    with warnings.catch_warnings(record=True) as heard, np.errstate(all="ignore"):
        warnings.simplefilter("default")
        try:
            with _time_limit(seconds):
                result = solver(*arguments, **keywords)
            _read(run, result, n)
        except Interrupted:
            run.timed_out = run.evaluations <= budget and len(run.points) <= 10 * budget
            spent = f"{seconds:g} s" if run.timed_out else f"{run.evaluations - 1:,} evaluations"
            run.trouble = Variation("never-stops", f"it had not stopped after {spent}")
        except (Exception, SystemExit) as error:
            run.declined = bool(needed) and isinstance(error, NotImplementedError)
            run.trouble = Variation("raises", f"it raised {type(error).__name__}: {_line(error)}")
    run.declined |= any(f"cannot handle {name}" in str(each.message) for name in needed for each in heard)  # SciPy's
    run.overwritten = next((name for name in inputs if not np.array_equal(given[name], inputs[name])), "")
    return run


def _accepted(solver: Callable[..., Any], kind: str, keywords: dict[str, Any]) -> dict[str, Any]:
    """Those of the keywords that the solver has."""
    signature = inspect.signature(solver)
    if all(each.kind is not each.VAR_KEYWORD for each in signature.parameters.values()):
        keywords = {name: value for name, value in keywords.items() if name in signature.parameters}
    try:
        signature.bind(None, None, **keywords)
    except TypeError as error:
        raise ValueError(f"the solver must be callable as {CALLS[kind]}, but: {error}") from None
    return keywords


def _read(run: Run, result: Any, n: int) -> None:
    """x itself, an object or a dictionary that has it, or a tuple that starts with it."""
    if isinstance(result, Mapping):
        x, success = result.get("x"), result.get("success")
    else:
        x, success = getattr(result, "x", result), getattr(result, "success", None)
    if isinstance(x, tuple) and x and np.ndim(x[0]):
        x = x[0]
    run.success = None if success is None else bool(success)
    try:
        run.x = np.array(x, dtype=float).reshape(n)
    except (TypeError, ValueError):
        run.trouble = Variation("no-answer", f"it returned {_line(repr(x))}, not the {n} numbers of x")


def _line(text: Any) -> str:
    return " ".join(str(text).split())[:160].rstrip(".")


@contextmanager
def _time_limit(seconds: float) -> Iterator[None]:
    """Raise `Interrupted` in this thread when the time is up, which ends even a loop that evaluates nothing."""
    interrupt, thread = ctypes.pythonapi.PyThreadState_SetAsyncExc, ctypes.c_ulong(threading.get_ident())
    done, start = threading.Event(), time.process_time()

    def guard() -> None:
        for period in count(1):
            if done.wait(seconds):
                return
            if time.process_time() - start > seconds / 2 or period >= PATIENCE:
                interrupt(thread, ctypes.py_object(Interrupted))

    timer = threading.Thread(target=guard, daemon=True)
    timer.start()
    try:
        yield
    finally:
        done.set()
        timer.join()
