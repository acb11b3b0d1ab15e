"""Rows that belong together: how they are numbered, joined and dealt into folds."""

import numpy as np
from numpy.typing import ArrayLike

from refimpl.numerics.checks import Array, Indices

PROBED_ROWS = 600  # enough to show which column varies within a series
FEWEST_SERIES, LONGEST_SERIES = 10, 10  # fewer or longer series are the levels of a factor; by judgement


def number_labels(labels: ArrayLike, rows: int, name: str = "groups") -> Indices:
    """A user's labels, one a row, as numbers from 0. A mixture of words, numbers and None is compared as text.

    >>> number_labels(["B", "A", None, "B"], 4).tolist()
    [1, 0, 2, 1]
    """
    given = np.asarray(labels)
    if given.shape != (rows,):
        raise ValueError(f"{name} must have one label for each of the {rows} rows, but has shape {given.shape}")
    return np.unique(given.astype(str) if given.dtype == object else given, return_inverse=True)[1]


def number_rows(X: Array) -> Indices:
    """Equal rows get equal numbers, from 0, in sorted order. NaN equals NaN.

    >>> number_rows(np.array([[300, 160], [250, 170], [300, 160]])).tolist()
    [1, 0, 1]
    """
    labels = np.zeros(len(X), dtype=np.intp)
    for x in X.T:
        labels = np.unique(labels * len(X) + np.unique(x, return_inverse=True)[1], return_inverse=True)[1]
        if labels.max(initial=-1) + 1 == len(X):  # all rows differ already
            break
    return labels


def repeats(X: Array) -> Indices:
    """Groups for an array that comes with none: rows that differ in one column at most, as a mix does at several ages.

    The column is the one that joins the most rows. If that leaves only a few long series, equal rows alone are grouped.
    A table with headers needs no such guess: its roles say which columns make a mix.

    >>> repeats(np.array([[mix, age] for mix in range(100, 120) for age in (7, 28)]))[:6].tolist()
    [0, 0, 1, 1, 2, 2]
    """
    head = np.column_stack([np.unique(x, return_inverse=True)[1] for x in X[:PROBED_ROWS].T])
    keys = head * np.random.default_rng(0).integers(2**40, size=head.shape[1])  # equal sums are equal rows
    series = np.array([len(np.unique(rest)) for rest in keys.sum(axis=1) - keys.T])
    short = np.flatnonzero(series >= max(FEWEST_SERIES, len(head) / LONGEST_SERIES))
    return number_rows(np.delete(X, short[series[short].argmin()], axis=1) if len(short) else X)


def connect(n: int, i: Indices, j: Indices) -> Indices:
    """Number n points from 0, so that those which the links from i to j connect share a number."""
    labels = np.arange(n)
    while (labels[i] != labels[j]).any():
        lowest = np.minimum(labels[i], labels[j])
        np.minimum.at(labels, np.concatenate([labels[i], labels[j]]), np.tile(lowest, 2))
        while (labels[labels] != labels).any():
            labels = labels[labels]
    return np.unique(labels, return_inverse=True)[1]


def join(first: Indices, second: Indices) -> Indices:
    """Number the rows so that those which share a label in either numbering share one."""
    offset = first.max() + 1
    return np.unique(connect(offset + second.max() + 1, first, offset + second)[first], return_inverse=True)[1]


def spreads(x: Array, groups: Indices) -> Array:
    """For each group, numbered from 0, its largest value less its smallest. Gaps are passed over."""
    low, high = np.full((2, groups.max() + 1), np.nan)
    np.fmin.at(low, groups, x)
    np.fmax.at(high, groups, x)
    return np.nan_to_num(high - low)


def shuffled(groups: Indices, rng: np.random.Generator) -> Indices:
    """Each row's place in a queue of the groups, numbered from 0, in random order."""
    return rng.permutation(groups.max() + 1)[groups]


def places(ordered: Indices) -> Indices:
    """For sorted labels, each row's place in its own group.

    >>> places(np.array([0, 0, 0, 1, 4, 4])).tolist()
    [0, 1, 2, 0, 0, 1]
    """
    return np.arange(len(ordered)) - np.searchsorted(ordered, ordered)


def sample(groups: Indices, most: int, most_of_each: int, rng: np.random.Generator) -> Indices:
    """At most so many rows, group after group in random order, and at most so many of each group."""
    rows = rng.permutation(len(groups))
    queue = shuffled(groups, rng)[rows]
    order = np.argsort(queue, kind="stable")
    return rows[order][places(queue[order]) < most_of_each][:most]


def deal(groups: Indices, folds: int, rng: np.random.Generator) -> Indices:
    """Each row's fold. The groups, numbered from 0, go in random order, each to the fold with the fewest rows so far.

    >>> np.bincount(deal(np.repeat(range(6), 2), 3, np.random.default_rng(0))).tolist()
    [4, 4, 4]
    """
    sizes = np.bincount(groups).tolist()
    fold_of, filled = np.empty(len(sizes), dtype=np.intp), [0] * folds
    for group in rng.permutation(len(sizes)).tolist():
        fold_of[group] = emptiest = filled.index(min(filled))
        filled[emptiest] += sizes[group]
    return fold_of[groups]
