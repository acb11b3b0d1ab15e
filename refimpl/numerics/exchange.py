"""A quick way to the answer of the quadratic program of `qp.py`: guess the active set, solve, and mend the guess.

If the rows N x = b are the active ones, the answer and its multipliers u solve one linear system, the KKT system

    [ H  Nᵀ ] [  x ]   [ -g ]
    [ N  0  ] [ -u ] = [  b ].                                                                                    (1)

The guess was right if no inequality has u < 0 and x meets the other rows. SQP's last active set is usually right at
once. Otherwise violated rows join, many at a time, and rows with u < 0 leave, as in Lawson and Hanson's non-negative
least squares. Those further rounds share H⁻¹, and solve a smaller, less accurate system (Nocedal and Wright 2006):

    u = T (N H⁻¹ g + b),    x = H⁻¹ (Nᵀu - g),    where T = (N H⁻¹ Nᵀ)⁻¹.                                         (2)

When the rows K leave, Gaussian elimination mends both, with no new inverse:

    u = u - F u[K],    T = T - F T[K, :],    where F = T[:, K] T[K, K]⁻¹.                                         (3)

This is fast in NumPy, but it needs independent rows and proves no contradiction. So it may give up, and leave its last
guess to the method of `qp.py`, which changes one row at a time and always ends.
"""

from contextlib import suppress
from math import sqrt

import numpy as np

from refimpl.numerics.checks import Array, Indices
from refimpl.numerics.qp import qp_steps
from refimpl.numerics.steps import Status

MAX_ROUNDS = 35  # most programs take under 20. Near a vertex rows join one by one, which `qp.py` does more cheaply
REGULARISATION = 1e-14  # on the diagonal in (2): dependent rows then get huge multipliers, and the negative leave
ACCURACY = 1e-10  # to which x must meet the rows, as a share of its length: the next SQP step removes the rest
DEPENDENCE_RATIO = 1e5  # multipliers this much larger than their joint effect show that the rows are nearly dependent


def solve_from_guess(
    H: Array, g: Array, A: Array, b: Array, equalities: int, guess: Indices, error_in_A: float, error_in_b: Array
) -> tuple[bool, Indices, Array, Array]:
    """Whether there is an answer; the active rows, x, and the multipliers of all rows. Without one, x and u are 0."""
    rows, answer = exchange(H, g, A, b, equalities, guess, error_in_b)
    if answer:
        return True, rows, *answer
    with suppress(np.linalg.LinAlgError):  # rounding may have left H indefinite
        *_, last = qp_steps(H, g, A, b, equalities, rows.tolist(), error_in_A, error_in_b)
        if last.status is Status.CONVERGED and np.isfinite(last.x).all():
            return True, np.array(sorted({*range(equalities), *last.active}), np.intp), last.x.copy(), last.multipliers
    return False, guess, np.zeros(len(g)), np.zeros(len(b))


def exchange(
    H: Array,
    g: Array,
    A: Array,
    b: Array,
    equalities: int,
    rows: Indices,
    error_in_b: Array,
    accuracy: float = ACCURACY,
) -> tuple[Indices, tuple[Array, Array] | None]:
    """The last guess of the active set and, if it has proved right, x and the multipliers of all rows.

    The first guess is `rows`, which begin with the equalities. A violation within `error_in_b` is none.
    """
    scale = H.diagonal() ** -0.5  # in these units H has a unit diagonal, and the weights give each row of A length 1
    H, g, A = H * scale * scale[:, None], g * scale, A * scale
    weights = (np.vecdot(A, A) + 1e-300) ** -0.5
    A *= weights[:, None]
    b, error_in_b = b * weights, error_in_b * weights
    last, before, inverse = rows, None, None  # the last rows whose multipliers had the right signs; those multipliers
    for _ in range(MAX_ROUNDS):
        try:
            if before is None:
                x, u = solve_kkt_system(H, g, A.take(rows, axis=0), b[rows])  # (1)
            else:
                inverse = np.asarray(np.linalg.inv(H), float) if inverse is None else inverse
                x, u, rows = _by_inverse(inverse, g, A, b, equalities, rows, before)  # (2), (3)
        except np.linalg.LinAlgError:
            break
        if np.count_nonzero(negative := u[equalities:] < 0):
            rows = np.concatenate([rows[:equalities], rows[equalities:][~negative]])
            continue
        multipliers = np.zeros(len(b))
        multipliers[rows] = u
        force = multipliers.dot(A)
        if not u.dot(u) <= DEPENDENCE_RATIO**2 * force.dot(force):
            break
        last, allowed, shortfall = rows, accuracy * sqrt(x.dot(x)), b - A.dot(x)
        residual = shortfall[rows]
        shortfall[rows] = 0
        (joining,) = (shortfall > error_in_b + allowed).nonzero()
        if joining.size:
            worst = (-shortfall[joining]).argsort()[: max(1, (len(x) - len(rows) + 1) // 2)]  # to fill half the room
            rows = np.concatenate([rows, joining[worst]])
            before = np.concatenate([u, np.zeros(len(worst))])
            continue
        errors = error_in_b[rows]
        if sqrt(residual.dot(residual)) <= allowed + 100 * sqrt(errors.dot(errors)) < np.inf:
            return rows, (x * scale, multipliers * weights)
        if before is None:
            break
        before = None
    return last, None


def solve_kkt_system(H: Array, g: Array, N: Array, b: Array) -> tuple[Array, Array]:
    """x and u of (1)."""
    n, size = len(g), len(g) + len(b)
    K = np.zeros((size, size))
    K[:n, :n] = H
    K[:n, n:] = N.T
    K[n:, :n] = N
    solution = np.linalg.solve(K, np.concatenate([-g, b]))
    return solution[:n], -solution[n:]


def _by_inverse(
    inverse: Array, g: Array, A: Array, b: Array, equalities: int, rows: Indices, before: Array
) -> tuple[Array, Array, Indices]:
    """x and u of (2), and the rows that stay. Go from the multipliers `before` towards u; those that reach 0 leave."""
    while True:
        N = A.take(rows, axis=0)
        W = N.dot(inverse)
        S = W.dot(N.T)
        S.ravel()[:: len(S) + 1] *= 1 + REGULARISATION
        T = np.linalg.inv(S)
        u, stay = T.dot(W.dot(g) + b[rows]), np.ones(len(rows), dtype=bool)
        while (negative := equalities + (u[equalities:] < 0).nonzero()[0]).size:
            shares = before[negative] / (before[negative] - u[negative])
            share = shares[shares.argmin()]
            K = negative[~(shares > share)]
            before, stay[K] = np.maximum(before + share * (u - before), 0), False
            if not 0 < T[K[0], K[0]] * S[K[0], K[0]] < DEPENDENCE_RATIO**2:
                break  # (3) would cancel most digits, so invert afresh
            TK = T.take(K, axis=0)
            factors = np.linalg.solve(TK.take(K, axis=1), TK) if len(K) > 1 else TK / TK[0, K]
            u -= u[K].dot(factors)  # (3)
            T -= TK.T.dot(factors)
            T[:, K] = u[K] = 0
        else:
            return u.dot(W) - inverse.dot(g), u[stay], rows[stay]
        rows, before = rows[stay], before[stay]
