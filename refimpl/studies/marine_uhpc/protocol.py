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
from refimpl.evaluation.cross_validation import HeldOut, fit_copy
from refimpl.evaluation.splits import Split
from refimpl.fitting.dataset import Dataset
from refimpl.fitting.trial import encode
from refimpl.numerics.checks import Array, Indices
from refimpl.studies import mixes
from refimpl.studies.study import Request, Study
from refimpl.tables.read import read_table

NETWORKS = ("T-BP", "PCA-BP", "GA-BP")  # from worst to best, by the paper
REGRESSIONS: dict[str, Ridge | Quadratic] = {"linear": Ridge(0, standardise=True), "quadratic": Quadratic()}
REDUCED = "linear, on the components that PCA-BP keeps"  # shows what the reduction alone costs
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


@dataclass(frozen=True, eq=False, repr=False)
class MarineStudy(Study):
    data: Dataset
    splits: list[Split]
    predictions: dict[str, dict[str, Array]]  # by trainer and model: splits by rows by outputs, training rows included
    left_out: dict[str, str]  # model: reason
    regressions: dict[str, Ridge | Quadratic]  # fitted to all rows, for their F tests
    contributions: Array  # each principal component's share of the variance, in the first split's training rows
    evolution: Array  # generations by (best, mean) training MSE of the scaled outputs, in the first split
    gradings: dict[str, Array]  # simulated, at SIZES
    blends: dict[str, Blend]

    @property
    def models(self) -> list[str]:
        return [*self.regressions, *NETWORKS]

    @property
    def features(self) -> int:
        """The networks' inputs in the first split."""
        return len(mixes.feature_names(self.data, encode(self.data, self.splits[0][0])))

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
        return mixes.split_losses(self.held_out(trainer, model))

    def gain(self, trainer: str, model: str, over: str) -> tuple[float, float]:
        return mixes.r2_gain(self.held_out(trainer, model), self.held_out(trainer, over), self.data.groups)

    def splits_in_order(self, trainer: str, models: Sequence[str] = NETWORKS) -> int:
        """In how many splits each of these models beats the one before it."""
        losses = [self.losses(trainer, model) for model in models]
        return int(np.all([later < earlier for earlier, later in pairwise(losses)], axis=0).sum())


def run(table: Any = None, **options: Any) -> MarineStudy:
    """The options are those of `Request`. `quick` deals the folds once and cuts training short."""
    request, stand_in = Request(**options), table is None
    if stand_in:
        table, request.target = mixes.stand_in_table("slump"), request.target or EXAMPLES["slump"]
    data = mixes.study_data(read_table(table), request)
    if len(data.targets) > MAX_OUTPUTS:
        raise ValueError(f"this study takes at most {MAX_OUTPUTS} targets, not {len(data.targets)}")
    splits = mixes.repeated_splits(data, REPEATS, request)
    seeds = request.rng.integers(2**32, size=len(splits)).tolist()
    epochs = QUICK_EPOCHS if request.quick else EPOCHS
    regressions, left_out = _regressions(data)
    tasks = [partial(_one_split, data, [*regressions], epochs, *each) for each in zip(splits, seeds, strict=True)]
    runs = mixes.run_splits(request, tasks)
    predictions = {
        trainer: {name: np.array([one[trainer][name] for one in runs]) for name in runs[0][trainer]}
        for trainer in TRAINERS
    }
    fitted = predictions, left_out, regressions, *_first_stages(data, splits[0][0], seeds[0])
    return MarineStudy(stand_in, request.quick, data, splits, *fitted, *simulated_packing())


def _regressions(data: Dataset) -> tuple[dict[str, Ridge | Quadratic], dict[str, str]]:
    """Each fitted to all rows, or the reason for leaving it out: a quadratic in many inputs is too large."""
    X, fitted, left_out = encode(data, np.arange(len(data.X))).predict(data.X), {}, {}
    for name, estimator in REGRESSIONS.items():
        try:
            fitted[name] = fit_copy(estimator, X, data.Y)
        except ValueError as error:
            left_out[name] = str(error)
    return fitted, left_out


def _one_split(data: Dataset, regressions: list[str], epochs: int, split: Split, seed: int) -> dict[str, dict]:
    """Every row as each model predicts it after training on this split, by trainer and model."""
    training, _ = split
    X, Y = encode(data, training).predict(data.X), data.Y[training]
    direct = {name: fit_copy(REGRESSIONS[name], X[training], Y).predict(X) for name in regressions}
    scores = PCA(components_kept(*X[training].shape), standardise=True).fit(X[training]).transform(X)
    direct[REDUCED] = Ridge(0).fit(scores[training], Y).predict(scores)
    return {
        trainer: direct | {name: fit_network(name, trainer, data, training, seed, epochs)[1] for name in NETWORKS}
        for trainer in TRAINERS
    }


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


def _first_stages(data: Dataset, training: Indices, seed: int) -> tuple[Array, Array]:
    """What PCA and the genetic algorithm hand to the network."""
    pca = PCA(standardise=True).fit(encode(data, training).predict(data.X[training]))
    search = fit_network("GA-BP", DAMPED, data, training, seed, epochs=0, trace=True)[0].genetic_
    return pca.explained_variance_ratio_, np.array([[step.cost, step.costs.mean()] for step in search.steps])
