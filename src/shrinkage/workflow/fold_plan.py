"""Which fold each row of a table is in, and which folds measure the error.

Each row has a key: a hash of its number or of its group, or its time. Folds are ranges of keys,
so a row's fold depends on neither the size of the batches nor the number of workers.
"""

from dataclasses import dataclass
from hashlib import blake2b

import numpy as np
import polars as pl

from shrinkage.data.rows import row_hash
from shrinkage.data.storage import Array
from shrinkage.selection.folds import (
    Split,
    edges_between,
    forward_in_time,
    held_out_count,
    leave_each_out,
    shuffled_class_folds,
    stratified_folds,
)
from shrinkage.selection.nesting import Nesting
from shrinkage.tables.cells import level_keys, levels
from shrinkage.tables.reading import TypedBatch
from shrinkage.tables.target import Target
from shrinkage.workflow.settings import Settings

# A small table cannot spare a fifth of its rows without the error looking worse than it is.
SMALL_TABLE, SMALL_TABLE_FOLDS, USUAL_FOLDS, FEWEST_FOLDS = 1000, 10, 5, 3
FIRST_TESTED_PERIOD = 2  # before it, one period trains and the next chooses alpha


@dataclass(frozen=True)
class Keys:
    """What decides a row's fold."""

    column: str | None  # of groups or times; without one, each row stands alone
    in_time: bool
    seed: int

    def of(self, batch: TypedBatch) -> Array:
        if self.column is None:
            return row_hash(batch.numbers, self.seed)
        values = batch.frame.get_column(self.column)
        return values.to_numpy() if self.in_time else row_hash(_group_numbers(values), self.seed)

    @property
    def noun(self) -> str:
        return "distinct times" if self.in_time else "groups" if self.column else "rows"


def _group_numbers(groups: pl.Series) -> Array:
    """A number for each row's group. Polars' own hash changes from one version to the next."""
    labels = levels(groups, numeric=False).fill_null("")
    distinct = labels.unique()
    digests = b"".join(
        blake2b(key.encode(), digest_size=8).digest() for key in level_keys(distinct)
    )
    numbers = np.frombuffer(digests, "<u8")
    return labels.replace_strict(distinct, numbers, return_dtype=pl.UInt64).to_numpy()


@dataclass(frozen=True)
class FoldPlan:
    nesting: Nesting
    method: str  # in words
    keys: Keys
    edges: Array  # the first key of each fold but the first
    dealt: Array | None  # in place of keys, the fold of each row of a small table

    def fold_of(self, batch: TypedBatch) -> Array:
        if self.dealt is not None:
            return self.dealt[batch.numbers]
        return np.searchsorted(self.edges, self.keys.of(batch), "right")


def fold_plan(
    sample: TypedBatch, rows: int, target: Target, column: str | None, settings: Settings
) -> FoldPlan:
    """From a sample of the table's `rows`. `column` holds the groups or the times."""
    keys = Keys(column, settings.time is not None, settings.seed + 1)  # seed 0 drew the sample
    distinct = np.unique(keys.of(sample))
    held_out = held_out_count(len(distinct), settings.test_size or 0)
    trained = len(distinct) - held_out
    is_whole = len(sample) == rows
    small = is_whole and rows < SMALL_TABLE

    possible = trained - FIRST_TESTED_PERIOD * keys.in_time
    asked = settings.folds or max(
        FEWEST_FOLDS, min(SMALL_TABLE_FOLDS if small else USUAL_FOLDS, possible)
    )
    nesting, method = _nesting(asked, keys, settings)
    training_folds = nesting.folds - bool(held_out)
    if trained < training_folds:
        raise ValueError(
            f"{asked} folds need at least {training_folds} {keys.noun} to train on, and there are "
            f"{trained}. Lower folds=, or bring more data."
        )
    stratified = (small or (is_whole and target.classes)) and column is None and not held_out
    deal = shuffled_class_folds if target.classes else stratified_folds
    dealt = deal(target.values(sample.frame), nesting.folds, keys.seed) if stratified else None
    return FoldPlan(nesting, method, keys, edges_between(distinct, training_folds, held_out), dealt)


def _nesting(asked: int, keys: Keys, settings: Settings) -> tuple[Nesting, str]:
    """The outer splits when `asked` folds are wanted, and their method in words."""
    inner_folds = asked + keys.in_time  # the earliest period is never tested
    if settings.test is not None:
        return Nesting(inner_folds, [], keys.in_time), "the test file"
    if settings.test_size:
        hold_out = Split(tuple(range(inner_folds)), (inner_folds,))
        method = f"a hold-out of {settings.test_size:.0%} of the rows"
        return Nesting(inner_folds + 1, [hold_out], keys.in_time), method
    if keys.in_time:
        periods = tuple(range(FIRST_TESTED_PERIOD + asked))
        method = f"{asked} later periods, each predicted from earlier rows"
        return Nesting(len(periods), forward_in_time(periods, FIRST_TESTED_PERIOD), True), method
    # An outer split must leave two folds to choose alpha with, so halves are made of quarters.
    size = 2 if asked == 2 else 1
    folds = tuple(range(asked * size))
    method = f"nested {asked}-fold cross-validation{' by group' * bool(keys.column)}"
    return Nesting(len(folds), leave_each_out(folds, size), False), method
