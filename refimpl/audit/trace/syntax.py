"""The text of a trace file as settings and records: a table, labelled numbers, or JSON (docs/trace-file.md)."""

import csv
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any
from unicodedata import normalize

from refimpl.audit.trace.printed import NUMBER, WORDS, Token, token

Line = tuple[int, str]
Record = dict[str, list[Token]]

VERSION = 1
REMARKS = {"remark", "remarks", "note", "notes", "comment", "comments", "message", "status", "label"}

# A spreadsheet quotes a comment, and fills its row with separators. Its errors, such as #DIV/0!, are no comments.
_COMMENT = re.compile(r'"?(?!#N/A|#[A-Z/0]+[!?])(?:#|%|!|//)+\s*(.*?)[",;\s]*')
_IDLE = re.compile(r'("?sep=.?"?|```\w*)?[,;\s]*|\|[-:| ]+', re.I)  # an empty row, Excel's hint, Markdown's rules
_SETTING = re.compile(r"(\w+)\s*[:=]\s*(.+)")
_VERSION = re.compile(r"refimpl[-_ ]trace\W*(?:v|version)?\W*([\w.]*)", re.I)
_JSON = re.compile(r"^[ \t]*(\[\s*)?\{", re.M)
_OBJECT_OR_LINE = re.compile(r'\{(?:"(?:[^"\\\n]|\\.)*+"|[^{}"])*+\}|[^\s,\[\]].*')
_LINE = re.compile(r"(?:[^\[\n]++|\[[^\[\]]*+\]|\[)++")
_INDEX = re.compile(r"(?<=[A-Za-z])[(\[] *(\d+) *[)\]]")  # x(1) and x[1]
_NOISE = re.compile(r"""(?<=nan)\(ind\)|(?:Float\d\d|Any|np\.\w+|array)?[\[\]()"']""")
_TOUCHING = re.compile(r"(?<=\d)(?=-\d*\.)")  # a minus sign that fills its Fortran field
_SEPARATOR = re.compile(r"\s*[,;=:|]\s*|\s+")
_OTHER_SEPARATOR = re.compile(r'[\d"] *[;|]|\d[ \t]+-?\d')  # than a bare comma
_SEPARATING_COMMA = re.compile(r"\[|[.,]\d[-+\w]*,-?\d|\d,-|\d,\d+\.")  # in a list, or beside another decimal mark
_QUOTED_COMMA = re.compile(r'" *([-+]?\d+),(\d[-+\w]*) *"')
_BRACKETED = re.compile(r"(?<![\w=])\(\d[\d.eE+-]*\)")
_NAME = re.compile(r"[^\W\d][\w.^%-]*")
_NUMBERED = re.compile(r"(.*?[^\W\d])_?(\d{1,9})")


def cells(text: str) -> list[str]:
    text = _TOUCHING.sub(" ", _NOISE.sub(" ", _INDEX.sub(r"\1", text)))
    return _SEPARATOR.split(text.strip())


def parse(text: str) -> tuple[list[tuple[int, Record]], dict[str, str]]:
    """Each record with its line's number, and the settings."""
    text = re.sub("\r\n?", "\n", normalize("NFKC", text)).replace("\N{MINUS SIGN}", "-")
    lines, settings, header = _sorted_lines(text)
    end = text.count("\n") + 1
    if not (lines and (records := list(_records(lines, header)))):
        raise ValueError(f"line {end}: the trace ends before its first row of numbers")
    if lines[-1][0] == end and not lines[-1][1].endswith("}"):
        _refuse_cut_number(lines)
    return records, settings


def _lines(text: str) -> Iterator[Line]:
    """A JSON object, which may stand in an array, is one line however it is laid out. So is a vector in brackets."""
    number, place = 1, 0
    for found in (_OBJECT_OR_LINE if _JSON.search(text) else _LINE).finditer(text):
        number += text.count("\n", place, found.start())
        place = found.start()
        yield number, found[0].strip().replace("\n", " ")


def _sorted_lines(whole: str) -> tuple[list[Line], dict[str, str], str]:
    """The lines that hold data, the settings in the others, and the plain comment just above the data."""
    lines: list[Line] = []
    settings: dict[str, str] = {}
    header = ""
    for number, text in _lines(whole):
        version = None if lines else _VERSION.search(text)
        if version and version[1].removesuffix(".0") != str(VERSION):
            raise ValueError(f"line {number}: this refimpl reads traces of version {VERSION}, not {version[1]!r}")
        if comment := _COMMENT.fullmatch(text):
            if setting := _SETTING.fullmatch(comment[1]):
                settings[setting[1].lower()] = setting[2]
            elif not lines and not version:
                header = comment[1]
        elif version or (not lines and text.startswith("{") and '"problem"' in text):
            settings |= _json_settings(number, text)
        elif not _IDLE.fullmatch(text):
            lines.append((number, text))
    return lines, settings, header


def _json_settings(number: int, text: str) -> dict[str, str]:
    try:
        return {name.lower(): str(value) for name, value in json.loads(text).items() if not _VERSION.match(name)}
    except (ValueError, AttributeError, RecursionError):
        raise ValueError(
            f"line {number}: the version and settings belong in comments, or in one complete JSON object"
        ) from None


def _refuse_cut_number(lines: list[Line]) -> None:
    """A last line without its line break may end in half a number, which would pass for another number."""
    endings = (cells(text)[-1].lower().partition(".")[2] for _, text in lines[-4:])
    *earlier, last = (re.sub(r"\d", "0", ending).replace("-", "+") for ending in endings)
    forms = [form for form in earlier if form]
    cut = forms and all(form.startswith(last) and form != last for form in forms)
    if cut and (len(set(forms)) == 1 < len(forms) or "e" in forms[-1] or "d" in forms[-1]):
        raise ValueError(f"line {lines[-1][0]} seems cut off in its last number; if it is whole, end it with a newline")


def _records(lines: list[Line], last_comment: str) -> Iterator[tuple[int, Record]]:
    """The first line decides the form."""
    if lines[0][1].startswith("{"):
        return ((number, _json(number, text)) for number, text in lines)
    lines = _plain_numbers(_without_remarks(lines))
    start, text = lines[0]
    first = cells(text)
    if not any(map(NUMBER.fullmatch, first)) and not text.endswith("="):
        return _table(start, first, lines[1:])
    if _starts_with_name(text):
        return _labelled_rows(lines)
    names = [cell for cell in cells(last_comment) if cell]  # as savetxt writes a header
    is_header = 0 < len(names) <= len(first) and all(map(_NAME.fullmatch, names))
    return _table(start - 1, names if is_header else ["x"], lines)


def _plain_numbers(lines: list[Line]) -> list[Line]:
    """A comma between digits is the decimal mark if something else separates the numbers, or if quotes hold one."""
    whole = "\n".join(text for _, text in lines)
    if (found := _BRACKETED.search(whole)) and not re.search(r"(?<!\w)-[.\d]", whole):
        number = lines[whole.count("\n", 0, found.start())][0]
        raise ValueError(f"line {number}: {found[0]} may be an accountant's negative; write a sign, or no brackets")
    if _QUOTED_COMMA.search(whole) and not re.search(r"\.\d", whole):
        return [(number, _QUOTED_COMMA.sub(r"\1.\2", text)) for number, text in lines]
    if _SEPARATING_COMMA.search(whole) or not _OTHER_SEPARATOR.search(whole):
        return lines
    return [(number, re.sub(r"(?<=\d),(?=\d)", ".", text)) for number, text in lines]


def _without_remarks(lines: list[Line]) -> list[Line]:
    """A table's columns of free text are dropped, by their names. In the last column, the text may hold separators."""
    if not any(name.lower() in REMARKS for name in cells(lines[0][1])):
        return lines
    mark = next((each for each in ";\t|," if each in lines[0][1]), " ")
    rows = [next(csv.reader([text], delimiter=mark, skipinitialspace=True)) for _, text in lines]
    dropped = [j for j, name in enumerate(rows[0]) if name.strip().lower() in REMARKS]
    end = dropped[-1] if dropped[-1:] == [len(rows[0]) - 1] else None
    rows = [[f'"{cell}"' if mark in cell else cell for cell in row] for row in rows]
    kept = [mark.join(cell for j, cell in enumerate(row[:end]) if j not in dropped) for row in rows]
    return [(number, text) for (number, _), text in zip(lines, kept, strict=True) if text.strip(mark)]


def _starts_with_name(text: str) -> bool:
    first = next(filter(None, cells(text)), "")
    return bool(_NAME.fullmatch(first)) and first.lower() not in ("nan", "inf")


def _labelled_rows(lines: list[Line]) -> Iterator[tuple[int, Record]]:
    """A row may take several lines, as when Octave displays it. Bare numbers go on; a repeated name starts anew."""
    starts = [k for k, (_, text) in enumerate(lines) if _starts_with_name(text)]
    number, row = lines[0][0], Record()
    for start, end in pairwise([*starts, len(lines)]):
        record = _labelled(lines[start][0], " ".join(text for _, text in lines[start:end]))
        if row.keys() & record.keys():
            yield number, _joined(row)
            number, row = lines[start][0], {}
        row |= record
    yield number, _joined(row)


def _table(start: int, header: list[str], lines: list[Line]) -> Iterator[tuple[int, Record]]:
    """The last name takes all the numbers that are left over. Columns before the first name are ignored."""
    unnamed = next((j for j, name in enumerate(header) if name), 0)
    header = list(filter(None, header))
    if bad := [name for name in header if not _NAME.fullmatch(name)] or ([] if header else [""]):
        raise ValueError(f"line {start}: {bad[0][:40]!r} is not a column's name")
    names = [name.lower() for name in header]
    if len(set(names)) < len(names):
        raise ValueError(f"line {start}: the column {max(names, key=names.count)!r} appears twice")
    groups, width = _vectors(names, names), 0
    for number, text in lines:
        row = cells(text)[unnamed:] or [""]
        if not row[-1] and len(row) > (width or len(names)):  # a separator after every number
            row.pop()
        if len(row) != (width := width or max(len(row), len(names))):
            raise ValueError(
                f"line {number} has {len(row)} values where {width} are expected; if it is a remark, start it with #"
            )
        if len(row) > len(names) and names[-1] not in groups:
            raise ValueError(f"line {number} has {len(row)} values, but the header names {len(names)} columns")
        values = {name: [_number(cell, number, name)] for name, cell in zip(names, row, strict=False)}
        values[names[-1]] += [_number(cell, number, names[-1]) for cell in row[len(names) :]]
        yield number, {name: [each for part in parts for each in values[part]] for name, parts in groups.items()}


def _labelled(number: int, text: str) -> Record:
    """Each name is followed by its numbers."""
    record: Record = {}
    name = ""
    for cell in filter(None, cells(text)):
        is_value = cell.lower() in WORDS and name and not (len(cell) == 1 and record[name])  # f names a cost
        if _NAME.fullmatch(cell) and not is_value:
            record[name := cell.lower()] = []
        else:
            record[name].append(_number(cell, number, name))
    if empty := [name for name, values in record.items() if not values]:
        raise ValueError(f"line {number}: {empty[0][:40]!r} has no value; if this is a remark, start it with #")
    return record


def _json(number: int, text: str) -> Record:
    """Numbers become strings first, which keeps their digits and admits forms that JSON does not have."""
    quoted = re.sub(r'"(?:[^"\\]|\\.)*"?|([-+.\w]+)', lambda m: f'"{m[1]}"' if m[1] else m[0], text)
    try:
        fields = json.loads(re.sub(r",\s*(?=[]}]|$)", "", quoted))
        if not isinstance(fields, dict):
            raise ValueError(f"line {number} is not a JSON object")
        record = {
            name.lower(): [_number(cell, number, name) for cell in _flat(cells)]
            for name, cells in fields.items()
            if name.lower() not in REMARKS
        }
    except (json.JSONDecodeError, RecursionError) as error:
        raise ValueError(f"line {number} is not complete JSON: {getattr(error, 'msg', 'too deep')}") from None
    return _joined({name: values for name, values in record.items() if values})


def _flat(value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _flat(item)
    else:
        yield str(value)


def _number(cell: str, line: int, name: str) -> Token:
    if (found := token(cell)) is None:
        hint = "widen its format" if "**" in cell else "start any title or remark with #"
        raise ValueError(f"line {line}, field {name[:40]!r}: {cell[:40]!r} is not a number; {hint}")
    return found


def _joined(record: Record) -> Record:
    groups = _vectors(list(record), [name for name, values in record.items() if len(values) == 1])
    return {name: [each for part in parts for each in record[part]] for name, parts in groups.items()}


def _vectors(names: list[str], scalars: list[str]) -> dict[str, list[str]]:
    """Each field's parts: x1, x2, ... make the vector x. A lone r2 or a20 is a name of its own."""
    stems = defaultdict(list)
    for match in filter(None, map(_NUMBERED.fullmatch, scalars)):
        stems[match[1]].append((int(match[2]), match[0]))
    joined = {
        stem: [name for _, name in sorted(parts)]
        for stem, parts in stems.items()
        if min(parts)[0] <= 1 and stem not in names
    }
    taken = {name for parts in joined.values() for name in parts}
    return {name: [name] for name in names if name not in taken} | joined
