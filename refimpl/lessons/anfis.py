"""The ANFIS lesson: one row through the five layers, and what each epoch of learning makes of the system."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from numpy.typing import ArrayLike

from refimpl.algorithms import anfis
from refimpl.estimators.anfis import Anfis
from refimpl.estimators.scaling import standardise
from refimpl.lessons.lesson import Panel, Topic
from refimpl.lessons.panels import MARKERS, RING, SHOWN_SERIES, history
from refimpl.lessons.problems import Data, Names, as_row, grid_points
from refimpl.lessons.sheets import Sheet, quantities, shown, swept
from refimpl.models.sugeno import Sugeno
from refimpl.numerics.checks import Array
from refimpl.reporting.plots import SHOWN_POINTS, wrapped
from refimpl.reporting.style import BLACK, BLUE, COLOURS, GREY

FORMULAS = {  # the parameters of each shape, and its degree
    "gbell": ("a, b, c", "1 / (1 + |(x - c) / a|^(2b))"),
    "gauss": ("σ, c", "exp(-(x - c)² / (2σ²))"),
    "gauss2": ("σ1, c1, σ2, c2", "exp(-min(x - c1, 0)² / (2σ1²) - max(x - c2, 0)² / (2σ2²))"),
    "tri": ("a, b, c", "max(min((x - a) / (b - a), (c - x) / (c - b)), 0)"),
    "trap": ("a, b, c, d", "max(min((x - a) / (b - a), 1, (d - x) / (d - c)), 0)"),
}
SHOWN_RULES, DRAWN_RULES = 8, 4  # the strongest on the worked row: in a table, and in the diagram
GRID_LINES, CURVE_POINTS = 41, 200


def example() -> dict[str, Any]:
    """Simulated: Abrams' law for the ratio of water to cement, times a hyperbola in age."""
    X = grid_points(np.linspace(0.3, 0.7, 9), np.linspace(1, 57, 9))
    return {
        "X": X,
        "y": 140 / 8 ** X[:, 0] * X[:, 1] / (4 + X[:, 1]),
        "names": ["water/cement (kg/kg)", "age (days)"],
        "target": "simulated strength (MPa)",
        "row": 20,  # a quarter of the way along both inputs
        "ridge": 1e-3,
        "pooling": 0,  # the chapter's plain ridge
        "step_size": 0.05,
        "max_epochs": 20,
        "validation_fraction": 0,
    }


class Fuzzy(Topic):
    """Fits an `Anfis(**settings)`, and follows one `row` through it: by default, the one nearest the middle."""

    def __init__(
        self,
        X: ArrayLike,
        y: ArrayLike,
        *,
        row: int | None = None,
        names: Names = None,
        target: str | None = None,
        **settings: Any,
    ) -> None:
        self.data = data = Data.of(X, y, names, target)
        middle = int(np.abs(standardise(data.X).predict(data.X)).sum(axis=1).argmin())
        self.row = as_row(middle if row is None else row, len(data.X))
        self.shown = np.flatnonzero(np.ptp(data.X, axis=0))[:2].tolist()  # the inputs that the pictures vary
        if not self.shown:
            raise ValueError("every column of X is constant, so there is no membership function to learn")
        self.anfis = Anfis().set_params(**{"random_state": 0} | settings | {"trace": True}).fit(data.X, data.y)
        self.stops, self.first = self.anfis.n_epochs_, self.system(1)
        errors = {"training": self.anfis.training_rmse_, "validation": self.anfis.validation_rmse_}
        self.errors = {rows: rmse for rows, rmse in errors.items() if len(rmse)}

    def system(self, epoch: int) -> Sugeno:
        """At this epoch, counted from 1, in the user's units."""
        return self.anfis.unscaled(self.anfis.steps_[epoch - 1].system)

    def _line(self, i: int, points: int = CURVE_POINTS) -> Array:
        return np.linspace(self.data.X[:, i].min(), self.data.X[:, i].max(), points)

    def _varied(self, columns: list[int], values: Array) -> Array:
        """The worked row, with these values in these columns."""
        X = np.tile(self.data.X[self.row], (len(values), 1))
        X[:, columns] = values.reshape(len(values), -1)
        return X

    def _layers(self, system: Sugeno) -> Any:
        """Of the worked row."""
        layers = system.layers(self.data.X[[self.row]])
        return type(layers)(*(values[0] for values in layers))

    def _strongest(self, system: Sugeno, count: int = SHOWN_RULES) -> Any:
        return np.sort(np.argsort(-self._layers(system).normalised, kind="stable")[:count])

    def introduction(self) -> str:
        return (
            "Simulated data: strength = 140 / 8^(water/cement) × age / (4 + age), on a grid of 81 rows. "
            * self.is_example
            + f"A system of {self.anfis.size_.rules} rules learns {self.data.target}. The worked row is "
            f"x = {shown(self.data.X[self.row])}, at the first epoch. Aij is membership function j of input i."
        )

    def tables(self) -> list[Sheet]:
        rules = self._rules(self.first, "Layers 2 to 4: the rules")
        return [self._degrees(self.first), rules, self._output(self.first), self._epochs()]

    def _degrees(self, system: Sugeno) -> Sheet:
        shape, learnt = system.memberships.shape, self.anfis.system_.memberships.parameters
        sets = [(i, j) for i, count in enumerate(system.memberships.counts) for j in range(count)]
        columns = sets, system.memberships.parameters, self._layers(system).degrees, learnt
        rows = [
            [_set(i, j), self.data.names[i], self.data.X[self.row, i], swept(premises), degree, after]
            for (i, j), premises, degree, after in zip(*columns, strict=True)
        ]
        names, formula = (
            FORMULAS[shape] if isinstance(shape, str) else (", ".join(shape.roles), f"{shape}(x, premises)")
        )
        header = ["function", "input", "x", f"premises ({names})", "μ (degrees)", "premises after learning"]
        return Sheet("Layer 1: the memberships", header, rows, f"μ = {formula}.")

    def _rules(self, system: Sugeno, title: str, note: str = "") -> Sheet:
        layers, f = (
            self._layers(system),
            system.consequents[0] @ anfis.regressors(self.data.X[[self.row]], system.order)[0],
        )
        columns = layers.strengths, layers.normalised, system.consequents[0], f, layers.contributions[:, 0]
        rows = [[_rule(system, r), *(column[r] for column in columns)] for r in self._strongest(system)]
        header = ["rule", "w (strengths)", "v (normalised)", "p (consequents)", "f = p · u", "v f (contributions)"]
        note += f"w is the product of the rule's μ, v = w / Σ w, and u = {'(x, 1)' if system.order else '(1)'}."
        return Sheet(title, header, rows, note + f" These are the strongest {len(rows)} rules." * (len(f) > len(rows)))

    def _output(self, system: Sugeno) -> Sheet:
        y, t = self._layers(system).output[0], self.data.y[self.row]
        by_premises = anfis.backward(
            system, anfis.Data.of(self.data.X[[self.row]], self.data.y[[self.row], None], system.order)
        )[1]
        rows = [("y = Σ v f", "output", y), ("t", "y", t), ("e = y - t", "errors", y - t)]
        note = (
            "The last line is this row's part of the gradient of E = Σ e² / 2, one membership function after another."
        )
        return quantities("Layer 5: the output", [*rows, ("∂E/∂premises", "by_premises", by_premises)], note)

    def _epochs(self) -> Sheet:
        rows = [
            [k + 1, *(errors[k] for errors in self.errors.values()), np.linalg.norm(step.gradient), step.rule.length]
            for k, step in enumerate(self.anfis.steps_)
        ]
        header = ["epoch", *(f"{kind} RMSE" for kind in self.errors), "|g| (gradient)", "k (rule.length)"]
        return Sheet(
            "Every epoch", header, rows, f"An epoch moves by -k g / |g|, on the scaled data. {self.anfis.message_}"
        )

    def sheet(self, k: int) -> Sheet:
        system = self.system(k + 1)
        y, rmse = shown(self._layers(system).output), shown(self.anfis.training_rmse_[k])
        t = shown(self.data.y[self.row])
        note = f"The training RMSE is {rmse}. On the worked row, y = {y} and t = {t}; "
        return self._rules(system, f"Epoch {k + 1}", note)

    def panels(self) -> dict[Panel, str]:
        before, after = (partial(self._before_or_after, late) for late in (False, True))
        return {
            self.five_layers: "Each node shows its value on the worked row. Squares have parameters, and circles none.",
            **{partial(self._memberships, i): "" for i in self.shown},
            before: "Epoch 1. Hybrid learning solves for the consequents at every epoch, so even the first surface is "
            "a fit. The ring marks the worked row; inputs that are not drawn stay at its values.",
            after: f"Epoch {self.anfis.best_epoch_}, whose premises were kept.",
            self._learning: "",
        }

    def backdrop(self) -> list[Panel]:
        return [*(partial(self._first_memberships, i) for i in self.shown), self._ground]

    def draw(self, axes: Sequence[Axes], k: int) -> None:
        system = self.system(k + 1)
        for i, panel in zip(self.shown, axes, strict=False):
            self._curves(system, i, panel)
        self._surface(system, axes[-1])

    def five_layers(self, axes: Axes) -> None:
        """The network at the first epoch, with each node's value on the worked row."""
        system, counts = self.first, self.first.memberships.counts
        layers, rules = self._layers(system), self._strongest(system, DRAWN_RULES).tolist()
        uses = {r: [(i, int(system.rules[r, i]) - 1) for i in self.shown if system.rules[r, i]] for r in rules}
        sets = sorted({pair for pairs in uses.values() for pair in pairs})
        columns: list[dict[Any, tuple[str, float, list[Any]]]] = [  # each node's label, value and sources
            {i: (f"x{i + 1}", self.data.X[self.row, i], []) for i in self.shown},
            {(i, j): (_set(i, j), layers.degrees[sum(counts[:i]) + j], [i]) for i, j in sets},
            {r: ("Π", layers.strengths[r], uses[r]) for r in rules},
            {r: ("N", layers.normalised[r], rules) for r in rules},
            {r: ("v f", layers.contributions[r, 0], [r]) for r in rules},
            {0: ("Σ", layers.output[0], rules)},
        ]
        heights = [{key: 1 - (k + 0.5) / len(nodes) for k, key in enumerate(nodes)} for nodes in columns]
        across = [0, 0.9, 2.4, 3.9, 4.9, 5.9]  # wider where the lines cross
        for layer, (x, nodes) in enumerate(zip(across, columns, strict=True)):
            for key, (label, value, sources) in nodes.items():
                y, marker = heights[layer][key], "s" if layer in (1, 4) else "o"
                for source in sources:
                    axes.plot(
                        [across[layer - 1], x], [heights[layer - 1][source], y], color=GREY, linewidth=1, zorder=1
                    )
                axes.plot(x, y, marker, ms=28 if marker == "s" else 32, color=BLUE if layer else "white", mfc="white")
                text = f"{value:.3g}" if abs(value) >= 1 else f"{value:.3f}"
                axes.text(x, y, f"{label}\n{text}", ha="center", va="center", size=8)
        axes.set_xticks(across, ["\nx", "1\nμ", "2\nw", "3\nv", "4\nv f", "5\ny"])
        whole = len(rules) == len(system.rules) and len(self.shown) == np.count_nonzero(counts)
        axes.set(
            xlim=(-0.3, 6.35),
            ylim=(0, 1),
            yticks=[],
            xlabel="layer",
            title="The five layers" + ", in part" * (not whole),
        )
        axes.spines[:].set_visible(False)

    def _bells(self, system: Sugeno, i: int) -> Array:
        """The degrees of input i's first few membership functions, along its line."""
        degrees = np.exp(system.memberships.log_degrees(self._varied([i], self._line(i))))
        return np.split(degrees, np.cumsum(system.memberships.counts), axis=1)[i][:, :SHOWN_SERIES]

    def _curves(self, system: Sugeno, i: int, axes: Axes) -> None:
        for j, curve in enumerate(self._bells(system, i).T):
            style: Any = {"color": COLOURS[j % len(COLOURS)], "marker": MARKERS[j], "markevery": 33}
            axes.plot(self._line(i), curve, label=f"{_set(i, j)} learnt", **style)

    def _first_memberships(self, i: int, axes: Axes) -> None:
        lines = axes.plot(self._line(i), self._bells(self.first, i), "--", color=GREY, linewidth=1.5)
        lines[0].set_label("before")
        axes.set(xlabel=wrapped(self.data.names[i], 28), ylabel="degree μ", ylim=(-0.03, 1.03))
        axes.set_title(f"Memberships of input {i + 1}")

    def _memberships(self, i: int, axes: Axes) -> None:
        self._first_memberships(i, axes)
        self._curves(self.anfis.system_, i, axes)

    def _colours(self) -> dict[str, Any]:
        low, high = self.data.y.min(), self.data.y.max()
        return {"cmap": "viridis", "norm": Normalize(low, high if high > low else low + 1)}

    def _ground(self, axes: Axes) -> None:
        names, target = [self.data.names[j] for j in self.shown], wrapped(self.data.target)
        if len(self.shown) == 2:
            xlim, ylim = (self._line(i, 2) for i in self.shown)
            axes.set(xlim=xlim, ylim=ylim, xlabel=wrapped(names[0]), ylabel=wrapped(names[1]))
            axes.figure.colorbar(ScalarMappable(**self._colours()), ax=axes, label=target, extend="both")
        else:
            rows = slice(None, None, 1 + len(self.data.y) // SHOWN_POINTS)
            axes.plot(self.data.X[rows, self.shown[0]], self.data.y[rows], ".", color=GREY, label="data")
            axes.set(xlabel=wrapped(names[0]), ylabel=target)
        axes.set_title("The surface")

    def _surface(self, system: Sugeno, axes: Axes) -> None:
        x = self.data.X[self.row, self.shown]
        if len(self.shown) == 2:
            x1, x2 = (self._line(i, GRID_LINES) for i in self.shown)
            output = system.predict(self._varied(self.shown, grid_points(x1, x2))).reshape(GRID_LINES, GRID_LINES)
            colours = self._colours()
            levels = np.linspace(colours["norm"].vmin, colours["norm"].vmax, 13)
            axes.contourf(x1, x2, output, levels, extend="both", **colours)
            axes.plot(*x, **RING | {"color": "white", "markeredgewidth": 5})
            axes.plot(*x, **RING)
        else:
            line = self._line(self.shown[0])
            axes.plot(line, system.predict(self._varied(self.shown, line)), color=BLUE, label="output y")
            axes.plot(x, self.data.y[self.row], **RING)

    def _before_or_after(self, after: bool, axes: Axes) -> None:
        self._ground(axes)
        self._surface(self.anfis.system_ if after else self.first, axes)
        axes.set_title(f"The surface {'after' if after else 'before'}")

    def _learning(self, axes: Axes) -> None:
        curves = {f"{rows} rows": rmse for rows, rmse in self.errors.items()}
        history(axes, "Learning", "epoch", f"RMSE of {self.data.target}", curves, first=1)
        axes.axvline(self.anfis.best_epoch_, color=BLACK, linewidth=1, label="kept")
        axes.set_ylim(0, None)


def _set(i: int, j: int) -> str:
    return f"A{i + 1}{',' * (max(i, j) > 8)}{j + 1}"


def _rule(system: Sugeno, r: int) -> str:
    return f"{r + 1}: " + " ".join(_set(i, int(j) - 1) for i, j in enumerate(system.rules[r]) if j)
