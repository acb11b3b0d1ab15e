"""The protocol of "Compressive Strength Evaluation of Fiber-Reinforced High-Strength Self-Compacting Concrete with
Artificial Intelligence".

On one 70/15/15 split: eight trainers, twenty widths, and the chosen network of six logistic units. On an 80/20 split: a
grid ANFIS. The paper compares the two across those different splits, so here they also meet on the same test rows, many
times. Its data is not printed: the 28-day rows of Yeh's table stand in. docs/papers/fibre-scc.md is the audit.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from refimpl.data import EXAMPLES
from refimpl.estimators.anfis import Anfis
from refimpl.estimators.holdout import holdout
from refimpl.estimators.network import Network
from refimpl.estimators.ridge import Ridge
from refimpl.evaluation.correlation import correlation
from refimpl.evaluation.cross_validation import HeldOut, Metric
from refimpl.evaluation.sensitivity import Curve, five_levels, typical_row
from refimpl.evaluation.splits import Split
from refimpl.fitting.dataset import Dataset
from refimpl.fitting.learners import make_learner
from refimpl.fitting.trial import encode, fit_learner
from refimpl.metrics import mse, rmse
from refimpl.models.maps import Chain
from refimpl.models.sugeno import Size
from refimpl.numerics.checks import Array, Indices
from refimpl.studies.mixes import feature_names, r2_gain, repeated_splits, run_splits, stand_in_table, study_data
from refimpl.studies.study import Request, Study
from refimpl.tables.read import read_table

TRAINERS = ("trainrp", "trainlm", "traincgp", "traincgb", "trainbfg", "trainoss", "traincgf", "traingda")  # Table 3
WIDTHS, RUNS = range(1, 21), 5  # Section 2.3
TRAINER, HIDDEN = "trainlm", 6  # Table 4
AGE = 28  # days
HELD = 0.15  # of the rows for validation, and as many for testing
GRID_INPUTS, ANFIS_EPOCHS = 8, 100  # Table 5; each further input would double the rules
SURFACES, SURFACE_STEPS = 4, 21  # Figure 11
SWEEP_WORK = 20_000_000  # runs times rows times features²: a wide and long table gets fewer runs at each width
REPEATS, QUICK_RUNS, QUICK_EPOCHS = 4, 2, 20

NETWORK, ANFIS, HYBRID, LINEAR = "network", "ANFIS", "ANFIS at refimpl's defaults", "linear regression"
Parts = tuple[Indices, Indices, Indices]  # training, validation and test rows


@dataclass(frozen=True, eq=False)
class Fit:
    """A model of one split."""

    parts: dict[str, Indices]  # the rows of "training", "test" and, for a network, "validation"
    predict: Callable[[Array], Array]  # from rows of the dataset's X
    curves: dict[str, Array]  # RMSE at each epoch, by part


@dataclass(frozen=True, eq=False)
class GridFit(Fit):
    size: Size
    features: list[tuple[int, str]]  # the grid's axes: the input that each comes from, and its name


@dataclass(frozen=True, eq=False)
class Runs:
    """One network, trained from several random starts."""

    errors: Array  # runs by MSE of the (training, validation, test) rows
    epochs: Indices
    chosen: int  # the run of least validation error
    fit: Fit  # of that run


@dataclass(frozen=True, eq=False)
class Surface:
    inputs: tuple[int, int]
    x: Array
    y: Array
    predicted: Array  # y by x


@dataclass(frozen=True, eq=False, repr=False)
class FibreStudy(Study):
    data: Dataset
    features: int  # the network's inputs
    trainers: dict[str, Runs]
    widths: dict[int, Runs]
    anfis: GridFit  # of the first of `splits`
    surfaces: list[Surface]
    sensitivity: list[Curve]  # of `network`, for each input
    splits: list[Split]
    held_out: dict[str, HeldOut]  # by model, over `splits`
    swings: Array  # splits by inputs: the sensitivity of each split's network

    def scores(self, model: str, metric: Metric) -> Array:
        """The metric on the test rows of each split."""
        return self.held_out[model].by_split(metric).ravel()

    def gain(self, model: str, over: str) -> tuple[float, float]:
        return r2_gain(self.held_out[model], self.held_out[over], self.data.groups)

    @property
    def network(self) -> Fit:
        """The paper's design."""
        return self.trainers[TRAINER].fit

    @property
    def best_trainer(self) -> str:
        return min(self.trainers, key=lambda name: self.trainers[name].errors[:, 1].min())

    @property
    def best_width(self) -> int:
        return min(self.widths, key=lambda width: self.widths[width].errors[:, 1].mean())


def run(table: Any = None, **options: Any) -> FibreStudy:
    """The options are those of `Request`. `quick` takes fewer starts, epochs and splits."""
    request, stand_in = Request(**options), table is None
    rng, quick = request.rng, request.quick
    if request.target and len(request.target) > 1:
        raise ValueError(f"this study predicts one column, not {len(request.target)}; run it once for each")
    if stand_in:
        table, request.target = stand_in_table("concrete"), request.target or EXAMPLES["concrete"]
    table = read_table(table)
    data = study_data(table, request, among=table.numbers("age") == AGE if stand_in else True)
    seeds = rng.integers(2**32, size=QUICK_RUNS if quick else RUNS).tolist()
    parts = with_validation(data, holdout(len(data.X), HELD, rng, data.groups), rng)
    features = len(feature_names(data, encode(data, parts[0])))

    request.progress("eight trainers")
    trainers = {name: train_networks(data, parts, name, HIDDEN, seeds) for name in TRAINERS}
    widths, runs = {}, max(1, SWEEP_WORK // (len(data.X) * features**2))
    for width in WIDTHS:
        if width % 5 == 1:
            request.progress(f"{width} to {width + 4} hidden units")
        widths[width] = train_networks(data, parts, TRAINER, width, seeds[:runs])

    splits, epochs = repeated_splits(data, REPEATS, request), QUICK_EPOCHS if quick else ANFIS_EPOCHS
    tasks = [partial(_one_split, data, seeds, epochs, split, with_validation(data, split, rng)) for split in splits]
    predictions, swings = zip(*run_splits(request, tasks), strict=True)
    held_out = {name: HeldOut.collect(data.Y, splits, [each[name] for each in predictions]) for name in predictions[0]}
    compared = splits, held_out, np.array(swings)

    anfis = train_anfis(data, splits[0], epochs, trace=True)
    surfaces = _surfaces(data, anfis, [table[name].name for name in request.inputs or ()])
    levels = sensitivity(data, trainers[TRAINER].fit)
    return FibreStudy(stand_in, quick, data, features, trainers, widths, anfis, surfaces, levels, *compared)


def with_validation(data: Dataset, split: Split, rng: np.random.Generator) -> Parts:
    """Take 15 % of the table's rows from the training side, in whole groups."""
    rest, test = split
    training, validation = holdout(len(rest), HELD * len(data.X) / len(rest), rng, data.groups[rest])
    return rest[training], rest[validation], test


def train_networks(data: Dataset, parts: Parts, trainer: str, hidden: int, seeds: Sequence[int]) -> Runs:
    """One run from each seed, stopped by the validation rows. The test rows are only ever predicted."""
    training, validation, _ = parts
    encoding, seen = encode(data, training), np.concatenate([training, validation])
    X, y, split = encoding.predict(data.X), data.Y[:, 0], np.split(np.arange(len(seen)), [len(training)])
    networks = [
        Network(hidden, activation="logistic", trainer=trainer, convention="matlab", random_state=seed)
        for seed in seeds
    ]
    predictions = [network.fit(X[seen], y[seen], split=split).predict(X) for network in networks]
    errors = np.array([[mse(y[rows], p[rows]) for rows in parts] for p in predictions])
    best = networks[chosen := int(errors[:, 1].argmin())]
    fit = Fit(
        dict(zip(("training", "validation", "test"), parts, strict=True)),
        lambda rows: best.predict(encoding.predict(rows)),
        {"training": np.sqrt(best.training_errors_), "validation": np.sqrt(best.validation_errors_)},
    )
    return Runs(errors, np.array([network.n_epochs_ for network in networks]), chosen, fit)


def train_anfis(data: Dataset, split: Split, epochs: int, trace: bool = False) -> GridFit:
    """Two `gauss2mf` for each feature, in raw units. Of more than eight, it takes the best correlated with y."""
    (training, test), y = split, data.Y[:, 0]
    encoding = encode(data, training)
    X, names = encoding.predict(data.X), feature_names(data, encoding)
    r = np.nan_to_num(correlation(np.column_stack([X, y])[training]).r[-1, :-1])
    kept = np.sort(np.argsort(-np.abs(r), kind="stable")[:GRID_INPUTS])
    anfis = Anfis(2, shape="gauss2mf", method="backprop", max_epochs=epochs, convention="matlab", trace=trace)
    anfis.fit(X[np.ix_(training, kept)], y[training])
    tested = [rmse(y[test], step.system.predict(X[np.ix_(test, kept)])) for step in anfis.steps_]
    return GridFit(
        {"training": training, "test": test},
        lambda rows: anfis.predict(encoding.predict(rows)[:, kept]),
        {"training": anfis.training_rmse_, "test": np.array(tested)},
        anfis.size_,
        [names[k] for k in kept],
    )


def sensitivity(data: Dataset, fit: Fit) -> list[Curve]:
    return five_levels(fit.predict, data.X, data.categorical)


def _one_split(
    data: Dataset, seeds: Sequence[int], epochs: int, split: Split, parts: Parts
) -> tuple[dict[str, Array], list[float]]:
    """The paper's two models and two yardsticks on the same test rows, and the network's sensitivity."""
    training, test = split
    network = train_networks(data, parts, TRAINER, HIDDEN, seeds).fit
    models: dict[str, Fit | Chain] = {
        NETWORK: network,
        ANFIS: train_anfis(data, split, epochs),
        HYBRID: fit_learner(make_learner("anfis", seeds[0]), data, training),
        LINEAR: fit_learner(Ridge(0, standardise=True), data, training),
    }
    predictions = {name: model.predict(data.X[test]) for name, model in models.items()}
    return predictions, [curve.swing[0] for curve in sensitivity(data, network)]


def _surfaces(data: Dataset, anfis: GridFit, named: Sequence[str]) -> list[Surface]:
    """One input against each of the four others that move the prediction most; the rest stay at their means.

    The paper's common input is the fibre content. Here it is the first that was named, or the one that moves it most.
    """
    swings = [curve.swing[0] for curve in sensitivity(data, anfis)]
    numeric = sorted((j for j, name in anfis.features if name == data.inputs[j].name), key=lambda j: -swings[j])
    if len(numeric) < 2:
        return []
    i = next((j for name in named for j in numeric if data.inputs[j].name == name), numeric[0])
    centre, surfaces = typical_row(data.X, data.categorical), []  # rules for untested categories were never trained
    for j in [j for j in numeric if j != i][:SURFACES]:
        x, y = (np.linspace(data.inputs[k].low, data.inputs[k].high, SURFACE_STEPS) for k in (i, j))
        rows = np.tile(centre, (len(y), len(x), 1))
        rows[..., i], rows[..., j] = np.meshgrid(x, y)
        surfaces.append(Surface((i, j), x, y, anfis.predict(rows.reshape(-1, len(centre))).reshape(len(y), len(x))))
    return surfaces
