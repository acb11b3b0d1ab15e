"""ANFIS with its premises held still: the five layers, and the consequents by least squares."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from refimpl.algorithms.anfis import Data, Penalty, least_squares, regressors
from refimpl.audit.crosscheck.audit import Audit
from refimpl.audit.crosscheck.diagnosis import Variation
from refimpl.audit.crosscheck.problem import Problem, Row, Training, named, simulated
from refimpl.audit.crosscheck.tolerance import Options
from refimpl.estimators.anfis import refuse_too_large
from refimpl.models.sugeno import Sugeno
from refimpl.models.sugeno_grid import FactorisedSugeno, grid_rules
from refimpl.numerics.checks import Array, as_array, as_count, as_number
from refimpl.numerics.membership import Memberships
from refimpl.numerics.rowwise import kronecker

LAYERS = ("degrees", "strengths", "normalised", "contributions", "output")
RULE_ORDER = Variation("rule-order", "the first input's membership changes fastest in the rules", {"turned": True})
CONSTANT_FIRST = Variation("constant-first", "each rule's constant comes before its slopes", {"roll": 1})
NO_RIDGE = Variation("no-ridge", "the consequents are plain least squares, without a ridge", {"ridge": 0})
UNNORMALISED = Variation("not-normalised", "the firing strengths are not divided by their sum", {"axis": None})
BY_COLUMN = Variation("wrong-axis", "strengths are divided by a sum over samples, not over rules", {"axis": 0})
NO_CONSTANT = Variation("no-constant", "the rules' constant terms are missing", {"constant": 0})


@dataclass(eq=False)
class Grid(Training):
    """A first-order system with one rule for each combination of memberships, and its data."""

    shape: str = "gbell"
    memberships: int = 2  # for each input
    premises: Any = None
    ridge: Any = 1e-6  # or one for each target

    def __post_init__(self) -> None:
        self.prepare(40)
        m, n = as_count(self.memberships, "memberships", 2), self.X.shape[1]
        self.ridge = np.array([as_number(each, "ridge", 0) for each in np.ravel(self.ridge).tolist()])
        if len(self.ridge) not in (1, self.y.shape[1]):
            raise ValueError("ridge must be one number, or one for each target")
        centres = np.linspace(self.X.min(axis=0), self.X.max(axis=0), m).T.ravel()
        if self.shape not in ("gbell", "gauss", "gauss2", "tri", "trap") or not np.ptp(self.X, axis=0).all():
            raise ValueError("shape must be gbell, gauss, gauss2, tri or trap, and no input may be constant")
        self.start = Memberships.around(self.shape, [m] * n, centres, np.ptp(self.X, axis=0).repeat(m) / (2 * m - 2))
        refuse_too_large(FactorisedSugeno(self.start, self.X[:0], self.y[:0], 1, 0.0), 10**9)
        if self.premises is not None:
            if (premises := as_array(self.premises, "premises")).size != self.start.parameters.size:
                raise ValueError(f"premises has {premises.size} values, but needs {self.start.parameters.size}")
            self.start = self.start.at(premises)
        self.rules = grid_rules(self.start.counts)

    def rules_in(self, options: Options) -> Array:
        return self.rules[:, ::-1] if options.get("turned") else self.rules

    def blank(self, options: Options) -> Sugeno:
        """The system before its consequents are solved for."""
        p = np.zeros((self.y.shape[1], len(self.rules), self.X.shape[1] + 1))
        return Sugeno(self.start, self.rules_in(options), p)

    def inputs(self) -> dict[str, Array]:
        return {"data": np.column_stack([self.X, self.y]), "premises": self.start.parameters}


@dataclass(eq=False)
class Inference(Grid, Problem):
    """ANFIS's five layers, for the two simulated inputs at the start of each line of data.txt.

    Each line of premises.txt is a, b and c of a membership 1 / (1 + |(x - c) / a|^(2 b)): two for the first input, then
    two for the second. The four rules use the memberships (1, 1), (1, 2), (2, 1) and (2, 2). Each line of
    consequents.txt is p, q and r of a rule's output p x1 + q x2 + r.

    For each line of data, print output. Optional: degrees; strengths, their products; normalised; contributions.
    From Python, a function is called as f(X, premises, consequents), and returns the output, the five layers as a
    tuple, or a dictionary.
    """

    subject = "ANFIS's layers"
    consequents: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        size = len(self.rules) * (self.X.shape[1] + 1)
        p = as_array(2 * simulated(size, 1, first=5) if self.consequents is None else self.consequents, "consequents")
        if p.size != size:
            raise ValueError(f"consequents has {p.size} values, but needs {size}")
        self.consequents = p.reshape(len(self.rules), -1)

    def _layers(self, options: Options) -> Row:
        parameters, p = self.start.parameters * options.get("premises", 1), self.consequents.copy()
        p[:, -1] *= options.get("constant", 1)
        system = Sugeno(self.start.at(parameters), self.rules_in(options), np.roll(p, -options.get("roll", 0), 1)[None])
        layers = system.layers(self.X)
        if options.keys() & {"and", "axis"}:
            uses, w = system.uses, layers.strengths
            if "and" in options:
                w = np.column_stack([options["and"](layers.degrees[:, used > 0], axis=1) for used in uses.T])
            v = w if (axis := options.get("axis", 1)) is None else w / w.sum(axis=axis, keepdims=True)
            terms = v * (regressors(self.X, 1) @ system.consequents[0].T)
            layers = layers._replace(strengths=w, normalised=v, contributions=terms, output=terms.sum(axis=1))
        return dict(zip(LAYERS, layers, strict=True))

    def check(self, audit: Audit) -> None:
        ours = self._layers({})
        theirs = {name: audit.trace.whole((name, name.replace("ised", "ized")), ours[name].size) for name in LAYERS}
        if not any(theirs.values()):
            raise audit.trace.missing("'output'")
        slips = {
            "gbell": [Variation("factor-2", "the bell's exponent is b, not 2 b", {"premises": [1, 0.5, 1]})],
            "gauss": [Variation("factor-2", "the Gaussian's exponent is not halved", {"premises": [0.5**0.5, 1]})],
        }
        added = Variation("sum-for-and", "a rule's degrees are added, not multiplied", {"and": np.sum})
        least = Variation("minimum-for-and", "a rule's strength is its least degree, not the product", {"and": np.min})
        known = [*slips.get(self.shape, []), added, UNNORMALISED, BY_COLUMN, NO_CONSTANT]
        audit.results("layers", theirs, self._layers, [[RULE_ORDER], [least], [CONSTANT_FIRST]], known)

    def reference(self) -> list[Row]:
        layers = self._layers({})
        return [{name: layers[name][k] for name in LAYERS} for k in range(len(self.X))]

    def call(self, function: Callable[..., Any]) -> list[Row]:
        result = function(self.X.copy(), self.start.parameters.copy(), self.consequents.copy())
        return [named(result, LAYERS if isinstance(result, tuple) else ["output"])]

    def inputs(self) -> dict[str, Array]:
        return super().inputs() | {"consequents": self.consequents}


@dataclass(eq=False)
class Consequents(Grid, Problem):
    """ANFIS's consequents: least squares with a ridge of 1e-6. Each line of data.txt is x1, x2 and a simulated target.

    Each line of premises.txt is a, b and c of a membership 1 / (1 + |(x - c) / a|^(2 b)): two for the first input, then
    two for the second. The four rules use the memberships (1, 1), (1, 2), (2, 1) and (2, 2), and their strengths are
    the products. The output is the sum over the rules of normalised strength times (p x1 + q x2 + r).

    Print consequents: p, q and r, rule by rule. From Python, a function is called as f(X, y, normalised), where
    `normalised` has one column for each rule.
    """

    subject = "ANFIS's consequents"

    def _layers(self, options: Options) -> Any:
        return self.blank(options).layers(self.X)

    def _solution(self, options: Options) -> Row:
        ridge, layers, U = options.get("ridge", self.ridge), self._layers(options), regressors(self.X, 1)
        if options.keys() & {"axis", "constant"}:
            U[:, -1] = options.get("constant", 1)
            Phi = kronecker(layers.strengths if "axis" in options else layers.normalised, U)
            p = np.linalg.lstsq(Phi.T @ Phi + np.min(ridge) * np.eye(Phi.shape[1]), Phi.T @ self.y)[0].T
        else:
            p = least_squares(self.blank(options), Data.of(self.X, self.y), Penalty(ridge))
        p = np.roll(p.reshape(-1, len(self.rules), U.shape[1]), options.get("roll", 0), axis=2)
        return {"consequents": p.mT if options.get("by_term") else p}

    def check(self, audit: Audit) -> None:
        p = self._solution({})["consequents"]
        theirs = audit.trace.required(("consequents", "p", "coef"), p.size)
        s = np.linalg.svd(kronecker(self._layers({}).normalised, regressors(self.X, 1)), compute_uv=False)
        condition = s[0] ** 2 / (s[-1] ** 2 * (len(self.X) >= p[0].size) + self.ridge.min()) * np.abs(p).max() / 100
        by_term = Variation("column-major", "the consequents are listed term by term", {"by_term": True})
        choices, known = [[NO_RIDGE], [RULE_ORDER], [CONSTANT_FIRST], [by_term]], [UNNORMALISED, NO_CONSTANT]
        audit.results("consequents", {"consequents": theirs}, self._solution, choices, known, lambda *_: condition)

    def reference(self) -> list[Row]:
        return [{"normalised": self._layers({}).normalised, **self._solution({})}]

    def call(self, function: Callable[..., Any]) -> list[Row]:
        return [named(function(self.X.copy(), self.y.squeeze(), self._layers({}).normalised), ["consequents"])]
