"""A way down from a point whose slope is zero although it is no minimum: a maximum, a saddle or a plateau. It is ours.

Descent seldom arrives at such a point, but a start can lie on one, as round numbers often do, and the iterates stay on
any plane of symmetry that they start on. So a variable is suspect if it never moved, or always had the size of another.
Derivatives are of no more use there, so compare values. Along the active constraints, the Lagrangian f - λᵀc changes as
f would if the step bent to follow them, and at a minimum it cannot fall.
"""

from collections.abc import Callable

import numpy as np

from refimpl.algorithms.sqp import Subproblem
from refimpl.numerics.checks import Array, Mask
from refimpl.numerics.program import Layout, Point, Program, Trial

SAME = 1e-5  # in scales: the errors of finite differences move a variable this far
ASIDE = 0.01  # of its terms: how far a straight line may leave an active constraint
REACHES = [10.0**k for k in range(-3, 31)]  # in scales: a start of 1 may be meant for a value of 6e23
CLEAR, PLAIN = 100, 1e8  # times the noise: a change that is surely real, and one that finite differences can follow


def lower_point(program: Program, qp: Subproblem, path: list[Trial]) -> Point | None:
    """A point to go on from, if the Lagrangian falls along a doubtful line and no other constraint is in the way."""
    point, multipliers, layout = qp.point, qp.multipliers, program.layout
    held = multipliers != 0
    held[: layout.equalities] = True
    free = layout.lower < layout.upper
    free[layout.variable[held[layout.general :]]] = False
    lines = _doubtful_lines(np.array([each.x for each in path]) / qp.x_scale, free, flat=not point.g.any())
    if not lines:
        return None
    normals = point.A[held] * qp.x_scale
    normals /= np.abs(normals).max(axis=1, keepdims=True) + np.finfo(float).tiny
    along = np.array(lines)
    along -= along @ np.linalg.pinv(normals, rcond=SAME) @ normals  # along the active constraints
    along = (along * (np.abs(along) > SAME) * qp.x_scale)[np.abs(along).max(axis=1) > SAME]
    slope = np.abs(qp.residual)  # the test has allowed this much, so what it explains is no news

    def change(x: Array) -> float:
        trial, moved = program.trial(x), np.abs(x - point.x)
        room = held * ASIDE * (point.abs_A @ (moved + qp.x_scale)) + point.violation + 4 * point.c_error
        if (trial.violation > room).any():
            return np.inf
        return float(trial.f - point.f - multipliers @ (trial.c - point.c) + 2 * slope @ moved)

    noise = point.f_error + float(np.abs(multipliers) @ point.c_error)
    for line in (sign * line for line in along for sign in (1, -1)):
        if (x := _way_down(change, point.x, line, layout, noise)) is not None:
            found = program.at(x)
            return found if found.is_finite else None
    return None


def _doubtful_lines(path: Array, free: Mask, flat: bool) -> list[Array]:
    """In scales: each unmoved variable alone, and two of each set of twins apart. More twins would behave alike.

    A product such as x y falls only if both move, so all these lines are also taken together, and in turn up and down.
    """
    unmoved = flat | (path.max(axis=0) - path.min(axis=0) <= SAME)
    units = np.diag(np.where(unmoved, 1, np.copysign(1, path[-1])))
    lines = list(units[free & unmoved])
    (moved,) = (free & ~unmoved).nonzero()
    travel = np.abs(path[:, moved]).sum(axis=0) / len(path)
    order = travel.argsort(kind="stable")
    twins = (travel[order[1:]] - travel[order[:-1]] <= SAME).nonzero()[0].tolist()
    lines += [units[moved[order[k]]] - units[moved[order[k + 1]]] for k in twins if k - 1 not in twins]
    if len(lines) > 1:
        lines += [np.sum(lines, axis=0), (-1.0) ** np.arange(len(lines)) @ lines]
    return lines


def _way_down(change: Callable[[Array], float], x: Array, line: Array, layout: Layout, noise: float) -> Array | None:
    """A point on the line where the `change` from x is clearly negative, or None. It is followed until it rises."""
    best, lowest, last = None, 0.0, x
    for reach in REACHES:
        trial = layout.clip(x + reach * line)
        if (trial == last).all() or not (found := change(trial)) <= lowest + CLEAR * noise:
            break
        if found < lowest - CLEAR * noise:
            best, lowest = trial, found
        if lowest < -PLAIN * noise:
            break
        last = trial
    return best
