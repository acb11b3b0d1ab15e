"""A formula as one file of C99, which also compiles as C++."""

from collections.abc import Iterator, Mapping

from refimpl.fitting.dataset import MAX_VALUE
from refimpl.fitting.export.expression import Expr
from refimpl.fitting.export.formula import Formula
from refimpl.fitting.export.printer import Printer, commented, heading, numbers, wrapped

ABOUT_CATEGORIES = [
    "A category goes in as its place in the list above, from 0, which predict_category finds from its name.",
    "The place after the last stands for any other category, and gets the average of the tested ones.",
]
FIND_CATEGORY = r"""
// Whether two names are the same, apart from spacing and the case of A to Z.
static int same_name(const char *p, const char *q)
{
    for (;; p++, q++) {
        p += strspn(p, " \t\r\n");
        q += strspn(q, " \t\r\n");
        if (*p + (*p >= 'A' && *p <= 'Z') * ('a' - 'A') != *q + (*q >= 'A' && *q <= 'Z') * ('a' - 'A')) return 0;
        if (!*p) return 1;
    }
}

// The value of x[input] for a name in UTF-8. A name that was not tested gives -1, for which predict gives NaN.
int predict_category(int input, const char *name)
{
    for (size_t k = 0; k < sizeof categories / sizeof *categories; k++)
        if (categories[k].input == input && same_name(categories[k].name, name)) return categories[k].place;
    return -1;
}"""


class C(Printer):
    """C has no sum within an expression, so each becomes a loop in `loops`, to be written before the statement."""

    forms = {
        "square": "pow({}, 2)",
        "abs": "fabs({})",
        "min": "fmin({}, {})",
        "max": "fmax({}, {})",
        "at_least": "({} >= {} ? 1.0 : 0.0)",
        "gap": "(isnan({}) ? 1.0 : 0.0)",
        "fill": "(isnan({0}) ? {1} : {0})",
    }

    def __init__(self, names: Mapping[Expr, str]) -> None:
        super().__init__(names)
        self.loops: list[str] = []
        self.sums = 0

    def over_j(self, op: str, x: Expr, length: int) -> str:
        self.sums += 1
        name, term = f"{op}{self.sums}", self.text(x, "j")
        start, update = ("0.0", f"+= {term}") if op == "total" else ("-HUGE_VAL", f"= fmax({name}, {term})")
        self.loops += [f"double {name} = {start};", f"for (int j = 0; j < {length}; j++) {name} {update};"]
        return name

    def assignment(self, step: Expr) -> Iterator[str]:
        name, (x,), self.loops = self.names[step], step.args, []
        code = ", ".join(map(self.text, x.args)) if x.op == "stack" else self.text(x)
        yield f"    // {step.meaning}"
        if x.shape and x.op != "stack":
            yield from (f"    double {name}[{x.shape[0]}];", f"    for (int i = 0; i < {x.shape[0]}; i++) {{")
            yield from (wrapped(line, 8) for line in [*self.loops, f"{name}[i] = {code};"])
            yield "    }"
        else:
            declared = f"{name}[{x.shape[0]}] = {{{code}}}" if x.shape else f"{name} = {code}"
            yield from (wrapped(line, 4) for line in [*self.loops, f"const double {declared};"])


def render(formula: Formula) -> str:
    inputs, outputs = len(formula.inputs), len(formula.outputs)
    signature = f"double predict(const double x[{inputs}])"
    if outputs > 1:
        signature = f"void predict(const double x[{inputs}], double y[{outputs}])"
    categories = [
        f"    {{{k}, {place}, {_string(category)}}},"
        for k, v in enumerate(formula.model.inputs)
        for place, category in enumerate(v.categories)
    ]
    about = [
        "",
        f"The result is NaN if a needed number is NaN, or if one is beyond {MAX_VALUE} in size. Link with -lm.",
    ]
    lines = commented([*heading(formula, 0), *about, *(ABOUT_CATEGORIES if categories else [])], "//")
    lines += ["", "#include <math.h>", *(["#include <string.h>"] if categories else []), "", f"{signature};"]
    if categories:
        lines += ["int predict_category(int input, const char *name);", ""]
        lines += ["static const struct { int input, place; const char *name; } categories[] = {", *categories, "};"]
        lines.append(FIND_CATEGORY)
    for x in formula.constants:
        head = f"static const double {formula.names[x]}{''.join(f'[{n}]' for n in x.shape)} = {{"
        rows = [f"{{{numbers(row)}}}," for row in x.value.tolist()] if x.shape[1:] else [numbers(x.value.tolist())]
        lines += ["", f"// {x.meaning}", head, *(wrapped(row, 4) for row in rows), "};"]
    return "\n".join([*lines, "", signature, "{", *_body(formula), "}", ""])


def _body(formula: Formula) -> Iterator[str]:
    several, printer = len(formula.outputs) > 1, C(formula.names)
    refuse = "return;" if several else "return NAN;"
    if several:
        yield f"    for (int i = 0; i < {len(formula.outputs)}; i++) y[i] = NAN;"
    for k, x in enumerate(formula.inputs):
        if count := len(x.value.categories):
            yield f"    if (!(x[{k}] >= 0 && x[{k}] <= {count}) || x[{k}] > floor(x[{k}])) {refuse}"
        else:
            missing = "" if x.value.gaps else f"isnan(x[{k}]) || "
            yield f"    if ({missing}fabs(x[{k}]) > {MAX_VALUE}) {refuse}"
    used = {x for step in formula.steps for x in step.uses()}
    for k, x in enumerate(formula.inputs):
        if x in used and x.value.categories:
            yield f"    const int {x.name} = (int)x[{k}];"
        elif x in used:
            yield f"    const double {x.name} = x[{k}];"
    for step in formula.steps:
        yield from printer.assignment(step)
    for k, y in enumerate(formula.outputs):
        yield f"    y[{k}] = {y.name};" if several else f"    return {y.name};"


def _string(text: str) -> str:
    """Octal escapes leave no quote, backslash or trigraph, and no doubt about the encoding."""
    data = " ".join(text.split()).encode()
    return '"' + "".join(chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in data) + '"'
