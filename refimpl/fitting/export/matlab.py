"""A formula as a function file for MATLAB (R2016b or later) and Octave. Every vector is a row."""

import re
from collections.abc import Iterator

from refimpl.fitting.dataset import MAX_VALUE
from refimpl.fitting.export.expression import Expr
from refimpl.fitting.export.formula import Formula
from refimpl.fitting.export.printer import Printer, commented, heading, numbers, wrapped

EACH_ROW = """if ~iscell(X)
    X = num2cell(X);
end
if size(X, 2) ~= {inputs}
    error('refimpl:input', 'a row has {inputs} values, not %d', size(X, 2));
end
Y = NaN(size(X, 1), {outputs});
for row = 1:size(X, 1)"""
READ_NUMBER = """
function x = read_number(x, name)
if isempty(x)
    x = NaN;
elseif ~(isnumeric(x) || islogical(x)) || ~isscalar(x) || ~isreal(x)
    error('refimpl:input', '%s needs a number', name);
end
x = double(x);
end"""
READ_CATEGORY = r"""
function place = read_category(x, name, tested)
% Counted from 0. Case and spacing do not count, and NaN is a blank.
if isnumeric(x)
    x = sprintf('%.15g', x(~isnan(x)));
end
keys = lower(regexprep([tested, {char(x)}], '\s', ''));
keys(cellfun('isempty', keys)) = {''};
place = find(strcmp(keys, keys{end}), 1) - 1;
if place == numel(tested)
    warning('refimpl:category', '''%s'' is none of the tested categories of %s, so their average is used', ...
        char(x), name);
end
end"""
FILL_GAP = """
function x = fill_gap(x, value)
if isnan(x)
    x = value;
end
end"""
# The keywords of MATLAB and Octave, and the functions that an export calls. A file of such a name would hide them.
TAKEN = """break case catch classdef continue do else elseif end end_try_catch end_unwind_protect endarguments
endclassdef endenumeration endevents endfor endfunction endif endmethods endparfor endproperties endspmd endswitch
endwhile for function global if otherwise parfor persistent return spmd switch try until unwind_protect
unwind_protect_cleanup while NaN abs any asinh cellfun char double error exp fill_gap find iscell isempty
islogical isnan isnumeric isreal isscalar log lower max min num2cell numel read_category read_number regexprep sinh
size sprintf sqrt strcmp sum tanh warning"""


class Matlab(Printer):
    forms = {
        "square": "{} .^ 2",
        "at_least": "double({} >= {})",
        "gap": "double(isnan({}))",
        "fill": "fill_gap({}, {})",
    }
    signs = {**Printer.signs, "*": " .* ", "/": " ./ "}

    def reference(self, x: Expr, index: str) -> str:
        return self.names[x]

    def item(self, vector: Expr, index: Expr) -> str:
        return f"{self.names[vector]}({f'{index.name} + 1' if index.name else int(index.value) + 1})"

    def over_j(self, op: str, x: Expr, length: int) -> str:
        function = "sum" if op == "total" else "max"
        return f"sum({self.text(x)}, 2).'" if x.shape[1:] else f"{function}({self.text(x)})"


def render(formula: Formula, name: str = "predict") -> str:
    """The text of NAME.m."""
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,62}", name) or name in TAKEN.split():
        raise ValueError(
            f"MATLAB calls a function by its file's name, which cannot be {name!r}: it takes a letter, then letters, "
            "digits or underscores, and none of MATLAB's own words; try a name such as mix_model.m"
        )
    inputs = formula.model.inputs
    usage = [
        f"Y = {name}(X) gives a row of results for each row of X, or NaN if it lacks a number that the model needs.",
        "X is a matrix, or a cell array with the names of categories as text.",
    ]
    lines = [f"function Y = {name}(X)", *commented([*usage, "", *heading(formula, 1)], "%")]
    for x in formula.constants:
        rows = [f"{numbers(row)};" for row in x.value.reshape(-1, x.shape[-1]).tolist()]
        lines += ["", f"% {x.meaning}", f"{formula.names[x]} = [", *(wrapped(row, 4, " ...") for row in rows), "];"]
    lines += ["", *_body(formula), "end", READ_NUMBER]
    lines += [READ_CATEGORY] * any(v.categories for v in inputs) + [FILL_GAP] * any(v.gaps for v in inputs)
    return "\n".join([*lines, ""])


def _body(formula: Formula) -> Iterator[str]:
    text = Matlab(formula.names).text
    yield EACH_ROW.format(inputs=len(formula.inputs), outputs=len(formula.outputs))
    for k, x in enumerate(formula.inputs, 1):
        arguments = f"X{{row, {k}}}, {_string(x.value.name)}"
        if tested := ", ".join(map(_string, x.value.categories)):
            yield f"    {x.name} = read_category({arguments}, {{{tested}}});"
        else:
            yield f"    {x.name} = read_number({arguments});"
    every = ", ".join(x.name for x in formula.inputs)
    needed = ", ".join(x.name for x in formula.inputs if not x.value.gaps)
    yield wrapped(f"if any(isnan([{needed}])) || any(abs([{every}]) > {MAX_VALUE})", 4, " ...")
    yield "        continue\n    end"
    for step in formula.steps:
        (x,) = step.args
        code = f"[{', '.join(map(text, x.args))}]" if x.op == "stack" else text(x)
        yield from (f"    % {step.meaning}", wrapped(f"{formula.names[step]} = {code};", 4, " ..."))
    yield from (wrapped(f"Y(row, :) = [{', '.join(y.name for y in formula.outputs)}];", 4, " ..."), "end")


def _string(text: str) -> str:
    """A literal cannot hold a line break or any other control character."""
    quoted = "'" + " ".join(text.split()).replace("'", "''") + "'"
    spelt = re.sub("[\0-\x1f]", lambda control: f"', char({ord(control[0])}), '", quoted)
    return quoted if spelt == quoted else f"[{spelt}]"
