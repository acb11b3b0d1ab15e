"""A user's cost, bounds, whole numbers and constraints, as the functions of rows that the genetic algorithm takes."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.random import Generator

from refimpl.algorithms.genetic import Arex, Classic, Generation, evolve
from refimpl.numerics.checks import EPS, Array, Mask, as_array, as_matrix, box_from_pairs
from refimpl.solvers.constraints import Constraints
from refimpl.solvers.domain import or_nan, real_or_nan

MAX_GENES = 20_000_000  # individuals times variables; a generation then takes about 1.5 GB
SAMPLE = 30  # random points, of which the third nearest to meeting a constraint shows its scale
EQUALITY_TOLERANCE = 1e-11  # as a share of that scale: some hundreds of times its rounding error
LOOSEST_EQUALITY = 1e-6  # in the constraint's own units, as SLSQP's default; very wide bounds inflate the scale
REPAIR_STEPS = 8  # enough for Broyden's method to gain 11 digits from a fair start


class Problem:
    """`low` and `high` bound the genes. A whole number's gene is real, and is rounded whenever it is used."""

    def __init__(
        self,
        fun: Callable[..., Any],
        args: tuple,
        vectorized: bool,
        bounds: Any,
        integrality: Any,
        constraints: Any,
        rng: Generator,
    ) -> None:
        if not callable(fun):
            raise ValueError(f"fun must be a function, not {fun!r}")
        self.fun, self.args, self.vectorized, self.rng = fun, args, vectorized, rng
        low, high = box_from_pairs(bounds)
        if low.size == 0 or not np.all(np.maximum(-low, high) < 1e300):
            raise ValueError(
                "bounds must give each variable a finite low and high: the population is drawn between them"
            )
        self.n, self.whole = low.size, _as_integrality(integrality, low.size)
        self.has_whole = bool(self.whole.any())
        self.least = np.where(self.whole, np.ceil(low), low)
        self.most = np.where(self.whole, np.floor(high), high)
        if (empty := np.flatnonzero(self.least > self.most)).size:
            raise ValueError(f"the bounds of variable {empty[0]} hold no whole number")
        self.low, self.high = self.least - self.whole / 2, self.most + self.whole / 2  # each whole number as likely
        self.ranges = np.where(self.whole, 0, high - low)  # of the real variables
        self.constraints = self._read(constraints) if constraints else None

    def evolve(self, population: Array, scheme: Classic | Arex, generations: int) -> Iterator[Generation]:
        """The algorithm, on this problem."""
        violation = self.violation if self.constraints else None
        repair = self.repair if self.constraints and self.constraints.equalities else None
        population = repair(population) if repair else population
        return evolve(self.cost, population, scheme, generations, self.rng, violation, repair)

    def population(self, size: int, initial: Any = None) -> Array:
        """The individuals given, and enough random ones to make `size`."""
        if size * self.n > MAX_GENES:
            raise ValueError(f"population times variables is {size * self.n:,}, but the limit is {MAX_GENES:,}")
        given = np.empty((0, self.n)) if initial is None else as_matrix(np.atleast_2d(initial), "initial")
        if given.shape[1] != self.n:
            raise ValueError(f"initial has {given.shape[1]} columns, but there are {self.n} variables")
        drawn = self.rng.uniform(self.low, self.high, (max(size - len(given), 0), self.n))
        return np.vstack([given, drawn]).clip(self.low, self.high)

    def points(self, genes: Array) -> Array:
        """What the genes stand for, in a new array: the user's functions may write to their argument."""
        if not self.has_whole:
            return genes.copy()
        return np.where(self.whole, genes.round().clip(self.least, self.most) + 0.0, genes)

    def cost(self, genes: Array) -> Array:
        """Infinite where `fun` is undefined."""
        X = self.points(genes)
        if self.vectorized:
            values = or_nan(self.fun, (), X, *self.args)
            if len(X) > 1 and np.ndim(values) == 0 and values != values:  # one row spoilt the call for all
                return np.concatenate([self.cost(row[None]) for row in genes])
        else:
            values = [or_nan(self.fun, (), x, *self.args) for x in X]
        try:
            costs = real_or_nan(np.asarray(values))
        except ValueError:  # of several shapes, as a NaN among arrays of one number
            costs = real_or_nan(np.concatenate([np.ravel(value) for value in values]))
        if costs.size != len(X) or costs.dtype.kind not in "fiub":
            hint = "; vectorized=True passes one individual a row, where SciPy passes columns" * self.vectorized
            raise ValueError(
                f"fun must return one real number for each individual, but {len(X)} of them gave {costs.dtype} values "
                f"of shape {costs.shape}{hint}"
            )
        return np.fmin(costs.ravel(), np.inf, dtype=float)  # NaN becomes infinity

    def _read(self, given: Any) -> Constraints | None:
        """The constraints, sized at a point where they are defined, and each one's scale and tolerance."""
        sample = self.points(self.population(SAMPLE))
        attempts = (or_nan(Constraints, (), given, x) for x in sample)
        rows = next((found for found in attempts if isinstance(found, Constraints)), None)
        if rows is None:
            rows = Constraints(given, sample[0])  # which raises the user's own error
        with np.errstate(all="ignore"):
            sizes = np.abs([rows.values(x) for x in sample])
        scale = np.sort(np.where(sizes > 0, sizes, np.inf), axis=0)[SAMPLE // 10 - 1]
        self.scale = np.where(np.isfinite(scale), scale, 1.0)
        self.tolerance = np.minimum(EQUALITY_TOLERANCE, LOOSEST_EQUALITY / self.scale[: rows.equalities])
        return rows if len(rows) else None

    def _rows(self, genes: Array) -> Array:
        """Individuals by constraints, each in its own scale."""
        assert self.constraints
        return np.array([self.constraints.values(x) for x in self.points(genes)]) / self.scale

    def violation(self, genes: Array) -> Array:
        """The sum of the amounts by which the constraints fail. It is infinite where one is undefined."""
        c, equalities = self._rows(genes), len(self.tolerance)
        c[:, :equalities] = self.tolerance - np.abs(c[:, :equalities])
        return np.fmin(np.maximum(-c, 0).sum(axis=1), np.inf)

    def repair(self, genes: Array) -> Array:
        """Move each individual's real genes towards h(x) = 0, by the shortest quasi-Newton steps.

        Chance never meets an equality, and Deb's rule alone gathers the population at the first point that does. This
        is gradient-based repair (Chootinan and Chen 2006). Our departure, which saves n evaluations a step: all start
        from one Jacobian, taken at their mean, and each updates its own copy by Broyden's formula.
        """
        X, equalities, unit = genes.copy(), len(self.tolerance), np.where(self.ranges > 0, self.ranges, np.inf)
        mean = X.mean(axis=0).clip(self.low, self.high)
        moves = EPS**0.5 * np.where(mean < (self.low + self.high) / 2, 1, -1)
        h = self._rows(np.vstack([mean, mean + np.diag(moves * self.ranges), X]))[:, :equalities]
        J = np.tile((h[1 : self.n + 1] - h[0]).T / moves, (len(X), 1, 1))  # per unit of each range
        h, rows = h[self.n + 1 :], np.arange(len(X))
        for _ in range(REPAIR_STEPS):
            rows = rows[(np.abs(h[rows]) > self.tolerance).any(axis=1) & np.isfinite(J[rows]).all(axis=(1, 2))]
            if not rows.size:
                break
            free = (X[rows] > self.low) & (X[rows] < self.high)
            step = -np.vecdot(np.linalg.pinv(J[rows] * free[:, None]), np.nan_to_num(h[rows])[:, None])
            moved = (X[rows] + np.nan_to_num(step * self.ranges)).clip(self.low, self.high)
            step, new_h = (moved - X[rows]) / unit, self._rows(moved)[:, :equalities]
            surprise = new_h - h[rows] - np.vecdot(J[rows], step[:, None])
            J[rows] += surprise[:, :, None] * (step / np.vecdot(step, step)[:, None])[:, None]
            nearer = np.abs(new_h).sum(axis=1) < np.abs(h[rows]).sum(axis=1)
            rows = rows[nearer]
            X[rows], h[rows] = moved[nearer], new_h[nearer]
        return X


def _as_integrality(integrality: Any, n: int) -> Mask:
    flags = as_array(False if integrality is None else integrality, "integrality")
    if flags.shape not in ((), (1,), (n,)) or not np.all((flags == 0) | (flags == 1)):
        raise ValueError(f"integrality must be True or False, for each of the {n} variables or for all at once")
    return np.full(n, flags, dtype=bool)
