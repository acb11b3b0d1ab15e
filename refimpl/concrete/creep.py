"""The creep coefficient of the fib Model Code: creep strain over the elastic strain at the 28-day modulus.

Equations (8) to (21) are numbered as in "UHPC Creep Behavior and Neural Network Prediction with Calibration of fib
Model Code 2020". Numbers such as 5.1-65 are those of Model Code 2010, whose formulas these are. The text of Model Code
2020 was not checked.

    fcm       mean 28-day cylinder strength, MPa     t0        age at loading, days
    rh        ambient relative humidity, %           t0_adj    the same, adjusted for cement and temperature
    h         notional size 2 A / u, mm              duration  time under load, t - t0, in real days

Every function takes numbers or arrays that broadcast. `creep_coefficient` checks its inputs; the others are bare.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from warnings import warn

import numpy as np
from numpy.typing import ArrayLike

from refimpl.concrete.creep_limits import QUANTITIES, cement_exponent, checked, outside_validity
from refimpl.numerics.checks import Array, as_array

UHPC = (1.1948, 0.0495)  # ξ_bc and ξ_dc of the paper's Section 4.3.2, fitted near 100 days under load with h = 75 mm
LEAST_AGE = 0.5  # days (5.1-73)
LINEAR_UP_TO = 0.4  # of the strength (5.1-74)


def total_creep(basic: ArrayLike, drying: ArrayLike) -> Array:
    """(8), 5.1-63: φ = φ_bc + φ_dc."""
    return _real(basic) + _real(drying)


def basic_creep(fcm: ArrayLike, t0_adj: ArrayLike, duration: ArrayLike) -> Array:
    """(9), 5.1-64: φ_bc, the creep of sealed concrete."""
    return basic_development(duration, t0_adj) * basic_strength_factor(fcm)


def basic_strength_factor(fcm: ArrayLike) -> Array:
    """(10), 5.1-65: β_bc,fcm."""
    return 1.8 / _real(fcm) ** 0.7


def basic_development(duration: ArrayLike, t0_adj: ArrayLike) -> Array:
    """(11), 5.1-66: β_bc,t, which grows without limit."""
    return np.log1p((30 / _real(t0_adj) + 0.035) ** 2 * _real(duration))


def drying_creep(
    fcm: ArrayLike, rh: ArrayLike, h: ArrayLike, t0_adj: ArrayLike, duration: ArrayLike, beta_T: ArrayLike = 1.0
) -> Array:
    """(12), 5.1-67: φ_dc, the further creep of concrete that dries under load. `beta_T` is `drying_time_factor`."""
    final = drying_strength_factor(fcm) * humidity_factor(rh, h) * loading_age_factor(t0_adj)
    return drying_development(duration, drying_time(h, fcm) * _real(beta_T), drying_exponent(t0_adj)) * final


def drying_strength_factor(fcm: ArrayLike) -> Array:
    """(13), 5.1-68: β_dc,fcm."""
    return 412 / _real(fcm) ** 1.4


def humidity_factor(rh: ArrayLike, h: ArrayLike) -> Array:
    """(14), 5.1-69: β_RH."""
    return (1 - _real(rh) / 100) / np.cbrt(0.1 * _real(h) / 100)


def loading_age_factor(t0_adj: ArrayLike) -> Array:
    """(15), 5.1-70: β_dc,t0."""
    return 1 / (0.1 + _real(t0_adj) ** 0.2)


def drying_development(duration: ArrayLike, beta_h: ArrayLike, gamma: ArrayLike) -> Array:
    """(16), 5.1-71a: β_dc,t, which rises from 0 to 1."""
    return (_real(duration) / (_real(beta_h) + _real(duration))) ** _real(gamma)


def drying_time(h: ArrayLike, fcm: ArrayLike) -> Array:
    """(17), 5.1-71c: β_H, in days."""
    alpha_fcm = strength_ratio(fcm)
    return np.minimum(1.5 * _real(h) + 250 * alpha_fcm, 1500 * alpha_fcm)


def strength_ratio(fcm: ArrayLike) -> Array:
    """(18), 5.1-71d: α_fcm."""
    return np.sqrt(35 / _real(fcm))


def drying_exponent(t0_adj: ArrayLike) -> Array:
    """(19), 5.1-71b: γ."""
    return 1 / (2.3 + 3.5 / np.sqrt(t0_adj))


def adjusted_age(t0: ArrayLike, alpha: ArrayLike = 0) -> Array:
    """(20), 5.1-73: t0_adj, for α = -1, 0 or 1 from slow to rapid cement. The paper omits the floor."""
    return np.maximum(_real(t0) * (9 / (2 + _real(t0) ** 1.2) + 1) ** _real(alpha), LEAST_AGE)


def calibrated_creep(basic: ArrayLike, drying: ArrayLike, xi: Sequence[float] = UHPC) -> Array:
    """(21): ξ_bc φ_bc + ξ_dc φ_dc."""
    return np.multiply(xi[0], basic) + np.multiply(xi[1], drying)


def temperature_adjusted_age(t0: ArrayLike, temperature: ArrayLike = 20, curing: ArrayLike = ()) -> Array:
    """5.1-85, not in the paper: the age at loading with each day weighted by its temperature.

    `curing` lists (days, °C) from casting on. Whatever time is left until t0 passes at `temperature`.

    >>> print(f"{temperature_adjusted_age(3, curing=[(1, 20), (2, 90)]):.2f}")
    28.77
    """
    left, age = _real(t0), 0
    for days, celsius in [*np.reshape(curing, (-1, 2)), (np.inf, _real(temperature))]:
        spent = np.minimum(left, days)
        left, age = left - spent, age + spent * np.exp(13.65 - 4000 / (273 + celsius))
    return _real(age)


def nonlinear_factor(stress_ratio: ArrayLike) -> Array:
    """5.1-74, not in the paper: what a sustained stress of 0.4 to 0.6 of the strength multiplies creep by."""
    return np.exp(1.5 * np.maximum(abs(_real(stress_ratio)) - LINEAR_UP_TO, 0))


def strength_development(age: ArrayLike, fcm: ArrayLike, alpha: ArrayLike = 0) -> Array:
    """5.1-51, not in the paper: β_cc, the strength at an age over that at 28 days."""
    s = np.where(_real(fcm) > 60, 0.2, np.interp(_real(alpha), (-1, 0, 1), (0.38, 0.25, 0.2)))
    return np.exp(s * (1 - np.sqrt(28 / _real(age))))


def elastic_modulus(fcm: ArrayLike) -> Array:
    """5.1-21, not in the paper: E_ci at 28 days in MPa, for quartzite aggregate. It grows with √β_cc (5.1-57)."""
    return 21_500 * np.cbrt(_real(fcm) / 10)


def coefficient_from_compliance(J: ArrayLike, E_t0: ArrayLike, E: ArrayLike) -> Array:
    """φ from J = 1 / E_t0 + φ / E, with J in 1/MPa and the moduli at loading and at 28 days in MPa."""
    return _real(E) * (_real(J) - 1 / _real(E_t0))


def temperature_factor(load_temperature: ArrayLike) -> Array:
    """Section 5.1.10.7, not in the paper: φ_T, which multiplies basic creep. Its 1.2th power multiplies drying creep.

    >>> print(f"{temperature_factor(60):.2f}")
    1.82
    """
    return np.exp(0.015 * (_real(load_temperature) - 20))


def drying_time_factor(load_temperature: ArrayLike) -> Array:
    """Section 5.1.10.7, not in the paper: β_T, which multiplies β_H, since warm concrete dries sooner."""
    return np.exp(1500 / (273 + _real(load_temperature)) - 5.12)


@dataclass(frozen=True, eq=False)
class Creep:
    """Creep coefficients: numbers, or arrays of one shape. Each includes the factors for stress and temperature."""

    basic: Array
    drying: Array
    total: Array
    t0_adj: Array

    @property
    def calibrated(self) -> Array:
        """By the paper's calibration for UHPC."""
        return calibrated_creep(self.basic, self.drying)


def creep_coefficient(
    fcm: ArrayLike,
    rh: ArrayLike,
    h: ArrayLike,
    t0: ArrayLike,
    duration: ArrayLike,
    *,
    cement: ArrayLike = "42.5 N",
    temperature: ArrayLike | None = None,
    curing: ArrayLike | None = None,
    stress_ratio: ArrayLike | None = None,
    stress: ArrayLike | None = None,
    load_temperature: ArrayLike | None = None,
) -> Creep:
    """The creep coefficient after `duration` days under load. Outside the code's range it warns.

    Parameters
    ----------
    fcm, rh, h, t0, duration : array_like
        The mean 28-day cylinder strength (MPa), the relative humidity (%), the notional size (mm), the age at loading
        and the time under load (days).
    cement : str, int or array_like
        "32.5 N" to "52.5 R", the class "CS", "CN" or "CR", or α itself. The default has α = 0, as in the paper.
    temperature, curing : array_like, optional
        Before loading, as in `temperature_adjusted_age`. With neither, t0 is taken as it is.
    stress_ratio : array_like, optional
        The sustained stress over the strength at loading, at most 0.6.
    stress : array_like, optional
        Or that stress in MPa. The strength at loading then comes from `strength_development`.
    load_temperature : array_like, optional
        A constant temperature under load, in °C.

    Returns
    -------
    Creep
        With `basic`, `drying`, `total`, `calibrated` and `t0_adj`.

    Examples
    --------
    >>> creep = creep_coefficient(fcm=38, rh=50, h=150, t0=28, duration=100)
    >>> print(f"{creep.basic:.4f} + {creep.drying:.4f} = {creep.total:.4f}")
    0.6793 + 0.6482 = 1.3275
    """
    if stress is not None and stress_ratio is not None:
        raise ValueError("both a stress and a stress ratio are given; choose one with --stress or --stress-ratio")
    optional = {"stress_ratio": stress_ratio, "stress": stress, "load_temperature": load_temperature}
    given = {"fcm": fcm, "rh": rh, "h": h, "t0": t0, "duration": duration}
    given |= {name: values for name, values in optional.items() if values is not None}
    case = {name: checked(name, values) for name, values in given.items()}
    case["cement"] = cement_exponent(cement)
    case["temperature"] = checked("temperature", 20 if temperature is None else temperature)
    try:
        arrays = {name: values for name, values in case.items() if values.ndim}
        shape = np.broadcast(*arrays.values()).shape if arrays else ()
    except ValueError:
        shapes = ", ".join(f"{name} {values.shape}" for name, values in arrays.items())
        raise ValueError(f"the shapes of the inputs do not fit together: {shapes}") from None
    for text in outside_validity(case):
        warn(text, stacklevel=2)

    age = case["t0"]
    if temperature is not None or curing is not None:
        age = temperature_adjusted_age(age, case["temperature"], _periods(() if curing is None else curing))
    t0_adj = adjusted_age(age, case["cement"])
    ratio = case.get("stress_ratio", 0.0) if stress is None else _stress_ratio(case, age)
    phi_T = beta_T = _real(1)
    if load_temperature is not None:
        phi_T, beta_T = temperature_factor(load_temperature), drying_time_factor(load_temperature)
    factor = nonlinear_factor(ratio)
    basic = basic_creep(case["fcm"], t0_adj, case["duration"]) * (factor * phi_T)
    drying = drying_creep(case["fcm"], case["rh"], case["h"], t0_adj, case["duration"], beta_T) * (factor * phi_T**1.2)
    parts = basic, drying, total_creep(basic, drying), t0_adj
    return Creep(*(part if part.shape == shape else np.broadcast_to(part, shape) for part in parts))


def _stress_ratio(case: dict[str, Array], age: Array) -> Array:
    strength = case["fcm"] * strength_development(age, case["fcm"], case["cement"])
    stress, strength = np.broadcast_arrays(case["stress"], strength)
    ratio = abs(stress) / strength
    if (ratio > QUANTITIES["stress_ratio"].high + 1e-12).any():
        worst = ratio.argmax()
        raise ValueError(
            f"a stress of {stress.flat[worst]:g} MPa is {ratio.flat[worst]:.3f} of the strength at loading, "
            f"{strength.flat[worst]:.1f} MPa, and the code ends at 0.6"
        )
    return ratio


def _real(values: Any) -> Array:
    """A list as an array, and a number as NumPy's own, whose arithmetic is many times quicker than a 0-d array's."""
    real: Any = values if type(values) is np.float64 else np.asarray(values, dtype=float)[()]
    return real


def _periods(curing: ArrayLike) -> Array:
    periods = as_array(curing, "curing")
    if periods.size and periods.shape[1:] != (2,):
        raise ValueError("curing must be a list of (days, °C) pairs")
    days, celsius = periods.reshape(-1, 2).T
    if (days < 0).any():
        raise ValueError("a period of curing cannot be negative")
    checked("temperature", celsius)
    return periods
