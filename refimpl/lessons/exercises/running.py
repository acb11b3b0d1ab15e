"""Running a student's file, and putting whatever goes wrong in terms of its own lines."""

import io
import sys
import warnings
from collections.abc import Callable, Mapping
from contextlib import redirect_stderr, redirect_stdout
from copy import deepcopy
from ctypes import c_ulong, py_object, pythonapi
from importlib import invalidate_caches
from threading import Timer, get_ident
from traceback import walk_stack, walk_tb
from types import FrameType, ModuleType
from typing import Any, Self

import numpy as np

from refimpl.lessons.exercises.submission import Submission

MAX_SECONDS = 10  # for one call; a right answer takes milliseconds
MODULE = "refimpl_student"  # not __main__, so the file's own trials stay off


class Wrong(Exception):
    """What the student is told."""


class _Overdue(BaseException):
    """Not an Exception, which their code might catch."""


class _Screen(io.TextIOWrapper):
    """Stands in for stdout and stderr, and keeps no text."""

    def __init__(self, written: Callable[[], None]) -> None:
        super().__init__(io.BytesIO(), encoding="utf-8")
        self.written = written

    def write(self, text: str) -> int:
        self.written()
        return len(text)


class Student:
    """Their file, which runs in this process. Use it in a `with`: at the end its helper modules are forgotten."""

    def __init__(self, submission: Submission) -> None:
        self.submission, self.path, self.module = submission, submission.path, ModuleType(MODULE)
        self.module.__file__ = str(self.path)
        self.printing: set[int] = set()  # the lines that have printed
        self.last = 0  # the line that ran last; after a call, the one that returned
        self.arithmetic = ""  # the first overflow or undefined operation of the last call

    def __enter__(self) -> Self:
        self.folder, self.loaded = self.path.resolve().parent, set(sys.modules)
        invalidate_caches()
        return self

    def __exit__(self, *_: object) -> None:
        for name in set(sys.modules) - self.loaded:
            top = name.partition(".")[0]
            if top != "refimpl" and ((self.folder / f"{top}.py").exists() or (self.folder / top).is_dir()):
                del sys.modules[name]

    def load(self, *wanted: str) -> None:
        self.run(lambda: exec(self.submission.code(*wanted), vars(self.module)))

    def call(self, function: Callable[..., Any], arguments: Mapping[str, Any]) -> Any:
        """They get copies. If one is changed, a second and slower run finds the line."""
        copies = deepcopy(dict(arguments))
        result = self.run(lambda: function(*copies.values()), watch=lambda: None)
        if not (name := next((name for name in arguments if not _same(arguments[name], copies[name])), None)):
            return result
        copies = deepcopy(dict(arguments))
        lines: list[int] = []

        def watch() -> None:
            if not lines and not _same(arguments[name], copies[name]):
                lines.append(self.last)

        self.run(lambda: function(*copies.values()), watch)
        raise self.wrong(f"the argument {name} is changed, and its caller still needs it; work on a copy", *lines)

    def wrong(self, text: str, line: int | None = None) -> Wrong:
        return Wrong(f"{self.submission.place(line or self.last)}: {text}.")

    def _line(self, error: BaseException | None = None) -> int:
        """Their innermost line: of this error, or of what is running now."""
        frames = reversed(list(walk_tb(error.__traceback__))) if error else walk_stack(sys._getframe())
        return next((line for frame, line in frames if frame.f_code.co_filename == str(self.path)), 0)

    def run(self, job: Callable[[], Any], watch: Callable[[], None] | None = None, seconds: float | None = None) -> Any:
        """Run their code under the time limit, with its output hidden. Whatever it raises becomes `Wrong`.

        `watch` is called before each of their lines. Following the lines is slow, so without it `last` is not kept.
        """
        seconds = seconds or MAX_SECONDS
        filename = str(self.path)
        alarm = Timer(seconds, pythonapi.PyThreadState_SetAsyncExc, (c_ulong(get_ident()), py_object(_Overdue)))

        def follow(frame: FrameType, event: str, _: Any) -> Any:
            if not watch or frame.f_code.co_filename != filename:
                return None
            watch()
            self.last = frame.f_lineno
            return follow

        def arithmetic(kind: str, _: int) -> None:
            self.arithmetic = self.arithmetic or f"NumPy reports '{kind}' on line {self._line()}"

        screen = _Screen(lambda: self.printing.add(self._line()))
        self.last, self.arithmetic = 0, ""
        tracer, stdin, folders = sys.gettrace(), sys.stdin, sys.path[:]
        sys.stdin, sys.modules[MODULE] = io.StringIO(), self.module
        sys.path.insert(0, str(self.folder))  # as `python FILE` would
        caching, sys.dont_write_bytecode = sys.dont_write_bytecode, True  # their folder stays as it is
        try:
            with (
                redirect_stdout(screen),
                redirect_stderr(screen),
                warnings.catch_warnings(action="ignore"),
                np.errstate(all="call", under="ignore", call=arithmetic),
            ):
                sys.settrace(follow if watch else tracer)
                alarm.start()
                return job()
        except _Overdue as error:
            overdue = f"still running after {seconds} seconds; look for a loop that never ends"
            raise self.wrong(overdue, self._line(error)) from None
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            own = isinstance(error, SyntaxError) and error.filename == filename and error.lineno
            raise self.wrong(_told(error), own or self._line(error)) from None
        finally:
            alarm.cancel()
            sys.settrace(tracer)
            sys.stdin, sys.path[:], sys.dont_write_bytecode = stdin, folders, caching
            sys.modules.pop(MODULE, None)


def _told(error: BaseException) -> str:
    if isinstance(error, Wrong):
        return str(error)
    if isinstance(error, SystemExit):
        return "this ends the program (sys.exit); the function must return its result"
    if isinstance(error, NotImplementedError):
        return "the function is not written yet; put your code in place of `raise NotImplementedError`"
    if isinstance(error, EOFError):
        return "this waits for typed input; the function gets all that it needs as arguments"
    text = " ".join(str(error.msg if isinstance(error, SyntaxError) else error).split())
    return f"{type(error).__name__}: {text[:240]}".rstrip(":. ")


def _same(before: Any, after: Any) -> bool:
    if isinstance(before, list):
        return len(before) == len(after) and all(map(_same, before, after))
    return not isinstance(before, np.ndarray) or np.array_equal(before, after)
