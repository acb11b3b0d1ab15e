"""A genetic algorithm from the outside: who descends from whom, and what that says of its operators.

With n = 48 variables, random points are all about equally far apart, and a child of one or two parents lies much nearer
to them. So the first points that are far from all before them are the *founders*, and the next ones are their children.
The cost rises along one direction, in which crossover and mutation alone leave the population's mean where it is.

A child of many parents, as in AREX, is near none of them. But it shares their directions with its siblings. For two
differences between children of m parents, the squared cosine of the angle has the mean

    cos^2 = 1 / n + 1 / (m - 1)                                                                                (1)

Genes that are drawn independently give 1 / n alone, and the n + 1 parents that span the space give twice that.
"""

from collections.abc import Callable
from dataclasses import replace
from math import ceil, erfc
from typing import Any

import numpy as np

from refimpl.audit.crosscheck.audit import REACHED, Audit
from refimpl.audit.crosscheck.diagnosis import LEAST_STEPS, Variation
from refimpl.audit.crosscheck.genetic import BLIND, CLEAR, LOST, OUTSIDE, REVERSED, nearest, ranks, z_score
from refimpl.audit.crosscheck.known import BOX, HARD, INSIDE, Known, in_box
from refimpl.audit.crosscheck.watch import Run
from refimpl.numerics.checks import Array

GENES = 6 * len(BOX)
SCATTER = (2 * GENES) ** -0.5  # the deviation of the distance between two random points, over its mean
FEWEST, MOST = 8, 800  # founders; SciPy's differential evolution has 720
GENERATIONS, LONG = 7, 25  # that are watched, and where the first children show no selection
CHILDREN, MOST_RUNS = 300, 12  # so many children show a mean rank of 0.07 either way, by genetic.py's (1)
RESPONSE = 3.0  # founders' deviations that the mean moves in a long run: 2 by an elite alone, and 5 or more by survival
RARE = 0.05  # a share of the children that no crossover in use falls below; mutation alone does
INTACT = 0.5  # the share of its genes that a child has from one parent, unless crossover or dense mutation acted
SPAN = 0.6  # of each range: the 96 or more founders that are seen fail to span it once in 10^18
DRIFT = 0.03  # of the box: how far all genes together may move one way meanwhile; chance gives 0.007
BLEND = 0.45  # a blend moves a gene most where the parents differ most; strangers reach a correlation of 0.35

GENETIC, DIFFERENTIAL = "a genetic algorithm", "differential evolution"
UNSEEDED = Variation("ignores-seed", "two runs with the same seed differ")
FIXED_SEED = Variation("ignores-seed", "runs with different seeds are the same")
HUDDLED = Variation("first-population", "the first population covers only a part of the bounds")
ONE_SIDED = Variation("one-sided-mutation", "mutation moves genes more one way than the other")
NO_CROSSOVER = Variation("no-crossover", "no child has genes from two parents: crossover does nothing")
NOT_THE_BEST = Variation("not-the-best", "the x returned is worse than points that were evaluated just before")

Rerun = Callable[..., Run]  # runs their solver on a problem, perhaps with a `budget` of evaluations and a `seed`


def height(z: Array) -> Array:
    """Along the cost's slope, in deviations of a random point. z is measured from the centre, in widths of the box."""
    return z @ np.resize([1, -1], GENES) * np.sqrt(12 / GENES)


SLOPE = in_box("a slope", HARD, lambda z: 50 * erfc(-height(z) / 2**0.5), BOX * 6, 0.5, least=0)  # even over 0 to 100


def judge_search(audit: Audit, runs: list[Run], rerun: Rerun) -> None:
    """Name a global search and its operators, or their faults. The first of the `runs` is on a bowl."""
    for run in [run for run in runs if run.problem.outside(run.points)][:1]:
        audit.fault("bounds", None, OUTSIDE, problem=run.problem.name)
    if size := _study(audit, rerun, runs[0].seeded):
        _judge_mutation(audit, runs[0])
    if sum(_is_beaten(run, max(size // 2, 2)) for run in runs) >= LEAST_STEPS:
        audit.fault("result", None, NOT_THE_BEST)
    if audit.method in (GENETIC, DIFFERENTIAL):
        _judge_elitism(audit, runs[1].problem, rerun)


def _study(audit: Audit, rerun: Rerun, seeded: bool) -> int:
    """Return the size of the population, if its children can be traced to their parents."""
    low, high = SLOPE.box()

    def points(evaluations: int, seed: int) -> Array:
        distinct = {x.tobytes(): x for x in rerun(SLOPE, budget=evaluations, seed=seed).points}
        return (np.reshape(list(distinct.values()), (-1, GENES)) - low) / (high - low) - 0.5

    first, again, other = points(MOST, 1), points(FEWEST, 1), points(FEWEST, 2)
    if seeded and not np.array_equal(first[: len(again)], again):
        audit.fault("seed", None, UNSEEDED)
    if (size := _founders(first)) < FEWEST:
        return 0
    if seeded and np.array_equal(again, other):
        audit.fault("seed", None, FIXED_SEED)
    if _is_differential(first, size):
        audit.method, audit.variant["population"] = DIFFERENTIAL, str(size)
        return 0

    seeds = range(1, 1 + min(MOST_RUNS, ceil(2 * CHILDREN / size)))
    runs = [Z for seed in seeds if len(Z := points(GENERATIONS * size, seed)) >= size + size // 2]
    if not runs:
        return 0
    families = [Family(Z, size) for Z in runs]
    if np.mean([each.kin for each in families]) < 0.5:
        if np.mean([_alignment(Z[size : 2 * size]) for Z in runs]) > 1.5 / GENES:  # half-way, by (1)
            audit.method, audit.variant["crossover"] = GENETIC, "combines many parents, as AREX does"
        return 0
    if np.mean([len({*each.parents}) for each in families]) < 2:  # the search goes round one point
        return 0
    audit.variant["population"] = str(size)
    _judge_selection(audit, families, lambda: np.mean([_response(points(LONG * size, k), size) for k in (1, 2, 3)]))
    _judge_variation(audit, families)
    return size


def _is_kin(z: Array, others: Array, apart: float) -> bool:
    """Whether z has a tenth of its genes from one of the others, or is nearer than the nearest stranger would be."""
    near = apart * (1 - SCATTER * (np.sqrt(2 * np.log(len(others) + FEWEST)) + 0.5))
    return bool(np.abs(z - others).sum(axis=1).min() < near or np.mean(z == others, axis=1).max() > 0.1)


def _distance_apart(Z: Array) -> float:
    return float(np.median(np.abs(Z[:FEWEST, None] - Z[:FEWEST]).sum(axis=2)[np.triu_indices(FEWEST, 1)]))


def _founders(Z: Array) -> int:
    """How many points come before the first four of which three are children; 0 if there are none."""
    kin, apart = [], _distance_apart(Z) if len(Z) > FEWEST else 0
    for k in range(1, len(Z)):
        kin.append(_is_kin(Z[k], Z[:k], apart))
        if len(kin) >= 4 and kin[-4] and sum(kin[-4:]) >= 3:
            return k - 3
    return 0


def _is_differential(Z: Array, size: int) -> bool:
    """Whether nearly every child i copies genes from founder i, and from few others."""
    copies = (Z[size : 2 * size, None] == Z[:size]).any(axis=2)
    return len(copies) >= FEWEST and copies.diagonal().mean() > 0.9 > copies.sum(axis=1).mean() / 2


def _alignment(children: Array) -> float:
    """The mean of (1), among children that follow each other closely. Differences cancel a drift of their centre."""
    U = children[1::2] - children[:-1:2]
    U /= np.linalg.norm(U, axis=1, keepdims=True)
    return float(np.mean(np.concatenate([np.vecdot(U[lag:], U[:-lag]) ** 2 for lag in range(1, FEWEST)])))


class Family:
    """One run's founders, and their first children, whose parents can only be founders."""

    def __init__(self, Z: Array, size: int) -> None:
        self.old, children, apart = Z[:size], Z[size : size + size // 2], _distance_apart(Z)
        self.kin = np.mean([_is_kin(child, self.old, apart) for child in children])
        self.drift = Z[-size:].mean() - self.old.mean()

        brood = nearest(self.old, Z[size : 2 * size])  # a whole generation, in case its parents come in order of cost
        self.parents = brood[: len(children)]
        self.brood_ranks = ranks(height(self.old))[brood]
        self.parent_ranks = self.brood_ranks[: len(children)]

        same = children[:, None] == self.old
        self.second, self.main = np.sort(same.mean(axis=2))[:, -2:].T  # the shares of genes from two founders
        parents = self.old[self.parents, None]
        gaps, moves = _standard_logs(self.old - parents), _standard_logs(children[:, None] - parents)
        self.leaning = np.nan_to_num((gaps * moves).mean(axis=2)).max(axis=1)  # the correlation, for the best mate


def _standard_logs(changes: Array) -> Array:
    sizes = np.log(np.abs(changes) + 1e-6)
    return (sizes - sizes.mean(axis=2, keepdims=True)) / sizes.std(axis=2, keepdims=True)


def _pooled(families: list[Family], name: str) -> Array:
    return np.concatenate([getattr(each, name) for each in families])


def _response(Z: Array, size: int) -> float:
    """How far the population's mean has moved up the slope, in the founders' deviations."""
    return float((height(Z[-size:]).mean() - height(Z[:size]).mean()) / height(Z[:size]).std())


def _judge_selection(audit: Audit, families: list[Family], response: Callable[[], Any]) -> None:
    """Parents may be drawn blindly if the survivors are not. The `response` of a longer run shows that."""
    rank = _pooled(families, "parent_ranks")
    if z_score(rank) < -CLEAR:
        rivals = 1 / (rank.mean() + 0.5) - 1
        audit.variant["selection"] = f"parents come from as high up as in tournaments of {rivals:.1f}"
    elif z_score(_pooled(families, "brood_ranks")) > 2 * CLEAR:
        audit.fault("selection", None, REVERSED)
    elif (moved := response()) < -RESPONSE:
        audit.variant["selection"] = "acts on who survives, more than on who becomes a parent"
    else:
        audit.fault("selection", None, REVERSED if moved > RESPONSE else BLIND)


def _judge_variation(audit: Audit, families: list[Family]) -> None:
    audit.method, main = GENETIC, _pooled(families, "main")
    if np.mean(_pooled(families, "second") > 2 / GENES) > RARE:
        audit.variant["crossover"] = "exchanges genes between two parents"
    elif np.mean(main < INTACT) < RARE:
        audit.fault("crossover", None, NO_CROSSOVER)
    elif np.mean(main > 0) > 2 * RARE or np.median(_pooled(families, "leaning")) > BLEND:
        audit.variant["crossover"] = "blends genes"
    else:
        audit.method = "an evolutionary method that changes every gene of one parent"
    if audit.method == GENETIC and np.ptp(_pooled(families, "old"), axis=0).min() < SPAN:
        audit.fault("first population", None, HUDDLED)
    drifts = [each.drift for each in families]
    if len(drifts) > 4 and abs(np.mean(drifts)) > max(DRIFT, CLEAR * np.std(drifts) / len(drifts) ** 0.5):
        audit.fault("mutation", None, ONE_SIDED)


def _judge_mutation(audit: Audit, run: Run) -> None:
    """On a bowl, a population that mutates never comes to rest on the slope."""
    low, high = run.problem.box()
    Z = (np.array(run.points[-len(run.points) // 4 :]) - run.problem.answer) / (high - low)
    error = np.abs(np.median(Z, axis=0))
    if len(stuck := np.flatnonzero((np.ptp(Z, axis=0) < 1e-3 * error) & (error > 1e-4)) + 1):
        what = f"x{stuck[0]}" if len(stuck) == 1 else "the population"
        text = f"{what} comes to rest away from the minimum of a bowl: mutation does not move it"
        audit.fault("mutation", None, Variation("no-mutation", text))


def _is_beaten(run: Run, count: int) -> bool:
    """Whether one of the last points, which were at hand even without elitism, is clearly better than the result."""
    if run.x is None or not run.points:
        return False
    cost, least = run.problem.cost, run.problem.cost(run.problem.answer)
    return min(map(cost, run.points[-count:])) - least < (1 - REACHED) * (cost(run.x) - least) - INSIDE


def _judge_elitism(audit: Audit, problem: Known, rerun: Rerun) -> None:
    """In a lottery that one founder wins by a whisker, only elitism brings it back."""
    seen: list[Array] = []

    def lottery(x: Array) -> float:
        if len(seen) < 2:  # the second point wins, as a solver may return its first by mistake
            seen.append(x)
        return 1.0 if len(seen) == 2 and np.array_equal(x, seen[1]) else 1.001 + np.sin(1e6 * x.sum()) ** 2 / 100

    if (x := rerun(replace(problem, fun=lottery)).x) is None:
        return
    if np.allclose(x, seen[-1]):
        audit.variant["elitism"] = "the best point ever seen is returned"
    elif audit.method == DIFFERENTIAL:  # which replaces a point only by a better one
        audit.fault("result", None, NOT_THE_BEST._replace(explanation="the x returned is not the population's best"))
    else:
        audit.variant["elitism"] = "none: the best point may be lost"
        audit.convention("elitism", LOST._replace(explanation="the best individual is not always kept"))
