"""A column as a model sees it: numbers or category indices, and what the tested rows show of it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from refimpl.numerics.checks import Array, Indices
from refimpl.tables.table import Column, Table, category_key
from refimpl.tables.units import TEST_AGES, split_unit
from refimpl.tables.vocabulary import meaning

MAX_CATEGORIES = 500


@dataclass(frozen=True, eq=False)
class Variable:
    """An input or a target, as the tested rows show it."""

    name: str
    unit: str
    categories: tuple[str, ...]  # none for a number; otherwise a value is an index into these, and "" is a blank cell
    low: float
    high: float
    gaps: int  # tested rows that have no number here
    role: str = ""  # "" in a model file of version 1, which has no roles and was fitted to 0.1 for a cell of 10%
    blank_is_zero: bool = False

    def values(self, column: Column) -> Array:
        """A column's cells as numbers in this unit, or category indices. NaN is a gap, or an untested category."""
        if self.categories:
            written = _indices(column.cells, self.categories)  # alone, 42.5N looks like a number and NA like a gap
            return np.where(np.isnan(written), _indices(column.labels, self.categories), written)
        unit = self.unit or split_unit(self.name)[1]
        usual_ages = self.high >= 28 and {self.low, self.high} <= set(TEST_AGES)
        if not unit and usual_ages and meaning(self.name).quantity in ("age", "age at loading"):
            unit = "days"
        x = column.fractions if not self.role and "%" in (unit, column.unit) else column.numbers_in(unit)
        return np.where(np.isnan(x), 0, x) if self.blank_is_zero else x

    def read(self, table: Table) -> Array:
        """The same from this variable's column of a table, in which a word among numbers is an error."""
        column = table.find(self.name) or table[self.name]  # the second raises, and offers the nearest names
        if not self.categories:
            table.numbers(column.name)
        return self.values(column)


def describe(column: Column, rows: Indices, role: str, blank_is_zero: bool = False) -> tuple[Variable, Array]:
    """What these rows show of a column, and their values."""
    categories: tuple[str, ...] = ()
    x = np.nan_to_num(column.numbers[rows]) if blank_is_zero else column.numbers[rows]
    if column.kind != "number":
        labels = [column.labels[row] for row in rows.tolist()]
        categories = tuple(label for label, _ in Counter(sorted(labels)).most_common())
        if len(categories) > MAX_CATEGORIES:
            raise ValueError(f"{column.name!r} has {len(categories)} categories; the limit is {MAX_CATEGORIES}")
        x = _indices(labels, categories)
    if np.isnan(x).all():
        raise ValueError(f"column {column.name!r} holds no number in the rows that are used")
    low, high, gaps = float(np.nanmin(x)), float(np.nanmax(x)), int(np.isnan(x).sum())
    return Variable(column.name, column.unit, categories, low, high, gaps, role, blank_is_zero), x


def _indices(labels: Sequence[str], categories: Sequence[str]) -> Array:
    known = {category_key(category): k for k, category in enumerate(categories)}
    index = {label: known.get(category_key(label), np.nan) for label in set(labels)}
    index |= {category: k for k, category in enumerate(categories)}  # a stored model may have `PP` beside `PP.`
    return np.array([index[label] for label in labels], dtype=float)
