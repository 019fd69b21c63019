"""A typed table as the row source that the solvers work from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from msgspec.structs import replace

from shrinkage.data.dataset import MOMENT_LIMIT, Dataset
from shrinkage.data.rows import Batch, Mapped, Result, Rows, Source, gathered
from shrinkage.data.storage import Array, Matrix
from shrinkage.tables.encoding import encoded, slices, width_of
from shrinkage.tables.schema import Category, Number, Schema
from shrinkage.tables.table import Chunk, Table
from shrinkage.workflow.runners import InTurn

SPARSE_WIDTH = 1_500  # a table in memory that is wider than this, mostly by its levels, is sparse
HELD_ENTRIES = 2**25  # a table in memory is encoded once if it has no more entries than this
CLIP_LEVELS = (0.005, 0.995)


@dataclass(frozen=True)
class Sliced:
    """Chunks cut into pieces that stay small once encoded."""

    chunks: Source[Chunk]
    width: int

    def reduce(
        self, function: Callable[[Chunk], Result], merge: Callable[[Sequence[Result]], Result]
    ) -> Result:
        return self.chunks.reduce(partial(_by_slice, function, merge, self.width), merge)


def _by_slice(
    function: Callable[[Chunk], Result],
    merge: Callable[[Sequence[Result]], Result],
    width: int,
    chunk: Chunk,
) -> Result:
    return InTurn(partial(slices, chunk, width)).reduce(function, merge)


def is_sparse_schema(schema: Schema) -> bool:
    levels = sum(len(f.shares) for f in schema.features if isinstance(f, Category))
    return width_of(schema) > SPARSE_WIDTH and levels > 0.75 * width_of(schema)


def pieces(chunks: Source[Chunk], schema: Schema) -> Source[Chunk]:
    return chunks if is_sparse_schema(schema) else Sliced(chunks, width_of(schema))


def weights_of(schema: Schema, frame: pl.DataFrame) -> Array | None:
    return None if schema.weights is None else frame.get_column(schema.weights).to_numpy()


def matrix_of(schema: Schema, chunk: Chunk, training: bool = False) -> Matrix:
    return encoded(schema, chunk.frame, is_sparse_schema(schema), training)


def batch_of(schema: Schema, cells: Callable[[pl.DataFrame, Array], Array], chunk: Chunk) -> Batch:
    frame = chunk.frame
    y = frame.get_column(schema.target).to_numpy()[:, None]
    y, weight = np.log(y) if schema.log_target else y, weights_of(schema, frame)
    return Batch(
        matrix_of(schema, chunk, training=True), y, weight, cells(frame, chunk.numbers), chunk.start
    )


def dataset_of(
    table: Table,
    schema: Schema,
    cells: Callable[[pl.DataFrame, Array], Array],
    count: int,
    ranges: bool,
) -> Dataset:
    width = width_of(schema)
    tall = table.rows > width and width <= MOMENT_LIMIT and not is_sparse_schema(schema)
    if not tall and not table.in_memory and table.rows * width > 2**28:
        raise ValueError(
            f"The table has {width:,} encoded columns and is too large for memory. In batches, "
            f"the limit is {MOMENT_LIMIT:,}; leave some columns out with --drop."
        )
    rows: Rows = Mapped(pieces(table.chunks("Fitting"), schema), partial(batch_of, schema, cells))
    if table.in_memory and table.rows * width <= HELD_ENTRIES:
        rows = gathered(rows)
    return Dataset(rows, count, ranges=ranges, tall=tall)


def clipped(schema: Schema, training: pl.DataFrame) -> Schema:
    """The schema with each number held to its quantiles among these rows."""
    features = list(schema.features)
    for place, feature in enumerate(features):
        if isinstance(feature, Number) and len(
            values := training.get_column(feature.name).drop_nulls()
        ):
            low, high = np.quantile(values.to_numpy(), CLIP_LEVELS).tolist()
            if low < high:  # or a rare flag would be wiped out
                features[place] = replace(feature, clip=(low, high))
    return replace(schema, features=features)


@dataclass(frozen=True)
class Fences:
    """A value is extreme if it lies beyond its column's middle 90% by more than that range."""

    limits: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, schema: Schema, training: pl.DataFrame) -> "Fences":
        limits: dict[str, tuple[float, float]] = {}
        for name in [schema.target, *(f.name for f in schema.features if isinstance(f, Number))]:
            values = training.get_column(name).drop_nulls().to_numpy()
            low, high = np.quantile(values, (0.05, 0.95)) if len(values) else (0, 0)
            if low < high and np.ptp(
                np.quantile(values, (0.25, 0.75))
            ):  # not a mostly constant one
                limits[name] = 2 * low - high, 2 * high - low
        return cls(limits)

    def outside(self, frame: pl.DataFrame) -> Array:
        found = np.zeros(frame.height, bool)
        for name, (low, high) in self.limits.items():
            values = frame.get_column(name).to_numpy()
            found |= (values < low) | (values > high)
        return found
