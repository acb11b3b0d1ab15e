"""`check_derivative`: is this the gradient or Jacobian of that function? If not, where is it wrong, and how?"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from refimpl.numerics.checks import Array, Indices, Mask, as_array, box_from_pairs
from refimpl.numerics.differences import checked_jacobian, magnitudes
from refimpl.numerics.rowwise import norm
from refimpl.solvers.display import brief, html_table, text_table
from refimpl.solvers.domain import or_nan, real_or_nan

TOLERANCE = 1e-6  # relative: above the rounding of a derivative in single precision, and far below any slip
SINGLE_EPS = float(np.finfo(np.float32).eps)
SAME = 1e-4  # relative: how closely a suspected slip must explain the given values
MOST_VARIABLES, MOST_ENTRIES = 10_000, 10_000_000  # each variable takes 8 to 16 evaluations
SHOWN = 10  # slips, and wrong entries


@dataclass(frozen=True, eq=False, repr=False)
class DerivativeCheck:
    """True if the derivative is right. Print it to see what is wrong."""

    given: Array
    measured: Array  # by finite differences, in the shape that the derivative should have
    wrong: Indices  # the index of each wrong entry, one a row
    slips: list[str]  # what would explain them
    unjudged: list[int]  # the variables in which a difference has fewer than 2 digits

    def __bool__(self) -> bool:
        return not len(self.wrong) and not self.slips

    @property
    def message(self) -> str:
        right = "No error was found." if self.unjudged else "The derivative is right."
        verdict = right if self else "The derivative is wrong."
        count = [f"Wrong entries: {len(self.wrong)} of {self.measured.size}."] if len(self.wrong) else []
        doubt = f"In variables {brief(self.unjudged)} the slope is lost in rounding, noise or a kink; try another x."
        return " ".join([verdict, *count, *self.slips, *[doubt] * bool(self.unjudged)])

    def _rows(self) -> list[list[str]]:
        entries = map(tuple, self.wrong[:SHOWN].tolist())
        rows = [[str(list(k)), f"{self.given[k]:.8g}", f"{self.measured[k]:.8g}"] for k in entries]
        return [["entry", "given", "measured"], *rows]

    def __repr__(self) -> str:
        return f"{self.message}\n{text_table(self._rows(), str.ljust)}" if len(self.wrong) else self.message

    def _repr_html_(self) -> str:
        return f"<p>{escape(self.message)}</p>" + (html_table(self._rows()) if len(self.wrong) else "")


def check_derivative(
    fun: Callable[..., ArrayLike],
    derivative: Callable[..., ArrayLike] | ArrayLike,
    x: ArrayLike,
    args: tuple[Any, ...] = (),
    bounds: Any = None,
) -> DerivativeCheck:
    """Check a gradient or a Jacobian at x against finite differences, which choose their own steps and tolerances.

    Parameters
    ----------
    fun : callable
        `fun(x, *args)` returns a number or a vector.
    derivative : callable or array_like
        `derivative(x, *args)`, or its value at x: the gradient, or the Jacobian with a row for each value of `fun`.
    x : array_like
        Where to check. Avoid 0, 1 and equal entries, at which many wrong formulas give the right value.
    args : tuple
        Passed on to both functions.
    bounds : sequence of (low, high), optional
        As for `minimize`. Nothing outside them is evaluated.

    Returns
    -------
    DerivativeCheck
        True if the derivative is right. It has `wrong`, `slips`, `given`, `measured` and `message`.

    Examples
    --------
    >>> check_derivative(lambda x: x[0] ** 2 * x[1], lambda x: [x[0] * x[1], x[0] ** 2], [3.0, 5.0])
    The derivative is wrong. Wrong entries: 1 of 2. Entry 0 is 1/2 times what it should be.
    entry  given  measured
    [0]    15     30
    """
    if not callable(fun):
        raise ValueError(f"fun must be a function, not {fun!r}")
    point = as_array(x, "x")
    value = as_array(fun(point.copy(), *args), "fun(x)")
    m, n = value.size, point.size
    if not (0 < n <= MOST_VARIABLES and 0 < m * n <= MOST_ENTRIES):
        raise ValueError(f"a derivative can have 1 to {MOST_VARIABLES:,} variables and {MOST_ENTRIES:,} entries")
    lower, upper = box_from_pairs(bounds, n)
    if ((point.ravel() < lower) | (point.ravel() > upper)).any():
        raise ValueError("x lies outside the bounds")
    given = _numbers(derivative(point.copy(), *args) if callable(derivative) else derivative)
    shape = value.shape + point.shape
    if given.size != m * n:
        raise ValueError(f"the derivative must have shape {shape}, not {given.shape}")

    def flat(y: Array) -> Array:
        found = or_nan(fun, value.shape, y.reshape(point.shape).copy(), *args)
        return real_or_nan(np.array(found)).astype(float).ravel()

    lies_across = min(m, n) > 1 and m != n and given.shape == (n, m)
    J = given.T if lies_across else given.reshape(m, n)
    with np.errstate(all="ignore"):
        measured, wrong, unjudged = _compared(flat, J, point.ravel(), value.ravel().copy(), lower, upper)
        slips = list(_slips(J, measured, wrong, point.ravel()))[:SHOWN] if wrong.any() else []
    if lies_across:
        slips.insert(0, f"It is transposed: it must have shape {shape}, with a row for each value of fun.")
    shape = shape or (1,)
    return DerivativeCheck(
        J.reshape(shape), measured.reshape(shape), np.argwhere(wrong.reshape(shape)), slips, unjudged
    )


def _numbers(values: Any) -> Array:
    """NaN is kept, as a wrong entry like any other."""
    if values is None:
        raise ValueError("the derivative is None; does its function lack a `return`?")
    try:
        return real_or_nan(np.array(values.toarray() if hasattr(values, "toarray") else values)).astype(float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"the derivative must be an array of numbers: {error}") from None


def _compared(
    fun: Callable[[Array], Array], J: Array, x: Array, f: Array, lower: Array, upper: Array
) -> tuple[Array, Mask, list[int]]:
    """The measured Jacobian, the wrong entries of J, and the variables that could not be judged closely.

    The differences take the values of `fun` to share a unit. So a second look divides each by the size of its terms,
    lest a slip in a small row hide in the rounding of a large one.
    """
    sample = fun(np.clip(x + magnitudes(x) * np.pi / 1e6, lower, upper))
    rounding = SINGLE_EPS if (sample == sample.astype(np.float32)).all() else 0.0  # fun works in single precision
    measured, gap = checked_jacobian(fun, x, f, lower, upper, rounding * norm(f))
    allowed = gap
    terms = np.abs(f) + np.abs(np.nan_to_num(measured)) @ np.abs(x)
    terms[terms == 0] = terms.max()
    if 0 < terms.min() < terms.max() / 100:
        noise = rounding * norm(f / terms)
        again, own_gap = checked_jacobian(lambda y: fun(y) / terms, x, f / terms, lower, upper, noise)
        allowed = np.minimum(gap, np.outer(terms, own_gap))
        measured = np.where(allowed < gap, again * terms[:, None], measured)
    wrong = (np.abs(J - measured) > allowed + TOLERANCE * np.abs(measured)) | ~np.isfinite(J)
    scale = np.maximum(np.abs(measured).max(axis=0), terms.max() / magnitudes(x) / 1000)
    return measured, wrong, np.flatnonzero(~(gap <= scale / 100)).tolist()


def _slips(J: Array, measured: Array, wrong: Mask, x: Array) -> Iterator[str]:
    """The simplest accounts of the wrong entries: of the whole, else of whole rows, else of each column."""
    m, n = J.shape
    if m == n > 1 and _same(J.T, measured) and not _same(J, measured):
        yield "It is transposed: row i must hold the derivatives of value i."
    elif min(m, n) > 1 and _same(J.reshape(n, m).T, measured):
        yield "Its entries are in the order of columns, where that of rows is needed."
    elif J.size > 1 and (account := _account(J, measured, x)):
        yield f"The whole of it {account}."
    elif (rows := np.flatnonzero(wrong.any(axis=1))).size < wrong.any(axis=0).sum() and m > 1:
        for i in rows.tolist():
            yield f"Row {i} {_account(J[i], measured[i], x) or 'may lack a term, or a factor of the chain rule'}."
    else:
        name, columns = "Column" if m > 1 else "Entry", np.flatnonzero(wrong.any(axis=0)).tolist()
        for j in columns[:SHOWN]:
            twin = next((k for k in columns if k != j and J[:, j].any() and _same(J[:, j], measured[:, k])), None)
            part = wrong[:, j]
            if twin is not None:
                yield f"{name} {j} belongs to variable {twin}."
            elif account := _account(J[:, j], measured[:, j], x):
                yield f"{name} {j} {account}."
            elif account := _account(J[part, j], measured[part, j], x):
                yield f"In rows {brief(np.flatnonzero(part))}, column {j} {account}."
            else:
                yield f"{name} {j} may lack a term, or a factor of the chain rule."


def _account(given: Array, measured: Array, x: Array) -> str | None:
    """How these entries differ from the right ones, if they all do so alike."""
    if not np.isfinite(given).all():
        return None if np.isfinite(given).any() else "is not finite"
    if not given.any():
        return "is left at zero"
    factor = float(np.vdot(given, measured) / np.vdot(measured, measured))
    if factor and abs(factor - 1) > SAME and _same(given, factor * measured):
        if _same(factor, -1):
            return "has the wrong sign"
        if _same(factor, float(simple := Fraction(factor).limit_denominator(12))) and abs(factor) <= 12:
            return f"is {simple} times what it should be"
        if len(lacking := np.flatnonzero(np.abs(factor * x - 1) < SAME)) == 1:
            return f"lacks the factor x[{lacking[0]}]"
        if given.size > 1:
            return f"is {factor:.6g} times what it should be"
    gaps = given - measured
    if given.size > 1 and _same(gaps, np.full_like(gaps, gaps.mean())):
        return f"is off by the constant {gaps.mean():.6g}"
    return None


def _same(a: Any, b: Any) -> bool:
    return bool(np.all(np.abs(a - b) <= SAME * (np.abs(b) + SAME * np.max(np.abs(b)))))
