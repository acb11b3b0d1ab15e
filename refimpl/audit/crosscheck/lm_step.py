"""One Levenberg-Marquardt step, replayed from their iterate.

Most conventions and mistakes only rescale the system. With factors h and g,

    (h J'J + mu D^2) d = -g J'r    gives g / h times our step at the damping mu / h.                            (1)

Where the damping that a step used is not printed, it is the one whose step lies closest to theirs.
"""

from functools import cache, lru_cache
from typing import Any

import numpy as np

from refimpl.algorithms.levenberg_marquardt import diagonal_scaling, identity_scaling, largest_scaling
from refimpl.audit.crosscheck.diagnosis import MARGIN, Choices, Comparison, Options, Variation, judged, shaken
from refimpl.audit.crosscheck.points import STEP_UNITS, Points, unsorted
from refimpl.audit.trace.file import Trace
from refimpl.audit.trace.printed import Printed
from refimpl.numerics.checks import EPS, Array
from refimpl.numerics.damped_svd import ScaledSvd
from refimpl.numerics.rowwise import norm
from refimpl.solvers.lm_problem import CLOSE
from refimpl.solvers.lm_trials import PROBE, geodesic_correction, outside

MAX_NAMED_COLUMNS = 12  # with more parameters, single columns of J are not tried as culprits
SKIPPED = None, np.nan, np.nan
SCALINGS = {"identity": identity_scaling, "diagonal": diagonal_scaling, "more": largest_scaling}
RESCALED = (0.9, 1.1)  # a trust region's step may be stretched to the radius, which More (1978) meets within a tenth
DIFFERENCE_STEPS = [
    Variation(
        "difference-step",
        f"the Jacobian is by {side} differences, with the step {h:g}{unit}",
        {"difference": (h, unit, back)},
    )
    for side, back, steps in [("forward", 0, (1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2)), ("central", 1, (1e-4, 1e-3, 1e-2))]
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
    blind = Variation("missing-derivative", "the Jacobian lacks the activation's derivative", {"jacobian": "blind"})
    return [
        Variation("wrong-sign", "the step has the wrong sign: it must solve for -J'r", {"g": -1}),
        Variation("factor-2", "J'r has a factor of 2 that J'J lacks", {"g": 2}),
        Variation("factor-2", "J'J has a factor of 2 that J'r lacks", {"h": 2}),
        Variation("factor-2", "the step is too short by a factor of 2", {"g": 0.5}),
        Variation("factor-2", "J'J is too small by a factor of 2", {"h": 0.5}),
        Variation("divided-by-n", "J'J is divided by N, the number of residuals, but J'r is not", {"h": 1 / N}),
        Variation("divided-by-n", "J'r is divided by N, the number of residuals, but J'J is not", {"g": 1 / N}),
        Variation("stale-jacobian", "the Jacobian is stale: it is the previous iterate's", {"jacobian": "previous"}),
        Variation("stale-jacobian", "the Jacobian is stale: it is still that of the start", {"jacobian": "first"}),
        Variation("damping-sign", "the damping has the wrong sign: it must be added to J'J", {"h": -1, "g": -1}),
        Variation("stale-residuals", "the residuals are stale: they are the previous iterate's", {"r": "previous"}),
        Variation("stale-residuals", "the residuals are stale: they are still those of the start", {"r": "first"}),
        Variation("stale-residuals", "a rejected trial's residuals replace those of the iterate", {"r": "trial"}),
        Variation("damping-everywhere", f"the damping {everywhere}", {"everywhere": True}),
        *[blind] * network,
        *(
            Variation("jacobian-column", f"column {j + 1} of the Jacobian has the wrong sign", {"jacobian": j})
            for j in range(n if n <= MAX_NAMED_COLUMNS else 0)
        ),
    ]


class Model:
    """The linearisation r + J d at x, factorised for every damping. Entries of `held` other than NaN are on a bound."""

    def __init__(self, x: Array, J: Array, r: Array, D: Array, held: Array, everywhere: bool) -> None:
        self.x, self.J, self.r, self.D, self.lengths = x, J, r, D, np.linalg.norm(J, axis=0)
        self.start = np.where(np.isnan(held), x, held)
        scaled = ScaledSvd(J, r + J @ (self.start - x), D, free=np.isnan(held))
        self.system, self.unscale = scaled.svd, scaled.unscale
        self.spread = np.linalg.pinv(J.T @ J).sum(axis=1) if everywhere else None

    def end(self, mu: Any, gain: Any = 1.0) -> Array:
        """x + d. A column of dampings gives a row for each."""
        if self.spread is None:
            return self.start + gain * self.system.solve(mu) * self.unscale
        d, row = self.system.solve(0.0) * self.unscale, self.D**2  # mu D^2 is added to each row: Sherman and Morrison
        return self.start + gain * (d - self.spread * mu * (row @ d) / (1 + mu * (row @ self.spread)))

    def predicted(self, x: Array) -> float:
        """The fall of the cost, if r were linear."""
        Jd = self.J @ (x - self.x)
        return -float(Jd @ (self.r + Jd / 2))

    @property
    def remaining(self) -> float:
        """The share of the cost that an undamped step would remove."""
        return float(self.system.projection @ self.system.projection / (self.r @ self.r + 1e-300))


class Replay:
    """Their trials, and the reference's view of the problem from each."""

    def __init__(self, problem: Any, trace: Trace, x: Printed, points: Points | None = None) -> None:
        self.problem, self.x, self.points = problem, x, points or unsorted(x)
        self.damping = trace.column(("damping", "mu", "lambda", "lam"))
        self.accepted = trace.column(("accepted", "accept"))
        self.restarts = {*np.flatnonzero(found.value > 0)} if (found := trace.column(["restart"])) else set()
        self.shape = N, n = problem.jacobian(x.value[0]).shape
        if not np.isfinite(problem.cost(x.value[0])):
            raise ValueError(f"{trace.where(0)}: the problem's residuals are not finite at this x")
        self.box, self.copies = problem.box(n), cache(lambda noise: shaken(x, noise))
        self.noise = problem.noise
        for k, offsets in self.points.probes.items():  # a difference over h leaves eps x / h of the residuals' rounding
            shortest = np.abs(offsets[offsets != 0]).min(initial=np.inf)
            self.noise = max(self.noise, np.clip(EPS * np.abs(x.value[k]).max() / shortest, 1e-10, 1e-7))
        room = max(8, 1_000_000 // (n * min(N, n)))  # about 400 MB
        for name, size in {"_system": room, "_models": room, "_bases": 2, "costs": None, "_bias": 64}.items():
            setattr(self, name, lru_cache(size)(getattr(self, name)))
        self._inferred: dict[Any, tuple[Comparison | None, float, float]] = {}
        self._longest: dict[Any, list[Any]] = {}

    def compare(self, options: Options, k: int) -> Comparison | None:
        return self.replayed(options, k)[0]

    def replayed(self, options: Options, k: int) -> tuple[Comparison | None, float, float]:
        """The comparison, and their damping with its uncertainty."""
        noise, bases = max(options["noise"], self.noise), self.bases(options)
        if (
            (base := bases[k]) < 0
            or k in self.restarts
            or self.repeats(k, base)
            or not np.isfinite(self.x.value[base]).all()
        ):
            return SKIPPED
        accelerated, first = options.get("accelerated"), bases[k - 1] != base
        if accelerated and options.keys() - {"noise", "scaling", "accelerated"}:  # only our own solver does this
            return SKIPPED
        if not (models := self.models(options, k)):
            return SKIPPED
        theirs, h, lag = self.x.at(k), options.get("h", 1), options.get("lag", 0)
        gain, box = options.get("g", 1) / h, self.box if options.get("clipped") else (-np.inf, np.inf)
        if self.damping and lag is not None and not np.isnan(self.damping.value[k - lag, 0]):
            mu = shaken(self.damping.at(k - lag), 0)[::-1, 0]  # reversed, so as not to move in step with x
            mu = np.abs(np.roll(mu, 1)) ** options.get("power", 1) * options.get("unit", 1) / h
            if accelerated and mu[0] == 0 and models[0].remaining < CLOSE:
                return SKIPPED
            pairs = zip(models, mu, strict=True)
            ends = [self._accelerated(model, mu) if accelerated else model.end(mu, gain) for model, mu in pairs]
            return _judge(theirs, models, np.clip(ends, *box), mu[0], gain, noise), mu[0], 0.0
        if accelerated and not (first and bases[k + 1 : k + 2] == [base] and models[0].remaining >= CLOSE):
            return SKIPPED  # in a log, the acceleration's probe shows the step before it is bent
        stretch = (0, 1) if options.get("searches") and not first else options.get("stretch", (1, 1))
        gains = tuple(gain * (PROBE if accelerated else 1) * each for each in stretch)
        if (key := (k, models[0], np.sign(h), gains, box is self.box)) not in self._inferred:
            self._inferred[key] = _infer(theirs, models, np.sign(h), gains, box, noise)
        return self._inferred[key]

    def models(self, options: Options, k: int) -> list[Model]:
        """The linearisation that trial k came from, and then those of its copies. Empty if it is not finite."""
        bases, scaling, source = self.bases(options), options.get("scaling", "identity"), options.get("jacobian")
        earlier = {"previous": max(bases[bases[k]], 0), "first": 0, "trial": k - 1}
        rows = bases[k], earlier.get(source, bases[k]), earlier.get(options.get("r", ""), bases[k])  # type: ignore[arg-type]
        x, error = self.x.at(k)
        held = [
            (j, b[j]) for b in self.box for j in np.flatnonzero(np.abs(x - b) <= error) if not options.get("clipped")
        ]
        fault = options.get("difference") or (
            "everywhere" if "everywhere" in options else None if source in earlier else source
        )
        trials = scaling == "more" and "trials" in options
        return self._models(rows, fault, max(options["noise"], self.noise), scaling, trials, tuple(held))

    def _bias(self, k: int, difference: Any) -> Array | float:
        """Their Jacobian at row k less the true one, from their probes or else from the `difference` supposed."""
        x, residuals = self.x.value[k], self.problem.residuals
        if difference:
            return np.nan_to_num(by_differences(residuals, x, *difference) - self.problem.jacobian(x))
        return self.points.bias(k, residuals, self.problem.jacobian) if k in self.points.probes else 0.0

    def _system(self, J_at: int, r_at: int, fault: Any, noise: float) -> list[Any]:
        """[J r] for each copy. Its triangular factor gives the same steps, and is small."""
        jacobian = self.problem.blind_jacobian if fault == "blind" else self.problem.jacobian
        bias, residuals = self._bias(J_at, fault if isinstance(fault, tuple) else None), self.problem.residuals
        both = [np.column_stack([jacobian(X[J_at]) + bias, residuals(X[r_at])]) for X in self.copies(noise)]
        return [np.linalg.qr(each, "r") for each in both]

    def _models(
        self, rows: tuple[int, int, int], fault: Any, noise: float, scaling: str, trials: bool, bounds: Any
    ) -> list[Model]:
        """x, J and r come from these `rows`. A `fault` is a column of J to negate, a difference, or a mistake."""
        base, n = rows[0], self.shape[1]
        signs, held = np.where([j == fault for j in range(n)], -1, 1), np.full(n, np.nan)
        for j, level in bounds:
            held[j] = level
        everywhere = fault == "everywhere"
        fault = None if everywhere or isinstance(fault, int) else fault
        longest = self._scale_before(base, fault, noise, trials) if scaling == "more" else 0 * self.copies(noise)[:, 0]
        if not np.isfinite(systems := self._system(*rows[1:], fault, noise)).all():
            return []
        return [
            Model(x, J := R[:, :-1] * signs, R[:, -1], SCALINGS[scaling](J, D), held, everywhere)
            for x, R, D in zip(self.copies(noise)[:, base], systems, longest, strict=True)
        ]

    def _accelerated(self, model: Model, mu: float) -> Array:
        """Our solver's trial. It evaluates the residuals themselves, to find their curvature."""
        x, end, residuals = model.x, model.end(mu), self.problem.residuals
        system = ScaledSvd(self.problem.jacobian(x), residuals(x), model.D, free=model.unscale > 0)
        bent = end + geodesic_correction(residuals, system, x, end - x, mu)
        return end if (model.start != x).any() or outside(bent, *self.box) else bent

    def _scale_before(self, base: int, fault: Any, noise: float, trials: bool) -> Array:
        scales = self._longest.setdefault((fault, noise, trials), [0 * self.copies(noise)[:, 0]])
        for k in range(len(scales) - 1, base):
            if k in self._bases(trials):
                pairs = zip(self._system(k, k, fault, noise), scales[k] * (k not in self.restarts), strict=True)
                scales.append(np.array([largest_scaling(R[:, :-1], D) for R, D in pairs]))
            else:
                scales.append(scales[k])
        return scales[base] * (base not in self.restarts)

    def bases(self, options: Options) -> list[int]:
        """For each row, the row that it was reached from, or -1 if that is not known."""
        return self._bases(options.get("trials", False))

    def _bases(self, trials: bool) -> list[int]:
        """The probes tell. Or else, if rows hold `trials`, a flag or the cost tells which were accepted."""
        if self.points.probes and not trials:
            return self.points.bases
        bases = [-1, 0]
        for k in range(1, len(self.x.value) - 1):
            if (base := bases[k]) < 0 or self.repeats(k, base):
                bases.append(base)
            elif not trials:
                bases.append(k)
            elif self.accepted:
                bases.append(base if self.accepted.value[k, 0] == 0 else k)
            else:
                bases.append({-1: k, 0: -1, 1: base}[self.cost_change(base, k)])
        return bases

    def repeats(self, k: int, base: int) -> bool:
        return np.array_equal(self.x.value[k], self.x.value[base])

    def costs(self, k: int) -> tuple[float, float]:
        """The cost and its uncertainty, which allows for a program that compares in single precision."""
        costs = np.array([self.problem.cost(x) for x in self.copies(1e-7)[:, k]])
        scatter = np.sqrt(np.mean((costs / (costs[0] + 1e-300) - 1) ** 2))  # relative, as a huge cost has no square
        return costs[0], min(MARGIN * scatter + 1e-5, 1) * costs[0]

    def cost_change(self, base: int, k: int) -> int:
        """1 if the cost clearly rose, -1 if it clearly fell."""
        (before, doubt), (after, more_doubt) = self.costs(base), self.costs(k)
        if not np.isfinite(after):
            return 1
        return int(np.sign(after - before)) if abs(after - before) > doubt + more_doubt else 0


def _judge(
    theirs: Printed, models: list[Model], ends: Array, mu: float, gain: float, noise: float
) -> Comparison | None:
    """Their arithmetic may have formed J'J and J'r, whose errors reach the step through C = (J'J + mu D^2)^-1.

    |C_ij| <= c_i c_j, where c^2 is the diagonal of C. The last term is the rounding of the residuals themselves.
    """
    model, squares = models[0], models[0].system.Vt ** 2
    unseen = np.abs(1 - squares.sum(axis=0)) / abs(mu) if len(squares) < len(model.x) and mu else 0  # J's null space
    c = model.unscale * np.sqrt(1 / np.abs(model.system.s**2 + mu) @ squares + unseen)
    terms = abs(gain) * norm(model.r) + model.lengths @ np.abs(ends[0] - model.x)
    slack = noise / 10 * c * (c @ model.lengths * terms + abs(gain) * model.lengths @ np.abs(model.x))
    return judged(theirs, ends, noise, slack, start=model.x)


def _infer(
    theirs: Printed, models: list[Model], sign: float, gains: tuple[float, ...], box: Any, noise: float
) -> tuple[Comparison | None, float, float]:
    """Find the closest damping on ever finer grids of its logarithm: once roughly, and once by the tolerances.

    Each damping is given the best gain between the two `gains`.
    """
    model = models[0]

    def ends(mus: Any) -> tuple[Array, Array]:
        d = (model.end(mus[:, None]) - model.start) / tolerance
        best = np.nan_to_num(d @ ((theirs.value - model.start) / tolerance) / np.vecdot(d, d))
        gain = np.clip(best, min(gains), max(gains))
        return np.clip(model.start + gain[:, None] * d * tolerance, *box), gain

    tolerance, found = theirs.error + noise * np.abs(model.x).max() + 1e-100, None
    for _ in range(2):
        grid = np.log(model.system.s.max(initial=1e-150) ** 2) + np.linspace(-50, 25, 301)
        for _ in range(7):
            reached, gain = ends(sign * np.exp(grid))
            misses = (reached - theirs.value) / tolerance
            j = np.argmin(np.nan_to_num(np.vecdot(misses, misses), nan=np.inf))
            mu = sign * np.exp(grid[j])
            grid = grid[j] + (grid[1] - grid[0]) * np.linspace(-1, 1, 301)
        copies = np.clip([each.end(mu, gain[j]) for each in models], *box)
        if not (found := _judge(theirs, models, copies, mu, gain[j], noise)):
            return SKIPPED
        tolerance = found.tolerance + 1e-100
    assert found
    h = 1e-3 * (abs(mu) + model.system.s.min(initial=np.inf) ** 2)
    slope = np.diff(ends(np.array([mu, mu + h]))[0], axis=0)[0] / h
    fitted = 1 + (gains[0] != gains[1])
    return found._replace(tolerance=1.5 * tolerance, fitted=fitted), mu, 3 / np.abs(slope / tolerance).max()
