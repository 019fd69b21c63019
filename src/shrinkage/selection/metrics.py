"""Measures of prediction error. With several targets, each is the mean over the targets."""

import warnings

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.data.cluster import computed_together
from shrinkage.data.conversion import numbers
from shrinkage.data.storage import Array


def _checked(
    y_true: ArrayLike, y_pred: ArrayLike, weight: ArrayLike | None
) -> tuple[Array, Array, Array | None]:
    """True and predicted values with a column for each target, and the weights."""
    y_true, y_pred, weight = computed_together(y_true, y_pred, weight)
    true = numbers(y_true, "y_true").astype(float, copy=False)
    predicted = numbers(y_pred, "y_pred").astype(float, copy=False)
    if not true.size or not true.ndim or true.size != predicted.size or len(true) != len(predicted):
        raise ValueError(f"y_true has shape {true.shape} and y_pred has shape {predicted.shape}.")
    if not (np.isfinite(true).all() and np.isfinite(predicted).all()):
        raise ValueError("y_true or y_pred contains NaN or infinity.")
    true, predicted = true.reshape(len(true), -1), predicted.reshape(len(true), -1)
    if weight is None:
        return true, predicted, None
    weight = numbers(weight, "sample_weight").astype(float, copy=False)
    if weight.shape != (len(true),) or not (weight.min() >= 0 and 0 < weight.sum() < np.inf):
        raise ValueError("sample_weight needs a finite value per row: none negative, not all zero.")
    return true, predicted, weight


def mse(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Mean squared error."""
    true, predicted, weight = _checked(y_true, y_pred, sample_weight)
    return float(np.average((true - predicted) ** 2, 0, weight).mean())


def rmse(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Root mean squared error."""
    true, predicted, weight = _checked(y_true, y_pred, sample_weight)
    return float(np.sqrt(np.average((true - predicted) ** 2, 0, weight)).mean())


def mae(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Mean absolute error."""
    true, predicted, weight = _checked(y_true, y_pred, sample_weight)
    return float(np.average(np.abs(true - predicted), 0, weight).mean())


def r2(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The share of variance explained. A constant target scores 1 if it is met, and otherwise 0.

    One row has no variance to explain, and gives NaN with a warning.
    """
    true, predicted, weight = _checked(y_true, y_pred, sample_weight)
    if len(true) < 2:
        warnings.warn("R² is undefined for fewer than two rows.", UserWarning, stacklevel=2)
        return np.nan
    error = np.average((true - predicted) ** 2, 0, weight)
    true = true - true[0]
    variance = np.average((true - np.average(true, 0, weight)) ** 2, 0, weight)
    return float(np.mean(1 - np.divide(error, variance, out=np.sign(error), where=variance > 0)))
