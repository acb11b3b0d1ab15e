"""The classic scheme's other operators, and the check on a user's own. algorithms/genetic.py has one of each kind."""

from typing import Any

import numpy as np
from numpy.random import Generator

from refimpl.algorithms.genetic import (
    Classic,
    Crossover,
    Mutation,
    Selection,
    blend,
    polynomial,
    tournament,
    weighted_children,
)
from refimpl.numerics.checks import Array, Indices, as_array, as_number, choose
from refimpl.solvers.domain import require_arguments

SBX_INDEX = 2  # the greater it is, the nearer children stay to their parents; 2 is usual for a single objective
LINE_REACH = 3  # ours, like the quarter in `mixed` and the next: docs/reference/genetic.md says how they were chosen
MUTATED_GENES = 0.6  # of a child, on average
NON_UNIFORM_POWER = 5  # Michalewicz's b

# Selection draws `count` parents. The costs come sorted, the best first, and a failed evaluation is infinite.


def rank(costs: Array, count: int, rng: Generator) -> Indices:
    """Chances fall evenly with rank, from N shares for the best to 1 for the worst. Ties share alike."""
    better, no_worse = np.searchsorted(costs, costs, "left"), np.searchsorted(costs, costs, "right")
    return _spin(len(costs) - (better + no_worse - 1) / 2, count, rng)


def roulette(costs: Array, count: int, rng: Generator) -> Indices:
    """Chances in proportion to the lead over the worst individual, plus 1/N of the greatest lead.

    The usual fitness 1 / cost breaks at zero and below, and changes when a constant is added. The lead does neither.
    """
    if not np.isfinite(costs[0]):  # no lead can be measured, so the joint best share alike
        return _spin(1.0 * (costs == costs[0]), count, rng)
    finite = costs[np.isfinite(costs)] / 2  # halved, so that a difference cannot overflow
    lead = finite[-1] - finite
    return _spin(lead / (lead[0] or 1.0) + 1 / len(costs), count, rng)


def _spin(shares: Array, count: int, rng: Generator) -> Indices:
    edges = np.cumsum(shares)
    return np.searchsorted(edges[:-1], rng.random(count) * edges[-1], "right")


# Crossover gives the parents a and b, one pair a row, the children a + w (b - a) and b - w (b - a).


def arithmetic(a: Array, b: Array, rng: Generator) -> tuple[Array, Array]:
    """One w from [0, 1] for all genes: the children lie on the line between their parents."""
    return weighted_children(a, b, rng.random((len(a), 1)))


def simulated_binary(a: Array, b: Array, rng: Generator) -> tuple[Array, Array]:
    """SBX (Deb and Agrawal 1995): the children lie beta times as far apart as the parents, so w = (1 -+ beta) / 2.

    beta = u^(+-1 / (index + 1)) for a uniform u in (0, 1]: as often below 1 as above, and seldom far from it.
    """
    return weighted_children(a, b, _sbx_weights(a.shape, rng))


# SBX's eight equally likely cases. As is usual, half of the genes are left alone, and half of the others change sides.
_POWER = np.array([0, 0, 0, 0, 1, -1, 1, -1]) / (SBX_INDEX + 1)
_SIDE = np.array([1, 1, 1, 1, 1, 1, -1, -1]) / 2


def _sbx_weights(shape: tuple[int, ...], rng: Generator) -> Array:
    draw = 8 * rng.random(shape)  # its whole part picks the case, and its fraction gives u
    case, u = draw.astype(np.intp), np.floor(draw) + 1 - draw
    return 0.5 - _SIDE.take(case) * u ** _POWER.take(case)


def mixed(a: Array, b: Array, rng: Generator) -> tuple[Array, Array]:
    """SBX, but a quarter of the pairs have one w for all genes, which may lead far beyond the parents.

    Crossing gene by gene finds what each variable prefers by itself. Only a move along the line through both parents
    can follow a valley that is oblique to the axes.
    """
    along = (len(a) + 2) // 4
    w = np.empty(a.shape)
    w[:along] = rng.uniform(-LINE_REACH, 1 + LINE_REACH, (along, 1))
    w[along:] = _sbx_weights(w[along:].shape, rng)
    return weighted_children(a, b, w)


# Mutation moves the genes x, which lie from `low` to `high`. `progress` is the share of the generations that is spent.


def non_uniform(x: Array, low: Array, high: Array, progress: float, rng: Generator) -> Array:
    """Go the share 1 - u^((1 - progress)^b) of the way to either bound: far at first, finely at last (Michalewicz)."""
    side, u = rng.random((2, x.size))
    return x + (np.where(side < 0.5, low, high) - x) * (1 - u ** ((1 - progress) ** NON_UNIFORM_POWER))


SELECTIONS: dict[str, Selection] = {"tournament": tournament, "rank": rank, "roulette": roulette}
CROSSOVERS: dict[str, Crossover] = {"arithmetic": arithmetic, "blend": blend, "sbx": simulated_binary, "mixed": mixed}
MUTATIONS: dict[str, Mutation] = {"non-uniform": non_uniform, "polynomial": polynomial}


def classic(
    low: Array,
    high: Array,
    size: int,
    selection: str | Selection = "tournament",
    crossover: str | Crossover = "mixed",
    mutation: str | Mutation = "polynomial",
    crossover_rate: float = 0.9,
    mutation_rate: float | None = None,
) -> Classic:
    """The classic scheme with these operators, each a name or a user's function."""
    return Classic(
        low,
        high,
        size,
        _own_selection(selection) if callable(selection) else choose(SELECTIONS, selection, "selection"),
        _own_crossover(crossover) if callable(crossover) else choose(CROSSOVERS, crossover, "crossover"),
        _own_mutation(mutation) if callable(mutation) else choose(MUTATIONS, mutation, "mutation"),
        as_number(crossover_rate, "crossover_rate", 0, 1),
        MUTATED_GENES / len(low) if mutation_rate is None else as_number(mutation_rate, "mutation_rate", 0, 1),
    )


def _own_selection(function: Selection) -> Selection:
    require_arguments(function, "selection", "costs", "count", "rng")

    def selection(costs: Array, count: int, rng: Generator) -> Indices:
        rows = _of_shape(function(costs.copy(), count, rng), (count,), "selection", "one index for each parent")
        if not np.all((rows % 1 == 0) & (rows >= 0) & (rows < len(costs))):
            raise ValueError(f"selection must return indices into costs: whole numbers from 0 to {len(costs) - 1}")
        return rows.astype(np.intp)

    return selection


def _own_crossover(function: Crossover) -> Crossover:
    require_arguments(function, "crossover", "a", "b", "rng")

    def crossover(a: Array, b: Array, rng: Generator) -> tuple[Array, Array]:
        children = function(a.copy(), b.copy(), rng)
        first, second = _of_shape(children, (2, *a.shape), "crossover", "two matrices of children, each shaped like a")
        return first, second

    return crossover


def _own_mutation(function: Mutation) -> Mutation:
    require_arguments(function, "mutation", "x", "low", "high", "progress", "rng")

    def mutation(x: Array, low: Array, high: Array, progress: float, rng: Generator) -> Array:
        if not x.size:
            return x
        moved = function(x, low.copy(), high.copy(), progress, rng)
        return _of_shape(moved, x.shape, "mutation", "a new value for each gene in x")

    return mutation


def _of_shape(value: Any, shape: tuple[int, ...], kind: str, wanted: str) -> Array:
    if value is None:
        raise ValueError(f"{kind} must return {wanted}, but returned None")
    array = as_array(value, f"the result of {kind}")
    if array.shape != shape:
        raise ValueError(f"{kind} must return {wanted}: shape {shape}, not {array.shape}")
    return array
