"""Prediction intervals, from the ranks of held-out residuals."""

from collections.abc import Sequence

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.tables.names import counted
from shrinkage.tables.target import Target

KEPT_RESIDUALS = 1999


def kept_residuals(pairs: Array, target: Target) -> list[float]:
    """From (actual, predicted): sorted residuals on the scale that is fitted, thinned evenly."""
    actual, predicted = target.transformed(pairs.T)
    residuals = np.sort(actual - predicted)
    count = min(len(residuals), KEPT_RESIDUALS)
    places = np.arange(1, count + 1) * (len(residuals) + 1) / (count + 1) - 1
    return residuals[np.rint(places).astype(int)].tolist()


def margins(residuals: Sequence[float], level: float) -> dict[str, float]:
    """The residuals that a new one falls between, with this chance, by its rank alone."""
    if not 0 < level < 1:
        raise ValueError(f"interval= is a share between 0 and 1, such as 0.9; got {level}.")
    rank = int(round((len(residuals) + 1) * (1 - level) / 2, 9))
    if not rank:
        most = int(1000 * (len(residuals) - 1) / (len(residuals) + 1)) / 1000
        raise ValueError(f"{counted(len(residuals), 'residual')} support interval={most} at most.")
    return {"lower": residuals[rank - 1], "upper": residuals[-rank]}
