"""An exercise whose answer is a complete solver. The cross-checker audits it from outside."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from refimpl.lessons.exercises.exercise import Exercise, Function
from refimpl.lessons.exercises.results import read_results
from refimpl.lessons.exercises.running import Student, Wrong
from refimpl.lessons.exercises.starter import Starter
from refimpl.numerics.checks import Array

NEAR = 0.05  # to the example's answer, which is all ones. The audit asks for the digits.
METHODS = {"least_squares": "Levenberg-Marquardt", "minimize": "SQP", "genetic": "genetic|evolutionary"}
AUDIT_SECONDS = 25


@dataclass
class WholeSolver(Exercise):
    starter: Starter
    kind: str  # of solver, as `crosscheck` names it
    adapted: Callable[[Function], Function] = lambda function: function  # to the call form that `crosscheck` uses

    def examine(self, student: Student, function: Function) -> str:
        from refimpl.audit.crosscheck.check import crosscheck  # slow to load, and most exercises do without it

        x = self._try_example(student, function)
        hard = self.kind != "minimize"  # its hard problems are slow, and cannot fail a solver that claims no success
        report = student.run(lambda: crosscheck(self.adapted(function), self.kind, hard=hard), seconds=AUDIT_SECONDS)
        if not report:
            raise Wrong(report.summary)
        for finding in report.findings:
            if finding.cause == "own-rule":
                raise Wrong(f"It departs from the chapter's method: {finding.explanation}.")
        if not re.search(METHODS[self.kind], report.method):
            raise Wrong(f"The task asks for the chapter's method, but the audit sees {report.method or 'another'}.")
        if np.abs(x - 1).max() > NEAR:
            raise Wrong(f"On the docstring's example it ends at {x.round(3).tolist()}, which is not the minimum.")
        return "by the cross-checker's audit"

    def _try_example(self, student: Student, function: Function) -> Array:
        """First, so that a fault of the program, rather than of the method, is told with its line."""
        scope = {"np": np}
        exec(self.starter.imports, scope)
        for name, value in self.starter.example.items():
            scope[name] = eval(value, scope)
        arguments = {name: scope[name] for name in self.starter.arguments}
        try:
            return read_results(student.call(function, arguments), {"x": (2,)})["x"]
        except ValueError as error:
            raise student.wrong(str(error)) from None
