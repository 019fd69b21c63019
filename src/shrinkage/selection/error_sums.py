"""Sums over rows from which every measure of error follows. Those of batches merge."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkage.data.storage import EPS, Array


@dataclass(frozen=True)
class ErrorSums:
    """Weighted sums. Arrays have the predictions' shape, less its last axis, which is the rows."""

    rows: int  # of positive weight
    weight: float
    deviance: Array  # for squared loss, the squared errors
    absolute: Array
    y_mean: Array
    y_squares: Array  # about that mean

    @classmethod
    def of(cls, y: Array, predicted: Array, weight: Array | None) -> ErrorSums:
        """`y` broadcasts against the predictions."""
        weight = np.ones(y.shape[-1]) if weight is None else weight
        total = float(weight.sum())
        origin = y[..., :1] if total else np.zeros(1)  # so that a constant y has no spread at all
        offset = np.asarray((y - origin) @ weight / (total or 1))
        return cls(
            rows=int(np.count_nonzero(weight)),
            weight=total,
            deviance=(y - predicted) ** 2 @ weight,
            absolute=np.abs(y - predicted) @ weight,
            y_mean=origin[..., 0] + offset,
            y_squares=(y - origin - offset[..., None]) ** 2 @ weight,
        )

    @classmethod
    def merged(cls, parts: Sequence[ErrorSums]) -> ErrorSums:
        first, *others = [part for part in parts if part.weight] or parts[:1]
        parts, weight = [first, *others], first.weight + sum(part.weight for part in others)
        mean = first.y_mean + sum(p.weight * (p.y_mean - first.y_mean) for p in others) / (
            weight or 1
        )
        return cls(
            rows=sum(part.rows for part in parts),
            weight=weight,
            deviance=np.sum([part.deviance for part in parts], axis=0),
            absolute=np.sum([part.absolute for part in parts], axis=0),
            y_mean=mean,
            y_squares=np.sum(
                [p.y_squares + p.weight * (p.y_mean - mean) ** 2 for p in parts], axis=0
            ),
        )

    @property
    def mean_deviance(self) -> Array:
        """For squared loss, the mean squared error."""
        return self.deviance / self.weight

    @property
    def rmse(self) -> Array:
        return np.sqrt(self.mean_deviance)

    @property
    def mae(self) -> Array:
        return self.absolute / self.weight

    @property
    def r2(self) -> Array:
        """A constant target scores 1 if it is met, and otherwise 0. One row gives NaN."""
        missed = self.rmse > 4 * EPS * np.abs(self.y_mean)
        unexplained = np.divide(
            self.deviance, self.y_squares, out=1.0 * missed, where=self.y_squares > 0
        )
        return 1 - unexplained if self.rows > 1 else np.full_like(unexplained, np.nan)
