"""The best mix that meets requirements, by a fitted model.

    minimise      Σ factor_j x_j,  or a target's p(x) + h(x);  or maximise a target's p(x) - h(x)
    subject to    p(x) - h(x) >= level,  or  p(x) + h(x) <= level,    for a target's prediction p and half-width h   (1)
                  the user's fixed values, bounds, ratios and volume balance                                       (2)
                  each x_j within its tested range, and the ties between inputs as tested mixes keep them          (3)
                  distance(x) <= a share of that at which `predict` calls a mix far, or of 2 deviations if less    (4)

An optimiser seeks out the places where a model errs in its favour. (3) and (4) keep it where the interval was
calibrated, and (1) pays for the error that is left. request.py and rules.py pose this, and search.py solves it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from refimpl.concrete.design.limits import Limit
from refimpl.concrete.design.problem import Problem, coded, shown
from refimpl.concrete.design.search import Found, Search
from refimpl.numerics.checks import Array, as_count
from refimpl.tables.units import with_unit

NEAREST = 3  # tested mixes shown
STARTS, REACH_STARTS = 24, 9  # of SQP: for a design (72 found no better), and for the most that a limit can reach

Mix = dict[str, float | str | None]


@dataclass(frozen=True, eq=False)
class Design:
    """The answer. Its fields are those of `refimpl design --json`, and docs/design.md describes them."""

    success: bool
    status: str  # "converged", "unreachable" or "not converged"
    message: str
    mix: Mix | None  # None without success
    cost: float | None  # the total of factor times amount
    goal: str | None  # such as "maximize strength"; None where the total is minimised
    objective: float | None  # the total, or that target at the cautious end of its interval
    closest: Mix | None  # without success, where the search ended. `predicted` and `nearest` are then about this
    predicted: dict[str, dict[str, float]]
    binding: list[dict[str, Any]]
    reachable: list[dict[str, Any]]
    nearest: list[dict[str, Any]]
    best_tested: dict[str, Any] | None
    notes: list[str]


@dataclass(frozen=True, eq=False)
class Sweep:
    """Designs for several levels of one requirement: what each further MPa costs."""

    name: str  # of what is swept, with its unit if the table gave one
    sense: int  # 1 for lower limits and -1 for upper ones
    levels: list[float]  # in rising order
    designs: list[Design]  # one for each level
    tested_values: Array  # of the tested rows that have the fixed values and meet the other requirements
    tested_objectives: Array


def solve(problem: Problem, seed: int = 0, hints: Sequence[Array] = ()) -> Design:
    """The search also starts from any mixes in `hints`."""
    search = Search(problem, problem.limits, problem.goal)
    found = search.run(as_count(seed, "seed", least=0), STARTS, hints)
    reached = dict(_reach(problem, seed)) if found.broken else {}
    if met := [each.x for (goal, _), each in reached.items() if goal.holds(problem.values(each.x[None])[goal.sense])]:
        found = search.run(seed, 0, met)  # close to the best that can be reached, few mixes meet the limits
    if found.broken:
        found = next(iter(reached.values()), found)
        reachable = [_reachable(problem, *key, each) for key, each in reached.items()]
        return _answer(problem, found, "unreachable", reachable)
    return _answer(problem, found, "converged" if found.converged else "not converged", [])


def solve_levels(problems: Mapping[float, Problem], seed: int = 0) -> Sweep:
    """The problems differ in the level of their last requirement, which rises.

    The strictest level is solved first. Its design meets the next one too and is a start there, so that a local
    minimum does not make the easier requirement look dearer.
    """
    levels = list(problems)
    first = problems[levels[0]]
    *others, swept = first.asked
    designs, hints = {}, list[Array]()
    for level in levels[:: -1 if swept.sense > 0 else 1]:
        designs[level] = solve(problems[level], seed, hints)
        if mix := designs[level].mix:
            hints = [np.array([coded(v, mix[v.name]) for v in first.inputs])]
    objectives = first.tested_objectives(others)
    with np.errstate(all="ignore"):
        values = swept.value(first.tested)
    known = np.isfinite(objectives + values)
    variable = (*first.inputs, *first.predictor.targets)[min(swept.columns)]
    name = with_unit(variable.name, variable.unit) if swept.plain else swept.name
    return Sweep(name, swept.sense, levels, [designs[level] for level in levels], values[known], objectives[known])


def _reach(problem: Problem, seed: int) -> Iterator[tuple[tuple[Limit, bool], Found]]:
    """How far each requirement can go while the others are met; failing that, without the others; or the distance."""
    asked = [limit for limit in problem.limits if limit in problem.asked and limit.sense]
    on_inputs = [limit for limit in problem.limits if not problem.is_on_target(limit)]
    attempts = [
        [(goal, problem.limits) for goal in asked],
        [(goal, on_inputs) for goal in asked if len(problem.limits) - len(on_inputs) > 1 or goal in on_inputs],
        [(problem.limits[-1], on_inputs)],
    ]
    for k, attempt in enumerate(attempts):
        searches = {goal: Search(problem, [c for c in kept if c is not goal], goal) for goal, kept in attempt}
        results = {goal: search.run(seed, REACH_STARTS) for goal, search in searches.items()}
        if reached := [((goal, k == 0), found) for goal, found in results.items() if not found.broken]:
            yield from reached
            return


def _reachable(problem: Problem, limit: Limit, others_met: bool, found: Found) -> dict[str, Any]:
    value = float(limit.value(problem.values(found.x[None])[limit.sense])[0])
    return {"requirement": str(limit), "best": value, "others_met": others_met}


def _answer(problem: Problem, found: Found, status: str, reachable: list[dict[str, Any]]) -> Design:
    success, mix = status == "converged", _mix(problem, found.x)
    goal = problem.goal
    V = problem.values(found.x[None])[goal.sense if goal else 0]
    return Design(
        success=success,
        status=status,
        message=_message(problem, found, status, reachable),
        mix=mix if success else None,
        cost=float(problem.cost(V)[0]) if success and problem.factors.any() else None,
        goal=f"{'maximize' if goal.sense > 0 else 'minimize'} {goal.name}" if goal else None,
        objective=float(problem.objective(V)[0]) if success else None,
        closest=None if success else mix,
        predicted=_predicted(problem, found.x),
        binding=list(_binding(problem, found)) if success else [],
        reachable=reachable,
        nearest=_nearest(problem, found.x),
        best_tested=_best_tested(problem),
        notes=[*problem.notes, *_doubts(problem, found.x)],
    )


def _message(problem: Problem, found: Found, status: str, reachable: list[dict[str, Any]]) -> str:
    end = "at the cautious end of the interval" if problem.margin else "as predicted, with no margin for its error"
    if status == "converged" and problem.goal:
        best = f"the {'highest' if problem.goal.sense > 0 else 'lowest'} {problem.goal.name} {end}"
        return f"By the model, this mix has {best}, within the limits. It is a candidate for a trial batch: test it."
    if status == "converged":
        return f"By the model, this mix meets the requirements {end}. It is a candidate for a trial batch: test it."
    if status == "not converged":
        return "The search did not converge, so there is no design. Try another seed, or a smoother kind of model."
    if not reachable:
        return f"No mix was found: the limits on the inputs conflict, among them {'; '.join(map(str, found.broken))}."
    if reachable[0]["requirement"] == str(problem.limits[-1]):
        return f"The fixed values and limits allow no {problem.limits[-1]}. The least is {reachable[0]['best']:.3g}."
    alone = ", and that without the requirements on other targets"
    parts = [f"{r['best']:.4g} for {r['requirement']}{alone * (not r['others_met'])}" for r in reachable]
    return f"No mix near the tested ones was found to meet the requirements {end}. Best reachable: {'; '.join(parts)}."


def _doubts(problem: Problem, x: Array) -> Iterator[str]:
    if problem.predictor.distance(x[None, : len(problem.predictor.inputs)])[0] > 1:
        yield "This mix is far from every tested one, where the interval promises nothing."
    for name, ends in _predicted(problem, x).items() if problem.margin else ():
        levels = {limit.sense: limit.level for limit in problem.asked if limit.columns == {problem.names.index(name)}}
        if len(levels) == 2 and 0 <= levels[-1] - levels[1] < (width := ends["high"] - ends["low"]):
            yield (
                f"The interval of {name!r} is {width:.3g} wide here, which is more than its limits allow. --no-margin "
                "applies them to the prediction itself."
            )


def _mix(problem: Problem, x: Array) -> Mix:
    return {v.name: shown(v, value) for v, value in zip(problem.inputs, x, strict=False)}


def _predicted(problem: Problem, x: Array) -> dict[str, dict[str, float]]:
    model = problem.predictor
    predicted = model.predict(x[None, : len(model.inputs)])
    ends = np.vstack([predicted, *problem.interval(predicted, x[None, : len(model.inputs)])]).T.tolist()
    return {
        v.name: dict(zip(("value", "low", "high"), end, strict=True))
        for v, end in zip(model.targets, ends, strict=True)
    }


def _binding(problem: Problem, found: Found) -> Iterator[dict[str, Any]]:
    sign = -problem.goal.sense if problem.goal else 1  # the search minimises
    for limit, price in found.prices.items():
        source = "required" if limit in problem.asked or limit is problem.volume else "tested mixes"
        yield {"constraint": str(limit), "source": source, "shadow_price": sign * price}
    for (j, sense), price in found.bound_prices.items():
        level = (problem.low if sense > 0 else problem.high)[j]
        asked = any(c.plain and (c.columns, c.sense, c.level) == ({j}, sense, level) for c in problem.asked)
        bound = Limit.on(j, problem.names[j], sense, level)
        source = "required" if asked else "tested range"
        yield {"constraint": str(bound), "source": source, "shadow_price": sign * price}


def _nearest(problem: Problem, x: Array) -> list[dict[str, Any]]:
    """Each recipe once, under the conditions that are most like the design's."""
    rows, distances = problem.neighbours, problem.distances(x)
    order = np.lexsort([~problem.has_fixed_values()[rows], distances.round(9)])
    first = np.unique(np.nan_to_num(problem.tested[rows[order]][:, problem.free]), axis=0, return_index=True)[1]
    return [_tested(problem, rows[i]) | {"distance": float(distances[i])} for i in order[np.sort(first)[:NEAREST]]]


def _best_tested(problem: Problem) -> dict[str, Any] | None:
    losses = problem.tested_objectives(problem.asked) * (-problem.goal.sense if problem.goal else 1)
    return None if np.isnan(losses).all() else _tested(problem, int(np.nanargmin(losses)))


def _tested(problem: Problem, i: int) -> dict[str, Any]:
    model, row = problem.predictor, problem.tested[i]
    cost, objective = float(problem.cost(row[None])[0]), float(problem.objective(row[None])[0])
    return {
        "row": int(model.tested_rows[i]),
        "local": model.laboratory is not None and bool(i >= len(problem.tested) - model.laboratory.rows),
        "mix": _mix(problem, row),
        "cost": None if np.isnan(cost) or not problem.factors.any() else cost,
        "objective": None if np.isnan(objective) else objective,
        "measured": {v.name: shown(v, y) for v, y in zip(model.targets, model.tested_targets[i], strict=True)},
        "predicted": _predicted(problem, row),
    }
