"""The expected roles are those that each simulated column was made with."""

import sys
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest

from refimpl import read_table
from refimpl.fitting.dataset import prepare
from refimpl.tables.roles import propose_roles, read_roles, roles_text
from tests.evaluation.simulated import laboratory

TABLE = laboratory()
N, Y, MIX = 120, TABLE["strength"], np.arange(120) // 3
RNG = np.random.default_rng(0)


def roles_of(columns, target="strength"):
    table = read_table(columns)
    return propose_roles(table, [table[target]])


@pytest.mark.parametrize(
    "column, role",
    [
        (np.arange(N) + 1, "label"),
        (RNG.permutation(N) + 1001, "label"),
        (np.delete(np.arange(N + 9), np.arange(9) * 7), "label"),
        (RNG.permutation(40)[MIX] + 1, "label"),
        ([f"M{k}" for k in MIX], "label"),
        ([f"cast by the night shift, number {i}" for i in range(N)], "label"),
        ([None] * N, "label"),
        *(
            ([form.format(1 + k // 4) for k in MIX], "label")
            for form in ("{} Mar 2024", "{}-MAR-2024", "{}. Juli 2024")
        ),
        ([f"Ng et al. ({2000 + k // 8})" for k in MIX], "source"),
        ([f"paper {k // 8}" for k in MIX], "source"),
        (RNG.integers(1995, 2024, 40)[MIX], "source"),
        (RNG.normal(150, 0.3, N).round(1), "result"),
        (np.resize([3, 28, 58], N), "condition"),
        (np.resize(["cube", "cylinder"], N), "condition"),
        (np.resize(["water cured", "air cured"], N), "condition"),
        (RNG.uniform(1, 9, 40)[MIX], "ingredient"),
        (np.resize([0, 5, 10], N), "ingredient"),
        (np.where(MIX < 3, MIX + 1.5, np.nan), "ingredient"),
        (np.resize(["slag", "fly ash"], N), "ingredient"),
        (145.04 * Y, "?"),
        (np.resize([20, 40, 60], N), "?"),
        (11 + 4 * (MIX // 4), "?"),
    ],
)
def test_a_column_whose_header_says_nothing(column, role):
    assert roles_of(TABLE | {"q": column})["q"].role == role


def test_an_unknown_column_that_is_of_use_and_no_dosage_is_asked_about():
    means = Y.reshape(40, 3).mean(axis=1)
    loose = (200 - means + RNG.normal(0, means.std(), 40))[MIX]
    assert roles_of(TABLE | {"q": loose})["q"].role == "?"
    assert roles_of(TABLE | {"q": np.where(MIX % 3, loose, 0)})["q"].role == "ingredient"


def test_a_reading_in_the_unit_of_an_amount_splits_no_mix():
    assert roles_of(TABLE | {"Tiheys (kg/m3)": RNG.normal(2380, 25, N)})["Tiheys (kg/m3)"].role == "?"


def unknown_language(**more):
    """The simulated laboratory in Finnish, with times that are no usual test ages."""
    names = dict(zip(["cement", "water", "sand", "strength"], ["Sementti", "Vesi", "Hiekka", "Lujuus"], strict=True))
    return {names[name]: TABLE[name] for name in names} | {"Aika": np.resize([12, 36, 72], N)} | more


def test_columns_that_repeat_together_are_one_mix_in_any_language():
    order, table = RNG.permutation(N), unknown_language(Paino=RNG.normal(8100, 40, N).round())
    data = prepare(read_table({name: x[order] for name, x in table.items()}), ["Lujuus"])
    assert len(set(zip(data.mixes, MIX[order], strict=True))) == data.group_count == 40
    assert [data.roles[name].role for name in ("Vesi", "Aika", "Paino")] == ["ingredient", "condition", "condition"]


def test_beside_test_ages_a_reading_is_asked_about_in_any_language():
    table = unknown_language(Aika=TABLE["age"], Nopeus=RNG.normal(4, 0.3, N))
    assert [name for name, each in roles_of(table, "Lujuus").items() if each.role == "?"] == ["Nopeus"]


def test_the_replicates_of_a_factorial_stay_together_beside_their_masses():
    a, b, c, _ = np.array(list(product([1, 2, 3], [10, 20], [5, 6], range(3)))).T
    table = {"a1": a, "a2": b, "a3": c, "a4": RNG.normal(8100, 40, 36), "y": Y[:36]}
    assert prepare(read_table(table), ["y"]).group_count == 12


def test_a_square_and_a_class_of_one_column_make_no_groups():
    x = RNG.integers(18, 60, N)
    table = {"x1": x, "x2": x**2, "x3": x // 10, "x4": x == 30, "x5": RNG.random(N), "y": Y}
    assert prepare(read_table(table), ["y"]).group_count == N


def test_the_target_in_another_unit_is_asked_about_in_any_field():
    table = {"x1": RNG.random(N), "x2": (28.35 * Y).round(), "x3": 3 * Y + 99, "y": Y}
    assert [each.role for each in roles_of(table, "y").values()] == ["ingredient", "?", "ingredient", "target"]


def test_an_unknown_column_that_follows_the_target_is_asked_about_and_a_known_cause_is_kept():
    table = {name: x[::3] for name, x in TABLE.items()}
    roles = roles_of(table | {"q": 0.7 * Y[::3], "w/c": 0.01 * Y[::3], "slag": Y[::3]})
    assert [roles[name].role for name in ("q", "w/c", "slag")] == ["?", "ingredient", "ingredient"]


@pytest.mark.parametrize(
    "header, column, role, used",
    [
        ("CO2", 0.9 * TABLE["cement"] + 0.01 * TABLE["sand"], "derived", False),
        ("CO2", RNG.uniform(200, 400, 40)[MIX], "derived", True),
        ("binder", TABLE["cement"], "derived", False),
        ("binder", TABLE["cement"] + RNG.uniform(0, 99, 40)[MIX], "ingredient", True),
        ("Width (mm)", RNG.normal(150, 0.3, N), "result", False),
        ("Width (mm)", np.resize([100, 150], N), "condition", True),
        ("Specimen", np.resize(["100x100x100", "150x300"], N), "condition", True),
        ("Specimen", np.resize(["Cube 1", "Cube 2"], N), "label", False),
        ("fc_specimen", np.resize(["100x100x100", "150x300"], N), "condition", True),
        ("flex_specimen", np.resize(["40x40x160", "100x100x400"], N), "result", False),
        ("Mix", np.resize(["OPC", "slag", "fly ash"], N), "ingredient", True),
        ("Mix", np.resize(list("ABC"), N), "label", False),
        ("Replacement (% by mass)", MIX % 4 * 10, "ingredient", True),
        ("Weight of husks", MIX % 4 * 10, "ingredient", True),
        ("£/m3", 0.1 * TABLE["cement"], "derived", False),
        ("Índice de vazios (%)", RNG.uniform(5, 9, 40)[MIX], "result", False),
        ("Mix type", [f"M{k}" for k in MIX], "label", False),
        ("Mix type", np.array(["normal", "light"])[MIX % 2], "ingredient", True),
        ("MS", MIX % 4 * 10, "ingredient", True),
        ("RC-Anteil", MIX % 4 * 10, "ingredient", True),
        ("slag", [5] * N, "ingredient", False),
        ("slag", np.where(MIX < 2, 5, np.nan), "ingredient", True),
    ],
)
def test_values_settle_what_a_header_leaves_open(header, column, role, used):
    found = roles_of(TABLE | {header: column})[header]
    assert (found.role, found.input) == (role, used)


@pytest.mark.parametrize(
    "headers",
    [
        "weight|displacement|year|age|cost|mpg",
        "C|Si|Mn|S|W|temperature|hardness|tensile strength",
        "pH|EC|Ca|Mg|water|flow|ash|TDS",
        "Reynolds number|reference area|study hours|sample size|drag",
        "Age|Weight (kg)|Height|Pulse|Water intake|Grip strength",
        "Sand (%)|Clay (%)|Water content (%)|Dry density|Porosity|Shear strength (kPa)",
        "f1|f3|f7|f28",
        "b (mm)|d (mm)|fc (MPa)|Vf (%)|Dmax|shear strength",
        "UPV|rebound|density|strength",
        "b|d|fc|rho|a/d|V",
        "a|b|c|d|e|strength",
        "C (%)|Mn (%)|S (%)|hardness|strength",
        "gravel (%)|sand (%)|clay (%)|water content (%)|dry density|porosity|shear strength (kPa)",
        "limestone|sulphur|gas flow|pH|density|removal",
        "porosity|P-wave velocity|water content|UCS (MPa)",
        "binder|filler|compression force|weight|moisture|hardness",
    ],
)
def test_without_a_recipe_every_plain_column_is_an_input(headers):
    *inputs, target = headers.split("|")
    roles = roles_of({name: RNG.uniform(1, 99, 50) for name in (*inputs, target)}, target)
    assert [name for name, each in roles.items() if each.input] == inputs


@pytest.mark.parametrize(
    "recipe", ["C|W", "C|FA", "C|S|G|age", "C|G|slump", "C (kg/m3)|q", "Type I/II|Water", "Binder|SP", "w/b|q"]
)
def test_a_recipe_is_known_without_the_word_cement(recipe):
    columns = {name: RNG.uniform(1, 99, 50) for name in (*recipe.split("|"), "density", "strength")}
    assert roles_of(columns)["density"].role == "result"


def test_the_order_of_rows_and_columns_does_not_change_the_mixes_numbers():
    order = RNG.permutation(N)
    mixed = {name: np.asarray(TABLE[name])[order] for name in reversed(TABLE)}
    first, second = (prepare(read_table(columns), ["strength"]).mixes for columns in (TABLE, mixed))
    assert first[order].tolist() == second.tolist()


def test_a_cause_may_count_the_rows_and_copy_the_target():
    roles = roles_of({"id": range(30), "x": range(30), "y": 2.0 * np.arange(30)}, "y")
    assert [each.role for each in roles.values()] == ["label", "ingredient", "target"]


def test_the_header_above_says_whose_length_it_is(tmp_path):
    (path := tmp_path / "t.csv").write_text(",Fibre,,\ncement,Length,Modulus,fc\n300,13,200,40\n350,30,70,50\n")
    assert [each.role for each in propose_roles(read_table(path, header="1-2")).values()][:3] == ["ingredient"] * 3


def test_saved_roles_come_back_as_they_were_and_can_be_edited(tmp_path):
    table = read_table(TABLE | {"=slump": RNG.random(N), "UPV": RNG.random(N), "2020": RNG.random(40)[MIX]})
    first = prepare(table, ["strength"], ["cement", "age", "UPV", "2020"])
    (path := tmp_path / "roles.csv").write_text(text := roles_text(first.roles), encoding="utf-8")
    second = prepare(table, ["strength"], roles=path)
    assert [(r.role, r.input) for r in second.roles.values()] == [(r.role, r.input) for r in first.roles.values()]
    assert second.mixes.tolist() == first.mixes.tolist()
    path.write_text(text.replace("slump,result", "slump, Condition").replace(",", ";"), encoding="utf-8-sig")
    assert prepare(table, ["strength"], roles=[path, "water=ingredient"]).left_out.keys() == {"sand", "fibre"}


@pytest.mark.parametrize(
    "given, message",
    [
        ({"water": "cause"}, "choose from 'ingredient'"),
        ("watr=result", "nearest are 'water'"),
        ("column,kind\nwater,result\n", "'column' and 'role'"),
        ("column,role\nwater,result\nWater,label\n", "listed twice"),
        ("column,role,input\nwater,result,maybe\n", "yes or no"),
    ],
)
def test_bad_roles(tmp_path, given, message):
    if "\n" in given:
        (path := tmp_path / "roles.csv").write_text(given)
        given = path
    with pytest.raises(ValueError, match=message):
        read_roles(given, read_table(TABLE))


WORDS = [
    "OPC|BFS|PFA|Free water|Fine agg.|Vf (%)|t (d)|fcu (N/mm2)|Cube ref|Wt (kg)|b (mm)|Pmax (kN)|Vp (m/s)|fcu,7|Slump|"
    "GWP|Author(s)|Pub. year",
    "水泥|矿粉|粉煤灰|水|砂|钢纤维掺量|龄期/d|抗压强度/MPa|试件编号|质量/g|边长/mm|破坏荷载/kN|超声波速|7d强度|坍落度|"
    "碳排放|文献|年份",
    "Zementgehalt|Hüttensand|Flugasche|Wasser|Sand 0/2|Stahlfasern|Prüfalter [d]|Druckfestigkeit|Probekörper|Masse|"
    "Kantenlänge|Bruchlast|Schallgeschwindigkeit|Festigkeit 7 Tage|Ausbreitmaß|CO2-Äquivalent|Quelle|Jahr",
    "Цемент|Шлак|Зола|Вода|Песок|Фибра, %|Возраст, сут|Прочность, МПа|Образец|Масса, г|Ширина, мм|Нагрузка, кН|"
    "Скорость ультразвука|Прочность 7 сут|Осадка конуса|CO2|Источник|Год",
]


@pytest.mark.parametrize("words", [None, *WORDS], ids=["as given", "abbreviated", "Chinese", "German", "Russian"])
def test_simulated_sheets(shared, monkeypatch, words):
    def fit(path, target, **_):
        data = prepare(read_table(path), [target])
        counts = {"mixes": data.mixes.max() + 1, "groups": data.group_count, "sources": len(data.source_names) or None}
        return SimpleNamespace(scores=counts | {"inputs": [v.name for v in data.inputs]})

    monkeypatch.setattr(sys, "path", [*sys.path, str(shared / "suites")])
    import sheets

    words = dict(zip(sheets.WORDS, words.split("|"), strict=True)) if words else sheets.WORDS
    assert sheets.count(fit, range(30), words)["right"] == 30


def test_many_unrelated_columns_raise_no_question_and_hide_no_related_one():
    """At a level of 1 % for a table, more than 2 of 20 tables ask with a chance of 0.001."""
    means, asked = Y.reshape(40, 3).mean(axis=1), 0
    for rng in map(np.random.default_rng, range(20)):
        noise = {f"q{k}": rng.uniform(1, 9, 40)[MIX] for k in range(60)}
        roles = roles_of(TABLE | noise | {"q": (200 - means + rng.normal(0, means.std() / 2, 40))[MIX]})
        assert roles["q"].role == "?"
        asked += any(roles[name].role == "?" for name in noise)
    assert asked <= 2


def test_in_another_field_a_letter_names_no_counter():
    assert roles_of({"N": RNG.integers(1, 140, N), "pH": RNG.uniform(5, 8, N), "yield": Y}, "yield")["N"].input


@pytest.mark.parametrize("name", ["E", "E (l/m3)"])
def test_a_letter_is_not_dropped_as_a_result_if_it_may_be_the_missing_water(name):
    cement, water, sand = np.random.default_rng(1).integers([280, 150, 650], [450, 210, 850], (40, 3)).T
    columns = {"Ciment": cement, name: water, "Sable": sand, "Rc": (100 / 5 ** (water / cement)).round(1)}
    assert roles_of(columns, "Rc")[name].role in ("ingredient", "?")
    modulus = (4.7 * columns["Rc"] ** 0.5).round(1)
    assert roles_of(columns | {name: modulus, "Eau": water}, "Rc")[name].role == "result"
