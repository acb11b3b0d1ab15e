"""`refimpl reproduce`: run a paper's protocol, and write its tables and figures on one page."""

import argparse
from importlib import import_module
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from refimpl.cli.fit import COLUMN_OPTIONS, add_column_options
from refimpl.cli.main import note
from refimpl.cli.table_options import OPTIONS, add_table_options, table_from
from refimpl.fitting.outputs import refuse_unwritable
from refimpl.fitting.workers import cores, workers
from refimpl.numerics.checks import as_count
from refimpl.tables.table import Table

STUDIES = ("creep", "marine-uhpc", "fibre-scc", "strength-development")
# These share their splits among the workers. Of all four, only the longest does, and each other goes whole to one.
LONGEST, SHARING = "marine-uhpc", ("marine-uhpc", "fibre-scc")
FIGURES, ELSEWHERE = "figures", "refimpl-out"
COLUMNS = ("target", *COLUMN_OPTIONS)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", choices=(*STUDIES, "all"), help="the paper; all four take up to a minute")
    parser.add_argument(
        "--out",
        metavar="DIR",
        help=f"for NAME/index.html and its figures (default: {FIGURES}, or {ELSEWHERE} if any option changes the run)",
    )
    parser.add_argument("--data", metavar="TABLE", help="your own CSV, TSV, xlsx, xls or ods file, for one study")
    add_column_options(parser)
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the same seed gives the same result")
    parser.add_argument("--quick", action="store_true", help="few repeats, for a first look")
    parser.add_argument("--jobs", type=int, default=cores(), metavar="N", help="processes to use (default: every core)")
    add_table_options(parser)


def run(arguments: argparse.Namespace) -> None:
    out = _destination(arguments)
    table = None if arguments.data is None else table_from(arguments, arguments.data)
    options = {name: getattr(arguments, name) for name in (*COLUMNS, "seed", "quick")}
    *others, last = sorted(_chosen(arguments), key=lambda name: name == LONGEST)
    with workers(arguments.jobs if last in SHARING else 1) as pool:
        if pool is None:
            for name in *others, last:
                print(_reproduce(name, out, table, options), flush=True)
            return
        apart = [pool.submit(_reproduce, name, out, table, options) for name in others]
        findings = _reproduce(last, out, table, options | {"executor": pool})
        print(*(each.result() for each in apart), findings, sep="\n")


def _reproduce(name: str, out: Path, table: Table | None, options: dict[str, Any]) -> str:
    """Run a study and write its page. Returns what to tell the user."""
    protocol = import_module(f"refimpl.studies.{name.replace('-', '_')}")
    with threadpool_limits(1):  # more BLAS threads would fight the other workers for the cores
        result = protocol.run(table, **options, progress=lambda text: note(f"{name}: {text}"))
    note(f"{name}: drawing")
    return f"{result}\nWrote {result.save(out / name)}, with its figures beside it.\n"


def _chosen(arguments: argparse.Namespace) -> tuple[str, ...]:
    return STUDIES if arguments.study == "all" else (arguments.study,)


def _destination(arguments: argparse.Namespace) -> Path:
    """The folder to write to, once the options are known to agree. Only the standard run goes to `figures` unasked."""
    reading = (*OPTIONS, "missing", "fill_down")
    given = [name for name in ("data", *COLUMNS, *reading) if getattr(arguments, name) not in (None, False, [])]
    if given and arguments.study == "all":
        raise ValueError(f"--{given[0].replace('_', '-')} is for one study at a time; name one of {', '.join(STUDIES)}")
    if arguments.data is None and (idle := [name for name in given if name in reading]):
        raise ValueError(f"--{idle[0].replace('_', '-')} says how to read a table, but there is no --data")
    changed = as_count(arguments.seed, "--seed", least=0) or given or arguments.quick
    out = Path(arguments.out or (ELSEWHERE if changed else FIGURES))
    for name in _chosen(arguments):
        refuse_unwritable(out / name)
    return out
