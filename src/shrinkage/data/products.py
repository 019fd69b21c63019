"""Products with X, whichever way it is stored. They come back to the host, a row for each fit."""

from functools import cached_property

import numpy as np

from shrinkage import costs
from shrinkage.data.storage import (
    Array,
    Matrix,
    blocks_of,
    is_coded,
    is_sparse,
    product,
    to_host,
    with_entries,
)
from shrinkage.data.threads import SparseProducts

WRITTEN_OUT = 2**21  # entries at a time


class Products:
    """Keep one for many products, as it keeps what SciPy would build anew for each."""

    def __init__(self, X: Matrix) -> None:
        self.X, self._is_coded = X, is_coded(X)
        self._sparse = SparseProducts(X) if is_sparse(X) and not self._is_coded else None

    def forward(self, coefs: Array) -> Array:
        """coefs @ X'."""
        if self._sparse:
            return self._sparse.times(coefs)
        return (self.X @ coefs.T).T if self._is_coded else product(coefs, self.X.T)

    def backward(self, values: Array) -> Array:
        """values @ X."""
        if self._sparse:
            return self._sparse.transposed.times(values)
        return values @ self.X if self._is_coded else product(values, self.X)

    @cached_property
    def of_squares(self) -> Products:
        """Those with the squares of sparse X's entries."""
        return Products(with_entries(self.X, np.square(self.X.data, dtype=float)))


def gram_matrix(X: Matrix) -> Array:
    """X'X. If X is sparse, a few entries in a hundred are enough for dense blocks to be quicker."""
    if not is_sparse(X):
        return to_host(X.T @ X)
    rows, columns = X.shape
    by_row = np.diff(X.indptr) if X.format == "csr" else np.bincount(X.indices)
    if costs.multiplies_sparsely(rows, columns, pairs=float(by_row @ by_row.astype(float))):
        return (X.T @ X).toarray()
    X, gram = X.tocsr(), np.zeros((columns, columns))
    for block in blocks_of(rows, max(WRITTEN_OUT // columns, columns)):
        dense = X[block].toarray()
        gram += dense.T @ dense
    return gram
