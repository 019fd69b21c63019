"""The linear predictor b + Xw, for every kind of X that is in memory."""

import numpy as np

from shrinkage.data.storage import (
    ALL,
    Array,
    Index,
    Matrix,
    beside,
    blocks_of,
    on_device,
    shifted,
    take,
)

CACHED_ENTRIES = 2**16  # of X, converted to float64 at a time


def linear_predictor(
    X: Matrix, coefs: Array, intercepts: Array | float, index: Index = ALL
) -> Matrix:
    """One row for each row of X, where X lives.

    `coefs` is one row of slopes, or one for each column of the result. It covers `index`.
    """
    X = X if index is ALL else take(X, index, axis=1)
    if on_device(X):
        return shifted(X) @ beside(X, coefs.T) + beside(X, np.asarray(intercepts))
    if isinstance(X, np.ndarray) and X.dtype != float:
        eta = np.empty((len(X), *coefs.shape[:-1]))
        for block in blocks_of(len(X), 1 + CACHED_ENTRIES // max(X.shape[1], 1)):
            np.matmul(shifted(X[block]), coefs.T, out=eta[block])
    else:
        eta = X @ coefs.T
    eta += intercepts
    return eta
