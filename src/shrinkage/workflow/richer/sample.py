"""The rows and columns that are searched: few enough to hold, with all their bends and pairs."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from msgspec import structs

from shrinkage import costs
from shrinkage.data.rows import row_hash
from shrinkage.data.storage import Array
from shrinkage.selection.folds import Split
from shrinkage.tables.basis import MOST_BENDS, MOST_KNOTS
from shrinkage.tables.columns import Category
from shrinkage.tables.schema import Schema
from shrinkage.workflow.task import Task

MOST_FEATURES = 800  # plain ones, apart from the levels of large categories
MOST_PAIRS = 600  # that are offered to the lasso
SEARCHED_ENTRIES = 2**24  # of the sample's X, with its bends and pairs
FAMILY_ENTRIES = 2**22  # the same under another family, whose fits read them many times
SEED = 2**31  # not that of the table's sample, nor a likely one for the folds


def large_categories(schema: Schema) -> list[Category]:
    """Those that get no columns in the search, the largest first."""
    categories = (column for column in schema.columns if isinstance(column, Category))
    large = [each for each in categories if len(each.shares) > costs.MANY_LEVELS]
    return sorted(large, key=lambda each: -len(each.shares))


def without_large_categories(schema: Schema) -> Schema:
    large = {each.name for each in large_categories(schema)}
    small = [column for column in schema.columns if column.name not in large]
    return structs.replace(schema, columns=small) if large else schema


def searched_width(schema: Schema) -> int:
    return len(without_large_categories(schema).plain_labels())


@dataclass(frozen=True)
class Sample:
    """Rows that some split trains on, in the order of their folds."""

    frame: pl.DataFrame
    folds: Array
    fold_count: int
    inner: dict[Split, list[Split]]  # by outer split, those that have rows on both sides
    levels: Array | None  # each row's, in the largest of the large categories, under squared loss
    share: float  # of the training rows, that are in it
    is_whole: bool  # whether the search sees all of the table's rows and columns

    @classmethod
    def of(cls, task: Task) -> Sample:
        schema, whole = task.schema, task.prepared.profile.sampled
        bends = min(MOST_KNOTS * len(schema.numbers), MOST_BENDS)
        entries = SEARCHED_ENTRIES if schema.target.is_squared else FAMILY_ENTRIES
        most = entries // (searched_width(schema) + bends + MOST_PAIRS)
        folds, weights = task.fold_of(whole), schema.weights_of(whole.frame)
        has_weight = True if weights is None else weights > 0
        rows = np.flatnonzero(np.isin(folds, task.splits[-1].train) & has_weight)
        share = min(most / max(len(rows), 1), 1) * len(whole) / task.prepared.profile.rows
        rows = np.sort(rows[np.argsort(row_hash(whole.numbers[rows], SEED))[:most]])
        rows = rows[np.argsort(folds[rows], kind="stable")]
        frame, filled = whole.frame[rows], set(folds[rows].tolist())

        def has_rows(split: Split) -> bool:
            return not (filled.isdisjoint(split.train) or filled.isdisjoint(split.test))

        inner = {s: list(filter(has_rows, task.nesting.inner(s.train))) for s in task.splits}
        large = large_categories(schema)
        allows_for = large and schema.target.is_squared
        levels = np.unique(large[0].codes(frame), return_inverse=True)[1] if allows_for else None
        is_whole = not large and task.prepared.profile.rows == len(whole) <= most
        return cls(frame, folds[rows], task.nesting.folds, inner, levels, share, is_whole)
