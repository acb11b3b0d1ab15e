"""The fibre self-compacting concrete study as a page: the paper's tables beside ours, which come from other data."""

from collections.abc import Mapping

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from refimpl import metrics
from refimpl.fitting.verdict import label
from refimpl.reporting import plots
from refimpl.reporting.page import Page
from refimpl.reporting.plots import wrapped
from refimpl.reporting.style import BLACK, GREY, VERMILION, drawing
from refimpl.reporting.text import cell_text
from refimpl.studies.fibre_scc import protocol as study
from refimpl.studies.fibre_scc.protocol import ANFIS, HIDDEN, HYBRID, LINEAR, NETWORK, TRAINER, FibreStudy, Fit
from refimpl.studies.pages import (
    PART_COLOURS,
    YOUR_TABLE,
    describe_data,
    dots,
    judged,
    legend_below,
    parity_by_part,
    spread,
)

TABLE_3 = {  # MSE of training, validation and test rows, and epochs. The paper prints test before validation.
    "trainrp": ("resilient", 70.8, 25.3, 42.5, 6),
    "trainlm": ("Levenberg-Marquardt", 8.29, 21.2, 31.6, 6),
    "traincgp": ("Polak-Ribière", 131, 105, 43.9, 6),
    "traincgb": ("Powell-Beale", 71.9, 76.9, 38.2, 6),
    "trainbfg": ("BFGS", 78.4, 28.9, 36.0, 7),
    "trainoss": ("one-step secant", 93.6, 36.9, 88.0, 6),
    "traincgf": ("Fletcher-Reeves", 69.9, 38.8, 56.5, 7),
    "traingda": ("adaptive rate", 192, 113, 128, 20),
}
TABLE_5 = {"rules": 256, "linear_parameters": 2304, "nonlinear_parameters": 64, "nodes": 555}
TABLE_6 = {  # rows, "R²", MSE, RMSE, a20
    "training": (91, 0.9755, 53.8, 7.33, 0.95),
    "validation": (20, 0.9851, 44.9, 6.70, 0.90),
    "test": (20, 0.9438, 75.9, 8.71, 0.90),
    "all": (131, 0.9742, 55.8, 7.47, 0.93),
}
TABLE_7 = {
    "training": (105, 0.9624, 87.9, 9.39, 0.94),
    "test": (26, 0.9518, 119, 10.9, 0.88),
    "all": (131, 0.9584, 89.5, 9.46, 0.93),
}
SCORES = {
    "R²": metrics.r2,
    "r": metrics.pearson_r,
    "MSE": metrics.mse,
    "RMSE": metrics.rmse,
    "a20": metrics.a20,
    "MAPE (%)": metrics.mape,
}
SHOWN_INPUTS = 8  # those of greatest swing; the table has them all
SHOWN_ROWS = 500


def page(result: FibreStudy) -> Page:
    page = Page("Fibre self-compacting concrete: a small network against ANFIS")
    page.source = "Yeh's 28-day rows, standing in for the paper's data" if result.stand_in else YOUR_TABLE
    for text in findings(result):
        page.callout(text)
    _data(page, result)
    for section in (_design, _network, _anfis, _comparison, _sensitivity):
        section(page, result)
    return page


def findings(result: FibreStudy) -> list[str]:
    data = result.data
    ours = "the 28-day rows of Yeh's table, which have no fibres, stand" if result.stand_in else "your table stands"
    haste = " This is a quick run: few starts and splits, and a shortened ANFIS." if result.quick else ""
    verdict = judged(*result.gain(NETWORK, ANFIS), "beats", "is within noise of", "loses to")
    rmse = ", ".join(f"{name} {spread(result.scores(name, metrics.rmse))}" for name in (NETWORK, ANFIS, LINEAR))
    if result.anfis.curves["training"][-1] > data.Y[result.anfis.parts["training"]].std():
        rmse += ". That ANFIS has not trained: on the first split its own rows fit worse than the mean"
        rmse += f". {HYBRID} gets {spread(result.scores(HYBRID, metrics.rmse))}"
    if len(result.anfis.features) == study.GRID_INPUTS < result.features:
        rmse += f". The ANFIS grid sees only {study.GRID_INPUTS} of the network's inputs"
    firsts = np.bincount(result.swings.argmax(axis=1))
    return [
        f"The paper prints 6 of its 131 mixes, so {ours} in ({len(data.X)} rows). These scores test its method. They "
        f"are not a reproduction of its scores.{haste}",
        f"The validation rows choose {result.best_trainer} (the paper: {TRAINER}) and a width of {result.best_width} "
        f"(the paper: {HIDDEN}).",
        f"On the same test rows of {len(result.splits)} splits, the {result.features}-{HIDDEN}-1 network {verdict} an "
        f"ANFIS of the paper's design. RMSE of {label(data.targets[0])} ± its deviation over splits: {rmse}.",
        f"The prediction is most sensitive to {data.inputs[firsts.argmax()].name} in {firsts.max()} of these "
        f"{len(result.splits)} networks (the paper: water/cement ratio, then water).",
    ]


def _data(page: Page, result: FibreStudy) -> None:
    page.heading("The data")
    page.paragraph(
        'The paper is "Compressive Strength Evaluation of Fiber-Reinforced High-Strength Self-Compacting Concrete with '
        f'Artificial Intelligence". It splits rows at random. Every split here keeps {result.data.unit} whole, and '
        "test rows take no part in scaling, stopping or choosing."
    )
    describe_data(page, result.data, ["Data: I-Cheng Yeh (1998), UCI, CC BY 4.0."] * result.stand_in)


def _design(page: Page, result: FibreStudy) -> None:
    page.heading("Eight trainers and twenty widths")
    rows = []
    for name, runs in result.trainers.items():
        method, *published = TABLE_3[name]
        here = *runs.errors[runs.chosen].tolist(), runs.epochs[runs.chosen]
        rows += [(f"{name} ({method}): published", *published, None), ("here", *here, spread(runs.errors[:, 2]))]
    page.table(
        ("MSE", "training", "validation", "test", "epochs", "test, over all runs"),
        rows,
        f"The paper's Table 3, the best of 5 runs on its data, and the best of {len(result.trainers[TRAINER].epochs)} "
        f"on ours, with {HIDDEN} logistic units. The paper chooses by test rows too; we use validation rows alone.",
    )
    page.figure(
        _draw_training(result),
        f"As the paper's Figures 4b, 5 and 8. Runs at each width: {len(result.widths[HIDDEN].epochs)}; the bands span "
        "them. ANFIS's test curve is only watched, and stops nothing.",
        "training",
    )


def _draw_training(result: FibreStudy) -> Figure:
    widths, quantity = list(result.widths), label(result.data.targets[0])
    errors = np.array([runs.errors for runs in result.widths.values()]).transpose(2, 0, 1)
    with drawing(1, 3, (3.7, 3.8)) as (figure, (sweep, *learning)):
        for (part, colour), each in zip(PART_COLOURS.items(), errors, strict=True):
            sweep.plot(widths, each.mean(axis=1), ".-", color=colour, label=part)
            sweep.fill_between(widths, each.min(axis=1), each.max(axis=1), color=colour, alpha=0.15, linewidth=0)
        sweep.axvline(HIDDEN, color=BLACK, linestyle=":", linewidth=1, label="the paper's width")
        sweep.set(title="mean of the runs", xlabel="hidden units", xticks=[1, 5, 10, 15, 20])
        sweep.set_ylabel(wrapped(f"MSE of {quantity}{', squared' * bool(result.data.targets[0].unit)}", 32))
        sweep.set_ylim(0, 1.3 * errors.mean(axis=2).max())
        for axes, (title, fit) in zip(learning, (("network", result.network), ("ANFIS", result.anfis)), strict=True):
            for part, curve in fit.curves.items():
                axes.plot(curve, color=PART_COLOURS[part])
            axes.set(title=title, xlabel="epoch", ylabel=wrapped(f"RMSE of {quantity}", 32), ylim=(0, None))
            axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure


def _network(page: Page, result: FibreStudy) -> None:
    page.heading(f"The {result.features}-{HIDDEN}-1 network")
    page.paragraph(
        f"The paper's 8-6-1 design has 61 weights, and this one has {HIDDEN * (result.features + 2) + 1}. It is the "
        f"{TRAINER} run of least validation error. A column of categories takes one input for each common category."
    )
    _score_table(page, result, result.network, TABLE_6, 6)


def _anfis(page: Page, result: FibreStudy) -> None:
    page.heading("ANFIS with gauss2mf and backpropagation")
    anfis = result.anfis
    page.paragraph(
        "The inputs keep their own units, as the paper's appear to, and the consequents start at 0. Steps are small, "
        "so the fit cannot reach a large target from small inputs. The curve above shows whether it has settled."
    )
    rows = [(name.replace("_", " "), value, getattr(anfis.size, name)) for name, value in TABLE_5.items()]
    page.table(("Table 5", "published", "here"), [("inputs", 8, len(anfis.features)), *rows])
    if len(anfis.features) == study.GRID_INPUTS < result.features:
        page.paragraph(
            f"Each input doubles the rules, so the grid takes the {study.GRID_INPUTS} features most correlated with "
            f"the target in its training rows. In this split: {'; '.join(name for _, name in anfis.features)}."
        )
    _score_table(page, result, anfis, TABLE_7, 7)
    page.figure(_draw_errors(result), "As Figures 6, 7, 9 and 10. Each model has its own split.", "errors")
    if result.surfaces:
        page.figure(
            _draw_surfaces(result),
            "As Figure 11, seen from above. The other inputs are at their means. Dots are tested rows: far from them "
            "the surface is extrapolation, and may even fall below 0.",
            "surfaces",
        )
    else:
        page.paragraph("There are no surfaces, since they need two numeric inputs in the grid.")


def _draw_errors(result: FibreStudy) -> Figure:
    y, quantity = result.data.Y[:, 0], label(result.data.targets[0])
    with drawing(2, 2, (5.0, 3.3), sharex="row", sharey="row") as (figure, grid):
        for (top, bottom), title, fit in zip(grid.T, ("network", "ANFIS"), (result.network, result.anfis), strict=True):
            p = fit.predict(result.data.X)
            parity_by_part(top, y, p, fit.parts)
            top.set(title=title, xlabel=wrapped(f"measured {quantity}"), ylabel=wrapped(f"predicted {quantity}", 26))
            for part, rows in fit.parts.items():
                rows = rows[y[rows] != 0]
                percent = 100 * np.abs(p[rows] / y[rows] - 1)
                bottom.scatter(result.data.rows[rows], percent, s=12, color=PART_COLOURS[part], linewidths=0)
            bottom.axhline(20, color=VERMILION, linestyle="--", linewidth=1)
            bottom.set(xlabel="row of the file", ylabel="absolute error (%)")
        legend_below(figure, grid[0, 0])
    return figure


def _draw_surfaces(result: FibreStudy) -> Figure:
    data, count = result.data, len(result.surfaces)
    heights = np.array([surface.predicted for surface in result.surfaces])
    levels = MaxNLocator(12).tick_values(heights.min(), heights.max())
    tested = data.X[:: 1 + len(data.X) // SHOWN_ROWS]
    with drawing(1, count, (2.3 + 2.4 / count, 3.2), squeeze=False) as (figure, grid):
        for axes, surface in zip(grid.flat, result.surfaces, strict=True):
            filled = axes.contourf(surface.x, surface.y, surface.predicted, levels=levels, cmap="viridis")
            axes.scatter(*tested[:, surface.inputs].T, s=7, color="white", edgecolors=GREY, linewidths=0.3)
            across, up = (wrapped(label(data.inputs[j]), 26) for j in surface.inputs)
            axes.set(xlabel=across, ylabel=up, xlim=surface.x[[0, -1]], ylim=surface.y[[0, -1]])
        figure.colorbar(filled, ax=grid, label=wrapped(f"ANFIS: {label(data.targets[0])}", 26))
    return figure


def _score_table(
    page: Page, result: FibreStudy, fit: Fit, published: Mapping[str, tuple[float, ...]], number: int
) -> None:
    y, p = result.data.Y[:, 0], fit.predict(result.data.X)
    rows = []
    for part, at in (fit.parts | {"all": np.arange(len(y))}).items():
        count, r2, *others = published[part]
        rows.append((f"{part}: published", count, r2, None, *others, None))
        rows.append(("here", len(at), *(score(y[at], p[at]) if y[at].any() else None for score in SCORES.values())))
    page.table(
        ("", "rows", *SCORES),
        rows,
        f"Published rows are the paper's Table {number}, on its own data, in MPa. What it calls R² is probably r: its "
        "strengths cannot be spread widely enough for that R² and that MSE together.",
    )


def _comparison(page: Page, result: FibreStudy) -> None:
    page.heading("Both on the same test rows")
    shown, rows = ("R²", "r", "RMSE", "a20"), []
    for name in result.held_out:
        gain, error = result.gain(name, NETWORK)
        versus = None if name == NETWORK else f"{gain:+.3f} ± {error:.3f}"
        rows.append((name, *(spread(result.scores(name, SCORES[score])) for score in shown), versus))
    page.table(
        ("model", *shown, "R² less the network's"),
        rows,
        f"Mean ± standard deviation over {len(result.splits)} splits of 80/20; in the last column, ± is the standard "
        "error of the paired difference. The last two models are yardsticks that the paper does not have. Its test "
        "RMSEs, 8.71 MPa for the network and 10.9 MPa for ANFIS, come from two different splits.",
    )


def _sensitivity(page: Page, result: FibreStudy) -> None:
    page.heading("Five-level sensitivity")
    page.paragraph(
        "Each input goes from its lowest to its highest value while the others stay at their means. Many such mixes "
        "could not be made, so this describes the network and not concrete. A category goes through its common values. "
        "Where there are gaps, levels and means come from the rows with fewest. "
        "The paper finds water/cement ratio and water strongest, and fibre content weakest."
    )
    page.figure(_draw_sensitivity(result), "Left: as Figure 12. Right: a dot for each split's network.", "sensitivity")
    rows = []
    for column, curve in zip(result.data.inputs, result.sensitivity, strict=True):
        levels = [column.categories[int(x)] or "blank" if column.categories else x for x in curve.levels.tolist()]
        cells = [f"{cell_text(x)} → {cell_text(y)}" for x, y in zip(levels, curve.response[:, 0].tolist(), strict=True)]
        rows.append((label(column), "; ".join(cells), float(curve.swing[0])))
    page.table(("input", f"level → predicted {label(result.data.targets[0])}", "swing"), rows, "As Table 8.")


def _draw_sensitivity(result: FibreStudy) -> Figure:
    inputs, quantity = result.data.inputs, label(result.data.targets[0])
    order = np.argsort(-np.median(result.swings, axis=0), kind="stable")
    numeric = [j for j in order if not inputs[j].categories][:SHOWN_INPUTS]
    with drawing(1, 2, (5.8, 3.8), width_ratios=(3, 2)) as (figure, (left, right)):
        if numeric:
            responses = [result.sensitivity[j].response[:, 0] for j in numeric]
            plots.sensitivity(left, responses, [inputs[j].name for j in numeric], quantity)
        else:
            left.set_axis_off()
        dots(right, [wrapped(inputs[j].name, 24) for j in order[:SHOWN_INPUTS]], result.swings.T[order[:SHOWN_INPUTS]])
        right.set(xlabel=wrapped(f"swing of {quantity}"), xlim=(0, None))
    return figure
