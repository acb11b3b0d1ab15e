import pytest

from refimpl.concrete.design.ingredients import read_amounts

INPUTS = ["cement", "slag", "water"]


def read(tmp_path, text, column=None):
    (tmp_path / "f.csv").write_text(text, encoding="utf-8")
    return read_amounts(tmp_path / "f.csv", INPUTS, "factor", column)


@pytest.mark.parametrize(
    "text",
    [
        "ingredient,factor\ncement,0.9\nslag,0.07\n",
        "cement,0.9\nslag,0.07\n",
        "\ufeffStoff;CO2 (kg/kg)\r\ncement;0,9\r\nslag;0,07\r\n",
        "source,CO2,material\nplant A,0.9,cement\nplant B,0.07,slag\n",
        "ingredient,factor,year\ncement,0.9,2020\nslag,0.07,2021\n",
        "cement,slag\n0.9,0.07\n",
    ],
)
def test_layouts(tmp_path, text):
    assert read(tmp_path, text) == {"cement": 0.9, "slag": 0.07}


@pytest.mark.parametrize("text", ["ingredient,factor\ncement,1\n", "cement,1\n", "cement\n1\n"])
def test_a_single_ingredient(tmp_path, text):
    assert read(tmp_path, text) == {"cement": 1}


def test_a_named_column(tmp_path):
    assert read(tmp_path, "name,price,CO2\ncement,0.1,0.9\nslag,0.05,0.07\n", "co2") == {"cement": 0.9, "slag": 0.07}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,price,CO2\ncement,0.1,0.9\nslag,0.05,0.07\n", "name one with --factor"),
        ("name,factor\ncement,1\ncement,2\nslag,3\n", "'cement' is listed twice"),
        ("name,factor\ncement,1\nslag,\nwater,3\n", "'slag' has no number"),
        ("name,factor\ncement,1\nwater,3\nslag,\n", "'slag' has no number"),
        ("name,factor\ncement,1\nslag,cheap\nwater,3\n", "'cheap' is not a number"),
        ("name,factor\ncement,1\nwater,3\nslag,cheap\n", "slag|cheap"),
        ("name,factor\ncement,\nslag,1\nwater,3\n", "cement"),
        ("name,factor\ncement,1\n,2\nwater,3\n", "no ingredient is named in row 3"),
        ("factor\n1\n2\n", "a column of ingredients"),
    ],
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text)


def test_a_refusal_advises_no_option_that_design_lacks():
    with pytest.raises(ValueError, match="correct or empty such cells$"):
        read_amounts({"material": ["cement", "slag", "water"], "price": ["1", "2", "free"]}, ["cement"], "factor")
