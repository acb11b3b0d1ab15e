"""`Network`: scale the data, set rows aside, draw a start, and run a solver under a budget and early stopping."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from math import sqrt
from operator import attrgetter
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from refimpl.algorithms.backpropagation import Architecture
from refimpl.estimators.base import Regressor, counted_rows
from refimpl.estimators.holdout import given_split, holdout
from refimpl.estimators.network_descent import network_objective
from refimpl.estimators.network_least_squares import FIRST_DAMPING, NetworkLeastSquares, bayesian_problem
from refimpl.estimators.samples import Samples
from refimpl.estimators.scaling import standardise, to_range
from refimpl.estimators.trainers import SECOND_ORDER, TRAINERS, descent_rule, refuse_senseless, refuse_too_large
from refimpl.models.maps import Chain, Model, Rescale
from refimpl.models.network import FeedForward
from refimpl.models.starts import STARTS
from refimpl.numerics.activations import Activation, as_activation
from refimpl.numerics.checks import Array, Indices, Seed, as_count, as_flag, as_number, as_rng, as_vector, choose
from refimpl.numerics.groups import number_labels
from refimpl.numerics.steps import Status, Step
from refimpl.solvers.damping import Marquardt, More, Nielsen, as_rule
from refimpl.solvers.descent import descend
from refimpl.solvers.early_stopping import EarlyStopping
from refimpl.solvers.steps import budget, finish

# Where the targets go for an output unit of limited range: inside it, as its ends have no slope to learn from.
OUTPUT_RANGES = {"tanh": (-0.8, 0.8), "logistic": (0.1, 0.9), "relu": (0.1, 1.0)}

Run = tuple[Iterator[Any], Callable[[Any], float]]  # a solver's records, and the training MSE of the latest one


@dataclass(eq=False)
class Network(Regressor):
    """A feed-forward network for one target or several, trained by backpropagation.

    Inputs and targets are standardised. Errors are mean squared errors in the target's units, or of the standardised
    targets if there are several.

    Parameters
    ----------
    hidden : int or sequence of int, default (10,)
        The number of units in each hidden layer.
    activation : str, Activation, function or sequence, default "tanh"
        "tanh", "logistic", "relu", "linear", their MATLAB names, or your own `Activation` or function f(z). A sequence
        has a name or an `Activation` for each hidden layer, and may add the output's, which is otherwise linear.
    trainer : str, default "lm"
        "lm" (Levenberg-Marquardt), "bayes" (the same with Bayesian regularisation), "scaled-conjugate-gradient",
        "fletcher-reeves", "polak-ribiere", "powell-beale", "bfgs", "one-step-secant", "rprop", "adaptive",
        "adaptive-momentum", "plain", "momentum" or "adam"; or MATLAB's name for one, such as "trainscg".
    max_epochs, goal : int and float, default 1000 and 0
        Stop at this epoch, or at this training error.
    validation_fraction : float, optional
        The share of the rows set aside for early stopping: 0.15, or 0 for "bayes".
    patience : int, optional
        Stop after this many epochs without a new lowest validation error: 10 for "lm" and "bayes", otherwise 50.
    l1, l2 : float, default 0
        Add l1 sum |w| + l2 sum w^2 to the mean squared error on the scaled data.
    dropout : float, default 0
        Each hidden unit's chance of being silenced, for each row and epoch.
    batch_size : int, optional
        The rows in one step; by default all. This and `dropout` go with "plain", "momentum" and "adam".
    learning_rate, momentum : float, optional
        The factor on the gradient (0.05 for "plain", 0.02 for "momentum", otherwise 0.01) and on the last step (0.9).
    damping : str, rule or function, optional
        For "lm" and "bayes": Nielsen's rule (the default), "marquardt", or your own, as in `least_squares`.
    start : str, array or FeedForward, optional
        The initialisation: "nguyen-widrow" (the default), "glorot", or weights for the scaled data.
    convention : {"standard", "matlab"}
        "matlab" scales to [-1, 1], has a patience of 6, and damps as `trainlm` does.
    trace : bool, default False
        Keep every step record.
    random_state : int or NumPy generator, optional
        Draws the start, the validation rows, the batches and the dropout masks.

    Attributes
    ----------
    model_, network_
        The map from raw inputs to raw targets, and the `FeedForward` inside it, which works on scaled data.
    n_epochs_, best_epoch_, status_, message_
        How many epochs ran, whose weights were kept, and why training ended.
    training_errors_, validation_errors_, steps_
        For the start and then each epoch. `steps_` is empty without `trace`.
    validation_rows_, weighted_
        The rows set aside, and whether `fit` was given weights.

    Examples
    --------
    >>> X = np.linspace(-3, 3, 60)[:, None]
    >>> network = Network(hidden=5, trainer="bayes", random_state=0).fit(X, np.sin(X[:, 0]))
    >>> print(network.predict([[np.pi / 6]]).round(2))
    [0.5]
    """

    hidden: int | Sequence[int] = (10,)
    _: KW_ONLY
    activation: str | Callable[[Array], Array] | Sequence[str | Activation] = "tanh"
    trainer: str = "lm"
    max_epochs: int = 1000
    goal: float = 0.0
    validation_fraction: float | None = None
    patience: int | None = None
    l1: float = 0.0
    l2: float = 0.0
    dropout: float = 0.0
    batch_size: int | None = None
    learning_rate: float | None = None
    momentum: float | None = None
    damping: Any = None
    start: str | ArrayLike | FeedForward | None = None
    convention: str = "standard"
    trace: bool = False
    random_state: Seed = None

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        groups: ArrayLike | None = None,
        *,
        split: Sequence[ArrayLike] | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Train on the rows of X and y.

        Parameters
        ----------
        groups : array of labels, optional
            Rows with one label, such as a mix, are set aside for early stopping together.
        split : (training, validation), optional
            Row numbers, in place of a random draw. A row in neither counts only for the scaling.
        sample_weight : array, optional
            What each row's squared error counts for; only the ratios matter. A row of weight 0 is left out altogether.
        """
        X, Y = self._training_data(X, y)
        trainer, rng = self._trainer(), as_rng(self.random_state, "random_state")
        given = None if split is None else given_split(len(X), split)
        groups = None if groups is None else number_labels(groups, len(X))
        weights, X, Y, groups, rows = counted_rows(sample_weight, X, Y, groups, np.arange(len(X)))
        fraction = (0 if trainer == "bayes" else 0.15) if self.validation_fraction is None else self.validation_fraction
        parts = [np.isin(rows, part).nonzero()[0] for part in given] if given else None
        training, held = parts or holdout(len(X), fraction, rng, groups)
        if not len(training):
            raise ValueError("sample_weight is zero for every training row of the split")
        self.validation_rows_, self.weighted_ = rows[held], weights is not None

        into = self._input_map(X, weights)
        X = into.predict(X)
        net = self._architecture(X.shape[1], Y.shape[1])
        refuse_too_large(net, trainer, len(training), traced_epochs=self.max_epochs if self.trace else 0)
        out = self._target_map(Y, weights, net)
        Y, back = out.predict(Y), out.inverse()
        # Solvers see errors of about unit size. `unit` turns their mean square into the one that is reported.
        sizes = back.gain if self.convention == "matlab" or Y.shape[1] == 1 else np.sign(back.gain)
        largest = max(sizes.tolist())
        unit, scale = largest * largest, sizes / (largest or 1.0)

        def samples(part: Indices) -> Samples:
            roots = 1.0 if weights is None else np.sqrt(weights[part, None] / weights[part].mean())
            return Samples.of(X[part], Y[part], scale * roots)

        data = samples(training)
        w = self._start(net, data, rng)
        if trainer in SECOND_ORDER:
            run = self._damped(trainer, net, w, data, unit)
        else:
            run = self._descent(trainer, net, w, data, unit, rng)
        validation = samples(held) if len(held) else data
        best = self._train(trainer, run, lambda step: unit * validation.mse(net, step.x), unit)
        self.network_ = FeedForward.of(net, best.x)
        self.model_ = Chain((into, self.network_, back))
        return self

    def _trainer(self) -> str:
        """Our name for the trainer, once the settings are known to suit it."""
        trainer = choose(TRAINERS, self.trainer, "trainer")
        choose({"standard": None, "matlab": None}, self.convention, "convention")
        as_count(self.max_epochs, "max_epochs", least=0)
        as_flag(self.trace, "trace")
        for name in ("goal", "l1", "l2"):
            as_number(getattr(self, name), name, 0)
        if as_number(self.dropout, "dropout", 0, 1) == 1:
            raise ValueError("dropout must be below 1, or no unit is left")
        if self.batch_size is not None:
            as_count(self.batch_size, "batch_size")
        settings = ("l1", "l2", "dropout", "batch_size", "learning_rate", "momentum", "damping")
        refuse_senseless(trainer, **{name: getattr(self, name) for name in settings})
        return trainer

    def _input_map(self, X: Array, weights: Array | None) -> Model:
        """From the user's columns to the network's inputs."""
        return to_range(X) if self.convention == "matlab" else standardise(X, weights)

    def _target_map(self, Y: Array, weights: Array | None, net: Architecture) -> Rescale:
        """From the user's targets to values that the output units can reach."""
        if self.convention == "matlab":
            return to_range(Y)
        if (name := net.activations[-1]) == "linear":
            return standardise(Y, weights)
        reach = OUTPUT_RANGES[name] if isinstance(name, str) else name(np.linspace(-1, 1, 9))
        return to_range(Y, min(reach), max(reach))

    def _architecture(self, inputs: int, outputs: int) -> Architecture:
        sizes: Any = self.hidden if np.iterable(self.hidden) else [self.hidden]
        hidden = [as_count(size, "each size in hidden") for size in sizes]
        if self.dropout and not hidden:
            raise ValueError("dropout makes no sense without a hidden layer: it silences hidden units")
        given: Any = self.activation
        if not isinstance(given, list | tuple):
            given = [as_activation(given)] * len(hidden)
        elif any(callable(f) and not isinstance(f, Activation) for f in given):  # (f, f') is not two layers
            raise ValueError("in a sequence of activations, write each function as Activation(function, derivative)")
        if len(given) - len(hidden) not in (0, 1):
            raise ValueError(f"activation has {len(given)} names, but there are {len(hidden)} hidden layers")
        activations = [*map(as_activation, given), "linear"][: len(hidden) + 1]
        return Architecture((inputs, *hidden, outputs), tuple(activations))

    def _start(self, net: Architecture, data: Samples, rng: np.random.Generator) -> Array:
        """The initial weights."""
        start = "nguyen-widrow" if self.start is None else self.start
        if isinstance(start, str):
            return choose(STARTS, start, "start")(net, rng)
        w = start.vector if isinstance(start, FeedForward) else as_vector(start, "start").copy()
        if len(w) != net.n_weights:
            raise ValueError(f"start has {len(w)} weights, but layers of sizes {net.sizes} have {net.n_weights}")
        return w

    def _damped(self, trainer: str, net: Architecture, w: Array, data: Samples, unit: float) -> Run:
        count, to_mse = data.T.size, unit / data.T.size
        rule: Any
        if trainer == "bayes":
            problem, rule = bayesian_problem(net, data)
        elif self.convention == "matlab":  # trainlm damps J'J / N in the targets' units, where |r|^2 is the MSE itself
            problem = NetworkLeastSquares(net, data._replace(scale=data.scale * sqrt(to_mse)), self.l2 * unit)
            rule, to_mse = Marquardt(), 1.0
        else:
            problem, rule = NetworkLeastSquares(net, data, self.l2 * count), Nielsen(FIRST_DAMPING * count)
        if self.damping is not None:
            rule = as_rule(self.damping, first=rule.mu)
        if isinstance(rule, More):
            raise ValueError("damping cannot be More's rule, which needs the SVD of J; use Nielsen's or Marquardt's")
        return problem.steps(w, rule), lambda _: to_mse * problem.squares

    def _descent(
        self, trainer: str, net: Architecture, w: Array, data: Samples, unit: float, rng: np.random.Generator
    ) -> Run:
        seed = int(rng.integers(2**63))
        objective = network_objective(net, data, self.l1, self.l2, self.batch_size, self.dropout, seed)
        steps = descend(objective, w, descent_rule(trainer, self.learning_rate, self.momentum))
        return steps, lambda step: unit * (data.mse(net, step.x) if self.l1 or self.l2 else step.cost)

    def _train(self, trainer: str, run: Run, validation_error: Callable[[Step], float], unit: float) -> Step:
        """Consume the records, note what happened, and return the one to keep."""
        errors: list[float] = []
        steps = budget(_until_goal(*run, self.goal, errors), self.max_epochs)
        usual = 6 if self.convention == "matlab" else 10 if trainer in SECOND_ORDER else 50
        early: EarlyStopping = EarlyStopping(validation_error, usual if self.patience is None else self.patience)
        # Without validation rows the lowest cost wins. A descent rule may end above it; a damped run cannot.
        judge = early if len(self.validation_rows_) else EarlyStopping(attrgetter("cost"), self.max_epochs + 1)
        watched = judge is early or trainer not in SECOND_ORDER
        last, self.steps_ = finish(judge.watch(steps) if watched else steps, self.trace)
        if last.status is Status.NOT_FINITE or errors[-1] > 1e3 * (errors[0] + unit):
            raise ValueError("training diverged: lower learning_rate, or start from smaller weights")
        best = judge.best if watched else last
        self.training_errors_, self.validation_errors_ = np.array(errors), np.array(early.errors)
        self.n_epochs_, self.best_epoch_ = last.iteration, best.iteration
        self.status_ = last.status
        self.message_ = "No step lowers the cost any further." if last.status is Status.STALLED else last.message
        return best


def _until_goal(
    steps: Iterator[Step], mse: Callable[[Step], float], goal: float, errors: list[float]
) -> Iterator[Step]:
    """Pass the records on and note their training errors, until one reaches the goal."""
    for step in steps:
        errors.append(mse(step))
        if errors[-1] <= goal:
            yield replace(step, status=Status.CONVERGED, message="The training error has reached the goal.")
            return
        yield step
