"""From cells to columns: the decimal mark, each cell's number, and the one unit of a column."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache, partial
from math import nan

import numpy as np

from refimpl.numerics.checks import Array, Indices, Mask
from refimpl.tables.cells import is_gap, quantity
from refimpl.tables.grid import Cells
from refimpl.tables.headers import Heading
from refimpl.tables.table import Column
from refimpl.tables.units import convert, measures, unit_named

OTHER_MARK = {".": ",", ",": "."}
AGREED = 0.9  # the share of a table's votes that settles the mark for a column that has none of its own
SLIP = 50  # `1,125` among fractions is no thousand if it would be this many times the largest of them
_SUFFIX = re.compile("[A-Z]+|[abc]|st|nd|rd|th")  # beside one another, 42.5N and 42.5R are names, as are 1a and 1b


def read_columns(
    cells: Sequence[Cells], headings: list[Heading], rows: Indices, mark: str | None, delimiter: str | None
) -> list[Column]:
    """Is 1.234 a little over one, or over a thousand? Unless `mark` says, the cells that have one reading vote."""
    if mark:
        return [read_column(each, heading, mark, strict=True) for each, heading in zip(cells, headings, strict=True)]
    ballots = list(map(_votes, cells))
    points, commas = (sum(votes[mark] for votes in ballots) for mark in ".,")
    agreed = max(points, commas) > AGREED * (points + commas)
    columns = []
    for each, heading, votes in zip(cells, headings, ballots, strict=True):
        voted = votes["."] != votes[","]
        comma = votes[","] > votes["."] if voted else agreed and commas > points
        columns.append(read_column(each, heading, "," if comma else "."))
        if voted or agreed or not columns[-1].holds_numbers:
            continue
        for i in np.flatnonzero(each.doubtful | each.where(_may_have_either))[:1]:
            if "," in each[i] or delimiter in (";", "\t") or (points + commas and delimiter != ","):
                raise ValueError(
                    f"row {rows[i]}, column {heading.name!r}: {each[i]!r} may have a decimal mark or a thousands "
                    "separator, and the other cells do not tell; give --decimal point or --decimal comma"
                )
    return columns


def _votes(cells: Cells) -> dict[str, np.intp]:
    """For each decimal mark, how many cells can have no other."""
    plain = cells.marks * ~cells.doubtful
    votes = {mark: np.count_nonzero(plain == ord(mark)) for mark in ".,"}
    for mark in ".," if cells.has_text else ():
        votes[mark] += np.count_nonzero(cells.where(partial(_can_only_have, mark)))
    return votes


def _can_only_have(mark: str, text: str) -> bool:
    return bool(quantity(text, mark) and not quantity(text, OTHER_MARK[mark]))


def _may_have_either(text: str) -> bool:
    return quantity(text, ".") != quantity(text, ",") and all(quantity(text, mark) for mark in ".,")


def read_column(cells: Cells, heading: Heading, mark: str = ".", strict: bool = False) -> Column:
    """Unless `strict`, a cell that makes sense only with the other decimal mark is read with that one."""
    numbers, unit = cells.numbers, heading.unit
    words, other = np.zeros(len(cells), dtype=bool), cells.marks == ord(OTHER_MARK[mark])
    if cells.has_text or np.count_nonzero(other):
        numbers = _with_mark(mark, cells, other, strict)
        read = partial(_quantity, mark=mark, strict=strict)
        if len(rows := np.flatnonzero(cells.where(read))):
            numbers[rows], units = zip(*(x or (nan, "") for x in map(cache(read), cells.take(rows))), strict=True)
            unit = _to_one_unit(numbers, dict(zip(rows.tolist(), units, strict=True)), heading)
        words = np.isnan(numbers) & cells.filled & ~cells.where(is_gap)
    return Column(heading.name, cells, numbers, words, unit, heading.aliases)


def _with_mark(mark: str, cells: Cells, other: Mask, strict: bool) -> Array:
    """The plain numbers, of which those in `other` were read with the other mark. It may separate thousands."""
    numbers, thousands = cells.numbers.copy(), other & cells.doubtful
    numbers[thousands] = np.round(1000 * numbers[thousands])
    if strict:
        numbers[other & ~thousands] = nan
    elif mark == "." and thousands.any() and (numbers[~other] % 1 > 0).any():
        numbers[thousands & (abs(numbers) >= SLIP * np.nanmax(abs(numbers[~other])))] = nan
    return numbers


def _quantity(text: str, mark: str, strict: bool) -> tuple[float, str] | None:
    return quantity(text, mark) or (None if strict else quantity(text, OTHER_MARK[mark]))


def _to_one_unit(numbers: Array, units: dict[int, str], heading: Heading) -> str:
    """Convert the numbers, of which some rows have a unit in their cell, and return the column's unit.

    A number in another kind of unit becomes NaN. So does 10 among percentages, unless the header says %: it may be
    10 % or 1000 %. Zero is zero in any unit.
    """
    bracketed = [] if heading.unit else re.findall(r"[(\[](.+?)[)\]]", heading.name)  # a unit that we do not know
    rows_in = defaultdict(list)
    for row, x in enumerate(numbers.tolist()):
        written = units.get(row, "")
        if written or abs(x) > 0:
            rows_in[heading.unit if not written or written in bracketed else written].append(row)
    unit = _commonest_unit(Counter({written: len(rows) for written, rows in rows_in.items()}), heading.unit)
    for written, rows in rows_in.items():
        if measures(own := unit_named(written)) == measures(unit):
            numbers[rows] = convert(numbers[rows], own, unit)
        else:
            numbers[rows] = np.where((numbers[rows] == 0) & (own == "%"), 0, nan)
    return unit


def _commonest_unit(written: Counter[str], stated: str) -> str:
    """The header's unit if it is of the commonest kind. Times in several units become days."""
    kinds: Counter[str] = Counter()
    for text, times in written.items():
        kinds[measures(unit_named(text))] += times
    kind = max([measures(stated), *kinds], key=kinds.__getitem__)
    suffixes = len(kinds.keys() - {""}) > 1 and all(map(_SUFFIX.fullmatch, filter(None, written)))
    if kind == measures(stated) or suffixes:
        return stated
    units = [unit for text, _ in written.most_common() if measures(unit := unit_named(text)) == kind]
    return "days" if kind == "time" and len(set(units)) > 1 else units[0]
