"""Calling a user's function. Outside its domain it counts as NaN, which solvers take for a rejected step."""

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

import numpy as np

from refimpl.numerics.checks import Array, as_vector

SCHEMES = ("2-point", "3-point", "cs")  # SciPy's names for a derivative that is not given
MATH_ERRORS = ("math domain error", "expected a ")  # how `math` words its ValueError, before Python 3.14 and since
MAX_VARIABLES = 5000  # the matrices are dense: beyond this an iteration takes many seconds, and gigabytes
MAX_ENTRIES = 500_000_000  # of a Jacobian: 4 GB


def as_start(x0: Any) -> Array:
    x = as_vector(x0, "x0")
    if len(x) > MAX_VARIABLES:
        raise ValueError(f"there are {len(x)} variables, but dense matrices allow {MAX_VARIABLES}")
    return x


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


def require_arguments(function: Callable[..., Any], name: str, *arguments: str) -> None:
    """Refuse a replacement for one of an algorithm's ingredients, if it cannot be called with these arguments."""
    try:
        signature(function).bind(*arguments)
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a function of ({', '.join(arguments)})") from None


class UserResiduals:
    """Residuals and their Jacobian, called as SciPy calls them. A row that is masked at the start stays at 0."""

    def __init__(
        self, fun: Callable[..., Any], jac: Any = None, args: Any = (), kwargs: Mapping[str, Any] | None = None
    ) -> None:
        if not callable(fun):
            raise ValueError(f"fun must be a function, not {fun!r}")
        named = kwargs or {}
        self.fun = (lambda x: fun(x, *args, **named)) if len(args) or named else fun
        self.jac = lambda x: jac(x, *args, **named)
        self.shape: tuple[int, ...] = ()  # of the residuals, once they have been seen
        self.masked: Any = None
        self.calls = 0

    def residuals(self, x: Array) -> Array:
        self.calls += 1
        found = or_nan(self.fun, self.shape, x.copy()) if self.shape else self._first(x)
        r = returned(found, self.shape, "fun")
        if self.masked is not None:
            mask = np.ma.getmaskarray(found)
            if (self.masked & ~mask).any():
                raise ValueError("fun masks rows at x0 that it does not mask elsewhere; start where it is defined")
            r[mask] = np.nan  # masked arithmetic also masks what it cannot compute
            r[self.masked] = 0.0
        return r

    def _first(self, x: Array) -> Any:
        found = self.fun(x.copy())
        r = np.array(found, ndmin=1)
        if r.ndim != 1 or r.size == 0 or r.dtype.kind not in "fiu":
            raise ValueError(f"fun must return a vector of real residuals, not {r.dtype} of shape {r.shape}")
        if r.size * x.size > MAX_ENTRIES:
            raise ValueError(f"the Jacobian would have {r.size * x.size:,} entries, and the limit is {MAX_ENTRIES:,}")
        self.shape = r.shape
        if type(found).__name__ == "MaskedArray":
            self.masked = np.ma.getmaskarray(found).copy()
            if self.masked.all():
                raise ValueError("every residual is masked at x0")
        return found

    def jacobian(self, x: Array) -> Array:
        shape = *self.shape, len(x)
        found = or_nan(self.jac, shape, x.copy())
        if hasattr(found, "matmat"):  # SciPy's LinearOperator
            found = found @ np.eye(len(x))
        J = returned(found, shape, "jac, with a row for each residual,")
        if self.masked is not None:
            J[self.masked] = 0.0
        return J
