"""The problems that a solver is given, each with its known answer.

Any sound method solves an *easy* problem. A *fair* one needs the safeguards that Levenberg-Marquardt or SQP has, so
only those methods must solve it. Sound methods fail on *hard* ones, which show weak spots and never a fault.

Most are built backwards from the answer. A fit's data differ from the model there by a scatter that is orthogonal to
its Jacobian, and a program's cost is tilted until the KKT conditions hold there with chosen multipliers.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from refimpl.audit.crosscheck import lm, sqp
from refimpl.audit.crosscheck.problem import complex_step, simulated
from refimpl.audit.nist import nonlinear_problems
from refimpl.numerics.checks import Array, box_from_pairs

EASY, FAIR, HARD = "easy", "fair", "hard"
NIST = ("Misra1a", "Chwirut2", "DanWood", "Rat42", "MGH09", "Eckerle4", "BoxBOD", "Thurber")  # from their far starts
INSIDE = 1e-6  # of a bound's size: how far rounding or a difference may leave it
Function = Callable[[Array], Any]


@dataclass(frozen=True, eq=False)
class Known:
    name: str
    level: str
    fun: Function  # a cost, or residuals
    answer: Array  # NaN if there is none
    x0: Any = None
    jac: Any = None
    bounds: Any = None
    constraints: Sequence[dict[str, Any]] = ()

    @property
    def solvable(self) -> bool:
        return bool(np.isfinite(self.answer).all())

    def cost(self, x: Array) -> float:
        value = self.fun(x)
        return float(value @ value / 2 if np.ndim(value) else value)

    def box(self) -> tuple[Array, Array]:
        return box_from_pairs(self.bounds, len(self.answer))

    def outside(self, points: Any) -> int:
        """How many of the points lie outside the bounds."""
        X = np.reshape(points, (-1, len(self.answer)))
        nearest = np.clip(X, *self.box())
        return int((np.abs(X - nearest) > INSIDE * (1 + np.abs(nearest))).any(axis=1).sum())

    def violation(self, x: Array) -> float:
        """Of the constraints, without the bounds."""
        return max([0.0, *(abs(c["fun"](x)) if c["type"] == "eq" else -c["fun"](x) for c in self.constraints)])


def _fit(name: str, level: str, model: Function, answer: Any, x0: Any, scatter: float) -> Known:
    answer = np.array(answer, dtype=float)
    Q = np.linalg.qr(complex_step(model)(answer))[0]
    errors = scatter * simulated(len(Q), 1, first=9)[:, 0]
    data = model(answer) + errors - Q @ (errors @ Q)
    return Known(name, level, lambda x: model(x) - data, answer, np.array(x0, dtype=float), complex_step(model))


def _in_units(problem: Known, name: str, unit: Any, factor: float) -> Known:
    """The same problem, with x multiplied by `unit` and the function by `factor`."""

    def scaled(function: Function, factor: float) -> dict[str, Any]:
        return {"fun": (fun := lambda x: factor * function(x / unit)), "jac": complex_step(fun)}

    constraints = [c | scaled(c["fun"], 1) for c in problem.constraints]
    changes = {"answer": problem.answer * unit, "x0": problem.x0 * unit, "constraints": constraints}
    return replace(problem, name=name, level=HARD, **scaled(problem.fun, factor), **changes)


def fits() -> list[Known]:
    A, B, t = simulated(14, 5), simulated(14, 5, first=4) * [0.5, 1, 2, 3, 1.5], np.linspace(0, 4, 17)
    answer = [0.8, -0.5, 1.3, 0.4, -1.6]
    gentle = _fit("a gentle curve", EASY, lambda x: np.exp(A @ x / 2) + B @ x, answer, [2.5, 1.5, -0.4, 2, 0.7], 0.6)

    def decay(x: Array) -> Array:
        return x[0] * np.exp(-x[1] * t) + x[2] + x[3] * t * t / 10

    def valley(x: Array) -> Array:
        return np.append(10 * (x[1::2] - x[::2] ** 2), 1 - x[::2])

    problems = [
        gentle,
        _fit("a linear fit, from below", EASY, lambda x: A[:, :3] @ x, [12, 7, 3], [5, 4, -2], 1),
        _fit("a linear fit, from far above", EASY, lambda x: A[:, :3] @ x, [12, 7, 3], [500, 400, 600], 1),
        replace(gentle, name="a start at 0", level=FAIR, x0=np.zeros(5)),
        _fit("a decay", FAIR, decay, [5, 1.3, 1, 0.7], [2, 5, 0.2, 2], 0.2),
        _fit("a curved valley", FAIR, valley, np.ones(4), [-1.2, 1, 0.6, -0.5], 0),
        _fit("a response that levels off", FAIR, lambda x: np.arcsinh(3 * B @ x), answer, [9, 7, -6, 8, 5], 0.3),
        Known("strength against age", HARD, lm.residuals, np.array(lm.ANSWER), np.array(lm.START)),
        _fit("a model with a domain", HARD, lambda x: np.log(x[0] + x[1] * t), [0.2, 1.5], [9, 30], 0.05),
        _in_units(gentle, "parameters in other units", np.array([1e-6, 1, 1e6, 1e3, 1e-3]), 1),
        _in_units(gentle, "residuals in other units", 1, 1e-6),
    ]
    nist = {each.name: each for each in nonlinear_problems()}
    return problems + [
        Known(f"NIST's {n}", HARD, nist[n].residuals, nist[n].certified, nist[n].starts[0]) for n in NIST
    ]


def _program(
    name: str, level: str, fun: Function, answer: Any, x0: Any, bounds: Any = None, **kinds: Sequence[Function]
) -> Known:
    answer, x0 = np.array([answer, x0], dtype=float)
    return Known(name, level, fun, answer, x0, complex_step(fun), bounds, sqp.constraints(**kinds))


def programs() -> list[Known]:
    M, best = np.eye(5) + 0.4 * simulated(5, 5), np.array([0.5, -1.0, 1.5, 0.0, 1.0])
    a, b, near, far = np.array([1, 2, -1, 0.5, 1]), np.array([0, 1, 1, -2, 0.5]), best / 3 + 0.3, [3, 2, -1, 2.5, -2]

    def bowl(gradient: Any, weight: float = 1) -> Function:
        """A convex cost with this gradient at `best`."""

        def cost(x: Array) -> Any:
            z = M @ (x - best)
            return weight * (1 + z @ z / 2 + np.sum(z**4) / 20 + np.sum(gradient * (x - best)))

        return cost

    def ball(x: Array) -> Any:
        return best @ best - x @ x

    def hs71(x: Array) -> Any:
        return x[0] * x[3] * (x[0] + x[1] + x[2]) + x[2]

    def hs13(x: Array) -> Any:
        return (x[0] - 2) ** 2 + x[1] ** 2

    def valley(x: Array) -> Any:
        return 1 + 20 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2

    def well(x: Array) -> Any:
        return 20 * np.sum(np.sqrt(0.01 + (M @ (x - best)) ** 2))

    planes = [lambda x: a @ (x - best), lambda x: b @ (x - best)]
    inequalities = [ball, planes[0], lambda x: 4 + b @ (x - best)]  # the last is slack at the answer
    walls = [lambda x, j=j: 1 + np.sign(far[j] - best[j]) * (x - best)[j] for j in range(5)]  # just past the answer
    box = [(-2.0, 3.0), (-3.0, 4.0), (-1.0, 1.5), (0.0, 5.0), (0.5, 6.0)]
    stiffness = np.array([1, 2, 0.8, 1.5, 3])
    free = best * (1 - 0.5 / stiffness)
    tilted = bowl(0.7 * a - best)
    curved = _program("inequalities, from outside", EASY, tilted, best, far, ineq=inequalities)
    answer71 = [1, 4.74299963, 3.82114998, 1.37940829]
    c71 = {"eq": [lambda x: x @ x - 40], "ineq": [lambda x: np.prod(x) - 25]}
    standard = {kind: [c["fun"] for c in sqp.CONSTRAINTS if c["type"] == kind] for kind in ("eq", "ineq")}
    open_box = [(None, None), (None, 4.0), (None, 1.5), (0.0, None), (0.5, None)]
    cusp, apart = [lambda x: (1 - x[0]) ** 3 - x[1]], [lambda x: 1 - x @ x, lambda x: x[0] + x[1] - 3]
    return [
        _program("a bowl", EASY, bowl(0), best, far),
        _program("bounds", EASY, bowl([0, 0, -2, 1.5, 0]), best, [2, 1, -0.5, 2, 3], box),
        _program("equalities, from a cheaper point", EASY, bowl(a - 2 * b), best, best - (a - 2 * b) / 4, eq=planes),
        _program("inequalities, from inside", EASY, tilted, best, near, ineq=inequalities),
        curved,
        _program("all three kinds", FAIR, sqp.cost, sqp.ANSWER, sqp.START, sqp.BOUNDS, **standard),
        _program("walls that are met, then left", FAIR, bowl(0), best, far, ineq=walls),
        _program("a sphere, with large multipliers", FAIR, bowl(-2 * best, 30), best, far, eq=[ball]),
        _program("a sphere, from the free minimum", FAIR, lambda x: stiffness @ (x - free) ** 2, best, free, eq=[ball]),
        _program("a shallow bowl", FAIR, bowl(a, 0.03), best, near, eq=planes[:1]),  # it needs Powell's damping
        _program("a narrow well", FAIR, well, best, near),
        _program("a curved valley in a disc", FAIR, valley, [1, 1], [-1.2, 1], ineq=[lambda x: 4 - x @ x]),
        _program("Hock-Schittkowski 71", FAIR, hs71, answer71, [1, 5, 5, 1], [(1.0, 5.0)] * 4, **c71),
        _program("one-sided bounds", HARD, bowl([0, 0, -2, 1.5, 0]), best, [2, 1, -0.5, 2, 3], open_box),
        _program("a constraint given twice", HARD, bowl(a), best, far, eq=planes[:1] * 2),
        _program("Hock-Schittkowski 13, a cusp", HARD, hs13, [1, 0], [0.2, 0.2], [(0.0, 9.0)] * 2, ineq=cusp),
        _program("no feasible point", FAIR, lambda x: x @ x, [np.nan] * 2, [2, 0.5], ineq=apart),
        _in_units(curved, "variables in other units", np.array([1e-3, 1, 1e3, 1e2, 1e-2]), 1),
        _in_units(curved, "a cost in other units", 1, 1e-6),
    ]


def in_box(name: str, level: str, shape: Function, box: Any, place: Any, least: float = 1.0) -> Known:
    """A cost of `shape`(z), where z is the distance from the answer in widths of the box, which is at `place` in it."""
    low, high = np.array(box, dtype=float).T
    answer, width = low + np.array(place) * (high - low), high - low
    bounds = list(zip(low.tolist(), high.tolist(), strict=True))
    return Known(name, level, lambda x: float(least + shape((x - answer) / width)), answer, bounds=bounds)


BOX = [(-5, 5), (2, 8), (-9, -1), (0, 10), (-3, 4), (10, 16), (-6, 2), (-2, 7)]  # unlike, and some far from 0


def searches() -> list[Known]:
    place = [0.8, 0.25, 0.7, 0.15, 0.3, 0.85, 0.2, 0.75]  # half of them high and half low

    def bowl(z: Array) -> Any:
        return 100 * z @ z

    def ripples(z: Array) -> Any:
        return np.sum(100 * z * z + 10 - 10 * np.cos(20 * np.pi * z))

    return [
        in_box("a bowl", EASY, bowl, BOX, place),
        in_box("a slope into a corner", EASY, lambda z: 10 * np.abs(z).sum(), BOX[:6], [0, 1, 1, 0, 1, 0]),
        in_box("negative costs", FAIR, bowl, BOX[:6], place[2:], least=-60),
        in_box("Rastrigin's ripples", HARD, ripples, BOX[:4], place[:4]),
        in_box("other units", HARD, bowl, [(0, 1e-3), (-2e3, 5e3), (1e5, 3e5), (-0.1, 0.1)], place[4:]),
    ]
