"""What explains a difference. A `Variation` alters the reference in one known way, as a convention or a mistake.

The simplest set of conventions under which every step fits is taken; failing that, such a set with one mistake.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from refimpl.audit.crosscheck.tolerance import (
    CLEAR_MISS,
    DECISIVE,
    DIFFERENCES,
    DOUBLE,
    GROSS,
    SINGLE,
    Compare,
    Comparison,
    Options,
)

ROUGH = 0.3  # a fit this close can still name the cause of a difference
LEAST_STEPS = 2  # one step cannot show what a method carries over to the next


class Variation(NamedTuple):
    """A convention or a mistake: its name, its description, and the options that make the reference follow it."""

    name: str
    explanation: str
    options: Options = {}


Choices = Sequence[Sequence[Variation]]  # lists of conventions that exclude each other

COARSE = Variation("low-precision", "single precision", {"noise": SINGLE})
INEXACT = Variation("low-precision", "an iterative solve or finite differences", {"noise": SINGLE})
DIFFERENCED = Variation("low-precision", "finite differences", {"noise": DIFFERENCES})
GAINS = [
    Variation("wrong-sign", "the step has the wrong sign: it goes up the gradient", {"sign": -1}),
    Variation("factor-2", "the step is too long by a factor of 2", {"gain": 2}),
    Variation("factor-2", "the step is too short by a factor of 2", {"gain": 0.5}),
]


class Attempt(NamedTuple):
    """How far one set of variations gets."""

    conventions: tuple[Variation, ...]
    mistake: Variation | None
    fits: dict[int, Comparison]
    failure: tuple[int, Comparison] | None

    @property
    def decisive(self) -> int:
        return sum(comparison.decisive for comparison in self.fits.values())

    @property
    def is_near(self) -> bool:
        """Whether it fails so narrowly that lower precision could bridge the difference."""
        if not self.failure:
            return False
        return self.failure[1].relative_error < ROUGH or bool(self.failure[1].excess.max() < CLEAR_MISS)

    @property
    def closeness(self) -> int:
        """The decade of the failure's relative error, where that is small enough to be a clue."""
        error = self.failure[1].relative_error if self.failure else 1.0
        return int(np.log10(error + 1e-300)) if error < DECISIVE else 0


def options_of(*variations: Variation | None) -> Options:
    return {"noise": DOUBLE} | {key: value for each in variations if each for key, value in each.options.items()}


def attempt(
    compare: Compare, rows: Sequence[int], conventions: tuple[Variation, ...], mistake: Variation | None = None
) -> Attempt:
    options = options_of(*conventions, mistake)
    fits: dict[int, Comparison] = {}
    for k in rows:
        if (comparison := compare(options, k)) is not None:
            if not comparison.fits:
                return Attempt(conventions, mistake, fits, (k, comparison))
            fits[k] = comparison
    return Attempt(conventions, mistake, fits, None)


def search(
    compare: Compare,
    rows: Sequence[int],
    choices: Choices,
    mistakes: Sequence[Variation],
    precision: Variation | None = None,
    differences: Sequence[Variation] = (),
    certain: bool = False,
) -> tuple[Attempt, Variation | None]:
    """The best attempt without a mistake and, if it fails, the mistake that explains the failure.

    What misses narrowly is tried again in the lower `precision`, and then with each of the `differences` as well.
    To be `certain`, a mistake must explain several steps: another method may resemble it in one.
    """
    tried: list[Attempt] = []
    for conventions, mistake in _candidates(tried, choices, mistakes, precision, differences):
        tried.append(this := attempt(compare, rows, conventions, mistake))
        if not this.failure and not mistake and (this.decisive or not conventions):
            return this, None
        if not this.failure and mistake and _explains(this, plain := attempt(compare, rows, conventions)):
            return plain, mistake

    # Nothing fits decisively. A coarse fit gets the benefit of the doubt, and else may still name the cause.
    failed = [each for each in tried if each.failure and not each.mistake]
    best = max(failed, key=lambda each: (each.decisive, -each.closeness))
    assert best.failure
    coarse = [each for each in tried if not each.failure and best.failure[0] in each.fits]
    for each in sorted(coarse, key=lambda each: bool(each.mistake)):
        if not each.mistake:
            return each, None
        if not certain and _explains(each, plain := attempt(compare, rows, each.conventions), ROUGH):
            return plain, each.mistake

    further = max(tried, key=lambda each: each.decisive)  # a second fault may follow the first
    leads = further.decisive >= best.decisive + (LEAST_STEPS if certain else 1)
    if leads and _explains(further, plain := attempt(compare, rows, further.conventions)):
        return plain, further.mistake
    return best, None if certain else _sets_in_late(compare, best, mistakes)


def _candidates(
    tried: list[Attempt],
    choices: Choices,
    mistakes: Sequence[Variation],
    precision: Variation | None,
    differences: Sequence[Variation],
) -> Iterator[tuple[tuple[Variation, ...], Variation | None]]:
    """Simplest first, with at most one convention from each list of choices. The caller adds each to `tried`."""
    picks = product(*([None, *each] for each in choices))
    sets = sorted((tuple(filter(None, picked)) for picked in picks), key=len)
    yield from ((conventions, None) for conventions in sets)
    lowered = [(*each.conventions, precision) for each in tried if precision and each.is_near]
    yield from ((conventions, None) for conventions in lowered)

    helpful: dict[Any, list[Variation]] = {}  # sets that fail alike need only the mistakes that helped the first
    for plain in tried[: len(sets)]:
        row, comparison = plain.failure or (-1, None)
        count, key = len(tried), comparison and (row, comparison.reference.tobytes())
        yield from ((plain.conventions, mistake) for mistake in helpful.get(key, mistakes))
        helped = [each.mistake for each in tried[count:] if not each.failure or each.failure[0] > row]
        helpful.setdefault(key, list(filter(None, helped)))

    near = [each for each in tried if each.mistake and each.is_near]
    yield from (((each, *conventions), None) for conventions in lowered for each in differences)
    yield from (((*each.conventions, precision), each.mistake) for each in near if precision)


def _sets_in_late(compare: Compare, best: Attempt, mistakes: Sequence[Variation]) -> Variation | None:
    """A mistake that explains the failing step alone. With a memory, it may have begun a step before it showed."""
    assert best.failure
    k, comparison = best.failure
    for onset, mistake in product((0, k - 1, max(k - 2, 0)), mistakes) if comparison.excess.max() > GROSS else ():
        late = mistake._replace(options={"onset": onset, "late": mistake.options}) if onset else mistake
        if attempt(compare, [k], best.conventions, late).decisive:
            return mistake
    return None


def _explains(mistaken: Attempt, plain: Attempt, share: float = DECISIVE) -> bool:
    """Whether the mistake mends a failure, in a comparison that resolves this share."""
    if not plain.failure:
        return False
    if options_of(*plain.conventions)["noise"] > DOUBLE and plain.failure[1].excess.max() < GROSS:
        return False
    return any(c.resolves(share) for k, c in mistaken.fits.items() if k >= plain.failure[0])
