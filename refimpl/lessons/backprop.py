"""The backpropagation lesson: one sample forward and back, a check of its gradient, and a function learnt."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from refimpl.algorithms.backpropagation import Architecture, as_columns, backward, forward, gradient
from refimpl.estimators.base import paired
from refimpl.estimators.network import Network
from refimpl.estimators.network_descent import network_objective
from refimpl.estimators.samples import Samples
from refimpl.lessons.diagram import Diagram
from refimpl.lessons.lesson import Panel, Topic
from refimpl.lessons.panels import history, look, series
from refimpl.lessons.problems import as_row
from refimpl.lessons.sheets import Sheet, quantities
from refimpl.models.network import FeedForward
from refimpl.numerics.activations import as_activation
from refimpl.numerics.checks import EPS, Array, as_matrix, as_number
from refimpl.reporting.style import BLACK, BLUE, VERMILION, logarithmic
from refimpl.solvers.descent import descend
from refimpl.solvers.objective import Objective
from refimpl.solvers.rate_rules import Plain
from refimpl.solvers.steps import budget, finish

STEP_SIZES = np.logspace(-15, -1, 29)
CHECKED_WEIGHTS = 40  # of a larger network, this many at even distances
DESCENT_STEPS = 10
EPOCHS, LEARNT_ROWS = 1000, 300  # of the training that is shown; a longer table is thinned
TRACED_VALUES = 2_000_000  # weights times epochs, so that a large network trains for fewer


def example() -> dict[str, Any]:
    return {"X": [[1, 2]], "y": [0.5], "weights": [[[0.5, 0.25, -0.5], [-0.5, 0.25, -1]], [[1, -0.5, 0.25]]]}


class Learning:
    """Gradient descent on the mean squared error of many rows. One row is no function, so a simulated one stands in."""

    def __init__(self, net: Architecture, w: Array, X: Array, Y: Array, rule: Plain) -> None:
        self.simulated = len(X) == 1
        if self.simulated:
            net, X = Architecture((1, 3, 1), (net.activations[0], "linear")), np.linspace(-2, 2, 21)[:, None]
            w, Y = np.array([2.0, 2, 2, 0, 2, -2, 0, 0, 0, 0]), np.sin(2 * X)  # units centred on -1, 0 and 1
        stride = -(-len(X) // LEARNT_ROWS)
        self.net, self.X, self.Y = net, X[::stride], Y[::stride]
        steps = descend(network_objective(net, Samples.of(self.X, self.Y)), w, rule)
        _, self.steps = finish(budget(steps, min(EPOCHS, TRACED_VALUES // len(w))), trace=True)
        self.shown = sorted({0, (len(self.steps) - 1) // 20, len(self.steps) - 1})  # epochs

    def outputs(self, epoch: int, X: Array) -> Array:
        return forward(self.net, self.steps[epoch].x, as_columns(X)).outputs[-1][0]

    def table(self) -> Sheet:
        rows = [[k, self.steps[k].cost, np.linalg.norm(self.steps[k].gradient)] for k in self.shown]
        note = f"Layers of sizes {self.net.sizes} learn {len(self.X)} {'simulated ' * self.simulated}samples."
        return Sheet("Learning a function", ["epoch", "mean squared error", "|gradient|"], rows, note)

    def function(self, axes: Axes) -> None:
        """Along the input if there is one, and otherwise against the target."""
        X, t, curve = self.X, self.Y[:, 0], self.X.shape[1] == 1
        line = np.linspace(X.min(), X.max(), 200)[:, None] if curve else X
        for k, epoch in enumerate(self.shown):
            style = look(k) if curve else look(k, marked=True) | {"linestyle": "none", "markersize": 3}
            axes.plot(line if curve else t, self.outputs(epoch, line), label=f"epoch {epoch}", **style)
        axes.plot(X if curve else t, t, ".", color=BLACK, label="simulated targets" if self.simulated else "targets")
        margin = np.ptp(t) / 2 or 1
        axes.set(xlabel="input" if curve else "target", ylabel="output", ylim=(t.min() - margin, t.max() + margin))
        axes.set_title("Learning a function")

    def error(self, axes: Axes) -> None:
        costs = [step.cost for step in self.steps]
        history(axes, "The error in training", "epoch", "mean squared error", {"": costs}, log=True)


class Backpropagation(Topic):
    """Follows one `row` through the matrices [W b] in `weights`, or through a `Network(**settings)` on scaled data."""

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        weights: Sequence[ArrayLike] | None = None,
        activation: str | Callable[[Array], Array] = "tanh",
        row: int = 0,
        rate: float = 0.05,
        **settings: Any,
    ) -> None:
        X = as_matrix(X, "X")
        Y, row = paired(X, y).reshape(len(X), -1), as_row(row, len(X))
        if weights is None:
            settings = {"hidden": 3, "max_epochs": 0, "validation_fraction": 0, "random_state": 0} | settings
            fitted: Any = Network(activation=activation, **settings).fit(X, Y).model_
            into, network, back = fitted.stages
            X, Y = into.predict(X), back.inverse().predict(Y)
        elif settings:
            raise ValueError(f"{next(iter(settings))} has no effect when weights are given")
        else:
            network = _given(weights, activation, X.shape[1], Y.shape[1])
        net, w, rule = network.architecture, network.vector, Plain(as_number(rate, "rate", 0))
        self.net, self.rate, self.scaled, self.target = net, rate, weights is None, Y[row]
        self.learning = Learning(net, w, X, Y, rule)
        X, Y = X[[row]], Y[[row]]

        def cost(w: Array) -> Any:  # of a real or a complex w
            return np.sum((forward(net, w, as_columns(X)).outputs[-1] - Y.T) ** 2) / 2

        objective = Objective(lambda w: (cost(w), gradient(net, w, X, Y)))
        _, self.steps = finish(budget(descend(objective, w, rule), DESCENT_STEPS), trace=True)
        self.cache = forward(net, w, as_columns(X))
        self.deltas = backward(net, self.cache, self.cache.outputs[-1] - Y.T)
        self.errors = _gradient_check(cost, w, self.steps[0].gradient, all(isinstance(f, str) for f in net.activations))
        self.depth, self.diagram = len(self.deltas), Diagram(net.sizes)
        self.stages = [self._sample(), *map(self._forward, range(self.depth)), self._cost()]
        self.stages += [*map(self._backward, reversed(range(self.depth))), self._update()]
        self.stops = len(self.stages)

    def introduction(self) -> str:
        return (
            f"One sample goes forward through layers of sizes {self.net.sizes}, and its error comes back. The cost is "
            "q = |output - target|² / 2. A matrix is written row by row: [first; second]."
        ) + " Inputs and targets are scaled as Network scales them." * self.scaled

    def tables(self) -> list[Sheet]:
        return [*self.stages, self._errors(), self.learning.table()]

    def sheet(self, k: int) -> Sheet:
        return self.stages[k]

    def _sample(self) -> Sheet:
        rows = [("A_1 = (x, 1)", "as_columns(X)", self.cache.inputs[0]), ("target", "Y", self.target)]
        return quantities("The sample", rows, "The 1 at the end carries the biases.")

    def _forward(self, k: int) -> Sheet:
        M, A, f, j = self.cache.matrices[k], self.cache.inputs[k], self.net.activations[k], k + 1
        rows = [
            (f"M_{j} = [W_{j} b_{j}]", f"matrices[{k}]", M),
            (f"A_{j}", f"inputs[{k}]", A),
            (f"Z_{j} = M_{j} A_{j}", f"sums[{k}]", self.cache.sums[k]),
            (f"a_{j} = {f}(Z_{j})", f"outputs[{k}]", self.cache.outputs[k]),
        ]
        return quantities(f"Forward through layer {j}", rows)

    def _cost(self) -> Sheet:
        seed, L = self.cache.outputs[-1][:, 0] - self.target, self.depth
        return quantities(
            "The error", [(f"∂q/∂a_{L} = a_{L} - target", "seed", seed), ("q", "cost", self.steps[0].cost)]
        )

    def _backward(self, k: int) -> Sheet:
        j, last = k + 1, k + 1 == self.depth
        arriving = (
            self.cache.outputs[-1][:, 0] - self.target if last else self.cache.matrices[j][:, :-1].T @ self.deltas[j]
        )
        rows = [
            (f"∂q/∂a_{j}" + ("" if last else f" = W_{j + 1}ᵀ D_{j + 1}"), "seed" if last else "", arriving),
            (f"f'(Z_{j})", "slope", self.net.f[k].slope(self.cache.sums[k], self.cache.outputs[k])),
            (f"D_{j} = f'(Z_{j}) ∘ ∂q/∂a_{j}", f"backward(...)[{k}]", self.deltas[k]),
            (f"∂q/∂M_{j} = D_{j} A_{j}ᵀ", "weight_derivatives", self.net.matrices(self.steps[0].gradient)[k]),
        ]
        return quantities(f"Backward through layer {j}", rows)

    def _update(self) -> Sheet:
        after = self.steps[min(1, len(self.steps) - 1)]
        rows = [(f"new M_{k + 1}", f"matrices[{k}]", M) for k, M in enumerate(self.net.matrices(after.x))]
        note = f"Each weight moves by -{self.rate:g} times its derivative."
        return quantities("One step of descent", [*rows, ("new q", "cost", after.cost)], note)

    def _errors(self) -> Sheet:
        rows = np.column_stack([STEP_SIZES, *self.errors.values()])[::-4].tolist()
        note = "The largest disagreement with backpropagation, over the largest derivative, if a weight moves by h."
        return Sheet("The gradient check", ["h", *self.errors], rows, note)

    def panels(self) -> dict[Panel, str]:
        rows = "21 simulated samples of sin 2x, with 3 hidden units" if self.learning.simulated else "many rows"
        values, deltas = (partial(self._whole, back) for back in (False, True))
        return {
            values: "Each unit shows its value and each line its weight.",
            deltas: "Each unit shows its delta, and each line the derivative of q by its weight: the delta at its "
            "right end times the value at its left. Dashed lines are negative, and squares carry the biases.",
            self._check: "Differences lose to truncation at long steps and to rounding at short ones; the complex step "
            "subtracts nothing, so it has no rounding side.",
            self._descent: "Following the gradient on this one sample.",
            self.learning.function: f"Following the gradient of the mean squared error on {rows}.",
            self.learning.error: "",
        }

    def backdrop(self) -> list[Panel]:
        return [partial(self._skeleton, back) for back in (False, True)]

    def draw(self, axes: Sequence[Axes], k: int) -> None:
        self._values(axes[0], range(min(k, self.depth) + 1))
        self._deltas(axes[1], range(max(2 * self.depth + 2 - k, 1), self.depth + 1))

    def _skeleton(self, back: bool, axes: Axes) -> None:
        self.diagram.skeleton(axes, ["inputs", *map(str, self.net.activations)])
        axes.set_title("Backward: deltas D and ∂q/∂M" if back else "Forward: values a and weights M")

    def _whole(self, back: bool, axes: Axes) -> None:
        self._skeleton(back, axes)
        (self._deltas if back else self._values)(axes, range(int(back), self.depth + 1))

    def _outputs(self, layer: int) -> Array:
        return self.cache.outputs[layer - 1] if layer else self.cache.inputs[0][:-1]

    def _values(self, axes: Axes, layers: range) -> None:
        for layer in layers:
            self.diagram.units(axes, layer, self._outputs(layer), BLUE, BLUE)
            if layer:
                self.diagram.edges(axes, layer, self.cache.matrices[layer - 1], BLUE)

    def _deltas(self, axes: Axes, layers: range) -> None:
        """The layer that the deltas have yet to reach shows its values, in grey."""
        for layer in layers:
            self.diagram.edges(axes, layer, self.net.matrices(self.steps[0].gradient)[layer - 1], VERMILION)
            self.diagram.units(axes, layer, self.deltas[layer - 1], VERMILION)
        if layers:
            self.diagram.units(axes, layers[0] - 1, self._outputs(layers[0] - 1))

    def _check(self, axes: Axes) -> None:
        series(axes, {way: np.maximum(errors, EPS / 2) for way, errors in self.errors.items()}, STEP_SIZES)
        axes.set(xlabel="step h in a weight", ylabel="relative error of the gradient", title="The gradient check")
        logarithmic(axes, "x")
        logarithmic(axes)

    def _descent(self, axes: Axes) -> None:
        costs = [step.cost for step in self.steps]
        history(axes, f"One sample, at the rate {self.rate:g}", "step", "cost q", {"": costs}, log=True)


def _given(weights: Sequence[ArrayLike], activation: Any, inputs: int, outputs: int) -> FeedForward:
    matrices = [as_matrix(M, "each matrix in weights") for M in weights]
    activations = (as_activation(activation),) * (len(matrices) - 1) + ("linear",)
    network = FeedForward(tuple(M[:, :-1] for M in matrices), tuple(M[:, -1] for M in matrices), activations)
    sizes = network.architecture.sizes
    if (sizes[0], sizes[-1]) != (inputs, outputs):
        raise ValueError(
            f"weights make layers of sizes {sizes}, but the data have {inputs} inputs and {outputs} outputs; "
            "each matrix has one row a unit, which ends in its bias"
        )
    return network


def _gradient_check(cost: Any, w: Array, g: Array, built_in: bool) -> dict[str, Array]:
    """The largest disagreement with g, over the largest derivative. Only a built-in activation need take complex z."""
    checked, h = np.unique(np.linspace(0, len(w) - 1, CHECKED_WEIGHTS).astype(int)), STEP_SIZES[:, None]

    def moved(way: complex) -> Array:
        return np.array([[cost(w + way * size * (np.arange(len(w)) == j)) for j in checked] for size in STEP_SIZES])

    up = moved(1)
    estimates = {"forward": (up - cost(w)) / h, "central": (up - moved(-1)) / (2 * h)}
    estimates |= {"complex step": moved(1j).imag / h} if built_in else {}
    return {way: np.abs(found - g[checked]).max(axis=1) / (np.abs(g).max() or 1) for way, found in estimates.items()}
