"""A table with one number for each ingredient, such as its price, its CO2 or its density."""

import os
import re
import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from refimpl.numerics.checks import quoted
from refimpl.tables.read import read_table
from refimpl.tables.table import Table, find_column, name_rows

TABLE_OPTION = re.compile(r"(;|, or)[^;,]*--(header|missing|delimiter|last-row).*")  # advice that `design` cannot take


def read_amounts(source: Any, inputs: Sequence[str], what: str, column: str | None = None) -> dict[str, float]:
    """From one row for each ingredient, or from one column for each and a single row, as a dictionary is.

    `what` is "factor" or "density", and `column` says which to take where there are several columns of numbers.

    >>> read_amounts({"material": ["Cement", "water"], "price": [0.11, 0]}, ["cement", "water"], "factor")
    {'Cement': 0.11, 'water': 0.0}
    """
    try:
        table = read_table(source)
        names, numbers = _pairs(table, inputs, what, column)
        if twice := [name for name, count in Counter(names).items() if count > 1]:
            raise ValueError(f"{quoted(twice)} is listed twice")
        if blank := [name for name, number in zip(names, numbers, strict=True) if np.isnan(number)]:
            raise ValueError(f"{quoted(blank)} has no number; give one, or leave the ingredient out")
    except ValueError as error:
        where = os.fspath(source) if isinstance(source, str | os.PathLike) else f"the {what} table"
        raise ValueError(f"{where}: {TABLE_OPTION.sub('', str(error)).removeprefix(f'{where}: ')}") from None
    for note in table.notes:
        if not note.startswith("found no header"):
            warnings.warn(f"in the {what} table, {TABLE_OPTION.sub('', note)}", stacklevel=3)
    return dict(zip(names, numbers, strict=True))


def read_totals(source: Any, inputs: Sequence[str]) -> dict[str, dict[str, float]]:
    """Each complete column of factors under its own name, such as cost and CO2."""
    table, totals = read_table(source), {}
    for each in table.columns:
        if each.kind == "number" and len(table) > 1:
            with suppress(ValueError), warnings.catch_warnings(action="ignore"):
                totals[each.name] = read_amounts(table, inputs, "factor", each.name)
    return totals


def _pairs(table: Table, inputs: Sequence[str], what: str, column: str | None) -> tuple[list[str], list[float]]:
    if "subheading" in table and (
        bare := [name for name in set(table["subheading"].labels) if count_known([name], inputs)]
    ):
        raise ValueError(f"{quoted(bare)} has no number; give one, or leave the ingredient out")
    words = [c for c in table.columns if c.kind in ("category", "text")]
    if len(table) == 1 and (not words or count_known(table.names, inputs)):
        columns = [c for c in table.columns if c not in words or count_known([c.name], inputs)]
        return [c.name for c in columns], [float(table.numbers(c.name)[0]) for c in columns]
    if not words or len(table.columns) < 2:
        raise ValueError(f"it needs a column of ingredients and a column with the {what} of each")
    names = max(words, key=lambda c: count_known(c.cells, inputs))
    if count_known([names.name], inputs):
        raise ValueError(
            f"its first row, {names.name!r}, looks like data; put a header such as 'ingredient,{what}' above"
        )
    others = [c for c in table.columns if c is not names]
    candidates = [c.name for c in [c for c in others if c.kind == "number"] or others[:1]]
    if column is None and len(candidates) > 1:
        if what not in table:
            hint = "name one with --factor" if what == "factor" else f"call one {what!r}"
            raise ValueError(f"any of {quoted(candidates)} could hold the {what}; {hint}")
        column = what
    numbers, named = table.numbers(column or candidates[0]), np.array([bool(cell.strip()) for cell in names.cells])
    if (nameless := ~named & ~np.isnan(numbers)).any():
        raise ValueError(f"no ingredient is named in {name_rows(table.rows[nameless].tolist())}")
    return [cell.strip() for cell in names.cells if cell.strip()], numbers[named].tolist()


def count_known(names: Sequence[str], inputs: Sequence[str]) -> int:
    """How many of the first names mean an input."""
    count = 0
    for name in set(names[: 2 * len(inputs)]):
        with suppress(ValueError):
            find_column(name, inputs)
            count += 1
    return count
