"""One design beside SciPy's differential evolution on the same penalised problem, which gives no shadow prices."""

from functools import partial

import numpy as np
from scipy.optimize import differential_evolution

import refimpl
from refimpl.concrete.design.api import sweep
from refimpl.concrete.design.request import pose
from refimpl.concrete.design.search import Search
from refimpl.data import example_path
from tests.benchmarks.design_check import CO2
from tests.benchmarks.harness import race
from tests.evaluation.simulated import laboratory


def evolved(model, factors, require, fix, totals):
    problem = pose(model, factors, require, fix)
    search = Search(problem, problem.limits)
    box = [(1, 2)] * len(search.numbers) + [(-0.49, len(search.combinations) - 0.51)]
    options = {"vectorized": True, "updating": "deferred", "polish": False, "tol": 1e-6, "seed": 0}
    result = differential_evolution(lambda genes: search.merit(search.measure(genes.T)), box, **options)
    totals["SciPy"] = problem.cost(search.mixes(result.x[None]))[0]


def ours(model, factors, require, fix, totals):
    totals["ours"] = refimpl.design(model, factors, require, fix).cost


def rows():
    concrete = refimpl.fit(example_path("concrete"), "strength", models="committee", folds=3, repeats=1).predictor
    slump = refimpl.fit(example_path("slump"), ["slump", "flow", "strength"], models="quadratic").predictor
    large = refimpl.fit(
        laboratory(33_000) | {"mix": np.arange(33_000).repeat(3)}, "strength", group="mix", models="ridge"
    )
    for name, *case in (
        ("concrete, committee", concrete, CO2, ["strength>=45"], {"age": 28}),
        ("slump, quadratic", slump, CO2, ["strength>=35", "slump>=10"], {}),
        ("simulated, ridge", large.predictor, {"cement": 1, "sand": 0.01}, ["strength>=55"], {"age": 28}),
    ):
        totals, size = {}, "{:,} x {}".format(*case[0].tested_inputs.shape)
        peers = {"differential_evolution": partial(evolved, *case, totals)}
        row = race("design", size, partial(ours, *case, totals), peers, rounds=1)
        row.remark = f"{name}; total {totals['ours']:.1f} against {totals['SciPy']:.1f}"
        yield row
    yield race(
        "sweep", "3 levels", partial(sweep, concrete, CO2, "strength>=", [30, 40, 50], fix={"age": 28}), rounds=1
    )
