"""Networks on simulated data. Ours are timed through `fit`, set-up included; the peers' set-up is left out."""

import contextlib
import copy
import io
from functools import partial
from itertools import pairwise

import numpy as np
import pyrenn
import torch
import torch_levenberg_marquardt as tlm
from scipy.optimize import differential_evolution, least_squares
from sklearn.decomposition import PCA
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from refimpl import GaBP, Network, PcaBP
from refimpl.algorithms.backpropagation import Architecture, as_columns, forward, jacobian
from refimpl.estimators.samples import Samples
from refimpl.models.starts import glorot
from tests.benchmarks.harness import Units, race

SHAPES = [(42, (6, 15, 20, 1)), (91, (8, 6, 1)), (72, (7, 15, 4)), (824, (8, 20, 1)), (20_000, (8, 20, 1))]


def simulated(rows, inputs=8, outputs=1):
    """Standardised, so that every contestant sees the same numbers. A tenth of the spread is noise."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, inputs))
    U, V = (X @ rng.normal(size=(inputs, outputs)) / inputs**0.5 for _ in range(2))
    Y = np.sin(2 * U) + 0.5 * U * V + np.abs(V) + 0.1 * rng.normal(size=U.shape)
    return tuple((Z - Z.mean(axis=0)) / Z.std(axis=0) for Z in (X, Y))


def ours(X, Y, **settings):
    return lambda: Units(Network(validation_fraction=0, random_state=0, **settings).fit(X, Y).n_epochs_)


def with_torch(X, Y, sizes, epochs):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    layers = [part for pair in pairwise(sizes) for part in (torch.nn.Linear(*pair), torch.nn.Tanh())]
    model = torch.nn.Sequential(*layers[:-1]).double()
    start, data = copy.deepcopy(model.state_dict()), (torch.tensor(X), torch.tensor(Y))
    trainer = tlm.training.LevenbergMarquardtModule(model, tlm.loss.MSELoss(), solve_method="cholesky")

    def job():
        model.load_state_dict(start)
        trainer.damping_strategy.reset()
        for _ in range(epochs):
            trainer.training_step(*data)
        return Units(epochs)

    job()  # the first call compiles
    return job


def with_scipy(X, Y, sizes, epochs, **options):
    """SciPy gets our own forward pass and Jacobian."""
    net = Architecture(sizes, ("tanh",) * (len(sizes) - 2) + ("linear",))
    A, w = as_columns(X), glorot(net, np.random.default_rng(0))

    def residuals(w):
        return (forward(net, w, A).outputs[-1] - Y.T).ravel()

    return lambda: Units(least_squares(residuals, w, lambda w: jacobian(net, w, X), max_nfev=epochs, **options).njev)


def with_pyrenn(X, Y, sizes):
    def job():
        with contextlib.redirect_stdout(io.StringIO()):
            return Units(len(pyrenn.train_LM(X.T, Y.T, pyrenn.CreateNN(list(sizes)), k_max=3)["ErrorHistory"]) + 1)

    return job


def epochs_of_levenberg_marquardt():
    for count, sizes in SHAPES:
        X, Y = simulated(count, sizes[0], sizes[-1])
        small = count < 5000
        epochs = 30 if small else 5
        scipy = partial(with_scipy, X, Y, sizes, epochs)
        peers = {"torch-levenberg-marquardt": with_torch(X, Y, sizes, epochs)}
        peers |= {"SciPy trf": scipy(), "SciPy trf, lsmr": scipy(tr_solver="lsmr")} if small else {}
        peers |= {"SciPy lm": scipy(method="lm")} if len(sizes) == 3 else {}  # it needs more residuals than weights
        peers |= {"pyrenn": with_pyrenn(X, Y, sizes)} if small else {}  # at 20,000 rows it takes seconds an epoch
        job = ours(X, Y, hidden=sizes[1:-1], max_epochs=max(epochs, 15))
        shape = f"{count:,} rows, {'-'.join(map(str, sizes))}"
        yield race("LM epoch", shape, job, peers, bar=8 if count == 42 else 2.5, rounds=3 if small else 2)
    product = np.ones((201, count))
    peers = {"BLAS's J'J alone": lambda: product @ product.T}
    yield race("LM epoch", shape, job, peers, bar=0.6, remark="the share of BLAS's rate", rounds=2)


def short_fits():
    """Four epochs, so that the set-up counts for much."""
    sizes = 7, 14, 18, 1
    for count, bar in (48, 10), (15_000, 3):
        X, Y = simulated(count, sizes[0])
        job, peers = (
            ours(X, Y, hidden=sizes[1:-1], max_epochs=4),
            {"torch-levenberg-marquardt": with_torch(X, Y, sizes, 4)},
        )
        yield race("LM epoch of 4", f"{count:,} rows, 7-14-18-1", job, peers, bar=bar)


def mlp(units, **settings):
    return MLPRegressor(hidden_layer_sizes=(units,), activation="tanh", alpha=0, **settings)


def time_to_error():
    """Median seed of five against median seed: L-BFGS's sets the training error, by its default 200 iterations."""
    for count, units in (131, 6), (824, 20), (5000, 20):
        X, Y = simulated(count)
        fitted = (mlp(units, solver="lbfgs", random_state=seed).fit(X, Y[:, 0]) for seed in range(5))
        peer = sorted(fitted, key=lambda peer: peer.loss_)[2]
        settings = {"goal": 2 * peer.loss_, "validation_fraction": 0, "max_epochs": 300}
        for trainer in "lm", "bfgs", "trainscg":
            runs = [Network(units, trainer=trainer, random_state=seed, **settings).fit(X, Y) for seed in range(5)]
            reached = [run for run in runs if run.training_errors_[-1] <= run.goal]
            median = sorted(runs, key=lambda run: (run not in reached, run.n_epochs_))[2]
            size, peers = f"{count:,} rows, 8-{units}-1", {"scikit-learn L-BFGS": partial(peer.fit, X, Y[:, 0])}
            remark = f"{len(reached)} of 5 seeds reach it"
            yield race(f"Time to an error, {trainer}", size, partial(median.fit, X, Y), peers, remark=remark, rounds=2)


def other_jobs(count):
    X, Y = simulated(count)
    size, epochs = f"{count:,} rows, 8-10-1", max(20_000 // count, 2)
    for trainer, solver in ("adam", "adam"), ("momentum", "sgd"):
        peer = mlp(10, solver=solver, batch_size=32, max_iter=epochs, n_iter_no_change=epochs)
        peers = {"scikit-learn": lambda peer=peer: Units(peer.fit(X, Y[:, 0]).n_iter_)}
        yield race(
            f"{trainer} epoch, batches of 32",
            size,
            ours(X, Y, trainer=trainer, batch_size=32, max_epochs=epochs),
            peers,
        )
    peers = {"torch-levenberg-marquardt, no penalty": with_torch(X, Y, (8, 10, 1), 10)}
    yield race("Bayesian epoch", size, ours(X, Y, trainer="bayes", max_epochs=10), peers)

    network = Network(max_epochs=2).fit(X, Y)
    scaled = make_pipeline(StandardScaler().fit(X), peer)
    yield race("predict", size, partial(network.predict, X), {"scikit-learn pipeline": partial(scaled.predict, X)})
    pipeline = make_pipeline(StandardScaler(), PCA(0.95), mlp(10, solver="lbfgs", random_state=0))
    peers = {"scikit-learn pipeline, L-BFGS": partial(pipeline.fit, X, Y[:, 0])}
    yield race("PcaBP.fit, defaults", size, partial(PcaBP(random_state=0).fit, X, Y), peers)

    net, data = network.network_.architecture, Samples.of(X, Y)
    population = np.random.default_rng(0).uniform(-1, 1, (30, net.n_weights))
    search = {"init": population, "maxiter": 10, "polish": False, "tol": 0}
    peer = partial(differential_evolution, partial(data.mse, net), [(-1, 1)] * net.n_weights, **search)
    job = partial(GaBP(generations=10, max_epochs=0, validation_fraction=0).fit, X, Y)
    yield race("GaBP, 10 generations", size, job, {"SciPy differential evolution on our network": peer})


def rows():
    yield from epochs_of_levenberg_marquardt()
    yield from short_fits()
    yield from time_to_error()
    yield from other_jobs(131)
    yield from other_jobs(5000)
