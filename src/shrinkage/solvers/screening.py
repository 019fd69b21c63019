"""Forecasts of which columns will be active, so that the others can be left out for a while.

A wrong forecast costs time and nothing else: the certificate checks every column afterwards.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.costs import SPARE
from shrinkage.data.storage import Array
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.result import Point

CLOSE = 0.85  # of its penalty: a column with this much correlation is held ready
LEAST_APPROACH = 1e-3  # keeps a column that runs parallel to its penalty from dividing by zero
SMALL_SET = 3 * SPARE  # a run on fewer columns costs little, even if it fails
# A run takes alpha down to between these shares of its last value. Forecasts are gloomy for
# correlated columns, so even a run that looks hopeless is tried some way.
DEEPEST, SHALLOWEST_SMALL = 0.35, 0.55


class Appetite(NamedTuple):
    """How large a working set, and how long a run, suit a method."""

    spare: int  # columns, beyond the active ones
    growth: float  # of the active columns: room for newcomers, beyond the spare ones
    shallowest: float  # as above, for a set that is not small


FOR_PIVOTS = Appetite(SPARE, 1 / 3, 0.75)
# Iterative methods gain by long stacks, and soon set idle columns aside by themselves.
FOR_STACKS, FOR_CHEAP_COLUMNS = Appetite(2 * SPARE, 1.5, 0.5), Appetite(4 * SPARE, 2.5, 0.7)


def entry_forecast(penalty: Penalty, before: Point, now: Point, missed: Array) -> Array:
    """The alpha at which each column would come close to entering, if its trend went on.

    It is infinite for the columns that the set must hold: the active, and those `missed`.
    Several tasks share one forecast.
    """
    at_now = at_zero = penalty.entry_alphas(now.corr)
    approach: Array | float = CLOSE
    if before.alpha > now.alpha:
        # Carry the correlations on to the deepest alpha of a run, and draw a line through both.
        drop = (1 - DEEPEST) * now.alpha
        deep_corr = now.corr + drop / (before.alpha - now.alpha) * (now.corr - before.corr)
        slope = (at_now - penalty.entry_alphas(deep_corr)) / drop
        at_zero, approach = at_now - slope * now.alpha, np.maximum(CLOSE - slope, LEAST_APPROACH)
    # Columns that are close already count as due now, the closest first.
    due = at_now / CLOSE
    entry_alphas = np.where(due > now.alpha, due, np.minimum(at_zero / approach, now.alpha))
    entry_alphas[(now.coef != 0) | ~penalty.in_norm] = entry_alphas[missed] = np.inf
    return entry_alphas if penalty.tasks == 1 else entry_alphas.reshape(penalty.tasks, -1).max(0)


def likely_columns(
    entry_alphas: Array, now: Point, last: float, appetite: Appetite
) -> tuple[Array, float]:
    """A working set, and the alpha down to which it is expected to serve.

    `last` is the last alpha that is wanted.
    """
    held = int(np.count_nonzero(entry_alphas == np.inf))
    size = min(len(entry_alphas), held + appetite.spare + int(appetite.growth * held))
    index = np.argpartition(entry_alphas, -size)[-size:]
    first_left_out = entry_alphas[index[0]]
    shallowest = SHALLOWEST_SMALL if size < SMALL_SET else appetite.shallowest
    reach = min(max(first_left_out, DEEPEST * now.alpha), shallowest * now.alpha)
    if size > SMALL_SET:  # a large set is worth trimming to what this run needs
        size = min(size, max(held + SPARE, int(np.count_nonzero(entry_alphas >= max(reach, last)))))
        index = index[np.argpartition(entry_alphas[index], -size)[-size:]]
    return index, float(reach)
