"""A typed table as the dataset that the solvers work from."""

from collections.abc import Collection
from dataclasses import replace

from shrinkage import costs
from shrinkage.data.dataset import Dataset
from shrinkage.data.levels import LevelMatrix
from shrinkage.data.rows import Rows, gathered
from shrinkage.tables.encoding import Encoder, FoldOf
from shrinkage.tables.table import Table

HELD_ENTRIES = 2**25  # a table in memory is encoded once if it has no more entries than this
MOST_WIDE_ENTRIES = 2**30  # of a table that is too wide for moments, and so is held whole


def dataset_of(
    table: Table, encoder: Encoder, fold_of: FoldOf, folds: int, scales: Collection[str | None] = ()
) -> Dataset:
    """The table's rows in so many folds, with what these scalings need to know of them."""
    rows = encoder.rows(table.batches("Fitting"), fold_of)
    # A large category's levels stay coded, and are held only for a family that rereads the rows.
    rereads = not encoder.schema.target.is_squared
    is_small = table.in_memory and table.rows * encoder.ordinary_width <= HELD_ENTRIES
    # Robust scaling looks at all the rows of one batch but at a sample of several, so it is given
    # batches wherever the table lies.
    if is_small and (rereads or not encoder.layout) and "robust" not in scales:
        rows = gathered(rows)
    return encoded_dataset(rows, table.rows, encoder, folds, scales)


def encoded_dataset(
    rows: Rows, count: int, encoder: Encoder, folds: int, scales: Collection[str | None]
) -> Dataset:
    """The same, from `count` rows that the encoder gives."""
    tall, target = costs.is_tall(count, encoder.ordinary_width), encoder.schema.target
    if encoder.layout and not target.is_squared:  # then only one large category can be eliminated
        beside = encoder.width - encoder.layout.largest
        tall = tall and target.loss.outputs == 1 and beside <= costs.MOST_BESIDE_LEVELS
    if not tall:
        if count * encoder.ordinary_width > MOST_WIDE_ENTRIES:
            raise ValueError(
                f"The table has {encoder.ordinary_width:,} encoded columns and is too large for "
                f"memory. In batches, the limit is {costs.DENSE_LIMIT:,}; use drop=."
            )
        batch = gathered(rows)
        rows = replace(batch, X=batch.X.tocsr()) if isinstance(batch.X, LevelMatrix) else batch
    return Dataset(rows, folds, ranges="minmax" in scales, tall=tall)
