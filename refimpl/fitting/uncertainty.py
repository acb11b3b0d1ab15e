"""From the chosen model's held-out errors to its intervals, its source terms and its score for a known source."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, cast

import numpy as np

from refimpl.estimators.evidence import Tests, choose_covariance
from refimpl.estimators.transforms import standard_inputs
from refimpl.evaluation.cross_validation import HeldOut
from refimpl.evaluation.domain import SAMPLED_ANCHORS, Domain, learn_domain, nearest_distance
from refimpl.evaluation.intervals import Interval, Widening, learn_interval, learn_widening
from refimpl.evaluation.sources import errors_when_known, share_between, steadying
from refimpl.evaluation.splits import Split
from refimpl.fitting.dataset import Dataset
from refimpl.fitting.predictor import Predictor, size_of
from refimpl.fitting.workers import Run
from refimpl.models.encoding import Encoding, KeepSign
from refimpl.models.kernel import SourceTerms
from refimpl.models.maps import Chain, Model
from refimpl.numerics.checks import Array


class BySource(NamedTuple):
    """What the sources show, for one target."""

    terms: SourceTerms
    known: HeldOut  # each mix's prediction after calibration on the other mixes of its source
    between: float  # the share of the errors' variance that lies between sources


def with_intervals(
    name: str, fitted: Chain, data: Dataset, splits: Sequence[Split], held_out: HeldOut, seed: int, run: Run
) -> tuple[Predictor, tuple[BySource, ...]]:
    """The model that was fitted to all rows, with what its held-out errors show."""
    encoding, model, sign = cast(tuple[Encoding, Model, KeepSign], fitted.stages)
    features = encoding.predict(data.X)
    interval = learn_interval(held_out.measured, held_out.predicted, data.groups[held_out.rows])
    domain, standardising = learn_domain(features, data.groups), standard_inputs(features)
    distances = _held_out_distances(domain, features, splits, seed)
    study = partial(_study_errors, data, standardising.predict(features), held_out, distances, interval, seed)
    studied = run([partial(study, k) for k in range(len(data.targets))])
    by_source = tuple(found for _, found in studied if found)
    predictor = Predictor(
        learner=name,
        inputs=data.inputs,
        targets=data.targets,
        constants=data.constants,
        encoding=encoding,
        model=model,
        sign=sign,
        interval=interval,
        domain=domain,
        tested_inputs=data.X,
        tested_targets=data.Y,
        tested_rows=data.rows,
        standardising=standardising,
        widenings=tuple(widening for widening, _ in studied),
        source_terms=tuple(each.terms for each in by_source),
    )
    return predictor, by_source


def _held_out_distances(domain: Domain, features: Array, splits: Sequence[Split], seed: int) -> Array:
    """From each held-out row to the training rows of its split, one split after another."""
    U, rng = domain.whitening.predict(features), np.random.default_rng(seed)
    nearest = [nearest_distance(U[test], U[rng.permutation(train)[:SAMPLED_ANCHORS]]) for train, test in splits]
    return np.concatenate(nearest) / domain.radius


def _study_errors(
    data: Dataset, Z: Array, held_out: HeldOut, distances: Array, interval: Interval, seed: int, k: int
) -> tuple[Widening, BySource | None]:
    """For target k. Z holds all rows' standardised features. Only the first repeat of the splits is learnt from."""
    measured = ~np.isnan(held_out.measured[:, k])
    one, rng = held_out.only(k), np.random.default_rng(seed)
    first = one.first_repeat
    rows = one.rows[first]
    half_widths = interval.half_width(held_out.predicted)[measured, k]
    relative = (one.measured - one.predicted)[:, 0] / np.where(half_widths > 0, half_widths, np.inf)
    errors = Tests(Z[rows], relative[first], data.groups[rows], data.mixes[rows], np.ones(len(rows)))
    widening = learn_widening(errors, distances[measured][first], rng)
    if data.sources is None:
        return widening, None
    warp = steadying(interval, k, size_of(data.targets[k]))
    r = (warp.predict(one.measured) - warp.predict(one.predicted))[:, 0]
    terms = choose_covariance(replace(errors, y=r[first]), rng, with_trend=False).source
    sources, mixes = data.sources[one.rows], data.mixes[one.rows]
    left = errors_when_known(terms, Z[one.rows], r, one.splits * data.group_count + sources, mixes)
    known = replace(one, predicted=warp.inverse().predict(warp.predict(one.measured) - left[:, None]))
    return widening, BySource(terms, known, share_between(r[first], errors.sources, errors.mixes))
