"""The exercises on backpropagation: the forward pass, the gradient, and training."""

from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.random import Generator

from refimpl.algorithms.backpropagation import Architecture, Pass, as_columns, backward, forward, weight_derivatives
from refimpl.lessons.exercises.exercise import Arguments, Exercise, Function
from refimpl.lessons.exercises.solved import Iterated, Posed, Solved, Values
from refimpl.lessons.exercises.starter import Starter
from refimpl.numerics.checks import Array

Layers = list[Array]

FORWARD = Starter(
    "backpropagation",
    "forward(W, b, X)",
    """A network's outputs.

    Each sample is a column. From a_0 = X, layer l = 1, ..., L computes

        Z_l = W_l a_(l-1) + b_l,    a_l = f_l(Z_l)

    where f_l is tanh, except that the last layer is linear: a_L = Z_L.

    Arguments, for any L >= 2 and N samples
        W   list of L arrays; W[0] is W_1. Each is (units, inputs of the layer)
        b   list of L arrays. Each is (units,)
        X   (inputs, N)

    Return Y
        Y   (outputs, N), the last layer's a_L

    By hand: one sample X = [[2]], and two layers of one unit, W = [[[0.5]], [[5]]]
    and b = [[ln 2 - 1], [-2]]. As tanh(ln 2) = 0.6, they give
        Y = [[1]]""",
    {
        "W": "[np.array([[0.5]]), np.array([[5.0]])]",
        "b": "[np.array([np.log(2) - 1]), np.array([-2.0])]",
        "X": "np.array([[2.0]])",
    },
)


def network(rng: Generator, N: int, *layers: int) -> tuple[Layers, Layers, Array]:
    W = [rng.uniform(-1, 1, (units, inputs)) for inputs, units in pairwise(layers)]
    return W, [rng.uniform(-1, 1, units) for units in layers[1:]], rng.uniform(-1, 1, (layers[0], N))


def flattened(W: Layers, b: Layers) -> Array:
    """Layer by layer and unit by unit: a unit's incoming weights, then its bias."""
    return np.concatenate([np.column_stack(layer).ravel() for layer in zip(W, b, strict=True)])


def passed(
    W: Layers, b: Layers, X: Array, hidden: str = "tanh", last: str = "linear", bias: float = 1
) -> tuple[Architecture, Pass]:
    """The network, and its forward pass."""
    net = Architecture((len(X), *map(len, b)), (hidden,) * (len(W) - 1) + (last,))
    return net, forward(net, flattened(W, [bias * each for each in b]), as_columns(X.T))


def outputs(W: Layers, b: Layers, X: Array, **slip: Any) -> Array:
    return passed(W, b, X, **slip)[1].outputs[-1]


def with_forward_slips(solution: Function) -> dict[str, Function]:
    return {
        "tanh is applied to the last layer too, which is linear": partial(solution, last="tanh"),
        "the hidden layers use the logistic function, not tanh": partial(solution, hidden="logistic"),
        "the hidden layers have no activation": partial(solution, hidden="linear"),
        "the forward pass leaves out the biases": partial(solution, bias=0),
        "the forward pass subtracts the biases": partial(solution, bias=-1),
    }


SIZES = [(5, 3, 4, 2, 1), (7, 2, 5, 3), (8, 4, 3, 5, 6, 2), (1, 3, 4, 2), (4, 2, 3, 3, 2)]  # samples, then layers

GRADIENT = Starter(
    "backpropagation",
    "backprop(W, b, X, T)",
    """A network's cost, and its gradient by backpropagation.

    Each sample is a column. From a_0 = X, layer l = 1, ..., L computes

        Z_l = W_l a_(l-1) + b_l,    a_l = f_l(Z_l)

    where f_l is tanh, except that the last layer is linear: a_L = Z_L.
    The cost q is half the sum, not the mean, of (a_L - T)^2 over all outputs
    and samples. Find q, and its derivative by every weight and bias.

    Arguments, for any L >= 2 and N samples
        W   list of L arrays; W[0] is W_1. Each is (units, inputs of the layer)
        b   list of L arrays. Each is (units,)
        X   (inputs, N)
        T   (outputs, N), the targets

    Return q, dW, db
        q   a number
        dW  list of L arrays, in the order and the shapes of W
        db  list of L arrays, in the order and the shapes of b

    By hand: one sample X = [[2]], with T = [[-2]], and two layers of one unit,
    W = [[[0.5]], [[5]]] and b = [[ln 2 - 1], [-2]]. As tanh(ln 2) = 0.6, they give
        q = 4.5, dW = [[[19.2]], [[1.8]]], db = [[9.6], [3]]""",
    FORWARD.example | {"T": "np.array([[-2.0]])"},
)


def with_targets(rng: Generator, N: int, *layers: int) -> tuple[Layers, Layers, Array, Array]:
    return *network(rng, N, *layers), rng.uniform(-2, 2, (layers[-1], N))


def backprop(W: Layers, b: Layers, X: Array, T: Array, slope: Function = lambda a: 1, **slip: Any) -> Any:
    """`slope` gives the last layer's derivative from its output."""
    net, cache = passed(W, b, X, **slip)
    errors = cache.outputs[-1] - T
    deltas = backward(net, cache, slope(cache.outputs[-1]) * errors)
    G = net.matrices(weight_derivatives(cache.inputs, deltas))
    return np.sum(errors**2) / 2, [each[:, :-1] for each in G], [each[:, -1] for each in G]


def last_layer_first(q: Array, dW: Layers, db: Layers) -> dict[str, Array]:
    found = {"q, the cost": q}
    for k in reversed(range(len(dW))):
        place = f"[{k}], in layer {k + 1} of {len(dW)} (checked last to first)"
        found |= {f"dW{place}": dW[k], f"db{place}": db[k]}
    return found


def as_given(v: Values) -> Arguments:
    return {"X": v.X.T, "y": v.T.T, "hidden": [len(b) for b in v.b[:-1]], "x0": flattened(v.W, v.b)}


def pose_gradient(v: Values) -> Posed:
    return "backprop", as_given(v), [{"cost": v.q, "gradient": flattened(v.dW, v.db)}]


GRADIENT_MISTAKES: dict[str, Function] = with_forward_slips(backprop) | {
    "the last layer is linear, but gets tanh's derivative": partial(backprop, slope=lambda a: 1 - a**2),
    "the gradient is averaged over the samples": partial(backprop, slope=lambda a: 1 / a.shape[1]),
}
WORDING = {"derivative-argument": "the activation's derivative mixes up a unit's sum Z and its output a"}

TRAINING = Starter(
    "backpropagation",
    "train(W, b, X, T, rate, epochs)",
    """The whole iteration: train a network by gradient descent.

    The network is that of the exercise backprop-forward: tanh layers, then a
    linear one, with each sample a column. The cost is the mean, not the sum, of
    (a_L - T)^2 over all outputs and samples, with no factor 1/2. In each epoch,
    find its gradient on all the samples. Then move every weight and bias by
    -rate times its derivative.

    Arguments, for any L >= 2 and N samples
        W       list of L arrays, the first weights. Each is (units, inputs of the layer)
        b       list of L arrays, the first biases. Each is (units,)
        X       (inputs, N)
        T       (outputs, N), the targets
        rate    the learning rate
        epochs  how many steps to take

    Return W, b
        the weights and biases after the last epoch, as new lists of new arrays

    By hand: X = [[2]], T = [[-2]], W = [[[0.5]], [[5]]], b = [[ln 2 - 1], [-2]].
    One epoch at the rate 0.01 gives
        W = [[[0.116]], [[4.964]]], b = [[-0.498853], [-2.06]]""",
    GRADIENT.example | {"rate": "0.01", "epochs": "1"},
)


def to_train(rng: Generator, rate: float, *sizes: int) -> tuple[Any, ...]:
    return *with_targets(rng, *sizes), rate, 6


def trained(
    W: Layers, b: Layers, X: Array, T: Array, rate: float, epochs: int, early: bool = False, **slip: Any
) -> Any:
    """If `early`, each layer passes its deltas back through its new weights."""
    for _ in range(epochs):
        net, cache = passed(W, b, X, **slip)
        dq_da = 2 * (cache.outputs[-1] - T) / T.size
        for k in reversed(range(len(W))):
            D = net.f[k].slope(cache.sums[k], cache.outputs[k]) * dq_da
            M = cache.matrices[k] - rate * D @ cache.inputs[k].T
            dq_da = (M[:, :-1] if early else W[k]).T @ D
            W[k], b[k] = M[:, :-1], M[:, -1]
    return W, b


def with_cost_times(factor: Function) -> Function:
    return lambda W, b, X, T, rate, epochs: trained(W, b, X, T, rate * factor(T), epochs)


def iterates(runs: list[Arguments]) -> dict[str, Array]:
    return {"the weights and biases after an epoch": np.array([flattened(**run) for run in runs])}


def pose_training(v: Values) -> Posed:
    rows = [{"x": flattened(**run)} for run in [{"W": v.W, "b": v.b}, *v.runs]]
    return "descent-network", as_given(v) | {"rate": v.rate}, rows


TRAINING_SIZES = [(0.1, 6, 2, 3, 1), (0.05, 7, 3, 4, 2), (0.2, 5, 2, 3, 4, 2)]  # the rate, samples, then layers
TRAINING_MISTAKES: dict[str, Function] = with_forward_slips(trained) | {
    "the cost is half the mean square, so the gradient lacks a factor of 2": with_cost_times(lambda T: 0.5),
    "the cost is the sum of the squares, not their mean": with_cost_times(np.size),
    "the cost is half the sum of the squares, not their mean": with_cost_times(lambda T: T.size / 2),
    "the cost is averaged over the samples, but summed over the outputs": with_cost_times(len),
    "a layer's weights are moved before its deltas are passed back": partial(trained, early=True),
}

SERIES: dict[str, Exercise] = {
    "backprop-forward": Solved(FORWARD, ["Y"], outputs, network, SIZES, with_forward_slips(outputs)),
    "backprop": Solved(
        GRADIENT,
        ["q", "dW", "db"],
        backprop,
        with_targets,
        SIZES,
        GRADIENT_MISTAKES,
        compared=last_layer_first,
        pose=pose_gradient,
        wording=WORDING,
    ),
    "backprop-training": Iterated(
        TRAINING,
        ["W", "b"],
        trained,
        to_train,
        TRAINING_SIZES,
        TRAINING_MISTAKES,
        compared=iterates,
        pose=pose_training,
    ),
}
