"""Backpropagation's gradient, compared layer by layer in the order in which it is computed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from refimpl.algorithms.backpropagation import (
    Architecture,
    as_columns,
    backward,
    for_each_output,
    forward,
    transposed_jacobian,
    weight_derivatives,
)
from refimpl.audit.crosscheck.audit import COST, Audit
from refimpl.audit.crosscheck.diagnosis import Variation, options_of
from refimpl.audit.crosscheck.problem import GRADIENT, Problem, Row, Training, cost_scales, named, simulated
from refimpl.audit.crosscheck.tolerance import Options
from refimpl.audit.trace.printed import Printed
from refimpl.models.network import FeedForward
from refimpl.numerics.checks import Array, as_count, as_vector

MAX_WEIGHTS = 100_000


@dataclass(eq=False)
class Net(Training):
    """A network, its data and its weights."""

    hidden: Any = (3, 2)
    activations: Any = None  # one for each layer after the inputs; tanh and finally linear by default
    x0: Any = None

    def __post_init__(self) -> None:
        self.prepare(20)
        hidden = [as_count(size, "a hidden layer's size") for size in np.ravel(self.hidden).tolist()]
        names = ["tanh"] * len(hidden) + ["linear"] if self.activations is None else np.ravel(self.activations).tolist()
        self.net = Architecture((self.X.shape[1], *hidden, self.y.shape[1]), tuple(names))
        if self.net.n_weights > MAX_WEIGHTS:
            raise ValueError(f"the network has {self.net.n_weights:,} weights, but the limit is {MAX_WEIGHTS:,}")
        self.x0 = simulated(self.net.n_weights, 1, first=4)[:, 0] if self.x0 is None else as_vector(self.x0, "x0")
        if len(self.x0) != self.net.n_weights:
            raise ValueError(f"x0 has {len(self.x0)} values, but the network has {self.net.n_weights} weights")

    def inputs(self) -> dict[str, Array]:
        return {"data": np.column_stack([self.X, self.y]), "start": self.x0}


def jacobian_without_slopes(net: Architecture, w: Array, X: Array) -> Array:
    """What comes of a right forward pass, and a backward pass that takes every activation for linear."""
    done, seed = for_each_output(forward(net, w, as_columns(X))), np.eye(net.sizes[-1]).repeat(len(X), axis=1)
    deltas = backward(Architecture(net.sizes, ("linear",) * len(net.activations)), done, seed)
    return transposed_jacobian(net, done.inputs, deltas, np.empty((len(w), seed.shape[1]))).T


@dataclass(eq=False)
class Gradient(Net, Problem):
    """Backpropagation: the gradient of a network of 2 inputs, tanh layers of 3 and 2 units, and 1 linear output.

    Each line of data.txt is two simulated inputs and a target. start.txt holds the weights layer by layer and unit by
    unit: a unit's incoming weights, then its bias. The cost is half the sum of the squared errors over all lines.

    Print gradient, in the order of the weights; or print dW1, db1, dW2, ... with one row of dW for each unit. Optional:
    cost, and output for each line of data. From Python, a function is called as f(weights, biases, X, Y), with a list
    of matrices and a list of vectors, and returns their gradients as two such lists.
    """

    subject = "Backpropagation"

    def check(self, audit: Audit) -> None:
        N, L, output = self.y.size, len(self.net.activations), audit.trace.whole(("output", "outputs"), self.y.size)
        scales = [
            Variation("factor-2" if c == 2 else "divided-by-n", f"the cost is {name}", {"scale": c})
            for name, c in cost_scales(N).items()
        ]
        theirs = {"output": output, "cost": (cost := audit.trace.whole(COST, 1))}
        layers = self._layers(audit)
        theirs |= {f"gradient of layer {layer + 1}": layers[layer] for layer in reversed(range(L))}
        layouts = [
            Variation("weights-first", "each layer has all its weights, then its biases", {"layout": "C"}),
            Variation("column-major", "each matrix of weights is printed column by column", {"layout": "F"}),
        ]
        known = self._mistakes(has_cost=cost is not None)
        best = audit.results("gradient", theirs, self._quantities, [scales, layouts], known, lambda o, _: N * 10.0)
        if not cost and "scale" in options_of(*best.conventions):
            audit.notes.append("print the cost too: the gradient's factor is right only if the cost has it")

    def _layers(self, audit: Audit) -> list[Printed]:
        if whole := audit.trace.whole(GRADIENT, self.net.n_weights):
            return [whole.at(block) for block, _ in self.net.blocks]
        layers = []
        for layer, (_, (units, inputs)) in enumerate(self.net.blocks, 1):
            dW, db = audit.trace.whole([f"dw{layer}"], units * (inputs - 1)), audit.trace.whole([f"db{layer}"], units)
            if not (dW and db):
                raise audit.trace.missing(f"'gradient', nor both 'dW{layer}' and 'db{layer}'")
            layers.append(Printed(*map(np.concatenate, zip(dW, db, strict=True))))
        self.layout = "C"
        return layers

    def _mistakes(self, has_cost: bool) -> list[Variation]:
        curved = [layer for layer, name in enumerate(self.net.activations) if name != "linear"]
        lacks, N = "the activation's derivative is missing", self.y.size
        factors = {2: "factor-2", 0.5: "factor-2", 1 / N: "divided-by-n", 2 / N: "divided-by-n", N: "divided-by-n"}
        return [
            Variation("wrong-sign", "the sign is wrong: the error is output minus target", {"factor": -1}),
            *(
                Variation(name, f"the gradient is {factor:.4g} times that of the cost", {"factor": factor})
                for factor, name in factors.items()
                if has_cost or factor == 0.5
            ),
            Variation("missing-derivative", lacks, {"linear": curved}),
            *(Variation("missing-derivative", f"{lacks} in layer {k + 1}", {"linear": [k]}) for k in curved),
            Variation("derivative-argument", "f' is taken at the unit's output a, not at its sum z", {"at": "twice"}),
            Variation("derivative-argument", "a formula for f' in the output a is given the sum z", {"at": "sum"}),
            Variation("wrong-derivative", "the derivatives of tanh and the logistic are mixed up", {"swap": True}),
            Variation("bias-gradient", "the biases get no gradient", {"bias": 0}),
            Variation("bias-gradient", "the biases' gradient is a mean, not a sum", {"bias": 1 / len(self.X)}),
            Variation("not-summed", "only the last sample counts: the sum is overwritten", {"first_sample": -1}),
        ]

    layout = ""  # as the weight vector; or C or F for the order of a matrix W that is followed by its biases

    def _quantities(self, options: Options) -> Row:
        done = forward(self.net, self.x0, as_columns(self.X))
        errors, names = done.outputs[-1] - self.y.T, list(self.net.activations)
        found: Row = {"output": done.outputs[-1].T, "cost": options.get("scale", 1) * np.sum(errors**2) / 2}
        if options.get("at") == "twice":
            done = done._replace(outputs=[f(a) for f, a in zip(self.net.f, done.outputs, strict=True)])
        elif options.get("at") == "sum":
            done = done._replace(outputs=done.sums)
        if options.get("swap"):
            names = [{"tanh": "logistic", "logistic": "tanh"}.get(str(name), name) for name in names]
        names = ["linear" if layer in options.get("linear", ()) else name for layer, name in enumerate(names)]
        deltas = backward(Architecture(self.net.sizes, tuple(names)), done, errors)
        kept = slice(options.get("first_sample", 0), None)
        gradient = weight_derivatives([A[:, kept] for A in done.inputs], [D[:, kept] for D in deltas])
        for layer, G in enumerate(self.net.matrices(gradient * options.get("scale", 1) * options.get("factor", 1)), 1):
            G[:, -1] *= options.get("bias", 1)
            layout = options.get("layout", self.layout)
            found[f"gradient of layer {layer}"] = np.append(G[:, :-1].ravel(layout), G[:, -1]) if layout else G.ravel()
            found |= {f"a{layer}": done.outputs[layer - 1].T, f"delta{layer}": deltas[layer - 1].T}
        return found

    def reference(self) -> list[Row]:
        found = self._quantities({})
        return [{"gradient": [found.pop(name) for name in list(found) if name.startswith("gradient")], **found}]

    def call(self, function: Callable[..., Any]) -> list[Row]:
        model = FeedForward.of(self.net, self.x0)
        result = named(function(list(model.weights), list(model.biases), self.X.copy(), self.y.copy()), ["dw", "db"])
        if result.keys() != {"dw", "db"}:
            return [{"gradient": result["dw"]} if "dw" in result else result]
        if not all(isinstance(parts, list | tuple) for parts in result.values()):
            raise ValueError("the function must return two lists, each with one array for each layer")
        return [{f"{name}{layer}": part for name, parts in result.items() for layer, part in enumerate(parts, 1)}]
