"""`refimpl crosscheck`: audit a solver, judge a program's log or trace, or write a problem for that program to run."""

import argparse
import inspect
import json
import re
import runpy
import sys
from contextlib import redirect_stdout
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from refimpl.audit.crosscheck.check import PROBLEMS, crosscheck, problem_files, setting
from refimpl.audit.crosscheck.report import Report
from refimpl.audit.trace.file import read_trace
from refimpl.cli.main import note
from refimpl.matlab import replay
from refimpl.numerics.checks import Array
from refimpl.tables.files import read_bytes, write_files
from refimpl.tables.read import read_table

SOLVER = re.compile(r"([\w.]+|.+\.py):[\w.]+")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exit codes: 0 agrees, or differs by convention; 1 differs; 2 bad input; 3 inconclusive."
    what = parser.add_mutually_exclusive_group(required=True)
    described = "a solver, as module:function or file.py:function; a log or trace that your program printed; or a .mat"
    what.add_argument("trace", nargs="?", metavar="WHAT", help=described)
    what.add_argument("--write", metavar="PROBLEM", help=f"write a problem to run: {', '.join(PROBLEMS)}")
    parser.add_argument("--out", type=Path, metavar="DIR", help="where to write it (default: PROBLEM-problem)")
    parser.add_argument(
        "--problem", help="least_squares, minimize or genetic; or a trace's problem, if it does not say"
    )
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="such as rule=adam or alpha=2")
    parser.add_argument("--data", metavar="FILE", help="your own numbers in place of data.txt, laid out alike")
    parser.add_argument("--network", metavar="NAME", help="which network of a .mat file that has several")
    parser.add_argument("--json", action="store_true", help="print the report as JSON")


def run(arguments: argparse.Namespace) -> int:
    if bad := [text for text in arguments.set if "=" not in text]:
        raise ValueError(f"--set takes NAME=VALUE, not {bad[0]!r}")
    settings = dict(text.split("=", 1) for text in arguments.set)
    if named := settings.pop("problem", None):
        if named != (arguments.write or arguments.problem or named):
            raise ValueError(f"--set problem={named} contradicts the problem {arguments.write or arguments.problem}")
        arguments.problem = named
    if arguments.write:
        files = problem_files(arguments.write, _data(arguments.data, arguments.write), settings)
        folder = arguments.out or Path(f"{arguments.write}-problem")
        for name, text in files.items():
            if (folder / name).is_file() and (folder / name).read_bytes() != text.encode():
                raise ValueError(f"{folder / name} exists and differs; name another folder with --out")
        write_files({folder / name: text for name, text in files.items()})
        print(f"Wrote {', '.join(sorted(files))} in {folder}.\n\n{files['problem.txt']}", end="")
        return 0
    report = _report(arguments, settings)
    print(json.dumps(report.as_dict(), indent=2) if arguments.json else report)
    return report.exit_code


def _report(arguments: argparse.Namespace, settings: dict[str, str]) -> Report:
    if Path(arguments.trace).suffix.lower() == ".mat":
        if settings or arguments.problem or arguments.data:
            raise ValueError("a .mat file holds its own problem; leave out --problem, --set and --data")
        return replay(arguments.trace, arguments.network)
    given = {name: setting(text) for name, text in settings.items()}
    if SOLVER.fullmatch(arguments.trace) and not Path(arguments.trace).exists():
        with redirect_stdout(sys.stderr):  # what their code prints is not the result
            solver = _load(arguments.trace)
            problem = arguments.problem or _problem_of(solver)
            return crosscheck(solver, problem, **_data(arguments.data, problem), **given)
    trace = read_trace(arguments.trace)
    problem = arguments.problem or trace.settings.get("problem")
    return crosscheck(trace, problem, **_data(arguments.data, problem) | given)


def _load(name: str) -> Any:
    """As Python would find it, had it been started in this folder or on that file."""
    module, _, function = name.rpartition(":")
    sys.path.insert(0, str(Path(module).resolve().parent if module.endswith(".py") else Path.cwd()))
    try:
        if module.endswith(".py"):
            read_bytes(module)  # which refuses a file past the limit
        solver = runpy.run_path(module)[function] if module.endswith(".py") else resolve_name(name)
    except (Exception, SystemExit) as error:
        raise ValueError(f"cannot load {name}: {type(error).__name__}: {error}") from None
    if not callable(solver):
        raise ValueError(f"{name} is not a function")
    return solver


def _problem_of(solver: Any) -> str:
    """The three calls differ in their parameters."""
    names = list(inspect.signature(solver).parameters)
    if names[1:2] == ["bounds"]:
        return "genetic"
    if "constraints" in names:
        return "minimize"
    if names[1:] == ["x0"]:
        return "least_squares"
    raise ValueError("say what it solves, with --problem least_squares, minimize or genetic")


def _data(path: str | None, problem: str | None) -> dict[str, Any]:
    """The last column is the target, or the prediction."""
    if path is None:
        return {}
    table = _numbers(path)
    if problem == "metrics":
        if table.shape[1] != 2:
            raise ValueError(f"{path} must have 2 columns, measured and predicted, not {table.shape[1]}")
        return {"measured": table[:, 0], "predicted": table[:, 1]}
    return {"X": table} if problem == "pca" else {"X": table[:, :-1], "y": table[:, -1]}


def _numbers(path: str) -> Array:
    table = read_table(path)
    for remark in table.notes:
        note(f"note: {remark}")
    for column in table.columns:
        if (gaps := table.rows[~np.isfinite(column.numbers)]).size:
            raise ValueError(f"{path} must hold numbers only, but {column.name!r} has none in row {gaps[0]}")
    return np.column_stack([column.numbers for column in table.columns])
