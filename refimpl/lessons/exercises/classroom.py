"""Marking a class. Each submission runs in a process of its own, so that none can affect another's mark."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from refimpl.fitting.workers import cores
from refimpl.lessons.exercises.catalogue import answered, catalogue, check
from refimpl.lessons.exercises.submission import ARCHIVES, NOTEBOOK, OTHER_LANGUAGES, PYTHON, Submission
from refimpl.numerics.checks import choose
from refimpl.tables.files import PathLike

MAX_FILES = 5_000
MAX_SECONDS = 30  # for a whole submission. It stops what the limit on one call cannot, such as compiled code.
IMPORT = re.compile(r"^[ \t]*+(?:from|import)[ \t](.*)", re.MULTILINE)
CLUTTER = {"__MACOSX", "__pycache__", "site-packages"}


class Mark(NamedTuple):
    file: str  # relative to the class's folder
    exercise: str
    passed: int  # 0 or 1
    feedback: str


def mark_class(folder: PathLike, name: str | None = None, add: PathLike | None = None) -> list[Mark]:
    """A mark for each exercise that each .py or .ipynb file in the folder, or below it, answers.

    With `name`, every submission is taken as an answer to that exercise. `add` is a lecturer's own exercise.
    """
    root, exercises = Path(folder), catalogue(add)
    if name:
        choose(exercises, name, "exercise")
    if not root.is_dir():
        raise ValueError(f"{root} is not a folder; unpack an archive first, and for one answer use --check")
    added = os.path.realpath(add) if add else None
    files = list(islice((path for path in _files(root) if os.path.realpath(path) != added), MAX_FILES + 1))
    if not 0 < len(files) <= MAX_FILES:
        raise ValueError(f"{root} must hold from 1 to {MAX_FILES:,} submissions, as .py or .ipynb files")
    marks, jobs, sources = [], [], {}
    for path in files:
        try:
            sources[path] = Submission.read(path).source
        except (OSError, ValueError) as error:
            marks.append(Mark(path.relative_to(root).as_posix(), name or "", 0, str(error)))
    imported = {path.with_name(word) for path, source in sources.items() for word in _imports(source)}
    for path, source in sources.items():
        file, names = path.relative_to(root).as_posix(), answered(source, exercises)
        is_helper = not imported.isdisjoint([path.with_suffix(""), *path.parents])  # a module, or part of a package
        if name and (name in names or not is_helper):
            jobs.append((path, file, name))
        elif not name and names:
            jobs += [(path, file, each) for each in names]
        elif not is_helper:
            marks.append(Mark(file, "", 0, "This file defines no exercise's function."))
    with ThreadPoolExecutor(cores()) as pool:
        marks += pool.map(lambda job: Mark(job[1], job[2], *_apart(job[0], job[2], added)), jobs)
    return sorted(marks)


def _files(root: Path) -> Iterator[Path]:
    """An archive that is still packed, or an answer in another language, must show among the marks too."""
    for place, folders, names in os.walk(root):
        folders[:] = [name for name in folders if not _is_clutter(Path(place, name))]
        for path in (Path(place, name) for name in names):
            packed = path.suffix.lower() in ARCHIVES and path.stem.removesuffix(".tar") not in folders
            code = path.name.lower().endswith((*PYTHON, *NOTEBOOK, *OTHER_LANGUAGES))
            if (packed or code) and not _is_clutter(path):
                yield path


def _is_clutter(path: Path) -> bool:
    """What archives, editors and Python leave behind, a virtual environment included."""
    return path.name.startswith(".") or path.name in CLUTTER or os.path.exists(path / "pyvenv.cfg")


def _imports(source: str) -> list[str]:
    """The words of its import statements."""
    return re.findall(r"\w+", " ".join(IMPORT.findall(source)))


def _apart(path: Path, name: str, added: str | None) -> tuple[int, str]:
    """Run this module on one submission, in the submission's own folder. Its verdict comes back through a file."""
    package = str(Path(__file__).parents[3])  # so that the process finds this copy of refimpl
    others = map(os.path.abspath, filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep)))
    settings = {"OPENBLAS_NUM_THREADS": "1", "MPLBACKEND": "Agg", "PYTHONPATH": os.pathsep.join([package, *others])}
    with TemporaryDirectory() as scratch:
        verdict = Path(scratch, "verdict.json")
        try:
            subprocess.run(
                [sys.executable, "-P", "-m", __name__, verdict, path.name, name, *filter(None, [added])],
                cwd=path.parent,
                env=os.environ | settings,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=MAX_SECONDS,
            )
            passed, feedback = json.loads(verdict.read_text(encoding="utf-8"))
        except subprocess.TimeoutExpired:
            return 0, f"Still running after {MAX_SECONDS} seconds; look for a loop that never ends."
        except FileNotFoundError:
            return 0, "The code ended or crashed the process that ran it."
    return passed, feedback


if __name__ == "__main__":
    found = check(*sys.argv[2:])
    text = " ".join(found.text.partition(": ")[2].splitlines())
    Path(sys.argv[1]).write_text(json.dumps([int(found.right), text[0].upper() + text[1:]]), encoding="utf-8")
    os._exit(0)  # without waiting for any thread that the student's code started
