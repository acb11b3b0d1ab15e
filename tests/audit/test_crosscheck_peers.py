"""Programs that we did not write."""

import numpy as np
import pytest
from scipy.optimize import minimize

from refimpl import crosscheck
from refimpl.audit.crosscheck.check import build

NET = build("lm-network", {})
BY_LAYER = [0, 1, 3, 4, 6, 7, 2, 5, 8, 9, 10, 11, 12]  # our places of W1 row by row, b1, W2 and b2


def test_pyrenn(monkeypatch):
    pyrenn = pytest.importorskip("pyrenn")
    order, iterates, linearise = [0, 3, 6, 1, 4, 7, *BY_LAYER[6:]], [], pyrenn.RTRL  # its W1 goes column by column

    def recording(net, data):
        iterates.append(net["w"][np.argsort(order)])
        return linearise(net, data)

    monkeypatch.setattr(pyrenn, "RTRL", recording)
    net = pyrenn.CreateNN([2, 3, 1]) | {"w": NET.x0[order]}
    X, y = NET.X / np.abs(NET.X).max(axis=0), NET.y / np.abs(NET.y).max()  # as it would scale them
    pyrenn.train_LM(X.T, y.T, net, k_max=12)
    report = crosscheck(iterates, "lm-network", X=X, y=y)
    assert report.verdict == "agrees" and report.tallies[0].decisive == 12


@pytest.mark.parametrize(("kind", "more"), [("float64", []), ("float32", ["low-precision"])])
def test_torch_levenberg_marquardt(kind, more):
    torch, tlm = pytest.importorskip("torch"), pytest.importorskip("torch_levenberg_marquardt")
    dtype = getattr(torch, kind)
    model = torch.nn.Sequential(torch.nn.Linear(2, 3), torch.nn.Tanh(), torch.nn.Linear(3, 1)).to(dtype)
    torch.nn.utils.vector_to_parameters(torch.tensor(NET.x0[BY_LAYER], dtype=dtype), model.parameters())
    trainer, rows = tlm.training.LevenbergMarquardtModule(model, tlm.loss.MSELoss()), []
    for _ in range(9):
        w = torch.nn.utils.parameters_to_vector(model.parameters()).detach().numpy()
        rows.append({"x": w[np.argsort(BY_LAYER)], "damping": float(trainer.damping_strategy.get_current_damping())})
        trainer.training_step(torch.tensor(NET.X, dtype=dtype), torch.tensor(NET.y, dtype=dtype))
    report = crosscheck(rows, "lm-network")
    assert report and {*report.conventions} == {"mean-squares", *more}


@pytest.mark.parametrize("solver", ["cholesky", "svd"])
def test_scikit_learns_ridge(concrete, solver):
    Ridge, (X, y) = pytest.importorskip("sklearn.linear_model").Ridge, concrete
    assert crosscheck(Ridge(50, solver=solver).fit(X, y), "ridge", X=X, y=y, alpha=50).verdict == "agrees"
    assert crosscheck(Ridge(50, solver=solver).fit(X, y), "ridge", X=X, y=y).verdict == "agrees"  # it knows its alpha
    assert crosscheck(Ridge(51, solver=solver).fit(X, y), "ridge", X=X, y=y, alpha=50).verdict == "unexplained"
    assert crosscheck(lambda X, y, alpha: Ridge(alpha).fit(X, y), "ridge").verdict == "agrees"


@pytest.mark.parametrize(("rows", "kept"), [(1030, None), (1030, 3), (5, None)])
def test_scikit_learns_pca(concrete, rows, kept):
    PCA, X = pytest.importorskip("sklearn.decomposition").PCA, concrete[0][:rows]
    assert crosscheck(PCA(kept).fit(X), "pca", X=X).verdict == "agrees"


def test_scipys_slsqp():
    problem = build("sqp", {})
    iterates = [problem.x0]
    given = {"jac": problem.jac, "bounds": problem.bounds, "constraints": problem.constraints}

    def gradient(x):  # which it asks for at accepted points only
        iterates.append(x.copy())
        return problem.jac(x)

    minimize(problem.fun, problem.x0, method="SLSQP", **given | {"jac": gradient})
    report = crosscheck(iterates, "sqp")
    assert report.verdict == "agrees" and report.tallies[0].decisive >= 6
