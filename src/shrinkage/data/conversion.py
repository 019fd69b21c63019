"""The caller's values as arrays of real numbers. Every public call converts through here."""

from typing import Any

import numpy as np

from shrinkage.data.cluster import computed_together, is_dask
from shrinkage.data.storage import Array, Matrix, is_sparse, namespace, on_device, to_host


def numbers(values: Any, name: str) -> Array:
    """A real NumPy array, without a copy where the caller's is one."""
    if is_dask(values):
        (values,) = computed_together(values)
    if is_sparse(values) or on_device(values):
        values = to_host(values)
    if _has_masked_entries(values):
        raise ValueError(f"{name} has masked values; remove or fill in those values.")
    kinds = set(values.dtypes) if hasattr(values, "columns") and hasattr(values, "dtypes") else ()
    if any(str(kind).lower().startswith(("date", "time", "duration", "period")) for kind in kinds):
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


def _has_masked_entries(values: Any) -> bool:
    """NumPy drops the masks of a list's rows as it stacks them."""
    rows = values if isinstance(values, list | tuple) else [values]
    return any(hasattr(row, "recordmask") and row.mask.any() for row in rows)


def matrix(X: Any) -> Matrix:
    """X as a NumPy array, a compressed sparse matrix, or an array on a device that has float64."""
    if getattr(X, "layout", None) is not None and "sparse" in str(X.layout):
        raise ValueError("X is a sparse tensor. Pass a dense one, or a SciPy sparse matrix.")
    if not is_sparse(X) and not (on_device(X) and _device_has_float64(X)):
        return numbers(X, "X")
    if namespace(X).isdtype(X.dtype, "complex floating"):
        raise ValueError("Complex data not supported, in X.")
    if not is_sparse(X):
        return X.detach() if hasattr(X, "detach") else X
    if X.ndim == 2 and X.format not in ("csr", "csc"):
        return X.tocsr()
    if X.ndim == 2 and not X.has_canonical_format:
        X = X.copy()  # SciPy would sort the caller's entries in place
        X.sum_duplicates()
    return X


def _device_has_float64(X: Matrix) -> bool:
    """Apple's GPUs have none, so their arrays are fitted on the host."""
    xp = namespace(X)
    try:
        return bool(xp.zeros(1, dtype=xp.float64, device=X.device).dtype == xp.float64)
    except TypeError, ValueError, RuntimeError:
        return False
