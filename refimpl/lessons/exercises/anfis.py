"""The exercises on ANFIS: its layers, the consequents, and hybrid learning."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from refimpl.algorithms.anfis import Data, Penalty, System, hybrid_epoch
from refimpl.lessons.exercises.exercise import Arguments, Exercise, Function
from refimpl.lessons.exercises.solved import Iterated, Posed, Solved, Values
from refimpl.lessons.exercises.starter import Starter
from refimpl.numerics.checks import Array
from refimpl.numerics.membership import Memberships

LAYERS = Starter(
    "anfis",
    "anfis_layers(X, premises, rules, p)",
    """The forward pass of a first-order Sugeno ANFIS.

    Input i has m membership functions. With a, b, c = premises[i, j], the
    degree of x_i in the j-th is the generalised bell

        mu_ij = 1 / (1 + |(x_i - c) / a|^(2 b))

    Rule r uses membership j = rules[r, i] of each input i. Its strength w_r is
    the product of those degrees, and v_r is its share of all rules' strength.
    The rule proposes f_r = p_r . u, where u = (x_1, ..., x_n, 1). The output y
    is the mean of the proposals, weighted by strength. Do this for each row of X.

    Arguments, for N samples, n inputs and R rules
        X         (N, n), one sample a row
        premises  (n, m, 3)
        rules     (R, n), whole numbers counted from 0
        p         (R, n + 1), the consequents: a rule's slopes, then its constant

    Return mu, w, v, y
        mu  (N, n, m)
        w   (N, R)
        v   (N, R)
        y   (N,)

    By hand: X = [[1]], premises = [[[1, 1, 0], [1, 1, 4]]], rules = [[0], [1]]
    and p = [[2, 4], [0, 12]] give
        mu = [[[0.5, 0.1]]], w = [[0.5, 0.1]], v = [[5/6, 1/6]], y = [7]""",
    {
        "X": "np.array([[1.0]])",
        "premises": "np.array([[[1.0, 1.0, 0.0], [1.0, 1.0, 4.0]]])",
        "rules": "np.array([[0], [1]])",
        "p": "np.array([[2.0, 4.0], [0.0, 12.0]])",
    },
)


def grid(n: int, m: int) -> Array:
    """A rule for each combination of memberships."""
    return np.array(list(np.ndindex((m,) * n)))


def system(rng: Generator, N: int, n: int, m: int) -> tuple[Array, Array, Array, Array]:
    premises = np.stack([rng.uniform(*limits, (n, m)) for limits in [(0.9, 1.8), (0.7, 1.7), (-1, 1)]], axis=2)
    return rng.uniform(-1.5, 1.5, (N, n)), premises, grid(n, m), rng.uniform(-3, 3, (m**n, n + 1))


def bell(x: Array, a: Array, b: Any, c: Array) -> Array:
    return 1 / (1 + np.abs((x - c) / a) ** (2 * b))


def layers(
    X: Array,
    premises: Array,
    rules: Array,
    p: Array,
    degree: Function = bell,
    total: Function = lambda w: w.sum(axis=1, keepdims=True),
    weights: Function = lambda w, v: v,
) -> tuple[Array, Array, Array, Array]:
    mu = degree(X[:, :, None], *np.moveaxis(premises, 2, 0))
    w = mu[:, np.arange(X.shape[1]), rules].prod(axis=2)
    v = w / total(w)
    f = X @ p[:, :-1].T + p[:, -1]
    return mu, w, v, np.sum(weights(w, v) * f, axis=1)


def named_layers(mu: Array, w: Array, v: Array, y: Array) -> dict[str, Array]:
    return {"mu, the degrees": mu, "w, the strengths": w, "v, the normalised strengths": v, "y, the output": y}


def pose_layers(v: Values) -> Posed:
    given = {"X": v.X, "y": v.X[:, 0], "memberships": v.premises.shape[1], "premises": v.premises, "consequents": v.p}
    return "anfis-layers", given, [{"degrees": v.mu, "strengths": v.w, "normalised": v.v, "output": v.y}]


LAYER_SIZES = [(7, 2, 4), (5, 3, 2), (6, 1, 5), (2, 2, 3), (10, 4, 2)]
WRONG_BELLS: dict[str, Function] = {
    "the bell's centre c is added, not subtracted": lambda x, a, b, c: bell(x, a, b, -c),
    "the bell's width a multiplies, where it should divide": lambda x, a, b, c: bell(x, 1 / a, b, c),
    "b is outside the bell's exponent; ** binds more tightly than *": lambda x, a, b, c: bell(x, a / b**0.5, 1, c),
    "the bell's a and b are swapped": lambda x, a, b, c: bell(x, b, a, c),
    "the bell's exponent is always 2, whatever b is": lambda x, a, b, c: bell(x, a, 1, c),
    "these are the reciprocals of the degrees": lambda x, a, b, c: 1 / bell(x, a, b, c),
}
LAYER_MISTAKES: dict[str, Function] = {
    **{text: partial(layers, degree=degree) for text, degree in WRONG_BELLS.items()},
    "the strengths are divided by one sum over all samples": partial(layers, total=np.sum),
    "the strengths are divided by the greatest": partial(layers, total=lambda w: w.max(axis=1, keepdims=True)),
    "y is weighted by strengths that are not normalised": partial(layers, weights=lambda w, v: w),
    "y is divided by the number of rules, though its weights add up to 1": partial(
        layers, weights=lambda w, v: v / v.shape[1]
    ),
    "the strengths are normalised twice": partial(layers, weights=lambda w, v: v * v / w),
}

CONSEQUENTS = Starter(
    "anfis",
    "anfis_consequents(X, y, v, ridge)",
    """The consequents of a first-order Sugeno ANFIS, by least squares.

    Rule r proposes f_r = p_r . u, where u = (x_1, ..., x_n, 1), and the output is
    the sum over the rules of v_r f_r. With the normalised strengths v held fixed,
    find the p that minimises

        (the sum over the samples of (output - y)^2) + ridge (the sum of all p^2)

    Arguments, for N samples, n inputs and R rules
        X      (N, n), one sample a row
        y      (N,), the targets
        v      (N, R), each row of which adds up to 1
        ridge  a number above 0

    Return p
        p      (R, n + 1): a rule's slopes, then its constant

    By hand: X = [[1], [2]], y = [6, 12], v = [[1, 0], [0, 1]] and ridge = 1 give
        p = [[2, 2], [4, 2]]""",
    {"X": "np.array([[1.0], [2.0]])", "y": "np.array([6.0, 12.0])", "v": "np.eye(2)", "ridge": "1.0"},
)


def with_strengths(rng: Generator, N: int, n: int, R: int, ridge: float) -> tuple[Array, Array, Array, float]:
    return rng.uniform(-1.5, 1.5, (N, n)), rng.uniform(-3, 3, N), rng.dirichlet(np.ones(R), N), ridge


def consequents(X: Array, y: Array, v: Array, ridge: float, place: int | None = None) -> Array:
    """`place` is the constant's, by default the last."""
    u = np.insert(X, X.shape[1] if place is None else place, 1, axis=1)
    design = (v[:, :, None] * u[:, None, :]).reshape(len(X), -1)
    root = ridge**0.5 * np.eye(design.shape[1])
    return np.linalg.lstsq(np.vstack([design, root]), np.pad(y, (0, len(root))))[0].reshape(v.shape[1], -1)


CONSEQUENT_SIZES = [(12, 1, 2, 0.3), (30, 2, 4, 0.01), (7, 3, 5, 2.0), (25, 2, 3, 0.7)]
CONSEQUENT_MISTAKES: dict[str, Function] = {
    "a rule's constant comes before its slopes": partial(consequents, place=0),
    "the ridge is left out": lambda X, y, v, ridge: consequents(X, y, v, 0),
    "the ridge enters as its square": lambda X, y, v, ridge: consequents(X, y, v, ridge**2),
    "the squared errors are averaged, not summed": lambda X, y, v, ridge: consequents(X, y, v, ridge * len(y)),
    "the strengths are left out": lambda X, y, v, ridge: consequents(X, y, v**0, ridge),
}


TRAINING = Starter(
    "anfis",
    "anfis_train(X, y, premises, rules, ridge, step, epochs)",
    """The whole iteration: Jang's hybrid learning, with Gaussian memberships.

    With sigma, c = premises[i, j], the degree of x_i in its j-th membership is

        mu_ij = exp(-(x_i - c)^2 / (2 sigma^2))

    The other layers are those of the exercise anfis. Each epoch does two things.

    1. Solve for the consequents, as in the exercise anfis-consequents.
    2. With those held fixed, find the gradient of the sum of squared errors by
       every sigma and c. Move the premises against it, by the distance `step`:
       the length of the whole change, over all the premises, is `step`.

    Here the step stays the same in every epoch.

    Arguments, for N samples, n inputs with m memberships each, and R rules
        X         (N, n), one sample a row
        y         (N,), the targets: the chapter's t, not its output y
        premises  (n, m, 2), the first sigma and c
        rules     (R, n): rule r uses membership rules[r, i] of input i
        ridge     the penalty on the sum of the consequents' squares
        step      the distance that the premises move in an epoch
        epochs    how many epochs to run

    Return premises
        premises  (n, m, 2), after the last epoch, as a new array

    To test your gradient, compare it with finite differences. One epoch of the
    example below moves the premises by a distance of exactly 0.1, to
        premises = [[[0.3358047, -0.01633839], [0.3341328, 1.035687]]]""",
    {
        "X": "np.linspace(0, 1, 9)[:, None]",
        "y": "np.sin(5 * X[:, 0])",
        "premises": "np.array([[[0.4, 0.0], [0.4, 1.0]]])",
        "rules": "np.array([[0], [1]])",
        "ridge": "0.001",
        "step": "0.1",
        "epochs": "1",
    },
)


def to_train(rng: Generator, N: int, n: int, m: int) -> tuple[Any, ...]:
    """Three epochs, which are too few for Jang's rule to change the cross-checker's step."""
    X, centres = rng.uniform(-1.5, 1.5, (N, n)), np.linspace(-1, 1, m) + rng.uniform(-0.2, 0.2, (n, m))
    premises = np.stack([rng.uniform(0.6, 1, (n, m)), centres], axis=2)
    return X, np.sin(3 * X).sum(axis=1), premises, grid(n, m), 0.01, 0.05, 3


def trained(X: Array, y: Array, premises: Array, rules: Array, ridge: float, step: float, epochs: int) -> Array:
    (n, m, _), x = premises.shape, premises.ravel()
    start = System(Memberships("gauss", (m,) * n, x.reshape(-1, 2)), rules + 1, np.zeros((1, len(rules), n + 1)))
    for _ in range(epochs):
        g = hybrid_epoch(start.at(x), Data.of(X, y[:, None]), Penalty(ridge)).gradient
        x = x - step * g / np.linalg.norm(g)
    return x.reshape(premises.shape)


def iterates(runs: list[Arguments]) -> dict[str, Array]:
    return {"the premises after an epoch": np.array([run["premises"] for run in runs])}


def pose_training(v: Values) -> Posed:
    given = {"X": v.X, "y": v.y, "shape": "gauss", "memberships": v.premises.shape[1], "premises": v.premises}
    rows = [{"x": v.premises}, *({"x": run["premises"]} for run in v.runs)]
    return "anfis", given | {"ridge": v.ridge, "step_size": v.step}, rows


TRAINING_SIZES = [(20, 1, 3), (30, 2, 2), (40, 2, 3)]

SERIES: dict[str, Exercise] = {
    "anfis": Solved(
        LAYERS,
        ["mu", "w", "v", "y"],
        layers,
        system,
        LAYER_SIZES,
        LAYER_MISTAKES,
        compared=named_layers,
        pose=pose_layers,
    ),
    "anfis-consequents": Solved(CONSEQUENTS, ["p"], consequents, with_strengths, CONSEQUENT_SIZES, CONSEQUENT_MISTAKES),
    "anfis-training": Iterated(
        TRAINING, ["premises"], trained, to_train, TRAINING_SIZES, compared=iterates, pose=pose_training
    ),
}
