"""What an exercise is: a starter file, and a way to examine the function that a student wrote into it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from refimpl.lessons.exercises.results import NotFinite, Shapes, read_results
from refimpl.lessons.exercises.running import Student, Wrong
from refimpl.lessons.exercises.starter import Starter

Function = Callable[..., Any]
Arguments = dict[str, Any]


class Exercise(ABC):
    starter: Starter

    @abstractmethod
    def examine(self, student: Student, function: Function) -> str:
        """Raise `Wrong` with what the student is told, or say on what the function was found right."""


class Fault(NamedTuple):
    quantity: str  # the first that is wrong
    mistake: str = ""
    conventions: Sequence[str] = ()  # right elsewhere, but not what the task asks
    symptom: str = ""  # told if nothing explains it

    @property
    def explained(self) -> bool:
        return bool(self.conventions or self.mistake)

    def __str__(self) -> str:
        lines = [f"First quantity that differs: {self.quantity}."]
        if self.conventions:
            lines.append(f"Not what the exercise asks: in your version, {', and '.join(self.conventions)}.")
            lines.append("That convention has its uses, but here the docstring's applies.")
        if self.mistake:
            lines.append(f"Likely mistake: {self.mistake}.")
        if not self.explained:
            lines.append(f"No known mistake explains it{', but ' * bool(self.symptom)}{self.symptom}.")
            lines.append("Work the docstring's example by hand, and compare each step with your code's.")
        return "\n".join(lines)


class OnProblems(Exercise):
    """An exercise whose function is called on a few seeded problems, and whose results are compared."""

    sizes: Sequence[tuple[Any, ...]]  # of each problem, as `draw` takes them

    @abstractmethod
    def draw(self, rng: np.random.Generator, *sizes: Any) -> tuple[Arguments, Shapes]:
        """A simulated problem's arguments, and the shapes of its results."""

    @abstractmethod
    def fault(self, arguments: Arguments, results: Arguments) -> Fault | None:
        """None for right results. A ValueError says why they cannot be judged."""

    def results(self, student: Student, function: Function, arguments: Arguments, shapes: Shapes) -> Arguments:
        return read_results(student.call(function, arguments), shapes)

    def examine(self, student: Student, function: Function) -> str:
        """A fault without an explanation gets one more problem, on which its cause may show."""
        faults: list[tuple[Fault, str]] = []
        for seed, sizes in enumerate(self.sizes):
            arguments, shapes = self.draw(np.random.default_rng(seed), *sizes)
            place = f"On problem {seed + 1} of {len(self.sizes)}: {_described(arguments)}."
            try:
                fault = self._tried(student, function, arguments, shapes)
            except Wrong as wrong:
                raise Wrong(f"{wrong}\n{place}") from None
            faults += [(fault, place)] if fault else []
            if fault and (fault.explained or len(faults) == 2):
                break
        if faults:
            fault, place = max(faults, key=lambda each: (each[0].explained, bool(each[0].symptom)))
            raise Wrong(f"{fault}\n{place}")
        return f"on all {len(self.sizes)} problems"

    def _tried(self, student: Student, function: Function, arguments: Arguments, shapes: Shapes) -> Fault | None:
        try:
            with np.errstate(all="ignore"):
                results = self.results(student, function, arguments, shapes)
                if fault := self.fault(arguments, results):
                    return fault
            if "rng" in arguments:
                seeded = (arguments | {"rng": np.random.default_rng(seed)} for seed in (0, 0, 1, 2))
                _require_randomness(*(self.results(student, function, each, shapes) for each in seeded))
        except ValueError as error:
            origin = f"; {student.arithmetic}" if isinstance(error, NotFinite) and student.arithmetic else ""
            raise student.wrong(f"{error}{origin}") from None
        return None


def _require_randomness(first: Arguments, again: Arguments, *others: Arguments) -> None:
    """The first two results are from one seed, and the others from other seeds."""

    def same(a: Arguments, b: Arguments) -> bool:
        return all(np.array_equal(a[key], b[key]) for key in a)

    if not same(first, again):
        raise ValueError("the same rng gives another result; take every random number from rng")
    if all(same(first, other) for other in others):
        raise ValueError("the result does not depend on rng; take your random numbers from it")


def _described(arguments: Arguments) -> str:
    """The arguments' shapes, and those that are numbers."""
    words = []
    for name, value in arguments.items():
        if isinstance(value, int | float):
            words.append(f"{name} = {value:.4g}")
        elif isinstance(value, np.ndarray):
            words.append(f"{name} {value.shape}")
        elif isinstance(value, list):
            words.append(f"{name} {[np.shape(each) for each in value]}")
    return ", ".join(words)
