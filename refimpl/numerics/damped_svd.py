"""Damped linear least squares by the singular value decomposition, which is accurate at any rank.

With A = U diag(s) V', the x that minimises |A x - b|^2 + mu |x|^2 is

    x(mu) = V diag(s / (s^2 + mu)) U'b                                                                         (1)

so one factorisation serves every mu. V and s^2 are also the eigenvectors and eigenvalues of A'A. That is several times
quicker for a tall A, but it squares the condition number, and so serves only where that is small.
"""

import numpy as np

from refimpl.numerics.checks import EPS, Array, Mask
from refimpl.numerics.rowwise import norm

TINY = 1e-300  # spares a column of zeros the division 0 / 0
TALL = 500  # rows beyond the columns, from which the factorisation rules the time of a fit
WELL_CONDITIONED = 1e-6  # the least eigenvalue of A'A over the greatest: x then keeps 10 digits


def _svd(A: Array) -> tuple[Array, Array, Array]:
    if len(A) > TALL + A.shape[1]:
        squares, V = np.linalg.eigh(A.T @ A)
        if squares[0] > WELL_CONDITIONED * squares[-1]:
            s, Vt = np.sqrt(squares[::-1]), V.T[::-1]
            return (Vt / s[:, None] @ A.T).T, s, Vt
    return np.linalg.svd(A, full_matrices=False)


class DampedSvd:
    """The factors of A, less the directions in which A cannot be told from zero.

    `error` is the length of each column's error, beyond rounding.
    """

    def __init__(self, A: Array, b: Array, error: Array) -> None:
        U, s, Vt = _svd(A)
        keep = s > np.abs(Vt).dot(error) + max(A.shape) * EPS * s[0]
        if not all(keep.tolist()):
            U, s, Vt = U[:, keep], s[keep], Vt[keep]
        self.U, self.s, self.Vt = U, s, Vt
        self.projection = b.dot(U)  # U'b: the part of b that some x can explain
        self._s2, self._pull = self.s * self.s, self.s * self.projection

    def solve(self, mu: float, b: Array | None = None) -> Array:
        """x(mu) of (1), for the b given at the start or for another."""
        pull = self._pull if b is None else self.s * b.dot(self.U)
        return (pull / (self._s2 + mu)).dot(self.Vt)

    def length(self, mu: float) -> float:
        """|x(mu)|."""
        return norm(self._pull / (self._s2 + mu))

    def damping_for(self, radius: float) -> float:
        """A mu with |x(mu)| within 10 % of `radius`, or 0 if the undamped x is shorter (More 1978, section 5).

        1 / |x(mu)| is concave and nearly linear in mu, so Newton's method on it rises to the root in a few steps.
        """
        mu = 0.0
        while (length := norm(z := self._pull / (self._s2 + mu))) > 1.1 * radius:
            z = z / length
            mu += (length / radius - 1) / z.dot(z / (self._s2 + mu))
        return float(mu)

    def inverse_gram(self, unscale: Array) -> Array:
        """(J'J)^-1 = D^-1 V diag(1 / s^2) V' D^-1, for A = J D^-1 and `unscale` the diagonal of D^-1."""
        root = self.Vt * unscale / self.s[:, None]
        return root.T @ root


class ScaledSvd:
    """Levenberg-Marquardt's (J'J + mu D^2) d = -J'r, solved as (1) with A = J D^-1 and x = D d.

    `error` is the length of each column's error, and a parameter that is not `free` stays where it is.
    """

    def __init__(self, J: Array, r: Array, D: Array, error: Array | float = 0.0, free: Mask | bool = True) -> None:
        self.J, self.r, self.D, self.error = J, r, D, error
        self.cost = float(r.dot(r)) / 2
        self.gradient = r.dot(J)
        self.unscale = free / (D + TINY)
        self.svd = DampedSvd(J * self.unscale, -r, error * self.unscale)

    def solve(self, mu: float, r: Array | None = None) -> Array:
        """The step d, for the residuals given at the start or for others."""
        return self.svd.solve(mu, None if r is None else -r) * self.unscale
