"""A formula as a workbook: the sheets that a user types in and reads. cells.py lays out the calculation.

Every formula is stored with its value, for viewers that do not calculate. Users' text is only ever stored as a string.
"""

from io import BytesIO
from typing import Any

import numpy as np
from xlsxwriter import Workbook
from xlsxwriter.utility import xl_rowcol_to_cell as address

from refimpl.fitting.columns import Variable
from refimpl.fitting.export.cells import Calculation, Exact, write_text
from refimpl.fitting.export.formula import Formula
from refimpl.fitting.predictor import size_of
from refimpl.numerics.checks import Array

AGREEMENT = 1e-10  # of a target's largest tested value
PURPOSE = "go through the same formulas, and must give what refimpl worked out for them."
FIRST = 4  # the row of the first input, and of the first check, counted from 0
INPUT = {"bg_color": "#FFF8DC", "border": 1, "border_color": "#BBBBBB", "align": "right"}
STYLES: dict[str, dict[str, Any]] = {
    "title": {"bold": True, "font_size": 14},
    "bold": {"bold": True},
    "head": {"bold": True, "bottom": 1, "text_wrap": True},
    "right": {"bold": True, "bottom": 1, "text_wrap": True, "align": "right"},
    "number": INPUT,
    "category": INPUT | {"num_format": "@"},  # so that 5-10 does not become a date, nor =A a formula
    "flag": {"font_color": "#B00020", "bold": True, "indent": 1},
    "value": {"align": "right"},
    "unit": {"align": "center"},
    "middle": {"bold": True, "bottom": 1, "align": "center"},
}


def render(formula: Formula) -> bytes:
    checks = formula.examples
    X = np.vstack([checks[len(checks) // 2], checks])  # the user's own case starts as the middle one
    book = Workbook(stream := BytesIO(), {"in_memory": True})
    styles = {name: book.add_format(style) for name, style in STYLES.items()}
    front, checking, steps, constants = map(book.add_worksheet, ("Predict", "Checks", "Calculation", "Constants"))
    cells = [[f"Predict!{address(FIRST + k, 1)}" for k in range(X.shape[1])]]
    cells += [[f"Checks!{address(FIRST + n, 1 + k)}" for k in range(X.shape[1])] for n in range(len(checks))]
    calculation = Calculation(formula, X)
    calculation.write(steps, constants, cells, styles)
    _inputs(front, calculation, X[0], styles)
    row = _results(front, calculation, book, styles)
    table, agreed = _checks(checking, calculation, styles)
    notes = formula.conditions()
    notes += ["A mix can be unlike every tested one while each value is in range."]
    notes += ["Treat a prediction as a guide to a trial batch.", formula.title, *formula.contents]
    for k, note in enumerate(notes, row + 2):
        write_text(front, k, 0, note)
    verdicts = "The workbook reproduces its check rows.", "A CHECK ROW FAILS: see the sheet Checks."
    test = f'=IF(COUNTIF({table},"yes")={len(agreed)},"{verdicts[0]}","{verdicts[1]}")'
    front.write_formula(row + 1, 0, test, None, verdicts[not all(agreed)])
    for sheet in (front, checking, steps):
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
    book.close()
    return stream.getvalue()


def _value(sheet: Any, row: int, column: int, variable: Variable, x: float, style: Any = None) -> None:
    if variable.categories and variable.categories[int(x)]:
        write_text(sheet, row, column, variable.categories[int(x)], style)
    else:
        sheet.write(row, column, None if variable.categories or np.isnan(x) else Exact(x), style)


def _heading(sheet: Any, row: int, titles: list[str], styles: dict[str, Any]) -> None:
    for column, title in enumerate(titles):
        write_text(sheet, row, column, title, styles["middle" if title == "Unit" else "right" if column else "head"])


def _inputs(sheet: Any, calculation: Calculation, start: Array, styles: dict[str, Any]) -> None:
    sheet.hide_gridlines(2)
    model = calculation.formula.model
    longest = max(len(v.name) for v in (*model.inputs, *model.targets))
    for columns, width in (("A:A", min(max(longest + 4, 24), 90)), ("B:D", 18), ("E:E", 12), ("F:F", 30)):
        sheet.set_column(columns, width)
    sheet.write_string(0, 0, "Prediction from a fitted model", styles["title"])
    sheet.write_string(1, 0, "Type in the shaded cells.")
    _heading(sheet, FIRST - 1, ["Input", "Value", "Tested from", "to", "Unit", ""], styles)
    for row, (x, value) in enumerate(zip(calculation.formula.inputs, start, strict=True), FIRST):
        v, cell = x.value, address(row, 1)
        write_text(sheet, row, 0, v.name)
        _value(sheet, row, 1, v, value, styles["category" if v.categories else "number"])
        write_text(sheet, row, 4, v.unit, styles["unit"])
        gap = "taken as a gap" if v.gaps else "needs a number"
        if v.categories:
            choices = {"validate": "list", "source": f"={calculation.categories(x)}", "show_error": False}
            sheet.data_validation(row, 1, row, 1, choices)
            sheet.write_string(row, 2, "from the list", styles["value"])
            flag = f'=IF({calculation.cell(x, 0)}={len(v.categories)},"not a tested category","")'
        else:
            sheet.write_row(row, 2, [Exact(v.low), Exact(v.high)])
            outside = f"OR({cell}<{address(row, 2)},{cell}>{address(row, 3)})"
            flag = f'=IF(ISNUMBER({cell}),IF({outside},"outside the tested range",""),"{gap}")'
        sheet.write_formula(row, 5, flag, styles["flag"], gap if np.isnan(value) else "")


def _results(sheet: Any, calculation: Calculation, book: Any, styles: dict[str, Any]) -> int:
    """Returns the first free row."""
    formula = calculation.formula
    model, top = formula.model, FIRST + len(formula.inputs) + 1
    predicted = np.array([[calculation.values[0][y] for y in formula.outputs]])
    _heading(sheet, top, ["Result", "Prediction", f"{model.interval.level:.0%} from", "to", "Unit", ""], styles)
    for k, (y, v) in enumerate(zip(formula.outputs, model.targets, strict=True)):
        row, cell = top + 1 + k, address(top + 1 + k, 1)
        decimals = 3 - int(np.floor(np.log10(size_of(v) or 1)))  # four digits of the largest value
        shown = {"num_format": "0.000E+00" if decimals > 8 else f"{0:.{max(decimals, 0)}f}", "align": "right"}
        write_text(sheet, row, 0, v.name)
        write_text(sheet, row, 4, v.unit, styles["unit"])
        result = f'=IF(ISERROR(SUM({calculation.inputs})),"no prediction",{calculation.cell(y, 0)})'
        sheet.write_formula(row, 1, result, book.add_format(shown | {"bold": True}), predicted[0, k])
        half = f"SQRT(SUMSQ({model.interval.constant[k]:.17G},{model.interval.proportional[k]:.17G}*{cell}))"
        kept = {1: "MAX({},0)", -1: "MIN({},0)", 0: "{}"}[int(model.sign.signs[k])]
        for column, sign, end in zip((2, 3), "-+", model.bounds(predicted), strict=True):
            bound = f'=IF(ISNUMBER({cell}),{kept.format(cell + sign + half)},"")'
            sheet.write_formula(row, column, bound, book.add_format(shown), end[0, k])
    return top + 1 + len(formula.outputs)


def _checks(sheet: Any, calculation: Calculation, styles: dict[str, Any]) -> tuple[str, list[bool]]:
    """Returns the range that holds the comparisons, and how each comes out."""
    formula, model = calculation.formula, calculation.formula.model
    tested, parts = formula.tested, ["by refimpl", "by this workbook", "agrees"]
    parts = parts if tested is None else ["measured", *parts]
    titles = [
        "Simulated mix" if tested is None else "Row of the table",
        *(v.name for v in model.inputs),
        *(f"{v.name}, {p}" for v in model.targets for p in parts),
    ]
    sheet.write_string(0, 0, "Check rows", styles["title"])
    sheet.write_string(1, 0, f"{'Simulated mixes' if tested is None else 'Tested rows'} {PURPOSE}")
    sheet.set_column(0, len(titles) - 1, 20)
    sheet.set_row(FIRST - 1, 48)
    _heading(sheet, FIRST - 1, titles, styles)
    expected, verdicts = model.predict(formula.examples), []
    for n, example in enumerate(formula.examples):
        row = FIRST + n
        sheet.write_number(row, 0, n + 1 if tested is None else model.tested_rows[tested[n]])
        for column, (v, x) in enumerate(zip(model.inputs, example, strict=True), 1):
            _value(sheet, row, column, v, x, styles["value"])
        for k, (y, v) in enumerate(zip(formula.outputs, model.targets, strict=True)):
            column, ours = len(model.inputs) + len(parts) * (k + 1) - 3, calculation.values[n + 1][y]
            if tested is not None:
                _value(sheet, row, column, v, model.tested_targets[tested[n], k])
            sheet.write_number(row, column + 1, expected[n, k])
            sheet.write_formula(row, column + 2, f"={calculation.cell(y, n + 1)}", None, ours)
            allowed = AGREEMENT * size_of(v)
            verdicts.append(bool(abs(ours - expected[n, k]) <= allowed))
            test = f'=IF(ABS({address(row, column + 2)}-{address(row, column + 1)})<={allowed:.3G},"yes","NO")'
            sheet.write_formula(row, column + 3, test, styles["value"], "yes" if verdicts[-1] else "NO")
    return f"Checks!{address(FIRST, 1 + len(model.inputs))}:{address(row, len(titles) - 1)}", verdicts
