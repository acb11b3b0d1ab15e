"""fit, predict and their parts. The tables are simulated, except the example.

`python -m tests.benchmarks.bench_fit` prints the coverage figures of docs/fit.md instead.
"""

import contextlib
import io
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import GroupKFold, cross_val_predict
from sklearn.neighbors import NearestNeighbors

import refimpl
from refimpl.cli.main import main
from refimpl.evaluation.cross_validation import cross_validate
from refimpl.evaluation.domain import learn_domain
from refimpl.evaluation.groups import find_mixes, same_recipes
from refimpl.evaluation.sensitivity import shuffled_errors
from refimpl.evaluation.splits import group_splits
from refimpl.fitting.predict import predict_table
from tests.benchmarks.harness import race


def simulated(rows, seed=0):
    """Mixes of eight ingredients, each at four ages."""
    rng = np.random.default_rng(seed)
    mixes, age = rng.uniform(100, 400, (rows // 4, 8)).round(1).repeat(4, axis=0), np.tile([3, 7, 28, 90], rows // 4)
    y = 60 * mixes[:, 0] / (mixes[:, 1] + 200) * -np.expm1(-np.sqrt(age / 20)) * rng.normal(1, 0.05, rows)
    return pd.DataFrame(np.column_stack([mixes, age, y.round(2)]), columns=[*"abcdefgh", "age", "y"])


def command(*words):
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        assert main([str(word) for word in words]) == 0


def parts(n, folder):
    table, new, size, rounds = simulated(n), simulated(n, seed=1), f"{n:,} x 10", 3 if n < 10_000 else 1
    X, y, groups = table.to_numpy()[:, :-1], table.y.to_numpy(), np.arange(n) // 4

    def row(name, ours, peer=None):
        return race(name, size, ours, peer and {"scikit-learn": peer}, rounds=rounds)

    yield row("same_recipes", lambda: same_recipes(X[:, :-1]))
    yield row("group_splits", lambda: group_splits(groups), lambda: list(GroupKFold().split(X, y, groups)))
    splits, line = group_splits(groups), LinearRegression().fit(X, y)
    yield row(
        "cross_validate, ridge",
        lambda: cross_validate(refimpl.Ridge(), X, y, splits),
        lambda: cross_val_predict(Ridge(), X, y, cv=splits),
    )
    ours = refimpl.Ridge().fit(X, y).model_.predict
    yield row(
        "shuffled_errors", lambda: shuffled_errors(ours, X, y), lambda: permutation_importance(line, X, y, n_repeats=3)
    )
    domain, asked = learn_domain(X, groups), new.to_numpy()[:, :-1]
    tree = NearestNeighbors(n_neighbors=1).fit(domain.anchors)
    yield row(
        "distance check", lambda: domain.distance(asked), lambda: tree.kneighbors(domain.whitening.predict(asked))
    )
    yield row("fit, quadratic", lambda: refimpl.fit(table, "y", models="quadratic"))
    model, path = refimpl.fit(table, "y", models="quadratic"), folder / "model.json"
    yield row("save_model", lambda: refimpl.save_model(model, path))
    yield row("load_model", lambda: refimpl.load_model(path))
    new.to_csv(folder / "new.csv", index=False)
    yield row("refimpl predict", lambda: command("predict", path, folder / "new.csv"))


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield from parts(400, Path(folder))
        yield from parts(100_000, Path(folder))
        example = "fit", "--example", "concrete", "--jobs", 1, "--out", folder
        yield race("refimpl fit", "1,030 x 9", lambda: command(*example), rounds=1)


def coverage():
    """Hold out a fifth of the example's mixes, run all of `fit` on the rest, and do so for each fifth."""
    table, found = pd.read_csv(refimpl.data.example_path("concrete")), []
    for train, test in group_splits(find_mixes(table), seed=1):
        model = refimpl.fit(table.iloc[train], "strength", models="committee").predictor
        found.append(table.iloc[test].assign(**predict_table(model, refimpl.read_table(table.iloc[test]))[0]))
    rows = pd.concat(found)
    covered = rows.strength.between(rows.strength_low, rows.strength_high)
    print(f"covered {covered.mean():.1%}; outside the data {rows.outside_data.mean():.1%}")
    print(covered.groupby(pd.qcut(rows.strength_predicted, 3)).mean())
    print((rows.strength - rows.strength_predicted).pow(2).groupby(rows.outside_data).mean().pow(0.5).rename("RMSE"))


if __name__ == "__main__":
    coverage()
