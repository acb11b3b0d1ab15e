"""The ingredients that `least_squares` hands to the Levenberg-Marquardt loop: Jacobian, linear solve and stopping test.

The undamped step would remove the part of r that lies in the range of J, of length q, and so lower the cost by q^2 / 2.
The fit has *settled* when that is below the rounding error of the cost. No unit enters that test.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf, isfinite, sqrt

import numpy as np
from numpy.typing import ArrayLike

from refimpl.algorithms.levenberg_marquardt import DampingRule, LMStep, Verdict, largest_scaling, levenberg_marquardt
from refimpl.numerics.checks import EPS, Array, Mask
from refimpl.numerics.damped_svd import ScaledSvd
from refimpl.numerics.differences import Differences
from refimpl.numerics.rowwise import norm, row_norms
from refimpl.numerics.steps import Status
from refimpl.solvers.damping import More
from refimpl.solvers.domain import returned
from refimpl.solvers.lm_trials import Anderson, geodesic_correction, outside, stopped_at_bounds

MARGIN = 100  # times an estimate of rounding error: a change that is surely real
SMALLEST = 1e-140  # of |r|, whose square and its rounding error must not underflow
CLOSE = 1e-3  # q^2 over the cost, below which the step depends linearly on x, as Anderson's extrapolation assumes
VERY_CLOSE = 1e-7  # the same, below which the next iterate needs more digits than forward differences give
RESOLUTION = 1e-11  # of J's columns: what central differences reach. A given J earns no finer verdict on its rank.

SETTLED = Status.CONVERGED, "The gradient is zero to within the rounding of the cost."
NOT_FINITE = (
    Status.NOT_FINITE,
    "The residuals or their derivatives are NaN here, or too large or too small to square. Start where the model is "
    "defined, and use bounds to keep it there and to stop a parameter from running off.",
)


@dataclass(frozen=True)
class Settings:
    """The user's choices, which `least_squares` describes."""

    rule: DampingRule = More()
    scaling: Callable[[Array, Array], Array] = largest_scaling
    acceleration: bool = True
    diff_step: Array | None = None
    linear_solve: Callable[[Array, Array, float], ArrayLike] | None = None
    rescue: bool = True


class OutOfEvaluations(Exception):
    """`max_nfev` is spent."""


@dataclass
class Evaluations:
    """The count of starts and trial points. Like SciPy's `nfev`, it leaves out the calls that measure derivatives."""

    limit: float = inf
    count: int = 0

    def spend(self, count: int = 1) -> None:
        if self.count + count > self.limit:
            raise OutOfEvaluations
        self.count += count


class Linearisation(ScaledSvd):
    """The linear solve at one iterate, and what it says of the fit there."""

    def __init__(self, problem: "Problem", x: Array, J: Array, r: Array, D: Array) -> None:
        self.x = x
        self.own_solve = problem.settings.linear_solve
        self.error: Array = problem.error
        self.coarse = problem.jac is None and not problem.differences.central
        self.lengths = row_norms(J.T)
        size = norm(r)
        terms = size + float(self.lengths.dot(np.abs(x)))  # r is a sum of terms about this large, and rounds like them
        self.finite = isfinite(terms) and (size > SMALLEST or not r.any())
        self.residual_noise = max(EPS * terms, problem.differences.measured_noise)
        self.cost_noise = self.residual_noise * (size + self.residual_noise)
        self.exact = size <= 10 * self.residual_noise  # the residuals are mere rounding
        self.movable = problem.unfixed
        if problem.bounded:  # a parameter stays on a bound that the gradient presses it against
            self.movable = x != np.where(r.dot(J) > 0, problem.lower, problem.upper)
        self.free = (self.lengths > self.error) & self.movable
        if self.finite:
            super().__init__(J, r, D, self.error, self.free)
            self.q = norm(self.svd.projection)
        else:
            self.J, self.r, self.D, self.cost, self.gradient, self.q = J, r, D, size * size / 2, r.dot(J), inf
        self.settled = self.finite and self.q <= sqrt(2 * self.cost_noise)

    def is_plain_minimum(self) -> bool:
        """Settled, with full rank in the parameters that no bound holds."""
        return self.settled and len(self.svd.s) == np.count_nonzero(self.movable)

    def is_clear(self, margin: float) -> bool:
        """Whether the step's own factors show that J has full rank, `margin` times clear of its error."""
        s = self.svd.s
        return len(s) == len(self.x) and s[-1] > margin * self.error.dot(self.unscale) + len(s) * RESOLUTION

    def trusted(self, free: Mask, margin: float = 1, resolution: float = RESOLUTION) -> ScaledSvd:
        """The system over these parameters, less the directions in which J is not `margin` times clear of its error."""
        error = np.maximum(margin * self.error, resolution * self.lengths)
        return ScaledSvd(self.J, self.r, self.lengths, error, free & (self.lengths > error))

    def rank(self, free: Mask, margin: float = 1) -> int:
        return int(np.count_nonzero(free)) if self.is_clear(margin) else len(self.trusted(free, margin).svd.s)

    def solve(self, mu: float, r: Array | None = None) -> Array:
        """By the SVD, unless the user has given a function, which sees only the free parameters, scaled by D."""
        if self.own_solve is None:
            return super().solve(mu, r)
        d = np.zeros(len(self.x))
        unscale = self.unscale[self.free]
        found = self.own_solve(self.J[:, self.free] * unscale, (self.r if r is None else r).copy(), mu)
        d[self.free] = unscale * returned(found, unscale.shape, "linear_solve")
        return d


class Problem:
    """Minimise |fun(x)|^2 / 2 within bounds. Without `jac`, the Jacobian comes from finite differences."""

    def __init__(
        self,
        fun: Callable[[Array], Array],
        jac: Callable[[Array], Array] | None,
        lower: Array,
        upper: Array,
        settings: Settings,
        evaluations: Evaluations,
    ) -> None:
        self.fun, self.jac, self.lower, self.upper, self.settings = fun, jac, lower, upper, settings
        self.differences = Differences(fun, lower, upper, relative_step=settings.diff_step)
        self.bounded = self.differences.bounded
        self.unfixed = lower < upper
        self.anderson = Anderson()
        self.evaluations = evaluations  # shared with the smaller fits that the safeguards make
        self.njev = 0
        self.least_noise = inf  # of the residuals, at any iterate so far

    def steps(self, x: Array) -> Iterator[LMStep]:
        """The published loop, from x."""
        self.anderson.forget()
        self.differences.last = None
        return levenberg_marquardt(
            self.residuals,
            self.jacobian,
            x,
            self.settings.rule,
            scaling=self.settings.scaling,
            linear_solve=self.linear_solve,
            stop=self.stop,
            adjust=self.adjust,
        )

    def residuals(self, x: Array) -> Array:
        self.evaluations.spend()
        self.latest = x, self.fun(x)
        return self.latest[1]

    def jacobian(self, x: Array) -> Array:
        """At the latest point evaluated. It leaves the length of each column's error in `error`."""
        r = self.latest[1]
        self.njev += 1
        self.error = np.zeros(len(x))
        if not isfinite(r.dot(r)):
            return np.full((len(r), len(x)), np.nan)
        if self.jac is not None and np.isfinite(J := self.jac(x)).all():
            return J
        J, self.error = self.differences.jacobian(x, r)  # also stands in for an infinite slope, as of sqrt at 0
        return J

    def linear_solve(self, J: Array, r: Array, D: Array) -> Linearisation:
        self.model = Linearisation(self, self.latest[0], J, r, D)
        self.least_noise = min(self.least_noise, self.model.residual_noise)
        return self.model

    def linearised(self, x: Array, r: Array) -> Linearisation:
        """The model at a point that the loop did not reach, scaled afresh."""
        self.latest = x, r
        J = self.jacobian(x)
        return Linearisation(self, x, J, r, row_norms(J.T))

    def refresh(self) -> None:
        """Linearise again at the latest iterate, with accurate differences."""
        self.differences.central = True
        self.anderson.last = None  # steps from the earlier differences do not compare with the coming ones
        self.model = self.linearised(self.model.x, self.model.r)

    def measure_noise(self) -> None:
        self.differences.refine(self.model.x, self.model.r)
        self.refresh()

    def stop(self, x: Array, r: Array, J: Array) -> Verdict | None:
        model = self.model
        if not model.finite:
            return NOT_FINITE
        if model.settled:
            return SETTLED
        if model.q * model.q < VERY_CLOSE * model.cost:
            self.differences.central = True
        return None

    def adjust(self, x: Array, predicted: float, mu: float) -> tuple[Array, float]:
        """The trial point x, stopped at the bounds, or else moved ahead by one of the two accelerations."""
        model = self.model
        if self.bounded and outside(x, self.lower, self.upper):
            self.anderson.forget()
            return stopped_at_bounds(model, model.x, x, mu, self.lower, self.upper)
        if not self.settings.acceleration:
            return x, predicted
        if mu == 0 and (model.settled or model.q * model.q < CLOSE * model.cost):
            ahead = x + self.anderson.correction(model.x, x - model.x, model.J)
        else:
            self.anderson.forget()
            ahead = x + geodesic_correction(self.fun, model, model.x, x - model.x, mu)
        return (x if self.bounded and outside(ahead, self.lower, self.upper) else ahead), predicted

    def holding(self, held: Mask, x: Array) -> "Problem":
        """The same problem, with these parameters fixed at their values in x, which may lie far from the path."""
        lower, upper = np.where(held, x, self.lower), np.where(held, x, self.upper)
        fun = tolerant(self.fun, len(self.latest[1]))
        problem = Problem(fun, None, lower, upper, Settings(diff_step=self.settings.diff_step), self.evaluations)
        problem.differences.central = True
        problem.differences.measured_noise = self.differences.measured_noise
        return problem


def tolerant(fun: Callable[[Array], Array], rows: int) -> Callable[[Array], Array]:
    """For points that a safeguard picks far from the path, where the user's function may refuse to work."""

    def residuals(x: Array) -> Array:
        try:
            return fun(x)
        except Exception:
            return np.full(rows, np.nan)

    return residuals
