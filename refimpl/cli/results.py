"""For the commands whose result is a table: its CSV, `--out` and `--plot`."""

import argparse
from collections.abc import Mapping, Sequence
from math import isnan
from pathlib import Path

from refimpl.numerics.checks import Array
from refimpl.tables.csv_output import csv_text
from refimpl.tables.files import refuse_replacing, write_files
from refimpl.tables.table import Column, Table


def add_output_options(parser: argparse.ArgumentParser, figure: str) -> None:
    parser.add_argument("--out", type=Path, metavar="FILE.csv", help="write the results here as CSV")
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help=f"draw {figure}")


def refuse_overwriting(arguments: argparse.Namespace) -> None:
    if arguments.plot and arguments.plot.suffix.lower() != ".png":
        raise ValueError(f"--plot writes a PNG file; name it so, not {arguments.plot.name}")
    if arguments.out and arguments.out.suffix.lower() in (".xlsx", ".xls", ".ods", ".png"):
        raise ValueError(f"--out writes a CSV file; name it so, not {arguments.out.name}")
    if folders := [path for path in (arguments.out, arguments.plot) if path and path.is_dir()]:
        raise ValueError(f"cannot write {folders[0]}: it is a folder; name a file")
    if arguments.table and arguments.out:
        refuse_replacing(arguments.out, arguments.table)


def write_results(arguments: argparse.Namespace, csv: str, image: bytes | None) -> None:
    contents = [(arguments.out, csv), (arguments.plot, image)]
    write_files({path: content for path, content in contents if path and content})


def with_results(table: Table, added: Mapping[str, Array], repeats: int = 1) -> str:
    """As CSV, the user's table with more columns. Each of its rows stands `repeats` times."""
    header = [*(_free_name(name, [*added], table.names) for name in table.names), *added]
    given = [[cell for cell in _with_decimal_points(column) for _ in range(repeats)] for column in table.columns]
    return csv_text(header, zip(*given, *(values.tolist() for values in added.values()), strict=True))


def _with_decimal_points(column: Column) -> Sequence[object]:
    """The cells as written, unless 0,5 or 1.250 would be misread beside the results."""
    cells, numbers = list(column.cells), column.numbers.tolist()
    thousands = column.cells.doubtful & (abs(column.numbers) >= 1000)
    if column.kind != "number" or not (thousands.any() or "," in "".join(cells)):
        return cells
    units = ["" if cell[-1:].isdigit() else f" {column.unit}" for cell in cells]
    rows = zip(cells, numbers, column.labels, units, strict=True)
    return [cell if isnan(x) else (label + unit).strip() for cell, x, label, unit in rows]


def _free_name(name: str, added: list[str], names: list[str]) -> str:
    """A column from an earlier run keeps its cells, under another name."""
    if name in added:
        while name in added or name in names:
            name += " (earlier)"
    return name
