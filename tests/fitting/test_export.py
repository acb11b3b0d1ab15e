"""Each export is run by its own language's tools and compared with `predict`, mostly on simulated tables."""

import re
import runpy
import warnings
import zipfile
from dataclasses import fields, is_dataclass, replace
from io import BytesIO

import numpy as np
import pytest

import refimpl
from refimpl.algorithms.backpropagation import Architecture
from refimpl.data import example_path
from refimpl.fitting.dataset import prepare
from refimpl.fitting.export import cells as export_cells
from refimpl.fitting.export import pieces
from refimpl.fitting.export.matlab import TAKEN
from refimpl.fitting.export.write import LIMITS
from refimpl.fitting.learners import LEARNERS, make_learner
from refimpl.fitting.model_file import KINDS
from refimpl.fitting.trial import fit_learner
from refimpl.models.committee import RadialBasis, Sum
from refimpl.models.kernel import KernelSum
from refimpl.models.maps import Linear
from refimpl.models.network import FeedForward
from refimpl.models.sugeno import Sugeno
from refimpl.models.sugeno_grid import FactorisedSugeno, grid_rules
from refimpl.numerics.activations import ACTIVATIONS
from refimpl.numerics.membership import SHAPES, Memberships
from tests.evaluation.simulated import laboratory
from tests.fitting import exported

NO_FORMULAS = ["predictor", "variable", "interval", "domain", "widening", "source-terms", "laboratory", "local-tests"]
NAMES = ["=cmd()", "*/ x ??/", "a\"b'c\\", "100% $x^$ &_{#}~", "Größe 水泥 α", "end", "w/c", "w c", "<r>&</r>", "%{"]
CATEGORIES = ["=1+1", "*", 'it\'s "??/" \\', "Äsche 水", "%s \x01$^", "", "[1] <r>"]


def fitted(table, target, model, **options):
    return refimpl.fit(table, target, models=model, folds=2, repeats=1, **options).predictor


def refitted(base, table, estimator):
    """Another estimator on the same columns, without the cost of comparing it."""
    data = prepare(refimpl.read_table(table), [v.name for v in base.targets], [v.name for v in base.inputs], None)
    return replace(base, model=fit_learner(estimator, data, np.arange(len(data.X))).stages[1])


def rows_for(model):
    """Six rows: near the data, ever farther out, with gaps, and with categories in other spellings."""
    rng, rows = np.random.default_rng(0), []
    for n, reach in enumerate([0.05, 0, 0.3, 3, 300, 0.05]):
        rows.append(row := [])
        for v, x in zip(model.inputs, model.tested_inputs[7 * n], strict=True):
            x = float(np.nan_to_num(x, nan=v.low) + reach * (v.high - v.low) * rng.normal())
            label = v.categories and v.categories[-n % len(v.categories)]
            row.append(f" {label.title()} " if v.categories else None if v.gaps and n % 2 else x)
    return rows


def predicted(model, rows):
    columns = zip(model.inputs, zip(*rows, strict=True), strict=True)
    with warnings.catch_warnings(action="ignore"):
        result = refimpl.predict(model, {v.name: list(cells) for v, cells in columns})
    return np.column_stack([result[f"{v.name}_predicted"] for v in model.targets])


def by_hand(rng):
    """Pieces of two features with the shapes and activations that `fit` does not choose by itself."""
    for shape in SHAPES:
        memberships = Memberships.around(shape, (2, 3), np.array([-1.0, 1, -1, 0, 1]), np.full(5, 0.6))
        yield shape, Sugeno(memberships, np.vstack([grid_rules((2, 3)), [0, 2]]), rng.normal(size=(1, 7, 3)))
    steps = Memberships("trap", (2, 0), np.array([[-9.0, -9, 0, 0], [0, 0, 1, 9]]))
    yield "edges", Sugeno(steps, grid_rules((2, 0)), rng.normal(size=(1, 2, 1)))
    for order in (0, 1):
        bells = Memberships.around("gbell", (2, 1), np.array([-1.0, 1, 0]), np.ones(3))
        yield (
            f"factorised{order}",
            FactorisedSugeno(bells, rng.normal(size=(9, 2)), rng.normal(size=(9, 1)), order, 0.1),
        )
    net = Architecture((2, 3, 1, 4, 2, 1), ("tanh", "linear", "logistic", "relu", "tanh"))
    yield "layers", FeedForward.of(net, np.abs(rng.normal(size=net.n_weights)))
    lone = RadialBasis(np.ones((1, 2)), np.ones(2), np.ones(2), np.ones(1))
    yield "one_centre", Sum((lone, Linear(np.ones((1, 2)), np.ones(1))))


@pytest.fixture(scope="module")
def cases():
    rng, table = np.random.default_rng(0), laboratory(16)
    table["water"][:6] = np.nan
    table["shrinkage"] = -table["strength"] / 50 - table["sand"] / 900
    base = fitted(table, ["strength", "shrinkage"], "ridge")
    models = {f"by_{name.replace('-', '_')}": refitted(base, table, make_learner(name)) for name in LEARNERS}
    models["clusters"] = refitted(base, table, refimpl.Anfis(partition="subtractive", max_rules=4, max_epochs=2))

    path = example_path("concrete")
    models["concrete"] = refitted(fitted(path, "strength", "mean"), path, make_learner("committee"))

    x = rng.normal(size=60)
    table = {"x": x, "y": np.sin(3 * x) + np.sign(x)}
    base = fitted(table, "y", "quadratic")
    models |= {f"one_{name}": refitted(base, table, make_learner(name)) for name in ("quadratic", "anfis", "committee")}

    table = {"time": 1e9 + rng.normal(size=60), "strain": 1e-9 * x}
    models["offset"] = fitted(table | {"y": (table["time"] - 1e9) ** 2 + x}, "y", "quadratic")

    base = fitted({"a": x, "b": rng.normal(size=60), "y": x + rng.normal(size=60)}, "y", "mean")
    models |= {f"with_{name}": replace(base, model=piece) for name, piece in by_hand(rng)}

    table = {name: rng.normal(size=70) for name in NAMES} | {"kind\\": np.resize(CATEGORIES, 70).astype(object)}
    table["int"] = sum(table[name] for name in NAMES) + np.resize(range(7), 70)
    awkward = fitted(table, "int", "ridge", inputs=[*NAMES, "kind\\"])
    broken = replace(awkward.inputs[5], name="line\nbreak", unit="\\\r\n*/")
    models["awkward"] = replace(awkward, inputs=(*awkward.inputs[:5], broken, *awkward.inputs[6:]))
    return {name: (model, rows_for(model)) for name, model in models.items()}


def assert_agree(results, cases):
    """To 1e-10, or to that share of a prediction that is larger than any strength."""
    for name, (model, rows) in cases.items():
        expected = predicted(model, rows)
        assert np.isfinite(expected[:5]).all()
        np.testing.assert_allclose(results[name], expected, rtol=1e-12, atol=1e-10, err_msg=name)


def kinds_in(piece):
    parts = [getattr(piece, f.name) for f in fields(piece)] if is_dataclass(piece) else piece
    return {type(piece)}.union(*(kinds_in(part) for part in parts if is_dataclass(part) or isinstance(part, tuple)))


def test_every_kind_in_the_model_file_has_a_formula_and_is_tried(cases):
    kinds = {kind for name, kind in KINDS.items() if name not in NO_FORMULAS}
    assert kinds - {Memberships} == set(pieces.FORMULAS)
    assert set(SHAPES) == set(pieces.SHAPES) and set(ACTIVATIONS) == set(pieces.ACTIVATIONS)
    assert kinds <= set().union(*(kinds_in(model) for model, _ in cases.values()))
    assert KernelSum in kinds_in(cases["concrete"][0])


@pytest.mark.parametrize("runner", [exported.in_python, exported.in_c, exported.in_octave])
def test_code_agrees_with_predict(runner, cases, tmp_path):
    model, rows = cases["by_mean"]
    cases = cases | {"missing": (model, [*rows[:5], [None, *rows[5][1:]]])}  # no prediction, though it is not used
    model, rows = cases["by_quadratic"]
    huge = {"huge": (model, [[x, x, *rows[0][2:]] for x in (1e160, -1e160)])}  # inf - inf, then max(NaN, 0), gave 0
    assert np.isnan(runner(huge, tmp_path)["huge"]).all()
    model, rows = cases["by_ridge"]
    unseen = [*rows[0][:3], "hemp", rows[0][4]]
    if runner is exported.in_c:
        assert np.isnan(runner({"unseen": (model, [unseen])}, tmp_path)["unseen"]).all()
    else:
        cases["unseen"] = model, [*rows, unseen]
        model, rows = cases["awkward"]
        cases["accented"] = model, [*rows, [*rows[0][:-1], "äSCHE水"]]
    with warnings.catch_warnings(action="ignore"):
        assert_agree(runner(cases, tmp_path), cases)


def test_recalculated_workbooks_agree_with_predict(cases, tmp_path):
    model, rows = cases["by_ridge"]
    flagged = {"outside": [1e4, None, rows[0][2], "hemp", 28.0], "missing": ["many", 180.0, 700.0, "STEEL", 28.0]}
    cases = cases | {"outside": (model, [flagged["outside"], *rows[1:]])}
    awkward, typed = cases["awkward"]
    cases["awkward"] = awkward, [[*typed[0][:-1], "äSCHE水"], *typed[1:]]
    for name, (each, typed) in cases.items():
        exported.type_in(each, typed, tmp_path / f"{name}.xlsx")
    exported.type_in(model, [flagged["missing"]], tmp_path / "missing.xlsx")
    for name in ("by_committee", "awkward"):
        refimpl.export(cases[name][0], "xlsx", tmp_path / f"stored_{name}.xlsx", exact=True)
        exported.retype(tmp_path / f"stored_{name}.xlsx", tmp_path / f"blank_{name}.xlsx", {})
    books = exported.recalculate(tmp_path, [*cases, "missing", "blank_by_committee", "blank_awkward"])
    assert_agree({name: exported.shown(each, books[name]) for name, (each, _) in cases.items()}, cases)

    flags = [row[5] for row in books["outside"]["Predict"][4:9]]
    assert flags == ["outside the tested range", "taken as a gap", "", "not a tested category", ""]
    assert books["outside"]["Predict"][14][0].startswith("A CHECK ROW FAILS")  # their inputs were typed over
    front = books["missing"]["Predict"]
    assert (front[4][5], front[11][1:4]) == ("needs a number", ["no prediction", "", ""])
    assert front[14][0] == "The workbook reproduces its check rows."
    low, high = model.bounds(predicted(model, rows[:1]))
    assert np.array([row[2:4] for row in books["by_ridge"]["Predict"][11:13]]) == pytest.approx(
        np.vstack([low, high]).T
    )

    for name in ("by_committee", "awkward"):  # what a viewer shows without calculating
        for title, sheet in exported.sheets(tmp_path / f"stored_{name}.xlsx").items():
            for stored, worked in zip(sheet, books[f"blank_{name}"][title], strict=True):
                assert stored == [x if isinstance(x, str) else pytest.approx(x, rel=1e-12) for x in worked], title
    assert [row[0].strip() for row in books["blank_awkward"]["Predict"][4:15]] == [
        v.name.replace("\n", " ") for v in cases["awkward"][0].inputs
    ]


def test_workbooks_hold_only_old_functions_and_no_text_of_the_user_in_a_formula(cases):
    known = "ABS ASINH CHAR COUNTIF EXACT EXP IF INDEX ISERROR ISNUMBER LN LOWER MAX MIN NA OR ROW SINH SQRT SUBSTITUTE"
    for name in ("awkward", "one_committee", "with_trap", "with_gbell", "by_ridge"):
        with zipfile.ZipFile(BytesIO(refimpl.export(cases[name][0], "xlsx", exact=True))) as book:
            formulas = " ".join(re.findall("<f>(.*?)</f>", "".join(book.read(p).decode() for p in book.namelist())))
        assert set(re.findall(r"([\w.]+)\(", formulas)) <= {*known.split(), "SUM", "SUMPRODUCT", "SUMSQ", "TANH"}


def test_latex_compiles_and_shows_names_as_text(cases, tmp_path):
    names = [
        "awkward",
        "by_quadratic",
        "by_network",
        "by_mean",
        "with_layers",
        "with_trap",
        "clusters",
        "one_committee",
    ]
    documents = [
        refimpl.export(cases[name][0], "latex", exact=True).removesuffix("\\end{document}\n") for name in names
    ]
    letters = "".join(map(chr, range(1, 0x400))).replace("", " ")
    model = cases["offset"][0]
    documents.append(refimpl.export(replace(model, learner=letters), "latex", exact=True))
    bodies = (document.partition("\\begin{document}")[2] for document in documents[1:])
    (tmp_path / "all.tex").write_text("".join([documents[0], *bodies]), encoding="utf-8")
    assert r"100\% \$x\textasciicircum{}\$ \&\_\{\#\}\textasciitilde{}" in documents[0]
    log = exported.run(tmp_path, "pdflatex", "-halt-on-error", "-no-shell-escape", "-draftmode", "all.tex")
    assert "Overfull" not in log


def test_scaling_is_folded_into_the_coefficients():
    a, b = np.random.default_rng(0).uniform(1, 9, (2, 40))
    model = fitted({"a": a, "b": b, "y": 7 - 3 * a + 2 * b + 0.5 * a**2 - 4 * a * b + 1.5 * b**2}, "y", "quadratic")
    assert r"y = 7 - 3 \, x_{1} + 2 \, x_{2} + 0.5 \, {x_{1}}^2 - 4 \, (x_{1} \, x_{2}) + 1.5 \, {x_{2}}^2$" in (
        refimpl.export(model, "latex", exact=True)
    )


def test_exported_python_explains_bad_rows(cases, tmp_path):
    refimpl.export(cases["by_ridge"][0], out=tmp_path / "model.py")
    predict = runpy.run_path(str(tmp_path / "model.py"))["predict"]
    assert predict(["300", "", 700, "ＳＴＥＥＬ", 28]) == predict(
        np.array([300, np.nan, 700, "steel", 28], dtype=object)
    )
    with pytest.warns(UserWarning, match="'hemp' is none of the tested categories of 'fibre'"):
        predict([300, 180, 700, "hemp", 28])
    with pytest.raises(ValueError, match="has 5 values"):
        predict([300, 180])
    with pytest.raises(ValueError, match="'cement' needs a number"):
        predict([np.inf, 180, 700, "steel", 28])


@pytest.mark.parametrize("name", ["my-model", "2mix", "größe", "end", "tanh", "m" * 64])
def test_a_name_that_matlab_cannot_call_is_refused(name, cases, tmp_path):
    with pytest.raises(ValueError, match="by its file's name"):
        refimpl.export(cases["by_mean"][0], "matlab", tmp_path / f"{name}.m")
    assert not list(tmp_path.iterdir())


def test_no_file_can_hide_a_function_that_the_matlab_code_calls(cases):
    for model, _ in cases.values():
        code = re.sub(r"(?m)(?<!\.)'[^'\n]*'|%.*$", "", refimpl.export(model, "matlab", exact=True))
        assert set(re.findall(r"(\w+)\(", code)) - set(re.findall(r"(\w+) =", code)) <= {*TAKEN.split(), "predict"}


def test_what_is_too_large_is_refused_with_the_reason(cases, monkeypatch):
    model = cases["concrete"][0]
    with pytest.raises(ValueError, match=r"too large for LaTeX: it has [\d,]+ constants, and the limit is 5,000"):
        refimpl.export(model, "latex", exact=True)
    with pytest.raises(ValueError, match="needs 16,385 columns, and Excel has 16,384"):
        net = Architecture((8, 16_385, 1), ("tanh", "linear"))
        refimpl.export(replace(model, model=FeedForward.of(net, np.ones(net.n_weights))), "xlsx")
    monkeypatch.setattr(export_cells, "MAX_FORMULA_LENGTH", 50)
    with pytest.raises(ValueError, match=r"a formula has \d+ characters"):
        refimpl.export(model, "xlsx", exact=True)
    for to in ("python", "c", "matlab"):
        monkeypatch.setitem(LIMITS, to, (1000, *LIMITS[to][1:]))
        with pytest.raises(ValueError, match="too large for a source file"):
            refimpl.export(model, to, exact=True)
