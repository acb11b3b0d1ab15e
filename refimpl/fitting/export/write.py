"""Write a saved model as an explicit formula: a workbook, Python, C, MATLAB or LaTeX (docs/export.md)."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

from refimpl.fitting.export.formula import formula_of
from refimpl.fitting.model_file import as_predictor
from refimpl.numerics.checks import as_flag, choose
from refimpl.tables.files import PathLike, refuse_replacing, write_files

SUFFIXES = {"xlsx": ".xlsx", "python": ".py", "c": ".c", "matlab": ".m", "latex": ".tex"}
_SOURCE = 2_000_000, "a source file", "fit a smaller one, or use fewer inputs"  # about 45 MB of text
LIMITS = {  # the most constants, what holds no more, and what to do instead
    "xlsx": (1_000_000, "a workbook", "export it as code"),
    "latex": (5000, "LaTeX", "export it as a workbook or as code"),  # about 25 pages
    **dict.fromkeys(("python", "c", "matlab"), _SOURCE),
}
TABLES = (".csv", ".tsv", ".xls", ".ods", ".json", ".html")  # a slip in --out must not cost the user's data


def export(model: Any, to: str | None = None, out: PathLike | None = None, exact: bool = False) -> str | bytes:
    """A fitted model as an explicit formula, which by default holds no tested row.

    Parameters
    ----------
    model : path, or what `fit`, `calibrate` or `load_model` returned
    to : {"xlsx", "python", "c", "matlab", "latex"}, optional
        The format. By default the ending of `out` decides.
    out : path, optional
        Where to write it.
    exact : bool, default False
        Export the model itself, even where its formula holds tested rows, as the committee's does. By default such a
        model is replaced by a network that imitates it, and the export states how far that is from `predict`.

    Returns
    -------
    str, or bytes for a workbook
    """
    return described_export(model, to, out, exact)[0]


def described_export(model: Any, to: str | None, out: PathLike | None, exact: bool) -> tuple[str | bytes, str]:
    """The same, and a sentence on what it holds."""
    path = None if out is None else Path(out)
    if path and path.is_dir():
        raise ValueError(f"cannot write {path}: it is a folder; name a file")
    to = _format(to, path)
    if path and isinstance(model, str | os.PathLike):
        refuse_replacing(path, model, Path(model, "model.json"), what="the model")
    if path and path.suffix.lower() in TABLES:
        raise ValueError(f"{path} is named like a table or a report; end its name in {SUFFIXES[to]}")
    formula = formula_of(as_predictor(model), as_flag(exact, "exact"))
    limit, where, advice = LIMITS[to]
    if (size := sum(x.value.size for x in formula.constants)) > limit:
        raise ValueError(
            f"this {formula.model.learner} model is too large for {where}: it has {size:,} constants, "
            f"and the limit is {limit:,}; {advice}"
        )
    render = import_module(f"refimpl.fitting.export.{to}").render
    content = render(formula, path.stem) if to == "matlab" and path else render(formula)
    if path:
        write_files({path: content})
    checks = " The sheet Checks holds five tested rows, with their results." * (exact and to == "xlsx")
    return content, " ".join(formula.contents) + checks


def _format(to: str | None, path: Path | None) -> str:
    implied = next((name for name, suffix in SUFFIXES.items() if path and path.suffix.lower() == suffix), None)
    if (to := to or implied) is None:
        raise ValueError(
            f"name a format with --to ({', '.join(SUFFIXES)}), or end --out in {', '.join(SUFFIXES.values())}"
        )
    suffix = choose(SUFFIXES, to, "format")
    if implied not in (None, to):
        raise ValueError(f"{path} is named like a file of {implied}, but the format is {to}; end its name in {suffix}")
    return to
