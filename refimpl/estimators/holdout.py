"""Which of the training rows to set aside for early stopping."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from refimpl.numerics.checks import Indices, as_number
from refimpl.numerics.groups import number_labels, shuffled


def holdout(
    rows: int, fraction: float, rng: np.random.Generator, groups: ArrayLike | None = None
) -> tuple[Indices, Indices]:
    """The rows to train on and the rows to validate on, each in ascending order.

    Validation takes whole groups in random order, as many as come nearest to `fraction` of the rows. Without `groups`
    each row is a group. It takes at least one and never all, so it is empty only for a fraction of 0 or a single group.

    >>> training, validation = holdout(60, 0.15, np.random.default_rng(0))
    >>> len(training), len(validation)
    (51, 9)
    """
    if as_number(fraction, "validation_fraction", 0, 1) == 1:
        raise ValueError("validation_fraction must be below 1, or no row is left to train on")
    labels = np.arange(rows) if groups is None else number_labels(groups, rows)
    if fraction == 0:
        return np.arange(rows), np.arange(0)
    place = shuffled(labels, rng)  # of each row's group in the queue
    taken = np.cumsum(np.bincount(place))[:-1]
    count = 1 + np.argmin(np.abs(taken - fraction * rows)) if len(taken) else 0
    return np.flatnonzero(place >= count), np.flatnonzero(place < count)


def given_split(rows: int, split: Sequence[ArrayLike]) -> tuple[Indices, Indices]:
    """The same from the user's own two lists of row numbers."""
    parts = [np.ravel(part) for part in split]
    numbers = np.concatenate(parts) if len(parts) == 2 else np.empty(0)
    if not (len(numbers) and len(parts[0]) and np.isin(np.arange(rows), numbers).sum() == len(numbers)):
        raise ValueError(
            f"split must be (training, validation): row numbers from 0 to {rows - 1}, none twice, and some for training"
        )
    return np.sort(parts[0]).astype(np.intp), np.sort(parts[1]).astype(np.intp)
