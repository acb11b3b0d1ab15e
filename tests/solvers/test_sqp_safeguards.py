"""Each safeguard, on a kind of problem that goes wrong when it is switched off. Answers come from algebra."""

import numpy as np
import pytest
from scipy.optimize import rosen, rosen_der

from refimpl import Status, minimize
from refimpl.algorithms import sqp
from refimpl.solvers import optimality, sqp_safeguards
from refimpl.solvers.program import UserProgram

OUTCOME = sqp_safeguards._outcome


def without_newton(*args):
    outcome = OUTCOME(*args)
    return Status.STALLED if getattr(outcome, "is_newton", False) else outcome


def noisy(x):
    return rosen(x) + 0.1 * np.random.default_rng(x.view("u8")).normal()


def valley(x, steepness):
    return steepness * (x[1] - x[0] ** 2) ** 2 + (1 - x[0]) ** 2


def boxes_on_a_sphere():
    """Hock and Schittkowski's problem 56: off the constraints, the cubic objective outruns any penalty.

    Rounding decides how many steps one run takes, so there are many, from starts that differ in their last digits.
    """
    rows = lambda x: np.r_[x[:3], x[:3] @ [1, 2, 2]] - [4.2, 4.2, 4.2, 7.2] * np.sin(x[3:]) ** 2  # noqa: E731
    a, b = np.arcsin(4.2**-0.5), np.arcsin((5 / 7.2) ** 0.5)
    starts = [[1 + k * 1e-13, 1, 1, a, a, a, b] for k in range(20)]
    return [minimize(lambda x: -x[:3].prod(), x0, constraints={"type": "eq", "fun": rows}) for x0 in starts]


def are_quickly_the_largest_box(results):
    right = all(result.success and result.fun == pytest.approx(-3.456) for result in results)
    return right and np.mean([result.nit for result in results]) < 30


def at(x, atol=1e-6):
    return lambda result: result.success and np.allclose(result.x, x, rtol=0, atol=atol)


def ends(status):
    return lambda result: result.status is status


SAFEGUARDS = {
    "confirmed test, on a large constant": (
        (sqp_safeguards, "is_confirmed", lambda program, tol, qp: sqp.kkt_holds(qp)),
        lambda: minimize(lambda x: 1e9 + rosen(x), [-1.2, 1], jac=rosen_der),
        at([1, 1], 1e-5),
    ),
    "level floor, in a valley that forward differences tilt": (
        (optimality, "is_level", lambda *args: True),
        lambda: [minimize(valley, [-1.2, 1], args=(steepness,)) for steepness in (1e3, 1e4, 1e5, 1e6)],
        lambda results: all(map(at([1, 1], 1e-5), results)),
    ),
    "noise, on a simulation": (
        (optimality, "RESOLVED", np.inf),
        lambda: [minimize(noisy, [-1.2, x1]) for x1 in range(1, 7)],
        lambda results: all(map(ends(Status.STALLED), results)),
    ),
    "central differences, in single precision": (
        (UserProgram, "refine", lambda self, x: setattr(self, "coarse", False)),
        lambda: minimize(lambda x: 1 + ((x.astype("f4") - np.float32(np.pi)) ** 2).sum(), [1, 1]),
        at(np.pi, 1e-3),
    ),
    "central differences in good time, where slack variables hide in the error": (
        (UserProgram, "is_too_coarse_for", lambda *args: False),
        boxes_on_a_sphere,
        are_quickly_the_largest_box,
    ),
    "restoration, from where every slope is 0": (
        (sqp_safeguards, "restore", lambda program, start, x_scale: (start, Status.STALLED)),
        lambda: minimize(
            lambda x: x @ x, [0, 0], bounds=[(0, 5)], constraints={"type": "eq", "fun": lambda x: x.prod() - 1}
        ),
        at([1, 1]),
    ),
    "Newton restart, after a steep start": (
        (sqp_safeguards, "_outcome", without_newton),
        lambda: minimize(lambda x: (np.exp(x) - x).sum(), [50, -30], jac=lambda x: np.exp(x) - 1),
        at([0, 0]),
    ),
    "saddle escape, from a plane of symmetry": (
        (sqp_safeguards, "lower_point", lambda *args: None),
        lambda: minimize(
            lambda x: x[0] ** 2 + (x[1] ** 2 - 1) ** 2, [1, 0], jac=lambda x: [2 * x[0], 4 * x[1] * (x[1] ** 2 - 1)]
        ),
        at([0, 1]),
    ),
    "horizon, on a slope": (
        (sqp_safeguards, "_has_run_off", lambda *args: False),
        lambda: minimize(lambda x: -x.sum(), [1, 2]),
        ends(Status.UNBOUNDED),
    ),
    "limit on the violation, where the merit has no minimum": (
        (sqp, "_strays", lambda *args: False),
        boxes_on_a_sphere,
        are_quickly_the_largest_box,
    ),
}


@pytest.mark.parametrize("name", SAFEGUARDS)
def test_it_is_needed(name, monkeypatch):
    switch_off, solve, is_right = SAFEGUARDS[name]
    assert is_right(solve())
    monkeypatch.setattr(*switch_off)
    assert not is_right(solve())


@pytest.mark.parametrize("start", [np.zeros(100), np.random.default_rng(0).normal(size=100), np.linspace(-3, 5, 100)])
def test_a_round_bowl_is_cheap_without_a_gradient(start):
    result = minimize(lambda x: ((x - 1) ** 2).sum(), start)
    assert at(1)(result) and result.nfev <= 2000


def test_a_start_where_f_is_level_keeps_to_forward_differences():
    """There the gradient is all truncation error, so the first B is tiny and the first step is cut very short."""
    A = np.random.default_rng(0).normal(size=(4, 6))
    rows = {"type": "eq", "fun": lambda x: A @ x + 0.1 * x[:4] ** 2 - 1}
    result = minimize(lambda x: x @ x, np.zeros(6), constraints=rows)
    assert result.success and result.nfev <= 2 * 7 * (result.nit + 1)  # central ones take 25 an iteration


def test_inexact_slopes_do_not_make_it_crawl():
    result = minimize(lambda x: ((x - np.arange(40)) ** 2).sum(), np.random.default_rng(0).normal(size=40))
    assert at(np.arange(40))(result) and result.nit < 30


@pytest.mark.parametrize("constant", [0, 1])
def test_a_flat_minimum_at_zero(constant):
    assert at(0, 1e-3)(minimize(lambda x: constant + (x**4).sum(), [1, 2, -3]))


@pytest.mark.parametrize("start", [np.zeros(100), np.linspace(-3, 5, 100)])
@pytest.mark.parametrize("constant", [0, 1])
def test_a_bowl_whose_answer_is_zero_is_cheap_too(start, constant):
    result = minimize(lambda x: constant + x @ x, start)
    assert at(0)(result) and result.nfev <= 2000


@pytest.mark.parametrize("size", [1e4, 1e5, 1e6, 1e7, 1e8])
def test_a_small_answer_is_not_taken_for_zero(size):
    """Brown's badly scaled function, whose second variable ends near the step of the forward differences."""
    result = minimize(lambda x: (x[0] - size) ** 2 + (x[1] - 2 / size) ** 2 + (x[0] * x[1] - 2) ** 2, [1, 1])
    assert result.success and np.allclose(result.x, [size, 2 / size], rtol=1e-5, atol=0)


def test_a_shelf_far_along_an_asymptote_is_no_minimum():
    """Meyer's thermistor law, with simulated data: the least sum of squares is 0, and a constant fits on the shelf."""
    t = np.arange(50, 130, 5)
    y = 0.0056 * np.exp(6181 / (t + 345))

    def squares(p):
        e = np.exp(p[1] / (t + p[2]))
        r = p[0] * e - y
        return r @ r, 2 * np.array([e, p[0] * e / (t + p[2]), -p[0] * e * p[1] / (t + p[2]) ** 2]) @ r

    result = minimize(squares, [1e4, 2e4, 2e7], jac=True, options={"maxiter": 100})
    assert not result.success or result.fun < 1e-6


@pytest.mark.parametrize("seed", range(8))
def test_a_far_start_leaves_no_trace_in_a_least_value_of_zero(seed):
    rng = np.random.default_rng(seed)
    R, start = rng.normal(size=(4, 4)), 10 ** rng.uniform(0, 10, 4)
    result = minimize(lambda x: np.sum((R @ (x - 1)) ** 2), start, jac=lambda x: 2 * R @ (x - 1) @ R)
    assert at(1, 1e-9)(result)


@pytest.mark.parametrize("seed", range(8))
def test_noise_that_was_measured_high_up_does_not_spoil_the_verdict(seed):
    rng = np.random.default_rng(seed)
    unit, best = 10 ** rng.uniform(0, 12, 4), rng.normal(size=4)
    result = minimize(lambda x: np.sum((unit * x - best) ** 2), np.ones(4), jac=lambda x: 2 * unit * (unit * x - best))
    assert result.success and result.fun < 1e-12


def test_a_saddle_that_two_pairs_of_twins_must_leave_together():
    """With x0 + x1 = 2 and x2 + x3 = 3, f = -x0 x2 - x1 x3 is -3 where the twins are equal, and -6 at a corner."""
    sums = {"type": "eq", "fun": lambda x: [x[0] + x[1] - 2, x[2] + x[3] - 3]}
    result = minimize(lambda x: -x[0] * x[2] - x[1] * x[3], [0.5, 0.5, 3, 3], bounds=[(0, 9)], constraints=sums)
    assert result.success and result.fun == pytest.approx(-6)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("exact", [True, False])
def test_the_floor_of_a_very_steep_valley_is_no_minimum_of_zero(seed, exact):
    """Beside 1e14 z², a floor at f = 1 looks like 0. The constraint, which never binds, is differenced."""
    rng = np.random.default_rng(seed)
    R, weights = np.linalg.qr(rng.normal(size=(4, 4)))[0], np.array([1e14, 1e13, 1, 1])
    fun, jac = lambda x: weights @ (R @ (x - 1)) ** 2, lambda x: 2 * weights * (R @ (x - 1)) @ R
    far = {"type": "ineq", "fun": lambda x: 100 - x.sum()}
    result = minimize(fun, 2 * rng.normal(size=4), jac=jac if exact else None, constraints=far)
    assert not result.success or result.fun < 1e-5  # f rounds by 1e-6 within 1e-5 of the floor
