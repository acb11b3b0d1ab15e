"""Expected values come from SciPy's linear programming, from solving again, or from the simulated tables' own laws."""

import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from scipy.optimize import linprog

import refimpl
from refimpl.concrete.design import mix as mix_design
from refimpl.concrete.design import search as mix_search
from refimpl.concrete.design.api import sweep
from refimpl.concrete.design.request import pose
from refimpl.data import example_path
from refimpl.fitting.learners import LEARNERS
from tests.evaluation.simulated import laboratory

PRICES = {"cement": 0.11, "slag": 0.05, "water": 0.001, "sand": 0.01}  # illustrative, as are the densities
DENSITIES = {"cement": 3150, "slag": 2850, "water": 1000, "sand": 2650}
AT_28 = {"age": 28}


def simulated(mixes=60):
    """Each mix fills exactly 1 m³ and is tested at three ages."""
    rng = np.random.default_rng(0)
    cement, slag, water = (rng.uniform(*ends, mixes).repeat(3) for ends in ((200, 450), (0, 200), (150, 210)))
    sand, age = 2650 * (1 - cement / 3150 - slag / 2850 - water / 1000), np.tile([7.0, 28, 90], mixes)
    strength = 60 + 0.12 * cement + 0.08 * slag - 0.35 * water + 0.1 * age + rng.normal(0, 1, 3 * mixes)
    return {"cement": cement, "slag": slag, "water": water, "sand": sand, "age": age, "strength": strength}


def fit(table, model="ridge", target="strength"):
    return refimpl.fit(table, target, models=model, folds=3, repeats=1).predictor


def volume(mix):
    return sum(mix[name] / density for name, density in DENSITIES.items())


@pytest.fixture(scope="module")
def linear():
    return fit(simulated())


@pytest.fixture(scope="module")
def yeh():
    return fit(example_path("concrete"), "quadratic")


@pytest.fixture(autouse=True)
def few_starts(monkeypatch):
    monkeypatch.setattr(mix_design, "STARTS", 6)
    monkeypatch.setattr(mix_search, "GENERATIONS", 15)


def test_a_linear_model_gives_the_linear_programs_answer(linear):
    require = ["strength>=50", "water/(cement+slag)<=0.42", "slag<=120"]
    result = refimpl.design(linear, PRICES, require, AT_28, distance=100, margin=False)
    base, *moved = linear.predict(np.column_stack([np.vstack([np.zeros(4), np.eye(4)]), np.full(5, 28)]))[:, 0]
    bounds = [(v.low, 120 if v.name == "slag" else v.high) for v in linear.inputs[:4]]
    A, filled = [base - np.array(moved), [-0.42, -0.42, 1, 0]], [[1 / density for density in DENSITIES.values()]]
    best = linprog(list(PRICES.values()), A, [base - 50, 0], filled, [1], bounds)
    assert list(result.mix.values()) == pytest.approx([*best.x, 28], rel=1e-6)
    prices = {each["constraint"]: each["shadow_price"] for each in result.binding}
    assert prices["strength >= 50"] == pytest.approx(-best.ineqlin.marginals[0], rel=1e-5)
    assert prices["slag <= 120"] == pytest.approx(best.upper.marginals[1], rel=1e-5)


def test_shadow_prices_match_solving_again(yeh, monkeypatch):
    monkeypatch.undo()  # the whole search, so that each solve finds the same minimum
    factors = {"cement": 0.9, "slag": 0.07, "superplasticizer": 1.5, "fine_aggregate": 0.005}
    levels = {"strength >= ": 35, "slag <= ": 60, "fly_ash/cement <= ": 0.3, "distance to a tested mix <= ": 0.5}

    def solve(levels):
        *require, _ = (f"{name}{level}" for name, level in levels.items())
        return refimpl.design(yeh, factors, require, AT_28, distance=[*levels.values()][-1])

    first = solve(levels)
    prices = {each["constraint"]: each["shadow_price"] for each in first.binding}
    for name, level in levels.items():
        moved = solve(levels | {name: level * 1.0001})
        assert prices[f"{name}{level}"] == pytest.approx((moved.cost - first.cost) / (1e-4 * level), rel=0.01)


def test_the_volume_is_met_and_priced(yeh):
    densities = dict(zip([v.name for v in yeh.inputs], [3150, 2850, 2300, 1000, 1150, 2650, 2620], strict=False))
    first, moved = (
        refimpl.design(yeh, {"cement": 1, "slag": 0.5}, "strength>=30", AT_28, densities=densities, volume=v)
        for v in (0.98, 0.98001)
    )
    assert sum(first.mix[name] / density for name, density in densities.items()) == pytest.approx(0.98, rel=1e-9)
    (price,) = (each["shadow_price"] for each in first.binding if each["constraint"] == "volume = 0.98")
    assert price == pytest.approx((moved.cost - first.cost) / 1e-5, rel=0.01)


def test_predict_agrees_and_the_best_tested_mix_is_the_tables(yeh, concrete):
    result = refimpl.design(yeh, {"cement": 1}, "strength>=40", AT_28)
    again = refimpl.predict(yeh, result.mix)
    assert 40 <= again["strength_low"][0] < 40.001 and not again["outside_data"][0]
    X, y = concrete
    assert result.best_tested["cost"] == X[(X[:, 7] == 28) & (y >= 40), 0].min()
    assert [each["mix"]["age"] for each in result.nearest] == [28] * 3 and result.nearest[0]["distance"] <= 0.5
    assert "trial batch" in result.message


def test_only_mixes_tested_at_about_that_age_are_neighbours(yeh):
    result = refimpl.design(yeh, {"cement": 1}, "strength>=1", {"age": 1})
    assert [each["mix"]["age"] for each in result.nearest] == [1, 1] and "Only 2 rows" in result.notes[0]


def test_fixed_values_far_from_every_tested_mix(yeh):
    result = refimpl.design(yeh, {"cement": 1}, "strength>=20", AT_28 | {"cement": 500, "slag": 250})
    assert result.mix is None and result.reachable[0]["best"] > 0.5 and "allow no distance" in result.message


def test_units_change_nothing_and_a_seed_repeats():
    table = simulated()
    in_tonnes = table | {name: table[name] / 1000 for name in PRICES}
    per_tonne, model = {name: 1000 * price for name, price in PRICES.items()}, fit(table)
    first, again, dearer, tonnes = (
        refimpl.design(*case, "strength>=50", AT_28)
        for case in ((model, PRICES), (model, PRICES), (model, per_tonne), (fit(in_tonnes), per_tonne))
    )
    assert asdict(first) == asdict(again)
    assert dearer.mix == pytest.approx(first.mix, rel=1e-5)
    assert [1000 * tonnes.mix[name] for name in PRICES] == pytest.approx([first.mix[name] for name in PRICES], rel=1e-5)


def test_exploration_does_not_depend_on_the_last_bits(yeh):
    """On a model that ripples, any difference here would grow until it chose the minimum."""
    ends = []
    for unit in (1, 1000 / 7):
        problem = pose(yeh, {"cement": 0.9 * unit, "slag": 0.07 * unit}, ["strength>=40"], AT_28)
        search = mix_search.Search(problem, problem.limits)
        ends.append([each.genes.tolist() for each in search._explore(list(search.genes(problem.anchors[:4])), [])])
    assert ends[0] == ends[1]


def test_derived_columns_stay_true_without_densities():
    table = simulated()
    binder = table["cement"] + table["slag"]
    table |= {"binder": binder, "w/b": (table["water"] / binder).round(3)}
    mix = refimpl.design(fit(table), PRICES, "strength>=50", AT_28, distance=3).mix
    assert volume(mix) == pytest.approx(1, abs=1e-6)
    assert "binder" not in mix
    assert mix["w/b"] == pytest.approx(mix["water"] / (mix["cement"] + mix["slag"]), abs=1e-3)
    model = refimpl.fit(table, "strength", inputs=[*PRICES, "binder", "age"], models="ridge", folds=3, repeats=1)
    mix = refimpl.design(model, PRICES, "strength>=50", AT_28, distance=3).mix
    assert mix["binder"] == pytest.approx(mix["cement"] + mix["slag"], rel=1e-6)


def test_an_age_without_a_factor_is_held_unless_the_user_speaks_of_it(linear):
    held = refimpl.design(linear, {"cement": 1}, "strength>=50")
    assert held.mix["age"] == 28 and "'age' is a test condition" in held.notes[0]
    assert "no cost, for lack of a factor: 'slag', 'water', 'sand'" in held.notes[1]
    assert refimpl.design(linear, {"cement": 1}, ["strength>=65", "age<=40"], distance=2).mix["age"] == 40


def test_the_best_reachable_value_is_the_edge(linear):
    result = refimpl.design(linear, PRICES, "strength>=200", AT_28)
    assert (result.success, result.status, result.mix, result.cost) == (False, "unreachable", None, None)
    best = result.reachable[0]["best"]
    assert result.predicted["strength"]["low"] == pytest.approx(best)
    assert refimpl.design(linear, PRICES, f"strength>={best - 0.01}", AT_28).success
    assert not refimpl.design(linear, PRICES, f"strength>={best + 0.01}", AT_28).success


def test_limits_on_inputs_that_conflict(linear):
    result = refimpl.design(linear, PRICES, ["strength>=30", "water/cement<=0.1"], AT_28)
    assert result.mix is None and result.reachable[0]["best"] >= 150 / 450


def test_an_unconverged_point_is_no_design(yeh, monkeypatch):
    monkeypatch.setattr(mix_search, "ITERATIONS", 0)
    result = refimpl.design(yeh, {v.name: 1 for v in yeh.inputs}, "strength>=20", AT_28)
    assert (result.success, result.status, result.mix) == (False, "not converged", None)


def test_several_targets_with_upper_limits():
    model = fit(example_path("slump"), target=["slump", "flow", "strength"])
    result = refimpl.design(model, {"cement": 1}, ["strength>=35", "flow<=65", "slump>=2"])
    again = refimpl.predict(model, result.mix)
    assert again["strength_low"] >= 35 and again["flow_high"] <= 65 and again["slump_low"] >= 2
    narrow = refimpl.design(model, {"cement": 1}, "15<=slump<=20")
    assert not narrow.success and "--no-margin" in narrow.notes[-1]
    assert 15 <= refimpl.design(model, {"cement": 1}, "15<=slump<=20", margin=False).predicted["slump"]["value"] <= 20


def test_categories_gaps_and_constants():
    table = laboratory(60) | {"lime": np.full(180, 20.0)}
    table["sand"][:18] = np.nan
    model, factors = fit(table), {"cement": 1, "lime": 2}
    chosen = refimpl.design(model, factors, "strength>=50", AT_28)
    assert chosen.mix["fibre"] == "steel" and 600 <= chosen.mix["sand"] <= 900  # steel adds 8 MPa
    assert chosen.cost == chosen.mix["cement"] + 40
    told = refimpl.design(model, factors, "strength>=40", AT_28 | {"fibre": "GLASS", "sand": None, "lime": 20})
    assert (told.mix["fibre"], told.mix["sand"]) == ("glass", None)
    json.dumps(asdict(told), allow_nan=False)


def test_a_table_in_which_nothing_is_far_still_keeps_the_mix_close(linear):
    loose = replace(linear, domain=replace(linear.domain, radius=100.0))
    result = refimpl.design(loose, PRICES, "strength>=30", AT_28)
    assert loose.distance(np.array([list(result.mix.values())])) * 100 <= 1 + 1e-6  # standard deviations


def test_a_held_category_is_the_commonest_however_many_there_are():
    table = laboratory(40)
    table["age"] = [f"curing {k // 3 if k % 3 == 2 else 'XY'[k % 3]}" for k in range(120)]
    problem = pose(
        refimpl.fit(table, "strength", inputs=list(table)[:-1], models="ridge").predictor,
        {"cement": 1},
        ["strength>=30"],
        {},
    )
    assert "held at 'curing X'" in problem.notes[0]


@pytest.mark.parametrize("name", LEARNERS)
def test_every_kind_of_model(name):
    result = refimpl.design(
        fit(simulated(30), name), PRICES, "strength>=20" if name == "mean" else "strength>=45", AT_28
    )
    mix = result.mix
    assert volume(mix) == pytest.approx(1, abs=1e-6)
    assert name == "mean" or 62.8 + 0.12 * mix["cement"] + 0.08 * mix["slag"] - 0.35 * mix["water"] >= 45


def test_a_sweep_rises_and_ends(linear):
    result = sweep(linear, PRICES, "strength>=", [60, 40, 50, 200], fix=AT_28)
    *costs, last = (each.cost for each in result.designs)
    assert result.levels == [40, 50, 60, 200] and costs == sorted(set(costs)) and last is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"minimize": {"cemnt": 1}}, "in the factors: the model has no column 'cemnt'; the nearest are 'cement'"),
        ({"minimize": {"cement": 0}}, "every factor is 0"),
        ({"minimize": {"strength": 1}}, "is a target"),
        ({"require": "cement>=300"}, "requirement on a target"),
        ({"require": 50}, "require must be a text"),
        ({"require": "strength=50"}, "lower or an upper limit"),
        ({"require": "strength/cement>=0.1"}, "must stand alone"),
        ({"require": ["strength>=40", "cement>=500"]}, "cannot be met.*'cement' from 20"),
        ({"require": ["strength>=40", "age>=56"]}, "'age' from 28 to 28"),
        ({"require": ["strength>=40", "slag/cement<=0.1"], "fix": {"slag": 90, "cement": 300}}, "contradict"),
        ({"fix": {"age": 365}}, "tested from 7 to 90"),
        ({"fix": {"age": "28 days"}}, "at a number"),
        ({"fix": {"age": np.nan}}, "cannot be fixed at nan"),
        ({"fix": {"cement": 300, "slag": 50, "water": 180, "sand": 1870}}, "nothing to design"),
        ({"densities": {name: value / 1000 for name, value in DENSITIES.items()}}, "fill 1000 by these densities"),
        ({"densities": DENSITIES | {"sand": 0}}, "must be positive"),
        ({"volume": 0.98}, "needs --densities"),
        ({"distance": -1}, "distance must be"),
    ],
)
def test_refusals(linear, change, message):
    with pytest.raises(ValueError, match=message):
        refimpl.design(linear, **{"minimize": PRICES, "require": "strength>=40", "fix": AT_28} | change)


@pytest.mark.parametrize("sense", [1, -1])
def test_the_best_target_under_a_budget_is_the_linear_programs_answer(linear, sense):
    aim = {"maximize" if sense > 0 else "minimize": "strength"}
    budget = "total<=50" if sense > 0 else "total>=50"
    result = refimpl.design(linear, require=budget, fix=AT_28, factors=PRICES, distance=100, margin=False, **aim)
    base, *moved = linear.predict(np.column_stack([np.vstack([np.zeros(4), np.eye(4)]), np.full(5, 28)]))[:, 0]
    slopes, bounds = np.array(moved) - base, [(v.low, v.high) for v in linear.inputs[:4]]
    prices, volumes = np.array([list(PRICES.values())]), 1 / np.array([list(DENSITIES.values())])
    best = linprog(-sense * slopes, sense * prices, [sense * 50], volumes, [1], bounds)
    assert result.objective == pytest.approx(base - sense * best.fun, rel=1e-5)
    assert result.cost == pytest.approx(50, rel=1e-5)
    assert result.binding[0]["shadow_price"] == pytest.approx(-best.ineqlin.marginals[0], rel=1e-3)


def test_each_column_of_factors_can_be_limited_by_its_name(linear):
    table = {"material": list(PRICES), "cost": list(PRICES.values()), "CO2": [0.9, 0.07, 0, 0.005]}
    free = refimpl.design(linear, maximize="strength", fix=AT_28)
    assert free.cost is None and free.objective == free.predicted["strength"]["low"]
    capped = refimpl.design(linear, maximize="strength", factors=table, factor="cost", require="co2<=280", fix=AT_28)
    assert np.dot(table["CO2"], list(capped.mix.values())[:4]) == pytest.approx(280)
    assert (
        capped.objective < free.objective and capped.best_tested["measured"]["strength"] < free.best_tested["objective"]
    )


@pytest.mark.parametrize(
    "options, message",
    [
        ({}, "one of --minimize and --maximize"),
        ({"maximize": "cement"}, "no target of this model"),
        ({"maximize": "strength", "require": "total<=50"}, "--factors"),
    ],
)
def test_refusals_of_a_goal(linear, options, message):
    with pytest.raises(ValueError, match=message):
        refimpl.design(linear, **options)


def test_a_year_is_never_chosen_and_a_model_without_roles_gets_them():
    table = simulated() | {"year": np.repeat(2000 + np.arange(6), 30)}
    model = refimpl.fit(table, "strength", inputs=[*PRICES, "age", "year"], models="ridge", repeats=1).predictor
    for each in (model, replace(model, inputs=tuple(replace(v, role="") for v in model.inputs))):
        with pytest.raises(ValueError, match="'year' is an input of this model, but a source"):
            refimpl.design(each, PRICES, "strength>=50")
        assert refimpl.design(each, PRICES, "strength>=50", {"year": 2003}).mix["age"] == 28


def test_co2_that_the_recipe_does_not_give_is_refused():
    table = simulated()
    table["co2"] = table["cement"] * np.resize([0.5, 0.9], 60).repeat(3)
    with pytest.raises(ValueError, match="'co2' is derived from the recipe, but"):
        refimpl.design(fit(table), {"co2": 1}, "strength>=50")


def test_a_laboratory_that_tests_weaker_needs_more_cement(linear):
    local = {name: x[1:12:3] for name, x in simulated().items()}
    calibrated = refimpl.calibrate(linear, local | {"strength": local["strength"] - 5})
    general, own = (refimpl.design(model, {"cement": 1}, "strength>=55", AT_28) for model in (linear, calibrated))
    assert own.mix["cement"] > general.mix["cement"] + 10
    assert refimpl.predict(calibrated, own.mix)["strength_low"] >= 55
    problem = pose(calibrated, {"cement": 1}, ["strength>=55"], AT_28)
    assert [mix_design._tested(problem, i)["local"] for i in (179, 180)] == [False, True]
