"""The formula of each piece of a model (models/), written once for all languages.

Each function takes the piece and its input, and returns its output. A vector of one element is a plain number.
"""

from collections.abc import Callable
from functools import reduce
from operator import add, mul
from typing import Any

import numpy as np

from refimpl.algorithms.anfis import regressors
from refimpl.fitting.export.expression import Expr, apply, constants, items, named, number, stack, total
from refimpl.models.committee import RadialBasis, Sum
from refimpl.models.encoding import Encoding, FillGaps, KeepSign, Lookup
from refimpl.models.kernel import KernelSum, Steps
from refimpl.models.maps import Chain, Linear, Rescale, SideBySide
from refimpl.models.network import FeedForward
from refimpl.models.quadratic import QuadraticTerms
from refimpl.models.sugeno import Sugeno
from refimpl.models.sugeno_grid import FactorisedSugeno
from refimpl.models.transforms import Asinh, Clip, Sinh
from refimpl.numerics.checks import Array
from refimpl.numerics.elementwise import saveable
from refimpl.numerics.membership import FARTHEST, LEAST, Memberships
from refimpl.numerics.rowwise import softmax

WRITTEN_OUT = 66  # a regression with more terms, which is a quadratic in over 10 inputs, keeps them in an array


def express(piece: Any, x: Expr) -> Expr:
    return FORMULAS[type(piece)](piece, x)


def _chain(piece: Chain, x: Expr) -> Expr:
    for stage in piece.stages:
        listed = x.op == "stack" and not isinstance(stage, Encoding | Linear | KeepSign)  # those take it apart
        x = express(stage, named("v", "intermediate values", x) if listed else x)
    return x


def _side_by_side(piece: SideBySide, x: Expr) -> Expr:
    x = _shared(x)
    return stack([y for part in piece.parts for y in items(express(part, x))])


def _sum(piece: Sum, x: Expr) -> Expr:
    x = _shared(x)
    return named("s", "the parts of the model, added", reduce(add, (express(part, x) for part in piece.parts)))


def _shared(x: Expr) -> Expr:
    return named("z", "the features, transformed and scaled", x)


def _encoding(piece: Encoding, x: Expr) -> Expr:
    coded = [(column.value.name, items(express(c, column))) for c, column in zip(piece.coders, items(x), strict=True)]
    labels = [f"{name!r}{f', part {k + 1}' if own[1:] else ''}" for name, own in coded for k in range(len(own))]
    return named("u", "the features", stack([feature for _, own in coded for feature in own], labels))


def _fill_gaps(piece: FillGaps, x: Expr) -> Expr:
    """Where every tested row had a number, a gap gets no prediction, so nothing is filled."""
    filled = named("filled", f"{x.value.name!r}, or its median for a gap", apply("fill", x, piece.fill))
    marks = [named("gap", f"1 if {x.value.name!r} has no number", apply("gap", x))] if piece.marked else []
    return stack([filled if x.value.gaps else x, *marks])


def _lookup(piece: Lookup, x: Expr) -> Expr:
    features = []
    for column in piece.table.T:
        meaning = f"1 if {x.value.name!r} is {x.value.categories[column[:-1].argmax()]!r}"
        table = constants("code", f"for each category, {meaning}; last, the share for an untested one", column)
        features.append(named("kind", meaning, Expr("item", (table, x))))
    return stack(features)


def _keep_sign(piece: KeepSign, x: Expr) -> Expr:
    pairs = zip(items(x), piece.signs, strict=True)
    return stack([apply("max" if sign > 0 else "min", y, 0) if sign else y for y, sign in pairs])


def _rescale(piece: Rescale, x: Expr) -> Expr:
    x = x - constants("offset", "subtracted in scaling", piece.offset) if piece.offset.any() else x
    x = x * constants("gain", "factors of scaling", piece.gain)
    return x + constants("base", "added in scaling", piece.base) if piece.base.any() else x


def _clip(piece: Clip, x: Expr) -> Expr:
    x = apply("max", x, constants("low", "lower limits", piece.low))
    return apply("min", x, constants("high", "upper limits", piece.high))


def _asinh(piece: Asinh, x: Expr) -> Expr:
    x = x - constants("centre", "centres of the transform", piece.centre)
    return apply("asinh", x / constants("scale", "scales of the transform", piece.scale))


def _sinh(piece: Sinh, x: Expr) -> Expr:
    y = constants("scale", "scales of the transform", piece.scale) * apply("sinh", x)
    return constants("centre", "centres of the transform", piece.centre) + y


def _dot(name: str, meaning: str, W: Array, x: Expr) -> Expr:
    """W x."""
    x = _shared(x)
    return total(constants(name, meaning, W) * x) if x.shape else constants(name, meaning, W) * x


def _affine(W: Array, b: Array, x: Expr, what: str) -> Expr:
    return constants("b", f"biases of {what}", b) + _dot("W", f"weights of {what}", W, x)


def _linear(piece: Linear, x: Expr) -> Expr:
    W, b = piece.weights, piece.bias
    if len(b) > 1 or W.size > WRITTEN_OUT:
        return _affine(W, b, named("t", "the terms", x), "the terms")
    return reduce(add, (number(w) * term for w, term in zip(W[0], items(x), strict=True) if w), number(b[0]))


def _quadratic_terms(piece: QuadraticTerms, x: Expr) -> Expr:
    z = items(_shared(x))
    return stack([*z, *(apply("square", z[i]) if i == j else z[i] * z[j] for i, j in piece.pairs)])


ACTIVATIONS: dict[str, Callable[[Expr], Expr]] = {
    "tanh": lambda z: apply("tanh", z),
    "logistic": lambda z: (apply("tanh", z / 2) + 1) / 2,
    "relu": lambda z: apply("max", z, 0),
    "linear": lambda z: z,
}


def _feed_forward(piece: FeedForward, x: Expr) -> Expr:
    for layer, (W, b, name) in enumerate(zip(piece.weights, piece.biases, piece.activations, strict=True), 1):
        x = ACTIVATIONS[saveable(name)](_affine(W, b, x, f"layer {layer}"))
        x = named("h", f"the units of layer {layer}", x) if layer < len(piece.weights) else x
    return x


def _radial_basis(piece: RadialBasis, x: Expr) -> Expr:
    x = _shared(x)
    gaps = apply("square", x - constants("C", "centres of the local correction: tested mixes, scaled", piece.centres))
    gaps = apply("sqrt", gaps + constants("rounding", "rounds the corner of each |z - C|", piece.rounding**2))
    gaps = constants("rate", "the weight of each feature in a distance", piece.rates) * gaps
    nearness = named("nearness", "nearness to each centre", apply("exp", -(total(gaps) if x.shape else gaps)))
    return _dot("a", "weights of the local correction", piece.weights, nearness)


def _steps(piece: Steps, x: Expr) -> Expr:
    z = items(_shared(x))
    t = named("z", "the feature that each step acts on", stack([z[j] for j in piece.columns]))
    t = (t - constants("knot", "middles of the steps", piece.knots)) * constants("slope", "of the steps", piece.slopes)
    t = named("t", "distances from the steps", t)
    return constants("height", "of the steps", piece.heights) * t / apply("sqrt", apply("square", t) + 1)


def _kernel_sum(piece: KernelSum, x: Expr) -> Expr:
    u = named("step", "smooth steps in the features", _steps(piece.steps, x))
    C = constants("C", "centres of the kernels: the steps at tested mixes", piece.steps.predict(piece.centres))
    squares = apply("square", u - C)
    nearness = named("nearness", "nearness to each centre", number(1) / ((total(squares) if u.shape else squares) + 1))
    return _dot("a", "weights of the kernels", piece.weights, nearness) + piece.bias


def _gauss(x: Expr, sigma: Expr, c: Expr) -> Expr:
    return number(-0.5) * apply("square", apply("min", apply("abs", (x - c) / sigma), FARTHEST))


def _gauss2(x: Expr, sigma1: Expr, c1: Expr, sigma2: Expr, c2: Expr) -> Expr:
    return _gauss(apply("min", x, c1), sigma1, c1) + _gauss(apply("max", x, c2), sigma2, c2)


def _gbell(x: Expr, a: Expr, b: Expr, c: Expr) -> Expr:
    t = named("q", "the bells are 1 / (1 + exp(q))", number(2) * b * apply("log", apply("abs", (x - c) / a) + LEAST))
    return -apply("max", t, 0) - apply("log", number(1) + apply("exp", -apply("abs", t)))


def _trap(x: Expr, a: Expr, b: Expr, c: Expr, d: Expr) -> Expr:
    return apply("log", apply("max", apply("min", _ramp(x, a, b), _ramp(-x, -d, -c)), LEAST))


def _ramp(x: Expr, a: Expr, b: Expr) -> Expr:
    slope = (apply("min", apply("max", x, a), b) - a) / apply("max", b - a, LEAST)
    return apply("max", apply("at_least", x, b), slope)


SHAPES: dict[str, tuple[Callable[..., Expr], str]] = {
    "gauss": (_gauss, "width middle"),
    "gauss2": (_gauss2, "left_width left_middle right_width right_middle"),
    "gbell": (_gbell, "width slope middle"),
    "tri": (lambda x, a, b, c: _trap(x, a, b, b, c), "left_foot peak right_foot"),
    "trap": (_trap, "left_foot left_top right_top right_foot"),
}


def _log_degrees(piece: Memberships, x: Expr) -> dict[int, Expr]:
    """log mu for each feature that has memberships."""
    (log_degree, names), columns, degrees = SHAPES[saveable(piece.shape)], items(x), {}
    for k, own in enumerate(np.split(piece.parameters, np.cumsum(piece.counts)[:-1])):
        if len(own):
            what = f"{piece.shape} memberships of {x.labels[k] if x.labels else 'the feature'}"
            parameters = (constants(name, what, values) for name, values in zip(names.split(), own.T, strict=True))
            degrees[k] = named("log_mu", f"logarithms of the {what}", log_degree(columns[k], *parameters))
    return degrees


def _normalise(log_w: Expr) -> Expr:
    log_w = named("log_w", "logarithms of the firing strengths", log_w)
    top = named("top", "taken off first, so that the sum cannot underflow", total(log_w, "largest"))
    w = named("w", "strengths, relative to the strongest", apply("exp", log_w - top))
    return named("share", "normalised strengths", w / named("w_sum", "their sum", total(w)))


def _consequents(p: Array, x: Expr, what: str) -> Expr:
    """From rows by terms of (x, 1), or of (1) alone."""
    f = _affine(p[:, :-1], p[:, -1], x, what) if p.shape[1] > 1 else constants("f", what, p)
    return named("f", what, f)


def _sugeno(piece: Sugeno, x: Expr) -> Expr:
    x, terms = _shared(x), []
    for k, log_mu in _log_degrees(piece.memberships, x).items():
        uses = np.equal.outer(piece.rules[:, k], 1 + np.arange(piece.memberships.counts[k]))
        one_each = np.array_equal(uses, np.eye(len(uses)))  # as around clusters
        terms.append(log_mu if one_each else _dot("uses", "1 where a rule uses a membership", uses, log_mu))
    v = _normalise(reduce(add, terms)) if terms else number(1 / len(piece.rules))
    return stack([total(v * _consequents(p, x, "the rules' outputs")) for p in piece.consequents])


def _factorised_sugeno(piece: FactorisedSugeno, x: Expr) -> Expr:
    """Equation (2) of models/sugeno_grid.py."""
    x, factors = _shared(x), []
    anchored = np.split(piece.memberships.log_degrees(piece.anchors), np.cumsum(piece.memberships.counts)[:-1], axis=1)
    for k, log_mu in _log_degrees(piece.memberships, x).items():
        factors.append(_dot("M", "each tested row's normalised memberships", softmax(anchored[k]), _normalise(log_mu)))
    K = named("K", "overlap with each tested row", reduce(mul, factors or [number(1)]) + piece.pooling)
    U = regressors(piece.anchors, piece.order)
    return stack([total(K * _consequents(a[:, None] * U, x, "the tested rows' terms")) for a in piece.alpha.T])


FORMULAS: dict[type, Callable[[Any, Expr], Expr]] = {
    Encoding: _encoding,
    FillGaps: _fill_gaps,
    Lookup: _lookup,
    KeepSign: _keep_sign,
    Chain: _chain,
    SideBySide: _side_by_side,
    Sum: _sum,
    Linear: _linear,
    Rescale: _rescale,
    Asinh: _asinh,
    Sinh: _sinh,
    Clip: _clip,
    QuadraticTerms: _quadratic_terms,
    FeedForward: _feed_forward,
    RadialBasis: _radial_basis,
    Steps: _steps,
    KernelSum: _kernel_sum,
    Sugeno: _sugeno,
    FactorisedSugeno: _factorised_sugeno,
}
