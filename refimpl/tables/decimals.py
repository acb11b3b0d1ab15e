"""Many numbers read from text at once, to the same floats as `float` gives.

The cells stand side by side in a matrix of letters, whose row k holds the k-th letter of each. -12.5e3 is read as the
integer -125 times a power of ten. The rare product whose rounding is not certain is left to `float`.
"""

from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from refimpl.numerics.checks import Array, Indices, Mask

Bytes = NDArray[np.uint8]

LONGEST = 40  # letters in a number; the text must go on for as many after its last cell
MOST_DIGITS = 19  # an unsigned integer of 64 bits holds any such number
MOST_POWER = 60  # of ten, up or down
ERROR = 2.0**-74  # relative: four roundings in a tail that is 2⁻²⁴ of the product
PLACES = np.arange(LONGEST, dtype=np.uint8)[:, None]


def _head(x: Array) -> Array:
    """The first 26 bits of a float, so that the product of two heads is exact."""
    return (x.view(np.int64) & -(2**27)).view(float)


EXACT_TENS = np.array([float(10**k) for k in range(23)])
_POWERS = [Fraction(10) ** k for k in range(-MOST_POWER, MOST_POWER + 1)]
TEN_HEADS = _head(np.array(_POWERS, dtype=float))
TEN_TAILS = np.array([power - Fraction(head) for power, head in zip(_POWERS, TEN_HEADS, strict=True)], dtype=float)


class Digits(NamedTuple):
    """What a sign, digits and at most one decimal mark spell."""

    valid: Mask
    sign: NDArray[np.int8]
    integer: NDArray[np.uint64]
    length: Bytes  # of the integer, in digits
    decimals: Bytes
    mark: Bytes


def read_decimals(text: Bytes, starts: Indices, lengths: Indices) -> tuple[Array, Bytes, Mask]:
    """Each cell's number or NaN, the point or comma that was taken as its decimal mark, and whether that is in doubt.

    It is in doubt in 1.234 and 12,345, where it may separate thousands.

    >>> text = np.frombuffer(b"-12.5e3;7 d;1,234".ljust(99), np.uint8)
    >>> numbers, marks, doubtful = read_decimals(text, np.array([0, 8, 12]), np.array([7, 3, 5]))
    >>> numbers.tolist(), marks.tolist() == [ord("."), 0, ord(",")], doubtful.tolist()
    ([-12500.0, nan, 1.234], True, [False, False, True])
    """
    ends = lengths.astype(np.uint8) * (lengths <= LONGEST)
    letters = _letters(text, starts, ends)
    e_place = _place_of(letters | 32 == ord("e"))  # that bit makes a letter lower case
    scaled = e_place > 0
    valid, sign, integer, length, decimals, mark = _digits(letters, e_place + ends * ~scaled)
    power = -(decimals * valid).astype(np.int16)
    if (valid & scaled).any():
        rest = (ends - e_place - 1) * (valid & scaled)
        exponent = _digits(_letters(text, starts + e_place + 1, rest), rest)
        valid &= ~scaled | (exponent.valid & (exponent.mark == 0) & (exponent.length <= 4))
        power += valid * exponent.sign * exponent.integer.astype(np.int16)
    numbers, certain = _times_ten_to(power, integer * valid)
    numbers *= sign
    if len(hard := np.flatnonzero(valid & ~(certain & (length <= MOST_DIGITS)))):
        spelled = np.where(letters[:, hard] == ord(","), ord("."), letters[:, hard]).T.copy()
        numbers[hard] = list(map(float, spelled.view(f"S{len(letters)}").ravel().tolist()))
        valid[hard] = np.isfinite(numbers[hard])
    numbers[~valid] = np.nan
    return numbers, mark * valid, valid & ~scaled & (decimals == 3) & (length <= 6) & (integer >= 1000)


def _letters(text: Bytes, starts: Indices, ends: Bytes) -> Bytes:
    """A column for each cell, with zeros from its end on."""
    rows = _rows_for(ends)
    windows: np.ndarray = np.ndarray(len(text) - rows, f"V{rows}", text, strides=1)  # one begins at each letter
    letters = windows[starts].view(np.uint8).reshape(-1, rows).T.copy()
    letters *= PLACES[:rows] < ends
    return letters


def _rows_for(ends: Bytes) -> int:
    """A multiple of 4, which `_integer` needs."""
    return 4 * max(1, (int(ends.max()) + 3) // 4)


def _place_of(found: Mask) -> Bytes:
    """The last row in which each column is true, or 0."""
    return (found.view(np.uint8) * PLACES[: len(found)]).max(axis=0)


def _digits(letters: Bytes, ends: Bytes) -> Digits:
    letters = letters[: _rows_for(ends)]
    inside, digit = PLACES[: len(letters)] < ends, letters - ord("0")
    is_digit = (inside & (digit < 10)).view(np.uint8)
    is_mark = inside & (letters | 2 == ord("."))  # a comma differs from a point by that bit
    length, mark = is_digit.sum(axis=0, dtype=np.uint8), (letters * is_mark.view(np.uint8)).max(axis=0)
    negative = letters[0] == ord("-")
    signed = negative | (letters[0] == ord("+"))
    decimals = (ends - _place_of(is_mark) - 1) * (mark > 0)
    valid = (length > 0) & (length + signed + (mark > 0) == ends) & ((mark != ord(",")) | (decimals > 0))
    integer = _integer(digit * is_digit, 9 * is_digit + 1)
    return Digits(valid, 1 - 2 * negative.view(np.int8), integer, length, decimals, mark)


def _integer(values: np.ndarray, scales: np.ndarray) -> NDArray[np.uint64]:
    """Horner's rule down each column. Neighbours are first joined in pairs, in the narrowest type that holds them."""
    for narrow in (np.uint8, np.uint16):
        values, scales = values.astype(narrow, copy=False), scales.astype(narrow, copy=False)
        values, scales = values[::2] * scales[1::2] + values[1::2], scales[::2] * scales[1::2]
    integer = values[0].astype(np.uint64)
    for value, scale in zip(values[1:], scales[1:], strict=True):
        integer *= scale
        integer += value
    return integer


def _times_ten_to(power: NDArray[np.int16], integer: NDArray[np.uint64]) -> tuple[Array, Mask | np.bool_]:
    """The nearest float, and whether it is certain."""
    if integer.max() < 2**53 and power.min() > -len(EXACT_TENS) and power.max() <= 0:
        return integer.view(np.int64) / EXACT_TENS.take(-power), np.True_  # exact floats, so there is one rounding
    integer = np.minimum(integer, 10**MOST_DIGITS)  # each factor is split into a head and a tail, as by Dekker
    a = _head(integer.astype(float))
    a_tail = (integer - a.astype(np.uint64)).view(np.int64).astype(float)
    b, b_tail = TEN_HEADS.take(power + MOST_POWER, mode="clip"), TEN_TAILS.take(power + MOST_POWER, mode="clip")
    head, tail = a * b, a * b_tail + a_tail * (b + b_tail)
    low, high = head + (tail - ERROR * head), head + (tail + ERROR * head)
    return low, (low == high) & (abs(power) <= MOST_POWER)
