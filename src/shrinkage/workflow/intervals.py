"""Prediction intervals, from the ranks of held-out residuals.

Residuals are often wider, or off centre, where the prediction is large. So the held-out rows are
cut into bands by their prediction, and each residual is measured from its band's centre, in its
band's widths. All on the scale that is fitted, and in units of the family's own noise.
"""

from collections.abc import Sequence

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.tables.names import counted
from shrinkage.tables.record import Record
from shrinkage.tables.target import Target

KEPT_RESIDUALS = 1999
# There are √(rows / 40) bands, so that more rows make each band both narrower and surer.
BAND_ROWS, MOST_BANDS = 40, 12
TAIL = 0.15  # of a band's rows, on each side, give its width
NARROWEST = 1e-3  # of the mean width, for a band in which all predictions were exact


class Bands(Record, frozen=True, kw_only=True):
    """At some rising predictions: the median residual, and how far each tail lies from it."""

    predictions: list[float]
    centres: list[float]
    below: list[float]
    above: list[float]

    def __post_init__(self) -> None:
        lengths = {len(each) for each in (self.predictions, self.centres, self.below, self.above)}
        if len(lengths) > 1 or not self.predictions or self.predictions != sorted(self.predictions):
            raise ValueError("the bands differ in length, or are out of order")

    def centre(self, predicted: Array) -> Array:
        return np.interp(predicted, self.predictions, self.centres)

    def width(self, predicted: Array, is_above: Array | bool) -> Array:
        above, below = (np.interp(predicted, self.predictions, w) for w in (self.above, self.below))
        return np.where(is_above, above, below)


def calibrated(pairs: Array, target: Target) -> tuple[list[float], Bands | None]:
    """From held-out (actual, predicted): sorted residuals, thinned evenly, and their bands."""
    at_floor = pairs[:, 1] == target.floor
    if target.transform:  # a test file may have a target of 0, and a plain split may predict one
        pairs = np.maximum(pairs, pairs[pairs > 0].min(initial=np.inf))
    actual, predicted = target.transformed(pairs.T)
    residuals = (actual - predicted) / target.noise(predicted)
    if bands := _bands(predicted, residuals):
        residuals = residuals - bands.centre(predicted)
        residuals /= bands.width(predicted, residuals > 0)
        # Predictions that the floor has caught are mostly exact, and unlike any others.
        residuals = residuals[~at_floor] if np.count_nonzero(~at_floor) > BAND_ROWS else residuals
    count = min(len(residuals), KEPT_RESIDUALS)
    places = np.arange(1, count + 1) * (len(residuals) + 1) / (count + 1) - 1
    return np.sort(residuals)[np.rint(places).astype(int)].tolist(), bands


def _bands(predicted: Array, residuals: Array) -> Bands | None:
    """None if there are too few rows for two bands, or nothing to measure."""
    count = min(round(np.sqrt(len(predicted) / BAND_ROWS)), MOST_BANDS)
    least = NARROWEST * np.abs(residuals - np.median(residuals)).mean()
    if count < 2 or not 0 < least < np.inf:
        return None
    edges = np.quantile(predicted, np.arange(1, count) / count, method="lower")
    band = np.searchsorted(edges, predicted)  # equal predictions share a band
    members = [band == each for each in np.unique(band)]
    middles = np.array([np.median(predicted[rows]) for rows in members])
    centres = np.array([np.median(residuals[rows]) for rows in members])
    apart = residuals - np.interp(predicted, middles, centres)
    below, above = (
        np.array([max(_tail_mean(side * apart[rows]), least) for rows in members])
        for side in (-1, 1)
    )
    ends = np.array([predicted.min(), predicted.max()])
    return Bands(
        predictions=[ends.item(0), *middles.tolist(), ends.item(1)],
        centres=centres[[0, *range(len(centres)), -1]].tolist(),
        below=_carried_outward(middles, below, ends),
        above=_carried_outward(middles, above, ends),
    )


def _tail_mean(values: Array) -> float:
    """Steadier than a quantile, and near those that intervals need, whatever the shape."""
    return float(np.sort(values)[-1 - int(TAIL * len(values)) :].mean())


def _carried_outward(middles: Array, widths: Array, ends: Array) -> list[float]:
    """The widths, and one at each end. A width that grows towards an end goes on growing."""
    half = len(middles) // 2
    outermost = []
    for last, end in zip((0, -1), ends, strict=True):
        run = middles[last] - middles[half]
        growth = (widths[last] - widths[half]) * (end - middles[last]) / run if run else 0
        outermost.append(float(widths[last] + max(growth, 0)))
    return [outermost[0], *widths.tolist(), outermost[1]]


def margins(residuals: Sequence[float], level: float) -> dict[str, float]:
    """The residuals that a new one falls between, with this chance, by its rank alone."""
    if not 0 < level < 1:
        raise ValueError(f"interval= is a share between 0 and 1, such as 0.9; got {level}.")
    rank = int(round((len(residuals) + 1) * (1 - level) / 2, 9))
    if not rank:
        most = int(1000 * (len(residuals) - 1) / (len(residuals) + 1)) / 1000
        raise ValueError(f"{counted(len(residuals), 'residual')} support interval={most} at most.")
    return {"lower": residuals[rank - 1], "upper": residuals[-rank]}


def bounds(
    predictions: Array, margins: dict[str, float], bands: Bands | None, target: Target
) -> list[Array]:
    """The lower and the upper end of each prediction's interval, in the target's own units."""
    predicted, shifts = target.transformed(predictions), list[Array | float](margins.values())
    if bands:
        centre = bands.centre(predicted)
        lower, upper = (centre + m * bands.width(predicted, m > 0) for m in margins.values())
        shifts = [np.minimum(lower, 0), np.maximum(upper, 0)]  # so that it holds the prediction
    ends = (target.untransformed(predicted + shift * target.noise(predicted)) for shift in shifts)
    return [np.clip(end, target.floor, 1 if target.family == "binomial" else None) for end in ends]
