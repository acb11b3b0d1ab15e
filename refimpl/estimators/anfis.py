"""`Anfis`: scale the data, lay out the rules, choose the ridge, and learn under a budget and early stopping.

The five layers and the learning rule are in algorithms/anfis.py.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from refimpl.algorithms.anfis import AnfisStep, Data, Epoch, Penalty, StepSize, gradient_epoch, hybrid_epoch, learn
from refimpl.estimators import partitions
from refimpl.estimators.anfis_kernel import AnySugeno, kernel_epoch
from refimpl.estimators.anfis_ridge import choose_ridge
from refimpl.estimators.base import Regressor, counted_rows
from refimpl.estimators.holdout import holdout
from refimpl.estimators.scaling import standardise
from refimpl.models.fuzzy_system import FuzzySystem
from refimpl.models.fuzzy_words import named, rule_lines
from refimpl.models.maps import Chain, Rescale
from refimpl.models.sugeno import Sugeno
from refimpl.models.sugeno_grid import FactorisedSugeno
from refimpl.numerics.checks import Array, Seed, as_count, as_flag, as_number, as_rng, choose
from refimpl.numerics.elementwise import saveable
from refimpl.numerics.groups import number_labels, repeats
from refimpl.numerics.membership import SHAPES, MembershipFunction, Memberships
from refimpl.numerics.steps import Status
from refimpl.solvers.early_stopping import EarlyStopping
from refimpl.solvers.steps import budget, finish

MAX_UNKNOWNS = 6_000  # in one linear system, of which a few copies are held at 288 MB each
LISTED_RULES = 4_096  # `model_` lists the rules of a grid up to this size, and keeps a larger one in kernel form
SHAPE_NAMES = {name + ending: name for ending in ("", "mf") for name in SHAPES}
SHAPE_NAMES |= {"gaussian": "gauss", "bell": "gbell", "triangular": "tri", "trapezoidal": "trap"}
CONVENTIONS: dict[str, dict[str, Any]] = {  # what a setting left at None stands for
    "standard": dict(ridge="auto", pooling=0.1, max_epochs=100, step_size=0.3, validation_fraction=0.2),
    "matlab": dict(ridge=1e-6, pooling=0.0, max_epochs=10, step_size=0.01, validation_fraction=0.0),
}


@dataclass(eq=False)
class Anfis(Regressor):
    """A Sugeno fuzzy system for one target or several, learnt by Jang's ANFIS.

    Inputs and targets are standardised, except under `convention="matlab"`, whose defaults are given in brackets.

    Parameters
    ----------
    memberships : int or sequence of int, default 2
        On a grid, the number of membership functions of every input, or of each.
    shape : str, MembershipFunction or function, optional
        "gbell" (the default on a grid), "gauss" (around clusters), "gauss2", "tri" or "trap"; or your own
        `MembershipFunction`, or function mu(x, width, centre).
    partition : {"grid", "subtractive", "auto"}
        A rule for each combination of memberships, or for each cluster. "auto" takes a grid on a small table.
    radius, max_rules : float and int, default 0.5 and 1000
        A cluster's reach, as a share of each column's range, and the most clusters.
    order : {1, 0}
        Linear consequents, or constant ones.
    method : {"hybrid", "backprop"}
        Whether the consequents come from least squares, or follow the gradient as the premises do.
    ridge : float or "auto", default "auto" [1e-6]
        The penalty on the consequents. "auto" cross-validates it. Backpropagation has none unless it is given.
    pooling : float, default 0.1 [0]
        How far the penalty pulls the rules toward a common linear model, rather than toward 0.
    max_epochs, step_size : int and float, default 100 and 0.3 [10 and 0.01]
        The most epochs, and the length of the first move.
    validation_fraction, patience : float and int, default 0.2 [0] and 5
        The share of the rows set aside, and how many epochs may pass without a new lowest error on them.
    start : FuzzySystem or Sugeno, optional
        From `read_fis`, or another fit's `system_`. It takes the place of partition, shape and order.
    convention : {"standard", "matlab"}
    trace : bool, default False
        Keep every epoch's record.
    random_state : int or NumPy generator, optional
        Draws the validation rows.

    Attributes
    ----------
    model_, system_
        The map from raw inputs to raw targets, and the same as one `Sugeno` in the user's units.
    size_, ridge_, validation_rows_, weighted_
        The counts of rules, parameters and nodes; each target's ridge; the rows set aside; whether weights were given.
    n_epochs_, best_epoch_, status_, message_
        How many epochs ran, whose premises were kept, and why training ended.
    training_rmse_, validation_rmse_, steps_
        One entry an epoch. The errors are in the target's units, or standardised if there are several targets.
        `steps_` is empty without `trace`; `unscaled(step.system)` puts a record in the user's units.

    Examples
    --------
    >>> x = np.linspace(0, 10, 41)[:, None]
    >>> anfis = Anfis(shape="tri", order=0, ridge=0, max_epochs=1).fit(x, 5 + 2 * x[:, 0])
    >>> print(*anfis.rules(["age"], ["strength"]), sep="\\n")
    IF age is low (near 0) THEN strength = 5
    IF age is high (near 10) THEN strength = 25
    """

    memberships: int | Sequence[int] = 2
    _: KW_ONLY
    shape: str | Callable[..., Array] | None = None
    partition: str = "grid"
    radius: float | None = None
    max_rules: int | None = None
    order: int = 1
    method: str = "hybrid"
    ridge: float | str | None = None
    pooling: float | None = None
    max_epochs: int | None = None
    step_size: float | None = None
    validation_fraction: float | None = None
    patience: int = 5
    start: Sugeno | FuzzySystem | None = None
    convention: str = "standard"
    trace: bool = False
    random_state: Seed = None

    def fit(
        self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None, *, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Learn from the rows of X and y.

        Parameters
        ----------
        groups : array of labels, optional
            Rows with one label are left out together when the ridge and the stop are judged. By default, rows that
            differ in one column at most are, as those of one mix at several ages.
        sample_weight : array, optional
            A weight of k counts a row's squared error k times. A row of weight 0 is left out altogether.
        """
        X, Y = self._training_data(X, y)
        groups = None if groups is None else number_labels(groups, len(X))
        weights, X, Y, groups, rows = counted_rows(sample_weight, X, Y, groups, np.arange(len(X)))
        hybrid = choose({"hybrid": True, "backprop": False, "backpropagation": False}, self.method, "method")
        fraction, rng = self._setting("validation_fraction"), as_rng(self.random_state, "random_state")
        if (groups is None or not np.ptp(groups)) and (fraction or self._setting("ridge") == "auto"):
            groups = repeats(X)
        training, held = holdout(len(X), fraction, rng, groups)
        self.validation_rows_, self.weighted_ = rows[held], weights is not None
        columns = np.concatenate([X.T, Y.T])
        self.ranges_ = np.array([columns.min(axis=1), columns.max(axis=1)]).T
        self.into_, out = self._scaling(X, weights), self._scaling(Y, weights)
        X, Y, self.back_ = self.into_.predict(X), out.predict(Y), out.inverse()

        start = self._given_start(out) or self._partition(X, Y)
        data = Data.of(X, Y, start.order, weights)
        if hybrid:
            refuse_too_large(start, len(X))
            penalty = self._penalty(start, data, groups)
        else:
            ridge = 0.0 if self.ridge is None else as_number(self.ridge, "with backpropagation, ridge", 0)
            penalty = Penalty(np.full(Y.shape[1], ridge))
        self.ridge_ = penalty.ridge
        start, epoch = _hybrid_form(start, len(training)) if hybrid else (_listed(start), gradient_epoch)
        system = self._train(start, epoch, penalty, data.part(training), data.part(held)).system
        if hybrid and len(held):  # the consequents are solved for again, on every row
            system, epoch = _hybrid_form(system, len(X))
            system = epoch(system, data, penalty).system
        self.size_ = system.size
        self.scaled_system_ = _listed(system) if self.size_.rules <= LISTED_RULES else system
        self.model_ = Chain((self.into_, self.scaled_system_, self.back_))
        return self

    @property
    def system_(self) -> Sugeno:
        self._require_fitted()
        return self.unscaled(self.scaled_system_)

    def unscaled(self, system: AnySugeno) -> Sugeno:
        """The system of a step record, with its rules listed and in the user's units."""
        return _listed(system).between(self.into_, self.back_)

    def fuzzy_system(self, inputs: Sequence[str] | None = None, outputs: Sequence[str] | None = None) -> FuzzySystem:
        """`system_` with names, which default to a data frame's headers or to input1, ... and output1, ..."""
        saveable(self.system_.memberships.shape)
        return self._named(self.system_, inputs, outputs)

    def rules(self, inputs: Sequence[str] | None = None, outputs: Sequence[str] | None = None) -> list[str]:
        """The rules as IF-THEN lines, in the user's units."""
        system = self.system_
        own = system.memberships
        if callable(own.shape):  # the words need only the centres, so any shape can stand in
            system = replace(system, memberships=Memberships.around("tri", own.counts, own.centres, 0 * own.centres))
        return rule_lines(self._named(system, inputs, outputs))

    def _named(self, system: Sugeno, inputs: Sequence[str] | None, outputs: Sequence[str] | None) -> FuzzySystem:
        if inputs is None:
            inputs = getattr(self, "feature_names_in_", [f"input{i + 1}" for i in range(self.n_features_in_)])
        if outputs is None:
            outputs = [f"output{i + 1}" for i in range(len(system.consequents))]
        inputs, outputs = ([names] if isinstance(names, str) else list(names) for names in (inputs, outputs))
        return named(system, inputs, outputs, self.ranges_)

    def _setting(self, name: str) -> Any:
        usual = choose(CONVENTIONS, self.convention, "convention")[name]
        return usual if getattr(self, name) is None else getattr(self, name)

    def _scaling(self, X: Array, weights: Array | None) -> Rescale:
        zeros = np.zeros(X.shape[1])
        return Rescale(zeros, zeros + 1, zeros) if self.convention == "matlab" else standardise(X, weights)

    def _given_start(self, out: Rescale) -> Sugeno | None:
        """`start`, on the scaled data."""
        start = self.start.trainable() if isinstance(self.start, FuzzySystem) else self.start
        if start is None:
            return None
        if not isinstance(start, Sugeno):
            raise ValueError(f"start must come from read_fis or from another fit's system_, not be {start!r}")
        has, needs = (len(start.memberships.counts), len(start.consequents)), (self.n_features_in_, len(out.gain))
        if has != needs:
            raise ValueError(f"start has {has[0]} inputs and {has[1]} outputs, but the data {needs[0]} and {needs[1]}")
        self.into_ = replace(self.into_, gain=np.where(self.into_.gain, self.into_.gain, 1))  # its rules read them all
        return start.between(self.into_.inverse(), out)

    def _partition(self, X: Array, Y: Array) -> AnySugeno:
        """The first system, whose consequents are all 0."""
        choose(dict.fromkeys(["grid", "subtractive", "auto"]), self.partition, "partition")
        on_grid = self.partition == "grid" or (self.partition == "auto" and partitions.grid_suits(X))
        shape: Any = self.shape or ("gbell" if on_grid else "gauss")
        if not isinstance(shape, MembershipFunction):
            shape = MembershipFunction(shape) if callable(shape) else choose(SHAPE_NAMES, shape, "shape")
        if as_count(self.order, "order", least=0) > 1:
            raise ValueError(f"order must be 0 or 1, not {self.order}")
        if on_grid:
            return FactorisedSugeno(partitions.grid(X, self.memberships, shape), X[:0], Y[:0], self.order, 0.0)
        radius, most = partitions.few_clusters(X) if self.partition == "auto" else (0.5, partitions.MAX_CLUSTERS)
        radius = radius if self.radius is None else as_number(self.radius, "radius", 1e-3)
        most = most if self.max_rules is None else as_count(self.max_rules, "max_rules")
        centres = partitions.subtractive_clustering(np.hstack([X, Y]), radius, most)
        consequents = np.zeros((Y.shape[1], len(centres), self.order * X.shape[1] + 1))
        return Sugeno(*partitions.clusters(X, X[centres], radius, shape), consequents)

    def _penalty(self, start: AnySugeno, data: Data, groups: Any) -> Penalty:
        ridge, pooling = self._setting("ridge"), as_number(self._setting("pooling"), "pooling", 0)
        if ridge == "auto":
            return Penalty(choose_ridge(start, data, number_labels(groups, len(data.X)), pooling), pooling)
        return Penalty(np.full(start.n_outputs, as_number(ridge, "ridge, unless it is 'auto',", 0)), pooling)

    def _train(
        self, start: AnySugeno, epoch: Callable[..., Epoch], penalty: Penalty, data: Data, held: Data
    ) -> AnfisStep:
        """Consume the records, note what happened, and return the one to keep."""
        errors = []

        def noted(steps: Iterator[AnfisStep]) -> Iterator[AnfisStep]:
            for step in steps:
                errors.append(step.rmse)
                yield step

        def validation_rmse(step: AnfisStep) -> float:
            weighted = step.system.predict(held.X) * held.roots - held.T
            return float(np.sqrt(np.mean(weighted**2) / np.mean(held.roots**2)))

        rule = StepSize(as_number(self._setting("step_size"), "step_size", 0))
        epochs = as_count(self._setting("max_epochs"), "max_epochs")
        steps = budget(noted(learn(start, data, penalty, rule, epoch)), epochs - 1)
        stopping, watched = EarlyStopping(validation_rmse, self.patience), len(held.X) > 0
        last, self.steps_ = finish(stopping.watch(steps) if watched else steps, as_flag(self.trace, "trace"))
        if last.status is Status.NOT_FINITE:
            raise ValueError(
                f"training failed at epoch {last.iteration + 1}. {last.message} Scale the data, or lower step_size."
            )
        best, unit = stopping.best if watched else last, self.back_.gain[0] if start.n_outputs == 1 else 1.0
        self.training_rmse_ = unit * np.array(errors) / np.sqrt(np.mean(data.roots**2))
        self.validation_rmse_ = unit * np.array(stopping.errors)
        self.n_epochs_, self.best_epoch_, self.status_ = last.iteration + 1, best.iteration + 1, last.status
        self.message_ = {
            Status.ITERATION_LIMIT: f"Ran all {epochs} epochs.",
            Status.STOPPED: f"The validation error has not improved since epoch {self.best_epoch_}.",
        }.get(last.status or Status.CONVERGED, last.message)
        return best


def _listed(system: AnySugeno) -> Sugeno:
    return system.listed() if isinstance(system, FactorisedSugeno) else system


def _hybrid_form(system: AnySugeno, rows: int) -> tuple[AnySugeno, Callable[..., Epoch]]:
    """The form of an epoch whose linear system is the smaller, and the system as it takes it."""
    if rows < system.size.linear_parameters // system.n_outputs:
        return system, kernel_epoch
    return _listed(system), hybrid_epoch


def refuse_too_large(system: AnySugeno, rows: int) -> None:
    """Raise if the normal equations and the kernel form are both too large."""
    size = system.size
    if min(unknowns := size.linear_parameters // system.n_outputs, rows) > MAX_UNKNOWNS:
        raise ValueError(
            f"{size.rules:,} rules with {unknowns:,} consequents on {rows:,} rows are too large for memory: rows or "
            f"consequents must be at most {MAX_UNKNOWNS:,}; use partition='subtractive' with a low max_rules, or "
            "partition='auto'"
        )
