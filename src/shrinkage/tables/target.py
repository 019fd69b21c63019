"""The column that is predicted: its family, and the scale on which it is fitted."""

from typing import Literal

import numpy as np
import polars as pl

from shrinkage.data.storage import Array
from shrinkage.families import FAMILIES
from shrinkage.tables.record import Record

LARGEST_LOG = 300  # keeps a wild extrapolation, and its square, finite


class Target(Record, frozen=True, kw_only=True):
    name: str
    family: Literal["gaussian"] = "gaussian"
    unit: str | None = None  # if the values stand inside text, the unit that follows them
    transform: Literal["log"] | None = None

    @property
    def label(self) -> str:
        """What the linear predictor stands for."""
        return f"{self.transform}({self.name})" if self.transform else self.name

    def values(self, frame: pl.DataFrame) -> Array:
        """In the target's own units."""
        return frame.get_column(self.name).to_numpy()

    def transformed(self, values: Array) -> Array:
        """From the target's own units to the scale that is fitted."""
        return np.log(np.maximum(values, np.exp(-LARGEST_LOG))) if self.transform else values

    def predicted(self, eta: Array) -> Array:
        """From the linear predictor to a prediction in the target's own units."""
        mean = FAMILIES[self.family].mean(eta)
        return np.exp(np.minimum(mean, LARGEST_LOG)) if self.transform else mean
