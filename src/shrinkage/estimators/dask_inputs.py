"""Dask arrays and data frames as a row source."""

from collections.abc import Callable
from typing import Any

import dask.array as da
import numpy as np
from dask import delayed

from shrinkage.data.cluster import DaskSource
from shrinkage.data.dataset import MOMENT_LIMIT
from shrinkage.data.rows import Batch
from shrinkage.data.storage import Array
from shrinkage.estimators.inputs import Inputs, checked_batch, column_names, is_dask, numbers


def dask_inputs(X: Any, y: Any, weight: Any) -> Inputs:
    names, X = column_names(X), _sized(X)
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array for X, got shape {X.shape}.")
    if X.shape[1] > MOMENT_LIMIT:
        raise ValueError(
            f"Dask input may have {MOMENT_LIMIT} features, and X has {X.shape[1]}. "
            "Fit wide data in memory, with X.compute()."
        )
    if weight is not None and not is_dask(weight) and np.ndim(weight) == 0:
        weight = np.full(X.shape[0], weight)
    y, weight = _sized(y), None if weight is None else _sized(weight)
    sizes = X.chunks[0]
    starts = np.cumsum([0, *sizes[:-1]]).tolist()
    weights = [None] * len(sizes) if weight is None else _parts(weight, sizes, "sample_weight")
    pieces = zip(_parts(X, sizes, "X"), _parts(y, sizes, "y"), weights, starts, strict=True)
    parts = [delayed(_batch)(*piece) for piece in pieces]
    return Inputs(DaskSource(parts), X.shape[0], X.shape[1], names, y.shape[1:], weight)


def _sized(values: Any) -> Any:
    """A Dask array whose chunk sizes are known."""
    if hasattr(values, "to_dask_array"):
        return values.to_dask_array(lengths=True)
    values = da.asarray(values if is_dask(values) else np.asarray(values))
    return values.copy().compute_chunk_sizes() if np.isnan(values.shape).any() else values


def _parts(values: Any, sizes: tuple[int, ...], name: str) -> list[Any]:
    if values.shape[0] != sum(sizes):
        raise ValueError(f"X has {sum(sizes)} rows but {name} has {values.shape[0]}.")
    return list(values.rechunk((sizes, *values.shape[1:])).to_delayed().ravel())


def _batch(X: Any, y: Any, weight: Any, start: int) -> Batch:
    return checked_batch(numbers(X, "X"), numbers(y, "y"), weight, start)


def lazily(predict: Callable[[Array], Array], X: Any, outputs: tuple[int, ...]) -> Any:
    """Predictions as a Dask array, of which nothing is computed yet."""
    X = X.to_dask_array() if hasattr(X, "to_dask_array") else X
    X, meta = X.rechunk({1: -1}), np.empty((0,) * (1 + len(outputs)))
    if outputs:
        return X.map_blocks(predict, chunks=(X.chunks[0], outputs), meta=meta, dtype=float)
    return X.map_blocks(predict, drop_axis=1, meta=meta, dtype=float)
