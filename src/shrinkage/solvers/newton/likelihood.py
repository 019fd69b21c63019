"""A family's loss on some rows: all that Newton's method may ask of the data.

Coefficients come as one row for each fit. A row holds, for each of the family's outputs in turn,
the slopes on unit-variance columns and then the intercept.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
lazy from scipy.sparse import hstack

from shrinkage.data.levels import Layout, LevelMatrix
from shrinkage.data.passes import Passes, Question
from shrinkage.data.products import Products
from shrinkage.data.rows import Batch, total
from shrinkage.data.storage import (
    Array,
    Matrix,
    beside,
    blocks_of,
    is_sparse,
    namespace,
    scaled,
    shifted,
    take,
    to_host,
)
from shrinkage.families import Family
from shrinkage.solvers.newton.size import Size

CACHED_PREDICTIONS = 2**16  # of a block of rows, which then stay in the processor's cache
CACHED_ENTRIES = 2**18  # of X, likewise, between its two products
FEWEST_ROWS = 256  # in a block, or its products would be all overhead
UNCACHED_PREDICTIONS = 2**21  # for X whose blocks are dear to cut


@dataclass(frozen=True)
class Frame:
    """How rows become sums. The columns are (X − origin) · inverse_unit, left implicit."""

    family: Family
    origin: Array
    inverse_unit: Array
    intercept: bool
    divisor: float  # of every sum: the rows' weight, times a row's usual curvature
    shift: Array | None = None  # the part of the origin that would swamp a product

    @cached_property
    def centre(self) -> Array:
        """The part of the origin that products allow for."""
        return self.origin if self.shift is None else self.origin - self.shift

    def take(self, index: Array) -> Self:
        shift = None if self.shift is None else self.shift[index]
        origin, inverse_unit = self.origin[index], self.inverse_unit[index]
        return replace(self, origin=origin, inverse_unit=inverse_unit, shift=shift)

    def moved(self, batch: Batch) -> Batch:
        """The rows in float64, less the shift."""
        X, shift = batch.X, self.shift
        if not isinstance(X, LevelMatrix):
            X = shifted(X, shift)
        elif shift is not None:
            X = replace(X, ordinary=X.ordinary - shift[X.layout.ordinary])
        return batch if X is batch.X else replace(batch, X=X)

    def blocks(self, batch: Batch, fits: int) -> Iterator[Batch]:
        """The rows that have weight, moved, in blocks that suit so many fits."""
        columns = fits * self.family.outputs
        length = UNCACHED_PREDICTIONS // columns
        if isinstance(batch.X, np.ndarray):
            length = min(CACHED_PREDICTIONS // columns, CACHED_ENTRIES // (batch.X.shape[1] + 1))
        cuts = blocks_of(len(batch), max(length, FEWEST_ROWS))
        blocks = map(Batch.counted, map(batch.take, cuts) if len(cuts) > 1 else [batch])
        return (self.moved(block) for block in blocks if len(block))

    def on_plain_columns(self, coefs: Array) -> tuple[Array, Array]:
        """Slopes and intercepts for the moved X, a row for each fit and output."""
        coefs = coefs.reshape(-1, len(self.origin) + 1)
        slopes = coefs[:, :-1] * self.inverse_unit
        return slopes, coefs[:, -1] - slopes @ self.centre

    def predictor(self, plain: tuple[Array, Array], block: Batch) -> Array:
        """By fit, output and row."""
        slopes, intercepts = plain
        eta = block.products.forward(slopes)
        eta += intercepts[:, None]
        eta = eta.reshape(-1, self.family.outputs, len(block))
        return eta if block.offset is None else np.add(eta, block.offset.T, out=eta)

    def backward(self, values: Array, block: Batch) -> Array:
        """Sums of the values times each moved column and times 1, by fit and output."""
        values = values.reshape(-1, len(block))
        sums = np.empty((len(values), len(self.origin) + 1))
        sums[:, :-1] = block.products.backward(values)
        sums[:, -1] = values @ np.ones(len(block))
        return sums

    def standardised(self, sums: Array) -> Array:
        """From `backward`'s sums to means on the unit-variance columns, a row for each fit."""
        sums[:, :-1] -= sums[:, -1:] * self.centre
        sums *= self._factors
        return sums.reshape(-1, self.family.outputs * sums.shape[1])

    @cached_property
    def _factors(self) -> Array:
        return np.append(self.inverse_unit, self.intercept) / self.divisor

    def unit_matrix(self, X: Matrix, precise: bool) -> Matrix:
        """Moved rows written out on unit-variance columns, with the intercept's after them."""
        kind = float if precise else np.float32
        ones = np.full((X.shape[0], 1), 1.0 * self.intercept)
        if isinstance(X, np.ndarray):
            Z = np.empty((len(X), X.shape[1] + 1), kind)
            for rows in blocks_of(len(X), 1 + CACHED_PREDICTIONS // Z.shape[1]):
                centred, out = X[rows] - self.centre, Z[rows, :-1]
                np.multiply(centred, self.inverse_unit, out=out, casting="same_kind")
            Z[:, -1:] = ones
            return Z
        if is_sparse(X):
            Z = scaled(X, self.inverse_unit, axis=1)
            return hstack([Z, type(Z)(ones)], format=Z.format, dtype=kind)
        Z = scaled(shifted(X, self.centre), self.inverse_unit, axis=1)
        return namespace(X).concat([Z, beside(X, ones)], axis=1)

    def gradient_sums(self, coefs: Array, with_loss: bool, batch: Batch) -> tuple[Array, Array]:
        plain = self.on_plain_columns(coefs)
        sums, losses = np.zeros((len(plain[0]), len(self.origin) + 1)), np.zeros(len(coefs))
        for block in self.blocks(batch, len(coefs)):
            y, eta = block.y[:, 0], self.predictor(plain, block)
            with np.errstate(over="ignore", invalid="ignore"):  # a step too long is turned down
                if with_loss:
                    losses += self.family.loss(y, eta)[:, 0] @ block.weights
                gradient = self.family.gradient(y, eta)
                if block.weight is not None:
                    gradient *= block.weight
                sums += self.backward(gradient, block)
        return sums, losses


@dataclass(frozen=True)
class Likelihood:
    """Rows in memory are held, and answer at once. Others are asked in a pass."""

    frame: Frame
    held: Batch | None
    count: int  # of the rows
    least_loss: float  # of perfect predictions, in the frame's units
    layout: Layout | None = None  # if X is a `LevelMatrix`

    @property
    def features(self) -> int:
        return len(self.frame.origin)

    @property
    def width(self) -> int:
        """Of a row of coefficients."""
        return self.frame.family.outputs * (self.features + 1)

    @cached_property
    def size(self) -> Size:
        stored = getattr(self.held.X if self.held else None, "nnz", None)
        return Size(self.count, self.features, self.frame.family.outputs, stored)

    def written_out(self, precise: bool) -> Products:
        """The `unit_matrix` of the rows that are held."""
        assert self.held is not None
        if precise not in self._written_out:
            moved = self.frame.moved(self.held).X
            self._written_out[precise] = Products(self.frame.unit_matrix(moved, precise))
        return self._written_out[precise]

    @cached_property
    def _written_out(self) -> dict[bool, Products]:
        return {}

    def ask(self, question: Question) -> Passes[Any]:
        return question.function(self.held) if self.held is not None else (yield question)

    def pulls(self, coefs: Array, with_loss: bool = False) -> Passes[tuple[Array, Array]]:
        """For each fit, minus the loss's gradient; and half the mean deviance, if asked for."""
        frame = self.frame
        asked = partial(frame.gradient_sums, coefs, with_loss)
        sums, losses = yield from self.ask(Question(asked, totals))
        with np.errstate(invalid="ignore", over="ignore"):
            return -frame.standardised(sums), losses / frame.divisor - self.least_loss

    def take(self, index: Array) -> Likelihood:
        """On some columns of rows that are held."""
        assert self.held is not None
        frame, X = self.frame.take(index), take(self.held.X, index, axis=1)
        if is_sparse(X) and Size(self.count, len(index), 1, X.nnz).is_better_dense:
            X = to_host(X)
        held = frame.moved(replace(self.held, X=X).counted())
        frame = replace(frame, origin=frame.centre, shift=None)
        return replace(self, frame=frame, held=held, count=len(held))


def totals(parts: Sequence[tuple[Array, ...]]) -> tuple[Array, ...]:
    """Each of several sums, over the batches."""
    return tuple(total(own) for own in zip(*parts, strict=True))
