"""A typed table as the row source that the solvers work from."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl
from msgspec import structs

from shrinkage.data.dataset import MOMENT_LIMIT, Dataset
from shrinkage.data.levels import LevelMatrix
from shrinkage.data.rows import Batch, Mapped, Result, Rows, Source, gathered
from shrinkage.data.storage import Array
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.schema import Number, Schema
from shrinkage.tables.table import Chunk, Table
from shrinkage.workflow.runners import InTurn

HELD_ENTRIES = 2**25  # a table in memory is encoded once if it has no more entries than this
MOST_WIDE_ENTRIES = 2**30  # of a table that is too wide for moments, and so is held whole
CLIP_LEVELS = (0.005, 0.995)

Cells = Callable[[pl.DataFrame, Array], Array]  # of typed rows and their numbers


@dataclass(frozen=True)
class Sliced:
    """Chunks cut into pieces that stay small once encoded."""

    chunks: Source[Chunk]
    encoder: Encoder

    def reduce(
        self, function: Callable[[Chunk], Result], merge: Callable[[Sequence[Result]], Result]
    ) -> Result:
        return self.chunks.reduce(partial(_by_slice, function, merge, self.encoder), merge)


def _by_slice(
    function: Callable[[Chunk], Result],
    merge: Callable[[Sequence[Result]], Result],
    encoder: Encoder,
    chunk: Chunk,
) -> Result:
    return InTurn(partial(encoder.slices, chunk)).reduce(function, merge)


def weights_of(schema: Schema, frame: pl.DataFrame) -> Array | None:
    return None if schema.weights is None else frame.get_column(schema.weights).to_numpy()


def batch_of(schema: Schema, encoder: Encoder, cells: Cells, chunk: Chunk) -> Batch:
    frame = chunk.frame
    y = frame.get_column(schema.target).to_numpy()[:, None]
    y, weight = np.log(y) if schema.log_target else y, weights_of(schema, frame)
    X = encoder.matrix(frame, training=True)
    return Batch(X, y, weight, cells(frame, chunk.numbers), chunk.start)


def dataset_of(
    table: Table, schema: Schema, cells: Cells, count: int, scales: Collection[str | None] = ()
) -> Dataset:
    """The table's rows in `count` cells, with what these scalings need to know of them."""
    encoder = Encoder(schema)
    chunks = Sliced(table.chunks("Fitting"), encoder)
    rows, tall = solvable(
        Mapped(chunks, partial(batch_of, schema, encoder, cells)), table.rows, encoder
    )
    holdable = table.in_memory and table.rows * encoder.width <= HELD_ENTRIES
    # Robust scaling looks at all the rows of one batch but at a sample of several, so it is given
    # batches wherever the table lies.
    if holdable and encoder.width == encoder.ordinary_width and "robust" not in scales:
        rows = gathered(rows)
    return Dataset(rows, count, ranges="minmax" in scales, tall=tall)


def solvable(rows: Rows, count: int, encoder: Encoder) -> tuple[Rows, bool]:
    """The rows and True if they are tall enough for moments; or else all of them in one batch."""
    width = encoder.ordinary_width
    if count > width and width <= MOMENT_LIMIT:
        return rows, True
    if count * width > MOST_WIDE_ENTRIES:
        raise ValueError(
            f"The table has {width:,} encoded columns and is too large for memory. In batches, "
            f"the limit is {MOMENT_LIMIT:,}; leave some columns out with --drop."
        )
    batch = gathered(rows)
    return replace(batch, X=batch.X.tocsr()) if isinstance(batch.X, LevelMatrix) else batch, False


def clipped(schema: Schema, training: pl.DataFrame) -> Schema:
    """The schema with each number held to its quantiles among these rows."""
    features = list(schema.features)
    for place, feature in enumerate(features):
        if isinstance(feature, Number) and len(
            values := training.get_column(feature.name).drop_nulls()
        ):
            low, high = np.quantile(values.to_numpy(), CLIP_LEVELS).tolist()
            if low < high:  # or a rare flag would be wiped out
                features[place] = structs.replace(feature, clip=(low, high))
    return structs.replace(schema, features=features)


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
