"""Text to a grid of cells."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import chain, compress

import numpy as np

from refimpl.numerics.checks import Indices
from refimpl.tables.cells import sort_of
from refimpl.tables.grid import MAX_COLUMNS, Cells, Grid, check_size, joined

DELIMITERS = "\t;|, "  # of two that fit equally well, the earlier wins: commas and spaces also occur within numbers
NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}
SAMPLE_ROWS, SAMPLE_BYTES = 120, 50_000
LONGEST_CELL = 2**17  # as in the csv module
PIECE = 2**18  # bytes that are searched together, and fit in a processor's cache
_LAST_LINE = "\x01"  # an extra one, which a quote that is never closed swallows

Rows = list[list[str]]


def read_delimited(text: bytes, delimiter: str | None = None, decimal: str | None = None) -> Grid:
    """From UTF-8. A large text is copied only where it must be changed."""
    text = text.rstrip(b"\r\n\x1a") if b"\x1a" in text[-3:] else text
    if b"\r" in text and re.search(rb"\r(?!\n)", text):
        text = text.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if declared := re.match(rb'(?im)"?sep=(.)"?[,;\t\r]*$', text[:200]):  # Excel's hint
        text, delimiter = text[declared.end() :], delimiter or declared[1].decode()
    sample = _decoded(text[:SAMPLE_BYTES])
    if re.match(r'(?i)<(!doctype|html|\?xml|table)|%PDF|\{\s*"|\[\s*[{\[]|\{\\rtf', sample.lstrip()):
        raise ValueError("this is a web page, a document, XML or JSON; save the table as CSV or xlsx")
    delimiter = _find_delimiter(sample, decimal) if delimiter is None else NAMES.get(delimiter, delimiter)
    if len(delimiter) > 1 or delimiter in ('"', "\n", "\r"):
        raise ValueError(f"--delimiter must be one character, 'tab' or 'space', not {delimiter!r}")
    return _grid(_without_unused(text if text.endswith(b"\n") else text + b"\n", delimiter.encode()), delimiter)


def _decoded(text: bytes) -> str:
    return text.decode(errors="ignore").replace("\r\n", "\n")


def _without_unused(text: bytes, delimiter: bytes) -> bytes:
    """A spreadsheet may save all its million rows, or its 16,384 columns."""
    nothing = b"\r\n" + delimiter
    if text[-MAX_COLUMNS:].strip(nothing):
        return text
    lines = text.splitlines()[: text.rstrip(nothing).count(b"\n") + 1]
    spare = [len(line) - len(line.rstrip(nothing)) for line in lines if line.endswith(delimiter * MAX_COLUMNS)]
    unused = delimiter * min(spare, default=0)
    return b"".join(line.removesuffix(unused) + b"\n" for line in lines)


def _grid(text: bytes, delimiter: str) -> Grid:
    """The csv module splits the lines up to the last quote or wide space. After those, each delimiter ends a cell."""
    signs = '"' if text.isascii() else '"\xa0\u3000'
    last = max(text.rfind(each.encode()) for each in signs) if delimiter in "\t;|," else len(text) - 1
    parsed = text.find(b"\n", last) + 1 if last >= 0 else 0
    rows = _split_at_spaces(_decoded(text)) if delimiter == " " else _split(_decoded(text[:parsed]), delimiter)
    head, edges = joined(list(chain.from_iterable(row or [""] for row in rows)))
    text = head + text[parsed:]
    ends, widths = _cell_ends(text, len(head), delimiter or "\n")
    edges = np.concatenate([edges, *ends], dtype=np.int32)
    widths = np.append([len(row) or 1 for row in rows], widths).astype(int)
    check_size(len(widths), widths.max())
    if len(text) > LONGEST_CELL and (sizes := np.diff(edges)).max() > LONGEST_CELL:
        row = widths.cumsum().searchsorted(sizes.argmax(), "right") + 1
        raise ValueError(f"row {row} has a cell of more than the limit of {LONGEST_CELL:,} bytes")
    return Grid(Cells.cut(text, edges, widths), widths, delimiter)


def _cell_ends(text: bytes, start: int, delimiter: str) -> tuple[list[Indices], Indices]:
    """Where each cell ends, in pieces, and how many cells each line has."""
    ends, breaks, count = [], [np.array([-1])], 0
    for offset in range(start, len(text), PIECE):
        letters = np.frombuffer(text, np.uint8)[offset : offset + PIECE]
        found = ((letters == ord("\n")) | (letters == ord(delimiter))).nonzero()[0]
        ends.append(offset + found.astype(np.int32))
        breaks.append(count + (letters[found] == ord("\n")).nonzero()[0])
        check_size(1, 1, count := count + len(found))
    return ends, np.diff(np.concatenate(breaks))


def _csv_rows(text: str, delimiter: str) -> Rows:
    """Up to a cell that is too long, if there is one."""
    if delimiter == " ":
        text = "\n".join(line.strip() for line in text.replace("\t", " ").split("\n"))
    rows: Rows = []
    with suppress(csv.Error):
        rows.extend(csv.reader(io.StringIO(text), delimiter=delimiter or "\x02", skipinitialspace=True))
    return rows


def _find_delimiter(text: str, decimal: str | None) -> str:
    """Of the delimiters up to the first that fits, the one that sets the most numbers free."""
    lines = list(filter(str.strip, text.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]))
    sample, fits = "\n".join(lines), {}
    for delimiter in filter(sample.__contains__, DELIMITERS):
        fits[delimiter] = delimiter != " " and _fits(delimiter, re.sub('"[^"]*"', "", sample).split("\n"))
        if fits[delimiter]:
            break
    if list(fits.values()) == [True]:
        return delimiter
    if _is_one_column(lines, decimal):
        return ""
    return max(["", *fits], key=lambda each: (_numbers_freed(sample, each), fits.get(each, False)))


def _fits(delimiter: str, lines: list[str]) -> bool:
    """Whether most lines have it equally often. For a comma, which may be a number's, a line of names must too."""
    counts = [line.count(delimiter) for line in lines]
    usual, alike = Counter(counts).most_common(1)[0]
    rows = (line.split(delimiter) for line, count in zip(lines, counts, strict=True) if count == usual)
    return usual > 0 and 2 * alike > len(lines) and (delimiter != "," or not all(map(_count_numbers, rows)))


def _numbers_freed(text: str, delimiter: str) -> int:
    """Words have spaces too, so with those a third of the rows must be mostly numbers."""
    rows = [row for row in _csv_rows(text, delimiter) if len(row) > 1]
    return sum(map(_count_numbers, rows)) if delimiter != " " or 3 * sum(map(_has_numbers, rows)) > len(rows) else 0


def _count_numbers(cells: list[str]) -> int:
    return sum(sort_of(cell) == "number" for cell in cells)


def _is_one_column(lines: list[str], decimal: str | None) -> bool:
    """Lines such as `1,5` or `1 500` are one number each, if a single name stands above them."""
    whole = [sort_of(line) == "number" for line in lines]
    if not any(whole) or 2 * sum(whole) < len(lines) - 1:
        return False
    first = whole.index(True)
    marks = [mark for mark in ", " if any(mark in line.strip() for line in compress(lines, whole))]
    return not marks or (marks[0] not in lines[first - 1] if first else decimal == "," == marks[0])


def _split(text: str, delimiter: str) -> Rows:
    lines = text.count("\n")
    words = sum(len(line.split()) for line in text.split("\n")) if delimiter == " " else 0
    check_size(lines, 1, words or lines + text.count(delimiter or _LAST_LINE))
    rows = _csv_rows(text + _LAST_LINE, delimiter)
    if not rows or rows.pop() != [_LAST_LINE]:
        raise ValueError(f"row {len(rows) + 1} or the next opens a quote that is never closed, or has a huge cell")
    if len(rows) < lines:
        _refuse_swallowed_rows(rows, delimiter)
    return rows


def _refuse_swallowed_rows(rows: Rows, delimiter: str) -> None:
    """Two stray quotes, such as ditto marks, join the rows between them into one cell."""
    least = max(2, Counter(map(len, rows)).most_common(1)[0][0] - 1)
    for number, row in enumerate(rows, 1):
        for pieces in (cell.split(delimiter or _LAST_LINE) for cell in row if "\n" in cell):
            if len(pieces) > least and 2 * _count_numbers(pieces) >= least:
                raise ValueError(f"row {number} opens a quote that runs on into the next row; remove or close it")


def _split_at_spaces(text: str) -> Rows:
    """Aligned columns. A line of words is split into as many cells as the data have, if it can be, or not at all."""
    rows, lines = _split(text, " "), text.split("\n")
    widths = Counter(len(row) for row in rows[:SAMPLE_ROWS] if _has_numbers(row)) or Counter(map(len, rows))
    width = max(widths, key=widths.__getitem__)
    for i, row in enumerate(rows):
        comment = bool(row) and row[0].startswith(("#", "%"))
        if not row or (not comment and (len(row) == width or _has_numbers(row))):
            continue
        line = lines[i].strip()
        names = line.lstrip("#% ") if comment and _has_numbers(rows[min(i + 1, len(rows) - 1)]) else line
        tries = [re.split(gap, names) for gap in (r"\s+", r"\s{2,}|\t", r"\s+(?![(\[])")]
        fitting = [cells for cells in tries if len(cells) == width]
        if fitting and not (comment and (names == line or any(map(_has_numbers, rows[:i])))):
            rows[i] = fitting[0]
        elif not line.startswith('"'):
            rows[i] = [line]
    return rows


def _has_numbers(row: list[str]) -> bool:
    return 2 * _count_numbers(row) >= len(row) > 0 and not row[0].startswith(("#", "%"))
