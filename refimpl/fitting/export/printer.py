"""What the languages share: spelling an expression, the head of a source file, and lines of a readable length."""

from collections.abc import Iterable, Mapping
from typing import ClassVar

from refimpl.fitting.export.expression import Expr
from refimpl.fitting.export.formula import Formula, titled

SUM, PRODUCT, POWER, ATOM = range(4)  # how tightly an expression binds
WIDTH = 110  # of a line of code


class Printer:
    """Spells expressions with no needless brackets. A language gives its forms, and how it indexes and sums."""

    forms: ClassVar[Mapping[str, str]] = {}  # an operation that is not here is written name(arguments)
    signs: ClassVar[Mapping[str, str]] = {"+": " + ", "-": " - ", "*": " * ", "/": " / "}
    sums_bind = ATOM

    def __init__(self, names: Mapping[Expr, str]) -> None:
        self.names = names

    def text(self, x: Expr, index: str = "i", within: int = SUM) -> str:
        text, binding = self._spell(x, index)
        return text if binding >= within else f"({text})"

    def _spell(self, x: Expr, index: str) -> tuple[str, int]:
        if x.name:
            return self.reference(x, index), ATOM
        if x.op == "number":
            return self.number(x.value), PRODUCT if x.value < 0 else ATOM
        if x.op in self.signs:
            binding = SUM if x.op in "+-" else PRODUCT
            parts = (self.text(arg, index, binding + (k > 0)) for k, arg in enumerate(x.args))
            return self.signs[x.op].join(parts).replace("+ -", "- ").replace("- -", "+ "), binding
        if x.op == "negative":
            return "-" + self.text(x.args[0], index, ATOM), PRODUCT  # a spreadsheet reads -x^2 as (-x)^2
        if x.op == "item":
            return self.item(*x.args), ATOM
        if x.op in ("total", "largest"):
            return self.over_j(x.op, x.args[0], x.args[0].shape[-1]), self.sums_bind
        form = self.forms.get(x.op, f"{x.op}({', '.join(['{}'] * len(x.args))})")
        power = x.op == "square" and form.endswith("2")
        return form.format(*(self.text(arg, index, ATOM if power else SUM) for arg in x.args)), POWER if power else ATOM

    def number(self, value: float) -> str:
        return repr(value)

    def reference(self, x: Expr, index: str) -> str:
        return self.names[x] + ["", f"[{index}]", "[i][j]"][len(x.shape)]

    def item(self, vector: Expr, index: Expr) -> str:
        """One element, counted from 0."""
        return f"{self.names[vector]}[{self.names.get(index) or int(index.value)}]"

    def over_j(self, op: str, x: Expr, length: int) -> str:
        raise NotImplementedError


def heading(formula: Formula, first: int) -> list[str]:
    """The comment that opens a source file, with inputs and results numbered from `first`."""
    model, interval = formula.model, formula.model.interval
    lines = [formula.title, *formula.contents, ""]
    lines.append("Inputs, in order. Do not trust a prediction far from the tested mixes.")
    for k, v in enumerate(model.inputs, first):
        gaps = "; may be NaN" if v.gaps else ""
        tested = "one of" if v.categories else f"tested from {v.low:.10g} to {v.high:.10g}{gaps}"
        lines.append(f"  {k}  {titled(v)}: {tested}")
        lines += [f"       {category!r}" for category in v.categories]
    lines += formula.conditions()
    lines += ["", f"Results y, with intervals that cover {interval.level:.0%} on average over the mixes."]
    for k, (v, a, b) in enumerate(zip(model.targets, interval.constant, interval.proportional, strict=True), first):
        lines.append(f"  {k}  {titled(v)}: tested from {v.low:g} to {v.high:g}; half-width hypot({a:.4g}, {b:.4g} * y)")
    return lines


def commented(lines: Iterable[str], mark: str) -> list[str]:
    return [f"{mark} {line}".rstrip() for line in lines]


def numbers(values: Iterable[float]) -> str:
    """With the fewest digits that give back each value exactly."""
    return ", ".join(map(repr, values))


def wrapped(code: str, indent: int, continuation: str = "") -> str:
    """Break a line of code before a term or after a comma. It must hold no string."""
    lines, start, room = [], 0, WIDTH - indent - 4
    while len(code) - start > room:
        cut = max(code.rfind(" + ", start + 1, start + room), code.rfind(" - ", start + 1, start + room))
        cut = cut if cut > start + room // 5 else code.rfind(", ", start, start + room) + 1
        if (cut := cut or code.find(" ", start + room - 30)) < 0:
            break
        lines.append(code[start:cut])
        start = cut + 1
    return " " * indent + f"{continuation}\n{' ' * (indent + 4)}".join([*lines, code[start:]])
