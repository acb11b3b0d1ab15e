"""One cell: is it a number, a word or a gap, and which number?"""

import re
from collections.abc import Sequence
from datetime import datetime
from math import isfinite, isinf
from typing import Any, Literal
from unicodedata import normalize

Cell = str | float  # a workbook or an array stores numbers, which need no parsing

# Written for "no value" in any column; the second set, only among numbers.
GAPS = {"", "-", "--", "---", "–", "—", "——", "−", "?", ".", "/", "n/a", "na", "n.a.", "n.a", "nan", "null", "<na>"}
NUMBER_GAPS = {"nd", "n.d.", "n.d", "n/d", "nt", "n.t.", "nr", "n.r.", "k.a.", "missing", "..", "...", "…", "\\"}
NUMBER_GAPS |= {"not tested", "not measured", "not available", "not reported", "no data"}
_ERROR = re.compile(r"#(n/a|nv|n/d|[¡¿]?[^\W\d][\w/]+[!?])|err:\d+")  # a spreadsheet's, in any language

UNSAVED = "=(no saved value)"  # stands for a workbook's formula that was never worked out

_PLAIN_FORMS = str.maketrans({"−": "-", "–": "-", "‐": "-", "’": "'"} | dict.fromkeys("\u200b\u200e\u200f\ufeff"))
_TWOS = str.maketrans("13456789", "2" * 8)
_SUPERSCRIPT = re.compile(r"\d[⁰¹²³⁴-⁹]")  # 10³ is not 103
_SIMPLE = re.compile(r"-?[0-9]+(?:[.,][0-9]+)?")  # most cells, which need no closer look
_NUMBER = re.compile(
    r"'?(?P<sign>[-+]?) ?(?P<currency>[$€£¥₹]?) ?(?P<digits>\d(?:[\d.,' ]*\d)?\.?|[.,]\d+)"
    r"(?:[eEdD](?P<exponent>[-+]?\d+))?"
    r"(?: ?(?:±|\+/-) ?\d[\d.,]*)?"
    r" ?(?P<unit>[%‰$€£¥₹]|°? ?[^\W\d_]{1,8}[23]?(?:/[^\W\d_]{1,4}[23]?)?)?"
)
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}(?P<s>[{other}' ])(\d{{2,3}}(?P=s))*\d{{3}})(?:[{mark}](\d*))?")
    for mark, other in (".,", ",.")
}
_MONTH = r"(?i:[a-z]{3}|(jan|feb|apr|jun|jul|aug|sep|o[ck]t|nov|de[cz])[a-z]+|march|märz)\.?"
DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?([-/.]\d\d?[-/.]|\.?[- ]{_MONTH}[- ])\d{{2,4}})([ T]\d.*)?"
    r"|\d\d?:\d\d(:[\d.,]+)?"
)


def plain(text: str) -> str:
    """Without outer spaces and invisible marks, and with ASCII's digits, spaces and minus."""
    return text.strip() if text.isascii() else normalize("NFKC", text).translate(_PLAIN_FORMS).strip()


def is_gap(text: str, among_numbers: bool = True) -> bool:
    word = plain(text).lower()
    return word in GAPS or (among_numbers and word in NUMBER_GAPS) or (bool(_ERROR.fullmatch(word)))


def quantity(text: str, mark: str) -> tuple[float, str] | None:
    """The finite number in a cell that has this decimal mark, and the unit that follows it.

    >>> quantity("1.234,5 kg", ","), quantity("12.5%", "."), quantity("1,5", ".")
    ((1234.5, 'kg'), (12.5, '%'), None)
    """
    if text[:1].isalpha():
        return None
    parts = _NUMBER.fullmatch(plain(text[2:-1] if text.startswith('="') else text))  # ="007" keeps zeros in Excel
    if not parts or _SUPERSCRIPT.search(text) or not (digits := _DIGITS[mark].fullmatch(parts["digits"])):
        return None
    unit = parts["unit"] or parts["currency"]
    if unit == "%" and re.search(r"±|\+/-", text):  # 30 ± 5 % may be 30 % or just 30
        return None
    whole = digits[1].replace(digits["s"], "") if digits["s"] else digits[1]
    exponent = int((parts["exponent"] or "0")[:9])
    value = float(f"{parts['sign']}{whole}.{digits[4] or 0}e{exponent}")
    return (value, unit) if isfinite(value) else None


def sort_of(cell: Cell) -> Literal["number", "word", "gap"]:
    """A first look, before the decimal mark is known. A number with a unit, such as `28 d`, is a word here."""
    if not isinstance(cell, str) or _SIMPLE.fullmatch(cell):
        return "number"
    if is_gap(cell):
        return "gap"
    found = quantity(cell, ".") or quantity(cell, ",")
    return "number" if found and found[1] in "%$€£¥₹" else "word"


def spell(cell: Cell) -> str:
    """A cell as text: a stored number in the fewest digits that keep its value."""
    if isinstance(cell, str):
        return cell
    return repr(float(cell)).removesuffix(".0") if cell == cell else ""


def tidy(text: str) -> str:
    """A cell as a name or a label: on one line, with single spaces."""
    return " ".join(text.replace("\ufeff", "").replace("\u200b", "").split())


def shape(label: str) -> str:
    """What M1 and M25 share, or A and B."""
    return "A" if len(label) == 1 and label.isalpha() else re.sub(r"[\d.,]+", "9", label.casefold())


def is_setting(texts: Sequence[str]) -> bool:
    """Whether a row is like `Temperature:, 23`."""
    return any(text.endswith((":", "=")) for text in list(filter(None, texts))[:-1] if text.strip("-:="))


def form_of(text: str) -> str:
    """With 2 for every digit but 0. A number stays a number, a gap a gap, and m2 a unit."""
    return text.translate(_TWOS)


def to_cell(value: Any) -> Cell:
    """Any Python value as a cell. A date or a truth value is text, as in a CSV file."""
    if isinstance(value, str) or (type(value) is float and not isinf(value)):
        return value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int) and abs(value) > 2**53:  # a serial number, whose digits a float would lose
        return str(value)
    if value is None or re.fullmatch("NaT|<NA>|nan", str(value)):
        return ""
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return float(value) if hasattr(value, "as_integer_ratio") and isfinite(value) else str(value)
