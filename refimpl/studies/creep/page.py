"""The page of the creep study."""

import numpy as np
from matplotlib.axes import Axes

from refimpl.concrete.creep import UHPC
from refimpl.concrete.creep_calibration import Calibration
from refimpl.metrics import mae, r2, rmse, within20
from refimpl.numerics.checks import Array
from refimpl.reporting import plots
from refimpl.reporting.page import Page
from refimpl.reporting.style import BLACK, BLUE, GREY, VERMILION, drawing, logarithmic
from refimpl.studies.creep.data import STUDY_SCATTER, TEST_SCATTER, TRUE_XI
from refimpl.studies.creep.protocol import CALIBRATED, CODE, NETWORK, PARTS, SCORES, WIDTHS, CreepStudy
from refimpl.studies.pages import YOUR_TABLE

# The paper's Table 2: rows, RMSE, MAE and R² of each part.
TABLE_2 = ((42, 0.1442, 0.1135, 0.8552), (9, 0.1887, 0.1485, 0.8074), (9, 0.1285, 0.0996, 0.9072))
RMSE, R2, TEST = list(SCORES).index("RMSE"), list(SCORES).index("R²"), PARTS.index("test")
LOWEST_R2 = -1  # the histogram's last bar on the left holds all below


def page(result: CreepStudy) -> Page:
    page, data = Page("Creep of UHPC: the Model Code, its calibration and a network"), result.data
    page.source = "Simulated data" if result.stand_in else YOUR_TABLE
    page.caveat = "Simulated data. " * result.stand_in
    page.paragraph(
        'The protocol of "UHPC Creep Behavior and Neural Network Prediction with Calibration of fib Model Code 2020". '
        "The equations that it prints are those of Model Code 2010. The text of Model Code 2020 was not checked."
    )
    source = f"Your {len(data.y)} rows stand in."
    if result.stand_in:
        source = (
            f"A simulated table stands in: 6 studies of 10 tests, from the code's equations with the coefficients "
            f"{TRUE_XI[0]} and {TRUE_XI[1]}, and a scatter of {TEST_SCATTER:.0%} between tests and {STUDY_SCATTER:.0%} "
            "between studies. It favours the calibration by design, and says nothing about real concrete."
        )
    page.callout(f"The paper does not print its 60 records, so no score here is a reproduction of its scores. {source}")
    if result.quick:
        page.callout("This is a quick run with few repeats: the spreads are only a sketch.")
    page.bullets([*data.notes, f"The network takes {', '.join(data.names)}."])
    _correlation(page, result)
    if result.calibration:
        _calibration(page, result, result.calibration)
    _network(page, result)
    _held_out(page, result)
    return page


def _correlation(page: Page, result: CreepStudy) -> None:
    page.heading("Pearson's correlations")
    names, found = [*result.data.names, result.data.target], result.correlation
    with drawing(size=(2 + 0.75 * len(names), 1.4 + 0.45 * len(names))) as (figure, axes):
        plots.correlation_matrix(axes, found.r, found.p, names)
    caption = "On its own data, the paper finds about 0 between creep and w/b, and -0.22 to -0.30 for the other inputs."
    page.figure(figure, f"{caption} The p-values take the rows as independent.", "creep-correlation")


def _calibration(page: Page, result: CreepStudy, fit: Calibration) -> None:
    page.heading("The ridge calibration")
    rows: list[list] = [
        ["published, on the paper's data", *map(str, UHPC)],
        [f"ours, penalty {fit.alpha:.3g}", *fit.xi],
    ]
    rows.append(["range with groups left out", *(f"{xi.min():.3f} to {xi.max():.3f}" for xi in result.fold_xi.T)])
    if result.stand_in:
        spreads = [f"{xi.mean():.3f} ± {xi.std(ddof=1):.3f}" for xi in result.recovered.T]
        rows += [["true", *TRUE_XI], [f"mean ± SD over {len(result.recovered)} simulated tables", *spreads]]
    caption = "Of the penalties that leave both positive, the one with most predictions within ±20 % is taken."
    page.callout(f"{page.caveat}The calibration gives ξ basic = {fit.xi[0]:.3f} and ξ drying = {fit.xi[1]:.3f}.")
    page.table(["coefficients", "ξ basic", "ξ drying"], rows, caption)
    with drawing(1, 2 + result.stand_in, size=(3.9, 3.4)) as (figure, axes):
        axes[0].plot(fit.alphas, fit.path, label=["ξ basic", "ξ drying"])
        axes[1].plot(fit.alphas, 100 * fit.shares)
        for panel, label in zip(axes, ("coefficient", "% of rows within ±20 %"), strict=False):
            panel.axvline(fit.alpha, color=GREY, linestyle="--", linewidth=1, label="chosen")
            logarithmic(panel, "x")
            panel.set(xlabel="penalty", ylabel=label)
        axes[0].legend(frameon=False)
        if result.stand_in:
            axes[2].scatter(*result.recovered.T, s=8, color=BLUE, alpha=0.5, linewidths=0, label="one table")
            axes[2].plot(*TRUE_XI, "+", color=VERMILION, markersize=14, markeredgewidth=2, label="true")
            axes[2].set(xlabel="ξ basic", ylabel="ξ drying")
            axes[2].legend(frameon=False)
    page.figure(figure, "The ridge path, and the share that chooses the penalty.", "creep-calibration")


def _network(page: Page, result: CreepStudy) -> None:
    first, seeds = result.first, result.seeds
    page.heading(f"The {len(result.data.names)}-15-20-1 network")
    rows: list[list] = []
    for k, part in enumerate(PARTS):
        rows.append([f"{part}: published", *TABLE_2[k], None])
        rows.append([f"{part}: first seed", len(first.parts[k]), *first.scores[k]])
        rows.append([f"{part}: {len(seeds)} seeds", len(first.parts[k]), *map(_spread, seeds[:, k].T)])
    caption = (
        f"{first.weights} weights, trained by Levenberg-Marquardt. Each seed draws another split of the rows and "
        "another start. Over seeds: the median, and in brackets the 5th and 95th percentiles. "
        "The published rows are the paper's Table 2, on its own data."
    )
    page.table(["part", "rows", *SCORES], rows, caption)
    scores = seeds[:, TEST, R2]
    page.callout(
        f"{page.caveat}With only the seed changed, R² on the {len(first.parts[TEST])} test rows runs from "
        f"{scores.min():.2f} to {scores.max():.2f}, with mean {scores.mean():.2f} and SD {scores.std(ddof=1):.2f}."
    )
    names = ["-".join(map(str, width)) for width in WIDTHS]
    with drawing(1, 2, size=(5.4, 3.6)) as (figure, (left, right)):
        left.hist(np.maximum(scores, LOWEST_R2), bins=40, range=(LOWEST_R2, 1), color=BLUE)
        left.axvline(TABLE_2[TEST][-1], color=VERMILION, linestyle="--", label="published, on other data")
        left.set(xlabel=f"test R² (values below {LOWEST_R2} at {LOWEST_R2})", ylabel="seeds")
        left.legend(frameon=False, loc="upper left")
        right.boxplot(result.widths[:, :, TEST, RMSE].T, tick_labels=names, showfliers=False)
        right.set(xlabel="hidden units", ylabel="test RMSE", ylim=(0, None))
    page.figure(figure, "The swing with the seed, and the width study without its outliers.", "creep-network")
    rows = [[part, *np.median(result.widths[:, :, k, RMSE], axis=1).round(3)] for k, part in enumerate(PARTS)]
    page.table(["hidden units", *names], rows, f"Median RMSE over the same {result.widths.shape[1]} splits.")


def _held_out(page: Page, result: CreepStudy) -> None:
    data, y, groups = result.data, result.data.y, result.data.groups.max() + 1
    page.heading("Leaving studies out" if data.grouped_by else "Held-out rows")
    seen = {f"{NETWORK}, all rows of the first seed (the paper's way)": result.first.predicted}
    if result.calibration and data.code:
        fitted = result.calibration.predict(data.code.basic, data.code.drying)
        seen[f"{CALIBRATED}, on the rows it was fitted to (the paper's way)"] = fitted
    unseen = {f"{name}, held out" if name in (CALIBRATED, NETWORK) else name: p for name, p in result.held_out.items()}
    rows = [[name, rmse(y, p), mae(y, p), r2(y, p), 100 * within20(y, p)] for name, p in (seen | unseen).items()]
    kind = f"by {data.grouped_by}" if data.grouped_by else "found from the inputs; name the studies with --group"
    caption = f"Whole groups are held out: {groups} of them, {kind}. The network is the median of several starts."
    page.table(["model", "RMSE", "MAE", "R²", "% within ±20 %"], rows, caption)

    shown = [name for name in (CODE, CALIBRATED, NETWORK) if name in result.held_out]
    with drawing(4, len(shown), size=(3.8, 2.7), squeeze=False) as (figure, axes):
        for name, panels in zip(shown, axes.T, strict=True):
            _diagnostics(panels, name, y, result.held_out[name], result.remoteness)
    caption = "Held-out predictions: the paper's Figures 4 to 6, then the residual diagnostics that it recommends."
    page.figure(figure, caption, "creep-residuals")
    if len(result.influence):
        worst = np.argsort(-result.influence)[:3]
        rows = [[int(data.rows[k]), y[k], result.held_out[CALIBRATED][k], result.influence[k]] for k in worst]
        caption = "The most influential rows: how far the pair of coefficients moves without each, at the same penalty."
        page.table(["row", "creep coefficient", "predicted, held out", "shift of ξ"], rows, caption)


def _diagnostics(panels: list[Axes], name: str, y: Array, predicted: Array, remoteness: Array) -> None:
    errors = 100 * (predicted / y - 1)
    plots.parity(panels[0], y, predicted, "φ")
    panels[0].set_title(name)
    panels[1].hist(errors, bins=15, color=BLUE)
    panels[1].axvline(0, color=BLACK, linewidth=1)
    panels[1].set(xlabel="relative error (%)", ylabel="rows")
    plots.residuals(panels[2], y, predicted, "φ")
    panels[2].set_ylabel("error")
    panels[3].scatter(remoteness, np.abs(errors), s=12, color=BLUE, linewidths=0)
    panels[3].set(xlabel="distance to training rows (SD)", ylabel="absolute error (%)")


def _spread(values: Array) -> str:
    low, middle, high = np.percentile(values, [5, 50, 95])
    return f"{middle:.2f} ({low:.2f}, {high:.2f})"
