"""A fitted model with its intervals and its tested rows: what a model file holds."""

from dataclasses import dataclass, replace

import numpy as np

from refimpl.evaluation.domain import Domain
from refimpl.evaluation.intervals import Interval, Widening
from refimpl.evaluation.sources import LocalTests
from refimpl.fitting.columns import Variable
from refimpl.models.encoding import Encoding, KeepSign
from refimpl.models.kernel import SourceTerms
from refimpl.models.maps import Model
from refimpl.numerics.checks import Array, Indices

CHUNK = 8192  # rows predicted at once


@dataclass(frozen=True, eq=False)
class Laboratory:
    """What calibration added to a model."""

    rows: int  # so many of the last tested rows, and of the domain's anchors, are the laboratory's own
    tests: tuple[LocalTests | None, ...]  # for each target that it tested
    general_interval: Interval


@dataclass(frozen=True, eq=False)
class Predictor:
    """Its methods take X as rows by inputs: numbers, or indices into an input's categories. NaN is a gap."""

    learner: str
    inputs: tuple[Variable, ...]  # in the table's order
    targets: tuple[Variable, ...]
    constants: tuple[Variable, ...]  # columns that had one value in every tested row, such as an age of 28 days
    encoding: Encoding  # inputs to features
    model: Model  # features to targets
    sign: KeepSign  # the last stage
    interval: Interval
    domain: Domain  # in terms of features
    tested_inputs: Array
    tested_targets: Array  # NaN where not measured
    tested_rows: Indices  # their numbers in the file
    # A model file of version 1 ends here.
    standardising: Model | None = None  # features to the inputs of the three below
    widenings: tuple[Widening, ...] = ()  # one for each target
    source_terms: tuple[SourceTerms, ...] = ()  # likewise, if the table had sources
    laboratory: Laboratory | None = None  # if the model was calibrated

    def __post_init__(self) -> None:
        n, width = len(self.tested_rows), len(self.targets)
        if (self.tested_inputs.shape, self.tested_targets.shape) != ((n, len(self.inputs)), (n, width)):
            raise ValueError("the tested rows do not match the inputs and targets")
        trial = self.tested_inputs[:1]
        if not self.predict(trial).shape[1:] == self.interval.constant.shape == self.sign.signs.shape == (width,):
            raise ValueError("the model does not have one output and one interval for each target")
        self.distance(trial)
        self.half_width(self.predict(trial), trial)

    def predict(self, X: Array) -> Array:
        """Rows by targets."""
        return self.sign.predict(np.vstack([self.model.predict(self.encoding.predict(chunk)) for chunk in _chunks(X)]))

    def half_width(self, predicted: Array, X: Array | None = None) -> Array:
        """Of the interval around each prediction: that of its own row, or without the rows an average one."""
        half = self.interval.half_width(predicted)
        if X is None or not self.standardising:
            return half
        return half * np.vstack([self._widths(chunk, self.standardising) for chunk in _chunks(X)])

    def bounds(self, predicted: Array, X: Array | None = None) -> tuple[Array, Array]:
        """The low and the high end of that interval."""
        half = self.half_width(predicted, X)
        return self.sign.predict(predicted - half), self.sign.predict(predicted + half)

    @property
    def general_domain(self) -> Domain:
        """The domain without a laboratory's own tests, whose nearness narrows an interval in another way."""
        own = self.laboratory.rows if self.laboratory else 0
        return replace(self.domain, anchors=self.domain.anchors[: len(self.domain.anchors) - own])

    def _widths(self, X: Array, standardising: Model) -> Array:
        """Each row's interval over the average one, as rows by targets."""
        features = self.encoding.predict(X)
        Z, distances = standardising.predict(features), self.general_domain.distance(features)
        factors = np.ones((len(X), len(self.targets)))
        for k, widening in enumerate(self.widenings):
            factors[:, k] = widening.factor(Z, distances)
        for k, tests in enumerate(self.laboratory.tests if self.laboratory else ()):
            factors[:, k] *= np.sqrt(tests.variance(Z) / tests.far_variance) if tests else 1
        return factors

    def distance(self, X: Array) -> Array:
        """From each row to the nearest tested one: more than 1 is far."""
        return self.domain.distance(self.encoding.predict(X))


def size_of(target: Variable) -> float:
    return max(-target.low, target.high)


def _chunks(X: Array) -> list[Array]:
    return np.split(X, range(CHUNK, len(X), CHUNK))
