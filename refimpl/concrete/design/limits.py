"""Limits on a mix, and the text in which users write them: `strength>=50`, `0.3<=water/(cement+slag)<=0.5`."""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from refimpl.numerics.checks import MAX_MAGNITUDE, Array
from refimpl.tables.table import find_column

MAX_TOKENS = 400  # names, numbers and signs in one requirement
SENSES = {">=": 1, "=>": 1, "≥": 1, ">": 1, "<=": -1, "=<": -1, "≤": -1, "<": -1, "==": 0, "=": 0}
SIGNS = {1: ">=", -1: "<=", 0: "="}
OPERATIONS: dict[type, Any] = {ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide}
NUMBER = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
END = r"(?=\s*(?:[-+*/)<>=≤≥]|$))"  # of a name or a number


@dataclass(frozen=True, eq=False)
class Limit:
    """value(V) >= level, <= level or = level, for a sense of 1, -1 or 0. V holds one mix a row."""

    name: str  # of the value
    sense: int
    level: float
    value: Callable[[Array], Array]
    columns: frozenset[int]  # those of V that the value depends on
    plain: bool = False  # whether the value is one column as it stands

    @classmethod
    def on(cls, column: int, name: str, sense: int, level: float) -> "Limit":
        return cls(name, sense, level, lambda V: V[:, column], frozenset([column]), plain=True)

    def __str__(self) -> str:
        return f"{self.name} {SIGNS[self.sense]} {self.level:g}"

    def slack(self, V: Array) -> Array:
        """Positive where there is room. An equality needs 0."""
        with np.errstate(all="ignore"):
            return (self.sense or 1) * (self.value(V) - self.level)

    def holds(self, V: Array) -> Any:
        slack, rounding = self.slack(V), 1e-12 * abs(self.level)
        return slack >= -rounding if self.sense else np.abs(slack) <= rounding


def parse_limits(text: str, names: Sequence[str], in_per_cent: Collection[int] = ()) -> list[Limit]:
    """One limit for each comparison in the text. `names` are those of V's columns.

    30% is 30 beside a column that is `in_per_cent`, and 0.3 beside a ratio or any other column.

    >>> [str(limit) for limit in parse_limits("0.3 < Water/cement <= 50%", ["cement", "water (kg)"])]
    ['Water/cement >= 0.3', 'Water/cement <= 0.5']
    """
    try:
        sides, senses = [("", "")], []  # each side as written, and as Python
        tokens = list(_tokens(text, names))
        codes = {code for _, code in tokens}
        fraction = "/" in codes or not codes & {f"v{j}" for j in in_per_cent}
        for written, code in tokens:
            if fraction and written.endswith("%") and not code.startswith("v"):
                code = repr(float(code) / 100)
            if code in SENSES:
                senses.append(SENSES[code])
                sides.append(("", ""))
            else:
                sides[-1] = sides[-1][0] + written, f"{sides[-1][1]} {code}"
        if not senses:
            raise SyntaxError
        return [_limit(*pair, sense) for pair, sense in zip(pairwise(sides), senses, strict=True)]
    except SyntaxError:
        raise ValueError(
            f"cannot read the requirement {text!r}; write it like 'strength>=50' or 'water/(cement+slag)<=0.45', "
            "in quotes, without units and with a decimal point"
        ) from None
    except ValueError as error:
        raise ValueError(f"in the requirement {text!r}: {error}") from None


def _tokens(text: str, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each piece as written and as Python, where column j is `vj`. Whole names come first, since `w/c` may be one."""
    spellings = {*names, *(re.sub(r"(?<=.)[(\[（].*", "", name).strip() for name in names)}
    known = "|".join(re.escape(name) for name in sorted(spellings, key=len, reverse=True))
    pattern = (
        rf"\s*(?:(?P<number>{NUMBER})(?:\s*%)?{END}|(?P<known>{known}){END}"
        rf"|(?P<sign>{'|'.join(SENSES)}|[-+*/()])|(?P<other>[^-+*/()<>=≤≥]+))"
    )
    if len(matches := list(re.finditer(pattern, text.strip(), re.IGNORECASE))) > MAX_TOKENS:
        raise ValueError(f"it has more than {MAX_TOKENS} names, numbers and signs")
    for match in matches:
        if match["number"]:
            yield match[0], repr(min(float(match["number"]), 10 * MAX_MAGNITUDE))
        elif match["sign"]:
            yield match[0], match["sign"]
        elif re.match(r"[\d.]+[\s,.]|[\d.]+[^\d.]*$", match["other"] or "") and not any(n[0].isdigit() for n in names):
            raise SyntaxError  # such as 50 MPa or 0,45
        else:
            yield match[0], f"v{find_column(match[0], names)}"


def _limit(left: tuple[str, str], right: tuple[str, str], sense: int) -> Limit:
    """With the number on the right. If there are names on both sides, their difference is compared with 0."""
    if "v" not in left[1]:
        left, right, sense = right, left, -sense
    if "v" in right[1]:
        left, right = (f"{left[0].strip()} - ({right[0].strip()})", f"({left[1]}) - ({right[1]})"), ("0", "0")
    tree, number = (ast.parse(code.strip(), mode="eval").body for _, code in (left, right))
    columns = frozenset(int(j) for j in re.findall(r"v(\d+)", left[1]))
    if not columns:
        raise SyntaxError
    with np.errstate(all="ignore"):
        level = float(_evaluate(number, np.empty((1, 0))))
        _evaluate(tree, np.ones((1, max(columns) + 1)))
    if not abs(level) <= MAX_MAGNITUDE:
        raise ValueError(f"the limit must be a number within ±{MAX_MAGNITUDE:g}")
    return Limit(left[0].strip(), sense, level, partial(_evaluate, tree), columns, isinstance(tree, ast.Name))


def _evaluate(node: ast.expr, V: Array) -> Any:
    match node:
        case ast.Constant(value):
            return value
        case ast.Name(name):
            return V[:, int(name[1:])]
        case ast.UnaryOp(sign, operand):
            return (-1 if isinstance(sign, ast.USub) else 1) * _evaluate(operand, V)
        case ast.BinOp(left, operation, right):
            return OPERATIONS[type(operation)](_evaluate(left, V), _evaluate(right, V))
    raise SyntaxError
