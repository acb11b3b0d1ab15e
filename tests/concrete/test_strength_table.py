"""One set of trial mixes, typed in many ways."""

import pytest
from numpy.testing import assert_allclose

from refimpl import read_table
from refimpl.concrete import read_trials
from refimpl.concrete.strength_columns import age_in
from tests.tables.test_cases import CASES

# Cement share, fly ash share, age and strength.
TESTS = [(1, 0, 7, 30), (1, 0, 28, 41), (0.8, 0.2, 7, 25), (0.8, 0.2, 28, 37), (0.7, 0.3, 28, 33)]
KG, SHARES, Y = ["400,0", "320,80", "280,120"], ["100,0", "80,20", "70,30"], ["30,41", "25,37", ",33"]


def wide(header, *parts):
    return "\n".join([header, *map(",".join, zip(*parts, strict=True))])


@pytest.fixture
def read(tmp_path):
    def read(text, *binders, **options):
        (tmp_path / "t.csv").write_text(text + "\n", encoding="utf-8")
        return read_trials(read_table(tmp_path / "t.csv"), *binders, **options)

    return read


SAME = [
    wide("cement,fly_ash,fc7,fc28", KG, Y),
    wide("Mix,Cement (kg/m³),Fly Ash/(kg/m3),7 d,28-day strength (MPa)", "ABC", KG, Y),
    wide("cement,fly_ash,curing days,T,fc7,fc28", KG, ["7,20"] * 3, Y),
    wide("OPC %,PFA %,Day 7,Day 28", SHARES, Y),
    wide("cement_kg,flyash_kg,7,28", KG, Y),
    wide("C,FA,R7,R28", ["1,0", "0.8,0.2", "0.7,0.3"], Y),
    wide("Cement,Fly ash,1 week,4 weeks", ["100%,0%", "80%,20%", "70%,30%"], Y),
    wide("Fly ash (%),f'c 7d,f'c 28d", ["0", "20", "30"], Y),
    wide("CEM I 42.5R,Fly ash,CS_7,CS_28", ["400,-", "320,80", "280,120"], ["30,41", "25,37", "n/a,33"]),
    wide("cement,fly ash,fc7,fc28,ft28,Flexural 90 d,UPV 28d,C3S,Sand 0-4", KG, Y, ["3,5,1,55,800"] * 3),
    wide("Mix,Binder,,Compressive strength (MPa),\n,Cement,Fly ash,7 d,28 d", "ABC", KG, Y),
    "cement,fly ash,age,strength\n400,0,7,30\n400,0,28,41\n320,80,7,25\n320,80,28,37\n280,120,7,\n280,120,28,33",
    wide("Mix 1,cement,fly ash,Values 7 d,Tested after 28 days,fc7/fc28", "123", KG, Y, "111"),
    wide("Cemento,Ceniza volante,Resistencia 7 días,Resistencia 28 días", KG, Y),
    wide("Zement,Flugasche,Druckfestigkeit 7 Tage,Druckfestigkeit 28 Tage", KG, Y),
    wide("水泥,粉煤灰,7d抗压强度,28d抗压强度", KG, Y),
    wide("cement,fly ash,FA,CA,limestone sand,Mean 7 d,Mean 28 d,SD 56 d", KG, ["700,1000,50"] * 3, Y, "123"),
    "c,pfa,age,fc [N/mm²]\n400,0,168 h,30\n400,0,4 weeks,41\n320,80,7 d,25\n320,80,28 d,37\n280,120,28 days,33",
    "Cement,Fly ash,Curing time (h),MPa\n400,0,168,30\n400,0,672,41\n320,80,168,25\n320,80,672,37\n280,120,672,33",
]


def assert_the_same(trials):
    assert_allclose(list(zip(*trials.q[:, [0, 2]].T, trials.age, trials.strength, strict=True)), TESTS)
    assert trials.mixes == 3


@pytest.mark.parametrize("text", SAME, ids=lambda text: text.split("\n")[0])
def test_layouts_give_the_same_tests(read, text):
    assert_the_same(read(text))


@pytest.mark.parametrize(
    ("text", "message", "binders", "options"),
    [
        (wide("cement,fly ash,early,late", KG, Y), "--strength", {}, {"strength": ["early=7", "late=28"]}),
        (wide("cement,fly ash,S1,S2", KG, Y), "ages or specimens", {}, {"strength": ["S1=7", "S2=28"]}),
        (wide("cement,fly ash,7 d,cube 28 d,cyl 28 d", KG, Y, "999"), "kind", {}, {"strength": ["7 d", "cube 28 d"]}),
        (wide("cement,fly ash,7 d,Lab 28 d", KG, Y), "something else", {}, {"strength": ["7 d", "Lab 28 d"]}),
        (wide("binder A,fly ash,fc7,fc28", KG, Y), "--cement", {"cement": "binder A"}, {}),
        (wide("cement,Product B,fc7,fc28", KG, Y), "looks like a binder", {"fly ash": "Product B"}, {}),
        (wide("cement,OPC,fly ash,fc7,fc28", "123", KG, Y), "--cement", {"cement": "OPC"}, {}),
        (wide("cement (kg),fly ash (%),fc7,fc28", ["400,0", "320,20", "280,30"], Y), "rest", {"cement": "rest"}, {}),
        (wide("cement,fly ash,fc7,fc28", ["400,0%", "320,20%", "280,30%"], Y), "rest", {"cement": "rest"}, {}),
        (wide("cement,FA,CA,fc7,fc28", KG, "999", Y), "fine aggregate", {"fly ash": "FA"}, {}),
        (wide("cement,fly ash,water,fc7,fc28", SHARES, ["160", "170", "180"], Y), "--water", {}, {"water": "none"}),
    ],
)
def test_an_ambiguous_table_names_the_option_that_settles_it(read, text, message, binders, options):
    with pytest.raises(ValueError, match=message):
        read(text)
    assert_the_same(read(text, binders, **options))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (wide("cement,fly ash,fc7,fc28", KG, ["30,41", "0,37", "20,33"]), "row 3: a strength is not above 0"),
        (wide("cement,fly ash,fc7,fc28", KG, ["30,41", "broke,37", "20,33"]), "row 3, column 'fc7'"),
        (wide("cement,fly ash,fc7,fc28", ["400,0", "320,", "280,120"], Y), "row 3: the amount of a binder is missing"),
        (wide("cement,fly ash,fc7,fc28", ["400,0", ",80", "280,120"], Y), "row 3: the amount of cement"),
        (wide("cement,fly ash,fc7,fc28", ["400,0", "320,-80", "280,120"], Y), "row 3: .* negative"),
        (wide("cement %,fly ash %,fc7,fc28", ["100,0", "80,10", "70,30"], Y), "row 3: .* do not make 100"),
        (wide("cement,fly ash,fc7 (psi),fc28 (MPa)", KG, Y), "both MPa and psi"),
        ("mix,cement,age,strength\nA,400,7,30\nB,,28,41\nC,300,7,20", "row 3: the amount of cement"),
        ("mix,cement,age,strength\nA,400,7,30\nA,400,,41\nC,300,7,20", "row 3: the age"),
    ],
)
def test_faults_are_named_by_row(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("header", "binders", "cells"),
    [
        ("Water (L/m3)", KG, ["160", "180", "200"]),
        ("w/cm", SHARES, ["0.4", "0.45", "0.5"]),
        ("W/B (%)", KG, ["40", "45", "50"]),
        ("water,total binder", SHARES, ["160,400", "135,300", "200,400"]),
    ],
)
def test_water(read, header, binders, cells):
    assert_allclose(
        read(wide(f"cement,fly ash,{header},fc7,fc28", binders, cells, Y)).water, [0.4, 0.4, 0.45, 0.45, 0.5]
    )


@pytest.mark.parametrize("strength", [[], ["Cube 1", "Cube 2"]])
def test_numbered_specimens_are_not_ages(read, strength):
    trials = read(wide("cement,fly ash,T,Age,Cube 1,Cube 2", KG, ["20,7", "20,28", "20,90"], Y), strength=strength)
    assert trials.age.tolist() == [7, 7, 28, 28, 90]


def test_replicates_and_a_further_binder(read):
    trials = read(wide("cement,Silica fume,fc28,fc28", KG, Y))
    assert trials.age.tolist() == [28] * 5
    assert trials.binders[4] == "silica fume" and trials.q[-1, 4] == 0.3


@pytest.mark.parametrize(
    ("header", "days"),
    [
        ("fc28_2", 28),
        ("28d-1", 28),
        ("7th day", 7),
        ("D56", 56),
        ("1 year", 365),
        ("fc,28 (N/mm2)", 28),
        ("0.5 d", 0.5),
    ],
)
def test_ages_in_headers(header, days):
    assert age_in(header)[0] == days


@pytest.mark.parametrize("cell", ["", "n/a", "#DIV/0!"])
def test_a_gap_is_not_zero_where_it_breaks_a_constant_total(read, cell):
    with pytest.raises(ValueError, match="row 5: the amount of a binder is missing"):
        read(wide("cement,fly ash,fc7,fc28", ["360,40", "320,80", "280,120", f"300,{cell}"], [*Y, "24,35"]))


def test_a_recipe_written_once_is_filled_only_when_asked(tmp_path):
    text = "Mix,Cement,Fly ash,Age,fc\nA,400,0,7 d,30\n,,,28 d,41\nB,320,80,7 d,25\nB,,,28 d,37\nC,280,120,28 d,33"
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(ValueError, match="--fill-down"):
        read_table(tmp_path / "t.csv")
    assert_the_same(read_trials(read_table(tmp_path / "t.csv", fill_down=True)))


def test_a_blank_binder_is_zero_only_when_asked(command):
    done = command("strength", CASES / "blank_binder.csv")
    assert done.code == 2 and "rows 3, 6" in done.err and "--blank-is-zero" in done.err
    assert command("strength", CASES / "blank_binder.csv", "--blank-is-zero").code == 0
    trials = read_trials(read_table(CASES / "blank_binder.csv"), blank_is_zero=True)
    assert_allclose(trials.q[::2, 2], [0, 0, 0.2, 0.3, 0])


def test_a_constant_total_shows_that_a_blank_is_zero(read):
    trials = read(wide("cement,slag,fly ash,fc7,fc28", ["400,,", "320,80,", "280,,120"], Y))
    assert_allclose(trials.q[[0, 2, 4], :3], [[1, 0, 0], [0.8, 0.2, 0], [0.7, 0, 0.3]])


def test_effective_water_is_water():
    table = read_table(CASES / "effective_water.csv")
    trials = read_trials(table)
    assert_allclose(trials.water, table.numbers("eff_water") / 400)
    assert trials.mixes == len(table) / 2


def test_any_pozzolan_is_a_binder(read):
    assert read(wide("cement,RHA (kg),fc7,fc28", KG, Y)).q[-1, 4] == 0.3


def test_the_limit_on_tests():
    table = read_table({"cement": 300, "age": 28, "strength": [40.0] * 100_001})
    with pytest.raises(ValueError, match="100,001 strengths, and the limit is 100,000"):
        read_trials(table)
