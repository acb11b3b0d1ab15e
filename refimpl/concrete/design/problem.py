"""A mix design as an optimisation problem. `request.py` fills in what the user asks for, and `rules.py` the rest.

Limits read a matrix V with one mix a row. Its columns are the model's inputs, its constants, its targets and the
distance to the nearest tested mix.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from refimpl.concrete.design.limits import Limit
from refimpl.fitting.columns import Variable
from refimpl.fitting.predictor import Predictor
from refimpl.numerics.checks import Array, quoted
from refimpl.tables.table import category_key

WIDEST = 2.0  # standard deviations. In a table compiled from unlike sources, `predict` calls hardly anything far
NARROWEST = 0.75  # of the average interval. On the slump example, narrower ones cover far less than 90 %


class Problem:
    """Minimise factors·x, or pursue the goal, for low <= x <= high under the limits."""

    anchors: Array  # a sample of the neighbours' rows, from which the search starts

    def __init__(self, predictor: Predictor, margin: bool) -> None:
        self.predictor = predictor
        self.margin = margin  # whether a requirement applies to the cautious end of the interval
        self.inputs = (*predictor.inputs, *predictor.constants)
        self.names = [v.name for v in (*self.inputs, *predictor.targets)]
        self.low, self.high = np.array([(v.low, v.high) for v in self.inputs]).T.copy()
        rows = len(predictor.tested_rows)
        constants = np.tile(self.low[len(predictor.inputs) :], (rows, 1))
        self.tested = np.hstack([predictor.tested_inputs, constants, predictor.tested_targets, np.zeros((rows, 1))])
        self.neighbours = np.arange(rows)  # the tested rows that a design must stay near
        self.domain = replace(predictor.domain, radius=min(predictor.domain.radius, WIDEST))
        self.factors = np.zeros(len(self.inputs))
        self.goal: Limit | None = None  # a target to make as large (sense 1) or as small (sense -1) as it can be
        self.fixed: dict[int, float] = {}  # NaN for an input that is left blank
        self.asked: list[Limit] = []  # the user's requirements
        self.volume: Limit | None = None
        self.limits: list[Limit] = []  # all but the bounds
        self.notes: list[str] = []  # what was decided on the way

    @property
    def free(self) -> list[int]:
        return [j for j in range(len(self.predictor.inputs)) if j not in self.fixed]

    @property
    def free_numbers(self) -> list[int]:
        return [j for j in self.free if not self.inputs[j].categories]

    def base_mix(self) -> Array:
        """The fixed values, with every other input at its lower bound."""
        return np.array([self.fixed.get(j, low) for j, low in enumerate(self.low)])

    def is_on_target(self, limit: Limit) -> bool:
        return len(self.inputs) <= max(limit.columns) < len(self.names)

    def values(self, X: Array) -> dict[int, Array]:
        """V as a limit of each sense reads it: a lower limit meets the low end of each target's interval."""
        inputs = X[:, : len(self.predictor.inputs)]
        predicted = self.predictor.predict(inputs)
        distance = self.domain.distance(self.predictor.encoding.predict(inputs))
        low, high = self.interval(predicted, inputs) if self.margin else (predicted, predicted)
        return {sense: np.column_stack([X, Y, distance]) for sense, Y in ((1, low), (-1, high), (0, predicted))}

    def interval(self, predicted: Array, inputs: Array) -> tuple[Array, Array]:
        """The one that `predict` gives, with a least width: the search would find where it is too narrow."""
        low, high = self.predictor.bounds(predicted, inputs)
        least_low, least_high = predicted + NARROWEST * (np.array(self.predictor.bounds(predicted)) - predicted)
        return np.minimum(low, least_low), np.maximum(high, least_high)

    def whitened(self, V: Array) -> Array:
        """The coordinates in which Mahalanobis's distance is the plain one."""
        return self.domain.whitening.predict(self.predictor.encoding.predict(V[:, : len(self.predictor.inputs)]))

    def distances(self, x: Array) -> Array:
        """From one mix to each of the neighbours, where 1 is far."""
        U = self.whitened(np.vstack([x, self.tested[self.neighbours, : len(x)]]))
        return np.linalg.norm(U[1:] - U[0], axis=1) / self.domain.radius

    def cost(self, V: Array) -> Array:
        counted = np.flatnonzero(self.factors)
        return V[:, counted] @ self.factors[counted]

    def objective(self, V: Array) -> Array:
        return self.goal.value(V) if self.goal else self.cost(V)

    def has_fixed_values(self) -> Any:
        """For each tested row."""
        columns, values = list(self.fixed), list(self.fixed.values())
        return np.isclose(self.tested[:, columns], values, rtol=1e-6, atol=0, equal_nan=True).all(axis=1)

    def tested_objectives(self, limits: Sequence[Limit]) -> Array:
        """NaN for a tested row that lacks the fixed values, or does not meet these limits as measured."""
        meets = np.all([self.has_fixed_values(), *(limit.holds(self.tested) for limit in limits)], axis=0)
        return np.where(meets, self.objective(self.tested), np.nan)


def shown(variable: Variable, value: float) -> float | str | None:
    """A value as the user writes it: a number, a category's name, or None for a blank."""
    return None if np.isnan(value) else variable.categories[int(value)] if variable.categories else float(value)


def coded(variable: Variable, value: Any) -> float:
    """The other way round, for a value that the tested rows support."""
    name, text = variable.name, "" if value is None else str(value).strip()
    if variable.categories:
        keys = [category_key(category) for category in variable.categories]
        if category_key(text) not in keys:
            raise ValueError(f"{name!r} was never tested as {text!r}; choose from {quoted(variable.categories[:20])}")
        return keys.index(category_key(text))
    if not text and variable.gaps:
        return np.nan
    per_cent = 1 if variable.role and variable.unit == "%" else 100
    try:
        number = float(text[:-1]) / per_cent if text.endswith("%") else float(text)
    except ValueError:
        raise ValueError(f"{name!r} must be fixed at a number, without a unit, not at {text!r}") from None
    if not np.isclose(number, np.clip(number, variable.low, variable.high), rtol=1e-9, atol=0):
        raise ValueError(
            f"{name!r} cannot be fixed at {text}: it was tested from {variable.low:g} to {variable.high:g}"
        )
    return number
