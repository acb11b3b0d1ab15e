"""What the studies' pages share: their data, results over many splits, and the parts of one split."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from refimpl.evaluation.cross_validation import NOISE
from refimpl.fitting.dataset import Dataset
from refimpl.numerics.checks import Array, Indices, quoted
from refimpl.reporting.page import Page
from refimpl.reporting.style import BLACK, BLUE, ORANGE

PART_COLOURS = {"training": "#AAAAAA", "validation": ORANGE, "test": BLUE}
YOUR_TABLE = "Your table, not the paper's data"


def describe_data(page: Page, data: Dataset, more: Sequence[str]) -> None:
    """What was done with the table's columns, and how its rows were grouped."""
    inputs = ", ".join(f"{v.name} ({len(v.categories)} categories)" if v.categories else v.name for v in data.inputs)
    by_reason: dict[str, list[str]] = {}
    for name, reason in data.left_out.items():
        by_reason.setdefault(reason, []).append(name)
    left_out = [f"Not an input, as {reason}: {quoted(names)}." for reason, names in by_reason.items()]
    reading = [f"Reading the table: {note}." for note in data.reading]
    page.bullets([*more, f"Inputs: {inputs}.", *left_out, data.grouping, *data.notes, *reading])


def spread(values: Array) -> str:
    """The mean and the standard deviation, to the deviation's second digit.

    >>> spread(np.array([7.0, 7.5, 8.3])), spread(np.array([100.0, 900.0]))
    ('7.60 ± 0.66', '500 ± 566')
    """
    mean, deviation = values.mean(), values.std(ddof=1)
    scale = max(deviation, 1e-3 * abs(mean)) or 1.0
    form = f".{max(0, 1 - int(np.floor(np.log10(scale))))}f" if 1e-5 < scale < 1e6 else ".2e"
    return f"{mean:{form}} ± {deviation:{form}}"


def judged(gain: float, error: float, ahead: str, level: str, behind: str) -> str:
    """The word for a gain with this standard error."""
    return level if abs(gain) <= NOISE * error else ahead if gain > 0 else behind


def dots(axes: Axes, names: Sequence[str], values: Iterable[Array], low: float = -np.inf) -> None:
    """For each name from the top down, a dot for each split and a bar at the median. An arrow is off the scale."""
    for place, x in enumerate(values):
        y = place + np.linspace(-0.22, 0.22, len(x))
        for shown, marker in ((x >= low, "o"), (x < low, "<")):
            axes.scatter(x[shown].clip(low), y[shown], s=16, marker=marker, color=BLUE, alpha=0.6, linewidths=0)
        axes.vlines(max(np.median(x), low), place - 0.35, place + 0.35, color=BLACK)
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)


def parity_by_part(axes: Axes, measured: Array, predicted: Array, parts: Mapping[str, Indices]) -> None:
    """Predicted against measured in a colour for each part, with the line of equality and that of the test rows."""
    ends = np.array([measured.min(), measured.max()])
    for part, rows in parts.items():
        axes.scatter(measured[rows], predicted[rows], s=12, color=PART_COLOURS[part], linewidths=0, label=part)
    axes.plot(ends, ends, color=BLACK, linewidth=1, label="equal")
    if np.ptp(x := measured[parts["test"]]):
        line = np.polynomial.Polynomial.fit(x, predicted[parts["test"]], 1)
        axes.plot(ends, line(ends), "--", color=BLUE, linewidth=1, label="line through test rows")


def legend_below(figure: Figure, axes: Axes) -> None:
    """One legend for all panels, from what this one shows."""
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=5, frameon=False)
