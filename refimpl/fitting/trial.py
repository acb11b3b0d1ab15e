"""One fit of one model, with everything that is learnt from training rows and nothing from any other."""

from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from refimpl.estimators.base import Regressor
from refimpl.evaluation.cross_validation import fit_copy
from refimpl.evaluation.encoding import learn_encoding
from refimpl.evaluation.splits import Split
from refimpl.fitting.dataset import Dataset
from refimpl.models.encoding import Encoding, KeepSign
from refimpl.models.maps import Chain, SideBySide
from refimpl.numerics.checks import Array, Indices


class Trial(NamedTuple):
    model: Chain  # the encoding, a model for each target, and the targets' signs
    predicted: Array  # for the test rows


@dataclass(frozen=True, eq=False)
class Foreign:
    """Another library's fitted regressor, as a stage of a model that is scored and never saved."""

    estimator: Any

    def predict(self, X: Array) -> Array:
        return np.asarray(self.estimator.predict(X), dtype=float).reshape(len(X), 1)


def try_learner(estimator: Any, data: Dataset, split: Split) -> Trial | str:
    """The estimator on one split, or the reason that it cannot be fitted."""
    training, test = split
    try:
        with np.errstate(all="ignore"):
            model = fit_learner(estimator, data, training)
            predicted = model.predict(data.X[test])
            finite = np.isfinite(np.square(predicted).sum())
    except (ValueError, MemoryError) as error:
        return str(error) or "out of memory"
    return Trial(model, predicted) if finite else "its predictions are not finite"


def encode(data: Dataset, training: Indices) -> Encoding:
    """Gaps and categories as numbers. A table of numbers without gaps goes through unchanged."""
    return learn_encoding(data.X[training], [len(column.categories) for column in data.inputs])


def fit_learner(estimator: Any, data: Dataset, rows: Indices) -> Chain:
    """Encoding, one model for each target, and the targets' signs, all from these rows alone."""
    encoding = encode(data, rows)
    features, Y, parts = encoding.predict(data.X[rows]), data.Y[rows], []
    for y in Y.T:
        known = ~np.isnan(y)
        sources = None if data.sources is None else data.sources[rows[known]]
        fitted = fit_copy(estimator, features[known], y[known], data.mixes[rows[known]], sources)
        parts.append(_packed(fitted.model_) if isinstance(fitted, Regressor) else Foreign(fitted))
    signs = np.where(np.nanmin(Y, axis=0) >= 0, 1.0, np.where(np.nanmax(Y, axis=0) <= 0, -1.0, 0.0))
    return Chain((_packed(encoding), SideBySide(tuple(parts)), KeepSign(signs)))


def _packed(part: Any) -> Any:
    """A copy whose arrays are stored row by row. BLAS's last bits depend on the layout, which a file does not keep."""
    if is_dataclass(part) and not isinstance(part, type):
        return replace(part, **{field.name: _packed(getattr(part, field.name)) for field in fields(part)})
    if isinstance(part, tuple | list):
        return tuple(map(_packed, part))
    return part.copy(order="C") if isinstance(part, np.ndarray) else part
