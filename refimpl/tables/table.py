"""A user's table in memory, whatever it was read from."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import cached_property
from itertools import islice
from typing import Literal
from unicodedata import normalize

import numpy as np

from refimpl.numerics.checks import Array, Indices, Mask, quoted
from refimpl.tables.cells import DATE, UNSAVED, is_gap, spell, tidy
from refimpl.tables.grid import Cells
from refimpl.tables.units import convert, measures, split_unit, unit_named

Kind = Literal["number", "category", "text", "empty"]
FEW_CATEGORIES, MOST_CATEGORIES, LONGEST_CATEGORY = 10, 500, 60  # the last is a median, in characters


def category_key(text: str) -> str:
    """What the spellings of one category share: case, spacing, the width of letters and a last full stop do not count.

    >>> category_key(" Steel  Fibre") == category_key("steelfibre.")
    True
    """
    return re.sub(r"(?<=\w)\.$", "", "".join(normalize("NFKC", text).casefold().split()))


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: Cells  # as written
    numbers: Array  # in `unit`, so that 10% is 10; NaN where a cell is missing or is no number
    words: Mask  # the cells that are neither a number nor missing
    unit: str = ""  # from the header, the row of units or the cells, as units.py names it
    aliases: tuple[str, ...] = ()  # other names that a header of several rows gives it

    def take(self, rows: Indices) -> "Column":
        return replace(self, cells=self.cells.take(rows), numbers=self.numbers[rows], words=self.words[rows])

    @cached_property
    def holds_numbers(self) -> bool:
        """Whether any words are strays among numbers, and not categories of which some look like numbers."""
        if not (words := int(np.count_nonzero(self.words))):
            return not np.isnan(self.numbers).all()
        known = ~np.isnan(self.numbers)
        if self.cells.where(UNSAVED.__eq__).any():
            return True
        if not known.any():
            return False
        numbers, spellings = self.numbers[known], len(set(self.cells.take(self.words)))
        if not numbers.any() and 1 < spellings <= words / 2:  # steel, glass, and 0 for neither
            return False
        return len(numbers) >= words or len(np.unique(numbers)) > spellings + 1

    @cached_property
    def kind(self) -> Kind:
        """Categories are short and repeat. Names, remarks and dates are text."""
        if self.holds_numbers or not self.words.any():
            return "number" if self.holds_numbers else "empty"
        written = list(filter(None, self.labels))
        distinct = set(written)
        if len(distinct) > min(len(written) / 2, MOST_CATEGORIES) and len(distinct) >= min(
            len(written), FEW_CATEGORIES
        ):
            return "text"
        dates = 2 * sum(bool(DATE.fullmatch(label)) for label in distinct) > len(distinct)
        return "text" if dates or np.median(list(map(len, written))) > LONGEST_CATEGORY else "category"

    @cached_property
    def labels(self) -> list[str]:
        """One spelling, the commonest, for cells that differ in case, spacing or notation; "" where one is missing."""
        if self.holds_numbers or not self.words.any():
            return list(map(spell, self.numbers.tolist()))
        cells = list(self.cells)
        spellings = {cell: tidy(cell) for cell, _ in Counter(cells).most_common()}
        # NA beside RA is natural aggregate beside recycled, and no gap.
        initials = any(re.fullmatch("[A-Z]{1,2}A", text) and text != "NA" for text in islice(spellings.values(), 20))
        commonest: dict[str, str] = {}
        for cell, text in spellings.items():
            gap = is_gap(text, among_numbers=False) and not (initials and text.upper() == "NA")
            spellings[cell] = "" if gap else commonest.setdefault(category_key(text), text)
        return [spellings[cell] for cell in cells]

    @property
    def strays(self) -> Indices:
        """The positions of the words in a number column."""
        return self.words.nonzero()[0] if self.holds_numbers else np.arange(0)

    @property
    def missing(self) -> int:
        """How many cells hold no value. A stray word is not counted."""
        return int((np.isnan(self.numbers) & ~self.words).sum()) if self.holds_numbers else self.labels.count("")

    @property
    def fractions(self) -> Array:
        """The numbers, but 0.1 for a cell that shows 10%. A model file of version 1 was fitted to these."""
        if self.unit != "%":
            return self.numbers
        return np.where(["%" in cell for cell in self.cells], self.numbers / 100, self.numbers)

    def numbers_in(self, unit: str) -> Array:
        """The numbers in the unit that a model or a formula needs, where "" is a unit that nobody stated.

        Bare numbers are taken to be in that unit, and an unstated time to be in days. What is in doubt is refused.
        """
        unit = unit_named(unit)
        if self.unit and unit:
            if measures(self.unit) != measures(unit):
                raise ValueError(f"column {self.name!r} is in {self.unit}, but must be in {unit}; convert it")
            return convert(self.numbers, self.unit, unit)
        largest = np.nanmax(abs(self.numbers), initial=0)
        if unit == "%" and 0 < largest <= 1:
            raise ValueError(f"column {self.name!r} may hold fractions or per cent; write per cent, with the % sign")
        if largest and measures(self.unit) in ("share", "time") and self.unit != "days":
            raise ValueError(
                f"column {self.name!r} is in {self.unit}, but the table that was fitted stated no unit for it; "
                "write plain numbers as in that table, or put the unit in that table's header and fit again"
            )
        return self.numbers


@dataclass(frozen=True, eq=False)
class Table:
    columns: tuple[Column, ...]
    rows: Indices  # each row's number in the file, counted from 1, for messages
    notes: tuple[str, ...] = ()  # what reading skipped or decided, in sentences

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __contains__(self, name: str) -> bool:
        return bool(_matches(name, self.names, self._aliases))

    def __getitem__(self, name: str) -> Column:
        return self.columns[find_column(name, self.names, self._aliases)]

    @property
    def _aliases(self) -> list[tuple[str, ...]]:
        return [column.aliases for column in self.columns]

    def find(self, name: str) -> Column | None:
        """The column for a name in another table, perhaps in another unit: `age (weeks)` for `age (days)`."""
        if name in self:
            return self[name]
        key = _name_key(split_unit(name)[0])
        found = [column for column in self.columns if _name_key(split_unit(column.name)[0]) == key]
        return found[0] if len(found) == 1 else None

    def numbers(self, name: str, unit: str | None = None, *, advice: str = "") -> Array:
        """A column's numbers, in `unit` if one is given, and NaN where one is missing.

        A cell that is no number is an error, which names it. `advice` adds a way on to that message.
        """
        column = self[name]
        if len(words := np.flatnonzero(column.words)):
            way = "correct or empty such cells, or give --missing WORD if a word means no value"
            fault = self.name_strays(column, words) + ("" if column.cells[words[0]] == UNSAVED else f"; {way}")
            raise ValueError(f"{fault}, or {advice}" if advice else fault)
        return column.numbers if unit is None else column.numbers_in(unit)

    def name_strays(self, column: Column, positions: Indices) -> str:
        """Where the first of these cells is and what it holds, and the rows of the next few."""
        first, *others = positions.tolist()
        word = column.cells[first]
        fault = "is not a number"
        if word == UNSAVED:
            return f"column {column.name!r} has formulas with no saved values; open the workbook and save it again"
        if column.kind == "number" and re.fullmatch(r"[-+]?[\d.,]*\d ?%?", word):
            fault = "is not written like the column's other numbers"
        more = f" (also {name_rows(self.rows[others].tolist())})" if others else ""
        return f"row {self.rows[first]}, column {column.name!r}: {word[:60]!r} {fault}{more}"


def find_column(name: str, names: Sequence[str], aliases: Sequence[tuple[str, ...]] = ()) -> int:
    """The position of the one column that a user's name can mean, or an error that offers the nearest names."""
    matches = _matches(name, names, aliases)
    if len(matches) > 1:
        raise ValueError(f"{name!r} could be any of the columns {quoted(names[j] for j in matches)}")
    if not matches:
        nearest = sorted(names, key=lambda other: -_likeness(str(name), other))[:3]
        raise ValueError(f"there is no column {name!r}; the nearest are {quoted(nearest)}")
    return matches[0]


def _matches(name: str, names: Sequence[str], aliases: Sequence[tuple[str, ...]]) -> list[int]:
    """The columns that match in the strictest way in which any does."""
    if name in names:
        return [names.index(name)]
    key, aliases = _name_key(str(name)), aliases or [()] * len(names)
    without_units = [map(_without_unit, (own, *others)) for own, others in zip(names, aliases, strict=True)]
    for way in ([[own] for own in names], aliases, without_units):
        if found := [j for j, spellings in enumerate(way) if key in map(_name_key, spellings)]:
            return found
    return []


def name_rows(rows: Sequence[int]) -> str:
    """Row numbers for a message.

    >>> name_rows([1, 2, 3, 7])
    'rows 1-3, 7'
    """
    runs = np.split(rows, np.flatnonzero(np.diff(rows) != 1)[:6] + 1)
    spans = [f"{run[0]}-{run[-1]}" if len(run) > 1 else f"{run[0]}" for run in runs[:6]]
    more = f" and {len(runs[6])} more" if len(runs) > 6 else ""
    return f"row{'s' * (len(rows) > 1)} {', '.join(spans)}{more}"


def some(names: Sequence[str]) -> str:
    """The first few names, for a message."""
    return quoted(names[:6]) + " ..." * (len(names) > 6)


def _name_key(name: str) -> str:
    return category_key(name).replace("_", "")


def _without_unit(name: str) -> str:
    return re.sub(r"(?<=.)[(\[（].*", "", name)


def _likeness(typed: str, name: str) -> float:
    """Larger for a nearer name. A long header is also compared without its unit, and word by word."""
    key = _name_key(typed)
    whole, bare, *words = (
        SequenceMatcher(None, key, _name_key(part)).ratio() for part in (name, _without_unit(name), *name.split())
    )
    return max(whole, bare, 0.9 * max(words, default=0))
