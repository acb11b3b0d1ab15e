"""The front end: it sorts the points at which a program evaluated a function into probes, trials and iterates.

A *probe* serves a finite difference. It differs from its *owner* in one coordinate, and comes in a sweep over all the
coordinates. Every other point is a *trial*. A trial that the program goes on from is an *iterate*. That shows in the
derivative being taken there, or in the next trial leaving the line of the last ones.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from refimpl.audit.trace.printed import Printed
from refimpl.numerics.checks import EPS, Array

ROUNDING = 8 * EPS  # what (x + h) - h may leave of x
MOST_TRIALS = 40  # of a log that are replayed; a method has shown itself by then
OWNERS = 4  # the latest trials, one of which a sweep belongs to; Marquardt's own rule looks at two before it chooses
STENCIL = 4  # the most probes that a difference formula has in one coordinate, and its widest over its narrowest
LEGIBLE = 10  # errors of printing that a probe must move, to be told from them
SMALL = 0.02  # of max(|x|, 1): no direct search explores with shorter moves, and no difference takes longer ones


class Ray(NamedTuple):
    """One line search. Its rows count among the trials."""

    base: int
    rows: list[int]
    lengths: list[float]  # as multiples of the first


@dataclass(frozen=True, eq=False)
class Points:
    """A sorted log. Everything but `rows` counts the trials alone, from the start as 0."""

    x: Printed  # the trials
    rows: list[int]  # of each in the log
    probes: dict[int, Array]  # by owner: the probes' offsets from it, one a row
    bases: list[int]  # for each trial, the last one before it at which a derivative was taken
    differentiated: set[int]

    def bias(self, k: int, fun: Callable[[Array], Any], jac: Callable[[Array], Array]) -> Array:
        """Their Jacobian at a trial, less the true one. Theirs is the slope of the polynomial through its probes."""
        x, r = self.x.value[k], np.atleast_1d(fun(self.x.value[k]))
        J = np.full((len(r), len(x)), np.nan)
        for j, offsets in enumerate(self.probes[k].T):
            h = np.array(list(dict.fromkeys(offsets[offsets != 0]))[:STENCIL])
            if len(h) and np.abs(h).min() > LEGIBLE * self.x.error[k, j]:
                rises = [fun(x + step * (np.arange(len(x)) == j)) - r for step in h]
                J[:, j] = np.linalg.lstsq((h / h[0])[:, None] ** np.arange(1, len(h) + 1), rises)[0][0] / h[0]
        return np.nan_to_num(J - jac(x), posinf=0, neginf=0)

    def differences(self) -> str:
        """The formula and the step of the first sweep, in words."""
        k, offsets = next(iter(self.probes.items()))
        side = "central" if ((offsets.min(axis=0) < 0) & (offsets.max(axis=0) > 0)).all() else "one-sided"
        h = np.abs(offsets).max(axis=0)
        if not (h > LEGIBLE * self.x.error[k]).all():
            return f"{side}, with a step too short for the digits printed"
        steps = {unit: h / size(self.x.value[k]) for unit, size in STEP_UNITS.items()}
        unit = min(steps, key=lambda unit: np.nan_to_num(np.ptp(np.log(steps[unit])), nan=np.inf))
        return f"{side}, with the step {np.median(steps[unit]):.2g}{unit}"

    def rays(self) -> list[Ray]:
        """The line searches. Each starts from the last one's iterate, or else corrects it from the same base."""
        rays: list[Ray] = []
        for k in np.flatnonzero(np.diff(self.x.value, axis=0, prepend=self.x.value[:1]).any(axis=1)).tolist():
            if rays and (length := self._along(rays[-1], k)) is not None:
                rays[-1].rows.append(k)
                rays[-1].lengths.append(length)
            else:
                rays.append(Ray(self.bases[k] if self.differentiated - {0} else k - 1, [k], [1.0]))
        return rays

    def _along(self, ray: Ray, k: int) -> float | None:
        """How far along the ray a trial lies, if it clearly lies on it."""
        start, first, point = self.x.value[rows := [ray.base, ray.rows[0], k]]
        d, error = first - start, (self.x.error[rows] + ROUNDING * np.abs(self.x.value[rows])).sum(axis=0)
        length = float((point - start) @ d / (d @ d))
        doubt = (1 + abs(length)) * np.linalg.norm(error)
        on_line = np.linalg.norm(point - start - length * d) <= doubt < SMALL * np.linalg.norm(d)
        return length if len(d) > 1 and length > 0 and on_line else None


STEP_UNITS: dict[str, Callable[[Array], Array]] = {
    "": np.ones_like,
    " |x|": np.abs,
    " max(|x|, 1)": lambda x: np.maximum(np.abs(x), 1),
    " (1 + |x|)": lambda x: 1 + np.abs(x),
}


def sort_points(x: Printed, derivatives: Collection[int] = (), is_log: bool = False) -> Points:
    """`derivatives` are the rows at which the program called one.

    Of a log, only the first trials are kept, and none that repeats a recent one.
    """
    rows: list[int] = []
    probes: dict[int, Array] = {}
    bases: list[int] = []
    differentiated: set[int] = set()
    k, base = 0, -1
    while k < len(x.value):
        recent = list(dict.fromkeys([*range(len(rows))[: -OWNERS - 1 : -1], base])) if rows else []
        moves = _offsets(x.value[[rows[j] for j in recent]], x.value[k])
        owners = [j for j, move in zip(recent, moves, strict=True) if np.count_nonzero(move) == 1]
        owner, sweep = next(((j, found) for j in owners if (found := _sweep(x, rows[j], k))), (-1, []))
        if sweep:
            probes.setdefault(owner, np.array(sweep))
        else:
            owner = next((j for j, move in zip(recent, moves, strict=True) if not move.any()), len(rows))
            if is_log and owner == MOST_TRIALS:
                break
            if not is_log or owner == len(rows):
                rows.append(k)
                bases.append(base)
        if sweep or k in derivatives:
            differentiated.add(owner)
        base = owner if sweep or k in derivatives else max(base, 0)
        k += len(sweep) or 1
    return Points(x.at(rows), rows, probes, bases, differentiated)


def drifts(X: Array) -> bool:
    """Whether the first probes form a staircase, as when x is not put back after each."""
    moves = _offsets(X[:-1], X[1:])[: 2 * X.shape[1] + 2]
    small = np.abs(moves) <= SMALL * np.maximum(np.abs(X[0]), 1)
    stairs = np.logical_and.accumulate((np.count_nonzero(moves, axis=1) <= 1) & small.all(axis=1))
    strayed = np.count_nonzero(_offsets(X[0], X[1 : 1 + stairs.sum()]), axis=1) > 1
    return bool(moves[stairs].any(axis=0).all() and strayed.any())


def _offsets(start: Array, x: Array) -> Array:
    """x - start, without what is mere rounding."""
    d = np.where(x == start, 0, x - start)
    return np.where(np.abs(d) < ROUNDING * (np.abs(start) + np.abs(d).max(axis=-1, keepdims=True, initial=0)), 0, d)


def _sweep(x: Printed, owner: int, first: int) -> list[Array]:
    """The offsets of the rows from `first` on, if they probe the owner. Few digits may hide some of the probes."""
    n = x.value.shape[1]
    sweep: list[Array] = []
    widths = np.full(n, np.inf)
    for point in x.value[first : first + 2 * STENCIL * n]:
        move = _offsets(x.value[owner], point)
        if np.count_nonzero(move) > 1 or not (np.abs(move) <= 1.01 * STENCIL * widths).all():
            break
        widths = np.where((move != 0) & np.isinf(widths), np.abs(move), widths)
        sweep.append(move)
    blurred = len(sweep) >= n - 1 and bool((np.abs(sweep) <= LEGIBLE * x.error[owner]).all())
    return sweep if n > 1 and (np.isfinite(widths).all() or blurred) else []
