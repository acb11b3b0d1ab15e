"""A formula as a LaTeX document: a table of symbols, the equations, and tables of constants."""

import re
from collections.abc import Iterable, Iterator, Sequence
from unicodedata import normalize

from refimpl.fitting.columns import Variable
from refimpl.fitting.export.expression import Expr
from refimpl.fitting.export.formula import Formula
from refimpl.fitting.export.printer import PRODUCT, Printer

DIGITS = 10
COLUMNS = 4  # of constants, across a page
PREAMBLE = r"""\documentclass{article}
\usepackage[T1]{fontenc}
\usepackage[margin=2cm]{geometry}
\usepackage{amsmath, array, longtable}
\setlength{\parindent}{0pt}
\setlength{\LTleft}{0pt}
\setlength{\extrarowheight}{2pt}
\begin{document}
\raggedright"""
GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi mathit{o} pi rho varsigma sigma tau"
)
UNSET = "ĦħĸĿŀŉŦŧ"  # the Latin letters up to ž that the T1 fonts lack
ESCAPES = {
    **{sign: "\\" + sign for sign in "#$%&_{}"},
    **{sign: f"{{{sign}}}" for sign in "[]*-<>,`'"},  # no optional argument, and no ligature
    **{"\\": r"\textbackslash{}", "^": r"\textasciicircum{}", "~": r"\textasciitilde{}"},
    **{chr(k): f"$\\{name}$" for k, name in enumerate(f"{GREEK} upsilon varphi chi psi omega".split(), ord("α"))},
    **{"Δ": r"$\Delta$", "Φ": r"$\Phi$", "Σ": r"$\Sigma$", "Ω": r"$\Omega$", "–": "--", "—": "---", "−": "$-$"},
    **{chr(k): f"$_{digit}$" for digit, k in enumerate(range(ord("₀"), ord("₉") + 1))},
}


class Latex(Printer):
    forms = {
        **{name: f"\\{name}({{}})" for name in ("exp", "tanh", "sinh")},
        "log": r"\ln({})",
        "asinh": r"\operatorname{{asinh}}({})",
        "min": r"\min({}, {})",
        "max": r"\max({}, {})",
        "/": r"\frac{{{}}}{{{}}}",
        "square": "{{{}}}^2",
        "sqrt": r"\sqrt{{{}}}",
        "abs": r"\lvert {} \rvert",
        "at_least": r"[{} \ge {}]",
        "gap": r"[{} \text{{ is missing}}]",
        "fill": r"({}, \text{{ or }} {} \text{{ if it is missing}})",
    }
    signs = {"+": " + ", "-": " - ", "*": r" \, "}
    sums_bind = PRODUCT

    def number(self, value: float) -> str:
        return _number(value)

    def text(self, x: Expr, index: str = "i", within: int = 0) -> str:
        return re.sub(r"\\, (?=\d)", r"\\cdot ", super().text(x, index, within))  # a number after a factor

    def reference(self, x: Expr, index: str) -> str:
        return self.names[x] + ["", f"_{{{index}}}", "_{ij}"][len(x.shape)]

    def item(self, vector: Expr, index: Expr) -> str:
        return self.reference(vector, f"{self.names[index]} + 1" if index.name else str(int(index.value) + 1))

    def over_j(self, op: str, x: Expr, length: int) -> str:
        return (rf"\sum_{{j=1}}^{{{length}}} " if op == "total" else r"\max_j ") + self.text(x, "j", PRODUCT)


def render(formula: Formula) -> str:
    names = {x: _symbol(name) for x, name in formula.names.items()}
    for letter, ends in (("x", formula.inputs), ("y", formula.outputs)):
        names |= {x: f"{letter}_{{{k}}}" if ends[1:] else letter for k, x in enumerate(ends, 1)}
    printer, model = Latex(names), formula.model
    columns = zip([*formula.inputs, *formula.outputs], [*model.inputs, *model.targets], strict=True)
    rows = [[f"${names[x]}$", _text(v.name), _text(v.unit), _tested(v)] for x, v in columns]
    lines = [PREAMBLE, _text(" ".join([formula.title, *formula.contents, *formula.conditions()]))]
    lines += [f"Constants have {DIGITS} significant digits.", r"\section*{Symbols}"]
    lines += [*_table([1.3, 6, 2, 6.5], ["Symbol", "Column", "Unit", "Tested"], rows), r"\section*{Formula}"]
    for step in formula.steps:
        lines += [_sentence(step.meaning), r"\begin{quote}\raggedright", _equation(printer, step), r"\end{quote}"]
    lines += [r"\section*{Constants}"] if formula.constants else []
    for x in formula.constants:
        lines += _constants(printer, x)
    return "\n".join([*lines, r"\end{document}", ""])


def _equation(printer: Latex, step: Expr) -> str:
    """As inline maths, which LaTeX breaks between terms."""
    (x,) = step.args
    if x.op == "stack":
        pairs = (f"${printer.reference(step, str(k))} = {printer.text(item)}$" for k, item in enumerate(x.args, 1))
        return ",\\quad\n".join(pairs)
    over = rf",\qquad $i = 1, \dots, {x.shape[0]}$" if x.shape else ""
    return rf"$\displaystyle {printer.reference(step, 'i')} = {printer.text(x)}${over}"


def _constants(printer: Latex, x: Expr) -> Iterator[str]:
    name, values = printer.names[x], x.value.reshape(x.shape[0], -1)
    yield f"\n${name}$: {_text(x.meaning)}."
    for start in range(0, values.shape[1], COLUMNS):
        block = values[:, start : start + COLUMNS].tolist()
        header = [f"${name}_{{i{f',{start + j + 1}' if x.shape[1:] else ''}}}$" for j in range(len(block[0]))]
        rows = ([str(i), *(f"${_number(value)}$" for value in row)] for i, row in enumerate(block, 1))
        yield from _table([0.8] + [3.6] * len(header), ["$i$", *header], rows)


def _table(widths: list[float], header: Sequence[str], rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """With fixed widths, in centimetres, one run of LaTeX lines the columns up."""
    layout = "".join(rf">{{\raggedright\arraybackslash}}p{{{width}cm}}" for width in widths)
    yield from (rf"\begin{{longtable}}{{{layout}}}", " & ".join(header) + r" \\ \hline \endhead")
    yield from (" & ".join(row) + r" \\" for row in rows)
    yield r"\end{longtable}"


def _number(value: float) -> str:
    return re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", f"{value:.{DIGITS}g}")


def _tested(v: Variable) -> str:
    codes = [f"{k} for {_text(category) or 'a blank'}" for k, category in enumerate(v.categories)]
    return "; ".join([*codes, f"{len(codes)} for any other"]) if codes else f"${_number(v.low)}$ to ${_number(v.high)}$"


def _symbol(name: str) -> str:
    word = name.rstrip("0123456789")
    symbol = word if len(word) == 1 else rf"\mathrm{{{_text(word)}}}"
    return symbol if word == name else f"{symbol}^{{({name.removeprefix(word)})}}"


def _sentence(text: str) -> str:
    return f"{_text(text[0].upper() + text[1:])}:"


def _text(text: str) -> str:
    """pdfLaTeX stops at a letter that its fonts lack, so one that is neither Latin nor Greek appears as its code."""
    letters = " ".join(normalize("NFC", text).split())
    return "".join(
        ESCAPES.get(c) or (c if c.isprintable() and c <= "ž" and c not in UNSET else f"{{[U+{ord(c):04X}]}}")
        for c in letters
    )
