import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest

from tests.evaluation.simulated import laboratory


def test_fit_writes_files_in_which_text_stays_text(command):
    table = pd.DataFrame(laboratory()).rename(
        columns={"cement": "<script>", "water": "$x^$", "sand": "砂", "age": "_=1+1"}
    )
    table.assign(fibre=table.fibre.replace("glass", "<b>"), no=range(120)).to_csv("table.csv", index=False)
    done = command("fit", "table.csv", "--target", "strength", "--models", "ridge", "--jobs", 1)
    assert done.code == 0
    assert "ridge (saved)" in done.out and "40 mixes" in done.err and re.search(r"\nno +label +no ", done.err)
    assert "model.json contains the table" in done.out
    scores = json.loads(Path("refimpl-out/scores.json").read_text(encoding="utf-8"))
    assert (scores["rows_used"], scores["groups"], scores["chosen"]) == (120, 40, "ridge")
    assert scores["models"]["ridge"]["strength"]["r2"] > 0.9 > 0 > scores["models"]["mean"]["strength"]["r2"]
    page = Path("refimpl-out/report.html").read_text(encoding="utf-8")
    assert "&lt;script&gt;" in page and "<script>" not in page and "<b>" not in page
    assert (
        "[1] is 砂" in page and page.count("<td>砂</td>") == 3 and "<th>砂</th>" in page and "warning" not in done.err
    )
    assert page.count("<img") == page.count('src="data:image/png') == 4
    drawings = {path.stem: ElementTree.parse(path) for path in Path("refimpl-out/figures").iterdir()}
    assert drawings.keys() == {"errors", "importance", "effects", "correlations"}
    assert "<script>" in [element.text for element in drawings["importance"].iter()]


@pytest.mark.parametrize(
    "words, message",
    [
        (["one.csv", "--target", "y"], "at least 10 rows"),
        (["one.csv"], "--target"),
        (["--example", "slump", "--models", "forest"], "unknown model 'forest'"),
        (["--example", "slump", "--jobs", 0], "jobs"),
        (["--example", "slump", "--folds", 500], "500 groups"),
        (["--example", "uhpc", "--source", "none", "--folds", 1000, "--repeats", 100], "folds times repeats"),
        (["--example", "slump", "--seed", -1], "seed"),
        (["--example", "slump", "--out", "one.csv"], "cannot write"),
    ],
)
def test_a_refusal_leaves_earlier_output_whole(command, words, message):
    Path("one.csv").write_text("x,y\n1,2\n")
    Path("refimpl-out").mkdir()
    Path("refimpl-out/model.json").write_text("earlier")
    done = command("fit", *words)
    assert (done.code, done.out) == (2, "")
    assert message in done.err.splitlines()[-1]
    assert [path.read_text() for path in Path("refimpl-out").iterdir()] == ["earlier"]


@pytest.mark.skipif(os.name != "posix", reason="signals a process group")
@pytest.mark.parametrize("killed", [False, True])
def test_ctrl_c_or_a_kill_stops_the_workers_without_a_traceback(tmp_path, killed):
    words = [sys.executable, "-m", "refimpl", "fit", "--example", "concrete", "--jobs", "2", "--repeats", "20"]
    restore = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731 (a background shell ignores it)
    with subprocess.Popen(
        words, cwd=tmp_path, stderr=subprocess.PIPE, start_new_session=True, preexec_fn=restore
    ) as job:
        said = b""
        while b"Fitting" not in said and job.poll() is None:
            said += job.stderr.read1()
        job.kill() if killed else os.killpg(job.pid, signal.SIGINT)
        said += job.communicate(timeout=30)[1]  # the pipe stays open for as long as a worker lives
    assert job.returncode == (-signal.SIGKILL if killed else 130)
    assert said.endswith(b"refimpl: interrupted\n") != killed and b"Traceback" not in said
    assert not list(tmp_path.iterdir())
