"""A sheet of an xlsx, xls or ods workbook to a grid of cells."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterable
from functools import partial
from itertools import chain
from typing import Any
from xml.etree import ElementTree

import numpy as np

from refimpl.numerics.checks import quoted
from refimpl.tables.cells import UNSAVED, sort_of, to_cell
from refimpl.tables.grid import MAX_CELLS, Cells, Grid, check_size
from refimpl.tables.table import category_key

XLS = b"\xd0\xcf\x11\xe0"
SIGNATURES = (b"PK\x03\x04", XLS)  # xlsx and ods are zip archives
MAX_UNPACKED_BYTES = 500_000_000
_SHEET = re.compile(r"xl/worksheets/\w+\.xml|content\.xml")
_NOTES = re.compile(r"(?i)read ?_?me|notes?|info\w*|about|cover|instructions?|legend|sources?|references?")


def read_workbook(data: bytes, sheet: str | int | None) -> Grid:
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    try:
        parts = {} if data.startswith(XLS) else _parts(data)
        is_ods = "content.xml" in parts  # the library knows no merged cells of ods
        if sheet is None:
            _refuse_far_cells(parts)
        book = CalamineWorkbook.from_filelike(_as_shown(parts) or io.BytesIO(data))
        load = partial(book.get_sheet_by_name, load_merged_cells=not is_ods)
        shown = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
        visible = [about.name for about in book.sheets_metadata if (about.typ, about.visible) == shown]
        chosen = _only_table(map(load, visible)) if sheet is None else load(_name_of(sheet, book.sheet_names))
        check_size(*(last + 1 for last in chosen.end or (0, 0)))
        rows, merged = chosen.to_python(skip_empty_area=False) or [[""]], [] if is_ods else chosen.merged_cell_ranges
    except (CalamineError, zipfile.BadZipFile, zlib.error, ElementTree.ParseError, UnicodeError) as error:
        if "limit" in str(error):  # the library's own, which is above ours
            raise ValueError(f"a sheet reaches past the limit of {MAX_CELLS:,} cells; clear its far cells") from None
        raise ValueError(f"this workbook is damaged, has a password, or is no xlsx, xls or ods ({error})") from None
    notes = [f"read sheet {chosen.name!r}"] if sheet is None and len(book.sheet_names) > 1 else []
    cells = Cells.of(chain.from_iterable(rows))
    places = np.arange(len(cells)).reshape(len(rows), -1)
    return Grid(cells.take(places), np.full(len(rows), len(rows[0])), None, notes, merged)


def _parts(data: bytes) -> dict[str, bytes]:
    """The files in an archive, unless they would exhaust memory."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(part.file_size for part in archive.infolist()) > MAX_UNPACKED_BYTES:
            raise ValueError(f"the workbook unpacks to more than the limit of {MAX_UNPACKED_BYTES // 10**6} MB")
        return {name: archive.read(name) for name in archive.namelist()}


def _as_shown(parts: dict[str, bytes]) -> io.BytesIO | None:
    """The library reads neither formats nor formulas, so it gets a copy in which `40%` and UNSAVED are text."""

    def text(template: str, cell: re.Match[bytes]) -> bytes:
        shown = re.sub(r"\.\d{3}$", r"\g<0>0", f"{float(cell['x']) * 100:.14g}")  # 1.125 could be over a thousand
        return cell.expand(template.format(f"{shown}%").encode())

    styles = ElementTree.fromstring(parts.get("xl/styles.xml", "<none/>"))
    codes = {"9": "%", "10": "%"} | {f.get("numFmtId"): f.get("formatCode", "") for f in styles.findall("*/{*}numFmt")}
    formats = [codes.get(style.get("numFmtId"), "") for style in styles.findall("{*}cellXfs/{*}xf")]
    per_cent = "|".join(str(k) for k, code in enumerate(formats) if "%" in re.sub(r'"[^"]*"|[\\_*].', "", code))
    number, formula = r"(?P<x>-?\d+\.?\d*(?:[eE][-+]?\d+)?)", "<f(?:[^>]*/>|[^>]*>[^<]*</f>)"
    as_text = r'<c \1 t="str"><v>{}</v></c>'
    edits: dict[str, Any] = {
        rf'<c (r="\w+")(?: s="\d+")?>{formula}(?:<v ?/>|<v></v>)?</c>': as_text.format(UNSAVED).encode(),
        rf'<c (r="\w+") s="(?:{per_cent})"(?: t="n")?>(?:{formula})?<v>{number}</v></c>': partial(text, as_text),
        f'"percentage" office:value="{number}"': partial(text, '"string" office:string-value="{}"'),  # ods
    }
    copy = dict(parts)
    for name in filter(_SHEET.fullmatch, parts):
        for pattern, replacement in edits.items():
            copy[name] = re.sub(pattern.encode(), replacement, copy[name])
    if copy == parts:
        return None
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, content in copy.items():
            archive.writestr(name, content)
    return io.BytesIO(packed.getvalue())


def _refuse_far_cells(parts: dict[str, bytes]) -> None:
    """The library takes 32 bytes for each cell up to the farthest value. An xlsx sheet states its extent at its top."""

    def cells_up_to(letters: bytes, row: bytes) -> int:
        return int(row) * sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))

    for name in filter(_SHEET.fullmatch, parts):
        stated = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', parts[name][:4096])
        if stated and cells_up_to(stated[1], stated[2]) > MAX_CELLS:  # empty cells with a format count in that
            for cell in re.finditer(rb'<c r="(([A-Z]+)(\d+))"[^>/]*>(?!</c>)', parts[name]):
                if cells_up_to(cell[2], cell[3]) > MAX_CELLS:
                    raise ValueError(f"cell {cell[1].decode()} is past the limit of {MAX_CELLS:,} cells; clear it")


def _name_of(sheet: str | int, names: list[str]) -> str:
    matches = [name for name in names if name == sheet or category_key(name) == category_key(str(sheet))]
    if matches and not isinstance(sheet, int):
        return str(sheet) if sheet in matches else matches[0]
    if str(sheet).isdecimal() and 1 <= int(sheet) <= len(names):
        return names[int(sheet) - 1]
    raise ValueError(f"there is no sheet {sheet!r}; the sheets, counted from 1, are {quoted(names)}")


def _only_table(candidates: Iterable[Any]) -> Any:
    """The one sheet that holds a table, not counting covers and notes beside it."""
    sheets = [sheet for sheet in candidates if sheet.start is not None]
    if len(sheets) > 1:
        ranks = list(map(_rank, sheets))
        sheets = [sheet for sheet, rank in zip(sheets, ranks, strict=True) if rank == max(ranks)]
    if len(sheets) > 1:
        raise ValueError(f"the sheets {quoted(sheet.name for sheet in sheets)} all hold data; choose one with --sheet")
    if not sheets:
        raise ValueError("no visible sheet holds anything")
    return sheets[0]


def _rank(sheet: Any) -> tuple[bool, ...]:
    """Whether a sheet has any number, is not named as notes are, and has more numbers than a cover."""
    counts = [sum(sort_of(to_cell(value)) == "number" for value in row) for row in sheet.to_python(nrows=100)]
    return any(counts), not _NOTES.fullmatch(sheet.name.strip()), max(counts) > 1 or sum(counts) > 4
