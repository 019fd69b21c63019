"""Tables whose rows are not independent: several rows for one subject, or a series in time.

Random folds measure the error on more rows of the same subjects and days. That may be what the
user will predict, or it may be new subjects or later days. Where they differ much, both are told.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl
from msgspec import structs

from shrinkage.data.dataset import Dataset
from shrinkage.data.storage import Array
from shrinkage.selection.cross_validation import cross_validate
from shrinkage.selection.folds import Split
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.learning import IDENTIFIER_NAME
from shrinkage.tables.schema import Date, Number, Schema
from shrinkage.tables.table import Chunk
from shrinkage.workflow.batches import batch_of, solvable
from shrinkage.workflow.candidates import candidates_of
from shrinkage.workflow.fold_plan import fold_plan, group_keys
from shrinkage.workflow.measuring import measure
from shrinkage.workflow.preparation import Prepared
from shrinkage.workflow.rounds import Choice, Trainer

SUBJECT_NAME = re.compile(
    r"(?i)patient|subject|participant|respondent|person|customer|client|user|student|编号|患者"
)
TIME_NAME = re.compile(r"(?i)(^|[\W_])(date|time|timestamp|year|day|week|period)$|日期|时间")
FEWEST_GROUPS = 15  # fewer are kinds of thing, which new rows will share
SMALL_GROUP = 12  # rows on average: an unnamed label this fine is taken for a subject
MUCH_WORSE = 1.4  # times the RMSE of random folds
WORTH_MEASURING = 1.25  # the same, for a quick trial of the chosen model on the sample
TRIAL_SHARE = 0.3  # of the groups or times are held out in that trial


@dataclass(frozen=True)
class Dependence:
    flag: Literal["group", "time"]
    column: str

    def schema(self, schema: Schema) -> Schema:
        """A group's own label says nothing of a new group."""
        kept = [f for f in schema.features if self.flag == "time" or f.name != self.column]
        return structs.replace(schema, features=kept)

    def note(self, usual: float, other: float) -> str:
        seen, unseen = {
            "group": (f"more rows of the known {self.column!r} values", "new ones"),
            "time": (f"rows within the known span of {self.column!r}", "later rows"),
        }[self.flag]
        return (
            f"RMSE is {usual:,.4g} for {seen}, but {other:,.4g} for {unseen}. If you will predict "
            f"{unseen}, use --{self.flag} {self.column!r}."
        )


def dependence_notes(trainer: Trainer, choice: Choice, rmse: float, residuals: Array) -> list[str]:
    """A note for each kind of dependence that makes the error much worse than `rmse`.

    `residuals` are the held-out ones behind it, on the scale that the model is fitted on.
    """
    settings, prepared, notes = trainer.settings, trainer.prepared, []
    if prepared.fold_column or settings.test is not None:
        return []
    bar = WORTH_MEASURING * np.sqrt(np.mean(np.square(residuals)))
    for suspect in _suspects(prepared):
        if not suspect.schema(prepared.schema).features:
            other = float(np.std(prepared.profile.sample[prepared.schema.target].to_numpy()))
        elif _trial_error(suspect, prepared, choice) > bar:
            other = _full_error(suspect, trainer)
        else:
            continue
        if other > MUCH_WORSE * rmse:
            notes.append(suspect.note(rmse, other))
    return notes


def _suspects(prepared: Prepared) -> Iterator[Dependence]:
    """The likeliest column of subjects, and the likeliest of times."""
    sample, schema, groups, times = prepared.profile.sample, prepared.schema, {}, {}
    features = {feature.name: feature for feature in schema.features}
    for name in prepared.candidates:
        column, feature = sample.get_column(name), features.get(name)
        named = bool(IDENTIFIER_NAME.search(name) or SUBJECT_NAME.search(name))
        timed = isinstance(feature, Date) or (
            isinstance(feature, Number) and TIME_NAME.search(name)
        )
        if not (named or timed or column.dtype == pl.String):
            continue
        distinct = column.n_unique()
        if distinct < FEWEST_GROUPS:
            continue
        if timed:
            if not prepared.profile.rows - prepared.profile.spreads[name].filled:
                times[name] = column.is_sorted() or column.is_sorted(descending=True), distinct
        elif 1.5 * distinct <= len(column) and (named or len(column) <= SMALL_GROUP * distinct):
            groups[name] = named, distinct
    if groups:
        yield Dependence("group", max(groups, key=groups.__getitem__))
    if times:
        yield Dependence("time", max(times, key=times.__getitem__))


def _trial_error(suspect: Dependence, prepared: Prepared, choice: Choice) -> float:
    """The chosen model's RMSE on a held-out share of the sample's groups, or its latest rows."""
    sample, schema = prepared.profile.sample, suspect.schema(prepared.schema)
    column = sample.get_column(suspect.column)
    keys = column.to_numpy() if suspect.flag == "time" else group_keys(column)
    distinct = np.unique(keys)
    held_out = (keys >= distinct[int(len(distinct) * (1 - TRIAL_SHARE))]).astype(int)
    encoder = Encoder(schema)
    batch = batch_of(schema, encoder, lambda *_: held_out, Chunk(sample, "", 0, sample))
    rows, tall = solvable(batch, len(batch), encoder)
    dataset = Dataset(rows, 2, ranges=choice.objective.scale == "minmax", tall=tall)
    if not (dataset.has_rows([0]) and dataset.has_rows([1])):
        return 0.0
    bounds = (np.zeros(schema.width), np.full(schema.width, np.inf))
    objective = replace(choice.objective, bounds=choice.objective.bounds and bounds)
    candidate = objective, np.array([choice.alpha])
    (errors,) = cross_validate([Split(dataset, [0], [[1]])], [candidate])
    return float(np.sqrt(errors.values.item()))


def _full_error(suspect: Dependence, trainer: Trainer) -> float:
    """The RMSE that the same command would report with the suspect's flag."""
    prepared, schema = trainer.prepared, suspect.schema(trainer.prepared.schema)
    sample = prepared.profile.sample
    folds = trainer.settings.folds and min(trainer.settings.folds, FEWEST_GROUPS // 2)
    changes = {suspect.flag: suspect.column, "select": "cv", "folds": folds}
    settings = replace(trainer.settings, **changes)  # type: ignore[arg-type]
    flagged = Trainer(
        replace(prepared, schema=schema, fold_column=suspect.column),
        fold_plan(sample, schema.target, suspect.column, settings),
        candidates_of(settings, schema.width),
        settings,
        trainer.runner,
    )
    return float(measure(flagged, flagged.run(schema)[0]).rmse[0])
