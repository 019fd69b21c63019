"""The few operations that differ between NumPy arrays, sparse matrices and device arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
lazy from array_api_compat import array_namespace

type Array = NDArray[Any]
type Matrix = Any  # a NumPy array, a SciPy sparse matrix or an array-API array
type Index = Array | slice

ALL = slice(None)
STRIP = 128  # rows of a large matrix that are changed at a time, so that no second one is needed
EPS = float(np.finfo(float).eps)


def is_sparse(X: Matrix) -> bool:
    return hasattr(X, "tocsr")


def is_coded(X: Matrix) -> bool:
    """Whether X is a `LevelMatrix`, which counts as sparse but is not SciPy's."""
    return hasattr(X, "stacked")


def on_device(X: Matrix) -> bool:
    """Whether X belongs to another array library, such as CuPy or PyTorch."""
    return not isinstance(X, np.ndarray) and hasattr(X, "__dlpack__") and hasattr(X, "device")


def namespace(X: Matrix) -> Any:
    if not on_device(X):
        return np
    return array_namespace(X)


def to_host(values: Matrix) -> Array:
    if isinstance(values, np.ndarray):
        return values
    if is_sparse(values):
        return values.toarray()
    if hasattr(values, "detach"):  # PyTorch will not export a tensor that tracks gradients
        values = values.detach().cpu().to_dense()
        values = values.double() if values.is_floating_point() else values  # NumPy lacks bfloat16
    return np.require(np.from_dlpack(values, device="cpu"), requirements="W")


def off_device(values: Any) -> Any:
    """A device array's copy on the host. Anything else, such as a list, stays as it is."""
    return to_host(values) if on_device(values) else values


def beside(X: Matrix, values: Array) -> Matrix:
    """Host values on the device that holds X."""
    return namespace(X).asarray(values, device=X.device) if on_device(X) else values


def take(X: Matrix, index: Index, axis: int = 0) -> Matrix:
    if isinstance(index, slice) or is_sparse(X):
        return X[:, index] if axis else X[index, :]
    if isinstance(X, np.ndarray) and not X.flags.c_contiguous:
        return X[:, index] if axis else X[index]  # np.take would first copy all of X
    return namespace(X).take(X, beside(X, index), axis=axis)


def is_float64(X: Matrix) -> bool:
    return bool(X.dtype == namespace(X).float64)


def shifted(X: Matrix, shift: Array | None = None) -> Matrix:
    """X - shift in float64; X itself when that changes nothing."""
    if is_sparse(X):
        X = (X if hasattr(X, "astype") else X.tocsr()).astype(float, copy=False)
        if shift is None:
            return X
        # Only columns that are stored almost in full are ever shifted, so few entries are added.
        moved, n = shift.nonzero()[0], X.shape[0]
        entries = np.tile(shift[moved], n), (np.arange(n).repeat(len(moved)), np.tile(moved, n))
        return X - type(X)(entries, shape=X.shape)
    if isinstance(X, np.ndarray):
        return X.astype(float, copy=False) if shift is None else np.subtract(X, shift, dtype=float)
    xp = namespace(X)
    X = xp.astype(X, xp.float64, copy=False)
    return X if shift is None else X - beside(X, shift)


def scaled(X: Matrix, factors: Array, axis: int = 0) -> Matrix:
    """A new float64 matrix: X with its rows (axis 0) or columns multiplied by the factors."""
    shaped = factors[None, :] if axis else factors[:, None]
    if not is_sparse(X):
        return X * beside(X, shaped)
    compressed = axis == (X.format == "csc")
    each = factors.repeat(np.diff(X.indptr)) if compressed else factors[X.indices]
    return with_entries(X, X.data * each)


def with_entries(X: Matrix, entries: Array) -> Matrix:
    """A compressed sparse matrix that has these values in the places where X has its own."""
    return type(X)((entries, X.indices, X.indptr), shape=X.shape)


def product(left: Array, X: Matrix) -> Array:
    """left @ X, computed where X lives and returned to the host."""
    if isinstance(X, np.ndarray):
        return left @ X
    return to_host(beside(X, left) @ X)


def extremes(X: Matrix) -> Array:
    """The minimum and the maximum of each column, as two rows."""
    if is_sparse(X):
        return np.stack([to_host(X.min(0)).ravel(), to_host(X.max(0)).ravel()]).astype(float)
    xp = namespace(X)
    return np.stack([to_host(xp.min(X, axis=0)), to_host(xp.max(X, axis=0))]).astype(float)


def blocks_of(length: int, step: int) -> list[slice]:
    """Consecutive slices of `step` places, which cover `length`."""
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def widened(coefs: Array, index: Index, width: int) -> Array:
    """Coefficients whose last axis covers `index`, with zeros for the other columns."""
    if index is ALL:
        return coefs
    whole = np.zeros((*coefs.shape[:-1], width))
    whole[..., index] = coefs
    return whole
