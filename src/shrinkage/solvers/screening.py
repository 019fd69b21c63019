"""Forecasts of which columns will be active, so that the others can be left out for a while."""

from dataclasses import dataclass

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.solvers.penalty import Penalty

DEEPEST = 0.35  # a run takes alpha down to no less than this share of its last value
CLOSE = 0.85  # of its penalty: a column with this much correlation is held ready
SPARE = 120  # columns held beyond the active ones, at the least


@dataclass(frozen=True)
class Point:
    """The optimum at one alpha, over all columns."""

    alpha: float
    coef: Array
    corr: Array


def entry_forecast(penalty: Penalty, before: Point, now: Point, missed: Array) -> Array:
    """The alpha at which each column would come close to entering, if its trend went on."""
    close, level = CLOSE * penalty.l1, now.corr
    if before.alpha > now.alpha:
        slope = (before.corr - now.corr) / (before.alpha - now.alpha)
        level = level - now.alpha * slope
        close = close - np.sign(level) * slope
    entries = penalty.pull_at_zero(level) / np.maximum(close, 1e-3 * penalty.l1 + 1e-100)
    # Columns that are close already count as due now, the closest first.
    due = penalty.pull_at_zero(now.corr) / (CLOSE * penalty.l1 + 1e-100)
    entries = np.where(due > now.alpha, due, np.minimum(entries, now.alpha))
    entries[(now.coef != 0) | (penalty.l1 == 0)] = entries[missed] = np.inf
    return entries


def likely_columns(entries: Array, now: Point, last: float, cheap: bool) -> tuple[Array, float]:
    """A working set, and the alpha down to which it is expected to serve."""
    held = int(np.count_nonzero(entries == np.inf))
    size = min(len(entries), held + SPARE + (held if cheap else held // 3))
    index = np.argpartition(entries, -size)[-size:]
    # Forecasts are gloomy for correlated columns, and a small run that fails costs little.
    shallowest = 0.55 if size < 3 * SPARE else 0.75
    reach = min(max(entries[index[0]], DEEPEST * now.alpha), shallowest * now.alpha)
    if size > 3 * SPARE:  # large sets are worth trimming to what this run needs
        size = min(size, max(held + SPARE, int(np.count_nonzero(entries >= max(reach, last)))))
        index = index[np.argpartition(entries[index], -size)[-size:]]
    return index, float(reach)
