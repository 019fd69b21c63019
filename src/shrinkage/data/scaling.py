"""The three scalings, and the statistics that they are made of."""

from collections.abc import Callable
from typing import Literal, get_args

import numpy as np

from shrinkage.data.rows import BLOCK_ENTRIES, Batch
from shrinkage.data.storage import EPS, Array, blocks_of, is_sparse, shifted, take, to_host

Scale = Literal["standard", "minmax", "robust"]
SCALES = get_args(Scale)


def deviation_of(mean: Array, variance: Array) -> Array:
    """Standard deviations, exactly 0 where a column varies by no more than its rounding."""
    deviation = np.sqrt(variance)
    deviation *= deviation > 4 * EPS * np.abs(mean)
    return deviation


def scaling(
    kind: Scale,
    mean: Array,
    deviation: Array,
    ranges: Callable[[], Array],
    rows: Callable[[], Batch],
) -> tuple[Array, Array]:
    """The centre and the spread of each column. A constant column has a spread of 1."""
    centre, spread = mean, deviation
    if kind == "minmax":
        centre, top = ranges()
        spread = top - centre
    elif kind == "robust":
        low, centre, high = quantiles(rows(), np.array([0.25, 0.5, 0.75]))
        spread = np.where(high - low > 64 * EPS * np.abs(centre), high - low, deviation)
    return centre, np.where(deviation > 0, spread, 1.0)


def quantiles(batch: Batch, levels: Array) -> Array:
    """NumPy's linear quantiles of each column, with weights as repeated rows."""
    X, (n, p) = batch.X, batch.X.shape
    found, columns = np.zeros((len(levels), p)), np.arange(p)
    counted = batch.weights > 0
    weight = batch.weights[counted]
    if is_sparse(X):  # mostly empty columns have nothing but zeros at these levels
        X = X.tocsc()
        tail = min(levels.min(), 1 - levels.max())
        columns = columns[batch.weights @ (X != 0) > tail * (batch.weights.sum() - 1) - 1]
    for block in blocks_of(len(columns), max(1, BLOCK_ENTRIES // n)):
        values = to_host(shifted(take(X, columns[block], axis=1)))[counted]
        if (weight == 1).all():
            found[:, columns[block]] = np.quantile(values, levels, axis=0)
        else:
            found[:, columns[block]] = _weighted_quantiles(values, weight, levels)
    return found


def _weighted_quantiles(values: Array, weight: Array, levels: Array) -> Array:
    """Average the sorted values over a window one row wide, which interpolates linearly."""
    order = values.argsort(0)
    values, upper = np.take_along_axis(values, order, 0), weight[order].cumsum(0)
    lower = np.concatenate([np.zeros_like(upper[:1]), upper[:-1]])
    width = max(min(1.0, weight.min()), 1e-9 * weight.sum())
    found = []
    for start in levels * (weight.sum() - width):
        overlap = np.clip(upper, start, start + width) - np.clip(lower, start, start + width)
        found.append((overlap * values).sum(0) / overlap.sum(0))
    return np.array(found)
