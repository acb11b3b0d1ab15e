"""The creep equations against fib's structuralcodes, and what they refuse."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from refimpl.concrete import creep, creep_coefficient
from refimpl.concrete.creep_limits import CEMENTS

fib = pytest.importorskip("structuralcodes.codes.mc2010")

pytestmark = pytest.mark.filterwarnings("ignore:.*outside the Model Code", "ignore:Initial stress")
CASE = {"fcm": 38, "rh": 50, "h": 150, "t0": 28, "duration": 100}


def by_fib(fcm, rh, h, t0, duration, cement="42.5 N", stress_ratio=0.0, age=None):
    """Each factor, and last the total. Time is counted from loading, so that t - t0 is not rounded."""
    t0_adj = fib.t0_adj(t0 if age is None else age, cement)
    beta_h, gamma = fib.beta_h(h, fib.alpha_fcm(fcm)), fib.gamma_t0(t0_adj)
    basic = fib.beta_bc_fcm(fcm), fib.beta_bc_t(duration, 0, t0_adj)
    drying = fib.beta_dc_fcm(fcm), fib.beta_dc_RH(rh, h), fib.beta_dc_t0(t0_adj)
    drying += (fib.beta_dc_t(duration, 0, beta_h, gamma),)
    parts = fib.phi_bc(*basic), fib.phi_dc(*drying)
    return t0_adj, beta_h, gamma, *basic, *drying, *parts, fib.phi(*parts, stress_ratio * fcm, fcm)


@given(
    fcm=st.floats(20, 200),
    rh=st.floats(40, 100),
    h=st.floats(20, 3000),
    t0=st.floats(0.2, 5) | st.floats(5, 400),
    duration=st.floats(0.5, 4e4),
    cement=st.sampled_from(list(CEMENTS)),
    ratio=st.floats(0, 0.59),
)
def test_each_equation_matches_structuralcodes(fcm, rh, h, t0, duration, cement, ratio):
    t0_adj = creep.adjusted_age(t0, CEMENTS[cement])
    beta_h, gamma = creep.drying_time(h, fcm), creep.drying_exponent(t0_adj)
    ours = [t0_adj, beta_h, gamma, creep.basic_strength_factor(fcm), creep.basic_development(duration, t0_adj)]
    ours += [creep.drying_strength_factor(fcm), creep.humidity_factor(rh, h), creep.loading_age_factor(t0_adj)]
    ours += [creep.drying_development(duration, beta_h, gamma), creep.basic_creep(fcm, t0_adj, duration)]
    ours += [creep.drying_creep(fcm, rh, h, t0_adj, duration)]
    ours += [creep_coefficient(fcm, rh, h, t0, duration, cement=cement, stress_ratio=ratio).total]
    assert_allclose(ours, by_fib(fcm, rh, h, t0, duration, cement, ratio), rtol=1e-12)


@pytest.mark.parametrize(
    ("case", "cement", "expected"),
    [  # from structuralcodes 0.7.2, and (21) applied to them
        ((150, 60, 75, 28, 100), "42.5N", (28, 0.259811, 0.114208, 0.374019, 0.316075)),
        ((48, 80, 1000, 7, 18250), "CEM I 52,5 r", (12.109318, 1.396030, 0.204669, 1.600698, 1.678108)),  # β_H capped
        ((28, 70, 200, 1, 365), -1, (0.5, 2.461304, 1.798927, 4.260231, 3.029813)),  # the half-day floor
    ],
)
def test_worked_values(case, cement, expected):
    found = creep_coefficient(*case, cement=cement)
    assert_allclose([found.t0_adj, found.basic, found.drying, found.total, found.calibrated], expected, atol=1e-6)
    assert isinstance(found.total, float)


@pytest.mark.parametrize(
    ("options", "history"),
    [
        ({"temperature": 10}, ([10], [28])),
        ({"curing": [(1, 20), (2, 90)]}, ([20, 90, 20], [1, 2, 25])),
        ({"curing": [(1, 60)], "temperature": 5}, ([60, 5], [1, 27])),
        ({"curing": [(20, 30), (20, 40)]}, ([30, 40], [20, 8])),
    ],
)
def test_temperature_adjusted_age(options, history):
    expected = by_fib(**CASE, cement="52.5 R", age=fib.t_T(*history))[-1]
    assert creep_coefficient(**CASE, cement="52.5 R", **options).total == pytest.approx(expected, rel=1e-12)


@given(fcm=st.floats(20, 130), t0=st.floats(1, 400), cement=st.sampled_from(list(CEMENTS)), ratio=st.floats(0, 0.59))
def test_stress_and_compliance_at_the_loading_age_match_structuralcodes(fcm, t0, cement, ratio):
    beta_cc, E = fib.beta_cc(t0, fcm, cement), fib.Eci(fcm)
    found = creep_coefficient(fcm, 50, 150, t0, 100, cement=cement, stress=ratio * beta_cc * fcm).total
    assert found == pytest.approx(by_fib(fcm, 50, 150, t0, 100, cement, ratio)[-1], rel=1e-12)
    E_t0 = fib.Eci_t(fib.beta_e(beta_cc), E)
    assert creep.elastic_modulus(fcm) == pytest.approx(E, rel=1e-12)
    assert creep.coefficient_from_compliance(fib.calc_J(E_t0, found, E), E_t0, E) == pytest.approx(found, rel=1e-12)


def test_a_stress_is_set_against_the_strength_of_heat_cured_concrete():
    age = fib.t_T([20, 90], [1, 2])
    found = creep_coefficient(38, 50, 150, 3, 100, curing=[(1, 20), (2, 90)], stress=19).total
    ratio = 19 / (38 * fib.beta_cc(age, 38, "42.5 N"))
    assert found == pytest.approx(by_fib(38, 50, 150, 3, 100, stress_ratio=ratio, age=age)[-1], rel=1e-12)


@pytest.mark.parametrize(("name", "cement"), [("CS", "32.5 N"), ("cn", "42.5 N"), ("Class CR", "52.5 R")])
def test_classes_of_strength_development(name, cement):
    assert creep_coefficient(38, 50, 150, 3, 100, cement=name).t0_adj == pytest.approx(fib.t0_adj(3, cement))


def test_temperature_under_load():
    """At 60 °C, φ_T = exp(0.6) = 1.822119, its 1.2th power is 2.054433, and β_T = exp(1500/333 - 5.12) = 0.540373."""
    _, beta_h, gamma, _, _, *final, _, basic, _, _ = by_fib(**CASE)
    drying = np.prod(final) * fib.beta_dc_t(100, 0, 0.540373 * beta_h, gamma)
    found = creep_coefficient(**CASE, load_temperature=[60, 20])
    assert_allclose([found.basic[0], found.drying[0]], [1.822119 * basic, 2.054433 * drying], rtol=1e-6)
    assert found.total[1] == pytest.approx(by_fib(**CASE)[-1], rel=1e-4)


def test_arrays_broadcast_to_one_shape():
    rh, duration, cement = [[50], [80]], [0, 10, 100], [["32.5N"], ["52.5R"]]
    found = creep_coefficient(**CASE | {"rh": rh, "duration": duration}, cement=cement)
    assert found.basic.shape == found.t0_adj.shape == (2, 3)
    assert not found.total[:, 0].any()
    assert found.total[1, 2] == pytest.approx(by_fib(38, 80, 150, 28, 100, "52.5 R")[-1], rel=1e-12)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rh": 0.6}, "looks like a fraction"),
        ({"rh": [60, 1]}, "looks like a fraction"),
        ({"rh": 101}, "per cent"),
        ({"h": 0.15}, "in mm"),
        ({"fcm": 5500}, "in MPa"),
        ({"t0": 0}, "age at loading"),
        ({"duration": -1}, "time under load"),
        ({"duration": np.nan}, "NaN"),
        ({"stress_ratio": 0.61}, "ends at 0.6"),
        ({"stress": 13, "t0": 1}, "strength at loading"),
        ({"load_temperature": 333}, "°C"),
        ({"temperature": 293}, "°C"),
        ({"cement": "42.5"}, "unknown cement class"),
        ({"curing": [1, 20, 3]}, "pairs"),
        ({"curing": [(-1, 20)]}, "curing"),
        ({"fcm": [30, 40], "h": [50, 60, 70]}, "do not fit together"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(ValueError, match=message):
        creep_coefficient(**CASE | change)


@pytest.mark.parametrize(
    "change", [{"fcm": 150}, {"rh": 30}, {"t0": 0.6}, {"temperature": 35}, {"load_temperature": 90}]
)
def test_warns_outside_the_range_of_validity(change):
    with pytest.warns(UserWarning, match=f"{next(iter(change))} = .* outside the Model Code's range"):
        creep_coefficient(**CASE | change)


def test_the_package_loads_numpy_alone():
    code = "import sys, refimpl.concrete; sys.exit(bool({'scipy', 'matplotlib'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
