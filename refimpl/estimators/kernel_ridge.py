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
from refimpl.models.kernel import KernelSum, kernel, kernel_among, kernel_with
from refimpl.numerics.checks import Array, Indices
from refimpl.numerics.damped_normal import inverse_factor
from refimpl.numerics.groups import sample

UNEXPLAINED = 0.2  # centres are added until no row's unexplained variance is above this share of its noise

# These bound the time, the memory and the size of the formula.
CENTRES = 600
ROWS, SOURCE_ROWS, BLOCK_ROWS = 10_000, 1000, 100
SHORTLIST = 150  # rows among which the next centres are sought. It changes the time, and not the centres


def kernel_ridge(tests: Tests, covariance: Covariance, rng: np.random.Generator, most: int | None = None) -> KernelSum:
    """Equation (2), with at most this many centres."""
    level, trend, steps, terms = covariance
    tests = tests[sample(tests.sources, ROWS, SOURCE_ROWS, rng)]
    U = steps.predict(tests.Z)
    centres, L = _centres(U, level, trend, UNEXPLAINED * (terms.mix + terms.noise), most or CENTRES)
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


def _centres(U: Array, level: float, trend: float, tolerance: float, most: int) -> tuple[list[int], Array]:
    """The centres, and L. There is always one centre.

    A row's unexplained variance can only fall. So a shortlist of the worst rows holds the next pivots, until its own
    worst is no worse than the first row left out was. Their columns of L then come from one matrix product.
    """
    unexplained = np.full(len(U), level + trend)
    centres: list[int] = []
    Lt = np.empty((min(most, len(U)), len(U)))
    against_all = kernel_with(U)
    while (k := len(centres)) < len(Lt) and (not centres or unexplained.max() > tolerance):
        shortlist, others = np.split(np.argsort(-unexplained, kind="stable"), [SHORTLIST])
        known = Lt[:k, shortlist]
        rest = level + trend * kernel_among(U[shortlist]) - known.T @ known
        pivots = _pivots(rest, unexplained[others].max(initial=tolerance), len(Lt) - k)
        new = level + trend * against_all(U[shortlist[pivots]]) - known[:, pivots].T @ Lt[:k]
        Lt[k : k + len(pivots)] = columns = inverse_factor(rest[np.ix_(pivots, pivots)]) @ new
        unexplained -= np.einsum("ki,ki->i", columns, columns)
        centres += shortlist[pivots].tolist()
    return centres, Lt[: len(centres)].T


def _pivots(K: Array, tolerance: float, most: int) -> list[int]:
    """Cholesky's factorisation, always on the largest diagonal entry left, until none is above the tolerance."""
    diagonal = K.diagonal().copy()
    pivots: list[int] = []
    Lt = np.empty((min(most, len(K)), len(K)))
    for k in range(len(Lt)):
        i = int(diagonal.argmax()) if pivots else 0  # the rows come in order
        if pivots and diagonal[i] <= tolerance:
            break
        Lt[k] = (K[i] - Lt[:k, i] @ Lt[:k]) / np.sqrt(diagonal[i])
        diagonal -= Lt[k] ** 2
        pivots.append(i)
    return pivots


def _blocks(sources: Indices) -> list[Indices]:
    """Runs of whole sources, of about BLOCK_ROWS rows."""
    starts = np.flatnonzero(np.diff(sources, prepend=-1))
    firsts = np.unique(starts // BLOCK_ROWS, return_index=True)[1]
    return np.split(np.arange(len(sources)), starts[firsts[1:]])
