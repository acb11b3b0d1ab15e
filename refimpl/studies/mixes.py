"""What the marine and the fibre study share: usable rows, inputs encoded from training rows, and comparisons."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from refimpl.data import example_path
from refimpl.evaluation.cross_validation import HeldOut, lead
from refimpl.evaluation.splits import Split, group_splits
from refimpl.fitting.dataset import LEAST_ROWS, Dataset
from refimpl.fitting.trial import encode
from refimpl.fitting.workers import run_tasks
from refimpl.models.encoding import Encoding, Lookup
from refimpl.numerics.checks import Array, Indices, Mask, quoted
from refimpl.studies.study import Request
from refimpl.tables.read import read_table
from refimpl.tables.table import Table

FOLDS = 5  # both papers test on a fifth of their rows
LEAST_GROUPS = 10  # two in each test part, and some left to validate on
REPEATED_CELLS = 16_000  # rows times inputs, over all deals of the folds
MAX_ROWS = 20_000  # a protocol trains hundreds of networks; the papers have about 100 rows
MAX_FEATURES = 200
UNITS = {"slump": "cm", "flow": "cm", "strength": "MPa", "age": "days"}  # of Yeh's tables; the rest are ingredients


def stand_in_table(name: str) -> Table:
    """One of Yeh's tables, with the units that its headers leave out."""
    table = read_table(example_path(name))
    return replace(table, columns=tuple(replace(c, unit=UNITS.get(c.name, "kg/m³")) for c in table.columns))


def study_data(table: Table, request: Request, among: Mask | bool = True) -> Dataset:
    """The rows `among` those given in which every target was measured, since one network predicts them all."""
    if not (targets := request.target):
        raise ValueError(f"name the column to predict with --target; the columns are {', '.join(table.names)}")
    outcomes = list(dict.fromkeys(table[name] for name in targets))
    measured = np.all([~np.isnan(column.numbers) for column in outcomes], axis=0)
    refuse_long(count := int((keep := measured & among).sum()))
    if count < LEAST_ROWS:
        request.prepare(table)  # it names the cause if one target alone is at fault
        raise ValueError(f"only {count} rows hold all of {quoted(targets)}, and one network predicts them together")
    blanked = {column: replace(column, numbers=np.where(keep, column.numbers, np.nan)) for column in outcomes}
    data = request.prepare(replace(table, columns=tuple(blanked.get(c, c) for c in table.columns)))
    if data.group_count < LEAST_GROUPS:
        raise ValueError(f"the splits need {LEAST_GROUPS} {data.unit}, not {data.group_count}. {data.grouping}")
    if (largest := np.bincount(data.groups).max()) > count / 2:
        raise ValueError(f"one group holds {largest} of the {count} rows, too many to split 80/20. {data.grouping}")
    if (width := len(feature_names(data, encode(data, np.arange(count))))) > MAX_FEATURES:
        raise ValueError(f"the inputs make {width} features, and the limit is {MAX_FEATURES}; name fewer with --inputs")
    notes = data.notes[count < len(table) :]  # the first is on the rows left out, for a reason that is not ours
    if lacking := int((~measured & among).sum()):
        notes = (f"Rows left out because a target was not measured: {lacking}.", *notes)
    return replace(data, notes=notes)


def refuse_long(rows: int) -> None:
    if rows > MAX_ROWS:
        raise ValueError(f"the table has {rows:,} usable rows, and a study takes at most {MAX_ROWS:,}")


def feature_names(data: Dataset, encoding: Encoding) -> list[tuple[int, str]]:
    """For each feature, the input that it comes from, and a name."""
    names = []
    for j, (column, coder) in enumerate(zip(data.inputs, encoding.coders, strict=True)):
        if isinstance(coder, Lookup):
            names += [(j, f"{column.name} is {column.categories[k] or 'blank'}") for k in coder.table.argmax(axis=0)]
        else:
            names += [(j, column.name), (j, f"{column.name} is blank")][: 1 + coder.marked]
    return names


def repeated_splits(data: Dataset, most: int, request: Request) -> list[Split]:
    """The folds, dealt up to `most` times. A large table needs fewer deals for a steady score, and each costs more."""
    repeats = 1 if request.quick else int(np.clip(REPEATED_CELLS // data.X.size, 1, most))
    return group_splits(data.groups, FOLDS, repeats, request.rng)


def run_splits(request: Request, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
    """The result of each split's task. They may run in any order, and in other processes."""

    def finished(done: int, total: int) -> None:
        if done % FOLDS == 0 or total <= 2 * FOLDS:
            request.progress(f"split {done} of {total}")

    return run_tasks(request.executor, finished, tasks)


def split_losses(held_out: HeldOut) -> Array:
    """For each split, the test rows' squared error over each output's variance in the table, averaged over outputs."""
    return np.bincount(held_out.splits, held_out.losses()) / np.bincount(held_out.splits)


def r2_gain(challenger: HeldOut, holder: HeldOut, groups: Indices) -> tuple[float, float]:
    """By how much the challenger's test R², averaged over the outputs, is higher, and the standard error of that.

    Chance enters by which groups are in the table, and by how each training run went: a bad start spoils a whole split
    at once. The two variances are added. They overlap, so the error is on the large side.
    """
    gain, over_groups = lead(challenger, holder, groups)
    each = split_losses(holder) - split_losses(challenger)
    return gain, float(np.sqrt(over_groups**2 + each.var(ddof=1) / len(each)))
