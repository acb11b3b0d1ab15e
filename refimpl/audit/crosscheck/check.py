"""`crosscheck`: where another implementation first goes wrong, and why. docs/crosscheck.md is the guide."""

from collections.abc import Mapping
from dataclasses import fields
from inspect import cleandoc
from typing import Any

import numpy as np

from refimpl.audit.crosscheck import (
    anfis,
    anfis_layers,
    backprop,
    descent,
    genetic,
    lm,
    metrics,
    pca,
    ridge,
    sqp,
    sqp_parts,
)
from refimpl.audit.crosscheck.audit import Audit
from refimpl.audit.crosscheck.problem import Problem
from refimpl.audit.crosscheck.report import Report
from refimpl.audit.crosscheck.solver import SUBJECTS, audit_solver
from refimpl.audit.trace.file import as_trace, trace_text
from refimpl.audit.trace.printed import token
from refimpl.audit.trace.syntax import cells
from refimpl.numerics.checks import choose, quoted

PROBLEMS: dict[str, Any] = {
    "lm": lm.Curve,
    "lm-network": lm.NetworkFit,
    "backprop": backprop.Gradient,
    "descent": descent.Descent,
    "descent-network": descent.NetworkDescent,
    "sqp": sqp.Sqp,
    "sqp-step": sqp_parts.Subproblem,
    "bfgs-update": sqp_parts.Update,
    "anfis": anfis.Learning,
    "anfis-layers": anfis_layers.Inference,
    "anfis-consequents": anfis_layers.Consequents,
    "genetic": genetic.Evolution,
    "selection": genetic.Selection,
    "ridge": ridge.RidgeFit,
    "pca": pca.Components,
    "metrics": metrics.Scores,
    "least_squares": lm.Curve,
    "minimize": sqp.Sqp,
}
LOGS = ("least_squares", "minimize")  # the problems lm and sqp, for which any method is welcome
# What a file may set. Any other comment of the form `name: text` is a remark.
SETTINGS = {"activations", "alpha", "elitism", "held_out", "hidden", "standardised"}
SETTINGS |= {"beta1", "beta2", "epsilon", "momentum", "rate", "rule"}
SETTINGS |= {"memberships", "pooling", "ridge", "shape", "step_size"}


def crosscheck(theirs: Any, problem: str | None = None, **given: Any) -> Report:
    """Audit another implementation: name its variant, or its first fault and the cause.

    Parameters
    ----------
    theirs
        A whole solver, which is given several problems: `solver(fun, x0)` for "least_squares",
        `solver(fun, x0, jac=, bounds=, constraints=)` for "minimize", or `solver(fun, bounds, seed=)` for "genetic".
        It returns x, or an object with `x` and perhaps `success`.
        Or a record of one run: the path of a log or trace file, a list of points or of dictionaries, a dictionary of
        results, a fitted ridge or PCA estimator, or a result of ours with its steps.
        Or a function for one part of an algorithm, which is called as the problem's statement says.
    problem : str, optional
        One of `PROBLEMS`. A file may name it in a line such as `# problem: lm`.
    **given
        For a solver, `seconds` (10) is the time limit of each run, `hard=False` leaves out the hard problems, and
        `elitism=True` demands that the best individual is kept. Otherwise their own problem's functions, data and
        settings, and `exact=True` to allow nothing for low precision.

    Returns
    -------
    Report
        True if the implementation passed. Print it, or read `verdict`, `summary`, `method`, `variant` and `answers`.

    Examples
    --------
    >>> report = crosscheck(lambda J, r, mu: np.linalg.solve(J.T @ J + mu * np.eye(3), J.T @ r), "lm")
    >>> report.verdict, report.first.cause
    ('mistake', 'wrong-sign')
    """
    if callable(theirs) and problem in SUBJECTS:
        with np.errstate(all="ignore"):
            return audit_solver(theirs, problem, **given)
    trace = None if callable(theirs) else as_trace(theirs)
    settings = trace.settings if trace else {}
    if not (problem := problem or settings.get("problem")):
        raise ValueError(f"name the problem, as in a first line '# problem: lm'; choose from {', '.join(PROBLEMS)}")
    if "unsupported" in settings:
        raise ValueError(f"this run cannot be replayed, as it has {settings['unsupported']}")
    if (exact := given.pop("exact", setting(settings.get("exact", "no")))) not in (0, 1):
        raise ValueError(f"exact must be yes or no, not {exact!r}")
    with np.errstate(all="ignore"):
        instance = build(problem, given, settings)
        audit = Audit(trace or as_trace(instance.call(theirs)), exact=bool(exact), any_method=problem in LOGS)
        instance.check(audit)
    if ignored := sorted(settings.keys() - {"problem", "exact", *(SETTINGS & vars(instance).keys())}):
        audit.notes.append(f"not settings of this problem: {', '.join(ignored)}")
    return audit.report(SUBJECTS[problem] if audit.any_method else instance.subject)


def build(problem: str, given: Mapping[str, Any], settings: Mapping[str, str] | None = None) -> Problem:
    """The problem of this name. `settings` are text, as in a trace's first lines, and yield to what is `given`."""
    kind = choose(PROBLEMS, problem, "problem")
    known = [each.name for each in fields(kind)]
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"the problem {problem!r} takes {', '.join(known)}, not {quoted(unknown)}")
    stated = {name: setting(text) for name, text in (settings or {}).items() if name in SETTINGS and name in known}
    instance: Problem = kind(**stated | dict(given))
    return instance


def setting(text: str) -> Any:
    """A number, a word, or a list of them."""
    values = [found.value if (found := token(cell)) else cell for cell in cells(text) if cell]
    values = [int(value) if isinstance(value, float) and value.is_integer() else value for value in values]
    return values[0] if len(values) == 1 else values


def problem_files(problem: str, given: Mapping[str, Any], settings: Mapping[str, str]) -> dict[str, str]:
    """For the other program's author: the statement, the inputs, and our own trace."""
    with np.errstate(all="ignore"):
        instance = build(problem, {**given, **{name: setting(text) for name, text in settings.items()}})
        files = {"reference.jsonl": trace_text(instance.reference(), as_json=True, problem=problem, **settings)}
    for name, numbers in instance.inputs().items():
        rows = np.reshape(numbers, (len(numbers), -1)).tolist()
        files[f"{name}.txt"] = "".join(" ".join(map(repr, row)) + "\n" for row in rows)
    head = "".join(f"    # {name}: {text}\n" for name, text in {"problem": problem, **settings}.items())
    sizes = "".join(f"{name}.txt has {len(numbers)} lines. " for name, numbers in instance.inputs().items())
    files["problem.txt"] = (
        f"{cleandoc(instance.__doc__ or '')}\n\n{sizes}reference.jsonl has our values of each quantity.\n"
        f"{'These settings and data replace the standard ones above. ' if given or settings else ''}"
        f"Print 8 digits or more, and start the trace with\n\n    # refimpl-trace 1\n{head}\n"
        "Then run: refimpl crosscheck TRACE\n"
    )
    return files
