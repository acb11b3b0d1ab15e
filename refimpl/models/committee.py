"""The pieces of a fitted committee: its networks as one, and their sum with the kernels of kernel.py."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from refimpl.models.kernel import ROWS
from refimpl.models.maps import Model, shared_width
from refimpl.models.network import FeedForward
from refimpl.numerics.checks import Array


def weighted_sum(members: Sequence[FeedForward], shares: Array) -> FeedForward:
    """Networks of one hidden layer and a linear output add up to one such network, which has all of their units."""
    hidden = np.vstack([member.weights[0] for member in members])
    output = np.hstack([share * member.weights[1] for member, share in zip(members, shares, strict=True)])
    biases = np.hstack([member.biases[0] for member in members]), shares @ [member.biases[1] for member in members]
    return FeedForward((hidden, output), biases, members[0].activations)


@dataclass(frozen=True, eq=False)
class RadialBasis:
    """y = sum over i of weights[i] exp(-D[i]), the committee's last member in model files of version 1.

    D[i] = sum over j of rates[j] sqrt((x[j] - centres[i, j])^2 + rounding[j]^2) is a rounded city-block distance.
    """

    centres: Array  # one a row
    rates: Array  # one for each input
    rounding: Array  # likewise
    weights: Array  # one for each centre

    def __post_init__(self) -> None:
        shapes = [np.shape(part) for part in (self.centres, self.rates, self.rounding, self.weights)]
        size = shapes[0]
        if len(size) != 2 or 0 in size or shapes[1:] != [size[1:], size[1:], size[:1]]:
            raise ValueError(f"centres, rates, rounding and weights of shapes {shapes} do not go together")

    n_outputs = 1

    @property
    def n_inputs(self) -> int:
        return len(self.rates)

    def predict(self, X: Array) -> Array:
        D = np.zeros((len(X), len(self.centres)))
        for x, c, rate, rounding in zip(X.T, self.centres.T, self.rates, self.rounding, strict=True):
            values, places = np.unique(c, return_inverse=True)  # mixes repeat an age or a dose
            D += (rate * np.sqrt((x[:, None] - values) ** 2 + rounding**2)).take(places, axis=1)
        return np.exp(-D) @ self.weights[:, None]


@dataclass(frozen=True, eq=False)
class Sum:
    """Several models of the same inputs, with their outputs added."""

    parts: tuple[Model, ...]

    def __post_init__(self) -> None:
        if not self.parts:
            raise ValueError("a sum needs at least one part")
        _ = self.n_inputs, self.n_outputs  # which check that the parts agree

    @property
    def n_inputs(self) -> int | None:
        return shared_width(self.parts, "n_inputs")

    @property
    def n_outputs(self) -> int | None:
        return shared_width(self.parts, "n_outputs")

    def predict(self, X: Array) -> Array:
        blocks = (X[n : n + ROWS] for n in range(0, len(X), ROWS))  # each row meets hundreds of hidden units
        return np.vstack([np.sum([part.predict(block) for part in self.parts], axis=0) for block in blocks])
