"""What the dampings of a Levenberg-Marquardt run say, once its steps have been replayed: their rule, or its fault."""

from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from refimpl.audit.crosscheck.audit import Audit
from refimpl.audit.crosscheck.diagnosis import Attempt, Variation, options_of
from refimpl.audit.crosscheck.lm_step import Replay
from refimpl.audit.crosscheck.lm_variations import damping_units
from refimpl.audit.crosscheck.points import MOST_TRIALS
from refimpl.audit.crosscheck.tolerance import SINGLE, Comparison, Options
from refimpl.solvers.lm_problem import CLOSE

GOOD = 0.75  # a gain ratio after which no published rule becomes more cautious
SAME = 0.02  # two factors this close are one constant
UNDAMPED = 1e-5  # of the least eigenvalue of the scaled J'J: a smaller damping leaves the Gauss-Newton step

SCALED_BY = {"identity": "the identity", "diagonal": "diag(J'J)", "more": "the largest diag(J'J) so far"}

UPHILL = Variation("accepts-uphill", "a trial that raises the cost is accepted")
REFUSED = Variation("rejects-downhill", "trials that lower the cost as predicted are rejected")
SWAPPED = Variation("damping-reversed", "the damping rises after each success, where it should fall")
NEVER_FALLS = Variation("damping-stuck", "the damping does not fall, however well the steps succeed")
NEVER_RISES = Variation("damping-stuck", "the damping does not rise after a rejected trial")
GIVES_UP = Variation("gives-up", "a rejected trial is not followed by a shorter one")
NOT_RESET = Variation("factor-not-reset", "in Nielsen's rule, the factor nu is not set back to 2 after a success")


class Tried(NamedTuple):
    """A trial that the replay explained."""

    row: int
    mu: float  # 0 for a Gauss-Newton step
    known: bool  # whether mu is, to within `SAME` / 4
    rho: float  # the gain ratio
    length: float  # |D d|
    accepted: bool
    rise: int  # of the cost: 1, -1, or 0 if unclear
    alone: bool = False  # whether rejected trials may be missing after it


History = list[tuple[Tried, Tried]]  # each trial with the next


def why_stuck(replay: Replay) -> Variation | None:
    """Why several rows only repeat the start, if the shortest step that they tried leads downhill."""
    if len(replay.x.value) < 4 or (replay.x.value != replay.x.value[0]).any() or not replay.damping:
        return None
    models, mu, (cost, doubt) = replay.models(options_of(), 1), np.nanmax(replay.damping.value), replay.cost(0)
    doubt *= not np.array_equal(replay.x.value[0], replay.problem.x0)  # %g prints a start of 4 as "4"
    if not models or not mu > 0 or models[0].remaining * cost <= max(CLOSE * cost, 10 * doubt):
        return None
    fall = 1 - replay.problem.cost(models[0].end(mu)) / cost
    if -SINGLE < fall < 0.01:  # a huge damping leaves only rounding
        return Variation("wrong-sign", "even the shortest trial is rejected, as when the step has the wrong sign")
    return Variation("", "trials that lower the cost are rejected; print their x to learn why") if fall > 0 else None


def judge_trials(replay: Replay, audit: Audit, best: Attempt) -> History:
    """Judge which trials were accepted, and return what those that fit show of the damping."""
    options = options_of(*best.conventions)
    bases, trials = replay.bases(options), _trials(replay, options, best.fits)
    damped = any(trial.mu and trial.known for trial in trials)
    uphill = [k for k in replay.iterates(bases) if k in best.fits and replay.cost_change(bases[k], k) > 0]
    if uphill and (damped or not audit.any_method):  # plain Gauss-Newton may go uphill
        audit.fault("acceptance", uphill[0], UPHILL)
    elif audit.any_method and trials and _gives_up(replay, trials[-1]):
        audit.fault("damping", trials[-1].row, GIVES_UP)
    elif not best.failure:
        _interpret_damping(replay, audit, options, best.fits)
    if best.failure or not trials:
        return []

    audit.method = audit.method or "Levenberg-Marquardt"
    if trials[0].known and trials[0].mu:
        audit.variant.setdefault("first damping", f"{trials[0].mu:.4g}")
    if damped or "accelerated" in options:  # of two scalings that were seen, the later one also explains the earlier
        seen = SCALED_BY[options.get("scaling", "identity")], audit.variant.get("damping multiplies")
        audit.variant["damping multiplies"] = [text for text in SCALED_BY.values() if text in seen][-1]
    if options.keys() & {"accelerated", "searches"}:
        return []
    if not (audit.any_method or replay.points.probes or "trials" in options):
        trials = [trial._replace(alone=True) for trial in trials]
    return [(a, b) for a, b in pairwise(trials) if b.row == a.row + 1 and a.known and b.known and a.rise]


def judge_damping(audit: Audit, history: History) -> None:
    """Name the rule, or its fault."""
    if not audit.failed and (fault := _rule_fault(history)):
        audit.fault("damping", *fault)
    audit.method, rule = _rule_name([(a, b) for a, b in history if not a.alone])
    audit.variant |= {"damping": rule} if rule else {}


def _gives_up(replay: Replay, last: Tried) -> bool:
    """Whether the log ends on an iterate's first trial, which was rejected though much was left to gain."""
    points, k = replay.points, last.row
    ends = k == len(points.rows) - 1 < MOST_TRIALS - 1
    rejected = bool(points.probes) and k not in points.differentiated and last.rise > 0 and np.isfinite(last.rho)
    return ends and rejected and points.bases[k] == k - 1 and replay.models(options_of(), k)[0].remaining > CLOSE


def _interpret_damping(replay: Replay, audit: Audit, options: Options, rows: Iterable[int]) -> None:
    """Relate inferred dampings to the printed ones. One printed after its update is the next step's first try."""
    if not replay.damping and not audit.any_method:
        audit.notes.append("the damping was inferred from each step; print it, and its scale is checked too")
    if not replay.damping or options.get("lag", 0) is not None or not (ks := np.array(list(rows), dtype=int)).size:
        return
    used, doubt = np.array([replay.replayed(options, k)[1:] for k in ks]).T
    clear, (shown, error) = doubt < 0.2 * used, replay.damping.reshape(-1)
    for unit in damping_units(replay.shape[0]):
        factor = unit.options["unit"]
        gap, allowed = used - factor * shown[ks - 1], doubt + factor * error[ks - 1]
        own = np.abs(used - factor * shown[ks]) <= doubt + factor * error[ks]
        if own.all() or (not (gap < -allowed).any() and (np.abs(gap) <= allowed)[clear].any()):
            return audit.convention("step", unit)
    low, high = (used - doubt) / (shown + error)[ks], (used + doubt) / np.maximum(shown - error, 0)[ks]
    if (apart := np.fmax.accumulate(low) > np.fmin.accumulate(high)).any():
        j = [apart.argmax()]
        audit.fault("damping", int(ks[j[0]]), None, Comparison(shown[ks][j], used[j], doubt[j], used[j]))
    elif clear.any():
        text = f"each step uses {np.median((used / shown[ks])[clear]):.3g} times the damping printed with it"
        audit.convention("step", Variation("damping-scale", text))


def _trials(replay: Replay, options: Options, fits: dict[int, Comparison]) -> list[Tried]:
    bases, X, found = replay.bases(options), replay.x.value, []
    for k in (k for k, fit in fits.items() if fit.decisive):
        model, (mu, doubt) = replay.models(options, k)[0], replay.replayed(options, k)[1:]
        if undamped := mu + doubt < UNDAMPED * model.system.s.min(initial=np.inf) ** 2 or mu < doubt < UNDAMPED:
            mu = 0.0
        rho = (replay.cost(bases[k]).value - replay.cost(k).value) / model.predicted(X[k])
        length = float(np.linalg.norm(model.D * (X[k] - model.x)))
        known, rise = undamped or doubt < SAME / 4 * mu, replay.cost_change(bases[k], k)
        found.append(Tried(k, mu, known, -np.inf if np.isnan(rho) else rho, length, k in bases, rise))
    return found


def _rule_fault(history: History) -> tuple[int, Variation] | None:
    """What no damping rule does, and the row that shows it."""
    complete = not any(a.alone for a, _ in history)
    damped = [(a, b) for a, b in history if a.mu]
    good = [(a, b) for a, b in damped if a.accepted and a.rho > GOOD and (complete or b.rho > GOOD)]
    bolder = [b.mu < (1 - SAME) * a.mu for a, b in good]
    if len(good) >= 2 and not any(bolder) and all(b.mu > 1.5 * a.mu and b.length < a.length for a, b in good):
        return good[0][1].row, SWAPPED
    if not complete:
        return None
    if len(good) >= 4 and not any(bolder):
        return good[0][1].row, NEVER_FALLS
    failed = [(a, b) for a, b in damped if not a.accepted and a.rise > 0]
    if len(failed) >= 2 and all(b.mu <= a.mu for a, b in failed):
        return failed[0][1].row, NEVER_RISES
    if len(refused := [a for a, _ in history if a.rho > GOOD and not a.accepted]) >= 3 and not good:
        return refused[0].row, REFUSED
    for share, text in {0.5: "half", 2: "twice"}.items():
        if _is_nielsens(damped, share) and not _is_nielsens(damped):
            return damped[0][1].row, Variation("gain-ratio", f"the gain ratio is {text} what it should be")
    for (success, a), (failure, b) in pairwise(damped if _is_nielsens(damped) else []):
        if success.accepted and a is failure and not a.accepted and b.mu > 2.5 * a.mu and len(_factors(failed)) > 1:
            return b.row, NOT_RESET
    return None


def _rule_name(history: History) -> tuple[str, str]:
    """The method, and its damping rule with the constants."""
    if history and not any(a.mu or b.mu for a, b in history):
        return "Gauss-Newton", "none"
    damped = [(a, b) for a, b in history if a.mu and b.mu]
    successes, failures = ([(a, b) for a, b in damped if a.accepted == side] for side in (True, False))
    after = {"a success": _factors(successes), "a failure": _factors(failures)}
    if _is_nielsens(damped):
        rule = "Nielsen's, times max(1/3, 1 - (2 rho - 1)^3) after a success"
        rule += f"; times {_listed(after['a failure'][:3])} after failures in a row" if failures else ""
    elif successes and len(after["a success"]) <= min(3, len(successes) - 1) and len(after["a failure"]) <= 3:
        rule = "; ".join(f"times {_listed(factors)} after {event}" for event, factors in after.items() if factors)
    elif any(bool(a.mu) != bool(b.mu) and a.accepted == bool(a.mu) for a, b in history) and any(
        not a.mu and not a.accepted and b.length < 0.8 * a.length for a, b in history
    ):
        rule = "a trust region, with no damping where the Gauss-Newton step fits into it"
        for event, side in {"a good step": True, "a failure": False}.items():
            ratios = [b.length / a.length for a, b in history if b.mu and a.accepted == side == (a.rho > GOOD)]
            rule += f"; the radius is about {np.median(ratios):.2g} of the step after {event}" if ratios else ""
    else:
        rule = "not one that is known here" if len(damped) > 2 else ""
    return "Levenberg-Marquardt", rule


def _is_nielsens(damped: History, share: float = 1.0) -> bool:
    """Whether the damping follows Nielsen's (1999) rule in `share` times the gain ratio, and by no constant factor."""
    pairs = [(a, b) for a, b in damped if a.accepted and b.mu]
    errors = [b.mu / a.mu / max(1 / 3, 1 - (2 * share * a.rho - 1) ** 3) - 1 for a, b in pairs]
    return len(pairs) > 2 and np.abs(errors).max() < SAME and len(_factors(pairs)) > 1


def _factors(history: History) -> list[float]:
    """The distinct ratios of one damping to the last, smallest first."""
    ratios = np.sort([b.mu / a.mu for a, b in history])
    return [
        float(np.median(each))
        for each in np.split(ratios, np.flatnonzero(np.diff(np.log(ratios)) > SAME) + 1)
        if len(each)
    ]


def _listed(factors: list[float]) -> str:
    return " or ".join(f"{factor:.3g}" for factor in factors)
