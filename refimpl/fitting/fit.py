"""`fit` from Python. The command of that name is a thin shell over it."""

import warnings
from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from refimpl.fitting.comparison import Comparison, compare
from refimpl.fitting.dataset import Dataset, prepare
from refimpl.fitting.new_rows import Measured, other_constants, read_measured, remarks, untested_values
from refimpl.fitting.outputs import check_folder, write_outputs
from refimpl.fitting.workers import run_tasks, workers
from refimpl.numerics.checks import as_count, as_names
from refimpl.tables.files import PathLike
from refimpl.tables.read import read_table

Names = str | Sequence[str]


class Progress:
    """What `fit` tells while it works. This one keeps quiet."""

    def prepared(self, data: Dataset) -> None:
        """The inputs, rows and groups are decided."""

    def fitted(self, done: int, total: int) -> None:
        """One more fit has finished."""


def fit(
    table: Any,
    target: Names,
    *,
    inputs: Names | None = None,
    exclude: Names | None = None,
    source: str | None = None,
    group: str | None = None,
    roles: Any = None,
    blank_is_zero: bool = False,
    models: Any = None,
    test: Any = None,
    folds: int | None = None,
    repeats: int | None = None,
    seed: int = 0,
    jobs: int = 1,
    executor: Executor | None = None,
    out: PathLike | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Compare models on mixes or sources that they have not seen, and refit the chosen one on all rows.

    Parameters
    ----------
    table : path, data frame or mapping of columns
        One test a row. What `read_table` returned will do too.
    target : str or list of str
        The columns to predict. Each gets its own model.
    inputs : str or list of str, optional
        All the columns to predict from. The default is the ingredients and conditions.
    exclude : str or list of str, optional
        Columns that are not to be inputs.
    source : str, optional
        The column of papers or laboratories, or "none". By default a header such as `Reference` finds it. Sources are
        held out whole, so the scores and intervals are for a new laboratory.
    group : str, optional
        A column whose equal values keep rows together, or "none". By default the mixes are found from the ingredients.
    roles : path, mapping, str or list, optional
        Overrules the columns' roles: an edited roles.csv, {"slump": "result"}, or "slump=result".
    blank_is_zero : bool, default False
        Whether a blank amount of an ingredient means none of it.
    models : str, estimator, list or mapping, optional
        Each is a name ("mean", "ridge", "quadratic", "network", "pca-bp", "ga-bp", "anfis", "committee"; the default is
        all), a name with settings such as "network:15-20,logistic,rprop", or an estimator such as
        `Network(hidden=(15, 20))`. Another library's regressor is scored as a baseline, and never saved. A mapping
        gives each a name of your own. At most 100.
    test : path, data frame or mapping of columns, optional
        An outside test set. Every model is scored on it, and it has no part in the choice.
    folds, repeats : int, optional
        Of the cross-validation: by default 5 folds, and from 1 to 3 repeats by the table's size.
    seed : int, default 0
        Decides the splits, and seeds each model that has no `random_state` of its own.
    jobs : int, default 1
        The number of processes. Above 1, a script must call `fit` under `if __name__ == "__main__":`.
    executor : concurrent.futures.Executor or Dask client, optional
        Runs the fits in place of `jobs`. The result is the same either way.
    out : path, optional
        A folder for model.json, which contains the table, and for the scores, predictions, report and figures.
    progress : Progress, optional
        Is told when the table has been read, and after each fit.

    Returns
    -------
    Comparison
        It has `.chosen`, `.scores` (what scores.json holds) and `.predictor`, and goes as it is to `predict`,
        `calibrate`, `design`, `export` and `save_model`.

    Examples
    --------
    >>> from refimpl.data import example_path
    >>> fit(example_path("concrete"), "strength", models=["ridge", "quadratic"], repeats=1).chosen
    'quadratic'
    """
    if out is not None:
        check_folder(Path(out), table, test)
    seed, progress = as_count(seed, "seed", least=0), progress or Progress()
    with threadpool_limits(1), workers(jobs, executor) as pool:
        data = prepare(
            read_table(table),
            as_names(target) or [],
            as_names(inputs),
            group,
            exclude=as_names(exclude),
            source=source,
            roles=roles,
            blank_is_zero=blank_is_zero,
        )
        measured = None if test is None else _read_test(data, test)
        progress.prepared(data)
        result = compare(data, models, folds, repeats, seed, partial(run_tasks, pool, progress.fitted), measured)
    if out is not None:
        write_outputs(result, Path(out))
    return result


def _read_test(data: Dataset, test: Any) -> Measured:
    try:
        table = read_table(test)
        measured = read_measured(data.inputs, data.targets, table)
        notes = remarks(table.rows, other_constants(data.constants, table))
    except ValueError as error:
        raise ValueError(f"in the test table: {error}") from None
    for note in notes + remarks(measured.rows, untested_values(data.inputs, measured.X)):
        warnings.warn(f"in the test table: {note}", stacklevel=3)
    return measured
