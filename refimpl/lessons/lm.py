"""The Levenberg-Marquardt lesson: every trial with its damping and gain ratio, and the two methods that it blends."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from refimpl.algorithms.levenberg_marquardt import Trial
from refimpl.lessons.lesson import Panel, Topic
from refimpl.lessons.lm_rivals import gauss_newton, path_of, steepest_descent
from refimpl.lessons.panels import END, RING, START, contours, counted, history, look, variables
from refimpl.lessons.problems import Names, defined, named, survey, window
from refimpl.lessons.sheets import Sheet, quantities, swept
from refimpl.numerics.checks import Array, as_vector
from refimpl.numerics.steps import Status
from refimpl.reporting.style import BLACK, BLUE, GREY, VERMILION, logarithmic
from refimpl.solvers.damping import Marquardt
from refimpl.solvers.least_squares import box, least_squares

REJECTED: dict = {"marker": "x", "markersize": 8, "markeredgewidth": 2, "color": VERMILION, "linestyle": "none"}
ACCEPTED: dict = {"marker": "o", "markersize": 5, "color": BLUE}
TAG: dict = {"ha": "center", "va": "center", "bbox": {"boxstyle": "circle,pad=0.15", "fc": "white", "ec": "none"}}
CURVE_POINTS = 200
NUMBERED_CURVES = 3
LOWEST_RATIO = -1.0  # a gain ratio below this is drawn here
HEADER = ["iteration", "μ (damping)", "x + d", "F (cost)", "ρ (gain_ratio)", "trial"]


def heat(t: Array, a: float, b: float) -> Array:
    return a / (1 + np.exp((b - t) / 3))


def example() -> dict[str, Any]:
    """Six simulated readings of the heat that a cement paste has given off."""
    return {
        "fun": heat,
        "x0": [100, 6],
        "xdata": [4, 8, 12, 16, 20, 24],
        "ydata": [12, 41, 128, 218, 278, 296],
        "labels": ("time (h)", "simulated heat (J/g)"),
        "names": ["a, the final heat (J/g)", "b, the half time (h)"],
        "damping": Marquardt(mu=0.01),
        "scaling": "diagonal",
    }


class Curve:
    """A curve of one input, and its data."""

    def __init__(self, f: Callable[..., ArrayLike], xdata: Any, ydata: Any, labels: Sequence[str]) -> None:
        if xdata is None or ydata is None:
            raise ValueError("give both xdata and ydata, or neither")
        self.f, self.xdata, self.ydata, self.labels = f, as_vector(xdata, "xdata"), as_vector(ydata, "ydata"), labels
        if len(self.xdata) != len(self.ydata) or len(labels) != 2:
            raise ValueError("xdata and ydata must be equally long, and labels must name the two")

    def residuals(self, parameters: Array) -> Array:
        return np.asarray(self.f(self.xdata, *parameters)) - self.ydata

    def drawn(self, parameters: Array) -> tuple[Array, Array]:
        grid = np.linspace(self.xdata.min(), self.xdata.max(), CURVE_POINTS)
        return grid, defined(lambda p: self.f(grid, *p), parameters, CURVE_POINTS)

    def data(self, axes: Axes) -> None:
        axes.plot(self.xdata, self.ydata, "o", color=BLACK, markersize=7, zorder=4, label="data")
        axes.set(xlabel=self.labels[0], ylabel=self.labels[1], ylim=window(self.ydata, margin=0.3))
        axes.set_title("The data and the curve")

    def iterates(self, name: str, x: Array, colour: str, axes: Axes) -> None:
        """The curve at each of a method's first iterates, numbered, and at its last."""
        self.data(axes)
        low, high = axes.get_ylim()
        axes.plot(*self.drawn(x[0]), "--", color=GREY, label="start")
        for k in range(1, min(len(x) - 1, NUMBERED_CURVES + 1)):
            grid, values = self.drawn(x[k])
            axes.plot(grid, values, color=colour, linewidth=1.3, alpha=0.7)
            place = len(grid) - 1 - k * len(grid) // 12  # staggered, as later curves may lie close together
            if low < values[place] < high:
                axes.text(grid[place], values[place], str(k), color=colour, size=10, zorder=5, **TAG)
        axes.plot(*self.drawn(x[-1]), color=colour, linewidth=3, label=f"last step ({len(x) - 1})")
        axes.set_title(name)


class LevenbergMarquardt(Topic):
    """Takes the arguments of `least_squares`. With `xdata` and `ydata`, `fun` and `jac` are as for `curve_fit`.

    Acceleration and rescue are off unless asked for, so that each step can be checked by hand.
    """

    def __init__(
        self,
        fun: Callable[..., ArrayLike],
        x0: ArrayLike,
        jac: Any = None,
        bounds: Any = None,
        *,
        xdata: ArrayLike | None = None,
        ydata: ArrayLike | None = None,
        labels: Sequence[str] = ("x", "y"),
        names: Names = None,
        **settings: Any,
    ) -> None:
        self.curve = curve = None if xdata is None and ydata is None else Curve(fun, xdata, ydata, labels)
        if curve:
            fun, by_parameters = curve.residuals, jac
            jac = (lambda p: by_parameters(curve.xdata, *p)) if callable(jac) else jac
        settings = {"acceleration": False, "rescue": False} | settings | {"trace": True}
        self.result = result = least_squares(fun, x0, jac, bounds, **settings)
        self.steps, self.stops, self.names = result.steps, len(result.steps), named(names, len(result.x))
        if self.steps[0].status is Status.NOT_FINITE:
            raise ValueError(self.steps[0].message)
        self.path, costs = path_of(self.steps)
        lower, upper = box(bounds, self.path[0])
        bounded = np.isfinite([lower, upper]).any()
        self.textbook = not (bounded or settings["acceleration"] or settings.get("loss", "linear") != "linear")
        args, kwargs = settings.get("args", ()), settings.get("kwargs") or {}

        def residuals(x: Array, *_: Any, **__: Any) -> Array:
            return defined(lambda x: np.ma.compressed(fun(x, *args, **kwargs)), x, len(result.fun))

        jac = jac if callable(jac) else "3-point"
        given: dict[str, Any] = {"jac": jac, "bounds": (lower, upper), "args": args, "kwargs": kwargs}
        linearised: Any = partial(least_squares, residuals, max_iterations=0, rescue=False, **given)
        self.start = linearised(self.path[0])
        self.rivals = {"Gauss-Newton": gauss_newton(linearised, self.start, lower, upper)}
        if not bounded:  # the descent rules know no bounds
            self.rivals["steepest descent"] = steepest_descent(linearised, self.path[0])
        self.runs = {"Levenberg-Marquardt": (self.path, costs), **self.rivals}
        low, high = self._window()
        self.plane = survey(lambda x: np.sum(residuals(x) ** 2) / 2, np.maximum(low, lower), np.minimum(high, upper))

    def _window(self) -> tuple[Array, Array]:
        """Around all that was tried, but for what lies so far off that it would shrink the path to a dot."""
        tried = np.vstack([*(x for x, _ in self.runs.values()), *(t.x for step in self.steps for t in step.rejected)])
        low, high = window(self.path, margin=3)
        return window(tried[((low <= tried) & (tried <= high)).all(axis=1)], margin=0.12)

    def _trials(self, k: int) -> list[Trial]:
        """Those that led to record k, the accepted one last."""
        step = self.steps[k]
        accepted = [] if np.isnan(step.damping) else [Trial(step.damping, step.x, step.cost, step.gain_ratio, True)]
        return [*step.rejected, *accepted]

    def introduction(self) -> str:
        readings = " for the residuals r = a / (1 + exp((b - t) / 3)) - y of six simulated readings y, with x = (a, b)"
        return (
            f"Minimise F = |r|² / 2{readings * self.is_example}. A trial solves (JᵀJ + μ D²) d = -Jᵀr. It is accepted "
            "if F falls, and a rule then sets the next damping μ."
        )

    def tables(self) -> list[Sheet]:
        trials = [row for k in range(1, self.stops) for row in self._rows(k)]
        rivals = [[name, len(x) - 1, x[-1], F[-1], F.max()] for name, (x, F) in self.runs.items()]
        return [
            self._start(),
            *self._first_trials(),
            Sheet("Every trial", HEADER, trials, self.result.message),
            Sheet("From the same start", ["method", "iterations", "last x", "last F", "highest F"], rivals),
        ]

    def sheet(self, k: int) -> Sheet:
        if k == 0:
            return self._start()
        step = self.steps[k]
        return Sheet(f"Iteration {k}", HEADER[1:], [row[1:] for row in self._rows(k)], step.message)

    def _rows(self, k: int) -> list[list]:
        return [
            [k, t.damping, t.x, t.cost, t.gain_ratio, "accepted" if t.accepted else "rejected"] for t in self._trials(k)
        ]

    def _start(self) -> Sheet:
        start, r, J = self.steps[0], self.start.fun, self.start.jac
        rows = [("x", "x", start.x), ("r", "fun", r), ("F = |r|² / 2", "cost", start.cost), ("J", "jac", J)]
        return quantities("The start", [*rows, ("Jᵀr", "gradient", swept(start.gradient)), ("D", "scale", start.scale)])

    def _first_trials(self) -> list[Sheet]:
        """The first trial and the first accepted one, in full."""
        start, r, J, sheets = self.steps[0], self.start.fun, self.start.jac, []
        trials = self._trials(1) if self.stops > 1 and self.textbook else []
        for number, trial in enumerate(trials, 1):
            if number == 1 or trial.accepted:
                d = trial.x - start.x
                rows = [
                    ("μ", "damping", trial.damping),
                    ("JᵀJ + μ D²", "", J.T @ J + trial.damping * np.diag(start.scale**2)),
                    ("d", "d", d),
                    ("x + d", "x", trial.x),
                    ("F(x + d)", "cost", trial.cost),
                    ("F(x) - |r + J d|² / 2", "predicted", start.cost - np.sum((r + J @ d) ** 2) / 2),
                    ("ρ = (F(x) - F(x + d)) / predicted", "gain_ratio", trial.gain_ratio),
                ]
                sheets.append(quantities(f"Trial {number}: {'accepted' if trial.accepted else 'rejected'}", rows))
        return sheets

    def panels(self) -> dict[Panel, str]:
        colours = {"Gauss-Newton": VERMILION, "Levenberg-Marquardt": BLUE}
        curves = [partial(self.curve.iterates, k, self.runs[k][0], colours[k]) for k in colours] if self.curve else []
        rivals = [partial(self._rival, name) for name in self.rivals] if self.plane and not self.curve else []
        return {
            **dict.fromkeys([*curves, self._path], ""),
            self._damping: "A rejected trial raises μ, which shortens the step and turns it towards the gradient.",
            self._gain: "The gain ratio is 1 where the linearisation is exact.",
            **dict.fromkeys(rivals, ""),
            self._costs: "Gauss-Newton takes every undamped step, even one that raises the cost; that can pay off, or "
            "throw it out of reach. Steepest descent searches along the gradient, and crawls in a narrow valley. A "
            "cost of exactly 0 has no place on a logarithmic axis.",
        }

    def backdrop(self) -> list[Panel]:
        return [self._ground, self.curve.data if self.curve else self._damping]

    def draw(self, axes: Sequence[Axes], k: int) -> None:
        if self.plane:
            self._walk(axes[0], k, k)
            axes[0].plot(*self.steps[k].x, label="this iterate", **RING)
        else:
            axes[0].axvline(k, color=BLACK, linewidth=1)
        if self.curve:
            for trial in self.steps[k].rejected:
                axes[1].plot(*self.curve.drawn(trial.x), ":", color=VERMILION)
            axes[1].plot(*self.curve.drawn(self.steps[k].x), color=BLUE, label="this iterate")
        else:
            axes[1].plot([k] * len(self._trials(k)), [trial.damping for trial in self._trials(k)], **RING)

    def _ground(self, axes: Axes) -> None:
        if self.plane:
            contours(axes, self.plane, self.names)
            axes.set_title("The path on contours of F")
        else:
            variables(axes, self.path, self.names)

    def _walk(self, axes: Axes, last: int, first_with_trials: int) -> None:
        steps = self.steps[: last + 1]
        pairs = list(pairwise(steps))[max(first_with_trials - 1, 0) :]
        lines = np.reshape([[old.x, t.x, [np.nan] * 2] for old, new in pairs for t in new.rejected], (-1, 2))
        axes.plot(*lines.T, ":", color=VERMILION, linewidth=1.2)
        axes.plot(*self.path[: last + 1].T, label="accepted", **ACCEPTED)
        axes.plot(*lines[1::3].T, label="rejected", **REJECTED)
        axes.plot(*steps[0].x, **START)

    def _path(self, axes: Axes) -> None:
        self._ground(axes)
        if self.plane and self.curve:
            axes.plot(*self.rivals["Gauss-Newton"][0].T, label="Gauss-Newton", linewidth=1.2, **look(1, marked=True))
        if self.plane:
            self._walk(axes, self.result.nit, 0)
            axes.plot(*self.result.x, **END)

    def _by_iteration(self, axes: Axes, field: str, lowest: float) -> None:
        trials = [(k, trial) for k in range(self.stops) for trial in self._trials(k)]
        for accepted, label, style in (True, "accepted", ACCEPTED), (False, "rejected", REJECTED):
            points = [(k, max(getattr(trial, field), lowest)) for k, trial in trials if trial.accepted == accepted]
            axes.plot(*np.reshape(points, (-1, 2)).T, label=label, **style)
        counted(axes, "iteration")

    def _damping(self, axes: Axes) -> None:
        self._by_iteration(axes, "damping", 0)
        axes.set(ylabel="damping μ", title="Damping")
        if all(step.damping != 0 for step in self.steps):
            logarithmic(axes)

    def _gain(self, axes: Axes) -> None:
        for level in 0, 1:
            axes.axhline(level, color=GREY, linewidth=0.8)
        self._by_iteration(axes, "gain_ratio", LOWEST_RATIO)
        axes.set(ylabel=f"gain ratio ρ, cut off at {LOWEST_RATIO:g}", title="Gain ratio")

    def _rival(self, name: str, axes: Axes) -> None:
        self._ground(axes)
        x = self.rivals[name][0]
        axes.plot(*x.T, label="iterates", **look(list(self.runs).index(name), marked=True))
        axes.plot(*x[0], **START)
        axes.plot(*x[-1], **END)
        axes.set_title(f"{name[0].upper()}{name[1:]}: {len(x) - 1} steps")

    def _costs(self, axes: Axes) -> None:
        costs = {name: F for name, (_, F) in self.runs.items()}
        history(axes, "The cost of each method", "iteration", "cost F", costs, log=True)
