"""What every cross-check's problem offers, and what several of them share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from refimpl.audit.crosscheck.audit import Audit
from refimpl.audit.crosscheck.diagnosis import Variation
from refimpl.estimators.scaling import standardise
from refimpl.numerics.checks import Array, as_array, as_matrix
from refimpl.numerics.differences import Differences

Row = dict[str, Any]

GRADIENT = ("gradient", "grad", "g")
MAX_COLUMNS, MAX_NUMBERS = 500, 5_000_000  # of their own data, which is fitted again for every known mistake


class Problem(ABC):
    """A dataclass whose fields are the problem. Their defaults are the standard problem, which the docstring states."""

    subject: ClassVar[str]

    @abstractmethod
    def check(self, audit: Audit) -> None:
        """Judge `audit.trace`."""

    @abstractmethod
    def reference(self) -> list[Row]:
        """Our own trace, with every intermediate quantity."""

    def call(self, function: Callable[..., Any]) -> list[Row]:
        """The trace that their function gives."""
        raise ValueError(f"{self.subject} is checked from its iterates, not from a function")

    def inputs(self) -> dict[str, Array]:
        """What the other program must read, by the name of its file."""
        return {}


def simulated(rows: int, columns: int, first: int = 0) -> Array:
    """Numbers of 3 decimals, spread evenly from -1 to 1. A formula makes them, so every release has the same."""
    roots = np.sqrt([2, 3, 5, 7, 11, 13, 17, 19, 23, 29])[first : first + columns]
    return (2 * (np.arange(1.0, rows + 1)[:, None] * roots % 1) - 1).round(3)


def surface(rows: int) -> tuple[Array, Array]:
    """Two inputs, and a smooth target with a little scatter."""
    u, v, scatter = simulated(rows, 3).T
    return np.column_stack([u, v]), (np.sin(2 * u) + u * v - 0.5 * v * v + 0.3 + 0.05 * scatter).round(3)


def complex_step(fun: Callable[[Array], Any]) -> Callable[[Array], Array]:
    """The derivative of one of our own functions, which is exact to rounding."""
    return lambda x: np.array([np.imag(fun(x + 1e-30j * unit)) for unit in np.eye(len(x))]).T * 1e30


def central_differences(fun: Callable[[Array], Any], x: Array, low: Array, high: Array) -> Array:
    """The Jacobian of one of theirs. It is not called further outside the bounds than x is."""
    differences = Differences(lambda x: np.atleast_1d(fun(x)), np.minimum(low, x), np.maximum(high, x))
    differences.central = True
    f = differences.fun(x)
    return differences.jacobian(x, f)[0] if np.isfinite(f).all() else np.full((len(f), len(x)), np.nan)


def their_inputs(X: Any) -> Array:
    matrix = as_matrix(X, "X")
    if matrix.shape[1] > MAX_COLUMNS or matrix.size > MAX_NUMBERS:
        raise ValueError(f"X can have {MAX_COLUMNS} columns and {MAX_NUMBERS:,} numbers, not the shape {matrix.shape}")
    return matrix


def table(X: Any, y: Any, standard: tuple[Array, Array]) -> tuple[Array, Array]:
    """Their inputs and targets as matrices, or else the standard ones."""
    if (X is None) != (y is None):
        raise ValueError("X and y must be given together")
    X, y = standard if X is None else (X, y)
    X, Y = their_inputs(X), np.atleast_1d(as_array(y, "y"))
    if len(Y) != len(X):
        raise ValueError(f"X has {len(X)} rows, but y has {len(Y)}")
    return X, Y.reshape(len(X), -1)


@dataclass(eq=False)
class Training:
    """The data that a model learns from."""

    X: Any = None
    y: Any = None
    standardised: Any = False  # whether each column is first given mean 0 and deviation 1, over all rows
    held_out: Any = ()  # the rows that take no further part, counted from 0

    def prepare(self, standard_rows: int) -> None:
        if self.X is None and (self.standardised or np.size(self.held_out)):
            raise ValueError("this run had data of its own: give them as X and y, or with --data")
        both = table(self.X, self.y, surface(standard_rows))
        kept = ~np.isin(np.arange(len(both[0])), self.held_out)
        if self.standardised not in (0, 1) or not 0 < kept.sum() == len(kept) - np.size(self.held_out):
            raise ValueError(f"standardised must be yes or no, and held_out some of the rows 0 to {len(kept) - 1}")
        self.X, self.y = ((standardise(each).predict(each) if self.standardised else each)[kept] for each in both)


def cost_scales(N: int) -> dict[str, float]:
    """The other costs that are made of N squared errors, as multiples of half their sum."""
    return {"the plain sum of squares": 2, "the mean square": 2 / N, "half the mean square": 1 / N}


def cost_forms(N: int) -> list[Variation]:
    """Whichever of these a program prints, it may be minimising half the sum of squares."""
    forms: dict[str, Any] = {name: partial(np.multiply, c) for name, c in cost_scales(N).items()}
    forms |= {"the root mean square": lambda F: np.sqrt(2 * F / N), "the norm": lambda F: np.sqrt(2 * F)}
    return [Variation("cost-form", f"it is {name} of the errors", {"form": f}) for name, f in forms.items()]


def named(result: Any, names: Sequence[str]) -> Row:
    """What their function returned: a dictionary, a tuple in the order of `names`, or the first of them alone."""
    if result is None:
        raise ValueError(f"the function returned None, not {' and '.join(names)}")
    if isinstance(result, Mapping):
        return dict(result)
    if len(names) == 1 or not isinstance(result, tuple):
        return {names[0]: result}
    if len(result) > len(names):
        raise ValueError(f"the function returned {len(result)} values, not {' and '.join(names)}")
    return dict(zip(names, result, strict=False))


def vector(result: Any, name: str, size: int) -> Array:
    """What their function returned, when that must be one vector."""
    values = np.array(named(result, [name]).get(name), dtype=float).ravel()
    if len(values) != size:
        raise ValueError(f"the function returned {len(values)} values, but {name} has {size}")
    return values
