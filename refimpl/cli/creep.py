"""`refimpl creep`: creep coefficients for one case or for each row of a table."""

import argparse
import re
import sys
from typing import Any
from warnings import catch_warnings

import numpy as np

from refimpl.cli.main import note
from refimpl.cli.results import add_output_options, refuse_overwriting, with_results, write_results
from refimpl.cli.table_options import add_table_options, table_from
from refimpl.concrete.creep import UHPC, calibrated_creep, creep_coefficient
from refimpl.concrete.creep_limits import QUANTITIES, checked, described
from refimpl.concrete.creep_table import find_quantity, in_its_unit, quantity_in, unusual_temperature
from refimpl.numerics.checks import quoted
from refimpl.reporting.text import text_table
from refimpl.tables.csv_output import csv_text
from refimpl.tables.read import read_table
from refimpl.tables.table import Column, Table

# The options of a case, and what their help adds to the quantity's meaning.
OPTIONS = dict.fromkeys(("fcm", "rh", "h", "t0"), "") | {
    "duration": "; one or several (for one case: 1 day to 50 years)",
    "cement": "the cement class, such as 52.5R, or CS, CN or CR (default: 42.5N)",
    "stress": "; creep is nonlinear above 0.4 of the strength at loading",
    "fcm_t0": ", if it was measured (default: the code's, from fcm)",
    "stress_ratio": "",
    "temperature": ", after any --curing (default: no adjustment)",
    "load_temperature": " (default: no adjustment)",
}
DURATIONS = [1, 3, 7, 28, 100, 365, 3650, 18250]
RESULTS = ["t0_adj", "phi_basic", "phi_drying", "phi_total", "phi_calibrated"]
MOST_CURVES = 7
MAX_FACTOR = 1000
MAX_RESULTS = 1_000_000  # about 600 MB as text


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("table", nargs="?", metavar="TABLE", help="one case a row; without it, the options are a case")
    group = parser.add_argument_group("the case", "each is a value, or the name of a column of TABLE")
    for name, text in OPTIONS.items():
        text = text if name == "cement" else described(name) + text
        group.add_argument(_option(name), metavar="X", nargs="+" if name == "duration" else None, help=text)
    group.add_argument("--curing", nargs="+", metavar="DAYS:°C", help="periods from casting on, such as 1:20 2:90")
    calibration = f"your own factors on basic and drying creep (default: the paper's, {UHPC[0]} {UHPC[1]})"
    parser.add_argument("--calibration", nargs=2, type=float, default=UHPC, metavar="XI", help=calibration)
    add_output_options(parser, "creep against time under load")
    add_table_options(parser)


def run(arguments: argparse.Namespace) -> None:
    refuse_overwriting(arguments)
    if not all(0 <= xi <= MAX_FACTOR for xi in arguments.calibration):
        raise ValueError(f"--calibration takes two factors from 0 to {MAX_FACTOR}")
    table = table_from(arguments, arguments.table) if arguments.table else None
    case = _case(arguments, table)
    shape = np.broadcast_shapes((len(table) if table else 1, 1), np.shape(case["duration"]))
    if shape[0] * shape[1] > MAX_RESULTS:
        raise ValueError(f"{shape[0]} rows at {shape[1]} durations are more than the limit of {MAX_RESULTS} results")
    creep = creep_coefficient(**case)
    calibrated = calibrated_creep(creep.basic, creep.drying, arguments.calibration)
    values = [case["duration"], creep.t0_adj, creep.basic, creep.drying, creep.total, calibrated]
    added = {name: np.broadcast_to(v, shape).ravel() for name, v in zip(["duration", *RESULTS], values, strict=True)}
    if table and np.ndim(case["duration"]) == 2:  # it is one of the table's own columns
        del added["duration"]
    if table:
        text = with_results(table, added, repeats=shape[1])
    else:
        rows = np.column_stack([*added.values()]).tolist()
        text = csv_text([*added], rows) if arguments.out else text_table([*added], rows) + "\n"
    write_results(arguments, text, _plot(case, table, arguments.calibration) if arguments.plot else None)
    if not arguments.out:
        sys.stdout.write(text)
    if arguments.calibration is UHPC:
        note("note: phi_calibrated was fitted to UHPC near 100 days under load, and says nothing of other concrete.")


def _case(arguments: argparse.Namespace, table: Table | None) -> dict[str, Any]:
    """The arguments of `creep_coefficient`. A column has the shape (rows, 1), so that it broadcasts with durations."""
    case: dict[str, Any] = {}
    read = {}
    for name in OPTIONS:
        typed = getattr(arguments, name)
        words = [typed] if isinstance(typed, str) else typed or []
        if table and len(words) == 1 and not _is_value(name, words[0], table):
            read[name] = table[words[0]]
        elif words:
            values = words if name == "cement" else [_number(name, word) for word in words]
            case[name] = values if name == "duration" else values[0]
        elif name.startswith("stress") and (arguments.stress or arguments.stress_ratio):
            continue  # given in the other form
        elif table and name != "temperature":
            column = find_quantity(table, name, f"name one with {_option(name)}")
            read |= {name: column} if column else {}
    if "fcm" not in case | read and "fcm_t0" in read:  # as the paper does
        read["fcm"] = read["fcm_t0"]
    for name in ("fcm", "rh", "h", "t0", *(["duration"] if table else [])):
        if name not in case | read:
            either = ", as a number or a column" if table else ""
            raise ValueError(f"give {_option(name)}{either}: {described(name)}")
    if table:
        case |= _columns(table, read, ask=not {"temperature", "load_temperature"} & (case | read).keys())
    strength = case.pop("fcm_t0", None)
    if strength is not None and "stress" in case and "stress_ratio" not in case:
        case["stress_ratio"] = np.round(case.pop("stress") / checked("fcm_t0", strength), 14)  # 0.6 stays 0.6
    if arguments.curing:
        case["curing"] = [_period(text) for text in arguments.curing]
    return {"duration": DURATIONS} | case


def _columns(table: Table, read: dict[str, Column], ask: bool) -> dict[str, Any]:
    if ask and (column := unusual_temperature(table)):
        raise ValueError(
            f"{column.name!r} changes creep; give --load-temperature {column.name!r} if it is the temperature under "
            f"load, --temperature {column.name!r} if it is that before loading, or --load-temperature 20"
        )
    notes = [f"Read {'; '.join(f'{name} = {column.name!r}' for name, column in read.items()) or 'no column'}."]
    values = {name: quantity_in(table, name, column, notes)[:, None] for name, column in read.items()}
    if unused := [column.name for column in table.columns if column not in read.values()]:
        notes.append(f"Not used: {quoted(unused)}.")
    for text in notes:
        note(f"note: {text}")
    return values


def _is_value(name: str, word: str, table: Table) -> bool:
    start = r"[-+]?\.?\d|(?i:CEM |C[SNR]$)" if name == "cement" else r"[-+]?\.?\d"
    return bool(re.match(start, word)) and word not in table.names


def _number(name: str, word: str) -> float:
    """A typed value, which may have a unit as a cell may: `50y`, `60%`."""
    typed, unit = read_table({_option(name): [word]}, decimal="point"), QUANTITIES[name].unit
    (cell,) = typed.columns
    if np.isnan(cell.numbers[0]) or "," in word or (unit in ("", "%") and cell.unit not in ("", "%")):
        raise ValueError(f"{_option(name)} takes a number ({unit or 'ratio'}), not {word!r}")
    return float(in_its_unit(name, typed, cell)[0])


def _period(text: str) -> tuple[float, float]:
    if not (match := re.fullmatch(r"(\d*\.?\d+):(-?\d*\.?\d+)", text)):
        raise ValueError(f"--curing takes periods as DAYS:°C, such as 1:20 2:90, not {text!r}")
    return float(match[1]), float(match[2])


def _option(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _plot(case: dict[str, Any], table: Table | None, xi: tuple[float, float]) -> bytes:
    """The curves of the first few different cases."""
    from refimpl.concrete.plots import creep_curves

    columns = {name: values for name, values in case.items() if np.ndim(values) == 2 and name != "duration"}
    columns.pop("curing", None)
    first = np.sort(np.unique(np.hstack([*columns.values()]), axis=0, return_index=True)[1]) if columns else [0]
    if len(first) > MOST_CURVES:
        note(f"note: The plot shows the first {MOST_CURVES} of {len(first)} different cases.")
    first = first[:MOST_CURVES]
    days = np.geomspace(0.1, max(np.max(case["duration"]), 10), 200)
    with catch_warnings(action="ignore"):  # they have been given once
        creep = creep_coefficient(
            **case | {name: values[first] for name, values in columns.items()} | {"duration": days}
        )
    return creep_curves(days, creep, xi, [f"row {table.rows[row]}" if table else "" for row in first])
