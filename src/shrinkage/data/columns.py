"""Unit-variance columns Z, held as their Gram matrix or in full.

Rows carry the root of their share of the weight, so the Gram matrix is Z'Z. Coefficients and
residuals are passed as one row per fit.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from shrinkage.data.products import gram_matrix
from shrinkage.data.storage import (
    ALL,
    Array,
    Index,
    Matrix,
    product,
    scaled,
    take,
    to_host,
    with_entries,
)
from shrinkage.data.threads import SparseProducts


class Columns(ABC):
    @abstractmethod
    def take(self, index: Index) -> Columns:
        """Some of the columns."""

    @abstractmethod
    def gram(self, index: Index | int = ALL) -> Array:
        """These rows of Z'Z. The caller must not change them."""

    @abstractmethod
    def times(self, coefs: Array) -> Array:
        """coefs @ Z'Z."""

    def roughly_times(self, coefs: Array) -> Array:
        """The same for coefficients in single precision, and no more exact than they are."""
        return self.times(coefs)

    @property
    def of_one_task(self) -> Columns:
        """All of them, unless they are copies for several tasks."""
        return self


class GramColumns(Columns):
    """Some or all of the columns of a Gram matrix. Their own is gathered only if it is needed."""

    def __init__(self, whole: Array, index: Index = ALL) -> None:
        self._whole, self._index = whole, index

    def take(self, index: Index) -> GramColumns:
        return self if index is ALL else GramColumns(self.gram(), index)

    def gram(self, index: Index | int = ALL) -> Array:
        if isinstance(self._index, slice):
            return self._whole[index]
        rows = self._whole[self._index[index]].take(self._index, axis=-1)
        if index is ALL:
            self._whole, self._index = rows, ALL
        return rows

    def times(self, coefs: Array) -> Array:
        return coefs @ self.gram()


class RowColumns(Columns):
    """Columns whose rows are at hand."""

    rows: int

    @abstractmethod
    def take(self, index: Index) -> RowColumns: ...

    @abstractmethod
    def forward(self, coefs: Array) -> Array:
        """coefs @ Z'."""

    @abstractmethod
    def backward(self, residuals: Array) -> Array:
        """residuals @ Z."""

    @abstractmethod
    def kernel(self, factors: Array) -> Array:
        """(Z F)(Z F)' for the diagonal matrix F of the factors."""

    def times(self, coefs: Array) -> Array:
        return self.backward(self.forward(coefs))

    def forward_from(self, index: Index, coefs: Array) -> Array:
        """`forward`, for coefficients that cover some of the columns."""
        return (self if index is ALL else self.take(index)).forward(coefs)

    def written_out(self) -> Array:
        """Z' on the host. The caller must not change it."""
        return self.backward(np.eye(self.rows)).T


class PlainColumns(RowColumns):
    """A few columns, standardised and stored in full, one to a row."""

    def __init__(self, stored: Matrix) -> None:
        self.stored, self.rows = stored, stored.shape[1]

    def take(self, index: Index) -> PlainColumns:
        return PlainColumns(take(self.stored, index))

    def gram(self, index: Index | int = ALL) -> Array:
        if isinstance(index, int):
            return to_host(self.stored @ self.stored[index, :])
        return to_host(take(self.stored, index) @ self.stored.T)

    def forward(self, coefs: Array) -> Array:
        return product(coefs, self.stored)

    def backward(self, residuals: Array) -> Array:
        return product(residuals, self.stored.T)

    def written_out(self) -> Array:
        return to_host(self.stored)

    def kernel(self, factors: Array) -> Array:
        stored = scaled(self.stored, factors)
        return to_host(stored.T @ stored)


class SparseColumns(RowColumns):
    """Z = S - root means', for a sparse S whose rows and columns are already scaled."""

    def __init__(self, stored: Matrix, root: Array, means: Array) -> None:
        self.stored, self.root, self.means, self.rows = stored, root, means, len(root)
        products = SparseProducts(stored)
        self._forward, self._backward = products.times, products.transposed.times
        self._transposed = products.transposed.X  # SciPy would build this anew for each product

    def take(self, index: Index) -> SparseColumns:
        return (
            self
            if index is ALL
            else SparseColumns(self.stored[:, index], self.root, self.means[index])
        )

    def gram(self, index: Index | int = ALL) -> Array:
        if isinstance(index, int):
            start, end = self.stored.indptr[index : index + 2]
            column = np.zeros(self.rows)
            column[self.stored.indices[start:end]] = self.stored.data[start:end]
            return self._transposed @ column - self.means[index] * self.means
        gram = (
            gram_matrix(self.stored)
            if index is ALL
            else to_host(self._transposed[index] @ self.stored)
        )
        gram -= self.means[index, None] * self.means
        return gram

    def forward(self, coefs: Array) -> Array:
        return self._forward(coefs) - (coefs @ self.means)[:, None] * self.root

    def backward(self, residuals: Array) -> Array:
        corr = np.ascontiguousarray(self._backward(residuals))
        corr -= (residuals @ self.root)[:, None] * self.means
        return corr

    def times(self, coefs: Array) -> Array:
        found = np.ascontiguousarray(self._backward(self._forward(coefs)))
        found -= (coefs @ self.means)[:, None] * self.means
        return found

    def roughly_times(self, coefs: Array) -> Array:
        return self._in_single.times(coefs)

    @cached_property
    def _in_single(self) -> SparseColumns:
        stored = with_entries(self.stored, self.stored.data.astype(np.float32))
        return SparseColumns(stored, self.root, self.means.astype(np.float32))

    def kernel(self, factors: Array) -> Array:
        stored, means = scaled(self.stored, factors, axis=1), self.means * factors
        overlap = stored @ means - (means @ means) / 2 * self.root
        kernel = gram_matrix(stored.T)
        kernel -= overlap[:, None] * self.root
        kernel -= self.root[:, None] * overlap
        return kernel
