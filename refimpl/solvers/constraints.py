"""Constraints in SciPy's forms, turned into rows c(x) = 0 and c(x) >= 0."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from refimpl.numerics.checks import Array, as_array, choose
from refimpl.solvers.domain import given_derivative, or_nan, returned

KEYS = ("type", "fun", "jac", "hess", "args")


class Constraint:
    """lower <= fun(x) <= upper, from a dictionary, a `LinearConstraint` or a `NonlinearConstraint`."""

    fun: Any
    args: tuple[Any, ...] = ()

    def __init__(self, given: Any, name: str, x: Array) -> None:
        if isinstance(given, Mapping):
            if unknown := given.keys() - KEYS:
                raise ValueError(f"{name} has the unknown key {unknown.pop()!r}; the keys are {', '.join(KEYS)}")
            kind = str(given.get("type")).lower()
            lower, upper = choose({"eq": (0.0, 0.0), "ineq": (0.0, np.inf)}, kind, f"type of {name}:")
            self.fun, jac, hess, args = given.get("fun"), given.get("jac"), given.get("hess"), given.get("args", ())
            self.args = tuple(args) if np.iterable(args) else (args,)
        elif hasattr(given, "A"):
            A = np.atleast_2d(as_array(given.A.toarray() if hasattr(given.A, "toarray") else given.A, name))
            if A.shape[1] != len(x):
                raise ValueError(f"{name} has {A.shape[1]} columns, but there are {len(x)} variables")
            self.fun, jac, hess = A.dot, lambda x: A, lambda x, v: np.zeros((len(x), len(x)))
            lower, upper = given.lb, given.ub
        elif hasattr(given, "lb") and hasattr(given, "fun"):
            self.fun, jac, hess, lower, upper = given.fun, given.jac, given.hess, given.lb, given.ub
        else:
            raise ValueError(f"{name} must be a dictionary, a LinearConstraint or a NonlinearConstraint")
        for setting in "keep_feasible", "finite_diff_rel_step":
            if (value := getattr(given, setting, None)) is not None and np.any(value):
                raise ValueError(f"{name} sets {setting}, which is not supported for a single constraint")
        if not callable(self.fun):
            raise ValueError(f"{name} needs a function as its 'fun'")
        self.name, self.jac = name, given_derivative(jac, f"the jac of {name}")
        self.hess = hess if callable(hess) else None  # (x, v) -> Σ vᵢ ∇²funᵢ
        self.size = returned(self.fun(x.copy(), *self.args), (-1,), name).size
        try:
            lows, highs = np.full(self.size, lower, dtype=float), np.full(self.size, upper, dtype=float)
        except ValueError:
            raise ValueError(f"{name} has {self.size} values, but another number of limits") from None
        self.limits = list(zip(lows.tolist(), highs.tolist(), strict=True))
        if not all(low <= high and low < np.inf and high > -np.inf for low, high in self.limits):
            raise ValueError(f"the limits of {name} leave it no value: lower {lower}, upper {upper}")

    def values(self, x: Array) -> Array:
        return returned(or_nan(self.fun, (self.size,), x.copy(), *self.args), (self.size,), self.name)

    def jacobian(self, x: Array) -> Array:
        assert self.jac
        shape = self.size, len(x)
        return returned(or_nan(self.jac, shape, x.copy(), *self.args), shape, f"the jac of {self.name}")


class Constraints:
    """One constraint, a sequence of them or None, as rows: first c(x) = 0, then c(x) >= 0.

    A row reads one of the stacked values v of the functions: c = sign (v[index] - level). Rows keep the order in which
    they were given, and a value with two limits gives its lower row and then its upper one. Each function is called
    once at `x0`, to learn how many values it has.
    """

    def __init__(self, given: Any, x0: Array) -> None:
        if isinstance(given, Mapping) or not hasattr(given, "__iter__"):
            given = [] if given is None else [given]
        parts = [Constraint(each, f"constraint {i}", x0) for i, each in enumerate(given)]
        self.parts = [part for part in parts if part.size]
        limits = [pair for part in self.parts for pair in part.limits]
        equal = [(i, 1.0, low) for i, (low, high) in enumerate(limits) if low == high]
        sides = [
            (i, sign, level)
            for i, (low, high) in enumerate(limits)
            for sign, level in ((1.0, low), (-1.0, high))
            if low < high and abs(level) < np.inf
        ]
        index, self.sign, self.level = np.array(equal + sides).reshape(-1, 3).T
        self.index, self.equalities = index.astype(np.intp), len(equal)
        self.as_given = equal + sides == [(i, 1, 0) for i in range(len(limits))]  # the values are the rows

    def __len__(self) -> int:
        return len(self.index)

    def values(self, x: Array) -> Array:
        """The rows c(x), with NaN where a function is undefined."""
        return self.from_blocks([part.values(x) for part in self.parts])

    def from_blocks(self, blocks: list[Array]) -> Array:
        """The rows, from the values of each part."""
        stacked = stack(blocks, ())
        return stacked if self.as_given else self.sign * (stacked[self.index] - self.level)

    def jacobian(self, blocks: list[Array], n: int) -> Array:
        """Of the rows, from that of each part."""
        stacked = stack(blocks, (n,))
        return stacked if self.as_given else self.sign[:, None] * stacked[self.index]

    def violations(self, x: Array) -> Array:
        """By how much each row fails, >= 0 or NaN."""
        c = self.values(x)
        return np.concatenate([np.abs(c[: self.equalities]), np.maximum(-c[self.equalities :], 0)])


def stack(blocks: list[Array], shape: tuple[int, ...]) -> Array:
    """Any number of blocks, whose rows have this shape, as one."""
    if len(blocks) == 1:
        return blocks[0]
    return np.concatenate(blocks) if blocks else np.empty((0, *shape))
