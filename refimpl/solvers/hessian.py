"""The Hessian W of the Lagrangian itself, in place of SQP's updates: given, or measured by differences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from refimpl.algorithms.sqp import first_hessian
from refimpl.numerics.checks import EPS, Array, Indices
from refimpl.numerics.differences import forward_points
from refimpl.numerics.program import Point
from refimpl.solvers.domain import returned
from refimpl.solvers.program import UserProgram

PROBE_EXACT, PROBE_DIFFERENCED = 1e-6, 1e-4  # relative steps: about the square root of each kind of gradient's error
GROWTHS = 1000.0 ** np.arange(8)  # of a step that shows nothing: x may be far below the scale on which it matters
FLAT = 1e-6  # of the first B: the curvature of a variable that shows none, so that it takes a long step
LEAST_EIGENVALUE = 1e-10  # of a B with a unit diagonal: far enough above rounding for the QP
STIFFENINGS = (0.0, 0.1, 10.0, 1000.0)  # the values of ρ in `made_positive`, in the order tried


def probe_share(program: UserProgram) -> float:
    """The share of a variable's size over which a change in the gradient is measured."""
    return PROBE_DIFFERENCED if program.differenced else PROBE_EXACT


def measured_hessian(program: UserProgram, point: Point, multipliers: Array, size: Array) -> Array:
    """W by differences of the Lagrangian's gradient, within the bounds. A change that may be mere noise counts as 0."""
    x, residual, W = point.x, point.lagrangian_gradient(multipliers), np.zeros((len(point.x), len(point.x)))
    forces = np.abs(multipliers) @ point.abs_A
    noise = 10 * (program.of_f.errors + EPS * np.abs(point.g) + (EPS + program.jacobian_error / 100) * forces)
    steps = probe_share(program) * np.where(size, size, 1e-6)
    for j, unit in enumerate(np.eye(len(x), dtype=bool)):
        for growth in GROWTHS:
            near = program.at(np.where(unit, forward_points(x, growth * steps, program.bounds), x))
            if not near.is_finite or near.x[j] == x[j]:
                break
            change = near.lagrangian_gradient(multipliers) - residual
            W[:, j] = np.where(np.abs(change) > noise + 10 * program.of_f.errors, change, 0) / (near.x[j] - x[j])
            if W[j, j] or 1000 * growth * steps[j] > 0.01 * max(size[j], 1.0):
                break
    return np.where(np.abs(W) < np.abs(W.T), W, W.T)  # of two estimates, the more cautious


def given_hessian(program: UserProgram, hess: Callable[[Array], Any], x: Array, multipliers: Array) -> Array:
    """W = ∇²f - Σ λᵢ ∇²cᵢ, where every constraint has a `hess`."""
    rows, shape = program.rows, (len(x), len(x))
    W, first = returned(hess(x.copy()), shape, "hess"), 0
    weights = np.bincount(rows.index, rows.sign * multipliers[: len(rows)], sum(part.size for part in rows.parts))
    for part in rows.parts:
        assert part.hess
        v = weights[first : (first := first + part.size)]
        W -= returned(part.hess(x.copy(), v, *part.args), shape, f"the hess of {part.name}")
    return W


def made_positive(W: Array, point: Point, active: Indices, x_scale: Array) -> Array:
    """A positive definite B that gives the step of W if it can (Nocedal and Wright 2006).

    At a minimum, W is positive only along the active rows N. Adding ρ NᵀN makes it so everywhere, and leaves the step
    as it is. Where no ρ will do, the negative eigenvalues change sign. A variable without curvature gets a little.
    """
    flat = FLAT * first_hessian(point, x_scale).diagonal()
    scale = np.sqrt(np.where(W.diagonal() != 0, np.abs(W.diagonal()), flat))
    W = (W + W.T) / 2 / scale / scale[:, None] + np.diag(W.diagonal() == 0)
    if not np.isfinite(W).all():
        return first_hessian(point, x_scale)
    N = point.A[active] / scale
    N /= np.linalg.norm(N, axis=1, keepdims=True) + 1e-300
    for rho in STIFFENINGS:
        if np.linalg.eigvalsh(B := W + rho * N.T @ N)[0] >= LEAST_EIGENVALUE:
            return B * scale * scale[:, None]
    values, vectors = np.linalg.eigh(W)
    return (vectors * np.maximum(np.abs(values), LEAST_EIGENVALUE)) @ vectors.T * scale * scale[:, None]
