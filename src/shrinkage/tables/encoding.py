"""Typed columns to a matrix, by the schema."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from shrinkage.data.storage import Array, Matrix
from shrinkage.tables.schema import Category, Schema
from shrinkage.tables.table import Chunk

SLICE_ENTRIES = 2**22


def width_of(schema: Schema) -> int:
    return sum(
        len(f.shares) if isinstance(f, Category) else len(f.labels()) for f in schema.features
    )


def slices(chunk: Chunk, width: int) -> Iterator[Chunk]:
    """Pieces that stay small once encoded; at least one, even of an empty chunk."""
    length = max(1, SLICE_ENTRIES // width)
    return (chunk.slice(offset, length) for offset in range(0, max(len(chunk), 1), length))


def _entries(
    schema: Schema, frame: pl.DataFrame, training: bool
) -> Iterator[tuple[Array | None, Array | int, Array]]:
    """Rows, columns and values that broadcast together. No rows means all, in one column."""
    offset = 0
    for feature in schema.features:
        series = frame.get_column(feature.name)
        if isinstance(feature, Category):
            codes = feature.columns(series)
            known, unknown = (codes >= 0).nonzero()[0], (codes < 0).nonzero()[0]
            yield known, offset + codes[known], np.ones(1)
            # A level with no column is predicted as the average level. In training, those small
            # shares could be all that varies in a column, and would earn it a huge coefficient.
            if len(unknown) and not training:
                yield (
                    unknown[:, None],
                    offset + np.arange(len(feature.shares)),
                    np.array(feature.shares),
                )
            offset += len(feature.shares)
        else:
            for values in feature.encode(series):
                yield None, offset, values
                offset += 1


def encoded(schema: Schema, frame: pl.DataFrame, sparse: bool, training: bool) -> Matrix:
    shape = frame.height, width_of(schema)
    if not sparse:
        X = np.zeros(shape, order="F")
        for rows, columns, values in _entries(schema, frame, training):
            X[slice(None) if rows is None else rows, columns] = values
        return X
    from scipy.sparse import csr_array

    everywhere = np.arange(frame.height)
    triples = [
        np.broadcast_arrays(everywhere if rows is None else rows, columns, values)
        for rows, columns, values in _entries(schema, frame, training)
    ]
    rows, columns, values = (np.concatenate(each, axis=None) for each in zip(*triples, strict=True))
    X = csr_array((values, (rows, columns)), shape, dtype=float)
    X.eliminate_zeros()
    return X
