"""`refimpl calibrate`: adapt a model to one laboratory, and say what changed."""

import argparse
from pathlib import Path

import numpy as np

from refimpl.cli.main import note
from refimpl.cli.table_options import add_table_options, table_from
from refimpl.fitting.calibrate import MAX_TESTS, calibrate
from refimpl.fitting.model_file import load_model, save_model
from refimpl.fitting.new_rows import Measured, mixes_of, read_measured
from refimpl.fitting.predictor import Predictor
from refimpl.fitting.verdict import amount, digits, label
from refimpl.reporting.text import text_table
from refimpl.tables.files import refuse_replacing

SHOWN_TESTS = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model.json from `refimpl fit`, or its folder")
    parser.add_argument("table", metavar="MY_TESTS", help=f"1 to {MAX_TESTS:,} tests: the inputs and what was measured")
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="for the new model, such as ours.json")
    add_table_options(parser)


def run(arguments: argparse.Namespace) -> None:
    refuse_replacing(arguments.out, arguments.table, arguments.model, Path(arguments.model, "model.json"))
    general, table = load_model(arguments.model), table_from(arguments, arguments.table)
    ours, tests = calibrate(general, table), read_measured(general.inputs, general.targets, table)
    save_model(ours, arguments.out)
    for k in range(len(ours.targets)):
        print(*_changes(general, ours, tests, k), sep="\n", end="\n\n")
    if not ours.source_terms:
        note(
            "note: this model was fitted without sources, so it gains only an offset, shrunk towards zero, and its "
            "interval now allows for the doubt about that offset"
        )
    print(f"Wrote {arguments.out}. It contains the fitted table and your tests.")


def _changes(general: Predictor, ours: Predictor, tests: Measured, k: int) -> list[str]:
    target, tested = ours.targets[k], ~np.isnan(tests.Y[:, k])
    if not tested.any():
        return [f"{target.name} was not tested, and is predicted as before."]
    X, y, models = tests.X[tested], tests.Y[tested, k], (general, ours)
    before, after = (model.predict(X)[:, k] for model in models)
    wide, narrow = (np.median(model.half_width(model.predict(X), X)[:, k]) for model in models)
    mixes = len(np.unique(mixes_of(ours.inputs, X)))
    lines = zip(tests.rows[tested].tolist()[:SHOWN_TESTS], y.tolist(), before.tolist(), after.tolist(), strict=False)
    miss, shift = (y - before).mean(), (after - before).mean()
    return [
        f"{label(target)}, from {len(y)} test{'s' * (len(y) > 1)} of {mixes} mix{'es' * (mixes > 1)}:",
        text_table(["row", "measured", "before", "after"], lines),
        f"On average your tests lie {amount(abs(miss), target)} {'above' if miss > 0 else 'below'} the general model.",
        f"For mixes like them, predictions {'rise' if shift > 0 else 'fall'} by about {amount(abs(shift), target)}, "
        f"and the {100 * ours.interval.level:.0f} % interval goes from ±{digits(wide)} to ±{amount(narrow, target)}.",
    ]
