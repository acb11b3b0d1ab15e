"""What the trace of a fitted estimator or of our own run must say, so that `crosscheck` needs only the raw data."""

from collections.abc import Sequence
from numbers import Real
from typing import Any

from refimpl.algorithms.genetic import Generation
from refimpl.estimators.anfis import Anfis
from refimpl.estimators.network import Network
from refimpl.estimators.trainers import TRAINERS


def settings_of(source: Any) -> dict[str, Any]:
    """Empty for any other source. `unsupported` lists what the reference has no replay for."""
    steps = getattr(source, "steps", source)
    if isinstance(steps, Sequence) and any(isinstance(step, Generation) and step.expansion for step in steps):
        return {"elitism": "no"}  # AREX's children replace their parents, and the best point is kept aside
    if hasattr(source, "coef_") and isinstance(alpha := getattr(source, "alpha_", getattr(source, "alpha", 0)), Real):
        return {"alpha": alpha}  # of a ridge estimator, ours or scikit-learn's
    if not isinstance(source, Network | Anfis):
        return {}
    settings, obstacles = _network(source) if isinstance(source, Network) else _anfis(source)
    settings |= {"standardised": "no" if source.convention == "matlab" else "yes"}
    settings |= {"held_out": source.validation_rows_} if len(source.validation_rows_) else {}
    obstacles["sample weights"] = source.weighted_
    unsupported = ", ".join(name for name, present in obstacles.items() if present)
    return settings | ({"unsupported": unsupported} if unsupported else {})


def _network(fit: Network) -> tuple[dict[str, Any], dict[str, Any]]:
    net, trainer, rule = fit.network_.architecture, TRAINERS[fit.trainer], vars(fit.steps_[0])["rule"]
    settings: dict[str, Any] = {"problem": "lm-network", "hidden": net.sizes[1:-1], "activations": net.activations}
    if trainer not in ("lm", "bayes"):
        settings |= {"problem": "descent-network", "rule": trainer}
        settings |= {name: value for name in ("rate", "momentum") if (value := getattr(rule, name, 0))}
    return settings, {
        "a penalty on the weights": trainer == "bayes" or fit.l1 or fit.l2,
        "an activation of your own": not all(isinstance(name, str) for name in net.activations),
        "mini-batches or dropout": fit.batch_size or fit.dropout,
        "another scaling than the standard one": fit.convention == "matlab"
        or net.activations[-1] != "linear"
        or type(fit)._input_map is not Network._input_map,
    }


def _anfis(fit: Anfis) -> tuple[dict[str, Any], dict[str, Any]]:
    first = vars(fit.steps_[0])
    memberships = first["system"].memberships
    settings = {"problem": "anfis", "shape": memberships.shape, "memberships": memberships.counts[0]}
    settings |= {"ridge": fit.ridge_, "pooling": fit._setting("pooling"), "step_size": first["rule"].length}
    rules, inputs = fit.size_.rules, len(memberships.counts)
    return settings, {
        "learning without least squares": fit.method != "hybrid",
        "a membership function of your own": callable(memberships.shape),
        "constant consequents": fit.system_.order == 0 if fit.start else fit.order == 0,
        "rules that are not an even grid": set(memberships.counts) != {memberships.counts[0]}
        or rules != memberships.counts[0] ** inputs,
    }
