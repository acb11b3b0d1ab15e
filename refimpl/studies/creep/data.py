"""The creep study's table: the user's, or one simulated from known coefficients."""

import re
from dataclasses import dataclass, replace
from warnings import catch_warnings

import numpy as np

from refimpl.concrete import creep as equations
from refimpl.concrete.creep import Creep, calibrated_creep, creep_coefficient
from refimpl.concrete.creep_table import find_quantity, quantity_in, quantity_of, unusual_temperature
from refimpl.concrete.strength_columns import the_one
from refimpl.fitting.dataset import Dataset
from refimpl.numerics.checks import Array, Indices, quoted
from refimpl.studies.mixes import refuse_long
from refimpl.studies.study import Request
from refimpl.tables.read import read_table
from refimpl.tables.table import Column, Table, name_rows
from refimpl.tables.vocabulary import meaning

TRUE_XI = (1.3, 0.4)  # unlike the paper's pair, so that finding them again cannot pass for a reproduction
TEST_SCATTER, STUDY_SCATTER = 0.10, 0.05  # of the simulated coefficient's logarithm
ASSUMED = {"h": 75.0, "duration": 100.0}  # the paper's, in mm and days, where the table has no such column
LARGEST_COEFFICIENT = 30  # the code itself stays under 10
LEAST_ROWS = 20
MAX_INPUTS = 60  # the correlation matrix shows them all


@dataclass(frozen=True, eq=False)
class CreepData:
    names: tuple[str, ...]  # of the inputs
    target: str
    X: Array
    y: Array
    rows: Indices  # in the file
    groups: Indices
    grouped_by: str  # the column of studies in quotes, or "" if repeated mixes are the groups
    code: Creep | None  # None if the table lacks one of the code's inputs
    notes: tuple[str, ...]


def simulate(seed: int | np.random.Generator = 0) -> Table:
    """Six simulated studies of ten tests, with the paper's six inputs. The scatter has a mean of 1."""
    rng, study = np.random.default_rng(seed), np.repeat(np.arange(6), 10)
    ratio = rng.uniform(0.16, 0.23, 6)[study] + rng.normal(0, 0.01, 60)
    t0 = rng.choice([2, 3, 7, 14, 28, 60], 60)
    fcm = (260 - 550 * ratio) * np.exp(0.15 * (1 - np.sqrt(28 / t0))) * rng.lognormal(0, 0.04, 60)
    rh = np.clip(rng.permutation([45, 50, 60, 65, 75, 90])[study] + rng.choice([-5, 0, 5], 60), 40, 100)
    code = assumed_creep(fcm, rh, t0)
    noise = rng.normal(0, TEST_SCATTER, 60) + rng.normal(0, STUDY_SCATTER, 6)[study]
    phi = calibrated_creep(code.basic, code.drying, TRUE_XI) * np.exp(noise - (TEST_SCATTER**2 + STUDY_SCATTER**2) / 2)
    columns = {"study": study + 1, "w/b": ratio, "fcm (MPa)": fcm, "E (GPa)": 9 * np.cbrt(fcm) + rng.normal(0, 1.5, 60)}
    columns |= {"RH (%)": rh, "T (°C)": rng.choice([20, 23, 25], 60), "t0 (days)": t0, "creep coefficient": phi}
    return read_table(columns)


def assumed_creep(fcm: Array, rh: Array, t0: Array) -> Creep:
    with catch_warnings(action="ignore"):  # UHPC is stronger than the code's range
        return creep_coefficient(fcm, rh, t0=t0, **ASSUMED)


def creep_data(table: Table, request: Request) -> CreepData:
    if request.target and len(request.target) > 1:
        raise ValueError("the creep study has one --target")
    refuse_long(len(table))
    measured = table[request.target[0]] if request.target else _target(table)
    case, notes = _code_inputs(table)
    if quantity_of(measured) == "compliance":
        table, measured = _with_coefficient(table, measured, case, notes)
    data, grouped_by = _prepared(table, measured, request)
    for v in data.inputs:
        if v.categories and request.inputs:
            raise ValueError(f"{v.name!r} holds words, and this study takes only numbers as inputs")
    names = tuple(v.name for v in data.inputs if not v.categories)
    if not 1 <= len(names) <= MAX_INPUTS:
        raise ValueError(f"the study takes 1 to {MAX_INPUTS} inputs of numbers, not {len(names)}; use --inputs")

    X, case = data.X[:, ~data.categorical], {name: x[np.isin(table.rows, data.rows)] for name, x in case.items()}
    complete = np.isfinite(np.column_stack([X, *case.values()])).all(axis=1)
    X, y, rows = X[complete], data.Y[complete, 0], data.rows[complete]
    if len(rows) < len(table):
        notes.append(f"Left out for a missing value: {name_rows(np.setdiff1d(table.rows, rows).tolist())}.")
    if len(rows) < LEAST_ROWS:
        raise ValueError(f"the study needs {LEAST_ROWS} complete rows and has {len(rows)}; try fewer --inputs")
    if (y <= 0).any():
        raise ValueError(f"{name_rows(rows[y <= 0].tolist())}: {measured.name!r} is not above 0")
    if case and y.max() > LARGEST_COEFFICIENT:
        raise ValueError(f"{measured.name!r} is too large for a creep coefficient; call it J if it is a compliance")
    groups = np.unique(data.groups[complete], return_inverse=True)[1]
    if groups.max() < 2:
        raise ValueError(f"leaving groups out needs 3 of them, not {groups.max() + 1}; name others with --group")

    with catch_warnings(record=True, action="always") as caught:
        code = creep_coefficient(**{name: x[complete] for name, x in case.items()}) if case else None
    notes += [f"{warning.message}." for warning in caught or ()]
    left_out = data.left_out | {v.name: "it holds words" for v in data.inputs if v.categories}
    notes += [f"Not an input, as {reason}: {name!r}." for name, reason in left_out.items() if not request.inputs]
    return CreepData(names, measured.name, X, y, rows, groups, grouped_by, code, tuple(notes))


def _prepared(table: Table, measured: Column, request: Request) -> tuple[Dataset, str]:
    """The table as `fit` takes it, and what groups its rows. Here a strength and a modulus are inputs, not results."""
    studies = [c for c in table.columns if meaning(c.name).quantity == "source" and c.kind != "empty"]
    group = request.group
    if not (group or request.source) and (study := the_one(studies, "the study", "name it with --group")):
        group = study.name
    properties = [c for c in table.columns if quantity_of(c) in ("fcm", "fcm_t0", "E", "E_t0")]
    roles = {c.name: "ingredient" for c in properties if c.name not in (measured.name, group)}
    data = replace(request, target=[measured.name], group=group, roles=[roles, request.roles]).prepare(table)
    if data.unit not in ("groups", "sources"):
        return data, ""
    return data, repr(table[group].name) if group and group in table else "their source"


def _target(table: Table) -> Column:
    found = [c for c in table.columns if quantity_of(c) == "creep" and not re.search("(?i)strain|specific", c.name)]
    advice = "name it with --target"
    if column := the_one(found, "the target", advice) or find_quantity(table, "compliance", advice):
        return column
    raise ValueError(f"none of {quoted(table.names)} is the creep coefficient or the compliance; {advice}")


def _code_inputs(table: Table) -> tuple[dict[str, Array], list[str]]:
    """The arguments of `creep_coefficient`, or none of them, and what was found or assumed."""
    names = ("fcm", "rh", "t0", "h", "duration", "cement", "stress_ratio", "load_temperature")
    columns = {name: find_quantity(table, name, f"rename all but {name}") for name in names}
    columns["fcm"] = columns["fcm"] or find_quantity(table, "fcm_t0", "rename all but one")  # as the paper does
    columns["load_temperature"] = columns["load_temperature"] or unusual_temperature(table)
    found = {name: column for name, column in columns.items() if column}
    if lacking := [name for name in names[:3] if name not in found]:
        return {}, [f"The Model Code is left out, as no column is named {' or '.join(lacking)}."]
    case = {name: np.full(len(table), value) for name, value in ASSUMED.items() if name not in found}
    notes = [f"The Model Code takes {'; '.join(f'{name} = {column.name!r}' for name, column in found.items())}."]
    for name in case:
        what = "the notional size h or V/S, so {:g} mm" if name == "h" else "the time under load, so {:g} days"
        notes.append(f"No column gives {what.format(ASSUMED[name])} is assumed, as in the paper.")
    return case | {name: quantity_in(table, name, c, notes, gaps=True) for name, c in found.items()}, notes


def _with_coefficient(table: Table, J: Column, case: dict[str, Array], notes: list[str]) -> tuple[Table, Column]:
    """The table with the creep coefficient in the place of the compliance. A modulus that it lacks is the code's."""
    if not case:
        raise ValueError(f"converting the compliance {J.name!r} takes columns of strength, humidity and loading age")
    growth = np.sqrt(equations.strength_development(case["t0"], case["fcm"], case.get("cement", 0)))
    columns = [find_quantity(table, name, "rename all but one") for name in ("E", "E_t0")]
    E, E_t0 = (quantity_in(table, "E", c, notes, gaps=True) if c else np.full(len(table), np.nan) for c in columns)
    E = np.where(np.isnan(E), E_t0 / growth, E)
    estimated = np.isnan(E)
    E = np.where(estimated, equations.elastic_modulus(case["fcm"]), E)
    E_t0 = np.where(np.isnan(E_t0), E * growth, E_t0)
    phi = equations.coefficient_from_compliance(1e-6 * quantity_in(table, "compliance", J, notes, gaps=True), E_t0, E)
    given = [f"{what} = {c.name!r}" for what, c in zip(("E at 28 days", "E(t0)"), columns, strict=True) if c]
    notes.append("; ".join([f"The compliance {J.name!r} becomes the coefficient E (J - 1 / E(t0))", *given]) + ".")
    if estimated.any():
        notes.append(f"No modulus is given in {estimated.sum()} rows, so it is the Model Code's for the strength.")
    if (phi <= 0).any():
        notes.append(f"The compliance is no more than elastic in {name_rows(table.rows[phi <= 0].tolist())}.")
    (column,) = read_table({"creep coefficient from J": np.where(phi > 0, phi, np.nan)}).columns
    return replace(table, columns=tuple(column if other is J else other for other in table.columns)), column
