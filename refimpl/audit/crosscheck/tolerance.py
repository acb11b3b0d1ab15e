"""How close their numbers must be to ours, given the digits that they printed.

Their program worked from numbers that printing has since rounded. So the reference is run on the printed inputs, and
on a few copies shaken by their rounding errors. The scatter of those results is what rounding can do at this very
point, whatever the conditioning:

    tolerance = MARGIN rms(result of a copy - result) + the rounding of their result + that of arithmetic         (1)

A fit is *decisive* only where (1) is small beside the value.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.linalg import norm

from refimpl.audit.trace.printed import Printed
from refimpl.numerics.checks import Array
from refimpl.numerics.differences import magnitudes

# A copy's errors are normal, and 1.7 times as wide as uniform rounding. By Student's t, an honest number then misses
# (1) less than twice in a million.
COPIES, MARGIN = 12, 5
FEW_COPIES, CLEAR_MISS = 2, 1000  # so few give (1) roughly, which is enough to see a miss by so many tolerances
GROSS = 10  # tolerances: a smaller miss in one step is too easily bridged by a wrong cause
DOUBLE, SINGLE = 1e-13, 1e-6  # the relative error granted to a whole computation, in each precision
DIFFERENCES = 2e-8  # the same where derivatives come from differences at their best step, the root of eps
DECISIVE = 0.02  # a decisive comparison would have seen an error of this share

Options = dict[str, Any]  # how the reference is to be run; `noise` is the relative error granted


class Comparison(NamedTuple):
    theirs: Array
    reference: Array
    tolerance: Array
    size: Array  # what the tolerance must be small beside: for an iterate, the step
    fitted: int = 0  # how many numbers the reference took from theirs
    start: Any = 0.0  # for an iterate, where the step began

    @property
    def relative_error(self) -> float:
        return float(norm(self.theirs - self.reference) / norm(self.reference - self.start))

    @property
    def clues(self) -> str:
        a, b = self.theirs - self.start, self.reference - self.start
        angle = np.degrees(2 * np.arctan2(norm(a / norm(a) - b / norm(b)), norm(a / norm(a) + b / norm(b))))
        turned = f"angle {angle:.2g} degrees, " if len(a) > 1 else ""
        return f"relative error {self.relative_error:.2g}, {turned}length ratio {norm(a) / norm(b):.4g}"

    @property
    def excess(self) -> Array:
        """Each difference, in tolerances."""
        return np.nan_to_num(np.abs(self.theirs - self.reference) / (self.tolerance + 1e-300), nan=np.inf)

    @property
    def fits(self) -> bool:
        return bool((np.abs(self.theirs - self.reference) <= self.tolerance).all())

    @property
    def decisive(self) -> bool:
        return self.resolves(DECISIVE)

    def resolves(self, share: float) -> bool:
        return bool(np.count_nonzero(self.tolerance < share * self.size) > self.fitted)


Compare = Callable[[Options, int], Comparison | None]


def shaken(numbers: Printed, noise: float) -> Array:
    """The values, and then their copies, along a new first axis."""
    return numbers.value + _draws(numbers.value.shape) * (numbers.error + noise * np.abs(numbers.value))


@lru_cache(8)
def _draws(shape: tuple[int, ...]) -> Array:
    draws = np.random.default_rng(0).standard_normal((1 + COPIES, *shape))
    draws[0] = 0
    return draws


def difference_error(f: Array, J: Array, x: Array, start: Array) -> Array:
    """What rounding leaves in J by forward differences, whose step is relative to x until that nearly vanishes."""
    terms = np.abs(f) + np.abs(J) @ np.abs(x)
    return DIFFERENCES * np.outer(terms, 1 / np.maximum(np.abs(x), magnitudes(start) / 100))


def looks_single(numbers: Printed) -> bool:
    """Whether single precision could hold these numbers."""
    return bool((np.abs(numbers.value - numbers.value.astype(np.float32)) <= numbers.error * 1.01).all())


def judged(theirs: Printed, results: Any, noise: float, slack: Any = 0.0, start: Any = 0.0) -> Comparison | None:
    """Compare by (1). `results` has the reference's result, then any copies'. None if the reference has no result."""
    results = np.reshape(results, (len(results), -1))
    reference, scatter = results[0], results[1:] - results[0]
    size = np.abs(reference - start)
    tolerance = MARGIN * np.sqrt((scatter * scatter).sum(axis=0) / max(len(scatter), 1)) + theirs.error.ravel() + slack
    tolerance += noise * (np.abs(reference) + (size if np.ndim(start) else size.max()))
    found = Comparison(theirs.value.ravel(), reference, tolerance, size, start=start)
    return found if np.isfinite(tolerance).all() else None


def along(theirs: Printed, starts: Array, directions: Array, noise: float) -> tuple[Comparison | None, float]:
    """The same for a step of any positive length along a direction, and that length. Both come with their copies."""
    ends = shaken(theirs, noise)[: len(starts)]
    weights = 1 / (np.abs(starts[0]) + np.abs(directions[0]).max() + 1e-300) ** 2
    lengths = np.abs(((ends - starts) * directions) @ weights) / ((directions * directions) @ weights)
    lengths = lengths if np.isfinite(theirs.value).all() else np.ones(len(ends))
    reached = starts + lengths[:, None] * directions
    found = judged(
        theirs, reached - np.nan_to_num(ends - ends[0]), noise, DOUBLE * np.abs(starts[0]).max(), start=starts[0]
    )
    return found and found._replace(size=found.size + np.abs(ends[0] - starts[0]) / 2, fitted=1), float(lengths[0])


class Cost(NamedTuple):
    """The cost at a printed point, and how far from it theirs may lie."""

    value: float
    doubt: float

    @classmethod
    def at(cls, x: Printed, cost: Callable[[Array], float], rounding: float = 10 * SINGLE) -> "Cost":
        """By (1), allowing for a program that compares costs in single precision."""
        costs = np.array([cost(copy) for copy in shaken(x, SINGLE / 10)])
        scatter = np.hypot.reduce(costs - costs[0]) / np.sqrt(COPIES)  # a huge cost has no square
        return cls(costs[0], MARGIN * scatter + rounding * abs(costs[0]))

    def change_to(self, after: "Cost") -> int:
        """1 if the cost clearly rises, -1 if it clearly falls, and else 0."""
        if not np.isfinite(after.value):
            return 1
        rise = after.value - self.value
        return int(np.sign(rise)) if abs(rise) > self.doubt + after.doubt else 0


class Replays:
    """For a method with a memory: `replay(options, X)` yields its step from each row of X. It runs only as needed."""

    def __init__(self, x: Printed, replay: Callable[[Options, Array], Iterator[Array]], least_noise: float = 0) -> None:
        self.x, self.replay, self.least_noise = x, replay, least_noise
        self.options: Options = {}

    def at(self, options: Options, k: int, copies: int = COPIES) -> tuple[Array, Array]:
        """Row k and the step from it, each with its copies."""
        if options != self.options:
            self.options = options
            self.X = shaken(self.x, max(options["noise"], self.least_noise))
            self.runs = [(self._run(dict(options), X), list[Array]()) for X in self.X]
        for run, steps in self.runs[: 1 + copies]:
            steps += islice(run, max(k + 1 - len(steps), 0))
        return self.X[: 1 + copies, k], np.array([steps[k] for _, steps in self.runs[: 1 + copies]])

    def _run(self, options: Options, X: Array) -> Iterator[Array]:
        """The options `late` join the others at row `onset`."""
        run = self.replay(options, X)
        yield from islice(run, options.get("onset", 0))
        options |= options.get("late", {})
        yield from run


def screened(compare: Callable[[Options, int, int], Comparison | None]) -> Compare:
    """Call `compare(options, k, copies)` with few copies first, and with all for a close call or the report."""

    def comparison(options: Options, k: int) -> Comparison | None:
        rough = compare(options, k, FEW_COPIES)
        if "reported" in options or (rough and 1 / GROSS < rough.excess.max() < CLEAR_MISS):
            return compare(options, k, COPIES)
        return rough

    return comparison
