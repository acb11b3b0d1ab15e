"""The PCA lesson: a cloud and its axes, its reconstruction, the scree plot and loadings, and Jacobi's rotations."""

from collections.abc import Sequence
from functools import cached_property
from itertools import count
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from numpy.typing import ArrayLike

from refimpl.estimators.pca import PCA
from refimpl.lessons.lesson import Panel, Topic
from refimpl.lessons.panels import RING, bars, counted, history, look, name_rows
from refimpl.lessons.problems import Names, concrete, named
from refimpl.lessons.sheets import Sheet, quantities, swept
from refimpl.numerics.checks import Array, as_flag, as_matrix
from refimpl.numerics.jacobi import jacobi_rotations
from refimpl.numerics.svd import column_lengths, reciprocal
from refimpl.reporting.plots import SHOWN_POINTS, wrapped
from refimpl.reporting.style import BLACK, BLUE, GREY, VERMILION, logarithmic
from refimpl.tables.units import split_unit

MAX_COLUMNS = 100  # every round is kept, and about 10 n rounds of 2 n² numbers take 160 MB
NAMED_COLUMNS = 10  # in a picture; more would print over each other
REBUILT_POINTS = 60  # each has a line to its reconstruction
SIGNED: Any = {"cmap": "RdBu_r", "norm": Normalize(-1, 1)}
BY_HAND = [[16, 28], [4, 12], [6, 23], [14, 17]]  # its components are (3, 4) / 5 and (4, -3) / 5


def example() -> dict[str, Any]:
    table = concrete()
    return {"X": table["X"], "names": table["names"]}


class PrincipalComponents(Topic):
    """Rotates the columns of X, once centred and, unless told otherwise, standardised."""

    def __init__(self, X: ArrayLike, *, names: Names = None, standardise: bool = True) -> None:
        self.X = as_matrix(X, "X")
        if not 2 <= self.X.shape[1] <= MAX_COLUMNS:
            raise ValueError(f"this lesson takes from 2 to {MAX_COLUMNS} columns, but X has {self.X.shape[1]}")
        self.names = named(names, self.X.shape[1], X)
        self.both = {"standardised": PCA(standardise=True).fit(self.X), "in its own units": PCA().fit(self.X)}
        self.pca = self.both["standardised" if as_flag(standardise, "standardise") else "in its own units"]
        if not self.pca.explained_variance_.any():
            raise ValueError("every column of X is constant, so there are no components to find")
        self.Z = self.pca.scaling_.predict(self.X)
        R = np.linalg.qr(self.Z, mode="r")  # the same dot products as Z, in fewer rows
        self.rounds = tuple(jacobi_rotations(R))
        self.stops = len(self.rounds)

    @cached_property
    def worked(self) -> "PrincipalComponents":
        """The problem whose first rotation is shown in full."""
        return PrincipalComponents(BY_HAND, standardise=False) if self.is_example else self

    @property
    def closest_pair(self) -> list[int]:
        """The two columns that are most strongly correlated."""
        units = self.Z * reciprocal(column_lengths(self.Z), 0.0)
        pairs = np.column_stack(np.triu_indices(len(self.names), 1))
        return pairs[np.abs(units.T @ units)[*pairs.T].argmax()].tolist()

    def introduction(self) -> str:
        example = " First come four rows to work by hand, then the mixes of Yeh's concrete tests (UCI, CC BY 4.0)."
        return (
            "Centre the table to get Z, and rotate pairs of its columns until all are orthogonal. The product of the "
            "rotations is V, whose columns are the components, and the rotated columns are the scores."
        ) + example * self.is_example

    def tables(self) -> list[Sheet]:
        large = [self._components("The concrete table's components")] if self.is_example else []
        return [*self.worked._worked(), *large, self._units()]

    def _worked(self) -> list[Sheet]:
        Z, scaled = self.Z, " / deviation" * self.pca.standardise
        rows = [
            ("X", "X", self.X),
            ("column means", "mean_", self.pca.mean_),
            (f"Z = (X - mean){scaled}", "scaling_", Z),
        ]
        sheets = [quantities("Centring", rows)]
        if len(self.rounds) > 1:
            start, first = self.rounds[:2]
            (i, j), angle = first.pairs[0], first.angles[0]
            (a, b), turned = Z.T[[i, j]], (Z @ first.V).T[[i, j]]
            rows = [
                ("a·a, b·b, a·b", "aa, bb, ab", np.array([a @ a, b @ b, a @ b])),
                ("θ in degrees, from tan 2θ = 2 a·b / (b·b - a·a)", "angles", np.degrees(angle)),
                ("cos θ, sin θ", "cos, sin", np.array([np.cos(angle), np.sin(angle)])),
                ("a' = a cos θ - b sin θ", "columns", swept(turned[0])),
                ("b' = a sin θ + b cos θ", "columns", swept(turned[1])),
                ("off, before and after the round", "off_diagonal", swept([start.off_diagonal, first.off_diagonal])),
            ]
            sheets.append(
                quantities("The first rotation", rows, f"a and b are the columns {self.names[i]} and {self.names[j]}.")
            )
        return [*sheets, self._components("The components")]

    def _components(self, title: str) -> Sheet:
        pca, shares = self.pca, self.pca.explained_variance_ratio_
        columns = pca.singular_values_, pca.explained_variance_, shares, swept(pca.components_).round(3)
        note = (
            "s (singular_values_) is the length of a rotated column, and λ = s² / (n - 1) its variance "
            "(explained_variance_). A component's sign is free; its largest loading is made positive."
        )
        return Sheet(title, ["k", "s", "λ", "share", "row of Vᵀ (components_)"], list(zip(count(1), *columns)), note)

    def _units(self) -> Sheet:
        loadings = [pca.components_[0].round(3) for pca in self.both.values()]
        rows = list(zip(self.names, self.X.std(axis=0), *loadings, strict=True))
        note = "Each column's loading on the first component. Unstandardised, it would change with the column's unit."
        return Sheet("Why to standardise", ["column", "standard deviation", *self.both], rows, note)

    def sheet(self, k: int) -> Sheet:
        state = self.rounds[k]
        note = f"off (off_diagonal) is {'now ' * (k > 0)}{state.off_diagonal:.4g}."
        if k == 0:
            squares = list(zip(self.names, (state.columns**2).sum(axis=0), strict=True))
            return Sheet("The start", ["column", "a·a"], squares, note)
        before, rows = self.rounds[k - 1].columns.T, []
        for (i, j), angle in zip(state.pairs, state.angles, strict=True):
            a, b = before[[i, j]]
            rows.append([f"{i + 1}, {j + 1}", a @ a, b @ b, a @ b, np.degrees(angle)])
        return Sheet(
            f"Round {k}, in sweep {state.sweep}", ["columns a, b", "a·a", "b·b", "a·b", "θ (degrees)"], rows, note
        )

    def panels(self) -> dict[Panel, str]:
        turned = "The four rows worked by hand" if self.is_example else "The first pair of columns"
        return {
            self._axes: "The two most correlated columns, and their principal axes, drawn to two standard deviations.",
            self._rebuilt: "Some of those rows, rebuilt from one score each.",
            self._lost: "The whole table: components lose less than as many of its columns.",
            self._scree: "Each component's share of the variance.",
            self._loadings: "The rows of Vᵀ.",
            self._first_component: "Without standardising, the first component goes to whichever columns have the "
            "largest spread in their own units.",
            self._scores: "The rows on the first two components.",
            self.worked._turn: f"{turned}: the rotation turns the axes until the scores are uncorrelated.",
            self._falling: "off is the root of the sum of the squared dot products between different columns. "
            "Near the end, each sweep squares it.",
        }

    def backdrop(self) -> list[Panel]:
        return [self._board, self._falling]

    def draw(self, axes: Sequence[Axes], k: int) -> None:
        state, edges = self.rounds[k], np.arange(len(self.names) + 1) + 0.5
        lengths = np.linalg.norm(state.columns, axis=0)
        units = state.columns / np.where(lengths > 1e-12 * lengths.max(), lengths, np.inf)
        axes[0].pcolormesh(edges, edges, units.T @ units, **SIGNED)
        axes[0].plot(*np.vstack([state.pairs, state.pairs[:, ::-1]]).T + 1, label="just rotated to 0", **RING)
        axes[1].plot(k, state.off_diagonal / np.sum(state.columns**2), **RING)

    def _board(self, axes: Axes) -> None:
        end = len(self.names) + 0.5
        axes.set(xlim=(0.5, end), ylim=(end, 0.5), ylabel="column of Z V", title="Cosines between the columns")
        counted(axes, "column of Z V")
        axes.yaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
        axes.figure.colorbar(ScalarMappable(**SIGNED), ax=axes, label="cosine")

    def _column(self, j: int) -> str:
        """The name of column j of Z. Standardising takes its unit away."""
        return f"standardised {split_unit(self.names[j])[0]}" if self.pca.standardise else f"centred {self.names[j]}"

    def _pair(self, axes: Axes, title: str) -> Array:
        """The two most correlated columns of Z, which label the axes."""
        first, second = (wrapped(self._column(j)) for j in self.closest_pair)
        axes.set(xlabel=first, ylabel=second, title=title)
        axes.set_aspect("equal", adjustable="datalim")
        return self.Z[:, self.closest_pair]

    def _axes(self, axes: Axes) -> None:
        points = self._pair(axes, "A cloud and its axes")
        _cloud(axes, points)
        found = PCA().fit(points)
        for k, (v, variance) in enumerate(zip(found.components_, found.explained_variance_, strict=True)):
            axes.plot(*np.outer(v, [-2, 2]) * variance**0.5, linewidth=3, label=f"component {k + 1}", **look(k + 1))

    def _rebuilt(self, axes: Axes) -> None:
        points = self._pair(axes, "Rebuilt from one component")
        first, shown = PCA(1).fit(points), points[:: 1 + len(points) // REBUILT_POINTS]
        rebuilt = first.inverse_transform(first.transform(shown))
        axes.plot(*np.stack([shown, rebuilt]).transpose(2, 0, 1), color=GREY, linewidth=0.8)
        axes.plot(*shown.T, "o", color=BLUE, markersize=5, label="row")
        axes.plot(*rebuilt.T, "s", color=VERMILION, markersize=4, label="rebuilt")

    def _lost(self, axes: Axes) -> None:
        squares = {"components": self.pca.singular_values_**2, "columns": np.sort(column_lengths(self.Z) ** 2)[::-1]}
        lost = {name: 100 - 100 * np.append(0, kept.cumsum()) / kept.sum() for name, kept in squares.items()}
        history(axes, "The error of rebuilding", "numbers kept for each row", "share of the variance lost (%)", lost)

    def _scree(self, axes: Axes) -> None:
        shares = {label: 100 * pca.explained_variance_ratio_ for label, pca in self.both.items()}
        history(axes, "Scree plot", "component", "share of the variance (%)", shares, first=1)
        axes.set_ylim(0, None)

    def _loadings(self, axes: Axes) -> None:
        shown = _weightiest(self.pca.components_[:4])
        table = self.pca.components_[:4, shown].T
        axes.imshow(table, aspect="auto", **SIGNED)
        for (i, k), value in np.ndenumerate(table):
            colour = "white" if abs(value) > 0.65 else BLACK
            axes.text(k, i, f"{round(value, 2) + 0:.2f}", ha="center", va="center", size=10, color=colour)
        name_rows(axes, [self.names[j] for j in shown])
        axes.set_xticks(range(table.shape[1]), [str(k + 1) for k in range(table.shape[1])])
        axes.set(xlabel="component", title="Loadings")

    def _first_component(self, axes: Axes) -> None:
        first = {label: pca.components_[0] for label, pca in self.both.items()}
        shown = _weightiest(np.array([*first.values()]))
        bars(axes, [self.names[j] for j in shown], {label: 100 * row[shown] ** 2 for label, row in first.items()})
        axes.set(xlabel="share of component 1 (%)", title="Why to standardise")

    def _scores(self, axes: Axes) -> None:
        _cloud(axes, self.pca.transform(self.X)[:, :2])
        unit = "standardised units" if self.pca.standardise else "units of X"
        axes.set(xlabel=f"score 1 ({unit})", ylabel=f"score 2 ({unit})", title="Scores")

    def _turn(self, axes: Axes) -> None:
        (i, j), angle = (self.rounds[1].pairs[0], self.rounds[1].angles[0]) if len(self.rounds) > 1 else ((0, 1), 0.0)
        points = self.Z[:, [i, j]]
        reach = 1.15 * np.hypot(*points.T).max() or 1
        ways = {"a'": (np.cos(angle), -np.sin(angle)), "b'": (np.sin(angle), np.cos(angle))}
        for k, (name, way) in enumerate(ways.items()):
            axes.plot(*np.outer(way, [-reach, reach]), label=f"axis of {name}", zorder=1, **look(k + 1))
        _cloud(axes, points)
        axes.set(xlabel=wrapped(f"a: {self._column(i)}"), ylabel=wrapped(f"b: {self._column(j)}"))
        axes.set_title(f"One rotation: θ = {np.degrees(angle):.1f}°")
        axes.set_aspect("equal", adjustable="datalim")

    def _falling(self, axes: Axes) -> None:
        left = np.array([state.off_diagonal for state in self.rounds]) / np.sum(self.rounds[0].columns ** 2)
        ends = np.flatnonzero(np.diff([state.sweep for state in self.rounds], append=-1))[1:]
        axes.plot(left, ".-", color=BLUE, label="after a round")
        axes.plot(ends, left[ends], "s", color=VERMILION, label="end of a sweep")
        axes.set(ylabel="off, over the sum of all s²", title="Jacobi rotations")
        counted(axes, "round of rotations")
        logarithmic(axes)


def _cloud(axes: Axes, points: Array) -> None:
    few = len(points) < 200
    shown = points[:: 1 + len(points) // SHOWN_POINTS]
    axes.plot(*shown.T, "o", color=BLUE, markersize=7 if few else 3.5, alpha=1 if few else 0.4, markeredgewidth=0)


def _weightiest(loadings: Array) -> Any:
    """The columns that count most in these components, in their order in the table."""
    return np.sort(np.argsort(-np.abs(loadings).max(axis=0), kind="stable")[:NAMED_COLUMNS])
