"""The descent rules: each step is taken again by solvers/descent.py's rule, with a memory made of their earlier steps.

A rule with a rate fixes the whole step. One with a line search fixes only the direction, and that the cost falls.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, pairwise
from typing import Any

import numpy as np

from refimpl.audit.crosscheck.audit import Audit
from refimpl.audit.crosscheck.backprop import Net
from refimpl.audit.crosscheck.diagnosis import GAINS, LEAST_STEPS, Variation
from refimpl.audit.crosscheck.points import Points
from refimpl.audit.crosscheck.problem import GRADIENT, Problem, Row, vector
from refimpl.audit.crosscheck.tolerance import Comparison, Cost, Options, Replays, along, judged, screened
from refimpl.estimators.network_descent import network_objective
from refimpl.estimators.samples import Samples
from refimpl.numerics.checks import Array, as_number, as_vector, choose
from refimpl.solvers.constraints import returned
from refimpl.solvers.descent import RULES, descend
from refimpl.solvers.direction_rules import Searching
from refimpl.solvers.objective import Objective

START, STEPS = (-0.8, 0.6, -0.3, 0.9), 12
SETTINGS = ("rate", "momentum", "beta1", "beta2", "epsilon")

AVERAGED = Variation("averaged-momentum", "the gradient is weighted by 1 - momentum", {"averaged": True})
NESTEROV = [
    Variation("nesterov", "the gradient is taken ahead, at x + momentum s", {"ahead": True}),
    Variation("nesterov", "x is the point ahead in Nesterov's method, as in PyTorch and Keras", {"shifted": True}),
]
RPROPS = [
    Variation("no-backtracking", "a step that overshoots is not taken back (iRprop-)", {"forget": True}),
    Variation("no-backtracking", "after an overshoot, a shorter step follows at once (Rprop-)", {"onward": True}),
    Variation("backtracking-uphill", "an overshoot is taken back only if the cost rose (iRprop+)", {"uphill": True}),
]
RESTARTS = Variation("other-restarts", "it restarts along -g at times of its own", {"restarts": True})
FORGOTTEN = Variation("no-memory", "the previous step is forgotten: this is steepest descent", {"forget": True})
SKIPPED = Variation("skipped-update", "H stays as it is where s'y <= 0", {"skip": True})
IDENTITY = Variation("identity-start", "H starts as the identity, unscaled", {"identity": True})
CONVENTIONS = {
    "momentum": [[AVERAGED, *NESTEROV]],
    "adaptive-momentum": [[AVERAGED]],
    "adam": [[Variation("early-epsilon", "epsilon is added before the correction, as in Keras", {"early": True})]],
    "rprop": [RPROPS],
    "fletcher-reeves": [[Variation("no-restarts", "it does not restart after n steps", {"ageless": True}), RESTARTS]],
    "polak-ribiere": [[Variation("negative-beta", "a negative beta is kept", {"unclipped": True})], [RESTARTS]],
    "bfgs": [[IDENTITY], [SKIPPED, RESTARTS]],
}
MISTAKES = {  # the option `state` changes fields of the rule
    "momentum": [FORGOTTEN],
    "adam": [
        Variation("no-bias-correction", "the two means are not corrected for starting at 0", {"state": {"t": 10**6}}),
        Variation("frozen-bias-correction", "the corrections stay those of the first step, t = 1", {"frozen": True}),
        Variation("step-count", "the corrections count the first step as the second", {"state": {"t": 1}}),
    ],
    "adaptive": [Variation("fixed-rate", "the rate does not grow after a fall of the cost", {"state": {"growth": 1}})],
    "rprop": [Variation("fixed-rate", "the step sizes do not grow", {"state": {"growth": 1}})],
    "fletcher-reeves": [Variation("other-beta", "beta is Polak and Ribiere's", {"rule": "polak-ribiere"})],
    "polak-ribiere": [Variation("other-beta", "beta is Fletcher and Reeves's", {"rule": "fletcher-reeves"})],
}
STALE = [
    Variation("stale-gradient", "the gradient is stale: it is the previous iterate's", {"stale": 1}),
    Variation("stale-gradient", "the gradient is stale: it is still that of the start", {"stale": 10**9}),
]
MOST_RESTARTS = 0.75  # of the steps; any more, and the method is steepest descent


def cosine(a: Array, b: Array) -> float:
    return float(a @ b / np.sqrt((a @ a) * (b @ b)))


def valley(x: Array) -> float:
    return float(np.sum(5 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2))


def valley_gradient(x: Array) -> Array:
    rise = 10 * (x[1:] - x[:-1] ** 2)
    return np.append(-2 * x[:-1] * rise - 2 * (1 - x[:-1]), 0) + np.append(0, rise)


@dataclass(eq=False)
class Descent(Problem):
    """Descent: from start.txt, minimise the sum over i = 1, 2, 3 of 5 (x[i+1] - x[i]^2)^2 + (1 - x[i])^2.

    Name the rule in a line such as `# rule: momentum`, and any setting that differs in one such as `# rate: 0.005`:

        plain (the default), momentum, adaptive, adaptive-momentum    rate 0.01, momentum 0.9
        adam                                                          rate 0.001, beta1 0.9, beta2 0.999, epsilon 1e-8
        rprop                                                         rate 0.07, which is its first step size
        fletcher-reeves, polak-ribiere, powell-beale, bfgs, one-step-secant    any line search
        scaled-conjugate-gradient                                     Moller's, with sigma 5e-5 and lambda 5e-7

    Print x for the start and for every step. Optional: step, cost, gradient.
    From Python, a function is called as x = f(x, gradient), once for each step.
    """

    subject = "Descent"
    fun: Any = None
    x0: Any = None
    jac: Any = None
    rule: Any = "plain"
    rate: Any = None
    momentum: Any = None
    beta1: Any = None
    beta2: Any = None
    epsilon: Any = None

    def __post_init__(self) -> None:
        if self.fun is None:
            self.fun, self.jac, self.x0 = valley, valley_gradient, START if self.x0 is None else self.x0
        if not (callable(self.fun) and callable(self.jac)):
            raise ValueError("fun and jac must be functions that return the cost and its gradient")
        self.x0 = None if self.x0 is None else as_vector(self.x0, "x0")
        self.objective = Objective(lambda x: (self.fun(x.copy()), returned(self.jac(x.copy()), x.shape, "jac")))
        self.first: Any = choose(RULES, self.rule, "rule")
        self.rate_name = "size" if self.rule == "rprop" else "rate"
        settings = {name: getattr(self, name) for name in SETTINGS[1:]}
        for name, value in {self.rate_name: self.rate, **settings}.items():
            if value is not None and not hasattr(self.first, name):
                raise ValueError(f"the rule {self.rule!r} has no {name}")
            if value is not None:
                self.first = replace(self.first, **{name: as_number(value, name, low=0)})  # type: ignore[type-var]

    def check(self, audit: Audit) -> None:
        points = audit.points(None if self.x0 is None else len(self.x0))
        x = points.x
        if gradients := audit.trace.column(GRADIENT, x.value.shape[1]):
            audit.pointwise("gradient", gradients, x, lambda x, _: self.objective.at(x).gradient)
        rows = np.flatnonzero(np.append(True, np.diff(x.value, axis=0).any(axis=1))).tolist()  # a refusal repeats x
        readings = [rows]
        if isinstance(self.first, Searching) and (rays := points.rays()):
            end = min(rays[-1].rows, key=lambda k: self.fun(x.value[k]))
            readings.append([*dict.fromkeys(ray.base for ray in rays), end])
        elif len(points.probes) > 1:
            readings += [list(points.probes)]
        audit.best_of(*(partial(self._judge, points=points, rows=each) for each in dict.fromkeys(map(tuple, readings))))

    def _judge(self, audit: Audit, points: Points, rows: Any) -> None:
        """With these rows as the iterates."""
        x, rows = points.x, list(rows)
        searching, place = isinstance(self.first, Searching), {k: j for j, k in enumerate(rows)}
        self.bias = {place[k]: points.bias(k, self.fun, self.jac)[0] for k in points.probes if k in place}
        replays = Replays(x.at(rows), self._directions if searching else self._steps)

        @screened
        def compare(options: Options, k: int, copies: int) -> Comparison | None:
            starts, steps = replays.at(options, place[k] - 1, copies)
            if searching:
                return along(x.at(k), starts, steps, options["noise"])[0]
            return judged(x.at(k), starts + steps, options["noise"], start=starts[0])

        known = ([GAINS[0], *STALE, FORGOTTEN] if searching else GAINS + STALE) + MISTAKES.get(self.rule, [])
        best = audit.steps("step", compare, rows[1:], CONVENTIONS.get(self.rule, []), known, LEAST_STEPS)
        if best.failure and (len(best.fits) < 2 or audit.findings[-1].kind == "unexplained"):
            audit.notes.append(self._assumed(x.value[rows]))
        for before, k in pairwise(rows[: 1 + len(best.fits)] if searching else []):
            if Cost.at(x.at(before), self.objective.value).change_to(Cost.at(x.at(k), self.objective.value)) > 0:
                audit.fault("line search", k, Variation("accepts-uphill", "the step raises the cost"))
                break
        audit.costs(x, self.objective.value, [], rows)

    def _assumed(self, X: Array) -> str:
        """A setting that they forgot to state is the likeliest cause of a difference."""
        first = vars(self.first) | {"rate": getattr(self.first, self.rate_name, None)}
        stated = [f", {name} {first[name]:g}" for name in SETTINGS if first.get(name)]
        text = f"the reference ran with rule {self.rule}{''.join(stated)}; state any that differ, as in `# rule: adam`"
        if first["rate"]:
            rate = first["rate"] * np.linalg.norm(X[1] - X[0]) / np.linalg.norm(next(self._steps({}, X)))
            text += f". Your first step has the length of rate {rate:.3g}"
        return text

    def _gradient(self, X: Array, k: int, options: Options) -> Array:
        x = X[at := max(k - options.get("stale", 0), 0)]
        if options.get("ahead") and k:
            x = x + self.first.momentum * (X[k] - X[k - 1])
        return options.get("sign", 1) * (self.objective.at(x).gradient + self.bias.get(at, 0))

    def _steps(self, options: Options, X: Array) -> Iterator[Array]:
        """From each of their iterates, the step of a rule with a rate."""
        rule = replace(self.first, **options.get("state", {}))
        gain = options.get("gain", 1) * (1 - rule.momentum if options.get("averaged") else 1)
        if hasattr(rule, self.rate_name):
            rule = replace(rule, **{self.rate_name: gain * getattr(rule, self.rate_name)})
        for k, x in enumerate(X):
            point = self.objective.at(x)._replace(gradient=(g := self._gradient(X, k, options)))
            if k and hasattr(rule, "s") and not options.get("shifted"):
                fell = options.get("uphill") and point.cost <= self.objective.value(X[k - 1])
                rule = replace(rule, s=0.0 if options.get("forget") or fell else x - X[k - 1])
            rule = replace(rule, t=0) if options.get("frozen") else rule
            if options.get("early"):
                rule = replace(rule, epsilon=self.first.epsilon / np.sqrt(1 - rule.beta2 ** (k + 1)))
            new, rule = rule.advance(self.objective, point) if np.isfinite(g).all() else (None, rule)
            s = new.x - x if new else np.nan * x
            if options.get("onward"):
                s, rule = -np.sign(g) * rule.size, replace(rule, sign=np.sign(g))
            yield rule.momentum * s - rule.rate * g if options.get("shifted") else s

    def _directions(self, options: Options, X: Array) -> Iterator[Array]:
        """The same for a rule with a line search."""
        kind: Any = type(RULES[options["rule"]] if "rule" in options else self.first)
        first: Options = {"H": np.eye(X.shape[1])} if options.get("identity") else {}
        memory, before = first, self._gradient(X, 0, options)
        yield -before
        taken = np.diff(X if options.get("restarts") else X[:1], axis=0)
        steepest = [cosine(s, -self._gradient(X, k, options)) for k, s in enumerate(taken)]
        may_restart = steepest and np.mean(np.greater(steepest, 1 - 1e-4)) < MOST_RESTARTS
        for k in range(1, len(X)):
            g, s = self._gradient(X, k, options), X[k] - X[k - 1]
            if "d" in memory:  # their direction, at the length of ours
                memory["d"] = s * np.linalg.norm(memory["d"]) / np.linalg.norm(s)
            if "age" in memory and options.keys() & {"ageless", "restarts"}:
                memory["age"] = 1
            rule, y = kind(**memory), g - before
            d, _, memory = rule.direction(g, s, y)
            if options.get("unclipped"):
                memory["d"] = d = d + min(g @ y / (before @ before), 0) * rule.previous(g, y)
            if options.get("skip") and s @ y <= 0:
                memory["H"] = memory["H"] / 2
            if options.get("forget") or not g @ d < 0 or (may_restart and steepest[k] > cosine(taken[k], d)):
                d, memory = -g, first
            before = g
            yield d

    def reference(self) -> list[Row]:
        steps = islice(descend(self.objective, self.x0, self.first), STEPS + 1)
        return [{"step": s.iteration, "cost": s.cost, "x": s.x, "gradient": s.gradient} for s in steps]

    def call(self, function: Callable[..., Any]) -> list[Row]:
        xs = [as_vector(self.x0, "x0")]
        for _ in range(STEPS):
            xs.append(vector(function(xs[-1].copy(), self.objective.at(xs[-1]).gradient), "x", len(xs[0])))
        return [{"x": x} for x in xs]

    def inputs(self) -> dict[str, Array]:
        return {"start": self.x0}


@dataclass(eq=False)
class NetworkDescent(Net, Descent):
    """Descent: train a network of 2 inputs, 3 tanh units and 1 linear output. The cost is the mean squared error.

    Each line of data.txt is two simulated inputs and a target. x holds the weights layer by layer and unit by unit:
    a unit's incoming weights, then its bias. Start from start.txt. Rules and settings are those of the problem descent.

    Print x for the start and for every step, each taken on all lines. Optional: step, cost, gradient.
    """

    hidden: Any = (3,)

    def __post_init__(self) -> None:
        Net.__post_init__(self)
        objective = network_objective(self.net, Samples.of(self.X, self.y))
        self.fun, self.jac = objective.value, lambda w: objective.at(w).gradient
        Descent.__post_init__(self)
