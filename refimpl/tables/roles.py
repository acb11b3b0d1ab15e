"""What each column of a table means. One step proposes it, the user may overrule it, and everything else reads it.

A header is looked up in the vocabulary. Values decide only what the header leaves open (roles_by_value.py,
repeats.py).
"""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from refimpl.numerics.checks import quoted
from refimpl.tables import roles_by_value as values
from refimpl.tables.csv_output import csv_text
from refimpl.tables.read import read_table
from refimpl.tables.table import Column, Table, category_key
from refimpl.tables.units import measures, split_unit
from refimpl.tables.vocabulary import MATERIALS, Meaning, meaning

ROLES = ("ingredient", "condition", "result", "derived", "source", "label")
INPUT_ROLES = ("ingredient", "condition")
UNSETTLED = "?"  # in place of a role; the reason is then a question
CONSTANT = "it is the same in every row"
OF_CEMENT = ("cement", "water/cement", "water/binder", "recycled aggregate")  # no other field has them
OF_CONCRETE = ("strength", "slump", "creep", "compliance", "shrinkage")  # they show what a table is about


@dataclass(frozen=True)
class Role:
    """One line of the table of roles."""

    role: str  # one of ROLES, "target" or UNSETTLED
    input: bool
    reason: str
    quantity: str = ""  # what the header names, if the role came from it

    @classmethod
    def of(cls, role: str, reason: str, quantity: str = "") -> "Role":
        return cls(role, role in INPUT_ROLES, reason, quantity)


Roles = dict[str, Role]
PLAIN = Role.of("ingredient", "a plain column")
UNKNOWN = Role.of("ingredient", "by default, as its header is not known")
SHAPES = Role.of("condition", "it holds the specimens' shapes or sizes", "shape")


def propose_roles(table: Table, targets: Sequence[Column] = (), stated: Roles | None = None) -> Roles:
    """A role for each column, in the table's order. Those that are `stated` stand, and are evidence for the others.

    >>> table = read_table({"Mix": ["A", "B"], "w/c": [0.4, 0.5], "Age": [7, 28], "Slump": [80, 120]})
    >>> [each.role for each in propose_roles(table).values()]
    ['label', 'ingredient', 'condition', 'result']
    """
    meanings = {column: _meaning(column) for column in table.columns}
    subject = _subject(meanings)
    roles = {column: role for column in table.columns if (role := _by_header(column, meanings, targets, subject))}
    unasked = propose_roles(table, targets) if stated else {}
    for name, role in (stated or {}).items():  # a role that is merely confirmed must make the same mixes
        roles[table[name]] = replace(role, quantity=unasked[name].quantity) if unasked[name].role == role.role else role
    roles |= {column: Role("target", False, "it is to be predicted") for column in targets}
    _find_totals(roles, meanings, stated or {})
    free = [column for column in table.columns if column.name not in (stated or {}) and column not in targets]
    for column in free:
        if column not in roles:
            verdict = values.by_itself(column, subject != "other")
            roles[column] = Role.of(*verdict) if verdict else UNKNOWN if subject == "mixes" else PLAIN
    if unsure := [column for column in free if _is_unsure(roles[column], meanings[column])]:
        verdicts = _by_recipes(unsure, roles, targets, subject)
        roles |= {column: Role.of(*verdict) for column, verdict in verdicts.items() if verdict}
    _choose_inputs(roles, targets)
    return {column.name: roles[column] for column in table.columns}


def _ingredients(roles: dict[Column, Role]) -> list[Column]:
    return [column for column, role in roles.items() if role.role == "ingredient"]


def _find_totals(roles: dict[Column, Role], meanings: dict[Column, Meaning], stated: Roles) -> None:
    ingredients = _ingredients(roles)
    binders = [each for each in ingredients if meanings[each].kind == "binder" or "fly ash" in roles[each].quantity]
    for column in ingredients:
        if roles[column].quantity == "binder" and column.name not in stated and values.is_total(column, binders):
            roles[column] = Role.of("derived", "it is the sum of the binders", "binder")


def _is_unsure(role: Role, named: Meaning) -> bool:
    """Whether a column is an ingredient only by default, by its unit, or by a part of its header."""
    hinted = role.role == "ingredient" and named.role == "ingredient" and (named.weak or not named.whole)
    return hinted or role in (PLAIN, UNKNOWN)


def _by_recipes(
    unsure: list[Column], roles: dict[Column, Role], targets: Sequence[Column], subject: str
) -> dict[Column, values.Verdict | None]:
    """Whether each unsure ingredient is one, by how it varies within and between the recipes. None lets it be."""
    unknown = [column for column in unsure if not roles[column].quantity]
    sure = [column for column in _ingredients(roles) if column not in unsure]
    tested_at_ages = any(role.quantity == "age" for role in roles.values())
    like_concrete = subject == "other" and (tested_at_ages or any(measures(y.unit) == "stress" for y in targets))
    recipes, apart = values.by_repeats(unsure, sure, subject == "mixes" or like_concrete)
    verdicts: dict[Column, values.Verdict | None]
    verdicts = {column: each for column, each in apart.items() if column in unknown or each[0] == UNSETTLED}
    known = [column for column in _ingredients(roles) if column not in unknown and column not in verdicts]
    if subject == "mixes" and (named := values.recipes_of(known)) is not None:
        doubts = values.in_doubt(unknown, known, named, targets)
        verdicts |= {column: values.beside_recipes(column, named, targets) or doubts.get(column) for column in unknown}
    elif subject == "mixes" or (like_concrete and recipes is not None):
        for column in unknown:
            verdict = values.by_itself(column, concrete=True) or apart.get(column)
            verdicts[column] = verdict or values.beside_recipes(column, recipes, targets)
    for column, target in product(unknown if len(unsure + sure) > 1 else (), targets):
        if values.is_multiple(column, target):
            verdicts[column] = UNSETTLED, f"it is {target.name!r} times a constant"
    return verdicts


def _choose_inputs(roles: dict[Column, Role], targets: Sequence[Column]) -> None:
    """A derived column is an input if it says something new, and a constant one is none."""
    ingredients = _ingredients(roles)
    tested = np.any([~np.isnan(column.numbers) for column in targets], axis=0) if targets else slice(None)
    for column, role in roles.items():
        if role.role == "derived" and not role.input and not values.follows_from(column, ingredients):
            roles[column] = replace(role, input=True, reason=f"{role.reason}, and the ingredients do not explain it")
        elif role.role in INPUT_ROLES and values.is_constant(column, tested):
            roles[column] = replace(role, input=False, reason=CONSTANT)


def _meaning(column: Column) -> Meaning:
    """The header above counts where a column's own says little: `Length` under `Fibre`."""
    own = meaning(column.name)
    longer = sorted((alias for alias in column.aliases if alias.endswith(f" {column.name}")), key=len)
    if longer and (own.kind in ("", "property", "qualifier") or own.quantity in ("size", "specimen")):
        return meaning(longer[0])
    return own if own.kind or not column.unit else meaning(f"{column.name} ({column.unit})")._replace(whole=False)


def _subject(meanings: dict[Column, Meaning]) -> str:
    """What a table is about: "mixes" if it holds recipes, "concrete" if it holds only tests, and otherwise "other".

    Other fields have their water, binder, slag, `Ca` and `grip strength` too, so such a word needs company.
    Every field has its `b` and `c`, so single letters make no recipe without water, an age or a slump.
    """
    materials = [each for each in meanings.values() if each.kind in MATERIALS and each.quantity != "amount"]
    words = [each for column, each in meanings.items() if not _is_letter(column) or each.quantity == "water"]
    if not any(each in materials or each.quantity in ("age", "slump") for each in words):
        materials = []
    units = Counter(measures(column.unit) for column in meanings)
    cements = [each for each in materials if each.kind == "binder" or each.quantity in OF_CEMENT]
    common = {each.quantity for each in materials} & {"binder", "water", "coarse aggregate", "superplasticizer"}
    tests = [each for each in meanings.values() if each.quantity in OF_CONCRETE]
    concrete = any(not each.weak for each in tests)
    signs = (
        cements and concrete,
        any(not each.abbreviated and (each.quantity in OF_CEMENT or tests or len(materials) > 1) for each in cements),
        common and any(each.whole and not each.weak for each in tests),
        (cements or common) and tests and len(materials) >= 3,
        (cements or {"binder", "water"} <= common) and len(materials) >= max(3, len(meanings) / 2),
        units["content"] >= 3 and units["stress"],  # in any language
    )
    return "mixes" if any(signs) else "concrete" if concrete else "other"


def _is_letter(column: Column) -> bool:
    name = split_unit(column.name)[0]
    return len(name) == 1 and name.isascii() and measures(column.unit) != "content"


def _by_header(column: Column, meanings: dict[Column, Meaning], targets: Sequence[Column], subject: str) -> Role | None:
    """None leaves the column to its values."""
    named = meanings[column]
    if column.kind == "empty":
        return Role.of("label", "it is empty")
    if twins := [target.name for target in targets if column.name.split(" #")[0] == target.name.split(" #")[0]]:
        return Role.of(UNSETTLED, f"it has the same header as the target {twins[0]!r}")
    role = Role.of(named.role, f"its header means {named.quantity}", named.quantity)
    if named.role in ("source", "label"):
        return _name(column, named, role, subject)
    if column.kind == "text" and named.role not in ("result", "derived"):
        return None
    vague = named.kind == "qualifier" or (named.quantity == "composition" and not values.has_few_levels(column))
    if not named.role or (vague and column.kind == "category"):  # `Mix type` may hold the mixes' names
        return None
    if subject == "other":
        return None if named.quantity == "age" else PLAIN
    if named.quantity == "size" and values.is_measured(column):
        return Role.of("result", "it is a specimen's size as measured", "size")
    short = len(split_unit(column.name)[0]) <= 2
    if named.quantity == "size" and (short or not named.whole):
        return None  # `S (mm)` may be a slump, and `Dramix volume` a dosage
    if short and named.role == "ingredient" and values.is_measured(column) and not values.has_few_levels(column):
        return None  # `b` may be a breadth
    letter = len(split_unit(column.name)[0]) == 1 and measures(column.unit) not in ("stress", "mass")
    if letter and named.role == "result" and all(each.quantity != "water" for each in meanings.values()):
        return None  # the recipe lacks its water, and `E` may be eau
    of_target = named.quantity in [meanings[target].quantity for target in targets]
    if of_target and column.kind == "category" and values.holds_shapes(column):
        return SHAPES
    if named.quantity == "mass" and not named.whole and (column.numbers == 0).any():
        return None  # `Weight of husks`
    if subject == "concrete" and named.role in ("result", "derived"):  # without a recipe, tests describe the material
        for target in targets:
            alike = named.quantity == meanings[target].quantity in OF_CONCRETE
            if alike or (named.quantity in ("load", "stress") and values.copies(column, target)):
                return Role.of("result", f"it is another measure of {target.name!r}", named.quantity)
        return PLAIN if column.kind != "text" else None
    return role


def _name(column: Column, named: Meaning, role: Role, subject: str) -> Role | None:
    """`Mix` and `Source` are names, but `Mach number` and `Study hours` are not, and `Specimen` may hold shapes."""
    if column.kind == "number" and not (values.is_whole(column) if subject == "other" else named.whole):
        return role if subject != "other" and values.is_whole(column) and named.quantity != "counter" else None
    if subject == "other":
        if named.quantity == "origin":
            return PLAIN
        identifies = (named.whole and not _is_letter(column)) or named.quantity in ("mix name", "remark")
        return role if identifies and (named.role == "source" or not values.has_few_levels(column)) else None
    if named.quantity == "specimen" and values.holds_shapes(column):
        return SHAPES
    return None if named.role == "label" and named.quantity != "remark" and values.holds_materials(column) else role


def read_roles(given: Any, table: Table) -> Roles:
    """The roles that a user states: a mapping, texts such as "slump=result", or a file as `roles_text` writes it."""
    if given is None:
        return {}
    if isinstance(given, Mapping):
        return {table[str(name)].name: _stated(str(name), str(role)) for name, role in given.items()}
    if isinstance(given, list | tuple):
        return {name: role for each in given for name, role in read_roles(each, table).items()}
    if isinstance(given, str) and "=" in given and not os.path.exists(given):
        return read_roles(dict([given.rsplit("=", 1)]), table)
    lines, roles = read_table(given), {}
    if "role" not in lines:  # a name such as 28 looks like the start of the data, and the rows above like a header
        lines = read_table(given, header=1)
    try:
        if "column" not in lines or "role" not in lines:
            raise ValueError("it needs the headers 'column' and 'role'")
        wanted = lines["input"].cells if "input" in lines else [""] * len(lines)
        for name, role, used in zip(lines["column"].cells, lines["role"].cells, wanted, strict=True):
            column = table[name if name in table else name.removeprefix("'")]  # as a formula's start is escaped
            if column.name in roles:
                raise ValueError(f"{column.name!r} is listed twice")
            if role.strip() not in ("", UNSETTLED):
                roles[column.name] = _stated(name, role, used)
    except ValueError as error:
        raise ValueError(f"in the table of roles: {error}") from None
    return roles


def _stated(name: str, role: str, used: str = "") -> Role:
    role, used = category_key(role).replace("target", "result"), category_key(used)
    if role not in ROLES:
        raise ValueError(f"{name!r} cannot have the role {role!r}; choose from {quoted(ROLES)}")
    if used not in ("", "yes", "no"):
        raise ValueError(f"under 'input', write yes or no or nothing for {name!r}, not {used!r}")
    named = meaning(name)
    stated = Role.of(role, "as given", named.quantity if named.role == role else "")
    return replace(stated, input=used == "yes", reason=f"as given, with input {used}") if used else stated


def roles_text(roles: Roles) -> str:
    """As CSV. `input` is filled only where it departs from the role, so that to change a role is enough."""
    lines = []
    for name, each in roles.items():
        usual = each.input == (each.role in INPUT_ROLES)
        lines.append([name, each.role, "" if usual else "yes" if each.input else "no", each.reason])
    return csv_text(["column", "role", "input", "reason"], lines)


def roles_lines(roles: Roles) -> tuple[list[str], list[list[str]]]:
    """A header and rows, for the terminal and the report."""
    rows = [[name, each.role, "yes" if each.input else "no", each.reason] for name, each in roles.items()]
    return ["column", "role", "input", "reason"], rows
