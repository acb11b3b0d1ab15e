"""What the creep equations accept: values that are impossible or in another unit are refused, never converted."""

import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from refimpl.numerics.checks import Array, Indices, as_array


class Quantity(NamedTuple):
    meaning: str
    unit: str
    low: float  # what is possible
    high: float
    valid: tuple[float, float] = (-np.inf, np.inf)  # Model Code 2010's range of application


QUANTITIES = {
    "fcm": Quantity("the mean 28-day cylinder strength", "MPa", 5, 500, (20, 130)),
    "rh": Quantity("the ambient relative humidity", "%", 0, 100, (40, 100)),
    "h": Quantity("the notional size, twice the area over the drying perimeter", "mm", 5, 1e5),
    "t0": Quantity("the age at loading", "days", 0.01, 1e6, (1, np.inf)),
    "duration": Quantity("the time under load, t - t0", "days", 0, 1e6),
    "stress": Quantity("the sustained stress", "MPa", -500, 500),
    "fcm_t0": Quantity("the mean cylinder strength at loading", "MPa", 1, 500),
    "stress_ratio": Quantity("the stress over the strength at loading, and the code ends at 0.6", "", -0.6, 0.6),
    "temperature": Quantity("the temperature before loading", "°C", -50, 250, (5, 30)),
    "load_temperature": Quantity("the constant temperature under load", "°C", -50, 250, (0, 80)),
    "E": Quantity("the modulus at 28 days", "MPa", 1000, 2e5),
    "E_t0": Quantity("the modulus at loading", "MPa", 1000, 2e5),
    "compliance": Quantity("the whole strain under a unit stress, in 1e-6/MPa", "", 2, 5000),
}
CEMENTS = {"32.5 N": -1, "32.5 R": 0, "42.5 N": 0, "42.5 R": 1, "52.5 N": 1, "52.5 R": 1}  # α of 5.1-73
CLASSES = {"CS": -1, "CN": 0, "CR": 1}  # Model Code 2020's slow, normal and rapid strength development


def checked(name: str, values: ArrayLike, rows: Indices | None = None) -> Array:
    """The values of one quantity. `rows` are their rows in a file, for the message."""
    _, _, low, high, _ = QUANTITIES[name]
    if isinstance(values, (float, int)) and low <= values <= high and (name != "rh" or values > 1):
        return cast(Array, np.float64(values))  # a lone number that is plainly right needs no array
    array = as_array(values, name)
    least, most = _extremes(array)
    if least < low or most > high or (name == "rh" and least <= 1):
        fraction = (name == "rh") & (array > 0) & (array <= 1)
        for at in np.flatnonzero((array < low) | (array > high) | fraction)[:1]:
            where = "" if rows is None else f"row {rows[at]}: "
            fault = "looks like a fraction" if fraction.flat[at] else f"is not from {low:g} to {high:g}"
            raise ValueError(f"{where}{name} = {array.flat[at]:g} {fault}; {name} is {described(name)}")
    return array


def described(name: str) -> str:
    meaning, unit, *_ = QUANTITIES[name]
    return f"{meaning}, in {unit.replace('%', 'per cent')}" if unit else meaning


def outside_validity(case: Mapping[str, Array]) -> Iterator[str]:
    """A sentence for each quantity that leaves the range for which the code offers its equations."""
    for name in filter(QUANTITIES.__contains__, case):
        (low, high), unit = QUANTITIES[name].valid, QUANTITIES[name].unit
        least, most = _extremes(case[name]) if low > -np.inf else (low, high)
        if least < low or most > high:
            span = f"{low} to {high}" if high < np.inf else f"{low} or more"
            yield f"{name} = {least if least < low else most:g} is outside the Model Code's range of {span} {unit}"


def cement_exponent(cement: ArrayLike) -> Array:
    """α of (20), from strength classes in any usual spelling, or from α itself.

    >>> cement_exponent(["CEM I 52,5R", "32.5 n", "0"]).tolist()
    [1.0, -1.0, 0.0]
    """
    if isinstance(cement, str):
        return np.array(_alpha(cement))
    names, which = np.unique(np.asarray(cement, dtype=str), return_inverse=True)
    return np.array([_alpha(name) for name in names.tolist()])[which]


def _alpha(name: str) -> float:
    if name in CEMENTS:
        return float(CEMENTS[name])
    if match := re.fullmatch(r"(?:CLASS )?(C[SNR])", name.strip().upper()):
        return float(CLASSES[match[1]])
    if re.fullmatch(r"[-+]?[01](\.0*)?", name.strip()):
        return float(name)
    if match := re.search(r"([345]2)[.,]5[\s-]*([NR])\b", name.upper()):
        return float(CEMENTS[f"{match[1]}.5 {match[2]}"])
    known = ", ".join(CEMENTS | CLASSES)
    raise ValueError(f"unknown cement class {name!r}; choose from {known}, or give α as -1, 0 or 1")


def _extremes(array: Array) -> tuple[float, float]:
    return (array.min(initial=np.inf), array.max(initial=-np.inf)) if array.ndim else (float(array),) * 2
