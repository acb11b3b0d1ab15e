"""The exercises on ridge regression: one fit, its leave-one-out errors, and the choice of the penalty."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from refimpl.lessons.exercises.exercise import Exercise, Function
from refimpl.lessons.exercises.pca import miscentred, table
from refimpl.lessons.exercises.solved import EVERY_ENTRY, Posed, Solved, Values
from refimpl.lessons.exercises.starter import Starter
from refimpl.numerics.checks import Array

FIT = Starter(
    "ridge",
    "ridge(X, y, alpha)",
    """Ridge regression with an intercept.

    Find the coefficients w and the intercept that minimise

        |y - X w - intercept|^2 + alpha |w|^2

    The squared errors are summed, not averaged. The intercept is not penalised,
    and the columns are not scaled. X and y come as measured: their means are not 0.

    Arguments, for n rows and p columns; either may be the greater
        X      (n, p), one sample a row
        y      (n,)
        alpha  the penalty, a number above 0

    Return w, intercept
        w          (p,)
        intercept  a number

    By hand: X = [[1], [2], [3]], y = [2, 5, 8] and alpha = 4 give
        w = [1], intercept = 3""",
    {"X": "np.array([[1.0], [2.0], [3.0]])", "y": "np.array([2.0, 5.0, 8.0])", "alpha": "4.0"},
)


def regression(rng: Generator, n: int, p: int, alpha: Any, noise: float = 1) -> tuple[Array, Array, Any]:
    X = table(rng, n, p)
    return X, 5 + X @ rng.uniform(0.5, 2, p) + noise * rng.standard_normal(n), alpha


def fit(X: Array, y: Array, alpha: float, axis: int | None = 0, identity: Function = np.eye) -> tuple[Array, float]:
    """The means of X are taken along `axis`."""
    Z = X - X.mean(axis=axis, keepdims=True)
    w = np.linalg.lstsq(Z.T @ Z + alpha * identity(X.shape[1]), Z.T @ (y - y.mean()))[0]
    return w, y.mean() - X.mean(axis=0) @ w


def pose(v: Values) -> Posed:
    return "ridge", {"X": v.X, "y": v.y, "alpha": float(v.alpha)}, [{"coef": v.w, "intercept": v.intercept}]


SIZES = [(9, 3, 3.7), (14, 5, 0.6), (4, 7, 1.4), (11, 2, 60.0), (6, 1, 0.05)]
FIT_MISTAKES: dict[str, Function] = miscentred(fit) | {
    "a sign in the intercept is wrong": lambda X, y, alpha: (w := fit(X, y, alpha)[0], y.mean() + X.mean(axis=0) @ w),
    "the intercept is that of the centred data": lambda X, y, alpha: (fit(X, y, alpha)[0], 0.0),
    f"alpha {EVERY_ENTRY}": partial(fit, identity=lambda p: 1),
    "the penalty enters as its square root": lambda X, y, alpha: fit(X, y, alpha**0.5),
    "the penalty is always 1, whatever alpha is": lambda X, y, alpha: fit(X, y, 1),
}
WORDING = {"not-centred": "X is not centred when w is found, as if the fit had no intercept"}

LEAVE_ONE_OUT = Starter(
    "ridge",
    "loo_errors(X, y, alpha)",
    """The leave-one-out errors of ridge regression.

    The fit is that of the exercise ridge: it minimises

        |y - X w - intercept|^2 + alpha |w|^2

    and does not penalise the intercept. The error e_i is y_i less the prediction
    of row i by a fit to all the other rows. You may fit n times. The chapter
    shows how one fit gives them all.

    Arguments, for n rows and p columns; either may be the greater
        X      (n, p), one sample a row
        y      (n,)
        alpha  the penalty, a number above 0

    Return errors
        errors  (n,)

    By hand: X = [[1], [2], [3]], y = [2, 5, 8] and alpha = 1 give
        errors = [-3, 0, 3]""",
    FIT.example | {"alpha": "1.0"},
)


def residuals(X: Array, y: Array, alpha: float, kept: Any = slice(None)) -> Array:
    """Of all rows, by the fit to those that are kept."""
    w, intercept = fit(X[kept], y[kept], alpha)
    return y - X @ w - intercept


def refitted(X: Array, y: Array, alpha: float) -> Array:
    """Leave-one-out errors by their definition."""
    return np.array([residuals(X, y, alpha, np.arange(len(y)) != i)[i] for i in range(len(y))])


def without_the_mean(X: Array, y: Array, alpha: float) -> Array:
    e = residuals(X, y, alpha)
    return e / (e / refitted(X, y, alpha) + 1 / len(y))


LEAVE_ONE_OUT_MISTAKES: dict[str, Function] = {
    "these are the residuals of the fit to all rows": residuals,
    "the prediction and the measurement are the wrong way round": lambda X, y, alpha: -refitted(X, y, alpha),
    "these are the predictions, not their errors": lambda X, y, alpha: y - refitted(X, y, alpha),
    "the means are those of all rows: the intercept has a share in each leverage too": without_the_mean,
}


PATH = Starter(
    "ridge",
    "tuned_ridge(X, y, alphas)",
    """The whole method: choose the penalty by leave-one-out error, and fit with it.

    A fit minimises |y - X w - intercept|^2 + alpha |w|^2. The intercept is not
    penalised, and the columns are not scaled. Of the candidates, choose the one
    whose leave-one-out errors have the least mean square. Then fit all the rows.

    Arguments, for n rows and p columns; either may be the greater
        X       (n, p), one sample a row
        y       (n,)
        alphas  the candidate penalties, all above 0

    Return alpha, w, intercept
        alpha      the chosen penalty
        w          (p,)
        intercept  a number

    By hand: X = [[1], [2], [3]], y = [2, 5, 8] and alphas = [4, 1] give
        alpha = 1, w = [2], intercept = 1""",
    {"X": FIT.example["X"], "y": FIT.example["y"], "alphas": "np.array([4.0, 1.0])"},
)


def with_candidates(rng: Generator, n: int, p: int, noise: float) -> tuple[Array, Array, Array]:
    return regression(rng, n, p, rng.permutation(np.geomspace(0.01, 1000, 16)), noise)


def tuned(X: Array, y: Array, alphas: Array, errors: Function = refitted, final: Function = fit) -> tuple[Any, ...]:
    alpha = min(alphas, key=lambda alpha: np.mean(errors(X, y, alpha) ** 2))
    return alpha, *final(X, y, alpha)


def unsquared(X: Array, y: Array, alpha: float) -> Array:
    """The errors whose squares are r² / (1 - h)."""
    return np.sqrt(np.abs(residuals(X, y, alpha) * refitted(X, y, alpha)))


PATH_SIZES = [(12, 4, 3.0), (20, 9, 6.0), (8, 11, 2.0), (15, 2, 4.0), (10, 7, 5.0)]  # the last is the noise
PATH_MISTAKES: dict[str, Function] = {
    "the error on the fitted rows chooses it": partial(tuned, errors=residuals),
    "the leverages leave out the intercept's share, 1/n": partial(tuned, errors=without_the_mean),
    "each squared residual is divided by one less its leverage, not by the square of that": partial(
        tuned, errors=unsquared
    ),
    **{text: partial(tuned, final=final) for text, final in FIT_MISTAKES.items()},
}

SERIES: dict[str, Exercise] = {
    "ridge": Solved(FIT, ["w", "intercept"], fit, regression, SIZES, FIT_MISTAKES, pose=pose, wording=WORDING),
    "ridge-loo": Solved(LEAVE_ONE_OUT, ["errors"], refitted, regression, SIZES, LEAVE_ONE_OUT_MISTAKES),
    "ridge-path": Solved(
        PATH, ["alpha", "w", "intercept"], tuned, with_candidates, PATH_SIZES, PATH_MISTAKES, pose=pose, wording=WORDING
    ),
}
