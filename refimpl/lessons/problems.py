"""What the lessons share: their titles, the concrete table, names for axes, and a function's values over a plane."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from refimpl.data import example_path
from refimpl.estimators.base import paired
from refimpl.numerics.checks import MAX_MAGNITUDE, Array, as_count, as_matrix

LESSONS = {  # the module, its `Topic`, and the title
    "backprop": ("Backpropagation", "Backpropagation"),
    "lm": ("LevenbergMarquardt", "Levenberg-Marquardt"),
    "ga": ("Genetic", "A genetic algorithm"),
    "pca": ("PrincipalComponents", "Principal component analysis"),
    "anfis": ("Fuzzy", "Sugeno ANFIS"),
    "ridge": ("RidgeRegression", "Ridge regression"),
    "sqp": ("Sqp", "Sequential quadratic programming"),
    "validation": ("Validation", "How validation flatters a model"),
}
Names = Sequence[str] | None
GRID_LINES = 70  # each way; the function is called once at each crossing


def concrete() -> dict[str, Any]:
    """Yeh's 1,030 strength tests, as a lesson's arguments."""
    header, *lines = example_path("concrete").read_text(encoding="utf-8").splitlines()
    table, words = np.loadtxt(lines, delimiter=","), header.replace("_", " ").split(",")
    names = [f"{word} ({'days' if word == 'age' else 'kg/m³'})" for word in words[:-1]]
    return {"X": table[:, :-1], "y": table[:, -1], "names": names, "target": "strength (MPa)"}


def named(names: Names, count: int, table: Any = None) -> list[str]:
    """The names given, or a data frame's headers, or x1, x2 and so on. A name that repeats gets its place."""
    found = getattr(table, "columns", None) if names is None else [names] if isinstance(names, str) else names
    if found is not None and len(found) != count:
        raise ValueError(f"names has {len(found)} entries, but there are {count} variables")
    texts = [f"x{j + 1}" for j in range(count)] if found is None else [str(name) for name in found]
    return [f"{text} ({j + 1})" if text in texts[:j] else text for j, text in enumerate(texts)]


class Data(NamedTuple):
    """A table with one target."""

    X: Array
    y: Array
    names: list[str]
    target: str

    @classmethod
    def of(cls, X: ArrayLike, y: ArrayLike, names: Names, target: str | None) -> "Data":
        matrix = as_matrix(X, "X", largest=MAX_MAGNITUDE)
        values = paired(matrix, y)
        if values.size != len(matrix):
            raise ValueError(f"this lesson takes one target, but y has {values.shape[1]} columns")
        target = target or getattr(y, "name", None) or "y"
        return cls(matrix, values.ravel(), named(names, matrix.shape[1], X), str(target))


def as_row(row: int, rows: int) -> int:
    """The number of a row that exists."""
    if as_count(row, "row", least=0) >= rows:
        raise ValueError(f"row must be from 0 to {rows - 1}, not {row}")
    return row


class Plane(NamedTuple):
    """Values over a grid of two variables, as `contour` wants them."""

    x1: Array
    x2: Array
    values: Array  # x2 by x1 by the function's values; NaN where it is undefined


def grid_points(x1: Array, x2: Array) -> Array:
    """Every crossing, one a row."""
    return np.column_stack([x.ravel() for x in np.meshgrid(x1, x2)])


def window(points: Array, margin: float = 0.2) -> tuple[Array, Array]:
    """The corners of a box around the points. It has a width even if they have none."""
    low, high = points.min(axis=0), points.max(axis=0)
    span = np.where(high - low > 1e-6 * np.abs(high), high - low, np.where(high == 0, 1, np.abs(high)))
    return low - margin * span, high + margin * span


def survey(fun: Callable[[Array], ArrayLike], low: Array, high: Array, width: int = 1) -> Plane | None:
    """`fun`, which returns `width` values, over a box. None unless exactly two variables have room to vary."""
    if len(low) != 2 or (low >= high).any():
        return None
    x1, x2 = np.linspace(low, high, GRID_LINES).T
    values = np.array([defined(fun, x, width) for x in grid_points(x1, x2)])
    return Plane(x1, x2, values.reshape(GRID_LINES, GRID_LINES, width))


def defined(fun: Callable[[Array], ArrayLike], x: Array, width: int) -> Array:
    """fun(x), or NaN. A picture visits points that the solver never would, where the function may raise."""
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(fun(x), dtype=float).reshape(width)
    except (ArithmeticError, ValueError):
        return np.full(width, np.nan)
    return np.where(np.isfinite(values), values, np.nan)
