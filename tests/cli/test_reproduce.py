from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from refimpl.cli import reproduce
from refimpl.fitting import outputs
from refimpl.reporting.page import Page
from refimpl.studies.study import Study
from tests.studies.simulated_mixes import mixes, write

HOSTILE = "<script>$x^$"


@pytest.fixture
def calls(monkeypatch):
    """Studies that only note how they were called."""
    calls = []

    def module(name):
        page = Page("A study")
        page.callout("a > b & <c>")
        page.paragraph("detail")
        page.images["figure"] = b"png"
        result = Study(stand_in=True, quick=False)
        vars(result)["page"] = page
        return SimpleNamespace(run=lambda table, **options: calls.append((name, options)) or result)

    monkeypatch.setattr(reproduce, "import_module", module)
    monkeypatch.setattr(reproduce, "cores", lambda: 1)
    return calls


def written():
    return sorted(path.as_posix() for path in Path().rglob("*") if path.is_file() and path.suffix != ".csv")


def test_all_writes_each_study_under_figures(command, calls):
    done = command("reproduce", "all")
    assert written() == [
        f"figures/{name}/{file}" for name in sorted(reproduce.STUDIES) for file in ("figure.png", "index.html")
    ]
    assert done.out.count("a > b & <c>") == 4 and "detail" not in done.out
    assert {(options["seed"], options["quick"]) for _, options in calls} == {(0, False)}


@pytest.mark.parametrize("words", ["--quick", "--seed 1", "--data mixes.csv", "--group none", "--target flow"])
def test_a_changed_run_leaves_figures_alone(command, calls, words):
    write("mixes.csv", mixes())
    assert command("reproduce", "marine-uhpc", *words.split()).code == 0
    assert written() == ["refimpl-out/marine-uhpc/figure.png", "refimpl-out/marine-uhpc/index.html"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("all --data mixes.csv", "--data is for one study"),
        ("creep --sheet 2", "there is no --data"),
        ("creep --missing none", "there is no --data"),
        ("all --exclude water", "--exclude is for one study"),
        ("creep --seed -1", "--seed must be"),
        ("creep --data absent.csv", "absent.csv"),
        ("creep --out mixes.csv/here", "cannot write to the folder mixes.csv"),
    ],
)
def test_bad_options_are_refused_before_any_work(command, calls, words, cause):
    write("mixes.csv", mixes())
    done = command("reproduce", *words.split())
    assert (done.code, calls, written()) == (2, [], []) and cause in done.err


def test_a_folder_that_cannot_be_written_is_refused_before_any_work(command, calls, monkeypatch):
    monkeypatch.setattr(outputs, "TemporaryFile", Mock(side_effect=PermissionError))  # permissions do not bind root
    assert (command("reproduce", "all").code, calls) == (2, [])


@pytest.mark.parametrize(("study", "figures"), [("marine-uhpc", 6), ("fibre-scc", 4)])
def test_a_users_table_gives_a_page(command, study, figures):
    columns = mixes()
    write("mixes.csv", {HOSTILE: columns.pop("strength"), "水泥": columns.pop("cement"), **columns})
    done = command("reproduce", study, "--data", "mixes.csv", "--target", HOSTILE, "--quick", "--out", "here")
    assert done.code == 0 and f"{study}: " in done.err and "warning" not in done.err
    assert all(words in done.out for words in ("your table stands in (60 rows)", "not a reproduction", "quick run"))
    html = Path("here", study, "index.html").read_text(encoding="utf-8")
    assert "<script>" not in html and "&lt;script&gt;$x^$" in html and "水泥" in html and "Yeh (" not in html
    assert ("[1] is 水泥" in html) == (study == "fibre-scc")  # the other's figures name no input
    assert len(list(Path("here", study).glob("*.png"))) == html.count("<img") == figures


@pytest.mark.parametrize("study", reproduce.SHARING)
def test_two_processes_write_the_same_page(command, study):
    for jobs in "12":
        assert command("reproduce", study, "--quick", "--jobs", jobs, "--out", jobs).code == 0
    assert Path("1", study, "index.html").read_bytes() == Path("2", study, "index.html").read_bytes()
