"""A real-coded genetic algorithm (Holland 1975): minimise a cost over a box, without derivatives.

An individual is a vector x of n genes. One generation turns a population of N individuals into another:

    select parents,    breed children from them,    keep N of the old individuals and the children             (1)

A scheme makes those three choices. The classic one selects by tournament, crosses each pair a, b with random weights w
(Eshelman and Schaffer 1993), mutates a few genes (Deb and Goyal 1996), and keeps the N best:

    children = a + w (b - a)  and  b - w (b - a),     w uniform on [-1/2, 3/2], gene by gene                   (2)
    x <- x +- (high - low) (1 - u^(1 / (eta + 1))),   u uniform on [0, 1]                                      (3)

Both act along the axes. AREX (Akimoto and others 2009) does not. A family of m = n + 1 random parents
p_j, the best first, has children that spread as the parents do, about a centre that leans towards the better ones:

    centre = sum_j 2 (m + 1 - j) / (m (m + 1)) p_j                                                             (4)
    child = centre + alpha sum_j e_j (p_j - mean p),     e_j normal, with variance 1 / n                       (5)

Under just-generation-gap replacement the m best children take their parents' places. With E the mean e of those
children, L is 1 on average if chance chose them, and more on a slope, where the expansion rate alpha then grows:

    L = m sum_j (E_j - mean E)^2,     alpha <- max(1, alpha sqrt(1 - gamma + gamma L))                         (6)

Constraints follow Deb's rule (2000): feasible individuals are ranked by cost, and after them the others by their total
violation. The cost of those is never evaluated, and selection sees in its place

    the worst feasible cost + violation                                                                        (7)

Departures. The classic scheme puts a gene that leaves the box on its wall. AREX puts it half-way between the centre and
the wall, and that child counts as e = 0 in (6), since it did not take its step. A large population breeds several
families at once, so that a generation has about N children in either scheme.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
from numpy.random import Generator

from refimpl.numerics.checks import Array, Indices
from refimpl.numerics.steps import Status, Step

BLEND_ALPHA = 0.5  # Eshelman and Schaffer's: children then spread about as widely as their parents
POLYNOMIAL_INDEX = 20  # eta, as in NSGA-II; the greater it is, the shorter the moves
CHILDREN_A_PARENT = 4  # in AREX; 3 or 5 did no better in our trials
LEARNING_RATE = 0.3  # gamma n in (6); anything from 0.2 to 0.5 did about as well in our trials

OfRows = Callable[[Array], Array]  # takes one individual a row
Selection = Callable[[Array, int, Generator], Indices]
Crossover = Callable[[Array, Array, Generator], tuple[Array, Array]]
Mutation = Callable[[Array, Array, Array, float, Generator], Array]


@dataclass(frozen=True, eq=False, kw_only=True)
class Generation(Step):
    """A population, the best first, and how it came about. `x`, `cost` and `violation` are the best individual's."""

    cost: float
    violation: float
    population: Array
    costs: Array  # infinite where the cost is undefined, or a constraint fails
    violations: Array
    parents: Indices  # rows of the previous population; empty at the start, like the next two
    children: Array
    child_costs: Array
    expansion: float | None  # AREX's alpha
    rng_state: Any = field(repr=False)  # assign it to `rng.bit_generator.state` to resume from this record


def evolve(
    cost: OfRows,
    population: Array,
    scheme: "Classic | Arex",
    generations: int,
    rng: Generator,
    violation: OfRows | None = None,
    repair: OfRows | None = None,
    start: int = 0,
) -> Iterator[Generation]:
    """Yield the population, which is generation `start`, and each later one up to `generations`.

    `cost` and `violation` give a number for each row, never NaN. `repair` may move children before they are judged.

    >>> rng, low, high = np.random.default_rng(0), np.full(2, -5.0), np.full(2, 5.0)
    >>> bowl = lambda X: np.sum((X - 1) ** 2, axis=1)
    >>> *_, last = evolve(bowl, rng.uniform(low, high, (20, 2)), Arex(low, high, 20), 100, rng)
    >>> last.x.round(3)
    array([1., 1.])
    """
    costs, violations, nfev = evaluate(cost, violation, population)
    parents, children, child_costs = np.arange(0), population[:0], costs[:0]
    kept = np.lexsort((costs, violations))[: scheme.size]
    for t in range(start, generations + 1):
        if t > start:
            parents = scheme.select(penalised(costs, violations), rng)  # (1)
            children = scheme.breed(population.take(parents, axis=0), (t - 1) / generations, rng)
            children = repair(children) if repair else children
            child_costs, child_violations, calls = evaluate(cost, violation, children)
            nfev += calls
            # Children come first and so win ties, which lets the population drift across a plateau.
            population = np.concatenate([children, population])
            costs = np.concatenate([child_costs, costs])
            violations = np.concatenate([child_violations, violations])
            kept = scheme.keep(np.lexsort((costs, violations)), parents)  # by Deb's rule
        population, costs, violations = population.take(kept, axis=0), costs[kept], violations[kept]
        yield Generation(
            iteration=t,
            x=population[0],
            cost=float(costs[0]),
            violation=float(violations[0]),
            nfev=nfev,
            population=population,
            costs=costs,
            violations=violations,
            parents=parents,
            children=children,
            child_costs=child_costs,
            expansion=scheme.expansion,
            rng_state=rng.bit_generator.state,
            status=Status.ITERATION_LIMIT if t == generations else None,
        )


def evaluate(cost: OfRows, violation: OfRows | None, X: Array) -> tuple[Array, Array, int]:
    """Each row's cost and violation, and the number of costs that were evaluated."""
    if violation is None:
        return cost(X), np.zeros(len(X)), len(X)
    costs, violations = np.full(len(X), np.inf), violation(X)
    feasible = np.flatnonzero(violations == 0)
    if feasible.size:
        costs[feasible] = cost(X[feasible])
    return costs, violations, feasible.size


def penalised(costs: Array, violations: Array) -> Array:
    """Equation (7), for a population that has the best first."""
    if violations[-1] == 0:
        return costs
    feasible = violations == 0
    worst = costs[feasible].max() if feasible.any() else 0.0
    return np.where(feasible, costs, worst + violations)


def tournament(costs: Array, count: int, rng: Generator) -> Indices:
    """`count` parents, each the better of two drawn at random. The best come first, so that is the lower index."""
    u = rng.random((2, count))
    return (np.minimum(u[0], u[1]) * len(costs)).astype(np.intp)


def blend(a: Array, b: Array, rng: Generator) -> tuple[Array, Array]:
    """BLX-alpha. Row k of a and row k of b are a pair, whose children can also land beyond them."""
    return weighted_children(a, b, rng.uniform(-BLEND_ALPHA, 1 + BLEND_ALPHA, a.shape))


def weighted_children(a: Array, b: Array, w: Array) -> tuple[Array, Array]:
    """Equation (2). The usual crossovers differ only in how they draw w."""
    shift = w * (b - a)
    return a + shift, b - shift


def polynomial(x: Array, low: Array, high: Array, progress: float, rng: Generator) -> Array:
    """Equation (3), for the genes x. It has no use for `progress`, the share of the generations that is spent."""
    u = rng.uniform(-1, 1, x.size)
    return x + (high - low) * np.copysign(1 - np.abs(u) ** (1 / (POLYNOMIAL_INDEX + 1)), u)


@dataclass(frozen=True, eq=False)
class Classic:
    """Selection, crossover in pairs and mutation. The best of parents and children survive."""

    low: Array
    high: Array
    size: int
    selection: Selection = tournament
    crossover: Crossover = blend
    mutation: Mutation = polynomial
    crossover_rate: float = 0.9  # each pair's chance
    mutation_rate: float = 0.1  # each gene's
    expansion: ClassVar[None] = None

    def select(self, costs: Array, rng: Generator) -> Indices:
        return self.selection(costs, self.size + self.size % 2, rng)

    def breed(self, parents: Array, progress: float, rng: Generator) -> Array:
        """Parent k of the first half mates with parent k of the second."""
        pairs, n = len(parents) // 2, parents.shape[1]
        couples = parents.reshape(2, pairs, n)
        children = np.array(self.crossover(couples[0], couples[1], rng))  # (2)
        uncrossed = rng.random((pairs, 1)) >= self.crossover_rate
        np.copyto(children, couples, where=uncrossed)
        np.minimum(np.maximum(children, self.low, out=children), self.high, out=children)

        genes = children.ravel()
        count = rng.binomial(genes.size, self.mutation_rate)  # how many, then which: quicker than a draw for each gene
        chosen = rng.choice(genes.size, count, replace=False, shuffle=False)
        variables = chosen % n
        low, high = self.low[variables], self.high[variables]
        mutated = self.mutation(genes[chosen], low, high, progress, rng)  # (3)
        genes[chosen] = np.minimum(np.maximum(mutated, low), high)
        return genes.reshape(-1, n)[: self.size]

    def keep(self, ranking: Indices, parents: Indices) -> Indices:
        """`ranking` lists the children and the old individuals, numbered in that order, from the best down."""
        return ranking[: self.size]


def arex_size(n: int) -> int:
    """A population for n variables. With fewer than about 6 a variable, it shrinks faster than it moves."""
    return 6 * n + 10


@dataclass(eq=False)
class Arex:
    """Adaptive real-coded ensemble crossover, with just-generation-gap replacement. It needs size > n."""

    low: Array
    high: Array
    size: int
    expansion: float = 1.0  # alpha

    def __post_init__(self) -> None:
        self.m = m = len(self.low) + 1
        self.brood = CHILDREN_A_PARENT * m
        self.families = max(self.size // self.brood, 1)
        self.weights = 2 * np.arange(m, 0, -1) / (m * (m + 1))

    def select(self, costs: Array, rng: Generator) -> Indices:
        """Families that share no parent. The population has the best first, so sorting a family ranks it."""
        families = rng.permutation(self.size)[: self.families * self.m].reshape(-1, self.m)
        return np.sort(families).ravel()

    def breed(self, parents: Array, progress: float, rng: Generator) -> Array:
        m, n = self.m, self.m - 1
        p = parents.reshape(self.families, m, n)
        centre = (self.weights @ p)[:, None]  # (4)
        e = rng.normal(0, n**-0.5, (self.families, self.brood, m))
        children = centre + self.expansion * e @ (p - p.sum(axis=1, keepdims=True) / m)  # (5)
        outside = (children < self.low) | (children > self.high)
        if outside.any():
            halfway = (centre.clip(self.low, self.high) + children.clip(self.low, self.high)) / 2
            children = np.where(outside, halfway, children)
            e[outside.any(axis=2)] = 0
        self.e = e.reshape(-1, m)
        return children.reshape(-1, n)

    def keep(self, ranking: Indices, parents: Indices) -> Indices:
        """The parents give way to each family's m best children, and alpha learns from those."""
        m, children = self.m, len(self.e)
        places = ranking.argsort()[:children].reshape(self.families, self.brood)
        best = ranking[np.sort(places)[:, :m]]

        E = self.e[best].sum(axis=1) / m
        L = m * np.vecdot(E, E) - E.sum(axis=1) ** 2
        gamma = LEARNING_RATE / (m - 1)
        self.expansion = max(1.0, self.expansion * float((1 - gamma + gamma * L).prod()) ** 0.5)  # (6)

        alive = np.arange(len(ranking)) >= children
        alive[children + parents] = False
        alive[best] = True
        return ranking[alive[ranking]]
