"""The few things that a column's values can say about its role. The thresholds are ours, by judgement."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from refimpl.metrics import p_value_of_r, pearson_r
from refimpl.numerics.checks import Array, Indices, Mask
from refimpl.numerics.groups import spreads
from refimpl.tables.cells import DATE
from refimpl.tables.repeats import FEW_LEVELS, as_recipes, factorial, repeated
from refimpl.tables.table import Column
from refimpl.tables.units import TEST_AGES, measures
from refimpl.tables.vocabulary import meaning

SCATTER = 0.05  # of its value: how far a size or a mass differs between specimens that should be alike
COPY = 0.9  # Pearson's r of a strength with that at another age; one ingredient among several rarely reaches it
EXPLAINED = 0.95  # R² from which a derived column says nothing new
YEARS = (1950, 2040)
FALSE_ALARM = 0.01  # the chance that any of a table's unrelated columns is taken to bear on a target
SAME_RATIO = 0.02  # how far rounding spreads the ratios of two columns
_CITATION = re.compile(r"\bet\.? al\b|[^\W\d]{3}.{0,3}\b(19|20)\d\d\b|^\[\d+\]$|^10\.\d{4}/", re.IGNORECASE)
_SHAPE = re.compile(r"\d\s*[x×*]\s*\d|^(?!\D+\d\d?$).*(cub[eo]|[cz][yi]lind|prism|würfel|立方|[圆棱]柱)", re.I)

Verdict = tuple[str, ...]  # a role, or "?"; the reason; and perhaps the quantity


def by_itself(column: Column, concrete: bool) -> Verdict | None:
    """What the values show of a column whose header says nothing."""
    x = column.numbers[~np.isnan(column.numbers)]
    if column.kind == "number":
        nameless = re.fullmatch(r"column \d+|\W*", column.name)  # in another field, x = 1, 2, 3... may be the cause
        if (concrete or nameless) and _is_numbering(x) and len(np.unique(x)) == len(x):
            return "label", "it counts the rows"
        if _are_test_ages(x):
            return "condition", "it holds usual test ages", "age"
        if concrete and is_whole(column) and YEARS[0] <= x.min() < x.max() <= YEARS[1]:
            return "source", "it holds years", "origin"
    elif concrete and _mostly(column, _is_citation):
        return "source", "it holds citations", "source"
    elif column.kind == "text":
        return "label", "it is free text"
    elif concrete and (holds_shapes(column) or _mostly(column, lambda cell: meaning(cell).role == "condition")):
        return "condition", "it holds shapes or ways of curing"
    elif concrete and holds_materials(column):
        return "ingredient", "it holds the names of materials"
    return None


def beside_recipes(column: Column, recipes: Indices | None, targets: Sequence[Column]) -> Verdict | None:
    """The same from how it varies within and between the recipes of concrete."""
    x, planned, length = codes(column), has_few_levels(column), measures(column.unit) == "length"
    if recipes is not None and varies_within(column, recipes):
        within = np.median(spreads(x, recipes)[recipes])
        if column.kind == "number" and not planned and within < SCATTER * abs(np.median(x)):
            return "result", "it differs a little between the specimens of a mix"
        if is_dosage(column):
            return "ingredient", "it is often zero or blank, as a dosage is"
        if not (length and planned):
            return "?", "it differs between rows that have the same known ingredients"
    if length:
        return ("condition", "it holds a few sizes") if planned else ("?", "it holds lengths, such as slumps or sizes")
    if recipes is not None and not planned:
        count = len(np.unique(x))
        if count > 0.8 * recipes.max() and (column.kind != "number" or _is_numbering(x)):
            return "label", "it names or numbers the mixes", "mix name"
        if is_whole(column) and count == 1 + np.count_nonzero(np.diff(x)) <= recipes.max() / 1.5:
            return "?", "it marks blocks of rows, as a source does"
    if recipes is None and not planned and is_measured(column):
        return "?", "it scatters about one value, as a specimen's mass does"
    if copied := [target.name for target in targets if copies(column, target) and not (column.numbers == 0).any()]:
        return "?", f"it follows {copied[0]!r} as closely as another test result would"
    return None


def in_doubt(
    columns: Sequence[Column], known: Sequence[Column], recipes: Indices, targets: Sequence[Column]
) -> dict[Column, Verdict]:
    """An amount and a result that was measured once for each mix look alike. Which it is matters if it is of use."""
    amounts = [each for each in known if each.kind == "number"]
    suspects = [each for each in columns if each.kind == "number" and not has_few_levels(each) and not is_dosage(each)]
    return {
        column: ("?", f"it tells of {target.name!r}, as either an ingredient or another test result would")
        for column, target in product(suspects, targets)
        if p_unrelated(column, target, amounts, recipes) * len(suspects) * len(targets) < FALSE_ALARM  # Bonferroni
    }


def recipes_of(ingredients: Sequence[Column]) -> Indices | None:
    return as_recipes(list(map(levels, ingredients)))


def by_repeats(
    columns: Sequence[Column], sure: Sequence[Column], concrete: bool
) -> tuple[Indices | None, dict[Column, Verdict]]:
    """The recipes that the sure ingredients or the repeats show, and a verdict on the columns that are no part of them.

    Such a column is a condition, which is an input but splits no mix. Among tests of concrete, one that was measured
    and not set may be a result.
    """
    X, recipes = list(map(levels, [*columns, *sure])), recipes_of(sure) if concrete else None
    of_specimens = concrete or any(map(is_measured, columns))  # elsewhere a factorial may have a covariate
    if recipes is None and of_specimens and (recipes := factorial(X)) is not None:
        others = [each for each in columns if is_reading(each, recipes) and 2 * levels(each).max() > recipes.max()]
    elif recipes is not None or (recipes := repeated(X)) is not None:
        others = [each for each in columns if varies_within(each, recipes)]
    else:
        return None, {}
    measured = "?", "it was measured and not set, as it differs where the other columns repeat"
    changing = "condition", "it changes while the other columns repeat together"
    return recipes, {column: measured if concrete and is_reading(column, recipes) else changing for column in others}


def varies_within(column: Column, recipes: Indices) -> bool:
    return bool(np.mean(spreads(codes(column), recipes)[recipes] > 0) > 0.5)


def is_reading(column: Column, recipes: Indices) -> bool:
    """Whether it has more values than any plan for one mix could have, or scatters about one."""
    if column.kind != "number" or has_few_levels(column) or is_dosage(column):
        return False
    return is_measured(column) or levels(column).max() >= np.bincount(recipes).max()


def is_dosage(column: Column) -> bool:
    return column.kind == "number" and bool(np.mean(codes(column) == 0) >= 1 / FEW_LEVELS)


def p_unrelated(column: Column, target: Column, ingredients: Sequence[Column], recipes: Indices) -> float:
    """The p-value of the correlation of the mixes' means: twice the lesser of the plain and the partial one's."""
    rows = ~np.isnan(column.numbers + target.numbers)
    mixes = np.unique(recipes[rows], return_inverse=True)[1]
    means = [np.bincount(mixes, codes(each)[rows]) / np.bincount(mixes) for each in (column, target, *ingredients)]
    pair, A = np.column_stack(means[:2]), np.column_stack([np.ones_like(means[0]), *means[2:]])
    least = 1.0
    for known in (A[:, :1], A):
        x, y = (pair - known @ np.linalg.lstsq(known, pair)[0]).T
        if (count := len(x) - known.shape[1] + 1) > 2 and x.any() and y.any():
            least = min(least, float(p_value_of_r(pearson_r(x, y), count)))
    return 2 * least


def is_multiple(column: Column, target: Column) -> bool:
    """Whether it is the target in another unit, or times an area, to within rounding."""
    if not copies(column, target, 1 - SAME_RATIO / 2):
        return False
    both = (abs(column.numbers) > 0) & (abs(target.numbers) > 0)
    low, high = np.percentile(column.numbers[both] / target.numbers[both], [5, 95]) if both.any() else (0, 0)
    return bool(0 < high < (1 + SAME_RATIO) * low)


def levels(column: Column) -> Indices:
    """Each cell's rank among the column's different values."""
    return np.unique(codes(column), return_inverse=True)[1]


def codes(column: Column) -> Array:
    """Numbers that are equal where the cells are. A blank among numbers counts as 0."""
    if column.kind == "number":
        return np.nan_to_num(column.numbers)
    numbering = {label: k for k, label in enumerate(sorted({"", *column.labels}))}
    return np.array([numbering[label] for label in column.labels], dtype=float)


def is_constant(column: Column, rows: Mask | slice = slice(None)) -> bool:
    """One value beside blanks is no constant: a blank may mean none."""
    return len(np.unique((column.numbers if column.kind == "number" else codes(column))[rows])) == 1


def is_whole(column: Column) -> bool:
    return not (column.numbers % 1 > 0).any()


def has_few_levels(column: Column) -> bool:
    return len(np.unique(codes(column))) <= FEW_LEVELS


def is_measured(column: Column) -> bool:
    """Whether the values scatter about one size, as 150.1 and 149.8 do."""
    x = column.numbers
    return column.kind == "number" and bool(0 < np.nanmax(x) - np.nanmin(x) < SCATTER * np.nanmax(x))


def holds_shapes(column: Column) -> bool:
    """`Cube` and `100 x 200`, but not `Cube 1`, `Cube 2`; or sizes such as 100 and 150."""
    if column.kind == "number":
        return has_few_levels(column) and not ((column.numbers < 40) | (column.numbers % 10 > 0)).any()
    return column.kind == "category" and _mostly(column, _SHAPE.search)


def holds_materials(column: Column) -> bool:
    """`OPC`, `Slag` and `Fly ash`: a few kinds, and not names such as `C` or `FA20` that go with one recipe each."""
    kinds = column.kind == "category" and has_few_levels(column)
    return kinds and _mostly(column, lambda cell: re.fullmatch(r"\D\D+", cell) and meaning(cell).role == "ingredient")


def copies(column: Column, target: Column, least: float = COPY) -> bool:
    both = ~np.isnan(column.numbers + target.numbers)
    x, y = column.numbers[both], target.numbers[both]
    return len(np.unique(x)) > FEW_LEVELS and bool(np.ptp(y) > 0) and pearson_r(x, y) >= least


def is_total(column: Column, parts: Sequence[Column]) -> bool:
    """Whether it is the sum of some of the parts, to 1 %."""
    if column.kind != "number" or not (parts := [part for part in parts if part.kind == "number"]):
        return False
    known = ~np.isnan(column.numbers)
    A, total = np.column_stack([codes(part) for part in parts])[known], column.numbers[known]
    counted = np.linalg.lstsq(A, total)[0] > 0.5
    return bool(np.mean(np.abs(A @ counted - total) <= 0.01 * np.abs(total)) > 0.9)


def follows_from(column: Column, ingredients: Sequence[Column]) -> bool:
    """Whether a linear function of the ingredients' amounts leaves almost nothing of it."""
    known = ~np.isnan(column.numbers)
    if column.kind != "number" or is_constant(column):
        return True
    amounts = [codes(each) for each in ingredients if each.kind == "number"]
    A, y = np.column_stack([np.ones(len(known)), *amounts])[known], column.numbers[known]
    return bool(np.var(y - A @ np.linalg.lstsq(A, y)[0]) <= (1 - EXPLAINED) * np.var(y))


def _mostly(column: Column, test: Callable[[str], object]) -> bool:
    """Whether half of the commonest words pass."""
    words = [word for word, _ in Counter(filter(None, column.labels)).most_common(50)]
    return 2 * sum(bool(test(word)) for word in words) >= len(words)


def _is_citation(cell: str) -> bool:
    return bool(_CITATION.search(cell) and not DATE.fullmatch(cell)) or meaning(cell).role == "source"


def _is_numbering(x: Array) -> bool:
    """Whole numbers that mostly follow one another, also after some rows were deleted."""
    x = np.unique(x)
    return len(x) > FEW_LEVELS and not (x % 1).any() and bool(np.mean(np.diff(x) == 1) >= 0.7)


def _are_test_ages(x: Array) -> bool:
    """28 days and other usual ages, each late by two days or a tenth at most. Not a factor such as 26, 28, 30."""
    ages = np.unique(x)
    planned = np.array(TEST_AGES)[np.searchsorted(TEST_AGES, ages, "right") - 1]
    on_time = (ages >= 1).all() and (ages - planned <= np.maximum(2, planned / 10)).all()
    return bool(on_time and ages[-1] >= 2 * ages[0] and np.mean(x == 28) >= 0.1)
