"""The exercises on the genetic algorithm: selection, crossover, and the whole solver.

A tournament's result is random, so it is judged by how often each individual wins.
Of N individuals, let `worse` cost more than a given one. The best of s independent draws is that one with probability

    ((worse + 1)^s - worse^s) / N^s                                                                            (1)

and the best of s different individuals with probability C(worse, s - 1) / C(N, s).
"""

from math import comb
from typing import Any

import numpy as np
from numpy.random import Generator

from refimpl.lessons.exercises.exercise import Arguments, Exercise, Fault, Function, OnProblems
from refimpl.lessons.exercises.results import Shapes
from refimpl.lessons.exercises.starter import Starter
from refimpl.lessons.exercises.whole_solver import WholeSolver
from refimpl.numerics.checks import Array

DRAWS = 4000  # of a random result, for its distribution
DEVIATIONS = 6  # a right function strays this far less than once in a million checks

SELECTION = Starter(
    "genetic",
    "tournament(f, count, rng)",
    """Tournament selection, with which a genetic algorithm chooses its parents.

    Individual i has the cost f[i], and a lower cost is better. Each parent is
    the winner of a new tournament between two individuals, who are drawn at
    random from the whole population. You may allow an individual to meet
    itself, or not. Choose `count` parents.

    Arguments, for N >= 2 individuals
        f      (N,), in no order. All differ, and some may be negative
        count  a whole number, which may be far above N
        rng    a numpy.random.Generator, for your random numbers

    Return parents
        parents  (count,), each a place in f, counted from 0

    By hand: with f = [5, 1, 3], the pairs (0, 1), (2, 0) and (1, 2) give the
    parents 1, 2 and 1. Your pairs will differ. In the long run the three win
        1/9, 5/9 and 3/9 of the tournaments (0, 2/3 and 1/3 if none meets itself)""",
    {"f": "np.array([5.0, 1.0, 3.0])", "count": "18", "rng": "np.random.default_rng(0)"},
)

MISTAKES: dict[str, dict[str, Any]] = {  # as the arguments of `chances`
    "selection favours the costly, as if the cost were a fitness": {"key": np.negative},
    "selection takes no notice of the cost": {"size": 1},
    "the earlier place wins, as if f were sorted": {"key": lambda f: np.arange(len(f))},
    "the places are those in a sorted copy of f": {"key": np.sort},
    "the cost nearer to 0 wins, which fails for negative costs": {"key": np.abs},
    "the last individual is never drawn; check the end of the range": {"absent": [-1]},
    "the first individual is never drawn; check the start of the range": {"absent": [0]},
}


def chances(f: Array, distinct: bool, size: int = 2, key: Function = np.asarray, absent: Any = ()) -> Array:
    """Each individual's chance of winning a tournament, in which the least key(f) wins."""
    present = np.ones(len(f), dtype=bool)
    present[list(absent)] = False
    worse, N = np.sum(present & (key(f) > key(f)[:, None]), axis=1), present.sum()
    if distinct and size <= N:
        return present * np.array([comb(each, size - 1) for each in worse]) / comb(N, size)
    return present * (((worse + 1) / N) ** size - (worse / N) ** size)  # (1)


class Tournament(OnProblems):
    starter, sizes = SELECTION, [(7, DRAWS), (5, DRAWS + 1), (12, DRAWS), (3, DRAWS)]

    def draw(self, rng: Generator, N: int, count: int) -> tuple[Arguments, Shapes]:
        f = np.sort(rng.uniform(-9 * (N == 5), 9, N))
        f = np.insert(f[:-1][rng.permutation(N - 1)], N // 2, f[-1])  # an individual missed at either end must show
        return {"f": f, "count": count, "rng": rng}, {"parents": (count,)}

    def fault(self, arguments: Arguments, results: Arguments) -> Fault | None:
        f, count, parents = arguments["f"], arguments["count"], results["parents"]
        if not np.isin(parents, np.arange(len(f))).all():
            hint = "; these are counted from 1" * bool(np.isin(parents, np.arange(len(f)) + 1).all())
            hint = "; these are costs" if np.isin(parents, f).all() else hint
            raise ValueError(f"parents must be places in f, which are whole numbers from 0 to {len(f) - 1}{hint}")
        shares = np.bincount(parents.astype(int), minlength=len(f)) / count

        def fits(**rule: Any) -> bool:
            """The 3 draws are for a chance so small that its count is not normal."""
            both = (chances(f, distinct, **rule) for distinct in (False, True))
            return any(
                (np.abs(shares - p) <= DEVIATIONS * np.sqrt(p * (1 - p) / count) + 3 / count).all() for p in both
            )

        if fits():
            return None
        quantity = "parents, in how often each individual is chosen"
        if size := next((size for size in (3, 4, 5) if fits(size=size)), None):
            return Fault(quantity, conventions=[f"a tournament has {size} entrants, not 2"])
        if mistake := next((text for text, rule in MISTAKES.items() if fits(**rule)), None):
            return Fault(quantity, mistake)
        if shares.max() == 1:
            return Fault(quantity, "the same individual is chosen every time")
        if parents.max() == 1:
            return Fault(quantity, "these are places in a pair, 0 or 1, and not in the population")
        if shares @ f < f.mean() - DEVIATIONS * f.std() / np.sqrt(count):
            return Fault(quantity, conventions=["low costs are favoured by another rule than a tournament of two"])
        return Fault(quantity)


CROSSOVER = Starter(
    "genetic",
    "blend(a, b, rng)",
    """Blend crossover (BLX-0.5), which makes two children of each pair of parents.

    Row k of a and row k of b are a pair. For each gene of each pair, draw a new
    weight w, uniformly between -0.5 and 1.5. The first child's gene lies the
    share w of the way from a's to b's. The second child's lies the same share of
    the way from b's to a's. Do not clip: the solver keeps children within bounds.

    Arguments, for P pairs and n genes
        a, b  (P, n), one parent a row
        rng   a numpy.random.Generator, for your random numbers

    Return c, d
        c, d  (P, n), the first and the second children

    By hand: the genes a = 2 and b = 6, with w = 1.25, give c = 7 and d = 1.""",
    {"a": "np.array([[2.0, 0.0]])", "b": "np.array([[6.0, 1.0]])", "rng": "np.random.default_rng(0)"},
)


class Blend(OnProblems):
    """Judged by the weights that the children imply: their distribution, and that each gene has its own."""

    starter, sizes = CROSSOVER, [(DRAWS // 4, 4), (DRAWS // 2, 2), (DRAWS // 7, 7)]

    def draw(self, rng: Generator, pairs: int, n: int) -> tuple[Arguments, Shapes]:
        a = rng.uniform(-5, 5, (pairs, n))
        b = a + rng.uniform(1, 4, a.shape) * rng.choice([-1, 1], a.shape)
        return {"a": a, "b": b, "rng": rng}, {"c": a.shape, "d": a.shape}

    def fault(self, arguments: Arguments, results: Arguments) -> Fault | None:
        a, b, c, d = arguments["a"], arguments["b"], results["c"], results["d"]
        w = (c - a) / (b - a)
        if np.allclose(w, w[:, :1]) or np.allclose(w, w[:1]):
            return Fault("c", "one weight serves several genes or pairs, where each gene needs its own")
        distance = np.abs(np.sort(w, axis=None) - np.linspace(-0.5, 1.5, w.size)).max() / 2  # Kolmogorov's
        if distance > DEVIATIONS / 2 / np.sqrt(w.size):
            inside = "the children never lie beyond their parents" * bool(w.min() > -1e-9 and w.max() < 1 + 1e-9)
            return Fault(
                "c", inside, symptom=f"its weights run from {w.min():.1f} to {w.max():.1f}, or are not uniform"
            )
        if not np.allclose(c + d, a + b):
            return Fault("d", "the second child does not mirror the first, with the same weight")
        return None


SOLVER = Starter(
    "genetic",
    "evolve(fun, bounds, seed)",
    """The whole iteration: minimise fun within bounds by a genetic algorithm.

    The selection, crossover, mutation and replacement are yours to choose. About
    5,000 calls of fun are enough. Never call it outside the bounds. The checker
    poses several problems, and watches the points at which you call fun.

    Arguments, for n variables
        fun     a function from one individual, of shape (n,), to its cost
        bounds  a list of n pairs (low, high)
        seed    a whole number, for np.random.default_rng(seed)

    Return x
        x   (n,), the best individual that was found

    The example's cost is least at
        x = [1, 1]""",
    {"fun": "lambda x: np.sum((x - 1) ** 2)", "bounds": "[(-5, 5), (-5, 5)]", "seed": "0"},
)

SERIES: dict[str, Exercise] = {
    "ga": Tournament(),
    "ga-crossover": Blend(),
    "ga-solver": WholeSolver(SOLVER, "genetic", lambda evolve: lambda fun, bounds, seed=0: evolve(fun, bounds, seed)),
}
