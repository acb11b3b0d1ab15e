"""Scores of predictions against measurements."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from refimpl.audit.crosscheck.audit import Audit
from refimpl.audit.crosscheck.diagnosis import Variation
from refimpl.audit.crosscheck.problem import Problem, Row, simulated
from refimpl.audit.crosscheck.tolerance import Options
from refimpl.metrics import a20, mae, mape, mse, pearson_r, r2, rmse, within20
from refimpl.numerics.checks import Array, as_vector

METRICS = {"mse": mse, "rmse": rmse, "mae": mae, "mape": mape, "r": pearson_r, "r2": r2, "a20": a20}
SYNONYMS = {"r": ("pearson_r", "pearson"), "r2": ("r^2", "r²", "rsq", "r_squared")}

# The metric, the variation's name and description, and what is computed instead.
Table = list[tuple[str, str, str, Callable[[Array, Array], Any]]]
BY_N_1 = "the sum is divided by n - 1, not by n"
MIXED = "the covariance is divided by n - 1, but the variances by n"
EXPLAINED = "it is the explained over the total sum of squares, which equals R² only for a least-squares fit"
CONVENTIONS: Table = [
    ("mse", "n-or-n-1", BY_N_1, lambda y, p: mse(y, p) * len(y) / (len(y) - 1)),
    ("rmse", "n-or-n-1", BY_N_1, lambda y, p: rmse(y, p) * (len(y) / (len(y) - 1)) ** 0.5),
    ("mae", "n-or-n-1", BY_N_1, lambda y, p: mae(y, p) * len(y) / (len(y) - 1)),
    ("mape", "fraction", "it is a fraction, not in per cent", lambda y, p: mape(y, p) / 100),
    ("r2", "r-squared", "it is Pearson's r squared, which is blind to bias", lambda y, p: pearson_r(y, p) ** 2),
    ("a20", "swapped", "the ratio is predicted over measured", within20),
]
MISTAKES: Table = [
    ("mse", "factor-2", "it is too small by a factor of 2", lambda y, p: mse(y, p) / 2),
    ("mse", "not-divided", "it is the sum, not the mean", lambda y, p: mse(y, p) * len(y)),
    ("mse", "root", "it is the root of the mean square", rmse),
    ("rmse", "root", "the root is missing", mse),
    ("rmse", "root", "n is outside the root", lambda y, p: rmse(y, p) / len(y) ** 0.5),
    ("rmse", "mean-removed", "it is the errors' standard deviation, without their bias", lambda y, p: np.std(p - y)),
    ("mae", "no-absolute", "the errors keep their signs", lambda y, p: np.mean(p - y)),
    ("mae", "no-absolute", "the errors keep their signs", lambda y, p: np.mean(y - p)),
    ("mape", "swapped", "errors are divided by the predictions", lambda y, p: mape(p, y) if p.any() else np.nan),
    ("r", "r-squared", "it is r squared", lambda y, p: pearson_r(y, p) ** 2),
    ("r", "n-or-n-1", MIXED, lambda y, p: pearson_r(y, p) * len(y) / (len(y) - 1)),
    ("r2", "r-as-r2", "Pearson's r is printed as R²", pearson_r),
    ("r2", "swapped", "measured and predicted are swapped", lambda y, p: r2(p, y)),
    ("r2", "mean-removed", "the errors' variance hides their bias", lambda y, p: 1 - np.var(p - y) / y.var()),
    ("r2", "regression-sum", EXPLAINED, lambda y, p: np.mean((p - y.mean()) ** 2) / y.var()),
    ("r2", "not-centred", "the total is not taken about the mean", lambda y, p: 1 - mse(y, p) / mse(y, 0 * y)),
]


def variations(table: Table, metric: str) -> list[Variation]:
    return [Variation(name, text, {metric: instead}) for of, name, text, instead in table if of == metric]


@dataclass(eq=False)
class Scores(Problem):
    """Metrics: each line of data.txt is a simulated measurement y and its prediction p.

        mse = mean (p - y)^2      rmse = its root      mae = mean |p - y|      mape = 100 mean |p - y| / |y|
        r = Pearson's correlation      r2 = 1 - sum (p - y)^2 / sum (y - mean y)^2
        a20 = share of 0.8 <= y / p <= 1.2

    Print any of them under these names. From Python, a function is called as f(y, p), and returns a dictionary.
    """

    subject = "Metrics"
    measured: Any = None
    predicted: Any = None

    def __post_init__(self) -> None:
        if (self.measured is None) != (self.predicted is None):
            raise ValueError("measured and predicted must be given together")
        if self.measured is None:
            u, v = simulated(21, 2).T
            self.measured, self.predicted = (40 + 25 * u).round(1), (45 + 20 * u + 8 * v).round(1)
        self.measured, self.predicted = as_vector(self.measured, "measured"), as_vector(self.predicted, "predicted")
        if not 1 < len(self.measured) == len(self.predicted):
            raise ValueError("measured and predicted must be equally long, and at least 2")

    def check(self, audit: Audit) -> None:
        for name in METRICS:
            if theirs := audit.trace.whole((name, *SYNONYMS.get(name, ())), 1):
                choices, known = [variations(CONVENTIONS, name)], variations(MISTAKES, name)
                audit.results(name, {name: theirs}, partial(self._score, name), choices, known, lambda *_: 1.0)
        if not audit.tallies:
            raise audit.trace.missing(f"among {', '.join(METRICS)}")

    def _score(self, name: str, options: Options) -> Row:
        return {name: options.get(name, METRICS[name])(self.measured, self.predicted)}

    def reference(self) -> list[Row]:
        return [{name: self._score(name, {})[name] for name in METRICS}]

    def call(self, function: Callable[..., Any]) -> list[Row]:
        if not isinstance(scores := function(self.measured.copy(), self.predicted.copy()), dict):
            raise ValueError("the function must return a dictionary, such as {'rmse': 4.2, 'r2': 0.9}")
        return [scores]

    def inputs(self) -> dict[str, Array]:
        return {"data": np.column_stack([self.measured, self.predicted])}
