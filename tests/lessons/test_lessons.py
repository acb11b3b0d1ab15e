"""The lessons' figures and pages, on the worked examples and on users' problems."""

import math
import re
import shutil
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.legend import Legend

import refimpl
from refimpl.lessons.problems import LESSONS

AGE, STRENGTH = np.array([3, 7, 28, 90.0]), np.array([21, 32.5, 43.1, 48.2])
TABLE = np.random.default_rng(0).random((30, 4))
HOSTILE = "<script>alert(1)</script>"


@pytest.fixture(scope="module", autouse=True)
def few_stops():
    """For speed, a slider draws only its first three steps and its last."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("refimpl.lessons.lesson.SHOWN_STEPS", 4)
        yield


@pytest.fixture(scope="module", params=LESSONS)
def lesson(request, folder):
    found = refimpl.explain(request.param)
    found.save(folder)
    return found


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("lessons")


def test_every_axis_is_labelled_and_nothing_is_printed_over(lesson):
    figure = lesson.figure
    renderer = FigureCanvasAgg(figure).get_renderer()
    panels = [axes for axes in figure.axes if axes.get_title()]
    assert all(axes.get_xlabel() for axes in panels)
    assert all(axes.get_ylabel() or not all(map(is_number, axes.get_yticklabels())) or not axes.get_yticklabels()
               for axes in panels)  # fmt: skip
    parts = [part for a in panels for part in (a.patch, a.title, a.xaxis.label, a.yaxis.label, a.get_legend()) if part]
    boxes = [box for part in parts if (box := part.get_window_extent(renderer)).width and box.height]
    assert all(figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max) for box in boxes)
    assert not [(a, b) for a, b in combinations(boxes, 2) if a.overlaps(b)]


def is_number(label):
    return not re.search("[a-df-z]", label.get_text())


def test_no_two_lines_of_a_legend_differ_by_colour_alone(lesson):
    for legend in filter(None, (axes.get_legend() for axes in lesson.figure.axes)):
        lines = [line for line in legend.legend_handles if hasattr(line, "get_marker")]
        looks = [repr((line.get_marker(), line.get_linestyle(), line._unscaled_dash_pattern)) for line in lines]
        assert len(set(looks)) == len(looks)


def test_the_page_needs_no_other_file(lesson, folder):
    page = (folder / f"{lesson.name}.html").read_text(encoding="utf-8")
    assert set(re.findall(r'(?:src|href)="(.{15})', page)) == {"data:image/png;"} and "url(" not in page
    assert page.count('class="layer"') == page.count('class="step"') == 4


def test_the_slider_in_a_browser(tmp_path):
    """Two lessons on one page, as in a notebook: each slider moves its own picture and numbers."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on the PATH")
    lessons = refimpl.explain("sqp"), refimpl.explain("backprop")
    notebook = tmp_path / "notebook.html"
    notebook.write_text('<meta charset="utf-8">' + "".join(each._repr_html_() for each in lessons), encoding="utf-8")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        page, errors = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("pageerror", errors.append)
        page.goto(notebook.as_uri())
        slider, other = page.locator(".refimpl-slider").all()
        control, numbers, picture = (
            slider.get_by_role("slider"),
            slider.locator(".step:visible"),
            slider.locator(".picture"),
        )
        before = picture.screenshot()
        assert "(2.5, -1.5)" in numbers.inner_text()
        page.keyboard.press("Tab")
        page.keyboard.press("Tab")
        page.keyboard.press("ArrowRight")
        assert "(-0.4375, 0.4375)" in numbers.inner_text() and picture.screenshot() != before
        assert control.get_attribute("aria-valuetext") == "The quadratic program at iteration 1"
        assert slider.locator(".layer:visible img").bounding_box() == picture.locator("> img").bounding_box()
        page.keyboard.press("End")
        slider.get_by_role("button", name="Next").click()
        assert "KKT conditions hold" in numbers.inner_text()
        control.press("Home")
        slider.get_by_role("button", name="Next").click()
        assert slider.locator("output").inner_text().endswith("iteration 1")
        assert other.locator("output").inner_text() == "The sample" and not errors


def titles(lesson):
    return [axes.get_title()[4:] for axes in lesson.figure.axes if axes.get_title()]


OWN_PROBLEMS = {
    "lm with three variables": ("lm", [lambda p: p[0] * np.exp(-((p[1] / AGE) ** p[2])) - STRENGTH, [30, 1, 1]], {}),
    "sqp with four": ("sqp", [np.sum, [1, 2, 3, 4]], {"constraints": {"type": "eq", "fun": lambda x: x @ x - 4}}),
    "ga with three and NaN": ("ga", [lambda x: np.sqrt(x).sum(), [(-1, 9)] * 3], {"generations": 2, "population": 9}),
    "anfis with one": ("anfis", [TABLE[:, :1], TABLE[:, 1]], {"max_epochs": 2, "shape": "tri"}),
    "backprop that diverges": ("backprop", [TABLE[:, :2], TABLE[:, 2:]], {"hidden": (7, 2), "rate": 1e30}),
}


@pytest.mark.parametrize(("name", "problem", "settings"), OWN_PROBLEMS.values(), ids=OWN_PROBLEMS)
@pytest.mark.filterwarnings("error")
def test_a_problem_without_a_plane_gets_the_pictures_that_make_sense(name, problem, settings):
    lesson = refimpl.explain(name, *problem, **settings)
    assert lesson._repr_html_().count('class="step"') == min(lesson.numbers.stops, 4)
    assert len(titles(lesson)) >= 4 and not any("contours" in title or "Maratos" in title for title in titles(lesson))


def test_a_function_that_raises_off_the_path_leaves_a_gap_in_the_contours():
    plane = refimpl.explain("lm", lambda p: [math.log(p[0]) - 2, p[1] - 1], [0.1, 0]).numbers.plane
    assert (np.isnan(plane.values[..., 0]) == (plane.x1 <= 0)).all() and plane.x1[0] < 0


@pytest.mark.parametrize(("name", "bounds"), [("lm", ([0, 0], [2, 2])), ("sqp", [(0, 2), (0, 2)])])
def test_no_picture_calls_the_function_outside_its_bounds(name, bounds):
    seen = []

    def fun(x):
        seen.append(x)
        return x - [3, 1] if name == "lm" else np.sum((x - [3, 1]) ** 2)

    refimpl.explain(name, fun, [0, 0], bounds=bounds)
    assert len(seen) > 1000 and np.min(seen) == 0 and np.max(seen) == 2


def test_headers_stay_text():
    frame = pd.DataFrame(TABLE[:, :3], columns=[HOSTILE, "$x^$", "_c"])
    lesson = refimpl.explain("ridge", frame, pd.Series(TABLE[:, 3], name=HOSTILE))
    page = lesson._repr_html_()
    assert HOSTILE not in page and "&lt;script&gt;alert(1)" in page
    legends = [[text.get_text().strip() for text in each.get_texts()] for each in lesson.figure.findobj(Legend)]
    assert ["$x^$", "_c"] in [labels[1:] for labels in legends]


def test_columns_of_one_name_are_all_drawn():
    assert refimpl.explain("ridge", TABLE[:, :2], TABLE[:, 3], names=["a", "a"]).numbers.data.names == ["a", "a (2)"]


def test_the_text_does_not_describe_an_example_that_was_changed():
    assert "25 basins" not in str(refimpl.explain("ga", bounds=[(-9, 9)] * 2, generations=1))


def test_a_long_run_keeps_its_last_step_on_the_slider_and_all_rows_in_its_tables():
    lesson = refimpl.explain("anfis", max_epochs=80)
    assert re.findall(r'data-label="Epoch (\d+)"', lesson._repr_html_()) == ["1", "2", "3", "80"]
    assert len(lesson.tables[-1].rows) == 80 and "(30 more)" in str(lesson)


@pytest.mark.parametrize(
    ("name", "problem", "settings", "cause"),
    [
        ("newton", [], {}, "unknown lesson 'newton'; choose from backprop, lm"),
        ("lm", [np.sin], {}, "takes fun, x0.*missing a required argument: 'x0'"),
        ("lm", [np.log, [-1, 1]], {}, "residuals or their derivatives are NaN"),
        ("lm", [], {"names": ["a"]}, "names has 1 entries, but there are 2"),
        ("sqp", [], {"hessian": -np.eye(2)}, "positive definite"),
        ("sqp", [lambda x: np.nan, [1, 1]], {}, "NaN or infinite"),
        ("ga", [lambda x: np.nan, [(0, 1)]], {}, "NaN or infinite"),
        ("pca", [np.ones((5, 3))], {}, "constant"),
        ("pca", [np.ones((5, 101))], {}, "from 2 to 100 columns"),
        ("ridge", [TABLE, TABLE], {}, "one target"),
        ("anfis", [], {"row": 81}, "row must be from 0 to 80"),
        ("backprop", [TABLE, TABLE[:, 0]], {"weights": [[[1, 2]]]}, "the data have 4 inputs"),
        ("backprop", [], {"hidden": 5}, "hidden has no effect"),
        ("validation", [TABLE, TABLE[:, 0], np.arange(30) % 6], {}, "6 mixes are too few"),
        ("validation", [], {"model": "network"}, "must be an estimator"),
    ],
)
def test_bad_input_names_its_cause(name, problem, settings, cause):
    with pytest.raises(ValueError, match=cause):
        refimpl.explain(name, *problem, **settings)
