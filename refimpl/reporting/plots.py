"""The figures of a fitted model, from plain arrays. Each draws on axes from `style.drawing`, so panels can be mixed.

with drawing(1, 2) as (figure, (left, right)):
    parity(left, measured, predicted, "strength (MPa)")
    error_histogram(right, measured, predicted, "strength (MPa)")
"""

import re
from collections.abc import Sequence
from textwrap import fill

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, get_font
from matplotlib.text import Text
from numpy.typing import ArrayLike

from refimpl.numerics.checks import Array, Indices
from refimpl.reporting.style import BLACK, BLUE, COLOURS, GREY, VERMILION, logarithmic

FIVE_LEVELS = ("lowest", "mid-low", "middle", "mid-high", "highest")
SHOWN_POINTS = 5000  # more only paint the panel over


def parity(axes: Axes, measured: Array, predicted: Array, quantity: str, decades: bool = False) -> None:
    """Predicted against measured, with the lines of equality and of ±20 %. With `decades`, on logarithmic axes."""
    predicted = _positive(measured, predicted) if decades else predicted
    ends = np.array([min(measured.min(), predicted.min()), max(measured.max(), predicted.max())])
    ends = ends * [0.75, 1.33] if decades else ends + np.array([-0.04, 0.04]) * (np.ptp(ends) or 1)
    _scatter(axes, measured, predicted)
    axes.plot(ends, ends, color=BLACK, linewidth=1, label="equal")
    axes.plot(ends, 1.2 * ends, "--", color=VERMILION, linewidth=1, label="±20 %")
    axes.plot(ends, 0.8 * ends, "--", color=VERMILION, linewidth=1)
    axes.set(xlim=ends, ylim=ends, xlabel=wrapped(f"measured {quantity}"), ylabel=wrapped(f"predicted {quantity}"))
    axes.legend(frameon=False, loc="upper left")
    for which in "xy" if decades else "":
        logarithmic(axes, which, _decades(ends))


def spans_decades(y: Array) -> bool:
    """Whether values are positive and belong on a logarithmic axis: nine in ten of them span a factor of 30 or more."""
    low, high = np.quantile(y, [0.05, 0.95])
    return bool(y.min() > 0 and high >= 30 * low)


def ratios(histogram: Axes, scatter: Axes, measured: Array, predicted: Array, quantity: str) -> None:
    """The error histogram and the residuals of a quantity that spans decades, in which an error is a ratio."""
    predicted, name = _positive(measured, predicted), "log₁₀ of predicted over measured"
    error_histogram(histogram, np.log10(measured), np.log10(predicted), quantity)
    histogram.set_xlabel(name)
    _scatter(scatter, predicted, np.log10(predicted / measured))
    scatter.axhline(0, color=BLACK, linewidth=1)
    scatter.set(xlabel=wrapped(f"predicted {quantity}"), ylabel=name)
    logarithmic(scatter, "x", _decades(predicted))


def _positive(measured: Array, predicted: Array) -> Array:
    """A prediction of 0 must not vanish from a logarithmic axis."""
    return np.maximum(predicted, measured.min() / 2)


def _decades(x: Array) -> list[float]:
    """A few powers of ten, to mark an axis that shows x."""
    powers = np.arange(np.floor(np.log10(x.min())), np.log10(x.max()) + 1)
    return (10 ** powers[:: 1 + len(powers) // 8]).tolist()


def error_histogram(axes: Axes, measured: Array, predicted: Array, quantity: str) -> None:
    errors = predicted - measured
    reach = np.abs(errors).max() or 1
    axes.hist(errors, bins=min(41, 2 * int(len(errors) ** 0.5 / 2) + 5), range=(-reach, reach), color=BLUE)
    axes.axvline(0, color=BLACK, linewidth=1)
    axes.set(xlabel=wrapped(f"predicted less measured {quantity}"), ylabel="rows")


def residuals(axes: Axes, measured: Array, predicted: Array, quantity: str, half_width: Array | None = None) -> None:
    """Errors against the prediction, and the half-width of each prediction's interval if there is one."""
    _scatter(axes, predicted, predicted - measured)
    axes.axhline(0, color=BLACK, linewidth=1)
    if half_width is not None:
        order = np.argsort(predicted)
        axes.plot(predicted[order], half_width[order], "--", color=VERMILION, linewidth=1, label="interval")
        axes.plot(predicted[order], -half_width[order], "--", color=VERMILION, linewidth=1)
        axes.margins(y=0.15)  # room for the legend
        axes.legend(frameon=False, loc="upper left", borderaxespad=0)
    axes.set(xlabel=wrapped(f"predicted {quantity}"), ylabel="predicted less measured")


def by_source(axes: Axes, errors: Array, sources: Indices, label: str) -> None:
    """Each source's errors in a column, from the source with the lowest mean error to that with the highest."""
    _, labels, sizes = np.unique(sources, return_inverse=True, return_counts=True)
    means = np.bincount(labels, errors) / sizes
    _scatter(axes, 1.0 + np.argsort(np.argsort(means))[labels], errors)
    axes.plot(1 + np.arange(len(means)), np.sort(means), "_", color=VERMILION, label="the source's mean")
    axes.axhline(0, color=BLACK, linewidth=1)
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="sources, in order of their mean error", ylabel=wrapped(label))
    axes.legend(frameon=False, loc="upper left")


def correlation_matrix(axes: Axes, r: Array, p: Array, names: Sequence[str]) -> None:
    """Pearson's r in each cell below the diagonal, with its p-value underneath. NaN leaves a cell empty."""
    r, p = np.where(np.tri(len(names), k=-1, dtype=bool), r, np.nan)[1:, :-1], p[1:, :-1]
    axes.imshow(r, cmap="RdBu_r", vmin=-1, vmax=1, aspect="auto")
    for i, j in np.argwhere(np.isfinite(r)):
        chance = "<0.001" if p[i, j] < 0.001 else f"={p[i, j]:.3f}" if np.isfinite(p[i, j]) else " undefined"
        colour = "white" if abs(r[i, j]) > 0.6 else BLACK
        axes.text(j, i, f"{r[i, j]:.2f}\np{chance}", ha="center", va="center", fontsize=8, color=colour)
    labels = [wrapped(name, 24) for name in names]
    axes.set_xticks(range(len(r)), labels[:-1], rotation=40, ha="right", rotation_mode="anchor", fontsize=9)
    axes.set_yticks(range(len(r)), labels[1:], fontsize=9)
    axes.spines[:].set_visible(False)


def sensitivity(axes: Axes, responses: ArrayLike, names: Sequence[str], quantity: str) -> None:
    """One line for each input through its five levels; `responses` is inputs by levels."""
    axes.set_prop_cycle(color=[*COLOURS, GREY], marker=list("osD^v<>P"))
    lines = axes.plot(FIVE_LEVELS, np.transpose(responses))
    axes.set(xlabel="level of the input", ylabel=wrapped(f"predicted {quantity}"))
    axes.legend(lines, [wrapped(name, 24) for name in names], frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))


def bars(axes: Axes, values: ArrayLike, names: Sequence[str], label: str, width: int = 24) -> None:
    """One horizontal bar for each name, from the top down."""
    axes.barh(range(len(names)), values, color=BLUE)
    axes.set_yticks(
        range(len(names)), [wrapped(name, width, 1 + (len(names) < 5 or width > 20)) for name in names], fontsize=9
    )
    axes.axvline(0, color=BLACK, linewidth=1)
    axes.invert_yaxis()
    axes.set_xlabel(wrapped(label, width + 6))


def effect(axes: Axes, levels: Array, response: Array, tested: Array, name: str) -> None:
    """An input's effect curve, above a tick for each tested value."""
    axes.axhline(0, color=GREY, linewidth=1)
    axes.plot(levels, response, color=BLUE)
    ticks = np.unique(tested[np.isfinite(tested)])
    ticks = ticks[:: 1 + len(ticks) // 500]
    axes.plot(ticks, np.full(len(ticks), 0.02), "|", color=GREY, alpha=0.6, transform=axes.get_xaxis_transform())
    axes.set_xlabel(wrapped(name, 28))


def can_draw(text: str) -> bool:
    """Whether the figures' font has each character."""
    font = get_font(findfont(FontProperties()))
    return all(character.isspace() or font.get_char_index(ord(character)) for character in text)


def use_stand_ins(figure: Figure) -> str:
    """Put [1], [2]... in the place of words that the font cannot draw, such as Chinese ones. Returns their key."""
    numbers: dict[str, int] = {}

    def legible(text: str) -> str:
        words = [word for word in re.finditer(r"\S+", text) if not can_draw(word[0])]
        if not words:
            return text
        start, end = words[0].start(), words[-1].end()
        number = numbers.setdefault(" ".join(text[start:end].split()), len(numbers) + 1)
        return f"{text[:start]}[{number}]{text[end:]}"

    texts = figure.findobj(Text)
    if can_draw("".join(text.get_text() for text in texts)):
        return ""
    for axis in figure.findobj(Axis):  # which writes its ticks' labels afresh whenever it is drawn
        labels = [tick.get_text() for tick in axis.get_ticklabels()]
        if not can_draw("".join(labels)):
            axis.set_ticks(axis.get_ticklocs(), [legible(label) for label in labels])
    for text in texts:
        text.set_text(legible(text.get_text()))
    return f"In the figure, {'; '.join(f'[{number}] is {words}' for words, number in numbers.items())}."


def wrapped(label: str, width: int = 36, lines: int = 2) -> str:
    """A user's header on a few lines at most."""
    return fill(label, width, max_lines=lines, placeholder="…")


def _scatter(axes: Axes, x: np.ndarray, y: Array) -> None:
    step = 1 + len(x) // SHOWN_POINTS
    axes.scatter(x[::step], y[::step], s=12, color=BLUE, alpha=0.4 if len(x) > 200 else 0.8, linewidths=0)
