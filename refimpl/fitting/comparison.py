"""The main job on a prepared table: compare models on unseen groups, choose one, refit it, and study its errors.

Each fit is a task of its own that depends on nothing but its arguments, so the tasks may run anywhere, in any order.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from refimpl.estimators.base import Regressor
from refimpl.evaluation.cross_validation import HeldOut, choose_model
from refimpl.evaluation.sensitivity import affordable_rows, shuffled_errors
from refimpl.evaluation.splits import Split, group_splits
from refimpl.fitting.dataset import Dataset
from refimpl.fitting.learners import BASELINE, FAVOURITE, LEARNERS, Mean, named_learners
from refimpl.fitting.new_rows import Measured, seen_before
from refimpl.fitting.predictor import Predictor
from refimpl.fitting.trial import Trial, try_learner
from refimpl.fitting.uncertainty import BySource, with_intervals
from refimpl.fitting.workers import Run
from refimpl.numerics.checks import Array, Indices, Mask, as_count

FOLDS = 5
LARGE = 20_000  # rows. From here on one fold's test rows are ample, and the other folds are not run
MAX_REPEATS = 100
MAX_SPLIT_ROWS = 100_000_000  # each split lists every row: 800 MB
SHUFFLES = 10  # of each input, where the test rows are too few for one to be steady


@dataclass(frozen=True, eq=False)
class OutsideTest:
    """Each model, refitted on all rows, beside a table that took no part in the fits or the choice."""

    measured: Measured
    seen: Mask  # the test rows whose mix is among the fitted rows too
    trained: dict[str, HeldOut]  # each model's predictions for the rows that it was fitted to
    tested: dict[str, HeldOut]


@dataclass(frozen=True, eq=False)
class Comparison:
    data: Dataset
    splits: list[Split]
    protocol: str  # the splits, in words
    held_out: dict[str, HeldOut]  # for each model that could be fitted
    failed: dict[str, str]  # model: reason
    predictor: Predictor  # the chosen model, refitted on all rows
    importance: Array  # the rise in its RMSE on unseen groups when an input is shuffled, as inputs by targets
    by_source: tuple[BySource, ...] = ()  # for each target, if there are sources
    test: OutsideTest | None = None
    baselines: tuple[str, ...] = ()  # other libraries' models, which are scored and cannot be chosen

    @property
    def chosen(self) -> str:
        return self.predictor.learner

    @property
    def scores(self) -> dict[str, Any]:
        """What scores.json holds. A score that is undefined is None."""
        data, test = self.data, self.test
        sources = list(zip(data.targets, self.by_source, strict=False))
        return {
            "rows_used": len(data.X),
            "groups": data.group_count,
            "mixes": int(data.mixes.max()) + 1,
            "sources": None if data.sources is None else len(data.source_names),
            "roles": {name: each.role for name, each in data.roles.items()},
            "chosen": self.chosen,
            "models": {name: self._by_target(held_out) for name, held_out in self.held_out.items()},
            "known_source": {v.name: _plain(each.known.scores()) for v, each in sources} or None,
            "between_sources": _plain({v.name: each.between for v, each in sources}) or None,
            "training": test and {name: self._by_target(each) for name, each in test.trained.items()},
            "test": test and {name: self._by_target(each) for name, each in test.tested.items()},
            "test_rows_of_fitted_mixes": test and test.measured.rows[test.seen].tolist(),
            "models_left_out": self.failed,
            "protocol": self.protocol,
            "inputs": [v.name for v in data.inputs],
            "targets": [v.name for v in data.targets],
            "columns_left_out": data.left_out,
            "notes": [*data.reading, data.grouping, *data.notes],
        }

    def _by_target(self, held_out: HeldOut) -> dict[str, Any]:
        return {target.name: _plain(held_out.scores(k)) for k, target in enumerate(self.data.targets)}


def _plain(scores: dict[str, float]) -> dict[str, float | None]:
    return {key: value if np.isfinite(value) else None for key, value in scores.items()}


def compare(
    data: Dataset,
    models: Any,
    folds: int | None,
    repeats: int | None,
    seed: int,
    run: Run,
    test: Measured | None = None,
) -> Comparison:
    """A model that cannot be fitted is left out of the default comparison, and is an error if it was named."""
    asked = named_learners(list(LEARNERS) if models is None else models, seed, len(data.inputs))
    learners = {BASELINE: Mean(), **asked}
    ours = [name for name, estimator in asked.items() if isinstance(estimator, Regressor)]
    baselines = tuple(name for name in asked if name not in ours)
    splits, protocol = _plan(data, folds, repeats, seed)

    # The refit on all rows is one more split. That of the likely winner starts with the rest, to keep all cores busy.
    all_rows = np.arange(len(data.X))
    refit = all_rows, all_rows if test else all_rows[:1]
    likely = FAVOURITE if FAVOURITE in ours else ours[-1]
    plans = {name: [*splits, refit] if test or name == likely else splits for name in learners}
    trials, failed = _try_all(learners, data, plans, run)
    if failed and (models is not None or BASELINE in failed):
        raise ValueError("; ".join(f"{name} cannot be fitted to this table: {why}" for name, why in failed.items()))

    held_out = {
        name: HeldOut.collect(data.Y, splits, [trial.predicted for trial in own[: len(splits)]])
        for name, own in trials.items()
    }
    chosen = choose_model({name: held_out[name] for name in ours if name in held_out}, data.groups, FAVOURITE)
    final = trials[chosen][-1] if test or chosen == likely else try_learner(learners[chosen], data, refit)
    if isinstance(final, str):
        raise ValueError(f"{chosen} won the comparison but cannot be fitted to all rows: {final}")

    importance = _importance(data, splits, trials[chosen], seed, run)
    predictor, by_source = with_intervals(chosen, final.model, data, splits, held_out[chosen], seed, run)
    outside = None
    if test:
        trained = {name: HeldOut.collect(data.Y, [refit], [own[-1].predicted]) for name, own in trials.items()}
        tested = {name: test.scored(own[-1].model.predict(test.X)) for name, own in trials.items()}
        outside = OutsideTest(test, seen_before(data.inputs, data.X, test.X), trained, tested)
    return Comparison(data, splits, protocol, held_out, failed, predictor, importance, by_source, outside, baselines)


def _plan(data: Dataset, folds: int | None, repeats: int | None, seed: int) -> tuple[list[Split], str]:
    """By default, more repeats where they are cheap and the scores are noisy: on small tables."""
    n = len(data.X)
    one_fold = n > LARGE and folds is None and repeats is None
    folds = min(FOLDS, data.group_count) if folds is None else as_count(folds, "folds", least=2)
    repeats = (3 if n <= 500 else 2 if n <= 1500 else 1) if repeats is None else as_count(repeats, "repeats")
    if repeats > MAX_REPEATS:
        raise ValueError(f"repeats must be at most {MAX_REPEATS}, not {repeats}")
    if folds * repeats * n > MAX_SPLIT_ROWS:
        raise ValueError(f"folds times repeats must be at most {MAX_SPLIT_ROWS // n:,} for {n:,} rows")
    splits = group_splits(data.groups, folds, repeats, seed)
    for target, y in zip(data.targets, data.Y.T, strict=True):
        if any(np.isnan(y[train]).all() for train, _ in splits):
            raise ValueError(f"{target.name!r} was measured in too few groups to be split with the other targets")
    if one_fold and (~np.isnan(data.Y[splits[0][1]])).sum(axis=0).min() >= LARGE / (2 * FOLDS):
        return splits[:1], f"one split, with {len(splits[0][1])} test rows"
    return splits, f"{folds}-fold cross-validation" + (f", repeated {repeats} times" if repeats > 1 else "")


def _try_all(
    learners: dict[str, Any], data: Dataset, plans: dict[str, list[Split]], run: Run
) -> tuple[dict[str, list[Trial]], dict[str, str]]:
    """Each learner's trials on the splits of its plan; and for each that fails on any, the reason."""
    names = list(reversed(learners))  # the slowest is last among the defaults, and should start first
    outcomes = iter(run([partial(try_learner, learners[name], data, split) for name in names for split in plans[name]]))
    trials = {name: [next(outcomes) for _ in plans[name]] for name in names}
    failed = {name: outcome for name in names for outcome in trials[name] if isinstance(outcome, str)}
    return {name: trials[name] for name in learners if name not in failed}, failed


def _importance(data: Dataset, splits: Sequence[Split], trials: Sequence[Trial], seed: int, run: Run) -> Array:
    """Permutation importance, from the test rows of the first few splits."""
    tested = list(zip(splits[:FOLDS], trials, strict=False))
    wanted = affordable_rows(len(data.inputs)) // len(tested)  # from each fold
    rng, tasks = np.random.default_rng(seed), []
    for (_, test), trial in tested:
        rows = rng.permutation(test)[:wanted]
        tasks.append(partial(_shuffled, trial.model, data, rows, min(SHUFFLES, wanted // len(rows)), seed))
    shuffled, plain, count = (sum(parts) for parts in zip(*run(tasks), strict=True))
    return (np.sqrt(shuffled) - np.sqrt(plain)) / np.sqrt(np.maximum(count, 1))


def _shuffled(model: Any, data: Dataset, rows: Indices, shuffles: int, seed: int) -> tuple[Array, Array, Array]:
    """Sums of squared errors with each input shuffled and with none, and how many errors they hold."""
    X, Y = data.X[rows], data.Y[rows]
    plain = np.nansum((model.predict(X) - Y) ** 2, axis=0)
    return shuffled_errors(model.predict, X, Y, shuffles, seed, pool=data.X), plain, (~np.isnan(Y)).sum(axis=0)
