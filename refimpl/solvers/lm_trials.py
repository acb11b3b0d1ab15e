"""Ways to move a Levenberg-Marquardt trial point: back onto the bounds, or ahead by one of two accelerations."""

from collections import deque
from collections.abc import Callable

import numpy as np

from refimpl.numerics.checks import Array
from refimpl.numerics.damped_svd import TINY, ScaledSvd
from refimpl.numerics.rowwise import norm, row_norms

PROBE = 0.1  # Transtrum and Sethna's h: the share of the step over which r's second derivative is measured
MOST_ACCELERATION = 0.375  # |a| over |d|. They allow 0.75, which doubles the evaluations on NIST's problems.
MEMORY = 5  # of Anderson's iterates
DEPENDENT = 1e-3  # the relative singular value below which his older changes only repeat the newer


def outside(x: Array, lower: Array, upper: Array) -> bool:
    return bool(((x < lower) | (x > upper)).any())


def stopped_at_bounds(
    system: ScaledSvd, x: Array, trial: Array, mu: float, lower: Array, upper: Array
) -> tuple[Array, float]:
    """Hold each parameter that crosses a bound on that bound, and solve again for the others. This rule is ours.

    Returns the new trial point, and the decrease that the linearisation predicts for it.
    """
    J, r, free = system.J, system.r, system.unscale > 0
    while outside(trial, lower, upper):
        clipped = np.clip(trial, lower, upper)
        free = free & (clipped == trial)
        trial = np.where(free, x, clipped)
        trial = trial + ScaledSvd(J, r + J @ (trial - x), system.D, system.error, free).solve(mu)
    Jd = J @ (trial - x)
    return trial, -float(Jd @ (r + Jd / 2))


def geodesic_correction(
    residuals: Callable[[Array], Array], system: ScaledSvd, x: Array, d: Array, mu: float
) -> Array | float:
    """What to add to the step d, so that it follows a curved valley (Transtrum and Sethna 2012).

    The path is x + d + a / 2. The acceleration a solves the same damped system as d, with the second derivative of r
    along d in place of r. Where they reject a step whose acceleration is too large, we take it unbent.
    """
    h = PROBE
    second_derivative = (residuals(x + h * d) - system.r - h * system.J.dot(d)) * (2 / h**2)
    a = system.solve(mu, second_derivative)
    return a / 2 if norm(system.D * a) <= MOST_ACCELERATION * norm(system.D * d) else 0.0


class Anderson:
    """Anderson's (1965) extrapolation, for the end of a fit whose residuals stay large.

    Gauss-Newton leaves out the residuals' own curvature, so there its steps d shrink only by a constant factor. But
    close to the minimum d depends linearly on x, and the last few iterates show how: moving by dX g changes it by dD g.
    Take the combination g that leaves the least step, and then take that step too:

        g = argmin |J (d + dD g)|,    x <- x + dX g + (d + dD g)
    """

    def __init__(self) -> None:
        self.changes: deque[tuple[Array, Array]] = deque(maxlen=MEMORY)
        self.last: tuple[Array, Array] | None = None

    def correction(self, x: Array, d: Array, J: Array) -> Array | float:
        """Remember the step d from x, and return what to add to x + d."""
        if self.last is not None:
            self.changes.append((x - self.last[0], d - self.last[1]))
        self.last = x, d
        if not self.changes:
            return 0.0
        dX, dD = np.array(self.changes).transpose(1, 2, 0)
        A = J.dot(dD)
        lengths = row_norms(A.T) + TINY
        return (dX + dD).dot(np.linalg.lstsq(A / lengths, J.dot(-d), rcond=DEPENDENT)[0] / lengths)

    def forget(self) -> None:
        self.changes.clear()
        self.last = None
