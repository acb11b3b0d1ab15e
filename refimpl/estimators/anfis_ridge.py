"""The ridge of an ANFIS's consequents, chosen by leaving out one group of rows at a time.

With A = (K + ridge I)^-1 and alpha = A t as in anfis_kernel.py, a fit that had not seen the group g would miss it by

    e_g = (A_gg)^-1 alpha_g                                                                                    (1)

so one eigendecomposition of K gives every group's error at every ridge. The ridge is a ratio of variances, of the noise
to the consequents, which more rows do not change; a sample of a long table is enough to find it.
"""

import numpy as np

from refimpl.algorithms.anfis import Data
from refimpl.estimators.anfis_kernel import AnySugeno, strengths
from refimpl.models.sugeno_grid import overlap
from refimpl.numerics.checks import Array, Indices
from refimpl.numerics.groups import sample

RIDGES = np.logspace(-8, 4, 25)  # the candidates, for standardised data
AS_GOOD = 0.05  # errors this close are a tie, and the larger ridge is safer on unusual mixes
SAMPLED_ROWS, SAMPLED_OF_A_GROUP = 600, 30


def choose_ridge(system: AnySugeno, data: Data, labels: Indices, pooling: float) -> Array:
    """For each target, the largest candidate whose error (1) is about the least."""
    ridges = RIDGES * 10 ** np.round(np.log10(np.mean(data.roots**2)))  # they follow the size of the weights
    rows = np.arange(len(labels))
    if len(rows) > SAMPLED_ROWS:
        of_each = max(SAMPLED_OF_A_GROUP, SAMPLED_ROWS // (labels.max() + 1))
        rows = sample(labels, SAMPLED_ROWS, of_each, np.random.default_rng(0))
    X, U, T = data.part(rows)
    Vs = strengths(system, X)
    errors = left_out_errors((overlap(Vs, Vs) + pooling) * (U @ U.T), T, labels[rows], ridges)
    return np.where(errors <= (1 + AS_GOOD) * errors.min(axis=0), ridges[:, None], 0).max(axis=0)


def left_out_errors(K: Array, Y: Array, labels: Indices, ridges: Array) -> Array:
    """The mean square of (1), as ridges by targets. Groups of one size are solved together."""
    eigenvalues, Q = np.linalg.eigh(K)
    inverses = 1 / (np.maximum(eigenvalues, 0) + ridges[:, None])  # A = Q diag(inverse) Q'
    alpha = ((Y.T @ Q)[:, None] * inverses @ Q.T).transpose(1, 2, 0)  # ridges by rows by targets
    by_group = np.argsort(labels, kind="stable")
    sizes = np.bincount(labels)[labels[by_group]]
    squares = np.zeros((len(ridges), Y.shape[1]))
    for size in set(sizes.tolist()):
        g = by_group[sizes == size].reshape(-1, size)
        Q_g = Q[g]
        columns = [inverses @ (Q_g * Q_g[:, i, None]).reshape(g.size, -1).T for i in range(size)]
        A_gg = np.stack(columns, axis=-1).reshape(len(ridges), -1, size, size)
        errors = alpha[:, g] / A_gg if size == 1 else np.linalg.solve(A_gg, alpha[:, g])
        squares += (errors**2).sum(axis=(1, 2))
    return squares / len(K)
