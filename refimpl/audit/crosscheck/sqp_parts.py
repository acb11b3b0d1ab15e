"""SQP's two parts by themselves: the quadratic program, and the update of B."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from refimpl.algorithms.sqp import damped_bfgs
from refimpl.audit.crosscheck.audit import Audit
from refimpl.audit.crosscheck.diagnosis import Variation
from refimpl.audit.crosscheck.problem import Problem, Row, named, vector
from refimpl.audit.crosscheck.tolerance import Options
from refimpl.numerics.checks import Array, as_count, as_matrix, as_vector
from refimpl.solvers.qp import solve_qp

HESSIAN = ((4.0, 1.0, -0.5), (1.0, 3.0, 0.8), (-0.5, 0.8, 2.0))
HESSIAN_NAMES = ("hessian", "hess")

STEP_MISTAKES = [
    Variation("wrong-sign", "the step has the wrong sign", {"d": -1}),
    Variation("wrong-sign", "the gradient has the wrong sign", {"g": -1}),
    Variation("constraint-sign", "the constraints' values have the wrong sign: A d must be -c", {"c": -1}),
    Variation("constraint-ignored", "the constraints' values are left out: A d must be -c, not 0", {"c": 0}),
    Variation("factor-2", "B has a factor of 2: the model is d'B d / 2", {"B": 2}),
    Variation("factor-2", "B is too small by a factor of 2", {"B": 0.5}),
]
UPDATE_CONVENTIONS = [
    Variation("undamped", "the update is plain BFGS, without Powell's damping", {"formula": "plain"}),
    Variation("undamped", "the update is plain BFGS, and is skipped where s'y <= 0", {"formula": "skipped"}),
]
UPDATE_MISTAKES = [
    Variation("stale-hessian", "B is not updated", {"terms": (0, 0)}),
    Variation("wrong-sign", "the term in B s has the wrong sign: it is subtracted", {"terms": (1, -1)}),
    Variation("wrong-sign", "both terms have the wrong sign", {"terms": (-1, -1)}),
    Variation("missing-term", "the term in B s is missing", {"terms": (1, 0)}),
    Variation("missing-term", "the term in y is missing", {"terms": (0, 1)}),
    Variation("damping-formula", "Powell's damping has the weights of y and B s swapped", {"formula": "weights"}),
    Variation("denominator", "y y' is divided by y'y, not by s'y", {"formula": "yy"}),
    Variation("denominator", "the term in B s is divided by s'y, not by s'B s", {"formula": "sy"}),
    Variation("swapped", "s and y are swapped", {"formula": "swapped"}),
    Variation("inverse-update", "this is the update of the inverse of B", {"formula": "inverse"}),
]


def updated(B: Array, s: Array, y: Array, options: Options) -> Array:
    """The damped BFGS update, or a variation on it."""
    formula, Bs = options.get("formula"), B @ s
    if formula == "swapped":
        return damped_bfgs(B, y, s)
    if formula == "inverse":
        left = np.eye(len(s)) - np.outer(s, y) / (s @ y)
        return left @ B @ left.T + np.outer(s, s) / (s @ y)
    lost = np.outer(Bs, Bs) / (s @ Bs)
    if formula == "weights" and s @ y < 0.2 * (sBs := s @ Bs):
        y = y + 0.8 * sBs / (sBs - s @ y) * (Bs - y)
    if formula in ("yy", "sy"):
        return (
            B
            + np.outer(y, y) / (y @ y if formula == "yy" else s @ y)
            - lost * (s @ Bs / (s @ y) if formula == "sy" else 1)
        )
    if formula:
        return B if formula == "skipped" and s @ y <= 0 else B + np.outer(y, y) / (s @ y) - lost
    new = damped_bfgs(B, s, y)
    gain, loss = options.get("terms", (1, 1))
    return B + gain * (new - B + lost) - loss * lost if "terms" in options else new


@dataclass(eq=False)
class Subproblem(Problem):
    """SQP's step: minimise d'B d / 2 + g'd, subject to A d + c = 0. The four are in B.txt, g.txt, A.txt and c.txt.

    Print d. Optional: multipliers, for which B d + g = A'multipliers.
    From Python, a function is called as d, multipliers = f(B, g, A, c).
    """

    subject = "SQP's quadratic program"
    B: Any = HESSIAN
    g: Any = (1.0, -2.0, 0.5)
    A: Any = ((1.0, 2.0, -1.0),)
    c: Any = (0.7,)
    equalities: Any = None  # how many rows, from the first; the others read A d + c >= 0. By default all.

    def __post_init__(self) -> None:
        self.B, self.A = as_matrix(self.B, "B"), as_matrix(self.A, "A")
        self.g, self.c = as_vector(self.g, "g"), as_vector(self.c, "c")
        self.equalities = len(self.c) if self.equalities is None else as_count(self.equalities, "equalities", least=0)
        if len(self.A) != len(self.c) or not np.isfinite(self._solution({})["d"]).all():
            raise ValueError("the constraints need one c for each row of A, and must not contradict each other")

    def _solution(self, options: Options) -> Row:
        B, g, c = (getattr(self, name) * options.get(name, 1) for name in "Bgc")
        e = self.equalities
        qp = solve_qp(B, g, self.A[:e], -c[:e], self.A[e:], -c[e:])
        multipliers = np.append(qp.multipliers.equality, qp.multipliers.inequality) * options.get("sign", 1)
        return {"d": qp.x * (options.get("d", 1) if qp.success else np.nan), "multipliers": multipliers}

    def check(self, audit: Audit) -> None:
        d = audit.trace.required(("d", "direction", "p"), len(self.g))
        theirs = {"d": d, "multipliers": audit.trace.whole(("multipliers", "lambda"), len(self.c))}
        sign = Variation("multiplier-sign", "the Lagrangian is f + multipliers'c, which turns their sign", {"sign": -1})
        condition = np.linalg.cond(self.B) * np.abs(np.concatenate(list(self._solution({}).values()))).max()
        audit.results("solution", theirs, self._solution, [[sign]], STEP_MISTAKES, lambda *_: condition)

    def reference(self) -> list[Row]:
        return [self._solution({})]

    def call(self, function: Callable[..., Any]) -> list[Row]:
        return [named(function(*(array.copy() for array in self.inputs().values())), ["d", "multipliers"])]

    def inputs(self) -> dict[str, Array]:
        return {"B": self.B, "g": self.g, "A": self.A, "c": self.c}


@dataclass(eq=False)
class Update(Problem):
    """The damped BFGS update of B.txt, for each line of s.txt with the same line of y.txt. Each starts from that B.

    If s'y < 0.2 s'B s, replace y by t y + (1 - t) B s, with t = 0.8 s'B s / (s'B s - s'y). Then the new B is

        B + y y' / s'y - B s s'B / s'B s

    Print hessian, one row for each update. From Python, a function is called as B = f(B, s, y).
    """

    subject = "The BFGS update"
    B: Any = HESSIAN
    s: Any = ((0.5, -0.3, 0.8), (0.4, 0.9, -0.2))
    y: Any = ((1.7, -0.2, 2.1), (-0.6, 0.7, 0.3))  # the second needs the damping

    def __post_init__(self) -> None:
        self.B = as_matrix(self.B, "B")
        self.s, self.y = as_matrix(np.atleast_2d(self.s), "s"), as_matrix(np.atleast_2d(self.y), "y")
        if self.s.shape != self.y.shape or self.B.shape != self.s.shape[1:] * 2:
            raise ValueError("B must be square, and s and y as long as its side")

    def _updates(self, options: Options) -> Row:
        pairs = zip(self.s, self.y, strict=True)
        return {f"update {k}": updated(self.B, s, y, options) for k, (s, y) in enumerate(pairs, 1)}

    def check(self, audit: Audit) -> None:
        B = audit.trace.required((*HESSIAN_NAMES, "b"), len(self.s) * self.B.size)
        theirs = {f"update {k + 1}": B.reshape(len(self.s), -1).at(k) for k in range(len(self.s))}
        audit.results("update", theirs, self._updates, [UPDATE_CONVENTIONS], UPDATE_MISTAKES)

    def reference(self) -> list[Row]:
        return [{"hessian": B} for B in self._updates({}).values()]

    def call(self, function: Callable[..., Any]) -> list[Row]:
        pairs = zip(self.s.copy(), self.y.copy(), strict=True)
        return [{"hessian": vector(function(self.B.copy(), s, y), "B", self.B.size)} for s, y in pairs]

    def inputs(self) -> dict[str, Array]:
        return {"B": self.B, "s": self.s, "y": self.y}
