"""Simulated creep tests in the forms of the public database. Expected values are those of structuralcodes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from refimpl import read_table
from refimpl.studies.creep.data import creep_data
from refimpl.studies.study import Request
from tests.concrete.test_creep import by_fib
from tests.tables.test_cases import CASES

fib = pytest.importorskip("structuralcodes.codes.mc2010")

COLUMNS = {column.name: column.numbers for column in read_table(CASES / "compliance.csv").columns}
_, FCM, RH, VS, T0, DURATION, J = COLUMNS.values()


def test_compliance_volume_over_surface_and_sealed_tests():
    data = creep_data(read_table(CASES / "compliance.csv"), Request())
    cases = zip(FCM, np.where(RH == 99, 100, RH), 2 * VS, T0, DURATION, strict=True)
    assert_allclose(data.code.total, [by_fib(*case)[-1] for case in cases], rtol=1e-12)
    E = np.array([fib.Eci(fcm) for fcm in FCM])
    E_t0 = E * [fib.beta_e(fib.beta_cc(t0, fcm, "42.5 N")) for t0, fcm in zip(T0, FCM, strict=True)]
    assert_allclose(1e6 * fib.calc_J(E_t0, data.y, E), J, rtol=1e-12)
    assert len(set(zip(data.groups, COLUMNS["test"], strict=True))) == len(set(data.groups)) == 6


@pytest.mark.parametrize("moduli", [{"E28 (GPa)": 45, "E at loading (GPa)": 40}, {"E28": 45_000, "E(t0)": 40}])
def test_measured_moduli(moduli):
    assert_allclose(creep_data(read_table(COLUMNS | moduli), Request("J")).y, 45_000 * (1e-6 * J - 1 / 40_000))


def test_the_command_says_what_it_converted_and_assumed(command, tmp_path):
    lines = [line.split(",") for line in (CASES / "compliance.csv").read_text().splitlines()]
    (bare := tmp_path / "no size.csv").write_text("\n".join(",".join(cells[:3] + cells[4:]) for cells in lines))
    for path, said in [(CASES / "compliance.csv", "h is twice 'V/S (mm)'"), (bare, "75 mm is assumed")]:
        done = command("reproduce", "creep", "--data", path, "--quick", "--jobs", 1)
        assert done.code == 0 and all(text in done.out + done.err for text in (said, "E (J - 1 / E(t0))"))


@pytest.mark.parametrize(
    ("name", "values", "message"), [("J (1/MPa)", 1e-6 * J, "1e-6/MPa"), ("creep", J, "too large for a creep")]
)
def test_a_result_in_another_unit_is_refused(name, values, message):
    with pytest.raises(ValueError, match=message):
        creep_data(read_table(dict([*COLUMNS.items()][:-1]) | {name: values}), Request())
