"""A genetic algorithm is random, so only invariants are checked: bounds, elitism, and whom selection favours.

Give each of N individuals its rank by cost, from -1/2 for the best to 1/2 for the worst. If m parents are drawn with no
regard to cost, their mean rank has a variance of at most 1/12m, and

    z = mean rank sqrt(12 m)                                                                                   (1)

stays within a few units of 0. Selection that favours the cheap makes it very negative.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from refimpl.audit.crosscheck.audit import Audit
from refimpl.audit.crosscheck.diagnosis import Variation
from refimpl.audit.crosscheck.problem import Problem, Row, simulated, vector
from refimpl.audit.crosscheck.tolerance import SINGLE, Comparison, Cost
from refimpl.audit.trace.file import STEP_NAMES
from refimpl.audit.trace.printed import Printed
from refimpl.numerics.checks import Array, Indices, as_vector, box_from_pairs
from refimpl.solvers.genetic import genetic
from refimpl.solvers.genetic_operators import tournament

CLEAR = 4.0  # a |z| that chance reaches 3 times in 100,000
DRAWS = 4000  # parents; with as many, a mean rank of 0.03 either way shows
BLENDS = 100  # children of random parents, made for comparison in each generation
LOG = 100  # rows without generations that make a log of evaluations
EARLY = 10  # generations in which selection shows, before mutation balances it

OUTSIDE = Variation("out-of-bounds", "an individual lies outside the bounds")
LOST = Variation("no-elitism", "the best individual is lost; if that is meant, say `# elitism: no`")
STERILE = Variation("no-variation", "no new individual ever appears: crossover and mutation do nothing")
REVERSED = Variation("selection-reversed", "selection favours the costly, as if the cost were a fitness")
BLIND = Variation("no-selection", "selection takes no notice of the cost")


def ranks(costs: Array, among: Array | None = None) -> Array:
    """From -1/2 to 1/2, among other costs or among themselves. Ties share a rank."""
    ordered = np.sort(costs if among is None else among)
    return (np.searchsorted(ordered, costs, "left") + np.searchsorted(ordered, costs, "right")) / len(ordered) / 2 - 0.5


def nearest(old: Array, children: Array) -> Indices:
    """For each child, the old individual that it resembles most."""
    return np.array([np.abs(old - child).sum(axis=1).argmin() for child in children])


def z_score(chosen: Array) -> float:
    return float(np.sum(chosen) * np.sqrt(12 / max(len(chosen), 1)))  # (1)


def judge_selection(audit: Audit, chosen: list[Array], rows: list[Any]) -> None:
    """From the parents' ranks in each generation, which starts at its entry of `rows`."""
    z, count = z_score(np.concatenate(chosen)), sum(map(len, chosen))
    audit.tally("selection", count * (z < -CLEAR), count * (z < -CLEAR))
    if z > CLEAR:
        audit.fault("selection", next((k for k, c in zip(rows, chosen, strict=True) if c.sum() > 0), rows[0]), REVERSED)
    elif z > -CLEAR / 2 and count >= DRAWS:
        audit.fault("selection", rows[0], BLIND)
    elif z >= -CLEAR:
        audit.doubt("selection", f"{count} parents do not show whom it favours; print more generations")


def indices(parents: Array, size: int, counted_from: int) -> Indices:
    if not np.isin(parents, np.arange(size) + counted_from).all():
        raise ValueError(f"parents must be whole numbers from 0 to {size - 1}, or from 1 to {size}")
    return (parents - counted_from).astype(np.intp)


def by_chance(cost: Callable[[Array], float], low: Array, high: Array, count: int) -> float:
    """The least cost among as many random points, up to `DRAWS`: what a search must beat."""
    return min(map(cost, np.random.default_rng(0).uniform(low, high, (min(max(count, 100), DRAWS), len(low)))))


def bowl(x: Array) -> float:
    return float(np.sum((x - [3.5, -3.0, 4.0]) ** 2))


@dataclass(eq=False)
class Evolution(Problem):
    """A genetic algorithm: minimise cost = (x1 - 3.5)^2 + (x2 + 3)^2 + (x3 - 4)^2, with each x from -5 to 5.

    Start from a random population, use any operators, and keep the best individual (or say `# elitism: no`).

    Print generation and x for each individual of each generation; 30 by 20 will do. Optional: cost, and parents, which
    are the places in the previous generation, counted from 0 or from 1, of the individuals that selection chose.
    """

    subject = "Genetic algorithm"
    fun: Any = None
    bounds: Any = None
    elitism: Any = True

    def __post_init__(self) -> None:
        if self.fun is None:
            self.fun, self.bounds = bowl, [(-5, 5)] * 3
        if not callable(self.fun) or self.bounds is None or self.elitism not in (0, 1):
            raise ValueError(
                "fun must be a function, bounds a (low, high) pair for each variable, and elitism yes or no"
            )
        self.low, self.high = box_from_pairs(self.bounds)

    def check(self, audit: Audit) -> None:
        x, labels = audit.iterates(len(self.low)), audit.trace.column(STEP_NAMES)
        groups = np.split(np.arange(len(x.value)), np.flatnonzero(np.diff(labels.value[:, 0])) + 1 if labels else [])
        slack = x.error + SINGLE * np.abs(x.value)
        inside = (np.abs(x.value - (clipped := np.clip(x.value, self.low, self.high))) <= slack).all(axis=1)
        audit.tally("bounds", inside.sum(), inside.sum())
        if not inside.all():
            k = int(inside.argmin())
            audit.fault("bounds", k, OUTSIDE, Comparison(x.value[k], clipped[k], slack[k], slack[k]))
        costs = np.nan_to_num([self._cost(each) for each in x.value], nan=np.inf)
        audit.costs(x, self._cost, [], range(0, len(costs), 1 + len(costs) // 2000))
        self._answer(audit, x.value, costs, len(groups[0]) if len(groups) > 2 else 0)
        if len(groups) in (1, len(costs)) and len(costs) >= LOG:
            return audit.notes.append("a log shows only the bounds and the answer; print the generation for more")
        if self.elitism:
            self._elitism(audit, x, [int(group[costs[group].argmin()]) for group in groups])
        if len(groups) < 3 or min(map(len, groups)) < 4:
            audit.doubt("selection", "print every individual of several generations")
        elif name := audit.trace.name(("parents", "parent")):
            self._parents(audit, name, groups, costs)
        else:
            self._drift(audit, x.value, groups, costs)

    def _answer(self, audit: Audit, X: Array, costs: Array, founders: int) -> None:
        """New individuals must appear, and the best must beat blind search."""
        chance, best = by_chance(self._cost, self.low, self.high, len(X)), costs.min()
        if founders > 1 and {x.tobytes() for x in X} == {x.tobytes() for x in X[:founders]}:
            audit.fault("variation", None, STERILE)
        if best > chance + SINGLE * abs(chance) and not any(each.step is not None for each in audit.findings):
            text = (
                f"the minimum was not reached: the best cost is {best:.4g}, and as many random points give {chance:.4g}"
            )
            audit.doubt("answer", text)

    def _cost(self, x: Array) -> float:
        """Rounding may put a gene just beyond its bound, where the function need not be defined."""
        inside = np.clip(x, self.low, self.high)
        return float(self.fun(inside if np.allclose(x, inside, rtol=1e-3, atol=1e-3) else x.copy()))

    def _elitism(self, audit: Audit, x: Printed, best: list[int]) -> None:
        costs = [Cost.at(x.at(k), self._cost, SINGLE) for k in best]
        changes = np.array([before.change_to(after) for before, after in pairwise(costs)])
        audit.tally("elitism", np.sum(changes <= 0), np.sum(changes < 0))
        for j in np.flatnonzero(changes > 0)[:1]:
            (before, doubt), (after, more_doubt) = costs[j : j + 2]
            numbers = np.array([[after], [before], [doubt + more_doubt], [after - before]])
            audit.fault("elitism", best[j + 1], LOST, Comparison(*numbers))

    def _parents(self, audit: Audit, name: str, groups: list[Any], costs: Array) -> None:
        """A NaN or a negative number stands for no parent, as of an elite individual."""
        rows = audit.trace.rows
        picked = [
            np.concatenate([[], *(rows[k][name].value for k in group if name in rows[k])]) for group in groups[1:]
        ]
        picked = [parents[parents >= 0] for parents in picked]
        reaches_end = any((parents == len(group)).any() for parents, group in zip(picked, groups, strict=False))
        first = int(reaches_end or all(parents.all() for parents in picked))
        chosen = [
            ranks(costs[group])[indices(parents[parents >= first], len(group), first)]
            for parents, group in zip(picked, groups, strict=False)
        ]
        judge_selection(audit, chosen, [int(group[0]) for group in groups[1:]])

    def _drift(self, audit: Audit, X: Array, groups: list[Any], costs: Array) -> None:
        """Without parents, two signs must agree: whom the children lie nearest to, and where the costs have gone.

        Blending draws children to the middle, which is cheap even if selection is blind. That much does not count.
        """
        span, early, rng = np.ptp(X, axis=0) + 1e-300, groups[: EARLY + 1], np.random.default_rng(0)

        def nearest_ranks(old: Indices, children: Array) -> Array:
            return ranks(costs[old])[nearest(X[old] / span, children / span)]

        def blends(old: Indices) -> Array:
            a, b = X[rng.choice(old, (2, BLENDS))]
            return a + rng.random(a.shape) * (b - a)

        chosen = [nearest_ranks(old, X[new[:500]]) for old, new in pairwise(early)]
        blind = min(float(np.mean([nearest_ranks(old, blends(old)) for old in early[:-1]])), 0)
        near, moved = z_score(np.concatenate(chosen)), z_score(ranks(costs[early[-1]], costs[groups[0]]))
        near = near if near > 0 else min(z_score(np.concatenate(chosen) - blind), 0)
        if not (near * moved > 0 and min(abs(near), abs(moved)) > CLEAR / 2 and max(abs(near), abs(moved)) > CLEAR):
            audit.doubt("selection", "the populations do not show whom it favours; print the parents")
        elif near > 0:
            first = next(new for new, c in zip(early[1:], chosen, strict=True) if c.sum() > 0)
            audit.fault("selection", int(first[0]), REVERSED)
        else:
            audit.tally("selection", len(chosen), len(chosen))

    def reference(self) -> list[Row]:
        steps = genetic(
            self.fun, self.bounds, population=30, generations=20, crossover="mixed", seed=0, trace=True
        ).steps
        return [
            {"generation": step.iteration, "cost": cost, "x": x}
            | ({"parents": step.parents[k]} if step.iteration else {})
            for step in steps
            for k, (cost, x) in enumerate(zip(step.costs, step.population, strict=True))
        ]


@dataclass(eq=False)
class Selection(Problem):
    """Selection: draw 4,000 parents from individuals with the costs in costs.txt, by any rule that favours the cheap.

    Print parents, as places in that file counted from 0 or from 1.
    From Python, a function is called as parents = f(costs, count, rng), with a NumPy generator, and counts from 0.
    """

    subject = "Selection"
    costs: Any = None

    def __post_init__(self) -> None:
        self.costs = as_vector((6 + 5 * simulated(20, 1)[:, 0]).round(3) if self.costs is None else self.costs, "costs")

    def check(self, audit: Audit) -> None:
        parents = audit.trace.required(("parents", "parent", "x"))
        size = len(self.costs)
        first = int(parents.value.max() == size and bool(audit.trace.lines))
        picked = indices(parents.value, size, first)
        judge_selection(audit, [ranks(self.costs)[picked]], [None])
        if len(picked) >= DRAWS and len(set(self.costs[picked])) == 1 < len(set(self.costs)):
            audit.fault("selection", None, Variation("no-variety", "the same individual is chosen every time"))

    def reference(self) -> list[Row]:
        order = self.costs.argsort()
        return [{"parents": order[tournament(self.costs[order], DRAWS, np.random.default_rng(0))]}]

    def call(self, function: Callable[..., Any]) -> list[Row]:
        return [{"parents": vector(function(self.costs.copy(), DRAWS, np.random.default_rng(0)), "parents", DRAWS)}]

    def inputs(self) -> dict[str, Array]:
        return {"costs": self.costs}
