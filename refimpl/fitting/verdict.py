"""What a comparison of models found, in plain words and as a table: for the terminal and for the report."""

from typing import Any

import numpy as np

from refimpl.evaluation.cross_validation import HeldOut, beats
from refimpl.fitting.columns import Variable
from refimpl.fitting.comparison import Comparison
from refimpl.fitting.dataset import Dataset
from refimpl.fitting.learners import BASELINE, FAVOURITE
from refimpl.tables.table import name_rows
from refimpl.tables.units import with_unit

SCORE_HEADINGS = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "r": "Pearson's r",
    "mape": "MAPE, %",
    "a20": "a20",
    "within20": "within ±20 %",
}


def verdict(result: Comparison) -> list[str]:
    """One sentence on the choice of model, then a few for each target."""
    targets = range(len(result.data.targets))
    return [_choice(result), *(f"{_accuracy(result, k)}{_sources(result, k)}{_tested(result, k)}" for k in targets)]


def score_table(
    result: Comparison, target: int, metrics: tuple[str, ...] = tuple(SCORE_HEADINGS)
) -> tuple[list[str], list[list[str]]]:
    """A header, and a row for each model from best to worst. ± is the standard deviation over the splits."""
    scores = {name: held_out.scores(target) for name, held_out in result.held_out.items()}
    lines = [(_marked(result, name), scores[name]) for name in _ranked(result, target)]
    if result.by_source:
        lines.append((f"{result.chosen}, known laboratory", result.by_source[target].known.scores()))
    rows = [[name, *(_score(key, each[key], each[f"{key}_sd"]) for key in metrics)] for name, each in lines]
    return ["model", *(SCORE_HEADINGS[key] for key in metrics)], rows


def outside_table(
    result: Comparison, target: int, metrics: tuple[str, ...] = ("rmse", "r2")
) -> tuple[list[str], list[list[str]]]:
    """Each model's scores on its own training rows, by cross-validation, and on the outside test set."""
    assert result.test
    sets = {"training": result.test.trained, "held-out": result.held_out, "test": result.test.tested}
    rows = []
    for name in _ranked(result, target):
        scores = [models[name].scores(target) for models in sets.values()]
        rows.append([_marked(result, name), *(_score(key, each[key]) for key in metrics for each in scores)])
    return ["model", *(f"{kind} {SCORE_HEADINGS[key]}" for key in metrics for kind in sets)], rows


def overlap(result: Comparison) -> str:
    """Which of the outside test set's mixes were also trained on."""
    assert result.test
    rows, seen = result.test.measured.rows, result.test.seen
    if not seen.any():
        return f"None of the {len(rows)} test rows is of a mix that was trained on."
    return (
        f"{seen.sum()} of the {len(rows)} test rows are of mixes that were also trained on, which flatters the test "
        f"scores: {name_rows(rows[seen].tolist())}."
    )


def statistics(data: Dataset) -> tuple[list[str], list[list[Any]]]:
    """Descriptive statistics of the rows that were used. The standard deviation divides by n - 1."""
    header = ["column", "unit", "role", "count", "blanks", "mean", "sd", "min", "q1", "median", "q3", "max", "skewness"]
    rows: list[list[Any]] = []
    for v, values in zip((*data.inputs, *data.targets), np.hstack([data.X, data.Y]).T, strict=True):
        x = values[~np.isnan(values)]
        if v.categories:
            counts = zip(v.categories, np.bincount(x.astype(int)).tolist(), strict=True)
            rows += [[f"{v.name} = {name or '(blank)'}", "", v.role, count, *[None] * 9] for name, count in counts]
            continue
        sd = float(x.std(ddof=1)) if len(x) > 1 else np.nan
        skewness = float(np.mean(((x - x.mean()) / x.std()) ** 3)) if np.ptp(x) else np.nan
        quartiles = np.quantile(x, [0, 0.25, 0.5, 0.75, 1]).tolist()
        rows.append([v.name, v.unit, v.role, len(x), v.gaps, float(x.mean()), sd, *quartiles, skewness])
    return header, rows


def _ranked(result: Comparison, k: int) -> list[str]:
    return sorted(result.held_out, key=lambda name: result.held_out[name].only(k).losses().mean())


def _marked(result: Comparison, name: str) -> str:
    return name + " (saved)" * (name == result.chosen) + " (baseline)" * (name in result.baselines)


def label(variable: Variable) -> str:
    return with_unit(variable.name, variable.unit)


def _choice(result: Comparison) -> str:
    chosen, losses = result.chosen, {name: each.losses().mean() for name, each in result.held_out.items()}
    rivals = [name for name in losses if name not in (chosen, BASELINE, *result.baselines)]
    best = min([chosen, *rivals], key=losses.__getitem__)
    saved = "Saved the committee" if chosen == FAVOURITE else f"Saved {chosen}"
    if not rivals:
        return f"{saved}."
    if FAVOURITE in rivals:
        return f"{saved}: it beat the committee by more than the noise."
    if best != chosen:
        return f"{saved}: {best} scored better, but not by more than the noise."
    return f"{saved}: it had the lowest error{' of our models' if result.baselines else ''}."


def _accuracy(result: Comparison, k: int) -> str:
    target, data = result.data.targets[k], result.data
    ours, baseline = result.held_out[result.chosen].only(k), result.held_out[BASELINE].only(k)
    scores = ours.scores()
    half = np.median(result.predictor.interval.half_width(result.held_out[result.chosen].predicted)[:, k])
    where = "For a new laboratory" if result.by_source else f"On unseen {data.unit}"
    text = (
        f"{where}, its typical error (RMSE) in {target.name} is {amount(scores['rmse'], target)}, against "
        f"{amount(baseline.scores()['rmse'], target)} for always guessing the mean. R² is {scores['r2']:.2f}, and "
        f"{100 * scores['within20']:.0f} % of predictions are within ±20 %. "
        f"The {100 * result.predictor.interval.level:.0f} % interval is about ±{amount(half, target)}."
    )
    if scores["r2"] <= 0 or not beats(ours, baseline, data.groups):
        text += " That is not clearly better than the mean: do not rely on these predictions."
    else:
        text += " The model explains less than half of the variation." * (scores["r2"] < 0.5)
        text += f" It relies most on {data.inputs[result.importance[:, k].argmax()].name}."
    losses = np.bincount(ours.rows, ours.losses())
    if losses.max() > 0.5 * losses.sum() and len(losses) >= 30:
        text += f" Row {data.rows[losses.argmax()]} alone makes most of the squared error: check it for a slip."
    return text


def _sources(result: Comparison, k: int) -> str:
    if not result.by_source:
        return ""
    _, known, between = result.by_source[k]
    if np.isnan(between):
        return " No source has two mixes, so a laboratory's part in the errors cannot be told from a mix's."
    return (
        f" {100 * between:.0f} % of the scatter of its errors lies between laboratories. For a new mix from a known "
        f"laboratory, {_brief(known, result.data.targets[k])}; calibration on a few tests makes yours a known one."
    )


def _tested(result: Comparison, k: int) -> str:
    if not result.test or np.isnan(result.test.measured.Y[:, k]).all():
        return ""
    tested, new, target = result.test.tested[result.chosen], ~result.test.seen, result.data.targets[k]
    text = f" On the test table, {_brief(tested.only(k), target)}"
    unseen = tested.take(new).only(k)
    if len(unseen.rows) and not new.all():
        text += f"; on its mixes that were not trained on, {_brief(unseen, target)}"
    return f"{text}."


def _brief(held_out: HeldOut, target: Variable) -> str:
    scores = held_out.scores()
    r2 = f" and R² is {scores['r2']:.2f}" if np.isfinite(scores["r2"]) else ""
    return f"the RMSE is {amount(scores['rmse'], target)}{r2}"


def _score(metric: str, value: float, deviation: float = np.nan) -> str:
    """An error to three digits, or a ratio to a fixed number of decimals; its deviation to as many."""
    if not np.isfinite(value):
        return "-"
    if abs(value) >= 1e6 or (metric in ("rmse", "mae") and 0 < value < 1e-4):
        form, deviation_form = ".2e", ".0e"
    elif metric in ("rmse", "mae", "mape") or value < -10:
        form = deviation_form = f".{len(digits(value).partition('.')[2])}f"
    else:
        form = deviation_form = ".3f" if metric in ("r2", "r") else ".2f"
    return f"{value:z{form}} ± {deviation:{deviation_form}}" if np.isfinite(deviation) else f"{value:z{form}}"


def amount(value: float, variable: Variable) -> str:
    return f"{digits(value)} {variable.unit}".strip()


def digits(value: float) -> str:
    return f"{value:.0f}" if 99.95 <= abs(value) < 1e7 else f"{value:#.3g}"
