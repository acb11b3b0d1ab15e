"""Numbers as C, Fortran, Julia and MATLAB print them, each with the error that its printing may hide."""

import re
from collections.abc import Sequence
from math import inf, isfinite, nan
from typing import Any, NamedTuple

import numpy as np

from refimpl.numerics.checks import Array

# Fortran writes D for E, and drops the letter before three digits. Julia writes f in single precision.
NUMBER = re.compile(r"([-+]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[edfq]([-+]?\d{1,4})|([-+]\d{3}))?", re.I | re.ASCII)
WORDS = {
    **{sign + word: nan for sign in ("", "+", "-") for word in ("nan", "nan32")},
    **{sign + word: float(f"{sign}inf") for sign in ("", "+", "-") for word in ("inf", "inf32", "infinity")},
    **dict.fromkeys(("", "na", "n/a", "null", "nothing", "missing"), nan),
    **dict.fromkeys(("true", "t", ".true.", "yes", "accepted"), 1.0),
    **dict.fromkeys(("false", "f", ".false.", "no", "rejected"), 0.0),
}
ROUND_DIGITS = 6  # of C's %g: what a damping or step length such as 0.001 is taken to be good for


class Printed(NamedTuple):
    """Values, and how far from each the program's own number may lie."""

    value: Array
    error: Array

    def at(self, index: Any) -> "Printed":
        return Printed(self.value[index], self.error[index])

    def reshape(self, *shape: int) -> "Printed":
        return Printed(self.value.reshape(shape), self.error.reshape(shape))


class Token(NamedTuple):
    """One number in a file."""

    value: float
    digits: int = 0  # significant ones
    place: float = -inf  # the last digit counts 10^place
    padded: bool = True  # it shows trailing zeros, so none were dropped


def token(text: str) -> Token | None:
    """None unless the text is a number.

    >>> token("0.1250D+02")
    Token(value=12.5, digits=4, place=-2, padded=True)
    """
    if not (match := NUMBER.fullmatch(text)):
        return Token(WORDS[text.lower()]) if text.lower() in WORDS else None
    sign, whole, fraction, exponent, bare = match.groups("")
    power = int(exponent or bare or 0)
    value = float(f"{sign}{whole}.{fraction}e{power}")
    if not isfinite(value) or (value == 0 and exponent):  # in exponent form, only 0 prints as 0
        return Token(value)
    return Token(value, len((whole + fraction).lstrip("0")), power - len(fraction), fraction[1:].endswith("0"))


def printed(tokens: Sequence[Token], often_round: bool = False) -> Printed:
    """One field's numbers, from all rows. The error is half a unit in the last place.

    Formats such as %g drop trailing zeros, so 0.5 among 0.12345678s is good for more than it shows. A number far
    shorter than the longest gets the coarser of the two precisions that the field could have: its most significant
    digits, or its most decimals. In a field that is `often_round`, all may be short.

    >>> printed([token("0.5"), token("0.12345678")]).error.tolist()
    [5e-09, 5e-09]
    """
    value, digits, place, padded = np.array(tokens, dtype=float).reshape(-1, 4).T
    shown = np.isfinite(place)
    most, finest = digits.max(initial=0), place[shown].min(initial=0)
    if often_round and not padded[shown].any() and np.char.str_len(_mantissas(value[shown])).max(initial=0) <= 3:
        most, finest = max(most, ROUND_DIGITS), -inf
    short = (padded == 0) & (digits < max(most - 4, 3 + 3 * (finest == -inf)))
    pooled = np.maximum(np.where(digits > 0, place + digits - most, -inf), finest)
    return Printed(value.copy(), 10.0 ** np.minimum(np.where(short, pooled, place), 300) / 2)


def _mantissas(values: Array) -> Any:
    """The digits of each, without the zeros at either end."""
    return np.array([f"{abs(value):.14e}".split("e")[0].replace(".", "").strip("0") for value in values], dtype=str)
