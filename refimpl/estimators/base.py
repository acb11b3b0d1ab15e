"""scikit-learn's conventions, without its base classes.

An estimator is a dataclass of its settings, which `fit` checks and never changes. What `fit` learns ends in an
underscore; `model_` is the fitted model itself (models/maps.py).
"""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from refimpl.metrics import r2
from refimpl.models.maps import Model
from refimpl.numerics.checks import MAX_MAGNITUDE, Array, as_array, as_matrix, as_weights, quoted


class NotFittedError(ValueError, AttributeError):
    """An estimator was used before `fit`."""


@dataclass(eq=False)
class Estimator:
    """Settings, and the checks on X."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        if unknown := params.keys() - self.get_params().keys():
            raise ValueError(
                f"{type(self).__name__} has no setting {quoted(unknown)}, only {quoted(self.get_params())}"
            )
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type=None, target_tags=TargetTags(required=False))

    def _training_inputs(self, X: ArrayLike) -> Array:
        """X for `fit`, whose width and column names are remembered."""
        matrix = as_matrix(X, "X", largest=MAX_MAGNITUDE)
        vars(self).pop("model_", None)  # if this fit fails, the last model must not answer for the new columns
        self.n_features_in_ = matrix.shape[1]
        vars(self).pop("feature_names_in_", None)
        if names := _column_names(X):
            self.feature_names_in_ = np.array(names, dtype=object)
        return matrix

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} is not fitted yet; call fit first")

    def _new_inputs(self, X: ArrayLike) -> Array:
        """X for a fitted estimator, with the columns that `fit` saw."""
        name = type(self).__name__
        self._require_fitted()
        matrix, names = as_matrix(X, "X", largest=MAX_MAGNITUDE), _column_names(X)
        if matrix.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {matrix.shape[1]} features, but {name} is expecting {self.n_features_in_} features as input"
            )
        if names and names != list(getattr(self, "feature_names_in_", names)):
            raise ValueError(
                f"X has the columns {quoted(names)}, but {name} was fitted to {quoted(self.feature_names_in_)}"
            )
        return matrix


class Regressor(Estimator):
    """An estimator whose `fit` sets `model_`. Predictions are a vector if y was one, and a matrix otherwise."""

    model_: Model

    def predict(self, X: ArrayLike) -> Array:
        X = self._new_inputs(X)
        Y = self.model_.predict(X)
        return Y[:, 0] if self.y_was_vector_ else Y

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², averaged over the targets. A row of weight k counts as k copies of itself."""
        predicted = self.predict(X)
        weights = as_weights(sample_weight, len(predicted))
        if weights is None:
            return float(np.mean(r2(y, predicted)))
        return _weighted_r2(paired(predicted, y), predicted, weights)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        targets = TargetTags(required=True, multi_output=True)
        return Tags(estimator_type="regressor", target_tags=targets, regressor_tags=RegressorTags())

    def _training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
        """X, and y as a matrix of rows by targets."""
        X = self._training_inputs(X)
        Y = paired(X, y)
        self.y_was_vector_ = Y.ndim == 1
        return X, Y.reshape(len(X), -1)


def paired(X: Array, y: ArrayLike) -> Array:
    """y as a vector or a matrix, with one row for each row of X."""
    if y is None:
        raise ValueError("fitting requires y to be passed, but the target y is None")
    Y = as_array(y, "y", largest=MAX_MAGNITUDE)
    if Y.ndim not in (1, 2) or len(Y) != len(X) or Y.size == 0:
        raise ValueError(f"y must have one row for each of the {len(X)} rows of X, but has shape {Y.shape}")
    return Y


def counted_rows(sample_weight: ArrayLike | None, X: Array, *others: Any) -> tuple[Any, ...]:
    """The checked weights, X and the other arrays, all without the rows of weight 0. None stays None."""
    weights = as_weights(sample_weight, len(X))
    if weights is None or weights.all():
        return weights, X, *others
    return tuple(None if part is None else part[weights > 0] for part in (weights, X, *others))


def _weighted_r2(measured: Array, predicted: Array, weights: Array) -> float:
    """1 - Σ w (p - y)² / Σ w (y - mean y)². Constant measurements score 1 if they are predicted exactly, or else 0."""
    Y, P = (values.reshape(len(weights), -1) for values in (measured, predicted))
    if Y.shape != P.shape:
        raise ValueError(f"y has {Y.shape[1]} targets, but the model predicts {P.shape[1]}")
    shares = weights / weights.sum()
    shifted = Y - Y[shares.argmax()]  # exactly 0 for a constant, whose computed mean can miss it
    total = shares @ (shifted - shares @ shifted) ** 2
    missed = shares @ (P - Y) ** 2
    return float(np.mean(1 - np.divide(missed, total, out=1.0 * (missed > 0), where=total > 0)))


def _column_names(X: Any) -> list[str]:
    """The headers of a data frame, if they are all text."""
    names = list(getattr(X, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []
