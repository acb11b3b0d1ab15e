"""The backpropagation and ANFIS lessons with a student's own function, and what their pictures claim."""

import numpy as np
from numpy.testing import assert_allclose

import refimpl
from refimpl.reporting.style import drawing


def test_backpropagation_learns_the_function_that_a_line_cannot():
    learning = refimpl.explain("backprop").numbers.learning
    x = np.linspace(-2, 2, 50)
    line = np.polyval(np.polyfit(x, np.sin(2 * x), 1), x)
    assert np.std(learning.outputs(-1, x[:, None]) - np.sin(2 * x)) < np.std(line - np.sin(2 * x)) / 5


def test_a_students_activation_runs_through_the_lesson():
    lesson = refimpl.explain("backprop", activation=lambda z: np.logaddexp(0, z))
    assert_allclose(lesson.numbers.cache.outputs[0].ravel(), np.log1p(np.exp([0.5, -1])))
    assert lesson.numbers.errors["central"].min() < 1e-8
    assert "a_1 = f(Z_1)" in repr(lesson) and len(lesson.figure.axes) == 6


def test_the_diagram_shows_a_students_membership_function_layer_by_layer():
    def cauchy(x, a, c):
        return 1 / (1 + ((x - c) / a) ** 2)

    lesson, near, far = refimpl.explain("anfis", shape=cauchy), 1 / (1 + 0.5**2), 1 / (1 + 1.5**2)
    assert "μ = cauchy(x, premises)" in repr(lesson)
    with drawing() as (_, axes):
        lesson.numbers.five_layers(axes)
    values, w = [float(text.get_text().split("\n")[1]) for text in axes.texts], np.outer([near, far], [near, far])
    assert_allclose(values[:14], [0.4, 15, near, far, near, far, *w.flat, *(w / w.sum()).flat], atol=5e-4)
    assert_allclose(sum(values[14:18]), values[18], atol=0.15)
