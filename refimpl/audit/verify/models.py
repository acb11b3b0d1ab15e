"""The checks of networks and of ANFIS. SciPy has neither, so it differentiates and solves their textbook formulas."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise, product

import numpy as np
import scipy.interpolate
import scipy.stats

from refimpl.algorithms import backpropagation
from refimpl.algorithms.backpropagation import Architecture
from refimpl.audit.verify.check import Check, complex_step, from_certified, gap, linear_problem, penalised, simulated
from refimpl.estimators.anfis import Anfis
from refimpl.estimators.network import Network
from refimpl.models.network import FeedForward
from refimpl.numerics.checks import Array

FORMULAS: dict[str, Callable[..., Array]] = {
    "tanh": np.tanh,
    "logistic": lambda z: 1 / (1 + np.exp(-z)),
    "relu": lambda z: z * (z.real > 0),
    "linear": lambda z: z,
}
MEMBERSHIPS: dict[str, Callable[..., Array]] = {
    "gauss": lambda x, sigma, c: np.exp(-((x - c) ** 2) / (2 * sigma**2)),
    "gbell": lambda x, a, b, c: 1 / (1 + (((x - c) / a) ** 2 + 1e-100) ** b),
}


def _network(sizes: tuple[int, ...], activations: tuple[str, ...], X: Array, w: Array) -> Array:
    """The first output for all rows, then the second. In w, each unit's weights are followed by its bias."""
    for (inputs, units), name in zip(pairwise(sizes), activations, strict=True):
        M, w = w[: units * (inputs + 1)].reshape(units, -1), w[units * (inputs + 1) :]
        X = FORMULAS[name](X @ M[:, :-1].T + M[:, -1])
    return X.T.ravel()


def derivatives(of_cost: bool) -> Iterator[float]:
    rng, sizes = np.random.default_rng(0), (3, 5, 4, 2)
    X, Y = rng.normal(size=(20, 3)), rng.normal(size=(20, 2))
    for activations in [("tanh", "logistic", "linear"), ("relu", "tanh", "logistic")]:
        net, outputs = Architecture(sizes, activations), partial(_network, sizes, activations, X)
        w = rng.normal(size=net.n_weights)
        J = complex_step(outputs, w)
        if of_cost:
            yield gap(backpropagation.gradient(net, w, X, Y), J.T @ (outputs(w) - Y.T.ravel()))
        else:
            yield gap(FeedForward.of(net, w).predict(X).T.ravel(), outputs(w))
            yield gap(backpropagation.jacobian(net, w, X), J)


def descent_to_a_line() -> Iterator[float]:
    norris = linear_problem("Norris")
    network = Network((), trainer="bfgs", validation_fraction=0, random_state=0).fit(norris.A[:, 1:], norris.y)
    yield gap(network.predict(norris.A[:, 1:]), norris.A @ norris.certified)


def training_steps() -> Iterator[float]:
    """With more rows than weights, and with fewer, which takes the dual system."""
    for X, y in (simulated(60, 3), simulated(12, 3)):
        outputs = partial(_network, (3, 4, 1), ("tanh", "linear"), scipy.stats.zscore(X))
        network = Network(4, max_epochs=4, validation_fraction=0, trace=True, random_state=0).fit(X, y)
        for before, after in pairwise(network.steps_):
            J, r = complex_step(outputs, before.x), outputs(before.x) - scipy.stats.zscore(y)
            yield gap(after.x - before.x, penalised(J, -r, np.sqrt(vars(after)["damping"]) * np.eye(len(after.x))))


def _design(shape: str, X: Array, premises: Array) -> Array:
    """What multiplies each consequent, on a grid of two memberships an input."""
    functions = premises.reshape(X.shape[1], 2, -1)
    degrees = [[MEMBERSHIPS[shape](x, *p) for p in own] for x, own in zip(X.T, functions, strict=True)]
    strengths = np.array([np.prod(rule, axis=0) for rule in product(*degrees)])
    return np.hstack([v[:, None] * np.c_[X, np.ones(len(X))] for v in strengths / strengths.sum(axis=0)])


def _sugeno(shape: str, X: Array, consequents: Array, premises: Array) -> Array:
    return _design(shape, X, premises) @ consequents


def hybrid_learning(of_premises: bool) -> Iterator[float]:
    """With more rows than consequents, and with fewer, which takes the dual system."""
    for shape, (X, y) in product(MEMBERSHIPS, (simulated(80, 3), simulated(20, 3))):
        anfis = Anfis(shape=shape, convention="matlab", ridge=0.01, step_size=0.05, max_epochs=4, trace=True).fit(X, y)
        for before, after in pairwise(anfis.steps_):
            A = _design(shape, X, before.x)
            p = penalised(A, y, 0.1 * np.eye(A.shape[1]))
            if of_premises:
                g = complex_step(partial(_sugeno, shape, X, p), before.x).T @ (A @ p - y)
                yield gap(after.x - before.x, -0.05 * g / np.linalg.norm(g))
            else:
                yield gap(anfis.unscaled(before.system).consequents.ravel(), p)
                yield gap(before.system.predict(X + 0.5)[:, 0], _sugeno(shape, X + 0.5, p, before.x))


def interpolation() -> Iterator[float]:
    """Triangles on a grid, with constant consequents, interpolate linearly between their peaks."""
    rng, axes = np.random.default_rng(0), (np.linspace(0, 3, 4), np.linspace(-1, 1, 3))
    values, between = rng.normal(size=(4, 3)), rng.uniform([0, -1], [3, 1], (50, 2))
    anfis = Anfis((4, 3), shape="tri", order=0, ridge=0, max_epochs=1, validation_fraction=0)
    anfis.fit(list(product(*axes)), values.ravel())
    yield gap(anfis.predict(between), scipy.interpolate.RegularGridInterpolator(axes, values)(between))


def one_rule() -> Iterator[float]:
    longley = linear_problem("Longley")
    anfis = Anfis(1, ridge=0, max_epochs=1, validation_fraction=0).fit(longley.A[:, 1:], longley.y)
    yield from_certified(np.roll(anfis.system_.consequents.ravel(), 1), longley.certified)


BACKPROPAGATION = [
    Check("gradient, four activations", "SciPy's complex step", 1e-12, partial(derivatives, of_cost=True)),
    Check("outputs and Jacobian", "SciPy's complex step", 1e-12, partial(derivatives, of_cost=False)),
    Check("a linear network, trained by descent", "NIST Norris", 1e-7, descent_to_a_line),
]
NETWORK_TRAINING = [Check("each step on a network", "scipy.linalg.lstsq", 1e-10, training_steps)]
ANFIS = [
    Check("consequents and outputs", "scipy.linalg.lstsq", 1e-8, partial(hybrid_learning, of_premises=False)),
    Check("each move of the premises", "SciPy's complex step", 1e-8, partial(hybrid_learning, of_premises=True)),
    Check("triangles on a grid", "scipy.interpolate", 1e-10, interpolation),
    Check("a single rule", "NIST Longley", 1e-8, one_rule),
]
