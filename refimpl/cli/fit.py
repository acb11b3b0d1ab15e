"""`refimpl fit`: compare models on a table; save the chosen one, its scores and a report."""

import argparse
import sys
from contextlib import ExitStack
from pathlib import Path

from tqdm import tqdm

from refimpl.cli.main import note
from refimpl.cli.table_options import add_table_options, table_from
from refimpl.data import EXAMPLES, example_path
from refimpl.fitting import fit as workflow
from refimpl.fitting.dataset import Dataset
from refimpl.fitting.learners import LEARNERS
from refimpl.fitting.outputs import FIGURES, FILES, check_folder
from refimpl.fitting.verdict import label, outside_table, overlap, score_table, verdict
from refimpl.fitting.workers import cores
from refimpl.reporting.text import text_table
from refimpl.tables.roles import roles_lines

COLUMN_OPTIONS = ("inputs", "exclude", "roles", "group", "source", "blank_is_zero")
CONFIGURED = "network:15-20,logistic,rprop or anfis:3,gbell"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("table", nargs="?", metavar="TABLE", help="a CSV, TSV, xlsx, xls or ods file")
    source.add_argument("--example", choices=EXAMPLES, help="a table that ships with refimpl")
    add_column_options(parser)
    models = f"to compare (default: {' '.join(LEARNERS)}); or with settings, as {CONFIGURED}"
    parser.add_argument("--models", nargs="+", action="extend", metavar="MODEL", help=models)
    parser.add_argument("--test", metavar="TABLE", help="an outside test set, on which every model is scored too")
    parser.add_argument("--out", default="refimpl-out", metavar="DIR", help="for the results (default: %(default)s)")
    parser.add_argument("--folds", type=int, metavar="N", help="of the cross-validation (default: 5)")
    parser.add_argument("--repeats", type=int, metavar="N", help="of the cross-validation (default: 1 to 3, by size)")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="the same seed gives the same result")
    parser.add_argument("--jobs", type=int, default=cores(), metavar="N", help="processes (default: one a core)")
    add_table_options(parser)


def add_column_options(parser: argparse.ArgumentParser) -> None:
    """`--target`, and each of COLUMN_OPTIONS."""
    for option, metavar, text in (
        ("--target", "COL", "the columns to predict"),
        ("--inputs", "COL", "the columns to predict from (default: the ingredients and conditions)"),
        ("--exclude", "COL", "columns that are not to be inputs"),
        ("--roles", "FILE|COL=ROLE", "an edited roles.csv of an earlier fit, or such as slump=ingredient"),
    ):
        parser.add_argument(option, nargs="+", action="extend", metavar=metavar, help=text)
    parser.add_argument("--group", metavar="COL|none", help="what keeps rows together (default: the mixes, as found)")
    parser.add_argument("--source", metavar="COL|none", help="the papers or laboratories, which are held out whole")
    parser.add_argument("--blank-is-zero", action="store_true", help="a blank amount of an ingredient means none of it")


def run(arguments: argparse.Namespace) -> None:
    check_folder(Path(arguments.out), arguments.table, arguments.test)
    table = table_from(arguments, arguments.table or example_path(arguments.example))
    if not (targets := arguments.target or EXAMPLES.get(arguments.example)):
        raise ValueError(f"name the column to predict with --target; the columns are {', '.join(table.names)}")
    options = *COLUMN_OPTIONS, "models", "folds", "repeats", "seed", "jobs", "out"
    settings = {name: getattr(arguments, name) for name in options}
    test = table_from(arguments, arguments.test) if arguments.test else None
    with _Bar() as bar:
        result = workflow.fit(table, targets, test=test, progress=bar, **settings)
    for name, reason in result.failed.items():
        note(f"note: {name} was left out: {reason}")
    for k, target in enumerate(result.data.targets):
        print(f"{label(target)} on unseen {result.data.unit}, by {result.protocol}:")
        print(text_table(*score_table(result, k, ("rmse", "mae", "r2", "within20"))), end="\n\n")
        if result.test:
            print(text_table(*outside_table(result, k)), end="\n\n")
    print(*verdict(result), *([overlap(result)] if result.test else []), sep="\n")
    print(f"Wrote {', '.join(name for name in FILES if Path(arguments.out, name).exists())} and {FIGURES}/", end=" ")
    print(f"in {arguments.out}.")
    print("model.json contains the table: share it only where you would share the table.")


class _Bar(workflow.Progress, ExitStack):
    """The columns' roles as notes, and then a progress bar."""

    bar: tqdm | None = None

    def prepared(self, data: Dataset) -> None:
        note("\n".join([text_table(*roles_lines(data.roles)), data.grouping, *data.notes]))

    def fitted(self, done: int, total: int) -> None:
        if self.bar is None:
            pause = 0.1 if sys.stderr.isatty() else 5  # seconds; a log gets few lines
            shape = "{desc} {bar:30} {n}/{total}, {elapsed}"
            bar = tqdm(desc="Fitting", total=total, mininterval=pause, miniters=1, bar_format=shape, delay=1)
            self.bar = self.enter_context(bar)
            bar.delay = 0  # drawn only now, so that Ctrl-C cannot leave a bar that nothing closes
            bar.refresh()
        if self.bar.n < self.bar.total:
            self.bar.update()
