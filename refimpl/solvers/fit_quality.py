"""What can be said of a finished fit: whether it is a minimum, and how well the data determine it.

A settled fit whose Jacobian has full rank is a minimum. A lower rank has three causes:

    the model is redundant everywhere, as (a + b) t is                     a minimum, with infinite standard errors
    J vanishes just here, as for r = x^2 + 1, or at two equal rates        a minimum, a saddle or a maximum
    the fit lost a parameter on a plateau, or is running off in a valley   no minimum

The first shows in the rank at other points. The profile test (lm_profile.py) tells the rest apart. It also judges a fit
that has stalled on a kink.
"""

from typing import NamedTuple

import numpy as np

from refimpl.algorithms.levenberg_marquardt import Verdict
from refimpl.numerics.checks import EPS, Array, Mask
from refimpl.numerics.damped_svd import ScaledSvd
from refimpl.numerics.derivative_check import agrees_along_a_line, compare
from refimpl.numerics.differences import Differences
from refimpl.numerics.rowwise import norm
from refimpl.numerics.steps import Status
from refimpl.solvers.domain import or_nan_on_any_error
from refimpl.solvers.lm_problem import MARGIN, NOT_FINITE, SETTLED, Linearisation, Problem
from refimpl.solvers.lm_profile import Fit, profiles

RESOLUTION = 1e-11  # of J's columns: what central differences reach. A given J earns no finer verdict on its rank.
GROWTH = 1e4  # of the rounding error on the way to a root. A fit that runs off drowns its residuals in far more.
FAINT = 1e-9  # of |r|: noise this small cannot spoil a verdict, whether it is real or not
LEVEL = 1e-4  # the change of the cost over a parameter's size, as a share, that still counts as a gradient of zero
ELSEWHERE = 30  # points at which a model must lack rank to be called redundant
WRONG_COLUMN = 1e-3  # the relative error from which a given Jacobian spoils the standard errors

ZERO = Status.CONVERGED, "The residuals are zero to within rounding."
REDUNDANT = Status.CONVERGED, f"{SETTLED[1]} The data do not determine every parameter; see standard_errors."
RISES = Status.CONVERGED, "The cost rises on every side, at a kink or where the Jacobian is singular."
ROUGH = (
    Status.STALLED,
    "No step lowers the cost, yet the gradient is not zero. The residuals may have kinks or jumps; if they are noisy "
    "or rounded, set diff_step.",
)


class Judgement(NamedTuple):
    verdict: Verdict
    lower: Array | None = None  # a point of lower cost, if one was found


def success_by_rank(problem: Problem, model: Linearisation, start: Array) -> Verdict | None:
    """The verdict on a fit whose Jacobian proves it a minimum, and None on any other."""
    if model.finite and model.exact and model.residual_noise <= GROWTH * problem.least_noise:
        return ZERO
    if not (model.settled and _noise_is_real(problem, model)):
        return None
    rank = _rank(model, model.movable, 1)
    if rank == np.count_nonzero(model.movable):
        return ZERO if model.exact else SETTLED
    return REDUNDANT if 0 < rank == generic_rank(problem, model, start) else None


def _noise_is_real(problem: Problem, model: Linearisation) -> bool:
    """Beside a singularity, huge slopes inflate the estimate of the rounding until any point seems settled."""
    if model.residual_noise <= max(GROWTH * problem.least_noise, FAINT * norm(model.r)):
        return True
    differences = Differences(problem.fun, problem.lower, problem.upper, relative_step=problem.settings.diff_step)
    differences.refine(model.x, model.r)
    return model.residual_noise <= GROWTH * differences.measured_noise


def judge_by_profiles(problem: Problem, model: Linearisation, start: Array, fit: Fit) -> Judgement:
    """The verdict on any other fit."""
    if not model.finite:
        return Judgement(NOT_FINITE)
    size = np.maximum(np.abs(model.x), np.abs(start))
    size[size == 0] = 1.0
    held = undetermined(model, size)
    lower, suspects = profiles(problem, model, held, size, fit)
    if lower is not None:
        return Judgement(_no_minimum(suspects), lower)
    if suspects and not 0 < generic_rank(problem, model, start) <= model.movable.sum() - len(suspects):
        return Judgement(_no_minimum(suspects))  # more profiles are flat than redundancy accounts for
    if not _noise_is_real(problem, model):
        return Judgement(ROUGH)
    steepest = np.abs(model.gradient) + model.error * norm(model.r)
    if held.sum() > 1 and (steepest * size > LEVEL * model.cost)[held].any():  # a crease may fall between the paths
        return _judge_kink(problem, model, held, size, fit)
    return Judgement(RISES if held.any() else SETTLED)


def _judge_kink(problem: Problem, model: Linearisation, suspects: Mask, size: Array, fit: Fit) -> Judgement:
    """Profiles prove a minimum on a kink if holding one parameter, such as a breakpoint, makes the rest smooth."""
    for held in np.eye(len(size), dtype=bool)[suspects]:
        there = fit(problem.holding(held, model.x), model.x)
        if there.is_plain_minimum():
            lower, flat = profiles(problem, there, held, size, fit)
            if lower is None and there.cost < model.cost - MARGIN * model.cost_noise:
                lower = there.x
            return Judgement(RISES if lower is None and not flat else ROUGH, lower)
    return Judgement(ROUGH)


def _no_minimum(parameters: list[int]) -> Verdict:
    return Status.STALLED, (
        f"No minimum was found. Parameters {parameters} have lost their effect on a plateau, or are running off along "
        "a valley. Try another start, bounds, or a simpler model; for noisy or rounded residuals, set diff_step."
    )


def generic_rank(problem: Problem, model: Linearisation, start: Array) -> int:
    """The greatest rank of J, here and at fixed points that lie ever farther from the start, up to 6 decades."""
    movable = model.movable
    rank = _rank(model, movable, 1)
    most = min(len(model.r), int(movable.sum()))
    decades = np.linspace(0.3, 6, ELSEWHERE)[:, None] * np.random.default_rng(0).uniform(-1, 1, (ELSEWHERE, len(start)))
    for x in np.clip(np.where(start == 0, 1.0, start) * 10**decades, problem.lower, problem.upper):
        if rank >= most:
            break
        probe = problem.holding(np.zeros_like(movable), x)
        r = probe.fun(x)
        probe.differences.refine(x, r)  # the noise where a fit has run off says nothing of the noise here
        there = probe.linearised(x, r)
        if there.finite:
            rank = max(rank, _rank(there, movable, MARGIN))
    return rank


def _rank(model: Linearisation, free: Mask, margin: float) -> int:
    """How many directions of J are `margin` times clear of its error."""
    if _is_clear(model, margin):
        return int(free.sum())
    return len(_trusted(model, free, np.maximum(margin * model.error, RESOLUTION * model.lengths)).svd.s)


def _is_clear(model: Linearisation, margin: float) -> bool:
    """The usual case, for which the last step's factors suffice."""
    s = model.svd.s
    return len(s) == len(model.x) and s[-1] > margin * model.error.dot(model.unscale) + len(s) * RESOLUTION


def _trusted(model: Linearisation, free: Mask, error: Array) -> ScaledSvd:
    """The system over these parameters, less the directions in which J is within this error of zero."""
    return ScaledSvd(model.J, model.r, model.lengths, error, free & (model.lengths > error))


def undetermined(model: Linearisation, size: Array) -> Mask:
    """The parameters to hold, the least determined first, so that the others have full rank and are settled."""
    free = model.free.copy()
    while free.any():
        svd = _trusted(model, free, np.maximum(model.error, RESOLUTION * model.lengths)).svd
        if len(svd.s) == free.sum() and svd.projection.dot(svd.projection) / 2 <= MARGIN * model.cost_noise:
            break
        weakest = np.linalg.svd(np.linalg.qr((model.J * size)[:, free], "r"))[2][-1]
        free[np.flatnonzero(free)[np.abs(weakest).argmax()]] = False
    return model.movable & ~free


def root_at_zero(problem: Problem, model: Linearisation, start: Array) -> Array | None:
    """x with 0 for each parameter that has dwindled, if that is a root. Steps only creep up on a multiple root."""
    dwindled = np.abs(model.x) < np.where(start == 0, 1.0, np.abs(start)) / 10
    x = np.clip(np.where(dwindled, 0, model.x), problem.lower, problem.upper)
    r = or_nan_on_any_error(problem.fun, model.r.shape)(x)
    return x if r.dot(r) < EPS * model.cost else None


def wrong_jacobian(problem: Problem, model: Linearisation) -> Verdict | None:
    """The verdict on a fit whose given Jacobian is not that of its residuals."""
    where = problem.fun, model.J, model.x, model.r, problem.lower, problem.upper
    if problem.jac is None or not model.finite or agrees_along_a_line(*where):
        return None
    columns = compare(*where).wrong_columns(WRONG_COLUMN)
    if not columns:
        return None
    return Status.STALLED, (
        f"Columns {columns} of `jac` are not the derivatives of the residuals. `refimpl.check_derivative` names the "
        "entries; or leave `jac` out."
    )


def inverse_gram(model: Linearisation, fixed: Mask, margin: float) -> tuple[Array, int]:
    """(J'J)^-1, and the rank of J in directions that are `margin` times clear of its error.

    A parameter is determined only if its own axis lies in the row space of J. Any other has an infinite variance.
    """
    n = len(model.x)
    if not model.finite:
        return np.full((n, n), np.inf), 0
    if _is_clear(model, margin):
        return model.svd.inverse_gram(model.unscale), n
    system = _trusted(model, ~fixed, margin * model.error)
    matrix = system.svd.inverse_gram(system.unscale)
    unknown = 1 - np.sum(system.svd.Vt**2, axis=0) > 1e-10
    matrix[unknown] = matrix[:, unknown] = np.inf
    matrix[fixed] = matrix[:, fixed] = 0
    return matrix, len(system.svd.s)
