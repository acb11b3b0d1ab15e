"""Tests by values of the cost alone, for a point at which the Jacobian cannot say whether the cost is least.

The *profile* of a parameter is the least cost with that parameter held at each value, and the others fitted again (as
in Bates and Watts 1988, chapter 6). It follows a curved valley, where a straight line would climb the wall. At a
minimum it rises on both sides; on a plateau it is flat; at a saddle, or along a valley, it falls.

A way down along a kink may fall between the profiles. There a small population of the genetic algorithm, which needs
no derivatives and no axes, must come back to the point.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from refimpl.algorithms.genetic import Arex, Generation, arex_size, evolve
from refimpl.numerics.checks import EPS, Array, Mask
from refimpl.solvers.lm_problem import MARGIN, Linearisation, Problem, tolerant

# Lengths are shares of each parameter's size.
NEARBY = 0.02  # at a minimum, a profile has risen within this distance
STRIDES = np.logspace(-3, 30, 34)  # a flat profile is followed far: a start of 1 may be meant for 6e23
SAMPLES = 300  # they lie about 2 % apart near a lost parameter's own size
RADIUS = 1e-3  # of the first population
GENERATIONS = 200  # for each parameter; the costs are level in about a quarter of them

Fit = Callable[[Problem, Array], Linearisation]  # runs a problem to its end


@dataclass
class Profiles:
    """What the profiles show."""

    lower: Array | None = None  # a point of lower cost, if one was found
    suspects: set[int] = field(default_factory=set)  # the parameters that lead there, or whose profiles are flat
    finished: bool = True  # whether each fit that showed a rise reached its minimum, without which it proves nothing


def profiles(problem: Problem, model: Linearisation, held: Mask, size: Array, fit: Fit) -> Profiles:
    """Follow the profile of each of the `held` parameters until it rises, while the rest of them stay."""
    found = Profiles()
    for moved, path, must_rise in _paths(model.x, held, size):
        lowest = last = model
        flat = True
        for point in np.clip(path, problem.lower, problem.upper):
            x = np.where(held, point, last.x)
            if (x == last.x).all():
                flat = last is not model  # a bound at the very start is as good as a rise
                break
            last = fit(problem.holding(held, x), x)
            noise = MARGIN * max(model.cost_noise, last.cost_noise)
            if not last.cost <= lowest.cost + noise:
                flat = not (last.finite and (np.abs(point - model.x) <= NEARBY * size).all())
                found.finished &= flat or not must_rise or last.is_plain_minimum()
                break
            if last.cost < lowest.cost - noise:
                lowest = last
            if noise > model.cost > 0 or not (last.settled or lowest is model):
                break  # rounding hides whatever lies farther, or the solver had better go on from here
        if lowest is not model:
            return Profiles(lowest.x, set(moved))
        if must_rise and flat:
            found.suspects.update(moved)
    return found


def _paths(x: Array, held: Mask, size: Array) -> Iterator[tuple[list[int], Array, bool]]:
    """Which parameters move, the points of their path in strides that grow tenfold, and whether the cost must rise.

    Each parameter goes down, up, and towards 0, as a start may be too large by decades. Then all go together, and in
    turn up and down, for the saddle of a product such as x y.
    """
    numbers, axes = np.flatnonzero(held).tolist(), np.eye(len(x))[held]
    for j, axis in zip(numbers, axes, strict=True):
        exponents = np.arange(np.log10(STRIDES[0] * (abs(x[j]) or size[j])), np.log10(STRIDES[-1] * size[j]))
        yield [j], x - np.outer(10**exponents, axis), True
        yield [j], x + np.outer(10**exponents, axis), True
        yield [j], x / (1 + np.outer(STRIDES[STRIDES >= 1], axis)), False
    if len(axes) > 1:
        for line in axes.sum(axis=0), (-1.0) ** np.arange(len(axes)) @ axes:
            yield numbers, x + np.outer(STRIDES, line * size), False
            yield numbers, x - np.outer(STRIDES, line * size), False


def scattered(problem: Problem, model: Linearisation, size: Array) -> Profiles | None:
    """A lower point among random values of the parameters that have no effect, which tenfold strides may step across.

    The cause may be an amplitude that a bound holds at 0, so parameters also leave their bounds a little.
    """
    lost = (model.lengths <= model.error) & problem.unfixed
    if not lost.any():
        return None
    rng, shape = np.random.default_rng(0), (SAMPLES, len(size))
    decades = np.geomspace(0.3, 4, SAMPLES)[:, None] * rng.uniform(-1, 1, shape)
    inwards = (model.x == problem.lower).astype(float) - (model.x == problem.upper)
    nudged = model.x + STRIDES[0] * size * inwards * rng.integers(2, size=shape)
    X = np.where(lost, np.copysign(size, model.x) * 10**decades, nudged).clip(problem.lower, problem.upper)
    costs = _costs(problem, X)
    if costs.min() < model.cost - MARGIN * model.cost_noise:
        return Profiles(X[costs.argmin()], set(np.flatnonzero(lost).tolist()))
    return None


def population_end(problem: Problem, x: Array, size: Array) -> Generation | None:
    """The end of a run of AREX from around x: the first generation whose costs are level, or None, as under noise."""
    rng, n = np.random.default_rng(0), len(x)
    scheme = Arex(problem.lower, problem.upper, arex_size(n))
    low, high = np.maximum(x - RADIUS * size, problem.lower), np.minimum(x + RADIUS * size, problem.upper)
    for step in evolve(
        partial(_costs, problem), rng.uniform(low, high, (scheme.size, n)), scheme, GENERATIONS * n, rng
    ):
        if step.costs[-1] - step.cost <= MARGIN * EPS * step.cost:
            return step
    return None


def _costs(problem: Problem, X: Array) -> Array:
    """Of each row, and infinite where it is undefined."""
    problem.evaluations.spend(len(X))
    residuals = tolerant(problem.fun, len(problem.model.r))
    return np.fmin([r.dot(r) / 2 for r in map(residuals, X)], np.inf)
