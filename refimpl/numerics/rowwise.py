"""What is done to each row of a matrix, and a penalised solve."""

from collections.abc import Iterator
from math import sqrt

import numpy as np

from refimpl.numerics.checks import EPS, Array

CHUNK = 2**16  # numbers in the widest matrix of one pass over some rows: 512 kB, which the processor's cache holds


def norm(v: Array) -> float:
    """The length of a vector, at a third of the cost of `np.linalg.norm`."""
    return sqrt(v.dot(v))


def row_norms(A: Array) -> Array:
    return np.sqrt(np.vecdot(A, A))


def chunks(rows: int, width: int, least: int = 0) -> Iterator[slice]:
    """Slices of the rows, so short that a matrix of this width stays small. None but the last is below 32 rows."""
    length = max(CHUNK // (width or 1), least, 32)
    return (slice(start, start + length) for start in range(0, rows, length))


def kronecker(A: Array, B: Array) -> Array:
    """The Kronecker product of each row of A with the same row of B."""
    return np.einsum("ni,nj->nij", A, B).reshape(len(A), A.shape[1] * B.shape[1])


def softmax(log_w: Array) -> Array:
    """Each row of w over its sum. Dividing by the largest first changes nothing, and keeps that sum at 1 or more."""
    w = np.exp(log_w - log_w.max(axis=1, keepdims=True))
    w /= w.sum(axis=1, keepdims=True)
    return w


def solve_penalised(A: Array, B: Array, ridge: Array | float, S: Array | None = None) -> Array:
    """(A + ridge S)^-1 B, with one ridge for all columns of B or one each. S is I unless it is given.

    A ridge that is lost in the rounding of A gives the solution of least norm.
    """
    ridges = list(set(np.ravel(ridge).tolist()))
    if len(ridges) > 1:  # one solve for each distinct ridge
        solution = np.empty(B.shape)
        for value in ridges:
            solution[:, ridge == value] = solve_penalised(A, B[:, ridge == value], value, S)
        return solution
    matrix, size = A.copy(), A.trace()
    if S is None:
        matrix.ravel()[:: len(A) + 1] += ridges[0]
    else:
        matrix += ridges[0] * S
    if ridges[0] <= EPS * size < np.inf:
        return np.asarray(np.linalg.lstsq(matrix, B)[0], float)
    return np.asarray(np.linalg.solve(matrix.T, B), float)  # symmetric, and LAPACK reads by columns
