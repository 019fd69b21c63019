"""A quadratic loss plus a group penalty: by splitting, and by Newton's method if that is slow."""

import sys
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage import costs
from shrinkage.data.columns import Columns, RowColumns
from shrinkage.data.storage import Array
from shrinkage.data.tasks import TaskColumns
from shrinkage.solvers.aims import Aim, SmallGap
from shrinkage.solvers.groups.penalty import GroupPenalty
from shrinkage.solvers.groups.reweighting import reweighted
from shrinkage.solvers.groups.splitting import Splitting
from shrinkage.solvers.groups.tuning import Tuning
from shrinkage.solvers.stages import in_stacks


def minimised(
    splitting: Splitting, aim: Aim, fits: Array, starts: Array, corr: Array, max_iter: int
) -> Array:
    """These of the aim's fits. `corr` is minus the loss's gradient at each start."""
    limit = min(_steps_before_newton(splitting), max_iter)
    coefs, unfinished = splitting.minimised(aim, fits, starts, corr, limit)
    if limit == max_iter:
        return coefs
    for place in unfinished:
        left = corr[place] - splitting.columns.times(coefs[[place]] - starts[place])[0]
        coefs[place] = reweighted(splitting.columns, aim, fits[place], coefs[place], left)
    return coefs


def _steps_before_newton(splitting: Splitting) -> int:
    """Its matrices' side counts the columns; or if there are few rows, those or the groups."""
    columns, grouping = splitting.columns.of_one_task, splitting.penalty.grouping
    side = grouping.width
    if isinstance(columns, RowColumns):
        side = min(side, max(2 * columns.rows, grouping.count))
    return costs.splitting_steps(side) if side <= costs.DENSE_LIMIT else sys.maxsize


def group_path(
    columns: Columns, aim: SmallGap, start: Array, tuning: Tuning, max_iter: int
) -> tuple[Array, int]:
    """Coefficients for all the aim's alphas, and the steps taken.

    Rotating the tasks changes neither the loss nor the penalty. So where they outnumber the
    columns or the rows, only the directions that `xy` spans are solved for.
    """
    penalty, shared = aim.penalty, columns.of_one_task
    assert isinstance(penalty, GroupPenalty)
    xy, width = penalty.grouping.by_task(aim.xy), penalty.grouping.width
    rank = min(width, shared.rows) if isinstance(shared, RowColumns) else width
    if not costs.rotates_tasks(penalty.tasks, rank):
        splitting = Splitting(columns, penalty, tuning)
        coefs = in_stacks(
            splitting, aim, start, partial(minimised, splitting, aim, max_iter=max_iter)
        )
        assert coefs is not None
        return coefs, splitting.steps
    basis = np.linalg.svd(xy, full_matrices=False)[0][:, :rank] * np.any(xy, 1, keepdims=True)
    rotated = replace(aim, penalty=penalty.for_tasks(rank), xy=(basis.T @ xy).ravel())
    start = (basis.T @ start.reshape(xy.shape)).ravel()
    coefs, steps = group_path(TaskColumns(shared, rank), rotated, start, tuning, max_iter)
    return (basis @ coefs.reshape(len(coefs), rank, width)).reshape(len(coefs), -1), steps
