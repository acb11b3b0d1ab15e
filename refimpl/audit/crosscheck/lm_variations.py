"""The conventions and mistakes of a Levenberg-Marquardt step. Most only rescale the system. With factors h and g,

(h J'J + mu D^2) d = -g J'r    gives g / h times our step at the damping mu / h.                            (1)
"""

from typing import Any

import numpy as np

from refimpl.audit.crosscheck.diagnosis import Choices, Variation
from refimpl.audit.crosscheck.points import STEP_UNITS
from refimpl.numerics.checks import Array
from refimpl.numerics.differences import FORWARD_STEP

MAX_NAMED_COLUMNS = 12  # with more parameters, single columns of J are not tried as culprits
RESCALED = (0.9, 1.1)  # a trust region's step may be stretched to the radius, which More (1978) meets within a tenth
FORWARD_STEPS = (FORWARD_STEP, 1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2)
DIFFERENCE_STEPS = [
    Variation(
        "difference-step",
        f"the Jacobian is by {side} differences, with the step {h:.2g}{unit}",
        {"difference": (h, unit, back)},
    )
    for side, back, steps in [("forward", 0, FORWARD_STEPS), ("central", 1, FORWARD_STEPS[-3:])]
    for h in steps
    for unit in STEP_UNITS
]


def by_differences(residuals: Any, x: Array, h: float, unit: str, back: int) -> Array:
    """Their Jacobian, if it is by one of `DIFFERENCE_STEPS`."""
    steps = np.diag(h * STEP_UNITS[unit](x))
    return np.column_stack([(residuals(x + s) - residuals(x - back * s)) / ((1 + back) * s.sum()) for s in steps])


def damping_units(N: int) -> list[Variation]:
    """The factor `unit` turns their damping into ours."""
    return [
        Variation("", "", {"unit": 1.0}),
        Variation("mean-squares", "J'J and J'r are both divided by N, the number of residuals", {"unit": N}),
        Variation("factor-2", "J'J and J'r both have a factor of 2, as for the plain sum of squares", {"unit": 0.5}),
        Variation("mean-squares", "J'J and J'r are both divided by N, and have a factor of 2", {"unit": N / 2}),
        Variation("factor-2", "the damping has a factor of 2", {"unit": 2.0}),
    ]


def conventions(N: int, n: int, has_damping: bool) -> Choices:
    """A row's damping led to it, or (lag 1) leads away from it. Else it was updated since, and must be inferred."""
    units = [*damping_units(N), Variation("damping-squared", "the damping enters as its square", {"power": 2})]
    units = [each for each in units if each.options.get("unit") != 10]  # more likely printed after a division by 10
    timings = [each._replace(options=each.options | {"lag": lag}) for each in units for lag in (0, 1)][1:]
    longest = "the damping multiplies the largest diag(J'J) so far (More 1978)"
    scalings = [
        Variation("diagonal-damping", "the damping multiplies diag(J'J), not the identity", {"scaling": "diagonal"}),
        Variation("largest-diagonal", longest, {"scaling": "more"}),
        Variation("accelerated", f"{longest}, with geodesic acceleration", {"scaling": "more", "accelerated": True}),
    ]
    inferred = [Variation("", "", {"lag": None})] if n > 1 else []
    return [scalings, timings + inferred if has_damping else [], [Variation("", "", {"trials": True})]]


CLIPPED = Variation("clipped", "a step that crosses a bound is cut off there", {"clipped": True})
STRETCHES = [
    Variation("", "", {"stretch": RESCALED}),
    Variation("line-search", "a rejected step is shortened along its own direction", {"searches": True}),
]


def mistakes(N: int, n: int, network: bool) -> list[Variation]:
    everywhere = "is added to every entry of J'J, not to its diagonal alone"
    blind = Variation("missing-derivative", "the Jacobian lacks the activation's derivative", {"blind": True})
    return [
        Variation("wrong-sign", "the step has the wrong sign: it must solve for -J'r", {"g": -1}),
        Variation("factor-2", "J'r has a factor of 2 that J'J lacks", {"g": 2}),
        Variation("factor-2", "J'J has a factor of 2 that J'r lacks", {"h": 2}),
        Variation("factor-2", "the step is too short by a factor of 2", {"g": 0.5}),
        Variation("factor-2", "J'J is too small by a factor of 2", {"h": 0.5}),
        Variation("divided-by-n", "J'J is divided by N, the number of residuals, but J'r is not", {"h": 1 / N}),
        Variation("divided-by-n", "J'r is divided by N, the number of residuals, but J'J is not", {"g": 1 / N}),
        Variation("stale-jacobian", "the Jacobian is stale: it is the previous iterate's", {"J": "previous"}),
        Variation("stale-jacobian", "the Jacobian is stale: it is still that of the start", {"J": "first"}),
        Variation("damping-sign", "the damping has the wrong sign: it must be added to J'J", {"h": -1, "g": -1}),
        Variation("stale-residuals", "the residuals are stale: they are the previous iterate's", {"r": "previous"}),
        Variation("stale-residuals", "the residuals are stale: they are still those of the start", {"r": "first"}),
        Variation("stale-residuals", "a rejected trial's residuals replace those of the iterate", {"r": "trial"}),
        Variation("damping-everywhere", f"the damping {everywhere}", {"everywhere": True}),
        *[blind] * network,
        *(
            Variation("jacobian-column", f"column {j + 1} of the Jacobian has the wrong sign", {"negated": j})
            for j in range(n if n <= MAX_NAMED_COLUMNS else 0)
        ),
    ]
