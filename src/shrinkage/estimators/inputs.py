"""Checks on the caller's X, y and weights. NaN in X shows up later, in the sums of squares."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from shrinkage.data.cluster import computed_together
from shrinkage.data.conversion import matrix, numbers
from shrinkage.data.dataset import Dataset
from shrinkage.data.rows import Batch, Rows
from shrinkage.data.storage import Array, Matrix, off_device
from shrinkage.errors import warn
from shrinkage.estimators.protocols import familiar
from shrinkage.families import GAUSSIAN, Family
from shrinkage.solvers.newton.size import COPIED_ENTRIES


@dataclass
class Inputs:
    """What a fit was given."""

    rows: Rows
    features: int
    names: Array | None
    y_shape: tuple[int, ...]  # of one row of y
    family: Family

    @cached_property
    def counted(self) -> Array:
        """Whether each row has any weight."""
        assert isinstance(self.rows, Batch)
        return self.rows.weights > 0

    @property
    def count(self) -> int:
        return len(self.counted)

    @property
    def numbered_rows(self) -> Rows:
        """The rows, in batches that know how many come before them."""
        return self.rows

    def checked_groups(self, groups: Any) -> Array:
        """One label for each row, in the order in which the rows are read."""
        if np.ma.is_masked(groups):
            raise ValueError("groups has masked values; remove or fill in those values.")
        (groups,) = computed_together(off_device(groups))
        groups = np.asarray(groups)
        if groups.shape != (self.count,):
            raise ValueError(f"groups has shape {groups.shape}, but X has {self.count} rows.")
        return groups

    def targets(self) -> Array:
        """The first column of y, in memory."""
        return self.rows.reduce(lambda batch: batch.y[:, 0], np.concatenate)

    def mapped(self, change: Callable[[Batch], Batch]) -> Inputs:
        """The same, with each batch changed."""
        assert isinstance(self.rows, Batch)
        return replace(self, rows=change(self.rows))

    def dataset(self, intercept: bool, scale: str | None) -> Dataset:
        """All the rows, undivided, with what this scaling needs to know of them."""
        rows = self.numbered_rows if scale == "robust" else self.rows  # it samples by row number
        return self.in_folds(intercept, scale == "minmax", rows, 1)

    def in_folds(self, intercept: bool, ranges: bool, rows: Rows, folds: int) -> Dataset:
        """Other families need moments only to spare a copy of each training set's rows."""
        needs_rows = self.family != GAUSSIAN and isinstance(self.rows, Batch)
        needs_rows &= folds == 1 or self.count * self.features <= COPIED_ENTRIES
        return Dataset(rows, folds, intercept, ranges, tall=False if needs_rows else None)


def inputs_in_memory(X: Any, y: Any, sample_weight: Any, offset: Any, family: Family) -> Inputs:
    X, y, sample_weight, offset = computed_together(X, y, sample_weight, offset)
    names, X, y = column_names(X), checked_matrix(X), numbers(y, "y")
    y = y if family == GAUSSIAN else flattened(y)
    batch = checked_batch(X, y, sample_weight, offset, family)
    return Inputs(batch, X.shape[1], names, y.shape[1:], family)


def flattened(y: Array) -> Array:
    """Where there can be only one target, a column stands for it, as in scikit-learn."""
    if y.shape[1:] != (1,):
        return y
    message = "A column-vector y was passed when a 1d array was expected. It is used as one."
    warn(message, familiar("DataConversionWarning", UserWarning))
    return y[:, 0]


def checked_batch(
    X: Matrix, y: Array, weight: Any, offset: Any = None, family: Family = GAUSSIAN
) -> Batch:
    count = X.shape[0]
    if y.ndim not in (1, 2) or 0 in y.shape[1:]:
        raise ValueError(f"y must have one or two dimensions; got shape {y.shape}.")
    if len(y) != count:
        raise ValueError(f"X has {count} rows but y has {len(y)}: inconsistent numbers of samples.")
    y, weight = y.astype(float, copy=False), checked_weights(weight, count)
    y = y[:, None] if y.ndim == 1 else y
    if family == GAUSSIAN:  # its offset is as good as a change of y
        return Batch(X, y if offset is None else y - checked_offset(offset, *y.shape), weight)
    if y.shape[1] > 1:
        raise ValueError(f"The {family.name} family takes one target, but y has {y.shape[1]}.")
    offset = None if offset is None else checked_offset(offset, count, family.outputs)
    return Batch(X, y, weight, offset=offset)


def checked_offset(offset: Any, count: int, outputs: int) -> Array:
    """By row and output."""
    offset = numbers(offset, "offset").astype(float, copy=False)
    if offset.shape not in ((), (count,), (count, 1), (count, outputs)):
        raise ValueError(f"offset has shape {offset.shape}, but X has {count} rows.")
    if not np.isfinite(offset).all():
        raise ValueError("offset contains NaN or infinity, as the logarithm of 0 is.")
    return np.broadcast_to(offset[:, None] if offset.ndim == 1 else offset, (count, outputs))


def column_names(X: Any) -> Array | None:
    names = getattr(X, "column_names", None) or getattr(X, "columns", None)
    if names is None or not all(isinstance(name, str) for name in list(names)):
        return None
    return np.array(list(names), dtype=object)


def checked_matrix(X: Any) -> Matrix:
    X = matrix(X)
    if X.ndim != 2:
        raise ValueError(
            f"Expected a 2D array for X, got shape {tuple(X.shape)}. Reshape your data with "
            "X.reshape(-1, 1) for one feature or X.reshape(1, -1) for one row."
        )
    for size, what in zip(X.shape, ("sample", "feature"), strict=True):
        if not size:
            raise ValueError(
                f"X has 0 {what}(s) (shape={tuple(X.shape)}) while a minimum of 1 is required."
            )
    return X


def checked_weights(weight: Any, count: int) -> Array | None:
    if weight is None:
        return None
    weight = numbers(weight, "sample_weight").astype(float, copy=False)
    if weight.ndim == 0:
        weight = np.full(count, weight)
    if weight.shape != (count,):
        raise ValueError(f"sample_weight has shape {weight.shape}, but X has {count} rows.")
    if not np.isfinite(weight).all():
        raise ValueError("sample_weight contains NaN or infinity.")
    if (weight < 0).any():
        raise ValueError(f"sample_weight must not be negative; row {weight.argmin()} is.")
    return weight


def require_same_columns(
    estimator: Any, names: Array | None, features: int, coef: Array | None = None
) -> None:
    """The columns must be those that the estimator was fitted on, in the same order."""
    known = getattr(estimator, "feature_names_in_", None)
    if names is not None and known is not None and not np.array_equal(names, known):
        message = "The feature names should match those that were passed during fit.\n"
        unseen, missing = sorted(set(names) - set(known)), sorted(set(known) - set(names))
        for heading, found in (
            ("Feature names unseen at fit time:\n", unseen),
            ("Feature names seen at fit time, yet now missing:\n", missing),
        ):
            message += heading + "".join(f"- {name}\n" for name in found[:5]) if found else ""
        if not unseen and not missing:
            message += "Feature names must be in the same order as they were in fit.\n"
        raise ValueError(message)
    # Slopes that were set by hand come without a count of features.
    expected = estimator.n_features_in_ if coef is None else coef.shape[-1]
    if features != expected:
        raise ValueError(
            f"X has {features} features, but {type(estimator).__name__} is expecting "
            f"{expected} features as input."
        )


def remember_columns(estimator: Any, names: Array | None, features: int) -> None:
    estimator.n_features_in_ = features
    if names is None:
        vars(estimator).pop("feature_names_in_", None)
    else:
        estimator.feature_names_in_ = names
