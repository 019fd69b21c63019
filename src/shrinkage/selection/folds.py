"""Dividing rows into folds."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shrinkage.data.cluster import is_dask
from shrinkage.data.dataset import NO_ROWS, Dataset
from shrinkage.data.rows import Batch, Mapped, Rows
from shrinkage.data.storage import Array, is_sparse, on_device, take


@dataclass(frozen=True)
class Split:
    """A training set and the test sets that judge it, all as cells of one dataset."""

    dataset: Dataset
    train: Sequence[int]
    tests: Sequence[Sequence[int]]


def leave_each_out(dataset: Dataset) -> list[Split]:
    """One split per cell. A cell without weight is left out, as if its rows were deleted."""
    cells = [cell for cell in range(dataset.cells) if dataset.has_rows([cell])]
    if len(cells) < 2:
        raise ValueError("Cross-validation needs rows of positive weight in at least 2 folds.")
    return [Split(dataset, [c for c in cells if c != cell], [[cell]]) for cell in cells]


def labelled(rows: Rows, labels: Array) -> Rows:
    """The rows with a cell each."""
    return (
        _label(labels, rows) if isinstance(rows, Batch) else Mapped(rows, partial(_label, labels))
    )


def _label(labels: Array, batch: Batch) -> Batch:
    return replace(batch, cell=labels[batch.start : batch.start + len(batch)])


def consecutive_folds(counted: Array, folds: int) -> Array:
    """Unshuffled folds of the counted rows, as even as can be and the larger first."""
    count = int(np.count_nonzero(counted))
    if not count:
        raise ValueError(NO_ROWS)
    if count < folds:
        raise ValueError(
            f"Cannot make {folds} folds from n_samples={count} rows of positive weight."
        )
    sizes = count // folds + (np.arange(folds) < count % folds)
    labels = np.zeros(len(counted), np.min_scalar_type(folds))
    labels[counted] = np.arange(folds, dtype=labels.dtype).repeat(sizes)
    return labels


def balanced_folds(sizes: Array, folds: int) -> Array:
    """A fold for each group: the largest groups first, each to the fold that is then smallest."""
    if np.count_nonzero(sizes) < folds:
        raise ValueError(f"Cannot make {folds} folds from {np.count_nonzero(sizes)} groups.")
    totals, assigned = [0] * folds, np.empty(len(sizes), int)
    for group in np.argsort(sizes, kind="stable")[::-1].tolist():
        assigned[group] = fold = totals.index(min(totals))
        totals[fold] += sizes.item(group)
    return assigned


def group_folds(groups: Array, counted: Array, folds: int) -> Array:
    _, group = np.unique(groups, return_inverse=True)
    return balanced_folds(np.bincount(group, counted), folds)[group]


def as_partition(pairs: Sequence[tuple[Array, Array]], count: int) -> Array | None:
    """A fold for each row, if each row is tested once and trains all the other times."""
    labels = np.full(count, -1)
    for fold, (_, test) in enumerate(pairs):
        labels[test] = fold
    if sum(len(test) for _, test in pairs) != count or labels.min() < 0:
        return None
    for fold, (train, _) in enumerate(pairs):
        if not np.array_equal(np.bincount(train, minlength=count), labels != fold):
            return None
    return labels


@dataclass(frozen=True)
class PairSplits:
    """Splits from any index pairs. Each is built when its turn comes, to keep memory low."""

    rows: Rows
    count: int
    pairs: Iterable[tuple[Array, Array]]
    options: dict[str, Any]

    def __iter__(self) -> Iterator[Split]:
        for train, test in self.pairs:
            both = np.concatenate([train, test])
            cells = np.repeat([0, 1], [len(train), len(test)])
            if np.bincount(both, minlength=1).max() <= 1:
                labels = np.full(self.count, -1)
                labels[both] = cells
                rows = labelled(self.rows, labels)
            elif isinstance(self.rows, Batch):
                rows = replace(self.rows.take(both), cell=cells)
            else:
                raise ValueError("With Dask input, a split must not use a row twice.")
            dataset = Dataset(rows, 2, **self.options)
            if dataset.has_rows([0]) and dataset.has_rows([1]):
                yield Split(dataset, [0], [[1]])


def train_test_split(
    *arrays: Any, test_size: float = 0.25, seed: int = 0, shuffle: bool = True
) -> list[Any]:
    """The training part and then the test part of each array, split alike.

    `test_size` is a share of the rows, rounded up, or a whole number of them.
    """
    if any(map(is_dask, arrays)):
        raise ValueError("Split a Dask frame with its own random_split, or compute it first.")
    arrays = tuple(array if hasattr(array, "shape") else np.asarray(array) for array in arrays)
    lengths = {array.shape[0] for array in arrays}
    if len(lengths) != 1:
        raise ValueError(f"Give arrays with one number of rows; got {sorted(lengths)}.")
    (count,) = lengths
    tested = test_size if test_size >= 1 else np.ceil(round(test_size * count, 9))
    if not 0 < tested < count or tested % 1:
        raise ValueError(f"test_size={test_size} does not divide {count} rows into two parts.")
    order = np.random.default_rng(seed).permutation(count) if shuffle else np.arange(count)
    parts = np.split(order, [count - int(tested)])
    return [_rows_of(array, part) for array in arrays for part in parts]


def _rows_of(array: Any, rows: Array) -> Any:
    """These rows, in the array's own kind of container."""
    if is_sparse(array):
        return array.tocsr()[rows].asformat(array.format)
    if on_device(array):
        return take(array, rows)
    if type(array).__module__.startswith("pyarrow"):
        return array.take(rows)
    return getattr(array, "iloc", array)[rows]
