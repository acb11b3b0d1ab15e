"""SQP's steps, replayed. Each must lie along the solution of the quadratic program at their iterate.

The program needs B. Where B is printed, it is used. Otherwise it is rebuilt from their iterates.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any

import numpy as np

from refimpl.audit.crosscheck.diagnosis import Variation
from refimpl.audit.crosscheck.points import Points
from refimpl.audit.crosscheck.problem import central_differences
from refimpl.audit.crosscheck.sqp_parts import updated
from refimpl.audit.crosscheck.tolerance import DIFFERENCES, DOUBLE, Options, difference_error
from refimpl.numerics.checks import Array, box_from_pairs
from refimpl.numerics.differences import magnitudes
from refimpl.solvers.constraints import Constraints, returned
from refimpl.solvers.domain import or_nan
from refimpl.solvers.minimize import minimize
from refimpl.solvers.qp import solve_qp

ACTIVE = 1e-6  # of its terms: a linearised constraint that a step meets this closely was active

STARTS = [
    Variation(
        "scaled-start", "B starts as a diagonal matrix in the problem's units, as ours", {"ours": 1, "rescale": "sBs"}
    ),
    Variation("scaled-start", "B starts as another multiple of the identity", {"start": "multiple"}),
    Variation("scaled-start", "B is multiplied by s'y / s'B s before its first update", {"rescale": "sBs"}),
    Variation("scaled-start", "B is multiplied by y'y / s'y before its first update", {"rescale": "yy"}),
]
MULTIPLIERS = [
    Variation("blended-multipliers", "the multipliers move by the step length too", {"multipliers": "blended"}),
    Variation("old-multipliers", "y takes the multipliers from before the step", {"multipliers": "old"}),
]
EXACT = Variation("exact-hessian", "B is the Hessian of the Lagrangian", {"exact": True})
PROBED = [Variation("", "", {"difference": share}) for share in (0, 1)]  # of the constraints, beside the cost
PROGRAM_MISTAKES = [
    Variation("stale-jacobian", "the constraints' Jacobian is stale: it is the previous iterate's", {"A_lag": 1}),
    Variation("stale-jacobian", "the constraints' Jacobian is still that of the start", {"A_lag": 10**9}),
    Variation("stale-jacobian", "the constraints' Jacobian is never renewed", {"A_lag": 10**9, "y": 0}),
    Variation("stale-gradient", "the gradient is stale: it is the previous iterate's", {"g_lag": 1}),
    Variation("bounds-ignored", "the quadratic program leaves out the bounds", {"bounds": "none"}),
    Variation("bounds-not-shifted", "the bounds on x are put on the step d, without x subtracted", {"bounds": "on d"}),
]
Y_MISTAKES = [
    Variation("objective-curvature", "y is the change in the objective's gradient, not the Lagrangian's", {"y": 0}),
    Variation("lagrangian-sign", "the multipliers have the wrong sign in y", {"y": -1}),
    Variation("two-multipliers", "the two gradients in y take different multipliers", {"mixed": True}),
    Variation("full-step", "s is the full step d, not the step that the line search took", {"s": "d"}),
    Variation("wrong-sign", "y has the wrong sign", {"turn": -1}),
]


class Program:
    """A nonlinear program, and the reference's steps on it. Derivatives that are not given come from differences.

    G stacks the gradient g on the constraints' Jacobian A, in which equalities come first.
    """

    def __init__(self, fun: Callable[..., Any], jac: Any, bounds: Any, constraints: Any, x0: Array) -> None:
        self.fun, self.jac, self.n = fun, jac, len(x0)
        self.x0, self.given = x0, {"bounds": bounds, "constraints": constraints}
        self.constraints, self.box = Constraints(constraints, x0), box_from_pairs(bounds, len(x0))
        self.differenced = jac is None or not all(part.jac for part in self.constraints.parts)
        self._linearised: dict[bytes, tuple[Array, Array]] = {}
        self._solutions: dict[bytes, tuple[Array, Array]] = {}

    def minimum(self, x0: Array | None = None, **settings: Any) -> Any:
        return minimize(self.fun, self.x0 if x0 is None else x0, jac=self.jac, **self.given, **settings)

    def cost(self, x: Array) -> float:
        return float(returned(or_nan(self.fun, (), x.copy()), (), "fun"))

    def violations(self, x: Array) -> Array:
        """Of the constraints, and then of the bounds."""
        return np.append(self.constraints.violations(x), np.abs(x - np.clip(x, *self.box)))

    def linearised(self, x: Array) -> tuple[Array, Array]:
        """c and G."""
        if (key := x.tobytes()) not in self._linearised:
            rows = self.constraints
            g = returned(self.jac(x.copy()), x.shape, "jac") if self.jac else self._slopes(self.cost, x)
            parts = [part.jacobian(x) if part.jac else self._slopes(part.values, x) for part in rows.parts]
            self._linearised[key] = rows.values(x), np.vstack([g, rows.jacobian(parts, self.n)])
        return self._linearised[key]

    def lagrangian_gradient(self, multipliers: Array, x: Array) -> Array:
        return np.append(1, -multipliers) @ self.linearised(x)[1]

    def bias(self, points: Points, k: int) -> Array:
        """Their G at a trial, less the true one."""
        return points.bias(
            k, lambda x: np.append(self.cost(x), self.constraints.values(x)), lambda x: self.linearised(x)[1]
        )

    def _slopes(self, fun: Callable[[Array], Any], x: Array) -> Array:
        return central_differences(fun, x, *self.box)

    def _difference_error(self, x: Array) -> Array:
        """That of G by forward differences: its change over their step, and rounding."""
        (c, G), ahead = self.linearised(x), self.linearised(x + DIFFERENCES * magnitudes(x))[1]
        return np.abs(ahead - G) + difference_error(np.append(self.cost(x), c), G, x, self.x0)

    def solution(self, x: Array, c: Array, G: Array, B: Array, bounds: str = "") -> tuple[Array, Array]:
        """d and the multipliers, or NaN if the linearised constraints contradict each other."""
        if (key := b"".join(each.tobytes() for each in (x, c, G, B)) + bounds.encode()) not in self._solutions:
            g, A, e = G[0], G[1:], self.constraints.equalities
            box = None if bounds == "none" else np.transpose(self.box) - x[:, None] * (bounds != "on d")
            self._solutions[key] = np.nan * x, np.nan * c
            with suppress(ValueError):  # something is not finite
                if (qp := solve_qp(B, g, A[:e], -c[:e], A[e:], -c[e:], box)).success:
                    self._solutions[key] = qp.x, np.append(qp.multipliers.equality, qp.multipliers.inequality)
        return self._solutions[key]

    def steps(self, biases: list[Any], options: Options, rows: Array) -> Iterator[Array]:
        """Yield each direction, then the next B. A row is an iterate, its first trial, n draws, and perhaps B."""
        n, X, old = self.n, rows[:, : self.n], np.zeros(len(self.constraints))
        is_equality = np.arange(len(old)) < self.constraints.equalities

        @cache
        def their_G(k: int) -> Array:
            G = self.linearised(X[k])[1]
            if "difference" in options:
                return G + biases[k] * np.append(1, np.full(len(old), options["difference"]))[:, None]
            return G + rows[k, 2 * n : 3 * n] * self._difference_error(X[k]) if options["noise"] > DOUBLE else G

        B = self._our_first if options.get("ours") else np.eye(n)
        if options.get("start"):
            B = B * self._first_multiple(X[0], rows[0, n : 2 * n])
        for k in range(len(rows) - 1):
            B = rows[k, 3 * n :].reshape(n, n) if rows.shape[1] > 3 * n else B
            G_of_g, G_of_A = (their_G(max(k - options.get(lag, 0), 0)) for lag in ("g_lag", "A_lag"))
            G, c = np.vstack([options.get("g", 1) * G_of_g[0], G_of_A[1:]]), self.linearised(X[k])[0]
            c = np.where(is_equality | (c < 0), options.get("c", 1), 1) * c
            d, multipliers = self.solution(X[k], c, G, options.get("B", 1) * B, options.get("bounds", ""))

            s = X[k + 1] - X[k]
            share: Any = {"blended": s @ d / (d @ d), "old": 0}.get(options.get("multipliers", ""), 1)
            used = options.get("y", 1) * (old + share * (multipliers - old))
            y = np.append(1, -used) @ their_G(k + 1) - np.append(1, -(old if "mixed" in options else used)) @ their_G(k)
            old = used if share else multipliers
            if options.get("exact"):
                B = self._slopes(partial(self.lagrangian_gradient, used), X[k + 1])
            else:
                if k == 0 and "rescale" in options and s @ y > 0:
                    B = B * (y @ y / (s @ y) if options["rescale"] == "yy" else s @ y / (s @ B @ s))
                B = updated(B, d if "s" in options else s, options.get("turn", 1) * y, options)
            yield np.append(options.get("d", 1) * d, B)
            if np.isfinite(B).all() and np.linalg.eigvalsh(B + B.T).min() <= 0:  # most programs then start afresh
                B = np.eye(n)

    @cached_property
    def _our_first(self) -> Array:
        return self.minimum(options={"maxiter": 1}, trace=True).steps[0].hessian

    def _first_multiple(self, x: Array, trial: Array) -> float:
        """The b for which the first trial solves the quadratic program with B = b I."""
        (c, G), d = self.linearised(x), trial - x
        free = (self.box[0] < trial - ACTIVE) & (trial + ACTIVE < self.box[1])
        active = np.abs(c + G[1:] @ d) <= ACTIVE * (1 + np.abs(c))
        active[: self.constraints.equalities] = True
        system = np.column_stack([d, G[1:][active].T])[free]
        b = np.linalg.lstsq(system, -G[0, free])[0][0] if np.isfinite(system).all() else 1.0
        return float(b) if b > 0 else 1.0

    def behind(self, trials: Array) -> Array:
        """The iterates, if each row after the start is only the first trial of a line search, as SLSQP reports them.

        The next trial meets the constraints as linearised at the hidden iterate, which fixes the step length.
        """
        X = [trials[0]]
        for trial, following in zip(trials[1:-1], trials[2:], strict=True):

            def miss(length: float, trial: Array = trial, following: Array = following) -> float:
                c, G = self.linearised(x := X[-1] + length * (trial - X[-1]))
                linear, e = c + G[1:] @ (following - x), self.constraints.equalities
                return float(np.abs(linear[:e]).sum() or np.abs(linear).min(initial=0))

            lengths = np.linspace(1, 0, 41)
            length = lengths[np.argmin([miss(each) for each in lengths])]
            for width in 5.0 ** -np.arange(2, 15) if miss(1) > ACTIVE * np.abs(following - trial).max() else ():
                length = min(length + width * np.linspace(-1, 1, 11), key=miss)
            X.append(X[-1] + (length if miss(length) < miss(1) / 100 else 1) * (trial - X[-1]))
        return np.array([*X, trials[-1]])
