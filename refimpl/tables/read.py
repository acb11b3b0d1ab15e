"""Tables as people save them.

    file -> grid of cells      delimited.py, workbook.py; grid.py, decimals.py
         -> header             headers.py
         -> numbers and units  columns.py; cells.py, units.py
         -> rows of data       rows.py, fill_down.py

No value is changed on a guess. Whatever is skipped goes into the table's notes. What cannot be decided raises a
ValueError that names the option that settles it.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from refimpl.numerics.checks import Indices, as_count, choose
from refimpl.tables.cells import spell, tidy
from refimpl.tables.columns import read_columns
from refimpl.tables.delimited import read_delimited
from refimpl.tables.files import as_utf8, read_bytes
from refimpl.tables.fill_down import ask_about_blanks, filled_down
from refimpl.tables.grid import Cells, Grid, check_size
from refimpl.tables.headers import Heading, distinct_names, read_header, read_headings
from refimpl.tables.rows import only_data
from refimpl.tables.table import Column, Table, category_key, name_rows, some
from refimpl.tables.units import split_unit
from refimpl.tables.workbook import SIGNATURES, XLS, read_workbook

MARKS = {"point": ".", "comma": ",", ".": ".", ",": ","}


def read_table(
    source: Any,
    *,
    sheet: str | int | None = None,
    encoding: str | None = None,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: str | int | None = None,
    last_row: int | None = None,
    fill_down: bool | None = None,
    missing: str | Sequence[str] = (),
) -> Table:
    """Read a file, a mapping of columns, a list of such mappings (one a row) or a data frame.

    Parameters
    ----------
    source : path, mapping, list of mappings, data frame or Table
        A Table passes through. In memory, every row is data, and a masked value is missing.
    sheet, encoding, delimiter, decimal : optional
        Each is worked out from the file unless given. Sheets count from 1; `decimal` is "point" or "comma".
    header : int or str, optional
        The row of the names, counted from 1, a range such as "2-4", or "none".
    last_row : int, optional
        The last row to read.
    fill_down : bool, optional
        Whether a mix that is written once stands in the blank rows below it. By default nothing is filled, and a
        file that looks so is refused until this says.
    missing : str or sequence of str
        Further words that mean no value.

    Examples
    --------
    >>> table = read_table({"Fly ash": ["10%", "n/a"], "fibre": ["Steel", "steel "]})
    >>> table.numbers("fly_ash").tolist(), table["fly_ash"].unit, table["fibre"].labels
    ([10.0, nan], '%', ['Steel', 'Steel'])
    """
    if isinstance(source, Table):
        return source
    mark = None if decimal is None else choose(MARKS, decimal, "decimal mark")
    gaps = set(map(category_key, [missing] if isinstance(missing, str) else missing))
    if not isinstance(source, str | os.PathLike):
        return _finished(_from_memory(source, mark, gaps), bool(fill_down))
    data = read_bytes(source)
    text, taken = (None, "") if data.startswith(SIGNATURES) else as_utf8(data, source, encoding)
    try:
        if text is not None and sheet is not None:
            raise ValueError("this is a text file, which has no sheets; leave out --sheet")
        grid = read_workbook(data, sheet) if text is None else read_delimited(text, delimiter, mark)
        if taken not in ("", "utf-8", encoding):
            grid.notes.append(f"the text is not UTF-8, and was read as {taken}; if names look wrong, give --encoding")
        if last_row is not None:
            kept = slice(as_count(last_row, "--last-row"))
            grid.cells, grid.widths = grid.cells.take(kept), grid.widths[kept]
        table = _finished(_from_grid(grid, header, mark, gaps, ask=last_row is None), fill_down)
        for column in table.columns if data.startswith(XLS) else ():
            if column.unit == "%" and 0 < np.nanmax(column.numbers, initial=0) <= 1:
                raise ValueError(f"xls hides whether {column.name!r} shows 0.4 as 40%; save the sheet as xlsx or CSV")
        return table
    except ValueError as error:
        raise ValueError(f"{os.fspath(source)}: {error}") from None


def inspect(source: Any, **options: Any) -> dict[str, Any]:
    """How a table is read: its number of rows, a summary of each column, and the notes. Options as for `read_table`.

    >>> column = inspect({"age": [7, 28, None]})["columns"][0]
    >>> column["kind"], column["missing"], column["mean"]
    ('number', 1, 17.5)
    """
    table = read_table(source, **options)
    columns = [_summary(column, table.rows) for column in table.columns]
    return {"rows": len(table), "columns": columns, "notes": list(table.notes)}


def _summary(column: Column, rows: Indices) -> dict[str, Any]:
    summary: dict[str, Any] = {"name": column.name, "kind": column.kind, "missing": column.missing}
    if column.kind == "number" and len(numbers := column.numbers[~np.isnan(column.numbers)]):
        scale = 2.0**64 if abs(numbers).max() > 1e290 else 1.0  # or the sum overflows
        mean = float((numbers / scale).mean() * scale)
        summary |= {"min": float(numbers.min()), "max": float(numbers.max()), "mean": mean}
        summary["distinct"] = len(np.unique(numbers))
    else:
        summary |= {"min": None, "max": None, "mean": None, "distinct": len(set(column.labels) - {""})}
    strays = [{"row": int(rows[i]), "cell": column.cells[i]} for i in column.strays.tolist()]
    return summary | {"unit": column.unit, "strays": strays}


def _from_grid(grid: Grid, header: str | int | None, mark: str | None, gaps: set[str], ask: bool) -> Table:
    if not len(used := np.flatnonzero(grid.cells.filled.any(axis=1))):
        raise ValueError("there is nothing in it")
    head, start = read_header(grid, used, header)
    if not len(used := used[used >= start]):
        raise ValueError("there are no rows under the header; if that row is data, give --header none")
    cells = grid.columns(used)
    if _has_row_names(head, grid.widths[used], cells):
        head = [["", *head[0]]]
    pairs = zip(read_headings(head, len(cells)), cells, strict=True)
    shown = [(heading, _without(gaps, each)) for heading, each in pairs if heading.name or each.filled.any()]
    headings = [heading for heading, _ in shown]
    columns = read_columns([each for _, each in shown], distinct_names(headings), used + 1, mark, grid.delimiter)
    table, subheading = only_data(Table(tuple(columns), used + 1), head, ask)
    if grid.delimiter is not None:
        grid.notes += _check_widths(grid, table.rows, head)
    if subheading:
        table, headings = replace(table, columns=(*table.columns, subheading)), [*headings, Heading("subheading")]
    table = _named(table, headings)
    written = {heading.name for heading in headings}
    made = [name for name in table.names if head and name not in written]
    notes = [f"columns with an empty or a repeated name are called {some(made)}"] if made else []
    return replace(table, notes=(*grid.notes, *table.notes, *notes))


def _has_row_names(head: list[list[str]], widths: Indices, cells: list[Cells]) -> bool:
    """R writes no name over the numbers of its rows."""
    if len(head) != 1 or (widths != len(head[0]) + 1).any() or not cells[len(head[0])].filled.any():
        return False
    return bool((cells[0].numbers == np.arange(len(widths)) + 1).all())


def _without(gaps: set[str], cells: Cells) -> Cells:
    if not gaps:
        return cells
    return Cells.of("n/a" if category_key(tidy(spell(cell))) in gaps else cell for cell in cells.values())


def _check_widths(grid: Grid, rows: Indices, head: list[list[str]]) -> list[str]:
    """A row with too many cells has shifted, and so has one with too few where spaces separate them."""
    widths = grid.widths[rows - 1]
    expected = max(map(len, head)) if head else int(np.bincount(widths).argmax())
    for row in rows[widths != expected if grid.delimiter == " " else widths > expected].tolist():
        if (count := np.flatnonzero(grid.cells.filled[row - 1])[-1] + 1) > expected or grid.delimiter == " ":
            raise ValueError(
                f"row {row} has {count} cells where {'the header has' if head else 'most have'} {expected}; "
                "quote each cell that holds the delimiter, name every column, or give --delimiter or --header"
            )
    named = max((j + 1 for names in head for j, name in enumerate(names) if name), default=expected)
    short = rows[widths < named].tolist()
    return [f"too few cells in {name_rows(short)}; the last columns count as missing there"] if short else []


def _from_memory(source: Any, mark: str | None, gaps: set[str]) -> Table:
    """Every row is data. A single value stands for a whole column of it."""
    if isinstance(source, list | tuple) and all(isinstance(row, Mapping) for row in source):
        source = {name: [row.get(name) for row in source] for name in dict.fromkeys(chain.from_iterable(source))}
    if not hasattr(source, "items") and not hasattr(source, "columns"):
        raise ValueError(f"a table must be a path, a mapping of columns or a data frame, not {type(source).__name__}")
    pairs = list(source.items()) if hasattr(source, "items") else [(name, source[name]) for name in source.columns]
    arrays = [np.asanyarray(column, dtype=None if hasattr(column, "dtype") else object) for _, column in pairs]
    count = next((len(array) for array in arrays if array.ndim), 1)
    if not arrays or not count:
        raise ValueError("the table has no rows")
    check_size(count, len(arrays))
    cells = []
    for (name, _), array in zip(pairs, arrays, strict=True):
        if array.shape not in ((), (count,)):
            raise ValueError(f"column {name!r} has shape {array.shape}, where {count} values are expected")
        cells.append(_without(gaps, Cells.of(array.repeat(count // array.size))))
    names = [tidy(" ".join(map(str, name)) if isinstance(name, tuple) else str(name)) for name, _ in pairs]
    headings = distinct_names([Heading(name, split_unit(name)[1]) for name in names])
    rows = np.arange(count) + 1
    return _named(Table(tuple(read_columns(cells, headings, rows, mark, None)), rows), headings)


def _named(table: Table, headings: list[Heading]) -> Table:
    """Without the columns that have neither a name nor a value. A column of words has only its header's unit."""
    columns = []
    for column, heading, final in zip(table.columns, headings, distinct_names(headings), strict=True):
        unit = column.unit if column.holds_numbers else heading.unit
        if heading.name or column.cells.filled.any():
            same = (final.name, unit) == (column.name, column.unit)
            columns.append(column if same else replace(column, name=final.name, unit=unit))
    return replace(table, columns=tuple(columns))


def _finished(table: Table, fill_down: bool | None) -> Table:
    if fill_down:
        table = filled_down(table)
    elif fill_down is None:
        ask_about_blanks(table)
    strays = [table.name_strays(column, column.strays) for column in table.columns if len(column.strays)]
    return replace(table, notes=(*table.notes, *strays))
