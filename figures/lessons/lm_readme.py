"""Draws lm_readme.png, beside this file, from the worked example of the Levenberg-Marquardt lesson."""

from pathlib import Path

import refimpl
from refimpl.reporting.style import BLUE, GREY, VERMILION, drawing, png

numbers = refimpl.explain("lm").numbers
with drawing(1, 2, size=(5.6, 3.7), sharey=True) as (figure, (left, right)):
    figure.set_layout_engine("constrained", w_pad=0.15, h_pad=0.1)
    for name, colour, axes in ("Gauss-Newton", VERMILION, left), ("Levenberg-Marquardt", BLUE, right):
        numbers.curve.iterates(name, numbers.runs[name][0], colour, axes)
    left.set_title("Gauss-Newton overshoots, and diverges", color=VERMILION, size=14)
    right.set_title("Levenberg-Marquardt damps its steps, and fits", color=BLUE, size=14)
    left.text(24.3, 0, "step 4", color=VERMILION, va="center")
    right.text(24.5, 296, f"step {numbers.result.nit}", color=BLUE, va="center")
    right.set_ylabel("")
    for axes in left, right:
        axes.text(24.3, 100, "start", color=GREY, va="center")
        axes.set(xlim=(3, 27.5), ylim=(-85, 330), xticks=numbers.curve.xdata)
Path(__file__).with_suffix(".png").write_bytes(png(figure, dpi=130))
