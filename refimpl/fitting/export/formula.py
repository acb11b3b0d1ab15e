"""A saved model as one formula, from named inputs to named targets, and the words that go with it in every format."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np

from refimpl import __version__
from refimpl.fitting.columns import Variable
from refimpl.fitting.export.expression import Expr, in_order, items, stack
from refimpl.fitting.export.folding import fold_scaling
from refimpl.fitting.export.pieces import express
from refimpl.fitting.export.surrogate import differences, holds_rows, surrogate
from refimpl.fitting.predictor import Predictor
from refimpl.numerics.checks import Array, Indices
from refimpl.tables.units import with_unit

NAME_LENGTH = 40  # MATLAB reads 63 characters of a name
SAMPLE = 200  # rows on which folding is tried, and from which the examples are taken
EXAMPLES = 5


@dataclass(frozen=True, eq=False)
class Formula:
    """An input is a number, NaN for a gap, or a category's index from 0. The index after the last is any other."""

    model: Predictor
    inputs: list[Expr]
    outputs: list[Expr]
    names: dict[Expr, str]  # in the order of calculation
    examples: Array  # rows of inputs, for a workbook's checks
    tested: Indices | None  # their positions among the tested rows, or None if they are simulated
    contents: list[str]  # sentences on whether it holds tested rows, and how far it is from `predict`

    @property
    def constants(self) -> list[Expr]:
        return [x for x in self.names if x.op == "constants"]

    @property
    def steps(self) -> list[Expr]:
        """The assignments."""
        return [x for x in self.names if x.op == "named"]

    @property
    def title(self) -> str:
        learner, rows = self.model.learner, len(self.model.tested_rows)
        return f"Exported by refimpl {__version__}: the model {learner!r}, fitted to {rows:,} rows."

    def conditions(self) -> list[str]:
        """What the tests never varied."""
        return [
            f"{v.name!r} was {repr(v.categories[0]) if v.categories else f'{v.low:g}'} in every tested row."
            for v in self.model.constants
        ]


def formula_of(model: Predictor, exact: bool = False) -> Formula:
    """Unless it is `exact`, the formula and its examples hold no tested row."""
    sample = np.unique(np.linspace(0, len(model.tested_rows) - 1, SAMPLE).astype(np.intp))
    if not holds_rows(model.model):
        contents = ["The formula holds no tested row, and gives what refimpl predicts."]
    elif exact:
        contents = ["THE FORMULA HOLDS THE INPUTS OF TESTED ROWS: whoever has it can recover those recipes."]
    else:
        full, model = model, surrogate(model)
        contents = [
            "The formula holds no tested row: it is a network that imitates the model.",
            *_distances(model, full),
        ]
    candidates = model.tested_inputs[sample] if exact else _simulated_examples(model)
    ranked = np.argsort(model.predict(candidates)[:, 0])
    chosen = ranked[np.unique(np.linspace(0, len(ranked) - 1, EXAMPLES).astype(int))]  # from low to high
    core = fold_scaling(model.model, model.encoding.predict(model.tested_inputs[sample]))
    names = _identifiers("x", model.inputs)
    inputs = [Expr("input", value=v, name=name) for v, name in zip(model.inputs, names, strict=True)]
    results = items(express(model.sign, express(core, express(model.encoding, stack(inputs)))))
    outputs = [
        Expr("named", (y,), name=name, meaning=f"the prediction of {titled(v)}")
        for y, v, name in zip(results, model.targets, _identifiers("y", model.targets), strict=True)
    ]
    tested = sample[chosen] if exact else None
    return Formula(model, inputs, outputs, in_order([*inputs, *outputs]), candidates[chosen], tested, contents)


def _distances(imitation: Predictor, model: Predictor) -> Iterator[str]:
    for v, d in zip(model.targets, differences(imitation, model).T, strict=True):
        typical, largest = (f"{float(f'{size:.2g}'):g}" for size in (np.sqrt(np.mean(d**2)), np.abs(d).max()))
        yield f"On the tested rows, {titled(v)} differs from the model by {typical} (RMS), and by {largest} at most."


def _simulated_examples(model: Predictor) -> Array:
    """Each input at random, within half the way from its mean to either end of its range. No single row shows in it."""
    rng, columns = np.random.default_rng(0), []
    for v, mean in zip(model.inputs, np.nanmean(model.tested_inputs, axis=0), strict=True):
        decimals = 3 - int(np.floor(np.log10(v.high - v.low or 1)))
        numbers = rng.uniform((v.low + mean) / 2, (mean + v.high) / 2, SAMPLE).round(decimals).clip(v.low, v.high)
        columns.append(rng.integers(len(v.categories), size=SAMPLE) if v.categories else numbers)
    return np.column_stack(columns).astype(float)


def titled(v: Variable) -> str:
    """A column's name, and its unit unless the name shows it. Within repr, users' text cannot end a comment."""
    return repr(v.name) if with_unit(v.name, v.unit) == v.name else f"{v.name!r} in {v.unit!r}"


def _identifiers(prefix: str, variables: Sequence[Variable]) -> list[str]:
    """Distinct ASCII names. The prefix keeps them apart from every language's words and from the formula's own."""
    names: list[str] = []
    for k, variable in enumerate(variables, 1):
        plain = re.sub("[\u0300-\u036f]", "", normalize("NFKD", variable.name.casefold()))
        name = f"{prefix}_{'_'.join(re.findall('[a-z0-9]+', plain))[:NAME_LENGTH].rstrip('_') or k}"
        while name in names:
            name += f"_{k}"
        names.append(name)
    return names
