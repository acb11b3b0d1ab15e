"""An exercise that is marked against a solution. A known mistake is a wrong solution, under its description.

The cross-checker knows many more mistakes and conventions, so it is asked about any difference that is left. Its report
shows the reference's numbers and the remedy; only the cause is passed on.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import KW_ONLY, dataclass, field
from types import SimpleNamespace
from typing import Any

import numpy as np

from refimpl.lessons.exercises.exercise import Arguments, Fault, Function, OnProblems
from refimpl.lessons.exercises.results import Shapes, read_results
from refimpl.lessons.exercises.running import Student
from refimpl.lessons.exercises.starter import Starter
from refimpl.numerics.checks import Array

Values = SimpleNamespace  # one problem's arguments and the student's results, by the names in the task
Posed = tuple[str, Arguments, list[Arguments]]  # for `crosscheck`: its problem, what is given, and the results as rows
DIGITS = 1e-6  # the relative error that passes, which leaves room for an iterative method
NEARLY = 1e-2  # a relative difference below this looks like rounding rather than like another formula
EVERY_ENTRY = "is added to every entry of a matrix; that is what NumPy makes of matrix + number"


@dataclass
class Solved(OnProblems):
    starter: Starter
    names: Sequence[str]  # of the results
    solution: Function
    problem: Callable[..., Sequence[Any]]  # (rng, *sizes) -> the arguments
    sizes: Sequence[tuple[Any, ...]]
    mistakes: Mapping[str, Function] = field(default_factory=dict)
    _: KW_ONLY
    conventions: Mapping[str, Function] = field(default_factory=dict)  # right solutions of another task
    signs: Mapping[str, Callable[[Values], Any]] = field(default_factory=dict)  # of mistakes that have many forms
    compared: Callable[..., dict[str, Array]] = dict  # (**results) -> the quantities, in the order of their computing
    pose: Callable[[Values], Posed] | None = None
    wording: Mapping[str, str] = field(default_factory=dict)  # by cause, where the cross-checker's gives away too much

    def draw(self, rng: np.random.Generator, *sizes: Any) -> tuple[Arguments, Shapes]:
        arguments = dict(zip(self.starter.arguments, self.problem(rng, *sizes), strict=True))
        return arguments, {name: _shape(value) for name, value in self.once(self.solution, arguments).items()}

    def once(self, function: Function, arguments: Arguments) -> Arguments:
        """What a right or a wrong solution returns, by name."""
        returned = function(*deepcopy(arguments).values())
        return dict(zip(self.names, returned if len(self.names) > 1 else [returned], strict=True))

    def quantities(self, function: Function, arguments: Arguments) -> dict[str, Array]:
        return self.compared(**self.once(function, arguments))

    def fault(self, arguments: Arguments, results: Arguments) -> Fault | None:
        theirs, ours = self.compared(**results), self.quantities(self.solution, arguments)
        name = next((name for name in ours if not _close(theirs[name], ours[name])), None)
        if name is None:
            return None
        so_far = list(ours)[: list(ours).index(name) + 1]  # a later quantity may have a fault of its own

        def fitting(known: Mapping[str, Function]) -> list[str]:
            found = {text: self.quantities(function, arguments) for text, function in known.items()}
            return [text for text, wrong in found.items() if all(_close(theirs[k], wrong[k]) for k in so_far)]

        fault = Fault(name, "; or ".join(fitting(self.mistakes)), fitting(self.conventions))
        values = Values(**arguments | results)
        if self.pose and not fault.explained:
            agrees, fault = self._crosschecked(name, *self.pose(values))
            if agrees and _close(theirs[name], ours[name], NEARLY):
                return None  # it allows for what the problem's conditioning costs
        if fault.explained:
            return fault
        mistake = next((text for text, shows in self.signs.items() if shows(values)), "")
        return Fault(name, mistake, symptom=_symptom(np.ravel(theirs[name]), np.ravel(ours[name])))

    def _crosschecked(self, name: str, problem: str, given: Arguments, rows: list[Arguments]) -> tuple[bool, Fault]:
        """Whether the cross-checker agrees with the results, and the causes that it finds if not."""
        from refimpl.audit.crosscheck.check import crosscheck  # slow to load, and most answers do without it

        single = [{key: np.float32(value) for key, value in row.items()} for row in rows]  # so it asks for 6 digits
        report = crosscheck(single, problem, **given)
        causes: dict[str, list[str]] = {"convention": [], "mistake": []}
        for finding in report.findings:
            if finding.kind in causes and finding.cause not in ("low-precision", "not-finite"):
                cause = finding.explanation.partition(":")[0]  # what follows a colon is the remedy
                causes[finding.kind].append(self.wording.get(finding.cause, cause))
        fault = Fault(name, next(iter(causes["mistake"]), ""), causes["convention"])
        return bool(report) and not fault.explained, fault


class Iterated(Solved):
    """A whole iteration, seen from outside: runs of 1, 2, 3, ... epochs show each iterate. The result is `runs`."""

    def results(self, student: Student, function: Function, arguments: Arguments, shapes: Shapes) -> Arguments:
        return {"runs": [read_results(student.call(function, each), shapes) for each in _shortened(arguments)]}

    def quantities(self, function: Function, arguments: Arguments) -> dict[str, Array]:
        return self.compared(runs=[self.once(function, each) for each in _shortened(arguments)])


def _shortened(arguments: Arguments) -> list[Arguments]:
    return [arguments | {"epochs": k + 1} for k in range(arguments["epochs"])]


def _shape(value: Any) -> Any:
    return [np.shape(each) for each in value] if isinstance(value, list) else np.shape(value)


def _close(theirs: Array, ours: Array, share: float = DIGITS) -> bool:
    theirs, ours = np.ravel(theirs), np.ravel(ours)
    tolerance = share * (np.abs(ours).max(initial=0) or DIGITS)
    return bool(theirs.size == ours.size and np.abs(theirs - ours).max(initial=0) <= tolerance < np.inf)


def _symptom(theirs: Array, ours: Array) -> str:
    """How two vectors differ, where no cause is known."""
    if not theirs.any():
        return "it is all zeros"
    if _close(np.sort(np.abs(theirs)), np.sort(np.abs(ours))):
        return "it has the right numbers, in the wrong places or with wrong signs"
    if _close(theirs, ours, NEARLY):
        return "it is right to a few digits; look for rounding, an added constant or an iteration that stops early"
    if len(ours) > 2 and _close(theirs * (theirs @ ours) / (theirs @ theirs), ours):
        return "all its entries are off by one common factor"
    if len(ours) > 2 and np.array_equal(theirs, theirs.round()):
        return "it holds only whole numbers; look for an array of integers"
    return ""
