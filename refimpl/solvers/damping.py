"""Damping rules for Levenberg-Marquardt: how the outcome of one trial sets the next mu."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from numbers import Real
from typing import Any

from refimpl.algorithms.levenberg_marquardt import SMALLEST_DAMPING, DampingRule, Marquardt, Trial
from refimpl.numerics.checks import EPS, Array, as_number, choose
from refimpl.numerics.damped_svd import ScaledSvd
from refimpl.numerics.rowwise import norm
from refimpl.solvers.domain import require_arguments

MOST_REJECTIONS = 1000  # in a row. Even a factor of 1.1 takes mu from 1e-20 to 1e10 in fewer.


def nielsen_factor(rho: Any) -> Any:
    """The factor on mu after an accepted trial, before its lower limit. For one gain ratio or an array of them."""
    return 1 - (2 * rho - 1) ** 3


@dataclass(frozen=True)
class Nielsen:
    """Nielsen (1999): mu follows the gain ratio rho smoothly, and failures in a row raise it ever faster.

    success:  mu <- mu max(1/3, 1 - (2 rho - 1)^3),  nu <- 2
    failure:  mu <- mu nu,                           nu <- 2 nu
    """

    mu: float = 1e-3
    nu: float = 2.0
    largest: float = 1e10

    def damping(self, x: Array, system: Any) -> float:
        return self.mu if self.mu <= self.largest else inf

    def after(self, trial: Trial, system: Any) -> "Nielsen":
        if not trial.accepted:
            return Nielsen(self.mu * self.nu, 2 * self.nu, self.largest)
        factor = max(1 / 3, nielsen_factor(min(max(trial.gain_ratio, 0.0), 1.0)))
        return Nielsen(max(factor * self.mu, SMALLEST_DAMPING), 2.0, self.largest)


@dataclass(frozen=True)
class More:
    """More's (1978) trust region: keep a radius, and find the mu for which |D d| is that long.

    Departures. He starts at 100 |D x|, which often lands on a plateau; we start at a half or a tenth of |D x|.
    He shrinks by a factor interpolated between 1/10 and 1/2, of which we take only the two ends. He accepts
    from rho = 1e-4, and we accept any decrease.
    """

    radius: float | None = None  # in the units of the residuals; None before the first trial

    def damping(self, x: Array, system: ScaledSvd) -> float:
        radius = _first_radius(x, system) if self.radius is None else self.radius
        if not radius * norm(system.gradient * system.unscale) > EPS * system.cost:
            return inf  # no step in the region can change the cost
        return system.svd.damping_for(radius)

    def after(self, trial: Trial, system: ScaledSvd) -> "More":
        length = system.svd.length(trial.damping)
        if trial.gain_ratio < 0.25:
            return More(length / 2 if trial.cost < 100 * system.cost else length / 10)
        if trial.gain_ratio > 0.75 or trial.damping == 0:
            return More(2 * length)
        return More(length)


def _first_radius(x: Array, system: ScaledSvd) -> float:
    """A start whose Gauss-Newton step is under half of x is a good one, and takes that step. Any other is cautious."""
    size = norm(system.D * x)
    if system.svd.length(0.0) < size / 2:
        return size / 2
    return max(size / 10, norm(system.r) / 100)  # the second, in case x is nothing beside the residuals


@dataclass(frozen=True)
class Update:
    """A rule from a plain function, `update(mu, rho)`, that returns the next mu. A trial with rho <= 0 was rejected."""

    update: Callable[[float, float], float]
    mu: float = 1e-3
    largest: float = 1e10

    def damping(self, x: Array, system: Any) -> float:
        return self.mu if self.mu <= self.largest else inf

    def after(self, trial: Trial, system: Any) -> "Update":
        return replace(self, mu=max(_as_damping(self.update(self.mu, trial.gain_ratio)), SMALLEST_DAMPING))


@dataclass(frozen=True)
class Checked:
    """Someone's own rule, held to what the loop relies on: that rejected trials raise the damping, and so end."""

    rule: DampingRule
    rejected: float = -inf  # the latest trial's damping, if it failed
    rejections: int = 0

    def damping(self, x: Array, system: Any) -> float:
        mu = _as_damping(self.rule.damping(x, system))
        if mu <= self.rejected or self.rejections > MOST_REJECTIONS:
            raise ValueError(
                "the damping rule must raise mu by a factor after a rejected trial (rho <= 0), but went from "
                f"{self.rejected:g} to {mu:g}"
            )
        return mu

    def after(self, trial: Trial, system: Any) -> "Checked":
        rule = self.rule.after(trial, system)
        if not _is_rule(rule):
            raise ValueError(f"the damping rule's `after` must return the rule's next state, not {rule!r}")
        return Checked(rule) if trial.accepted else Checked(rule, trial.damping, self.rejections + 1)


RULES: dict[str, DampingRule] = {"more": More(), "marquardt": Marquardt(), "nielsen": Nielsen()}


def as_rule(damping: Any, first: float = 1e-3) -> DampingRule:
    """A rule from its name, from a rule, or from a function of (mu, rho), which starts at the damping `first`."""
    if isinstance(damping, str):
        return choose(RULES, damping, "damping rule")
    if isinstance(damping, Marquardt | Nielsen):
        as_number(damping.mu, "the first damping", low=SMALLEST_DAMPING)
        growth = damping.increase if isinstance(damping, Marquardt) else damping.nu
        if not growth > 1:
            raise ValueError(f"the damping must rise after a rejected trial, so its factor cannot be {growth}")
        return damping
    if isinstance(damping, More | Checked):
        return damping
    if _is_rule(damping):
        return Checked(damping)
    if callable(damping) and not isinstance(damping, type):
        require_arguments(damping, "a damping rule", "mu", "rho")
        return Checked(Update(damping, first))
    raise ValueError(
        f"damping must be one of {', '.join(RULES)}, a function of (mu, rho), or an object such as Marquardt(), with "
        f"the methods `damping` and `after`; not {damping!r}"
    )


def _is_rule(rule: Any) -> bool:
    return hasattr(rule, "damping") and hasattr(rule, "after") and not isinstance(rule, type)


def _as_damping(mu: Any) -> float:
    if not (isinstance(mu, Real) and float(mu) >= 0):
        raise ValueError(f"the damping rule must return a number that is not negative, not {mu!r}")
    return float(mu)
