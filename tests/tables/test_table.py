import pytest

from refimpl.tables.read import read_table
from refimpl.tables.table import category_key, name_rows

NAMES = ["Fly ash (kg/m³)", "Compressive strength of cubes (MPa)", "Age (d)", "Age (h)", "D", "d"]
TABLE = read_table(dict.fromkeys(NAMES, 1))


@pytest.mark.parametrize("typed", ["Fly ash (kg/m³)", " FLY\nASH (kg/m3)", "fly_ash", "flyash"])
def test_a_name_matches_despite_case_spacing_and_unit(typed):
    assert typed in TABLE
    assert TABLE[typed].name == NAMES[0]


def test_an_exact_name_wins_and_an_ambiguous_one_is_refused():
    assert (TABLE["d"].name, TABLE["D"].name) == ("d", "D")
    with pytest.raises(ValueError, match=r"any of the columns 'Age \(d\)', 'Age \(h\)'"):
        TABLE["age"]


@pytest.mark.parametrize(("typed", "nearest"), [("strenght", "Compressive"), ("fly ash (lb/yd3)", "Fly ash")])
def test_another_name_gets_the_nearest(typed, nearest):
    assert typed not in TABLE
    with pytest.raises(ValueError, match=f"the nearest are '{nearest}"):
        TABLE[typed]


def test_a_column_of_words_has_no_numbers():
    with pytest.raises(ValueError, match="row 2, column 'a': 'steel' is not a number"):
        read_table({"a": ["", "steel", "steel"]}).numbers("a")


def test_category_keys():
    assert len(set(map(category_key, ["Béton 1", "BE\u0301TON\xa01", "béton１ "]))) == 1
    assert category_key("CEM I") != category_key("CEM II")


def test_long_lists_of_rows_are_cut_short():
    assert name_rows(range(1, 20, 2)) == "rows 1, 3, 5, 7, 9, 11 and 4 more"


def test_a_last_full_stop_makes_no_new_category():
    assert read_table({"fibre": ["steel", "steel.", "steel", "PP"]})["fibre"].labels == ["steel"] * 3 + ["PP"]
