"""A mix that is written once, with its other ages or specimens in the rows below. Merged cells look so in CSV.

Nothing is filled unless the user says so: a blank may as well mean that the mix has none of an ingredient.
"""

from dataclasses import replace

import numpy as np

from refimpl.numerics.checks import Mask
from refimpl.tables.table import Table, name_rows, some
from refimpl.tables.vocabulary import meaning

LEAST_SHARE = 0.25  # of the rows; fewer blanks are more likely gaps
IN_EVERY_MIX = {"cement", "binder", "water", "water/cement", "water/binder", "mix name"}


def ask_about_blanks(table: Table) -> None:
    """Refuse a table in which many rows lack what no mix is without."""
    least = max(2, LEAST_SHARE * len(table))
    if all(np.count_nonzero(np.isnan(column.numbers) > column.words) < least for column in table.columns):
        return
    recipe = _having("ingredient", table)
    for key in filter(None, (recipe, [0])):
        block, below = _block(table, key)
        if recipe:
            lacking = IN_EVERY_MIX & {meaning(table.columns[j].name).quantity for j in block}
            looks_so = bool(lacking and set(block) & set(recipe)) and (key is recipe or len(block) > 1)
        else:  # two ingredients may both be absent, so it takes three columns, or a name and one more
            looks_so = len(block) + bool(table.columns[0].words.any()) > 2
        if looks_so and below.sum() >= least:
            raise ValueError(
                f"{_describe(table, block, below)}, as if each mix were written once; "
                "give --fill-down to take them from the row above, or --no-fill-down to leave them blank"
            )


def filled_down(table: Table) -> Table:
    """Fill the recipe, each source, and the first columns. A blank in a row that states its own recipe stays."""
    recipe, given = _having("ingredient", table), table
    for key in filter(None, (recipe, *([j] for j in _having("source", table)), [0])):
        block, below = _block(table, key)
        if block and not (table is not given and key == [0] and 0 in recipe):
            above = np.maximum.accumulate(np.where(below, 0, np.arange(len(table))))
            columns = tuple(column.take(above) if j in block else column for j, column in enumerate(table.columns))
            note = f"{_describe(table, block, below)}, and were taken from the row above"
            table = replace(table, columns=columns, notes=(*table.notes, note))
    return table


def _having(role: str, table: Table) -> list[int]:
    return [j for j, name in enumerate(table.names) if meaning(name).role == role]


def _block(table: Table, key: list[int]) -> tuple[list[int], Mask]:
    """The key columns with their neighbours that are blank wherever they all are, and those rows."""
    filled = np.array([column.cells.filled for column in table.columns])
    stated = filled[key].any(axis=0)
    below = ~stated & np.logical_or.accumulate(stated)
    if not below.any():
        return [], below
    blank: Mask = ~filled[:, below].max(axis=1)
    blank[_having("result", table)] = False
    runs = np.cumsum(~blank)
    return np.flatnonzero(blank & np.isin(runs, runs[key])).tolist(), below


def _describe(table: Table, block: list[int], rows: Mask) -> str:
    return f"{some([table.columns[j].name for j in block])} are blank in {name_rows(table.rows[rows].tolist())}"
