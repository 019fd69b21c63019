"""Forecasts of which columns will be active, so that the others can be left out for a while.

A wrong forecast costs time and nothing else: the certificate checks every column afterwards.
"""

import numpy as np

from shrinkage.costs import SPARE
from shrinkage.data.storage import Array
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.result import Point

CLOSE = 0.85  # of its penalty: a column with this much correlation is held ready
LEAST_APPROACH = 1e-3  # keeps a column that runs parallel to its penalty from dividing by zero
SMALL_SET = 3 * SPARE  # a run on fewer columns costs little, even if it fails
ACTIVE_GROWTH = 1 / 3  # of the active columns: room for newcomers, beyond the spare ones
# A run takes alpha down to between these shares of its last value. Forecasts are gloomy for
# correlated columns, so even a run that looks hopeless is tried some way.
DEEPEST, SHALLOWEST_SMALL, SHALLOWEST_LARGE = 0.35, 0.55, 0.75


def entry_forecast(penalty: Penalty, before: Point, now: Point, missed: Array) -> Array:
    """The alpha at which each column would come close to entering, if its trend went on.

    It is infinite for the columns that must be held: the active ones, and those `missed` before.
    """
    at_now = at_zero = penalty.entries(now.corr)
    approach: Array | float = CLOSE
    if before.alpha > now.alpha:
        # Carry the correlations on to the deepest alpha of a run, and draw a line through both.
        drop = (1 - DEEPEST) * now.alpha
        deep_corr = now.corr + drop / (before.alpha - now.alpha) * (now.corr - before.corr)
        slope = (at_now - penalty.entries(deep_corr)) / drop
        at_zero, approach = at_now - slope * now.alpha, np.maximum(CLOSE - slope, LEAST_APPROACH)
    # Columns that are close already count as due now, the closest first.
    due = at_now / CLOSE
    entries = np.where(due > now.alpha, due, np.minimum(at_zero / approach, now.alpha))
    entries[(now.coef != 0) | ~penalty.in_norm] = entries[missed] = np.inf
    return entries


def likely_columns(entries: Array, now: Point, last: float, cheap: bool) -> tuple[Array, float]:
    """A working set, and the alpha down to which it is expected to serve.

    `last` is the last alpha that is wanted. `cheap` columns are held more generously.
    """
    held = int(np.count_nonzero(entries == np.inf))
    size = min(len(entries), held + SPARE + (held if cheap else int(ACTIVE_GROWTH * held)))
    index = np.argpartition(entries, -size)[-size:]
    first_left_out = entries[index[0]]
    shallowest = SHALLOWEST_SMALL if size < SMALL_SET else SHALLOWEST_LARGE
    reach = min(max(first_left_out, DEEPEST * now.alpha), shallowest * now.alpha)
    if size > SMALL_SET:  # a large set is worth trimming to what this run needs
        size = min(size, max(held + SPARE, int(np.count_nonzero(entries >= max(reach, last)))))
        index = index[np.argpartition(entries[index], -size)[-size:]]
    return index, float(reach)
