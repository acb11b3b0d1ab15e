"""Trial mixes from a table as people type it. What cannot be told from the table is asked for by its option."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from refimpl.concrete.strength import BINDERS
from refimpl.concrete.strength_columns import find_strengths, holding, the_one
from refimpl.concrete.strength_trials import Trials
from refimpl.numerics.checks import Array, Mask, quoted
from refimpl.tables.roles_by_value import is_constant
from refimpl.tables.table import Column, Table, name_rows
from refimpl.tables.units import measures, split_unit
from refimpl.tables.vocabulary import meaning

RATIOS = ("water/binder", "water/cement")
AGGREGATES = ("sand", "aggregate", "coarse aggregate", "recycled aggregate")
FA = "fly ash or fine aggregate"
MAX_TESTS = 100_000  # each fold fits three models to them
HUNDRED = 1.5  # percentages that are rounded may miss 100 by this much


def read_trials(
    table: Table,
    binders: Mapping[str, str] | None = None,
    *,
    strength: Sequence[str] = (),
    age: str | None = None,
    water: str | None = None,
    blank_is_zero: bool = False,
) -> Trials:
    """The tests in a long or a wide table. Each column is found by its name unless it is given.

    Parameters
    ----------
    table : Table
        From `read_table`.
    binders : mapping, optional
        A column for each binder named, or "none". Cement may also be "rest": what the others leave of 100 %.
    strength : sequence of str
        Columns, each as COLUMN or COLUMN=DAYS.
    age, water : str, optional
        The column of ages of a long table; a column of water or of water/binder, or "none".
    blank_is_zero : bool
        Whether a blank amount of binder means none. Otherwise it must follow from the total.
    """
    strengths, ages, age_column = find_strengths(table, strength, age)
    y = np.column_stack([table.numbers(column.name) for column in strengths])
    if not np.isfinite(y).any():
        raise ValueError(f"there is no strength in {quoted(column.name for column in strengths)}")
    if (count := np.isfinite(y).sum()) > MAX_TESTS:
        raise ValueError(f"there are {count:,} strengths, and the limit is {MAX_TESTS:,}")
    tested, notes = np.isfinite(y).sum(axis=1) > 0, list[str]()
    _refuse(table, (y <= 0).any(axis=1), "a strength is not above 0; leave the cell of a missing test empty")
    _refuse(table, (np.isfinite(y) & ~(ages > 0)).any(axis=1), "the age is missing or not above 0")

    given = dict(binders or {})
    taken = [*strengths, age_column, *(table[name] for name in [*given.values(), water] if name and name in table)]
    columns = _binder_columns(table, given, taken)
    masses, relative = _masses(table, columns, tested, given.get("cement") == "rest", blank_is_zero, notes)
    names = tuple(dict.fromkeys([*BINDERS, *columns]))
    amount = np.column_stack([masses.get(name, np.zeros(len(table))) for name in names])
    water_column, ratio = _water(table, water, tested, None if relative else amount.sum(axis=1), notes)

    used = [*strengths, age_column, water_column, *columns.values()]
    others = [c for c in table.columns if c not in used and c.kind != "empty"]
    if not relative and "none" not in given.values():
        _refuse_unknown_binder(others, amount.sum(axis=1), tested)
    rows, which = np.nonzero(np.isfinite(y))
    trials = Trials.of(amount[rows], ages[rows, which], y[rows, which], None if ratio is None else ratio[rows], names)
    when = [""] * len(strengths) if age_column else [f" at {days:g} d" for days in ages[0]]
    found = [f"{name} = {column.name!r}" for name, column in {**columns, "age": age_column}.items() if column]
    found.append("strength = " + ", ".join(f"{c.name!r}{at}" for c, at in zip(strengths, when, strict=True)))
    notes.insert(0, f"Read {'; '.join(found)}.")
    if varying := [column.name for column in others if not is_constant(column)]:
        notes.append(f"The model takes no account of {quoted(varying)}.")
    headers = {binder: column.name for binder, column in columns.items()}
    return replace(trials, rows=rows, columns=headers, unit=_strength_unit(strengths, y), notes=tuple(notes))


def binder_named(name: str) -> str | None:
    """The binder that a header or a typed name means."""
    found, words = meaning(name), map(meaning, re.split(r"[\W_]", name))
    if found.quantity == FA:
        return "fly ash"
    if found.kind != "binder" or any(word.quantity in AGGREGATES and not word.abbreviated for word in words):
        return None  # such as limestone sand
    return split_unit(name)[0] if found.quantity == "pozzolan" else found.quantity


def _binder_columns(table: Table, given: dict[str, str], taken: list[Column | None]) -> dict[str, Column]:
    free = {c: binder_named(c.name) for c in table.columns if c not in taken and np.isfinite(c.numbers).any()}
    if any(binder == "fly ash" and meaning(c.name).quantity != FA for c, binder in free.items()):
        free = {c: binder for c, binder in free.items() if meaning(c.name).quantity != FA}
    columns = {}
    for binder in dict.fromkeys([*BINDERS, *filter(None, free.values()), *given]):
        option = f"--{binder.replace(' ', '-')}" if binder in BINDERS else "--binder"
        if binder not in given:
            if column := the_one([c for c in free if free[c] == binder], binder, f"name one with {option}"):
                columns[binder] = column
        elif given[binder] not in ("none", "rest"):
            columns[binder] = table[given[binder]]
    ash = columns.get("fly ash") if "fly ash" not in given else None
    if ash and meaning(ash.name).quantity == FA and not holding(table, "sand"):
        beside = columns["cement"].numbers if "cement" in columns else np.inf
        if holding(table, "coarse aggregate") or (ash.numbers > beside).all():
            raise ValueError(f"FA may be fly ash or fine aggregate; give --fly-ash {ash.name!r} or --fly-ash none")
    if len(set(columns.values())) < len(columns):
        raise ValueError("one column is named for two binders")
    if not columns:
        raise ValueError(f"none of {quoted(table.names)} is a binder; name them with --cement, --slag, --fly-ash...")
    return columns


def _masses(
    table: Table, columns: dict[str, Column], tested: Mask, rest: bool, blank_is_zero: bool, notes: list[str]
) -> tuple[dict[str, Array], bool]:
    """Each binder's amount in each row, and whether the amounts are shares and not masses."""
    raw = np.column_stack([table.numbers(column.name) for column in columns.values()])
    units = [column.unit.partition("/")[0] for column in columns.values()]
    listed = quoted(column.name for column in columns.values())
    _refuse(table, tested & (raw < 0).any(axis=1), "the amount of a binder is negative")
    if len(set(units) - {""}) > 1:
        raise ValueError(f"{listed} are in different units; if the others are % of the binder, give --cement rest")
    gaps, total = np.isnan(raw), np.nansum(raw, axis=1)
    masses = dict(zip(columns, np.nan_to_num(raw).T, strict=True))
    whole = 1 if total[tested].max() <= 1 + HUNDRED / 100 and ("%" not in units or "cement" in columns) else 100
    shares = bool((np.abs(total[tested] / whole - 1) <= HUNDRED / 100).all())
    if "cement" in columns:
        _refuse(table, tested & (gaps[:, 0] | (total == 0)), "the amount of cement is missing")
    if gaps[tested].any():
        doubtful = tested & gaps.any(axis=1) & ~_total_is_shared(total, gaps, tested) & (not blank_is_zero)
        _refuse(table, doubtful, "the amount of a binder is missing; give --blank-is-zero if a blank means none")
        notes.append("An empty amount of binder is taken as 0.")
    if "cement" not in columns:
        if not rest and (set(units) != {"%"} or total[tested].max() <= 1):
            raise ValueError(f"no column is cement; give --cement COLUMN, or --cement rest if {listed} are shares")
        _refuse(table, tested & (total > whole), f"{listed} add up to more than 100 %")
        notes.append("Cement is taken as the rest of the binder.")
        return {"cement": whole - total} | masses, True
    if "%" in units and not shares:
        advice = "name a missing binder with --binder, or give --cement rest if the others are % of the binder"
        _refuse(table, tested & (np.abs(total / whole - 1) > HUNDRED / 100), f"{listed} do not make 100 %; {advice}")
    return masses, shares


def _total_is_shared(total: Array, gaps: Mask, tested: Mask) -> Mask:
    """For each row, whether every binder that it leaves blank is stated in another row with the same total."""
    level = np.round(total / (total[tested].max() or 1), 3)
    stated = [np.isin(level, level[tested & ~gap]) for gap in gaps.T]
    return np.all(stated, axis=0)


def _water(
    table: Table, name: str | None, tested: Mask, binder: Array | None, notes: list[str]
) -> tuple[Column | None, Array | None]:
    """The column that gives the water/binder ratio, and the ratio. `binder` is the mass of binder, if it is known."""
    order = [*RATIOS, "water"] if binder is None else [RATIOS[0], "water", RATIOS[1]]
    found = next(filter(None, (holding(table, quantity) for quantity in order)), [])
    column = None if name == "none" else table[name] if name else the_one(found, "water", "name one with --water")
    if column is None:
        return None, None
    values = table.numbers(column.name)
    _refuse(table, tested & ~(values > 0), f"{column.name!r} is missing or not above 0; fill it, or give --water none")
    stated = values[tested]
    if column.unit == "%" or meaning(column.name).quantity in RATIOS or stated.max() < 2:
        notes.append(f"{column.name!r} is taken as the water/binder ratio.")
        return column, values / (100 if stated.min() > 2 else 1)
    if binder is None and (total := holding(table, "binder")):
        binder = table.numbers(total[0].name)
        _refuse(table, tested & ~(binder > 0), f"{total[0].name!r} is missing or not above 0")
    if binder is None:
        if np.ptp(stated):
            raise ValueError(
                f"{column.name!r} varies, but with binders as shares it gives no water/binder ratio; "
                "add a column 'w/b' or 'binder', or give --water none"
            )
        return column, None
    notes.append(f"The water/binder ratio comes from {column.name!r}.")
    return column, values / np.where(tested, binder, 1)


def _refuse_unknown_binder(others: list[Column], total: Array, rows: Mask) -> None:
    """A column that makes up what the known binders lack of a constant total is very likely one of them."""
    for column in others:
        filled = total[rows] + np.nan_to_num(column.numbers[rows])
        completes = np.ptp(filled) < 0.1 * np.ptp(total[rows]) > 1e-3 * filled.max()
        if completes and meaning(column.name).quantity not in AGGREGATES:
            raise ValueError(f"{column.name!r} looks like a binder; give --binder '{column.name}', or --binder none")


def _strength_unit(columns: list[Column], y: Array) -> str:
    units = {column.unit for column in columns if measures(column.unit) in ("stress", "force")}
    if len(units) > 1:
        raise ValueError(f"the strengths are in both {' and '.join(sorted(units))}; name one kind with --strength")
    return units.pop() if units else "MPa" if np.nanmax(y) < 300 else "table's unit"


def _refuse(table: Table, rows: Mask | np.bool_, fault: str) -> None:
    if rows.any():
        raise ValueError(f"{name_rows(table.rows[rows].tolist())}: {fault}")
