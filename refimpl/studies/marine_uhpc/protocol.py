"""The protocol of "Neural network-based performance prediction of marine UHPC with coarse aggregates".

The paper ranks five models, GA-BP > PCA-BP > T-BP > quadratic > linear, from one 80/20 split. Here all five are fitted
to many such splits and judged on the test rows. The paper names no trainer, so the networks are trained in both ways
that its settings allow. Its data is not printed: Yeh's slump table stands in. docs/papers/marine-uhpc.md is the audit.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from math import erf, log, sqrt
from typing import Any

import numpy as np

from refimpl.concrete.packing import Blend, fit_packing
from refimpl.data import EXAMPLES
from refimpl.estimators.ga_bp import GaBP
from refimpl.estimators.network import Network
from refimpl.estimators.pca import PCA
from refimpl.estimators.pca_bp import PcaBP
from refimpl.estimators.quadratic import Quadratic
from refimpl.estimators.ridge import Ridge
from refimpl.estimators.scaling import to_range
from refimpl.evaluation.cross_validation import HeldOut
from refimpl.evaluation.splits import Split
from refimpl.fitting.dataset import Dataset
from refimpl.fitting.trial import encode
from refimpl.fitting.workers import run_tasks
from refimpl.numerics.checks import Array, Indices
from refimpl.studies.mixes import (
    FOLDS,
    feature_names,
    r2_gain,
    repeated_splits,
    split_losses,
    stand_in_table,
    study_data,
)
from refimpl.studies.study import Request, Study
from refimpl.tables.read import read_table

NETWORKS = ("T-BP", "PCA-BP", "GA-BP")  # from worst to best, by the paper
MODELS = ("linear", "quadratic", *NETWORKS)
DAMPED, DESCENT = "Levenberg-Marquardt", "gradient descent"
TRAINERS: dict[str, dict[str, Any]] = {
    DAMPED: dict(trainer="trainlm"),  # the toolbox's default, which ignores the paper's learning rate
    DESCENT: dict(trainer="traingd", learning_rate=0.01),  # which uses it
}
HIDDEN, EPOCHS, GOAL, PATIENCE = 15, 5000, 1e-6, 5  # Section 2.1
KEPT = 5 / 7  # of the principal components (Section 2.2); the same share gives the chloride model's 4 of 5
REPEATS, QUICK_EPOCHS = 10, 200
MAX_OUTPUTS = 12  # each is a row of panels; the paper has 4

# Simulated, as the paper prints no gradings: the median size in mm, the deviation of ln D, and kg/m³.
SIMULATED_MATERIALS = {
    "silica fume": (0.0004, 0.7, 2200),
    "fly ash": (0.005, 1.0, 2300),
    "cement": (0.015, 1.0, 3150),
    "fine sand": (0.2, 0.6, 2650),
    "coarse sand": (1.2, 0.6, 2650),
    "coarse aggregate": (7.0, 0.15, 2800),
}
SIZES = np.geomspace(1e-4, 10, 51)  # mm; the paper's aggregate ends at 10
BINDER = {"cement": 7, "silica fume": 2, "fly ash": 1}  # by mass (Section 2)


@dataclass(frozen=True, eq=False)
class Significance:
    """A regression's F test on all rows, with one value for each output."""

    terms: int  # independent ones, the intercept apart
    f: Array | None  # None if the fit leaves no degree of freedom
    p: Array | None


@dataclass(frozen=True, eq=False, repr=False)
class MarineStudy(Study):
    data: Dataset
    splits: list[Split]
    predictions: dict[str, dict[str, Array]]  # by trainer and model: splits by rows by outputs, training rows included
    left_out: dict[str, str]  # model: reason
    significance: dict[str, Significance]
    contributions: Array  # each principal component's share of the variance, in the first split's training rows
    reduced: HeldOut  # linear regression on the components that PCA-BP keeps: what the reduction alone costs
    evolution: Array  # generations by (best, mean) training MSE of the scaled outputs, in the first split
    gradings: dict[str, Array]  # simulated, at SIZES
    blends: dict[str, Blend]

    @property
    def features(self) -> int:
        """The networks' inputs in the first split."""
        return len(feature_names(self.data, encode(self.data, self.splits[0][0])))

    @property
    def components(self) -> int:
        """How many of them PCA-BP keeps."""
        return components_kept(len(self.splits[0][0]), self.features)

    def held_out(self, trainer: str, model: str) -> HeldOut:
        tested = [P[test] for P, (_, test) in zip(self.predictions[trainer][model], self.splits, strict=True)]
        return HeldOut.collect(self.data.Y, self.splits, tested)

    def all_rows(self, trainer: str, model: str) -> HeldOut:
        """Training rows too, as the paper appears to score."""
        rows = np.arange(len(self.data.Y))
        return HeldOut.collect(self.data.Y, [(rows, rows)] * len(self.splits), list(self.predictions[trainer][model]))

    def losses(self, trainer: str, model: str) -> Array:
        return split_losses(self.held_out(trainer, model))

    def gain(self, trainer: str, model: str, over: str) -> tuple[float, float]:
        return r2_gain(self.held_out(trainer, model), self.held_out(trainer, over), self.data.groups)

    def splits_in_order(self, trainer: str, models: Sequence[str] = NETWORKS) -> int:
        """In how many splits each of these models beats the one before it."""
        losses = [self.losses(trainer, model) for model in models]
        return int(np.all([later < earlier for earlier, later in pairwise(losses)], axis=0).sum())


def run(table: Any = None, **options: Any) -> MarineStudy:
    """The options are those of `Request`. `quick` deals the folds once and cuts training short."""
    request, stand_in = Request(**options), table is None
    if stand_in:
        table, request.target = stand_in_table("slump"), request.target or EXAMPLES["slump"]
    data = study_data(read_table(table), request)
    if len(data.targets) > MAX_OUTPUTS:
        raise ValueError(f"this study takes at most {MAX_OUTPUTS} targets, not {len(data.targets)}")
    splits = repeated_splits(data, REPEATS, request)
    seeds = request.rng.integers(2**32, size=len(splits)).tolist()
    epochs = QUICK_EPOCHS if request.quick else EPOCHS
    regressions, significance, left_out = _regressions(data, splits)

    def finished(done: int, total: int) -> None:
        if done % FOLDS == 0 or total <= 2 * FOLDS:
            request.progress(f"split {done} of {total}")

    tasks = [partial(_networks, data, epochs, split, seed) for split, seed in zip(splits, seeds, strict=True)]
    runs = run_tasks(request.executor, finished, tasks)
    predictions = {
        trainer: regressions | {name: np.array([one[trainer, name] for one in runs]) for name in NETWORKS}
        for trainer in TRAINERS
    }
    fitted = predictions, left_out, significance, *_first_stages(data, splits, seeds[0])
    return MarineStudy(stand_in, request.quick, data, splits, *fitted, *simulated_packing())


def fit_network(
    name: str, trainer: str, data: Dataset, training: Indices, seed: int, epochs: int, trace: bool = False
) -> tuple[Any, Array]:
    """A network for all outputs at once, and its prediction of every row. One seed gives one set of validation rows."""
    X, scaling = encode(data, training).predict(data.X), to_range(data.Y[training])  # so that the outputs count alike
    settings = dict(max_epochs=epochs, goal=GOAL, patience=PATIENCE, convention="matlab", **TRAINERS[trainer])
    if name == "PCA-BP":
        settings["n_components"] = components_kept(*X[training].shape)
    kind = {"T-BP": Network, "PCA-BP": PcaBP, "GA-BP": GaBP}[name]
    network = kind(HIDDEN, random_state=seed, trace=trace, **settings)
    network.fit(X[training], scaling.predict(data.Y[training]), data.groups[training])
    return network, scaling.inverse().predict(network.predict(X))


def _networks(data: Dataset, epochs: int, split: Split, seed: int) -> dict[tuple[str, str], Array]:
    """Every row as each network predicts it after training on this split, by trainer and name."""
    return {
        (trainer, name): fit_network(name, trainer, data, split[0], seed, epochs)[1]
        for trainer in TRAINERS
        for name in NETWORKS
    }


def components_kept(rows: int, features: int) -> int:
    return round(KEPT * min(rows, features))


def simulated_packing() -> tuple[dict[str, Array], dict[str, Blend]]:
    """Log-normal gradings, and the blends of them nearest to the curve: free, and with the paper's binder."""
    gradings = {
        name: np.array([(1 + erf(log(size / median) / (deviation * sqrt(2)))) / 2 for size in SIZES])
        for name, (median, deviation, _) in SIMULATED_MATERIALS.items()
    }
    densities = {name: density for name, (*_, density) in SIMULATED_MATERIALS.items()}
    return gradings, {
        "free": fit_packing(SIZES, gradings, densities),
        "binder held at 7:2:1": fit_packing(SIZES, gradings, densities, ratios=[BINDER]),
    }


def _regressions(
    data: Dataset, splits: list[Split]
) -> tuple[dict[str, Array], dict[str, Significance], dict[str, str]]:
    """Predictions, F tests, and the reason for leaving a model out: a quadratic in many inputs is too large."""
    predictions, significance, left_out = {}, {}, {}
    estimators: dict[str, Ridge | Quadratic] = {"linear": Ridge(0, standardise=True), "quadratic": Quadratic()}

    def fit(estimator: Ridge | Quadratic, rows: Indices) -> Array:
        X = encode(data, rows).predict(data.X)
        return estimator.fit(X[rows], data.Y[rows]).predict(X)

    for name, estimator in estimators.items():
        try:
            fit(estimator, np.arange(len(data.X)))
            test = Significance(estimator.rank_, estimator.f_statistic_, estimator.p_value_)
            predictions[name], significance[name] = np.array([fit(estimator, rows) for rows, _ in splits]), test
        except ValueError as error:
            left_out[name] = str(error)
    return predictions, significance, left_out


def _first_stages(data: Dataset, splits: list[Split], seed: int) -> tuple[Array, HeldOut, Array]:
    """What PCA and the genetic algorithm hand to the network."""
    reduced = []
    for training, test in splits:
        X = encode(data, training).predict(data.X)
        scores = PCA(components_kept(*X[training].shape), standardise=True).fit(X[training]).transform(X)
        reduced.append(Ridge(0).fit(scores[training], data.Y[training]).predict(scores[test]))
    training = splits[0][0]
    pca = PCA(standardise=True).fit(encode(data, training).predict(data.X[training]))
    search = fit_network("GA-BP", DAMPED, data, training, seed, epochs=0, trace=True)[0].genetic_
    evolution = np.array([[step.cost, step.costs.mean()] for step in search.steps])
    return pca.explained_variance_ratio_, HeldOut.collect(data.Y, splits, reduced), evolution
