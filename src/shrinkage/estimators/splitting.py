"""Turn the caller's `cv` and `groups` into splits."""

from collections.abc import Callable, Iterable
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from shrinkage.checks import checked_count
from shrinkage.data.cluster import computed_together
from shrinkage.data.dataset import Dataset
from shrinkage.data.rows import Batch
from shrinkage.data.storage import Array, off_device, on_device
from shrinkage.estimators.inputs import Inputs
from shrinkage.families import GAUSSIAN
from shrinkage.selection import folds
from shrinkage.selection.cross_validation import CrossValidation, Measure
from shrinkage.selection.deviance_validation import DevianceValidation
from shrinkage.selection.foldless import METHODS
from shrinkage.selection.tuning import Judge

DEFAULT_FOLDS = 5
# All folds' moments are kept at once if they take no more room than this many of the whole data's,
# or of a small matrix with this side.
MOST_MOMENTS, SMALL_SIDE = 50, 300


def cross_validation_of(
    cv: Any,
    inputs: Inputs,
    y: Any,
    groups: Any,
    intercept: bool,
    ranges: bool,
    measure: Measure | None = None,
) -> tuple[Dataset, Judge]:
    """All the rows, and the judge that splits them as `cv` says."""
    dataset, splits = splits_of(cv, inputs, y, groups, intercept, ranges)
    if inputs.family == GAUSSIAN:
        return dataset, CrossValidation(splits, dataset.tall, measure)
    return dataset, DevianceValidation(splits)


def splits_of(
    cv: Any, inputs: Inputs, y: Any, groups: Any, intercept: bool, ranges: bool
) -> tuple[Dataset, Callable[[], Iterable[tuple[Dataset, folds.Split]]]]:
    """All the rows, and a function that gives the splits anew each time."""
    groups, rows = None if groups is None else inputs.checked_groups(groups), inputs.numbered_rows
    labels: Array | None
    if cv is None or isinstance(cv, Integral):
        count, pairs = DEFAULT_FOLDS if cv is None else checked_count("cv", cv, least=2), None
        labels = _folds(inputs, groups, count)
    else:
        pairs = _pairs(cv, inputs, y, groups)
        labels, count = folds.as_partition(pairs, inputs.count), len(pairs)

    dataset_of = partial(inputs.in_folds, intercept, ranges)
    room = MOST_MOMENTS * max(inputs.features, SMALL_SIDE) ** 2
    if labels is not None and count * inputs.features**2 <= room:  # one pass serves all splits
        dataset = dataset_of(folds.labelled(rows, labels), count)
        splits = folds.with_rows(dataset, folds.leave_each_out(tuple(range(count))))
        if not splits:
            raise ValueError("Cross-validation needs rows of positive weight in at least 2 folds.")
        return dataset, lambda: ((dataset, split) for split in splits)
    pairs = pairs or [
        (np.flatnonzero(labels != k), np.flatnonzero(labels == k)) for k in range(count)
    ]
    return dataset_of(rows, 1), partial(folds.pair_splits, rows, inputs.count, pairs, dataset_of)


def _folds(inputs: Inputs, groups: Array | None, count: int) -> Array:
    """By group if there are any; or else in the rows' order, and evenly from each class."""
    if groups is not None:
        return folds.group_folds(groups, inputs.counted, count)
    if inputs.family.name in ("binomial", "multinomial"):
        y = inputs.targets()
        if (y == y.round()).all():  # and not shares
            return folds.class_folds(y, inputs.counted, count)
    return folds.consecutive_folds(inputs.counted, count)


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
