"""Predictions for the caller's X, once it has been checked."""

from functools import partial
from math import isfinite
from typing import Any

import numpy as np

from shrinkage.data.cluster import is_dask
from shrinkage.data.conversion import numbers
from shrinkage.data.prediction import linear_predictor
from shrinkage.data.storage import Array, Matrix, namespace
from shrinkage.estimators.dask_inputs import lazily
from shrinkage.estimators.inputs import checked_matrix, column_names, require_same_columns


def predictions(model: Any, X: Any, coefs: Array, intercepts: Array | float) -> Any:
    """One row per row of X. `coefs` is the model's row of slopes, or one for each output."""
    if (
        type(X) is np.ndarray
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
        return lazily(partial(_of_partition, coefs, intercepts), X, coefs.shape[:-1])
    return _finite_predictions(X, coefs, intercepts)


def _of_partition(coefs: Array, intercepts: Array | float, X: Any) -> Array:
    return _finite_predictions(numbers(X, "X"), coefs, intercepts)


def _finite_predictions(X: Matrix, coefs: Array, intercepts: Array | float) -> Any:
    """Any NaN or infinity in X reaches the predictions, which are far fewer to look through."""
    with np.errstate(invalid="ignore"):
        fitted = linear_predictor(X, coefs.astype(float, copy=False), intercepts)
        if not isfinite(namespace(fitted).sum(fitted)):
            raise ValueError("X contains NaN or infinity; remove or fill in those values.")
    return fitted
