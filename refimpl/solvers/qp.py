"""`solve_qp`: the call form around the method of `numerics/qp.py`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from refimpl.numerics.checks import Array, Indices, as_array, as_matrix, as_vector, box_from_pairs
from refimpl.numerics.exchange import exchange
from refimpl.numerics.program import Layout, Multipliers
from refimpl.numerics.qp import ROUNDING, SOLVED, QpStep, qp_steps
from refimpl.numerics.steps import Status
from refimpl.solvers.steps import Result, finish


@dataclass(frozen=True, eq=False, kw_only=True)
class QpResult(Result[QpStep]):
    """The answer of `solve_qp`."""

    fun: float
    multipliers: Multipliers


def solve_qp(
    H: ArrayLike,
    g: ArrayLike,
    A_eq: ArrayLike | None = None,
    b_eq: ArrayLike | None = None,
    A_ineq: ArrayLike | None = None,
    b_ineq: ArrayLike | None = None,
    bounds: Any = None,
    *,
    trace: bool = False,
) -> QpResult:
    """Minimise ½ xᵀH x + gᵀx under linear constraints, by the dual active-set method of Goldfarb and Idnani.

    Parameters
    ----------
    H : array_like, shape (n, n)
        Positive definite. Only its symmetric part counts.
    g : array_like, shape (n,)
    A_eq, b_eq : array_like, optional
        The equalities A_eq x = b_eq.
    A_ineq, b_ineq : array_like, optional
        The inequalities A_ineq x >= b_ineq, which read "at least", as in `minimize`. A limit of -inf is no limit.
    bounds : sequence of (low, high), or `scipy.optimize.Bounds`, optional
        One pair for each variable, or one for all. None or an infinity is no bound.
    trace : bool, default False
        Start from the equalities alone, add one constraint at a time, and keep every record in `.steps`. Otherwise
        the method starts from a guess of the active set, which is faster and gives the same answer.

    Returns
    -------
    QpResult
        `x`, `fun`, `multipliers`, `success`, `status`, `message`, `nit` and `steps`.

    Examples
    --------
    >>> result = solve_qp([[2, 0], [0, 2]], [-6, 2], A_ineq=[[-1, -1]], b_ineq=[-1])
    >>> print(result.x, result.multipliers.inequality)
    [ 2.5 -1.5] [1.]
    """
    H, g = as_matrix(H, "H"), as_vector(g, "g")
    n = len(g)
    if H.shape != (n, n):
        raise ValueError(f"H must have shape {(n, n)} to match g, but has shape {H.shape}")
    H = (H + H.T) / 2  # the objective sees only the symmetric part
    (A_eq, b_eq), (A_ineq, b_ineq) = _rows(A_eq, b_eq, n, "eq"), _rows(A_ineq, b_ineq, n, "ineq")
    layout = Layout(len(b_eq), len(b_ineq), *box_from_pairs(bounds, n))
    A = np.vstack([A_eq, A_ineq, layout.bound_normals])
    b = np.concatenate([b_eq, b_ineq, layout.sign * layout.limit])
    if not is_positive_definite(H):
        raise ValueError("H must be positive definite; `minimize` solves problems where it is not")
    rows, found = np.arange(len(b_eq)), None
    if not trace:
        rows, found = _guessed(H, g, A, b, layout)
    last, kept = finish([found] if found else qp_steps(H, g, A, b, len(b_eq), rows.tolist()), trace)
    fun = float(last.x @ (H @ last.x / 2 + g))
    return QpResult.of(last, kept, fun=fun, multipliers=layout.split(last.multipliers))


@np.errstate(all="ignore")
def _guessed(H: Array, g: Array, A: Array, b: Array, layout: Layout) -> tuple[Indices, QpStep | None]:
    """The active set that `exchange` guesses, and its answer if that meets every row to rounding."""
    rows, answer = exchange(H, g, A, b, layout.equalities, np.arange(layout.equalities), np.zeros(len(b)), ROUNDING)
    if not answer:
        return rows, None
    x, u = answer
    layout.end_on_bounds(np.zeros(len(x)), x, rows)
    shortfall = b - A @ x
    shortfall[rows] = np.abs(shortfall[rows])
    if not (shortfall <= ROUNDING * (np.abs(A) @ np.abs(x))).all():
        return rows, None
    active = tuple(rows.tolist())
    return rows, QpStep(iteration=0, x=x, nfev=0, active=active, multipliers=u, status=Status.CONVERGED, message=SOLVED)


def is_positive_definite(H: Array, margin: float = ROUNDING) -> bool:
    """By more than the `margin`: a singular matrix often has a Cholesky factor, with a pivot that is pure noise."""
    try:
        np.linalg.cholesky(H - np.diag(margin * H.diagonal()))
    except np.linalg.LinAlgError:
        return False
    return True


def _rows(A: ArrayLike | None, b: ArrayLike | None, n: int, kind: str) -> tuple[Array, Array]:
    """An infinite limit becomes the row 0 >= -1, which always holds, or 0 >= 1, which never does."""
    if (A is None) != (b is None):
        raise ValueError(f"A_{kind} and b_{kind} must be given together")
    if A is None or b is None or np.size(A) == np.size(b) == 0:
        return np.empty((0, n)), np.empty(0)
    matrix, b = np.atleast_2d(as_array(A, f"A_{kind}")), np.atleast_1d(b)
    infinite = (b == np.inf) | (b == -np.inf)
    if b.ndim != 1 or matrix.shape != (len(b), n):
        shapes = f"their shapes are {matrix.shape} and {b.shape}"
        raise ValueError(f"A_{kind} needs {n} columns and a row for each number in the vector b_{kind}, but {shapes}")
    if infinite.any():
        matrix, b = matrix * ~infinite[:, None], np.where(infinite, np.sign(b), b)
    return matrix, as_array(b, f"b_{kind}")
