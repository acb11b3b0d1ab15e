"""Each safeguard of `least_squares`, on a kind of problem that is solved with it and not without it."""

import numpy as np
import pytest
import scipy.optimize
from numpy import exp
from scipy.special import erfc

from refimpl import Status, least_squares
from refimpl.audit.nist import correct_digits, nonlinear_problems
from refimpl.numerics.differences import Differences
from refimpl.solvers import lm_problem, lm_safeguards, lm_verdict
from refimpl.solvers.lm_trials import Anderson

T, DAYS = np.linspace(0, 4, 12), np.array([1.0, 3, 7, 14, 28, 56, 90])
WIDE = np.linspace(100, 900, 9)
NOISE = 0.02 * np.random.default_rng(0).normal(size=len(T))
NIST = {problem.name: problem for problem in nonlinear_problems()}


def decay(t, a, b, c):
    return a * exp(-b * t) + c


def recovers(curve, t, truth, **settings):
    """Exact data, from a start of all ones."""
    fit = least_squares(lambda p: curve(t, *p) - curve(t, *truth), np.ones(len(truth)), **settings)
    return fit.success and np.allclose(fit.x, truth, rtol=1e-6)


def root(fun, x0, **settings):
    fit = least_squares(fun, x0, **settings)
    return fit.success and fit.cost < 1e-20


def certified(name, start, **settings):
    fit = least_squares(NIST[name].residuals, NIST[name].starts[start], **settings)
    return fit.success and correct_digits(fit.x, NIST[name].certified) >= 8


def noisy_model():
    rng = np.random.default_rng(0)
    fit = least_squares(lambda p: decay(T, *p) - decay(T, 3, 2, 1) - 1e-7 * rng.normal(size=len(T)), [1, 1, 2])
    return fit.success and np.allclose(fit.x, [3, 2, 1], rtol=1e-5)


def breakpoint_on_a_measurement():
    """The point at the corner lies below the hinge, so moving the corner either way raises the cost."""
    y = 1 + 2 * np.maximum(T - T[5], 0) - 0.2 * (T[5] == T)
    fit = least_squares(lambda p: p[0] + p[1] * np.maximum(T - p[2], 0) - y, [1, 1, 1])
    return fit.success and fit.x[2] == pytest.approx(T[5])


def misplaced_peak():
    """Its amplitude first falls to the bound of 0, and tenfold strides of its place step across the data's peak."""
    t = np.linspace(400, 700, 100)

    def peak(a, place, width, c):
        return a * exp(-(((t - place) / width) ** 2)) + c

    fit = least_squares(lambda p: peak(*p) - peak(5, 620, 8, 2), [0, 450, 10, 2], bounds=(0, np.inf))
    return fit.success and fit.cost < 1e-20


def nothing(*args):
    return None


def no_noise(differences, x, f):
    differences.central = True


def no_escape(*args, judge=lm_verdict.judge_by_profiles):
    return judge(*args)[0], None


# What to replace, with what, and whether the problem is solved.
SAFEGUARDS = {
    "geodesic acceleration: a curved valley": (
        (lm_problem, "geodesic_correction", lambda *args: 0.0),
        lambda: root(lambda x: [1000 * (x[1] - x[0] ** 2), 1 - x[0]], [-1.2, 1], max_iterations=40),
    ),
    "Anderson's extrapolation: large residuals": (
        (Anderson, "correction", lambda *args: 0.0),
        lambda: certified("ENSO", 0, max_iterations=25),
    ),
    "polish: the last digits": (
        (lm_safeguards, "polish", lambda *args: iter(())),
        lambda: certified("Chwirut1", 0) and certified("Thurber", 0),
    ),
    "noise estimate: a noisy model": ((Differences, "refine", no_noise), noisy_model),
    "variable projection: a valley to infinity": (
        (lm_safeguards, "variable_projection", nothing),
        lambda: recovers(decay, T, [-25, 0.7, 40]),
    ),
    "variable projection after a long way: a chance minimum between poles": (
        (lm_safeguards, "FAR", np.inf),
        lambda: recovers(lambda x, v, k: v * x / (k + x), np.linspace(100, 900, 17), [200, 350]),
    ),
    "escape: a plateau": (
        (lm_safeguards, "judge_by_profiles", no_escape),
        lambda: recovers(lambda x, a, b: a * (1 - exp(-b * x)), WIDE, [80, 0.004]),
    ),
    "root at zero: Powell's singular function": (
        (lm_safeguards, "root_at_zero", lambda problem, start: start),
        lambda: root(lambda x: [x[0] ** 2, 10 * x[0] / (x[0] + 0.1) + 2 * x[1] ** 2], [3, 1], max_iterations=150),
    ),
    "rank elsewhere: a redundant model": (
        (lm_verdict, "ELSEWHERE", 0),
        lambda: not least_squares(lambda p: 1 + exp(-p[0]) + p[1] * T**2 * (T - 2), [50, 1], rescue=False).success,
    ),
    "scattered points: a misplaced peak": ((lm_verdict, "scattered", nothing), misplaced_peak),
    "population test: a hinge": ((lm_verdict, "population_end", nothing), breakpoint_on_a_measurement),
    "check of the Jacobian: a column twice too long": (
        (lm_safeguards, "wrong_jacobian", nothing),
        lambda: not least_squares(lambda p: p[0] * T - T - NOISE, [3], lambda p: 2 * T).success,
    ),
}


@pytest.mark.parametrize("name", SAFEGUARDS)
def test_a_safeguard_earns_its_place(name, monkeypatch):
    switch, solved = SAFEGUARDS[name]
    assert solved()
    monkeypatch.setattr(*switch)
    assert not solved()


@pytest.mark.parametrize(
    ("curve", "t", "truth"),
    [
        (decay, WIDE, [4000, 0.005, 30]),
        (lambda t, a, b, c: a * t**b + c, DAYS, [-40, -0.4, 60]),
        (lambda t, a, b, k: a + (b - a) * exp(-k * t), np.linspace(0, 3600, 10), [20, 90, 1e-3]),
        (lambda t, a, b, c: a * exp(-b * exp(-c * t)), DAYS, [50, 3, 0.1]),
    ],
)
@pytest.mark.parametrize("settings", [{}, {"loss": "soft_l1"}, {"bounds": (-1e4, 1e4)}], ids=str)
def test_everyday_curves_from_all_ones(curve, t, truth, settings):
    assert recovers(curve, t, truth, **settings)


NO_MINIMUM = {  # each cost falls for ever, or stays level, as some parameter goes to infinity
    "an asymptote": (lambda x: exp(-x) + 1, [0]),
    "an asymptote at zero": (lambda x: exp(-x), [0]),
    "a line fitted by an exponential": (lambda p: decay(T, *p) - (3 - T), [1, 1, 1]),
    "a step fitted by a logistic": (lambda p: 1 / (1 + exp(-p[0] * (T - p[1]))) - 1.1 * (T > 2) + 0.05, [1, 1]),
    "a spike fitted by a decay": (lambda p: decay(T, *p) - np.r_[5, 0.99, np.ones(10)], [1, 1, 1]),
    "a constant": (lambda p: [1.0, 2.0], [1]),
}


@pytest.mark.parametrize("name", NO_MINIMUM)
def test_no_success_where_there_is_no_minimum(name):
    assert not least_squares(*NO_MINIMUM[name]).success


def test_a_crease_is_followed_to_its_lowest_point():
    fit = least_squares(lambda p: [1 + 10 * abs(p[0] - p[1]) + 0.1 * (p[0] - 5) ** 2], [1, 2])
    assert fit.success and fit.x == pytest.approx([5, 5], rel=1e-5)


def test_a_minimum_on_two_kinks_at_once():
    """As for one hinge: the point at each corner lies outside that corner."""

    def ramp(a, b, start, end):
        return a + b * np.clip(T, start, end)

    y = ramp(1, 2, T[3], T[8]) - 0.1 * (T[3] == T) + 0.1 * (T[8] == T)
    fit = least_squares(lambda p: ramp(*p) - y, [1, 1, 0.8, 3.2])
    best = scipy.optimize.minimize(lambda p: sum((ramp(*p) - y) ** 2), [1, 2, 1.1, 2.9], method="Nelder-Mead", tol=1e-9)
    assert best.x[2:] == pytest.approx(T[[3, 8]])
    assert fit.success and fit.x == pytest.approx(best.x, rel=1e-5)


@pytest.mark.parametrize("start", [[1, 1, 1], [0.1, 3, 4], [0, 2, 1]])
def test_a_bound_may_take_away_the_effect_of_other_parameters(start):
    """No falling curve fits rising data better than their mean does."""
    y = 3 + T + NOISE
    fit = least_squares(lambda p: decay(T, *p) - y, start, bounds=(0, np.inf))
    assert fit.success and decay(T, *fit.x) == pytest.approx(y.mean())
    assert np.isinf(fit.standard_errors).any()


def test_an_amplitude_leaves_its_bound_if_another_rate_would_serve():
    y = 2 * exp(-T / 10) - 9 * (T == 0)  # at the first rate, any amplitude above 0 raises the cost
    fit = least_squares(lambda p: p[0] * exp(-p[1] * T) - y, [0, 20], bounds=(0, np.inf))
    assert fit.success and fit.x == pytest.approx([y.mean(), 0])


@pytest.mark.parametrize("unit", [1e-13, 1e-9, 1e9, 1e13])
def test_a_start_that_is_wrong_by_many_decades_does_not_pass_for_redundancy(unit):
    def diffusion(t, surface, d, initial):
        return initial + (surface - initial) * erfc(t / np.sqrt(d * unit))

    assert recovers(diffusion, T, [5, 4 / unit, 1])
    assert recovers(lambda t, a, b, c: decay(t * unit, a, b, c), T, [4, 0.5 / unit, 2])


def test_no_success_when_a_fit_runs_off_under_a_robust_loss():
    fit = least_squares(
        lambda p: decay(-DAYS, *p) - decay(DAYS, -30, 0.08, 45), [1, 1, 1], loss="soft_l1", max_nfev=1600
    )
    assert not fit.success or fit.cost < 1e-20


def test_what_the_differences_learnt_on_a_plateau_is_not_used_after_the_escape():
    fit = least_squares(lambda p: p[0] * WIDE ** p[1] - 3e4 * WIDE**-1.3, [14468, -27.82])
    assert fit.success and fit.x == pytest.approx([3e4, -1.3])


def test_a_huge_slope_does_not_make_large_residuals_pass_for_rounding():
    def jacobian(p):
        return [[0.5 / np.sqrt(p[0] - 1 + 1e-100), 0], [0, 1]]

    fit = least_squares(lambda p: [np.sqrt(p[0] - 1) + 1, p[1] - 500], [9, 1], jacobian)
    assert not fit.success or fit.x == pytest.approx([1, 500])


def test_without_rescue_a_fit_that_runs_off_is_still_no_success():
    fit = least_squares(lambda p: decay(T, *p) - decay(T, -25, 0.7, 40), [1, 1, 1], rescue=False)
    assert fit.status is Status.STALLED and "running off" in fit.message


def test_a_model_that_is_redundant_everywhere_succeeds():
    fit = least_squares(lambda p: p[0] * exp(p[1] - p[2] * T) - exp(-T) - NOISE, [2, 1, 3])
    assert fit.success and np.isinf(fit.standard_errors).tolist() == [True, True, False]


def test_a_function_may_refuse_the_far_points_that_only_a_safeguard_visits():
    def residuals(p):
        if not (p > 0.01).all() or not (p < 100).all():
            raise RuntimeError("outside the table")
        return p[0] * p[1] * T - 2 * T - NOISE

    assert least_squares(residuals, [1, 1]).success
