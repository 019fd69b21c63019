"""Dask arrays and data frames as a row source. Dask is loaded only when one is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

import numpy as np
lazy import dask.array as da
lazy from dask import compute, delayed

from shrinkage.costs import DENSE_LIMIT
from shrinkage.data.cluster import (
    DaskSource,
    is_dask,
    partitions,
    require_paired,
    shuffles,
)
from shrinkage.data.conversion import numbers
from shrinkage.data.rows import Batch, Rows
from shrinkage.data.storage import Array
from shrinkage.estimators.inputs import Inputs, checked_batch, column_names
from shrinkage.families import Family


@dataclass
class DaskInputs(Inputs):
    """Counting the rows takes a pass of its own, so it is put off until folds need it."""

    rows: DaskSource

    @cached_property
    def _counted_by_batch(self) -> list[Array]:
        return self.rows.reduce(lambda batch: [batch.weights > 0], lambda each: list(chain(*each)))

    @cached_property
    def counted(self) -> Array:
        return np.concatenate(self._counted_by_batch)

    @property
    def numbered_rows(self) -> Rows:
        starts = np.cumsum([0, *map(len, self._counted_by_batch[:-1])]).tolist()
        numbered = zip(self.rows.parts, starts, strict=True)
        return DaskSource([delayed(replace)(batch, start=start) for batch, start in numbered])

    def mapped(self, change: Callable[[Batch], Batch]) -> Inputs:
        return replace(self, rows=DaskSource([delayed(change)(part) for part in self.rows.parts]))

    def checked_groups(self, groups: Any) -> Array:
        if shuffles(self.rows.parts, "disk" if is_dask(groups) else ""):
            raise ValueError(
                "X is shuffled, so its rows might not stay with their groups. Pass a column of "
                "the same frame as groups, or persist() the frame first."
            )
        return super().checked_groups(groups)


def dask_inputs(X: Any, y: Any, weight: Any, offset: Any, family: Family) -> Inputs:
    """Batches that each take their X, y and weights from one computation."""
    if X.ndim != 2:
        raise ValueError(f"Expected a 2D array for X, got {X.ndim} dimension(s).")
    if X.shape[1] > DENSE_LIMIT:
        raise ValueError(
            f"Dask input may have {DENSE_LIMIT} features, and X has {X.shape[1]}. "
            "Fit wide data in memory, with X.compute()."
        )
    y = y if is_dask(y) else numbers(y, "y")
    by_batch = _by_batch({"X": X, "y": y, "sample_weight": weight, "offset": offset})
    batches = [delayed(partial(_batch, family))(*each) for each in by_batch]
    return DaskInputs(DaskSource(batches), X.shape[1], column_names(X), tuple(y.shape[1:]), family)


def _by_batch(given: dict[str, Any]) -> list[tuple[Any, ...]]:
    """For each partition of X, each value's part. None, or a lone number, serves all of them."""
    parts = _aligned(
        {
            name: values if is_dask(values) else numbers(values, name)
            for name, values in given.items()
            if is_dask(values) or np.ndim(values) or name == "y"
        }
    )
    each = (parts.get(name, [values] * len(parts["X"])) for name, values in given.items())
    return list(zip(*each, strict=True))


def _aligned(given: dict[str, Any]) -> dict[str, list[Any]]:
    """The partitions of each value, cut where those of X are."""
    parts = {name: partitions(values) for name, values in given.items() if is_dask(values)}
    require_paired(list(parts.values()), given.values())
    unsized = len(parts) == len(given) and not any(map(_known_sizes, given.values()))
    if len(given) == 1 or (
        unsized and all(_cut_alike(parts["X"], each) for each in parts.values())
    ):
        return parts
    (sizes,) = compute(
        {
            name: _known_sizes(given[name]) or [delayed(len)(part) for part in own]
            for name, own in parts.items()
        }
    )
    for name, values in given.items():
        own_sizes = sizes[name] if name in parts else [len(values)]
        if sum(own_sizes) != sum(sizes["X"]):
            raise ValueError(f"X has {sum(sizes['X'])} rows but {name} has {sum(own_sizes)}.")
        if name not in parts:
            parts[name] = np.split(values, np.cumsum(sizes["X"][:-1]))
        elif own_sizes != sizes["X"]:
            parts[name] = _recut(parts[name], own_sizes, sizes["X"], values.shape[1:], name)
    return parts


def _known_sizes(values: Any) -> list[int]:
    sizes = getattr(values, "chunks", [[np.nan]])[0]
    return [] if np.isnan(sizes).any() else list(sizes)


def _cut_alike(first: Sequence[Any], second: Sequence[Any]) -> bool:
    """Whether both come from the partitions of one collection."""
    return len(first) == len(second) and not set(first[0].dask).isdisjoint(second[0].dask)


def _recut(
    parts: Sequence[Any], sizes: Sequence[int], wanted: Sequence[int], row: Any, name: str
) -> list[Any]:
    blocks = [
        da.from_delayed(delayed(numbers)(part, name), (size, *row), float)
        for part, size in zip(parts, sizes, strict=True)
    ]
    return partitions(da.concatenate(blocks).rechunk({0: tuple(wanted)}))


def _batch(family: Family, X: Any, y: Any, weight: Any, offset: Any) -> Batch:
    return checked_batch(numbers(X, "X"), numbers(y, "y"), weight, offset, family)


def lazily(
    predict: Callable[[Any, Any], Array], X: Any, offset: Any, outputs: tuple[int, ...]
) -> Any:
    """Predictions from X and its offset as a Dask array, of which nothing is computed yet."""
    parts = _by_batch({"X": X, "offset": offset})
    sizes: Sequence[float] = _known_sizes(X) or [np.nan] * len(parts)
    return da.concatenate(
        [
            da.from_delayed(delayed(predict)(*part), (size, *outputs), float)
            for part, size in zip(parts, sizes, strict=True)
        ]
    )
