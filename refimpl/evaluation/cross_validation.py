"""Scores on unseen groups, and whether one model's lead over another is more than noise.

The errors of two models on the same rows go up and down together, and so do the rows of one group. So the lead is
judged by the paired differences d of squared error, summed within each group g of n_g rows:

    lead = sum(d) / n,    standard error² = G / (G - 1) sum over g of (d_g - n_g lead)² / n²                     (1)

Repeats of the cross-validation test the same G groups again. They steady the lead, and do not shrink its error.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from inspect import signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from refimpl import metrics
from refimpl.evaluation.splits import Split
from refimpl.numerics.checks import Array, Indices, Mask

NOISE = 2.0  # standard errors; chance gives a lead of this size about one time in 40
ROUT = 4.0  # a loss this many times another's, or twice the RMSE, is no noise

Metric = Callable[[Array, Array], Any]  # of the measured and the predicted values
METRICS: dict[str, Metric] = {
    "rmse": metrics.rmse,
    "mae": metrics.mae,
    "mape": metrics.mape,
    "r2": metrics.r2,
    "r": metrics.pearson_r,
    "a20": metrics.a20,
    "within20": metrics.within20,
}


@dataclass(frozen=True, eq=False)
class HeldOut:
    """Predictions for the test rows of each split, one split after another. NaN marks a value not measured."""

    rows: Indices
    splits: Indices  # which split each prediction is from
    measured: Array  # predictions by targets
    predicted: Array

    @classmethod
    def collect(cls, Y: Array, splits: Sequence[Split], predictions: Sequence[Array]) -> "HeldOut":
        rows = np.concatenate([test for _, test in splits])
        numbers = np.repeat(np.arange(len(splits)), [len(test) for _, test in splits])
        return cls(rows, numbers, Y[rows].reshape(len(rows), -1), np.concatenate(predictions).reshape(len(rows), -1))

    def take(self, kept: Indices | Mask) -> "HeldOut":
        return HeldOut(self.rows[kept], self.splits[kept], self.measured[kept], self.predicted[kept])

    def only(self, target: int) -> "HeldOut":
        """The predictions of one target, where it was measured."""
        one = replace(self, measured=self.measured[:, [target]], predicted=self.predicted[:, [target]])
        return one.take(~np.isnan(self.measured[:, target]))

    @property
    def first_repeat(self) -> Indices:
        """Where each row's first prediction is, in the order of the rows."""
        return np.unique(self.rows, return_index=True)[1]

    def by_split(self, metric: Metric) -> Array:
        """The metric on each split's test rows, as splits by targets."""
        parts = (self.take(self.splits == split) for split in np.unique(self.splits))
        return np.array([metric(part.measured, part.predicted) for part in parts])

    def scores(self, target: int = 0) -> dict[str, float]:
        """Each metric over all predictions, and as NAME_sd its standard deviation over the splits. NaN if undefined."""
        one, scores = self.only(target), {}
        for name, metric in METRICS.items():
            scores[name] = defined(metric, one.measured, one.predicted)
            scores[f"{name}_sd"] = _deviation(one.by_split(partial(defined, metric)))
        # A split of a few mixes has almost no variance of its own, so each one's R² is taken against that of all.
        if np.isfinite(scores["r2_sd"]):
            scores["r2_sd"] = _deviation(one.by_split(metrics.mse)) / float(one.measured.var())
        return scores

    def losses(self) -> Array:
        """Each prediction's squared error. Its mean is 1 - R², averaged over the targets."""
        squares = (self.predicted - self.measured) ** 2
        totals = np.nansum((self.measured - np.nanmean(self.measured, axis=0)) ** 2, axis=0)
        return np.nansum(squares / np.where(totals > 0, totals, np.inf), axis=1) * len(squares) / squares.shape[1]


def fit_copy(
    estimator: Any, X: Array, y: Array, groups: ArrayLike | None = None, sources: Indices | None = None
) -> Any:
    """A fitted copy of the estimator. It is told the groups and sources if it takes them, for its own splits.

    To one that knows only of groups, the sources are the groups: they are what it will be scored on.
    """
    taken, copy = signature(estimator.fit).parameters, deepcopy(estimator)
    labels = {"groups": groups if sources is None or "sources" in taken else sources, "sources": sources}
    copy.fit(X, y, **{name: value for name, value in labels.items() if name in taken and value is not None})
    return copy


def cross_validate(
    estimator: Any, X: Array, y: Array, splits: Sequence[Split], groups: ArrayLike | None = None
) -> HeldOut:
    """Fit a copy of the estimator to the training rows of each split, and predict its test rows."""
    predictions = []
    for training, test in splits:
        labels = None if groups is None else np.asarray(groups)[training]
        predictions.append(fit_copy(estimator, X[training], y[training], labels).predict(X[test]))
    return HeldOut.collect(y, splits, predictions)


def lead(challenger: HeldOut, holder: HeldOut, groups: Indices) -> tuple[float, float]:
    """By how much the challenger's loss is lower, and the standard error of that (1)."""
    d = holder.losses() - challenger.losses()
    labels = np.unique(groups[holder.rows], return_inverse=True)[1]
    sums = np.bincount(labels, d - d.mean())
    return float(d.mean()), float(np.sqrt(len(sums) / max(1, len(sums) - 1) * (sums @ sums)) / len(d))


def beats(challenger: HeldOut, holder: HeldOut, groups: Indices) -> bool:
    gain, error = lead(challenger, holder, groups)
    # One wild error swells the standard error as much as the lead, so (1) alone would let any such model stand.
    return bool(gain > NOISE * error or holder.losses().mean() > ROUT * challenger.losses().mean())


def choose_model(results: Mapping[str, HeldOut], groups: Indices, favourite: str) -> str:
    """The favourite, unless others beat it by more than the noise: then the best of those."""
    rivals = [name for name in results if favourite not in results or beats(results[name], results[favourite], groups)]
    return min(rivals, key=lambda name: results[name].losses().mean(), default=favourite)


def defined(metric: Metric, y: Array, p: Array) -> float:
    """The metric of one target, or NaN where it has no value, as MAPE has none for measurements of 0."""
    try:
        return float(metric(y.ravel(), p.ravel()))
    except ValueError:
        return np.nan


def _deviation(values: Array) -> float:
    values = values[np.isfinite(values)]
    return float(values.std(ddof=1)) if len(values) > 1 else np.nan
