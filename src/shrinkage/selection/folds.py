"""Dividing rows into folds, and folds into splits.

A *fold* is a set of rows, and each row carries its fold's number. A *split* says which folds train
and which test.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkage.data.dataset import NO_ROWS, Dataset
from shrinkage.data.rows import Batch, Mapped, Rows, row_hash
from shrinkage.data.storage import Array

Folds = tuple[int, ...]


@dataclass(frozen=True, order=True)
class Split:
    train: Folds
    test: Folds


def leave_each_out(folds: Folds, size: int = 1) -> list[Split]:
    """Each run of `size` folds is tested once, by a fit to all the others."""
    tests = [folds[start : start + size] for start in range(0, len(folds), size)]
    return [Split(tuple(fold for fold in folds if fold not in test), test) for test in tests]


def forward_in_time(folds: Folds, first: int = 1) -> list[Split]:
    """Each fold from the `first` on is tested by a fit to those before it."""
    return [Split(folds[:place], (folds[place],)) for place in range(first, len(folds))]


def with_rows(dataset: Dataset, splits: Iterable[Split]) -> list[Split]:
    """The splits that have weight on both sides. Rows without any are as if deleted."""
    return [s for s in splits if dataset.has_rows(s.test) and dataset.has_rows(s.train)]


def held_out_count(count: int, share: float) -> int:
    """That share of the count, rounded up; but 0.1 of 30 is 3, though its float is a hair more."""
    return int(np.ceil(round(count * share, 9)))


def labelled(rows: Rows, labels: Array) -> Rows:
    """The rows with a fold each."""
    return (
        _label(labels, rows) if isinstance(rows, Batch) else Mapped(rows, partial(_label, labels))
    )


def _label(labels: Array, batch: Batch) -> Batch:
    return replace(batch, fold=labels[batch.start : batch.start + len(batch)])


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


def class_folds(classes: Array, counted: Array, folds: int) -> Array:
    """Unshuffled folds that each have their share of every class: scikit-learn's own."""
    labels, dealt = consecutive_folds(counted, folds), 0
    _, firsts = np.unique(classes[counted], return_index=True)
    for each in classes[counted][np.sort(firsts)]:
        rows = np.flatnonzero(counted & (classes == each))
        labels[rows] = np.sort(np.arange(dealt, dealt := dealt + len(rows)) % folds)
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


def stratified_folds(y: Array, folds: int, seed: int) -> Array:
    """Deal rows out at random from runs of similar targets, so that no fold lacks the extremes."""
    runs = -(-len(y) // folds)
    dealt = row_hash(np.arange(runs * folds), seed).reshape(runs, folds).argsort(1).ravel()
    return dealt[np.argsort(np.argsort(y, kind="stable"))]


def shuffled_class_folds(classes: Array, folds: int, seed: int) -> Array:
    """Deal each class out in turn, so that no two rows of a rare one share a fold."""
    order = np.lexsort((row_hash(np.arange(len(classes)), seed), classes))
    return np.argsort(order) % folds


def edges_between(keys: Array, folds: int, held_out: int) -> Array:
    """Where sorted, distinct keys pass from one fold to the next.

    The folds are of equal size, but for one more that takes the last `held_out` keys, if any.
    A row's fold then follows from its key alone, whatever batch it arrives in.
    """
    trained = len(keys) - held_out
    return keys[np.arange(1, folds + bool(held_out)) * trained // folds]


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


def pair_splits(
    rows: Rows,
    count: int,
    pairs: Sequence[tuple[Array, Array]],
    dataset_of: Callable[[Rows, int], Dataset],
) -> Iterator[tuple[Dataset, Split]]:
    """Splits from any index pairs. Each has a dataset of its own, built when its turn comes."""
    for train, test in pairs:
        both, folds = np.concatenate([train, test]), np.repeat([0, 1], [len(train), len(test)])
        if np.bincount(both, minlength=1).max() <= 1:
            labels = np.full(count, -1)
            labels[both] = folds
            own = labelled(rows, labels)
        elif isinstance(rows, Batch):
            own = replace(rows.take(both), fold=folds)
        else:
            raise ValueError("With Dask input, a split must not use a row twice.")
        dataset = dataset_of(own, 2)
        for split in with_rows(dataset, [Split((0,), (1,))]):
            yield dataset, split
