"""The checks of Levenberg-Marquardt, the genetic algorithm and SQP.

An iteration often reaches the right answer in spite of a wrong step. So the steps are checked as well as the answers.
"""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import scipy.linalg
import scipy.optimize
import scipy.stats

from refimpl.algorithms import sqp
from refimpl.audit import nist
from refimpl.audit.verify.check import Check, complex_step, from_certified, gap, nonlinear_problem, penalised
from refimpl.numerics.checks import Array
from refimpl.solvers import genetic_operators
from refimpl.solvers.genetic import genetic
from refimpl.solvers.least_squares import least_squares
from refimpl.solvers.minimize import minimize

TIGHT = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15}
DRAWS = 200_000  # a correct operator then strays 0.006 from its distribution about once in a million seeds


def _decay(p: Array) -> Array:
    t = np.linspace(0, 4, 30)
    return p[0] * np.exp(-p[1] * t) + p[2] - (5 * np.exp(-1.3 * t) + 1 + 0.1 * np.sin(17 * t))


def curve_fits() -> Iterator[float]:
    start, box = [1.0, 0.5, 0.0], ([0, 0, -1], [9, 1, 9])
    yield gap(least_squares(_decay, start).x, scipy.optimize.least_squares(_decay, start, method="lm", **TIGHT).x)
    yield gap(
        least_squares(_decay, start, bounds=box).x, scipy.optimize.least_squares(_decay, start, "cs", box, **TIGHT).x
    )


def damped_steps() -> Iterator[float]:
    for damping, scaling in [("marquardt", "identity"), ("nielsen", "diagonal")]:
        settings: dict[str, Any] = {"damping": damping, "scaling": scaling, "acceleration": False, "max_iterations": 4}
        fit = least_squares(_decay, [1.0, 3.0, 0.0], partial(complex_step, _decay), trace=True, **settings)
        for before, after in pairwise(fit.steps):
            J = complex_step(_decay, before.x)
            D = np.eye(3) if scaling == "identity" else np.diag(np.linalg.norm(J, axis=0))
            yield gap(after.x - before.x, penalised(J, -_decay(before.x), np.sqrt(after.damping) * D))


def certified_parameters() -> Iterator[float]:
    for problem in nist.nonlinear_problems():
        for start in problem.starts:
            fit = least_squares(problem.residuals, start)
            yield from_certified(fit.x, problem.certified) if fit.success else np.inf


def certified_standard_errors() -> Iterator[float]:
    for problem in nist.nonlinear_problems():
        if problem.name != "Lanczos1":  # its residuals are themselves rounding errors
            fit = least_squares(problem.residuals, problem.starts[1])
            yield from_certified(fit.standard_errors, problem.standard_errors)


def _valleys(x: Array) -> Any:
    """Styblinski and Tang's function, with 2^n local minima, and one variable a row."""
    return np.sum(x**4 - 16 * x**2 + 5 * x, axis=0) / 2


def global_minimum() -> Iterator[float]:
    box = [(-5.0, 5.0)] * 4
    theirs = scipy.optimize.differential_evolution(_valleys, box, strategy="rand1bin", tol=1e-6, seed=0, polish=False)
    yield gap(genetic(lambda X: _valleys(X.T), box, vectorized=True, seed=0).fun, theirs.fun)


def operators() -> Iterator[float]:
    """The largest distance between the distribution of each operator's draws and the one that its definition gives."""
    rng, stats, costs = np.random.default_rng(0), scipy.stats, np.array([1.0, 2, 4, 8, 9])
    chances = {
        "tournament": -np.diff(stats.randint(0, 5).sf(np.arange(-1, 5)) ** 2),
        "rank": stats.rankdata(-costs),
        "roulette": (9 - costs) / 8 + 1 / 5,
    }
    for name, shares in chances.items():
        drawn = np.bincount(genetic_operators.SELECTIONS[name](costs, DRAWS, rng), minlength=5)
        yield np.abs(np.cumsum(drawn / DRAWS - shares / shares.sum())).max()
    mutate, zeros = genetic_operators.MUTATIONS, np.zeros(DRAWS)

    def weights(name: str, pairs: int) -> Array:
        """The first children of parents at 0 and 1."""
        return genetic_operators.CROSSOVERS[name](np.zeros((pairs, 1)), np.ones((pairs, 1)), rng)[0]

    spread = np.abs(1 - 2 * weights("sbx", 2 * DRAWS))
    polynomial, non_uniform = (
        mutate[name](zeros, zeros - 1, zeros + 1, 0.2, rng) for name in ("polynomial", "non-uniform")
    )
    for draws, law in [
        (weights("arithmetic", DRAWS), stats.uniform(0, 1)),
        (weights("blend", DRAWS), stats.uniform(-0.5, 2)),
        (np.log(spread[spread != 1]), stats.laplace(0, 1 / 3)),
        (-np.sign(polynomial) * np.log1p(-np.abs(polynomial) / 2), stats.laplace(0, 1 / 21)),
        (-np.sign(non_uniform) * np.log1p(-np.abs(non_uniform)), stats.laplace(0, 0.8**5)),
    ]:
        yield stats.kstest(draws.ravel(), law.cdf, method="asymp").statistic


def generations() -> Iterator[float]:
    """Crossing keeps each pair's sum, and the cheapest of parents and children survive."""
    box, start = [(-5.0, 5.0)] * 3, np.random.default_rng(0).uniform(-4, 4, (20, 3))
    run = genetic(
        _valleys,
        box,
        population=20,
        generations=8,
        crossover="arithmetic",
        mutation_rate=0,
        initial=start,
        seed=0,
        trace=True,
    )
    for before, after in pairwise(run.steps[:-1]):
        parents, costs = before.population[after.parents], _valleys(np.vstack([before.population, after.children]).T)
        yield gap(after.children[:10] + after.children[10:], parents[:10] + parents[10:])
        yield gap(_valleys(after.population.T), np.sort(costs[scipy.stats.rankdata(costs, "ordinal") <= 20]))


def _squares(problem: nist.NonlinearProblem, b: Array) -> float:
    return float(np.sum(problem.residuals(b) ** 2))


def genetic_fit() -> Iterator[float]:
    problem = nonlinear_problem("BoxBOD")
    fit = genetic(partial(_squares, problem), [(0, 1000), (0, 5)], generations=150, seed=0)
    yield from_certified(fit.x, problem.certified)


# Hock and Schittkowski's problem 71, which ends on an equality, an inequality and a bound.
def _cost(x: Array) -> Any:
    return x[0] * x[3] * (x[0] + x[1] + x[2]) + x[2]


PROBLEM_71: dict[str, Any] = {
    "fun": _cost,
    "x0": [1.0, 5.0, 5.0, 1.0],
    "bounds": [(1, 5)] * 4,
    "constraints": [{"type": "eq", "fun": lambda x: x @ x - 40}, {"type": "ineq", "fun": lambda x: np.prod(x) - 25}],
}


def constrained_minimum() -> Iterator[float]:
    ours = minimize(**PROBLEM_71, tol=1e-9)  # so that the stopping rule is not what is measured
    theirs = scipy.optimize.minimize(**PROBLEM_71, method="SLSQP", jac="cs", tol=1e-12)
    yield gap(ours.x, theirs.x) if ours.success else np.inf
    normals = np.column_stack([2 * theirs.x, np.prod(theirs.x) / theirs.x, [1, 0, 0, 0]])
    found = np.r_[ours.multipliers.equality, ours.multipliers.inequality, ours.multipliers.lower[0]]
    yield gap(found, scipy.linalg.lstsq(normals, complex_step(_cost, theirs.x)[0])[0])


def directions() -> Iterator[float]:
    """With B = R'R, the dual problem is one of bounded least squares. It tells the active rows, which then fix d."""
    for step in minimize(**PROBLEM_71, trace=True).steps[:3]:
        B, g, A, c = step.hessian, step.gradient, step.jacobian, step.constraints
        R, lower = scipy.linalg.cholesky(B), np.r_[-np.inf, np.zeros(len(c) - 1)]  # the equality comes first
        G, h = scipy.linalg.solve(R.T, A.T), scipy.linalg.solve(R.T, g)
        E, f = np.vstack([G, G.T @ h - c]), np.eye(len(R) + 1)[-1]
        active = scipy.optimize.lsq_linear(E, f, (lower, np.inf), "bvls", tol=1e-14).active_mask == 0
        KKT = np.block([[B, A[active].T], [A[active], np.zeros((active.sum(), active.sum()))]])
        yield gap(step.direction, scipy.linalg.solve(KKT, -np.r_[g, c[active]])[: len(g)])


def _scipy_bfgs(B: Array, s: Array, y: Array) -> Array:
    """SciPy's update starts from the identity, so it gets the variables in which B is that."""
    R, update = scipy.linalg.cholesky(B), scipy.optimize.BFGS("damp_update", init_scale=1.0)
    update.initialize(len(s), "hess")
    update.update(R @ s, scipy.linalg.solve(R.T, y))
    return R.T @ update.get_matrix() @ R


def hessian_updates() -> Iterator[float]:
    """Along a run, and then on steps of too little curvature, so that Powell's damping surely has its turn."""
    for before, after in pairwise(minimize(**PROBLEM_71, hessian=np.eye(4), trace=True).steps[:4]):
        prices = np.r_[before.multipliers.equality, before.multipliers.inequality]
        y = after.gradient - before.gradient - prices @ (after.jacobian - before.jacobian)[:2]
        yield gap(after.hessian, _scipy_bfgs(before.hessian, after.x - before.x, y))
    B, s = np.diag([1.0, 2.0, 3.0]), np.array([1.0, -2.0, 0.5])
    for y in (0.1 - s, 0.1 + 0.05 * s):
        yield gap(sqp.damped_bfgs(B, s, y), _scipy_bfgs(B, s, y))


def sqp_fits() -> Iterator[float]:
    for problem in map(nonlinear_problem, ("BoxBOD", "DanWood", "Misra1a")):
        yield from_certified(minimize(partial(_squares, problem), problem.starts[1], tol=1e-9).x, problem.certified)


LEVENBERG_MARQUARDT = [
    Check("a curve, free and within bounds", "scipy.optimize.least_squares", 1e-7, curve_fits),
    Check("parameters, from both starts", "NIST, 27 nonlinear problems", 1e-6, certified_parameters),
    Check("standard errors", "NIST, 26 nonlinear problems", 1e-5, certified_standard_errors),
    Check("each step on a curve", "scipy.linalg.lstsq", 1e-10, damped_steps),
]
GENETIC = [
    Check("the least of 16 minima", "scipy.optimize.differential_evolution", 1e-5, global_minimum),
    Check("parameters of a curve", "NIST BoxBOD", 1e-5, genetic_fit),
    Check("selection, crossover and mutation", "scipy.stats distributions", 0.006, operators),
    Check("children and survivors", "scipy.stats.rankdata", 1e-12, generations),
]
SQP = [
    Check("minimum and multipliers", "SciPy's SLSQP", 1e-6, constrained_minimum),
    Check("each quadratic subproblem", "scipy.optimize.lsq_linear", 1e-8, directions),
    Check("damped BFGS updates", "scipy.optimize.BFGS", 1e-12, hessian_updates),
    Check("parameters of three curves", "NIST BoxBOD, DanWood, Misra1a", 1e-6, sqp_fits),
]
