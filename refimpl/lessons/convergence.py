"""How a finished run converged, from its step records alone."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from refimpl.lessons.lesson import Panel, Topic
from refimpl.lessons.panels import RING, history
from refimpl.lessons.sheets import Sheet, quantities
from refimpl.numerics.steps import Step

OBJECTIVES = ("cost", "fun", "rmse")  # what the solvers' records call it
MOST_PANELS = 6


class Convergence(Topic):
    """Of a solver's result, its steps, or a fitted network or ANFIS."""

    def __init__(self, result: Any) -> None:
        steps: Any = getattr(result, "steps", getattr(result, "steps_", result))
        if not (isinstance(steps, Sequence) and all(isinstance(step, Step) for step in steps)):
            raise ValueError(f"explain takes a lesson's name or a solver's result, not this {type(result).__name__}")
        if not steps:
            raise ValueError("this result has no steps; run the solver again with trace=True")
        self.steps, self.stops = steps, len(steps)
        self.scalars = [name for name, value in vars(steps[0]).items() if isinstance(value, float)]
        columns = {name: np.array([getattr(step, name) for step in steps], dtype=float) for name in self.scalars}
        self.curves = {}
        if objective := next((name for name in OBJECTIVES if name in columns), None):
            values = self.curves[objective] = columns[objective]
            self.curves[f"{objective}, distance from its last value"] = np.abs(values - values[-1])
        self.curves["distance from the last iterate"] = np.array([np.linalg.norm(s.x - steps[-1].x) for s in steps])
        for name, values in columns.items():
            if len(self.curves) < MOST_PANELS and len(np.unique(values[np.isfinite(values)])) > 1:
                self.curves.setdefault(name, values)

    def introduction(self) -> str:
        last = self.steps[-1]
        return f"The run took {last.iteration} iterations and {last.nfev} evaluations. {last.message}"

    def tables(self) -> list[Sheet]:
        header = ["iteration", "nfev", *self.scalars]
        return [Sheet("The steps", header, [[getattr(step, name) for name in header] for step in self.steps])]

    def panels(self) -> dict[Panel, str]:
        caption = "On a logarithmic axis, linear convergence is a straight line. A faster one bends downward."
        return {partial(self._curve, name): caption * ("last iterate" in name) for name in self.curves}

    def backdrop(self) -> list[Panel]:
        return list(self.panels())[:2]

    def draw(self, axes: Sequence[Axes], k: int) -> None:
        for each, values in zip(axes, self.curves.values(), strict=False):
            each.plot(self.steps[k].iteration, values[k], **RING)

    def sheet(self, k: int) -> Sheet:
        rows = [(name.replace("_", " "), name, getattr(self.steps[k], name)) for name in ("x", "nfev", *self.scalars)]
        return quantities(f"Iteration {self.steps[k].iteration}", rows)

    def _curve(self, name: str, axes: Axes) -> None:
        title, values = name.replace("_", " ").capitalize(), self.curves[name]
        finite = np.where(np.isfinite(values), values, np.nan)
        history(axes, title, "iteration", "", {"": finite}, first=self.steps[0].iteration, log=True)
