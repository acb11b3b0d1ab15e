"""`design` and `sweep` from Python. `refimpl design` is a thin shell over them."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from refimpl.concrete.design.mix import Design, Sweep, solve, solve_levels
from refimpl.concrete.design.request import pose, requirements
from refimpl.concrete.design.rules import CLOSE
from refimpl.fitting.model_file import as_predictor
from refimpl.numerics.checks import as_vector

MAX_LEVELS = 100


def design(
    model: Any,
    minimize: Any = None,
    require: str | Sequence[str] = (),
    fix: Mapping[str, Any] | None = None,
    *,
    maximize: str | None = None,
    factors: Any = None,
    factor: str | None = None,
    densities: Any = None,
    volume: float | None = None,
    distance: float = CLOSE,
    margin: bool = True,
    seed: int = 0,
) -> Design:
    """The mix of least cost or CO2, or of the best target, that meets the requirements: a candidate for a trial batch.

    Parameters
    ----------
    model : path, or what `fit`, `calibrate` or `load_model` returned
    minimize : dict, table or str
        Each ingredient's factor, where one left out counts as 0; or the name of a target.
    require : str or list of str
        Such as "strength>=50", "cement<=400" or "0.3<=water/(cement+slag)<=0.5". "total<=300" limits the sum of factor
        times amount, and each column of a table of factors can be limited by its name.
    fix : dict
        Such as {"age": 28}. None leaves an input blank.
    maximize : str
        The name of a target, in place of `minimize`.
    factors : dict or table
        Each ingredient's factor, where a target is maximised or minimised.
    factor : str
        The column that makes the total, of a table that has several.
    densities : dict or table
        The ingredients must then fill `volume`.
    volume : float, default 1
    distance : float
        How far the mix may be from a tested one, where 1 is far.
    margin : bool
        False uses the prediction, and not the cautious end of its interval.
    seed : int

    Returns
    -------
    Design
        Without `.success`, `.mix` is None, and `.message` and `.reachable` say what can be had.
    """
    model = as_predictor(model)
    with threadpool_limits(1):
        problem = pose(model, minimize, require, fix, maximize, factors, factor, densities, volume, distance, margin)
        return solve(problem, seed)


def sweep(
    model: Any,
    minimize: Any = None,
    swept: str = "",
    levels: ArrayLike = (),
    require: str | Sequence[str] = (),
    fix: Mapping[str, Any] | None = None,
    *,
    seed: int = 0,
    **options: Any,
) -> Sweep:
    """One design for each level of a requirement that lacks its number, such as "strength>=". See `design`."""
    predictor, texts = as_predictor(model), requirements(require)
    rising = sorted(set(as_vector(levels, "levels").tolist()))
    if len(rising) > MAX_LEVELS:
        raise ValueError(f"a sweep may have {MAX_LEVELS} levels, not {len(rising)}")
    with threadpool_limits(1):
        problems = {x: pose(predictor, minimize, [*texts, f"{swept}{x!r}"], fix, **options) for x in rising}
        return solve_levels(problems, seed)
