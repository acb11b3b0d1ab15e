"""Levenberg-Marquardt on many small fits at once, so that each NumPy call serves them all.

The equations are those of algorithms/levenberg_marquardt.py, with More's scaling, Nielsen's rule and forward
differences. Each fit has its own damping, and leaves the batch when its steps no longer promise anything. There is no
safeguard here: only a fit that ends at a plain minimum, where J clearly has full rank, is marked as solved.

Small arrays have the fits along their last axis, where NumPy's loops are quickest.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from refimpl.numerics.checks import EPS, Array, Indices, Mask
from refimpl.numerics.differences import CLEAR_FORWARD, FORWARD_STEP, forward_points, magnitudes
from refimpl.solvers.damping import nielsen_factor

FIRST_DAMPING = 1e-3  # Nielsen's advice for a start of unknown quality
LEAST_FACTOR = 0.1  # Marquardt's. Nielsen's 1/3 takes more iterations to shed the damping of a good start.
TOLERANCE = 1e-11  # a fit ends when a step promises this share of the cost; that is 1e-5 of a standard error or so
MOST_TRIALS = 100  # beyond which a fit is left to the safeguards
MOST_INFLATION = 1e8  # of a variance by the other parameters: forward differences then still give 4 digits of it


class Batch(NamedTuple):
    """The outcome of each fit. The first three say nothing of one that is not `solved`."""

    x: Array  # parameters by fits
    cost: Array
    inverse_gram: Array  # (J'J)^-1, as parameters by parameters by fits
    solved: Mask


def fit_batch(
    residuals: Callable[[Array, Indices], Array], x: Array, fits: Indices, bounds: tuple[Array, Array] | None
) -> Batch:
    """`residuals(x, fits)` takes a column of parameters for each of the numbered fits, and returns a row for each."""
    n, count = x.shape
    out = Batch(x.copy(), np.zeros(count), np.zeros((n, n, count)), np.zeros(count, dtype=bool))
    places, diagonal = np.arange(count), (np.arange(n), np.arange(n))
    r = residuals(x, fits)
    cost = np.vecdot(r, r) / 2
    mu, nu, D2 = np.full(count, FIRST_DAMPING), np.full(count, 2.0), np.zeros_like(x)
    for _ in range(MOST_TRIALS):
        JtJ, g, h = _normal_equations(residuals, x, r, fits, bounds)
        D2 = np.maximum(D2, JtJ[diagonal])
        damped = JtJ.copy()
        damped[diagonal] += mu * D2
        d = -_times(_inverse(damped), g)  # (1)
        predicted = np.sum(d * (mu * D2 * d - g), axis=0) / 2  # (2)

        lengths = np.sqrt(JtJ[diagonal])
        noise = EPS * (np.sqrt(2 * cost) + np.sum(lengths * np.abs(x), axis=0))  # of r, as in lm_problem.py
        negligible = TOLERANCE * cost + 100 * noise * (np.sqrt(2 * cost) + noise)
        going = (predicted > negligible) & _inside(x + d, bounds)
        if not going.all():
            ended = ~going
            inverse = _inverse(JtJ[..., ended])
            last = -_times(inverse, g[:, ended])  # the undamped step, too short to need a trial
            promise = -np.sum(last * g[:, ended], axis=0) / 2
            inflation = inverse[diagonal] * lengths[:, ended] ** 2
            clear = (
                (lengths * np.abs(h) > CLEAR_FORWARD * noise)[:, ended] & (inflation > 0) & (inflation < MOST_INFLATION)
            )
            numbers, best = places[ended], x[:, ended] + last
            out.x[:, numbers], out.inverse_gram[..., numbers] = best, inverse
            out.cost[numbers] = np.maximum(cost[ended] - promise, 0)
            out.solved[numbers] = clear.all(axis=0) & (promise <= 100 * negligible[ended]) & _inside(best, bounds)
            if ended.all():
                break
            r, fits, places = r[going], fits[going], places[going]
            x, d, cost, predicted, mu, nu, D2 = (a[..., going] for a in (x, d, cost, predicted, mu, nu, D2))

        r_trial = residuals(x + d, fits)
        cost_trial = np.vecdot(r_trial, r_trial) / 2
        rho = (cost - cost_trial) / predicted  # (3)
        accepted = rho > 0
        mu = mu * np.where(accepted, np.maximum(LEAST_FACTOR, nielsen_factor(rho)), nu)
        nu = np.where(accepted, 2.0, 2 * nu)
        r_trial[~accepted] = r[~accepted]
        x, r, cost = np.where(accepted, x + d, x), r_trial, np.where(accepted, cost_trial, cost)
    return out


def _normal_equations(
    residuals: Callable[[Array, Indices], Array], x: Array, r: Array, fits: Indices, bounds: tuple[Array, Array] | None
) -> tuple[Array, Array, Array]:
    """J'J, J'r and the difference steps h. The division by h waits until the products have made the arrays small."""
    moved = forward_points(x, FORWARD_STEP * magnitudes(x), bounds)
    JtJ, g, changes = np.empty((len(x), *x.shape)), np.empty_like(x), []
    for j in range(len(x)):
        probe = x.copy()
        probe[j] = moved[j]
        changes.append(residuals(probe, fits))
        changes[j] -= r
        g[j] = np.vecdot(changes[j], r)
        for i in range(j + 1):
            JtJ[i, j] = JtJ[j, i] = np.vecdot(changes[i], changes[j])
    h = moved - x
    return JtJ / (h * h[:, None]), g / h, h


def _inverse(A: Array) -> Array:
    """Gauss-Jordan elimination of positive definite matrices. Unlike LAPACK's, one singular matrix spoils no other."""
    A = A.copy()
    for j in range(len(A)):
        pivot, column = A[j, j].copy(), A[:, j].copy()
        A[:, j] = 0.0
        A[j, j] = 1.0
        row = A[j] / pivot
        A -= column[:, None] * row
        A[j] = row
    return A


def _times(A: Array, v: Array) -> Array:
    return np.sum(A * v, axis=1)


def _inside(x: Array, bounds: tuple[Array, Array] | None) -> Mask | bool:
    return True if bounds is None else np.all((bounds[0] <= x) & (x <= bounds[1]), axis=0)
