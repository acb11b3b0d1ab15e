"""One Levenberg-Marquardt step, replayed from their iterate.

Where the damping that a step used is not printed, it is the one whose step lies closest to theirs.
"""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np

from refimpl.algorithms.levenberg_marquardt import diagonal_scaling, identity_scaling, largest_scaling
from refimpl.audit.crosscheck.lm_variations import by_differences
from refimpl.audit.crosscheck.points import Points
from refimpl.audit.crosscheck.tolerance import SINGLE, Comparison, Cost, Options, difference_error, judged, shaken
from refimpl.audit.trace.file import Trace
from refimpl.audit.trace.printed import Printed
from refimpl.numerics.checks import EPS, Array
from refimpl.numerics.damped_svd import ScaledSvd
from refimpl.numerics.rowwise import norm
from refimpl.solvers.lm_problem import CLOSE
from refimpl.solvers.lm_trials import PROBE, geodesic_correction, outside

SCALINGS = {"identity": identity_scaling, "diagonal": diagonal_scaling, "more": largest_scaling}


class Replayed(NamedTuple):
    comparison: Comparison | None
    mu: float = np.nan  # the damping that they used
    doubt: float = np.nan  # its uncertainty


SKIPPED = Replayed(None)


class Source(NamedTuple):
    """How they came by J and r, which are those at these rows."""

    J_row: int
    r_row: int
    noise: float
    difference: Any  # one of `DIFFERENCE_STEPS`
    blind: bool  # without the activations' derivatives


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

    def __init__(self, problem: Any, trace: Trace, points: Points) -> None:
        x = self.x = points.x
        self.problem, self.points = problem, points
        self.damping = trace.column(("damping", "mu", "lambda", "lam"))
        self.accepted = trace.column(("accepted", "accept"))
        self.restarts = {*np.flatnonzero(found.value > 0)} if (found := trace.column(["restart"])) else set()
        self.shape = N, n = problem.jacobian(x.value[0]).shape
        if not np.isfinite(problem.cost(x.value[0])):
            raise ValueError(f"{trace.where(0)}: the problem's residuals are not finite at this x")
        self.box, self.noise = problem.box(n), problem.noise
        for k, offsets in self.points.probes.items():  # a difference over h leaves eps x / h of the residuals' rounding
            shortest = np.abs(offsets[offsets != 0]).min(initial=np.inf)
            self.noise = max(self.noise, np.clip(EPS * np.abs(x.value[k]).max() / shortest, 1e-10, 1e-7))

        # The search asks for the same things under many variations.
        room = max(8, 1_000_000 // (n * min(N, n)))  # about 400 MB
        for name, size in {"_system": room, "_models": room, "_bases": 2, "_bias": 64}.items():
            setattr(self, name, lru_cache(size)(getattr(self, name)))
        self.copies = cache(lambda noise: shaken(x, noise))
        self.cost = cache(lambda k: Cost.at(x.at(k), problem.cost))
        self._inferred: dict[Any, Replayed] = {}
        self._longest: dict[Any, list[Array]] = {}

    def compare(self, options: Options, k: int) -> Comparison | None:
        return self.replayed(options, k).comparison

    def replayed(self, options: Options, k: int) -> Replayed:
        """Trial k, at the damping that is printed for it or else at the one that fits best."""
        noise, bases = max(options["noise"], self.noise), self.bases(options)
        base, accelerated = bases[k], options.get("accelerated")
        if base < 0 or k in self.restarts or self.repeats(k, base) or not np.isfinite(self.x.value[base]).all():
            return SKIPPED
        if accelerated and options.keys() - {"noise", "scaling", "accelerated"}:  # only our own solver does this
            return SKIPPED
        if accelerated and noise > self.noise:  # the curvature is a difference of differences
            noise = SINGLE
        if not (models := self.models(options, k)):
            return SKIPPED
        theirs, h, lag = self.x.at(k), options.get("h", 1), options.get("lag", 0)
        gain, box = options.get("g", 1) / h, self.box if options.get("clipped") else (-np.inf, np.inf)
        if self.damping and lag is not None and not np.isnan(self.damping.value[k - lag, 0]):
            mu = np.roll(shaken(self.damping.at(k - lag), 0)[::-1, 0], 1)  # reordered, not to move in step with x
            mu = np.abs(mu) ** options.get("power", 1) * options.get("unit", 1) / h
            if accelerated and mu[0] == 0 and models[0].remaining < CLOSE:
                return SKIPPED
            pairs = zip(models, mu, strict=True)
            ends = [self._accelerated(model, mu) if accelerated else model.end(mu, gain) for model, mu in pairs]
            return Replayed(_judge(theirs, models, np.clip(ends, *box), mu[0], gain, noise), mu[0], 0.0)

        first = bases[k - 1] != base
        if accelerated and not (first and bases[k + 1 : k + 2] == [base] and models[0].remaining >= CLOSE):
            return SKIPPED  # in a log, the acceleration's probe shows the step before it is bent
        stretch = (0, 1) if options.get("searches") and not first else options.get("stretch", (1, 1))
        gains = tuple(gain * (PROBE if accelerated else 1) * each for each in stretch)
        if (key := (k, models[0], np.sign(h), gains, box is self.box)) not in self._inferred:
            self._inferred[key] = _infer(theirs, models, np.sign(h), gains, box, noise)
        return self._inferred[key]

    def models(self, options: Options, k: int) -> list[Model]:
        """The linearisation that trial k came from, and then those of its copies. Empty if it is not finite."""
        bases, scaling = self.bases(options), options.get("scaling", "identity")
        rows = {"": bases[k], "previous": max(bases[bases[k]], 0), "first": 0, "trial": k - 1}
        J_row, r_row = rows[options.get("J", "")], rows[options.get("r", "")]
        source = Source(J_row, r_row, max(options["noise"], self.noise), options.get("difference"), "blind" in options)
        x, error = self.x.at(k)
        bounds = () if options.get("clipped") else self.box
        held = tuple((j, bound[j]) for bound in bounds for j in np.flatnonzero(np.abs(x - bound) <= error))
        trials = scaling == "more" and "trials" in options
        return self._models(bases[k], source, scaling, trials, held, options.get("negated"), "everywhere" in options)

    def _models(
        self, base: int, source: Source, scaling: str, trials: bool, bounds: Any, negated: int | None, everywhere: bool
    ) -> list[Model]:
        n, X = self.shape[1], self.copies(source.noise)[:, base]
        signs, held = np.where(np.arange(n) == negated, -1, 1), np.full(n, np.nan)
        for j, level in bounds:
            held[j] = level
        longest = self._scale_before(base, source, trials) if scaling == "more" else 0 * X
        if not np.isfinite(systems := self._system(source)).all():
            return []
        return [
            Model(x, J := R[:, :-1] * signs, R[:, -1], SCALINGS[scaling](J, D), held, everywhere)
            for x, R, D in zip(X, systems, longest, strict=True)
        ]

    def _system(self, source: Source) -> Array:
        """[J r] for each copy. Its triangular factor gives the same steps, and is small."""
        jacobian = self.problem.blind_jacobian if source.blind else self.problem.jacobian
        bias, residuals = self._bias(source.J_row, source.difference), self.problem.residuals
        copies, x = self.copies(source.noise), self.x.value[source.J_row]
        J = np.array([jacobian(X[source.J_row]) + bias for X in copies])
        if source.noise > self.noise and not self.points.probes:  # theirs may be by differences
            J += shaken(Printed(0 * J[0], difference_error(residuals(x), J[0], x, self.x.value[0])), 0)
        pairs = zip(J, (residuals(X[source.r_row]) for X in copies), strict=True)
        return np.array([np.linalg.qr(np.column_stack(pair), "r") for pair in pairs])

    def _bias(self, k: int, difference: Any) -> Array | float:
        """Their Jacobian at row k less the true one, from their probes or else from the `difference` supposed."""
        x, residuals = self.x.value[k], self.problem.residuals
        if difference:
            return np.nan_to_num(by_differences(residuals, x, *difference) - self.problem.jacobian(x))
        return self.points.bias(k, residuals, self.problem.jacobian) if k in self.points.probes else 0.0

    def _accelerated(self, model: Model, mu: float) -> Array:
        """Our solver's trial. It evaluates the residuals themselves, to find their curvature."""
        x, end, residuals = model.x, model.end(mu), self.problem.residuals
        system = ScaledSvd(self.problem.jacobian(x), residuals(x), model.D, free=model.unscale > 0)
        bent = end + geodesic_correction(residuals, system, x, end - x, mu)
        return end if (model.start != x).any() or outside(bent, *self.box) else bent

    def _scale_before(self, base: int, source: Source, trials: bool) -> Array:
        """More's D for each copy, from the iterates before this one."""
        key = source.noise, source.difference, source.blind, trials
        scales = self._longest.setdefault(key, [0 * self.copies(source.noise)[:, 0]])
        for k in range(len(scales) - 1, base):
            D = scales[k]
            if k in self._bases(trials):
                J = self._system(source._replace(J_row=k, r_row=k))[:, :, :-1]
                D = np.maximum(D * (k not in self.restarts), np.linalg.norm(J, axis=1))
            scales.append(D)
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

    def iterates(self, bases: list[int]) -> list[int]:
        """The rows after the start that the run went on from."""
        return [k for k in sorted(set(bases)) if k > 0 and not self.repeats(k, bases[k])]

    def repeats(self, k: int, base: int) -> bool:
        return np.array_equal(self.x.value[k], self.x.value[base])

    def cost_change(self, base: int, k: int) -> int:
        return self.cost(base).change_to(self.cost(k))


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
) -> Replayed:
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
    return Replayed(found._replace(tolerance=1.5 * tolerance, fitted=fitted), mu, 3 / np.abs(slope / tolerance).max())
