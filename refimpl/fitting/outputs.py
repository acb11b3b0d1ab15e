"""The files that `fit` writes into its folder."""

import json
import os
import re
import warnings
from pathlib import Path
from tempfile import TemporaryFile

import numpy as np

from refimpl.evaluation.cross_validation import HeldOut
from refimpl.fitting.comparison import Comparison
from refimpl.fitting.dataset import Dataset
from refimpl.fitting.model_file import model_text
from refimpl.fitting.verdict import statistics
from refimpl.tables.csv_output import csv_text
from refimpl.tables.files import refuse_replacing, write_files
from refimpl.tables.roles import roles_text

FILES = (
    "model.json",
    "scores.json",
    "report.html",
    "roles.csv",
    "held_out.csv",
    "statistics.csv",
    "test_predictions.csv",
)
FIGURES = "figures"
FIGURE = re.compile(r"(errors|sources|test|importance|effects|correlations)(-\d+)?\.svg")  # as report.py names them


def refuse_unwritable(folder: Path) -> None:
    """Fail now, and not after the work. Nothing is left behind."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    try:
        TemporaryFile(dir=nearest).close()
    except OSError as error:
        raise ValueError(f"cannot write to the folder {folder}: {error.strerror}") from None


def check_folder(folder: Path, *read: object) -> None:
    """Whether `fit` can write its files, and spare the tables that it has `read`."""
    refuse_unwritable(folder)
    refuse_unwritable(folder / FIGURES)
    for name in FILES:
        if (folder / name).is_dir():
            raise ValueError(f"cannot write {folder / name}: it is a folder")
        refuse_replacing(folder / name, *(path for path in read if isinstance(path, str | os.PathLike)))


def write_outputs(result: Comparison, folder: Path) -> None:
    """A file of an earlier fit that this one has no counterpart for is removed, or it would pass for this one's."""
    from refimpl.fitting.report import fit_report

    page = fit_report(result)
    contents: dict[str, str | bytes] = {
        "scores.json": json.dumps(result.scores, indent=2, ensure_ascii=False) + "\n",
        "report.html": page.html(),
        "roles.csv": roles_text(result.data.roles),
        "held_out.csv": _held_out(result),
        "statistics.csv": csv_text(*statistics(result.data)),
        **{f"{FIGURES}/{name}.svg": image for name, image in page.drawings.items()},
    }
    if test := result.test:
        columns = {"row": test.measured.rows, "mix_was_fitted": test.seen.astype(int)}
        contents["test_predictions.csv"] = _with_predictions(columns, result.data, test.tested)
    try:
        contents["model.json"] = model_text(result)
    except ValueError as error:
        warnings.warn(f"model.json was not written: {error}", stacklevel=3)
    write_files({folder / name: content for name, content in contents.items()})
    figures = [f"{FIGURES}/{name}" for name in os.listdir(folder / FIGURES) if FIGURE.fullmatch(name)]
    for name in {*FILES, *figures} - set(contents):
        (folder / name).unlink(missing_ok=True)


def _held_out(result: Comparison) -> str:
    """A line for each row in each repeat. Repeats, folds and mixes are numbered from 1."""
    data, held_out = result.data, result.held_out[result.chosen]
    folds = len(result.splits) // int(np.bincount(held_out.rows).max())
    repeat, fold = np.divmod(held_out.splits, folds)
    columns = {"row": data.rows[held_out.rows], "repeat": repeat + 1, "fold": fold + 1}
    columns["mix"] = data.mixes[held_out.rows] + 1
    if data.sources is not None:
        columns["source"] = np.array(data.source_names, dtype=object)[data.sources[held_out.rows]]
    return _with_predictions(columns, data, result.held_out)


def _with_predictions(columns: dict[str, np.ndarray], data: Dataset, models: dict[str, HeldOut]) -> str:
    header, values = list(columns), list(columns.values())
    for k, target in enumerate(data.targets):
        header += [f"{target.name}_measured", *(f"{target.name}_{name}" for name in models)]
        values += [next(iter(models.values())).measured[:, k], *(each.predicted[:, k] for each in models.values())]
    return csv_text(header, zip(*(column.tolist() for column in values), strict=True))
