"""Typed rows to the numbers that the solvers work from, by the schema."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from shrinkage import costs
from shrinkage.data.levels import Layout, LevelMatrix
from shrinkage.data.rows import Batch, InTurn, Mapped, Rows, Source
from shrinkage.data.storage import Array, Matrix
from shrinkage.tables.reading import TypedBatch
from shrinkage.tables.schema import Schema
from shrinkage.tables.terms import Levels

BLOCK_ENTRIES = 2**22  # of X, encoded at a time

FoldOf = Callable[[TypedBatch], Array]  # each row's fold


class Encoder:
    """X comes as an array or, where categories have many levels, as a `LevelMatrix`."""

    def __init__(self, schema: Schema) -> None:
        self.schema, terms = schema, schema.terms()
        widths = np.array([len(term.labels) for term in terms])
        self.width = self.ordinary_width = int(widths.sum())
        coded: dict[int, Levels] = {}  # by their places among the terms, the largest first
        for place in np.argsort(-widths, kind="stable").tolist():
            worth_it = (
                widths[place] > costs.MANY_LEVELS or self.ordinary_width > costs.MOST_ORDINARY
            )
            if worth_it and isinstance(term := terms[place], Levels):
                coded[place] = term
                self.ordinary_width -= len(term.labels)
        self._coded = list(coded.values())
        self._ordinary = [term for place, term in enumerate(terms) if place not in coded]
        self.layout = _layout_of(widths, list(coded)) if coded else None  # of the plain features
        self._expansion = schema.expansion()
        self.width += self._expansion.width
        self.ordinary_width += self._expansion.width

    def blocks(self, batch: TypedBatch) -> Iterator[TypedBatch]:
        """Blocks that stay small once encoded; at least one, even of an empty batch."""
        length = max(1, BLOCK_ENTRIES // (self.ordinary_width + len(self._coded)))
        return (batch.block(offset, length) for offset in range(0, max(len(batch), 1), length))

    def in_blocks(self, batches: Source[TypedBatch]) -> Source[TypedBatch]:
        return InBlocks(batches, self)

    def rows(self, batches: Source[TypedBatch], fold_of: FoldOf) -> Rows:
        """The training rows."""
        return Mapped(self.in_blocks(batches), partial(self.batch, fold_of))

    def batch(self, fold_of: FoldOf, typed: TypedBatch) -> Batch:
        """Some training rows, with the target on the scale that is fitted."""
        frame, target = typed.frame, self.schema.target
        X, y = self.matrix(frame, training=True), target.values(frame)
        weights = target.training_weights(y, self.schema.weights_of(frame))
        fitted, offsets = target.transformed(y)[:, None], target.offsets(frame)
        return Batch(X, fitted, weights, fold_of(typed), typed.start, offsets)

    def matrix(self, frame: pl.DataFrame, training: bool = False) -> Matrix:
        """The rows of X."""
        return self._expansion.widened(self.plain_matrix(frame, training))

    def plain_matrix(self, frame: pl.DataFrame, training: bool = False) -> Matrix:
        """The same, without the bends and pairs."""
        width = self.ordinary_width - self._expansion.width
        ordinary, start = np.zeros((frame.height, width), order="F"), 0
        for term in self._ordinary:
            term.encode(frame, ordinary[:, start : (start := start + len(term.labels))], training)
        if self.layout is None:
            return ordinary
        codes = np.empty((frame.height, len(self._coded)), int)
        shares, start = np.zeros((len(self._coded), len(self.layout.levels))), 0
        for i, levels in enumerate(self._coded):
            own = levels.codes(frame)
            codes[:, i] = np.where(own < 0, -1, own + start)
            shares[i, start : (start := start + len(levels.labels))] = levels.shares or 0
        return LevelMatrix(self.layout, ordinary, codes, None if training else shares)


def _layout_of(widths: Array, coded: list[int]) -> Layout:
    starts = widths.cumsum() - widths
    levels = np.concatenate([starts[place] + np.arange(widths[place]) for place in coded])
    return Layout(np.setdiff1d(np.arange(widths.sum()), levels), levels, int(widths[coded[0]]))


@dataclass(frozen=True)
class InBlocks:
    """The same rows, in an encoder's blocks."""

    batches: Source[TypedBatch]
    encoder: Encoder

    def reduce[Result](
        self, function: Callable[[TypedBatch], Result], merge: Callable[[Sequence[Result]], Result]
    ) -> Result:
        return self.batches.reduce(partial(_by_block, function, merge, self.encoder), merge)


def _by_block[Result](
    function: Callable[[TypedBatch], Result],
    merge: Callable[[Sequence[Result]], Result],
    encoder: Encoder,
    batch: TypedBatch,
) -> Result:
    return InTurn(partial(encoder.blocks, batch)).reduce(function, merge)
