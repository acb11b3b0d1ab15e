"""A layered network as a picture: a circle for each unit, a square for each 1 that carries biases, and the weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from refimpl.numerics.checks import Array
from refimpl.reporting.style import GREY

SHOWN_UNITS = 5  # of a layer


class Diagram:
    def __init__(self, sizes: Sequence[int]) -> None:
        self.sizes, self.depth = sizes, len(sizes) - 1
        self.is_small = self.depth < 3 and max(sizes) < 3  # so that there is room for a number on every line
        self.shown = [min(size, SHOWN_UNITS) for size in sizes]

    def skeleton(self, axes: Axes, kinds: Sequence[str]) -> None:
        """Without numbers. `kinds` names each layer."""
        for layer in range(self.depth + 1):
            self.units(axes, layer)
            if layer:
                ends = self._places(layer)[: self.shown[layer]]
                lines = [(start, end) for end in ends for start in self._places(layer - 1)]
                axes.add_collection(LineCollection(lines, colors="#cccccc", linewidths=0.6))
        cut = [f"\n{SHOWN_UNITS} of {size}" * (size > SHOWN_UNITS) for size in self.sizes]
        axes.set_xticks(range(self.depth + 1), [kind + more for kind, more in zip(kinds, cut, strict=True)])
        axes.set(xlim=(-0.12 * self.depth, 1.12 * self.depth), ylim=(-0.02, 1.02), yticks=[], xlabel="layer")
        axes.spines[:].set_visible(False)

    def units(
        self, axes: Axes, layer: int, values: Array | None = None, colour: str = GREY, square: str = GREY
    ) -> None:
        """The layer's circles with their values, in one colour, and its 1 in another."""
        size, digits, font = (44, 3, 10) if self.is_small else (30, 2, 8)
        for k, (x, y) in enumerate(self._places(layer)):
            is_unit = k < self.shown[layer]
            marker, width, edge = ("o", size, colour) if is_unit else ("s", size // 2, square)
            axes.plot(x, y, marker, ms=width, color=edge, mfc="white", mew=1 if edge == GREY else 2.5, zorder=4)
            if values is not None:
                _number(axes, x, y, round(values.flat[k], digits) if is_unit else 1, size=font)

    def edges(self, axes: Axes, layer: int, M: Array, colour: str) -> None:
        """A line for each entry of the matrix [W b] that leads into the layer."""
        starts, ends = self._places(layer - 1), self._places(layer)
        for (i, j), value in np.ndenumerate(M[:SHOWN_UNITS, [*range(len(starts) - 1), -1]]):
            width = 1 + 2 * abs(value) / (np.abs(M).max() or 1)
            axes.plot(*np.transpose([starts[j], ends[i]]), "--" if value < 0 else "-", color=colour, lw=width, zorder=3)
            if self.is_small:
                x, y = starts[j] + (0.4 if layer == 1 else 0.5) * (ends[i] - starts[j])
                _number(axes, x, y, value, size=9, bbox={"color": "white", "pad": 2.5})

    def _places(self, layer: int) -> Array:
        """Of the layer's units from the top, and then of its 1."""
        count = self.shown[layer] + (layer < self.depth)
        return np.column_stack([np.full(count, layer), 1 - (np.arange(count) + 0.5) / count])


def _number(axes: Axes, x: float, y: float, value: float, **style: Any) -> None:
    axes.text(x, y, f"{value + 0:.3g}".replace("-", "−"), ha="center", va="center", zorder=5, **style)
