"""`calibrate`: keep the general model, and add what a few tests show of one laboratory (evaluation/sources.py)."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np

from refimpl.estimators.transforms import standard_inputs
from refimpl.evaluation.sources import LocalTests, offset_only, steadying
from refimpl.fitting.columns import Variable
from refimpl.fitting.model_file import as_predictor
from refimpl.fitting.new_rows import (
    Measured,
    ignored_columns,
    mixes_of,
    other_constants,
    read_measured,
    remarks,
    untested_values,
)
from refimpl.fitting.predictor import Laboratory, Predictor, size_of
from refimpl.models.committee import Sum
from refimpl.models.maps import Chain, Model, SideBySide
from refimpl.numerics.checks import Array, Indices
from refimpl.tables.read import read_table
from refimpl.tables.table import Table

MAX_TESTS = 2000  # the time grows with the cube of this; so many tests can be fitted by themselves
IMPLAUSIBLE = 10.0  # half-widths of the interval, or 16 standard deviations: a slip or another unit, not a laboratory
OTHER_UNIT = 5  # a factor; the least between usual units of strength is 6.9, from ksi to MPa


def calibrate(model: Any, table: Any) -> Predictor:
    """Adapt a model to one laboratory, from one of its tests or more.

    If the model was fitted with a source column, it gains that laboratory's offset and its smooth deviation from the
    common trend, and its intervals narrow. Any other model gains an offset, which is shrunk towards zero.

    Parameters
    ----------
    model : path or model
        A model file, or what `fit` or `load_model` returned. It must not be calibrated already.
    table : path, data frame or mapping of columns
        The laboratory's tests: the model's inputs, and at least one of its targets. At most 2,000 rows.

    Returns
    -------
    Predictor
        A new model, for `predict`, `design`, `export` and `save_model`. A target that was not tested is as before.

    Examples
    --------
    >>> import refimpl
    >>> general = refimpl.fit(refimpl.data.example_path("slump"), "strength", models="ridge")
    >>> mix = dict(cement=280, slag=90, fly_ash=110, water=200, superplasticizer=9)
    >>> mix |= dict(coarse_aggregate=880, fine_aggregate=740)
    >>> before = refimpl.predict(general, mix)["strength_predicted"]
    >>> ours = calibrate(general, mix | {"strength": before - 2})
    >>> print((refimpl.predict(ours, mix)["strength_predicted"] - before).round(1))
    [-1.]
    """
    general, table = as_predictor(model), read_table(table)
    if general.laboratory:
        raise ValueError("this model is calibrated already; calibrate the general one again, on all your tests")
    tests = _read_tests(general, table)
    ignored, matters = ignored_columns(general, table)
    notes = [ignored] if matters else []
    notes += remarks(tests.rows, untested_values(general.inputs, tests.X), "the model's error may pass for an offset")
    for note in notes + _check_plausible(general, tests):
        warnings.warn(note, stacklevel=2)

    features = general.encoding.predict(tests.X)
    standardising = general.standardising or standard_inputs(general.encoding.predict(general.tested_inputs))
    Z, mixes = standardising.predict(features), mixes_of(general.inputs, tests.X)
    parts, local, narrowing = zip(
        *(_adapt(general, k, standardising, features, Z, mixes, y) for k, y in enumerate(tests.Y.T)), strict=True
    )
    anchors = np.vstack([general.domain.anchors, general.domain.whitening.predict(features)])
    return replace(
        general,
        inputs=tuple(map(_including, general.inputs, tests.X.T)),
        model=SideBySide(parts),
        interval=general.interval.times(np.array(narrowing)),
        domain=replace(general.domain, anchors=anchors),
        tested_inputs=np.vstack([general.tested_inputs, tests.X]),
        tested_targets=np.vstack([general.tested_targets, tests.Y]),
        tested_rows=np.concatenate([general.tested_rows, tests.rows]),
        standardising=standardising,
        laboratory=Laboratory(len(tests.rows), local, general.interval),
    )


def _adapt(
    general: Predictor, k: int, standardising: Model, features: Array, Z: Array, mixes: Indices, y: Array
) -> tuple[Model, LocalTests | None, float]:
    """For target k: its model, its tests, and the factor on its interval for a mix that is like none of them."""
    part = general.model.parts[k] if isinstance(general.model, SideBySide) else general.model
    tested = ~np.isnan(y)
    if not tested.any():
        return part, None, 1.0
    warp = steadying(general.interval, k, size_of(general.targets[k]))
    steadied = Chain((part, warp))
    errors = (warp.predict(y[tested, None]) - steadied.predict(features[tested]))[:, 0]
    if general.source_terms:
        terms = general.source_terms[k]
        variance = terms.variance
    else:
        terms = offset_only(general.interval, k, warp, Z.shape[1])
        variance = terms.mix + terms.noise  # the general interval makes no room for an offset
    local = LocalTests.of(terms, Z[tested], mixes[tested], errors)
    model = Chain((Sum((steadied, Chain((standardising, local.correction())))), warp.inverse()))
    return model, local, float(np.sqrt(local.far_variance / variance))


def _read_tests(general: Predictor, table: Table) -> Measured:
    """A test at another age than the model's only one would pass for an offset of the laboratory."""
    tests = read_measured(general.inputs, general.targets, table)
    if (count := len(tests.rows)) > MAX_TESTS:
        raise ValueError(f"there are {count:,} tests, and the limit is {MAX_TESTS:,}; fit a model to them instead")
    if causes := remarks(table.rows, other_constants(general.constants, table), "leave out the tests"):
        raise ValueError(causes[0])
    return tests


def _check_plausible(general: Predictor, tests: Measured) -> list[str]:
    """Refuse a test far outside both its interval and all that was ever measured. Name a target that seems scaled."""
    predicted, notes = general.predict(tests.X), []
    half_widths = general.half_width(predicted, tests.X)
    for v, y, p, h in zip(general.targets, tests.Y.T, predicted.T, half_widths.T, strict=True):
        for i in np.flatnonzero(np.abs(y - p) > np.maximum(IMPLAUSIBLE * h, 2 * (v.high - v.low))):
            raise ValueError(
                f"{v.name!r} is {y[i]:g} in row {tests.rows[i]}, where the model expects about {p[i]:.3g}; "
                "check that cell and its unit"
            )
        scaled = (np.abs(y - p) > h) & (np.maximum(abs(y), abs(p)) > OTHER_UNIT * np.minimum(abs(y), abs(p)))
        if scaled.any() and (scaled | np.isnan(y)).all():
            notes.append(f"every {v.name!r} is off by a factor above {OTHER_UNIT}; is it in the model's unit?")
    return notes


def _including(variable: Variable, x: Array) -> Variable:
    """The same input, with a tested range that takes in these values."""
    low, high = np.nanmin([variable.low, *x]), np.nanmax([variable.high, *x])
    return replace(variable, low=float(low), high=float(high))
