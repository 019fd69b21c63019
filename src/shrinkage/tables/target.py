"""The column that is predicted: its family, and the scale on which it is fitted."""

from typing import Annotated, Literal

import msgspec
import numpy as np
import polars as pl

from shrinkage.data.storage import Array
from shrinkage.families import USUAL_POWER, Family, FamilyName, LogLink, family_named
from shrinkage.tables.parts import ROW
from shrinkage.tables.record import Record

LARGEST_LOG = 300  # keeps a wild extrapolation, and its square, finite


class Target(Record, frozen=True, kw_only=True):
    name: str
    family: FamilyName = "gaussian"
    power: Annotated[float, msgspec.Meta(ge=1, le=2)] = USUAL_POWER  # Tweedie's
    classes: list[str] = []  # the values are then places among these
    exposure: str | None = None  # the column whose logarithm is the offset
    unit: str | None = None  # if the values stand inside text, the unit that follows them
    transform: Literal["log"] | None = None
    root_weighted: bool = False  # see `training_weights`
    never_negative: bool = False  # in training
    floor: float | None = None  # of the predictions and their bounds
    ceiling: float | None = None  # of the predictions, for an exposure of 1

    def __post_init__(self) -> None:
        allowed = {"binomial": (0, 2), "multinomial": range(1, len(self.classes) + 1)}
        if len(self.classes) not in allowed.get(self.family, (0,)):
            raise ValueError("the classes do not suit the family")

    @property
    def loss(self) -> Family:
        return family_named(self.family, self.power, len(self.classes))

    @property
    def is_squared(self) -> bool:
        return self.family == "gaussian"

    @property
    def has_log_link(self) -> bool:
        return isinstance(self.loss, LogLink)

    @property
    def is_multiplicative(self) -> bool:
        """Whether each effect multiplies the prediction, or its odds."""
        return bool(self.transform) or not self.is_squared

    @property
    def measure(self) -> Literal["rmse", "log_loss", "deviance"]:
        """What its models are compared by."""
        return "rmse" if self.is_squared else "log_loss" if self.classes else "deviance"

    @property
    def measure_in_words(self) -> str:
        return {"rmse": "RMSE", "log_loss": "log loss", "deviance": "deviance"}[self.measure]

    def measured(self, mean_deviance: Array) -> Array:
        """That measure."""
        if self.is_squared:
            return np.sqrt(mean_deviance)
        return mean_deviance / 2 if self.classes else mean_deviance

    @property
    def label(self) -> str:
        """What is modelled."""
        if self.exposure:
            return f"{self.name} per {self.exposure}"
        return f"{self.transform}({self.name})" if self.transform else self.name

    def offsets(self, frame: pl.DataFrame) -> Array | None:
        """The logarithm of each row's exposure, as a column."""
        if self.exposure is None:
            return None
        exposures = frame.get_column(self.exposure).to_numpy()
        if len(wrong := np.flatnonzero(~(exposures >= 0))):
            raise ValueError(
                f"The exposure {self.exposure!r} is empty or negative in row "
                f"{frame.get_column(ROW)[wrong.item(0)]}."
            )
        positive = np.maximum(exposures, np.exp(-LARGEST_LOG))
        return np.log(positive)[:, None]

    def values(self, frame: pl.DataFrame) -> Array:
        """In the target's own units."""
        return frame.get_column(self.name).to_numpy()

    def rates(self, frame: pl.DataFrame) -> Array:
        """The values for an exposure of 1."""
        offsets = self.offsets(frame)
        return self.values(frame) / (1 if offsets is None else np.exp(offsets[:, 0]))

    def noise(self, predictions: Array) -> Array | float:
        """What the family takes the spread around a prediction to be in proportion to."""
        if not isinstance(family := self.loss, LogLink):
            return 1.0
        return np.maximum(predictions, np.exp(-LARGEST_LOG)) ** (family.power / 2)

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
        eta = np.minimum(eta, LARGEST_LOG) if self.has_log_link else eta
        return self.untransformed(self.loss.mean(eta))

    def held(self, predictions: Array) -> Array:
        return np.clip(predictions, self.floor, self.ceiling)

    def scores(self, eta: Array, offsets: Array | None) -> Array:
        """What the deviance is taken of: η with its rate held in; for squared loss, a prediction.

        `eta` includes the `offsets`, which are a column.
        """
        if self.is_squared:
            return self.predicted(eta)
        if not self.has_log_link:
            return eta
        shift = 0.0 if offsets is None else offsets.T
        highest = np.log(self.ceiling) if self.ceiling else LARGEST_LOG
        return np.clip(eta, shift - LARGEST_LOG, shift + highest)
