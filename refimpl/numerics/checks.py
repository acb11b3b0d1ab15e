"""What users pass in becomes float64 arrays here, or a ValueError that names the cause."""

from collections.abc import Iterable, Mapping
from math import isfinite
from numbers import Real
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
Seed = int | np.random.Generator | np.random.RandomState | None
T = TypeVar("T")

EPS = float(np.finfo(float).eps)
MAX_MAGNITUDE = 1e100  # of a number in a table, so that sums of squares cannot overflow


def as_array(values: ArrayLike, name: str, missing: bool = False, largest: float = np.inf) -> Array:
    """Finite real numbers, of any shape; with `missing`, NaN too. An array that already is such is not copied."""
    array = _floats(values, name)
    flat = array.ravel("K")
    if np.vdot(flat, flat) < largest * largest:  # the quickest proof that every number is finite and not too large
        return array
    if missing and np.fmax.reduce(np.abs(flat), initial=0) < largest:  # fmax passes over NaN
        return array
    faults = {
        "infinity" if missing else "NaN or infinity": np.isinf(array) if missing else ~np.isfinite(array),
        f"a number larger than {largest:g}": np.abs(array) > largest,
    }
    for fault, bad in faults.items():
        if bad.any():
            where = f" at index {np.argwhere(bad)[0].tolist()}" if array.ndim else ""
            raise ValueError(f"{name} holds {fault}{where}")
    return array


def _floats(values: Any, name: str) -> Array:
    """Some messages here and below are worded as scikit-learn's estimator checks expect."""
    if hasattr(values, "toarray"):
        raise ValueError(f"{name} is sparse, which is not supported; pass {name}.toarray()")
    try:
        array = np.asarray(values)
        if array.dtype.kind == "c":
            raise TypeError("Complex data not supported")
        array = array.astype(float, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise ValueError(f"{name} must be a dense array of real numbers: {error}") from None
    return np.where(values.mask, np.nan, array) if type(values).__name__ == "MaskedArray" else array


def as_vector(values: ArrayLike, name: str) -> Array:
    """One or more finite numbers in one dimension."""
    vector = np.atleast_1d(as_array(values, name))
    if vector.ndim != 1 or vector.size == 0:
        raise ValueError(f"{name} must be a vector of at least one number, but has shape {vector.shape}")
    return vector


def as_matrix(values: ArrayLike, name: str, missing: bool = False, largest: float = np.inf) -> Array:
    """Finite numbers in at least one row and one column."""
    matrix = as_array(values, name, missing, largest)
    if matrix.ndim != 2 or matrix.size == 0:
        hint = ""
        if matrix.ndim == 1:
            hint = ". Reshape your data: reshape(-1, 1) makes one column and reshape(1, -1) one row"
        elif matrix.shape[1:] == (0,):
            hint = f": 0 feature(s) (shape={matrix.shape}) while a minimum of 1 is required."
        raise ValueError(f"{name} must be a matrix of at least one row and column, but has shape {matrix.shape}{hint}")
    return matrix


def as_box(lower: ArrayLike, upper: ArrayLike, n: int) -> tuple[Array, Array]:
    """Lower and upper bounds for n variables. One number serves them all, and an infinite one is no bound."""
    try:
        low, high = np.full(n, lower, dtype=float), np.full(n, upper, dtype=float)
    except (TypeError, ValueError):
        raise ValueError(f"bounds must be numbers, for each of the {n} variables or for all at once") from None
    possible = (low <= high) & (low < np.inf) & (high > -np.inf)
    if not possible.all():
        j = np.argmin(possible)
        raise ValueError(f"the bounds of variable {j} leave it no value: lower {low[j]:g}, upper {high[j]:g}")
    return low, high


def box_from_pairs(bounds: Any, n: int | None = None) -> tuple[Array, Array]:
    """The same from None, from SciPy's `Bounds`, or from one (low, high) pair a variable, where None is no bound.

    If n is given, one pair serves all the variables.
    """
    if hasattr(bounds, "lb"):
        return as_box(bounds.lb, bounds.ub, n or np.broadcast(bounds.lb, bounds.ub).size)
    try:
        pairs = [(_limit(low, -np.inf), _limit(high, np.inf)) for low, high in (() if bounds is None else bounds)]
    except (TypeError, ValueError):
        raise ValueError("bounds must be one (low, high) pair for each variable") from None
    if n is not None and len(pairs) <= 1:
        pairs = (pairs or [(-np.inf, np.inf)]) * n
    if n not in (None, len(pairs)):
        raise ValueError(f"bounds has {len(pairs)} pairs, but there are {n} variables")
    return as_box([low for low, _ in pairs], [high for _, high in pairs], len(pairs))


def _limit(value: Any, absent: float) -> Any:
    return absent if value is None else value.item() if isinstance(value, np.ndarray) else value


def as_count(value: Any, name: str, least: int = 1) -> int:
    """A whole number of at least `least`."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def as_number(value: Any, name: str, low: float = -np.inf, high: float = np.inf) -> float:
    """A finite number from `low` to `high`, both included."""
    if not (isinstance(value, Real) and isfinite(value) and low <= float(value) <= high):
        raise ValueError(f"{name} must be a finite number from {low:g} to {high:g}, not {value!r}")
    return float(value)


def as_flag(value: Any, name: str) -> bool:
    """True or False. The text "False" would otherwise count as true."""
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def as_rng(seed: Seed, name: str = "seed") -> np.random.Generator:
    """A generator from a whole number, from NumPy's generators of either kind, or from None for a fresh one."""
    if isinstance(seed, np.random.RandomState):
        seed = seed.randint(2**31 - 1)
    return np.random.default_rng(
        seed if isinstance(seed, np.random.Generator | None) else as_count(seed, name, least=0)
    )


def as_weights(sample_weight: ArrayLike | None, rows: int) -> Array | None:
    """One weight of at least 0 for each row, or None for no weights. A weight of k counts as k copies of its row."""
    if sample_weight is None:
        return None
    weights = as_array(sample_weight, "sample_weight", largest=MAX_MAGNITUDE)
    if weights.shape not in ((), (rows,)):
        raise ValueError(
            f"sample_weight must have one value for each of the {rows} rows, but has shape {weights.shape}"
        )
    if weights.min() < 0:
        raise ValueError(f"sample_weight must be at least 0, not {weights.min():g}")
    if not weights.any():
        raise ValueError("sample_weight is zero for every row; at least one weight must be above zero")
    return np.full(rows, weights)


def choose(options: Mapping[str, T], name: Any, what: str) -> T:
    """The option of this name, or an error that lists them."""
    if not isinstance(name, str) or name not in options:
        raise ValueError(f"unknown {what} {name!r}; choose from {', '.join(options)}")
    return options[name]


def as_names(names: str | Iterable[str] | None) -> list[str] | None:
    """One column's name, or several, as a list of text. A data frame's header may be a number."""
    return None if names is None else [str(names)] if isinstance(names, str | int) else list(map(str, names))


def quoted(names: Iterable[object]) -> str:
    """Users' names as they appear in messages."""
    return ", ".join(repr(str(name)) for name in names)
