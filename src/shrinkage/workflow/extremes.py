"""Extreme values: holding numbers to their usual range, and telling outlying rows.

Both learn their limits from the rows that train, so each outer split has its own.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from msgspec.structs import replace

from shrinkage.data.storage import Array
from shrinkage.tables.schema import Schema

CLIP_LEVELS = (0.005, 0.995)
FENCE_LEVELS = (0.05, 0.95)


def clipped(schema: Schema, training: pl.DataFrame) -> Schema:
    """The schema with each number held to its quantiles among these rows."""
    changed = {}
    for number in schema.numbers:
        values = training.get_column(number.name).drop_nulls().to_numpy()
        low, high = np.quantile(values, CLIP_LEVELS).tolist() if len(values) else (0, 0)
        if low < high:  # or a rare flag would be wiped out
            changed[number.name] = number.clipped(low, high)
    return replace(schema, columns=[changed.get(each.name, each) for each in schema.columns])


@dataclass(frozen=True)
class Fences:
    """A value is extreme if it lies beyond its column's middle 90% by more than that range."""

    limits: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, schema: Schema, training: pl.DataFrame) -> "Fences":
        limits: dict[str, tuple[float, float]] = {}
        for name in [schema.target.name, *(number.name for number in schema.numbers)]:
            values = training.get_column(name).drop_nulls().to_numpy()
            if len(values) and np.ptp(np.quantile(values, (0.25, 0.75))):  # not mostly constant
                low, high = np.quantile(values, FENCE_LEVELS)
                limits[name] = low - (high - low), high + (high - low)
        return cls(limits)

    def outside(self, frame: pl.DataFrame) -> Array:
        found = np.zeros(frame.height, bool)
        for name, (low, high) in self.limits.items():
            values = frame.get_column(name).to_numpy()
            found |= (values < low) | (values > high)
        return found
