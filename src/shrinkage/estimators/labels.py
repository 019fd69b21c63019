"""A classifier's y: labels of any kind, as the numbers of their classes."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shrinkage.data.cluster import DaskSource, computed_together, is_dask, partitions
from shrinkage.data.rows import Batch, total
from shrinkage.data.storage import Array, is_sparse, off_device
from shrinkage.estimators.arguments import checked_inputs
from shrinkage.estimators.inputs import Inputs, checked_weights, flattened
from shrinkage.families import BINOMIAL, Multinomial


def checked_labels(y: Any) -> Array:
    """One label for each row, in memory."""
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if is_sparse(y) or np.ma.is_masked(y):
        raise ValueError("y must hold a label for each row, and be neither sparse nor masked.")
    labels = np.asarray(off_device(y))
    if labels.dtype.kind == "U" and isinstance(y, list | tuple) and "nan" in labels:
        labels = np.array(y, object)  # NumPy may have spelt out a missing label
    labels = flattened(labels)
    if labels.ndim != 1:
        raise ValueError(f"y should be a 1d array of labels; got shape {labels.shape}.")
    if labels.dtype.kind == "f" and not np.isfinite(labels).all():
        raise ValueError("y contains NaN or infinity; remove or fill in those labels.")
    is_text = labels.dtype.kind == "O" and all(isinstance(each, str) for each in set(labels))
    if labels.dtype.kind == "c":
        raise ValueError("Complex data not supported: y must hold labels.")
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise ValueError(
            "Unknown label type: continuous. For shares from 0 to 1, use "
            'Ridge(family="binomial"); for other numbers, Ridge or Lasso.'
        )
    if labels.dtype.kind == "O" and not is_text:
        raise ValueError("Unknown label type: y mixes kinds of value, or has missing labels.")
    return labels


def class_inputs(X: Any, y: Any, sample_weight: Any, offset: Any) -> tuple[Inputs, Array]:
    """The arguments of a `fit`, and the sorted classes. Rows without weight bring none."""
    if is_dask(X) and is_dask(y):
        classes = DaskSource(partitions(y)).reduce(_distinct, _distinct_of_all)
        codes = _lazy_codes(classes, y)
    else:
        if not is_dask(X):
            X, y, sample_weight, offset = computed_together(X, y, sample_weight, offset)
        labels = checked_labels(y)
        weights = None if is_dask(X) else checked_weights(sample_weight, len(labels))
        classes = _distinct(labels if weights is None or not weights.any() else labels[weights > 0])
        codes = _codes(classes, labels)
    family = BINOMIAL if len(classes) <= 2 else Multinomial(len(classes))
    if offset is not None and len(classes) > 2 and np.shape(offset)[1:] != (len(classes),):
        raise ValueError(f"offset needs a column for each of the {len(classes)} classes.")
    inputs = checked_inputs(X, codes, sample_weight, offset, family)
    if len(classes) < 2:
        raise ValueError(
            f"A classifier needs two classes or more, but y has 1 class: {classes[0]}."
        )
    return inputs, classes


def _distinct(y: Any) -> Array:
    labels = checked_labels(y)
    # NumPy would sort every row's text.
    return np.array(sorted(set(labels)), object) if labels.dtype == object else np.unique(labels)


def _distinct_of_all(parts: Any) -> Array:
    return np.unique(np.concatenate(parts))


def _codes(classes: Array, y: Any) -> Array:
    return np.searchsorted(classes, np.asarray(y).ravel()).clip(max=len(classes) - 1).astype(float)


def _lazy_codes(classes: Array, y: Any) -> Any:
    if hasattr(y, "chunks"):
        return (y if y.ndim == 1 else y[:, 0]).map_blocks(partial(_codes, classes), dtype=float)
    return y.map({label: float(code) for code, label in enumerate(classes)}, meta=(y.name, float))


def class_factors(class_weight: Any, inputs: Inputs, classes: Array) -> Array | None:
    """What each class's rows are weighted by, as in scikit-learn."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str) and class_weight == "balanced":
        sizes = inputs.rows.reduce(partial(_class_sizes, len(classes)), total)
        return sizes.mean() / np.where(sizes > 0, sizes, 1)
    if not isinstance(class_weight, Mapping):
        raise ValueError(f"class_weight must be a dict, 'balanced' or None; got {class_weight!r}.")
    known = classes.tolist()
    if set(class_weight) - set(known) and (
        unweighted := [c for c in known if c not in class_weight]
    ):
        raise ValueError(f"The classes, {unweighted}, are not in class_weight, though others are.")
    factors = np.array([class_weight.get(each, 1.0) for each in known], float)
    if not ((factors > 0) & (factors < np.inf)).all():
        raise ValueError("class_weight must be finite and above 0 for every class.")
    return factors


def _class_sizes(count: int, batch: Batch) -> Array:
    return np.bincount(batch.y[:, 0].astype(int), batch.weights, count)


def weighted_by_class(factors: Array, batch: Batch) -> Batch:
    return replace(batch, weight=batch.weights * factors[batch.y[:, 0].astype(int)])
