"""Which rows train, which choose the model, and which measure its error.

Each row has a key: a hash of its number or of its group, or its time. Cells are ranges of keys,
so a row's cell depends on neither the batch size nor the number of workers.
"""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import polars as pl

from shrinkage.data.rows import row_hash
from shrinkage.data.storage import Array
from shrinkage.tables.cells import level_keys, levels
from shrinkage.tables.profile import NUMBER
from shrinkage.workflow.settings import Settings

Cells = tuple[int, ...]
SMALL_TABLE = 1000  # rows; the sample of such a table is the whole of it


@dataclass(frozen=True)
class Round:
    """One choice and fit of a model. The final round tests nothing."""

    train: Cells
    test: Cells


@dataclass(frozen=True)
class FoldPlan:
    column: str | None
    in_time: bool
    seed: int
    edges: Array
    rounds: list[Round]  # the outer rounds, then the final one
    method: str  # in words
    dealt: Array | None  # in place of keys, the cell of each row of a small table

    @property
    def count(self) -> int:
        return len(self.edges) + 1

    def cells(self, frame: pl.DataFrame, numbers: Array) -> Array:
        if self.dealt is not None:
            return self.dealt[numbers]
        return np.searchsorted(
            self.edges, _keys(frame, numbers, self.column, self.in_time, self.seed), "right"
        )

    def inner(self, train: Cells) -> list[tuple[Cells, int]]:
        """Training cells and a validation cell, for choosing a model within `train`."""
        if self.in_time:
            return [(train[:place], train[place]) for place in range(1, len(train))]
        return [(tuple(c for c in train if c != cell), cell) for cell in train]


def _keys(
    frame: pl.DataFrame, numbers: Array, column: str | None, in_time: bool, seed: int
) -> Array:
    if column is None:
        return row_hash(numbers, seed + 1)  # seed 0 draws the sample
    values = frame.get_column(column)
    return values.to_numpy() if in_time else row_hash(group_keys(values), seed + 1)


def group_keys(groups: pl.Series) -> Array:
    """A number for each row's group. Polars' own hash changes from one version to the next."""
    labels = levels(groups, numeric=False).fill_null("")
    distinct = labels.unique()
    digests = b"".join(
        blake2b(key.encode(), digest_size=8).digest() for key in level_keys(distinct)
    )
    return labels.replace_strict(
        distinct, np.frombuffer(digests, "<u8"), return_dtype=pl.UInt64
    ).to_numpy()


def _dealt(y: Array, count: int, seed: int) -> Array:
    """Deal rows out at random from runs of similar targets, so that no fold lacks the extremes."""
    runs = -(-len(y) // count)
    cells = row_hash(np.arange(runs * count), seed + 1).reshape(runs, count).argsort(1).ravel()
    return cells[np.argsort(np.argsort(y, kind="stable"))]


def fold_plan(
    sample: pl.DataFrame, target: str, column: str | None, settings: Settings
) -> FoldPlan:
    in_time, held = settings.time is not None, settings.test_size
    numbers = sample.get_column(NUMBER).to_numpy()
    keys = np.unique(_keys(sample, numbers, column, in_time, settings.seed))
    nested = held is None and settings.test is None
    trained = len(keys) - int(np.ceil(round(len(keys) * (held or 0), 9)))
    # A small table cannot spare a fifth of its rows without the error looking worse than it is.
    small = len(numbers) == numbers[-1] + 1 < SMALL_TABLE
    folds = settings.folds or max(3, min(10 if small else 5, trained - 2 * in_time))
    # An outer round must leave two cells to choose with, so two folds are made of four cells.
    per_fold = 2 if nested and folds == 2 and not in_time else 1
    count = folds + 1 + nested if in_time else folds * per_fold
    if trained < count:
        what = "distinct times" if in_time else "groups" if column else "rows"
        raise ValueError(
            f"{folds} folds need at least {count} {what} to train on, and there are {trained}. "
            "Lower --folds, or bring more data."
        )
    edges = keys[np.arange(1, count + bool(held)) * trained // count]
    cells = tuple(range(len(edges) + 1))
    if held:
        rounds, method = [Round(cells[:-1], cells[-1:])], f"a hold-out of {held:.0%} of the rows"
    elif not nested:
        rounds, method = [], "the test file"
    elif in_time:
        rounds = [Round(cells[:cell], (cell,)) for cell in cells[2:]]
        method = f"{folds} later periods, each predicted from earlier rows"
    else:
        tests = [cells[start : start + per_fold] for start in range(0, count, per_fold)]
        rounds = [Round(tuple(c for c in cells if c not in test), test) for test in tests]
        method = f"nested {folds}-fold cross-validation{' by group' * bool(column)}"
    dealt = None
    if small and not column and not held:
        dealt = _dealt(sample.get_column(target).to_numpy(), count, settings.seed)
    return FoldPlan(
        column, in_time, settings.seed, edges, [*rounds, Round(cells, ())], method, dealt
    )
