"""The SQP lesson: each quadratic program with its active set and multipliers, and the Maratos effect."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from refimpl.algorithms.sqp import SqpStep
from refimpl.lessons.lesson import Panel, Topic
from refimpl.lessons.panels import END, RING, contours, history, look, variables
from refimpl.lessons.problems import Names, Plane, named, survey, window
from refimpl.lessons.sheets import Sheet, quantities, swept
from refimpl.numerics.checks import Array, as_flag
from refimpl.numerics.steps import Status
from refimpl.reporting.style import BLACK, BLUE, GREY, VERMILION
from refimpl.solvers.minimize import minimize, program_of

STEEPNESS, ANGLE = 10, 0.8  # of the Maratos example: the weight of its constraint in f, and its start in radians
SETTINGS = ("hess", "hessian", "hessian_update", "line_search", "relaxation")
GUARD = {True: "with the watchdog", False: "without it"}
FEASIBLE = "#cfe8f5"


def example() -> dict[str, Any]:
    return {
        "fun": lambda x: (x[0] - 2) ** 2 + (x[1] - 1) ** 2,
        "jac": lambda x: 2 * (x - [2, 1]),
        "x0": [-1, 2],
        "constraints": [
            {
                "type": "ineq",
                "fun": lambda x: [x[1] - x[0] ** 2, 2 - x[0] - x[1]],
                "jac": lambda x: [[-2 * x[0], 1], [-1, -1]],
                "hess": lambda x, v: [[-2 * v[0], 0], [0, 0]],
            }
        ],
        "hessian": 2 * np.eye(2),
    }


class Sqp(Topic):
    """Takes a problem and its settings as `minimize` does."""

    def __init__(
        self,
        fun: Callable[..., Any],
        x0: ArrayLike,
        args: Any = (),
        *,
        jac: Callable[..., Any] | None = None,
        bounds: Any = None,
        constraints: Any = (),
        watchdog: bool = True,
        max_iterations: int = 200,
        names: Names = None,
        **settings: Any,
    ) -> None:
        if unknown := settings.keys() - SETTINGS:
            raise ValueError(f"the sqp lesson takes no {min(unknown)}; of minimize's it takes {', '.join(SETTINGS)}")
        args = args if isinstance(args, tuple) else (args,)
        constraints = list(constraints) if isinstance(constraints, Iterator) else constraints  # they are read thrice
        program = program_of(fun, x0, args, jac, bounds, constraints, {})
        self.names = named(names, len(program.x0))
        settings |= {"jac": jac, "bounds": bounds, "constraints": constraints, "options": {"maxiter": max_iterations}}
        self.runs = {guard: minimize(fun, x0, args, watchdog=guard, trace=True, **settings).steps for guard in GUARD}
        self.steps = self.runs[as_flag(watchdog, "watchdog")]
        if self.steps[0].status is Status.NOT_FINITE:
            raise ValueError(self.steps[0].message)
        self.stops, self.path = len(self.steps), np.array([step.x for step in self.steps])
        self.multipliers = np.array([step.subproblem.multipliers for step in self.steps])
        self.violations = [step.subproblem.point.violation.max(initial=0) for step in self.steps]
        general = program.layout.general
        sides = [f"{side} bound of {name}" for side in ("lower", "upper") for name in self.names]
        self.rows = [f"c{i + 1}" for i in range(general)] + [sides[j] for j in program.layout.finite]

        def values(x: Array) -> Array:
            """f, and then each row of c that is no bound."""
            trial = program.trial(x)  # which stays within the bounds
            return np.r_[trial.f, trial.c[:general]] if (trial.x == x).all() else np.full(1 + general, np.nan)

        program.trial(program.x0)  # from here on, a function that fails gives NaN
        self.plane = survey(values, *window(self.path, margin=0.6), width=1 + general)

    @cached_property
    def compared(self) -> dict[bool, tuple[SqpStep, ...]]:
        """A run with the watchdog, and one without."""
        return {guarded: maratos(guarded) for guarded in GUARD} if self.is_example else self.runs

    def introduction(self) -> str:
        problem = "Minimise f = (x1 - 2)² + (x2 - 1)² subject to c1 = x2 - x1² ≥ 0 and c2 = 2 - x1 - x2 ≥ 0. "
        return problem * self.is_example + (
            "Each iteration minimises ½ dᵀB d + ∇fᵀd subject to the linearised constraints c + ∇cᵀd, and moves along d "
            "as far as the merit φ = f + Σ μ violation allows. Equalities are numbered first."
        )

    def tables(self) -> list[Sheet]:
        first = [table(k) for k in range(min(2, self.stops)) for table in (self.sheet, self._system)]
        return [*first, self._history(), self._watchdog()]

    def sheet(self, k: int) -> Sheet:
        step = self.steps[k]
        rows = [
            ("x", "x", step.x),
            ("f", "fun", step.fun),
            ("∇f", "gradient", swept(step.gradient)),
            ("c", "constraints", swept(step.constraints)),
            ("∇cᵀ", "jacobian", step.jacobian),
            ("B", "hessian", swept(step.hessian)),
            ("ξ", "relaxation", step.relaxation),
            ("d", "direction", step.direction),
            ("the active set", "active", self._active(step)),
            ("λ, from B d + ∇f = Σ λ ∇c", "multipliers", self.multipliers[k]),
            ("μ", "penalties", step.penalties),
            ("φ", "merit", step.merit),
        ]
        arrival = f"Reached by the move '{step.move}', with a step_length of {step.step_length:.4g}. " * (k > 0)
        return quantities(f"The quadratic program at iteration {k}", rows, arrival + step.message)

    def _active(self, step: SqpStep) -> str:
        return ", ".join(self.rows[i] for i in sorted(step.active)) or "none"

    def _system(self, k: int) -> Sheet:
        step = self.steps[k]
        matrix, right = kkt_system(step)
        unknowns = [f"d for {name}" for name in self.names] + [f"λ of {self.rows[i]}" for i in sorted(step.active)]
        solution = np.linalg.lstsq(matrix, right, rcond=0)[0]
        rows = list(zip(unknowns, swept(matrix), swept(right), swept(solution), strict=True))
        note = (
            "Holding the active rows N as equalities turns the quadratic program into the linear system "
            "B d - Nᵀλ = -∇f, N d = -c. The active set is right, since no inequality has λ < 0 and d meets the other "
            "linearised rows."
        )
        header = ["unknown", "row of the matrix", "right side", "solution"]
        return Sheet(f"The KKT system at iteration {k}", header, rows, note)

    def _history(self) -> Sheet:
        header = ["iteration", "move", "step_length", "x", "f", "violation", "active", "λ"]
        rows = [
            [step.iteration, step.move, step.step_length, step.x, step.fun, violation, self._active(step), multipliers]
            for step, violation, multipliers in zip(self.steps, self.violations, self.multipliers, strict=True)
        ]
        return Sheet("Every iteration", header, rows, self.steps[-1].message)

    def _watchdog(self) -> Sheet:
        runs, example = self.compared, self.is_example
        header = ["watchdog", "iteration", "move", "step_length", "f", "c", "distance from the last x"]
        rows = [
            ["on" if guarded else "off", s.iteration, s.move, s.step_length, s.fun, s.constraints.round(12), distance]
            for guarded, steps in runs.items()
            for s, distance in zip(steps[:5], _distances(steps), strict=False)
        ]
        note = f"Minimise f = {STEEPNESS} c - x1 subject to c = x1² + x2² - 1 = 0; the answer is (1, 0). " * example
        guarded, plain = (runs[guard][-1].iteration for guard in GUARD)
        note += f"It takes {guarded} iterations with the watchdog, and {plain} without."
        return Sheet("The Maratos effect" if example else "With and without the watchdog", header, rows, note)

    def panels(self) -> dict[Panel, str]:
        first = [partial(self._snapshot, k) for k in range(min(2, self.stops))] if self.plane else [self._objective]
        return {
            **dict.fromkeys([self._path, *first], ""),
            self._multipliers: "A linearised constraint is active if the step d is held on it, and only then can its "
            "multiplier be other than 0.",
            **({self._maratos: "The Maratos effect, after Powell."} if self.is_example else {self._violation: ""}),
            self._errors: "Along a curved constraint, a full step can raise the merit although it comes nearer to the "
            "answer. The watchdog takes it on trust; a plain line search cuts it short.",
        }

    def backdrop(self) -> list[Panel]:
        return [self._ground, self._multipliers]

    def draw(self, axes: Sequence[Axes], k: int) -> None:
        if self.plane:
            axes[0].plot(*self.path[: k + 1].T, ".-", color="#444", linewidth=1)
            _linearised(self.plane, self.steps[k], axes[0])
        else:
            axes[0].axvline(k, color=BLACK, linewidth=1)
        active = list(self.steps[k].active)
        axes[1].axvline(k, color=GREY, linewidth=1)
        axes[1].plot([k] * len(active), self.multipliers[k, active], label="active", **RING)

    def _ground(self, axes: Axes) -> None:
        if not self.plane:
            variables(axes, self.path, self.names)
            return
        x1, x2, values = self.plane
        c = np.moveaxis(values, 2, 0)[1:]
        equalities = self.steps[0].layout.equalities
        room = np.min([np.where(np.isnan(values[..., 0]), np.nan, np.inf), *c[equalities:]], axis=0)
        if (room > 0).any() and len(self.rows) > equalities:
            axes.contourf(x1, x2, room.clip(max=1e300), [0, 2e300], colors=[FEASIBLE])
            axes.fill([], [], color=FEASIBLE, label="inequalities hold" if equalities else "feasible")
        contours(axes, self.plane, self.names)
        for name, row in zip(self.rows, c, strict=False):
            if (row < 0).any() and (row > 0).any():
                edge = axes.contour(x1, x2, row, [0], colors=BLACK, linewidths=1.2)
                points = np.asarray(edge.get_paths()[0].vertices)
                beside: dict = {"xytext": (-9, -4), "textcoords": "offset points", "ha": "right", "va": "top"}
                axes.annotate(name, points[len(points) // 8], bbox={"color": "white", "pad": 1}, **beside)
                axes.plot([], [], color=BLACK, linewidth=1.2, label="c = 0")
        axes.set_title("The constraints, on contours of f")

    def _path(self, axes: Axes) -> None:
        self._ground(axes)
        if self.plane:
            axes.plot(*self.path.T, "o-", color=BLUE, markersize=5, label="iterates")
            axes.plot(*self.path[-1], **END)
            axes.set_title("The path, on contours of f")

    def _snapshot(self, k: int, axes: Axes) -> None:
        assert self.plane
        self._ground(axes)
        _linearised(self.plane, self.steps[k], axes)
        axes.set_title(f"The QP at iteration {k}")

    def _multipliers(self, axes: Axes) -> None:
        order = np.argsort(~self.multipliers.any(axis=0), kind="stable")  # those that were never needed come last
        curves = {self.rows[i]: self.multipliers[:, i] for i in order}
        title = "Multipliers" if self.rows else "No constraints"
        history(axes, title, "iteration", "multiplier λ (units of f per unit of c)", curves)

    def _objective(self, axes: Axes) -> None:
        curves = {"f": [step.fun for step in self.steps], "φ": [step.merit for step in self.steps]}
        history(axes, "Objective and merit", "iteration", "value (units of f)", curves)

    def _violation(self, axes: Axes) -> None:
        history(axes, "Violation", "iteration", "largest violation (units of c)", {"": self.violations})

    def _maratos(self, axes: Axes) -> None:
        angles = np.linspace(-0.3, 1, 100)
        axes.plot(np.cos(angles), np.sin(angles), color=BLACK, linewidth=1.2, label="c = 0", zorder=1)
        for k, (guarded, steps) in enumerate(self.compared.items()):
            style: dict = look(k, marked=True) | {"markersize": 6 if guarded else 3, "linewidth": 2 if guarded else 1}
            axes.plot(*np.transpose([step.x for step in steps]), label=GUARD[guarded], zorder=3 - k, **style)
        axes.set(xlabel="x1", ylabel="x2", title="Maratos: the paths")
        axes.set_aspect("equal", adjustable="datalim")

    def _errors(self, axes: Axes) -> None:
        curves = {GUARD[guarded]: _distances(steps) for guarded, steps in self.compared.items()}
        title = "Maratos: the error" if self.is_example else "The watchdog"
        history(axes, title, "iteration", "distance from the last x", curves, log=True)


def kkt_system(step: SqpStep) -> tuple[Array, Array]:
    """The matrix and the right side that give d and the active rows' λ:  B d - Nᵀλ = -g,  N d = -c."""
    rows = sorted(step.active)
    N, c = step.jacobian[rows], step.constraints[rows]
    c = np.where(step.subproblem.point.violation[rows] > 0, step.relaxation * c, c)
    matrix = np.block([[step.hessian, -N.T], [N, np.zeros((len(rows), len(rows)))]])
    return matrix + 0.0, np.concatenate([-step.gradient, -c]) + 0.0  # adding 0 turns -0 into 0


def maratos(watchdog: bool) -> tuple[SqpStep, ...]:
    """Powell's example: the greatest x1 on the unit circle is at (1, 0), where the Lagrangian's Hessian is I."""
    circle = {"type": "eq", "fun": lambda x: x @ x - 1, "jac": lambda x: 2 * x}
    fun, jac = lambda x: STEEPNESS * (x @ x - 1) - x[0], lambda x: 2 * STEEPNESS * x - [1, 0]
    x0 = [np.cos(ANGLE), np.sin(ANGLE)]
    return minimize(fun, x0, jac=jac, constraints=circle, hessian=np.eye(2), watchdog=watchdog, trace=True).steps


def _distances(steps: Sequence[SqpStep]) -> list[float]:
    return [float(np.linalg.norm(step.x - steps[-1].x)) for step in steps]


def _linearised(plane: Plane, step: SqpStep, axes: Axes) -> None:
    """Each line c + ∇cᵀd = 0, and the step d."""
    styles: dict[bool, dict] = {
        True: {"linestyle": "--", "linewidth": 2.5, "color": VERMILION, "label": "linearised, active"},
        False: {"linestyle": ":", "linewidth": 2, "color": VERMILION, "label": "linearised, inactive"},
    }
    for style in styles.values():
        axes.plot([], [], **style)
    span = np.array([np.ptp(plane.x1), np.ptp(plane.x2)])
    for i, (c, normal) in enumerate(zip(step.constraints, step.jacobian * span, strict=True)):
        if length := np.hypot(*normal):  # in units of the window, which a line twice as long is sure to cross
            across, along = normal / length, np.array([-normal[1], normal[0]]) / length
            axes.plot(*(step.x + span * (np.outer([-2, 2], along) - c / length * across)).T, **styles[i in step.active])
    axes.plot(*np.transpose([step.x, step.x + step.direction]), color=BLUE, linewidth=2.5)
    axes.plot(*step.x, "o", color=BLUE, markersize=8, label="x")
    axes.plot(*step.x + step.direction, "D", color=BLUE, markerfacecolor="white", markersize=8, label="x + d")
