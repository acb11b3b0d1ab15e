"""One look for every figure: colours that survive colour blindness and a projector, and labels that stay text."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import BytesIO
from math import log10
from typing import Any

from matplotlib import cycler, rc_context  # type: ignore[attr-defined]
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, NullLocator

# Okabe and Ito's palette, less its yellow.
COLOURS = BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY, BLACK = (
    "#0072B2",
    "#D55E00",
    "#009E73",
    "#CC79A7",
    "#E69F00",
    "#56B4E9",
    "#000000",
)
GREY = "#777777"
FARTHEST = 1e100  # on a logarithmic axis, whose margins would overflow around a run that diverged
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")

STYLE: Any = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 11,
    "legend.fontsize": 10,
    "lines.linewidth": 2,
    "svg.fonttype": "none",  # labels stay text, which a drawing program can edit
    "svg.hashsalt": "refimpl",
    "text.parse_math": False,  # a user's header such as $x^$ is text
}


@contextmanager
def drawing(rows: int = 1, columns: int = 1, size: tuple[float, float] = (5.2, 4.0), **options: Any) -> Iterator[Any]:
    """`with drawing() as (figure, axes):` gives a grid of panels, each `size` inches, in the house style."""
    with rc_context(STYLE):
        figure = Figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
        yield figure, figure.subplots(rows, columns, **options)


def logarithmic(axes: Axes, which: str = "y", marks: Sequence[float] = ()) -> None:
    """The only way to a logarithmic axis: Matplotlib's own labels are mathtext, which this style would print raw.

    Call it after plotting. Zeros are left out. The ticks are the `marks`, or else powers of ten; without marks, an axis
    with less than two decades to show stays linear.
    """
    limits, axis = axes.dataLim, getattr(axes, f"{which}axis")
    least, most = getattr(limits, f"minpos{which}"), getattr(limits, f"{which}1")
    low, high = max(least, 1 / FARTHEST), min(most, FARTHEST)
    if marks or high / 100 > low:
        if (low, high) != (least, most):
            axes.set(**{f"{which}lim": (low, high)})
        getattr(axes, f"set_{which}scale")("log", nonpositive="mask")
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"10{str(round(log10(value))).translate(_RAISED)}"))
        axis.set_minor_locator(NullLocator())
    if marks:
        ticks = [mark for mark in marks if low / 1.1 <= mark <= high * 1.1]
        ticks = ticks if len(ticks) > 1 else [low, high]
        axis.set_ticks(ticks, [f"{tick:.6g}" for tick in ticks])


def png(figure: Figure, dpi: int = 100) -> bytes:
    """The figure as a PNG file, the same bytes on every run."""
    return _saved(figure, format="png", dpi=dpi, metadata={"Software": None})


def svg(figure: Figure) -> bytes:
    """The figure as an SVG file, the same bytes on every run."""
    return _saved(figure, format="svg", metadata={"Date": None, "Creator": None})


def _saved(figure: Figure, **options: Any) -> bytes:
    buffer = BytesIO()
    with rc_context(STYLE):
        if engine := figure.get_layout_engine():
            engine.execute(figure)
            figure.set_layout_engine(None)  # or savefig would draw the figure twice
        figure.savefig(buffer, **options)
    return buffer.getvalue()
