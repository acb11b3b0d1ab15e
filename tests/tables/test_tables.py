"""Each file here is a way of saving a table whose values are written out in the test."""

import csv
import json
from math import nan

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import refimpl
from refimpl.data import example_path
from refimpl.tables import grid
from refimpl.tables.read import read_table

HEAD = "mix,cement,water,fc\n"
BODY = "A,300,180.5,31\nB,350,175,42.25\nC,1040,160,55\nD,410,158,47\n"
MIXES = {"cement": [300, 350, 1040, 410], "water": [180.5, 175, 160, 158], "fc": [31, 42.25, 55, 47]}
GERMAN = (HEAD + BODY).replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "t.csv").write_bytes(text.encode())
        return read_table(tmp_path / "t.csv", **options)

    return read


def check(table, expected):
    assert [column.name for column in table.columns if column.kind == "number"] == list(expected)
    for name, values in expected.items():
        assert_array_equal(table.numbers(name), values)


SAME = {
    "clean": HEAD + BODY,
    "semicolons": GERMAN,
    "thousands points": GERMAN.replace("1040", "1.040"),
    "thousands commas": HEAD + BODY.replace("1040", '"1,040"'),
    "thousands spaces": GERMAN.replace("1040", "1\u202f040"),
    "thousands apostrophes": HEAD + BODY.replace("1040", "1’040"),
    "quoted decimal commas": HEAD + BODY.replace("180.5", '"180,5"').replace("42.25", '"42,25"'),
    "tabs": GERMAN.replace(";", "\t").replace("A", "Mix 1"),
    "spaces": (HEAD + BODY).replace(",", "   "),
    "spaces and decimal commas": GERMAN.replace(";", " "),
    "spaces under a comment": "# made by a script\n# " + (HEAD + BODY).replace(",", " "),
    "markdown": "".join(f"| {row.replace(',', ' | ')} |\n" for row in (HEAD + "---,---:,:--,---\n" + BODY).split()),
    "spaces round commas": (HEAD + BODY).replace(",", " , "),
    "sizes with spaces": HEAD + BODY.replace("\n", " \n").replace("A", "50 x 50 x 50").replace("B", "40 x 40 x 160"),
    "sep line": "sep=;\n" + GERMAN,
    "old Mac lines": (HEAD + BODY).replace("\n", "\r"),
    "doubled returns": (HEAD + BODY).replace("\n", "\r\r\n"),
    "title": "Trial mixes, 2024\n" + HEAD + BODY,
    "padded title": "Trial mixes,,,\n,,,\n" + HEAD + BODY,
    "centred title": ",Trial mixes,,\n" + HEAD + BODY,
    "title and year": "Trial mixes\n2024\n" + HEAD + BODY,
    "settings": "Operator,Lab 2\nTemperature,23\nHumidity,50,%\nSpecimens,4\n" + HEAD + BODY,
    "padded settings": "Temperature,23,,\nOperator,Lab 2,,\n" + HEAD + BODY,
    "settings side by side": "Project:,Bridge,Batch:,12\nDate:,1.3.2024,Temperature:,20\n" + HEAD + BODY,
    "a machine's log": "V|1|2\n\nOperator\t\tTime:\t18,2\ts\nMass\t1950\n\n"
    + "Log\t\t\tTime:\t5\ts\n"
    + GERMAN.replace("\nC", "\n\nLog;;;Time:;9;s\n" + GERMAN.split()[0] + "\nC").replace(";", "\t"),
    "long preamble": "".join(f"Setting {i};{i}\n" for i in range(150)) + "\n" + GERMAN,
    "units": HEAD + ",kg/m³,l/m3,N/mm²\n" + BODY,
    "units in brackets": HEAD + "[-],[kg],(litres),[MPa]\n" + BODY,
    "named units": HEAD + "Unit,kg,litres,MPa\n" + BODY,
    "units of dashes": HEAD + "-,-,-,-\n" + BODY,
    "one unit": HEAD + ",,,MPa\n" + BODY,
    "groups": ",Ingredients,,Result\n" + HEAD + BODY,
    "groups and units": "mix,Ingredients,,fc\n,cement,water,\n,kg,kg,MPa\n\n" + BODY,
    "numbered columns": HEAD + "(1),(2),(3),(4)\n" + BODY,
    "empty rows": "\n\n" + HEAD + "\n" + BODY.replace("\nC", "\n,,,\n \nC") + ",,,\n" * 5,
    "empty columns": "".join(f",,{row},,\n" for row in (HEAD + BODY).split()),
    "trailing commas in data": HEAD + BODY.replace("\n", ",\n"),
    "header again": HEAD + BODY.replace("\nC", "\n" + HEAD + "C"),
    "comment": HEAD + BODY.replace("\nC", "\n# new batch, wet sand\nC"),
    "total": HEAD + BODY + "Total,2100,673.5,175.25\n",
    "total of one column": HEAD + BODY + ",,Sum:,175.25\n",
    "unnamed total": HEAD + BODY + ",2100,673.5,175.25\n",
    "total in Finnish": HEAD + BODY + "Yhteensä,2100,673.5,175.25\n",
    "mean with a longer name": HEAD + BODY + "Average strength (MPa),,,43.8\n",
    "tolerances": HEAD + BODY.replace("31", "31 ± 2").replace("55", "55+/-1.5"),
    "unnamed mean": HEAD + BODY + "\n,525,168.4,43.8\n",
    "unnamed mean and deviation": HEAD + BODY + "\n,525,168.4,43.8\n,346.3,11.1,10.1\n",
    "statistics": HEAD + BODY + "Min,300,158,31\nMax,1040,180.5,55\nMean,525,168,44\nSD,346,11,10\nCV (%),66,7,23\n",
    "describe": HEAD + BODY + "\ncount,4,4,4\nmean,525,168,44\n25%,337,159,39\nmax,1040,180.5,55\n",
    "averages within": HEAD + BODY.replace("\nC", "\nAverage,325,177.75,36.6\nC") + "Average,725,159,51\n",
    "notes": HEAD + BODY + "Note: cured at 20 °C, 95 % RH\n* estimated\nSource: our laboratory,,,\n",
    "notes with numbers": HEAD + BODY + "\nTested by,Lab 2\nTemperature:,23\n",
    "notes with many commas": HEAD + BODY + "Cured in water, dried, capped, weighed, and then tested\n",
    "rules": "-----\n" + HEAD + BODY + "=======\n",
    "full-width digits": HEAD + BODY.replace("350", "３５０").replace("42.25", "４２．２５"),
    "a row of no-break spaces": HEAD + BODY.replace("\nC", "\n\xa0,\u3000,,\t\nC"),
    "no-break spaces": HEAD + BODY.replace("350", "\xa0350\xa0"),
    "units in cells": HEAD + BODY.replace("\n", " MPa\n"),
    "line break in a cell": HEAD + BODY.replace("B", '"B\nsecond, batch"'),
    "inch marks": HEAD + BODY.replace("B", '6" cube'),
    "Excel's text formulas": HEAD + BODY.replace("350", '="350"'),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_the_same_table_saved_in_another_way(read, text):
    table = read(text)
    check(table, MIXES)
    assert table.names == ["mix", *MIXES]


def numbered(*columns):
    return {f"column {j}": column for j, column in enumerate(columns, 1) if column}


OTHER = {
    "no header": (BODY, numbered(None, *MIXES.values())),
    "no header, counted labels": ("M1,1,2\nM2,3,4\n", numbered(None, [1, 3], [2, 4])),
    "no header, under a title": ("My mixes\n1,2,3\n4,5,6\n", numbered([1, 4], [2, 5], [3, 6])),
    "MATLAB's ascii": ("   1.0000000e+00  -2.5000000e-01\n   3.0e+00   4.0D+00\n", numbered([1, 3], [-0.25, 4])),
    "aligned names": (
        "Fly ash   Water (kg)\n10        150\n20        160\n",
        {"Fly ash": [10, 20], "Water (kg)": [150, 160]},
    ),
    "one column": ("Cube strength\n30\n41.5\n", {"Cube strength": [30, 41.5]}),
    "one column of commas": ("fc\n30,5\n41\n28,25\n", {"fc": [30.5, 41, 28.25]}),
    "one column, title and unit": ("Results\nfc\nMPa\n30\n41\n", {"fc": [30, 41]}),
    "one column, no header": ("30\n41\n", numbered([30, 41])),
    "one column with an empty cell": ('fc\n30\n""\n41\n', {"fc": [30, 41]}),
    "two columns of integers": ("age,fc\n7,30\n28,41\n", {"age": [7, 28], "fc": [30, 41]}),
    "two columns and settings": ("Lab;B\nRH;50\n\nt;F\n1;2\n2;5\n3;9\n", {"t": [1, 2, 3], "F": [2, 5, 9]}),
    "one row": ("a,b\n1,2.5\n", {"a": [1], "b": [2.5]}),
    "one row and no header": ("5,2.5,3", numbered([5], [2.5], [3])),
    "one row with a gap": ("a,b,c\nx,,3\n", {"c": [3]}),
    "a first mix without a value": ("mix,fc\nA,-\nB,30\n", {"fc": [nan, 30]}),
    "a letter and a dash as units": ("age,w/c\nd,-\n7,0.4\n", {"age": [7], "w/c": [0.4]}),
    "one row after an empty column of tabs": ("\tmix\tash\tfc\n\tMix 1\t10\t30\n", {"ash": [10], "fc": [30]}),
    "letters that are units too": ("Trial\nc,w,s\n1,2,3\n", {"c": [1], "w": [2], "s": [3]}),
    "ages": ("mix,3,7,28\nA,10,20,30\nB,11,21,31\n", {"3": [10, 11], "7": [20, 21], "28": [30, 31]}),
    "ages after inputs": ("w/b,7,28\n0.4,20,30\n0.5,15,25\n", {"w/b": [0.4, 0.5], "7": [20, 15], "28": [30, 25]}),
    "only ages": ("7,28\n20.5,30\n15,25\n", {"7": [20.5, 15], "28": [30, 25]}),
    "years": ("plant,2019,2020\nNorth,20,30\nSouth,15,25\n", {"2019": [20, 15], "2020": [30, 25]}),
    "ages under a group": ("mix,fc,\n,7,28\nA,20,30\nB,15,25\n", {"fc 7": [20, 15], "fc 28": [30, 25]}),
    "ages beside names under groups": (
        ",Mix,,fc,\nno,c,w,7,28\n1,3,2,5,6\n",
        {"no": [1], "c": [3], "w": [2], "fc 7": [5], "fc 28": [6]},
    ),
    "ages under a title": ("Strength\nmix,7,28\n,MPa,MPa\nA,20,30\n", {"7": [20], "28": [30]}),
    "ages with units": ("mix,7 d,28 d\nA,20,30\n", {"7 d": [20], "28 d": [30]}),
    "a first row that looks like ages": ("a,b,c\n3,7,28\n4,8,30\n", {"a": [3, 4], "b": [7, 8], "c": [28, 30]}),
    "pandas' numbered names": (",0,1\n0,2.5,3.5\n1,4.5,5.5\n", {"column 1": [0, 1], "0": [2.5, 4.5], "1": [3.5, 5.5]}),
    "pandas' index": (",a\n0,5\n1,6\n", {"column 1": [0, 1], "a": [5, 6]}),
    "R's row names": ('"a" "b"\n"1" 5 6\n"2" 7 8\n', {"column 1": [1, 2], "a": [5, 7], "b": [6, 8]}),
    "repeated names": ("a,a,,a #2\n1,2,3,4\n", {"a": [1], "a #3": [2], "column 3": [3], "a #2": [4]}),
    "repeated under groups": (
        "Sand,,Fibre,\nmass,size,mass,size\n1,2,3,4\n",
        {"Sand mass": [1], "Sand size": [2], "Fibre mass": [3], "Fibre size": [4]},
    ),
    "repeated over units": ("fc,fc\nMPa,psi\n30,4351\n", {"fc (MPa)": [30], "fc (psi)": [4351]}),
    "wrapped names": ("Fly,Silica\nash,fume\n1,2\n", {"Fly ash": [1], "Silica fume": [2]}),
    "line break in a name": ('"Fly\nash",b\n1,2\n', {"Fly ash": [1], "b": [2]}),
    "short rows": ("a,b,c\n1,2\n4,5,6\n", {"a": [1, 4], "b": [2, 5], "c": [nan, 6]}),
    "gaps": ("a,b\nn/a,1\n-,2\n#DIV/0!,3\n#N/A,4\n,5\nNaN,6\n7,7\n", {"a": [nan] * 6 + [7], "b": range(1, 8)}),
    "a first row of gaps": ("mix,a,b\nA,n/a,n/a\nB,1,2\n", {"a": [nan, 1], "b": [nan, 2]}),
    "a last row without its result": ("mix,fc\nA,30\nB,\n", {"fc": [30, nan]}),
    "percentages": ("a;b\n10%;1\n0;2\n1,1 %;3\n", {"a": [10, 0, 1.1], "b": [1, 2, 3]}),
    "minus signs": ("a,b\n−1.5,1e−3\n–2,+4\n", {"a": [-1.5, -2], "b": [0.001, 4]}),
    "three decimals": ("a,b\n1.234,5\n2.345,6\n", {"a": [1.234, 2.345], "b": [5, 6]}),
    "days": ("age,b\n1 day,5\n28 days,6\n", {"age": [1, 28], "b": [5, 6]}),
    "prices": ('a,b\n"$1,200.50",5\n$3,6\n', {"a": [1200.5, 3], "b": [5, 6]}),
    "the unit of the header": ("fc (MPa),b\n30,5\n41 MPa,6\n", {"fc (MPa)": [30, 41], "b": [5, 6]}),
    "a centre point": ("a,b\n1,1\n3,1\n1,3\n3,3\n2,2\n", {"a": [1, 3, 1, 3, 2], "b": [1, 1, 3, 3, 2]}),
    "doubling": ("a,b\n1,2\n1,2\n2,4\n4,8\n", {"a": [1, 1, 2, 4], "b": [2, 2, 4, 8]}),
    "average quality": ("grade,a\ngood,9\nAverage,5\npoor,1\nAverage,6\n", {"a": [9, 5, 1, 6]}),
    "an average by chance": ("grade,a\ngood,9\npoor,1\nAverage,5\nAverage,7\ngood,8\n", {"a": [9, 1, 5, 7, 8]}),
    "a row number and 28": (",a\n1,28\n2,30\n", {"column 1": [1, 2], "a": [28, 30]}),
    "ages under a centred group": (",fc,\nmix,7,28\nA,20,30\nB,15,25\n", {"fc 7": [20, 15], "fc 28": [30, 25]}),
    "units between names": ("Cement,Water\nkg,kg\nC,Wa\n3,1\n", {"Cement C": [3], "Water Wa": [1]}),
    "a mix called SD": ("mix,a\nOPC,9\nFA,5\nSD,1\n", {"a": [9, 5, 1]}),
    "mixes called #1": ("mix,a,b\n#1,9,1\n\n#3,1,\n", {"a": [9, 1], "b": [1, nan]}),
}


@pytest.mark.parametrize(("text", "expected"), OTHER.values(), ids=OTHER)
def test_other_shapes(read, text, expected):
    check(read(text), expected)


REFUSED = {
    "1.234": ("a;b\n1.234;5\n980;6\n", "row 2, column 'a': '1.234'.*--decimal"),
    "1,234": ('a,b\n5,5\n"1,234",6\n', "row 3, column 'a': '1,234'.*--decimal"),
    "unquoted comma": (HEAD + BODY.replace("42.25", "42,25"), "row 3 has 5 cells where the header has 4"),
    "gap between spaces": ("a b c\n1 2 3\n4 6\n7 8 9\n", "row 3 has 2 cells"),
    "open quote": (HEAD + BODY.replace("B", '"B'), "row 3 .*quote"),
    "ditto marks": (HEAD + BODY.replace("B", '"').replace("C", '"'), "row 3 opens a quote"),
    "two tables": (HEAD + BODY + "\nsieve,size,passing\nS1,4,95\nS2,2,70\n", "row 7.*--last-row 5 or --header 7"),
    "huge cell": (HEAD + BODY.replace("B", " " * 200_000), "row 3 has a cell of more than the limit"),
    "nothing": (" \n,,\n", "nothing in it"),
    "only a header": (HEAD, "no rows under the header"),
    "web page": ("<html><table><tr><td>1", "web page"),
    "damaged workbook": ("PK\x03\x04 and no more", "damaged"),
}


@pytest.mark.parametrize(("text", "message"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(ValueError, match=f"t.csv: .*{message}"):
        read(text)


def test_options_settle_what_the_file_does_not(read):
    check(read(REFUSED["1.234"][0], decimal="comma"), {"a": [1234, 980], "b": [5, 6]})
    check(read(REFUSED["1.234"][0], decimal="point"), {"a": [1.234, 980], "b": [5, 6]})
    check(read(REFUSED["two tables"][0], last_row=5), MIXES)
    check(read(REFUSED["two tables"][0], header=7), {"size": [4, 2], "passing": [95, 70]})
    check(read("5,1\n2,3\n", header=1), {"5": [2], "1": [3]})
    check(read("7,28\n2,3\n", header="none"), numbered([7, 2], [28, 3]))
    check(read("a:b\n1:2\n", delimiter=":"), {"a": [1], "b": [2]})
    check(read("1,5\n2,5\n", decimal=","), numbered([1.5, 2.5]))


@pytest.mark.parametrize(
    "option", [{"header": 0}, {"header": "x"}, {"decimal": "x"}, {"delimiter": "ab"}, {"last_row": 0}, {"sheet": "a"}]
)
def test_bad_options(read, option):
    with pytest.raises(ValueError, match=next(iter(option)).replace("_", "-")):
        read(HEAD + BODY, **option)


def test_what_is_skipped_is_reported(read):
    table = read("Title\n" + HEAD + BODY + "Mean,525,168,44\nNote: wet\n")
    assert table.rows.tolist() == [3, 4, 5, 6]
    assert set(table.notes) == {
        "skipped row 1 above the table",
        "skipped row 7: totals or statistics ('Mean')",
        "skipped row 8: remarks ('Note: wet')",
    }


@pytest.mark.parametrize("row", [0, 2, 3])
@pytest.mark.parametrize("column", [0, 1, 2])
@pytest.mark.parametrize("word", ["broken", "inf", "1e999", "1_0", "<5", "3-4", "10³", "2024-03-01", "5 psi", "12%"])
def test_a_stray_is_named_and_leaves_a_number_column(read, row, column, word):
    cells = [list(map(str, values)) for values in zip(*MIXES.values(), strict=True)]
    cells[row][column] = word
    table, name = read("cement,water,fc\n" + "\n".join(map(",".join, cells))), list(MIXES)[column]
    assert (len(table), table[name].kind, table[name].strays.tolist()) == (4, "number", [row])
    with pytest.raises(ValueError, match=f"row {row + 2}, column '{name}': '{word}'"):
        table.numbers(name)


@pytest.mark.parametrize(
    "text", ["mix,fc\nA,lost\nB,30\nC,41\n", "mix,fc\nB,30\nA,lost\nC,41\nD,5\n", "fc\n30\nlost\n41\n"]
)
def test_a_stray_in_the_only_number_column_is_no_header(read, text):
    column = read(text)["fc"]
    assert (column.name, [column.cells[i] for i in column.strays]) == ("fc", ["lost"])


def test_a_slip_of_the_decimal_mark_is_not_read_as_thousands(read):
    assert read('w/b,a\n0.45,1\n1.05,2\n"1,125",3\n0.875,4\n')["w/b"].strays.tolist() == [2]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["Steel", "steel ", "PP", "STEEL"], "category"),
        (["0", "steel", "0", "PP", "0", "steel", "PP", "0"], "category"),
        (["42.5N", "42.5R", "42.5N", "52.5N"], "category"),
        ([True, False, True], "category"),
        (["M1", "M2", "M3"], "text"),
        (["01.03.2024", "01.03.2024", "02.03.2024", "02.03.2024"], "text"),
        (["lost", "lost", "lost", "lost", "1", "2", "3"], "number"),
        (["7 d", "28 d", "56 d", "1 y"], "number"),
        (["1a", "1b", "2a", "2b"], "text"),
        (["", None, "n/a"], "empty"),
    ],
)
def test_kinds(cells, kind):
    assert read_table({"a": cells})["a"].kind == kind


def test_labels_take_the_commonest_spelling():
    table = read_table({"a": ["STEEL", "Steel", "Steel", "None", "NA", "-"], "b": ["NA", "RA"] * 3})
    assert table["a"].labels == ["Steel", "Steel", "Steel", "None", "", ""]
    assert table["b"].labels == ["NA", "RA"] * 3


def test_tables_in_memory():
    frame = pd.DataFrame({"a": pd.array([1, None], dtype="Int64"), "b": [0.1, nan], "c": ["x", None]})
    frame["day"] = pd.to_datetime(["2024-03-01", None])
    table = read_table(frame)
    check(table, {"a": [1, nan], "b": [0.1, nan]})
    assert [column.missing for column in table.columns] == [1, 1, 1, 1]
    assert read_table(table) is table
    check(read_table({"a": np.array([1.234, 2]), "age": 28}), {"a": [1.234, 2], "age": [28, 28]})
    check(read_table([{"a": 1}, {"a": np.int64(2), "b": np.float32(3)}]), {"a": [1, 2], "b": [nan, 3]})
    for bad, message in [({"a": [1], "b": [1, 2]}, "column 'b'"), ({}, "no rows"), (np.eye(2), "not ndarray")]:
        with pytest.raises(ValueError, match=message):
            read_table(bad)


@pytest.mark.parametrize(("limit", "what"), [("MAX_ROWS", "rows"), ("MAX_COLUMNS", "columns"), ("MAX_CELLS", "cells")])
def test_limits(read, monkeypatch, limit, what):
    monkeypatch.setattr(grid, limit, 3)
    with pytest.raises(ValueError, match=f"{what}, and the limit is 3"):
        read(HEAD + BODY)


def test_unused_rows_and_columns_do_not_count_against_the_limits(read):
    check(read((HEAD + BODY).replace("\n", "," * 16_380 + "\n")), MIXES)
    check(read(HEAD + BODY + ",,,\n" * 1_048_570), MIXES)


@given(
    st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 3), min_size=1, max_size=3),
    st.sampled_from([",.", ";,", "\t.", "\t,", " .", "|."]),
)
def test_every_float_comes_back(tmp_path_factory, rows, marks):
    path = tmp_path_factory.getbasetemp() / "floats.csv"
    lines = [["x1", "x2", "x3"], *([f"{value:.17e}".replace(".", marks[1]) for value in row] for row in rows)]
    path.write_text("\n".join(map(marks[0].join, lines)))
    check(read_table(path), dict(zip(lines[0], np.transpose(rows), strict=True)))


@pytest.mark.parametrize("mark", ",;")
def test_a_sparse_first_row_does_not_make_a_later_one_the_header(read, mark):
    table = read("mix,slump,fc7,fc28\nA,,,30\nB,80,broken,lost\nC,90,21,32\nD,70,25,36\nE,75,24,33".replace(",", mark))
    assert (table.names, len(table)) == (["mix", "slump", "fc7", "fc28"], 5)


CELLS = ["1", "7", "28", "1.234", " 0.50", "-2e3", "-0.3", "", "-", "1.2.3", "3-4", "1.234.567", "5%", " é x", "Mean"]


@given(
    st.lists(st.tuples(*[st.sampled_from(CELLS)] * 3), max_size=4),
    st.sampled_from(["a,b (%),c", "# a,a,c", '"x, y",age,fc']),
    st.sampled_from(["\n", "\r\n"]),
)
def test_cells_are_split_as_the_csv_module_splits_them(tmp_path_factory, rows, header, end):
    """A quote in the last line sends every line through that module."""
    found = []
    for last in ("4,5,6", '4,5,"6"'):
        path = tmp_path_factory.getbasetemp() / "plain.csv"
        path.write_bytes(end.join([header, "1,2,3", *map(",".join, rows), last]).encode())
        try:
            table = read_table(path, delimiter=",")
        except ValueError as error:
            found.append(str(error))
        else:
            columns = [(c.name, c.unit, list(c.cells), str(c.numbers.tolist())) for c in table.columns]
            found.append((table.rows.tolist(), table.notes, columns))
    assert found[0] == found[1]


def test_a_long_table_with_ragged_rows_and_padded_cells(read):
    x = np.random.default_rng(0).gamma(2, 150, (40_000, 2)).tolist()
    lines = [f" {a!r} ,\u00e9{i},{b:.3f}\r\n" if i % 7 else f"{a!r},\r\n" for i, (a, b) in enumerate(x)]
    table = read('Title\r\na,"name, given",b\r\n' + "".join(lines))
    check(table, {"a": [a for a, _ in x], "b": [float(f"{b:.3f}") if i % 7 else nan for i, (_, b) in enumerate(x)]})
    assert table["name, given"].cells[-2:] == ["", "\u00e939999"]


PIECES = [
    "1",
    "2,5",
    "1.234",
    "7",
    "28",
    "a",
    "kg",
    "Mean",
    "-",
    "#",
    '"',
    "%",
    " ",
    ",",
    ",",
    ";",
    "\t",
    "\n",
    "\n",
    "\n",
]


@given(st.lists(st.sampled_from(PIECES), max_size=40))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, pieces):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text("".join(pieces))
    try:
        summary = refimpl.inspect(path)
    except ValueError as error:
        assert any(word in str(error) for word in ("row", "nothing"))
    else:
        assert json.loads(json.dumps(summary, allow_nan=False))["rows"] > 0


def test_the_example_matches_numpy(concrete):
    table = read_table(example_path("concrete"))
    assert_array_equal(np.transpose([column.numbers for column in table.columns]), np.column_stack(concrete))
    assert table.notes == ()


def test_the_original_workbook_matches_the_example(shared, concrete):
    table = read_table(shared / "data/check-only/Concrete_Data.xls")
    assert_allclose(np.transpose([column.numbers for column in table.columns]), np.column_stack(concrete), rtol=1e-8)
    assert table["age"].name == "Age (day)"


def test_three_header_rows_match_the_cleaned_table(shared):
    table = read_table(shared / "data/check-only/uhpc_malik_as_saved.csv")
    with open(shared / "data/check-only/uhpc_malik.csv", encoding="utf-8", newline="") as file:
        _, *rows = csv.reader(file)
    *cleaned, _ = zip(*rows, strict=True)  # its last column was filled down
    for column, cells in zip(table.columns[:-1], cleaned, strict=True):
        assert [cell.split() for cell in column.cells] == [cell.split() for cell in cells]
        if column.kind == "number":
            assert_allclose(column.numbers, pd.to_numeric(pd.Series(cells), errors="coerce"), rtol=1e-15)


def test_a_machine_log_and_percentages_match_pandas(shared):
    path = shared / "data/check-only/bam_emodulus_export.csv"
    frame = pd.read_csv(path, sep=";", decimal=",", skiprows=8, header=None)
    assert_allclose(np.transpose([column.numbers for column in read_table(path).columns]), frame, rtol=1e-12)
    path = shared / "data/check-only/scc_90_as_saved.csv"
    frame = pd.read_csv(path, dtype=str).iloc[:, :-1].replace("%", "", regex=True).astype(float)
    assert_array_equal(np.transpose([column.numbers for column in read_table(path).columns]), frame)
