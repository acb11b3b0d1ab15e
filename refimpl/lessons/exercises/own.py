"""A lecturer's own exercise, from one Python file. docs/exercises.md has an example."""

from inspect import cleandoc, isfunction, signature
from pathlib import Path
from typing import Any

import numpy as np

from refimpl.lessons.exercises.exercise import Function
from refimpl.lessons.exercises.running import Student, Wrong
from refimpl.lessons.exercises.solved import Solved
from refimpl.lessons.exercises.starter import Starter
from refimpl.lessons.exercises.submission import Submission

PROBLEMS = 5


def read_exercise(path: Path) -> Solved:
    """NAME.py defines the solution NAME, whose docstring is the task; `problem(rng)`; and perhaps `MISTAKES`.

    It runs as a student's file does, so what it prints stays out of the marks, and an error is told with its line.
    """
    with Student(Submission.read(path)) as author:
        try:
            author.load(path.stem, "problem", "MISTAKES")
            return author.run(lambda: _exercise(path.stem, vars(author.module)))
        except Wrong as wrong:
            raise ValueError(f"no exercise can be made of {wrong}") from None


def _exercise(name: str, defined: dict[str, Any]) -> Solved:
    solution, problem = defined.get(name), defined.get("problem")
    if not (isfunction(solution) and solution.__doc__):
        raise Wrong(f"it must define the function {name}, with the task as its docstring")
    if not callable(problem):
        raise Wrong(f"it must define problem(rng), which returns the arguments of {name} as a tuple")
    task = cleandoc(solution.__doc__).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\n    ")
    starter = Starter("", f"{name}({', '.join(signature(solution).parameters)})", task, {})

    def arguments(rng: np.random.Generator) -> tuple[Any, ...]:
        return _as_tuple(problem(rng))

    count = len(_as_tuple(solution(*arguments(np.random.default_rng(0)))))
    names = [f"result {k + 1}" for k in range(count)] if count > 1 else ["result"]
    mistakes = {text: _in_arrays(wrong) for text, wrong in dict(defined.get("MISTAKES", {})).items()}
    exercise = Solved(starter, names, _in_arrays(solution), arguments, [()] * PROBLEMS, mistakes)
    for seed in range(PROBLEMS):  # a fault in this file must not be blamed on a student
        drawn, _ = exercise.draw(np.random.default_rng(seed))
        if not all(np.isfinite(value).all() for value in exercise.once(exercise.solution, drawn).values()):
            raise Wrong(f"its solution is not finite on problem {seed + 1}")
        for mistake in mistakes.values():
            exercise.once(mistake, drawn)
    return exercise


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return value if isinstance(value, tuple) else (value,)


def _in_arrays(function: Function) -> Function:
    def converted(*arguments: Any) -> Any:
        results = [np.asarray(each, dtype=float) for each in _as_tuple(function(*arguments))]
        return results if len(results) > 1 else results[0]

    return converted
