"""The column that is predicted: its family, and the scale on which it is fitted."""

from typing import Literal

import numpy as np
import polars as pl

from shrinkage.data.storage import Array
from shrinkage.families import family_named
from shrinkage.tables.record import Record

LARGEST_LOG = 300  # keeps a wild extrapolation, and its square, finite


class Target(Record, frozen=True, kw_only=True):
    name: str
    family: Literal["gaussian"] = "gaussian"
    unit: str | None = None  # if the values stand inside text, the unit that follows them
    transform: Literal["log"] | None = None
    root_weighted: bool = False  # see `training_weights`
    never_negative: bool = False  # in training
    floor: float | None = None  # of the predictions and their bounds
    ceiling: float | None = None  # of the predictions

    @property
    def label(self) -> str:
        """What the linear predictor stands for."""
        return f"{self.transform}({self.name})" if self.transform else self.name

    def values(self, frame: pl.DataFrame) -> Array:
        """In the target's own units."""
        return frame.get_column(self.name).to_numpy()

    def training_weights(self, values: Array, weights: Array | None) -> Array | None:
        """The rows' weights in a fit.

        A fit to log y aims at the geometric mean, which is too low by exp(σ² / 2). Weighting rows
        by √y raises its aim by just that, wherever σ is large or small. It also attends more to
        the large values, as an error in the target's own units does.
        """
        if not self.root_weighted:
            return weights
        return np.sqrt(values) * (1 if weights is None else weights)

    def transformed(self, values: Array) -> Array:
        """From the target's own units to the scale that is fitted."""
        return np.log(np.maximum(values, np.exp(-LARGEST_LOG))) if self.transform else values

    def untransformed(self, values: Array) -> Array:
        return np.exp(np.minimum(values, LARGEST_LOG)) if self.transform else values

    def predicted(self, eta: Array) -> Array:
        """From the linear predictor to a prediction in the target's own units."""
        return self.held(self.unheld(eta))

    def unheld(self, eta: Array) -> Array:
        """The same, without the floor and the ceiling."""
        return self.untransformed(family_named(self.family).mean(eta))

    def held(self, predictions: Array) -> Array:
        return np.clip(predictions, self.floor, self.ceiling)
