"""The protocol of the strength-development paper, on its own 11 mixes and on a larger table."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from refimpl.concrete.strength import binder_shares
from refimpl.concrete.strength_fit import Curve, StrengthFit, fit_simple, fit_strength, held_out
from refimpl.concrete.strength_forecast import LEAST_MIXES, MODELS
from refimpl.concrete.strength_table import read_trials
from refimpl.concrete.strength_trials import Trials
from refimpl.data import FOLDER
from refimpl.estimators.network import Network
from refimpl.evaluation.groups import same_recipes
from refimpl.metrics import mape
from refimpl.numerics.checks import EPS, Array, Indices
from refimpl.numerics.groups import number_rows
from refimpl.studies.mixes import refuse_long
from refimpl.studies.study import Request, Study
from refimpl.tables.read import read_table
from refimpl.tables.table import Table

PAPER, EARLY, NETWORK = "paper's model", "paper's model, given the earliest strength", "network"
YEH, TWO_PARAMETER, NO_WATER = "Yeh's equation", "two-parameter model", "paper's model without w/b"
SIZES = (2, 3, 4, 5, 6, 8, 10, 20, 40, 80)  # training groups
REPEATS, QUICK_REPEATS = 50, 3
TESTS_AT_FULL_REPEATS = 300  # a larger table gets half the repeats


@dataclass(frozen=True, eq=False)
class Analysis:
    """The protocol on one table."""

    trials: Trials
    fit: StrengthFit  # the paper's model on all the tests
    folds: tuple[tuple[Indices, StrengthFit], ...]  # each split's training tests, and the fit to them
    held_out: dict[str, Array]  # by model: each test as predicted without its mix
    sizes: tuple[int, ...]
    learning: dict[str, Array]  # by model, sizes by repeats: the MAPE on all unused mixes
    standard_errors: Array  # of the live parameters, linearised, with no regard to bounds
    singular_values: Array  # of the Jacobian
    wide: StrengthFit  # with the signs left free


@dataclass(frozen=True, eq=False, repr=False)
class StrengthStudy(Study):
    paper: Analysis | None  # None for the user's own table
    other: Analysis  # concrete.csv's mixes that were tested at several ages, or the user's


def paper_trials() -> Trials:
    """The paper's Tables 1 and 2. Mix k is its group k + 1."""
    trials = read_trials(read_table(FOLDER / "green_concrete.csv"))
    return replace(trials, mix=trials.rows)


def run(table: Any = None, **options: Any) -> StrengthStudy:
    """The options are those of `Request`.

    `target` names the strengths, `inputs` the columns to find binders, water and age in, and `group` the mixes.
    """
    request, stand_in = Request(**options), table is None
    other = _trials(read_table(FOLDER / "concrete.csv" if stand_in else table), request)
    paper = analyse(paper_trials(), request) if stand_in else None
    return StrengthStudy(stand_in, request.quick, paper, analyse(other, request))


def analyse(trials: Trials, request: Request) -> Analysis:
    """Where w/b varies, every model has a term for it, and the paper's is also scored as it stands, without one."""
    models: dict[str, Callable[[Trials], Curve]] = {PAPER: MODELS["paper"], TWO_PARAMETER: fit_simple}
    seed = request.seed
    repeats = QUICK_REPEATS if request.quick else REPEATS // (1 + (len(trials) > TESTS_AT_FULL_REPEATS))
    sizes = tuple(size for size in SIZES if size < trials.mixes)
    request.progress(f"{trials.mixes} mixes: error against the number of training groups")
    learning = {name: _learning_curve(trials, fit, sizes, repeats, seed) for name, fit in models.items()}

    request.progress(f"{trials.mixes} mixes: cross-validation")
    models |= {YEH: lambda part: fit_simple(part, b=0), NETWORK: lambda part: _StrengthNetwork.fit(part, seed)}
    predictions = {name: held_out(trials, fit, seed) for name, fit in models.items()}
    if trials.water_varies:
        predictions[NO_WATER] = held_out(replace(trials, water=None), models[PAPER], seed)
    predictions[EARLY] = held_out(trials, models[PAPER], seed, early=True)

    request.progress(f"{trials.mixes} mixes: the fitting analysis")
    folds = tuple((training, fit_strength(trials.take(training))) for training, _ in trials.splits(seed))
    fit, wide = fit_strength(trials), fit_strength(trials, "wide")
    return Analysis(trials, fit, folds, predictions, sizes, learning, *_determination(fit), wide)


def _trials(table: Table, request: Request) -> Trials:
    """The mixes that were tested at two ages or more."""
    target, group, columns = request.target or (), request.group, list(table.columns)
    if request.roles or request.source:
        raise ValueError("this study finds its columns by their names and holds out mixes: no --roles or --source")
    if request.inputs:
        if not target:
            raise ValueError("with --inputs, name the strengths with --target as well")
        strengths = [name if name in table else name.rpartition("=")[0] or name for name in target]
        columns = list(dict.fromkeys(table[name] for name in [*request.inputs, *strengths]))
    excluded = [table[name] for name in request.exclude or ()]
    kept = replace(table, columns=tuple(column for column in columns if column not in excluded))
    try:
        trials = read_trials(kept, strength=target, blank_is_zero=request.blank_is_zero)
    except ValueError as error:
        advice = "here --target stands for --strength, and --inputs picks the other columns, which go by their names"
        lacking = re.search(r"--(?!missing|blank-is-zero|fill-down)\w", str(error))  # an option of `refimpl strength`
        raise ValueError(f"{error} ({advice})" if lacking else str(error)) from None
    refuse_long(len(np.unique(trials.rows)))
    if not np.ptp(trials.strength):
        raise ValueError(f"the strength is constant ({trials.strength[0]:g} in every test): nothing to predict")
    if group == "none":
        raise ValueError("this study holds out whole mixes, so --group cannot be none")
    if group:
        labels = np.array(table[group].labels)
        named_above = np.maximum.accumulate(np.arange(len(labels)) * (labels != ""))  # as in merged cells
        trials = replace(trials, mix=np.unique(labels[named_above][trials.rows], return_inverse=True)[1])
    elif trials.mixes > 50:  # so many come from several sources, which round one recipe differently
        recipes = np.column_stack([trials.q, trials.water_term()[0]])
        trials = replace(trials, mix=same_recipes(recipes))
    pairs = np.unique(number_rows(np.column_stack([trials.mix, trials.age])), return_index=True)[1]
    trials = trials.take(np.bincount(trials.mix[pairs])[trials.mix] > 1)
    if trials.mixes < LEAST_MIXES:
        raise ValueError(f"the study needs {LEAST_MIXES} mixes tested at two ages or more; there are {trials.mixes}")
    return trials


def _learning_curve(trials: Trials, fit: Callable[[Trials], Curve], sizes: Sequence[int], n: int, seed: int) -> Array:
    """The paper's Section 4.1, over n random choices of the training groups. It leaves out the earliest age too."""

    @cache  # of few mixes, the same choice is often drawn again
    def error(mixes: frozenset[int]) -> float:
        used = np.isin(trials.mix, list(mixes))
        test = trials.take(~used & ~trials.earliest)
        return mape(test.strength, fit(trials.take(used)).predict(test.q, test.age, test.water))

    rng, mixes = np.random.default_rng(seed), np.unique(trials.mix)
    return np.array([[error(frozenset(rng.choice(mixes, size, replace=False))) for _ in range(n)] for size in sizes])


def _determination(fit: StrengthFit) -> tuple[Array, Array]:
    """Standard errors from s² (JᵀJ)⁻¹, and J's singular values. What J does not see at all gets a vast error."""
    tests, parameters = fit.jacobian.shape
    _, s, Vt = np.linalg.svd(fit.jacobian, full_matrices=False)
    if tests <= parameters:
        return np.full(parameters, np.inf), s
    return np.sqrt(fit.sse / (tests - parameters) * np.sum((Vt.T / np.maximum(s, EPS * s[0])) ** 2, axis=1)), s


@dataclass(frozen=True, eq=False)
class _StrengthNetwork:
    """The paper does not describe its network. Ours has 4 tanh units and Bayesian regularisation."""

    network: Network
    uses_water: bool

    @classmethod
    def fit(cls, trials: Trials, seed: int) -> "_StrengthNetwork":
        X = _inputs(trials.q, trials.age, trials.water if trials.water_varies else None)
        network = Network(hidden=4, trainer="bayes", max_epochs=100, random_state=seed)
        return cls(network.fit(X, trials.strength), trials.water_varies)

    def predict(self, binders: ArrayLike, age: ArrayLike, water: ArrayLike | None = None) -> Array:
        return self.network.predict(_inputs(binders, age, water if self.uses_water else None))


def _inputs(binders: ArrayLike, age: ArrayLike, water: ArrayLike | None) -> Array:
    return np.column_stack([binder_shares(binders), np.log(age), *([] if water is None else [water])])
