"""What `least_squares` does around the published loop. Each safeguard consumes the loop's records, and may restart it.

    polish                 once the cost cannot judge a step, Gauss-Newton steps go on while they shrink (ours)
    noise estimate         where a run ends in doubt, the differences adapt to the noise (More and Wild 2011)
    variable projection    a poor start is tried again, with the best linear parameters (variable_projection.py)
    root at zero           parameters that have dwindled are tried at 0 (ours)
    escape                 the fit goes on from a lower point that the verdict found (lm_verdict.py; ours)

A record's status is provisional until `safeguarded` has seen that nothing follows it.
"""

from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from math import nan, sqrt

import numpy as np

from refimpl.algorithms.levenberg_marquardt import LMStep, Trial, Verdict, record
from refimpl.numerics.checks import EPS, Array
from refimpl.numerics.differences import magnitudes
from refimpl.numerics.rowwise import norm
from refimpl.numerics.steps import Status
from refimpl.solvers.lm_problem import MARGIN, NOT_FINITE, SETTLED, Linearisation, OutOfEvaluations, Problem, tolerant
from refimpl.solvers.lm_verdict import judge_by_profiles, success_by_rank, wrong_jacobian
from refimpl.solvers.variable_projection import variable_projection

STEP_TOLERANCE = 4e-9  # of each parameter: to be this close to the minimum is to have 8 correct digits
PATIENCE = 100  # iterations, after which a lower point is sought, in case it is running off
FAR = 10  # a parameter that moves by this many times its start had no real guess, so the minimum may be a chance one
MOST_ESCAPES = 10  # a fit that needs more is running off

OUT_OF_EVALUATIONS = Status.ITERATION_LIMIT, "Not converged within max_nfev. Allow more, or start from this point."


def safeguarded(problem: Problem, start: Array, plain: Callable[[Array], Array]) -> Iterator[LMStep]:
    """The records of all runs, numbered as one. `plain` gives the residuals before any robust loss."""
    runs = _runs(problem, start, plain)
    step = next(runs)
    iteration = 0
    while True:
        nfev = problem.evaluations.count
        if step.status is None:
            yield step if step.iteration == iteration else replace(step, iteration=iteration, nfev=nfev)
        try:
            following = next(runs)
        except (StopIteration, OutOfEvaluations) as end:
            status, message = end.value if isinstance(end, StopIteration) else OUT_OF_EVALUATIONS
            if step.status is None:  # it has been passed on, so the verdict needs a record of its own
                step = replace(step, damping=nan, gain_ratio=nan, rejected=())
                iteration += 1
            yield replace(step, iteration=iteration, nfev=problem.evaluations.count, status=status, message=message)
            return
        if step.status is not None:
            yield replace(step, status=None, message="", iteration=iteration, nfev=nfev)
        step = following
        iteration += 1


def _runs(problem: Problem, start: Array, plain: Callable[[Array], Array]) -> Generator[LMStep, None, Verdict]:
    """Run the loop and judge where it ends, for as long as a safeguard finds a lower point to go on from."""
    run, first = converge(problem, start), True
    escapes_left = MOST_ESCAPES if problem.settings.rescue else 0
    while True:
        taken = 0
        for step in islice(run, PATIENCE):
            yield step
            taken += 1
        end, ended = problem.model, taken < PATIENCE
        if not end.finite and (end.x == start).all():
            return NOT_FINITE
        if slip := wrong_jacobian(problem, end):
            return slip
        verdict = success_by_rank(problem, end, start) if ended else None
        lower = next(_lower_points(problem, plain, start, verdict is None, first), None) if escapes_left else None
        if ended and verdict is None and lower is None:
            verdict, lower = judge_by_profiles(problem, end, start, _end_of_fit)
        first = False
        if escapes_left and lower is not None:
            run = converge(problem, lower)
            escapes_left -= 1
        elif verdict:
            return verdict


def _lower_points(
    problem: Problem, plain: Callable[[Array], Array], start: Array, failed: bool, first: bool
) -> Iterator[Array]:
    """A root at 0, then variable projection from the start after the first run, and from where a run failed."""
    end = problem.model
    fun, plain = tolerant(problem.fun, len(end.r)), tolerant(plain, len(end.r))
    if failed:
        root = root_at_zero(problem, start)
        if norm(fun(root)) < sqrt(EPS * end.cost):
            yield root
    for origin, wanted in (start, first and (failed or _came_from_afar(end, start))), (end.x, failed):
        x = variable_projection(problem, plain, origin, _end_of_fit) if wanted else None
        if x is not None and _is_lower(fun(x), end):
            yield x


def root_at_zero(problem: Problem, start: Array) -> Array:
    """The latest iterate, with 0 for each parameter that has dwindled. Steps only creep up on a multiple root."""
    x = problem.model.x
    return np.clip(np.where(np.abs(x) < magnitudes(start) / FAR, 0, x), problem.lower, problem.upper)


def _came_from_afar(end: Linearisation, start: Array) -> bool:
    return not end.exact and bool(((np.abs(end.x - start) > FAR * np.abs(start)) & (start != 0)).any())


def _is_lower(r: Array, model: Linearisation) -> bool:
    return bool(r.dot(r) / 2 < model.cost - (MARGIN * model.cost_noise if model.finite else 0))


def converge(problem: Problem, x: Array) -> Iterator[LMStep]:
    """One run: the published loop from x, and then the polish."""
    for step in problem.steps(x):
        yield step
    if step.status is Status.NOT_FINITE:
        return
    with suppress(np.linalg.LinAlgError):  # from the user's own linear solve, which may need some damping
        yield from polish(problem, step)
    if problem.differences.measured_noise and (problem.model.x != problem.differences.measured_at).any():
        problem.measure_noise()  # the verdict rests on the noise here, and not on that of an earlier point


def polish(problem: Problem, step: LMStep) -> Iterator[LMStep]:
    """Undamped steps with accurate differences, for as long as they shrink.

    The cost is flat at a minimum, so it fixes only half the digits of x. The linearisation still sees the rest.
    """
    model = problem.model
    if not model.is_plain_minimum():  # noise may be the cause
        problem.measure_noise()
    elif model.coarse:
        problem.refresh()
    rate = 0.0  # by which the steps shrink, so that all those to come add up to d / (1 - rate)
    while (model := problem.model).finite:
        d = model.solve(0.0)
        if _is_negligible(d / (1 - rate), model):
            return
        x, _ = problem.adjust(model.x + d, 0.0, 0.0)
        r = problem.residuals(x)
        level = r.dot(r) / 2 <= model.cost + 4 * model.cost_noise  # each cost may be off by twice the estimate
        if level and (there := problem.linearised(x, r)).q < model.q:
            problem.model, rate = there, there.q / model.q
            trial = Trial(0.0, x, there.cost, 1.0, accepted=True)
            yield record(-1, 0, x, there.D, there, step.rule, [trial], SETTLED if there.settled else None)
        elif problem.anderson.changes:  # the extrapolation may be to blame, so try once without it
            problem.anderson.forget()
        else:
            return


def _is_negligible(d: Array, model: Linearisation) -> bool:
    if not model.settled:
        return False
    return model.q <= model.residual_noise or bool((np.abs(d) <= STEP_TOLERANCE * np.abs(model.x)).all())


def _end_of_fit(problem: Problem, x: Array) -> Linearisation:
    """Where a fit from x ends, without a verdict."""
    for _ in islice(converge(problem, x), PATIENCE // 2):
        pass
    return problem.model
