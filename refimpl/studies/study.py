"""What every study starts from and ends in: the request, and a result that has a page."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from refimpl.fitting.dataset import Dataset, prepare
from refimpl.numerics.checks import as_count, as_names
from refimpl.tables.files import PathLike, write_files
from refimpl.tables.table import Table

if TYPE_CHECKING:
    from refimpl.reporting.page import Page


@dataclass(eq=False)
class Request:
    """The options of each study's `run`. Those on columns are the same as in `fit`."""

    target: Sequence[str] | None = None
    inputs: Sequence[str] | None = None
    exclude: Sequence[str] | None = None
    roles: Any = None
    group: str | None = None
    source: str | None = None
    blank_is_zero: bool = False
    seed: int = 0
    quick: bool = False  # few repeats, and shortened training
    progress: Callable[[str], None] = lambda text: None
    executor: Executor | None = None  # for a long study's repeats; the result is the same

    def __post_init__(self) -> None:
        self.target, self.inputs, self.exclude = map(as_names, (self.target, self.inputs, self.exclude))
        as_count(self.seed, "seed", least=0)

    def prepare(self, table: Table) -> Dataset:
        options = {name: getattr(self, name) for name in ("exclude", "roles", "source", "blank_is_zero")}
        return prepare(table, self.target or (), self.inputs, self.group, **options)

    @cached_property
    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seed)


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """A study's numbers. Print it for the findings, show it in a notebook, or save its page."""

    stand_in: bool  # the data are the study's own, not the user's
    quick: bool

    @cached_property
    def page(self) -> "Page":
        """Drawn on first use, by the page.py beside the study's protocol."""
        return import_module(f"{type(self).__module__.rpartition('.')[0]}.page").page(self)

    def save(self, folder: PathLike) -> Path:
        """Write index.html, and each figure as a PNG beside it. Returns the page's path."""
        index = Path(folder, "index.html")
        figures = {index.with_name(f"{name}.png"): png for name, png in self.page.images.items()}
        write_files({index: self.page.html(), **figures})
        return index

    def __repr__(self) -> str:
        return "\n".join([self.page.title, *self.page.findings])

    def _repr_html_(self) -> str:
        return "\n".join(self.page.parts)
