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

from shrinkage.data.rows import in_sample
from shrinkage.selection.deviance_validation import predictors_on, row_deviances
from shrinkage.solvers.choice import solver_for
from shrinkage.solvers.newton.stack import NoOptimum
from shrinkage.tables.columns import Number, Quantity
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.learning import IDENTIFIER_NAME
from shrinkage.tables.names import shell
from shrinkage.tables.schema import Schema
from shrinkage.text import capitalised
from shrinkage.workflow.assessment import BASELINE, Assessment
from shrinkage.workflow.datasets import encoded_dataset
from shrinkage.workflow.evaluation import evaluate
from shrinkage.workflow.fold_plan import Keys
from shrinkage.workflow.preparation import GROUP_ROWS, LABEL_NAME, Prepared
from shrinkage.workflow.richer.sample import searched_width
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import Settings
from shrinkage.workflow.training import Trained
from shrinkage.workflow.tuned_fits import TunedFit

SUBJECT_NAME = re.compile(
    r"(?i)patient|subject|participant|respondent|person|customer|client|user|student|编号|患者"
)
FEWEST_GROUPS = 15  # fewer are kinds of thing, which new rows will share
SMALL_GROUP = 12  # rows on average: an unnamed label this fine is taken for a subject
MUCH_WORSE = 1.4  # times the error of random folds
WORTH_MEASURING = 1.25  # the same, for a quick trial of the chosen model on the sample
TRIAL_SHARE = 0.3  # of the groups or times are held out in that trial
TRIAL_ENTRIES = 2**24  # of its X


@dataclass(frozen=True)
class Dependence:
    flag: Literal["group", "time"]
    column: str

    def schema(self, schema: Schema) -> Schema:
        """A group's own label says nothing of a new group."""
        kept = [f for f in schema.columns if self.flag == "time" or f.input != self.column]
        return structs.replace(schema, columns=kept)

    def note(self, measure: str, usual: float, other: float) -> str:
        seen, unseen = {
            "group": (f"more rows of the known {self.column!r} values", "new ones"),
            "time": (f"rows within the known span of {self.column!r}", "later rows"),
        }[self.flag]
        return (
            f"{capitalised(measure)} is {usual:,.4g} for {seen}, but {other:,.4g} for {unseen}. "
            f"If you will predict {unseen}, use --{self.flag} {shell(self.column)}."
        )


def dependence_notes(
    prepared: Prepared, trained: Trained, found: Assessment, settings: Settings, runner: Runner
) -> list[str]:
    """A note for each kind of dependence that makes the error much worse than was `found`."""
    if prepared.fold_column or settings.test is not None:
        return []
    notes = []
    model, (terms, log) = trained.final.chosen
    # Terms that are named are always fitted. A logarithm is held in only beside curves.
    terms = "curves" if terms == "linear" and not trained.is_plain else terms
    settings = replace(settings, model=model, terms=terms)
    target = structs.replace(prepared.schema.target, transform="log" if log else None)
    prepared = replace(prepared, schema=structs.replace(prepared.schema, target=target))
    for suspect in _suspects(prepared):
        if not suspect.schema(prepared.schema).columns:  # nothing else is known of a new group
            other = float(found.errors[BASELINE])
        elif _trial_error(suspect, prepared, trained.chosen) > WORTH_MEASURING * found.error:
            other = _full_error(suspect, prepared, settings, runner)
        else:
            continue
        if other > MUCH_WORSE * found.error:
            notes.append(suspect.note(target.measure_in_words, found.error, other))
    return notes


def _suspects(prepared: Prepared) -> Iterator[Dependence]:
    """The likeliest column of subjects, and the likeliest of times."""
    sample, schema, groups, times = prepared.profile.sample, prepared.schema, {}, {}
    inputs = {column.name: column for column in schema.columns}
    with_numbers = {number.inside for number in schema.numbers}  # measurements, not subjects
    for name in (
        name for name in prepared.considered if getattr(inputs.get(name), "input", name) == name
    ):
        column, kind = sample.get_column(name), inputs.get(name)
        identifying = LABEL_NAME if isinstance(kind, Number) else IDENTIFIER_NAME
        named = bool(identifying.search(name) or SUBJECT_NAME.search(name))
        timed = isinstance(kind, Quantity) and kind.is_time
        is_label = name not in with_numbers if column.dtype == pl.String else _counts_runs(column)
        if not (named or timed or is_label):
            continue
        distinct = column.n_unique()
        if distinct < FEWEST_GROUPS:
            continue
        if timed:
            if not prepared.profile.rows - prepared.profile.spreads[name].filled:
                times[name] = column.is_sorted() or column.is_sorted(descending=True), distinct
        elif GROUP_ROWS * distinct <= len(column) and (
            named or len(column) <= SMALL_GROUP * distinct
        ):
            groups[name] = named, distinct
    if groups:
        yield Dependence("group", max(groups, key=groups.__getitem__))
    if times:
        yield Dependence("time", max(times, key=times.__getitem__))


def _counts_runs(column: pl.Series) -> bool:
    """Whether the column numbers runs of rows from 0 or 1 on, as 1, 1, 1, 2, 2, 3 does."""
    if not column.dtype.is_numeric() or column.first() not in (0, 1):
        return False
    return not column.has_nulls() and bool(column.diff().drop_nulls().is_in([0.0, 1.0]).all())


def _trial_error(suspect: Dependence, prepared: Prepared, chosen: TunedFit) -> float:
    """The chosen model's error on a held-out share of the sample's groups, or its latest rows."""
    schema, sample = chosen.predictor.schema, prepared.profile.sampled
    encoder = Encoder(schema)
    if sample.frame.height * encoder.ordinary_width > TRIAL_ENTRIES:
        share = TRIAL_ENTRIES / (sample.frame.height * encoder.ordinary_width)
        frame = sample.frame.filter(in_sample(0, len(sample), share))
        sample = replace(sample, frame=frame, raw=frame)
    keys = Keys(suspect.column, suspect.flag == "time", seed=0).of(sample)
    distinct = np.unique(keys)
    held_out = keys >= distinct[int(len(distinct) * (1 - TRIAL_SHARE))]
    rows = encoder.batch(lambda _: held_out.astype(int), sample)
    dataset = encoded_dataset(rows, len(rows), encoder, 2, [chosen.tuned.objective.scale])
    if not (dataset.has_rows([0]) and dataset.has_rows([1])):
        return 0.0
    unknown = [suspect.flag == "group" and suspect.column in group for group in schema.groups()]
    positive = (np.zeros(encoder.width), np.full(encoder.width, np.inf))
    objective = replace(
        chosen.tuned.objective,
        penalty_factor=np.where(unknown, np.inf, 1),
        bounds=chosen.tuned.objective.bounds and positive,
    )
    try:
        fits = solver_for(dataset.problem([0]), objective).fits(np.array([chosen.tuned.alpha]))
    except NoOptimum:  # a class lies wholly in the held-out rows
        return np.inf
    target, weights = schema.target, schema.weights_of(sample.frame)
    scores = target.scores(predictors_on(fits, rows), rows.offset)[..., held_out]
    (deviances,) = row_deviances(target.loss, target.values(sample.frame)[held_out], scores)
    mean = np.average(deviances, weights=None if weights is None else weights[held_out])
    return float(target.measured(np.array(mean)))


def _full_error(
    suspect: Dependence, prepared: Prepared, settings: Settings, runner: Runner
) -> float:
    """The error that these settings would report with the suspect's flag."""
    if not searched_width(suspect.schema(prepared.schema)):
        settings = replace(settings, terms="linear")
    flagged = replace(prepared, schema=suspect.schema(prepared.schema), fold_column=suspect.column)
    folds = settings.folds and min(settings.folds, FEWEST_GROUPS // 2)
    changes = {suspect.flag: suspect.column, "select": "cv", "folds": folds}
    return evaluate(flagged, replace(settings, **changes), runner)[1].error  # type: ignore[arg-type]
