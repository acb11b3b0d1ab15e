import numpy as np
import pytest
import scipy.optimize
from hypothesis import example, given
from hypothesis import strategies as st

from refimpl import Status, least_squares
from refimpl.audit.nist import correct_digits, nonlinear_problems
from refimpl.solvers.damping import RULES, Marquardt

AGE = np.array([1.0, 3, 7, 14, 28, 56, 90])
STRENGTH = np.array([10.4, 20.9, 32.3, 38.6, 44.1, 46.3, 48.2])  # simulated


def hyperbola(p):
    return p[0] * AGE / (p[1] + AGE) - STRENGTH


def rosenbrock(x):
    return np.array([10 * (x[1] - x[0] ** 2), 1 - x[0]])


def rosenbrock_jacobian(x):
    return np.array([[-20 * x[0], 10], [-1, 0]])


@pytest.mark.parametrize("problem", nonlinear_problems(), ids=lambda problem: problem.name)
def test_nist_certified_parameters_and_standard_errors(problem):
    for start in problem.starts:
        fit = least_squares(problem.residuals, start)
        assert fit.success
        assert correct_digits(fit.x, problem.certified) >= 7
        # Lanczos1's residuals are themselves rounding errors, so its s has few digits.
        assert correct_digits(fit.standard_errors, problem.standard_errors) >= (2 if problem.name == "Lanczos1" else 6)


@pytest.mark.parametrize("damping", RULES)
@pytest.mark.parametrize("scaling", ["more", "diagonal", "identity"])
@pytest.mark.parametrize("acceleration", [True, False])
def test_every_setting_reaches_scipys_minimum(damping, scaling, acceleration):
    expected, covariance = scipy.optimize.curve_fit(lambda t, *p: hyperbola(p), AGE, 0 * AGE, [30, 1], ftol=1e-15)
    fit = least_squares(hyperbola, [30, 1], damping=damping, scaling=scaling, acceleration=acceleration)
    assert fit.success
    np.testing.assert_allclose(fit.x, expected, rtol=1e-7)
    np.testing.assert_allclose(fit.covariance, covariance, rtol=1e-5)


@pytest.mark.parametrize("damping", RULES)
def test_records_hold_the_equations_of_each_step(damping):
    fit = least_squares(rosenbrock, [-1.2, 1], rosenbrock_jacobian, damping=damping, acceleration=False, trace=True)
    assert [step.iteration for step in fit.steps] == list(range(fit.nit + 1))
    assert [step.status for step in fit.steps] == [None] * fit.nit + [Status.CONVERGED]
    assert any(step.rejected for step in fit.steps)
    for before, step in zip(fit.steps[:8], fit.steps[1:], strict=False):
        J, r = rosenbrock_jacobian(before.x), rosenbrock(before.x)
        d = np.linalg.solve(J.T @ J + step.damping * np.diag(before.scale**2), -J.T @ r)
        np.testing.assert_allclose(step.x, before.x + d)
        assert step.gain_ratio == pytest.approx((before.cost - step.cost) / (before.cost - sum((r + J @ d) ** 2) / 2))
        assert all(trial.cost >= before.cost and trial.damping < step.damping for trial in step.rejected)
        assert not step.x.flags.writeable


def test_a_record_is_enough_to_resume_from():
    plain = {"jac": rosenbrock_jacobian, "scaling": "identity", "acceleration": False, "trace": True}
    steps = least_squares(rosenbrock, [-1.2, 1], damping=Marquardt(1.0), **plain).steps
    resumed = least_squares(rosenbrock, steps[4].x, damping=steps[4].rule, **plain).steps
    np.testing.assert_array_equal(resumed[2].x, steps[6].x)


def test_geodesic_acceleration_shortens_the_way_along_a_curved_valley():
    def valley(x):
        return [1000 * (x[1] - x[0] ** 2), 1 - x[0]]

    fast, plain = (least_squares(valley, [-1.2, 1], acceleration=on) for on in (True, False))
    np.testing.assert_allclose([fast.x, plain.x], 1)
    assert fast.nit < plain.nit / 2


def test_extrapolation_shortens_the_end_of_a_fit_with_large_residuals():
    def residuals(x):  # Gauss-Newton converges to 1 with the factor 0.8
        return [x[0], 0.8 * (x[0] - 1) ** 2 + x[0] - 2]

    fast, plain = (least_squares(residuals, [1.5], acceleration=on) for on in (True, False))
    np.testing.assert_allclose([fast.x, plain.x], 1, rtol=1e-8)
    assert fast.nit < plain.nit / 4


@given(units=st.tuples(*[st.floats(-12, 12)] * 3))
@example(units=(8.662245090600106, 1.192092896e-07, 1.192092896e-07))  # forward differences alone give 7.8 digits
def test_the_answer_does_not_depend_on_units(units):
    of_residuals, *of_parameters = 10 ** np.array(units)
    plain = least_squares(hyperbola, [30, 1])
    fit = least_squares(lambda p: of_residuals * hyperbola(p / of_parameters), np.multiply([30, 1], of_parameters))
    assert fit.success
    np.testing.assert_allclose(fit.x / of_parameters, plain.x, rtol=1e-8)
    np.testing.assert_allclose(fit.standard_errors / of_parameters, plain.standard_errors, rtol=1e-6)


@given(seed=st.integers(0, 10_000), rows=st.integers(1, 9), n=st.integers(1, 6))
def test_bounded_linear_problems_reach_scipys_cost_from_inside_the_bounds(seed, rows, n):
    rng = np.random.default_rng(seed)
    A, b, lower, upper = rng.normal(size=(rows, n)), 3 * rng.normal(size=rows), -rng.random(n), rng.random(n)

    def residuals(x):
        assert (lower <= x).all() and (x <= upper).all()
        return A @ x - b

    fit = least_squares(residuals, rng.normal(size=n), bounds=(lower, upper))
    assert fit.success
    assert fit.cost == pytest.approx(scipy.optimize.lsq_linear(A, b, (lower, upper), method="bvls").cost, abs=1e-12)


@pytest.mark.parametrize(
    ("residuals", "start", "answer"),
    [
        (lambda p: p - 7, [0], [7]),
        (lambda p: p - 7, [1e-12], [7]),
        (lambda p: p - 3e10, [1], [3e10]),
        (lambda p: p - 1, [3e10], [1]),
        (lambda p: np.log(p) + 4, [9], [np.exp(-4)]),  # the undamped step lands on a NaN
        (lambda p: np.sqrt(2 - p) - 1, [2], [1]),  # an infinite slope, and NaN beyond
        (lambda p: p**2 + 1, [3], [0]),  # the Jacobian vanishes at the minimum
        (lambda p: p**2, [3], [0]),
        (lambda p: [np.exp(p[0]) - 1 + p[1], np.cos(p[0]) - 1 - p[1]], [0.3, 0.2], [0, 0]),  # hidden cancellation
        (lambda p: np.float32(p[0]) * AGE.astype("f4") ** np.float32(p[1]) - 12 * AGE**0.3, [5, 1], [12, 0.3]),
    ],
)
def test_awkward_problems_have_their_algebraic_answers(residuals, start, answer):
    fit = least_squares(residuals, start)
    assert fit.success
    np.testing.assert_allclose(fit.x, answer, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize("offset", [1e3, 1e6, 1.7e9])
def test_a_narrow_peak_is_fitted_alike_wherever_it_stands(offset):
    t = np.arange(-12, 13) / 4
    y = 2 * np.exp(-((t - 0.3) ** 2)) + np.random.default_rng(0).normal(0, 0.05, len(t))
    expected, covariance = scipy.optimize.curve_fit(lambda t, a, c: a * np.exp(-((t - c) ** 2)), t, y, ftol=1e-15)
    fit = least_squares(lambda p: p[0] * np.exp(-((t + offset - p[1]) ** 2)) - y, [1, offset])
    assert fit.success
    np.testing.assert_allclose(fit.x - [0, offset], expected, atol=1e-5)
    np.testing.assert_allclose(fit.standard_errors, np.sqrt(covariance.diagonal()), rtol=1e-3)


def test_fewer_rows_than_unknowns():
    fit = least_squares(lambda p: p @ p - 4, [1, 2, 3])
    assert fit.success and np.linalg.norm(fit.x) == pytest.approx(2)
    assert np.isinf(fit.standard_errors).all()


def test_only_undetermined_parameters_have_infinite_errors():
    fit = least_squares(lambda p: hyperbola([p[0] * p[1], p[2]]) + 0 * p[3], [5, 6, 1, 1])
    expected = [np.inf, np.inf, least_squares(hyperbola, [30, 1]).standard_errors[1], np.inf]
    np.testing.assert_allclose(fit.standard_errors, expected, rtol=1e-6)
    assert fit.success and "do not determine" in fit.message


def test_equal_bounds_fix_a_parameter():
    shape = AGE / (4 + AGE)
    fit = least_squares(hyperbola, [30, 1], bounds=([0, 4], [np.inf, 4]))
    np.testing.assert_allclose(fit.x, [shape @ STRENGTH / (shape @ shape), 4])
    assert fit.success and fit.standard_errors[1] == 0


@pytest.mark.parametrize(
    ("residuals", "settings", "status"),
    [
        (rosenbrock, {"jac": lambda x: -rosenbrock_jacobian(x)}, Status.STALLED),
        (lambda p: p[0] * np.exp(-((AGE - 1e4 * p[1]) ** 2)) - 1, {}, Status.STALLED),  # a peak far from the data
        (lambda p: [p[0], np.nan], {}, Status.NOT_FINITE),
        (rosenbrock, {"max_iterations": 2}, Status.ITERATION_LIMIT),
        (rosenbrock, {"max_nfev": 9}, Status.ITERATION_LIMIT),
    ],
)
def test_failures_say_which_they_are(residuals, settings, status):
    fit = least_squares(residuals, [-1.2, 1], **settings)
    assert fit.status is status and not fit.success


def test_a_scipy_call_moves_over():
    call = {
        "args": (2,),
        "kwargs": {"b": 3},
        "bounds": scipy.optimize.Bounds([0, 0], [1, 1]),
        "jac": "3-point",
        "method": "trf",
    }
    ours, theirs = (
        solve(lambda x, a, b: [a * x[0] - b, x[1] - 0.5], [0.1, 0.1], xtol=1e-14, ftol=1e-14, gtol=1e-14, **call)
        for solve in (least_squares, scipy.optimize.least_squares)
    )
    for field in ("x", "cost", "fun", "jac", "grad", "optimality", "active_mask", "success"):
        np.testing.assert_allclose(ours[field], theirs[field], atol=1e-7)


def test_a_function_that_reuses_its_output_or_changes_its_input():
    out = np.empty(2)

    def residuals(x):
        out[:], x[:] = rosenbrock(x), 0
        return out

    np.testing.assert_allclose(least_squares(residuals, [-1.2, 1]).x, 1)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"x0": [[1, 2], [3, 4]]}, "x0 must be a vector"),
        ({"x0": [1, np.nan]}, "NaN"),
        ({"x0": np.ones(5001)}, "allow 5000"),
        ({"fun": lambda x: np.ones(100_001), "x0": np.ones(5000)}, "limit is 500,000,000"),
        ({"bounds": ([0, 2], [1, 1])}, "variable 1"),
        ({"bounds": ([0, 0, 0], 1)}, "2 variables"),
        ({"bounds": [(0, 1)] * 3}, "pair"),
        ({"fun": lambda x: np.eye(2)}, "vector of real residuals"),
        ({"fun": lambda x: x * 1j}, "vector of real residuals"),
        ({"jac": lambda x: np.eye(3)}, r"shape \(2, 2\)"),
        ({"damping": "levenberg"}, "choose from"),
        ({"loss": "tukey"}, "unknown loss"),
        ({"tolerance": 1}, "no setting 'tolerance'"),
    ],
)
def test_bad_input_names_its_cause(settings, cause):
    with pytest.raises(ValueError, match=cause):
        least_squares(**{"fun": rosenbrock, "x0": [0, 0]} | settings)


def test_ends_where_undamped_steps_diverge_from_the_minimum():
    """More, Garbow and Hillstrom's (1981) penalty function I, whose least sum of squares they give as 7.08765e-5."""
    fit = least_squares(lambda x: np.r_[1e-5**0.5 * (x - 1), x @ x - 0.25], np.arange(1, 11))
    assert fit.success and 2 * fit.cost == pytest.approx(7.08765e-5, rel=1e-5)


@pytest.mark.parametrize(
    "loss", ["soft_l1", "huber", "cauchy", "arctan", lambda z: np.array([z / 2, 0 * z + 0.5, 0 * z])]
)
@pytest.mark.parametrize("given_jacobian", [False, True])
def test_robust_losses_give_scipys_result(loss, given_jacobian):
    def residuals(p):
        return hyperbola(p) + 9 * (AGE == 14)

    def jacobian(p):
        return np.column_stack([AGE / (p[1] + AGE), -p[0] * AGE / (p[1] + AGE) ** 2])

    call = {"loss": loss, "f_scale": 0.5, "jac": jacobian if given_jacobian else "3-point"}
    ours = least_squares(residuals, [50, 4], **call)
    theirs = scipy.optimize.least_squares(residuals, [50, 4], xtol=1e-15, ftol=1e-15, gtol=1e-15, **call)
    for field in ("x", "cost", "fun", "jac", "success"):
        np.testing.assert_allclose(ours[field], theirs[field], rtol=1e-5, atol=1e-6)


def test_masked_rows_and_rows_of_weight_0_do_not_count():
    kept = AGE != 14
    best, covariance = scipy.optimize.curve_fit(lambda t, *p: hyperbola(p)[kept], AGE[kept], 0 * AGE[kept], [30, 1])
    for residuals in (lambda p: np.ma.array(hyperbola(p), mask=~kept), lambda p: kept * hyperbola(p)):
        fit = least_squares(residuals, [30, 1])
        np.testing.assert_allclose(fit.x, best, rtol=1e-6)
        np.testing.assert_allclose(fit.covariance, covariance, rtol=1e-4)


@pytest.mark.parametrize("limit", [1, 3, 8])
def test_max_nfev_is_never_exceeded_and_leaves_out_the_differences(limit):
    fit = least_squares(rosenbrock, [-1.2, 1], max_nfev=limit, trace=True)
    assert fit.nfev == limit < fit.ncalls and fit.status is Status.ITERATION_LIMIT
    np.testing.assert_array_equal(fit.fun, rosenbrock(fit.x))
    assert [step.iteration for step in fit.steps] == list(range(fit.nit + 1))


def test_diff_step_is_relative_and_fits_a_rounded_model():
    seen = []
    fit = least_squares(lambda p: seen.append(p) or hyperbola(p).round(3), [30, 2], diff_step=0.01)
    np.testing.assert_allclose(seen[:3], [[30, 2], [30.3, 2], [30, 2.02]])
    best, covariance = scipy.optimize.curve_fit(lambda t, *p: hyperbola(p), AGE, 0 * AGE, [30, 1])
    assert fit.success
    np.testing.assert_allclose(fit.x, best, rtol=1e-3)
    np.testing.assert_allclose(fit.covariance, covariance, rtol=0.05)


def test_x_scale_chooses_among_the_solutions_as_in_scipy():
    call = {"fun": lambda x: [x[0] + x[1] - 1], "x0": [0, 0], "x_scale": [1, 3]}
    np.testing.assert_allclose(least_squares(**call).x, [0.1, 0.9])  # the least |x / x_scale|


def test_a_callback_sees_scipys_fields_and_can_stop_the_fit():
    def watch(intermediate_result):
        np.testing.assert_array_equal(intermediate_result.fun, rosenbrock(intermediate_result.x))
        if intermediate_result.nit == 2:
            raise StopIteration

    fit = least_squares(rosenbrock, [-1.2, 1], callback=watch)
    assert (fit.status, fit.nit) == (Status.STOPPED, 2)
    np.testing.assert_allclose(fit.jac, rosenbrock_jacobian(fit.x), atol=1e-5)


def test_ones_own_damping_rule_and_linear_solve_are_the_ones_that_run():
    def halve_or_triple(mu, rho):
        return mu / 2 if rho > 0 else 3 * mu

    def normal_equations(J, r, mu):
        return np.linalg.solve(J.T @ J + mu * np.eye(J.shape[1]), -J.T @ r)

    call = {"fun": rosenbrock, "x0": [-1.2, 1], "jac": rosenbrock_jacobian, "trace": True}
    own = least_squares(damping=halve_or_triple, linear_solve=normal_equations, **call)
    usual = least_squares(damping=Marquardt(1e-3, 0.5, 3), **call)
    np.testing.assert_allclose([step.x for step in own.steps[:9]], [step.x for step in usual.steps[:9]])
    assert own.success
    assert not least_squares(linear_solve=lambda *system: -normal_equations(*system), rescue=False, **call).success


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"damping": lambda mu, rho: mu / 10}, "must raise mu"),
        ({"damping": lambda mu, rho: mu + 1e-12}, "by a factor"),
        ({"damping": lambda mu, rho: None}, "must return a number"),
        ({"damping": lambda mu: mu}, r"function of \(mu, rho\)"),
        ({"damping": Marquardt}, "an object such as"),
        ({"damping": 0.01}, "an object such as"),
        ({"damping": Marquardt(increase=0.5)}, "must rise"),
        ({"linear_solve": lambda J, r, mu: J}, r"linear_solve must return shape \(2,\)"),
        ({"linear_solve": lambda J, r: r}, r"function of \(J, r, mu\)"),
        ({"bounds": [(-5, 0), (-4, None)]}, r"bounds=\(\[-5.0, -4.0\], \[0.0, np.inf\]\)"),
        ({"bounds": [(-5, 3), (0, 9)]}, "pair for each"),
        ({"jac_sparsity": np.eye(2)}, "not supported"),
        ({"method": "newton"}, "unknown method"),
        ({"diff_step": 0}, "positive"),
    ],
)
def test_a_wrong_ingredient_or_an_ambiguous_call_is_refused(settings, cause):
    with pytest.raises(ValueError, match=cause):
        least_squares(rosenbrock, [-1.2, 1], acceleration=False, **settings)


def test_a_long_table_has_the_digits_of_a_fit_with_exact_derivatives():
    t = np.linspace(0, 10, 5000)
    y = 5 * np.exp(-t / 2) + np.random.default_rng(0).normal(0, 0.1, len(t))
    call = {"fun": lambda p: p[0] * np.exp(-p[1] * t) - y, "x0": [4, 0.7]}
    expected = scipy.optimize.least_squares(**call, jac="cs", ftol=1e-15, xtol=1e-15, gtol=1e-15)
    np.testing.assert_allclose(least_squares(**call).x, expected.x, rtol=1e-8)
