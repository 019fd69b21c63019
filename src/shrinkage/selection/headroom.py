"""How much a weaker penalty could still gain, judged by the training rows.

The error can be flat for decades of alpha and then fall again: a column of a small spread, or the
difference of two nearly equal ones, enters only at a very weak penalty. The curve cannot show
that. The training error can, since it is then still far above that of least squares.
"""

import numpy as np

from shrinkage.data.level_problem import LevelProblem
from shrinkage.data.problem import GramProblem, Problem
from shrinkage.data.storage import ALL, Array
from shrinkage.families import LogLink
from shrinkage.solvers.conjugate_gradients import conjugate_gradients
from shrinkage.solvers.result import Fits, Solution
from shrinkage.solvers.solve import Solver
from shrinkage.solvers.tolerances import JITTER

VANISHED_L1, VANISHED_L2 = 1e-15, 1e-24  # on unit variances, weaker penalties change no digit
LOOSE_L1, LOOSE_L2 = 2e-2, 1.0  # and stronger ones keep a column from showing what it can do
MOST_TRANSFER = 4  # held-out error falls by no more than this many times what training error does
MEASURABLE = 1e-3  # of the training error: a smaller fall moves no measure of the fit
SATURATED = 0.5  # active columns for each row
ALL_BUT_EXPLAINED = 1e-4  # of the null loss: separable classes would gain for ever
LEAST_SQUARES_STEPS = 100  # of conjugate gradients, where a Gram matrix would be too large


def error_within_reach(
    solver: Solver, solution: Solution, alpha: float, errors: Array, squared: bool, least: Array
) -> Array | None:
    """For each target, as a column, the least held-out error that a weaker penalty could give.

    The solution's last fit is at `alpha`, and `errors` are its own. Unless they are
    `squared` errors, all that can be said is whether the fit would still change.
    `least` is the problem's `least_squares_error`.
    """
    problem, penalty = solver.problem, solver.penalty
    used = problem.inverse_unit > 0
    strongest_l1, strongest_l2 = (
        alpha * part[used].max(initial=0) for part in (penalty.l1, penalty.l2)
    )
    if strongest_l1 <= VANISHED_L1 * problem.y_unit.max() and strongest_l2 <= VANISHED_L2:
        return None
    targets = np.arange(problem.targets)
    training = problem.residuals(solution.index, solution.coefs[:, -1], targets)[1]
    room = np.maximum(training - least, 0)
    changeable = room > MEASURABLE * np.maximum(training, MEASURABLE * problem.y_unit**2)
    # With few rows, large columns can fit the noise well before a small one has had its turn.
    held_back = strongest_l1 > LOOSE_L1 * problem.y_unit.min() or strongest_l2 > LOOSE_L2
    unknown = changeable & np.isfinite(errors)
    reach = errors
    if squared:
        if strongest_l1 and problem.count <= problem.features:
            # Wide data has columns to fit any noise, and they are entering: the room is theirs.
            room *= np.count_nonzero(solution.coefs[:, -1], axis=1) < SATURATED * problem.count
        in_proportion = errors * np.divide(room, training, out=np.zeros_like(room), where=room > 0)
        reach = errors - np.minimum(in_proportion, MOST_TRANSFER * room)
    return np.where(unknown & (held_back or not squared), -np.inf, reach)[:, None]


def is_held_back(solver: Solver, fits: Fits, alpha: float) -> bool | None:
    """Under another family: whether some column has yet to have its turn at the last alpha.

    The least training error is not known there. None means that no weaker penalty is of any use.
    """
    assert fits.losses is not None
    used, null_loss = solver.problem.inverse_unit > 0, fits.null_loss[0]
    if not null_loss:  # the target is the same in all these rows
        return False
    l1, l2 = (
        alpha / solver.curvature * part[used].max(initial=0)
        for part in (solver.penalty.l1, solver.penalty.l2)
    )
    unit = np.sqrt(2 * null_loss / solver.curvature)
    has_classes = not isinstance(solver.objective.family, LogLink)
    is_separated = has_classes and fits.losses[-1] <= ALL_BUT_EXPLAINED * null_loss
    if is_separated or (l1 <= VANISHED_L1 * unit and l2 <= VANISHED_L2):
        return None
    return bool(l1 > LOOSE_L1 * unit or l2 > LOOSE_L2)


def least_squares_error(problem: Problem) -> Array:
    """Each target's mean squared training error without any penalty."""
    targets = np.arange(problem.targets)
    if problem.count <= problem.features and not isinstance(problem, LevelProblem):
        return np.zeros(len(targets))
    if isinstance(problem, GramProblem) and not problem.sparse:
        system = problem.columns.gram() + JITTER * np.eye(problem.features)
        coefs = np.linalg.solve(system, problem.xy.T).T
    else:
        l2, alphas = np.ones(problem.features), np.full(len(targets), JITTER)
        coefs = conjugate_gradients(problem, l2, alphas, targets, LEAST_SQUARES_STEPS).coefs
    return problem.residuals(ALL, coefs, targets)[1]
