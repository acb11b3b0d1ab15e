"""The models that `fit` compares, from their names, their short forms or the user's own estimators.

A short form is a name and its settings in one word: `network:15-20,logistic,rprop` or `anfis:3,gbell,max_epochs=50`.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from refimpl.estimators.anfis import Anfis
from refimpl.estimators.base import Regressor
from refimpl.estimators.committee import Committee
from refimpl.estimators.ga_bp import GaBP
from refimpl.estimators.network import Network
from refimpl.estimators.pca_bp import PcaBP
from refimpl.estimators.quadratic import Quadratic
from refimpl.estimators.ridge import Ridge
from refimpl.estimators.trainers import TRAINERS
from refimpl.models.maps import Linear
from refimpl.numerics.activations import ACTIVATIONS, MATLAB_ACTIVATIONS
from refimpl.numerics.checks import choose, quoted
from refimpl.numerics.membership import SHAPES


@dataclass(eq=False)
class Mean(Regressor):
    """The baseline: the mean of the training rows, whatever the inputs."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X, Y = self._training_data(X, y)
        self.model_ = Linear(np.zeros((Y.shape[1], X.shape[1])), Y.mean(axis=0))
        return self


MAX_MODELS, MAX_SETTINGS_LENGTH = 100, 200
BASELINE, FAVOURITE = "mean", "committee"
LEARNERS: dict[str, Callable[[], Regressor]] = {
    BASELINE: Mean,
    "ridge": partial(Ridge, alpha="auto", standardise=True),
    "quadratic": Quadratic,
    "network": Network,
    "pca-bp": PcaBP,
    "ga-bp": GaBP,
    "anfis": partial(Anfis, partition="auto"),
    FAVOURITE: Committee,
}
NETWORKS: dict[str, Callable[[], Regressor]] = {trainer: partial(Network, trainer=trainer) for trainer in TRAINERS}
# The values that name their own setting.
WORDS = {"activation": (*ACTIVATIONS, *MATLAB_ACTIVATIONS), "trainer": tuple(TRAINERS), "shape": tuple(SHAPES)}
CONSTANTS = {"true": True, "false": False, "none": None}


def named_learners(models: Any, seed: int, n_inputs: int) -> dict[str, Any]:
    """An estimator for each name, from a name, an estimator, a list of them, or a mapping from names to them."""
    if isinstance(models, Mapping):
        pairs = [(str(name), model) for name, model in models.items()]
    elif isinstance(models, Iterable) and not isinstance(models, str) and not hasattr(models, "fit"):
        pairs = [(_name_of(model), model) for model in models]
    else:
        pairs = [(_name_of(models), models)]
    if not 1 <= len(pairs) <= MAX_MODELS:
        raise ValueError(f"name at least one model and at most {MAX_MODELS}; choose from {', '.join(LEARNERS)}")
    learners: dict[str, Any] = {}
    for place, (name, model) in enumerate(pairs, 1):
        if isinstance(model, str):
            estimator = make_learner(model, seed, n_inputs)
        elif hasattr(model, "fit") and hasattr(model, "predict") and not isinstance(model, type):
            estimator = _seeded(deepcopy(model), seed)
        else:
            raise ValueError(f"a model is a name, or an object with fit and predict such as Ridge(), not {model!r}")
        taken = name in learners or name == BASELINE
        learners[f"{name} #{place}" if taken and model != name else name] = estimator
    if not any(isinstance(estimator, Regressor) for estimator in learners.values()):
        raise ValueError('another library\'s regressor is scored but cannot be saved; name one of ours too, as "ridge"')
    return learners


def _name_of(model: Any) -> str:
    return model if isinstance(model, str) else type(model).__name__


def _seeded(estimator: Any, seed: int) -> Any:
    """The estimator with this seed, unless it has one of its own or takes none."""
    if getattr(estimator, "random_state", 0) is None:
        estimator.random_state = seed
    return estimator


def make_learner(text: str, seed: int = 0, n_inputs: int | None = None) -> Regressor:
    """The estimator of a short form. A trainer's name, such as `rprop` or `trainrp`, is a network with that trainer.

    >>> make_learner("network:6-15-20-1,tansig").hidden
    (15, 20)
    """
    name, _, words = text.partition(":")
    estimator = choose(LEARNERS | NETWORKS, name, "model")()
    given = _settings(words, estimator.get_params())
    layers = given.get("hidden")
    if isinstance(layers, tuple) and len(layers) > 2 and layers[-1] == 1:  # as papers write it, with both ends
        if n_inputs not in (None, layers[0]):
            raise ValueError(f"{words!r} is a network of {layers[0]} inputs, but there are {n_inputs}; see --inputs")
        given["hidden"] = layers[1:-1]
    if "memberships" in given:
        given.setdefault("partition", "grid")  # only a grid has a number of memberships for each input
    return _seeded(estimator.set_params(**given), seed)


def _settings(text: str, known: dict[str, Any]) -> dict[str, Any]:
    """What follows the colon, for an estimator that has the `known` settings."""
    if len(text) > MAX_SETTINGS_LENGTH:
        raise ValueError(f"a model's settings may have {MAX_SETTINGS_LENGTH} characters, not {len(text)}")
    found: dict[str, Any] = {}
    for word in filter(None, (word.strip() for word in text.lower().split(","))):
        name, _, value = word.rpartition("=")
        name = name.strip().replace("-", "_") or _setting_of(word, known)
        if name in found:
            raise ValueError(f"{name} is given twice in {text!r}; join the values for several layers with -")
        found[name] = _value(value.strip(), name)
    return found


def _setting_of(word: str, known: dict[str, Any]) -> str:
    """Which setting a bare word is the value of."""
    for name in known:
        sizes = name in ("hidden", "memberships") and word[0].isdigit()
        words = WORDS.get(name, ())
        if sizes or word in words or (name == "activation" and set(word.split("-")) <= set(words)):
            return name
    bare = "".join(f"; {name}: {', '.join(words)}" for name, words in WORDS.items() if name in known)
    raise ValueError(f"{word!r} is no setting of this model. Write NAME=VALUE with one of {quoted(known)}{bare}")


def _value(text: str, name: str) -> Any:
    if re.fullmatch(r"\d+(-\d+)+", text):
        return tuple(map(int, text.split("-")))
    if name == "activation" and "-" in text:
        return tuple(text.split("-"))
    for number in (int, float):
        try:
            return number(text)
        except ValueError:
            continue
    return CONSTANTS.get(text, text)
