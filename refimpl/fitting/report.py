"""The page that `refimpl fit` writes."""

import numpy as np

from refimpl.evaluation.correlation import correlation
from refimpl.evaluation.cross_validation import HeldOut
from refimpl.evaluation.sensitivity import Curve, affordable_rows, effect_curves, five_levels
from refimpl.fitting.columns import Variable
from refimpl.fitting.comparison import Comparison
from refimpl.fitting.verdict import label, outside_table, overlap, score_table, statistics, verdict
from refimpl.numerics.checks import Array, Indices
from refimpl.reporting import plots
from refimpl.reporting.page import Page
from refimpl.reporting.style import drawing
from refimpl.tables.roles import roles_lines
from refimpl.tables.units import with_unit

SHOWN_INPUTS = 12  # the most important ones, in figures
SHOWN_LINES = 8  # in the five-level figure
WORST_ROWS, WORST_COLUMNS = 10, 6


def fit_report(result: Comparison) -> Page:
    data = result.data
    page = Page(f"Predicting {', '.join(target.name for target in data.targets)}")
    choice, first, *others = verdict(result)
    for text in (f"{choice} {first}", *others):
        page.callout(text)
    page.heading("The data")
    reading = [f"Reading the table: {note}." for note in data.reading]
    page.bullets([f"{len(data.X)} rows were used.", data.grouping, *data.notes, *reading])
    caption = "What each column was taken to be. To overrule one, edit roles.csv and give --roles."
    page.table(*roles_lines(data.roles), caption)
    sample = data.X[np.random.default_rng(0).permutation(len(data.X))[: affordable_rows(len(data.inputs))]]
    levels = five_levels(result.predictor.predict, data.X, data.categorical)
    effects = effect_curves(result.predictor.predict, _with_extremes(sample, data.X), data.categorical)
    for k, target in enumerate(data.targets):
        ranked = np.argsort(-result.importance[:, k], kind="stable")
        page.heading(f"How well {target.name} is predicted")
        _scores(page, result, k)
        _errors(page, result, k, np.sort(ranked[:WORST_COLUMNS]))
        if result.by_source:
            _sources(page, result, k)
        if result.test and not np.isnan(result.test.measured.Y[:, k]).all():
            _outside(page, result, k)
        page.heading(f"What drives the prediction of {target.name}")
        _drivers(page, result, k, ranked, levels)
        _effects(page, result, k, ranked[:SHOWN_INPUTS], effects)
    page.heading("Descriptive statistics")
    header, rows = statistics(data)
    caption = "Of the rows that were used. sd is the standard deviation; q1 and q3 are the quartiles."
    page.table(["column", *header[3:]], [[with_unit(*row[:2]), *row[3:]] for row in rows], caption)
    page.heading("Correlations")
    _correlations(page, result)
    return page


def _with_extremes(sample: Array, X: Array) -> Array:
    """The sample, and the rows with each input's lowest and highest value, so that each curve spans its range."""
    return X if len(sample) == len(X) else np.vstack([sample, X[np.nanargmin(X, axis=0)], X[np.nanargmax(X, axis=0)]])


def _scores(page: Page, result: Comparison, k: int) -> None:
    caption = (
        f"Scores on unseen {result.data.unit}, by {result.protocol}; ± is the standard deviation over the splits. "
        '"mean" always guesses the mean of the training rows. a20 is the share of rows whose measured over predicted '
        "value is from 0.8 to 1.2."
    )
    if result.by_source:
        caption += " The last line is for a new mix, after calibration on the other mixes of its source."
    page.table(*score_table(result, k), caption)
    if result.failed:
        page.bullets(f"{name} was left out: {reason}." for name, reason in result.failed.items())


def _errors(page: Page, result: Comparison, k: int, shown: Indices) -> None:
    data, quantity = result.data, label(result.data.targets[k])
    rows, y, p = _first_repeat(result.held_out[result.chosen], k)
    decades = plots.spans_decades(y)
    caption = "Parity plot, error histogram and residuals. Each row is predicted by a model that never saw its group. "
    with drawing(1, 3, size=(3.7, 3.7)) as (figure, (left, middle, right)):
        plots.parity(left, y, p, quantity, decades)
        if decades:
            plots.ratios(middle, right, y, p, quantity)
            caption += "The values span decades, so the axes are logarithmic; a prediction below them is at their edge."
        else:
            plots.error_histogram(middle, y, p, quantity)
            plots.residuals(right, y, p, quantity, result.predictor.interval.half_width(p[:, None])[:, k])
            caption += "The dashes on the right show the average 90 % interval, which was set by these errors."
    page.figure(figure, caption, drawing=_named("errors", result, k))
    page.heading("The worst rows", 3)
    worst = [
        [int(data.rows[rows[i]]), y[i], p[i], *(_cell(data.inputs[j], data.X[rows[i], j]) for j in shown)]
        for i in np.argsort(-np.abs(p - y), kind="stable")[:WORST_ROWS]
    ]
    header = ["row", "measured", "predicted", *(data.inputs[j].name for j in shown)]
    caption = "Numbered as in the file, with the main inputs. Check them for slips in typing or testing."
    page.table(header, worst, caption)


def _sources(page: Page, result: Comparison, k: int) -> None:
    data, (rows, y, p) = result.data, _first_repeat(result.held_out[result.chosen], k)
    assert data.sources is not None
    known = _first_repeat(result.by_source[k].known, 0)[2]
    page.heading("How laboratories differ", 3)
    with drawing(1, 2, size=(5.5, 3.9), width_ratios=[5, 3]) as (figure, (left, right)):
        plots.by_source(left, p - y, data.sources[rows], f"predicted less measured {label(data.targets[k])}")
        plots.parity(right, y, known, label(data.targets[k]), plots.spans_decades(y))
    page.figure(
        figure,
        "Left: the errors for a new laboratory, source by source. What a column's points share is that laboratory's "
        "offset. Right: the same rows for a known laboratory, after calibration on the other mixes of their source.",
        drawing=_named("sources", result, k),
    )


def _outside(page: Page, result: Comparison, k: int) -> None:
    assert result.test
    page.heading("The outside test set", 3)
    page.paragraph(overlap(result))
    caption = "Training and test scores are those of the model fitted to all rows. The test had no part in the choice."
    page.table(*outside_table(result, k, ("rmse", "mae", "r2")), caption)
    sets = {"training": result.test.trained, "test": result.test.tested}
    decades = plots.spans_decades(_first_repeat(result.test.trained[result.chosen], k)[1])
    with drawing(1, 2, size=(4.2, 4.0)) as (figure, panels):
        for axes, (title, models) in zip(panels, sets.items(), strict=True):
            _, y, p = _first_repeat(models[result.chosen], k)
            plots.parity(axes, y, p, label(result.data.targets[k]), decades and y.min() > 0)
            axes.set_title(title)
    page.figure(figure, f"The saved model, {result.chosen}, on both tables.", drawing=_named("test", result, k))


def _first_repeat(held_out: HeldOut, k: int) -> tuple[Indices, Array, Array]:
    """The rows where target k was measured, its values there, and their predictions."""
    one = held_out.only(k)
    first = one.take(one.first_repeat)
    return first.rows, first.measured[:, 0], first.predicted[:, 0]


def _named(figure: str, result: Comparison, k: int) -> str:
    """A figure's file. Targets go by number, since a header may be no name for a file."""
    return f"{figure}-{k + 1}" if len(result.data.targets) > 1 else figure


def _drivers(page: Page, result: Comparison, k: int, ranked: Indices, levels: list[Curve]) -> None:
    inputs, quantity = result.data.inputs, label(result.data.targets[k])
    top, lines = ranked[:SHOWN_INPUTS], [j for j in ranked if not inputs[j].categories][:SHOWN_LINES]
    with drawing(1, 2, size=(5.5, max(4.2, 0.42 * len(top))), width_ratios=[2, 3]) as (figure, (left, right)):
        plots.bars(left, result.importance[top, k], [inputs[j].name for j in top], "rise in RMSE when shuffled")
        if lines:
            responses = [levels[j].response[:, k] for j in lines]
            plots.sensitivity(right, responses, [inputs[j].name for j in lines], quantity)
        right.set_visible(bool(lines))
    page.figure(
        figure,
        f"Left: permutation importance on unseen {result.data.unit}. Inputs that move together share their importance. "
        "Right: five-level sensitivity, with the other inputs at their means. It may ask about mixes that nobody could "
        "make; the effect curves below do not.",
        drawing=_named("importance", result, k),
    )
    rows = [
        [inputs[j].name, result.importance[j, k], levels[j].swing[k], _span(inputs[j], levels[j], k)] for j in ranked
    ]
    page.table(["input", "rise in RMSE", "five-level swing", "varied over"], rows)


def _effects(page: Page, result: Comparison, k: int, shown: Indices, effects: list[Curve]) -> None:
    data, across = result.data, min(4, len(shown))
    responses = np.concatenate([[0], *(effects[j].response[:, k] for j in shown)])
    span = np.ptp(responses) or 1
    limits = responses.min() - 0.12 * span, responses.max() + 0.05 * span  # with room below for the ticks
    with drawing(-(-len(shown) // across), across, size=(2.75, 2.5), squeeze=False) as (figure, grid):
        for axes, j in zip(grid.flat, shown, strict=False):
            variable, curve = data.inputs[j], effects[j]
            if variable.categories:
                names = [str(_cell(variable, level)) for level in curve.levels]
                plots.bars(axes, curve.response[:, k], names, f"change by {variable.name}", width=16)
            else:
                plots.effect(axes, curve.levels, curve.response[:, k], data.X[:, j], label(variable))
                axes.set_ylim(limits)
        for axes in grid.flat[len(shown) :]:
            axes.set_visible(False)
        figure.supylabel(plots.wrapped(f"change in {label(data.targets[k])}", 28 * len(grid)), fontsize=11)
    page.figure(
        figure,
        "Effect curves (accumulated local effects): how the prediction departs from its average as one input changes. "
        "Each tested row is moved only a little, so the curves stay where there is data; ticks mark the tested values. "
        "They describe the model, and prove no cause.",
        drawing=_named("effects", result, k),
    )


def _correlations(page: Page, result: Comparison) -> None:
    data = result.data
    ranked = np.argsort(-(result.importance / np.nanstd(data.Y, axis=0)).sum(axis=1), kind="stable")
    numeric = sorted([j for j in ranked if not data.inputs[j].categories][:SHOWN_INPUTS])
    names = [data.inputs[j].name for j in numeric] + [target.name for target in data.targets[:SHOWN_INPUTS]]
    if len(names) < 2:
        page.paragraph("No input is a number.")
        return
    found = correlation(np.column_stack([data.X[:, numeric], data.Y[:, :SHOWN_INPUTS]]))
    with drawing(size=(2.2 + 0.72 * len(names), 1.6 + 0.42 * len(names))) as (figure, axes):
        plots.correlation_matrix(axes, found.r, found.p, names)
    caption = "Pearson's r and its p-value, which takes rows as independent: repeated mixes make it too small."
    if (~data.categorical).sum() > len(numeric):
        caption += f" Only the {SHOWN_INPUTS} most important inputs are shown."
    page.figure(figure, caption, drawing="correlations")


def _span(variable: Variable, curve: Curve, k: int) -> str:
    if variable.categories:  # from the one with the lowest prediction to the one with the highest
        lowest, highest = curve.levels[[curve.response[:, k].argmin(), curve.response[:, k].argmax()]]
        return f"{_cell(variable, lowest)} → {_cell(variable, highest)}"
    return f"{variable.low:.5g} → {variable.high:.5g}"


def _cell(variable: Variable, value: float) -> str | float:
    return (variable.categories[int(value)] or "(blank)") if variable.categories else float(value)
