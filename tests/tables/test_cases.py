"""Simulated tables that release 0.1.0 misread, and their siblings. The right values are written in the files."""

from math import nan
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from refimpl import read_table

CASES = Path(__file__).parents[1] / "cases" / "tables"
HEAD, BODY = "mix,cement,fc\n", "A,300,30\nB,350,36\nC,400,44\nD,420,47\n"
ONCE = "mix,slag,cement,age,fc\nA,50,300,7,20\n,,,28,30\nB,,350,7,25\n,,,28,\n"


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        (tmp_path / "t.csv").write_text(text, encoding=saved_as)
        return read_table(tmp_path / "t.csv", **options)

    return read


@pytest.mark.parametrize("name", ["pct_new.csv", "pct_new.xlsx"])
def test_per_cent_under_a_header_that_says_so(name):
    ash = read_table(CASES / name)["ash"]
    assert (ash.numbers.tolist(), ash.unit, ash.fractions.tolist()) == ([40], "%", [0.4])


def test_weeks_hours_and_years():
    assert read_table(CASES / "weeks_new.csv").numbers("age", "days").tolist() == [28]
    assert read_table(CASES / "hours_new.csv").numbers("age", "days").tolist() == [1]
    assert_array_equal(read_table(CASES / "ages.csv").numbers("age"), read_table(CASES / "ages_ok.csv").numbers("age"))


@pytest.mark.parametrize("name", ["scm.csv", "scm_new.csv", "ditto.csv", "blank_slag.csv", "fibre_blank.csv"])
def test_blanks_stay_blank(name):
    _, *rows = (line.split(",") for line in (CASES / name).read_text().splitlines())
    blanks = [cells.count("") for cells in zip(*rows, strict=True)]
    assert [column.missing for column in read_table(CASES / name).columns] == blanks and any(blanks)


@pytest.mark.parametrize(
    ("name", "rows"), [("footer_describe.csv", 4), ("last_mix_named_max.csv", 5), ("last_row_with_remark.csv", 5)]
)
def test_only_true_statistics_are_dropped(name, rows):
    assert read_table(CASES / name).rows.tolist() == list(range(2, rows + 2))


@pytest.mark.parametrize("last", ["Max,450,50", "SD,300,28", "N,400,44", "Min,280,27", "E,367.5,39.25", "50%,386,41"])
def test_a_last_mix_with_the_name_or_the_numbers_of_a_statistic(read, last):
    assert len(read(HEAD + BODY + last)) == 5


def test_an_untested_last_mix_after_an_empty_row_is_no_mean(read):
    assert len(read("mix,w/c,fc\nM1,0.4,30\nM2,0.5,36\nM3,0.4,41\n\nM4,0.4,")) == 4


def test_statistics_of_each_block_that_repeat_its_recipe(read):
    block = "{0},1,{1}0\n{0},2,{1}2\n{0},3,{1}4\n{0},Mean,{1}2\n{0},SD,2\n".format
    assert read("cement,cube,fc\n" + block(300, 3) + block(350, 4)).numbers("fc").tolist() == [30, 32, 34, 40, 42, 44]


def test_a_mean_that_is_not_the_mean_gets_a_question(read):
    with pytest.raises(ValueError, match="row 6 is called 'Mean'.*--last-row 5.*--last-row 6"):
        read(HEAD + BODY + "Mean,350,36.7")
    assert [len(read(HEAD + BODY + "Mean,350,36.7", last_row=row)) for row in (5, 6)] == [4, 5]


def test_subheadings_become_a_column(read):
    assert read_table(CASES / "subheadings.csv")["subheading"].labels == ["Water cured"] * 2 + ["Air cured"] * 2
    ages = read("cement,fc\n7 days,\n300,20\n350,25\n28 days,\n300,30\n350,36\n").numbers("subheading")
    assert ages.tolist() == [7, 7, 28, 28]
    assert read(HEAD + "A,300,30\nCuring: steam\nA,300,35\n")["subheading"].labels == ["", "Curing: steam"]


def test_a_mix_without_values_is_no_subheading(read):
    table = read(HEAD + "M1,300,30\nM2,,\nM3,350,36\nM4,360,37\n")
    assert (table.names, len(table)) == (["mix", "cement", "fc"], 4)
    assert read("name,co2\ncement,1\nslag,\nwater,3\nash,\n")["co2"].missing == 2
    assert len(read(HEAD + BODY + "Control,,\n")) == 5


def test_formulas_without_saved_values():
    table = read_table(CASES / "unsaved_formulas.xlsx")
    assert "'w/c' has formulas with no saved values" in table.notes[0]
    with pytest.raises(ValueError, match="no saved values; open the workbook and save it again$"):
        table.numbers("w/c")


def test_a_mix_written_once_gets_a_question(read):
    with pytest.raises(ValueError, match="'mix', 'slag', 'cement' are blank in rows 3, 5.*--fill-down.*--no-fill-down"):
        read(ONCE)
    assert_array_equal(read(ONCE, fill_down=False).numbers("cement"), [300, nan, 350, nan])
    table = read(ONCE, fill_down=True)
    assert table["mix"].labels == ["A", "A", "B", "B"] and "rows 3, 5" in table.notes[0]
    expected = [[50, 50, nan, nan], [300, 300, 350, 350], [7, 28, 7, 28], [20, 30, 25, nan]]
    assert_array_equal([column.numbers for column in table.columns[1:]], expected)


@pytest.mark.parametrize(
    "text",
    [
        "No.,cement,water,age,fc\n1,300,180,7,20\n2,,,28,30\n3,350,170,7,25\n4,,,28,36\n",
        "lot,p,q,x,y\nK,300,180,7,20\n,,,28,30\nL,350,170,7,25\n,,,28,36\n",
    ],
)
def test_other_tables_written_once(read, text):
    with pytest.raises(ValueError, match="--fill-down"):
        read(text)
    assert read(text, fill_down=True).columns[2].numbers.tolist() == [180, 180, 170, 170]


def test_absent_ingredients_get_no_question(read):
    assert_array_equal(read("ash,slag,fc\n50,20,30\n,,35\n60,10,31\n,,36\n").numbers("ash"), [50, nan, 60, nan])


def test_a_source_written_once_is_filled_but_not_the_other_blanks(read):
    table = read("slag,cement,fc,paper\n50,300,30,P\n,350,35,\n,320,31,Q\n40,310,33,\n", fill_down=True)
    assert table["paper"].labels == ["P", "P", "Q", "Q"] and table["slag"].missing == 2


def test_a_word_names_its_cell_and_the_way_on(read):
    text = HEAD + BODY.replace("44", "Broken")
    with pytest.raises(ValueError, match="row 4, column 'fc': 'Broken' is not a number.*--missing WORD"):
        read(text).numbers("fc")
    assert_array_equal(read(text, missing="broken").numbers("fc"), [30, 36, nan, 47])


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_note_names_another_encoding(read, encoding):
    (note,) = read("Béton,fc\n1,2\n", encoding).notes
    assert encoding in note and "--encoding" in note
    assert read("Béton,mix\n1,A\n").notes == ()


def test_a_mask_is_honoured():
    masked = np.ma.masked_greater([1, 999, 3], 100)
    table = read_table({"a": masked, "b": masked / 2, "c": list(masked), "d": np.ma.array([*"xyx"], mask=[0, 1, 0])})
    assert [column.missing for column in table.columns] == [1, 1, 1, 1]
    assert_array_equal(table.numbers("a"), [1, nan, 3])
