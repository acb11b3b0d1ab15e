"""Every algorithm but Levenberg-Marquardt, against the twins: right, under other conventions, and with mistakes."""

import numpy as np
import pytest

from refimpl import Anfis, Network, Ridge, crosscheck, genetic, minimize, write_trace
from refimpl.audit.crosscheck.check import build
from refimpl.audit.trace.file import parse_trace
from refimpl.models.network import FeedForward
from refimpl.solvers.descent import RULES
from tests.audit import twins

START = [0.3, -0.7, 0.5, -0.2]


def printed(rows, problem, form=".7e", **given):
    return crosscheck(parse_trace(twins.text(rows, form)), problem, **given)


def outcome(report):
    """A mistake's cause and place, or else the verdict and any conventions."""
    if first := report.first:
        return f"{first.cause or first.kind} at {first.quantity if first.step is None else first.step}"
    return " ".join([report.verdict, *report.conventions])


@pytest.mark.parametrize(
    ("rule", "bug", "expected"),
    [
        ("plain", "", "agrees"),
        ("plain", "sign", "wrong-sign at 1"),
        ("plain", "double", "factor-2 at 1"),
        ("plain", "stale", "stale-gradient at 2"),
        ("momentum", "", "agrees"),
        ("momentum", "forget", "no-memory at 2"),
        ("momentum", "nesterov", "convention nesterov"),
        ("momentum", "pytorch", "convention nesterov"),
        ("rprop", "", "agrees"),
        ("rprop", "minus", "convention no-backtracking"),
        ("rprop", "i-minus", "convention no-backtracking"),
        ("rprop", "i-plus", "convention backtracking-uphill"),
        ("fletcher-reeves", "restart", "convention other-restarts"),
        ("polak-ribiere", "forget", "no-memory at 3"),  # step 2's beta is negative, so it rightly restarts
        ("adam", "count", "step-count at 1"),
        ("adam", "", "agrees"),
        ("adam", "biased", "no-bias-correction at 1"),
        ("fletcher-reeves", "", "convention no-restarts"),
        ("fletcher-reeves", "forget", "no-memory at 2"),
        ("bfgs", "", "convention identity-start"),
        ("bfgs", "sign", "wrong-sign at 1"),
    ],
)
def test_descent(rule, bug, expected):
    start, steps = ([-0.8, 0.6, -0.3, 0.9], 14) if rule == "rprop" else (START, 7)  # an overshoot that costs
    assert outcome(printed(twins.descent(rule, start, bug, steps), "descent", rule=rule)) == expected


def test_a_setting_that_was_not_stated():
    assert "length of rate 0.01" in str(printed(twins.descent("plain", START), "descent", rate=0.003))
    report = printed(twins.descent("adam", START, steps=25), "descent", rule="adam", beta2=0.99)
    assert report.verdict == "unexplained" and "beta2 0.99" in str(report)


def test_a_number_that_is_not_finite():
    assert outcome(crosscheck([*twins.descent("plain", START, steps=3), [np.nan] * 4], "descent")) == "not-finite at 4"


@pytest.mark.parametrize(
    "model",
    [
        Network(3, max_epochs=3),
        Network((), max_epochs=4),
        Network((2, 2), activation="logistic", trainer="adam", learning_rate=0.03, max_epochs=4),
        Network(3, trainer="traingdx", momentum=0.5, max_epochs=4),
        Network(3, trainer="bfgs", max_epochs=3),
        Anfis(max_epochs=3),
        Anfis(3, shape="gauss", convention="matlab", max_epochs=4),
    ],
)
@pytest.mark.parametrize("targets", [1, 2])
def test_our_estimators_traces_need_only_the_raw_data(tmp_path, model, targets):
    X = np.random.default_rng(0).uniform(1, 9, (40, 2)) * [1, 30]
    y = np.sin(X[:, :1] * [1, 0.5])[:, :targets] + X[:, 1:] / 100 + 20
    write_trace(model.set_params(trace=True, random_state=0).fit(X, y), tmp_path / "run.csv")
    assert crosscheck(tmp_path / "run.csv", X=X, y=y).verdict == "agrees"


def test_our_other_estimators(tmp_path, concrete):
    X, y = concrete[0][:60], concrete[1][:60]
    write_trace(Ridge(alpha=2).fit(X, y), tmp_path / "ridge.csv", problem="ridge", alpha=2)
    assert crosscheck(tmp_path / "ridge.csv", X=X, y=y).verdict == "agrees"
    fit = Network(2, trainer="plain", max_epochs=3, trace=True, random_state=0).fit(X, y)
    assert crosscheck(fit, X=X, y=y) and crosscheck(fit, X=X, y=y[::-1]).first
    with pytest.raises(ValueError, match="cannot be replayed, as it has a penalty"):
        crosscheck(Network(2, trainer="bayes", max_epochs=2, trace=True).fit(X, y), X=X, y=y)
    with pytest.raises(ValueError, match="data of its own"):
        crosscheck(Network(2, max_epochs=2, trace=True).fit(X, y))


@pytest.mark.parametrize("rule", RULES)
def test_each_of_our_descent_rules_is_told_from_the_others(rule):
    rows = build("descent", {"rule": rule}).reference()[:9]
    assert printed(rows, "descent", rule=rule).verdict == "agrees"
    assert printed(rows, "descent", rule="momentum" if rule == "plain" else "plain").first


@pytest.mark.parametrize(
    ("bug", "hessian", "expected"),
    [
        ("", False, "agrees"),
        ("", True, "agrees"),
        ("sign", False, "wrong-sign at 1"),
        ("constraint", False, "constraint-sign at 1"),
        ("stale", False, "stale-jacobian at 2"),
        ("frozen", False, "stale-hessian at 2"),
        ("objective", False, "objective-curvature at 2"),
        ("late", False, "lagrangian-sign at 4"),
        ("objective", True, "objective-curvature at 1"),
    ],
)
def test_sqp(bug, hessian, expected):
    assert outcome(printed(twins.sqp([1.4, 0.6, 1.1, -0.4], bug, hessian, steps=4), "sqp")) == expected


def test_our_sqp_with_bounds_and_inequalities():
    problem = {  # Hock and Schittkowski's 71, by differences
        "fun": lambda x: x[0] * x[3] * x[:3].sum() + x[2],
        "bounds": [(1, 5)] * 4,
        "constraints": [{"type": "ineq", "fun": lambda x: x.prod() - 25}, {"type": "eq", "fun": lambda x: x @ x - 40}],
    }
    assert crosscheck(minimize(x0=[1, 5, 5, 1], trace=True, **problem), "sqp", **problem)


@pytest.mark.parametrize("start", [[3, 2, -1], [0.5, -0.03, 2]])
def test_rounding_in_differences_is_no_fault_of_the_update(start):
    def fun(x):
        return 20 + np.sum((x - [1, -2, 0.5]) ** 4 / 9 + (x - x[::-1] / 3) ** 2)

    assert crosscheck(minimize(fun, start, trace=True), "sqp", fun=fun)


@pytest.mark.parametrize(
    ("bug", "expected"),
    [
        ("", "convention step-rule"),
        ("sign", "wrong-sign at 1"),
        ("double", "factor-2 at 1"),
        ("stale", "stale-gradient at 2"),
        ("frozen", "stale-consequents at 2"),
        ("plain", "convention plain-gradient"),
        ("no b", "missing-derivative at 1"),
    ],
)
def test_anfis(bug, expected):
    grid = build("anfis", {})
    rows = twins.anfis(grid.X, grid.y[:, 0], grid.start.parameters, bug, steps=3 if bug else 7)
    assert outcome(printed(rows, "anfis")) == expected
    assert bug or printed(rows, "anfis", ".3e").verdict == "inconclusive"


@pytest.mark.parametrize(
    ("twin", "problem", "bug", "expected"),
    [
        (twins.backprop, "backprop", "", "agrees"),
        (twins.backprop, "backprop", "sign", "wrong-sign at gradient of layer 3"),
        (twins.backprop, "backprop", "missing", "missing-derivative at gradient of layer 2"),
        (twins.backprop, "backprop", "first", "missing-derivative at gradient of layer 1"),
        (twins.backprop, "backprop", "twice", "derivative-argument at gradient of layer 2"),
        (twins.backprop, "backprop", "logistic", "wrong-derivative at gradient of layer 2"),
        (twins.backprop, "backprop", "bias", "bias-gradient at gradient of layer 3"),
        (twins.backprop, "backprop", "double", "convention factor-2"),
        (twins.backprop, "backprop", "mean", "convention divided-by-n"),
        (twins.ridge, "ridge", "", "agrees"),
        (twins.ridge, "ridge", "intercept", "penalised-intercept at coefficients"),
        (twins.ridge, "ridge", "sign", "wrong-sign at coefficients"),
        (twins.ridge, "ridge", "mean", "convention mean-squares"),
        (twins.pca, "pca", "", "agrees"),
        (twins.pca, "pca", "n", "convention n-or-n-1"),
        (twins.pca, "pca", "columns", "convention column-major"),
        (twins.pca, "pca", "uncentred", "not-centred at variances"),
        (twins.pca, "pca", "ascending", "smallest-first at variances"),
        (twins.kkt, "sqp-step", "", "agrees"),
        (twins.kkt, "sqp-step", "plus", "convention multiplier-sign"),
        (twins.kkt, "sqp-step", "sign", "wrong-sign at d"),
        (twins.kkt, "sqp-step", "constraint", "constraint-sign at d"),
        (twins.bfgs, "bfgs-update", "", "agrees"),
        (twins.bfgs, "bfgs-update", "undamped", "convention undamped"),
        (twins.bfgs, "bfgs-update", "plus", "wrong-sign at update 1"),
        (twins.bfgs, "bfgs-update", "missing", "missing-term at update 1"),
        (twins.anfis_layers, "anfis-layers", "", "agrees"),
        (twins.anfis_layers, "anfis-layers", "min", "convention minimum-for-and"),
        (twins.anfis_layers, "anfis-layers", "exponent", "factor-2 at degrees"),
        (twins.anfis_layers, "anfis-layers", "sum", "sum-for-and at strengths"),
        (twins.anfis_layers, "anfis-layers", "unnormalised", "not-normalised at normalised"),
        (twins.anfis_layers, "anfis-layers", "axis", "wrong-axis at normalised"),
        (twins.anfis_layers, "anfis-layers", "constant", "no-constant at contributions"),
        (twins.consequents, "anfis-consequents", 1e-6, "agrees"),
        (twins.consequents, "anfis-consequents", 0, "convention no-ridge"),
        (twins.consequents, "anfis-consequents", 0.1, "unexplained at consequents"),
    ],
)
def test_functions(twin, problem, bug, expected):
    assert outcome(crosscheck(lambda *arguments: twin(*arguments, bug), problem)) == expected


def test_a_gradient_must_match_its_own_cost():
    net = build("backprop", {})
    dW, db = twins.backprop(*twins.layers_of(net.x0, (2, 3, 2, 1)), net.X, net.y, "double")
    doubled = [np.column_stack(pair) for pair in zip(dW, db, strict=True)]
    cost = np.sum((FeedForward.of(net.net, net.x0).predict(net.X) - net.y) ** 2)
    assert outcome(crosscheck({"cost": cost, "gradient": doubled}, "backprop")) == "convention factor-2"
    assert crosscheck({"cost": cost / 2, "gradient": doubled}, "backprop").first.cause == "factor-2"


def test_components_may_turn_within_a_tie_and_nowhere_else():
    X, turn = np.vstack([np.diag([3.0, 2, 2]), -np.diag([3.0, 2, 2])]), np.array([[0.6, 0.8], [-0.8, 0.6]])
    Q = np.linalg.qr(np.random.default_rng(0).normal(size=(3, 3)))[0]
    within, across, twice = -np.eye(3), np.eye(3), np.eye(3)[[0, 1, 1]]
    within[1:, 1:] = across[:2, :2] = turn
    verdicts = [crosscheck({"components": V @ Q}, "pca", X=X @ Q).verdict for V in (within, across, twice, 2 * within)]
    assert verdicts == ["agrees", "unexplained", "unexplained", "unexplained"]


@pytest.mark.parametrize("form", [".3e", ".7e", ".16e", ".8f"])
def test_no_false_alarm_on_direct_results(form):
    for rng in map(np.random.default_rng, range(10)):
        n, p = rng.integers(4, 40), rng.integers(2, 7)
        X, y = rng.normal(size=(n, p)) * 10 ** rng.uniform(-1, 1.5, p) + 10 * rng.normal(size=p), rng.normal(size=n)
        (coef, intercept), (V, variances) = twins.ridge(X, y, 2), twins.pca(X)
        assert printed([{"intercept": intercept, "coef": coef}], "ridge", form, X=X, y=y, alpha=2).verdict == "agrees"
        assert printed([{"variances": variances, "components": V}], "pca", form, X=X).verdict == "agrees"


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        (lambda y, p: {"r2": 1 - np.mean((p - y) ** 2) / y.var(), "mae": np.abs(p - y).mean()}, "agrees"),
        (lambda y, p: {"r2": np.corrcoef(y, p)[0, 1]}, "r-as-r2 at r2"),
        (lambda y, p: {"r2": np.corrcoef(y, p)[0, 1] ** 2}, "convention r-squared"),
        (lambda y, p: {"rmse": np.linalg.norm(p - y) / np.sqrt(len(y) - 1)}, "convention n-or-n-1"),
        (lambda y, p: {"r2": 1 - np.var(p - y) / y.var()}, "mean-removed at r2"),
        (lambda y, p: {"r": np.cov(y, p)[0, 1] / y.std() / p.std()}, "n-or-n-1 at r"),
        (lambda y, p: {"mape": 100 * np.abs(1 - y / p).mean()}, "swapped at mape"),
    ],
)
def test_metrics(scores, expected):
    assert outcome(crosscheck(scores, "metrics")) == expected


@pytest.mark.parametrize("parents", [True, False])
@pytest.mark.parametrize(
    ("bug", "cause"),
    [("", None), ("reversed", "selection-reversed"), ("unbounded", "out-of-bounds"), ("no-elite", "no-elitism")],
)
def test_genetic(bug, cause, parents):
    rows = twins.genetic(0, bug, parents)
    report = crosscheck([{name: v for name, v in row.items() if name != "cost"} for row in rows], "genetic")
    assert report.first.cause == cause if cause else report.verdict == "agrees"
    best = [min(row["cost"] for row in rows[k : k + 30]) for k in range(0, len(rows), 30)]
    if bug == "no-elite":
        assert report.first.step == 1 + np.argmax(np.diff(best) > 0)
        assert crosscheck(rows, "genetic", elitism=False)
    if bug == "unbounded":
        assert report.first.step == next(row["generation"] for row in rows if np.abs(row["x"]).max() > 5)


def test_blending_alone_does_not_pass_for_selection():
    assert not any(crosscheck(twins.genetic(seed, "blind", parents=False), "genetic") for seed in range(6))


def test_our_genetic_algorithm(tmp_path):
    problem = {"fun": lambda x: np.abs(x - 1).sum(), "bounds": [(-4, 9)] * 2}
    assert crosscheck(
        genetic(**problem, population=20, generations=12, crossover="mixed", seed=1, trace=True), "genetic", **problem
    )
    write_trace(genetic(**problem, seed=0, trace=True), tmp_path / "arex.csv", problem="genetic")
    assert crosscheck(tmp_path / "arex.csv", **problem).verdict == "agrees"


@pytest.mark.parametrize(
    ("chances", "expected"),
    [
        (lambda c: 1 / c, "agrees"),
        (lambda c: c, "selection-reversed at selection"),
        (np.ones_like, "no-selection at selection"),
    ],
)
def test_selection(chances, expected):
    def roulette(costs, count, rng):
        return rng.choice(len(costs), count, p=chances(costs) / chances(costs).sum())

    assert outcome(crosscheck(roulette, "selection")) == expected


@pytest.mark.parametrize(
    ("theirs", "problem", "given", "message"),
    [
        ([[1, 2, 3]], None, {}, "name the problem"),
        ([[1, 2, 3]], "lm", {"alpha": 1}, "takes fun, x0, jac, bounds, not 'alpha'"),
        ([[1, 2]], "lm", {}, "row 0: 'x' has 2 values, but this problem needs 3"),
        ([{"x": [1, 2, 3]}, {"cost": 1}], "lm", {}, "row 1 has no field 'x'"),
        ([[np.nan] * 3], "lm", {}, "not finite"),
        ({"slope": 1}, "ridge", {}, "no field 'coef'; its fields are 'slope'"),
        ({"coef": 1}, "ridge", {"X": [[1]]}, "X and y must be given together"),
        (lambda *_: None, "pca", {}, "returned None"),
        (lambda *_: [1, 2], "lm", {}, "returned 2 values, but d has 3"),
        (lambda fun, x0: x0, "lm", {}, 'takes the problem "least_squares"'),
        (lambda *_: 0, "sqp", {}, "from its iterates"),
        (7, "lm", {}, "not of int"),
    ],
)
def test_bad_input(theirs, problem, given, message):
    with pytest.raises(ValueError, match=message):
        crosscheck(theirs, problem, **given)


@pytest.mark.parametrize("alpha", [0, 0.1, 7])
def test_our_own_ridge_brings_its_penalty(alpha):
    X, y = np.random.default_rng(0).normal(size=(30, 3)), np.arange(30.0)
    assert crosscheck(Ridge(alpha).fit(X, y), "ridge", X=X, y=y).verdict == "agrees"


@pytest.mark.parametrize("problem", ["pca", "ridge"])
def test_data_past_the_limit_are_refused(problem):
    data = {"X": np.ones((3, 501))} | ({"y": np.ones(3)} if problem == "ridge" else {})
    with pytest.raises(ValueError, match="500 columns"):
        crosscheck({"coef": 1}, problem, **data)
