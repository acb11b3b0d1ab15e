"""Whether a claimed answer is a KKT point, by tests (1) to (4) of `solvers/optimality.py`, with W measured."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from refimpl.algorithms.sqp import Subproblem, first_hessian
from refimpl.numerics.checks import Array, Mask, as_number, as_vector
from refimpl.numerics.exchange import solve_from_guess
from refimpl.numerics.program import Layout, Multipliers, Point, typical_scales
from refimpl.solvers.display import brief
from refimpl.solvers.hessian import made_positive, measured_hessian
from refimpl.solvers.minimize import program_of
from refimpl.solvers.optimality import is_level, is_resolved, stationarity_limits
from refimpl.solvers.program import UserProgram

FIVE_DIGITS = 5e-5  # the largest relative error of a number that is rounded to five digits
MAX_VARIABLES = 500  # without a gradient, the Hessian takes 4 n² evaluations
TO_ZERO = 0.01  # a variable's right value is taken for 0 if Newton's step leaves less than this share of it
LEAST_SIZE = 1e-9  # of a variable at 0 with nothing to compare it to: differences leave a trace of slope even there
SHOWN = 5  # violations, in the printed verdict


@dataclass(frozen=True, eq=False, repr=False)
class OptimumCheck:
    """True if x is a KKT point. Printing it gives the verdict in words."""

    violations: list[str]  # a sentence for each condition that fails
    multipliers: Multipliers  # those that best explain the gradient, on the constraints that bind
    residual: Array  # what they leave of it: the Lagrangian's gradient
    maxcv: float  # the largest violation of a constraint or a bound, in its own unit

    def __bool__(self) -> bool:
        return not self.violations

    def __repr__(self) -> str:
        if self:
            found = [f"{kind} {brief(values)}" for kind, values in vars(self.multipliers).items() if values.any()]
            return f"x is a KKT point. Multipliers: {', '.join(found) or 'all 0'}."
        more = [f"... and {hidden} more."] if (hidden := len(self.violations) - SHOWN) > 0 else []
        return "\n".join(["x is not a KKT point.", *self.violations[:SHOWN], *more])


def check_optimum(
    fun: Callable[..., Any],
    x: ArrayLike,
    bounds: Any = None,
    constraints: Any = (),
    *,
    jac: Callable[..., Any] | bool | None = None,
    args: Any = (),
    tol: float = FIVE_DIGITS,
) -> OptimumCheck:
    """Say whether x meets the Karush-Kuhn-Tucker (KKT) conditions for a minimum of `fun`.

    These are the first-order conditions, which a maximum or a saddle meets too. Nothing is called outside the bounds.

    Parameters
    ----------
    fun, bounds, constraints, jac, args
        The problem, as `minimize` takes it. Derivatives that are not given are taken by central differences.
    x : array_like
        The claimed answer, of at most 500 variables.
    tol : float, default 5e-5
        The relative error that each variable may have. The default passes an answer that is printed to five digits.

    Returns
    -------
    OptimumCheck
        True or false, with `violations` (sentences), `multipliers` as in `minimize`, `residual` and `maxcv`.

    Examples
    --------
    >>> line = {"type": "ineq", "fun": lambda x: x[0] + x[1] - 2}
    >>> check_optimum(lambda x: x @ x, [1, 1], constraints=line)
    x is a KKT point. Multipliers: inequality [2].
    >>> check_optimum(lambda x: x @ x, [0.9, 0.9], constraints=line)
    x is not a KKT point.
    Inequality 0 is violated by 0.2.
    """
    claimed, tol = as_vector(x, "x"), as_number(tol, "tol", low=0, high=1)
    if len(claimed) > MAX_VARIABLES:
        raise ValueError(f"x has {len(claimed)} variables, but at most {MAX_VARIABLES} can be checked")
    program = program_of(fun, claimed, args if isinstance(args, tuple) else (args,), jac, bounds, constraints, {})
    layout = program.layout
    with np.errstate(all="ignore"):
        program.refine(program.trial(program.x0).x)
        point = program.at(program.x0)
        violation = point.violation.copy()
        violation[layout.general :] = np.maximum(layout.sign * (layout.limit - claimed[layout.variable]), 0)
        if not point.is_finite:
            undefined = "A function or a derivative is NaN or infinite at x."
            return OptimumCheck([undefined], layout.split(np.nan * violation), point.g, float(violation.max(initial=0)))
        newton, W = _newton(program, point)
        size = _sizes(newton, tol)
        row_limits, sensitivity = point.row_limits(size, tol), np.abs(W) @ size
        found = [
            f"{_name(layout, i)} is violated by {violation[i]:.3g}." for i in np.flatnonzero(violation > row_limits)
        ]
        binding = point.c <= row_limits  # (3): only these rows may have a multiplier
        binding[: layout.equalities] = True
        multipliers = _fitted(program, newton, binding, layout.equalities)

        def excess(multipliers: Array) -> Array:
            """The Lagrangian's gradient over what (1) allows."""
            limits = stationarity_limits(point, multipliers, size, tol) + tol * sensitivity
            return np.abs(point.lagrangian_gradient(multipliers)) / (limits + 1e-300)

        residual = point.lagrangian_gradient(multipliers)
        if (excess(multipliers) > 1).any():
            either_sign = _fitted(program, newton, binding, int(binding.sum()))
            if (excess(either_sign) <= 1).all():
                found += _wrong_signs(layout, either_sign)
            for j in np.argsort(-excess(multipliers))[: np.count_nonzero(excess(multipliers) > 1)]:
                found.append(f"The Lagrangian's slope along x[{j}] is {residual[j]:.3g}, where it should be 0.")
        elif not (found or is_level(point, residual, size, tol) or (np.abs(newton.d) <= tol * size).all()):
            found.append(f"x lies on the sloping floor of a narrow valley: Newton's step is {brief(newton.d)}.")
        if not is_resolved(program, point, size, sensitivity):
            found.append(f"The objective has noise of about {program.f_noise:.1g}, which hides its slope.")
    return OptimumCheck(found, layout.split(multipliers), residual, float(violation.max(initial=0)))


def _newton(program: UserProgram, point: Point) -> tuple[Subproblem, Array]:
    """SQP's subproblem with the measured Hessian W, and W, which needs the multipliers of a rougher one."""
    x_scale, rows = typical_scales(point, program.layout.general), np.arange(program.layout.equalities)
    rough = Subproblem(program, point, first_hessian(point, x_scale), rows, x_scale, relaxation=True)
    W = measured_hessian(program, point, rough.multipliers, np.abs(point.x))
    return Subproblem(program, point, made_positive(W, point, rough.active, x_scale), rows, x_scale, relaxation=True), W


def _sizes(newton: Subproblem, tol: float) -> Array:
    """What each variable's error is relative to. One that is as good as 0 is compared with the others.

    It takes the size of the largest, or less if at that size it would outweigh all the others in f.
    """
    point, size, curvature = newton.point, np.abs(newton.point.x), newton.B.diagonal()
    to_zero = (np.abs(point.x + newton.d) <= TO_ZERO * size) & (size > 0)
    largest = size[~to_zero].max(initial=0) or 1.0
    terms = abs(point.f) + np.abs(point.g) @ size + curvature @ size**2
    as_zero = np.where(to_zero, largest, np.minimum(largest, np.sqrt(terms / curvature)))
    return np.where(size <= tol * as_zero, np.maximum(as_zero, LEAST_SIZE), size)


def _fitted(program: UserProgram, newton: Subproblem, binding: Mask, signless: int) -> Array:
    """The λ on the binding rows that best explains g. The first `signless` of them may be negative."""
    multipliers, A = np.zeros(len(binding)), newton.point.A[binding]
    zeros, guess = np.zeros(len(A)), np.arange(signless)
    *_, multipliers[binding] = solve_from_guess(
        newton.B, newton.point.g, A, zeros, signless, guess, program.jacobian_error, zeros
    )
    return multipliers


def _wrong_signs(layout: Layout, multipliers: Array) -> Iterator[str]:
    for i in layout.equalities + np.flatnonzero(multipliers[layout.equalities :] < 0):
        hint = " An inequality means c(x) >= 0 here; is its sign reversed?" * bool(i < layout.general)
        yield f"{_name(layout, i)} would need the negative multiplier {multipliers[i]:.3g}: f falls away from it.{hint}"


def _name(layout: Layout, row: Any) -> str:
    """Rows are counted from 0 within their kind, as in `Multipliers`."""
    if row < layout.general:
        return f"Equality {row}" if row < layout.equalities else f"Inequality {row - layout.equalities}"
    k = row - layout.general
    return f"The {'lower' if layout.sign[k] > 0 else 'upper'} bound of x[{layout.variable[k]}]"
