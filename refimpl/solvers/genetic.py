"""`genetic`, which runs algorithms/genetic.py: AREX with restarts by default, or else the classic scheme."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from refimpl.algorithms.genetic import CHILDREN_A_PARENT, Crossover, Generation, Mutation, Selection, arex_size
from refimpl.numerics.checks import Array, Seed, as_count, as_flag, as_rng, choose, quoted
from refimpl.solvers.genetic_operators import CROSSOVERS, classic
from refimpl.solvers.genetic_problem import Problem
from refimpl.solvers.genetic_safeguards import CLASSIC_SIZE, MAX_AREX_VARIABLES, in_generations, judged, with_restarts
from refimpl.solvers.steps import Result, finish, with_callback

CLASSIC_GENERATIONS = 500
EVALUATIONS = 10_000  # for each variable, as in the CEC competitions
SCIPY_TOLERANCE = 0.01  # differential evolution's default, which defines the `convergence` that a callback is given


@dataclass(frozen=True, eq=False, kw_only=True)
class GeneticResult(Result[Generation]):
    """The best point `x` with its cost `fun`, and the last population, which has that point first."""

    fun: float
    maxcv: float  # the most by which a constraint fails at x
    population: Array = field(repr=False)
    population_energies: Array = field(repr=False)  # its costs, under SciPy's name


def genetic(
    fun: Callable[..., Any],
    bounds: Any,
    args: Any = (),
    *,
    constraints: Any = (),
    integrality: ArrayLike | None = None,
    population: int | None = None,
    generations: int | None = None,
    selection: str | Selection | None = None,
    crossover: str | Crossover | None = None,
    mutation: str | Mutation | None = None,
    crossover_rate: float | None = None,
    mutation_rate: float | None = None,
    initial: ArrayLike | None = None,
    vectorized: bool = False,
    callback: Callable[..., Any] | None = None,
    seed: Seed = None,
    trace: bool = False,
) -> GeneticResult:
    """Minimise ``fun(x, *args)`` within bounds by a genetic algorithm, without derivatives.

    The default is AREX with restarts, which follows a valley in any direction. Giving any operator or rate selects the
    classic algorithm, which runs every generation once. So do more than 100 variables, and a `population` of fewer than
    4 (n + 1) for n variables, since AREX would not get far with either.

    Parameters
    ----------
    fun : callable
        Returns the cost. A point where it is NaN, or where its arithmetic fails, ranks last.
    bounds : sequence of (low, high), or SciPy's Bounds
        Finite. Equal bounds fix a variable.
    args : tuple
        Passed to `fun` after x.
    constraints : dict, LinearConstraint, NonlinearConstraint, or a sequence of them
        As for `minimize`. They are called with one point at a time, and `fun` only where they hold.
    integrality : bool or array_like of bool, optional
        Which variables are whole numbers.
    population : int, optional
        The number of individuals. By default AREX starts with 6 n + 10 and doubles that at restarts; the classic
        algorithm has 100.
    generations : int, optional
        The most generations, over all restarts. Each has `population` new individuals, or by default at least 100.
        The default is 500, or for AREX as many as make 10,000 n individuals if that is more.
    selection : {"tournament", "rank", "roulette"} or callable, optional
        A function is ``selection(costs, count, rng)``, and returns `count` indices into `costs`.
    crossover : {"arex", "mixed", "sbx", "blend", "arithmetic"} or callable, optional
        A function is ``crossover(a, b, rng)``. Row k of a and row k of b are a pair of parents; it returns two matrices
        of children. The classic default is "mixed". "arex" goes with no other operator or rate.
    mutation : {"polynomial", "non-uniform"} or callable, optional
        A function is ``mutation(x, low, high, progress, rng)``, and returns new values for the genes x. `progress` is
        the share of the generations that is spent.
    crossover_rate, mutation_rate : float, optional
        The chance for each pair, by default 0.9, and for each gene, by default 0.6 / n.
    initial : array_like, optional
        Individuals to start with, one a row, clipped to the bounds. Random ones fill the population; if there are too
        many, the best are kept.
    vectorized : bool, default False
        `fun` takes any number of individuals, one a row, and returns a cost for each.
    callback : callable, optional
        Called after each generation, as ``callback(x)``, ``callback(x, convergence)`` or
        ``callback(intermediate_result)``. Returning True or raising StopIteration ends the search.
    seed : int, Generator or RandomState, optional
    trace : bool, default False
        Keep each generation's record in `steps`.

    Returns
    -------
    GeneticResult
        `x` is the best point found, and `fun` its cost. `success` says that x passed a test of being a local minimum,
        whose evaluations come on top of the generations'.

    Examples
    --------
    >>> result = genetic(lambda x: (x[0] - 1) ** 2 + abs(x[1] + 2), [(-5, 5), (-5, 5)], seed=0)
    >>> result.x.round(4), result.success
    (array([ 1., -2.]), True)
    """
    args = args if isinstance(args, tuple) else (args,)
    problem = Problem(fun, args, as_flag(vectorized, "vectorized"), bounds, integrality, constraints, as_rng(seed))
    operators: dict[str, Any] = {"selection": selection, "crossover": crossover, "mutation": mutation}
    operators |= {"crossover_rate": crossover_rate, "mutation_rate": mutation_rate}
    given = {name: value for name, value in operators.items() if value is not None}
    size = None if population is None else as_count(population, "population", least=2)
    length = None if generations is None else as_count(generations, "generations", least=0)
    if uses_arex(problem.n, size, given):
        steps = _by_arex(problem, size, length, initial)
    else:
        scheme = classic(problem.low, problem.high, size or CLASSIC_SIZE, **given)
        first = problem.population(scheme.size, initial)
        steps = problem.evolve(first, scheme, CLASSIC_GENERATIONS if length is None else length)
    last, kept = finish(with_callback(_with_verdict(problem, steps), callback, _for_callback), trace)

    X, costs = last.population.copy(), last.costs.copy()
    if np.any(X[0] != last.x):
        X, costs = np.vstack([last.x, X[:-1]]), np.append(last.cost, costs[:-1])
    maxcv = float(problem.constraints.violations(last.x.copy()).max()) if problem.constraints else 0.0
    return GeneticResult.of(last, kept, fun=last.cost, maxcv=maxcv, population=X, population_energies=costs)


def uses_arex(n: int, size: int | None, operators: dict[str, Any]) -> bool:
    """Whether these settings mean AREX. `operators` holds the operators and rates that were given."""
    crossover = operators.get("crossover")
    if isinstance(crossover, str):
        choose({"arex": None, **CROSSOVERS}, crossover, "crossover")
    if crossover != "arex":
        return not operators and n <= MAX_AREX_VARIABLES and (size is None or size >= CHILDREN_A_PARENT * (n + 1))
    if unused := sorted(operators.keys() - {"crossover"}):
        raise ValueError(
            f"crossover='arex' draws its own parents and has no mutation, so it cannot use {quoted(unused)}"
        )
    if n > MAX_AREX_VARIABLES:
        raise ValueError(f"crossover='arex' takes at most {MAX_AREX_VARIABLES} variables, not {n}")
    if size is not None and size <= n:
        raise ValueError(f"crossover='arex' needs a population of more than the {n} variables, not {size}")
    return True


def _by_arex(problem: Problem, size: int | None, generations: int | None, initial: Any) -> Iterator[Generation]:
    first_size = size or arex_size(problem.n)
    a_generation = size or max(first_size, CLASSIC_SIZE)
    if generations is None:
        generations = max(EVALUATIONS * problem.n // a_generation, CLASSIC_GENERATIONS)
    runs = with_restarts(problem, problem.population(first_size, initial), first_size, size is not None)
    return in_generations(runs, a_generation, generations)


def _with_verdict(problem: Problem, steps: Iterator[Generation]) -> Iterator[Generation]:
    """The records as the user sees them: whole numbers are rounded, and the last has been judged."""
    for step in steps:
        step = judged(problem, step) if step.status else step
        if problem.has_whole:
            x, population, children = map(problem.points, (step.x, step.population, step.children))
            step = replace(step, x=x, population=population, children=children)
        yield step


def _for_callback(step: Generation) -> dict[str, Any]:
    convergence = SCIPY_TOLERANCE * abs(step.costs.mean()) / step.costs.std()
    return {"fun": step.cost, "population_energies": step.costs, "convergence": float(np.fmax(convergence, 0))}
