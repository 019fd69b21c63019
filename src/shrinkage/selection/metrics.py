"""Measures of prediction error. With several targets, each is the mean over the targets."""

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.data.storage import Array, off_device


def _columns(y_true: ArrayLike, y_pred: ArrayLike) -> tuple[Array, Array]:
    true, predicted = (np.asarray(off_device(y), float) for y in (y_true, y_pred))
    if not true.size or not true.ndim or true.size != predicted.size or len(true) != len(predicted):
        raise ValueError(f"y_true has shape {true.shape} and y_pred has shape {predicted.shape}.")
    if not (np.isfinite(true).all() and np.isfinite(predicted).all()):
        raise ValueError("y_true or y_pred contains NaN or infinity.")
    return true.reshape(len(true), -1), predicted.reshape(len(true), -1)


def _average(values: Array, weight: ArrayLike | None) -> Array:
    if weight is None:
        return values.mean(0)
    weight = np.asarray(off_device(weight), float)
    if weight.shape != values.shape[:1] or not (weight.min() >= 0 and 0 < weight.sum() < np.inf):
        raise ValueError("sample_weight needs a finite value per row: none negative, not all zero.")
    return np.average(values, 0, weight)


def mse(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Mean squared error."""
    true, predicted = _columns(y_true, y_pred)
    return float(_average((true - predicted) ** 2, sample_weight).mean())


def rmse(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Root mean squared error."""
    true, predicted = _columns(y_true, y_pred)
    return float(np.sqrt(_average((true - predicted) ** 2, sample_weight)).mean())


def mae(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Mean absolute error."""
    true, predicted = _columns(y_true, y_pred)
    return float(_average(np.abs(true - predicted), sample_weight).mean())


def r2(y_true: ArrayLike, y_pred: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """The share of variance explained. A constant target scores 1 if it is met, and otherwise 0."""
    true, predicted = _columns(y_true, y_pred)
    error = _average((true - predicted) ** 2, sample_weight)
    true = true - true[0]
    variance = _average((true - _average(true, sample_weight)) ** 2, sample_weight)
    return float(np.mean(1 - np.divide(error, variance, out=np.sign(error), where=variance > 0)))
