"""X @ coef + intercept, for every kind of X."""

from functools import partial
from math import isfinite
from typing import Any

import numpy as np

from shrinkage.data.cluster import is_dask
from shrinkage.data.conversion import numbers
from shrinkage.data.rows import BLOCK_ENTRIES
from shrinkage.data.storage import Array, Matrix, beside, namespace, on_device, shifted, spans
from shrinkage.estimators.dask_inputs import lazily
from shrinkage.estimators.inputs import checked_matrix


def predictions(X: Any, coefs: Array, intercepts: Array | float) -> Any:
    """One row per row of X. `coefs` is one row of slopes, or one per output."""
    if is_dask(X):
        return lazily(partial(_of_chunk, coefs=coefs, intercepts=intercepts), X, coefs.shape[:-1])
    return linear(X, coefs, intercepts)


def _of_chunk(X: Any, coefs: Array, intercepts: Array | float) -> Array:
    return linear(numbers(X, "X"), coefs, intercepts)


def matrix_to_predict(X: Any) -> Any:
    return X if is_dask(X) else checked_matrix(X)


def linear(X: Matrix, coefs: Array, intercepts: Array | float) -> Any:
    if on_device(X):
        fitted = shifted(X) @ beside(X, coefs.T) + beside(X, np.asarray(intercepts))
        return _finite(fitted, float(namespace(X).sum(fitted)))
    with np.errstate(invalid="ignore"):
        if isinstance(X, np.ndarray) and X.dtype != float:
            fitted = np.empty((len(X), *coefs.shape[:-1]))
            for span in spans(len(X), max(1, BLOCK_ENTRIES // 8 // X.shape[1])):
                np.matmul(shifted(X[span]), coefs.T, out=fitted[span])
        else:
            fitted = X @ coefs.T
        fitted += intercepts
        return _finite(fitted, fitted.sum())


def _finite(fitted: Any, total: float) -> Any:
    """Any NaN or infinity in X reaches the predictions, which are far fewer to look through."""
    if not isfinite(total):
        raise ValueError("X contains NaN or infinity; remove or fill in those values.")
    return fitted
