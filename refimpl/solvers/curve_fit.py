"""`curve_fit`: SciPy's call form for a curve and its data, around `least_squares`."""

import warnings
from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from refimpl.numerics.checks import Array, Mask, as_array, as_vector, choose
from refimpl.solvers.least_squares import box, least_squares, scaled_covariance

NAN_POLICIES = {"raise": False, "omit": True}
RENAMED = {"maxfev": "max_nfev", "Dfun": "jac"}  # `leastsq`'s names, which SciPy's curve_fit passes on


def curve_fit(
    f: Callable[..., ArrayLike],
    xdata: Any,
    ydata: ArrayLike,
    p0: ArrayLike | None = None,
    sigma: ArrayLike | None = None,
    absolute_sigma: bool = False,
    check_finite: bool | None = None,
    bounds: Any = (-np.inf, np.inf),
    method: str | None = None,
    jac: Callable[..., ArrayLike] | str | None = None,
    *,
    full_output: bool = False,
    nan_policy: str | None = None,
    **settings: Any,
) -> tuple[Any, ...]:
    """Fit the curve `f(xdata, *parameters)` to `ydata`.

    Parameters
    ----------
    f : callable
        The curve. It takes `xdata` first, and then one argument for each parameter.
    xdata : array_like or object
        The inputs, with the points along the last axis. Anything but an array, list or tuple reaches `f` as it is.
    ydata : array_like
        One measurement for each point. A point that is masked here or in `xdata` does not count.
    p0 : array_like, optional
        The start. By default each parameter starts at 1, or inside its bounds, as in SciPy.
    sigma : array_like, optional
        The standard deviation of each measurement, or their covariance matrix. An infinite one is a weight of 0.
    absolute_sigma : bool
        True takes `sigma` as it is. False takes it for relative weights, and estimates its scale from the residuals.
    check_finite : bool, optional
        Has no effect: NaN and infinity in the data are always refused, unless `nan_policy` omits the NaN.
    bounds, method, jac
        As for `least_squares`, but `jac` is called as `jac(xdata, *parameters)`.
    full_output : bool
        True also returns SciPy's `infodict` (with "fvec" and "nfev"), `mesg` and `ier`.
    nan_policy : {"raise", "omit"}, optional
        "omit" leaves out the points that hold NaN.
    **settings
        Those of `least_squares`, such as `loss`. `maxfev` stands for `max_nfev`.

    Returns
    -------
    popt : ndarray
        The best parameters.
    pcov : ndarray
        Their covariance. It is infinite for a parameter that the data do not determine, and a warning says so.

    Raises
    ------
    RuntimeError
        If the fit found no minimum.

    Examples
    --------
    >>> popt, pcov = curve_fit(lambda t, a, b: a * t / (b + t), [3, 7, 28, 90], [21.0, 32.5, 43.1, 48.2])
    >>> print(popt.round(1), np.sqrt(pcov.diagonal()).round(1))
    [50.  4.] [0.7 0.2]
    """
    if "args" in settings or "kwargs" in settings:
        raise ValueError("curve_fit passes nothing to f but xdata and the parameters; use functools.partial")
    settings = {"jac": jac} | {RENAMED.get(name, name): value for name, value in settings.items()}
    if settings.get("max_nfev") == 0:  # leastsq's way to ask for the default
        del settings["max_nfev"]
    start = default_start(f, bounds) if p0 is None else as_vector(p0, "p0")
    x, y, counts = _points(xdata, ydata, choose(NAN_POLICIES, nan_policy or "raise", "nan_policy"))
    counts, whiten = _weights(sigma, counts)
    if len(start) > counts.sum():
        raise ValueError(f"the curve has {len(start)} parameters, but only {counts.sum()} points count")
    if not counts.all() and isinstance(x, np.ndarray) and x.shape[-1:] == y.shape:
        x, y, counts = x[..., counts], y[counts], counts[counts]  # f never sees the others
    rows = slice(None) if counts.all() else counts

    def residuals(p: Array) -> Array:
        curve = np.asarray(f(x, *p))
        if curve.shape not in (y.shape, (), (1,)):
            raise ValueError(f"f must return one value for each of the {len(y)} points, not shape {curve.shape}")
        return whiten((curve - y)[rows])

    if callable(slopes := settings["jac"]):
        settings["jac"] = lambda p: whiten(np.asarray(slopes(x, *p))[rows])
    fit = least_squares(residuals, start, bounds=bounds, method=method, **settings)
    if not fit.success:
        raise RuntimeError(f"Optimal parameters not found: {fit.message}")
    unscaled = fit.unscaled_covariance
    covariance = unscaled if absolute_sigma else scaled_covariance(unscaled, fit.cost, len(fit.fun) - fit.rank)
    if not np.isfinite(covariance).all():
        warnings.warn("Covariance of the parameters could not be estimated", RuntimeWarning, stacklevel=2)
    if full_output:
        return fit.x, covariance, {"fvec": fit.fun, "nfev": fit.nfev}, fit.message, 1
    return fit.x, covariance


def default_start(f: Callable[..., Any], bounds: Any) -> Array:
    """SciPy's: 1 for each parameter of f, but the middle between two bounds, and 1 inside a single one."""
    positional = Parameter.POSITIONAL_ONLY, Parameter.POSITIONAL_OR_KEYWORD
    n = sum(parameter.kind in positional for parameter in signature(f).parameters.values()) - 1
    if n < 1:
        raise ValueError("give p0: the number of parameters cannot be told from the arguments of f")
    lower, upper = box(bounds, np.full(n, np.nan))
    below, above = np.isfinite(lower), np.isfinite(upper)
    with np.errstate(invalid="ignore"):
        return np.select([below & above, below, above], [(lower + upper) / 2, lower + 1, upper - 1], 1.0)


def _points(xdata: Any, ydata: ArrayLike, omit_nan: bool) -> tuple[Any, Array, Mask]:
    """The inputs, the measurements, and which points count."""
    y = np.atleast_1d(as_array(ydata, "ydata", missing=True))
    if y.ndim != 1 or not y.size:
        raise ValueError(f"ydata must be a vector of at least one number, but has shape {y.shape}")
    counts = _present(ydata, y, "ydata", omit_nan)
    if not isinstance(xdata, list | tuple | np.ndarray):
        if omit_nan and getattr(xdata, "shape", None) == y.shape:  # a column of a data frame
            counts &= ~np.isnan(as_array(xdata, "xdata", missing=True))
        return xdata, y, counts
    x = as_array(xdata, "xdata", missing=True)
    present = _present(xdata, x, "xdata", omit_nan)
    if not present.all():
        if x.shape[-1:] != y.shape:
            raise ValueError("to leave points out, xdata must have them along its last axis")
        counts &= present.reshape(-1, len(y)).all(axis=0)
    return x, y, counts


def _present(given: Any, values: Array, name: str, omit_nan: bool) -> Mask:
    """`values` has NaN where `given` has NaN or is masked."""
    missing = np.isnan(values)
    if not omit_nan and (unmasked := missing & ~with_mask(given, name)[1]).any():
        where = np.argwhere(unmasked)[0].tolist()
        raise ValueError(f"{name} holds NaN at index {where}; nan_policy='omit' leaves such points out")
    return ~missing


def _weights(sigma: ArrayLike | None, counts: Mask) -> tuple[Mask, Callable[[Array], Array]]:
    """The points that still count, and the map that gives their residuals, or their rows of J, equal variances."""
    if sigma is None:
        return counts, lambda rows: rows
    if np.shape(sigma) == (len(counts), len(counts)):
        try:
            root = np.linalg.cholesky(as_array(np.asarray(sigma)[np.ix_(counts, counts)], "sigma"))
        except np.linalg.LinAlgError:
            raise ValueError("sigma, as a covariance matrix, must be positive definite") from None
        return counts, np.linalg.inv(root).dot
    spreads = standard_deviations(sigma, counts)
    counts = spreads < np.inf
    spreads = spreads[counts]
    return counts, lambda rows: (rows.T / spreads).T


def standard_deviations(sigma: ArrayLike, counts: Mask) -> Array:
    """One for each point of a data set, or of several. It is infinite for a point that does not count."""
    spreads, masked = with_mask(sigma, "sigma")
    try:
        spreads = np.where(counts & ~np.broadcast_to(masked, counts.shape), spreads, np.inf)
    except ValueError:
        raise ValueError(f"sigma of shape {spreads.shape} does not suit measurements of shape {counts.shape}") from None
    if not (spreads > 0).all():
        raise ValueError(f"sigma must be positive, but is not at index {np.argwhere(~(spreads > 0))[0].tolist()}")
    return spreads


def with_mask(values: Any, name: str) -> tuple[Array, Mask]:
    """The values, which may be NaN or infinite, and their mask."""
    try:
        array = np.asarray(values, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers, with rows of equal length: {error}") from None
    return array, np.broadcast_to(values.mask if type(values).__name__ == "MaskedArray" else False, array.shape)
