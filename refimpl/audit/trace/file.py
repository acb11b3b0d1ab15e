"""Trace files: what a program printed as it ran, for `crosscheck` to judge. docs/trace-file.md defines the format."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from refimpl.audit.trace.printed import Printed, printed
from refimpl.audit.trace.settings import settings_of
from refimpl.audit.trace.syntax import VERSION, parse
from refimpl.numerics.checks import Array, as_array, quoted
from refimpl.numerics.steps import Step
from refimpl.tables.files import PathLike, read_text, write_files

MAX_ROWS = 200_000
MAX_CHARACTERS = 50_000_000
STEP_NAMES = ("step", "iteration", "iter", "it", "k", "epoch", "generation", "gen")
OFTEN_ROUND = ("damping", "mu", "lambda", "step_length", "alpha")
# The fields of our step records that a trace keeps.
RECORDED = ("damping", "step_length", "cost", "fun", "rmse", "hessian", "x")
FITTED = ("coef_", "intercept_", "components_", "explained_variance_", "explained_variance_ratio_")


@dataclass(eq=False)
class Trace:
    """Rows of named vectors. Looking a field up marks it as used."""

    rows: list[dict[str, Printed]]
    lines: list[int] = field(default_factory=list)  # of each row, if they come from a file
    settings: dict[str, str] = field(default_factory=dict)
    used: set[str] = field(default_factory=set)

    @cached_property
    def names(self) -> list[str]:
        return list(dict.fromkeys(name for row in self.rows for name in row))

    def name(self, names: Iterable[str]) -> str | None:
        """The first of these synonyms that the trace has."""
        if found := next((name for name in names if name in self.names), None):
            self.used.add(found)
        return found

    def column(self, names: Iterable[str], size: int = 1) -> Printed | None:
        """A field as rows by `size`, with NaN in the rows that lack it."""
        if not (name := self.name(names)):
            return None
        value, error = np.full((len(self.rows), size), np.nan), np.zeros((len(self.rows), size))
        for k, row in enumerate(self.rows):
            if name in row:
                if (count := len(row[name].value)) != size:
                    raise ValueError(f"{self.where(k)}: {name!r} has {count} values, but this problem needs {size}")
                value[k], error[k] = row[name]
        return Printed(value, error)

    def whole(self, names: Iterable[str], size: int | None = None) -> Printed | None:
        """A field's numbers from all rows, as one vector."""
        if not (name := self.name(names)):
            return None
        value, error = map(np.concatenate, zip(*(row[name] for row in self.rows if name in row), strict=True))
        if size not in (None, len(value)):
            raise ValueError(f"the field {name!r} has {len(value)} values, but this problem needs {size}")
        return Printed(value, error)

    def required(self, names: Sequence[str], size: int | None = None) -> Printed:
        if not (found := self.whole(names, size)):
            raise self.missing(repr(names[0]))
        return found

    def missing(self, wanted: str) -> ValueError:
        return ValueError(f"the trace has no field {wanted}; its fields are {quoted(self.names[:20])}")

    def where(self, k: int) -> str:
        return f"line {self.lines[k]}" if self.lines else f"row {k}"


def read_trace(path: PathLike) -> Trace:
    text = read_text(path)
    try:
        return parse_trace(text)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from None


def parse_trace(text: str) -> Trace:
    """The trace in this text.

    >>> parse_trace("step, x(1), x(2)\\n 0  1.50D+00 -2.25D-01\\n").rows[0]["x"].value.tolist()
    [1.5, -0.225]
    """
    if len(text) > MAX_CHARACTERS or max(text.count("\n"), text.count("\r")) > MAX_ROWS:
        raise ValueError(f"a trace can have {MAX_ROWS:,} lines and {MAX_CHARACTERS:,} characters; print fewer steps")
    records, settings = parse(text)
    rows: list[dict[str, Printed]] = [{} for _ in records]
    holders = defaultdict(list)
    for row, (_, record) in zip(rows, records, strict=True):
        for name, tokens in record.items():
            holders[name].append((row, tokens))
    for name, parts in holders.items():  # a field's precision shows only in all its numbers together
        numbers, start = printed([each for _, tokens in parts for each in tokens], name in OFTEN_ROUND), 0
        for row, tokens in parts:
            row[name] = numbers.at(slice(start, start + len(tokens)))
            start += len(tokens)
    return Trace(rows, [number for number, _ in records], settings)


def as_trace(source: Any) -> Trace:
    """From a file's path, or from anything that `rows_of` takes. Numbers that were never printed are exact."""
    if isinstance(source, Trace):
        return Trace(source.rows, source.lines, source.settings)
    if isinstance(source, str) or hasattr(source, "__fspath__"):
        return read_trace(source)
    rows = [{name: Printed(value, np.zeros(len(value))) for name, value in row.items()} for row in rows_of(source)]
    return Trace(rows, [], _as_text(settings_of(source)))


def rows_of(source: Any) -> list[dict[str, Array]]:
    """From a result or estimator with its steps, step records, iterates, dictionaries, or one direct result."""
    steps = _fitted(source) or getattr(source, "steps", getattr(source, "steps_", source))
    if not isinstance(steps, Iterable):
        raise ValueError(f"a trace is made of steps, iterates or dictionaries, not of {type(source).__name__}")
    rows = []
    for step in [steps] if isinstance(steps, Mapping) else steps:
        for row in _recorded(step) if isinstance(step, Step) else [step if isinstance(step, Mapping) else {"x": step}]:
            row = _fitted(next(iter(row.values()), None)) or row  # a function may return its estimator
            rows.append({str(name).lower(): _vector(value, name) for name, value in row.items()})
        if len(rows) > MAX_ROWS - 100:  # the rest is room for settings
            raise ValueError(f"a trace can have {MAX_ROWS:,} lines; keep fewer steps")
    if not any(rows):
        raise ValueError("there are no steps; run the solver with trace=True")
    return rows


def _fitted(source: Any) -> dict[str, Any]:
    """What a ridge or PCA estimator has learnt, be it ours or scikit-learn's."""
    return {name[:-1]: getattr(source, name) for name in FITTED if hasattr(source, name)}


def _as_text(settings: Mapping[str, Any]) -> dict[str, str]:
    return {name: " ".join(map(str, np.ravel(value))) or "[]" for name, value in settings.items()}


def _vector(value: Any, name: str) -> Array:
    """Flat, row by row. NaN is a result like any other here."""
    if isinstance(value, list | tuple) and any(np.ndim(part) for part in value[:1]):
        return np.concatenate([_vector(part, name) for part in value])
    try:
        return np.array(value, dtype=float).ravel()
    except (TypeError, ValueError):
        return as_array(value, repr(name))  # which names the cause


def _recorded(step: Step) -> Iterator[dict[str, Any]]:
    fields = {name: getattr(step, name) for name in dir(step) if not name.startswith("_")}
    if "population" in fields:
        for cost, x in zip(fields["costs"], fields["population"], strict=True):
            yield {"step": step.iteration, "cost": cost, "x": x}
        return
    restart = {"restart": fields["move"] not in ("search", "watchdog")} if "move" in fields else {}
    restart |= {"restart": step.iteration > 0 and np.isnan(fields["damping"])} if "damping" in fields else {}
    yield {"step": step.iteration, **restart, **{name: fields[name] for name in RECORDED if name in fields}}


def trace_text(source: Any, as_json: bool = False, **settings: Any) -> str:
    """Every number keeps all its digits."""
    rows, settings = rows_of(source), _as_text(settings_of(source) | settings)
    if as_json:
        lines = [json.dumps({"refimpl-trace": VERSION, **settings})]
        for row in rows:
            texts = {name: _texts(name, value) for name, value in row.items()}
            pairs = (f"{json.dumps(n)}: {t[0] if len(t) == 1 else '[' + ', '.join(t) + ']'}" for n, t in texts.items())
            lines.append("{" + ", ".join(pairs) + "}")
    else:
        sizes = {name: len(value) for name, value in rows[0].items()}
        if any({name: len(value) for name, value in row.items()} != sizes for row in rows):
            raise ValueError("these rows differ in their fields, so they need a .jsonl file")
        lines = [f"# refimpl-trace {VERSION}", *(f"# {name}: {value}" for name, value in settings.items())]
        lines.append(",".join(f"{name}{j + 1}" if n > 1 else name for name, n in sizes.items() for j in range(n)))
        lines += [",".join(text for name in sizes for text in _texts(name, row[name])) for row in rows]
    if len(text := "\n".join(lines) + "\n") > MAX_CHARACTERS:
        raise ValueError(f"a trace can have {MAX_CHARACTERS:,} characters; keep fewer steps")
    return text


def _texts(name: str, values: Array) -> list[str]:
    form = ".0f" if name in (*STEP_NAMES, "restart", "accepted", "parents") else ".16e"
    return [format(value, form) if np.isfinite(value) else json.dumps(value) for value in values.tolist()]


def write_trace(source: Any, path: PathLike, **settings: Any) -> None:
    """Write a solver's result (run with `trace=True`), its steps, iterates or dictionaries as a trace file.

    A name that ends in .jsonl or .json gives JSON Lines, any other CSV. `settings`, such as problem="lm", go on top.
    """
    path = Path(path)
    write_files({path: trace_text(source, path.suffix.lower() in (".jsonl", ".json"), **settings)})
