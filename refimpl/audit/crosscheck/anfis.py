"""ANFIS's hybrid learning: each epoch is run again by algorithms/anfis.py, from their premises."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, product
from typing import Any

import numpy as np

from refimpl.algorithms.anfis import Data, Epoch, Penalty, StepSize, backward, hybrid_epoch, learn
from refimpl.audit.crosscheck.anfis_layers import NO_RIDGE, Grid
from refimpl.audit.crosscheck.audit import Audit
from refimpl.audit.crosscheck.diagnosis import GAINS, LEAST_STEPS, Variation, options_of
from refimpl.audit.crosscheck.problem import Problem, Row, cost_forms, cost_scales
from refimpl.audit.crosscheck.tolerance import Comparison, Options, Replays, along, judged, screened
from refimpl.numerics.checks import Array, as_number

STEPS = 12
LEAST_SQUARES = 1e-10  # the relative error that the consequents' normal equations leave in the gradient
ADAPTATION = (0.4, 1.5)  # Jang's factors are 0.9 and 1.1; others halve the step after a rise of the error

OTHER_LENGTHS = Variation("step-rule", "after the first, the steps' lengths follow another rule", {"free": True})
MISTAKES = [
    *GAINS,
    Variation("stale-gradient", "the gradient is stale: it is the previous epoch's", {"stale": True}),
    Variation("gradient-not-zeroed", "the gradient is never set back to 0, so it adds up over epochs", {"sum": True}),
    Variation("stale-consequents", "the consequents are solved for in the first epoch only", {"frozen": True}),
    Variation("missing-derivative", "the derivative of the normalisation is missing", {"unnormalised": True}),
]


@dataclass(eq=False)
class Learning(Grid, Problem):
    """ANFIS's hybrid learning. Each line of data.txt is x1, x2 and a simulated target.

    Each line of premises.txt is a, b and c of a membership 1 / (1 + |(x - c) / a|^(2 b)): two for the first input, then
    two for the second. There is a rule for each pair, whose strength is the product, and whose output is
    p x1 + q x2 + r. An epoch solves for all p, q and r by least squares with a ridge of 1e-6, then moves the premises
    a distance k down the gradient of the squared error. k starts at 0.01 (`# step_size: 0.01`); Jang's rule adapts it.

    Print x, the 12 premises in the order of the file, for the start and after every epoch. Optional: step, rmse.
    """

    subject = "ANFIS's hybrid learning"
    step_size: float = 0.01
    pooling: float = 0.0

    def _penalty(self, options: Options) -> Penalty:
        return Penalty(options.get("ridge", self.ridge), as_number(self.pooling, "pooling", 0))

    def _epoch(self, options: Options, x: Array) -> Epoch:
        return hybrid_epoch(self.blank({}).at(x), Data.of(self.X, self.y), self._penalty(options))

    def check(self, audit: Audit) -> None:
        x, width = audit.iterates(self.start.parameters.size), self.start.parameters.shape[1]
        replays = Replays(x, self._moves, LEAST_SQUARES)

        @screened
        def compare(options: Options, k: int, copies: int) -> Comparison | None:
            """With a rule of their own, a step may differ in length from the last by a factor within `ADAPTATION`."""
            starts, moves = replays.at(options, k - 1, copies)
            if options.keys() & {"free", "plain"} and k > 1:
                comparison, length = along(x.at(k), starts, moves, options["noise"])
                before, last = along(x.at(k - 1), *replays.at(options, k - 2, copies), options["noise"])
                allowed = np.clip(length, *(last * np.array(ADAPTATION)))
                if allowed == length or not (comparison and comparison.decisive and before and before.decisive):
                    return comparison
                moves = allowed * moves
            return judged(x.at(k), starts + moves, options["noise"], start=starts[0])

        N, known = self.y.size, list(MISTAKES)
        for j, (factor, name) in product(range(width), {-1: "has the wrong sign", 0: "is missing"}.items()):
            text = f"the derivative by a membership's parameter {j + 1} {name}"
            known.append(Variation("derivative-sign" if factor else "missing-derivative", text, {"by": (j, factor)}))
        lengths = [
            Variation("plain-gradient", f"the step is k times the gradient of {name}, not normalised", {"plain": c})
            for name, c in ({"half the sum of squares": 1} | cost_scales(N)).items()
        ]
        rows = range(1, len(x.value))
        best = audit.steps("step", compare, rows, [[NO_RIDGE], [OTHER_LENGTHS, *lengths]], known, LEAST_STEPS)
        if best.failure:
            audit.hint(f"from one epoch to the next, k may change by a factor of {ADAPTATION[0]} to {ADAPTATION[1]}")
            return audit.hint("the problems anfis-layers and anfis-consequents check an epoch's parts")
        found = options_of(*best.conventions)
        forms = [Variation("cost-form", "it is half the sum of squares", {"form": np.asarray}), *cost_forms(N)]
        forms = [each._replace(options={"form": lambda e, f=each.options["form"]: f(N * e**2 / 2)}) for each in forms]
        finite = np.flatnonzero(np.isfinite(x.value).all(axis=1)).tolist()
        audit.costs(x, lambda x: np.sqrt(np.mean(self._epoch(found, x).errors ** 2)), forms, finite)

    def _moves(self, options: Options, X: Array) -> Iterator[Array]:
        rule, seen = StepSize(as_number(self.step_size, "step_size", low=0)), []
        for x in X:
            if not np.isfinite(x).all():
                yield x
                continue
            system, _, errors, g = self._epoch(options, x)
            seen.append((system, g))
            g = self._gradient(options, system, seen, errors) if options.keys() & {"frozen", "unnormalised"} else g
            g = seen[-2:][0][1] if options.get("stale") else g
            g = np.sum([each for _, each in seen], axis=0) if options.get("sum") else g
            j, factor = options.get("by", (0, 1))
            g = np.where(np.arange(len(g)) % self.start.parameters.shape[1] == j, factor * g, g)
            g = options["plain"] * g if "plain" in options else g / np.linalg.norm(g)
            yield -options.get("sign", 1) * options.get("gain", 1) * rule.length * g
            rule = rule.after(float(np.sqrt(np.mean(errors**2))))

    def _gradient(self, options: Options, system: Any, seen: list[Any], errors: Array) -> Array:
        """The two mistakes that need more than the right gradient."""
        if options.get("frozen"):
            return backward(replace(system, consequents=seen[0][0].consequents), Data.of(self.X, self.y))[1].ravel()
        by_log_w = np.einsum("no,nro->nr", errors, system.layers(self.X).contributions)  # anfis.py's (7) without y
        return system.memberships.gradient(self.X, by_log_w @ system.uses.T).ravel()

    def reference(self) -> list[Row]:
        rule = StepSize(as_number(self.step_size, "step_size", 0))
        steps = islice(learn(self.blank({}), Data.of(self.X, self.y), self._penalty({}), rule), STEPS + 1)
        return [
            {"step": s.iteration, "rmse": s.rmse, "x": s.x, "consequents": s.system.consequents}
            | {"gradient": s.gradient, "step_size": s.rule.length}
            for s in steps
        ]
