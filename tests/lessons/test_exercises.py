"""Right answers pass. Each wrong one is a right one with a known fault put in, and must be named for that fault."""

import json
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
import scipy.optimize

import refimpl
from refimpl.lessons.exercises import running as exercises_running
from refimpl.lessons.exercises.catalogue import EXERCISES, check, write_starter
from tests.lessons.solutions import OTHERS, PLAIN

CLASS = Path(__file__).parents[1] / "cases" / "class"
ASKS, LIKELY, UNKNOWN = "Not what the exercise asks: .*", "Likely mistake: .*", "No known mistake .*"


@pytest.fixture
def checked(tmp_path):
    def run(source, name=None):
        """The source's `def` is on line 2."""
        (path := tmp_path / "answer.py").write_text("import numpy as np" + source, encoding="utf-8")
        return check(path, name)

    return run


def altered(name, old, new):
    assert PLAIN[name].count(old) == 1
    return PLAIN[name].replace(old, new)


@pytest.mark.parametrize("label", [*PLAIN, *OTHERS])
def test_a_right_answer_passes(checked, label):
    feedback = checked((PLAIN | OTHERS)[label])
    assert feedback and not feedback.notes, feedback.text
    assert feedback.text.startswith(f"Exercise {label.split()[0]}: right")


@pytest.mark.parametrize("name", EXERCISES)
def test_the_starter_fails_at_its_own_line(tmp_path, name):
    path = write_starter(name, tmp_path)
    line = path.read_text().splitlines().index("    raise NotImplementedError  # your code goes here") + 1
    feedback = check(path)
    assert not feedback and f"line {line}: the function is not written yet" in feedback.text


def flat(value):
    return [x for part in value for x in flat(part)] if isinstance(value, list | tuple) else np.ravel(value).tolist()


@pytest.mark.parametrize("name", [name for name in EXERCISES if name not in ("ga", "ga-crossover")])
def test_the_example_by_hand_is_right_and_echoing_it_fails(tmp_path, checked, name):
    starter, printed = EXERCISES[name].starter, []
    stated = eval(f"dict({starter.task.splitlines()[-1]})")
    source = starter.text(name).replace("\nif __name__", PLAIN[name] + "\nif __name__")
    (path := tmp_path / "filled.py").write_text(source)
    runpy.run_path(str(path), {"print": printed.append}, "__main__")
    found, expected = flat(printed), flat(list(stated.values()))
    found = np.abs(found) if name in ("pca", "pca-jacobi") else found  # either sign is right
    assert found == pytest.approx(expected, rel=1e-2 if name == "ga-solver" else 1e-6)
    assert check(path)
    assert not checked(f"\ndef {starter.signature}: return {', '.join(map(repr, stated.values()))}")


def test_the_tournament_example_by_enumeration():
    f = [5, 1, 3]
    wins = [min(i, j, key=f.__getitem__) for i in range(3) for j in range(3)]
    assert "{}/9, {}/9 and {}/9".format(*np.bincount(wins)) in EXERCISES["ga"].starter.task


# The exercise, a piece of its right answer, what replaces that, the first wrong quantity, and the diagnosis.
WRONG = [
    ("backprop", "(1 - a[l] ** 2) * ", "", "dW[1]", LIKELY + "derivative is missing"),
    ("backprop", "a[l] ** 2", "np.tanh(a[l]) ** 2", "dW[1]", LIKELY + "mixes up a unit's sum"),
    ("backprop", "(1 - a[l] ** 2)", "a[l] * (1 - a[l])", "dW[1]", LIKELY + "logistic"),
    ("backprop", "a[-1] - T", "T - a[-1]", "dW[2]", LIKELY + "sign"),
    ("backprop", "D.sum(axis=1)", "D.mean(axis=1)", "db[2]", LIKELY + "mean"),
    ("backprop", "D.sum(axis=1)", "0 * b[l]", "db[2]", LIKELY + "no gradient"),
    ("backprop", "np.sum(D**2) / 2", "np.sum(D**2)", "q", ASKS + "plain sum of squares"),
    ("backprop", " + b[l][:, None]", "", "q", LIKELY + "leaves out the biases"),
    ("backprop", " if l < len(W) - 1 else Z", "", "q", LIKELY + "last layer too"),
    ("backprop", "np.tanh(Z)", "1 / (1 + np.exp(-Z))", "q", LIKELY + "logistic"),
    ("backprop", "[], []", "[], []; D = D * (1 - a[-1] ** 2)", "dW[2]", LIKELY + "last layer is linear"),
    ("backprop", "a[l] ** 2", "a[l]", "dW[1]", UNKNOWN),
    ("backprop", "np.tanh(Z)", "Z", "q", LIKELY + "no activation"),
    ("backprop", "+ b[l]", "- b[l]", "q", LIKELY + "subtracts"),
    ("backprop", "[], []", "[], []; D = D / X.shape[1]", "dW[2]", LIKELY + "averaged"),
    ("lm", "J.T @ J + ", "", "d", LIKELY + "steepest descent"),
    ("lm", "np.linalg.solve", "np.dot", "d", LIKELY + "not solved"),
    ("lm", "mu * ", "", "d", LIKELY + "always 1"),
    ("lm", "mu * ", "1 / mu * ", "d", LIKELY + "reciprocal"),
    ("lm", "-J.T @ r", "J.T @ r", "d", LIKELY + "wrong sign"),
    ("lm", "+ mu", "- mu", "d", LIKELY + "damping has the wrong sign"),
    ("lm", "-J.T @ r", "-2 * J.T @ r", "d", LIKELY + "factor of 2"),
    ("lm", " * np.eye(J.shape[1])", "", "d", LIKELY + "every entry"),
    ("lm", "mu * np.eye", "0 * np.eye", "d", LIKELY + "Gauss-Newton"),
    ("lm", "mu * np.eye", "mu**0.5 * np.eye", "d", LIKELY + "square root"),
    ("lm", "mu * np.eye", "mu**2 * np.eye", "d", ASKS + "its square"),
    ("lm", "np.eye(J.shape[1])", "np.diag(np.diag(J.T @ J))", "d", ASKS + "diag"),
    ("lm", "return d", "return d.round(3)", "d", UNKNOWN + "rounding"),
    ("lm", "return d", "return d[::-1]", "d", UNKNOWN + "wrong places"),
    ("lm", "return d", "return 0 * d", "d", UNKNOWN + "all zeros"),
    ("lm", "return d", "return 7 * d", "d", UNKNOWN + "common factor"),
    ("lm", "return d", "return d + 1e300", "d", UNKNOWN),
    ("ga", "pairs[np.arange(count), f[pairs].argmin(axis=1)]", "f[pairs].argmin(axis=1)", "parents", LIKELY + "pair"),
    ("ga", "argmin", "argmax", "parents", LIKELY + "favours the costly"),
    ("ga", "f[pairs].argmin(axis=1)", "0", "parents", LIKELY + "no notice"),
    ("ga", "f[pairs].argmin", "pairs.argmin", "parents", LIKELY + "as if f were sorted"),
    ("ga", "f[pairs]", "np.sort(f)[pairs]", "parents", LIKELY + "sorted"),
    ("ga", "f[pairs]", "abs(f[pairs])", "parents", LIKELY + "negative"),
    ("ga", "0, len(f)", "0, len(f) - 1", "parents", LIKELY + "last individual"),
    ("ga", "0, len(f)", "1, len(f)", "parents", LIKELY + "first individual"),
    ("ga", "(count, 2))", "(1, 2)).repeat(count, 0)", "parents", LIKELY + "same individual"),
    ("ga", "(count, 2)", "(count, 200)", "parents", LIKELY + "same individual"),
    (
        "ga",
        "rng.integers(0, len(f), (count, 2))",
        "np.argsort(f)[rng.integers(0, 2, (count, 1))]",
        "parents",
        ASKS + "rule",
    ),
    ("ga", "(count, 2)", "(count, 3)", "parents", ASKS + "3 entrants"),
    ("pca", "X.mean(axis=0)", "X.mean(axis=1)[:, None]", "variances", LIKELY + "rows' means"),
    ("pca", "X - X.mean(axis=0)", "X", "variances", LIKELY + "means are not subtracted"),
    ("pca", "X.mean(axis=0)", "X.mean()", "variances", LIKELY + "whole table"),
    ("pca", "(len(X) - 1)", "len(X)", "variances", ASKS + "divided by n,"),
    ("pca", "Z.T @ Z / (len(X) - 1)", "np.corrcoef(X.T)", "variances", ASKS + "scaled"),
    ("pca", "-lam", "lam", "variances", LIKELY + "smallest"),
    ("pca", "lam[order]", "lam[order] ** 0.5", "variances", LIKELY + "standard deviations"),
    ("pca", "lam[order]", "(lam[order] * (len(X) - 1)) ** 0.5", "variances", LIKELY + "singular values"),
    ("pca", "lam[order]", "lam[order] / lam.sum()", "variances", LIKELY + "shares"),
    ("pca", "V[:, order].T", "V[:, ::-1][:k]", "components", "(asks|mistake): .*columns"),
    ("pca", "V[:, order].T", "V[order]", "components", LIKELY + "columns"),
    ("pca", "V[:, order].T", "V[:, :k].T", "components", LIKELY + "smallest"),
    ("pca", "V[:, order].T", "(V * lam)[:, order].T", "components", LIKELY + "length 1"),
    ("anfis", "(2 * b)", "2 * b", "mu", LIKELY + "binds"),
    ("anfis", "(2 * b)", "2", "mu", LIKELY + "always 2"),
    ("anfis", "a, b, c =", "b, a, c =", "mu", LIKELY + "swapped"),
    ("anfis", "/ a)", "* a)", "mu", LIKELY + "multiplies"),
    ("anfis", "1 / (1 +", "(1 +", "mu", LIKELY + "reciprocals"),
    ("anfis", "w.sum(", "w.max(", "v", LIKELY + "greatest"),
    ("anfis", "(v * f).sum(axis=1)", "(v * f).sum(axis=1) / w.sum(axis=1)", "y", LIKELY + "twice"),
    ("anfis", "(2 * b)", "b", "mu", LIKELY + "exponent"),
    ("anfis", "- c)", "+ c)", "mu", LIKELY + "centre"),
    ("anfis", "prod(", "sum(", "w", LIKELY + "added"),
    ("anfis", "prod(", "min(", "w", ASKS + "least degree"),
    ("anfis", "axis=1, keepdims", "axis=0, keepdims", "v", LIKELY + "over samples"),
    ("anfis", "w.sum(axis=1, keepdims=True)", "w.sum()", "v", LIKELY + "one sum"),
    ("anfis", "(v * f)", "(w * f)", "y", LIKELY + "not normalised"),
    ("anfis", "(v * f).sum", "(v * f).mean", "y", LIKELY + "number of rules"),
    ("anfis", " + p[:, -1]", "", "y", LIKELY + "constant"),
    ("anfis", "p[:, :-1].T + p[:, -1]", "p[:, 1:].T + p[:, 0]", "y", ASKS + "constant comes before"),
    ("ridge", "alpha * ", "", "w", LIKELY + "always 1"),
    ("ridge", "alpha * ", "alpha**0.5 * ", "w", LIKELY + "square root"),
    ("ridge", "X - X.mean(axis=0), y", "X, y", "w", LIKELY + "X is not centred"),
    ("ridge", "X - X.mean(axis=0), y", "X - X.mean(), y", "w", LIKELY + "whole table"),
    ("ridge", "+ alpha", "- alpha", "w", LIKELY + "wrong sign"),
    ("ridge", " * np.eye(X.shape[1])", "", "w", LIKELY + "every entry"),
    ("ridge", "alpha * np", "len(X) * alpha * np", "w", ASKS + "averaged"),
    ("ridge", " - X.mean(axis=0) @ w", "", "intercept", LIKELY + "mean of y"),
    ("ridge", "- X.mean(axis=0) @ w", "+ X.mean(axis=0) @ w", "intercept", LIKELY + "sign"),
    ("ridge", "y.mean() - X.mean(axis=0) @ w", "0", "intercept", LIKELY + "centred data"),
    ("sqp", "-g, -c", "0 * g, -c", "d", LIKELY + "gradient is left out"),
    ("sqp", "[[B,", "[[np.linalg.inv(B),", "d", LIKELY + "inverse"),
    ("sqp", "both[len(g) :]", "0 * c", "multipliers", UNKNOWN + "zeros"),
    ("sqp", "-A.T", "A.T", "multipliers", ASKS + "sign"),
    ("sqp", "-g, -c", "g, -c", "d", LIKELY + "gradient has the wrong sign"),
    ("sqp", "-g, -c", "-g, c", "d", LIKELY + "values have the wrong sign"),
    ("sqp", "-g, -c", "g, c", "d", LIKELY + "sign"),
    ("sqp", "-g, -c", "-g, 0 * c", "d", LIKELY + "left out"),
    ("sqp", "[[B,", "[[2 * B,", "d", LIKELY + "factor of 2"),
    ("sqp", "[[B,", "[[np.eye(len(g)),", "d", LIKELY + "identity"),
    (
        "backprop-forward",
        "return W[-1] @ X + b[-1][:, None]",
        "return np.tanh(W[-1] @ X + b[-1][:, None])",
        "Y",
        LIKELY + "last",
    ),
    (
        "backprop-training",
        "    for _ in range(epochs)",
        "    rate /= 2\n    for _ in range(epochs)",
        "the weights and biases after an epoch",
        LIKELY + "factor of 2",
    ),
    (
        "backprop-training",
        "    for _ in range(epochs)",
        "    rate *= -1\n    for _ in range(epochs)",
        "the weights and biases after an epoch",
        LIKELY + "sign",
    ),
    ("backprop-training", "(1 - a[l] ** 2) * ", "", "the weights and biases after an epoch", UNKNOWN),
    (
        "backprop-training",
        "(W[l].T @ D)\n    return q, dW, db\n\ndef train(W, b, X, T, rate, epochs):",
        "((W[l] - STEP * dW[0]).T @ D)\n    return q, dW, db\n\ndef train(W, b, X, T, rate, epochs):"
        "\n    global STEP\n    STEP = rate * 2 / T.size",
        "the weights and biases after an epoch",
        LIKELY + "moved before its deltas",
    ),
    ("lm-damping", "max(", "min(", "new_mu", LIKELY + "greater"),
    ("lm-damping", "2 * mu", "mu / 2", "new_mu", LIKELY + "rejected trial lowers"),
    ("ga-crossover", "-0.5, 1.5", "0, 1", "c", LIKELY + "never lie beyond"),
    ("ga-crossover", "-0.5, 1.5", "-0.25, 1.25", "c", UNKNOWN + "weights run from"),
    ("ga-crossover", "a.shape", "(len(a), 1)", "c", LIKELY + "each gene needs its own"),
    ("ga-crossover", "b + w * (a - b)", "b + w * (b - a)", "d", LIKELY + "mirror"),
    ("pca-reconstruction", "(X - X.mean(axis=0))", "X", "scores", LIKELY + "not subtracted"),
    ("pca-reconstruction", " + X.mean(axis=0)", "", "reconstruction", LIKELY + "not added back"),
    ("pca-jacobi", "range(12)", "range(1)", "variances", UNKNOWN),
    (
        "pca-jacobi",
        "C, V = R.T @ C @ R, V @ R",
        "C = R.T @ C @ R; V[:, i] = V @ R[:, i]; V[:, j] = V @ R[:, j]",
        "components",
        LIKELY + "copy both first",
    ),
    ("pca-jacobi", "V @ R", "V @ R.T", "components", UNKNOWN + "rotate the table and V alike"),
    ("anfis-consequents", "[*x, 1]", "[1, *x]", "p", LIKELY + "constant comes before"),
    ("anfis-training", "premises - step", "premises + step", "the premises after an epoch", LIKELY + "sign"),
    ("anfis-training", "(g / np.linalg.norm(g))", "g", "the premises after an epoch", ASKS + "not normalised"),
    ("ridge-loo", " / (1 - np.diag(H))", "", "errors", LIKELY + "fit to all rows"),
    ("ridge-loo", "(1 - np.diag(H))", "(1 - np.diag(H) + 1 / len(y))", "errors", LIKELY + "intercept"),
    ("ridge-path", " / (1 - np.diag(H))", "", "alpha", LIKELY + "fitted rows"),
    ("ridge-path", "(1 - np.diag(H))", "(1 - np.diag(H) + 1 / len(y))", "alpha", LIKELY + "1/n"),
    ("ridge-path", "(1 - np.diag(H))", "(1 - np.diag(H)) ** 0.5", "alpha", LIKELY + "not by the square"),
    ("ridge-path", "y.mean() - X.mean(axis=0) @ w", "y.mean()", "intercept", LIKELY + "mean of y"),
    ("sqp-bfgs", "r = theta * y + (1 - theta) * Bs", "r = y", "new_B", LIKELY + "never damped"),
    ("sqp", "both[: len(g)]", "-np.linalg.solve(B, g)", "d", LIKELY + "ignored"),
]


@pytest.mark.parametrize(("name", "old", "new", "quantity", "diagnosis"), WRONG)
def test_a_typical_mistake_is_named_without_the_answer(checked, name, old, new, quantity, diagnosis):
    feedback = checked(altered(name, old, new))
    assert not feedback
    assert re.search(f"differs: {re.escape(quantity)}[.,]", feedback.text), feedback.text
    assert re.search(diagnosis, feedback.text), feedback.text
    told = feedback.text.partition("On problem")[0]
    assert not re.search(r"\d\.\d\d|must (solve|be)|[=^@]", told), told


BROKEN = [
    ("lm", "-J.T @ r)", "-J.T @ r", "line 4: SyntaxError"),
    ("lm", "    d = ", "  d = ", "line 4: IndentationError"),
    ("lm", "J.shape[1]", "J.shape[0]", "line 3: ValueError: operands could not be broadcast"),
    ("lm", "solve(H,", "solve(0 * H,", "line 4: LinAlgError: Singular matrix"),
    ("lm", "return d", "return lm_step(J, r, mu)", r"line \d: RecursionError"),
    ("lm", "return d", "print(d)", "line 5: the function returns None"),
    ("lm", "return d", "return str(d)", "line 5: d must be an array of numbers"),
    ("lm", "return d", "return d, mu", "line 5: d must be an array of numbers"),
    ("lm", "return d", "return (x for x in d)", "line 5: d must be .* not this generator"),
    ("lm", "return d", "return d + d[:, None]", r"line 5: d has shape \(3, 3\), but must have shape \(3,\).*broadcast"),
    ("lm", "return d", "return d * 1j", "line 5: d holds complex"),
    ("lm", "return d", "return d / 0", "line 5: d holds an infinity"),
    ("lm", "return d", "raise SystemExit(0)", "line 5: this ends the program"),
    ("lm", "return d", "return input()", "line 5: this waits for typed input"),
    ("lm", "return d", "return d\nimport sys; sys.exit()", "line 6: this ends the program"),
    ("lm", "return d", "r *= -1\n    return d", "line 5: the argument r is changed"),
    ("lm", "(J, r, mu)", "(J, r)", "line 2: the function must keep the starter's arguments"),
    ("lm", "lm_step", "ridge", r"no function lm_step\(J, r, mu\); it seems to answer the exercise ridge"),
    ("backprop", "    return", "    W[0] -= dW[0]\n    return", "line 13: the argument W is changed"),
    ("backprop", "q, dW, db\n", "q, dW[::-1], db\n", "line 13: dW has the last layer first"),
    ("backprop", "q, dW, db\n", "q, dW[0], db\n", "line 13: dW must be a list of 3 arrays"),
    ("backprop", "q, dW, db\n", "dW, db\n", "line 13: the function must return 3 results"),
    ("backprop", "D @ a[l].T", "a[l] @ D.T", r"line 13: dW\[0\] has shape \(3, 4\).*transposed"),
    ("ga", "return pairs", "return 1 + pairs", "line 4: .*counted from 1"),
    ("ga", "return pairs", "return f[pairs]", "line 4: .*these are costs"),
    ("ga", "    pairs =", "    f.sort()\n    pairs =", "line 3: the argument f is changed"),
    ("ga", "rng.integers", "np.random.default_rng(0).integers", "does not depend on rng"),
    ("ga", "rng.integers", "np.random.randint", "the same rng gives another result"),
    (
        "ga",
        "rng.integers(0, len(f), (count, 2))",
        "np.resize(list(np.ndindex(len(f), len(f))), (count, 2))",
        "does not depend on rng",
    ),
    ("pca-jacobi", "    order =", "    np.linalg.eigh(C)\n    order =", "line 9: .*by rotations"),
    ("lm-solver", "x, r, mu = x + d,", "x, r, mu = x + e,", "line 17: NameError"),
    ("sqp-solver", "x0, np.eye(", "x0, -np.eye(", "the B that you passed to qp is not positive definite"),
    ("pca", "V[:, order].T", "V[:, order]", "line 6: components .*transposed"),
    ("pca", "V[:, order].T, lam[order]", "lam[order], V[:, order].T", "line 6: .*in the order components, variances"),
    ("anfis", "np.abs", "", "line 8: mu holds NaN; NumPy reports 'invalid value' on line 4"),
    ("ridge", "y.mean() - X.mean(axis=0) @ w", "None", "line 5: intercept must be a number, not None"),
]


@pytest.mark.parametrize(("name", "old", "new", "message"), BROKEN)
def test_broken_code_gets_its_own_line(checked, name, old, new, message):
    before = sys.stdin, sys.stdout, sys.path[:], sys.gettrace(), np.geterr()
    feedback = checked(altered(name, old, new), name)
    assert not feedback and re.search(message, feedback.text), feedback.text
    assert len(feedback.text.splitlines()) <= 3
    assert (sys.stdin, sys.stdout, sys.path, sys.gettrace(), np.geterr()) == before


def test_eigenvectors_left_in_the_solver_s_order(checked):
    unsorted = altered("pca", "np.argsort(-lam)[:k]", "np.roll(np.argsort(-lam)[:k], 1)")
    assert "not sorted by variance" in checked(unsorted).text
    assert "not sorted with them" in checked(unsorted.replace("lam[order]", "np.sort(lam)[::-1][:k]")).text


@pytest.mark.parametrize("loop", ["while True: d = -d", "while True: pass"])
def test_an_endless_loop_is_stopped(checked, monkeypatch, loop):
    monkeypatch.setattr(exercises_running, "MAX_SECONDS", 0.3)
    assert "line 5: still running" in checked(altered("lm", "return d", loop)).text


def test_a_fault_on_one_shape_alone_is_found(checked):
    feedback = checked(altered("lm", "return d", "return d if len(J) > len(d) else -d"))
    assert not feedback and "problem 3 of 5: J (3, 6)" in feedback.text


def test_a_module_beside_the_file_can_be_imported(checked, tmp_path):
    (tmp_path / "my_own_algebra.py").write_text("import numpy as np" + PLAIN["lm"])
    assert checked("\nfrom my_own_algebra import lm_step", "lm")


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("lm-solver", "mu *= 10", "return x"),
        ("lm-solver", "(fun(x + step) - r) / size", "(fun(x + step) - r) / size / 2"),
        ("ga-solver", "default_rng(seed)", "default_rng()"),
        ("ga-solver", "children.clip(low, high)", "children"),
        ("ga-solver", "np.argsort(f)[:N]", "np.argsort(-f)[:N]"),
        ("sqp-solver", "qp(B, g, A, c(x))", "qp(B, g, A, c(x) * (np.arange(len(A)) >= equalities))"),
        ("sqp-solver", "range(200)", "range(3)"),
    ],
)
def test_a_whole_solver_with_a_fault_does_not_pass(checked, name, old, new):
    assert not checked(altered(name, old, new))


def test_a_local_search_is_no_genetic_algorithm():
    def evolve(fun, bounds, seed):
        start = np.random.default_rng(seed).uniform(*np.transpose(bounds))
        return scipy.optimize.minimize(fun, start, bounds=bounds, method="Powell").x

    assert not check(evolve)


def test_a_function_is_checked_as_it_is():
    def lm_step(J, r, mu):
        return np.linalg.solve(J.T @ J + mu * np.eye(J.shape[1]), -J.T @ r)

    assert check(lm_step)
    assert "wrong sign" in check(lambda J, r, mu: -lm_step(J, r, mu), "lm").text
    with pytest.raises(ValueError, match="does not show which exercise"):
        check(lambda J, r, mu: r)


def test_one_student_s_helper_is_not_another_s():
    assert [bool(check(CLASS / who / "exercise_lm.py")) for who in ("right", "wrong", "right")] == [True, False, True]


def notebook(path, *cells):
    cells = [{"cell_type": "code", "source": cell.splitlines(keepends=True)} for cell in cells]
    path.write_text(json.dumps({"cells": [{"cell_type": "markdown", "source": "def ridge("}, *cells]}))
    return path


def test_a_notebook_runs_only_what_the_answer_needs(tmp_path):
    assert check(CLASS / "answer.ipynb")
    cells = [
        "%matplotlib inline\n!pip install nothing\nimport absent_plotting\nimport numpy as np\nSIGN = -1",
        "def lm_step(J, r, mu):\n    return 0",
        "a half-written cell (",
        "%%time\n" + altered("lm", "-J.T", "SIGN * J.T"),
        "d = lm_step(undefined)\nfeedback = check('answer.ipynb')\nwhile True: pass",
    ]
    assert check(notebook(tmp_path / "answer.ipynb", *cells))
    cells[3] = "\n" + altered("lm", "J.shape[1]", "J.shape[0]")
    assert "code cell 4, line 4: ValueError" in check(notebook(tmp_path / "answer.ipynb", *cells)).text


ROSENBROCK = lambda x: np.array([10 * (x[1] - x[0] ** 2), 1 - x[0]])  # noqa: E731
SOLVERS = {
    "lm": lambda **own: refimpl.least_squares(ROSENBROCK, [-1.2, 1], **own),
    "ga": lambda **own: refimpl.genetic(lambda x: np.sum((x - 1) ** 2), [(-3, 3)] * 2, generations=60, seed=0, **own),
    "sqp": lambda **own: refimpl.minimize(lambda x: np.sum(ROSENBROCK(x) ** 2), [-1.2, 1], **own),
}


@pytest.mark.parametrize(
    ("name", "setting"),
    {
        "lm": "linear_solve",
        "lm-damping": "damping",
        "ga": "selection",
        "ga-crossover": "crossover",
        "sqp-bfgs": "hessian_update",
    }.items(),
)
def test_an_answer_runs_inside_the_real_solver_and_its_lesson(name, setting):
    exec(PLAIN[name], scope := {"np": np})
    algorithm, calls = name.partition("-")[0], []

    def watched(*arguments):
        calls.append(1)
        return scope[EXERCISES[name].starter.function](*arguments)

    assert SOLVERS[algorithm](**{setting: watched}).x == pytest.approx([1, 1], abs=1e-3) and len(calls) > 3
    calls.clear()
    refimpl.explain(algorithm, **{setting: watched})
    assert len(calls) > 3
