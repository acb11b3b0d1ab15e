"""How splitting rows at random, and reporting the best of many runs, flatter a model.

The same model is fitted under two protocols. One splits the rows at random, so a test row's mix is usually among the
training rows, at another age or as a repeat. The other keeps each mix whole. To measure what picking the best run adds,
each test set of whole mixes is halved: the run is picked on one half, and scored again on the other.
"""

from collections.abc import Sequence
from copy import deepcopy
from inspect import signature
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from refimpl.estimators.network import Network
from refimpl.estimators.quadratic import Quadratic
from refimpl.estimators.ridge import Ridge
from refimpl.evaluation.groups import find_mixes
from refimpl.evaluation.splits import Split, group_splits
from refimpl.lessons.lesson import Panel, Topic
from refimpl.lessons.panels import MARKERS, RING, bars, by_name, counted, history, look
from refimpl.lessons.problems import Data, Names, concrete
from refimpl.lessons.sheets import Sheet, shown
from refimpl.metrics import rmse
from refimpl.numerics.checks import Array, Indices, Mask, as_count
from refimpl.numerics.groups import number_labels
from refimpl.reporting.plots import SHOWN_POINTS, wrapped
from refimpl.reporting.style import BLACK, BLUE, COLOURS, VERMILION

FOLDS = 5
HALVINGS = 200
PROTOCOLS = BY_MIX, RANDOM = "whole mixes", "random rows"


class Run(NamedTuple):
    """One fit, on its test rows."""

    test: Indices
    predicted: Array
    rmse: float
    seen: Mask  # whether the row's mix was among the training rows


def example() -> dict[str, Any]:
    return concrete()


class Validation(Topic):
    """`groups` labels each row's mix, and is found if not given. `model` is any estimator; it is copied, not fitted."""

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        model: Any = None,
        runs: int = 20,
        seed: int = 0,
        names: Names = None,
        target: str | None = None,
    ) -> None:
        self.data = data = Data.of(X, y, names, target)
        self.stops, seed = as_count(runs, "runs", least=2), as_count(seed, "seed", least=0)
        groups = find_mixes(dict(zip(data.names, data.X.T, strict=True))) if groups is None else groups
        self.mixes = mixes = number_labels(groups, len(data.y))
        if model is not None and (
            isinstance(model, type) or not (hasattr(model, "fit") and hasattr(model, "get_params"))
        ):
            raise ValueError(f"model must be an estimator, such as refimpl.Network(), not {model!r}")
        units = {RANDOM: np.arange(len(mixes)), BY_MIX: mixes}
        splits = {protocol: group_splits(units[protocol], FOLDS, -(-runs // FOLDS), seed)[:runs] for protocol in units}
        if min(len(np.unique(mixes[test])) for _, test in splits[BY_MIX]) < 2:
            raise ValueError(f"{mixes.max() + 1} mixes are too few: each of {FOLDS} test sets needs at least 2")
        models: dict[str, Any] = {"ridge": Ridge(alpha="auto", standardise=True)}
        models |= {"quadratic": Quadratic(), "the network": Network()} if model is None else {"your model": model}
        self.runs = {
            name: {p: [self._run(each, split, p, seed + k) for k, split in enumerate(splits[p])] for p in splits}
            for name, each in models.items()
        }
        self.subject = list(models)[-1]
        self.picked = picking(self.runs[self.subject][BY_MIX], data.y, mixes, seed)

    def _run(self, model: Any, split: Split, protocol: str, seed: int) -> Run:
        (training, test), model, (X, y, *_), mixes = split, deepcopy(model), self.data, self.mixes
        if "random_state" in model.get_params():
            model.set_params(random_state=seed)
        whole = protocol == BY_MIX and "groups" in signature(model.fit).parameters  # early stopping must see no leak
        model.fit(X[training], y[training], **({"groups": mixes[training]} if whole else {}))
        predicted = np.ravel(model.predict(X[test]))
        return Run(test, predicted, float(rmse(y[test], predicted)), np.isin(mixes[test], mixes[training]))

    def scores(self, protocol: str, model: str | None = None) -> Array:
        return np.array([run.rmse for run in self.runs[model or self.subject][protocol]])

    def introduction(self) -> str:
        whose = "Yeh's concrete table (UCI, CC BY 4.0)" if self.is_example else "The table"
        random, whole = self.scores(RANDOM), self.scores(BY_MIX)
        return (
            f"{whose} has {len(self.mixes):,} rows of {self.mixes.max() + 1:,} mixes. Each model is fitted "
            f"{self.stops} times, and tested on one part in {FOLDS} of the table: either random rows or whole mixes. "
            f"For {self.subject}, the best run on random rows has an RMSE of {shown(random.min())}. The mean on random "
            f"rows is {shown(random.mean())}. The mean on whole mixes, which is what to expect of a new mix, is "
            f"{shown(whole.mean())}. All errors are of {self.data.target}."
        )

    def tables(self) -> list[Sheet]:
        return [self._one_mix(), self._every_run(), self._models(), self._picking()]

    def _one_mix(self) -> Sheet:
        """A mix of a few rows, which the first random split cuts if any does."""
        first = {protocol: self.runs[self.subject][protocol][0] for protocol in PROTOCOLS}
        cut = self.mixes[first[RANDOM].test[first[RANDOM].seen]]
        candidates = cut if len(cut) else self.mixes
        rows = np.flatnonzero(self.mixes == candidates[np.abs(np.bincount(self.mixes)[candidates] - 5).argmin()])
        varied = np.flatnonzero(np.ptp(self.data.X[rows], axis=0))[:4]
        header = [
            "row",
            *(self.data.names[j] for j in varied),
            self.data.target,
            *(f"split by {each}" for each in PROTOCOLS),
        ]
        sides = [np.where(np.isin(rows, run.test), "test", "training").tolist() for run in first.values()]
        cells = list(zip(rows, *self.data.X[np.ix_(rows, varied)].T, self.data.y[rows], *sides, strict=True))
        return Sheet(
            "One mix in the first run", header, cells, "Rows count from 0. Only the inputs that vary are shown."
        )

    def _every_run(self) -> Sheet:
        runs = self.runs[self.subject]
        rows = [
            [k + 1, whole.rmse, random.rmse, f"{random.seen.sum()} of {len(random.seen)}"]
            for k, (whole, random) in enumerate(zip(runs[BY_MIX], runs[RANDOM], strict=True))
        ]
        header = ["run", *(f"RMSE, {each}" for each in PROTOCOLS), "random test rows of a trained mix"]
        return Sheet(f"Every run of {self.subject}", header, rows)

    def _models(self) -> Sheet:
        header = ["model", *(f"{figure}, {each}" for each in PROTOCOLS for figure in ("mean", "best"))]
        rows = [
            [name, *(take(self.scores(each, name)) for each in PROTOCOLS for take in (np.mean, np.min))]
            for name in self.runs
        ]
        return Sheet(
            "What could be reported", header, rows, "The RMSE of each model. Only the first column holds for new mixes."
        )

    def _picking(self) -> Sheet:
        counts = [count for count in (1, 2, 5, 10) if count < self.stops] + [self.stops]
        note = (
            "Each test set of whole mixes is halved. The best run is picked on one half and scored again on the other. "
            f"These are means over {HALVINGS} halvings; halves scatter more than whole test sets do."
        )
        header = ["best of", "RMSE that picked it", "RMSE on the other half"]
        return Sheet("Picking the best run", header, [[count, *self.picked[count - 1]] for count in counts], note)

    def sheet(self, k: int) -> Sheet:
        rows = []
        for protocol in PROTOCOLS:
            run, so_far = self.runs[self.subject][protocol][k], self.scores(protocol)[: k + 1]
            rows.append([protocol, len(run.test), run.seen.sum(), run.rmse, so_far.mean(), so_far.min()])
        return Sheet(
            f"Run {k + 1}", ["split", "test rows", "of a trained mix", "RMSE", "mean so far", "best so far"], rows
        )

    def panels(self) -> dict[Panel, str]:
        return {
            self._leak: "A random split tests on mixes that the model has met.",
            self._flattery: "A flexible model can make more of that than a stiff one.",
            self._scores: "The runs scatter, with their test rows and their starts.",
            self._luck: "Picking the best of more runs lowers the reported error; the error of that same run on "
            "other mixes is what a user gets.",
        }

    def backdrop(self) -> list[Panel]:
        return [self._square, self._scores]

    def draw(self, axes: Sequence[Axes], k: int) -> None:
        run = self.runs[self.subject][RANDOM][k]
        kinds = [(run.seen, "x", VERMILION, "mix was trained on"), (~run.seen, "o", BLUE, "mix is new")]
        for rows, marker, colour, label in kinds:
            points = np.column_stack([self.data.y[run.test], run.predicted])[rows][:: 1 + len(rows) // SHOWN_POINTS]
            axes[0].plot(*points.T, marker, color=colour, markersize=5, label=label)
        axes[1].plot([k + 1] * 2, [self.scores(protocol)[k] for protocol in PROTOCOLS], **RING)

    def _square(self, axes: Axes) -> None:
        ends = np.array([self.data.y.min(), self.data.y.max()]) + np.array([-0.1, 0.1]) * (np.ptp(self.data.y) or 1)
        axes.plot(ends, ends, color=BLACK, linewidth=1)
        axes.set(xlim=ends, ylim=ends, title="The test rows of the random split")
        axes.set(xlabel=wrapped(f"measured {self.data.target}"), ylabel=wrapped(f"predicted {self.data.target}"))

    def _leak(self, axes: Axes) -> None:
        shares = {each: [100 * run.seen.mean() for run in self.runs[self.subject][each]] for each in PROTOCOLS}
        history(axes, "The leak", "run", "test rows of a trained mix (%)", shares, first=1)
        axes.set_ylim(-3, 103)

    def _flattery(self, axes: Axes) -> None:
        bars(axes, [*self.runs], {each: [self.scores(each, name).mean() for name in self.runs] for each in PROTOCOLS})
        for group in axes.containers:
            axes.bar_label(group, fmt="%.3g", padding=3)  # type: ignore[arg-type]
        axes.margins(x=0.12)
        axes.set(xlabel=wrapped(f"test RMSE of {self.data.target}"), title="What the leak is worth, on average")

    def _scores(self, axes: Axes) -> None:
        for k, protocol in enumerate(PROTOCOLS):
            scores = self.scores(protocol)
            axes.plot(np.arange(len(scores)) + 1, scores, MARKERS[k], color=COLOURS[k], markersize=5, label=protocol)
            axes.axhline(scores.mean(), label=f"mean, {protocol}", linewidth=1.5, **look(k))
        best = self.scores(RANDOM)
        axes.plot(best.argmin() + 1, best.min(), "*", color=BLACK, markersize=13, label="best on random rows")
        axes.set(ylabel=wrapped(f"test RMSE of {self.data.target}"), title=f"The runs of {self.subject}")
        counted(axes, "run")

    def _luck(self, axes: Axes) -> None:
        title, curves = (
            "The best of many, on whole mixes",
            by_name(["on other mixes", "as reported"], self.picked[:, ::-1]),
        )
        history(axes, title, "runs to pick from", f"test RMSE of {self.data.target}", curves, first=1)


def picking(runs: list[Run], y: Array, mixes: Indices, seed: int) -> Array:
    """For the best of 1, 2, ... runs drawn at random: its mean RMSE on the half that picked it, and on the other."""
    rng, halves = np.random.default_rng(seed), np.empty((len(runs), HALVINGS, 2))
    for run, scores in zip(runs, halves, strict=True):
        mix = np.unique(mixes[run.test], return_inverse=True)[1]
        squares, counts = np.bincount(mix, (run.predicted - y[run.test]) ** 2), np.bincount(mix)
        first = rng.permuted(np.tile(np.arange(len(counts)) % 2, (HALVINGS, 1)), axis=1)
        scores[:] = np.transpose([np.sqrt(half @ squares / (half @ counts)) for half in (first, 1 - first)])
    order, each = rng.random((len(runs), HALVINGS)).argsort(axis=0), np.arange(HALVINGS)
    drawn = np.hstack([halves[order, each], halves[order, each, ::-1]])  # each half does the picking once
    each = np.arange(2 * HALVINGS)
    return np.array([drawn[drawn[: k + 1, :, 0].argmin(axis=0), each].mean(axis=0) for k in range(len(runs))])
