"""Unit-variance columns Z, held as their Gram matrix or in full.

Rows carry the root of their share of the weight, so the Gram matrix is Z'Z. Coefficients and
residuals are passed as one row per fit.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass

from shrinkage.data.storage import ALL, Array, Index, Matrix, product, scaled, take, to_host


class Columns(ABC):
    @abstractmethod
    def take(self, index: Index) -> "Columns":
        """Some of the columns."""

    @abstractmethod
    def gram(self, index: Index = ALL) -> Array:
        """These rows of Z'Z. The caller must not change them."""

    @abstractmethod
    def times(self, coefs: Array) -> Array:
        """coefs @ Z'Z."""


@dataclass
class GramColumns(Columns):
    matrix: Array

    def take(self, index: Index) -> "GramColumns":
        return self if index is ALL else GramColumns(take(self.matrix[index], index, axis=1))

    def gram(self, index: Index = ALL) -> Array:
        return self.matrix[index]

    def times(self, coefs: Array) -> Array:
        return coefs @ self.matrix


class RowColumns(Columns):
    """Columns whose rows are at hand."""

    rows: int

    @abstractmethod
    def take(self, index: Index) -> "RowColumns": ...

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


class PlainColumns(RowColumns):
    """A few columns, standardised and stored in full, one to a row."""

    def __init__(self, stored: Matrix) -> None:
        self.stored, self.rows = stored, stored.shape[1]

    def take(self, index: Index) -> "PlainColumns":
        return PlainColumns(take(self.stored, index))

    def gram(self, index: Index = ALL) -> Array:
        return to_host(take(self.stored, index) @ self.stored.T)

    def forward(self, coefs: Array) -> Array:
        return product(coefs, self.stored)

    def backward(self, residuals: Array) -> Array:
        return product(residuals, self.stored.T)

    def kernel(self, factors: Array) -> Array:
        stored = scaled(self.stored, factors)
        return to_host(stored.T @ stored)
