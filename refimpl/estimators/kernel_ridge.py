"""Kernel ridge with source terms: the trend that all sources share, apart from each one's own offset and deviation.

With the covariance of estimators/evidence.py, split into the trend's part K and the rest S, the trend at a new row is

    f(x) = k(x, Z) (K + S)⁻¹ y                                                                                 (1)

So a source with many rows, all too high, counts as one piece of evidence and not as many. That costs the cube of the
rows. Instead, a Cholesky factorisation that always pivots on the worst-explained row (Fine and Scheinberg 2001) finds
a few centres c, and K ≈ L L' with L = K(Z, c) R⁻ᵀ, where R is L's own rows at the centres. What L L' misses within a
block of sources joins S, which gives the block-diagonal matrix B. Then (1) is ridge regression on the columns of L:

    f(x) = k(x, c) R⁻ᵀ (L'B⁻¹L + I)⁻¹ L'B⁻¹ y                                                                  (2)

This is the partially independent training conditional of Quiñonero-Candela and Rasmussen (2005). It equals (1) when
every row is a centre.
"""

import numpy as np

from refimpl.estimators.evidence import Covariance, Tests
from refimpl.models.kernel import KernelSum, kernel
from refimpl.numerics.checks import Array, Indices
from refimpl.numerics.damped_normal import inverse_factor
from refimpl.numerics.groups import sample

UNEXPLAINED = 0.2  # centres are added until no row's unexplained variance is above this share of its noise

# These bound the time, the memory and the size of the formula.
CENTRES = 600
ROWS, SOURCE_ROWS, BLOCK_ROWS = 10_000, 1000, 100


def kernel_ridge(tests: Tests, covariance: Covariance, rng: np.random.Generator, most: int | None = None) -> KernelSum:
    """Equation (2), with at most this many centres."""
    level, trend, steps, terms = covariance
    tests = tests[sample(tests.sources, ROWS, SOURCE_ROWS, rng)]
    U = steps.predict(tests.Z)
    centres, L = _pivoted_cholesky(U, level, trend, UNEXPLAINED * (terms.mix + terms.noise), most or CENTRES)
    gram, moments = np.eye(len(centres)), np.zeros(len(centres))
    for rows in _blocks(tests.sources):
        block, factor = tests[rows], L[rows]
        B = terms.covariance(block.Z, block.mixes, block.weights) * np.equal.outer(block.sources, block.sources)
        B += level + trend * kernel(U[rows], U[rows]) - factor @ factor.T
        whiten = inverse_factor(B)  # B⁻¹ = whiten' whiten
        whitened = whiten @ factor
        gram += whitened.T @ whitened
        moments += whitened.T @ (whiten @ block.y)
    weights = np.linalg.solve(L[centres].T, np.linalg.solve(gram, moments))
    return KernelSum(steps, tests.Z[centres], trend * weights, float(level * weights.sum()))


def _pivoted_cholesky(U: Array, level: float, trend: float, tolerance: float, most: int) -> tuple[list[int], Array]:
    """The centres, and L. There is always one centre."""
    squares = np.einsum("ik,ik->i", U, U)
    unexplained = np.full(len(U), level + trend)
    centres: list[int] = []
    columns = np.zeros((min(most, len(U)), len(U)))
    for k in range(len(columns)):
        i = int(unexplained.argmax())
        if centres and unexplained[i] <= tolerance:
            break
        column = level + trend / (1 + squares + squares[i] - 2 * (U @ U[i]))
        columns[k] = (column - columns[:k, i] @ columns[:k]) / np.sqrt(unexplained[i])
        unexplained -= columns[k] ** 2
        centres.append(i)
    return centres, columns[: len(centres)].T


def _blocks(sources: Indices) -> list[Indices]:
    """Runs of whole sources, of about BLOCK_ROWS rows."""
    starts = np.flatnonzero(np.diff(sources, prepend=-1))
    firsts = np.unique(starts // BLOCK_ROWS, return_index=True)[1]
    return np.split(np.arange(len(sources)), starts[firsts[1:]])
