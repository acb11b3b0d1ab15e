import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import loadmat
from sklearn.base import clone
from sklearn.linear_model import ElasticNet, Ridge, RidgeCV
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from refimpl import GaBP, Network, PcaBP, Status
from refimpl.algorithms.backpropagation import Architecture
from refimpl.estimators.ga_bp import population_errors
from refimpl.estimators.network_descent import network_objective
from refimpl.estimators.samples import Samples
from refimpl.estimators.trainers import MATLAB_TRAINERS, TRAINERS
from refimpl.models.network import FeedForward
from refimpl.solvers.damping import Marquardt

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 3)) * [1, 50, 0.01] + [0, 400, 7]
Z = (X - X.mean(axis=0)) / X.std(axis=0)
y = 40 + 10 * np.tanh(Z[:, 0] + Z[:, 1]) + 3 * Z[:, 1] ** 2 + RNG.normal(size=90)
NAMES = sorted(set(TRAINERS.values()))


def fit(*data, kind=Network, **settings):
    return kind(**{"hidden": 4, "random_state": 0, "max_epochs": 20, **settings}).fit(*(data or (X, y)))


def mse(model, rows=slice(None)):
    return np.mean((model.predict(X[rows]) - y[rows]) ** 2)


@pytest.mark.parametrize("trainer", [name for name in NAMES if name != "bayes"])
def test_without_hidden_units_every_trainer_finds_least_squares(trainer):
    A = np.c_[Z, np.ones(90)]
    network = fit(hidden=(), trainer=trainer, validation_fraction=0, max_epochs=500)
    assert_allclose(network.predict(X), A @ np.linalg.lstsq(A, y)[0], atol=1e-4)


@pytest.mark.parametrize("convention", ["standard", "matlab"])
@pytest.mark.parametrize("trainer", NAMES)
def test_errors_are_recorded_in_the_targets_units(trainer, convention):
    network = fit(
        trainer=trainer, convention=convention, validation_fraction=0.2, trace=True, l2=0.01 * (trainer != "bayes")
    )
    held, best = np.isin(np.arange(90), network.validation_rows_), network.best_epoch_
    assert len(network.steps_) == len(network.training_errors_) == network.n_epochs_ + 1
    assert_allclose(network.training_errors_[best], mse(network, ~held))
    assert_allclose(network.validation_errors_.min(), mse(network, held))
    assert_array_equal(network.network_.vector, network.steps_[best].x)
    assert network.training_errors_[-1] < network.training_errors_[0]


@pytest.mark.parametrize(("trainer", "l1"), [("lm", 0), ("bfgs", 0), ("polak-ribiere", 0.3), ("plain", 0.3)])
def test_penalties_against_the_elastic_net(trainer, l1):
    t = (y - y.mean()) / y.std()
    expected = (
        (ElasticNet(l1 / 2 + 0.1, l1_ratio=l1 / (l1 + 0.2), tol=1e-12) if l1 else Ridge(0.1 * 90)).fit(Z, t).coef_
    )
    found = fit(hidden=(), trainer=trainer, l1=l1, l2=0.1, validation_fraction=0, max_epochs=500).network_.weights[0][0]
    assert_allclose(found, expected, atol=1e-6)
    assert_array_equal(found == 0, expected == 0)


def test_batches_and_dropout_are_unbiased():
    net, data = Architecture((3, 4, 1), ("tanh", "linear")), Samples.of(Z, y[:, None])
    w = np.random.default_rng(0).normal(size=net.n_weights)
    batches = network_objective(net, data, batch_size=30)
    assert_allclose(np.mean([batch(w)[1] for batch in batches.samples(1)], axis=0), batches.at(w).gradient)
    dropped = network_objective(net, data, dropout=0.4)  # the output bias's derivative is twice the mean error
    slopes = [batch(w)[1][-1] for epoch in range(300) for batch in dropped.samples(epoch)]
    assert 0 < abs(np.mean(slopes) - dropped.at(w).gradient[-1]) < 3 * np.std(slopes) / 300**0.5


def test_noisy_training_learns_and_repeats():
    settings = {"trainer": "adam", "hidden": (12, 8), "activation": "relu", "batch_size": 16, "max_epochs": 60}
    first, second = (fit(dropout=0.05, l1=1e-4, **settings) for _ in range(2))
    assert first.score(X, y) > 0.9
    assert_array_equal(first.predict(X), second.predict(X))


def test_the_recorded_trainlm_run(shared):
    saved = loadmat(shared / "matlab" / "chemical_trainlm.mat", squeeze_me=True, struct_as_record=False)
    first, record = saved["net"].revert, saved["tr"]
    start = FeedForward((first.IW[0], first.LW[1, 0][None]), (first.b[0], np.array([first.b[1]])), ("tanh", "linear"))
    network = Network(trainer="trainlm", convention="matlab", start=start, trace=True)
    network.fit(saved["x"].T, saved["t"], split=(record.trainInd - 1, record.valInd - 1))
    assert (network.n_epochs_, network.best_epoch_) == (record.num_epochs, record.best_epoch)
    assert_allclose(network.training_errors_, record.perf, rtol=1e-8)
    assert_allclose(network.validation_errors_, record.vperf, rtol=1e-8)
    assert_allclose([2 * np.linalg.norm(step.gradient) for step in network.steps_], record.gradient, rtol=1e-7)
    assert [step.rule.mu for step in network.steps_] == record.mu.tolist()


def test_marquardts_rule_follows_pyrenn():
    pyrenn, rng = pytest.importorskip("pyrenn"), np.random.default_rng(0)
    start = FeedForward.of(Architecture((3, 4, 1), ("tanh", "linear")), rng.uniform(-1, 1, 21))
    theirs = pyrenn.CreateNN([3, 4, 1]) | {"normP": np.ones(3), "normY": np.ones(1)}
    theirs["w"] = np.r_[start.weights[0].ravel("F"), start.biases[0], start.weights[1][0], start.biases[1]]
    theirs = pyrenn.train_LM(Z.T, (y - y.mean()) / y.std(), theirs, k_max=10, dampfac=1e-3)
    ours = fit(start=start, damping=Marquardt(), validation_fraction=0, max_epochs=9)
    assert_allclose(ours.training_errors_, theirs["ErrorHistory"] * y.var() / 90, rtol=1e-8)


def test_matlabs_names():
    assert {"trainlm", "trainrp", "traincgf", "traincgp", "traincgb", "trainbfg", "trainoss"} < set(MATLAB_TRAINERS)
    theirs = fit(trainer="traingda", hidden=(3, 2), activation=("logsig", "tansig", "purelin"))
    ours = fit(trainer="adaptive", hidden=(3, 2), activation=("logistic", "tanh"))
    assert_array_equal(theirs.predict(X), ours.predict(X))


@pytest.mark.parametrize("output", ["tanh", "logistic", "relu"])
def test_a_bounded_output_reaches_every_target(output):
    settings = {"activation": ("tanh", output), "max_epochs": 40, "validation_fraction": 0}
    assert min(fit(random_state=seed, **settings).score(X, y) for seed in range(6)) > 0.95


def test_goal_patience_and_budget():
    reached = fit(goal=5.0, validation_fraction=0)
    assert reached.training_errors_[-2] > 5 >= reached.training_errors_[-1]
    stopped = fit(hidden=20, patience=3, max_epochs=500)
    assert (stopped.status_, stopped.n_epochs_) == (Status.STOPPED, stopped.best_epoch_ + 3)
    spent = fit(max_epochs=2)
    assert (spent.status_, spent.n_epochs_) == (Status.ITERATION_LIMIT, 2)


def test_validation_rows_are_whole_groups():
    groups = np.arange(90) % 18
    held = fit(X, y, groups).validation_rows_
    assert len(held) == 5 * len(set(groups[held])) == 15


@pytest.mark.parametrize("trainer", ["lm", "bayes"])
def test_more_weights_than_rows_and_repeated_rows(trainer):
    rows, settings = np.tile(np.arange(10), 2), {"hidden": (15, 20), "validation_fraction": 0, "max_epochs": 200}
    network = fit(X[rows], y[rows] + np.repeat([-0.01, 0.01], 10), trainer=trainer, **settings)
    assert_allclose(network.predict(X[:10]), y[:10], atol=1e-3)  # the mean of each pair


@pytest.mark.parametrize("kind", [Network, PcaBP, GaBP])
def test_units_do_not_matter(kind):
    Y = np.c_[y, Z[:, 2] ** 2]
    plain, other = fit(X, Y, kind=kind), fit(X * [1e-6, 1, 1e6] + 3, Y * [1e9, 1e-9], kind=kind)
    assert_allclose(other.predict(X * [1e-6, 1, 1e6] + 3) / [1e9, 1e-9], plain.predict(X), atol=1e-4)


@pytest.mark.parametrize("trainer", ["lm", "bayes", "rprop", "bfgs", "adam"])
@pytest.mark.parametrize("convention", ["standard", "matlab"])
def test_degenerate_tables(trainer, convention):
    settings = {"trainer": trainer, "convention": convention}
    assert_allclose(fit(X, np.full(90, 0.1), **settings).predict(X), 0.1)
    assert_allclose(fit(X[:1], y[:1], **settings).predict(X), y[0])
    assert_allclose(fit(X, np.c_[y, 0 * y], **settings).predict(X)[:, 1], 0)
    assert np.ptp(fit(np.ones((90, 3)), y, **settings).predict(X)) < 1e-12


@pytest.mark.parametrize(("rows", "share"), [(60, 1.0), (131, 0.9), (700, 0.7)])
def test_defaults_beat_ridge_on_concrete(concrete, rows, share):
    ratios = []
    for seed in range(7):
        order = np.random.default_rng(seed).permutation(1030)
        seen, (X_new, y_new) = ([part[some] for part in concrete] for some in (order[:rows], order[700:]))
        models = Network(random_state=seed), make_pipeline(StandardScaler(), RidgeCV())
        ours, ridge = (np.linalg.norm(model.fit(*seen).predict(X_new) - y_new) for model in models)
        ratios.append(ours / ridge)
    assert np.median(ratios) < share


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"dropout": 0.1}, "dropout makes no sense with the trainer 'lm'.*plain, momentum, adam"),
        ({"trainer": "trainbfg", "batch_size": 8}, "line search"),
        ({"trainer": "rprop", "batch_size": 8}, "sign"),
        ({"l1": 0.1}, "sum of squares"),
        ({"trainer": "bayes", "l2": 0.1}, "its own penalty"),
        ({"learning_rate": 0.01}, "length of each step"),
        ({"trainer": "adam", "momentum": 0.5}, "no momentum"),
        ({"trainer": "adam", "dropout": 0.5, "hidden": ()}, "without a hidden layer"),
        ({"trainer": "adam", "dropout": 1}, "below 1"),
        ({"trainer": "momentum", "momentum": 1}, "below 1"),
        ({"trainer": "plain", "learning_rate": 0}, "above 0"),
        ({"trainer": "plain", "learning_rate": 50}, "diverged"),
        ({"trainer": "trainr"}, "unknown trainer"),
        ({"damping": 0.001}, "Marquardt"),
        ({"damping": "more"}, "needs the SVD"),
        ({"hidden": (4, 0)}, "hidden"),
        ({"activation": ["tanh"] * 3}, "3 names"),
        ({"validation_fraction": 1}, "below 1"),
        ({"start": np.zeros(3)}, "3 weights"),
        ({"kind": GaBP, "start": "glorot"}, "picks it"),
        ({"hidden": (10**5, 10**5)}, "limit is 1,000,000"),
        ({"hidden": 2000, "trainer": "bfgs"}, "limit is 5,000"),
        ({"hidden": 200, "trainer": "bfgs", "trace": True, "max_epochs": 1000}, "lower max_epochs"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(ValueError, match=message):
        fit(**settings)


@pytest.mark.parametrize("kind", [Network, PcaBP, GaBP])
def test_scikit_learns_conventions(kind):
    pipeline = make_pipeline(StandardScaler(), kind(hidden=3, random_state=0, trace=True))
    setting = f"{kind.__name__.lower()}__max_epochs"
    search = GridSearchCV(pipeline, {setting: [1, 20]}, cv=2).fit(X, y)
    assert search.best_params_ == {setting: 20}
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))
    assert_array_equal(clone(search.best_estimator_).fit(X, y).predict(X), search.predict(X))


def test_pca_bp_drops_a_repeated_column():
    doubled = np.c_[X, 2 * X[:, 1]]
    for convention in "standard", "matlab":
        network = fit(doubled, y, kind=PcaBP, convention=convention)
        assert network.network_.architecture.sizes == (3, 4, 1)
        assert network.score(doubled, y) > 0.9


def test_ga_bp_starts_from_the_winner():
    network = fit(kind=GaBP, trace=True)
    generations = network.genetic_.steps
    assert [generation.population.shape for generation in generations] == [(30, 21)] * 51
    assert_array_equal(network.steps_[0].x, generations[-1].x)
    assert_allclose(network.training_errors_[0], generations[-1].cost * y.var(), rtol=1e-5)
    assert generations[-1].cost < generations[0].cost / 2


def test_population_errors_over_several_blocks():
    rng, net = np.random.default_rng(0), Architecture((3, 100, 2), ("tanh", "linear"))
    population, Y = rng.normal(size=(30, net.n_weights)), rng.normal(size=(90, 2))
    expected = [np.mean((FeedForward.of(net, w).predict(Z) - Y) ** 2) for w in population]
    assert_allclose(population_errors(net, Samples.of(Z, Y), population), expected)
