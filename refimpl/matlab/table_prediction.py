"""A MATLAB network or fuzzy system, applied to a table. Such files hold no calibration, so there is no interval."""

import os
import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from refimpl.fitting import new_rows
from refimpl.matlab.fis import read_fis
from refimpl.matlab.network import MatlabNetwork
from refimpl.matlab.saved_network import read_network
from refimpl.models.fuzzy_system import FuzzySystem
from refimpl.numerics.checks import as_names, quoted
from refimpl.tables.files import PathLike
from refimpl.tables.read import read_table
from refimpl.tables.table import Column, Table

ROUNDING = 1e-4  # of a range, whose ends a .fis file may keep to four digits

Imported = MatlabNetwork | FuzzySystem


def from_matlab(model: Any) -> bool:
    """Whether this is the path of one of MATLAB's files, or what was read from one."""
    is_path = isinstance(model, str | os.PathLike)
    return Path(model).suffix.lower() in (".mat", ".m", ".fis") if is_path else isinstance(model, Imported)


def read_model(source: PathLike | Imported, name: str | None = None) -> Imported:
    if isinstance(source, Imported):
        return source
    return read_fis(source) if Path(source).suffix.lower() == ".fis" and name is None else read_network(source, name)


def predict(model: PathLike | Imported, table: Any, *, inputs: str | Sequence[str] | None = None) -> dict[str, Any]:
    """The columns that `refimpl.predict` returns. What the user should know about them comes as warnings."""
    columns, notes = predict_table(read_model(model), read_table(table), as_names(inputs))
    for note in notes:
        warnings.warn(note, stacklevel=3)
    return columns


def predict_table(model: Imported, table: Table, inputs: Sequence[str] | None) -> tuple[dict[str, Any], list[str]]:
    """The columns that `refimpl predict` adds, and what the user should know about them."""
    if isinstance(model, FuzzySystem):
        ranges, outputs = np.array([variable.range for variable in model.inputs]), model.output_names
    else:
        ranges, outputs = model.ranges, [""] * model.n_outputs
    if len(set(outputs)) < len(outputs) or not all(outputs):
        outputs = [f"output{k + 1}" for k in range(len(outputs))]
    columns, notes = _match(model, len(ranges), table, inputs)
    X = np.column_stack([column.numbers for column in columns])
    complete, Y = np.isfinite(X).all(axis=1), np.full((len(X), len(outputs)), np.nan)
    if complete.any():
        with np.errstate(all="ignore"):  # a huge value overflows, and is reported below
            Y[complete] = model.predict(X[complete])
    failed = ~np.isfinite(Y).all(axis=1)
    failures = {f"{c.name!r} has no number": ~np.isfinite(x) for c, x in zip(columns, X.T, strict=True)}
    failures["the model's value is not finite"] = failed & complete
    doubts = {}
    for column, x, (low, high) in zip(columns, X.T, ranges.tolist(), strict=False):
        margin = ROUNDING * (high - low or abs(low))
        doubts[f"{column.name!r} is outside the stored range, {low:g} to {high:g}"] = (x < low - margin) | (
            x > high + margin
        )
    remarks = new_rows.remarks(table.rows, failures, "no prediction") + new_rows.remarks(table.rows, doubts)
    if failed.all():
        raise ValueError(remarks[0])
    added: dict[str, Any] = {
        f"{name}_predicted": np.where(failed, np.nan, y) for name, y in zip(outputs, Y.T, strict=True)
    }
    if not np.isfinite(ranges).any():
        return added, [*notes, "the file stores no ranges of its inputs, so there is no outside_data", *remarks]
    return added | {"outside_data": np.any([failed, *doubts.values()], axis=0).astype(int)}, notes + remarks


def _match(model: Imported, n: int, table: Table, inputs: Sequence[str] | None) -> tuple[list[Column], list[str]]:
    """The column for each input: as the user names them, or by the file's names, or else by position."""
    names = model.input_names if isinstance(model, FuzzySystem) else []
    named = len(set(names)) == n and all(name in table for name in names)
    if inputs is not None or named:
        columns, how = [table[name] for name in inputs or names], "by name" if inputs is None else "as given"
    else:
        columns, how = [c for c in table.columns if c.kind == "number" or len(table.columns) == n], "by position"
    if not (model.takes(len(columns)) if isinstance(model, MatlabNetwork) else len(columns) == n):
        found = (
            f"the table has {len(columns)} columns of numbers" if inputs is None else f"--inputs names {len(columns)}"
        )
        raise ValueError(
            f"the model has {n} inputs{f' ({quoted(names)})' if names else ''}, but {found} "
            f"({quoted(c.name for c in columns)}); name one for each, in the model's order, with --inputs"
        )
    for k, (name, column) in enumerate(zip(names, columns, strict=False), start=1):
        if how == "by position" and names.count(name) == 1 and name in table and table[name] is not column:
            raise ValueError(
                f"{name!r} is input {k} of the model but not of the table, and other names do not match; "
                f"name the columns for {quoted(names)} with --inputs"
            )
    labels = names or [f"input {k + 1}" for k in range(len(columns))]
    pairs = ", ".join(f"{label} = {column.name!r}" for label, column in zip(labels, columns, strict=True))
    return columns, [f"columns are taken {how}: {pairs}"]
