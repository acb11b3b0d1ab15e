"""The numbers that the lessons print, read back from the text and held against algebra done by hand."""

import re
from math import atan, degrees, tanh

import numpy as np
import pytest
import scipy.optimize
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import refimpl
from refimpl.lessons.ga import descent
from refimpl.lessons.ridge import CONDITION_NUMBERS, digits_kept, powers, true_strength
from refimpl.lessons.validation import BY_MIX, RANDOM, Run, picking
from refimpl.solvers.damping import Marquardt


def printed(lesson, title):
    """A printed table's lines below its header, as lists of cells. A matrix that runs on is joined up again."""
    text = next(block for block in str(lesson).split("\n\n") if block.startswith(f"{title}\n"))
    lines = [re.split(r"\s{2,}", line.strip()) for line in re.sub(r";\n +", "; ", text).splitlines()]
    header = next(table.header for table in lesson.tables if table.title == title)
    return lines[lines.index(list(header)) + 1 :]


def numbers(*cells):
    return np.array([float(word) for cell in cells for word in re.findall(r"-?[\d.]+(?:e[-+]\d+)?", cell)])


def agree(cells, expected, **tolerance):
    """To the four digits that are printed."""
    assert_allclose(numbers(*cells), np.hstack([np.ravel(each) for each in expected]), **{"rtol": 6e-4} | tolerance)


def check(lesson, title, *expected):
    """The last column of a table, from the top."""
    agree([line[-1] for line in printed(lesson, title)], expected)


def test_backprop():
    lesson, A1 = refimpl.explain("backprop"), np.array([1, 2, 1])
    M1, M2 = np.array([[0.5, 0.25, -0.5], [-0.5, 0.25, -1]]), np.array([1, -0.5, 0.25])
    a, b = tanh(0.5), tanh(-1)
    e = a - b / 2 + 0.25 - 0.5
    D1 = np.array([(1 - a * a) * e, (1 - b * b) * -e / 2])
    check(lesson, "Forward through layer 1", M1, A1, [0.5, -1], [a, b])
    check(lesson, "Forward through layer 2", M2, [a, b, 1], e + 0.5, e + 0.5)
    check(lesson, "The error", e, e * e / 2)
    check(lesson, "Backward through layer 2", e, 1, e, [e * a, e * b, e])
    check(lesson, "Backward through layer 1", [e, -e / 2], [1 - a * a, 1 - b * b], D1, np.outer(D1, A1))
    M1, M2 = M1 - 0.05 * np.outer(D1, A1), M2 - 0.05 * e * np.array([a, b, 1])
    check(lesson, "One step of descent", M1, M2, (M2 @ [*np.tanh(M1 @ A1), 1] - 0.5) ** 2 / 2)


def test_the_gradient_check_shows_each_order_and_the_rounding():
    table = np.array([numbers(*line) for line in printed(refimpl.explain("backprop"), "The gradient check")])
    assert_allclose(table[1] / table[2], [1e2, 1e2, 1e4, 1e4], rtol=0.05)  # h; first order; second order twice
    assert (table[-1, 1:3] > 1e-3).all() and table[-1, 3] < 1e-15


def rosenbrock_lesson():
    fun, jac = (lambda x: [10 * (x[1] - x[0] ** 2), 1 - x[0]]), (lambda x: [[-20 * x[0], 10], [-1, 0]])
    return refimpl.explain("lm", fun, [-1, 1], jac, damping=Marquardt(0.1), scaling="identity")


def test_gauss_newton_diverges_on_the_lm_example():
    numbers = refimpl.explain("lm").numbers
    best = scipy.optimize.curve_fit(numbers.curve.f, numbers.curve.xdata, numbers.curve.ydata, [300, 13])[0]
    assert_allclose(numbers.result.x, best, rtol=1e-6)
    costs = numbers.rivals["Gauss-Newton"][1]
    assert (costs[1:] > costs[0]).all()


def test_lm():
    lesson = rosenbrock_lesson()
    check(lesson, "The start", [-1, 1], [0, 2], 2, [20, 10, -1, 0], [-2, 0], [1, 1])
    for title, mu in ("Trial 1: rejected", 0.1), ("Trial 2: accepted", 1):
        d = np.array([2 * (100 + mu), -400]) / ((401 + mu) * (100 + mu) - 200**2)  # Cramer's rule
        x = d + [-1, 1]
        F, promised = (100 * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2) / 2, (mu * d @ d + 2 * d[0]) / 2
        check(lesson, title, mu, [401 + mu, 200, 200, 100 + mu], d, x, F, promised, (2 - F) / promised)
    agree(printed(lesson, "Every trial")[-1][2:3], [[1, 1]])


def test_gauss_newton_and_steepest_descent_are_what_they_say():
    rivals = rosenbrock_lesson().numbers.rivals
    assert_allclose(rivals["Gauss-Newton"][0][:3], [[-1, 1], [1, -3], [1, 1]])  # J d = -r, by hand
    x = rivals["steepest descent"][0]
    g = np.column_stack([-200 * x[:, 0] * (x[:, 1] - x[:, 0] ** 2) + x[:, 0] - 1, 100 * (x[:, 1] - x[:, 0] ** 2)])[:-1]
    s = np.diff(x, axis=0)
    assert_allclose(np.vecdot(s, g), -np.hypot(*s.T) * np.hypot(*g.T))


def test_lm_on_a_line_with_its_own_scaling():
    """J = [1 0; 1 2], so D² = diag(2, 4), and Jᵀr = (-4, -6) at 0."""
    lesson = refimpl.explain("lm", lambda p, t: p[0] + p[1] * t - [1, 3], [0, 0], args=(np.array([0, 2]),))
    mu, matrix, d = (numbers(line[-1]) for line in printed(lesson, "Trial 1: accepted")[:3])
    assert_allclose(matrix.reshape(2, 2), [[2, 2], [2, 4]] + mu * np.diag([2, 4]), rtol=1e-3)
    assert_allclose(matrix.reshape(2, 2) @ d, [4, 6], rtol=2e-3)


def test_ga():
    def ripples(x1, x2):
        return x1**2 + x2**2 + 20 - 10 * np.cos(np.pi * x1) - 10 * np.cos(np.pi * x2)

    lesson = refimpl.explain("ga")
    old, new = (np.array([numbers(*line[1:]) for line in printed(lesson, f"Generation {t}")]) for t in (0, 1))
    assert_allclose(old[:, 2], sorted(ripples(*old.T[:2])))
    lines = printed(lesson, "Breeding generation 1")
    for line in lines:
        rows, a, b, _, crossed, child, cost = map(numbers, line[:-1])
        assert_array_equal([a, b], old[rows.astype(int), :2])
        w = np.array([0 if word == "-" else float(word) for word in line[3][1:-1].split(", ")])
        assert ((w >= -0.5) & (w <= 1.5)).all()
        assert_allclose(crossed, a + w * (b - a), atol=0.006)
        assert_allclose(cost, ripples(*child), rtol=0.01)
        assert (line[-1] == "yes") == (cost <= new[-1, 2])
    assert_array_equal(new[:, 2], np.sort(np.r_[old[:, 2], numbers(*(line[-2] for line in lines))])[:16])
    agree(printed(lesson, "Every generation")[0][-1:], [10**0.5 / 10])  # each gene is its mean ± 2 and ± 4


@pytest.mark.parametrize("operators", [{}, {"selection": "roulette", "crossover": "sbx", "population": 7}])
def test_without_mutation_the_replayed_crossover_is_the_children(operators):
    run = refimpl.explain("ga", np.var, [(0, 1)] * 3, generations=4, mutation_rate=0, **operators).numbers
    for step in run.result.steps[1:]:
        assert_array_equal(run.crossed(step.iteration).clip(0, 1), step.children)


def test_descent_sticks_where_the_genetic_algorithm_does_not():
    run = refimpl.explain("ga").numbers
    ends = np.array([descent(run.plane, x)[-1] for x in run.result.steps[0].population])
    assert np.abs(ends).min() > 1.5
    assert np.abs(run.result.x).max() < 0.1


def test_the_ga_lesson_shows_a_students_operators():
    lesson = refimpl.explain(
        "ga",
        selection=lambda costs, count, rng: rng.integers(4, size=count),
        crossover=lambda a, b, rng: (0.75 * a + 0.25 * b, 0.25 * a + 0.75 * b),
        mutation=lambda x, low, high, progress, rng: rng.uniform(low, high),
    )
    assert_allclose(lesson.numbers.picks["your selection"], [4] * 4 + [0] * 12, atol=0.15)
    weights = numbers(*(line[3] for line in printed(lesson, "Breeding generation 1")))
    assert set(weights) - {0} == {0.25}  # a pair that is not crossed has w = 0
    assert "your mutation, t/T = 0" in lesson.figure.axes[8].get_legend_handles_labels()[1]


def test_ridge_mends_the_overfitted_polynomial():
    run, between = refimpl.explain("ridge").numbers, np.linspace(0.3, 0.8, 200)
    plain = LinearRegression().fit(run.data.X, run.data.y).predict(powers(between))
    mended = powers(between) @ run.chosen.coefs[0] + run.chosen.intercepts[0]
    assert np.abs(mended - true_strength(between)).max() < np.abs(plain - true_strength(between)).max() / 3


def test_a_tournament_picks_row_k_as_often_as_algebra_says():
    assert_allclose(refimpl.explain("ga").numbers.picks["tournament"], (31 - 2 * np.arange(16)) / 16, atol=0.08)


def test_pca():
    lesson = refimpl.explain("pca")
    check(lesson, "Centring", [16, 28, 4, 12, 6, 23, 14, 17], [10, 20], [6, 8, -6, -8, -4, 3, 4, -3])
    turned = [0, 0, -5, 5], [10, -10, 0, 0]
    check(lesson, "The first rotation", [104, 146, 72], degrees(atan(3 / 4)), [0.8, 0.6], *turned, [72 * 2**0.5, 0])
    first, second = printed(lesson, "The components")
    agree(first + second, [[1, 200**0.5, 200 / 3, 0.8, 0.6, 0.8], [2, 50**0.5, 50 / 3, 0.2, 0.8, -0.6]])


def test_the_rotations_of_the_concrete_table_end_at_its_correlation_matrix_s_eigenvalues(concrete):
    last = refimpl.explain("pca").numbers.rounds[-1]
    assert_allclose(np.sort((last.columns**2).sum(axis=0)) / 1030, np.linalg.eigvalsh(np.corrcoef(concrete[0].T)))


def test_ridge():
    lesson = refimpl.explain("ridge")
    X, y = np.array([[3, 1], [1, 3], [-1, -3], [-3, -1]]), np.array([5, 1, -2, -4])
    check(lesson, "The problem", [5, 5], 10, X, y, [20, 12, 12, 20], [30, 18], 8)
    lines, v = printed(lesson, "Direction by direction"), 0.5**0.5
    unsigned = [cell.replace("-", "") for line in lines for cell in line]  # the SVD's signs are free
    agree(unsigned, [[1, 32, v, v, 6, 0.8, 4.8 / 32**0.5], [2, 8, v, v, 3, 0.5, 1.5 / 8**0.5]])
    w, leverage = np.array([28 * 30 - 12 * 18, 28 * 18 - 12 * 30]) / 640, 1 / 4 + (0.8 + 0.5) / 4
    check(lesson, "The fit", w, 10 - 5 * w.sum(), 1.3, np.mean(((y - X @ w) / (1 - leverage)) ** 2))


def test_the_normal_equations_lose_two_digits_a_decade_and_the_others_one():
    slopes = {
        name: np.polyfit(np.log10(CONDITION_NUMBERS[2:8]), kept[2:8], 1)[0] for name, kept in digits_kept().items()
    }
    assert slopes == pytest.approx({"normal equations": -2, "QR": -1, "SVD": -1}, abs=0.2)


def test_sqp():
    lesson = refimpl.explain("sqp")
    first, second = ([line[-1] for line in printed(lesson, f"The quadratic program at iteration {k}")] for k in (0, 1))
    # The nearest point to (2, 1) on x1 + x2 = 2 is (1.5, 0.5). From there both linearised constraints fix d.
    agree(first[:8], [[-1, 2], 10, [-6, 2], [1, 1], [2, 1, -1, -1], [2, 0, 0, 2], 1, [2.5, -1.5]])
    agree(second[:8], [[1.5, 0.5], 0.5, [-1, -1], [-1.75, 0], [-3, 1, -1, -1], [2, 0, 0, 2], 1, [-7 / 16, 7 / 16]])
    assert (first[8], second[8]) == ("c2", "c1, c2")
    agree([first[9], second[9]], [[0, 1], [7 / 16, 9 / 16]])
    agree(second[11:], [0.5 + numbers(second[10])[0] * 1.75])
    last = printed(lesson, "Every iteration")[-1]
    agree([last[3], last[-1]], [[1, 1], [2 / 3, 2 / 3]])


def test_the_maratos_step_comes_nearer_and_raises_the_objective():
    """From the angle t, the full step is sin t along the tangent, which leaves c = sin² t."""
    lines = printed(refimpl.explain("sqp"), "The Maratos effect")
    on, off = (next(line for line in lines if line[:2] == [state, "1"]) for state in ("on", "off"))
    s, c = np.sin(0.8), np.cos(0.8)
    assert on[2] == "watchdog" and off[2] == "search" and float(off[3]) < 0.1
    agree(on[3:], [1, 10 * s * s - c - s * s, s * s, 1 - c])


def test_sqp_names_the_bounds_and_their_multipliers():
    lesson = refimpl.explain("sqp", lambda x: x @ x, [3, -4, 1], bounds=[(1, 9), (None, -2), (None, None)])
    *_, active, multipliers = printed(lesson, "Every iteration")[-1]
    assert active == "lower bound of x1, upper bound of x2"
    agree([multipliers], [[2, 0, 4]])


def test_anfis():
    lesson, near, far = refimpl.explain("anfis"), 1 / (1 + 0.5**4), 1 / (1 + 1.5**4)
    agree([line[4] for line in printed(lesson, "Layer 1: the memberships")], [near, far, near, far])
    rules = np.array([numbers(*line[1:]) for line in printed(lesson, "Layers 2 to 4: the rules")])
    w = np.outer([near, far], [near, far]).ravel()
    v, f, t = w / w.sum(), rules[:, 2:5] @ [0.4, 15, 1], 140 / 8**0.4 * 15 / 19
    assert_allclose(rules[:, [0, 1, 5, 6]].T, [w, v, f, v * f], rtol=2e-3)
    y, target, e, gradient = (numbers(line[-1]) for line in printed(lesson, "Layer 5: the output"))
    assert_allclose([y[0], target[0], e[0]], [v @ f, t, v @ f - t], atol=0.02)
    # A11's centre: e Σ v (f - y) over its two rules, times d log μ / dc = 2 b (1 - μ) / (x - c).
    assert_allclose(gradient[2], e * v[:2] @ (f[:2] - y) * 4 * (1 - near) / 0.1, rtol=0.02)


def test_validation_on_the_concrete_table(concrete):
    lesson = refimpl.explain("validation")
    runs = np.array([numbers(*line[1:]) for line in printed(lesson, "Every run of the network")])
    whole, random, seen, tested = runs.T
    assert len(runs) == 20 and (tested == 1030 / 5).all() and (seen > 0.7 * tested).all()
    agree(printed(lesson, "What could be reported")[-1][1:], [whole.mean(), whole.min(), random.mean(), random.min()])
    assert random.min() < random.mean() < whole.mean() - 0.5
    for run in lesson.numbers.runs["the network"][BY_MIX]:
        recipes = np.unique(concrete[0][:, :-1], axis=0, return_inverse=True)[1]
        assert not np.isin(recipes[run.test], np.delete(recipes, run.test)).any() and not run.seen.any()


def test_a_model_that_only_remembers_is_perfect_on_random_rows_alone():
    rng, mixes = np.random.default_rng(0), np.arange(30).repeat(12)
    X, y = rng.normal(size=(30, 2))[mixes], rng.normal(size=30)[mixes]
    found = refimpl.explain("validation", X, y, mixes, model=KNeighborsRegressor(1), runs=5).numbers
    assert found.scores(RANDOM).max() == 0 and found.scores(BY_MIX).mean() > 0.7


def test_validation_leaves_the_model_unfitted_and_scores_it_as_a_refit_does():
    X, model = np.random.default_rng(0).normal(size=(40, 3)), LinearRegression()
    run = refimpl.explain("validation", X[:, :2], X[:, 2], model=model, runs=2).numbers.runs["your model"][RANDOM][1]
    assert not hasattr(model, "coef_")
    training = np.delete(X, run.test, axis=0)
    errors = model.fit(training[:, :2], training[:, 2]).predict(X[run.test, :2]) - X[run.test, 2]
    assert_allclose(run.rmse, np.mean(errors**2) ** 0.5)


def test_picking_among_equal_models_gains_only_on_the_half_that_picked():
    """An RMSE over 50 unit errors has the deviation 0.1, and the least of 20 normal draws lies 1.87 deviations low."""
    rng, rows = np.random.default_rng(0), np.arange(100)
    trials = [[Run(rows, rng.normal(size=100), 1.0, rows < 0) for _ in range(20)] for _ in range(20)]
    picked = np.mean([picking(runs, np.zeros(100), rows, 0) for runs in trials], axis=0)
    assert_allclose(picked[[0, -1]], [[1, 1], [1 - 0.187, 1]], atol=0.03)
