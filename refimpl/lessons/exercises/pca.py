"""The exercises on PCA: the components, a reconstruction from them, and Jacobi's iteration."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from refimpl.algorithms.pca import with_positive_signs
from refimpl.lessons.exercises.exercise import Arguments, Exercise, Fault, Function
from refimpl.lessons.exercises.results import Shapes
from refimpl.lessons.exercises.running import Student
from refimpl.lessons.exercises.solved import DIGITS, Posed, Solved, Values
from refimpl.lessons.exercises.starter import Starter
from refimpl.numerics.checks import Array

COMPONENTS = Starter(
    "pca",
    "pca(X, k)",
    """The first k principal components of a table.

    Let Z be X with each column's mean removed; the columns are not scaled.
    The variance along a unit vector v is |Z v|^2 / (n - 1). The first component
    is the v of greatest variance. Each later one has the greatest variance
    among those orthogonal to all before it. Either sign of a component is right.

    Arguments, for n rows and p columns; either may be the greater
        X   (n, p), one sample a row
        k   a whole number from 1 to min(n - 1, p)

    Return components, variances
        components  (k, p), one unit vector a row: the first rows of V^T
        variances   (k,), their lambda_1, ..., lambda_k, the largest first

    By hand: X = [[-2, -2], [1, 2], [4, 6]] and k = 1 give
        components = [[0.6, 0.8]], variances = [25]""",
    {"X": "np.array([[-2.0, -2.0], [1.0, 2.0], [4.0, 6.0]])", "k": "1"},
)


def table(rng: Generator, n: int, p: int) -> Array:
    """Correlated columns of unlike sizes, whose means are not 0."""
    mixed = rng.standard_normal((n, p)) @ (np.eye(p) + 0.3 * rng.standard_normal((p, p)))
    return mixed * np.linspace(0.7, 2.5, p) + rng.uniform(1, 4, p)


def to_analyse(rng: Generator, n: int, p: int, k: int) -> tuple[Array, int]:
    return table(rng, n, p), k


def principal(X: Array, k: int, axis: int | None = 0, unit: float = 1) -> tuple[Array, Array]:
    """The means are taken along `axis`."""
    _, s, Vt = np.linalg.svd(X - X.mean(axis=axis, keepdims=True))
    return Vt[:k], s[:k] ** 2 / (len(X) - 1) / unit


def miscentred(solution: Function) -> dict[str, Function]:
    return {
        "one mean of the whole table is subtracted, not each column's own": partial(solution, axis=None),
        "the rows' means are subtracted, not the columns'": partial(solution, axis=1),
    }


def whatever_the_signs(components: Array, variances: Array) -> dict[str, Array]:
    return {"variances": variances, "components": with_positive_signs(components)}


def pose(v: Values) -> Posed:
    return "pca", {"X": v.X}, [{"variances": v.variances, "components": v.components}]


def holds_the_variances(v: Values, V: Array) -> bool:
    """Whether those along the rows of V are the student's, in any order."""
    return np.allclose(np.sort(np.var(v.X @ V.T, axis=0, ddof=1)), np.sort(v.variances), rtol=DIGITS, atol=0)


def is_transposed(v: Values) -> bool:
    """Of two components, the transpose cannot be told from a wrong angle."""
    if not v.k == v.X.shape[1] > 2 or holds_the_variances(v, v.components):
        return False
    return any(holds_the_variances(v, V.T) for V in (v.components, v.components[::-1]))


def is_unsorted(v: Values) -> bool:
    return holds_the_variances(v, v.components) and (np.diff(np.var(v.X @ v.components.T, axis=0)) > 0).any()


SIZES = [(9, 4, 2), (12, 5, 5), (5, 7, 3), (8, 3, 1), (15, 6, 6)]
MISTAKES: dict[str, Function] = miscentred(principal) | {
    "these are shares of the total variance, not variances": lambda X, k: principal(X, k, unit=np.cov(X.T).trace())
}
WORDING = {"singular-values": "these are singular values, not variances"}
SIGNS: dict[str, Callable[[Values], Any]] = {
    "the components are not sorted by variance": lambda v: (np.diff(v.variances) > 0).any(),
    "the variances are sorted, but the components are not sorted with them": is_unsorted,
    "the rows and columns of the matrix of eigenvectors are mixed up": is_transposed,
    "the components do not have length 1": lambda v: not np.allclose(np.linalg.norm(v.components, axis=1), 1),
}

RECONSTRUCTION = Starter(
    "pca",
    "reconstruct(X, components)",
    """A table as some of its principal components tell it.

    A row's scores are its coordinates along the components, measured from the
    mean of the rows. Its reconstruction is the point that has those scores, and
    that is level with the mean in every other direction.

    Arguments, for n rows, p columns and k components
        X           (n, p), one sample a row
        components  (k, p), one unit vector a row, orthogonal to each other

    Return scores, reconstruction
        scores          (n, k)
        reconstruction  (n, p), in the units of X

    By hand: X = [[0, 1], [2, 4], [4, 1]] and components = [[1, 0]] give
        scores = [[-2], [0], [2]], reconstruction = [[0, 2], [2, 2], [4, 2]]""",
    {"X": "np.array([[0.0, 1.0], [2.0, 4.0], [4.0, 1.0]])", "components": "np.array([[1.0, 0.0]])"},
)


def with_components(rng: Generator, n: int, p: int, k: int) -> tuple[Array, Array]:
    X = table(rng, n, p)
    return X, principal(X, k)[0]


def projected(X: Array, V: Array, removed: float = 1, restored: float = 1) -> tuple[Array, Array]:
    scores = (X - removed * X.mean(axis=0)) @ V.T
    return scores, restored * X.mean(axis=0) + scores @ V


RECONSTRUCTION_MISTAKES: dict[str, Function] = {
    "the columns' means are not subtracted": partial(projected, removed=0),
    "the columns' means are not added back": partial(projected, restored=0),
}


JACOBI = Starter(
    "pca",
    "jacobi_pca(X, k)",
    """The whole iteration: principal components by Jacobi's rotations.

    The result is that of the exercise pca: the columns are centred and not
    scaled, and a variance divides by n - 1. Here NumPy's svd, eig and eigh are
    switched off. Rotate pairs of columns until all are orthogonal, or rotate the
    covariance matrix until it is diagonal. Either sign of a component is right.

    Arguments, for n rows and p < n columns
        X   (n, p), one sample a row
        k   a whole number from 1 to p

    Return components, variances
        components  (k, p), one unit vector a row
        variances   (k,), the largest first

    By hand: X = [[-2, -2], [1, 2], [4, 6]] and k = 1 give
        components = [[0.6, 0.8]], variances = [25]""",
    COMPONENTS.example,
)


class Jacobi(Solved):
    """True rotations keep V orthonormal and the rotated table equal to Z V, however few of them are made."""

    def results(self, student: Student, function: Function, arguments: Arguments, shapes: Shapes) -> Arguments:
        from unittest.mock import patch  # slow to load

        def refuse(*_: Any, **__: Any) -> None:
            raise RuntimeError("this exercise is to be done by rotations, without svd, eig or eigh")

        with patch.multiple(np.linalg, svd=refuse, eig=refuse, eigh=refuse):
            return super().results(student, function, arguments, shapes)

    def fault(self, arguments: Arguments, results: Arguments) -> Fault | None:
        fault, v = super().fault(arguments, results), Values(**arguments | results)
        if fault and not fault.explained and not holds_the_variances(v, v.components):
            seen = "the variances are not those along your components"
            return fault._replace(symptom=f"{seen}; rotate the table and V alike, from copies of the old columns")
        return fault


JACOBI_SIZES = [(9, 4, 2), (12, 5, 5), (6, 2, 2), (8, 3, 1), (15, 6, 6)]
JACOBI_SIGNS: dict[str, Callable[[Values], Any]] = {
    "the rotations of V change lengths, as when the second column is found from the new first one; copy both first": (
        lambda v: not np.allclose(v.components @ v.components.T, np.eye(v.k), atol=DIGITS)
    ),
    **SIGNS,
}
JUDGED: dict[str, Any] = {"mistakes": MISTAKES, "compared": whatever_the_signs, "pose": pose, "wording": WORDING}

SERIES: dict[str, Exercise] = {
    "pca": Solved(COMPONENTS, ["components", "variances"], principal, to_analyse, SIZES, signs=SIGNS, **JUDGED),
    "pca-reconstruction": Solved(
        RECONSTRUCTION, ["scores", "reconstruction"], projected, with_components, SIZES, RECONSTRUCTION_MISTAKES
    ),
    "pca-jacobi": Jacobi(
        JACOBI, ["components", "variances"], principal, to_analyse, JACOBI_SIZES, signs=JACOBI_SIGNS, **JUDGED
    ),
}
