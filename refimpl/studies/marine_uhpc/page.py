"""The marine UHPC study as a page: the paper's figures beside ours, which come from other data."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from refimpl import metrics
from refimpl.concrete.packing import MODULUS
from refimpl.estimators.ridge import LeastSquaresFit
from refimpl.evaluation.cross_validation import NOISE
from refimpl.fitting.verdict import label
from refimpl.reporting.page import Page
from refimpl.reporting.plots import wrapped
from refimpl.reporting.style import BLACK, BLUE, GREY, VERMILION, drawing, logarithmic
from refimpl.studies.marine_uhpc import protocol as study
from refimpl.studies.marine_uhpc.protocol import DAMPED, DESCENT, NETWORKS, TRAINERS, MarineStudy
from refimpl.studies.pages import YOUR_TABLE, describe_data, dots, judged, legend_below, parity_by_part, spread

# R² of compressive, flexural and splitting strength, abrasion and chloride diffusion. The text prints four values of
# the last. The others are rebuilt from its F values and percentages (docs/papers/marine-uhpc.md).
PUBLISHED_R2 = {
    "linear": (0.796, 0.730, 0.689, 0.625, 0.2363),
    "quadratic": (0.924, 0.960, 0.885, 0.794, 0.3968),
    "T-BP": (0.933, 0.965, 0.907, 0.886, 0.9359),
    "PCA-BP": (0.950, 0.971, 0.911, 0.914, 0.9665),
    "GA-BP": (0.964, 0.982, 0.934, 0.989, 0.9924),
}
VERDICTS = "holds", "within noise", "reversed"
SHORT = {DAMPED: "LM", DESCENT: "GD"}
PAIRS = (("GA-BP", "PCA-BP"), ("PCA-BP", "T-BP"), ("GA-BP", "T-BP"), ("T-BP", "quadratic"), ("quadratic", "linear"))
LOWEST_R2 = -1.0  # one wild split would squeeze the rest into a line
SHOWN_ROWS = 40


def page(result: MarineStudy) -> Page:
    page = Page("Marine UHPC: does GA-BP > PCA-BP > T-BP hold on unseen mixes?")
    page.source = "Yeh's slump table, standing in for the paper's data" if result.stand_in else YOUR_TABLE
    page.callout(_source(result))
    for trainer in TRAINERS:
        page.callout(finding(result, trainer))
    _protocol(page, result)
    for section in (_ranking, _statistics, _first_split, _packing):
        section(page, result)
    return page


def finding(result: MarineStudy, trainer: str) -> str:
    """Whether the paper's order of the three networks holds, and how firmly."""
    steps = [judged(*result.gain(trainer, *pair), *VERDICTS) for pair in PAIRS[:2]]
    verdict = "does not hold" if "reversed" in steps else "holds" if set(steps) == {"holds"} else "is not established"
    scores = {name: 1 - result.losses(trainer, name) for name in NETWORKS}
    ranked = ", ".join(f"{name} {spread(scores[name])}" for name in sorted(scores, key=lambda n: -scores[n].mean()))
    return (
        f"With {trainer}, GA-BP > PCA-BP > T-BP {verdict} on this table. "
        f"It appears in {result.splits_in_order(trainer)} of {len(result.splits)} splits; chance would give 1 in 6. "
        f"Mean test R² ± its deviation over splits: {ranked}."
    )


def _source(result: MarineStudy) -> str:
    ours = "Yeh's slump table, which is not of UHPC," if result.stand_in else "your table"
    haste = f" This is a quick run: few splits, and at most {study.QUICK_EPOCHS} epochs." if result.quick else ""
    return (
        f"The paper's text does not print its data, so {ours} stands in ({len(result.data.X)} rows). "
        f"These scores test its method. They are not a reproduction of its scores.{haste}"
    )


def _protocol(page: Page, result: MarineStudy) -> None:
    data, (training, test) = result.data, result.splits[0]
    outputs, stop = len(data.targets), f"{study.QUICK_EPOCHS} epochs" if result.quick else "the same"
    page.heading("The protocol")
    page.paragraph('The paper is "Neural network-based performance prediction of marine UHPC with coarse aggregates".')
    rows = [
        ("training and test rows", "72 and 18 (chloride: 84 and 21)", f"{len(training)} and {len(test)}, or nearly"),
        ("splits", "1", f"{len(result.splits)}, of whole {data.unit}"),
        ("T-BP and GA-BP, tanh", "7-15-4 (chloride: 5-12-1)", f"{result.features}-{study.HIDDEN}-{outputs}"),
        ("components kept", "5 of 7 (chloride: 4 of 5)", f"{result.components} of {len(result.contributions)}"),
        ("PCA is fitted to", "all rows", "training rows"),
        ("trainer", "not named; rate 0.01", " and ".join(TRAINERS)),
        ("stop", "5,000 epochs, MSE 1e-6 or 5 failures", f"{stop}; 15 % of training rows validate"),
        ("genetic algorithm", "30 for 50 generations; 0.8 and 0.2", "the same"),
        ("dropout and L1", "named, without values", "off"),
    ]
    page.table(("", "published", "here"), rows)
    credit = [
        "Data: I-Cheng Yeh (2007), UCI, CC BY 4.0. Its strengths are implausibly smooth, which flatters a quadratic."
    ]
    left_out = [f"The {name} model was left out: {reason}." for name, reason in result.left_out.items()]
    describe_data(page, data, credit * result.stand_in + left_out)


def _ranking(page: Page, result: MarineStudy) -> None:
    page.heading("The ranking, on test rows")
    rows = []
    for better, worse in (pair for pair in PAIRS if not result.left_out.keys() & pair):
        published = f"{np.mean(PUBLISHED_R2[better]) - np.mean(PUBLISHED_R2[worse]):+.3f}"
        for trainer in TRAINERS if better in NETWORKS else [DAMPED]:
            (gain, error), wins = result.gain(trainer, better, worse), result.splits_in_order(trainer, (worse, better))
            found = f"{gain:+.3f} ± {error:.3f}", f"{wins} of {len(result.splits)}", judged(gain, error, *VERDICTS)
            rows.append((f"{better} > {worse}", trainer if better in NETWORKS else "-", published, *found))
    page.table(
        ("claim", "trainer", "published gain (inferred)", "gain in R² here", "splits won", "here"),
        rows,
        "R² is averaged over the outputs, and uses each one's variance in the whole table. ± is the standard error "
        "of the paired difference, from the groups (each counted once, however often it was tested) and from the "
        f"training runs. A gain within {NOISE:g} standard errors of 0 is within noise; one wild split can make the "
        "error large, so read the splits won too.",
    )
    page.figure(
        _draw_ranking(result),
        "Each dot on the right is one split, a bar is the median, and an arrow is off the scale.",
        "ranking",
    )
    linear, reduced = (1 - result.held_out(DAMPED, name).losses().mean() for name in ("linear", study.REDUCED))
    page.paragraph(
        "PCA drops the directions in which the inputs vary least, whether or not the outputs depend on them. Linear "
        f"regression shows what that alone does here: its mean test R² goes from {linear:.2f} on all inputs to "
        f"{reduced:.2f} on the kept components. The paper's own inputs may lose less or more."
    )


def _draw_ranking(result: MarineStudy) -> Figure:
    models = result.models
    with drawing(1, 3, (3.6, 3.3), sharex=True, sharey=True) as (figure, (paper, *ours)):
        published = [np.mean(PUBLISHED_R2[name]) for name in models]
        paper.scatter(published, range(len(models)), color=VERMILION, marker="D")
        paper.set(title="published, on its own data", xlabel="mean R², all rows (inferred)")
        for axes, trainer in zip(ours, TRAINERS, strict=True):
            dots(axes, models, [1 - result.losses(trainer, name) for name in models], low=LOWEST_R2)
            axes.set(title=f"here: {trainer}", xlabel="mean R², test rows")
    return figure


def _statistics(page: Page, result: MarineStudy) -> None:
    page.heading("The paper's statistics")
    page.table(
        ("published R²", "compressive", "flexural", "splitting", "abrasion", "chloride"),
        [(name, *(f"{r2:.3f}" for r2 in values[:4]), values[4]) for name, values in PUBLISHED_R2.items()],
        "The text prints four of the chloride values. The rest are our inference from its F values and percentages. "
        "The same arithmetic indicates that they score all rows, training rows included.",
    )
    header = ("R², all rows", "R², test", "r, test", "MAE, test", "MSE, test", "RMSE, test")
    for k, target in enumerate(result.data.targets):
        rows = [
            (f"{name}, {SHORT[trainer]}" if name in NETWORKS else name, *_scores(result, trainer, name, k))
            for trainer in TRAINERS
            for name in (result.models if trainer == DAMPED else NETWORKS)
        ]
        page.table((label(target), *header), rows)
    page.paragraph(
        f"LM is {DAMPED}, and GD is {DESCENT}. Each cell is the mean ± the standard deviation over the splits. In "
        "these tables a test R² uses the variance of its own test rows."
    )
    page.table(
        ("F test", "independent terms", *(target.name for target in result.data.targets)),
        [(name, fit.rank_, *_f_cells(fit, len(result.data.targets))) for name, fit in result.regressions.items()],
        "One fit to all rows. The paper's linear F values, for its five outputs, are 45.6, 31.7, 26, 19.5 and 6.13.",
    )
    page.figure(
        _draw_indices(result), f"As the paper's Figure 16, by {DAMPED}: medians and quartiles over splits.", "indices"
    )


def _scores(result: MarineStudy, trainer: str, name: str, k: int) -> list[str]:
    each = (metrics.r2, metrics.pearson_r, metrics.mae, metrics.mse, metrics.rmse)
    tested = result.held_out(trainer, name)
    scores = [result.all_rows(trainer, name).by_split(metrics.r2), *map(tested.by_split, each)]
    return [spread(values[:, k]) for values in scores]


def _f_cells(fit: LeastSquaresFit, outputs: int) -> list[str]:
    if fit.f_statistic_ is None or fit.p_value_ is None:
        return ["too few rows"] * outputs
    return [f"F = {f:.4g}, p = {p:.1g}" for f, p in zip(fit.f_statistic_, fit.p_value_, strict=True)]


def _draw_indices(result: MarineStudy) -> Figure:
    models, targets = result.models, result.data.targets
    columns = {"MAE": metrics.mae, "MSE": metrics.mse, "RMSE": metrics.rmse, "R²": metrics.r2}
    with drawing(len(targets), 4, (2.7, 1.7 + 0.9 / len(targets)), squeeze=False, sharey=True) as (figure, grid):
        for panels, (name, metric) in zip(grid.T, columns.items(), strict=True):
            scores = [result.held_out(DAMPED, model).by_split(metric) for model in models]
            low, median, high = np.quantile(scores, [0.25, 0.5, 0.75], axis=1).transpose(0, 2, 1)
            for k, (axes, target) in enumerate(zip(panels, targets, strict=True)):
                axes.barh(models, median[k], xerr=[median[k] - low[k], high[k] - median[k]], color=BLUE)
                unit = {"MSE": f" ({target.unit}²)", "R²": ""}.get(name, f" ({target.unit})") if target.unit else ""
                axes.set_xlabel(wrapped(f"test {name} of {target.name}{unit}", 26))
        grid[0, 0].invert_yaxis()
    return figure


def _first_split(page: Page, result: MarineStudy) -> None:
    page.heading("One split, as the paper shows it")
    page.paragraph(f"This is the first split, not a chosen one. The networks are trained by {DAMPED}.")
    page.figure(_draw_parity(result), "As Figures 4, 5, 8, 11 and 14. Wild points are off the scale.", "parity")
    page.figure(
        _draw_sequence(result), "As Figures 7, 10 and 13: test rows, sorted by the measured value.", "test-rows"
    )
    page.figure(_draw_first_stages(result), "What PCA and the genetic algorithm hand on.", "pca-and-ga")


def _draw_parity(result: MarineStudy) -> Figure:
    models, targets = result.models, result.data.targets
    parts = dict(zip(("training", "test"), result.splits[0], strict=True))
    size, shared = (2.2, 2.1 + 0.9 / len(targets)), dict(sharex="row", sharey="row", squeeze=False)
    with drawing(len(targets), len(models), size, **shared) as (figure, grid):
        for k, (panels, target, y) in enumerate(zip(grid, targets, result.data.Y.T, strict=True)):
            for axes, name in zip(panels, models, strict=True):
                parity_by_part(axes, y, result.predictions[DAMPED][name][0, :, k], parts)
                axes.set(title=name if k == 0 else "", xlabel="measured")
                axes.set_ylim(y.min() - np.ptp(y) / 2, y.max() + np.ptp(y) / 2)
            panels[0].set_ylabel(wrapped(f"predicted {label(target)}", 20, 3))
        legend_below(figure, grid[0, 0])
    return figure


def _draw_sequence(result: MarineStudy) -> Figure:
    test, targets = result.splits[0][1], result.data.targets
    columns = min(3, len(targets))
    with drawing(-(-len(targets) // columns), columns, (max(3.6, 7 / columns), 3.4), squeeze=False) as (figure, grid):
        for k, (axes, target, y) in enumerate(zip(grid.flat, targets, result.data.Y.T, strict=False)):
            rows = test[np.argsort(y[test], kind="stable")][:: 1 + len(test) // SHOWN_ROWS]
            axes.plot(y[rows], color=BLACK, label="measured")
            for name, marker in zip(NETWORKS, "os^", strict=True):
                axes.plot(result.predictions[DAMPED][name][0, rows, k], marker, markersize=4, label=name)
            axes.set(xlabel="test rows, lowest to highest", ylabel=wrapped(label(target), 28), xticks=[])
        for axes in grid.flat[len(targets) :]:
            axes.set_axis_off()
        legend_below(figure, grid[0, 0])
    return figure


def _draw_first_stages(result: MarineStudy) -> Figure:
    shares = 100 * result.contributions
    numbers, kept = np.arange(1, len(shares) + 1), result.components
    with drawing(1, 2, (4.8, 3.3)) as (figure, (left, right)):
        left.bar(numbers, shares, color=np.where(numbers <= kept, BLUE, GREY))
        left.plot(numbers, shares.cumsum(), ".-", color=BLACK, linewidth=1, label="cumulative")
        left.set(title=f"{kept} kept, with {shares[:kept].sum():.1f} %", xlabel="principal component")
        left.set_ylabel("share of the variance (%)")
        left.xaxis.set_major_locator(MaxNLocator(integer=True))
        left.legend(frameon=False, loc="center right")
        right.plot(result.evolution, label=["best", "mean"])
        right.set(title="the search for initial weights", xlabel="generation", ylabel="training MSE, scaled outputs")
        right.set_ylim(bottom=0)
        right.legend(frameon=False)
    return figure


def _packing(page: Page, result: MarineStudy) -> None:
    page.heading("Particle packing, on simulated gradings")
    page.source = "Simulated data"
    page.paragraph(
        "As printed, Equation 1 runs from -1 to 0: its numerator has D_max where D_min belongs. The corrected curve is "
        f"P = (D^q - D_min^q) / (D_max^q - D_min^q), with q = {MODULUS}. The paper prints no size distributions, so "
        "these are simulated, and the proportions that our quadratic programme fits to them are no recipe."
    )
    page.figure(_draw_packing(result), "Simulated gradings, and the blends nearest to the curve.", "packing")
    blends = result.blends.values()
    rows = [
        (name, study.BINDER.get(name), *(f"{100 * blend.masses[name]:.1f}" for blend in blends))
        for name in result.gradings
    ]
    gaps = ("RMS gap to the curve (% passing)", None, *(f"{100 * blend.rmse:.2f}" for blend in blends))
    page.table(
        ("simulated material", "published parts", *(f"% by mass, {name}" for name in result.blends)), [*rows, gaps]
    )


def _draw_packing(result: MarineStudy) -> Figure:
    target = 100 * next(iter(result.blends.values())).target
    with drawing(1, 2, (5.4, 4.0), sharex=True) as (figure, (left, right)):
        for name, passing in result.gradings.items():
            left.plot(study.SIZES, 100 * passing, label=name)
        right.plot(study.SIZES, target, color=BLACK, label="Equation 1, corrected")
        right.plot(study.SIZES, target - 100, ":", color=GREY, label="Equation 1, as printed")
        for (name, blend), line in zip(result.blends.items(), ("-", "--"), strict=True):
            right.plot(study.SIZES, 100 * blend.passing, line, linewidth=1.5, label=name)
        for axes, title in ((left, "simulated materials"), (right, "blends of the simulated materials")):
            axes.set(title=title, xlabel="particle size (mm)", ylabel="passing (% by volume)")
            logarithmic(axes, "x")
            axes.legend(frameon=False, loc="upper center", bbox_to_anchor=(0.5, -0.24), ncols=3 if axes is left else 2)
    return figure
