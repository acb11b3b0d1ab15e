"""A sweep's objective against its requirement, among the tested mixes."""

import numpy as np
from matplotlib.figure import Figure

from refimpl.concrete.design.mix import Sweep
from refimpl.reporting.style import BLUE, GREY, VERMILION, drawing

POINTS = 3000  # tested rows drawn


def sweep_plot(sweep: Sweep, total: str = "total of factor × amount") -> Figure:
    costs = np.array([each.objective for each in sweep.designs], dtype=float)
    best = np.array([(each.best_tested or {}).get("objective") for each in sweep.designs], dtype=float)
    goal = sweep.designs[0].goal
    some = slice(None, None, 1 + len(sweep.tested_objectives) // POINTS)
    with drawing(size=(7.2, 5.0)) as (figure, axes):
        tested = sweep.tested_values[some], sweep.tested_objectives[some]
        axes.scatter(*tested, s=12, color=GREY, alpha=0.4, linewidths=0, label="tested mixes, as measured")
        axes.plot(sweep.levels, best, "s--", color=VERMILION, linewidth=1.2, label="best tested mix")
        axes.plot(sweep.levels, costs, "o-", color=BLUE, label="design" + ", at its requirement" * (not goal))
        if len(missed := np.array(sweep.levels)[np.isnan(costs)]):
            axes.vlines(missed, 0, 1, GREY, "dotted", "no design", transform=axes.get_xaxis_transform())
        axes.set(xlabel=sweep.name, ylabel=goal.partition(" ")[2] if goal else total)
        figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure
