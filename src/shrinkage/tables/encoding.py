"""Typed columns to a matrix, by the schema."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from shrinkage.data.levels import Layout, LevelMatrix
from shrinkage.data.storage import Array, Matrix
from shrinkage.tables.schema import Category, Schema
from shrinkage.tables.table import Chunk

SLICE_ENTRIES = 2**22
# These two choose how indicators are held. At any alpha, the fit is the same either way.
MANY_LEVELS = 150  # a category with more is cheaper to hold as codes
MOST_ORDINARY = 1500  # smaller categories are coded too, until no more columns than this are left


class Encoder:
    """Gives an array or, where categories have many levels, a `LevelMatrix`."""

    def __init__(self, schema: Schema) -> None:
        self.features = schema.features
        widths = np.array([feature.width for feature in self.features])
        self.width = self.ordinary_width = int(widths.sum())
        self._coded: list[int] = []  # the features that are held as codes, the largest first
        for place in np.argsort(-widths, kind="stable").tolist():
            worth_it = widths[place] > MANY_LEVELS or self.ordinary_width > MOST_ORDINARY
            if worth_it and isinstance(self.features[place], Category):
                self._coded.append(place)
                self.ordinary_width -= int(widths[place])
        self._layout = _layout_of(widths, self._coded) if self._coded else None

    def slices(self, chunk: Chunk) -> Iterator[Chunk]:
        """Pieces that stay small once encoded; at least one, even of an empty chunk."""
        length = max(1, SLICE_ENTRIES // (self.ordinary_width + len(self._coded)))
        return (chunk.slice(offset, length) for offset in range(0, max(len(chunk), 1), length))

    def matrix(self, frame: pl.DataFrame, training: bool = False) -> Matrix:
        """The rows of X.

        A level with no column is predicted as the average level. In `training` it gets zeros:
        small shares could be all that varies in a column, and would earn it a huge coefficient.
        """
        ordinary, offset = np.zeros((frame.height, self.ordinary_width), order="F"), 0
        coded = set(self._coded)
        for place, feature in enumerate(self.features):
            if place in coded:
                continue
            own = ordinary[:, offset : offset + feature.width]
            offset += feature.width
            if isinstance(feature, Category):
                codes = feature.columns(frame.get_column(feature.name))
                known = (codes >= 0).nonzero()[0]
                own[known, codes[known]] = 1
                own[codes < 0] = 0 if training else feature.shares
            else:
                for column, values in enumerate(feature.encode(frame)):
                    own[:, column] = values
        return self._with_codes(ordinary, frame, training) if self._coded else ordinary

    def _with_codes(self, ordinary: Array, frame: pl.DataFrame, training: bool) -> LevelMatrix:
        assert self._layout is not None
        codes = np.empty((frame.height, len(self._coded)), int)
        shares, offset = np.zeros((len(self._coded), len(self._layout.levels))), 0
        for i, place in enumerate(self._coded):
            category = self.features[place]
            assert isinstance(category, Category)
            own = category.columns(frame.get_column(category.name))
            codes[:, i] = np.where(own < 0, -1, own + offset)
            shares[i, offset : offset + category.width] = category.shares
            offset += category.width
        return LevelMatrix(self._layout, ordinary, codes, None if training else shares)


def _layout_of(widths: Array, coded: list[int]) -> Layout:
    starts = widths.cumsum() - widths
    levels = np.concatenate([starts[place] + np.arange(widths[place]) for place in coded])
    return Layout(np.setdiff1d(np.arange(widths.sum()), levels), levels, int(widths[coded[0]]))
