"""`minimize`: SciPy's call form around the SQP method of `algorithms/sqp.py` and its safeguards."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from refimpl.algorithms.sqp import TOLERANCE, HessianUpdate, LineSearch, SqpStep, Subproblem
from refimpl.numerics.checks import Array, as_array, as_flag, as_matrix, as_number
from refimpl.numerics.program import Multipliers, Point
from refimpl.solvers.domain import as_start, given_derivative, returned
from refimpl.solvers.hessian import given_hessian, made_positive, measured_hessian
from refimpl.solvers.program import UserProgram
from refimpl.solvers.qp import is_positive_definite
from refimpl.solvers.sqp_safeguards import safeguarded_steps
from refimpl.solvers.steps import Result, budget, finish, with_callback

MAX_ITERATIONS = 1000

LOOSEST = 1e-4  # beyond this tolerance, success would mean little
ROUNDED = 1e-6  # of its diagonal: how far a user's B may be from symmetric and positive by rounding
OPTIONS = ("maxiter", "ftol", "eps", "finite_diff_rel_step", "disp", "iprint", "workers")  # SLSQP's


@dataclass(frozen=True, eq=False, kw_only=True)
class MinimizeResult(Result[SqpStep]):
    """The answer of `minimize`."""

    fun: float
    jac: Array = field(repr=False)  # the objective's gradient
    njev: int
    multipliers: Multipliers
    maxcv: float  # the largest violation of a constraint, in that constraint's unit


def minimize(
    fun: Callable[..., Any],
    x0: ArrayLike,
    args: Any = (),
    method: str | None = None,
    jac: Callable[..., Any] | bool | str | None = None,
    hess: Callable[..., Any] | str | None = None,
    hessp: None = None,
    bounds: Any = None,
    constraints: Any = (),
    tol: float | None = None,
    callback: Callable[..., Any] | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    hessian: ArrayLike | None = None,
    hessian_update: HessianUpdate | None = None,
    line_search: LineSearch | None = None,
    watchdog: bool = True,
    relaxation: bool = True,
    trace: bool = False,
) -> MinimizeResult:
    """Find a local minimum under bounds and constraints, by sequential quadratic programming.

    No function is ever called outside the bounds.

    Parameters
    ----------
    fun : callable
        The objective, `fun(x, *args)`.
    x0 : array_like
        The start, of at most 5,000 variables. It is moved within the bounds.
    args : tuple
        Further arguments of `fun`, `jac` and `hess`.
    method : {None, "SQP", "SLSQP"}
        All mean the same.
    jac : callable, True or str, optional
        The gradient, or True if `fun` returns (value, gradient). By default forward differences, and central ones
        where those are too coarse; "3-point" and "cs" take central ones throughout.
    hess : callable or str, optional
        The objective's Hessian, for Newton's method in place of BFGS. Each nonlinear constraint then needs its own
        `hess(x, v)`, the sum of its values' Hessians times `v`. "2-point" takes them all by differences.
    hessp : None
        Refused: the method needs the whole matrix.
    bounds : sequence of (low, high), or `scipy.optimize.Bounds`, optional
        One pair for each variable, or one for all. None or an infinity is no bound.
    constraints : dict, `LinearConstraint`, `NonlinearConstraint`, or a sequence of them
        A dictionary has "type" ("eq", or "ineq" for fun(x) >= 0) and "fun", and may have "jac", "hess" and "args".
    tol : float, default 1e-7
        The relative tolerance of the KKT conditions. One above 1e-4 counts as 1e-4.
    callback : callable, optional
        Called after each iteration with x, or with the step's fields if its parameter is named
        `intermediate_result`. Raising StopIteration, or returning True, ends the run.
    options : dict, optional
        "maxiter" (1000); "ftol", the same as `tol`; "eps" or "finite_diff_rel_step", the absolute or the relative
        step of all differences, one number or one for each variable. "disp", "iprint" and "workers" have no effect.
    hessian : array_like, optional
        The first B, symmetric and positive definite. By default it is diagonal, in the problem's own units.
    hessian_update : callable, optional
        `hessian_update(B, s, y)` returns the next B, symmetric and positive definite. By default damped BFGS.
    line_search : callable, optional
        `line_search(phi, slope)` returns a step length from 0 to 1, where `phi(alpha)` is the merit function along the
        step and `slope` is its derivative at 0. A length of 0 gives up. By default parabolic backtracking.
    watchdog, relaxation : bool, default True
        False turns that device off, to show what it is for.
    trace : bool, default False
        Keep every step record in `.steps`.

    Returns
    -------
    MinimizeResult
        `x`, `fun`, `jac`, `success`, `status`, `message`, `multipliers`, `maxcv`, `nit`, `nfev`, `njev` and `steps`.

    Examples
    --------
    >>> result = minimize(lambda x: x @ x, [3, 1], constraints={"type": "ineq", "fun": lambda x: x[0] + x[1] - 2})
    >>> print(result.success, result.x.round(6), result.multipliers.inequality.round(6))
    True [1. 1.] [2.]
    """
    if method is not None and str(method).upper() not in ("SLSQP", "SQP"):
        raise ValueError(f"unknown method {method!r}; the only one is SQP, which also answers to 'SLSQP'")
    if hessp is not None:
        raise ValueError("hessp is not supported, since SQP needs the whole matrix; give hess, or leave it out")
    options = options or {}
    if unknown := set(options) - set(OPTIONS):
        raise ValueError(f"unknown option {unknown.pop()!r}; choose from {', '.join(OPTIONS)}")
    tol = min(as_number(options.get("ftol", TOLERANCE if tol is None else tol), "tol", low=0), LOOSEST)
    limit = MAX_ITERATIONS if options.get("maxiter") is None else options["maxiter"]
    args = args if isinstance(args, tuple) else (args,)
    program = program_of(fun, x0, args, jac, bounds, constraints, options)

    settings: dict[str, Any] = {"watchdog": as_flag(watchdog, "watchdog")}
    settings["relaxation"] = as_flag(relaxation, "relaxation")
    if hessian is not None:
        settings["hessian"] = _positive_definite(as_matrix(hessian, "hessian"), len(program.x0), "hessian must be")
    if hess is not None:
        if hessian_update is not None:
            raise ValueError("hess takes the place of hessian_update, so give only one of them")
        settings["exact_hessian"] = _exact_hessian(program, hess, args)
    if hessian_update is not None:
        settings["hessian_update"] = _checked_update(hessian_update)
    if line_search is not None:
        settings["line_search"] = _checked_search(line_search)

    steps = safeguarded_steps(program, tol, **settings)
    steps = budget(steps, int(limit) if isinstance(limit, float) and limit.is_integer() else limit)
    last, kept = finish(with_callback(steps, callback, _extras), trace)
    maxcv = float(last.subproblem.point.violation.max(initial=0))
    return MinimizeResult.of(
        last, kept, fun=last.fun, jac=last.gradient.copy(), njev=program.njev, multipliers=last.multipliers, maxcv=maxcv
    )


def program_of(
    fun: Any, x0: ArrayLike, args: tuple[Any, ...], jac: Any, bounds: Any, constraints: Any, options: Mapping[str, Any]
) -> UserProgram:
    """The problem that these arguments of `minimize` pose."""
    x = as_start(x0)
    if not callable(fun):
        raise ValueError(f"fun must be a function, not {fun!r}")
    if jac is True:
        objective, gradient = _split(lambda x: fun(x, *args))
    else:
        given = given_derivative(jac, "jac")
        objective, gradient = lambda x: fun(x, *args), given and (lambda x: given(x, *args))
    with np.errstate(all="ignore"):
        program = UserProgram(objective, x, gradient, bounds, constraints, _difference_step(options, len(x)))
        if jac in ("3-point", "cs"):
            program.refine(program.trial(program.x0).x)
    return program


def _extras(step: SqpStep) -> dict[str, Any]:
    names = [name for name, member in vars(SqpStep).items() if isinstance(member, property)]
    return {name: getattr(step, name) for name in names} | {"jac": step.gradient}


def _split(both: Callable[[Array], Any]) -> tuple[Callable[[Array], Any], Any]:
    """The objective and the gradient, from one function that returns both."""
    latest: dict[bytes, Any] = {}

    def pair(x: Array) -> Any:
        if (key := x.tobytes()) not in latest:
            latest.clear()
            latest[key] = both(x)
            if not isinstance(latest[key], tuple | list) or len(latest[key]) != 2:
                raise ValueError("with jac=True, fun must return the value and the gradient")
        return latest[key]

    return lambda x: pair(x)[0], lambda x: pair(x)[1]


def _difference_step(options: Mapping[str, Any], n: int) -> Callable[[Array], Array] | None:
    """The user's step for each variable at x. As in SciPy, a relative step at x = 0 is taken as relative to 1."""
    names = [name for name in ("eps", "finite_diff_rel_step") if options.get(name) is not None]
    if not names:
        return None
    if len(names) > 1:
        raise ValueError("eps and finite_diff_rel_step both set the step of the differences, so give only one of them")
    step = as_array(options[names[0]], names[0])
    if step.shape not in ((), (1,), (n,)) or not (step > 0).all():
        raise ValueError(f"{names[0]} must be a positive number, or one for each of the {n} variables")
    if names == ["eps"]:
        return lambda x: np.broadcast_to(step, n)
    return lambda x: step * np.where(x, np.abs(x), 1)


def _exact_hessian(program: UserProgram, hess: Any, args: tuple[Any, ...]) -> Callable[[Point, Subproblem], Array]:
    given = given_derivative(hess, "hess")
    if given and (lacking := [part.name for part in program.rows.parts if not part.hess]):
        raise ValueError(
            f"with hess, {lacking[0]} needs a 'hess' too: a function (x, v) -> Σ vᵢ ∇²cᵢ. Or pass hess='2-point'"
        )

    def exact(point: Point, qp: Subproblem) -> Array:
        if given:
            W = given_hessian(program, lambda x: given(x, *args), point.x, qp.multipliers)
        else:
            W = measured_hessian(program, point, qp.multipliers, qp.x_scale)
        return made_positive(W, point, qp.active, qp.x_scale)

    return exact


def _positive_definite(B: Array, n: int, must: str) -> Array:
    roots = np.sqrt(np.abs(B.diagonal()))
    symmetric = B.shape == (n, n) and (np.abs(B - B.T) <= ROUNDED * np.outer(roots, roots)).all()
    if not (symmetric and is_positive_definite(B, margin=-ROUNDED)):
        raise ValueError(f"{must} a symmetric, positive definite matrix of {n} by {n}")
    return (B + B.T) / 2


def _checked_update(update: Any) -> HessianUpdate:
    _require_call(update, "hessian_update", "B", "s", "y")

    def checked(B: Array, s: Array, y: Array) -> Array:
        if not (s @ B @ s > 0 and np.isfinite(y).all()):  # no step, or rounding has spoilt B
            return B
        new = returned(update(B.copy(), s.copy(), y.copy()), B.shape, "hessian_update")
        return _positive_definite(new, len(B), f"after a step with sᵀy = {s @ y:.3g}, hessian_update did not return")

    return checked


def _checked_search(search: Any) -> LineSearch:
    _require_call(search, "line_search", "phi", "slope")

    def checked(phi: Callable[[float], float], slope: float) -> float:
        alpha = search(phi, slope)
        if isinstance(alpha, bool) or not (isinstance(alpha, Real) and 0 <= float(alpha) <= 1):
            raise ValueError(f"line_search must return a step length from 0 to 1, not {alpha!r}")
        return float(alpha)

    return checked


def _require_call(function: Any, name: str, *parameters: str) -> None:
    try:
        signature(function).bind(*parameters)
    except TypeError:
        raise ValueError(f"{name} must be a function of ({', '.join(parameters)}), not {function!r}") from None
