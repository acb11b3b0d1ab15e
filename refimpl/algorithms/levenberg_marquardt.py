"""Levenberg-Marquardt (Levenberg 1944; Marquardt 1963): minimise a sum of squares, F(x) = |r(x)|^2 / 2.

The residuals r have the Jacobian J, with J_ij = dr_i/dx_j, so F has the gradient g = J'r. Replace r(x + d) by its
linearisation r + J d, and keep the step d short enough for that to hold by charging for its length:

    minimise |r + J d|^2 + mu |D d|^2    <=>    (J'J + mu D^2) d = -g                                          (1)

A damping mu of 0 gives the Gauss-Newton step, and a large one a short step downhill. The diagonal matrix D sets the
scale of each parameter. The linearisation predicts the decrease

    predicted = F(x) - |r + J d|^2 / 2 = d'(mu D^2 d - g) / 2                                                  (2)

and the gain ratio says how much of it came true:

    rho = (F(x) - F(x + d)) / predicted                                                                        (3)

A trial that lowers F is accepted. Either way a damping rule sets the next mu. Marquardt's is

    mu <- mu / 10 after an accepted trial,    mu <- 10 mu after a rejected one                                 (4)

Moving x_j alone could lower F by g_j^2 / (2 |J_j|^2), where J_j is column j of J. The run has converged when that is
close to the rounding error of F for every j:

    g_j^2 / |J_j|^2 <= tolerance |r| (|r| + sum_k |J_k| |x_k|)                                                 (5)

Departures. Marquardt tries mu / 10 first and keeps it only if it succeeds, which visits the same values as (4) from a
first mu ten times as large. He stops on a short step, which a large mu also produces; (5) is ours, and has no units.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import count
from math import inf, isfinite, nan
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from numpy.linalg import LinAlgError, norm

from refimpl.numerics.checks import EPS, Array
from refimpl.numerics.rowwise import row_norms
from refimpl.numerics.steps import Status, Step

TOLERANCE = 100 * EPS  # in (5): a smaller decrease cannot be told from rounding with any confidence
SMALLEST_DAMPING = 1e-20  # mu must not underflow to 0, from where no factor could raise it

Verdict = tuple[Status, str]
STALLED = Status.STALLED, "No step lowers the cost, yet the gradient is not zero."


class Trial(NamedTuple):
    """One value of the damping, and what came of it."""

    damping: float
    x: Array
    cost: float  # infinite or NaN where the solve or the evaluation failed
    gain_ratio: float
    accepted: bool


class DampingRule(Protocol):
    """An immutable state that says which damping to try. solvers/damping.py has Nielsen's and More's."""

    def damping(self, x: Array, system: Any) -> float:
        """The mu to try from x, or infinity to give up."""

    def after(self, trial: Trial, system: Any) -> Self:
        """The state after this trial."""


@dataclass(frozen=True, eq=False, kw_only=True)
class LMStep(Step):
    """An accepted iterate. Its `x`, `rule` and `scale` are enough to resume from."""

    cost: float
    gradient: Array
    scale: Array  # the diagonal of D, for the step that leaves x
    damping: float  # the mu that led here; NaN at the start
    gain_ratio: float
    rejected: tuple[Trial, ...]  # the trials from the previous iterate that failed first
    rule: DampingRule


@dataclass(frozen=True)
class Marquardt:
    """The damping rule (4). The defaults are those of MATLAB's trainlm."""

    mu: float = 1e-3
    decrease: float = 0.1
    increase: float = 10.0
    largest: float = 1e10

    def damping(self, x: Array, system: Any) -> float:
        return self.mu if self.mu <= self.largest else inf

    def after(self, trial: Trial, system: Any) -> "Marquardt":
        factor = self.decrease if trial.accepted else self.increase
        return Marquardt(max(factor * self.mu, SMALLEST_DAMPING), self.decrease, self.increase, self.largest)


class NormalEquations:
    """Equation (1) as it is written. Any other linear solve offers the same `cost`, `gradient` and `solve`."""

    def __init__(self, J: Array, r: Array, D: Array) -> None:
        self.cost = float(r @ r) / 2
        self.gradient = J.T @ r
        self.JtJ = J.T @ J
        self.D2 = np.diag(D**2)

    def solve(self, mu: float) -> Array:
        d: Any = np.linalg.solve(self.JtJ + mu * self.D2, -self.gradient)
        return d


def identity_scaling(J: Array, D: Array) -> Array:
    """Levenberg's D = I. The path then depends on the units of the parameters."""
    return np.ones(len(D))


def diagonal_scaling(J: Array, D: Array) -> Array:
    """Marquardt's D^2 = diag(J'J). A change of unit changes J_j and D_j alike, and so changes no iterate."""
    return row_norms(J.T)


def largest_scaling(J: Array, D: Array) -> Array:
    """More's (1978) longest J_j so far, so that a parameter whose effect fades does not run away."""
    return np.maximum(D, row_norms(J.T))


def gradient_test(x: Array, r: Array, J: Array) -> Verdict | None:
    """The verdict of (5), or None to go on."""
    lengths = norm(J, axis=0)
    terms = norm(r) + lengths @ np.abs(x)
    if not isfinite(terms):
        return Status.NOT_FINITE, "The residuals or their derivatives are not finite."
    if np.all((J.T @ r) ** 2 <= TOLERANCE * norm(r) * terms * lengths**2):
        return Status.CONVERGED, "The gradient is zero to within the rounding of the cost."
    return None


def levenberg_marquardt(
    residuals: Callable[[Array], Array],
    jacobian: Callable[[Array], Any],
    x: Array,
    rule: DampingRule = Marquardt(),
    *,
    scaling: Callable[[Any, Array], Array] = identity_scaling,
    linear_solve: Callable[[Any, Array, Array], Any] = NormalEquations,
    stop: Callable[[Array, Array, Any], Verdict | None] = gradient_test,
    adjust: Callable[[Array, float, float], tuple[Array, float]] | None = None,
) -> Iterator[LMStep]:
    """Yield the start and each accepted iterate, until `stop` gives a verdict or the damping rule gives up.

    `adjust(x + d, predicted, mu)` may move a trial point before it is evaluated, as bounds must.

    >>> *_, last = levenberg_marquardt(lambda x: x**2 - 2, lambda x: np.diag(2 * x), np.array([1.0]))
    >>> print(last.status.name, last.x.round(6))
    CONVERGED [1.414214]
    """
    x = np.array(x, dtype=float)
    r = residuals(x)
    D = np.zeros(len(x))
    nfev = 1
    trials: list[Trial] = []
    for iteration in count():
        J = jacobian(x)
        D = scaling(J, D)
        system = linear_solve(J, r, D)
        verdict = stop(x, r, J)
        yield record(iteration, nfev, x, D, system, rule, trials, verdict)
        if verdict:
            return

        trials = []
        while not (trials and trials[-1].accepted):
            mu = rule.damping(x, system)
            if mu == inf:
                yield record(iteration + 1, nfev, x, D, system, rule, trials, STALLED)
                return
            try:
                d = system.solve(mu)  # (1)
            except LinAlgError:  # mu is lost in the rounding of a singular J'J
                trials.append(Trial(mu, x, inf, -inf, accepted=False))
            else:
                predicted = float(d @ (mu * D * D * d - system.gradient)) / 2  # (2)
                x_trial = x + d
                if adjust:
                    x_trial, predicted = adjust(x_trial, predicted, mu)
                r = residuals(x_trial)
                nfev += 1
                cost = float(r @ r) / 2
                rho = (system.cost - cost) / predicted if predicted > 0 and isfinite(cost) else -inf  # (3)
                trials.append(Trial(mu, x_trial, cost, rho, accepted=cost < system.cost))
            rule = rule.after(trials[-1], system)  # (4)
        x = trials[-1].x


def record(
    iteration: int,
    nfev: int,
    x: Array,
    D: Array,
    system: Any,
    rule: DampingRule,
    trials: list[Trial],
    verdict: Verdict | None,
) -> LMStep:
    """The record of the iterate x, to which these trials led."""
    status, message = verdict or (None, "")
    moved = bool(trials) and trials[-1].accepted
    return LMStep(
        iteration=iteration,
        nfev=nfev,
        x=x,
        cost=system.cost,
        gradient=system.gradient,
        scale=D,
        damping=trials[-1].damping if moved else nan,
        gain_ratio=trials[-1].gain_ratio if moved else nan,
        rejected=tuple(trials[:-1] if moved else trials),
        rule=rule,
        status=status,
        message=message,
    )
