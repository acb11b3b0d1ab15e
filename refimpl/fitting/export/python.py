"""A formula as a Python module that needs only the standard library."""

from collections.abc import Iterator

from refimpl.fitting.dataset import MAX_VALUE
from refimpl.fitting.export.expression import Expr
from refimpl.fitting.export.formula import Formula
from refimpl.fitting.export.printer import WIDTH, Printer, commented, heading, numbers, wrapped

READ_NUMBER = """

def _number(value, name, may_be_missing=False):
    try:
        number = math.nan if value is None or str(value).strip() == "" else float(value)
    except (OverflowError, TypeError, ValueError):
        number = math.inf
    if abs(number) > LARGEST or (math.isnan(number) and not may_be_missing):
        raise ValueError(f"{name!r} needs a number, not {value!r}")
    return number"""
READ_CATEGORY = '''

def _key(value):
    """Case and spacing do not count. None and NaN are a blank."""
    if value is None or isinstance(value, float):
        value = "" if value is None or math.isnan(value) else f"{value:.15g}"
    return "".join(unicodedata.normalize("NFKC", str(value)).casefold().split())


def _category(value, name):
    keys = [_key(category) for category in CATEGORIES[name]]
    if _key(value) in keys:
        return keys.index(_key(value))
    warnings.warn(f"{value!r} is none of the tested categories of {name!r}, so their average is used", stacklevel=3)
    return len(keys)'''


class Python(Printer):
    forms = {
        **{name: f"math.{name}({{}})" for name in ("sqrt", "exp", "log", "tanh", "sinh", "asinh")},
        "square": "{} ** 2",
        "at_least": "float({} >= {})",
        "gap": "float(math.isnan({}))",
        "fill": "({1} if math.isnan({0}) else {0})",
    }

    def over_j(self, op: str, x: Expr, length: int) -> str:
        return f"{'sum' if op == 'total' else 'max'}({self.text(x, 'j')} for j in range({length}))"


def render(formula: Formula) -> str:
    model = formula.model
    categories = [f"    {v.name!r}: {list(v.categories)!r}," for v in model.inputs if v.categories]
    lines = [*commented(heading(formula, 0), "#"), "", "import math"]
    lines += ["import unicodedata", "import warnings"] if categories else []
    lines += ["", f"INPUTS = {[v.name for v in model.inputs]!r}", f"TARGETS = {[v.name for v in model.targets]!r}"]
    lines.append(f"LARGEST = {MAX_VALUE}  # a larger input could overflow")
    lines += ["CATEGORIES = {", *categories, "}"] if categories else []
    lines += ["", "", *_predict(formula), READ_NUMBER, *([READ_CATEGORY] if categories else []), ""]
    for x in formula.constants:
        lines += ["", f"# {x.meaning}"]
        if len(x.shape) == 1:
            lines.append(wrapped(f"{formula.names[x]} = [{numbers(x.value.tolist())}]", 0))
        else:
            lines += [f"{formula.names[x]} = [", *(wrapped(f"[{numbers(row)}],", 4) for row in x.value.tolist()), "]"]
    return "\n".join(lines).rstrip() + "\n"


def _predict(formula: Formula) -> Iterator[str]:
    text, results = Python(formula.names).text, ", ".join(y.name for y in formula.outputs)
    several = len(formula.outputs) > 1
    yield "def predict(x):"
    yield f'    """The {"list of targets" if several else "target"} for one row, in the order of INPUTS."""'
    yield "    x = list(x)"
    yield "    if len(x) != len(INPUTS):"
    yield '        raise ValueError(f"a row has {len(INPUTS)} values, {INPUTS}, not {len(x)}")'
    for k, x in enumerate(formula.inputs):
        reader, gaps = "_category" if x.value.categories else "_number", ", may_be_missing=True" if x.value.gaps else ""
        yield f"    {x.name} = {reader}(x[{k}], INPUTS[{k}]{gaps})"
    for step in formula.steps:
        (x,) = step.args
        code = ", ".join(map(text, x.args)) if x.op == "stack" else text(x)
        if x.shape:
            code = f"[{code}]" if x.op == "stack" else f"[{code} for i in range({x.shape[0]})]"
        elif len(f"    {formula.names[step]} = {code}") > WIDTH - 4:
            code = f"({code})"
        yield from (f"    # {step.meaning}", wrapped(f"{formula.names[step]} = {code}", 4))
    yield wrapped(f"return [{results}]" if several else f"return {results}", 4)
