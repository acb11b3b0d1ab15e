"""Gathering the findings on one trace, quantity by quantity."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from typing import Any

import numpy as np

from refimpl.audit.crosscheck.diagnosis import (
    COARSE,
    DIFFERENCED,
    DIFFERENCES,
    DOUBLE,
    INEXACT,
    SINGLE,
    Attempt,
    Choices,
    Compare,
    Comparison,
    Options,
    Variation,
    attempt,
    judged,
    looks_single,
    options_of,
    search,
    shaken,
)
from refimpl.audit.crosscheck.points import Points, drifts, sort_points
from refimpl.audit.crosscheck.report import Answer, Finding, Report, Tally
from refimpl.audit.trace.file import STEP_NAMES, Trace
from refimpl.audit.trace.printed import Printed
from refimpl.numerics.checks import Array

ITERATE = ("x", "w", "weights", "p", "params", "parameters", "theta", "beta", "b", "premises")
COST = ("cost", "f", "fun", "loss", "objective", "error", "sse", "mse", "rmse", "e", "rss", "ssr", "chi2")
GRADIENT = ("gradient", "grad", "g")
MOST_TRIALS = 40  # of a log that are replayed; a method has shown itself by then
REACHED = 1e-3  # the share by which a cost may miss the least: SciPy's loosest default tolerance is a tenth of that
FEASIBLE = 1e-4  # the violation that is granted to constraints of size 1: a hundred times SLSQP's tolerance
NOT_PUT_BACK = Variation("not-put-back", "x is not put back after a step of a finite difference", {})


def cost_scales(N: int) -> dict[str, float]:
    """The other costs that are made of N squared errors, as multiples of half their sum."""
    return {"the plain sum of squares": 2, "the mean square": 2 / N, "half the mean square": 1 / N}


def cost_forms(N: int) -> list[Variation]:
    """Whichever of these a program prints, it may be minimising half the sum of squares."""
    forms: dict[str, Any] = {name: partial(np.multiply, c) for name, c in cost_scales(N).items()}
    forms |= {"the root mean square": lambda F: np.sqrt(2 * F / N), "the norm": lambda F: np.sqrt(2 * F)}
    return [Variation("cost-form", f"it is {name} of the errors", {"form": f}) for name, f in forms.items()]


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
    tallies: list[Tally] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    exact: bool = False  # whether they claim double precision and exact derivatives
    any_method: bool = False  # whether a step that nothing explains is another method's, and so no fault
    precision: Variation = COARSE  # the lowest that their numbers admit
    stride: float = 1.0  # their longest step, as a share of x
    differences: Sequence[Variation] = ()  # how they may have approximated a derivative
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

    def points(self, size: int | None) -> Points:
        """Their rows, sorted by the front end. From here on the trace holds the trials alone."""
        x, trace, called = self.iterates(size), self.trace, self.trace.column(["derivative"])
        if drifts(x.value):
            self.fault("differences", None, NOT_PUT_BACK)
        points = sort_points(x, {*np.flatnonzero(called.value > 0)} if called else (), repeats=not self.any_method)
        points = points.first(MOST_TRIALS) if self.any_method else points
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
            return self.tallies.append(Tally("answer", 1, 1)) if self.any_method else None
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
            return not other.departed, named, sum(tally.decisive for tally in other.tallies)

        vars(self).update(vars(max(tried, key=merit)))

    def iterates(self, size: int | None) -> Printed:
        """Without a size, that of the first row serves."""
        size = size or len(next((v.value for name, v in self.trace.rows[0].items() if name in ITERATE), [0]))
        if (x := self.trace.column(ITERATE, size)) is None:
            raise self.trace.missing("'x' for the iterate (start any title with #)")
        if lacking := [k for k, row in enumerate(self.trace.rows) if not row.keys() & self.trace.used & {*ITERATE}]:
            raise ValueError(f"{self.trace.where(lacking[0])} has no field 'x'")
        finite = x.at(np.isfinite(x.value).all(axis=1))
        self.precision = (
            COARSE if looks_single(finite.at(slice(1, None))) else INEXACT if self.any_method else DIFFERENCED
        )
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
        precisions = [] if self.exact else [self.precision]
        if precisions == [DIFFERENCED] and quantity == "step":  # differences spoil a step, and not the x that it leaves
            precisions = [DIFFERENCED._replace(options={"noise": DIFFERENCES * min(10 * self.stride, 1)})]
        least *= not self.any_method  # the answers decide where the steps do not
        best, mistake = search(compare, rows, choices, mistakes, precisions, self.differences, self.any_method)
        self.tallies.append(Tally(quantity, len(best.fits), best.decisive))
        for convention in (
            best.conventions if mistake or (best.decisive and not (best.failure and self.any_method)) else ()
        ):
            if convention not in precisions:
                self.convention(quantity, convention)
            elif "difference" not in options_of(*best.conventions):
                self.convention(quantity, _measured(convention, best))
        if best.failure:
            k, comparison = best.failure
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
        if not (theirs := self.trace.column(COST)):
            return

        @cache
        def ours(k: int, noise: float) -> Array:
            return np.array([cost(copy) for copy in shaken(x.at(k), noise)])

        def compare(options: Options, k: int) -> Comparison | None:
            if (at := k - options.get("lag", 0)) < 0 or np.isnan(theirs.value[k, 0]):
                return None
            form, noise = options.get("form", np.asarray), options["noise"]
            return judged(theirs.at(k), form(ours(at, noise)), noise, noise * abs(form(ours(rows[0], noise)[0])))

        self.steps("cost", compare, rows, [forms, [Variation("", "", {"lag": 1})]])  # or that from before the step

    def pointwise(
        self,
        quantity: str,
        theirs: Printed,
        x: Printed,
        function: Callable[[Array, Options], Array],
        choices: Choices = (),
        least_noise: float = 0.0,
    ) -> None:
        """Judge a function of each row's x. Conventions may set a `factor`, and the `order` of a matrix's entries."""

        def compare(options: Options, k: int) -> Comparison | None:
            noise, order = max(options["noise"], least_noise), options.get("order", "C")
            ours = [options.get("factor", 1) * function(copy, options).ravel(order) for copy in shaken(x.at(k), noise)]
            return judged(theirs.at(k), ours, noise, noise * np.abs(function(x.value[0], {})).max())

        self.steps(quantity, compare, np.flatnonzero(~np.isnan(theirs.value).all(axis=1)).tolist(), choices)

    @staticmethod
    def _would_pass(compare: Compare, best: Attempt, mistake: Variation) -> bool:
        """Not counting one that changes nothing here, as a stale Jacobian on a linear problem."""
        other = attempt(compare, list(best.fits), best.conventions, mistake)
        changes = (np.abs(c.reference - best.fits[k].reference).max() / c.size.max() for k, c in other.fits.items())
        return not other.failure and other.decisive > 0 and any(change > SINGLE for change in changes)

    def convention(self, quantity: str, convention: Variation) -> None:
        if convention.explanation and all(finding.cause != convention.name for finding in self.findings):
            self.findings.append(Finding("convention", quantity, convention.name, convention.explanation))

    def hint(self, text: str) -> None:
        """What to try next, if the latest finding has no cause."""
        if self.findings and self.findings[-1].kind == "unexplained":
            self.notes.append(text)

    def doubt(self, quantity: str, reason: str) -> None:
        self.findings.append(Finding("inconclusive", quantity, "", reason))

    def fault(
        self, quantity: str, k: int | None, cause: Variation | None, comparison: Comparison | None = None
    ) -> None:
        """Record a difference in row k, or in a direct result."""
        details: dict[str, Any] = {}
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
        found = tuple(self.findings), tuple(self.tallies), tuple(notes)
        return Report(subject, *found, self.method, self.variant, tuple(self.answers))
