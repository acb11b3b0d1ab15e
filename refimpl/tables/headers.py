"""Where the header is, and the name and the unit that its rows give each column."""

import re
from collections import Counter
from typing import NamedTuple

import numpy as np

from refimpl.numerics.checks import Indices
from refimpl.tables.cells import is_gap, is_setting, shape, sort_of
from refimpl.tables.grid import Grid
from refimpl.tables.table import name_rows
from refimpl.tables.units import TEST_AGES, is_unit, split_unit, unit_named

SAMPLE_ROWS = 250  # the header is sought among so many
ROWS_OF_DATA = 30  # after so many rows of numbers, none comes
MOST_LEVELS = 5  # rows of one header
_UNITS_LABEL = re.compile(r"(units?|einheit|unité|unidade?|单位):?|[-–—=:]+", re.IGNORECASE)  # or a rule of dashes


class Heading(NamedTuple):
    name: str
    unit: str = ""
    aliases: tuple[str, ...] = ()


class Line(NamedTuple):
    """A row near the top, with the columns in which it has numbers, words, and anything at all."""

    row: int
    cells: list[str]
    numbers: set[int]
    words: set[int]
    filled: set[int]


class Lines(dict[int, Line]):
    """The first rows that hold anything, numbered from 0. Each is made when it is first asked for."""

    def __init__(self, grid: Grid, rows: Indices) -> None:
        self.grid, self.rows, self.count = grid, rows, len(rows)
        top = grid.cells.take(slice(rows[-1] + 1))
        self.numbers = ~np.isnan(top.numbers) | top.where(lambda text: sort_of(text) == "number")
        self.words, self.filled = top.where(lambda text: sort_of(text) == "word"), top.filled

    def __missing__(self, k: int) -> Line:
        row = int(self.rows[k])
        sets = [set(mask[row].nonzero()[0].tolist()) for mask in (self.numbers, self.words, self.filled)]
        return self.setdefault(k, Line(row, self.grid.row(row), *sets))

    def number_columns(self) -> tuple[set[int], int]:
        """Those with more numbers than words from their first number down, and the most of them that a row fills."""
        strays = self.words & np.logical_or.accumulate(self.numbers) & self.numbers.any(axis=1, keepdims=True)
        numeric = self.numbers.sum(axis=0) > strays.sum(axis=0)
        return set(numeric.nonzero()[0].tolist()), (self.numbers & numeric).sum(axis=1).max()


def read_header(grid: Grid, used: Indices, given: str | int | None) -> tuple[list[list[str]], int]:
    """The header's rows, which may be none, and the index of the row after them. `used` are the rows with anything."""
    if given is None:
        lines, start = _find_header(Lines(grid, used[:SAMPLE_ROWS]))
        at, head = [line.row for line in lines], [line.cells for line in lines]
    else:
        at, start = _given_header(given, len(grid.widths))
        head = list(map(grid.row, at))
    if len(above := used[: used.searchsorted(at[0] if at else start)]):
        grid.notes.append(f"skipped {name_rows((above + 1).tolist())} above the table")
    if given is None and not at:
        grid.notes.append("found no header, so the columns are named by position; --header gives its row")
    elif given is None and (len(at) > 1 or lines[0].numbers):
        grid.notes.append(f"took {name_rows([i + 1 for i in at])} as the header; --header gives other rows")
    return head, start


def _given_header(header: str | int, count: int) -> tuple[list[int], int]:
    if str(header).lower() == "none":
        return [], 0
    span = re.fullmatch(r"(\d+)(?:-(\d+))?", str(header))
    if not span or not 1 <= int(span[1]) <= int(span[2] or span[1]) <= count:
        raise ValueError(f"--header must be a row from 1 to {count}, a range such as 1-2, or none, not {header!r}")
    end = int(span[2] or span[1])
    return list(range(int(span[1]) - 1, end)), end


def _find_header(lines: Lines) -> tuple[list[Line], int]:
    """The header ends with the last row that names the number columns, before the first row that fills them.

    Under a name for every column, one number starts the data, unless the rows may be pairs of a setting and its value.
    """
    numeric, most = lines.number_columns()
    width = np.count_nonzero(lines.filled.any(axis=0))
    data: list[int] = []
    end = None
    for k in range(lines.count if numeric else 0):
        if is_setting((line := lines[k]).cells):
            continue
        all_named = end == k - 1 and len(lines[k - 1].words) == width > 2
        if _names(lines, k, numeric, after_names=end == k - 1) and len(data) < lines.count - k - 1:
            end = k if not data or len(line.words) > 1 and not line.numbers else end
        elif 2 * len(line.numbers & numeric) > most or (line.numbers and all_named):
            data.append(line.row)
            if end is not None or len(data) > ROWS_OF_DATA:
                break
    if not numeric:  # all is text: the header is the first line that is about as full as any
        fullness = lines.filled[lines.rows].sum(axis=1)
        end = int(np.argmax(2 * fullness + ~lines.filled[lines.rows, 0] > fullness.max()))
    if end is None:
        return [], data[0] if data else lines[0].row
    top = end
    while top and end - top + 1 < MOST_LEVELS and _heads(lines[top - 1], lines[top]):
        top -= 1
    return [lines[k] for k in range(top, end + 1)], lines[end].row + 1


def _names(lines: Lines, k: int, numeric: set[int], after_names: bool) -> bool:
    """Whether a line is a header's: it has names or units where the rows below have numbers."""
    line, above = lines[k], lines[max(k - 1, 0)]
    words, covered = line.words & numeric, after_names and above.filled != {0}
    if line.numbers & numeric:
        covered = covered and words <= above.filled
        return len(words) > 1 and len(words) >= len(line.numbers) and not covered or _are_ages(lines, k, covered)
    if after_names and _is_units(line.cells):
        return True
    if covered and line.filled <= above.filled and len({line.cells[j] for j in words}) < 2:
        return False  # a subheading, or a first row of gaps and strays
    return len(words) >= min(2, len(numeric) / 2) or (covered and bool(words - above.filled))


def _are_ages(lines: Lines, k: int, under_names: bool) -> bool:
    """Whether a line's numbers are names, as in `mix, 3, 7, 28`: they rise, and the line is unlike those below."""
    line, above, below = lines[k], lines[max(k - 1, 0)], range(k + 1, min(k + 6, lines.count))
    ages = [int(line.cells[j]) for j in sorted(line.numbers) if line.cells[j].isdecimal()]
    if len(ages) < len(line.numbers) or ages != sorted(set(ages)) or not below:
        return False
    if under_names:  # a name spans them, as `strength` does 7 and 28
        spanned = len({above.cells[j] for j in line.numbers & above.filled}) < len(ages)
        beside = not line.cells[0] or (0 in line.words and above.cells[0] in ("", line.cells[0]))
        return spanned and beside and not _is_units(above.cells)
    corner = [shape("".join(lines[other].cells[:1])) for other in (k, *below)]
    named = len(ages) > 1 or bool(line.words & lines[k + 1].numbers)
    tested = len(ages) > 1 and {7, 28} & set(ages) and set(ages) <= set(TEST_AGES)
    return bool(tested) or (named and corner[0] not in corner[1:])


def _heads(line: Line, below: Line) -> bool:
    """Whether a line belongs to the header over the next, and is no title."""
    if _is_units(below.cells) and len(line.filled) >= len(below.words):
        return len(line.filled) > 1 or len(below.filled) == 1
    if line.row < below.row - 1 or is_setting(line.cells) or (line.numbers and not _is_units(below.cells)):
        return False
    if len(line.filled) == 1:
        return min(line.filled) > min(below.filled)
    return len(line.cells) > max(below.filled) or bool(line.filled - below.filled)


def _is_units(cells: list[str]) -> bool:
    words = [cell for cell in cells if not is_gap(cell)]
    units = [word for word in words if re.fullmatch(r"[(\[].*[)\]]", word) or is_unit(word)]
    if not words or _UNITS_LABEL.fullmatch(words[0]):
        return bool(words) or set(cells) <= {"", "-", "--", "---"}
    letters = len(set(units)) == len(units) and all(len(word) == 1 and word.isalpha() for word in units)
    dashed = "-" in cells and "".join(units).islower()  # `d, -` are units, and `A, -` is a mix without a value
    return 2 * len(units) > len(words) and (dashed or not letters)  # c, w, s and d are names


def read_headings(head: list[list[str]], width: int) -> list[Heading]:
    """A column is named by its lowest header cell, after the cells over it where that alone says too little."""
    levels = [row + [""] * (width - len(row)) for row in head]
    units = _take_units(levels) or [""] * width
    if levels and width > 1:
        levels[-1][0] = re.sub(r"^(#\s+|#(?=[a-z]))", "", levels[-1][0])  # as numpy.savetxt writes it
    paths = _paths(levels, units)
    wrapped = len(levels) > 1 and all(levels[-2]) and len(set(levels[-2])) == width  # Fly / ash
    names = [" ".join(path[-2:] if path and (wrapped or path[-1][0].isdecimal()) else path[-1:]) for path in paths]
    for depth in range(2, len(levels) + 1):
        counts = Counter(names)
        names = [" ".join(path[-depth:]) if counts[name] > 1 else name for name, path in zip(names, paths, strict=True)]
    counts, headings = Counter(names), []
    for name, path, unit in zip(names, paths, units, strict=True):
        aliases = [" ".join(path[k:]) for k in range(len(path))] + (path[-2:-1] if wrapped else [])
        aliases += [f"{name} ({unit})", f"{name} [{unit}]", f"{name} {unit}"] if unit else []
        name = f"{name} ({unit})".strip() if unit and counts[name] > 1 else name
        stated = unit_named(unit) if unit and not unit.isdecimal() else split_unit(name)[1]  # not (1), (2), (3)
        headings.append(Heading(name, stated, tuple(alias for alias in aliases if alias != name)))
    return headings


def _take_units(levels: list[list[str]]) -> list[str]:
    """Take the row of units out of the header, if it has one. A word in it with nothing above is a name after all."""
    at = next((k for k in reversed(range(1, len(levels))) if _is_units(levels[k])), None)
    units = [] if at is None else levels.pop(at)
    for j, text in enumerate(units):
        if is_gap(text) or _UNITS_LABEL.fullmatch(text):
            units[j] = ""
        elif _is_units([text]) or any(level[j] for level in levels):
            units[j] = re.sub(r"^[(\[](.*)[)\]]$", r"\1", text).strip("-")
        else:
            levels[-1][j], units[j] = text, ""
    return units


def _paths(levels: list[list[str]], units: list[str]) -> list[list[str]]:
    """Each column's header cells from the top down. A cell spans the empty ones to its right, as if merged."""
    paths, spans = [], [""] * len(levels)
    for j, unit in enumerate(units):
        if own := [k for k, level in enumerate(levels) if level[j]]:
            spans[own[0] :] = [level[j] for level in levels[own[0] :]]
        paths.append(list(dict.fromkeys(filter(None, spans))) if own or unit else [])
    return paths


def distinct_names(headings: list[Heading]) -> list[Heading]:
    """Every column gets a name of its own."""
    taken, named = {heading.name for heading in headings}, {}
    if len(taken - {""}) == len(headings):
        return headings
    for position, heading in enumerate(headings):
        name = stem = heading.name or f"column {position + 1}"
        copy = 1
        while name in named or (name != heading.name and name in taken):
            copy += 1
            name = f"{stem} #{copy}"
        named[name] = heading._replace(name=name)
    return list(named.values())
