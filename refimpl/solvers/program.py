"""The arguments of `minimize` as a `Program`. Derivatives that are not given are taken by finite differences.

They start as forward differences, at one evaluation a variable. Where those prove too coarse, `refine` turns to central
ones, which choose their own steps and measure the noise. Both kinds are in `numerics/differences.py`.
"""

from collections.abc import Callable
from math import isfinite
from typing import Any

import numpy as np

from refimpl.numerics.checks import EPS, Array, box_from_pairs
from refimpl.numerics.differences import FORWARD_STEP, Differences, forward_points, magnitudes, secants
from refimpl.numerics.program import Program
from refimpl.solvers.constraints import Constraints
from refimpl.solvers.domain import or_nan, returned

FORWARD, CENTRAL = 1e-6, 1e-8  # the relative error of a Jacobian by differences, each with a wide margin
STALE = 1e-3  # noise shrinks with f, so it is measured again when f has fallen to this share


class Differenced:
    """A function whose Jacobian is not given. A slope within its error is a rounded 0."""

    central: Differences | None = None
    errors: Array | float = 0.0  # of the latest central differences

    def __init__(self, fun: Callable[[Array], Any]) -> None:
        self.fun = fun

    def jacobian(self, x: Array, values: Array, sides: list[Array]) -> Array:
        """Until `refine`, by moving each variable alone to its entry on one of the `sides`, or on each of two."""
        if self.central:
            slopes, self.errors = self.central.jacobian(x, values / self.units)
            return slopes * (np.abs(slopes) > self.errors) * self.units[:, None]
        slopes = secants(self.fun, x, values, sides[0])
        if len(sides) == 2:
            slopes = (slopes + secants(self.fun, x, values, sides[1])) / 2
        slopes[np.abs(slopes * (sides[0] - x)) <= 4 * EPS * np.abs(values)[:, None]] = 0
        return slopes

    def refine(self, x: Array, values: Array, units: Array, lower: Array, upper: Array) -> float:
        """Turn to central differences of the values in these units, and return their noise at x."""
        self.units = np.where((units > 0) & (units < np.inf), units, 1.0)
        self.central = Differences(lambda x: self.fun(x) / self.units, lower, upper)
        self.central.refine(x, values / self.units)
        return self.central.measured_noise


class UserProgram(Program):
    """`fun` and `jac` take x alone. `step(x)` gives the user's own steps, which then serve every difference."""

    latest: Any = None  # x, f and the values of each constraint; None until the start has been evaluated
    stale_below = 0.0  # the |f| at which its noise is measured again

    def __init__(
        self,
        fun: Callable[[Array], Any],
        x0: Array,
        jac: Callable[[Array], Any] | None = None,
        bounds: Any = None,
        constraints: Any = (),
        step: Callable[[Array], Array] | None = None,
    ) -> None:
        self.bounds = lower, upper = box_from_pairs(bounds, len(x0))
        self.x0 = np.minimum(np.maximum(x0, lower), upper)
        self.fun, self.jac, self.step, self.njev = fun, jac, step, 0
        self.rows = rows = Constraints(constraints, self.x0)
        super().__init__(self._values, self._derivatives, rows.equalities, len(rows) - rows.equalities, lower, upper)
        self.of_f = Differenced(self._counted)
        self.of_c = {part: Differenced(part.values) for part in rows.parts if not part.jac}
        self.jacobian_error = FORWARD if self.of_c else 0.0
        self.differenced = self.coarse = jac is None or bool(self.of_c)  # coarse: by forward differences
        self.x_scale = magnitudes(self.x0)  # until the slopes have told better

    def forward_steps(self, x: Array) -> Array:
        return self.step(x) if self.step else FORWARD_STEP * np.maximum(np.abs(x), self.x_scale)

    def is_too_coarse_for(self, s: Array, x: Array) -> bool:
        """Whether the step s to x rested on forward differences, and was shorter than theirs."""
        return self.coarse and not np.count_nonzero(np.abs(s) > self.forward_steps(x))

    def refine(self, x: Array) -> None:
        """Turn to central differences, and measure the noise at x."""
        self.coarse = False
        if self.step:
            return
        f = np.array(self._counted(x.copy()))
        self.f_noise = self.of_f.refine(x, f, np.ones(1), *self.bounds)
        self.stale_below = STALE * abs(f[0]) if self.f_noise else 0.0
        self.jacobian_error, self.c_noise = min(self.jacobian_error, CENTRAL), 0.0
        moved = forward_points(x, self.forward_steps(x), self.bounds)
        for each in self.of_c.values():
            values = each.fun(x)
            terms = np.abs(values) + np.abs(secants(each.fun, x, values, moved)) @ np.abs(x)
            self.c_noise = max(self.c_noise, each.refine(x, values, terms, *self.bounds))

    def _objective(self, x: Array) -> float:
        value = or_nan(self.fun, (), x) if self.latest else self.fun(x)
        return float(value if isinstance(value, float) else returned(value, (), "fun"))

    def _counted(self, x: Array) -> tuple[float]:
        self.nfev += 1
        return (self._objective(x),)

    def _values(self, x: Array) -> tuple[float, Array]:
        f, blocks = self._objective(x.copy()), [part.values(x) for part in self.rows.parts]
        self.latest = x, f, blocks
        return f, self.rows.from_blocks(blocks)

    def _derivatives(self, x: Array) -> tuple[Array, Array]:
        if self.latest[0] is not x:
            self.trial(x)
        _, f, blocks = self.latest
        if not isfinite(f):
            return np.full(len(x), np.nan), np.full((len(self.rows), len(x)), np.nan)
        if abs(f) < self.stale_below:
            self.refine(x)
        self.njev += 1
        sides = self._sides(x) if self.differenced else []
        if self.jac:
            g = returned(or_nan(self.jac, x.shape, x.copy()), x.shape, "jac")
        else:
            (g,) = self.of_f.jacobian(x, np.array([f]), sides)
        jacobians = [
            part.jacobian(x) if part.jac else self.of_c[part].jacobian(x, values, sides)
            for part, values in zip(self.rows.parts, blocks, strict=True)
        ]
        return g, self.rows.jacobian(jacobians, len(x))

    def _sides(self, x: Array) -> list[Array]:
        """Where each variable moves to. With the user's own steps, refining adds the other side."""
        h = self.forward_steps(x)
        return [forward_points(x, step, self.bounds) for step in ([h] if self.coarse else [h, -h])]
