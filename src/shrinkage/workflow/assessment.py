"""The errors of predictions on rows that took no part in making them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from shrinkage.data.rows import in_sample
from shrinkage.data.storage import Array, Matrix, take
from shrinkage.selection.error_sums import ErrorSums
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.parts import ROW
from shrinkage.tables.reading import TypedBatch
from shrinkage.tables.schema import Schema
from shrinkage.tables.table import Table
from shrinkage.workflow.fold_plan import FoldPlan
from shrinkage.workflow.predictors import Predictors

WORST = 5  # rows
KEPT_PAIRS = 20_000
# The order in which an assessment holds its errors.
CHOSEN, EACH_MODEL, BASELINE = 0, slice(1, -1), -1


@dataclass(frozen=True)
class Assessment:
    errors: ErrorSums  # of the `CHOSEN` model, `EACH_MODEL` and the `BASELINE`
    worst: list[tuple[float, str, int]]  # the chosen one's largest deviances, with files and rows
    pairs: Array  # a seeded sample of its (actual, predicted), in the order of the rows

    @property
    def rmse(self) -> float:
        """Of the chosen model."""
        return float(self.errors.rmse[CHOSEN])

    def figures(self) -> dict[str, float]:
        return {
            "rmse": self.rmse,
            "mae": float(self.errors.mae[CHOSEN]),
            "r2": float(self.errors.r2[CHOSEN]),
            "baseline_rmse": float(self.errors.rmse[BASELINE]),
        }


def assess_out_of_fold(table: Table, plan: FoldPlan, outer: list[Predictors]) -> Assessment:
    """Predict each row by the outer split that held it back."""
    blocks = Encoder(outer[0].chosen.schema).in_blocks(table.batches("Measuring"))
    found = blocks.reduce(partial(_out_of_fold, plan, outer, table.rows), _merged)
    if not found.errors.rows:
        raise ValueError("No held-out row has any weight, so the error cannot be measured.")
    return found


def assess_on(table: Table, predictors: Predictors) -> Assessment:
    """Predict all rows of another table."""
    schema = predictors.chosen.schema
    assess = partial(_on_all, predictors, max(table.rows, 1))
    found = Encoder(schema).in_blocks(table.batches("Scoring")).reduce(assess, _merged)
    if not found.errors.rows:
        name = schema.target.name
        raise ValueError(f"{table.parts[0].source} has no rows with a value in {name!r}.")
    return found


def _out_of_fold(
    plan: FoldPlan, outer: list[Predictors], total: int, batch: TypedBatch
) -> Assessment:
    folds, tested = plan.fold_of(batch), np.zeros(len(batch), bool)
    predictions = np.zeros((len(outer[0].compared) + 2, len(batch)))
    plain: dict[int, Matrix] = {}
    for split, predictors in zip(plan.nesting.outer, outer, strict=True):
        plain = _plain_features(predictors, batch, known=plain)
        rows = np.isin(np.arange(plan.nesting.folds), split.test)[folds].nonzero()[0]
        held_back = {key: take(X, rows) for key, X in plain.items()}
        predictions[:, rows], tested[rows] = predictors.predictions(held_back), True
    return _assessed(outer[0].chosen.schema, batch, predictions, tested, total)


def _on_all(predictors: Predictors, total: int, batch: TypedBatch) -> Assessment:
    predictions = predictors.predictions(_plain_features(predictors, batch, known={}))
    return _assessed(predictors.chosen.schema, batch, predictions, np.ones(len(batch), bool), total)


def _plain_features(
    predictors: Predictors, batch: TypedBatch, known: dict[int, Matrix]
) -> dict[int, Matrix]:
    """Models and splits mostly share their columns, which are then encoded once."""
    models = predictors.chosen, *predictors.compared
    schemas = {id(each.schema.columns): each.schema for each in models}
    return {
        key: known[key] if key in known else Encoder(schema).plain_matrix(batch.frame)
        for key, schema in schemas.items()
    }


def _assessed(
    schema: Schema, batch: TypedBatch, predictions: Array, tested: Array, total: int
) -> Assessment:
    """`total` is the number of rows in all batches."""
    target, weight = schema.target, schema.weights_of(batch.frame)
    y = target.values(batch.frame)
    weight = tested * (1.0 if weight is None else weight)
    predictions = np.where(weight > 0, predictions, y)  # so that no wild one meets a weight of 0
    deviances, rows = weight * (y - predictions[CHOSEN]) ** 2, batch.frame[ROW].to_numpy()
    largest = np.argpartition(-deviances, WORST)[:WORST] if len(y) > WORST else range(len(y))
    worst = sorted(
        ((float(deviances[i]), batch.source, int(rows[i])) for i in largest), reverse=True
    )
    kept = (weight > 0) & in_sample(batch.start, len(batch), KEPT_PAIRS / total)
    pairs = np.column_stack([y[kept], predictions[CHOSEN, kept]])
    return Assessment(ErrorSums.of(y, predictions, weight), worst, pairs)


def _merged(parts: Sequence[Assessment]) -> Assessment:
    return Assessment(
        ErrorSums.merged([part.errors for part in parts]),
        sorted((row for part in parts for row in part.worst), reverse=True)[:WORST],
        np.concatenate([part.pairs for part in parts]),
    )
