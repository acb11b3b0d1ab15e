"""The genetic algorithm's lesson: one generation in full, the population over time, and what each operator does."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from refimpl.algorithms.genetic import Arex, penalised
from refimpl.lessons.lesson import Panel, Topic
from refimpl.lessons.panels import RING, by_name, contours, counted, history, look
from refimpl.lessons.problems import Names, Plane, named, survey
from refimpl.lessons.sheets import Sheet
from refimpl.numerics.checks import Array, box_from_pairs
from refimpl.numerics.steps import Status
from refimpl.reporting.style import BLACK, BLUE, GREY, VERMILION
from refimpl.solvers.genetic import genetic
from refimpl.solvers.genetic_operators import CROSSOVERS, MUTATIONS, SELECTIONS, classic

DRAWS = 40_000  # for the distribution of a selection or a mutation
CROSSED_PAIRS = 120
OPERATORS = "selection", "crossover", "mutation"
IN_A_VALLEY = np.array([[0.0, 0.0], [1.0, 1.0], [0.4, 0.6]])  # three parents, the best first
SHOWN_DESCENTS = 40


def example() -> dict[str, Any]:
    """A bowl with ripples, whose 25 basins lie near the even numbers."""
    return {
        "fun": lambda x: np.sum(x**2 + 10 - 10 * np.cos(np.pi * x)),
        "bounds": [(-5, 5), (-5, 5)],
        "initial": [[x1, x2] for x1 in (-4.5, -2.5, 1.5, 3.5) for x2 in (-3.5, -1.5, 2.5, 4.5)],
        "population": 16,
        "generations": 30,
        "crossover": "blend",
    }


class Genetic(Topic):
    """Takes the arguments of `genetic`. By default the run is classic, short and seeded."""

    def __init__(
        self, fun: Callable[..., Any], bounds: Any, args: Any = (), *, names: Names = None, **settings: Any
    ) -> None:
        defaults: dict[str, Any] = {"population": 40, "generations": 50, "seed": 0, "crossover": "mixed"}
        settings = defaults | {name: value for name, value in settings.items() if value is not None} | {"trace": True}
        self.result = genetic(fun, bounds, args, **settings)
        if self.result.status is Status.NOT_FINITE:
            raise ValueError(self.result.message)
        self.steps, self.stops = self.result.steps, len(self.result.steps)
        given = {name: settings[name] for name in (*OPERATORS, "crossover_rate", "mutation_rate") if name in settings}
        used = {"selection": "tournament", "mutation": "polynomial"} | given
        self.operators = {kind: used[kind] if isinstance(used[kind], str) else f"your {kind}" for kind in OPERATORS}
        self.is_classic = given["crossover"] != "arex"  # if not, the pictures compare it with the default classic one
        low, high = box_from_pairs(bounds)
        self.scheme = classic(low, high, settings["population"], **(given if self.is_classic else {}))
        self.names, self.ranges = named(names, len(low)), np.where(high > low, high - low, 1)
        self.diversity = np.array([step.population.std(axis=0) for step in self.steps]) / self.ranges
        args = args if isinstance(args, tuple) else (args,)
        self.plane = survey(lambda x: fun(x[None] if settings.get("vectorized") else x, *args), low, high)

    def crossed(self, generation: int) -> Array:
        """The children before the walls and mutation, replayed from the random state of the record before."""
        before = self.steps[generation - 1]
        rng = np.random.Generator(getattr(np.random, before.rng_state["bit_generator"])())
        rng.bit_generator.state = before.rng_state
        self.scheme.select(penalised(before.costs, before.violations), rng)
        far = np.full(len(self.names), np.inf)
        unbounded = replace(self.scheme, low=-far, high=far, mutation_rate=0.0)
        return unbounded.breed(before.population[self.steps[generation].parents], 0, rng)

    @property
    def picks(self) -> dict[str, Array]:
        """How often each selection makes each individual of the first population a parent, in one generation."""
        costs, rng = penalised(self.steps[0].costs, self.steps[0].violations), np.random.default_rng(0)
        selections = SELECTIONS | {self.operators["selection"]: self.scheme.selection}
        drawn = {name: select(costs, DRAWS, rng) for name, select in selections.items()}
        return {name: np.bincount(rows, minlength=len(costs)) * len(costs) / DRAWS for name, rows in drawn.items()}

    def introduction(self) -> str:
        problem = "Minimise f = Σ (x² + 10 - 10 cos πx), a bowl with 25 basins. The deepest has f = 0, at the origin. "
        selection, crossover, mutation = self.operators.values()
        return problem * self.is_example + (
            f"Each generation selects N = {self.scheme.size} parents ({selection}), crosses them in pairs "
            f"({crossover}), mutates a few genes ({mutation}), and keeps the N cheapest of the old "
            "individuals and the children. A gene that leaves the box is put on its wall."
            if self.is_classic
            else "Random families of parents breed by AREX, and give way to their best children. A population that "
            "has collapsed starts again."
        )

    def tables(self) -> list[Sheet]:
        bred = [self._breeding(1), self._population(1)] if self.result.nit and self.is_classic else []
        return [self._population(0), *bred, self._history()]

    def sheet(self, t: int) -> Sheet:
        return self._breeding(t) if t and self.is_classic else self._population(t)

    def _population(self, t: int) -> Sheet:
        step = self.steps[t]
        rows = list(zip(range(len(step.costs)), step.population, step.costs, strict=True))
        return Sheet(f"Generation {t}", ["row", "x (population)", "f (costs)"], rows, "The best comes first.")

    def _breeding(self, t: int) -> Sheet:
        step, crossed = self.steps[t], self.crossed(t)
        mates = np.roll(step.parents, len(step.parents) // 2)
        a, b = (self.steps[t - 1].population[rows[: self.scheme.size]] for rows in (step.parents, mates))
        w = np.divide(crossed - a, b - a, out=np.full_like(a, np.nan), where=a != b)
        survivors = set(map(tuple, step.population))
        kept = ["yes" if tuple(child) in survivors else "no" for child in step.children]
        pairs = [f"{i}, {j}" for i, j in zip(step.parents, mates, strict=True)]
        header = ["parents", "a", "b", "w", "a + w (b - a)", "child (children)", "f (child_costs)", "kept"]
        rows = list(zip(pairs, a, b, w, crossed, step.children, step.child_costs, kept, strict=False))
        note = (
            f"One child a line. Its parents a and b are rows of generation {t - 1}; each pair also breeds in reverse. "
            "The child differs from a + w (b - a) where a gene met the wall or mutated. w is a dash where a = b."
        )
        return Sheet(f"Breeding generation {t}", header, rows, note)

    def _history(self) -> Sheet:
        spreads = self.diversity.mean(axis=1)
        rows = [
            [step.iteration, step.x, step.cost, np.median(step.costs), spreads[step.iteration]] for step in self.steps
        ]
        note = (
            f"Diversity is a gene's standard deviation over its range, averaged over the genes. {self.result.message}"
        )
        return Sheet("Every generation", ["t (iteration)", "best x", "f (cost)", "median f", "diversity"], rows, note)

    def panels(self) -> dict[Panel, str]:
        last, stuck = self.result.nit, " Descent from an individual ends in its own basin." * bool(self.plane)
        return {
            self._descents: f"The first population.{stuck}",
            partial(self._snapshot, min(4, last // 2)): "Breeding can leave a basin.",
            partial(self._snapshot, last): "The population gathers.",
            self._costs: "The best is never lost.",
            self._diversity: "Selection uses diversity up, and mutation restores some.",
            self._selection: "Each selection, on this first population.",
            self._crossover: "Children of the same two parents.",
            _arex: "AREX's children keep to the parents' valley, in any direction.",
            self._mutation: "A gene that starts in the middle; non-uniform mutation grows finer as the run goes on.",
        }

    def backdrop(self) -> list[Panel]:
        return [self._ground, self._costs]

    def draw(self, axes: Sequence[Axes], t: int) -> None:
        step = self.steps[t]
        parents = self.steps[t - 1].population[step.parents]
        self._mark(axes[0], parents, marker="s", color="#444", markersize=12, fillstyle="none", label="parents")
        self._mark(
            axes[0], step.children, marker="x", color=VERMILION, markersize=9, markeredgewidth=2, label="children"
        )
        self._individuals(axes[0], t)
        axes[1].plot(t, step.cost, **RING)

    def _ground(self, axes: Axes) -> None:
        if self.plane:
            contours(axes, self.plane, self.names)
        else:
            axes.set(
                xlim=(0.5, len(self.names) + 0.5), ylim=(-0.03, 1.03), ylabel="place in the gene's range, from 0 to 1"
            )
            counted(axes, "gene")
        axes.set_title("The population")

    def _mark(self, axes: Axes, x: Array, **style: Any) -> None:
        """Individuals on the plane, or gene by gene if there is none."""
        if not self.plane:
            genes, places = np.arange(len(self.names)) + 1, (x - self.scheme.low) / self.ranges
            x = np.column_stack([np.tile(genes, len(x)), places.ravel()])
        axes.plot(*x.T, linestyle="none", **style)

    def _individuals(self, axes: Axes, t: int) -> None:
        step = self.steps[t]
        self._mark(
            axes, step.population, marker="o", color=BLUE, markersize=8, markeredgecolor="white", label="population"
        )
        self._mark(axes, step.x[None], marker="*", color=BLACK, markersize=10, label="best")

    def _snapshot(self, t: int, axes: Axes) -> None:
        self._ground(axes)
        self._individuals(axes, t)
        axes.set_title(f"Generation {t}")

    def _descents(self, axes: Axes) -> None:
        self._snapshot(0, axes)
        if self.plane:
            paths = [descent(self.plane, x) for x in self.steps[0].population[:SHOWN_DESCENTS]]
            for path in paths:
                axes.plot(*path.T, color=VERMILION, linewidth=1.5, zorder=1.9)
            ends = np.array([path[-1] for path in paths])
            axes.plot(*ends.T, "X", color=VERMILION, markersize=8, label="where descent stops")
            axes.set_title("Generation 0, and descent from it")

    def _costs(self, axes: Axes) -> None:
        best, median = [step.cost for step in self.steps], [np.median(step.costs) for step in self.steps]
        history(axes, "The cost", "generation", "cost f", {"best": best, "median": median}, log=True)

    def _diversity(self, axes: Axes) -> None:
        curves = by_name(self.names, 100 * self.diversity)
        history(axes, "Diversity", "generation", "standard deviation (% of the range)", curves, log=True)

    def _selection(self, axes: Axes) -> None:
        axes.axhline(1, color=GREY, linewidth=0.8)
        history(axes, "Selection", "row of the population, the best first", "mean times chosen as a parent", self.picks)
        axes.set_ylim(0, None)

    def _crossover(self, axes: Axes) -> None:
        """The parents are (0, 0) and (1, 1), so a child's genes are the weights w themselves."""
        own = self.operators["crossover"] if self.is_classic else "mixed"
        other, a = "blend" if own == "arithmetic" else "arithmetic", np.zeros((CROSSED_PAIRS, 2))
        kinds = (own, self.scheme.crossover, "^", BLUE), (other, CROSSOVERS[other], "+", VERMILION)
        for name, crossover, marker, colour in kinds:
            children = np.vstack(crossover(a, a + 1, np.random.default_rng(0)))
            axes.plot(*children.T, marker, color=colour, fillstyle="none", markersize=5, label=name)
        axes.plot([0, 1], [0, 1], label="parents", **RING)
        axes.set(xlabel="gene 1 (0 at a, 1 at b)", ylabel="gene 2 (0 at a, 1 at b)", title="Crossover in pairs")

    def _mutation(self, axes: Axes) -> None:
        shown = {
            "polynomial": (MUTATIONS["polynomial"], 0.0),
            "non-uniform, t/T = 0": (MUTATIONS["non-uniform"], 0.0),
            "non-uniform, t/T = 0.2": (MUTATIONS["non-uniform"], 0.2),
        }
        if self.operators["mutation"] not in MUTATIONS:
            shown[f"{self.operators['mutation']}, t/T = 0"] = self.scheme.mutation, 0.0
        for k, (label, (mutation, progress)) in enumerate(shown.items()):
            x = mutation(np.full(DRAWS, 0.5), np.zeros(DRAWS), np.ones(DRAWS), progress, np.random.default_rng(0))
            density, edges = np.histogram(x.clip(0, 1), bins=41, range=(0, 1), density=True)
            axes.plot((edges[1:] + edges[:-1]) / 2, density, label=label, **look(k))
        axes.set(xlabel="place in the gene's range, from 0 to 1", ylabel="probability density", title="Mutation")


def _arex(axes: Axes) -> None:
    scheme, rng = Arex(np.full(2, -np.inf), np.full(2, np.inf), 3), np.random.default_rng(0)
    children = np.vstack([scheme.breed(IN_A_VALLEY, 0, rng) for _ in range(2 * CROSSED_PAIRS // scheme.brood)])
    axes.plot(*children.T, "^", color=BLUE, fillstyle="none", markersize=5, label="children")
    axes.plot(*IN_A_VALLEY.T, label="parents", **RING)
    axes.set(xlabel="gene 1", ylabel="gene 2", title="AREX, of three parents")


def descent(plane: Plane, start: Array) -> Array:
    """The way down from the grid point nearest to `start`, always to the lowest neighbour. One point a row."""
    values = np.pad(np.fmin(plane.values[..., 0], np.inf), 1, constant_values=np.inf)
    path = [(np.abs(plane.x2 - start[1]).argmin(), np.abs(plane.x1 - start[0]).argmin())]
    while True:
        i, j = path[-1]
        around = values[i : i + 3, j : j + 3]
        if not around.min() < around[1, 1]:
            return np.array([(plane.x1[j], plane.x2[i]) for i, j in path])
        down, across = divmod(around.argmin(), 3)
        path.append((i + down - 1, j + across - 1))
