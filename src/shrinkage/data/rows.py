"""The row source: map a function over batches of rows and merge the results.

Arrays in memory, files read in batches and Dask collections differ only in `reduce`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any, Protocol

import numpy as np
lazy from scipy.sparse import vstack

from shrinkage.data.products import Products
from shrinkage.data.storage import (
    Array,
    Index,
    Matrix,
    blocks_of,
    is_coded,
    is_sparse,
    namespace,
    on_device,
    take,
    to_host,
)

BLOCK_ENTRIES = 2**19  # a converted block of this many entries stays in the processor's cache
SAMPLE_ROWS = 100_000


class Source[Item](Protocol):
    def reduce[Result](
        self, function: Callable[[Item], Result], merge: Callable[[Sequence[Result]], Result]
    ) -> Result:
        """Apply `function` to each batch and merge the results, in the order of the rows."""


@dataclass
class Batch:
    """Consecutive rows. A batch is also the source of its own rows."""

    X: Matrix
    y: Array  # one column per target
    weight: Array | None = None
    fold: Array | None = None  # the number of each row's fold
    start: int = 0  # the number of rows that come before
    offset: Array | None = None  # added to the linear predictor; one column per output

    def __len__(self) -> int:
        return len(self.y)

    def reduce[Result](self, function: Callable[[Batch], Result], merge: object) -> Result:
        return function(self)

    @cached_property
    def weights(self) -> Array:
        return np.ones(len(self)) if self.weight is None else self.weight

    @cached_property
    def products(self) -> Products:
        return Products(self.X)

    def take(self, index: Index) -> Batch:
        if not isinstance(index, slice) and len(index) and (np.diff(index) == 1).all():
            index = slice(int(index[0]), int(index[-1]) + 1)  # a view instead of a copy
        weight, fold, offset = (
            None if each is None else each[index] for each in (self.weight, self.fold, self.offset)
        )
        return Batch(take(self.X, index), self.y[index], weight, fold, offset=offset)

    def copy(self) -> Batch:
        """The same rows in memory of their own."""
        X = namespace(self.X).asarray(self.X, copy=True) if on_device(self.X) else deepcopy(self.X)
        return Batch(X, self.y.copy(), deepcopy(self.weight))

    def counted(self) -> Batch:
        """The rows of positive weight."""
        if self.weight is None or self.weight.all():
            return self
        return self.take(self.weight.nonzero()[0])

    def blocks(self, index: Array | None = None, least: int = 1) -> Iterator[Batch]:
        """The rows of positive weight, among `index` if given, a block at a time."""
        width = self.X.shape[1]
        size = max(least, BLOCK_ENTRIES // (width + self.y.shape[1]))
        if index is None and size >= len(self):
            views = iter([self])
        elif index is None:
            views = (self.take(block) for block in blocks_of(len(self), size))
        else:
            views = (self.take(index[block]) for block in blocks_of(len(index), size))
        return (block for block in map(Batch.counted, views) if len(block))

    def within(self, folds: Sequence[int]) -> Batch:
        """The same rows, with no weight outside the folds."""
        assert self.fold is not None
        return replace(self, weight=self.weights * np.isin(self.fold, folds))


Rows = Source[Batch]


@dataclass(frozen=True)
class Mapped[Item]:
    """A source whose batches pass through `transform` first."""

    source: Source[Any]
    transform: Callable[[Any], Item]

    def reduce[Result](
        self, function: Callable[[Item], Result], merge: Callable[[Sequence[Result]], Result]
    ) -> Result:
        return self.source.reduce(partial(_composed, function, self.transform), merge)


@dataclass(frozen=True)
class InTurn:
    """Batches one after another. It merges as it goes, so that memory does not grow with them."""

    items: Callable[[], Iterable[Any]]

    def reduce[Result](
        self, function: Callable[[Any], Result], merge: Callable[[Sequence[Result]], Result]
    ) -> Result:
        held: list[Result] = []
        for item in self.items():
            held.append(function(item))
            held = [merge(held)] if len(held) > 1 else held
        return held[0]


def _composed[Result](
    outer: Callable[[Any], Result], inner: Callable[[Any], Any], item: Any
) -> Result:
    return outer(inner(item))


def total(parts: Sequence[Array]) -> Array:
    return np.sum(parts, axis=0)


def stacked(batches: Sequence[Batch]) -> Batch:
    """One batch with the rows of all."""
    if len(batches) == 1:
        return batches[0]
    if is_coded(batches[0].X):
        X = batches[0].X.stacked([batch.X for batch in batches])
    elif is_sparse(batches[0].X):
        X = vstack([batch.X.tocsr() for batch in batches], format="csr")
    else:
        X = np.concatenate([to_host(batch.X) for batch in batches])
    y = np.concatenate([batch.y for batch in batches])
    weighted = batches[0].weight is not None
    weight = np.concatenate([batch.weights for batch in batches]) if weighted else None
    folds = [batch.fold for batch in batches if batch.fold is not None]
    offsets = [batch.offset for batch in batches if batch.offset is not None]
    fold, offset = (np.concatenate(each) if each else None for each in (folds, offsets))
    return Batch(X, y, weight, fold, offset=offset)


def gathered(rows: Rows) -> Batch:
    """All the rows as one batch."""
    return stacked(rows.reduce(lambda batch: [batch], lambda lists: list(chain(*lists))))


def row_hash(numbers: Array, seed: int = 0) -> Array:
    """A well-mixed 64-bit key for each row number, whatever batch the row arrives in."""
    keys = numbers.astype(np.uint64) + np.uint64((int(seed) + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def in_sample(start: int, count: int, share: float, seed: int = 0) -> Array:
    """Which of `count` rows from `start` fall in a seeded sample of about that share."""
    return row_hash(np.arange(start, start + count), seed) / 2.0**64 <= share


def in_memory(rows: Rows) -> bool:
    """Whether the rows are one batch that is at hand."""
    return in_memory(rows.source) if isinstance(rows, Mapped) else isinstance(rows, Batch)


def sampled(rows: Rows, count: int) -> Batch:
    """All the rows if they are in memory, or else a seeded sample of them."""
    if in_memory(rows):
        return gathered(rows)

    def sample(batch: Batch) -> Batch:
        chosen = in_sample(batch.start, len(batch), SAMPLE_ROWS / count)
        return batch.take(chosen.nonzero()[0]).counted()

    return rows.reduce(sample, stacked)
