"""Which rows are one mix, where no header says: the way in which the columns repeat shows it, in any language.

A mix that is tested several times repeats all its ingredients together, while ages and readings change. In another
field the same holds of a patient's visits, or a hull's speeds. The thresholds are ours, by judgement.
"""

from collections.abc import Sequence
from math import prod

import numpy as np

from refimpl.numerics.checks import Indices
from refimpl.numerics.groups import number_rows

FEW_LEVELS = 7  # a factor is planned at no more levels than this; names and measurements have more
MOST_ROWS = 24  # of one mix: six specimens at each of four ages
TOGETHER = 0.5  # Cohen's κ from which two columns repeat together
COMPANIONS = 2  # that must repeat with a column, before it shows a recipe
TRIED = 10  # columns, the finest first, for which companions are sought


def as_recipes(columns: Sequence[Indices]) -> Indices | None:
    """Number the rows by these columns, or None if they are too few to tell mixes apart."""
    if not columns:
        return None
    recipes = number_rows(np.column_stack(columns))
    return recipes if recipes.max() >= FEW_LEVELS and np.median(np.bincount(recipes)) <= MOST_ROWS else None


def factorial(columns: Sequence[Indices]) -> Indices | None:
    """Each row's treatment, if the columns with few levels occur in all combinations more evenly than by chance."""
    factors = [x for x in columns if 0 < x.max() < FEW_LEVELS]
    treatments = prod(int(x.max()) + 1 for x in factors)
    if len(factors) < 2 or treatments > 2 * len(factors[0]):
        return None
    counts = np.bincount(number_rows(np.column_stack(factors)), minlength=treatments)
    return as_recipes(factors) if counts.var() < counts.mean() / 4 else None  # by chance the two are equal


def repeated(columns: Sequence[Indices]) -> Indices | None:
    """Each row's recipe, by the largest set of columns that repeat together."""
    leaders = sorted((x for x in columns if FEW_LEVELS <= x.max() < len(x) / 1.5), key=lambda x: -x.max())[:TRIED]
    sets = []
    for leader in leaders:
        together = [x for x in columns if _kappa(leader, x) > TOGETHER]
        if sum(not _restates(leader, x) for x in together) >= COMPANIONS:
            sets.append(together)
    return as_recipes(max(sets, key=len, default=[]))


def _kappa(leader: Indices, x: Indices) -> float:
    """How often two rows that agree in the leader agree in x too: 0 as by chance, and 1 always."""
    chance = _pairs(np.bincount(x)) / _pairs(np.array([len(x)]))
    agreeing = _pairs(np.unique(leader * len(x) + x, return_counts=True)[1]) / _pairs(np.bincount(leader))
    return (agreeing - chance) / (1 - chance) if chance < 1 else 0


def _restates(leader: Indices, x: Indices) -> bool:
    """Whether x turns at most once as the leader rises. So do the leader's square, its classes, and a flag for one."""
    steps = np.sign(np.diff(np.bincount(leader, x) / np.bincount(leader)))
    return int(np.count_nonzero(np.diff(steps[steps != 0]))) < 2


def _pairs(sizes: Indices) -> int:
    """How many pairs of rows lie within groups of these sizes."""
    return int(sizes @ (sizes - 1)) // 2
