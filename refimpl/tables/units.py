"""The one vocabulary of units: how each is spelt, how a header states one, and exact conversion."""

import re
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, TypeVar
from unicodedata import normalize

from refimpl.numerics.checks import Array

Numbers = TypeVar("Numbers", float, Array)

# The ages in days at which concrete is usually tested: whole days, weeks, months of 30 days, and a year.
TEST_AGES = (1, 2, 3, 4, 5, 7, 10, 14, 21, 28, 42, 56, 60, 90, 91, 100, 112, 120, 150, 180, 270, 360, 365)


class Unit(NamedTuple):
    measures: str  # units that measure the same thing convert into one another
    size: Fraction | int
    spelling: str  # a pattern for the lower-case text


_PSI = Fraction("4.4482216152605") / Fraction("25.4") ** 2  # MPa: a pound-force in N over a square inch in mm²
_PER_M3 = r"[/_ ·.]*(per|in a)?[_ ]*(m[-−^]*3|cum)"
UNITS = {
    "%": Unit("share", 1, r"((wt|mass|vol|m|ma)[-. ]*)?%|pct|per ?cent(age)?"),
    "‰": Unit("share", Fraction(1, 10), "‰"),
    "seconds": Unit("time", Fraction(1, 86400), "seconds?|secs?|s"),
    "minutes": Unit("time", Fraction(1, 1440), "minut[eo][sn]?|mins?|分钟"),
    "hours": Unit("time", Fraction(1, 24), "hours?|hrs?|h|stunden?|heures?|horas?|小时|ч"),
    "days": Unit("time", 1, "days?|d|tag(en?)?|jours?|j|d[ií]as?|天|сут(ок|ки)?"),
    "weeks": Unit("time", 7, "weeks?|wks?|wochen?|semaines?|semanas?|周"),
    "months": Unit("time", Fraction(365, 12), "months?|mos?|mths?|monat(en?)?|mois|m[eê]s(es)?|个月"),
    "years": Unit("time", 365, "years?|yrs?|y|a|jahr(en?)?|ans?|a[ñn]os?|年"),
    "MPa": Unit("stress", 1, r"mpa|мпа|n[ /_]*mm[-^]?2"),
    "GPa": Unit("stress", 1000, r"gpa|kn[ /_]*mm[-^]?2"),
    "kPa": Unit("stress", Fraction(1, 1000), "kpa"),
    "Pa": Unit("stress", Fraction(1, 10**6), "pa"),
    "psi": Unit("stress", _PSI, "psi"),
    "ksi": Unit("stress", 1000 * _PSI, "ksi"),
    "kg/cm²": Unit("stress", Fraction("0.0980665"), r"kgf? ?/ ?cm\^?2"),
    "kN": Unit("force", 1, "kn|кн"),
    "mm": Unit("length", 1, "mm|мм"),
    "cm": Unit("length", 10, "cm|см"),
    "m": Unit("length", 1000, "m"),
    "inches": Unit("length", Fraction("25.4"), r"inch(es)?|in\.?"),
    "ft": Unit("length", Fraction("304.8"), "ft|feet"),
    "kg/m³": Unit("content", 1, f"kg{_PER_M3}|кг/м3"),
    "lb/yd³": Unit("content", Fraction("0.45359237") / Fraction("0.9144") ** 3, r"lbs?[/_ ]*(yd\^?3|cy)|pcy"),
    "l/m³": Unit("volume content", 1, f"(l|lit(re|er)s?){_PER_M3}"),
    "kg": Unit("mass", 1, "kg|кг"),
    "g": Unit("mass", Fraction(1, 1000), "g"),
    "lb": Unit("mass", Fraction("0.45359237"), "lbs?"),
    "litres": Unit("volume", 1, "lit(re|er)s?|l"),
    "°C": Unit("Celsius", 1, r"(°|o|deg(rees?)?)[ _]?c|celsius"),
    "°F": Unit("Fahrenheit", 1, r"(°|deg(rees?)?)[ _]?f|fahrenheit"),
}

_ANY = "|".join(unit.spelling for unit in UNITS.values())
_BRACKETS = re.compile(r"[(\[]([^()\[\]]*)[)\]]")
_WITHIN = re.compile(rf"(?:^|[,;] ?|\bin )({_ANY})(?:$|[,;]| (?:of|by|mixture)\b)")  # (MPa, cube), (% of binder)
_AT_END = re.compile(rf"(?<=[^\s_,/])(?:[\s_,/]+(?:in[\s_]+)?|(?=[%°]))({_ANY})$")
_SYMBOL = rf"({_ANY}|[kmgcdμun]?([gmlnsjvawk]|hz)|t|bar|lbf|yd|[cf]|(micro|[μu])?(strain|ε)|ratio|ppm|[$€£])(\^?-?\d)?"
_OTHER = re.compile(rf"%.*|kg ?/.*|(1/)?{_SYMBOL}([/·*. ]{_SYMBOL}){{0,3}}")
_TIMED = re.compile(r"age|alter|edad|idade|âge|龄期|time|zeit|dur|period|curing|^d?t\d?\b|^t\d?_")
_AGE_AT_END = re.compile(r"(?<![^\W_])(?<!t_)\d+$|[a-su-z]\d+$")  # fc 28, fc28; but t0 is a name


def _lower(text: str) -> str:
    return " ".join(normalize("NFKC", text).casefold().split())


@lru_cache(maxsize=1024)
def unit_named(text: str) -> str:
    """The vocabulary's name for a unit. One that it does not know stays as written.

    >>> unit_named("N/mm²"), unit_named("Tage"), unit_named("kWh")
    ('MPa', 'days', 'kWh')
    """
    lower = _lower(text)
    symbol = len(text) == 1 and text in "AJS"  # ampere, joule, siemens
    return next((name for name, unit in UNITS.items() if re.fullmatch(unit.spelling, lower) and not symbol), text)


def is_unit(text: str) -> bool:
    """Whether a cell of a header is a unit, in the vocabulary or not."""
    return unit_named(text) in UNITS or bool(_OTHER.fullmatch(_lower(text)))


def measures(unit: str) -> str:
    """What a unit measures, such as "time" or "stress". An unknown unit is a kind of its own."""
    return UNITS[unit].measures if unit in UNITS else _lower(unit).replace(" ", "").removesuffix("s") or unit


@lru_cache(maxsize=4096)
def split_unit(header: str) -> tuple[str, str]:
    """A header in lower case without the unit that it states, and that unit or "".

    >>> split_unit("Fly Ash (kg/m³)"), split_unit("t0_hours"), split_unit("RH%"), split_unit("fc 28 d")
    (('fly ash', 'kg/m³'), ('t0', 'hours'), ('rh', '%'), ('fc 28 d', ''))
    """
    text = re.sub(r" #\d+$", "", _lower(header))
    for bracket in reversed(list(_BRACKETS.finditer(text))):
        name = f"{text[: bracket.start()]} {text[bracket.end() :]}"
        if (found := _WITHIN.search(bracket[1].strip())) and _is_unit_of(name, found[1], bracketed=True):
            remark = "" if found[1] == bracket[1].strip() else f"({bracket[1].replace(found[0], ' ', 1).strip()})"
            return " ".join(f"{name} {remark}".split()).strip("/,_ "), unit_named(found[1])
    if (found := _AT_END.search(text)) and _is_unit_of(text[: found.start()], found[1], bracketed=False):
        return text[: found.start()], unit_named(found[1])
    return text, ""


def _is_unit_of(name: str, spelling: str, bracketed: bool) -> bool:
    """Short spellings are also symbols: `Sand (S)`, `a/d`, `size_min` and `w/cm` state no unit."""
    unit = unit_named(spelling)
    if measures(unit) == "time":
        if not bracketed and _AGE_AT_END.search(name):  # the age of a result, as in `fc 28 days`
            return False
        return bool(_TIMED.search(name)) or (len(spelling) > 1 and (bracketed or spelling != "min"))
    return bracketed or not (spelling in ("l", "in") or (spelling in ("m", "cm", "g") and name in ("w", "f", "fc")))


def with_unit(name: str, unit: str) -> str:
    """A name to show, with its unit once."""
    return f"{name} ({unit})" if unit and split_unit(name)[1] != unit_named(unit) else name


def convert(values: Numbers, unit: str, into: str) -> Numbers:
    """Values in another unit of the same kind. A year has 365 days, and a month is a twelfth of that."""
    if unit == into or into not in UNITS:
        return values
    ratio = Fraction(UNITS[unit].size) / UNITS[into].size
    return values * float(ratio.numerator) / float(ratio.denominator)  # 24 h is exactly 1 day
