"""Predictions for the caller's X, once it has been checked."""

from collections.abc import Callable
from functools import partial
from math import isfinite
from typing import Any

import numpy as np

from shrinkage.data.cluster import is_dask
from shrinkage.data.conversion import numbers
from shrinkage.data.prediction import linear_predictor
from shrinkage.data.storage import Array, Matrix, beside, namespace, off_device
from shrinkage.estimators.dask_inputs import lazily
from shrinkage.estimators.inputs import (
    checked_matrix,
    checked_offset,
    column_names,
    require_same_columns,
)
from shrinkage.families import GAUSSIAN, Family


def predictions(
    model: Any, X: Any, coefs: Array, intercepts: Array | float, offset: Any = None
) -> Any:
    """The linear predictor of each row. `coefs` is a row of slopes, or one for each output."""
    if (
        offset is None
        and type(X) is np.ndarray
        and X.shape == (1, *coefs.shape)
        and X.ndim == 2
        and X.dtype.kind == "f"
    ):
        fitted = np.vdot(X, coefs) + intercepts  # for one row, the checks would be most of the time
        if isfinite(fitted.item()):
            return np.array(fitted, ndmin=1)
    names, X = column_names(X), X if is_dask(X) else checked_matrix(X)
    require_same_columns(model, names, X.shape[1], coefs)
    if is_dask(X):
        return lazily(partial(_of_partition, coefs, intercepts), X, offset, coefs.shape[:-1])
    return _finite_predictions(X, coefs, intercepts, offset)


def applied(function: Callable[[Array], Array], values: Any) -> Any:
    """A NumPy function of each row of some predictions, which stay lazy or on their device."""
    if is_dask(values):
        sample = function(np.zeros((1, *values.shape[1:])))
        chunks = (values.chunks[0], *sample.shape[1:])
        axes = {
            "drop_axis": range(sample.ndim, values.ndim),
            "new_axis": range(values.ndim, sample.ndim),
        }
        axes = {name: list(places) for name, places in axes.items() if places}  # type: ignore[misc]
        return values.map_blocks(
            function, dtype=sample.dtype, chunks=chunks, meta=sample[:0], **axes
        )
    found = function(off_device(values))
    return beside(values, found) if found.dtype.kind in "fiub" else found


def means(family: Family, eta: Any) -> Any:
    """The predictions of a family with one output."""
    return eta if family == GAUSSIAN else applied(family.mean, eta)


def _of_partition(coefs: Array, intercepts: Array | float, X: Any, offset: Any) -> Array:
    return _finite_predictions(numbers(X, "X"), coefs, intercepts, offset)


def _finite_predictions(X: Matrix, coefs: Array, intercepts: Array | float, offset: Any) -> Any:
    """Any NaN or infinity in X reaches the predictions, which are far fewer to look through."""
    with np.errstate(invalid="ignore"):
        fitted = linear_predictor(X, coefs.astype(float, copy=False), intercepts)
        if not isfinite(namespace(fitted).sum(fitted)):
            raise ValueError("X contains NaN or infinity; remove or fill in those values.")
    if offset is None:
        return fitted
    offset = checked_offset(offset, X.shape[0], len(coefs) if coefs.ndim == 2 else 1)
    return fitted + beside(fitted, offset.reshape(fitted.shape).copy())
