import csv
import shutil
from collections import Counter
from pathlib import Path

import pytest

from refimpl.lessons.exercises import classroom
from tests.lessons.solutions import PLAIN
from tests.lessons.test_exercises import CLASS

RIGHT = "import numpy as np" + PLAIN["lm"]


def test_the_list(command):
    done = command("exercise")
    assert done.code == 0
    series = Counter(line.split()[0].partition("-")[0] for line in done.out.splitlines()[1:])
    assert series == dict.fromkeys(["backprop", "lm", "ga", "pca", "anfis", "ridge", "sqp"], 3)


def test_write_fail_fill_in_pass(command):
    assert command("exercise", "lm").out == "exercise_lm.py\n"
    assert command("exercise", "lm", "--check", "exercise_lm.py").code == 1
    Path("exercise_lm.py").write_text(work := Path("exercise_lm.py").read_text() + PLAIN["lm"])
    assert command("exercise", "--check", "exercise_lm.py").code == 0
    again = command("exercise", "lm")
    assert again.code == 2 and "exists" in again.err and Path("exercise_lm.py").read_text() == work


def test_out_is_a_file_or_a_folder(command):
    assert command("exercise", "pca", "--out", "week 1/mine.py").code == 0
    assert command("exercise", "pca", "--out", "week 1").code == 0
    assert sorted(path.name for path in Path("week 1").iterdir()) == ["exercise_pca.py", "mine.py"]


def test_prints_are_hidden_and_do_not_fail(command):
    Path("a.py").write_text(RIGHT.replace("    return", "    print('hello', d)\n    return"))
    done = command("exercise", "--check", "a.py")
    assert done.code == 0 and "hello" not in done.out + done.err and "a.py, line 5" in done.err


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_files_as_editors_save_them(command, encoding):
    Path("a.py").write_bytes((RIGHT + "# Moré's damping, café\n").replace("\n", "\r\n").encode(encoding))
    assert command("exercise", "--check", "a.py").code == 0


def test_a_declared_encoding_is_followed(command):
    Path("a.py").write_text(f"# -*- coding: mac_roman -*-\n{RIGHT}# très\n", encoding="mac_roman")
    assert command("exercise", "--check", "a.py").code == 0


def test_a_file_with_a_syntax_error_is_still_recognised(command):
    Path("a.py").write_text(RIGHT.replace("mu):", "mu)"))
    done = command("exercise", "--check", "a.py")
    assert done.code == 1 and "a.py, line 2: SyntaxError" in done.out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--check", "absent.py"], "No such file"),
        (["--check", "both.py"], "name one of lm, ridge"),
        (["--mark", "both.py"], "not a folder"),
        (["--add", "both.py"], "must define the function both"),
        (["--out", "a.py"], "name the exercise"),
        (["newton"], "unknown exercise"),
        (["lm", "--out", "a.py", "--check", "both.py"], "not allowed"),
    ],
)
def test_bad_usage(command, words, message):
    Path("both.py").write_text(RIGHT + PLAIN["ridge"])
    done = command("exercise", *words)
    assert done.code == 2 and message in done.err


def marks(done):
    return {(row["file"], row["exercise"]): row for row in csv.DictReader(done.out.splitlines())}


def test_a_class_is_marked(command, monkeypatch):
    monkeypatch.setattr(classroom, "MAX_SECONDS", 8)
    shutil.copytree(CLASS, "class")
    files = {
        "=both.py": RIGHT + PLAIN["ridge"],
        "dies.py": RIGHT + "import os; os._exit(0)",
        "sleeps.py": RIGHT + "import time; time.sleep(600)",
        "notes.py": "print('nothing')",
        "torn.ipynb": "{",
        ".ipynb_checkpoints/old.py": RIGHT,
    }
    for name, text in files.items():
        Path("class", name).parent.mkdir(exist_ok=True)
        Path("class", name).write_text(text)
    found = marks(command("exercise", "--mark", "class"))
    assert {key: row["passed"] for key, row in found.items()} == {
        ("'=both.py", "lm"): "1",
        ("'=both.py", "ridge"): "1",
        ("answer.ipynb", "lm"): "1",
        ("dies.py", "lm"): "0",
        ("notes.py", ""): "0",
        ("right/exercise_lm.py", "lm"): "1",
        ("sleeps.py", "lm"): "0",
        ("torn.ipynb", ""): "0",
        ("wrong/exercise_lm.py", "lm"): "0",
    }
    assert "Still running" in found["sleeps.py", "lm"]["feedback"] and "ended" in found["dies.py", "lm"]["feedback"]
    assert not list(Path("class").rglob("__pycache__"))


def test_a_folder_as_a_course_system_delivers_it(command):
    files = {
        "José Núñez_17_assignsubmission_file_/exercise_lm (1).py": RIGHT,
        "José Núñez_17_assignsubmission_file_/week 3/EXERCISE_LM.PY": RIGHT.replace("\n", "\r"),
        "__MACOSX/a/._exercise_lm.py": "\0",
        "notepad/exercise_lm.py.txt": RIGHT,
        "tested/lm.py": RIGHT,
        "tested/try_it.py": "from lm import lm_step",
        "packaged/mine.py": "from tools.algebra import solve\n" + RIGHT.replace("np.linalg.solve", "solve"),
        "packaged/tools/algebra.py": "from numpy.linalg import solve",
        "packaged/venv/pyvenv.cfg": "",
        "packaged/venv/bin/activate_this.py": "",
        "packaged.zip": "PK",
        "still packed.zip": "PK",
        "matlab/lm_step.m": "function d = lm_step(J, r, mu)",
        "report.pdf": "%PDF",
    }
    for name, text in files.items():
        Path("class", name).parent.mkdir(parents=True, exist_ok=True)
        Path("class", name).write_bytes(text.encode())
    rows = {file: row for (file, _), row in marks(command("exercise", "--mark", "class")).items()}
    failed = {file: row["feedback"] for file, row in rows.items() if row["passed"] == "0"}
    assert rows.keys() - failed == {*list(files)[:2], "notepad/exercise_lm.py.txt", "tested/lm.py", "packaged/mine.py"}
    assert failed.keys() == {"still packed.zip", "matlab/lm_step.m", "tested/try_it.py"}
    assert "unpack" in failed["still packed.zip"] and "not Python" in failed["matlab/lm_step.m"]


def test_a_notebook_that_was_saved_as_python(command):
    Path("a.py").write_text(f"# In[1]:\nget_ipython().run_line_magic('time', '')\n!ls\n{RIGHT}\nlm_step(J)")
    assert command("exercise", "--check", "a.py").code == 0


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"{\\rtf1 def lm_step(", "rich text"), (b"PK\3\4\0\0", "not plain text"), (b"#" * 500_001, "limit of 500,000")],
    ids=["rich text", "binary", "long"],
)
def test_what_is_no_program_is_refused(command, data, message):
    Path("a.py").write_bytes(data)
    done = command("exercise", "lm", "--check", "a.py")
    assert done.code == 2 and message in done.err


NEWTON = '''
def newton(x, f, slope):
    """One step of Newton's method, for "f(x) = 0"."""
    return x - f / slope

def problem(rng):
    return tuple(rng.uniform(1, 2, 3))

MISTAKES = {"the step goes the wrong way": lambda x, f, slope: x + f / slope}
'''


def test_a_lecturer_s_own_exercise(command):
    Path("newton.py").write_text(NEWTON + "print('this must stay out of the marks')", encoding="utf-16")
    assert command("exercise", "newton", "--add", "newton.py", "--out", "class/a.py").code == 0
    starter = Path("class/a.py").read_text()
    assert "Newton's method" in starter and "f / slope" not in starter
    for name, sign in (("a", "-"), ("b", "+")):
        Path(f"class/{name}.py").write_text(starter.replace("raise NotImplementedError", f"return x {sign} f / slope"))
    found = marks(command("exercise", "--mark", "class", "--add", "newton.py"))
    assert found["a.py", "newton"]["passed"] == "1" and "wrong way" in found["b.py", "newton"]["feedback"]
