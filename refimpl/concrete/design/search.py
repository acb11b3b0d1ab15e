"""The search for a mix: the genetic algorithm explores, and SQP finishes from its answer and from good tested mixes.

No step has a unit. A variable z runs from 1 to 2 over its input's bounds, and the objective f and each limit's slack c
are measured in standard deviations of their values over the tested mixes. One more gene picks a tested combination of
the free categories, which SQP leaves as it is. The genetic algorithm minimises

    f + ρ Σ violation                                                                                          (1)

The mixes near enough to a tested one form many overlapping balls, and a model ripples, so there are many local minima.
SQP starts first from the tested mixes that do best by (1). What improved one tested mix tends to improve another, so
later rounds shift them all as the best results were shifted, and rank them again.

Over ripples, SQP can magnify an error fourfold in each iteration, so the last bits would decide which minimum it finds,
and kilograms would give another mix than tonnes. So it explores on rounded values and slopes, which are the same in any
unit. Only the best results are polished on exact ones.

A multiplier λ of the winner gives the shadow price

    d cost / d level = sense λ (scale of the cost) / (scale of the limit)                                       (2)
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from refimpl.algorithms.sqp import SqpStep
from refimpl.concrete.design.limits import Limit
from refimpl.concrete.design.problem import Problem
from refimpl.evaluation.domain import SAMPLED_ANCHORS
from refimpl.numerics.checks import Array
from refimpl.numerics.program import Multipliers
from refimpl.numerics.steps import Status
from refimpl.solvers.genetic import genetic
from refimpl.solvers.program import UserProgram
from refimpl.solvers.sqp_safeguards import safeguarded_steps
from refimpl.solvers.steps import budget, finish

# These are ours, by trial. Of six designs on the example tables, one costs up to 0.7 % more with a single ρ, without
# the later rounds' shifts, or with starts that may lie together. Without SETTLED they take 45 % longer.
POPULATION, GENERATIONS = 80, 60  # a tenth of a design's time
PENALTIES = (10.0, 1.0, 3.0)  # ρ. Multipliers are near 1 on this scale; the genetic algorithm takes the first
ROUNDS = 3  # of SQP's starts
LEADERS = 3  # the best results so far, which guide the next round and are polished in the end
APART = 0.2  # the least distance in z between two starts: about a ball's radius
CURVATURE = 20.0  # SQP's first Hessian: with slopes near 4, the first step is that long too
SETTLED = 3e-4  # a step in z this short ends a rough run, whose slopes have three decimals
FINISHED = 8  # the most results that are polished, if the leaders fail
ITERATIONS = 60  # of one SQP run; most take about 15

STEP = 1e-5  # of central differences: about the cube root of the rounding error
INSIDE = 1e-8  # SQP aims this share of a level inside it, so that rounding leaves the limit met
MET = 1e-9  # the violation that is put down to rounding
UNDEFINED = 1e6  # the violation of a ratio to nothing


@dataclass(frozen=True, eq=False)
class Found:
    x: Array  # the mix
    genes: Array
    objective: float
    violation: float
    broken: list[Limit]
    status: Status | None
    prices: dict[Limit, float]  # (2), for each limit that binds
    bound_prices: dict[tuple[int, int], float]  # the same by input and sense

    @property
    def converged(self) -> bool:
        return self.status is Status.CONVERGED


def _until_settled(steps: Iterator[SqpStep]) -> Iterator[SqpStep]:
    """End a rough run near its minimum, or where it is stuck."""
    for step in steps:
        yield step
        if np.abs(step.direction).max() < SETTLED or step.move in ("restart", "restoration"):
            return


class Search:
    """The cheapest mix under these limits or, given a `goal`, the one that gives that limit the most slack."""

    def __init__(self, problem: Problem, limits: Sequence[Limit], goal: Limit | None = None) -> None:
        self.problem, self.limits, self.goal = problem, limits, goal
        self.numbers = problem.free_numbers
        self.labels = [j for j in problem.free if problem.inputs[j].categories]
        self.combinations = np.unique(problem.tested[:, self.labels], axis=0)
        self.typical = np.nanmedian(problem.tested[:, self.numbers], axis=0)
        self.base = problem.base_mix()
        self.low, self.high = problem.low[self.numbers], problem.high[self.numbers]
        self.equal = np.array([not limit.sense for limit in limits], dtype=bool)
        self.scales = np.array([self._scale(goal), *map(self._scale, limits)])
        self.inside = INSIDE * np.array([abs(limit.sense * limit.level) for limit in limits]) / self.scales[1:]

    def mixes(self, genes: Array) -> Array:
        X, share = np.tile(self.base, (len(genes), 1)), genes[:, :-1] - 1
        X[:, self.numbers] = ((1 - share) * self.low + share * self.high).clip(self.low, self.high)
        X[:, self.labels] = self.combinations[genes[:, -1].round().astype(int)]
        return X

    def genes(self, X: Array) -> Array:
        """Of these mixes, with their gaps filled and moved into the bounds."""
        amounts, index = X[:, self.numbers], {tuple(row): k for k, row in enumerate(self.combinations.tolist())}
        Z = 1 + (np.where(np.isnan(amounts), self.typical, amounts) - self.low) / (self.high - self.low)
        return np.column_stack([Z.clip(1, 2).round(6), [index[tuple(row)] for row in X[:, self.labels].tolist()]])

    def measure(self, genes: Array) -> Array:
        """One row for each mix: f, then each c."""
        V = self.problem.values(self.mixes(genes))
        f = -self.goal.slack(V[self.goal.sense]) if self.goal else self.problem.cost(V[0])
        return np.column_stack([f, *(limit.slack(V[limit.sense]) for limit in self.limits)]) / self.scales

    def violations(self, measured: Array) -> Array:
        c = measured[:, 1:]
        return np.fmin(np.where(self.equal, np.abs(c), np.maximum(-c, 0)), UNDEFINED)

    def merit(self, measured: Array, penalty: float = PENALTIES[0]) -> Array:
        return measured[:, 0] + penalty * self.violations(measured).sum(axis=1)  # (1)

    def run(self, seed: int, starts: int, hints: Sequence[Array] = ()) -> Found:
        """The best point: one that meets the limits before one that does not, and then one that SQP could verify."""
        tested = np.unique(self.genes(self.problem.anchors), axis=0)
        evolved = genetic(
            lambda genes: self.merit(self.measure(genes)).round(6),  # so that rounding decides no tournament
            [(1, 2)] * len(self.numbers) + [(-0.49, len(self.combinations) - 0.51)],
            population=POPULATION,
            generations=GENERATIONS,
            initial=tested,
            crossover="mixed",
            vectorized=True,
            seed=seed,
        )
        tried = [evolved.x]
        explored = self._explore(tried, [])
        for k in range(ROUNDS):
            pool = np.vstack([self._moved_like(tested, leader) for leader in explored[:LEADERS]]) if k else tested
            fresh = self._promising(pool, tried, starts // ROUNDS)
            tried += fresh
            explored = self._explore(fresh, explored)
        found = [self._sqp(self.genes(x[None])[0]) for x in hints]
        for k, each in enumerate(explored[:FINISHED]):
            if k < LEADERS or not any(done.converged and not done.broken for done in found):
                found.append(self._sqp(each.genes))
        return min(found, key=self._rank)

    def _explore(self, starts: list[Array], earlier: list[Found]) -> list[Found]:
        """Rough results, the best by (1) first, and each minimum once."""
        found = [*earlier, *(self._sqp(genes, rough=True) for genes in starts)]
        found.sort(key=lambda each: round(each.objective + PENALTIES[0] * each.violation, 6))
        Z = np.array([each.genes for each in found])
        return [each for k, each in enumerate(found) if (np.abs(Z[:k] - Z[k]).max(axis=1) > 0.1 * APART).all()]

    def _promising(self, pool: Array, tried: list[Array], count: int) -> list[Array]:
        """The best by (1), for each ρ in turn, that are apart from each other and from the starts already tried."""
        measured, fresh = self.measure(pool), list[Array]()
        rankings = [np.argsort(self.merit(measured, rho).round(6), kind="stable") for rho in PENALTIES]
        for genes in pool[np.ravel(rankings, "F")]:
            if len(fresh) == count:
                break
            if np.linalg.norm(np.array([*tried, *fresh]) - genes, axis=1).min() > APART:
                fresh.append(genes)
        return fresh

    def _moved_like(self, tested: Array, leader: Found) -> Array:
        """Each tested mix, changed as the leader differs from the one nearest to it."""
        row = self.problem.neighbours[self.problem.distances(leader.x).round(9).argmin()]
        nearest = self.genes(self.problem.tested[[row]])
        return np.column_stack([(tested + (leader.genes - nearest).round(2))[:, :-1].clip(1, 2), tested[:, -1]])

    def _sqp(self, start: Array, rough: bool = False) -> Found:
        """SQP from these genes. A model predicts a batch almost as fast as one row, so differences come along."""
        n, aim = len(self.numbers), np.r_[0, self.inside]
        moves = STEP * np.vstack([np.zeros(n), np.eye(n), -np.eye(n)])

        @lru_cache(1)
        def at(*z: float) -> tuple[Array, Array]:
            """f and each c, and their slopes."""
            Z = (z + moves).clip(1, 2)
            measured = self.measure(np.column_stack([Z, np.full(len(Z), start[-1])]))
            up, down = slice(1, n + 1), slice(n + 1, None)
            values, slopes = measured[0] - aim, (measured[up] - measured[down]).T / (Z[up] - Z[down]).diagonal()
            return (values.round(5), slopes.round(3)) if rough else (values, slopes)

        constraints = [
            {"type": kind, "fun": lambda z, i=rows: at(*z)[0][i], "jac": lambda z, i=rows: at(*z)[1][i]}
            for kind, rows in (("eq", 1 + np.flatnonzero(self.equal)), ("ineq", 1 + np.flatnonzero(~self.equal)))
        ]
        program = UserProgram(lambda z: at(*z)[0][0], start[:-1], lambda z: at(*z)[1][0], [(1, 2)], constraints)
        steps = budget(safeguarded_steps(program, hessian=CURVATURE * np.eye(n)), ITERATIONS)
        last, _ = finish(_until_settled(steps) if rough else steps)
        z = np.where(np.abs(last.x - last.x.round()) < 1e-12, last.x.round(), last.x)  # on a bound, exactly
        return self._found(np.r_[z, start[-1]], last.status, last.multipliers)

    def _found(self, genes: Array, status: Status | None, multipliers: Multipliers) -> Found:
        measured, lam = self.measure(genes[None]), np.zeros(len(self.limits))
        lam[self.equal], lam[~self.equal] = multipliers.equality, multipliers.inequality
        rates = zip(self.limits, lam * self.scales[0] / self.scales[1:], strict=True)
        prices = {limit: float((limit.sense or 1) * rate) for limit, rate in rates if rate or not limit.sense}  # (2)
        bound_prices = {
            (j, sense): float(sense * rate)
            for sense, held in ((1, multipliers.lower), (-1, multipliers.upper))
            for j, rate in zip(self.numbers, held * self.scales[0] / (self.high - self.low), strict=True)
            if rate
        }
        x, violations = self.mixes(genes[None])[0], self.violations(measured)[0]
        broken = [limit for limit, by in zip(self.limits, violations, strict=True) if by > MET]
        return Found(x, genes, measured[0, 0], violations.sum(), broken, status, prices, bound_prices)

    def _rank(self, found: Found) -> tuple[float, bool, float]:
        """A value that can be reached needs no proof of being a minimum. Of equal minima, the first found wins."""
        return (
            found.violation if found.broken else 0.0,
            not (found.converged or self.goal is not self.problem.goal),
            round(found.objective, 6),
        )

    def _scale(self, limit: Limit | None) -> float:
        """Of a limit, or of the cost. Columns are shuffled apart, or a total that never varies would have none."""
        V = self.problem.tested[:: 1 + len(self.problem.tested) // SAMPLED_ANCHORS]
        V = np.random.default_rng(0).permuted(V, axis=0)
        values = limit.slack(V) if limit else self.problem.cost(V)
        values = values[np.isfinite(values)]
        return float(values.std()) if len(values) and np.ptp(values) > 0 else 1.0
