"""A formula laid out in cells, with only the functions that Excel 2010 has.

The sheet Calculation has a row for each value and a column for each case: the user's own, then the check rows. So
every vector runs down a column, and on the sheet Constants a matrix W[i][j] has j running down and i across.
"""

from math import prod
from typing import Any

import numpy as np
from xlsxwriter.utility import xl_col_to_name
from xlsxwriter.utility import xl_rowcol_to_cell as address

from refimpl.fitting.export.expression import Expr, evaluate
from refimpl.fitting.export.formula import Formula
from refimpl.fitting.export.printer import Printer
from refimpl.numerics.checks import Array

MAX_FORMULA_LENGTH, MAX_COLUMNS = 8192, 16_384  # Excel's limits
MAX_VALUES = 100_000  # rows of the calculation
CASES = 2  # the column of the first case
CASE = "@"  # stands for a case's column in a formula


def write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
    """Never as a formula. XlsxWriter takes a string within <r> and </r> for its own XML, which a space prevents."""
    line = " ".join(text.split())
    sheet.write_string(row, column, line + " " * line.endswith("</r>"), style)


class Exact(float):
    """XlsxWriter stores 16 digits of a number, and this one gives it the 17 that a float may need."""

    def __format__(self, _: str) -> str:
        return repr(self)


def _key(cells: str) -> str:
    """A category without its case and spacing."""
    for space in ('" "', "CHAR(9)", "CHAR(10)", "CHAR(13)", '"\u00a0"', '"\u3000"'):
        cells = f'SUBSTITUTE({cells},{space},"")'
    return f"LOWER({cells})"


class Calculation(Printer):
    forms = {
        **{name: f"{name.upper()}({{}})" for name in ("abs", "sqrt", "exp", "tanh", "sinh", "asinh")},
        "log": "LN({})",
        "min": "MIN({},{})",
        "max": "MAX({},{})",
        "square": "{}^2",
        "at_least": "IF({}>={},1,0)",
        "gap": "IF(ISNUMBER({}),0,1)",
        "fill": "IF(ISNUMBER({0}),{0},{1})",
    }

    def __init__(self, formula: Formula, X: Array) -> None:
        """X has a row for each case."""
        super().__init__(formula.names)
        self.formula, self.element = formula, 0
        self.values: list[dict[Expr, Any]] = [dict(zip(formula.inputs, row, strict=True)) for row in X]
        self.rows: dict[Expr, int] = {x: k for k, x in enumerate(formula.inputs, 1)}  # where each starts, from 0
        self.inputs = f"Calculation!{address(1, CASES)}:{address(len(formula.inputs), CASES)}"
        row = len(formula.inputs) + 1
        for x in formula.steps:
            self.rows[x], row = row, row + prod(x.shape)
            for known in self.values:
                evaluate(x, known)
        if row > MAX_VALUES:
            raise _too_large(f"it works out {row:,} values, and the limit is {MAX_VALUES:,}")
        self.lists, row = {}, 0
        for x in formula.inputs:
            if x.value.categories:
                self.lists[x], row = row + 1, row + len(x.value.categories) + 2
        for x in formula.constants:
            self.rows[x], row = row + 1, row + x.shape[-1] + 2
            if x.shape[1:] and x.shape[0] > MAX_COLUMNS:
                raise _too_large(f"it needs {x.shape[0]:,} columns, and Excel has {MAX_COLUMNS:,}")

    def cell(self, x: Expr, case: int) -> str:
        return f"Calculation!{address(self.rows[x], CASES + case)}"

    def categories(self, x: Expr) -> str:
        return f"Constants!$A${self.lists[x] + 1}:$A${self.lists[x] + len(x.value.categories)}"

    def number(self, value: float) -> str:
        return repr(value).removesuffix(".0").upper()

    def reference(self, x: Expr, index: str) -> str:
        sheet, column = ("Constants!", "$A") if x.op == "constants" else ("", CASE)
        column, first = f"${xl_col_to_name(self.element)}" if x.shape[1:] else column, self.rows[x] + 1
        if x.shape and index == "j":
            return f"{sheet}{column}{first}:{column}{first + x.shape[-1] - 1}"
        return f"{sheet}{column}{first + (self.element if x.shape else 0)}"

    def item(self, vector: Expr, index: Expr) -> str:
        if index.name:
            return f"INDEX({self.reference(vector, 'j')},{self.text(index)}+1)"
        return f"{CASE}{self.rows[vector] + 1 + int(index.value)}"

    def over_j(self, op: str, x: Expr, length: int) -> str:
        return f"{'SUMPRODUCT' if op == 'total' else 'MAX'}({self.text(x, 'j')})"

    def write(self, steps: Any, constants: Any, cells: list[list[str]], styles: dict[str, Any]) -> None:
        """Fill the two sheets. `cells` holds the addresses of each case's inputs."""
        steps.write_row(0, 0, ["Name", "Meaning"], styles["head"])
        steps.write_row(0, CASES, ["Your values", *(f"Check {n}" for n in range(1, len(cells)))], styles["right"])
        for columns, width, style in (("A:A", 24, None), ("B:B", 56, None), ("C:H", 22, styles["value"])):
            steps.set_column(columns, width, style)
        steps.freeze_panes(1, 1)
        for x, addresses in zip(self.formula.inputs, zip(*cells, strict=True), strict=True):
            steps.write_string(self.rows[x], 0, x.name)
            write_text(steps, self.rows[x], 1, x.value.name + (", as its place in the list" * (x in self.lists)))
            for case, cell in enumerate(addresses):
                value = "gap" if np.isnan(self.values[case][x]) else self.values[case][x]
                steps.write_formula(self.rows[x], CASES + case, self._read(x, cell), None, value)
        for x in self.formula.steps:
            self._assignment(steps, x)
        self._constants(constants, styles)

    def _read(self, x: Expr, cell: str) -> str:
        """A missing number that the model needs becomes #N/A. MATCH would take * and ? in a category for wildcards."""
        if count := len(x.value.categories):
            listed = self.categories(x)
            return (
                f"={count}-SUMPRODUCT(EXACT({_key(cell)},{_key(listed)})*({self.lists[x] + count + 1}-ROW({listed})))"
            )
        otherwise = '"gap"' if x.value.gaps else "NA()"
        return f"=IF(ISNUMBER({cell}),{cell},{otherwise})"

    def _assignment(self, sheet: Any, step: Expr) -> None:
        (x,), values = step.args, [np.ravel(known[step]).tolist() for known in self.values]
        for i in range(prod(step.shape)):
            self.element, row = i, self.rows[step] + i
            code = "=" + self.text(x.args[i] if x.op == "stack" else x).replace(" ", "")
            if len(code) > MAX_FORMULA_LENGTH:
                raise _too_large(f"a formula has {len(code):,} characters, and Excel takes {MAX_FORMULA_LENGTH:,}")
            sheet.write_string(row, 0, self.names[step] + (f"[{i + 1}]" if step.shape else ""))
            if step.labels or not i:
                write_text(sheet, row, 1, step.meaning + (f": {step.labels[i]}" if step.labels else ""))
            for column, own in enumerate(values, CASES):
                sheet.write_formula(row, column, code.replace(CASE, xl_col_to_name(column)), None, own[i])

    def _constants(self, sheet: Any, styles: dict[str, Any]) -> None:
        sheet.set_column(0, MAX_COLUMNS - 1, 14)
        for x, row in self.lists.items():
            write_text(sheet, row - 1, 0, f"Categories of {x.value.name!r}", styles["bold"])
            for k, category in enumerate(x.value.categories, row):
                write_text(sheet, k, 0, category)
        for x in self.formula.constants:
            write_text(sheet, self.rows[x] - 1, 0, f"{self.names[x]}: {x.meaning}", styles["bold"])
            for row, values in enumerate(x.value.reshape(-1, x.shape[-1]).T.tolist(), self.rows[x]):
                for column, value in enumerate(values):
                    sheet.write_number(row, column, Exact(value))


def _too_large(reason: str) -> ValueError:
    return ValueError(f"this model is too large for a workbook: {reason}; export it as code")
