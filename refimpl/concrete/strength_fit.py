"""Fitting strength against age: the paper's model by SQP, and the simple equations that it is compared with.

The paper states no objective, bounds or start. "paper" bounds follow its prose (0 < i_C < 1, i_FA > 1, S_FA and S_LF
negative); their outer limits, and all those of slag, are ours. "wide" bounds leave every sign to the data.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike

from refimpl.concrete.strength import (
    StrengthModel,
    binder_shares,
    positive,
    strength_and_jacobian,
    strength_at,
    water_factor,
)
from refimpl.concrete.strength_trials import Trials
from refimpl.numerics.checks import Array, Mask, choose
from refimpl.solvers.least_squares import least_squares
from refimpl.solvers.minimize import MinimizeResult, minimize

# (lower, start, upper) of S in MPa, of i and of λ, by binder; "" stands for any other.
_FILLER = [(-100, -1, 0), (1, 1.01, 3), (0, 0.2, 1)]
_FREE = [(-200, 20, 200), (0.3, 1, 3), (-1, 0.2, 2)]
BOUNDS: dict[str, dict[str, list]] = {
    "paper": {
        "cement": [(0, 40, 100), (0, 0.99, 1), (0, 0.2, 1)],
        "fly ash": _FILLER,
        "limestone": _FILLER,
        "": [(-100, 20, 100), (0.3, 1, 3), (0, 0.2, 1)],
    },
    "wide": {"cement": [(0, 40, 200), (0, 1, 3), (-1, 0.2, 2)], "": _FREE},
}
WATER_EXPONENT = (-4, -1, 0)  # B: more water never strengthens
SIZES = (30, 1, 0.3)  # typical of S, i and λ; the solver sees each parameter divided by its size
ORDINARY = 40  # MPa; for a table whose mean strength is higher, or in psi, the bounds of S grow in proportion
BLOCK_TESTS = 4_000  # whose derivatives exist at one time, which keeps them in the processor's cache
ROUNDED = 1e-4  # of the strength: for errors within this, the absolute value is rounded off so that it has a slope
LOSSES = {"squared": (2, False), "relative": (2, True), "absolute": (1, False), "absolute-relative": (1, True)}


class Curve(Protocol):
    def predict(self, binders: ArrayLike, age: ArrayLike, water: ArrayLike | None = None) -> Array: ...


@dataclass(frozen=True, eq=False)
class StrengthFit:
    """The arrays run over (S_x..., i_x..., λ_x..., B)."""

    model: StrengthModel
    sse: float
    x: Array
    live: Mask  # the parameters that the tests bear on: none of an absent binder
    at_bound: Mask
    jacobian: Array  # tests by live parameters
    result: MinimizeResult


def fit_strength(trials: Trials, bounds: str = "paper", loss: str = "squared") -> StrengthFit:
    """Minimise the sum of the "squared", "relative" (squared), "absolute" or "absolute-relative" errors, by SQP."""
    exponent, relative = choose(LOSSES, loss, "loss")
    y, q, (log_w, w_ref) = trials.strength, trials.q[:, trials.present], trials.water_term()
    tests = np.asfortranarray(q), np.log(np.where(q > 0, q, 1), order="F"), np.log(trials.age / 28), log_w
    lower, start, upper, size = _box(trials, bounds)
    weights = 1 / (y if relative else np.full(len(y), y.mean()))
    blocks = [[part[k : k + BLOCK_TESTS] for part in (y, weights, *tests)] for k in range(0, len(y), BLOCK_TESTS)]

    def cost(z: Array) -> tuple[float, Array]:
        total, gradient = 0.0, np.zeros(len(z))
        for measured, weight, *block in blocks:
            fitted, J = strength_and_jacobian(z * size, *block)
            e = weight * (fitted - measured)
            terms, slopes = (e * e, 2 * e) if exponent == 2 else (soft := np.hypot(e, ROUNDED), e / soft)
            total, gradient = total + terms.sum(), gradient + (weight * slopes) @ J
        return total, gradient * size

    solved = np.append(np.tile(trials.present, 3), True)
    starts = [start]
    if (bounds, loss) != ("paper", "squared"):  # the others have several minima, so start from that one's answer too
        starts.append(fit_strength(trials).x[solved])
    box = np.column_stack([lower, upper]) / size[:, None]
    result = min((minimize(cost, x0 / size, jac=True, bounds=box) for x0 in starts), key=lambda run: run.fun)
    found = result.x * size
    fitted, J = strength_and_jacobian(found, *tests)
    x, live, at_bound = np.zeros(len(solved)), solved.copy(), solved.copy()
    x[solved], live[solved] = found, lower < upper
    at_bound[solved] = (lower < upper) & (np.minimum(found - lower, upper - found) < 1e-8 * size)
    S, i, lam = x[:-1].reshape(3, -1)
    model = StrengthModel(S, i, lam, float(x[-1]), w_ref)
    return StrengthFit(model, float(np.sum((fitted - y) ** 2)), x, live, at_bound, J[:, lower < upper], result)


def _box(trials: Trials, bounds: str) -> Array:
    """The lower bounds, the start, the upper bounds and the sizes of the parameters of the binders that are present."""
    rules = choose(BOUNDS, bounds, "bounds")
    box = np.array([rules.get(name, rules[""]) for name in trials.binders], dtype=float)[trials.present]
    box = np.dstack([box, np.tile(SIZES, (len(box), 1))])  # binders by (S, i, λ) by (lower, start, upper, size)
    box[:, 0] *= max(1, trials.strength.mean() / ORDINARY)
    water = WATER_EXPONENT if trials.water_varies else (0, 0, 0)
    return np.column_stack([box.T.reshape(4, -1), (*water, 1)])


@dataclass(frozen=True)
class SimpleCurve:
    """S = a q_C^b (w / w_ref)^B (1 + λ ln(t / 28)). With b = 0 it is Yeh's equation, the paper's (1)."""

    a: float
    lam: float
    B: float
    b: float
    w_ref: float

    def predict(self, binders: ArrayLike, age: ArrayLike, water: ArrayLike | None = None) -> Array:
        S28 = self.a * binder_shares(binders)[..., 0] ** self.b * water_factor(water, self.B, self.w_ref)
        return strength_at(positive(age, "age"), S28, self.lam)


def fit_simple(trials: Trials, b: float = 1) -> SimpleCurve:
    """The two-parameter model, S28 = a q_C with one λ, or Yeh's for b = 0. B is fitted if the water varies."""
    (log_w, w_ref), L, y = trials.water_term(), np.log(trials.age / 28), trials.strength
    cement = trials.q[:, 0] ** b

    def jacobian(x: Array) -> Array:
        a, lam, *B = x
        unit = cement * np.exp(sum(B) * log_w)
        return np.column_stack([unit * (1 + lam * L), a * unit * L, a * unit * (1 + lam * L) * log_w][: len(x)])

    start = [y.mean(), 0.2, 0] if trials.water_varies else [y.mean(), 0.2]
    a, lam, *B = least_squares(lambda x: x[0] * jacobian(x)[:, 0] - y, start, jacobian).x.tolist()
    return SimpleCurve(a, lam, B[0] if B else 0.0, b, w_ref)


def held_out(trials: Trials, fit: Callable[[Trials], Curve], seed: int = 0, early: bool = False) -> Array:
    """Each test as predicted by a fit to the other mixes.

    With `early`, the fit is also given each held-out mix's earliest strength, and that test gets NaN.
    """
    predicted = np.full(len(trials), np.nan)
    given = early & trials.earliest
    for training, test in trials.splits(seed):
        model, new = fit(trials.take(np.append(training, test[given[test]]))), trials.take(test)
        predicted[test] = model.predict(new.q, new.age, new.water)
    return np.where(given, np.nan, predicted)
