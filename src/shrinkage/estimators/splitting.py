"""Turn the caller's `cv` and `groups` into splits."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from shrinkage.data.cluster import computed_together
from shrinkage.data.dataset import Dataset
from shrinkage.data.rows import Batch
from shrinkage.data.storage import Array, off_device, on_device
from shrinkage.estimators.inputs import Inputs
from shrinkage.estimators.options import checked_count
from shrinkage.selection import folds
from shrinkage.selection.foldless import METHODS
from shrinkage.selection.folds import Split

MOST_CELLS = 50  # with more folds, moments are not kept for all at once


def splits_of(
    cv: Any, inputs: Inputs, y: Any, groups: Any, intercept: bool, ranges: bool
) -> tuple[Dataset, Iterable[Split]]:
    """All the rows, and splits that can be gone through more than once."""
    groups, rows = None if groups is None else inputs.checked_groups(groups), inputs.numbered_rows
    pairs = None
    if cv is None or isinstance(cv, Integral):
        count = 5 if cv is None else checked_count("cv", cv, least=2)
        labels: Array | None
        if groups is None:
            labels = folds.consecutive_folds(inputs.counted, count)
        else:
            labels = folds.group_folds(groups, inputs.counted, count)
    else:
        pairs = _pairs(cv, inputs, y, groups)
        labels, count = folds.as_partition(pairs, inputs.count), len(pairs)
    if (
        labels is not None
        and count * inputs.features**2 <= MOST_CELLS * max(inputs.features, 300) ** 2
    ):
        dataset = Dataset(folds.labelled(rows, labels), count, intercept, ranges)
        return dataset, folds.leave_each_out(dataset)
    if pairs is None:
        pairs = [(np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in range(count)]
    options = {"intercept": intercept, "ranges": ranges}
    splits = folds.PairSplits(rows, inputs.count, pairs, options)
    return Dataset(rows, 1, intercept, ranges), splits


def _pairs(cv: Any, inputs: Inputs, y: Any, groups: Array | None) -> list[tuple[Array, Array]]:
    if hasattr(cv, "split") and not isinstance(cv, str):
        X = np.empty((inputs.count, 0))
        if isinstance(inputs.rows, Batch) and not on_device(inputs.rows.X):
            X = inputs.rows.X
        (y,) = computed_together(off_device(y))
        cv = cv.split(X, y) if groups is None else cv.split(X, y, groups)
    elif isinstance(cv, str) or not isinstance(cv, Iterable):
        raise ValueError(
            f"cv must be a count, a splitter or index pairs; got {cv!r}. "
            f"The CV classes also take one of {METHODS}."
        )
    numbers, pairs = np.arange(inputs.count), list(cv)
    try:
        pairs = [(numbers[np.asarray(train)], numbers[np.asarray(test)]) for train, test in pairs]
    except (IndexError, TypeError, ValueError) as error:
        raise ValueError(f"cv must give pairs of training and test indices: {error}") from None
    if not pairs:
        raise ValueError("cv gives no splits. A generator can be used only once; pass a list.")
    return pairs
