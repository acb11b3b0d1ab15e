"""Calling a user's function. Outside its domain it counts as NaN, which solvers take for a rejected step."""

from collections.abc import Callable
from typing import Any

import numpy as np

from refimpl.numerics.checks import Array

SCHEMES = ("2-point", "3-point", "cs")  # SciPy's names for a derivative that is not given
MATH_ERRORS = ("math domain error", "expected a ")  # how `math` words its ValueError, before Python 3.14 and since


def or_nan(fun: Callable[..., Any], shape: tuple[int, ...], *args: Any) -> Any:
    """fun(*args), or NaN in this shape where arithmetic fails. Any other exception is the caller's to see.

    Solvers call a function directly at the start, where a failure is more likely a mistake in it than a step too far.
    """
    try:
        return fun(*args)
    except (ArithmeticError, ValueError) as error:
        if isinstance(error, ValueError) and not str(error).startswith(MATH_ERRORS):
            raise
        return np.full(shape, np.nan)


def real_or_nan(values: Any) -> Any:
    """Python's power of a negative number is complex, where NumPy's is NaN."""
    return np.where(values.imag == 0, values.real, np.nan) if values.dtype.kind == "c" else values


def returned(value: Any, shape: tuple[int, ...], name: str) -> Array:
    """A copy of what a user's function returned, in this shape. Axes of length 1 may differ; NaN is let through."""
    if type(value) is np.ndarray and value.shape == shape and value.dtype == float:
        return value.copy()
    array = real_or_nan(np.array(value.toarray() if hasattr(value, "toarray") else value))
    if array.dtype.kind not in "fiu":
        raise ValueError(f"{name} must return real numbers, but returned {value!r}")
    if array.shape != shape and shape != (-1,) and array.squeeze().shape != tuple(k for k in shape if k != 1):
        raise ValueError(f"{name} must return shape {shape}, but returned shape {array.shape}")
    return array.astype(float, copy=False).reshape(shape)


def given_derivative(value: Any, name: str) -> Callable[..., Any] | None:
    """The function, or None for each of SciPy's ways to ask for finite differences."""
    if callable(value):
        return value
    if value is None or value is False or (isinstance(value, str) and value in SCHEMES):
        return None
    raise ValueError(f"{name} must be a function, None or one of {', '.join(SCHEMES)}, not {value!r}")


def or_nan_on_any_error(fun: Callable[[Any], Any], shape: tuple[int, ...]) -> Callable[[Any], Any]:
    """For points that a safeguard picks far from the solver's path, where the user's function may refuse to work."""

    def tolerant(x: Any) -> Any:
        try:
            return fun(x)
        except Exception:
            return np.full(shape, np.nan)

    return tolerant
