"""`least_squares`: SciPy's call form around the Levenberg-Marquardt loop."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from refimpl.algorithms.levenberg_marquardt import LMStep, diagonal_scaling, identity_scaling, largest_scaling
from refimpl.numerics.checks import Array, Mask, as_array, as_box, as_flag, as_number, choose, quoted
from refimpl.solvers.damping import as_rule
from refimpl.solvers.domain import UserResiduals, as_start, given_derivative, require_arguments
from refimpl.solvers.lm_problem import Evaluations, Linearisation, Problem, Settings
from refimpl.solvers.lm_safeguards import safeguarded
from refimpl.solvers.losses import Loss
from refimpl.solvers.steps import Result, budget, finish, with_callback

SCALINGS = {"more": largest_scaling, "diagonal": diagonal_scaling, "identity": identity_scaling}
METHODS = dict.fromkeys(["trf", "dogbox", "lm"])

# SciPy's settings that allow an earlier stop, or choose how the work is done. The fit here runs to the limit of
# rounding, which meets any tolerance.
WITHOUT_EFFECT = {"ftol", "xtol", "gtol", "tr_solver", "tr_options", "verbose", "workers"}


@dataclass(frozen=True, eq=False, kw_only=True)
class LeastSquaresResult(Result[LMStep]):
    """The answer of `least_squares`."""

    cost: float  # half the sum of squares, or of the robust loss
    standard_errors: Array  # infinite for a parameter that the data do not determine
    optimality: float  # the largest entry of the gradient that no bound holds back
    njev: int
    ncalls: int  # all calls of `fun`. `nfev`, like SciPy's, counts only the start and the trial points.
    fun: Array = field(repr=False)  # the residuals
    jac: Array = field(repr=False)
    grad: Array = field(repr=False)
    active_mask: Array = field(repr=False)  # -1 on a lower bound, 1 on an upper one
    covariance: Array = field(repr=False)  # s^2 (J'J)^-1, with s^2 = 2 cost / (rows - rank)
    unscaled_covariance: Array = field(repr=False)  # (J'J)^-1, for residuals already divided by their known errors
    rank: int = field(repr=False)  # of J


def least_squares(
    fun: Callable[..., ArrayLike],
    x0: ArrayLike,
    jac: Callable[..., ArrayLike] | str | None = None,
    bounds: Any = (-np.inf, np.inf),
    method: str | None = None,
    *,
    args: tuple[Any, ...] = (),
    kwargs: Mapping[str, Any] | None = None,
    loss: str | Callable[[Array], ArrayLike] = "linear",
    f_scale: float = 1.0,
    damping: Any = "more",
    linear_solve: Callable[[Array, Array, float], ArrayLike] | None = None,
    scaling: str = "more",
    x_scale: ArrayLike | str | None = None,
    acceleration: bool = True,
    rescue: bool = True,
    diff_step: ArrayLike | None = None,
    max_iterations: int = 2000,
    max_nfev: int | None = None,
    callback: Callable[..., Any] | None = None,
    trace: bool = False,
    **scipy_settings: Any,
) -> LeastSquaresResult:
    """Minimise half the sum of squares of the residuals, by Levenberg-Marquardt.

    Parameters
    ----------
    fun : callable
        `fun(x, *args, **kwargs)` returns the vector of residuals. Masked rows do not count.
    x0 : array_like
        The start. One outside the bounds is moved onto them.
    jac : callable, optional
        Returns the Jacobian, with a row for each residual. It is checked before success is claimed. Without it, or
        with SciPy's "2-point", "3-point" or "cs", finite differences serve.
    bounds : (lower, upper) or scipy.optimize.Bounds
        Each is a number, or one for each parameter. Nothing outside them is evaluated.
    method : {"trf", "dogbox", "lm"}, optional
        SciPy's names all give the same method here.
    args, kwargs
        Passed on to `fun` and `jac`.
    loss : {"linear", "soft_l1", "huber", "cauchy", "arctan"} or callable
        SciPy's robust losses, under which an outlier counts for less than its square.
    f_scale : float
        The size of residual from which a robust loss departs from the square.
    damping : {"more", "marquardt", "nielsen"}, callable or rule
        How a trial sets the next damping. A function is called as `damping(mu, rho)`, and returns the next mu.
    linear_solve : callable, optional
        Replaces the SVD in each step. `linear_solve(J, r, mu)` returns the d of (J'J + mu I) d = -J'r. The J that it
        receives is already scaled by D.
    scaling : {"more", "diagonal", "identity"}
        The matrix D: the greatest length so far of each column of J, its present length, or 1.
    x_scale : array_like or "jac", optional
        SciPy's typical size of each parameter, which fixes D at `1 / x_scale`.
    acceleration : bool
        False turns off geodesic acceleration and Anderson's extrapolation, and so gives a textbook's steps.
    rescue : bool
        False ends a fit where it is stuck, without variable projection or a jump off a saddle or a plateau.
    diff_step : array_like, optional
        The step of the finite differences, relative to each parameter, for a function that is noisy or rounded.
    max_iterations : int
        The limit on accepted steps.
    max_nfev : int, optional
        The limit on evaluations at the start and at trial points. As in SciPy, those for derivatives do not count.
    callback : callable, optional
        Called after each iteration as `callback(x)` or `callback(intermediate_result)`. It may raise StopIteration.
    trace : bool
        True keeps every step record in `.steps`.
    **scipy_settings
        `ftol`, `xtol`, `gtol`, `tr_solver`, `tr_options`, `verbose` and `workers` are accepted and have no effect.
        `jac_sparsity` is refused.

    Returns
    -------
    LeastSquaresResult
        SciPy's fields, and `standard_errors`, `covariance`, `ncalls` and `steps`. `success` means a local minimum.

    Examples
    --------
    >>> age = np.array([3, 7, 28, 90])
    >>> fit = least_squares(lambda p: p[0] * age / (p[1] + age) - [21.0, 32.5, 43.1, 48.2], x0=[30, 1])
    >>> print(fit.success, fit.x.round(1), fit.standard_errors.round(1))
    True [50.  4.] [0.7 0.2]
    """
    _check_scipy_settings(scipy_settings, method, jac)
    x = as_start(x0)
    lower, upper = box(bounds, x)
    if linear_solve is not None:
        require_arguments(linear_solve, "linear_solve", "J", "r", "mu")
    settings = Settings(
        rule=as_rule(damping),
        scaling=_scaling(scaling, x_scale, len(x)),
        acceleration=as_flag(acceleration, "acceleration"),
        diff_step=None if diff_step is None else _positive(diff_step, "diff_step", len(x)),
        linear_solve=linear_solve,
        rescue=as_flag(rescue, "rescue"),
    )
    evaluations = Evaluations() if max_nfev is None else Evaluations(as_number(max_nfev, "max_nfev", low=1))
    user = UserResiduals(fun, jac, args, kwargs)
    jacobian = user.jacobian if given_derivative(jac, "jac") else None
    plain = Problem(user.residuals, jacobian, lower, upper, settings, evaluations)
    robust = None if isinstance(loss, str) and loss == "linear" else Loss(loss, f_scale)
    problem = _under_loss(plain, robust) if robust else plain

    steps = budget(safeguarded(problem, np.clip(x, lower, upper), plain.fun), max_iterations)
    last, kept = finish(with_callback(steps, callback, lambda step: {"fun": user.residuals(step.x)}), trace)

    with np.errstate(all="ignore"):
        model = _final_model(problem, plain, robust, last.x)
        margin = 10 if diff_step is None else 1  # a noisy function's differences have few digits to spare
        unscaled, rank = inverse_gram(model, lower == upper, margin)
    rows = np.count_nonzero(model.J.any(axis=1) | (model.r != 0))  # a row that is masked or has weight 0 is all zeros
    covariance = scaled_covariance(unscaled, last.cost, rows - rank)
    side = (last.x == upper).astype(int) - (last.x == lower)
    held = (side * last.gradient < 0) | (lower == upper)
    return LeastSquaresResult.of(
        last,
        kept,
        cost=last.cost,
        standard_errors=np.sqrt(covariance.diagonal()),
        optimality=float(np.abs(last.gradient[~held]).max(initial=0)),
        njev=problem.njev,
        ncalls=user.calls,
        fun=model.r,
        jac=model.J,
        grad=last.gradient.copy(),
        active_mask=side,
        covariance=covariance,
        unscaled_covariance=unscaled,
        rank=rank,
    )


def inverse_gram(model: Linearisation, fixed: Mask, margin: float) -> tuple[Array, int]:
    """(J'J)^-1, and the rank of J in directions that are `margin` times clear of its error."""
    n = len(model.x)
    if not model.finite:
        return np.full((n, n), np.inf), 0
    if model.is_clear(margin):
        return model.svd.inverse_gram(model.unscale), n
    system = model.trusted(~fixed, margin, resolution=0)
    matrix = system.svd.inverse_gram(system.unscale)
    unknown = 1 - np.sum(system.svd.Vt**2, axis=0) > 1e-10  # its own axis does not lie in the row space of J
    matrix[unknown] = matrix[:, unknown] = np.inf
    matrix[fixed] = matrix[:, fixed] = 0
    return matrix, len(system.svd.s)


def scaled_covariance(unscaled: Array, cost: Any, degrees_of_freedom: Any) -> Array:
    """s^2 (J'J)^-1, for one fit or a stack. A curve through every point leaves no row to estimate s from."""
    spare_rows = np.asarray(degrees_of_freedom)[..., None, None]
    variance = 2 * np.asarray(cost)[..., None, None] / np.maximum(spare_rows, 1)
    known = np.isfinite(unscaled) & (spare_rows > 0)
    return np.multiply(unscaled, variance, out=np.full_like(unscaled, np.inf), where=known)


def _under_loss(plain: Problem, loss: Loss) -> Problem:
    fun, jac = plain.fun, plain.jac
    chained = None if jac is None else lambda x: loss.slopes(fun(x))[:, None] * jac(x)
    return Problem(
        lambda x: loss.residuals(fun(x)), chained, plain.lower, plain.upper, plain.settings, plain.evaluations
    )


def _final_model(problem: Problem, plain: Problem, loss: Loss | None, x: Array) -> Linearisation:
    """The user's own residuals at x, with the Jacobian that SciPy reports."""
    if loss is None and problem.model.x is x:
        return problem.model
    plain.differences.central = True
    model = plain.linearised(x, plain.fun(x))
    if loss is None:
        return model
    return Linearisation(plain, x, loss.weights(model.r)[:, None] * model.J, model.r, model.D)


def _check_scipy_settings(settings: dict[str, Any], method: str | None, jac: Any) -> None:
    if method is not None:
        choose(METHODS, method, "method")
    if settings.pop("jac_sparsity", None) is not None and not callable(jac):
        raise ValueError("jac_sparsity is not supported: every Jacobian here is dense. Leave it out, or give `jac`.")
    if unknown := settings.keys() - WITHOUT_EFFECT:
        raise ValueError(f"least_squares has no setting {quoted(sorted(unknown))}")


def _scaling(name: str, x_scale: Any, n: int) -> Callable[[Array, Array], Array]:
    if x_scale is None or (isinstance(x_scale, str) and x_scale == "jac"):
        return choose(SCALINGS, name, "scaling")
    fixed = 1 / _positive(x_scale, "x_scale", n)
    return lambda J, D: fixed


def _positive(values: ArrayLike, name: str, n: int) -> Array:
    array = as_array(values, name)
    if array.shape not in ((), (1,), (n,)) or not (array > 0).all():
        raise ValueError(f"{name} must be a positive number, or one for each of the {n} parameters")
    return np.full(n, array)


def box(bounds: Any, x: Array) -> tuple[Array, Array]:
    """The lower and upper bounds. For two parameters, they could also be read as `minimize`'s (low, high) pairs."""
    pair = (bounds.lb, bounds.ub) if hasattr(bounds, "lb") else (-np.inf, np.inf) if bounds is None else bounds
    if not hasattr(pair, "__len__") or len(pair) != 2:
        raise ValueError("bounds must be the pair (lower, upper), and not a (low, high) pair for each parameter")
    if len(x) == 2 and not hasattr(bounds, "lb") and all(np.shape(side) == (2,) for side in pair):
        low, high = np.array(pair, dtype=float)  # None becomes NaN, which no start fits
        as_pairs = np.fmax([low[0], high[0]], -np.inf), np.fmin([low[1], high[1]], np.inf)
        if not ((low <= x) & (x <= high)).all() and ((as_pairs[0] <= x) & (x <= as_pairs[1])).all():
            meant = ", ".join(str(side.tolist()).replace("inf", "np.inf") for side in as_pairs)
            raise ValueError(
                "bounds are read as (lower, upper), but the start fits them only as a (low, high) pair for each "
                f"parameter. If you meant that, write bounds=({meant})."
            )
    return as_box(pair[0], pair[1], len(x))
