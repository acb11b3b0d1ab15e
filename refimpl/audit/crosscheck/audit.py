"""Gathering the findings on one trace, quantity by quantity."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from refimpl.audit.crosscheck.diagnosis import (
    COARSE,
    DIFFERENCED,
    INEXACT,
    Attempt,
    Choices,
    Variation,
    attempt,
    options_of,
    search,
)
from refimpl.audit.crosscheck.points import Points, drifts, sort_points
from refimpl.audit.crosscheck.report import Answer, Finding, Report, Tally
from refimpl.audit.crosscheck.tolerance import (
    DIFFERENCES,
    DOUBLE,
    SINGLE,
    Compare,
    Comparison,
    Options,
    judged,
    looks_single,
    shaken,
)
from refimpl.audit.trace.file import STEP_NAMES, Trace
from refimpl.audit.trace.printed import Printed
from refimpl.numerics.checks import Array

ITERATE = ("x", "w", "weights", "p", "params", "parameters", "theta", "beta", "b", "premises")
COST = ("cost", "f", "fun", "loss", "objective", "error", "sse", "mse", "rmse", "e", "rss", "ssr", "chi2")
REACHED = 1e-3  # the share by which a cost may miss the least: SciPy's loosest default tolerance is a tenth of that
FEASIBLE = 1e-4  # the violation that is granted to constraints of size 1: a hundred times SLSQP's tolerance
LAGGING = Variation("", "", {"lag": 1})  # a row shows the value from before its step
NOT_PUT_BACK = Variation("not-put-back", "x is not put back after a step of a finite difference")


def _measured(precision: Variation, best: Attempt) -> Variation:
    """Low precision excuses a small real error as well, so say how much was excused."""
    shares = [np.abs(c.theirs - c.reference).max() / c.size.max() for c in best.fits.values() if c.decisive]
    text = f"yours is off by about {np.median(shares or [SINGLE]):.0e} of its size"
    advice = "If you use none, it is a fault: say `# exact: yes`" * (precision is not INEXACT)
    return precision._replace(explanation=f"{text}, which {precision.explanation} would explain. {advice}".strip(". "))


@dataclass(eq=False)
class Audit:
    """The findings on one trace, as they are gathered."""

    trace: Trace
    findings: list[Finding] = field(default_factory=list)
    tallies: dict[str, Tally] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    exact: bool = False  # whether they claim double precision and exact derivatives
    any_method: bool = False  # whether a step that nothing explains is another method's, and so no fault
    precision: Variation = COARSE  # the lowest that their numbers admit
    stride: float = 1.0  # their longest step, as a share of x
    differences: Sequence[Variation] = ()  # how they may have approximated a derivative
    problem: str = ""  # that is being judged, where a solver was given several
    method: str = ""
    variant: dict[str, str] = field(default_factory=dict)
    answers: list[Answer] = field(default_factory=list)

    @property
    def failed(self) -> bool:
        return any(finding.kind in ("mistake", "unexplained") for finding in self.findings)

    @property
    def departed(self) -> bool:
        """Whether a step was not the reference's, be that a fault or another method."""
        return self.failed or any(finding.cause == "other-method" for finding in self.findings)

    def tally(self, quantity: str, compared: Any, decisive: Any) -> None:
        before = self.tallies.get(quantity, Tally(quantity, 0, 0))
        self.tallies[quantity] = Tally(quantity, before.compared + int(compared), before.decisive + int(decisive))

    def points(self, size: int | None) -> Points:
        """Their rows, sorted by the front end. From here on the trace holds the trials alone."""
        x, trace, called = self.iterates(size), self.trace, self.trace.column(["derivative"])
        if drifts(x.value):
            self.fault("differences", None, NOT_PUT_BACK)
        points = sort_points(x, {*np.flatnonzero(called.value > 0)} if called else (), is_log=self.any_method)
        lines = trace.lines and [trace.lines[k] for k in points.rows]
        self.trace = replace(trace, rows=[trace.rows[k] for k in points.rows], lines=lines)
        if points.probes:
            self.variant.setdefault("differences", points.differences())
        return points

    def ends_at(self, X: Any, cost: Callable[[Array], float], answer: Any, solve: Callable[[], Any]) -> None:
        """Right steps prove little of a run that stops short. X has its feasible points; `solve` carries it on.

        A trace of their own problem is often a few steps by intent, so there it is only a note.
        """
        if self.failed:
            return None
        if answer is None and not (found := solve()).success:
            return self.doubt("answer", "no minimum is known to compare with") if self.departed else None
        least = cost(np.array(found.x if answer is None else answer))
        reached, first = np.fmin.reduce([np.inf, *map(cost, X)]), cost(self.iterates(None).value[0])
        if reached <= least + REACHED * max(abs(least), REACHED * abs(first - least)):
            return self.tally("answer", 1, 1) if self.any_method else None
        end = f"at a cost of {reached:.4g}" if len(X) else "before it meets the constraints"
        text = f"the minimum, {least:.4g}, was not reached: the run ends {end}"
        if answer is None and not self.any_method:
            return self.notes.append(text)
        self.doubt("answer", f"{text}. If it stopped by itself, look at its stopping rule; if not, print more steps")

    def best_of(self, *readings: Callable[["Audit"], None]) -> None:
        """Rows may be read in several ways. Keep the first that has no fault, or else the one that explains most."""
        tried = []
        for reading in readings:
            lists: Any = {name: value.copy() for name, value in vars(self).items() if isinstance(value, list | dict)}
            tried.append(other := replace(self, **lists))
            reading(other)
            if not other.departed:
                break

        def merit(other: Audit) -> tuple[bool, bool, int]:
            named = any(finding.kind == "mistake" for finding in other.findings)
            return not other.departed, named, sum(tally.decisive for tally in other.tallies.values())

        vars(self).update(vars(max(tried, key=merit)))

    def iterates(self, size: int | None) -> Printed:
        """Without a size, that of the first row serves."""
        size = size or len(next((v.value for name, v in self.trace.rows[0].items() if name in ITERATE), [0]))
        if (x := self.trace.column(ITERATE, size)) is None:
            raise self.trace.missing("'x' for the iterate (start any title with #)")
        if lacking := [k for k, row in enumerate(self.trace.rows) if not row.keys() & self.trace.used & {*ITERATE}]:
            raise ValueError(f"{self.trace.where(lacking[0])} has no field 'x'")
        finite = x.at(np.isfinite(x.value).all(axis=1))
        self.precision = COARSE
        if not looks_single(finite.at(slice(1, None))):
            self.precision = INEXACT if self.any_method else DIFFERENCED
        self.stride = np.abs(np.diff(finite.value, axis=0)).max(initial=0) / np.abs(finite.value).max(initial=1e-300)
        return x

    def steps(
        self,
        quantity: str,
        compare: Compare,
        rows: Sequence[int],
        choices: Choices = (),
        mistakes: Sequence[Variation] = (),
        least: int = 0,
        parts: Sequence[str] = (),
    ) -> Attempt:
        """Judge a quantity in these rows. To pass, `least` of them must be decisive, and rule out every mistake.

        A direct result has named `parts` in place of rows.
        """
        precision = None if self.exact else self.precision
        if precision is DIFFERENCED and quantity == "step":  # differences spoil a step, and not the x that it leaves
            precision = DIFFERENCED._replace(options={"noise": DIFFERENCES * min(10 * self.stride, 1)})
        least *= not self.any_method  # the answers decide where the steps do not
        best, mistake = search(compare, rows, choices, mistakes, precision, self.differences, self.any_method)
        self.tally(quantity, len(best.fits), best.decisive)
        proven = mistake or (best.decisive and not (best.failure and self.any_method))
        for convention in best.conventions if proven else ():
            if convention is not precision:
                self.convention(quantity, convention)
            elif "difference" not in options_of(*best.conventions):
                self.convention(quantity, _measured(convention, best))
        if best.failure:
            k, rough = best.failure
            comparison = compare(options_of(*best.conventions) | {"reported": True}, k) or rough
            self.fault(parts[k] if parts else quantity, None if parts else k, mistake, comparison)
        elif best.decisive < least and parts:
            self.doubt(quantity, "the comparison is too coarse to have failed; print more digits")
        elif best.decisive < least:
            counted = f"{best.decisive} of {len(rows)} steps could have failed, and it takes {least}"
            self.doubt(quantity, f"{counted}; print more steps, or more digits")
        elif least and (unseen := [each.name for each in mistakes if self._would_pass(compare, best, each)]):
            self.doubt(quantity, f"these mistakes would fit too: {', '.join(dict.fromkeys(unseen))}; print more digits")
        return best

    def results(
        self,
        quantity: str,
        theirs: Mapping[str, Printed | None],
        reference: Callable[[Options], Mapping[str, Any]],
        choices: Choices = (),
        mistakes: Sequence[Variation] = (),
        condition: Callable[[Options, str], Any] = lambda options, part: 0.0,
    ) -> Attempt:
        """Judge those parts of a direct result that they gave. `condition` turns a relative error into the part's."""
        given = [(part, numbers) for part, numbers in theirs.items() if numbers]

        def compare(options: Options, k: int) -> Comparison | None:
            (part, numbers), noise = given[k], options["noise"]
            noise = noise if looks_single(numbers) else DOUBLE
            found = judged(numbers, [reference(options)[part]], noise, noise * condition(options, part))
            return found._replace(size=found.size + 1) if found and not found.size.any() else found  # an exact 0

        parts = [part for part, _ in given]
        return self.steps(quantity, compare, range(len(parts)), choices, mistakes, len(parts), parts)

    def costs(
        self, x: Printed, cost: Callable[[Array], float], forms: Sequence[Variation], rows: Sequence[int]
    ) -> None:
        """Judge their costs, if any. The option `form` of each convention turns our cost into theirs."""

        def formed(x: Array, options: Options) -> Any:
            return options.get("form", np.asarray)(cost(x))

        if theirs := self.trace.column(COST):
            self.pointwise("cost", theirs, x, formed, [forms, [LAGGING]], rows)

    def pointwise(
        self,
        quantity: str,
        theirs: Printed,
        x: Printed,
        function: Callable[[Array, Options], Any],
        choices: Choices = (),
        rows: Sequence[int] = (),
        least_noise: float = 0.0,
    ) -> None:
        """Judge a function of x in these rows, or in all. Rounding is that of its value in the first."""
        rows = rows or range(len(x.value))

        def compare(options: Options, k: int) -> Comparison | None:
            if (at := k - options.get("lag", 0)) < 0 or np.isnan(theirs.value[k]).all():
                return None
            noise = max(options["noise"], least_noise)
            ours = [function(copy, options) for copy in shaken(x.at(at), noise)]
            return judged(theirs.at(k), ours, noise, noise * np.abs(function(x.value[rows[0]], options)).max())

        self.steps(quantity, compare, rows, choices)

    @staticmethod
    def _would_pass(compare: Compare, best: Attempt, mistake: Variation) -> bool:
        """Not counting one that changes nothing here, as a stale Jacobian on a linear problem."""
        other = attempt(compare, list(best.fits), best.conventions, mistake)
        changes = (np.abs(c.reference - best.fits[k].reference).max() / c.size.max() for k, c in other.fits.items())
        return not other.failure and other.decisive > 0 and any(change > SINGLE for change in changes)

    def convention(self, quantity: str, convention: Variation) -> None:
        if convention.explanation and all(finding.cause != convention.name for finding in self.findings):
            self.findings.append(Finding("convention", quantity, *convention[:2], problem=self.problem))

    def hint(self, text: str) -> None:
        """What to try next, if the latest finding has no cause."""
        if self.findings and self.findings[-1].kind == "unexplained":
            self.notes.append(text)

    def doubt(self, quantity: str, reason: str) -> None:
        self.findings.append(Finding("inconclusive", quantity, "", reason))

    def fault(
        self,
        quantity: str,
        k: int | None,
        cause: Variation | None,
        comparison: Comparison | None = None,
        problem: str = "",
    ) -> None:
        """Record a difference in row k, or in a direct result."""
        details: dict[str, Any] = {"problem": problem or self.problem}
        if k is not None:
            label = self.trace.column(STEP_NAMES)
            details["step"] = int(label.value[k, 0]) if label and np.isfinite(label.value[k, 0]) else k
            details["line"] = self.trace.lines[k] if self.trace.lines else None
        if comparison:
            j = int(comparison.excess.argmax())
            details |= {name: float(getattr(comparison, name)[j]) for name in ("theirs", "reference", "tolerance")}
            details["entry"] = j + 1 if len(comparison.theirs) > 1 else None
        name, text = cause[:2] if cause else ("", "none of the known conventions and mistakes explains it")
        if not cause and comparison and not np.isfinite(comparison.theirs).all():
            name, text = "not-finite", "your number is not finite; look for an overflow, or for 0 / 0 at the solution"
        kind = "mistake" if name else "unexplained"
        if not name and comparison:
            details["clues"] = comparison.clues
            if self.any_method:
                kind, name = "convention", "other-method"
                text = f"trial {k} is not the reference's ({comparison.clues}), so the answers decide"
        self.findings.append(Finding(kind, quantity, name, text, **details))

    def report(self, subject: str) -> Report:
        unused = [name for name in self.trace.names if name not in (*self.trace.used, *STEP_NAMES)]
        notes = self.notes + ([f"not compared: {', '.join(unused[:20])}"] if unused else [])
        found = tuple(self.findings), tuple(self.tallies.values()), tuple(notes)
        return Report(subject, *found, self.method, self.variant, tuple(self.answers))
