"""A file's cells before they have a meaning, and the limits on their number.

Most cells are plain numbers. These are read all at once, and become strings only when someone asks how they were
written.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from math import nan
from typing import Any

import numpy as np

from refimpl.numerics.checks import Array, Indices, Mask
from refimpl.tables.cells import Cell, form_of, spell, tidy, to_cell
from refimpl.tables.decimals import LONGEST, Bytes, read_decimals

MAX_ROWS = 1_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 12_000_000
BATCH = 2**15  # cells that are read together, and fit in a processor's cache
SPACES = b" \t\r"
IS_SPACE = np.isin(np.arange(256), list(SPACES))


@dataclass(eq=False)
class Cells(Sequence[str]):
    """A column, a row or a whole sheet. Each array has one entry for each cell."""

    text: bytes  # UTF-8
    starts: Indices  # without the spaces round the cell
    lengths: Indices  # 0 for an empty cell, and for a number that a workbook or an array stores
    numbers: Array  # these three are as `read_decimals` gives them
    marks: Bytes
    doubtful: Mask

    @classmethod
    def stored(cls, numbers: Array, text: bytes = b"") -> "Cells":
        """These numbers, with nothing written."""
        starts, lengths, marks, doubtful = (np.zeros(numbers.shape, kind, "F") for kind in ("i4", "i4", "u1", bool))
        return cls(text, starts, lengths, numbers, marks, doubtful)

    @classmethod
    def cut(cls, text: bytes, edges: Indices, widths: Indices) -> "Cells":
        """Rows of so many cells, filled up with empty ones. Cell k lies between the bytes at edges k and k + 1."""
        width, firsts = int(widths.max()), widths.cumsum() - widths
        cells = cls.stored(np.empty((len(widths), width), order="F"), text)
        for top in range(0, len(widths), step := BATCH // width):
            rows = slice(top, top + step)
            around = edges[firsts[rows] + np.minimum(np.arange(width + 1)[:, None], widths[rows])]
            offset = around[0, 0] + 1
            piece = text[offset : around[-1, -1]] + bytes(2 * LONGEST)
            letters, starts, ends = np.frombuffer(piece, np.uint8), around[:-1] + (1 - offset), around[1:] - offset
            if any(space in piece for space in SPACES):
                _strip(letters, starts.ravel(), ends.ravel())
            starts, lengths = starts.ravel(), np.maximum(ends - starts, 0).ravel()
            parts: tuple[np.ndarray, ...] = starts + offset, lengths, *read_decimals(letters, starts, lengths)
            for array, part in zip(cells.arrays, parts, strict=True):
                array.T[:, rows] = part.reshape(width, -1)
        return cells

    @classmethod
    def of(cls, values: Iterable[Any]) -> "Cells":
        """From Python's values, or from an array, in which a masked value is missing."""
        if isinstance(values, np.ndarray):
            if values.dtype.kind in "fiu" and not np.isinf(values).any():
                return cls.stored(np.ma.filled(values.astype(float), nan))
            values = (values.astype("M8[s]") if values.dtype.kind == "M" else values).tolist()
        values = list(map(to_cell, values))
        cells = cls.stored(np.array([nan if isinstance(value, str) else value for value in values]))
        if written := [k for k, value in enumerate(values) if isinstance(value, str)]:
            cells.text, edges = joined([values[k] for k in written])
            for array, part in zip(cells.arrays, cls.cut(cells.text, edges, np.ones_like(written)).arrays, strict=True):
                array[written] = part[:, 0]
        return cells

    @property
    def arrays(self) -> tuple[Any, ...]:
        return self.starts, self.lengths, self.numbers, self.marks, self.doubtful

    def take(self, index: Any) -> "Cells":
        """The cells at any index that NumPy takes."""
        return Cells(self.text, *[array[index] for array in self.arrays])

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self.take(index))
        start = self.starts[index]
        return self.text[start : start + self.lengths[index]].decode() or spell(self.numbers[index])

    def __iter__(self) -> Iterator[str]:
        return map(spell, self.values())

    def values(self) -> list[Cell]:
        """Each cell's text, or else its stored number or NaN."""
        return [text or x for text, x in zip(self._written().split("\0"), self.numbers.tolist(), strict=False)]

    def _written(self) -> str:
        """The cells' texts, each with a NUL after it."""
        sizes = self.lengths + 1
        ends = sizes.cumsum()
        places = np.repeat(self.starts + sizes - ends, sizes) + np.arange(sizes.sum())
        letters = np.frombuffer(self.text or b" ", np.uint8).take(places, mode="clip")
        letters[ends - 1] = 0
        return letters.tobytes().decode()

    @property
    def filled(self) -> Mask:
        return (self.lengths > 0) | ~np.isnan(self.numbers)

    @property
    def has_text(self) -> bool:
        """Whether any cell holds something other than a plain number."""
        return bool(self._forms[1])

    def where(self, test: Callable[[str], object]) -> Mask:
        """The cells that are no plain number, and whose form passes a test. M1 to M9 take one test: see `form_of`."""
        passed = np.zeros(self.numbers.shape, dtype=bool)
        unread, forms, which = self._forms
        if any(results := [bool(test(form)) for form in forms]):
            passed[unread] = np.array(results)[which]
        return passed

    @cached_property
    def _forms(self) -> tuple[Any, list[str], Any]:
        """Those cells, the different forms among them, and which form each has."""
        unread = np.logical_and(np.isnan(self.numbers), self.lengths).nonzero()
        if not len(unread[0]):
            return unread, [], None
        forms = form_of(self.take(unread)._written()).split("\0")[:-1]
        numbering: dict[str, int] = defaultdict(count().__next__)
        which = np.fromiter(map(numbering.__getitem__, forms), np.intp)
        return unread, list(numbering), which


def joined(texts: list[str]) -> tuple[bytes, Indices]:
    """Cells as one text, with their edges."""
    encoded = [text.strip().replace("\0", " ").encode(errors="replace") + b"\n" for text in texts]
    return b"".join(encoded), np.cumsum([-1, *map(len, encoded)])


def _strip(letters: Bytes, starts: Indices, ends: Indices) -> None:
    """Move the starts and ends past the spaces round each cell."""
    padded: Any = np.flatnonzero(np.minimum(letters[starts], letters[ends - 1]) <= ord(" "))
    while len(padded := padded[starts[padded] < ends[padded]]):
        before = IS_SPACE[letters[starts[padded]]]
        after = IS_SPACE[letters[ends[padded] - 1]]
        starts[padded] += before
        ends[padded] -= after
        padded = padded[before | after]


@dataclass
class Grid:
    cells: Cells  # rows by columns, from row 1
    widths: Indices  # how many cells each row has in the file; the rest are empty
    delimiter: str | None = None  # None for a workbook, "" for a text file of one column
    notes: list[str] = field(default_factory=list)
    merged: list[tuple[tuple[int, int], tuple[int, int]]] = field(default_factory=list)  # (top, left), (bottom, right)

    def columns(self, rows: Indices) -> list[Cells]:
        """The columns of these rows. A cell that is merged over several, as a mix is over its ages, stands in each."""
        adjacent = slice(rows[0], rows[-1] + 1) if rows[-1] - rows[0] < len(rows) else rows  # a slice copies nothing
        sources: dict[int, Indices] = defaultdict(rows.copy)  # for a column with merges, the rows to read
        for (top, left), (bottom, _) in self.merged:
            if top >= rows[0]:
                sources[left][rows.searchsorted(top) : rows.searchsorted(bottom, "right")] = top
        return [self.cells.take((sources.get(j, adjacent), j)) for j in range(self.cells.numbers.shape[1])]

    def row(self, i: int) -> list[str]:
        return [tidy(self.cells[i, j]) for j in range(self.widths[i])]


def check_size(rows: int, columns: int, cells: int = 0) -> None:
    """`cells` is for a text that is not split yet: so many were counted."""
    sizes = {"rows": rows, "columns": columns, "cells": cells or rows * columns}
    for (what, size), limit in zip(sizes.items(), (MAX_ROWS, MAX_COLUMNS, MAX_CELLS), strict=True):
        if size > limit:
            raise ValueError(f"the table has at least {size:,} {what}, and the limit is {limit:,}")
