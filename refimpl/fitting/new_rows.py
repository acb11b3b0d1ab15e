"""A second table, read as a model reads it: rows to predict, an outside test set, or a laboratory's own tests."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from refimpl.evaluation.cross_validation import HeldOut
from refimpl.evaluation.groups import same_recipes
from refimpl.fitting.columns import Variable
from refimpl.fitting.dataset import MAX_VALUE
from refimpl.fitting.predictor import Predictor
from refimpl.numerics.checks import Array, Indices, Mask, quoted
from refimpl.tables.table import Table, name_rows
from refimpl.tables.vocabulary import meaning


@dataclass(frozen=True, eq=False)
class Measured:
    """The rows that have a measured target, read as a model reads them."""

    X: Array
    Y: Array  # NaN where a target was not measured
    rows: Indices  # their numbers in the file

    def scored(self, predicted: Array) -> HeldOut:
        return HeldOut(np.arange(len(self.rows)), np.zeros_like(self.rows), self.Y, predicted)


def read_inputs(inputs: Sequence[Variable], table: Table) -> Array:
    """X, from a table that has the inputs in any order."""
    if len(missing := [v.name for v in inputs if not table.find(v.name)]) > 1:  # for one, the table offers names
        raise ValueError(f"the model needs the columns {quoted(missing)}, which the table does not have")
    return np.column_stack([v.read(table) for v in inputs])


def read_targets(targets: Sequence[Variable], table: Table) -> Array:
    """Rows by targets. A target that has no column is NaN throughout."""
    return np.column_stack([v.read(table) if table.find(v.name) else np.full(len(table), np.nan) for v in targets])


def read_measured(inputs: Sequence[Variable], targets: Sequence[Variable], table: Table) -> Measured:
    """Every such row must have the inputs that the model needs: none is dropped or guessed."""
    X, Y = read_inputs(inputs, table), read_targets(targets, table)
    kept = ~np.isnan(Y).all(axis=1)
    if not kept.any():
        raise ValueError(f"the table holds no measured value of {quoted(v.name for v in targets)}")
    X, Y, rows = X[kept], Y[kept], table.rows[kept]
    for v, x in zip([*inputs, *targets], np.hstack([X, Y]).T, strict=True):
        if (np.abs(x) > MAX_VALUE).any():
            raise ValueError(f"{v.name!r} holds a number beyond ±{MAX_VALUE:g}; correct or empty that cell")
        if v in inputs and not (v.gaps or v.categories) and np.isnan(x).any():
            raise ValueError(
                f"{v.name!r} has no number in {name_rows(rows[np.isnan(x)].tolist())}, and every fitted row had one; "
                "fill it in, with 0 for none"
            )
    return Measured(X, Y, rows)


def ignored_columns(model: Predictor, table: Table) -> tuple[str, bool]:
    """A sentence on the columns that the model has no use for, if any; and whether any of them could be a cause."""
    used = [table.find(v.name) for v in (*model.inputs, *model.constants, *model.targets)]
    names = [column.name for column in table.columns if column not in used and column.kind != "empty"]
    sentence = f"ignored, as the model has no such input: {quoted(names)}" if names else ""
    return sentence, any(meaning(name).role in ("ingredient", "condition") for name in names)


def other_constants(constants: Sequence[Variable], table: Table) -> dict[str, Mask]:
    """The rows that differ in something that the tests never varied, by cause."""
    doubts = {}
    for v in constants:
        if column := table.find(v.name):
            x = v.values(column)
            value = v.categories[0] if v.categories else f"{v.low:g}"
            doubts[f"{v.name!r} was {value} in every tested row"] = np.isnan(x) if v.categories else _beyond(v, x)
    return doubts


def untested_values(inputs: Sequence[Variable], X: Array) -> dict[str, Mask]:
    """The rows with a category or a number that is unlike the tested ones, by cause."""
    doubts = {}
    for v, x in zip(inputs, X.T, strict=True):
        if v.categories:
            doubts[f"{v.name!r} is none of the tested categories"] = np.isnan(x)
        else:
            doubts[f"{v.name!r} is outside its tested range"] = _beyond(v, x)
    return doubts


def remarks(rows: Indices, causes: dict[str, Mask], verdict: str = "outside the data") -> list[str]:
    """A sentence for each cause that holds in any of these rows."""
    return [f"{verdict} in {name_rows(rows[mask].tolist())}: {why}" for why, mask in causes.items() if mask.any()]


def _beyond(variable: Variable, x: Array) -> Mask:
    """Outside the tested range by more than rounding: 2 % of the range, or 10 % of the end's own value if less."""
    ends = np.array([variable.low, variable.high])
    margin = np.minimum(0.02 * np.ptp(ends), 0.1 * np.abs(ends)) + 1e-9 * np.abs(ends)
    return (x < ends[0] - margin[0]) | (x > ends[1] + margin[1])


def mixes_of(inputs: Sequence[Variable], X: Array) -> Indices:
    """The mix of each row, from the inputs alone. A model file of version 1 has no roles, so its headers decide."""
    meanings = [meaning(v.name) for v in inputs]
    recipe = np.array(
        [(v.role or m.role or "ingredient") == "ingredient" for v, m in zip(inputs, meanings, strict=True)]
    )
    recipe |= not recipe.any()
    rounded = any(m.role == "ingredient" and not m.abbreviated for m in meanings)  # as only concrete's amounts are
    exact = np.array([bool(v.categories) or not rounded for v in inputs])
    dosages = np.array([m.kind == "admixture" for m in meanings])
    codes = np.where(np.isnan(X) & exact, -1, X)  # an untested category is not the first one
    return same_recipes(codes[:, recipe], exact[recipe], dosages[recipe])


def seen_before(inputs: Sequence[Variable], fitted: Array, X: Array) -> Mask:
    """Whether each row of X is of a mix among the fitted rows."""
    mixes = mixes_of(inputs, np.vstack([fitted, X]))
    return np.isin(mixes[len(fitted) :], mixes[: len(fitted)])
