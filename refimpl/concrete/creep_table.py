"""The inputs of the creep equations from a table, also in the forms of the public creep database."""

import re

import numpy as np

from refimpl.concrete.creep_limits import QUANTITIES, cement_exponent, checked
from refimpl.concrete.strength_columns import age_in, the_one
from refimpl.numerics.checks import Array
from refimpl.tables.table import Column, Table, name_rows
from refimpl.tables.units import split_unit
from refimpl.tables.vocabulary import meaning

# The vocabulary's quantities, and the symbols that mean something else outside creep.
NAMES = {"strength": "fcm", "humidity": "rh", "notional size": "h", "volume/surface": "h", "age at loading": "t0"}
NAMES |= {"sustained stress": "stress", "stress ratio": "stress_ratio", "cement type": "cement", "modulus": "E"}
NAMES |= {name: name for name in ("duration", "temperature", "cement", "creep", "compliance")}
SYMBOLS = {"h": "h", "ho": "h", "to": "t0", "t'": "t0", "alpha": "cement", "α": "cement", "j": "compliance"}
SYMBOLS |= dict.fromkeys(("stress", "sigma", "sigmac", "σ", "σc"), "stress")
SYMBOLS |= dict.fromkeys(("ksigma", "kσ"), "stress_ratio")
SEALED, STEAM = 99, 101  # the database's codes of humidity; 100 is under water
_AT_LOADING = re.compile(r"(?i)load|t_?0")
_UNDER_LOAD = re.compile(r"(?i)load|test|ambient|service|environment")


def quantity_of(column: Column) -> str:
    """Which of creep's quantities a column holds, or ""."""
    name, bare = column.name, re.sub(r"[\s_]|\(.*", "", split_unit(column.name)[0])
    timeless = re.sub(r"(?i)((age )?at )?(age of )?loading( age)?|(?<=.)t_?0", "", name)
    found = NAMES.get(meaning(timeless).quantity, "")
    if bare in SYMBOLS or found not in ("fcm", "E"):
        found = "temperature" if name == "T" else SYMBOLS.get(bare) or NAMES.get(meaning(name).quantity, "")
    if column.kind == "empty" or any(meaning(word).quantity == "curing" for word in re.split(r"[\W_]", name)):
        return ""
    if found == "cement" and not re.search("class|grade|alpha|α", bare):  # masses, or types such as ASTM's I to V
        return found * any(re.search(r"(?<!\d)[345]2[.,]5 ?[NR]|^C[SNR]$", cell.upper()) for cell in set(column.cells))
    if found in ("fcm", "E"):
        if re.search(r"f.?c[kdu]|cube|würfel|characteristic|poisson", bare):
            return ""
        return f"{found}_t0" if _AT_LOADING.search(name) else found * (age_in(name)[0] in (None, 28))
    return "load_temperature" if found == "temperature" and _UNDER_LOAD.search(name) else found


def find_quantity(table: Table, name: str, advice: str) -> Column | None:
    """The column of this quantity. Of several, one whose header has no unknown word goes first."""
    found = [column for column in table.columns if quantity_of(column) == name]
    plain = [column for column in found if meaning(column.name).whole or not meaning(column.name).quantity]
    return the_one(plain or found, name, advice)


def unusual_temperature(table: Table) -> Column | None:
    """A column that is just called temperature, if it leaves the range in which the code needs no correction."""
    low, high = QUANTITIES["temperature"].valid
    column = find_quantity(table, "temperature", "name one with --load-temperature")
    celsius = table.numbers(column.name, "°C") if column else np.empty(0)
    return column if ((celsius < low) | (celsius > high)).any() else None


def quantity_in(table: Table, name: str, column: Column, notes: list[str], gaps: bool = False) -> Array:
    """A column's values as this quantity. With `gaps`, an empty cell is NaN and no error. It adds to `notes`."""
    if name == "cement":
        filled = np.array([label != "" for label in column.labels])
        values = np.full(len(table), np.nan)
        try:
            values[filled] = cement_exponent(np.array(list(column.cells))[filled])
        except ValueError as error:
            raise ValueError(f"column {column.name!r}: {error}") from None
    else:
        values = in_its_unit(name, table, column)
        filled = ~np.isnan(values)
    if name in ("E", "E_t0") and not column.unit:
        values = np.where(
            values < QUANTITIES[name].low, 1000 * values, values
        )  # no concrete's MPa could be another's GPa
    if name == "h" and meaning(column.name).quantity == "volume/surface":
        values = 2 * values
        notes.append(f"The notional size h is twice {column.name!r}.")
    if name == "rh" and (coded := np.isin(values, (SEALED, STEAM))).any() and (STEAM in values or _is_database(table)):
        values = np.where(coded, 100, values)
        notes.append(f"A humidity of {SEALED} is taken as sealed, and {STEAM} as steam: neither has drying creep.")
    if not (gaps or filled.all()):
        raise ValueError(f"column {column.name!r} is empty in {name_rows(table.rows[~filled].tolist())}")
    if name in QUANTITIES:
        checked(name, values[filled], table.rows[filled])
    return values


def in_its_unit(name: str, table: Table, column: Column) -> Array:
    """A humidity is left as it is, so that `checked` can name a fraction."""
    unit = QUANTITIES[name].unit
    values = table.numbers(column.name, None if unit in ("", "%") else unit)
    return values / 100 if name == "stress_ratio" and column.unit == "%" else values


def _is_database(table: Table) -> bool:
    return any(meaning(c.name).quantity == "volume/surface" or quantity_of(c) == "compliance" for c in table.columns)
