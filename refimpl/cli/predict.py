"""`refimpl predict`: a table with predictions, intervals and a flag added, as CSV."""

import argparse
import sys
from pathlib import Path

from refimpl.cli.main import note
from refimpl.cli.results import with_results
from refimpl.cli.table_options import add_table_options, table_from
from refimpl.fitting.model_file import load_model
from refimpl.fitting.new_rows import ignored_columns, read_inputs, seen_before
from refimpl.fitting.predict import predict
from refimpl.fitting.predictor import Predictor
from refimpl.fitting.verdict import SCORE_HEADINGS
from refimpl.matlab.table_prediction import from_matlab, predict_table, read_model
from refimpl.reporting.text import text_table
from refimpl.tables.files import refuse_replacing, write_files
from refimpl.tables.table import Table


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model.json from `refimpl fit`, or a .mat, .m or .fis file")
    parser.add_argument("table", metavar="TABLE", help="rows to predict, with the model's inputs in any order")
    parser.add_argument("--out", type=Path, metavar="FILE", help="write the CSV here (default: standard output)")
    matlab = parser.add_argument_group("MATLAB's files", "they give no interval")
    matlab.add_argument("--inputs", nargs="+", metavar="COL", help="the column for each input, in the model's order")
    matlab.add_argument("--network", metavar="NAME", help="which network of a .mat file that has several")
    add_table_options(parser)


def run(arguments: argparse.Namespace) -> None:
    if arguments.out:
        _check_destination(arguments.out, Path(arguments.table), Path(arguments.model))
    scores: dict[str, dict[str, float]] = {}
    if from_matlab(arguments.model):
        imported, table = read_model(arguments.model, arguments.network), table_from(arguments, arguments.table)
        added, notes = predict_table(imported, table, arguments.inputs)
        for remark in notes:
            note(f"note: {remark}")
    elif arguments.network:
        raise ValueError("--network chooses within a .mat file")
    else:
        model, table = load_model(arguments.model), table_from(arguments, arguments.table)
        added = predict(model, table, inputs=arguments.inputs)
        scores = added.scores
        ignored, warned_of = ignored_columns(model, table)
        if ignored and not warned_of:
            note(f"note: {ignored}")
    text = with_results(table, added)
    if arguments.out:
        write_files({arguments.out: text})
    else:
        sys.stdout.write(text)
    if scores:
        (print if arguments.out else note)(_scored(model, table, scores))


def _scored(model: Predictor, table: Table, scores: dict[str, dict[str, float]]) -> str:
    """The scores against the table's measured values, and whether they are a fair test."""
    headings = {key: SCORE_HEADINGS[key] for key in ("rmse", "mae", "r2", "within20")} | {"covered": "in the interval"}
    rows = [[name, each["rows"], *(each[key] for key in headings)] for name, each in scores.items()]
    text = text_table(["measured", "rows", *headings.values()], rows)
    if seen := seen_before(model.inputs, model.tested_inputs, read_inputs(model.inputs, table)).sum():
        text += f"\n{seen} of the {len(table)} rows are of mixes that the model was fitted to, which flatters it."
    return text


def _check_destination(out: Path, table: Path, model: Path) -> None:
    refuse_replacing(out, table, model, model / "model.json")
    if out.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise ValueError(f"predictions are written as CSV, which spreadsheets open; name {out.with_suffix('.csv')}")
