"""From what the user asks for to a `Problem`."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from refimpl.concrete.design.ingredients import count_known, read_amounts, read_totals
from refimpl.concrete.design.limits import Limit, parse_limits
from refimpl.concrete.design.problem import Problem, coded
from refimpl.concrete.design.rules import CLOSE, add_rules
from refimpl.fitting.predictor import Predictor
from refimpl.numerics.checks import MAX_MAGNITUDE, Array, as_flag, as_number, quoted
from refimpl.tables.table import find_column
from refimpl.tables.vocabulary import meaning

TOTAL = "total"  # in a requirement, the sum of factor times amount
MAX_LIMITS = 100
VOLUME_MISMATCH = 0.15  # more than air and rough densities explain

Amounts = Mapping[str, float]


def pose(
    predictor: Predictor,
    minimize: Any,
    require: str | Sequence[str],
    fix: Mapping[str, Any] | None,
    maximize: str | None = None,
    factors: Any = None,
    factor: str | None = None,
    densities: Any = None,
    volume: float | None = None,
    distance: float = CLOSE,
    margin: bool = True,
) -> Problem:
    """The arguments are those of `refimpl.design`."""
    texts = requirements(require)
    if not isinstance(fix, Mapping | None):
        raise ValueError(f"fix must be a dictionary such as {{'age': 28}}, not {fix!r}")
    if (minimize is None) == (maximize is None):
        raise ValueError("give one of --minimize and --maximize")
    problem = Problem(predictor, as_flag(margin, "margin"))
    inputs = [v.name for v in problem.inputs]
    if maximize is not None:
        problem.goal = _goal(problem, str(maximize), 1)
    elif factors is not None or _names_a_target(minimize, predictor):
        problem.goal = _goal(problem, str(minimize), -1)
    else:
        factors = minimize

    totals, priced = {}, {}
    if factors is not None:
        total = read_amounts(factors, inputs, "factor", factor)
        totals, priced = read_totals(factors, inputs) | {TOTAL: total}, _amounts(problem, total, "factors")
        problem.factors[list(priced)] = list(priced.values())
        if not problem.factors.any():
            raise ValueError("every factor is 0, so every mix has the same total")
    elif TOTAL not in inputs and any(re.search(rf"\b{TOTAL} *[<>=≤≥]", text) for text in texts):
        raise ValueError("a limit on the total needs each ingredient's factor; give --factors")

    for j, value in _by_input(problem, fix or {}, "fixed values").items():
        problem.fixed[j] = coded(problem.inputs[j], value)
    _require(problem, texts, {name: each for name, each in totals.items() if name not in problem.names})
    if densities is not None:
        _fill(problem, read_amounts(densities, inputs, "density"), 1.0 if volume is None else volume)
    elif volume is not None:
        raise ValueError("--volume needs --densities")
    add_rules(problem, set(priced), as_number(distance, "distance", 0.01, 100))
    return problem


def requirements(require: Any) -> list[str]:
    texts = [require] if isinstance(require, str) else require
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise ValueError(f"require must be a text such as 'strength>=50', or a list of them, not {require!r}")
    return list(texts)


def _names_a_target(given: Any, predictor: Predictor) -> bool:
    """A file comes first. A word without a suffix is a target, perhaps misspelt."""
    if not isinstance(given, str) or os.path.exists(given):
        return False
    return "." not in given or count_known([given], [v.name for v in predictor.targets]) > 0


def _goal(problem: Problem, target: str, sense: int) -> Limit:
    names = problem.names[len(problem.inputs) :]
    if not count_known([target], names):
        raise ValueError(f"{target!r} is no target of this model, which predicts {quoted(names)}")
    k = find_column(target, names)
    return Limit.on(len(problem.inputs) + k, names[k], sense, 0)


def _require(problem: Problem, texts: list[str], totals: Mapping[str, Amounts]) -> None:
    """A requirement may name any of the `totals`, each a sum of factor times amount."""
    targets = problem.predictor.targets
    in_per_cent = [j for j, v in enumerate((*problem.inputs, *targets)) if v.role and v.unit == "%"]
    parsed = [limit for text in texts for limit in parse_limits(text, [*problem.names, *totals], in_per_cent)]
    if len(parsed) > MAX_LIMITS:
        raise ValueError(f"there are {len(parsed)} requirements; the limit is {MAX_LIMITS}")
    problem.asked = [_with_totals(problem, limit, list(totals.values())) for limit in parsed]
    for limit in problem.asked:
        if problem.is_on_target(limit):
            if not limit.plain:
                raise ValueError(f"in {limit}, a target must stand alone and be compared with a number")
            if not limit.sense:
                raise ValueError(f"no model can promise {limit}; give a target a lower or an upper limit")
        elif labels := [problem.names[j] for j in limit.columns if problem.inputs[j].categories]:
            raise ValueError(f"{labels[0]!r} holds categories; choose one with --fix")
        elif limit.plain:
            _narrow_bounds(problem, limit)
            continue
        problem.limits.append(limit)
    problem.fixed |= {j: problem.low[j] for j in problem.free if problem.low[j] == problem.high[j]}
    if not problem.goal and not any(map(problem.is_on_target, problem.asked)):
        example = f"{targets[0].name}>={np.nanmedian(problem.predictor.tested_targets[:, 0]):.2g}"
        raise ValueError(f'give a requirement on a target, such as --require "{example}"')


def _narrow_bounds(problem: Problem, limit: Limit) -> None:
    (j,) = limit.columns
    low, high = (problem.fixed[j],) * 2 if j in problem.fixed else (problem.low[j], problem.high[j])
    nearest = np.clip(limit.level, low, high)
    if not limit.holds(np.full((1, j + 1), nearest))[0]:
        raise ValueError(
            f"{limit} cannot be met: the tested range, fixed values and other bounds leave "
            f"{problem.names[j]!r} from {low:g} to {high:g}"
        )
    problem.low[j] = nearest if limit.sense >= 0 else low
    problem.high[j] = nearest if limit.sense <= 0 else high


def _with_totals(problem: Problem, limit: Limit, totals: Sequence[Amounts]) -> Limit:
    """A limit that reads totals from the columns after the targets, as one that adds them up itself."""
    n = len(problem.names)
    if max(limit.columns) < n:
        return limit
    F = np.zeros((len(problem.inputs), len(totals)))
    for k in [j - n for j in limit.columns if j >= n]:
        for j, factor in _amounts(problem, totals[k], "factors").items():
            F[j, k] = factor
    if not len(counted := np.flatnonzero(F.any(axis=1))):
        raise ValueError(f"in {limit}, every factor is 0")

    def value(V: Array) -> Array:
        return limit.value(np.hstack([V[:, :n], V[:, counted] @ F[counted]]))

    columns = frozenset(j for j in limit.columns if j < n) | set(counted.tolist())
    return Limit(limit.name, limit.sense, limit.level, value, columns)


def _fill(problem: Problem, densities: Amounts, volume: float) -> None:
    """The volume balance: Σ amount / density = volume."""
    given, volume = _amounts(problem, densities, "densities"), as_number(volume, "volume", low=0)
    if bad := [problem.names[j] for j, density in given.items() if density <= 0]:
        raise ValueError(f"a density must be positive, unlike that of {quoted(bad)}")
    columns, specific = list(given), 1 / np.array(list(given.values()))
    usual = float(np.median(np.nan_to_num(problem.tested[:, columns]) @ specific))
    said = f"tested mixes fill {usual:.4g} by these densities"
    if without := [problem.names[j] for j in problem.free_numbers if j not in given]:
        said += f", with none for {quoted(without)}"
    if abs(usual - volume) > VOLUME_MISMATCH * volume:
        raise ValueError(
            f"{said}, and not {volume:g}; give every ingredient a density in the table's unit of mass for each m³, "
            "or give --volume"
        )
    problem.notes.append(f"The {said}; the design fills {volume:g}.")
    problem.volume = Limit("volume", 0, volume, lambda V: V[:, columns] @ specific, frozenset(columns))
    problem.limits.append(problem.volume)


def _amounts(problem: Problem, given: Amounts, what: str) -> dict[int, float]:
    amounts = _by_input(problem, given, what)
    for j, amount in amounts.items():
        if problem.inputs[j].categories:
            raise ValueError(f"in the {what}: {problem.names[j]!r} holds categories, not amounts")
        as_number(amount, f"in the {what}, {problem.names[j]!r}", -MAX_MAGNITUDE, MAX_MAGNITUDE)
    return amounts


def _by_input(problem: Problem, given: Mapping[str, Any], what: str) -> dict[int, Any]:
    found = {}
    for name, value in given.items():
        try:
            j = find_column(str(name), problem.names)
        except ValueError as error:
            derived = ". It follows from the recipe: name the ingredients" * (meaning(str(name)).role == "derived")
            raise ValueError(f"in the {what}: {str(error).replace('there is', 'the model has', 1)}{derived}") from None
        if j in found or j >= len(problem.inputs):
            fault = "appears twice" if j in found else "is a target, not an input"
            raise ValueError(f"in the {what}: {problem.names[j]!r} {fault}")
        found[j] = value
    return found
