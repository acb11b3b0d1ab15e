"""The protocol of the creep paper, and the checks that it recommends but does not run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from refimpl.concrete.creep import Creep
from refimpl.concrete.creep_calibration import Calibration, calibrate_creep
from refimpl.estimators.network import Network
from refimpl.estimators.scaling import standardise
from refimpl.evaluation.correlation import Correlation, correlation
from refimpl.evaluation.domain import nearest_distance
from refimpl.evaluation.splits import Split, group_splits
from refimpl.metrics import mae, pearson_r, r2, rmse
from refimpl.numerics.checks import Array, Indices
from refimpl.studies.creep.data import CreepData, assumed_creep, creep_data, simulate
from refimpl.studies.study import Request, Study
from refimpl.tables.read import read_table

HIDDEN = (15, 20)  # the paper's Table 1, with the three settings below
EPOCHS, GOAL, PATIENCE = 10_000, 1e-6, 15
WIDTHS = ((1,), (2,), (4,), (8,), (15,), (4, 4), (8, 8), HIDDEN, (25, 25))
PARTS = ("training", "validation", "test")
SCORES = {"RMSE": rmse, "MAE": mae, "R²": r2, "r": pearson_r}
SEEDS, WIDTH_SEEDS, FOLD_SEEDS, TABLES = 300, 60, 10, 500  # repeats at the paper's 60 rows; fewer for more rows
FEWEST, MOST_FOLDS = 3, 10
CODE, PUBLISHED, CALIBRATED, NETWORK = "Model Code", "published calibration", "ridge calibration", "network"


@dataclass(frozen=True, eq=False)
class NetworkRun:
    parts: tuple[Indices, ...]  # the rows of PARTS
    predicted: Array  # every row
    scores: Array  # PARTS by SCORES
    weights: int


@dataclass(frozen=True, eq=False, repr=False)
class CreepStudy(Study):
    data: CreepData
    correlation: Correlation  # of the inputs, and last the target
    calibration: Calibration | None  # on all rows: the paper's way
    first: NetworkRun  # one split, as in the paper
    seeds: Array  # seeds by PARTS by SCORES
    widths: Array  # WIDTHS by seeds by PARTS by SCORES
    held_out: dict[str, Array]  # by model: each row as predicted without its group
    fold_xi: Array  # folds by the two coefficients
    influence: Array  # for each row, how far the coefficients move without it, at the chosen penalty
    remoteness: Array  # for each row, the distance to the nearest row of another group, in standard deviations
    recovered: Array  # simulated tables by the two coefficients; empty for measured data


def run(table: Any = None, **options: Any) -> CreepStudy:
    """The options are those of `Request`; `group` names the column of studies. Without a table, one is simulated."""
    request = Request(**options)
    seed, quick, progress = request.seed, request.quick, request.progress
    data = creep_data(simulate(seed) if table is None else read_table(table), request)
    for text in data.notes if table is not None else ():
        progress(text)
    X, y, code = data.X, data.y, data.code

    def seeds(full: int) -> list[list[int]]:
        return [[seed, k] for k in range(FEWEST if quick else max(FEWEST, int(full * min(1, (60 / len(y)) ** 1.5))))]

    progress("the network over many seeds")
    runs = [train_network(X, y, HIDDEN, key) for key in seeds(SEEDS)]
    progress("the width of the network")
    widths = np.array([[train_network(X, y, width, key).scores for key in seeds(WIDTH_SEEDS)] for width in WIDTHS])
    progress("leaving one study out")
    splits = group_splits(data.groups, min(data.groups.max() + 1, MOST_FOLDS), seed=seed)
    predictions = {NETWORK: _held_out_network(data, splits, seeds(FOLD_SEEDS))}
    calibration, fold_xi, influence, recovered = None, np.empty((0, 2)), np.empty(0), np.empty((0, 2))
    if code:
        progress("the calibration")
        calibration = calibrate_creep(code.basic, code.drying, y)
        calibrated, fold_xi = _held_out_calibration(code, y, splits)
        predictions = {CODE: code.total, PUBLISHED: code.calibrated, CALIBRATED: calibrated} | predictions
        influence = _influence(code, y, calibration)
    if table is None:
        recovered = np.array([_recover(key) for key in seeds(TABLES)])
    return CreepStudy(
        data=data,
        stand_in=table is None,
        quick=quick,
        correlation=correlation(np.column_stack([X, y])),
        calibration=calibration,
        first=runs[0],
        seeds=np.array([one.scores for one in runs]),
        widths=widths,
        held_out=predictions,
        fold_xi=fold_xi,
        influence=influence,
        remoteness=_remoteness(X, splits),
        recovered=recovered,
    )


def train_network(X: Array, y: Array, hidden: Sequence[int], seed: Sequence[int]) -> NetworkRun:
    """One random 70/15/15 split of the rows, and one start. The test rows have no part even in the scaling."""
    rng, small = np.random.default_rng(seed), int(0.15 * len(y) + 0.5)
    test, validation, training = np.split(rng.permutation(len(y)), [small, 2 * small])
    seen = np.concatenate([training, validation])
    split = np.split(np.arange(len(seen)), [len(training)])
    network = _network(hidden, y[training], rng).fit(X[seen], y[seen], split=split)
    predicted, parts = network.predict(X), (training, validation, test)
    scores = np.array([[score(y[rows], predicted[rows]) for score in SCORES.values()] for rows in parts])
    return NetworkRun(parts, predicted, scores, len(network.network_.vector))


def _network(hidden: Sequence[int], y: Array, rng: np.random.Generator) -> Network:
    """The paper's goal is for a target scaled to [0, 1]."""
    goal = GOAL * float(np.ptp(y)) ** 2
    return Network(hidden, max_epochs=EPOCHS, goal=goal, patience=PATIENCE, convention="matlab", random_state=rng)


def _held_out_network(data: CreepData, splits: list[Split], seeds: list[list[int]]) -> Array:
    """Of several starts, the predictions of the one with the median RMSE: a typical network, and no committee."""
    X, y, predicted = data.X, data.y, np.empty((len(seeds), len(data.y)))
    for row, seed in zip(predicted, seeds, strict=True):
        rng = np.random.default_rng(seed)
        for training, test in splits:
            row[test] = _network(HIDDEN, y[training], rng).fit(X[training], y[training]).predict(X[test])
    return predicted[np.argsort([rmse(y, row) for row in predicted])[len(seeds) // 2]]


def _held_out_calibration(code: Creep, y: Array, splits: list[Split]) -> tuple[Array, Array]:
    """The penalty too is chosen without the held-out rows."""
    predicted, xi = np.empty(len(y)), []
    for training, test in splits:
        fit = calibrate_creep(code.basic[training], code.drying[training], y[training])
        predicted[test] = fit.predict(code.basic[test], code.drying[test])
        xi.append(fit.xi)
    return predicted, np.array(xi)


def _influence(code: Creep, y: Array, fit: Calibration) -> Array:
    """Without row x, ridge's coefficients move by A⁻¹x e / (1 - xᵀA⁻¹x), where A = XᵀX + αI and e is its residual."""
    X = np.column_stack([code.basic, code.drying])
    moves = np.linalg.solve(X.T @ X + fit.alpha * np.eye(2), X.T).T
    return np.linalg.norm(moves, axis=1) * np.abs(y - X @ fit.xi) / (1 - np.vecdot(moves, X))


def _remoteness(X: Array, splits: list[Split]) -> Array:
    Z, distance = standardise(X).predict(X), np.empty(len(X))
    for training, test in splits:
        distance[test] = nearest_distance(Z[test], Z[training])
    return distance


def _recover(seed: list[int]) -> tuple[float, float]:
    table = simulate(np.random.default_rng(seed))
    fcm, rh, t0, y = map(table.numbers, ("fcm (MPa)", "RH (%)", "t0 (days)", "creep coefficient"))
    code = assumed_creep(fcm, rh, t0)
    return calibrate_creep(code.basic, code.drying, y).xi
