"""The test of the KKT conditions behind a success of `minimize`, and behind `check_optimum`. It is ours.

SQP's own test compares ∇L with f, or accepts a short step. But a large constant in f lets any point pass the first, and
the BFGS matrix can be too large by any factor in a direction that no step has explored. So a point must also meet the
conditions as well as a solution would whose variables were each wrong by the share `tol`. With W the Hessian of L,

    stationary       |∇ⱼL| <= tol (|gⱼ| + Σᵢ |λᵢ Aᵢⱼ| + Σₖ |Wⱼₖ| sizeₖ)        for each variable j,                (1)
    feasible         violationᵢ <= tol Σⱼ |Aᵢⱼ| sizeⱼ                          for each row i,                     (2)
    complementary    the same bound holds for |cᵢ| wherever λᵢ is not 0.                                          (3)

Both sides of each line have the same unit, so no choice of units changes the outcome. The last term of (1), the
sensitivity, is measured. In a narrow valley it is so large that (1) holds on a floor that still slopes. So the ground
must also be level. If the least f is 0 it never looks so. But then a very short step d takes most of f away, which on
a sloping floor it cannot:

    level            |∇ⱼL| sizeⱼ <= tol (|f| + Σₖ |gₖ| sizeₖ),                                                     (4)
    or zero          |f(x + d)| <= |f(x)| / 2    and    |dⱼ| <= tol sizeⱼ.                                         (5)
"""

from dataclasses import replace
from math import sqrt

import numpy as np

from refimpl.algorithms.sqp import FEASIBILITY, Subproblem, kkt_holds
from refimpl.numerics.checks import EPS, Array
from refimpl.numerics.program import Point
from refimpl.solvers.hessian import probe_share
from refimpl.solvers.program import UserProgram

# Each variable by itself may miss SQP's tolerance by this factor. If (1) rests on the sensitivity and the slopes are
# fine enough, (4) must beat it by as much and (5) by its square. Each factor costs about one step.
MARGIN = 100
ROUNDED_LEVEL = 1e-4  # the tolerance of (4) once rounding has ended all progress: f is then right to its square
SLACK_ERROR = 1e-11  # the share of f's terms by which rounding in λ may push a variable that f does not depend on
VANISHING = 10  # a variable within this many steps d of 0 may be on its way there
RESOLVED = 1e-6  # noise beyond this share of f's terms, ten times that of single precision, allows no verdict


def is_confirmed(program: UserProgram, tol: float, qp: Subproblem) -> bool:
    """A stopping test for SQP: a short step, SQP's own test, and then (1) to (5)."""
    loose = MARGIN * tol
    if qp.length > loose * sqrt(len(qp.d)) or not kkt_holds(qp, tol):
        return False
    point, size = qp.point, sizes(qp)
    misses = np.where(qp.multipliers, np.abs(point.c), point.violation)
    if (misses > point.row_limits(size, FEASIBILITY * loose)).any():  # (2), (3)
        return False

    size = np.maximum(size, _own_sizes(qp))
    slope = np.abs(qp.residual) + (_forward_error(program, qp) if program.coarse else 0)
    limits = stationarity_limits(point, qp.multipliers, qp.x_scale, loose)
    balanced = (slope <= limits).all()  # (1) holds by the constraints' forces, whatever W is
    strict = tol if balanced or program.coarse else tol / MARGIN
    level = is_level(point, qp.residual, size, strict) and is_level(point, slope + program.of_f.errors, size, loose)
    if not (level or _is_zero(program, qp, size, tol)):  # (4), (5)
        return False
    sensitivity = np.zeros(len(size)) if balanced else _sensitivity(program, qp, size)
    return bool((slope <= limits + loose * sensitivity).all()) and is_resolved(program, point, size, sensitivity)  # (1)


def is_optimal_by_newton(program: UserProgram, newton: Subproblem, last: Subproblem, tol: float) -> bool:
    """Whether a run that began with a measured Hessian had nothing left to gain, and ended on level ground or at 0."""
    point, size = last.point, sizes(last)
    sensitivity = np.abs(newton.B) @ size
    if not (newton.solved and is_resolved(program, point, size, sensitivity)):
        return False
    gain, short = abs(newton.phi - newton.merit(point)), (np.abs(newton.d) <= tol * sizes(newton)).all()
    if not short and -newton.slope > 10 * newton.noise:
        # Newton's step promised a gain. But so it does where differences show no curvature, as at a flat minimum.
        return program.differenced and gain <= 10 * newton.noise and is_level(point, last.residual, size, tol)
    zero = 10 * last.noise + short * tol**2 * sensitivity.dot(size)  # what rounding and errors in x leave of a 0
    if -10 * last.noise <= point.f and point.f + gain <= zero:
        return True
    seen = is_level(point, program.of_f.errors, size, 1)  # or the differences could hide a fall as large as f
    return seen and gain <= 10 * (newton.noise - newton.slope) and is_level(point, last.residual, size, ROUNDED_LEVEL)


def sizes(qp: Subproblem) -> Array:
    """What each variable's error is relative to. One whose right value is 0 has no size of its own.

    It takes the size that SQP gives it, but at most 1, since a far start is no reason for a rough answer.
    """
    size = np.abs(qp.point.x)
    vanishing = size <= VANISHING * np.abs(qp.d) + EPS * qp.x_scale
    return np.where(vanishing, np.maximum(size, np.minimum(qp.size, 1)), size)


def _own_sizes(qp: Subproblem) -> Array:
    """|x|. But a variable near 0 may grow towards SQP's size for it, as long as it outweighs no other term of f."""
    point, curvature = qp.point, qp.B.diagonal()
    reach = np.sqrt((point.f_error / EPS + curvature.dot(point.x**2)) / curvature)
    return np.maximum(np.abs(point.x), np.fmin(reach, np.minimum(qp.size, 1)))


def stationarity_limits(point: Point, multipliers: Array, x_scale: Array, tol: float) -> Array:
    """The right side of (1), less its last term."""
    slopes = np.abs(point.g)
    rounding = (slopes == 0) * (SLACK_ERROR * slopes.dot(np.abs(point.x))) / x_scale
    return tol * (slopes + np.abs(multipliers).dot(point.abs_A)) + rounding


def is_level(point: Point, slope: Array | float, size: Array, tol: float) -> bool:
    """(4)."""
    return bool((np.abs(slope) * size).max() <= tol * (abs(point.f) + np.abs(point.g).dot(size)))


def is_resolved(program: UserProgram, point: Point, size: Array, sensitivity: Array) -> bool:
    """Whether f is known well enough to judge by. A gradient that is lost in noise proves nothing."""
    noise = program.f_noise
    if program.step and program.differenced:  # the user's own step may be so short that rounding swamps the slopes
        noise += point.f_error * (np.abs(point.x) / program.step(point.x)).max() / MARGIN
    return bool(noise <= RESOLVED * (abs(point.f) + (np.abs(point.g) + RESOLVED * sensitivity).dot(size)))


def _forward_error(program: UserProgram, qp: Subproblem) -> Array:
    """The error of ∇L by forward differences, which counts against the point."""
    point, h, general = qp.point, program.forward_steps(qp.point.x), program.layout.general
    noise = point.f_error + np.abs(qp.multipliers[:general]).dot(point.c_error[:general])
    truncation = 2 * h * qp.B.diagonal()  # it is h Wⱼⱼ / 2, and B only estimates W
    return noise / h + truncation


def _is_zero(program: UserProgram, qp: Subproblem, size: Array, tol: float) -> bool:
    """(5). Forward differences tilt f, so d is found again without their truncation. They cannot show that x is 0.

    A variable that d moves by more than MARGIN tol of itself is excused only if its answer is 0, so it is tried at 0.
    """
    point, d, limits = qp.point, qp.d, tol / MARGIN**2 * size
    if program.coarse and not program.jac:
        untilted = replace(point, g=point.g - program.forward_steps(point.x) * qp.B.diagonal() / 2)
        d = Subproblem(program, untilted, qp.B, qp.active, qp.x_scale, relaxation=True).d
        limits = MARGIN * tol * _own_sizes(qp)
    noise = 10 * (point.f_error + np.abs(qp.multipliers).dot(point.c_error))
    end = np.where(np.abs(d) <= MARGIN * tol * np.abs(point.x), point.x + d, 0)
    return bool((np.abs(d) <= limits).all() and abs(program.trial(end).f) <= abs(point.f) / 2 + noise)


def _sensitivity(program: UserProgram, qp: Subproblem, size: Array) -> Array:
    """A lower bound on it, from one more gradient: move every variable downhill by a small share of its size."""
    x, share = qp.point.x, probe_share(program)
    step = -np.copysign(share * size, qp.residual)
    near = program.at(np.where(program.layout.clip(x + step) == x + step, x + step, x - step))
    change = np.abs(near.lagrangian_gradient(qp.multipliers) - qp.residual)
    return change / share if near.is_finite else np.zeros(len(x))
