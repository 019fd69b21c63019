"""Rows that do not stand for one observation each: those of a tally, and those without exposure."""

from functools import partial

import numpy as np
import polars as pl

from shrinkage.data.storage import Array
from shrinkage.tables.columns import Column
from shrinkage.tables.formats import Format
from shrinkage.tables.learning import learn_columns
from shrinkage.tables.profile import Profile, profiled
from shrinkage.tables.reading import TypedBatch
from shrinkage.tables.table import Table
from shrinkage.workflow.roles import Roles

ROWS_PER_CASE = 1.5  # with the same inputs, on average: a tally has one for each class that occurs
MOST_COPIES = 50_000  # in all; past this, each copy stands for several observations


def copies_in_tally(
    table: Table, profile: Profile, columns: list[Column], roles: Roles
) -> Array | None:
    """If the weights count how often each class came with each case, how many rows each row is.

    A fold that held out a whole row would leave only the other classes of its case to train on.
    """
    sample, names = profile.sampled.frame, [column.name for column in columns]
    has_own_folds, is_sampled = roles.group or roles.time, sample.height < profile.rows
    if not (table.reading.has_classes and roles.weights) or has_own_folds or is_sampled:
        return None
    weights = sample.get_column(roles.weights).to_numpy()
    is_tally = (
        (weights == weights.round()).all()
        and sample.n_unique([*names, roles.target]) == sample.height
        and ROWS_PER_CASE * sample.n_unique(names) <= sample.height
    )
    if not is_tally or weights.max() <= 1:
        return None
    share = min(MOST_COPIES / weights.sum(), 1)
    copies = np.ceil(weights * share)
    return np.maximum(copies, 1).astype(int)


def written_out(
    table: Table, copies: Array, formats: dict[str, Format], roles: Roles
) -> tuple[Profile, list[Column]]:
    """Repeat a tally's rows, and learn its profile and these columns again."""
    assert roles.weights
    table.repeat(roles.weights, copies)
    profile = profiled(table)
    return profile, learn_columns(profile, formats, set(formats), table.rows)[0]


def rows_without_exposure(table: Table, roles: Roles) -> Array:
    """The numbers of those whose target is 0 too, and which therefore say nothing."""
    return table.batches("Reading").reduce(partial(_idle_rows, roles), np.concatenate)


def _idle_rows(roles: Roles, batch: TypedBatch) -> Array:
    is_idle = (pl.col(roles.exposure or "") == 0) & (pl.col(roles.target) == 0)
    return batch.numbers[batch.frame.select(is_idle.fill_null(False)).to_series().to_numpy()]
