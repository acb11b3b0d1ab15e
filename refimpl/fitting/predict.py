"""`predict` for a model that `fit` made: a table's predictions, their intervals, and a warning where it has no data."""

import warnings
from typing import Any

import numpy as np

from refimpl.evaluation.cross_validation import METRICS, defined
from refimpl.fitting import new_rows
from refimpl.fitting.model_file import as_predictor
from refimpl.fitting.predictor import Predictor
from refimpl.models.encoding import FillGaps
from refimpl.numerics.checks import Array, Mask
from refimpl.tables.read import read_table
from refimpl.tables.table import Table


class Predictions(dict[str, Any]):
    """The predicted columns. `scores` has the metrics of each target that the table holds measured values of."""

    scores: dict[str, dict[str, float]]


def predict(model: Any, table: Any, *, inputs: Any = None) -> Predictions:
    """The columns that `refimpl.predict` returns. What the user should know about them comes as warnings."""
    if inputs is not None:
        raise ValueError("inputs are named only for MATLAB's files; this model finds its columns by their names")
    predictor, table = as_predictor(model), read_table(table)
    columns, notes = predict_table(predictor, table)
    predictions = Predictions(columns)
    try:
        predictions.scores = _scores(predictor, table, columns)
    except ValueError as error:  # a prediction needs no measured value, so a bad one does not stop it
        predictions.scores, notes = {}, [*notes, f"no scores: {error}"]
    ignored, matters = new_rows.ignored_columns(predictor, table)
    for note in [ignored, *notes] if matters else notes:
        warnings.warn(note, stacklevel=3)
    return predictions


def predict_table(model: Predictor, table: Table) -> tuple[dict[str, Any], list[str]]:
    """The columns that `refimpl predict` adds, and what the user should know about them."""
    X = new_rows.read_inputs(model.inputs, table)
    with np.errstate(all="ignore"):  # a huge value overflows, and is reported below
        predicted = model.predict(X)
        low, high = model.bounds(predicted, X)
        far = ~(model.distance(X) <= 1)
    failures, doubts = _gaps(model, X)
    failures["the model's value is not finite"] = ~np.isfinite((high - low).sum(axis=1))
    doubts |= new_rows.untested_values(model.inputs, X) | new_rows.other_constants(model.constants, table)
    failed = np.any(list(failures.values()), axis=0)
    flagged = failed | np.any(list(doubts.values()), axis=0)
    doubts["it is far from every tested mix"] = far & ~flagged
    notes = new_rows.remarks(table.rows, failures, "no prediction") + new_rows.remarks(table.rows, doubts)
    if failed.all():
        raise ValueError(notes[0])
    columns = {
        f"{target.name}_{part}": np.where(failed, np.nan, values[:, k])
        for k, target in enumerate(model.targets)
        for part, values in (("predicted", predicted), ("low", low), ("high", high))
    }
    return columns | {"outside_data": (flagged | far).astype(int)}, notes


def _gaps(model: Predictor, X: Array) -> tuple[dict[str, Mask], dict[str, Mask]]:
    """The rows that a gap leaves without a prediction, and those where it makes one doubtful, by cause."""
    failures, doubts = {}, {}
    for v, coder, gap in zip(model.inputs, model.encoding.coders, np.isnan(X).T, strict=True):
        if not isinstance(coder, FillGaps):
            continue
        if not v.gaps:
            failures[f"{v.name!r} has no number, and every tested row had one"] = gap
        elif not coder.marked:
            doubts[f"{v.name!r} has no number, so {coder.fill:g} was assumed"] = gap
    return failures, doubts


def _scores(predictor: Predictor, table: Table, columns: dict[str, Any]) -> dict[str, dict[str, float]]:
    scores = {}
    for v, y in zip(predictor.targets, new_rows.read_targets(predictor.targets, table).T, strict=True):
        p, low, high = (columns[f"{v.name}_{part}"] for part in ("predicted", "low", "high"))
        if (known := ~np.isnan(y + p)).any():
            scores[v.name] = {name: defined(metric, y[known], p[known]) for name, metric in METRICS.items()}
            scores[v.name] |= {"rows": int(known.sum()), "covered": float(np.mean(((low <= y) & (y <= high))[known]))}
    return scores
