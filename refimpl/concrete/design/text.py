"""A design or a sweep, for the terminal."""

from textwrap import fill
from typing import Any

from refimpl.concrete.design.mix import Design, Sweep
from refimpl.reporting.text import cell_text, text_table

WIDTH = 110


def design_text(design: Design) -> str:
    parts = [fill(design.message, WIDTH), _mixes(design), fill(_comparison(design), WIDTH)]
    if design.binding:
        rows = [[each["constraint"], each["source"], each["shadow_price"]] for each in design.binding]
        parts.append(
            text_table(["binding constraint", "from", "shadow price"], rows)
            + f"\nA shadow price is the change in {_aim(design)} for each unit by which that limit rises."
        )
    return "\n\n".join(parts)


def sweep_text(sweep: Sweep) -> str:
    """One column for each level, and the reason where a level has no design."""
    names = list(sweep.designs[0].mix or sweep.designs[0].closest or ())
    rows: list[list[Any]] = [[name, *((each.mix or {}).get(name) for each in sweep.designs)] for name in names]
    rows.append(["total of factor × amount", *(each.cost for each in sweep.designs)])
    aim = _aim(sweep.designs[0]).removeprefix("the ")
    if sweep.designs[0].goal:
        rows.append([f"{aim} of the design", *(each.objective for each in sweep.designs)])
    best = [(each.best_tested or {}).get("objective") for each in sweep.designs]
    rows.append([f"{aim} of the best tested mix", *best])
    levels = [f"{level:g}" for level in sweep.levels]
    verdicts = {each.message: None for each in sweep.designs if each.success}
    verdicts |= {
        f"At {level}: {each.message}": None
        for level, each in zip(levels, sweep.designs, strict=True)
        if not each.success
    }
    return "\n\n".join(
        [text_table([f"required {sweep.name}", *levels], rows), *(fill(text, WIDTH) for text in verdicts)]
    )


def _aim(design: Design) -> str:
    return design.goal.partition(" ")[2] if design.goal else "the total"


def _mixes(design: Design) -> str:
    """The design beside tested mixes, one a column."""
    ours = {"mix": design.mix or design.closest, "cost": design.cost, "predicted": design.predicted}
    columns: list[tuple[str, dict[str, Any]]] = [("design" if design.success else "NOT a design", ours)]
    columns += [("nearest tested" if k == 0 else "next", each) for k, each in enumerate(design.nearest)]
    columns += [("best tested", design.best_tested)] if design.best_tested else []
    header, mixes = zip(*columns, strict=True)
    rows = [[name, *(each["mix"][name] for each in mixes)] for name in mixes[0]["mix"]]
    rows.append(["total of factor × amount", *(each["cost"] for each in mixes)])
    for name in design.predicted:
        rows.append([f"{name}, measured", *(each.get("measured", {}).get(name) for each in mixes)])
        for part, label in (("value", "predicted"), ("low", "low end"), ("high", "high end")):
            rows.append([f"{name}, {label}", *(each["predicted"][name][part] for each in mixes)])
    rows.append(
        ["distance (1 is far)", *(round(each["distance"], 2) if "distance" in each else None for each in mixes)]
    )
    rows.append(
        ["row of the table", *(f"your {each['row']}" if each.get("local") else each.get("row") for each in mixes)]
    )
    return text_table(["", *header], rows)


def _comparison(design: Design) -> str:
    if design.best_tested is None:
        return "No tested mix with the fixed values and a known total meets the requirements as measured."
    best = design.best_tested["objective"]
    if design.goal:
        return f"The best tested mix that met the requirements has a measured {_aim(design)} of {cell_text(best)}."
    text = f"The best tested mix that met the requirements has a total of {cell_text(best)}"
    if design.cost is None:
        return f"{text}."
    text += f", and the design {cell_text(design.cost)}."
    return text + " The tested mix is lower: it only had to pass as measured. Consider it too." * (best < design.cost)
