"""Measure each round's models on the rows that the round held back."""

from functools import partial

import numpy as np
from msgspec.structs import replace

from shrinkage.data.storage import Array
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.schema import Schema
from shrinkage.tables.table import Chunk, Table
from shrinkage.workflow.assessment import Assessment, assessed, merged_assessments, predicted
from shrinkage.workflow.batches import Sliced
from shrinkage.workflow.fold_plan import FoldPlan
from shrinkage.workflow.new_data import new_table
from shrinkage.workflow.rounds import Outcome, Trainer


def measure(trainer: Trainer, outcomes: list[Outcome]) -> Assessment:
    """Errors of the chosen model, of each model, and of the training mean, in that order."""
    table, settings, final = trainer.prepared.table, trainer.settings, outcomes[-1]
    if settings.test is not None:
        with new_table(settings.test, final.schema, settings, trainer.runner, True) as test:
            return measure_on(test, final.schema, *_predictors(final), final.mean)
    judge = partial(_out_of_fold, trainer.plan, outcomes, table.rows)
    found = Sliced(table.chunks("Measuring"), Encoder(final.schema)).reduce(
        judge, merged_assessments
    )
    if not found.rows:
        raise ValueError("No held-out row has any weight, so the error cannot be measured.")
    return found


def _predictors(outcome: Outcome) -> tuple[Array, Array]:
    order = [outcome.best, *range(len(outcome.coefs))]
    return outcome.coefs[order], outcome.intercepts[order]


def _out_of_fold(plan: FoldPlan, outcomes: list[Outcome], total: int, chunk: Chunk) -> Assessment:
    cells, final = plan.cells(chunk.frame, chunk.numbers), outcomes[-1]
    fitted, tested = np.zeros((len(chunk), len(final.coefs) + 2)), np.zeros(len(chunk), bool)
    X, schema = None, None
    for outcome in outcomes[:-1]:
        if outcome.schema is not schema:
            schema, X = outcome.schema, Encoder(outcome.schema).matrix(chunk.frame)
        rows = np.isin(np.arange(plan.count), outcome.round.test)[cells].nonzero()[0]
        fitted[rows, :-1] = predicted(schema, *_predictors(outcome), X)[rows]
        fitted[rows, -1], tested[rows] = outcome.mean, True
    return assessed(final.schema, chunk, fitted, tested, final.mean, total)


def measure_on(
    table: Table, schema: Schema, coefs: Array, intercepts: Array, mean: float
) -> Assessment:
    """Judge predictors, one per row of `coefs`, and the training mean, on a whole table."""
    if schema.weights not in table.reading.names:
        schema = replace(schema, weights=None)
    judge = partial(_on_all, schema, coefs, intercepts, mean, max(table.rows, 1))
    found = Sliced(table.chunks("Scoring"), Encoder(schema)).reduce(judge, merged_assessments)
    if not found.rows:
        raise ValueError(f"{table.parts[0].source} has no rows with a value in {schema.target!r}.")
    return found


def _on_all(
    schema: Schema, coefs: Array, intercepts: Array, mean: float, total: int, chunk: Chunk
) -> Assessment:
    fitted = predicted(schema, coefs, intercepts, Encoder(schema).matrix(chunk.frame))
    fitted = np.column_stack([fitted, np.full(len(chunk), mean)])
    return assessed(schema, chunk, fitted, np.ones(len(chunk), bool), mean, total)
