import math

import numpy as np
import pytest
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st

from refimpl import check_derivative, least_squares
from refimpl.audit.nist import nonlinear_problems

T, X = np.array([0.5, 1.0, 2.0, 4.0]), np.array([3.1, 0.7, 1.9])


def decay(x):
    return x[0] * np.exp(-x[1] * T) + x[2] ** 2


def jacobian(x):
    return np.column_stack([np.exp(-x[1] * T), -x[0] * T * np.exp(-x[1] * T), 2 * x[2] + 0 * T])


J = jacobian(X)


@pytest.mark.parametrize("problem", nonlinear_problems()[::3], ids=lambda problem: problem.name)
def test_complex_steps_pass_and_one_entry_off_by_a_thousandth_does_not(problem):
    x = problem.starts[1]
    exact = np.array([problem.residuals(x + 1e-100j * axis).imag * 1e100 for axis in np.eye(len(x))]).T
    assert check_derivative(problem.residuals, exact, x)
    row = np.abs(exact[:, -1]).argmax()
    exact[row, -1] *= 1.001
    assert check_derivative(problem.residuals, exact, x).wrong.tolist() == [[row, len(x) - 1]]


@given(units=st.lists(st.floats(-12, 12), min_size=7, max_size=7))
def test_the_verdict_does_not_depend_on_the_units_of_variables_or_values(units):
    of_x, of_f = np.split(10 ** np.array(units), [3])
    right = of_f[:, None] * J / of_x
    wrong = right * (1 + 0.01 * np.eye(4, 3, -3))
    assert check_derivative(lambda x: of_f * decay(x / of_x), right, X * of_x)
    assert not check_derivative(lambda x: of_f * decay(x / of_x), wrong, X * of_x)


@pytest.mark.parametrize(
    ("fun", "derivative", "x"),
    [
        (scipy.optimize.rosen, scipy.optimize.rosen_der, [1, 1, 1]),  # at the minimum
        (scipy.optimize.rosen, scipy.optimize.rosen_der, [0, 0]),
        (math.log, lambda x: 1 / x, 1e-9),
        (lambda x: 1e12 + x @ x, lambda x: 2 * x, [1, 2]),
        (lambda x: np.sin(1e4 * x[0]), lambda x: 1e4 * np.cos(1e4 * x), [3]),
        (lambda x: decay(x).astype("f4"), jacobian, X),
        (lambda W: np.sum(W @ W), lambda W: W.sum(0)[:, None] + W.sum(1), [[1, 2], [3, 5]]),
    ],
)
def test_right_derivatives_pass(fun, derivative, x):
    assert check_derivative(fun, derivative, x)


@pytest.mark.parametrize(
    ("given", "slip"),
    [
        (-J, "The whole of it has the wrong sign"),
        (2 * J, "is 2 times"),
        (J * [1, -1, 1], "Column 1 has the wrong sign"),
        (J * [1, 1, 0.5], "Column 2 is 1/2 times"),
        (J * [1, 1 / X[0], 1], "Column 1 lacks the factor x[0]"),
        (J * [0, 1, 1], "Column 0 is left at zero"),
        (J * [[1], [1], [-1], [1]], "Row 2 has the wrong sign"),
        (J + [0.25, 0, 0], "Column 0 is off by the constant 0.25"),
        (J[:, [1, 0, 2]], "Column 0 belongs to variable 1"),
        (J.T, "transposed"),
        (J.ravel("F"), "order of columns"),
        (J * [1, 1, np.nan], "Column 2 is not finite"),
        (np.c_[J[:, 0], J[:, 1] / T, J[:, 2]], "Column 1 may lack a term, or a factor of the chain rule"),
    ],
)
def test_the_slip_is_named(given, slip):
    found = check_derivative(decay, given, X)
    assert not found and slip in repr(found) and slip in found._repr_html_()


def test_nothing_outside_the_bounds_is_evaluated():
    def cube(x, scale):
        assert x[0] >= 2
        return scale * x[0] ** 3

    assert check_derivative(cube, lambda x, scale: 3 * scale * x**2, [2], args=(5,), bounds=[(2, None)])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ((decay, J[1:], X), r"shape \(4, 3\)"),
        ((decay, lambda x: None, X), "return"),
        ((lambda x: np.nan, [1], [1]), "NaN"),
        ((np.sum, np.ones_like, np.ones(10_001)), "10,000 variables"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        check_derivative(*call)


@pytest.mark.parametrize("power", range(2, 11))
def test_a_high_power_at_its_root_is_not_taken_for_a_slope(power):
    """A difference of x⁵ at 0 is all truncation error, which the lower powers in its column give no sign of."""

    def fun(x):
        return np.array([x[0], x.sum() ** 2, x.sum() ** power])

    def jacobian(x):
        return np.array([[1, 0], [2 * x.sum()] * 2, [power * x.sum() ** (power - 1)] * 2])

    assert check_derivative(fun, jacobian, [0, 0])
    assert least_squares(fun, [3, 2], jacobian).success
