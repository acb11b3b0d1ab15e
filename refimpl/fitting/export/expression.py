"""Expressions and named assignments, which can be evaluated here or spelt out in any language (printer.py).

A value is a number or a vector, and operations act element by element, as in NumPy. Constants may also be matrices.
Two operations, `total` and `largest`, run over an index j: within them a vector is v[j] and a matrix is W[i][j].
Everywhere else a vector is v[i]. So a layer of a network is

    h = named("h", "hidden units", apply("tanh", b + total(W * u)))        h[i] = tanh(b[i] + sum_j W[i][j] u[j])

They never nest, and `stack`, which lists a vector's elements, is always a whole assignment. So each assignment is at
most a loop within a loop, or a column of cells with a SUMPRODUCT in each.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import count
from typing import Any

import numpy as np

from refimpl.numerics.checks import Array

OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": lambda *terms: reduce(np.add, terms),
    "*": lambda *factors: reduce(np.multiply, factors),
    "-": np.subtract,
    "/": np.divide,
    **{name: getattr(np, name) for name in ("negative", "square", "abs", "sqrt", "exp", "log", "tanh", "sinh")},
    "asinh": np.arcsinh,
    "min": np.minimum,
    "max": np.maximum,
    "at_least": lambda x, bound: 1.0 * (x >= bound),
    "gap": lambda x: 1.0 * np.isnan(x),
    "fill": lambda x, value: value if np.isnan(x) else x,
    "total": lambda x: x.sum(axis=-1),
    "largest": lambda x: x.max(axis=-1),
    "item": lambda vector, index: vector[int(index)],
    "stack": lambda *items: np.array(items),
}


@dataclass(frozen=True, eq=False)
class Expr:
    """`op` is an operation, "number", or one of the three that have names: "input", "constants" and "named"."""

    op: str
    args: tuple["Expr", ...] = ()
    shape: tuple[int, ...] = ()
    value: Any = None  # a number, an array of constants, or an input's Variable
    name: str = ""
    meaning: str = ""
    labels: tuple[str, ...] = ()  # of a vector that has one element for each feature

    def uses(self) -> list["Expr"]:
        """The names that appear in it."""
        return [used for arg in self.args for used in ([arg] if arg.name else arg.uses())]

    def __add__(self, other: "Expr | float") -> "Expr":
        return apply("+", *(self.args if self.op == "+" else [self]), other)

    def __mul__(self, other: "Expr | float") -> "Expr":
        return apply("*", *(self.args if self.op == "*" else [self]), other)

    def __sub__(self, other: "Expr | float") -> "Expr":
        return apply("-", self, other)

    def __truediv__(self, other: "Expr | float") -> "Expr":
        return apply("/", self, other)

    def __neg__(self) -> "Expr":
        return apply("negative", self)


def number(value: float) -> Expr:
    return Expr("number", value=float(value) + 0.0)


def constants(name: str, meaning: str, values: Array) -> Expr:
    """Axes of length 1 are dropped: a single value is written in place, and a single row or column is a vector."""
    values = np.squeeze(values) + 0.0
    return Expr("constants", (), values.shape, values, name, meaning) if values.ndim else number(float(values))


def named(name: str, meaning: str, x: Expr) -> Expr:
    """An assignment, unless x is short already."""
    return x if x.name or x.op == "number" else Expr("named", (x,), x.shape, None, name, meaning, x.labels)


def apply(op: str, *operands: Expr | float) -> Expr:
    args = tuple(x if isinstance(x, Expr) else number(x) for x in operands)
    shape = max((x.shape for x in args), key=len)
    return Expr(op, args, shape, labels=next((x.labels for x in args if x.labels and x.shape == shape), ()))


def total(x: Expr, op: str = "total") -> Expr:
    return Expr(op, (x,), x.shape[:-1]) if x.shape else x


def stack(elements: Sequence[Expr], labels: Sequence[str] = ()) -> Expr:
    return Expr("stack", tuple(elements), (len(elements),), labels=tuple(labels)) if elements[1:] else elements[0]


def items(x: Expr) -> Sequence[Expr]:
    """The elements of a number or a vector."""
    listed = x.args[0] if x.op == "named" else x
    if not x.shape:
        return [x]
    if x.op == "stack" or (listed.op == "stack" and all(element.name for element in listed.args)):
        return listed.args
    x = named("v", "intermediate values", x)
    return [Expr("item", (x, number(k))) for k in range(x.shape[0])]


def in_order(results: Iterable[Expr]) -> dict[Expr, str]:
    """All that has a name and is needed for the results, each after what it uses. Repeated names are numbered."""
    found: dict[Expr, None] = {}

    def visit(x: Expr) -> None:
        if x not in found:
            for used in sorted(x.uses(), key=lambda used: used.op == "constants"):  # these go with their own step
                visit(used)
            found[x] = None

    for result in results:
        visit(result)
    repeats, numbers = Counter(x.name for x in found), defaultdict[str, Iterator[int]](lambda: count(1))
    return {x: f"{x.name}{next(numbers[x.name])}" if repeats[x.name] > 1 else x.name for x in found}


def evaluate(x: Expr, known: dict[Expr, Any]) -> Any:
    """`known` starts with the inputs' values, and gains the value of each assignment."""
    if x in known:
        return known[x]
    if x.op == "named":
        return known.setdefault(x, evaluate(x.args[0], known))
    return OPERATIONS[x.op](*(evaluate(arg, known) for arg in x.args)) if x.args else x.value
