"""Measures of prediction error."""

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.data.cluster import computed_together
from shrinkage.data.conversion import numbers
from shrinkage.data.storage import Array
from shrinkage.docstrings import documented
from shrinkage.errors import warn
from shrinkage.families import Family
from shrinkage.selection.error_sums import ErrorSums


def _sums(y_true: ArrayLike, y_pred: ArrayLike, weight: ArrayLike | None) -> ErrorSums:
    y_true, y_pred, weight = computed_together(y_true, y_pred, weight)
    true = numbers(y_true, "y_true").astype(float, copy=False)
    predicted = numbers(y_pred, "y_pred").astype(float, copy=False)
    if not true.size or not true.ndim or true.size != predicted.size or len(true) != len(predicted):
        raise ValueError(f"y_true has shape {true.shape} and y_pred has shape {predicted.shape}.")
    if not (np.isfinite(true).all() and np.isfinite(predicted).all()):
        raise ValueError("y_true or y_pred contains NaN or infinity.")
    true, predicted = true.reshape(len(true), -1), predicted.reshape(len(true), -1)
    return ErrorSums.of(
        true.T, predicted.T, None if weight is None else _weights(weight, len(true))
    )


def explained_deviance(
    family: Family, y_true: ArrayLike, eta: ArrayLike, weight: ArrayLike | None
) -> float:
    """D²: the share of the deviance about the mean of y that a linear predictor explains."""
    y_true, eta, weight = computed_together(y_true, eta, weight)
    y, eta = (numbers(each, "y").astype(float).ravel() for each in (y_true, eta))
    if len(y) != len(eta) or not family.allows(y).all():
        raise ValueError(f"y must hold {family.allowed}, one for each row of X.")
    weight = np.ones(len(y)) if weight is None else _weights(weight, len(y))
    of_mean = family.link(np.average(y, weights=weight, keepdims=True))
    left, null = (family.deviance(y, each) @ weight for each in (eta, of_mean))
    return float(1 - left / null) if null else float(not left)


def _weights(values: ArrayLike, count: int) -> Array:
    weight = numbers(values, "sample_weight").astype(float, copy=False)
    if weight.shape != (count,) or not (weight.min() >= 0 and 0 < weight.sum() < np.inf):
        raise ValueError("sample_weight needs a finite value per row: none negative, not all zero.")
    return weight


@documented
def mse(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Mean squared error. With several targets, it is the mean over them.

    >>> mse([1, 5], [1, 3])
    2.0
    """
    return float(_sums(y_true, y_pred, sample_weight).mean_deviance.mean())


@documented
def rmse(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Root mean squared error. With several targets, it is the mean over them.

    >>> rmse([1, 5], [1, 3])
    1.4142135623730951
    """
    return float(_sums(y_true, y_pred, sample_weight).rmse.mean())


@documented
def mae(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Mean absolute error. With several targets, it is the mean over them.

    >>> mae([1, 5], [1, 3])
    1.0
    """
    return float(_sums(y_true, y_pred, sample_weight).mae.mean())


@documented
def r2(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The share of variance explained. With several targets, it is the mean over them.

    A constant target scores 1 if it is met, and otherwise 0. One row gives NaN, with a warning.

    >>> r2([1, 5], [1, 3])
    0.5
    """
    score = float(_sums(y_true, y_pred, sample_weight).r2.mean())
    if np.isnan(score):
        warn("R² is undefined for fewer than two rows.")
    return score
