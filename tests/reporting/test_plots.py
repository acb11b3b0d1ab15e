from refimpl.reporting import plots
from refimpl.reporting.style import drawing, svg


def test_words_that_the_font_lacks_get_stand_ins_and_a_key():
    with drawing(1, 2) as (figure, (left, right)):
        plots.bars(left, [1, 2], ["水泥", "Größe"], "change in 强度（MPa）")
        plots.sensitivity(right, [range(5)], ["水泥"], "strength")
    assert plots.use_stand_ins(figure) == "In the figure, [1] is 水泥; [2] is 强度（MPa）."
    drawn = svg(figure).decode()  # which would warn of a missing glyph
    assert drawn.count(">[1]<") == 2 and "change in [2]" in drawn and "Größe" in drawn


def test_a_legible_figure_needs_no_key():
    with drawing() as (figure, axes):
        plots.bars(axes, [1], ["φ, 20 °C"], "kg/m³")
    assert plots.use_stand_ins(figure) == ""
