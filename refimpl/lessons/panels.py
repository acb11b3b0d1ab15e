"""What the lessons' pictures share. No two series differ by colour alone, and no legend lies on the data."""

from collections.abc import Mapping, Sequence
from itertools import cycle, islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from matplotlib.transforms import ScaledTranslation
from numpy.typing import ArrayLike

from refimpl.lessons.problems import Plane
from refimpl.numerics.checks import Array
from refimpl.reporting.plots import wrapped
from refimpl.reporting.style import BLACK, COLOURS, logarithmic

DASHES = ("-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1)), (0, (9, 2)), (0, (1, 3)), (0, (3, 4)))
MARKERS = "os^Dv<>P"
SHOWN_SERIES = 8
MOST_MARKERS = 60  # on a line; more would hide it
CONTOUR_GREY = "#a0a0a0"
RING: Any = {"marker": "o", "markersize": 14, "fillstyle": "none", "markeredgewidth": 2, "color": BLACK, "ls": "none"}
START: Any = {"marker": "s", "color": BLACK, "ls": "none", "label": "start"}
END: Any = {"marker": "*", "markersize": 13, "color": BLACK, "ls": "none", "label": "end"}


def look(k: int, marked: bool = False) -> dict[str, Any]:
    """The colour, the dashes and, if wanted, the marker of series k."""
    marks = {"marker": MARKERS[k % len(MARKERS)], "markersize": 5} if marked else {}
    return {"color": COLOURS[k % len(COLOURS)], "linestyle": DASHES[k % len(DASHES)], **marks}


def series(axes: Axes, curves: Mapping[str, Any], x: ArrayLike | None = None, first: int = 0) -> None:
    """A line for each of the first few curves: over x, or over a count from `first`."""
    for k, (name, y) in enumerate(islice(curves.items(), SHOWN_SERIES)):
        label = " " * name.startswith("_") + wrapped(name, 24)  # a legend skips a label that starts with _
        axes.plot(first + np.arange(len(y)) if x is None else x, y, label=label, **look(k, len(y) <= MOST_MARKERS))
    if len(curves) > SHOWN_SERIES:
        axes.plot([], [], " ", label=f"({len(curves) - SHOWN_SERIES} more not shown)")


def history(
    axes: Axes, title: str, count: str, quantity: str, curves: Mapping[str, Any], first: int = 0, log: bool = False
) -> None:
    """A whole panel: a quantity by a count, such as of iterations. With `log`, in decades if nothing is negative."""
    series(axes, curves, first=first)
    axes.set(ylabel=wrapped(quantity, 40), title=title)
    counted(axes, count)
    if log and not axes.dataLim.ymin < 0:
        logarithmic(axes)


def by_name(names: Sequence[str], columns: Array) -> dict[str, Array]:
    return dict(zip(names, columns.T, strict=True))


def bars(axes: Axes, names: Sequence[str], heights: dict[str, Any]) -> None:
    """Horizontal bars, one group for each name."""
    thickness = 0.8 / len(heights)
    for k, ((label, values), hatch) in enumerate(zip(heights.items(), cycle(["", "///"]))):
        places = np.arange(len(names)) + (k + 0.5) * thickness - 0.4
        axes.barh(places, values, thickness, label=label, color=COLOURS[k], hatch=hatch, edgecolor="white")
    name_rows(axes, names)


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """The vertical axis lists these, from the top."""
    axes.set_yticks(range(len(names)), [wrapped(name, 16) for name in names], size=10, linespacing=1.1)
    axes.set_ylim(len(names) - 0.5, -0.5)


def variables(axes: Axes, x: Array, names: Sequence[str]) -> None:
    """A path that no plane can show: each variable by iteration."""
    relative = x / np.where(x.any(axis=0), np.abs(x).max(axis=0), 1)
    history(axes, "The variables", "iteration", "value over its greatest size", by_name(names, relative))


def contours(axes: Axes, plane: Plane, names: Sequence[str]) -> None:
    """Of the plane's first function, at levels that crowd towards its least value."""
    values = plane.values[..., 0]
    if np.isfinite(values).any():
        levels = np.unique(np.nanquantile(values, np.linspace(0.17, 0.97, 10) ** 2))
        axes.contour(plane.x1, plane.x2, values, levels, colors=CONTOUR_GREY, linewidths=0.9, linestyles="-")
    margin = np.array([-0.03, 0.03])  # so that a point on a bound shows whole
    xlim, ylim = (x[[0, -1]] + np.ptp(x) * margin for x in (plane.x1, plane.x2))
    axes.set(xlim=xlim, ylim=ylim, xlabel=wrapped(names[0]), ylabel=wrapped(names[1]))


def counted(axes: Axes, label: str) -> None:
    """The horizontal axis counts something."""
    axes.set_xlabel(label)
    axes.xaxis.set_major_locator(MaxNLocator(7, integer=True, min_n_ticks=1))


def legend(axes: Axes) -> None:
    """Below the axis label, if anything is labelled."""
    handles, labels = axes.get_legend_handles_labels()
    if entries := dict(zip(labels, handles, strict=True)):
        points = 24 + 13 * len(axes.get_xlabel().split("\n"))
        below = axes.transAxes + ScaledTranslation(0, -points / 72, axes.figure.dpi_scale_trans)
        columns = 1 if max(len(line) for label in entries for line in label.split("\n")) > 26 else 2
        placing: Any = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below, "ncols": columns}
        axes.legend(entries.values(), entries, frameon=False, columnspacing=1, handlelength=2.6, **placing)
