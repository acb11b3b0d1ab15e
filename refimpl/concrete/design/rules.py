"""What a design must keep to besides the user's limits: the inputs' roles, their ties, and the tested mixes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from refimpl.concrete.design.limits import Limit
from refimpl.concrete.design.problem import Problem, shown
from refimpl.concrete.design.ties import find_ties, formula_of
from refimpl.evaluation.domain import SAMPLED_ANCHORS
from refimpl.fitting.predictor import Predictor
from refimpl.numerics.checks import quoted
from refimpl.tables.read import read_table
from refimpl.tables.roles import UNSETTLED, propose_roles
from refimpl.tables.units import convert, measures

CLOSE = 0.5  # how far a design may be from a tested mix by default, where 1 is far
STANDARD_AGE = 28.0  # days
USUAL = (0.1, 0.9)  # the quantiles of the tested mixes between which a tie is kept
EXACT = 1e-6  # a tie whose band is narrower than this many standard deviations of its input is an equality
SIMILAR = 0.2  # only rows tested within this share of a fixed age are neighbours
FEW = 10  # neighbours, below which a note says so


def add_rules(problem: Problem, priced: set[int], distance: float) -> None:
    """Only ingredients are chosen. A condition is held unless the user names it, and a derived column follows them."""
    roles = _roles(problem.predictor)
    recipe = [j for j, role in enumerate(roles) if role == "ingredient" and not problem.inputs[j].categories]
    named = priced.union(*(limit.columns for limit in (*problem.asked, *problem.limits)))
    for j, role in enumerate(roles):
        if role in ("condition", "age"):
            if j not in problem.fixed and j not in named:
                _hold(problem, j, role == "age")
            if j in problem.fixed and not problem.inputs[j].categories:
                _keep_neighbours(problem, j)
        elif role == "derived":
            _derive(problem, j, recipe)
        elif role != "ingredient" and j not in problem.fixed:
            raise ValueError(
                f"{problem.names[j]!r} is an input of this model, but a {role}, which no recipe can choose. Give its "
                f'value with --fix "{problem.names[j]}=VALUE", or fit again with --exclude'
            )
    _note_free_inputs(problem, roles)
    _settle_fixed_values(problem)
    problem.anchors = np.random.default_rng(0).permutation(problem.tested[problem.neighbours])[:SAMPLED_ANCHORS]
    problem.domain = replace(problem.domain, anchors=np.unique(problem.whitened(problem.anchors), axis=0))
    problem.limits += _ties(problem, [j for j in recipe if not np.isnan(problem.fixed.get(j, 0))])
    problem.limits.append(Limit.on(len(problem.names), "distance to a tested mix", -1, distance))


def _roles(model: Predictor) -> list[str]:
    """Each input's role, with "age" for that condition. A model of version 1 has none, so they are proposed now."""
    variables, values = (*model.inputs, *model.targets), np.hstack([model.tested_inputs, model.tested_targets])
    columns = zip(variables, values.T, strict=True)
    table = read_table({v.name: [shown(v, value) for value in x] if v.categories else x for v, x in columns})
    proposals, roles = propose_roles(table, table.columns[len(model.inputs) :]), []
    for v, proposed in zip(model.inputs, proposals.values(), strict=False):
        role = v.role or proposed.role.replace(UNSETTLED, "condition")
        roles.append("age" if role == "condition" and proposed.quantity == "age" else role)
    return roles


def _hold(problem: Problem, j: int, is_age: bool) -> None:
    """At the standard age, or else at the value that is commonest among the most relevant rows."""
    variable, x = problem.inputs[j], problem.tested[:, j]
    known, complete = ~np.isnan(x), ~np.isnan(problem.tested[:, problem.free]).any(axis=1)
    alike = known & problem.has_fixed_values()
    rows = next(rows for rows in (alike & complete, alike, known) if rows.any())
    levels, counts = np.unique(x[rows], return_counts=True)
    days = convert(levels, variable.unit, "days") if measures(variable.unit) == "time" else levels
    standard = (days == STANDARD_AGE) & (is_age and not variable.categories)
    problem.fixed[j] = levels[(standard if standard.any() else counts).argmax()]
    value = shown(variable, problem.fixed[j])
    problem.notes.append(
        f"{variable.name!r} is a test condition and has no factor, so it is held at "
        f"{repr(value) if isinstance(value, str) else f'{value:g}'}. Fix it to choose another."
    )


def _keep_neighbours(problem: Problem, j: int) -> None:
    """Those tested near the fixed value or, failing that, nearest to it. To Mahalanobis, 1 day is as good as 7."""
    value = problem.fixed[j]
    gaps = np.abs(problem.tested[problem.neighbours, j] - value)
    if np.isnan(gaps).all():
        return
    problem.neighbours = problem.neighbours[gaps <= np.nanmin(gaps) + SIMILAR * abs(value)]
    if len(problem.neighbours) < FEW:
        problem.notes.append(
            f"Only {len(problem.neighbours)} rows were tested with {problem.names[j]!r} near {value:g}, and "
            "the design stays close to those."
        )


def _derive(problem: Problem, j: int, recipe: list[int]) -> None:
    name = problem.names[j]
    excess = None if problem.inputs[j].categories else formula_of(problem.tested, j, recipe)
    if excess:
        problem.limits.append(Limit(f"{name} over what the recipe gives", 0, 0, excess, frozenset([j, *recipe])))
    elif j not in problem.fixed or problem.factors[j]:
        raise ValueError(
            f"{name!r} is derived from the recipe, but the ingredients do not give its tested values, so a design "
            "cannot follow it. Fit again with --exclude, and give each ingredient's own factor"
        )


def _note_free_inputs(problem: Problem, roles: list[str]) -> None:
    unpriced = [problem.names[j] for j in problem.free if not problem.factors[j] and roles[j] != "derived"]
    if unpriced and problem.factors.any():
        problem.notes.append(f"Chosen at no cost, for lack of a factor: {quoted(unpriced)}. Fix any that is not free.")
    if gappy := [problem.names[j] for j in problem.free if problem.inputs[j].gaps]:
        problem.notes.append(
            f"Some tested rows are blank in {quoted(gappy)}. The design gives each a number, and keeps away from "
            "such rows where the model tells them apart; --fix NAME= leaves one blank. If a blank means none, "
            "fit again with --blank-is-zero."
        )


def _settle_fixed_values(problem: Problem) -> None:
    """Check the limits that the fixed values alone decide, and drop them."""
    needed = set(np.flatnonzero(problem.factors).tolist()).union(*(limit.columns for limit in problem.limits))
    if blank := [problem.names[j] for j, value in problem.fixed.items() if np.isnan(value) and j in needed]:
        raise ValueError(f"{quoted(blank)} cannot be blank and also have a factor, a density or a requirement")
    if not problem.free_numbers:
        raise ValueError("every input that is a number is fixed or held, so there is nothing to design")
    held = set(range(len(problem.inputs))) - set(problem.free_numbers)
    for limit in [limit for limit in problem.limits if limit.columns <= held]:
        if not limit.holds(problem.base_mix()[None])[0]:
            raise ValueError(f"the fixed values contradict {limit}")
        problem.limits.remove(limit)


def _ties(problem: Problem, amounts: list[int]) -> Iterator[Limit]:
    """A tie may use its whole tested range where densities or fixed values have the say."""
    ties = list(find_ties(problem.tested, sorted(amounts, key=lambda j: (problem.factors[j] != 0, -j))))
    filled = problem.volume in problem.limits
    if not filled and not any(tie.kind == "balance" for tie in ties):
        problem.notes.append("The tested inputs add up to no fixed total. To hold the volume, give densities.")
    for tie in ties:
        if free := len(set(tie.columns) - set(problem.fixed)):
            low, high = np.quantile(tie.tested, (0, 1) if filled or 2 * free < len(tie.columns) else USUAL)
            first, *others = (problem.names[j] for j in tie.columns)
            rest = ", ".join(others)
            name = f"{first} over its {tie.kind} with {rest if len(rest) < 40 else 'the rest'}"
            exact = high - low < EXACT * np.nanstd(problem.tested[:, tie.columns[0]])
            for sense, level in [(0, (low + high) / 2)] if exact else [(1, low), (-1, high)]:
                yield Limit(name, sense, float(level), tie.excess, frozenset(tie.columns))
