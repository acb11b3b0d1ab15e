import tracemalloc

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from refimpl import Anfis, Status
from refimpl.numerics.mackey_glass import jang_problem
from refimpl.numerics.membership import SHAPES


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def ridge(X, y):
    return make_pipeline(StandardScaler(), RidgeCV(np.logspace(-3, 3, 25))).fit(X, y)


def surface(rows=80, inputs=2, seed=0):
    X = np.random.default_rng(seed).uniform(-2, 2, (rows, inputs))
    return X, np.sin(X[:, 0]) + X[:, 0] * X[:, 1] / 2


def test_the_fibre_papers_table_5(concrete):
    X, y = (part[::10] for part in concrete)
    anfis = Anfis(shape="gauss2mf", method="backprop", max_epochs=100, validation_fraction=0).fit(X, y)
    assert anfis.size_ == (256, 2304, 64, 555)
    assert anfis.n_epochs_ == len(anfis.training_rmse_) == 100
    assert anfis.training_rmse_[0] == pytest.approx(y.std())  # every consequent starts at the mean
    assert anfis.training_rmse_[-1] == pytest.approx(rmse(anfis, X, y))
    assert anfis.training_rmse_[-1] < rmse(ridge(X, y), X, y)


def test_jangs_mackey_glass_experiment():
    X, y = jang_problem()
    anfis = Anfis(max_epochs=500, validation_fraction=0).fit(X[:500], y[:500])
    assert anfis.size_ == (16, 80, 24, 55)
    assert rmse(anfis, X[500:], y[500:]) / y[500:].std() <= 0.008


def test_defaults_beat_ridge_on_small_tables(concrete):
    X, y = concrete
    mixes, errors = np.unique(X[:, :7], axis=0, return_inverse=True)[1].ravel(), []
    for seed in range(20):
        rows = np.random.default_rng(seed).choice(len(X), 131, replace=False)
        unseen = ~np.isin(mixes, mixes[rows])
        models = Anfis(random_state=seed).fit(X[rows], y[rows]), ridge(X[rows], y[rows])
        errors.append([rmse(model, X[unseen], y[unseen]) for model in models])
    ours, theirs = np.transpose(errors)
    assert np.median(ours) < np.median(theirs)
    assert (ours < 1.5 * theirs).all()


@pytest.mark.parametrize("method", ["hybrid", "backprop"])
@pytest.mark.parametrize("partition", ["grid", "subtractive"])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_combination_learns_a_surface_and_is_finite_far_away(shape, partition, method):
    X, y = surface(150)
    anfis = Anfis((3, 2), shape=shape, partition=partition, method=method, max_epochs=40, random_state=0).fit(X, y)
    assert anfis.score(*surface(seed=1)) > 0.9
    far = np.array([[1e3, -1e3], [0, 1e6]])
    assert (np.abs(anfis.predict(far)) < 10 * np.abs(far).max(axis=1)).all()
    np.testing.assert_allclose(anfis.system_.predict(X)[:, 0], anfis.predict(X), atol=1e-10)


def test_units_and_constant_columns_do_not_matter():
    X, y = surface()
    expected = Anfis(max_epochs=5, random_state=0).fit(X, y).predict(X)
    other = np.column_stack([1e6 + 1e3 * X[:, 0], np.full(len(X), 0.1), 1e-9 * X[:, 1]])
    anfis = Anfis(max_epochs=5, random_state=0).fit(other, 50 * y + 7)
    np.testing.assert_allclose((anfis.predict(other) - 7) / 50, expected, atol=1e-7)
    assert anfis.size_.rules == 4
    assert not any("input2" in line for line in anfis.rules())


@pytest.mark.parametrize("settings", [{}, {"partition": "subtractive"}, {"method": "backprop"}])
@pytest.mark.parametrize(("X", "y"), [([[1, 2]], [3]), ([[1], [1]], [2, 4]), ([[1], [2], [5]], [3, 3, 3])])
def test_with_nothing_to_learn_it_predicts_the_mean(X, y, settings):
    anfis = Anfis(validation_fraction=0, **settings).fit(X, y)
    np.testing.assert_allclose(anfis.predict(np.add(X, 1)), 3)
    assert len(anfis.rules()) == anfis.size_.rules


def test_each_target_gets_its_own_ridge():
    X, y = surface()
    anfis = Anfis(random_state=0).fit(X, np.column_stack([y, np.random.default_rng(5).normal(size=len(y))]))
    assert anfis.ridge_[1] > 100 * anfis.ridge_[0]
    assert anfis.predict(X).shape == (80, 2)


@pytest.mark.parametrize("given", [True, False])
def test_repeated_mixes_do_not_fool_the_ridge_or_the_stop(given):
    rng, mix = np.random.default_rng(0), np.arange(40).repeat(3)
    X = np.column_stack([rng.normal(size=(40, 6))[mix], np.tile([7, 28, 90], 40)])
    y = rng.normal(size=40)[mix]  # nothing carries over from one mix to another
    anfis = Anfis(random_state=0).fit(X, y, groups=[f"mix {m}" for m in mix] if given else None)
    assert anfis.ridge_ > 1 > 1e3 * Anfis(max_epochs=1).fit(X, y, groups=np.arange(120)).ridge_
    assert set(np.bincount(mix[anfis.validation_rows_])) == {0, 3}


def test_the_stop_keeps_the_best_premises_and_refits_on_every_row():
    X, y = surface()
    y = y + np.random.default_rng(3).normal(0, 0.3, len(y))
    anfis = Anfis(3, ridge=0.01, trace=True, random_state=0).fit(X, y)
    assert anfis.status_ is Status.STOPPED
    assert anfis.best_epoch_ == anfis.validation_rmse_.argmin() + 1 == anfis.n_epochs_ - anfis.patience
    best = anfis.unscaled(anfis.steps_[anfis.best_epoch_ - 1].system)
    refitted = Anfis(start=best, ridge=0.01, max_epochs=1, validation_fraction=0).fit(X, y)
    np.testing.assert_allclose(anfis.predict(X), refitted.predict(X), atol=1e-9)


def test_a_grid_of_390625_rules_is_never_listed(concrete):
    X, y = (part[::10] for part in concrete)
    anfis = Anfis(5, ridge=1e-6, max_epochs=2, validation_fraction=0).fit(X, y)
    assert anfis.size_.rules == 390_625
    assert rmse(anfis, X, y) == pytest.approx(anfis.training_rmse_[-1], abs=1e-6)
    with pytest.raises(ValueError, match="390,625 rules.*subtractive"):
        anfis.rules()


def test_a_wide_table_does_as_well_as_ridge():
    rng = np.random.default_rng(0)
    X = np.hstack([rng.normal(size=(500, 30)), np.eye(40)[rng.integers(40, size=500)]])
    y = X @ rng.normal(size=70) + rng.normal(size=500)
    models = Anfis(max_epochs=5, random_state=0).fit(X[:200], y[:200]), ridge(X[:200], y[:200])
    assert rmse(models[0], X[200:], y[200:]) < 1.1 * rmse(models[1], X[200:], y[200:])


@pytest.mark.parametrize(("rows", "inputs", "most"), [(50, 3, 8), (50, 40, 4), (12_000, 8, 20)])
def test_auto_keeps_the_system_small(rows, inputs, most):
    X, y = surface(rows, inputs)
    anfis = Anfis(partition="auto", max_epochs=2, random_state=0).fit(X, y, groups=np.arange(rows) % 7)
    assert anfis.size_.rules == most
    assert anfis.score(X, y) > 0.3


def test_labels_may_be_a_mixture_with_gaps():
    labels = np.array([None, "B", 3, "mix 4"] * 20, dtype=object)
    mixed, text = (Anfis(max_epochs=2, random_state=0).fit(*surface(), groups=g) for g in (labels, labels.astype(str)))
    assert len(set(labels[mixed.validation_rows_])) == 1
    assert np.array_equal(mixed.ridge_, text.ridge_)


def test_a_lone_group_still_stops():
    assert len(Anfis(max_epochs=2).fit(*surface(), groups=np.zeros(80)).validation_rows_) == 16


@pytest.mark.parametrize(
    ("rows", "settings"), [(10_000, {"memberships": 3}), (50, {"memberships": 5, "method": "backprop"})]
)
def test_a_system_too_large_is_refused_before_it_allocates(rows, settings):
    X, y = surface(rows, 10)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="partition='subtractive'"):
            Anfis(**settings).fit(X, y)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_rules_are_in_the_users_units():
    X, _ = surface()
    X = np.vstack([X, [[-2, -2], [2, 2]]]) * [100, 1] + [300, 2]
    anfis = Anfis(ridge=1e-9, pooling=1e4, max_epochs=1).fit(X, 0.2 * X[:, 0] - 3 * X[:, 1] + 10)
    assert anfis.rules(["cement", "slag"], "fc")[1] == (
        "IF cement is low (near 100) AND slag is high (near 4) THEN fc = 0.2 * cement - 3 * slag + 10"
    )


@pytest.mark.parametrize(
    "setting",
    [{"memberships": 0}, {"memberships": (2, 2, 2)}, {"memberships": 10**9}, {"shape": "round"}, {"partition": "tree"}]
    + [{"method": "lm"}, {"order": 2}, {"ridge": -1}, {"ridge": "best"}, {"pooling": -1}, {"max_epochs": 0}]
    + [{"step_size": np.nan}, {"validation_fraction": 1}, {"convention": "octave"}, {"start": "a.fis"}]
    + [{"radius": 0, "partition": "subtractive"}],
    ids=str,
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        Anfis(**setting).fit(*surface())
