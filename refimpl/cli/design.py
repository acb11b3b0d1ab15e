"""`refimpl design`: the best mix that meets requirements. It exits with 1 if there is none."""

import argparse
import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

from refimpl.cli.main import note
from refimpl.concrete.design.api import MAX_LEVELS, design, sweep
from refimpl.concrete.design.limits import NUMBER
from refimpl.concrete.design.rules import CLOSE
from refimpl.concrete.design.text import design_text, sweep_text
from refimpl.tables.files import write_files

OPTIONS = ("minimize", "maximize", "factors", "require", "factor", "densities", "volume", "distance", "margin", "seed")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add, many = parser.add_argument, dict[str, Any](nargs="+", action="extend", default=[])
    add("model", metavar="MODEL", help="the model.json that `refimpl fit` wrote")
    aim = parser.add_mutually_exclusive_group(required=True).add_argument
    aim(
        "--minimize", metavar="FACTORS|TARGET", help="a table of ingredient and factor (one left out is 0), or a target"
    )
    aim("--maximize", metavar="TARGET", help="such as strength")
    add("--factors", metavar="FACTORS", help='with a TARGET, the table for a limit such as "total<=300"')
    add("--factor", metavar="COL", help="the column of FACTORS to use, if it has several")
    add(
        "--require", **many, metavar="LIMIT", help='in quotes: "strength>=50" "cement<=400" "water/(cement+slag)<=0.45"'
    )
    add("--fix", **many, metavar="COL=VALUE", help="such as age=28 or fibre=steel")
    add("--densities", metavar="TABLE", help="a table of ingredient and density, for a volume balance")
    add("--volume", type=float, metavar="V", help="that the ingredients fill (default: 1; 0.98 leaves 2 %% for air)")
    add("--distance", type=float, default=CLOSE, metavar="D", help="from a tested mix; 1 is far (default: %(default)s)")
    add(
        "--no-margin",
        dest="margin",
        action="store_false",
        help="require the prediction, not its interval's cautious end",
    )
    add("--sweep", metavar="LIMIT", help='design for a range of levels, such as "strength>=30:60:10"')
    add("--plot", type=Path, metavar="FILE.png", help="where the sweep's plot goes (default: sweep.png)")
    add("--seed", type=int, default=0, metavar="N", help="the same seed gives the same result")
    add("--json", action="store_true", help="print the answer as JSON")


def run(arguments: argparse.Namespace) -> int:
    options: dict[str, Any] = {name: getattr(arguments, name) for name in OPTIONS} | {"fix": _fixed(arguments.fix)}
    if arguments.sweep:
        return _sweep(arguments, options)
    if arguments.plot:
        raise ValueError('--plot needs a sweep, such as --sweep "strength>=30:60:10"')
    result = design(arguments.model, **options)
    for text in result.notes:
        note(f"note: {text}")
    if arguments.json and not result.success:
        note(f"refimpl: {result.message}")
    print(_json(asdict(result)) if arguments.json else design_text(result))
    return 0 if result.success else 1


def _sweep(arguments: argparse.Namespace, options: dict[str, Any]) -> int:
    from refimpl.concrete.design.plot import sweep_plot
    from refimpl.reporting.style import png

    if (plot := arguments.plot or Path("sweep.png")).suffix.lower() != ".png":
        raise ValueError(f"--plot must name a .png file, not {plot}")
    swept, levels = _levels(arguments.sweep)
    result = sweep(arguments.model, swept=swept, levels=levels, **options)
    for text in dict.fromkeys(text for each in result.designs for text in each.notes):
        note(f"note: {text}")
    designs = [{"level": level} | asdict(each) for level, each in zip(result.levels, result.designs, strict=True)]
    print(_json({"sweep": designs}) if arguments.json else sweep_text(result))
    total = f"{arguments.factor or Path(arguments.minimize or '').stem}: total of factor × amount"
    write_files({plot: png(sweep_plot(result, total))})
    note(f"Wrote {plot}")
    return 0 if any(each.success for each in result.designs) else 1


def _fixed(words: list[str]) -> dict[str, str]:
    fixed: dict[str, str] = {}
    for word in words:
        name, sign, value = word.rpartition("=")
        if not sign or name.endswith(("<", ">")):
            raise ValueError(f"--fix takes COL=VALUE, such as age=28, not {word!r}; limits go to --require")
        if fixed.setdefault(name, value) != value:
            raise ValueError(f"{name!r} is fixed twice")
    return fixed


def _levels(text: str) -> tuple[str, list[float]]:
    """The requirement without its number, and the levels of FROM:TO:STEP, both ends included."""
    number = rf"\s*(-?{NUMBER})\s*"
    if not (match := re.fullmatch(rf"(.*[<>≤≥]=?){number}:{number}:{number}", text)):
        raise ValueError(f'--sweep takes a limit with FROM:TO:STEP, such as "strength>=30:60:10", not {text!r}')
    first, last, step = map(float, match.groups()[1:])
    if not step or not 0 <= (last - first) / step < MAX_LEVELS:
        raise ValueError(f"--sweep must step from {first:g} to {last:g} in at most {MAX_LEVELS} levels")
    return match[1], [float(f"{first + k * step:.12g}") for k in range(int((last - first) / step + 1e-9) + 1)]


def _json(answer: dict[str, Any]) -> str:
    return json.dumps(answer, indent=2, ensure_ascii=False, allow_nan=False)
