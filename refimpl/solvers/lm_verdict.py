"""Whether a finished fit is a minimum. The tests are ours.

A settled fit whose Jacobian has full rank is a minimum. A lower rank has four causes:

    the model is redundant everywhere, as (a + b) t is                     a minimum, with infinite standard errors
    a bound makes it so, as a >= 0 can leave the b of a exp(-b t) free     the same, unless another b frees a
    J vanishes just here, as for r = x^2 + 1, or at two equal rates        a minimum, a saddle or a maximum
    the fit lost a parameter on a plateau, or is running off in a valley   no minimum

The tests of lm_profile.py look for a lower point. If there is none, and all profiles rise, it is a minimum. A flat one
must be accounted for by one of the first two causes, which show in the rank at other points.
"""

import numpy as np

from refimpl.algorithms.levenberg_marquardt import Verdict
from refimpl.numerics.checks import Array, Mask
from refimpl.numerics.differences import Differences, checked_jacobian, error_along_a_line, magnitudes
from refimpl.numerics.rowwise import norm, row_norms
from refimpl.numerics.steps import Status
from refimpl.solvers.lm_problem import MARGIN, NOT_FINITE, SETTLED, Linearisation, Problem
from refimpl.solvers.lm_profile import Fit, population_end, profiles, scattered

GROWTH = 1e4  # of the rounding error on the way to a root. A fit that runs off drowns its residuals in far more.
FAINT = 1e-9  # of |r|: noise this small cannot spoil a verdict, whether it is real or not
LEVEL = 1e-4  # the change of the cost over a parameter's size, as a share, that still counts as a gradient of zero
SAME_POINT = 1e-5  # of each parameter's size: a smooth cost tells nearer points apart only in its tenth digit
FEW = 30  # parameters. Beyond, a population or the profiles of a redundant model take millions of evaluations.
ELSEWHERE, DECADES = 30, 6  # a redundant model lacks rank at so many points, up to so far from the start
RIGHT_COLUMN = 1e-5  # the relative error along a line below which a given Jacobian needs no closer look
WRONG_COLUMN = 1e-3  # and that from which it spoils the standard errors

ZERO = Status.CONVERGED, "The residuals are zero to within rounding."
REDUNDANT = Status.CONVERGED, f"{SETTLED[1]} The data do not determine every parameter; see standard_errors."
RISES = Status.CONVERGED, "The cost rises on every side, at a kink or where the Jacobian is singular."
ROUGH = (
    Status.STALLED,
    "No step lowers the cost, yet the gradient is not zero. The residuals may have kinks or jumps; if they are noisy "
    "or rounded, set diff_step.",
)

Judgement = tuple[Verdict, Array | None]  # with a point of lower cost, if one was found


def success_by_rank(problem: Problem, model: Linearisation, start: Array) -> Verdict | None:
    """The verdict on a fit whose Jacobian proves it a minimum, and None on any other."""
    if model.finite and model.exact and model.residual_noise <= GROWTH * problem.least_noise:
        return ZERO
    if not (model.settled and _noise_is_real(problem, model)):
        return None
    rank = model.rank(model.movable)
    if rank == np.count_nonzero(model.movable):
        return ZERO if model.exact else SETTLED
    return REDUNDANT if len(start) > FEW and _is_generic(rank, problem, model, start, ~problem.unfixed) else None


def judge_by_profiles(problem: Problem, model: Linearisation, start: Array, fit: Fit) -> Judgement:
    """The verdict on any other fit."""
    if not model.finite:
        return NOT_FINITE, None
    size = magnitudes(np.maximum(np.abs(model.x), np.abs(start)))
    held = _undetermined(model, size)
    found = scattered(problem, model, size) or profiles(problem, model, held, size, fit)
    pressed = ~model.movable & (model.lengths > model.error) | ~problem.unfixed
    rank = int(model.movable.sum()) - len(found.suspects)
    if found.lower is not None or (found.suspects and not _is_generic(rank, problem, model, start, pressed)):
        message = (
            f"No minimum was found. Parameters {sorted(found.suspects)} have lost their effect on a plateau, or are "
            "running off along a valley. Try another start, bounds, or a simpler model; for noisy or rounded "
            "residuals, set diff_step."
        )
        return (Status.STALLED, message), found.lower
    steep = (np.abs(model.gradient) + model.error * norm(model.r)) * size > LEVEL * model.cost
    if not (found.finished and _noise_is_real(problem, model)) or (held.sum() > 1 and steep[held].any()):
        return _judge_kinks(problem, model, size)
    return REDUNDANT if found.suspects else RISES if held.any() else SETTLED, None


def _judge_kinks(problem: Problem, model: Linearisation, size: Array) -> Judgement:
    end = population_end(problem, model.x, size) if len(size) <= FEW else None
    if end is None:
        return ROUGH, None
    if (np.abs(end.population - model.x) <= SAME_POINT * size).all():
        return RISES, None
    return ROUGH, end.x if end.cost < model.cost else None


def _noise_is_real(problem: Problem, model: Linearisation) -> bool:
    """Beside a singularity, huge slopes inflate the estimate of the rounding until any point seems settled."""
    if model.residual_noise <= max(GROWTH * problem.least_noise, FAINT * norm(model.r)):
        return True
    differences = Differences(problem.fun, problem.lower, problem.upper, problem.settings.diff_step)
    differences.refine(model.x, model.r)
    return model.residual_noise <= GROWTH * differences.measured_noise


def _is_generic(rank: int, problem: Problem, model: Linearisation, start: Array, staying: Mask) -> bool:
    """Whether J has no higher rank, here or ever farther from the start, while the `staying` parameters stay."""
    if model.rank(model.movable) > rank or not (model.lengths > model.error).any():
        return False
    shares = np.random.default_rng(0).uniform(-1, 1, (ELSEWHERE, len(start)))
    factors = 10 ** (np.linspace(0.3, DECADES, ELSEWHERE)[:, None] * shares)
    for x in np.clip(np.where(start == 0, 1.0, start) * factors, problem.lower, problem.upper):
        x[staying] = model.x[staying]
        probe = problem.holding(staying, x)
        r = probe.fun(x)
        probe.differences.refine(x, r)  # the noise where a fit has run off says nothing of the noise here
        there = probe.linearised(x, r)
        if there.finite and there.rank(model.movable, MARGIN) > rank:
            return False
    return True


def _undetermined(model: Linearisation, size: Array) -> Mask:
    """The parameters to hold, the least determined first, so that the others have full rank and are settled."""
    free = model.free.copy()
    while free.any():
        svd = model.trusted(free).svd
        if len(svd.s) == free.sum() and svd.projection.dot(svd.projection) / 2 <= MARGIN * model.cost_noise:
            break
        weakest = np.linalg.svd(np.linalg.qr((model.J * size)[:, free], "r"))[2][-1]
        free[np.flatnonzero(free)[np.abs(weakest).argmax()]] = False
    return model.movable & ~free


def wrong_jacobian(problem: Problem, model: Linearisation) -> Verdict | None:
    """The verdict on a fit whose given Jacobian is not that of its residuals."""
    where = model.x, model.r, problem.lower, problem.upper
    if problem.jac is None or not model.finite or error_along_a_line(problem.fun, model.J, *where) < RIGHT_COLUMN:
        return None
    measured, gap = checked_jacobian(problem.fun, *where)
    wrong = row_norms((model.J - measured).T) > gap + WRONG_COLUMN * row_norms(measured.T)
    if not wrong.any():
        return None
    return Status.STALLED, (
        f"Columns {np.flatnonzero(wrong).tolist()} of `jac` are not the derivatives of the residuals. "
        "`refimpl.check_derivative` names the entries; or leave `jac` out."
    )
