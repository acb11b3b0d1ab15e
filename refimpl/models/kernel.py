"""Sums of kernels, and the covariance of what the tests of one source have in common.

The kernel is the rational quadratic (Rasmussen and Williams 2006, section 4.2), in features u of the inputs:

    k(x, c) = 1 / (1 + |u(x) - u(c)|²)                                                                         (1)

It is a mixture of Gaussian kernels of all lengths. Each feature is a smooth step in one input:

    u_k(x) = height_k t / sqrt(1 + t²),    t = slope_k (x_j - knot_k)                                          (2)

A single wide step is nearly x_j itself, and makes (1) smooth in that input. With a staircase of narrow ones, |u - u'|²
counts the steps between two rows, and so grows as |x_j - x_j'|. That is the city-block distance of a rough function.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from refimpl.numerics.checks import Array, Indices

ROWS = 512  # predicted at a time: enough for BLAS's full rate, and still in the cache


@dataclass(frozen=True, eq=False)
class Steps:
    """Equation (2). Feature k is a step in the input `columns[k]`."""

    n_inputs: int
    columns: Indices
    knots: Array
    slopes: Array
    heights: Array

    def __post_init__(self) -> None:
        shapes = {np.shape(part) for part in (self.columns, self.knots, self.slopes, self.heights)}
        if (
            len(shapes) != 1
            or self.columns.ndim != 1
            or not 0 <= self.columns.min() <= self.columns.max() < self.n_inputs
        ):
            raise ValueError("each step needs an input, a knot, a slope and a height")

    @property
    def n_outputs(self) -> int:
        return len(self.columns)

    def predict(self, X: Array) -> Array:
        t = X.take(self.columns, axis=1) - self.knots
        t *= self.slopes  # in place from here on, which keeps it in the cache
        root = t * t
        root += 1
        t *= self.heights
        t /= np.sqrt(root, out=root)
        return t

    def times(self, factors: Array) -> "Steps":
        """The same steps, with their heights multiplied."""
        return replace(self, heights=self.heights * factors)


def kernel(U: Array, V: Array) -> Array:
    """Equation (1) between the rows of two matrices of features."""
    return kernel_with(V)(U)


def kernel_with(V: Array) -> Callable[[Array], Array]:
    """The same as a function of U. As 1 + |u - v|² = (u, 1, |u|²) · (-2v, 1 + |v|², 1), it is one matrix product."""
    right = np.vstack([-2 * V.T, 1 + np.einsum("ik,ik->i", V, V), np.ones(len(V))])
    return partial(_reciprocal, right=right)


def _reciprocal(U: Array, right: Array) -> Array:
    K = np.column_stack([U, np.ones(len(U)), np.einsum("ik,ik->i", U, U)]) @ right
    return np.reciprocal(K, out=K)


def kernel_among(U: Array) -> Array:
    """Equation (1) between the rows of one matrix. NumPy sees that U U' is symmetric, and does half the work."""
    K = U @ U.T
    halves = K.diagonal() + 0.5
    K *= -2
    K += halves
    K += halves[:, None]
    return np.reciprocal(K, out=K)


@dataclass(frozen=True, eq=False)
class KernelSum:
    """y = bias + sum over i of weights[i] k(x, centres[i])."""

    steps: Steps
    centres: Array  # rows of inputs
    weights: Array
    bias: float

    def __post_init__(self) -> None:
        if self.weights.ndim != 1 or not self.weights.size or self.centres.shape != (len(self.weights), self.n_inputs):
            raise ValueError(f"centres of shape {self.centres.shape} do not go with their steps and weights")

    n_outputs = 1

    @property
    def n_inputs(self) -> int:
        return self.steps.n_inputs

    @cached_property
    def _with_centres(self) -> Callable[[Array], Array]:
        return kernel_with(self.steps.predict(self.centres))

    def predict(self, X: Array) -> Array:
        blocks = (self.steps.predict(X[n : n + ROWS]) for n in range(0, len(X), ROWS))
        return self.bias + np.concatenate([self._with_centres(U) @ self.weights for U in blocks])[:, None]


@dataclass(frozen=True, eq=False)
class SourceTerms:
    """How tests depart from the trend that all sources share. Two rows of one source have the covariance

        offset + deviation k(x, x') + mix [if they are one mix] + noise [if they are one row]                  (3)

    and rows of different sources have none.
    """

    steps: Steps  # of the kernel k
    offset: float
    deviation: float
    mix: float
    noise: float

    def __post_init__(self) -> None:
        if not min(self.offset, self.deviation, self.mix) >= 0 < self.noise:
            raise ValueError("the variances of a source must not be negative, and its noise must be positive")

    @property
    def variance(self) -> float:
        """Of a single row."""
        return self.offset + self.deviation + self.mix + self.noise

    def shared(self, X: Array, other: Array) -> Array:
        """The first two terms of (3), between two sets of rows of one source."""
        return self.offset + self.deviation * kernel(self.steps.predict(X), self.steps.predict(other))

    def covariance(self, X: Array, mixes: Indices, weights: Array | float = 1.0) -> Array:
        """Equation (3) among rows of one source. A row of weight w is the mean of w tests."""
        return self.shared(X, X) + self.mix * np.equal.outer(mixes, mixes) + self.noise / weights * np.eye(len(X))
