"""Checks on the caller's X, y and weights. NaN in X shows up later, in the sums of squares."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.data.rows import Batch, Rows
from shrinkage.data.storage import Array, Matrix, is_sparse, namespace, on_device, to_host


@dataclass
class Inputs:
    rows: Rows
    count: int
    features: int
    names: Array | None
    y_shape: tuple[int, ...]  # of one row of y
    weight: Any  # one per row, perhaps still to be computed; or None


def is_dask(X: Any) -> bool:
    return hasattr(X, "__dask_graph__")


def checked_inputs(X: Any, y: Any, sample_weight: Any) -> Inputs:
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    if is_dask(X):
        from shrinkage.estimators.dask_inputs import dask_inputs

        return dask_inputs(X, y, sample_weight)
    names, X, y = column_names(X), checked_matrix(X), numbers(y, "y")
    batch = checked_batch(X, y, sample_weight)
    return Inputs(batch, len(y), X.shape[1], names, y.shape[1:], batch.weight)


def checked_batch(X: Matrix, y: Array, weight: Any, start: int = 0) -> Batch:
    count = X.shape[0]
    if y.ndim not in (1, 2) or 0 in y.shape[1:]:
        raise ValueError(f"y must have one or two dimensions; got shape {y.shape}.")
    if len(y) != count:
        raise ValueError(f"X has {count} rows but y has {len(y)}: inconsistent numbers of samples.")
    y = y.astype(float, copy=False)
    return Batch(X, y[:, None] if y.ndim == 1 else y, checked_weights(weight, count), start=start)


def column_names(X: Any) -> Array | None:
    names = getattr(X, "column_names", None) or getattr(X, "columns", None)
    if names is None or not all(isinstance(name, str) for name in list(names)):
        return None
    return np.array(list(names), dtype=object)


def numbers(values: Any, name: str) -> Array:
    """A real NumPy array, without a copy where the caller's is one."""
    if is_sparse(values) or on_device(values):
        values = to_host(values)
    if isinstance(values, np.ma.MaskedArray) and values.mask.any():
        raise ValueError(f"{name} has masked values; remove or fill in those values.")
    kinds = set(values.dtypes) if hasattr(values, "columns") and hasattr(values, "dtypes") else ()
    if any(str(kind).lower().startswith(("date", "time", "duration")) for kind in kinds):
        raise ValueError(f"{name} has dates or times. Make them numbers, or use shrinkage.fit.")
    try:
        array = np.asarray(values)
        if array.dtype.kind == "O" and hasattr(values, "iloc"):  # mixed or nullable pandas columns
            array = values.to_numpy(dtype=float, na_value=np.nan)
        elif array.dtype.kind in "OUS":
            array = array.astype(float)
    except ValueError as error:
        raise ValueError(
            f"{name} must be a rectangle of numbers ({error}). For text columns, use shrinkage.fit."
        ) from None
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, in {name}.")
    if array.dtype.kind not in "fiub":
        raise ValueError(f"{name} must hold numbers, not values of type {array.dtype}.")
    return array


def checked_matrix(X: Any) -> Matrix:
    if is_sparse(X) or on_device(X):
        if namespace(X).isdtype(X.dtype, "complex floating"):
            raise ValueError("Complex data not supported, in X.")
        if is_sparse(X) and X.ndim == 2 and X.format not in ("csr", "csc"):
            X = X.tocsr()
        elif is_sparse(X) and X.ndim == 2 and not X.has_canonical_format:
            X = X.copy()  # SciPy would sort the caller's entries in place
            X.sum_duplicates()
        elif hasattr(X, "detach"):
            X = X.detach()
    else:
        X = numbers(X, "X")
    if X.ndim != 2:
        raise ValueError(
            f"Expected a 2D array for X, got shape {tuple(X.shape)}. Reshape your data with "
            "X.reshape(-1, 1) for one feature or X.reshape(1, -1) for one row."
        )
    for size, what in zip(X.shape, ("sample", "feature"), strict=True):
        if not size:
            raise ValueError(
                f"X has 0 {what}(s) (shape={tuple(X.shape)}) while a minimum of 1 is required."
            )
    return X


def checked_weights(weight: Any, count: int) -> Array | None:
    if weight is None:
        return None
    weight = numbers(weight, "sample_weight").astype(float, copy=False)
    if weight.ndim == 0:
        weight = np.full(count, weight)
    if weight.shape != (count,):
        raise ValueError(f"sample_weight has shape {weight.shape}, but X has {count} rows.")
    if not np.isfinite(weight).all():
        raise ValueError("sample_weight contains NaN or infinity.")
    if (weight < 0).any():
        raise ValueError(f"sample_weight must not be negative; row {weight.argmin()} is.")
    return weight


def require_same_columns(estimator: Any, names: Array | None, features: int) -> None:
    """The columns must be those that the estimator was fitted on, in the same order."""
    known = getattr(estimator, "feature_names_in_", None)
    if names is not None and known is not None and not np.array_equal(names, known):
        message = "The feature names should match those that were passed during fit.\n"
        unseen, missing = sorted(set(names) - set(known)), sorted(set(known) - set(names))
        for heading, found in (
            ("Feature names unseen at fit time:\n", unseen),
            ("Feature names seen at fit time, yet now missing:\n", missing),
        ):
            message += heading + "".join(f"- {name}\n" for name in found[:5]) if found else ""
        if not unseen and not missing:
            message += "Feature names must be in the same order as they were in fit.\n"
        raise ValueError(message)
    if features != estimator.n_features_in_:
        raise ValueError(
            f"X has {features} features, but {type(estimator).__name__} is expecting "
            f"{estimator.n_features_in_} features as input."
        )


def remember_columns(estimator: Any, names: Array | None, features: int) -> None:
    estimator.n_features_in_ = features
    if names is None:
        vars(estimator).pop("feature_names_in_", None)
    else:
        estimator.feature_names_in_ = names
