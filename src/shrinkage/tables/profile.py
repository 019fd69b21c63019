"""The second pass over a table: ranges, levels and a seeded sample, the same for any batching."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from shrinkage.data.rows import SAMPLE_ROWS, in_sample
from shrinkage.data.storage import Array
from shrinkage.tables.parts import ROW
from shrinkage.tables.reading import NUMBER, Place, TypedBatch
from shrinkage.tables.table import Table

MOST_LEVELS = 100_000
SAMPLE_CELLS = 4_000_000
SAMPLE_LEAST = 2000  # rows, however many columns there are


@dataclass(frozen=True)
class Spread:
    """Of a column of numbers or dates."""

    filled: int
    low: float
    high: float
    total: float
    high_at: Place  # where the greatest value first stands


@dataclass(frozen=True)
class Profile:
    rows: int
    spreads: dict[str, Spread]
    levels: dict[str, pl.DataFrame | None]  # `level` and `count`; None past the limit
    sample: pl.DataFrame
    hashes: Array  # of the rows whose hash is small, so that copies of a row are kept together
    last: tuple[Place, pl.DataFrame] | None  # the last row and its place

    @property
    def sampled(self) -> TypedBatch:
        """The sample as a batch."""
        return TypedBatch(self.sample, "the sample", 0, self.sample)


def _sample_share(rows: int, columns: int) -> float:
    return min(SAMPLE_ROWS, max(SAMPLE_LEAST, SAMPLE_CELLS // columns)) / rows


def own_columns(frame: pl.DataFrame) -> list[pl.Series]:
    """The table's columns, without those that were added to keep track of rows and clocks."""
    return [series for series in frame.iter_columns() if not series.name.startswith("\0")]


def row_hashes(batch: TypedBatch, seed: int = 0) -> Array:
    return batch.frame.drop(ROW).hash_rows(seed).to_numpy()


def profiled(table: Table) -> Profile:
    describe = partial(_profile_of, _sample_share(table.rows, len(table.reading.formats)))
    return table.batches("Profiling").reduce(describe, _merged_profiles)


def _profile_of(share: float, batch: TypedBatch) -> Profile:
    frame, spreads, levels = batch.frame, {}, {}
    rows = frame.get_column(ROW)
    for series in own_columns(frame):
        if series.dtype == pl.String:
            levels[series.name] = _capped(series.alias("level").value_counts())
        elif (top := series.arg_max()) is not None:
            place, low = (batch.source, rows[top]), series.min()
            spreads[series.name] = Spread(series.count(), low, series[top], series.sum(), place)  # type: ignore[arg-type]
    numbers = pl.Series(NUMBER, batch.numbers)
    sample = pl.DataFrame([*frame, numbers]).filter(in_sample(batch.start, len(batch), share))
    hashes = row_hashes(batch)
    last = ((batch.source, rows[-1]), frame[[-1]]) if len(batch) else None
    return Profile(len(batch), spreads, levels, sample, hashes[hashes / 2.0**64 <= share], last)


def _capped(counts: pl.DataFrame) -> pl.DataFrame | None:
    return counts.cast({"count": pl.Int64}) if counts.height <= MOST_LEVELS else None


def _merged_profiles(parts: Sequence[Profile]) -> Profile:
    spreads, levels = {}, {}
    for name in dict.fromkeys(name for part in parts for name in part.spreads):
        found = [part.spreads[name] for part in parts if name in part.spreads]
        top = max(found, key=lambda spread: spread.high)
        filled, total = sum(s.filled for s in found), sum(s.total for s in found)
        spreads[name] = Spread(filled, min(s.low for s in found), top.high, total, top.high_at)
    for name in parts[0].levels:
        counts = [known for part in parts if (known := part.levels[name]) is not None]
        whole = len(counts) == len(parts)
        levels[name] = _capped(pl.concat(counts).group_by("level").sum()) if whole else None
    return Profile(
        sum(part.rows for part in parts),
        spreads,
        levels,
        pl.concat([part.sample for part in parts], rechunk=True),
        np.concatenate([part.hashes for part in parts]),
        next((part.last for part in reversed(parts) if part.last), None),
    )
