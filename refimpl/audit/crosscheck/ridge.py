"""Ridge regression's coefficients and intercept."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from refimpl.algorithms.ridge import coefficients
from refimpl.audit.crosscheck.audit import Audit
from refimpl.audit.crosscheck.diagnosis import Variation
from refimpl.audit.crosscheck.problem import Problem, Row, named, simulated, table
from refimpl.audit.crosscheck.tolerance import Options
from refimpl.numerics.checks import Array, as_number
from refimpl.numerics.svd import CentredSVD, centred_svd

SCALED = "the inputs are divided by their standard deviations"
SCALINGS = [
    Variation(
        "standardised", f"{SCALED} (by {n}), and the coefficients are in {units} units", {"ddof": ddof, "back": back}
    )
    for back, units in ((True, "the data's"), (False, "those"))
    for ddof, n in enumerate(("n", "n - 1"))
]
MISTAKES = [
    Variation("penalised-intercept", "the intercept is penalised along with the coefficients", {"intercept": "column"}),
    Variation("wrong-sign", "the penalty has the wrong sign: it must be added to X'X", {"alpha": lambda a: -a}),
    Variation("no-penalty", "the penalty is missing: this is ordinary least squares", {"alpha": lambda a: 0 * a}),
    Variation("penalty-squared", "the penalty enters as its square", {"alpha": np.square}),
    Variation("not-centred", "the fit has no intercept: X and y are not centred", {"intercept": "none"}),
    Variation("not-centred", "y is centred, but X is not", {"intercept": "y"}),
    Variation("intercept-mean", "the intercept is the mean of y, without the inputs' means", {"intercept": "mean"}),
]


def standard_table() -> tuple[Array, Array]:
    """Correlated inputs of unlike sizes, whose means are not 0."""
    u = simulated(25, 4)
    X = (u[:, :3] @ [[2, 0.9, 0.1], [0, 0.6, 0.2], [0, 0, 0.4]] + [3, 1, -2]).round(3)
    return X, (10 + X @ [1.5, -2, 4] + 0.3 * u[:, 3]).round(3)


@dataclass(eq=False)
class RidgeFit(Problem):
    """Ridge regression: minimise |y - intercept - X coef|^2 + alpha |coef|^2, with alpha = 3.

    Each line of data.txt is three simulated inputs and the target y.

    Print coef and intercept. From Python, a function is called as coef, intercept = f(X, y, alpha).
    """

    subject = "Ridge regression"
    X: Any = None
    y: Any = None
    alpha: float = 3.0

    def __post_init__(self) -> None:
        (self.X, self.y), self.alpha = table(self.X, self.y, standard_table()), as_number(self.alpha, "alpha", low=0)
        self.factors: dict[Any, CentredSVD] = {}

    def check(self, audit: Audit) -> None:
        (N, p), targets = self.X.shape, self.y.shape[1]
        coef = audit.trace.required(("coef", "coefficients", "w", "weights", "beta"), p * targets)
        theirs = {"coefficients": coef, "intercept": audit.trace.whole(("intercept", "bias", "b"), targets)}
        units = [
            Variation("mean-squares", "the squared errors are averaged, so alpha counts N times", {"unit": N}),
            Variation("factor-2", "only the squared errors are halved, so alpha counts twice", {"unit": 2}),
            Variation("factor-2", "only the penalty is halved", {"unit": 0.5}),
            Variation("mean-squares", "the cost is half the mean square, so alpha counts 2 N times", {"unit": 2 * N}),
        ]
        audit.results("fit", theirs, self._fit, [units, SCALINGS], MISTAKES, self._condition)

    def _fit(self, options: Options) -> Row:
        intercept, ddof, X, Y = options.get("intercept"), options.get("ddof"), self.X, self.y
        spread = np.ones(X.shape[1]) if ddof is None else np.where(np.ptp(X, axis=0), X.std(axis=0, ddof=ddof), 1)
        centre = X.mean(axis=0) * (ddof is not None)
        if (key := (intercept, ddof)) not in self.factors:
            Z = np.column_stack([(X - centre) / spread, np.ones((len(X), int(intercept == "column")))])
            self.factors[key] = centred_svd(
                Z, Y - Y.mean(axis=0) * (intercept == "y"), centred=intercept in (None, "mean")
            )
        alpha = options.get("alpha", np.asarray)(self.alpha) * options.get("unit", 1)
        coef, bias = coefficients(self.factors[key], np.array([alpha]))
        coef, bias = (coef[:, :-1], coef[:, -1]) if intercept == "column" else (coef, bias)
        bias = Y.mean(axis=0) if intercept in ("mean", "y") else bias
        if options.get("back", True):
            coef, bias = coef / spread, bias - coef / spread @ centre
        return {"coefficients": coef, "intercept": bias}

    def _condition(self, options: Options, part: str) -> Any:
        """What the normal equations would cost, in each input's own unit."""
        X, coef = self.X - self.X.mean(axis=0), np.abs(self._fit({})["coefficients"])
        gram, lengths = X.T @ X + self.alpha * np.eye(X.shape[1]), np.linalg.norm(self.X, axis=0)
        terms = np.outer(coef @ lengths + np.linalg.norm(self.y, axis=0), lengths)
        error = terms @ np.abs(np.linalg.pinv(gram, hermitian=True)) / 10
        return error.ravel() if part == "coefficients" else (error + coef) @ np.abs(self.X.mean(axis=0))

    def reference(self) -> list[Row]:
        X, y, fit = self.X - self.X.mean(axis=0), self.y - self.y.mean(axis=0), self._fit({})
        means = {"x_mean": self.X.mean(axis=0), "y_mean": self.y.mean(axis=0)}
        return [means | {"xtx": X.T @ X, "xty": X.T @ y, "coef": fit["coefficients"], "intercept": fit["intercept"]}]

    def call(self, function: Callable[..., Any]) -> list[Row]:
        y = self.y[:, 0] if self.y.shape[1] == 1 else self.y
        return [named(function(self.X.copy(), y.copy(), self.alpha), ["coef", "intercept"])]

    def inputs(self) -> dict[str, Array]:
        return {"data": np.column_stack([self.X, self.y])}
