"""Sizes are those of the units' definitions."""

from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from refimpl import read_table
from refimpl.tables.units import split_unit, with_unit

HEADERS = {
    "Cement (component 1)(kg in a m^3 mixture)": "kg/m³",
    "fc [N/mm²]": "MPa",
    "FA/B (replacement, %)": "%",
    "SP (% of binder)": "%",
    "ash_pct": "%",
    "Alter in Tagen": "days",
    "龄期（天）": "days",
    "age_h": "hours",
    "t0_d": "days",
    "Curing time, min": "minutes",
    "Temperature (o C)": "°C",
}
NO_UNIT = ["w/cm", "f_cm", "a/d", "size_min", "pos_y", "Sand (S)", "fc 28 d", "fc_28_days", "fc (28 days)", "days"]


@pytest.mark.parametrize(("header", "unit"), [*HEADERS.items(), *((header, "") for header in NO_UNIT)])
def test_the_unit_in_a_header(header, unit):
    assert split_unit(header)[1] == unit


@pytest.mark.parametrize(
    ("header", "cells", "unit", "expected"),
    [
        ("age", ["12 h", "1 week", "28d", "1 y"], "days", [0.5, 7, 28, 365]),
        ("age (h)", ["12", "2 d", "90 min"], "hours", [12, 48, 1.5]),
        ("age (weeks)", [4], "d", [28]),
        ("ash (%)", ["10%", "20", "0"], "%", [10, 20, 0]),
        ("ash", ["0.5%", "0"], "%", [0.5, 0]),
        ("ash", [40, 0.5], "%", [40, 0.5]),
        ("age (days)", [28], "", [28]),
        ("E (GPa)", [30], "MPa", [30_000]),
        ("fc (psi)", [1000], "MPa", pytest.approx([6.894757293])),
        ("energy (kWh)", ["5 kWh", "6"], "", [5, 6]),
    ],
)
def test_conversion(header, cells, unit, expected):
    assert read_table({header: cells}).numbers(header, unit).tolist() == expected


@pytest.mark.parametrize(
    ("header", "cells", "unit", "message"),
    [
        ("age", ["24 h"], "", "is in hours.*stated no unit"),
        ("ash", ["40%"], "", "is in %.*stated no unit"),
        ("ash", [0.4], "%", "fractions or per cent"),
        ("ash (kg/m3)", [40], "%", "is in kg/m³, but must be in %"),
        ("T (°F)", [68], "°C", "is in °F"),
        ("age", ["24 h", "7", "28"], "days", "'24 h' is not"),
        ("ash", ["10%", "20%", "30"], "%", "'30' is not written like"),
    ],
)
def test_what_is_in_doubt_is_refused(header, cells, unit, message):
    with pytest.raises(ValueError, match=message):
        read_table({header: cells}).numbers(header, unit)


@given(st.integers(1, 10_000), st.sampled_from([("h", Fraction(1, 24)), ("min", Fraction(1, 1440)), ("wk", 7)]))
def test_times_are_rounded_once(count, unit):
    assert read_table({"t": [f"{count} {unit[0]}"]}).numbers("t", "days")[0] == float(count * unit[1])


def test_a_column_is_found_in_another_unit_but_not_at_another_age():
    table = read_table({"age (weeks)": [4], "fc (7 d)": [20]})
    assert table.find("Age (days)").name == "age (weeks)" and table.find("fc (28 d)") is None


def test_a_label_shows_its_unit_once():
    assert [with_unit(name, "MPa") for name in ("fc", "fc [N/mm2]")] == ["fc (MPa)", "fc [N/mm2]"]


def test_units_in_cyrillic():
    headers = ["ОК, см", "Возраст, сут", "R, МПа", "Цемент (кг/м³)"]
    assert [split_unit(header)[1] for header in headers] == ["cm", "days", "MPa", "kg/m³"]
