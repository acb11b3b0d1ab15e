"""The exercises on SQP: its step, the BFGS update, and the whole solver."""

from functools import partial
from typing import Any

import numpy as np
from numpy.random import Generator

from refimpl.lessons.exercises.exercise import Exercise, Function
from refimpl.lessons.exercises.solved import Posed, Solved, Values
from refimpl.lessons.exercises.starter import Starter
from refimpl.lessons.exercises.whole_solver import WholeSolver
from refimpl.numerics.checks import Array, box_from_pairs
from refimpl.solvers.qp import is_positive_definite, solve_qp

STEP = Starter(
    "sqp",
    "sqp_step(B, g, A, c)",
    """One step of SQP, for equality constraints c(x) = 0.

    At the present x, g is the gradient of f, c holds the constraints' values,
    and row i of A is the gradient of c_i. The step d solves the quadratic program

        minimise  d^T B d / 2 + g^T d    subject to  c + A d = 0

    Find d, and this program's multipliers lambda. Their sign follows from the
    Lagrangian f - lambda^T c.

    Arguments, for n variables and m < n constraints
        B   (n, n), the Hessian of the Lagrangian: symmetric, positive definite
        g   (n,)
        A   (m, n), with independent rows
        c   (m,)

    Return d, multipliers
        d            (n,)
        multipliers  (m,)

    By hand: B = [[2, 0], [0, 2]], g = [0, 2], A = [[1, 1]] and c = [-3] give
        d = [2, 1], multipliers = [4]""",
    {
        "B": "np.array([[2.0, 0.0], [0.0, 2.0]])",
        "g": "np.array([0.0, 2.0])",
        "A": "np.array([[1.0, 1.0]])",
        "c": "np.array([-3.0])",
    },
)


def subproblem(rng: Generator, n: int, m: int) -> tuple[Array, Array, Array, Array]:
    root, (g, c) = rng.standard_normal((n, n)), np.split(rng.standard_normal(n + m), [n])
    A = np.linalg.qr(rng.standard_normal((n, m)))[0].T * 2 + rng.uniform(-0.4, 0.4, (m, n))  # well independent
    return root @ root.T + np.eye(n), g, A, c


def step(B: Array, g: Array, A: Array, c: Array) -> list[Array]:
    kkt = np.block([[B, -A.T], [A, np.zeros((len(c), len(c)))]])
    return np.split(np.linalg.solve(kkt, -np.append(g, c)), [len(g)])


def pose(v: Values) -> Posed:
    return "sqp-step", {"B": v.B, "g": v.g, "A": v.A, "c": v.c}, [{"d": v.d, "multipliers": v.multipliers}]


STEP_SIZES = [(5, 2), (7, 3), (3, 1), (6, 4), (4, 3)]
STEP_MISTAKES: dict[str, Function] = {
    "the constraints are ignored": lambda B, g, A, c: (-np.linalg.solve(B, g), 0 * c),
    "the gradient is left out": lambda B, g, A, c: step(B, 0 * g, A, c),
    "B is left out, as if it were the identity": lambda B, g, A, c: step(np.eye(len(g)), g, A, c),
    "B is used where its inverse belongs, or the reverse": lambda B, g, A, c: step(np.linalg.inv(B), g, A, c),
}

UPDATE = Starter(
    "sqp",
    "bfgs_update(B, s, y)",
    """Powell's damped BFGS update of the Hessian's estimate.

    A step s changed the gradient of the Lagrangian by y. If s'y >= 0.2 s'Bs, let
    r = y. Otherwise let r = theta y + (1 - theta) B s, with the theta for which
    s'r = 0.2 s'Bs. The new estimate is BFGS's update of B for the pair s and r.
    It is symmetric and positive definite, and maps s to r.

    Arguments, for n variables
        B   (n, n), symmetric and positive definite
        s   (n,), not zero
        y   (n,)

    Return new_B
        new_B  (n, n)

    By hand: B = [[1, 0], [0, 1]], s = [1, 0] and y = [-1, 1] give theta = 0.4, and
        new_B = [[0.2, 0.4], [0.4, 1.8]]""",
    {"B": "np.eye(2)", "s": "np.array([1.0, 0.0])", "y": "np.array([-1.0, 1.0])"},
)


def secant_pair(rng: Generator, n: int, curvature: float) -> tuple[Array, Array, Array]:
    """B, s and y, with s'y = curvature s'Bs."""
    root, (s, y) = rng.standard_normal((n, n)), rng.standard_normal((2, n))
    B = root @ root.T + np.eye(n)
    return B, s, y + s * (curvature * (s @ B @ s) - s @ y) / (s @ s)


def updated(B: Array, s: Array, y: Array, least: float = 0.2, removed: float = 1, added: float = 1) -> Array:
    Bs = B @ s
    theta = 1 if s @ y >= least * (s @ Bs) else (1 - least) * (s @ Bs) / (s @ Bs - s @ y)
    r = theta * y + (1 - theta) * Bs
    return B - removed * np.outer(Bs, Bs) / (s @ Bs) + added * np.outer(r, r) / (s @ r)


UPDATE_SIZES = [(3, 1.4), (5, 0.5), (4, -0.8), (2, 0.1)]
UPDATE_MISTAKES: dict[str, Function] = {
    "the update is never damped": partial(updated, least=-np.inf),
    "B is left as it is": lambda B, s, y: B,
    "the old curvature along s is not removed": partial(updated, removed=0),
    "the two terms have each other's signs": partial(updated, removed=-1, added=-1),
    "s and y are swapped": lambda B, s, y: updated(B, y, s),
}


SOLVER = Starter(
    "sqp",
    "sqp_solve(f, gradient, c, jacobian, equalities, x0, qp)",
    """The whole iteration: SQP with damped BFGS and a line search on the L1 merit function.

    Minimise f(x), subject to c_i(x) = 0 for the first `equalities` constraints and
    c_i(x) >= 0 for the others. Bounds are among the others. The Lagrangian is
    f - lambda'c. The first B, the penalty rule, the backtracking and the stopping
    rule are yours to choose. The checker poses several problems, and watches the
    points at which you call f.

    Arguments, for n variables and m constraints; m may be 0
        f           a function from x, of shape (n,), to a number
        gradient    a function from x to the gradient of f, (n,)
        c           a function from x to the constraints' values, (m,)
        jacobian    a function from x to their gradients, one a row, (m, n)
        equalities  a whole number from 0 to m
        x0          (n,), the start
        qp          solves the subproblem for you: d, multipliers = qp(B, g, A, c)
                    minimises d'Bd / 2 + g'd, subject to c + A d = 0 in the rows of
                    the equalities and c + A d >= 0 in the others

    Return x
        x   (n,), the solution

    The example minimises x_1^2 + x_2^2 subject to x_1 + x_2 = 2, which gives
        x = [1, 1]""",
    {
        "f": "lambda x: x @ x",
        "gradient": "lambda x: 2 * x",
        "c": "lambda x: np.array([x[0] + x[1] - 2])",
        "jacobian": "lambda x: np.array([[1.0, 1.0]])",
        "equalities": "1",
        "x0": "np.array([3.0, 1.0])",
        "qp": "subproblem_solver(equalities)",
    },
    "from refimpl.lessons.exercises.sqp import subproblem_solver",
)


def subproblem_solver(equalities: int) -> Function:
    """The `qp` of the exercise sqp-solver."""

    def qp(B: Array, g: Array, A: Array, c: Array) -> tuple[Array, Array]:
        k, B = equalities, (B + B.T) / 2
        if not (np.isfinite(B).all() and is_positive_definite(B)):
            raise ValueError(
                "the B that you passed to qp is not positive definite: check the damping (5) and the line search"
            )
        found = solve_qp(B, g, A[:k], -c[:k], A[k:], -c[k:])
        if not found.success:
            raise ValueError(f"the subproblem has no solution: {found.message}")
        return found.x, np.concatenate([found.multipliers.equality, found.multipliers.inequality])

    return qp


def in_scipy_form(function: Function) -> Function:
    """The student's solver, behind the arguments of SciPy's `minimize`."""

    def solver(fun: Function, x0: Array, jac: Function, bounds: Any = None, constraints: Any = ()) -> Any:
        rows = sorted(constraints, key=lambda row: row["type"] != "eq")  # the cross-checker's have one value each
        equalities = sum(row["type"] == "eq" for row in rows)
        low, high = box_from_pairs(bounds, len(x0))
        offsets = np.append(low, -high)
        normals = np.vstack([np.eye(len(x0)), -np.eye(len(x0))])[np.isfinite(offsets)]
        offsets = offsets[np.isfinite(offsets)]

        def c(x: Array) -> Array:
            return np.append([row["fun"](x) for row in rows], normals @ x - offsets)

        def jacobian(x: Array) -> Array:
            return np.vstack([*(row["jac"](x) for row in rows), normals])

        return function(fun, jac, c, jacobian, equalities, x0, subproblem_solver(equalities))

    return solver


SERIES: dict[str, Exercise] = {
    "sqp": Solved(STEP, ["d", "multipliers"], step, subproblem, STEP_SIZES, STEP_MISTAKES, pose=pose),
    "sqp-bfgs": Solved(UPDATE, ["new_B"], updated, secant_pair, UPDATE_SIZES, UPDATE_MISTAKES),
    "sqp-solver": WholeSolver(SOLVER, "minimize", in_scipy_form),
}
