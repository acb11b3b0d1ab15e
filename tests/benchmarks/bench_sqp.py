"""SQP beside SLSQP, and the QP beside quadprog and DAQP, all compiled. The time is the solvers' own."""

from functools import partial

import daqp
import numpy as np
import quadprog
import scipy.optimize

import refimpl
from tests.benchmarks.harness import race

slsqp = partial(scipy.optimize.minimize, method="SLSQP", tol=1e-10, options={"maxiter": 1000})


def program(n):
    rng = np.random.default_rng(1)
    target, A = rng.normal(size=n), rng.normal(size=(n // 2, n))
    return {
        "fun": lambda x: np.cosh(x - target).sum(),
        "x0": np.full(n, 0.1),
        "jac": lambda x: np.sinh(x - target),
        "bounds": [(-1, 1)] * n,
        "constraints": [
            {"type": "ineq", "fun": lambda x: 1 - A @ x, "jac": lambda x: -A},
            {"type": "ineq", "fun": lambda x: n / 4 - x @ x, "jac": lambda x: -2 * x},
        ],
    }


def without_derivatives(problem):
    constraints = [{"type": each["type"], "fun": each["fun"]} for each in problem["constraints"]]
    return problem | {"jac": None, "constraints": constraints}


def quadratic(n, m):
    """Our solver, quadprog and DAQP on a random program. With m = 3 n, the answer is nearly a vertex."""
    rng = np.random.default_rng(1)
    root, g, A, b = rng.normal(size=(2 * n, n)), n * rng.normal(size=n), rng.normal(size=(m, n)), -rng.random(m)
    H = root.T @ root
    return (
        partial(refimpl.solve_qp, H, g, A_ineq=A, b_ineq=b),
        partial(quadprog.solve_qp, H, -g, A.T, b),
        partial(daqp.solve, H, g, A, np.full(m, 1e30), b, np.zeros(m, np.intc)),
    )


def rows():
    for name, change, bars in (
        ("minimize", dict, {6: None, 30: None, 100: 1.3}),
        ("minimize, no derivatives", without_derivatives, {6: 1, 30: None}),
    ):
        for n, bar in bars.items():
            problem, size = change(program(n)), f"{n} variables, {n // 2 + 1} constraints"
            yield race(name, size, partial(refimpl.minimize, **problem), {"SLSQP": partial(slsqp, **problem)}, bar)
    for n, m, bar in (10, 10, None), (100, 100, 0.5), (100, 300, 0.5), (300, 300, 0.5):
        ours, by_quadprog, by_daqp = quadratic(n, m)
        yield race("solve_qp", f"{n} variables, {m} constraints", ours, {"quadprog": by_quadprog}, bar)
        yield race("solve_qp", f"{n} variables, {m} constraints", ours, {"DAQP": by_daqp})
