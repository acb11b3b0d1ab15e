"""`explain`, and the lesson that it returns: text, one figure, and a page with a slider.

Each lesson is a module with a subclass of `Topic`, which works a problem through and says what to show of it.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from inspect import signature
from pathlib import Path
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from refimpl.lessons.panels import legend
from refimpl.lessons.problems import LESSONS
from refimpl.lessons.sheets import TEXT_WIDTH, Sheet
from refimpl.numerics.checks import choose
from refimpl.reporting.page import Page
from refimpl.reporting.plots import use_stand_ins
from refimpl.reporting.slider import animation, layers, slider_html
from refimpl.reporting.style import drawing
from refimpl.tables.files import PathLike, write_files

Panel = Callable[[Axes], None]
LETTERS = "abcdefghi"  # of the panels
SHOWN_STEPS = 50  # on the slider: the first half of these, and the others at even distances up to the last step
PROBLEM_PARTS = {"y", "xdata", "ydata", "bounds", "constraints"}  # to change one is to leave the worked example


class Topic(ABC):
    """The numbers of one lesson. Its constructor takes the problem and the settings, and works them out."""

    is_example = False  # whether the problem is the worked example, which the text may then describe
    stops: int  # the steps that the slider could show

    @abstractmethod
    def introduction(self) -> str: ...

    @abstractmethod
    def tables(self) -> list[Sheet]: ...

    @abstractmethod
    def panels(self) -> dict[Panel, str]:
        """Those of the figure, each with its part of the caption."""

    @abstractmethod
    def backdrop(self) -> list[Panel]:
        """The slider's panels, which are drawn once."""

    @abstractmethod
    def draw(self, axes: Sequence[Axes], k: int, /) -> None:
        """Add step k to the backdrop. This cannot move the limits."""

    @abstractmethod
    def sheet(self, k: int, /) -> Sheet:
        """Step k's numbers. The title labels the step."""


class Lesson:
    """Print it, show it in a notebook, or save it. Nothing is drawn until it is asked for."""

    def __init__(self, name: str, title: str, numbers: Topic) -> None:
        self.name, self.title = name, title
        self.numbers = numbers  # all that the lesson worked out, the step records included
        self.tables = numbers.tables()

    def __repr__(self) -> str:
        heading = f"{self.title}\n{'=' * len(self.title)}"
        return "\n\n".join([heading, fill(self.numbers.introduction(), TEXT_WIDTH), *map(repr, self.tables)])

    def _repr_html_(self) -> str:
        return "\n".join(self._page.parts)

    @cached_property
    def figure(self) -> Figure:
        """All the panels, as a Matplotlib figure."""
        count = len(panels := self.numbers.panels())
        columns = 2 if count in (2, 4) else 3
        with drawing(-(-count // columns), columns, size=(5.6 if columns == 2 else 4.7, 4.6)) as (figure, grid):
            figure.set_layout_engine("constrained", h_pad=0.12, w_pad=0.08)
            for letter, panel, axes in zip(LETTERS, panels, grid.flat, strict=False):
                panel(axes)
                axes.set_title(f"({letter}) {axes.get_title()}")
                legend(axes)
            for axes in grid.flat[count:]:
                axes.remove()
        return figure

    def save(self, folder: PathLike = "refimpl-out") -> list[Path]:
        """Write NAME.png and NAME.html, and return their paths."""
        image, page = (Path(folder) / f"{self.name}.{kind}" for kind in ("png", "html"))
        write_files({image: self._page.images[self.name], page: self._page.html()})
        return [image, page]

    def save_animation(self, path: PathLike) -> Path:
        """Write the slider's steps as an animated GIF, and return its path."""
        if Path(path).suffix.lower() != ".gif":
            raise ValueError(f"an animation is a GIF; name a file such as {self.name}.gif")
        _, images, sheets = self._slider
        write_files({Path(path): animation(images, [sheet.title for sheet in sheets])})
        return Path(path)

    @cached_property
    def _page(self) -> Page:
        page = Page(self.title)
        page.paragraph(self.numbers.introduction())
        page.heading("Step by step")
        description, images, sheets = self._slider
        labels, numbers = [sheet.title for sheet in sheets], [sheet.body() for sheet in sheets]
        page.parts.append(slider_html(description, images, labels, numbers))
        page.heading("The numbers")
        page.parts += [table._repr_html_() for table in self.tables]
        page.heading("The pictures")
        captions = zip(LETTERS, self.numbers.panels().values(), strict=False)
        page.figure(self.figure, " ".join(f"({letter}) {text}" for letter, text in captions if text), self.name)
        return page

    @cached_property
    def _slider(self) -> tuple[str, list[bytes], list[Sheet]]:
        """The picture in words, its layers, and the numbers of each step that is shown."""
        topic, backdrop = self.numbers, self.numbers.backdrop()
        steps, first = list(range(topic.stops)), SHOWN_STEPS // 2
        if topic.stops > SHOWN_STEPS:
            steps[first:] = np.linspace(first, topic.stops - 1, SHOWN_STEPS - first).round().astype(int).tolist()
        with drawing(1, len(backdrop), (10.6 / len(backdrop), 4.8), squeeze=False) as (figure, grid):
            figure.set_layout_engine("constrained", w_pad=0.1)
            panels = list(grid.flat)
            for panel, axes in zip(backdrop, panels, strict=True):
                panel(axes)
                axes.set(xlim=axes.get_xlim(), ylim=axes.get_ylim())
            fixed = {artist for axes in panels for artist in axes.get_children()}
            topic.draw(panels, 0)  # only so that the legends can name what the steps draw
            for axes in panels:
                added = set(axes.get_children()) - fixed
                legend(axes)
                for artist in added:
                    artist.remove()
            key = use_stand_ins(figure)
            images = layers(figure, panels, lambda k: topic.draw(panels, k), steps)
        sheets = [replace(sheet, note=f"{sheet.note} {key}".strip()) for sheet in map(topic.sheet, steps)]
        return "; ".join(axes.get_title() for axes in panels), images, sheets


def explain(name: Any, *problem: Any, **settings: Any) -> Lesson:
    """A lesson on its worked example or on your own problem, or the convergence of a finished run.

    Parameters
    ----------
    name : str, or a result
        "backprop", "lm", "ga", "pca", "anfis", "ridge", "sqp" or "validation". Or the result of a solver, or a fitted
        `Network` or `Anfis`, that ran with ``trace=True``.
    *problem, **settings
        Your function or data, and the solver's settings; docs/teaching.md lists those of each lesson. Settings without
        a problem change the worked example.

    Returns
    -------
    Lesson
        Print it, show it in a notebook, or call its `save` or `save_animation`.

    Examples
    --------
    >>> lesson = explain("ridge", [[-1], [0], [1]], [1, 3, 5], alpha=2, standardise=False)
    >>> lesson.numbers.chosen.filter_factors.round(9).tolist()
    [[0.5]]
    """
    if not isinstance(name, str):
        from refimpl.lessons.convergence import Convergence

        if problem or settings:
            raise ValueError("a finished result takes no problem and no settings")
        return Lesson("convergence", "How the run converged", Convergence(name))
    kind, title = choose(LESSONS, name, "lesson")
    module = import_module(f"refimpl.lessons.{name}")
    wanted = signature(getattr(module, kind))
    from_example = not problem and next(iter(wanted.parameters)) not in settings
    given = module.example() | settings if from_example else settings
    try:
        wanted.bind(*problem, **given)
    except TypeError as error:
        raise ValueError(f"the {name} lesson takes {', '.join(wanted.parameters)}: {error}") from None
    topic = getattr(module, kind)(*problem, **given)
    topic.is_example = from_example and PROBLEM_PARTS.isdisjoint(settings)
    return Lesson(name, title, topic)
