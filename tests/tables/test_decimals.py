"""Numbers read in bulk are those of `float`, to the last bit."""

from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from refimpl.tables.grid import Cells


def in_bulk(cells):
    return Cells.of(cells).numbers


@given(st.lists(st.text("0123456789.eE-+ _x", max_size=8), min_size=1))
def test_a_cell_is_read_as_float_reads_it_or_not_at_all(cells):
    for cell, number in zip(cells, in_bulk(cells).tolist(), strict=True):
        assert np.isnan(number) or repr(number) == repr(float(cell))


def test_short_numbers_are_all_read():
    cells = ["0", "-12.5", "+.5", "7.", "1e3", "2.5E-07", "0.000001", "123456789012345"]
    assert in_bulk(cells).tolist() == list(map(float, cells))


@pytest.mark.parametrize("form", ["{!r}", "{:.18e}", "{:.17g}", "{:.25f}", "{:.3f}"])
def test_long_numbers_are_read_exactly(form):
    rng = np.random.default_rng(0)
    powers = rng.integers(-9, 12, 40_000) if "f" in form else rng.integers(-80, 80, 40_000)
    cells = list(map(form.format, (rng.normal(size=40_000) * 10.0**powers).tolist()))
    assert_array_equal(in_bulk(cells), list(map(float, cells)))
    assert_array_equal(in_bulk([cell.replace(".", ",") for cell in cells]), list(map(float, cells)))


def test_numbers_next_to_a_tie_are_not_rounded_twice():
    """Halfway between two floats, as nearly as 19 digits can say it."""
    x = np.random.default_rng(0).gamma(2, 150, 3000)
    cells = [f"{(Decimal(a) + Decimal(b)) / 2:.18e}" for a, b in zip(x, np.nextafter(x, 9999), strict=True)]
    cells += ["9007199254740993", "9007199254740993.001", "18446744073709551615", "1e23", "5e-324", "1.7e308"]
    assert in_bulk(cells).tolist() == list(map(float, cells))
