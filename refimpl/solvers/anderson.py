"""Anderson's (1965) extrapolation, for the end of a fit whose residuals stay large.

Gauss-Newton leaves out the residuals' own curvature, so there its steps d shrink only by a constant factor. But close
to the minimum d depends linearly on x, and the last few iterates show how: moving by dX g changes it by dD g. Take the
combination g that leaves the least step, and then take that step too:

    g = argmin |J (d + dD g)|,    x <- x + dX g + (d + dD g)
"""

from collections import deque

import numpy as np

from refimpl.numerics.checks import Array
from refimpl.numerics.rowwise import row_norms

MEMORY = 5


class Anderson:
    """The recent changes of x and of its undamped step."""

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
        lengths = row_norms(A.T) + 1e-300
        return (dX + dD).dot(np.linalg.lstsq(A / lengths, J.dot(-d), rcond=1e-3)[0] / lengths)

    def forget(self) -> None:
        self.changes.clear()
        self.last = None
