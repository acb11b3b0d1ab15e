"""The safeguards around the genetic algorithm: when a run ends, what runs next, and whether it found a minimum.

A population that has collapsed cannot leave its basin, so the search starts again with one twice as large (Auger and
Hansen 2005). The rest is ours. The first restart is a classic run, which finds the deepest of many basins if they lie
along the axes, where AREX does not. A best point that its own run did not converge to is finished by a local run.

A collapse proves nothing: on a crease, a population can shrink faster than it moves. So for a success no move of one
variable may lower the cost, and a fresh population around the point, which can move them all, must come back to it.
"""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from refimpl.algorithms.genetic import Arex, Generation, arex_size, evaluate
from refimpl.numerics.checks import EPS, Array
from refimpl.numerics.steps import Status
from refimpl.solvers.genetic_operators import classic
from refimpl.solvers.genetic_problem import Problem

# Lengths are shares of each variable's range.
FINE = 1e-12  # the spread at which the leading run has converged: four digits above rounding
SAME_POINT = 1e-5  # nearer points are one minimum: a smooth cost tells them apart only in its tenth digit
RESOLUTION = SAME_POINT / 10  # the move of one variable in the test of success
LOCAL_RADIUS = 100 * SAME_POINT  # of a local run's first population, which cannot come back to the point by chance
COARSE = 1e-4  # a run that has shrunk by this factor without taking the lead is given up, which saves a sixth
COST_ROUNDING = 100 * EPS  # costs this close, relative to their size, count as equal
FRUITLESS_RESTARTS = 3  # in a row; each takes twice as long as the last
CLASSIC_SIZE = 100  # as in NSGA-II
CLASSIC_EVALUATIONS = 1_500  # for each variable; enough to reach the deepest basin of Rastrigin's function
MAX_AREX_VARIABLES = 100  # AREX needs about 100 n² evaluations, and n² operations for each
ENDLESS = 2**62  # generations, for a run that something else will end

MESSAGES = {
    Status.CONVERGED: "No move of one variable lowers the cost, and a fresh population around x came back to it. The "
    "minimum may be a local one: another seed is the check.",
    Status.ITERATION_LIMIT: "The generations ran out. x is the best point found, but is not shown to be a minimum. "
    "Allow more generations, or finish with refimpl.minimize(fun, result.x, bounds=bounds).",
    Status.STALLED: "Restarts found nothing better than x, but it is not shown to be a minimum. The cost may be noisy, "
    "or have a narrow crease: try a larger population, or state penalties as constraints.",
    Status.INFEASIBLE: "No individual met the constraints, and x fails them least. Check them, or pass a point that "
    "meets them as `initial`.",
    Status.NOT_FINITE: "The cost was NaN or infinite for every individual. Check it, narrow the bounds, or pass a "
    "point where it is finite as `initial`.",
    Status.UNBOUNDED: "The cost is minus infinity at x. Check it there, or move the bounds away from that point.",
}


def with_restarts(problem: Problem, first: Array, size: int, fixed_size: bool) -> Iterator[Generation]:
    """Run after run. `x`, `cost` and `violation` are the best so far; the rest is the current run's.

    The search ends when a restart of AREX comes back to the best point, or when several find nothing better.
    """
    best: Generation | None = None
    run, local = until_collapsed(problem, first, size, rival=None), False
    nfev = restarts = fruitless = 0
    while True:
        rival, earlier = best, nfev
        for step in run:
            best = step if best is None or ranked(step) < ranked(best) else best
            nfev, status = earlier + step.nfev, None
            if step.status:
                gained = rival is None or improves(problem, best, rival)
                at_best = step.status is Status.CONVERGED and not apart(problem, step.x, best.x, LOCAL_RADIUS)
                fruitless = 0 if gained else fruitless + (not local)
                if fruitless == FRUITLESS_RESTARTS or (at_best and not gained and not local):
                    status = Status.STALLED
            if best.cost == -np.inf:
                status = Status.UNBOUNDED
            leader: dict[str, Any] = {"x": best.x, "cost": best.cost, "violation": best.violation}
            yield replace(step, nfev=nfev, status=status, **leader)
            if status:
                return

        assert best is not None
        local = bool(gained and not at_best and np.isfinite(best.cost) and problem.ranges.any())
        restarts += not local
        if local:
            run = local_run(problem, best, size if fixed_size else arex_size(problem.n))
        elif restarts == 1:
            scheme = classic(problem.low, problem.high, size if fixed_size else CLASSIC_SIZE)
            length = CLASSIC_EVALUATIONS * problem.n // min(scheme.size, CLASSIC_SIZE)
            run = problem.evolve(problem.population(scheme.size), scheme, length)
        else:
            size = size if fixed_size else 2 * size
            run = until_collapsed(problem, problem.population(size), size, best)


def in_generations(steps: Iterator[Generation], size: int, generations: int) -> Iterator[Generation]:
    """One record for every `size` new individuals, so that a generation costs the same whatever runs.

    AREX replaces a few parents at a time. A record here spans several such steps, so it names no parents.
    """
    born, costs, t, due = [], [], 0, 0
    for step in steps:
        if t:
            born.append(step.children if step.iteration else step.population)
            costs.append(step.child_costs if step.iteration else step.costs)
            due -= len(born[-1])
        if due <= 0 or step.status:
            status = step.status or (Status.ITERATION_LIMIT if t == generations else None)
            children, child_costs = np.concatenate(born or [step.children]), np.concatenate(costs or [step.child_costs])
            yield replace(
                step, iteration=t, status=status, parents=step.parents[:0], children=children, child_costs=child_costs
            )
            if status:
                return
            born, costs, t, due = [], [], t + 1, due + size


def until_collapsed(
    problem: Problem, population: Array, size: int, rival: Generation | None, radius: float = 1.0
) -> Iterator[Generation]:
    """A run of AREX from a population that spans `radius`.

    It has CONVERGED when its spread has shrunk enough, or its costs are level. It has STALLED when its best individual
    has stood for 100 + 10 n steps, in each of which about a sixth of the population is replaced. Under noise, nothing
    else would end it.
    """
    rounding = 4 * EPS * np.maximum(-problem.low, problem.high) * ~problem.whole
    for step in problem.evolve(population, Arex(problem.low, problem.high, size), ENDLESS):
        if step.iteration == 0:
            best, first_spread = step, cost_spread(step)
        best = step if ranked(step) < ranked(best) else best
        leading = rival is None or ranked(best) < (rival.violation, rival.cost - margin(rival))
        X = problem.points(step.population)
        tolerance = (FINE if leading else COARSE * radius) * problem.ranges + rounding
        shrunk = np.all(X.max(axis=0) - X.min(axis=0) <= tolerance)
        flat = (FINE**2 if leading else EPS) * first_spread  # a variable without effect never shrinks, but costs do
        level = step.costs[-1] - step.cost <= max(margin(step) / 10, flat)
        if shrunk or level:
            yield replace(step, status=Status.CONVERGED)
            return
        if step.iteration - best.iteration >= 100 + 10 * problem.n:
            yield replace(step, status=Status.STALLED)
            return
        yield step


def local_run(problem: Problem, rival: Generation, size: int) -> Iterator[Generation]:
    """AREX from a small box around the rival's point. Whole numbers stay as they are."""
    x, reach = problem.points(rival.x), LOCAL_RADIUS * problem.ranges
    low, high = np.maximum(x - reach, problem.low), np.minimum(x + reach, problem.high)
    return until_collapsed(problem, problem.rng.uniform(low, high, (size, problem.n)), size, rival, LOCAL_RADIUS)


def judged(problem: Problem, last: Generation) -> Generation:
    """The last record with its verdict, and with the best point that the tests of it met."""
    assert last.status is not None
    if last.violation > 0:
        status = Status.INFEASIBLE
    elif np.isinf(last.cost):
        status = Status.UNBOUNDED if last.cost < 0 else Status.NOT_FINITE
    else:
        failure = last.status
        last, passed = _axis_test(problem, last)
        if passed and problem.ranges.any():
            last, passed = _population_test(problem, last)
        status = Status.UNBOUNDED if last.cost == -np.inf else Status.CONVERGED if passed else failure
    return replace(last, status=status, message=MESSAGES[status])


def _axis_test(problem: Problem, last: Generation) -> tuple[Generation, bool]:
    """Move each variable both ways, a whole number by 1. First, variables next to a bound are tried on it."""
    x, h = problem.points(last.x), np.where(problem.whole, 1, RESOLUTION * problem.ranges)
    on_walls = np.where(x - problem.least < h, problem.least, np.where(problem.most - x < h, problem.most, x))
    if np.any(on_walls != x):
        last = _best_of(problem, last, on_walls[None])
    tested, x, batch = last, problem.points(last.x), len(last.population)
    for first in range(0, 2 * problem.n, batch):  # no more neighbours at a time than a population
        k = np.arange(first, min(first + batch, 2 * problem.n))  # move 2 i is up, and 2 i + 1 down
        neighbours = np.tile(x, (len(k), 1))
        neighbours[np.arange(len(k)), k // 2] += h[k // 2] * (-1) ** k
        inside = np.all((problem.least <= neighbours) & (neighbours <= problem.most), axis=1)
        if inside.any():
            last = _best_of(problem, last, neighbours[inside])
        if last.cost < tested.cost - margin(tested):
            return last, False
    return last, True


def _best_of(problem: Problem, last: Generation, X: Array) -> Generation:
    costs, _, calls = evaluate(problem.cost, problem.violation if problem.constraints else None, X)
    better = {"x": X[costs.argmin()], "cost": float(costs.min())} if costs.min() < last.cost else {}
    return replace(last, nfev=last.nfev + calls, **better)


def _population_test(problem: Problem, last: Generation) -> tuple[Generation, bool]:
    """A local run must converge to the same point, or to another of the same cost."""
    if problem.n > MAX_AREX_VARIABLES:
        return last, False
    best = last
    for step in local_run(problem, last, arex_size(problem.n)):
        if step.iteration == 0:
            negligible = margin(last) + COST_ROUNDING * cost_spread(step)
        best = step if ranked(step) < ranked(best) else best
        elsewhere = apart(problem, step.x, last.x)
        if elsewhere and step.cost < last.cost - negligible:
            break
    passed = step.status is Status.CONVERGED and (not elsewhere or abs(step.cost - last.cost) <= negligible)
    return replace(last, x=best.x, cost=best.cost, nfev=last.nfev + step.nfev), passed


def ranked(step: Generation) -> tuple[float, float]:
    """What orders records by Deb's rule."""
    return step.violation, step.cost


def margin(step: Generation) -> float:
    """The rounding error of its cost."""
    return COST_ROUNDING * abs(step.cost) if np.isfinite(step.cost) else 0.0


def cost_spread(step: Generation) -> float:
    """From the least finite cost to the lower quartile, which a few huge costs do not move."""
    finite = step.costs[np.isfinite(step.costs)]
    return float(finite[len(finite) // 4] - finite[0]) if finite.size else 0.0


def apart(problem: Problem, a: Array, b: Array, distance: float = SAME_POINT) -> bool:
    """Whether a whole number differs, or another variable by more than this share of its range."""
    return bool(np.any(np.abs(problem.points(a) - problem.points(b)) > distance * problem.ranges))


def improves(problem: Problem, step: Generation, rival: Generation) -> bool:
    """Whether it is another point than the rival's, and a better one."""
    better = ranked(step) < (rival.violation, rival.cost - margin(rival))
    return better and (apart(problem, step.x, rival.x) or np.isinf(rival.cost) > np.isinf(step.cost))
