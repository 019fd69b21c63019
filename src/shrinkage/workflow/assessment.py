"""The errors of predictions on rows that took no part in making them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from shrinkage.data.prediction import linear_predictor
from shrinkage.data.rows import in_sample
from shrinkage.data.storage import Array, Matrix
from shrinkage.families import FAMILIES
from shrinkage.selection.error_sums import ErrorSums
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.parts import ROW
from shrinkage.tables.reading import TypedBatch
from shrinkage.tables.schema import Schema
from shrinkage.tables.table import Table
from shrinkage.workflow.fold_plan import FoldPlan

WORST = 5  # rows
KEPT_PAIRS = 20_000
# The order in which an assessment holds its errors.
CHOSEN, EACH_MODEL, BASELINE = 0, slice(1, -1), -1


@dataclass(frozen=True)
class Predictors:
    """The models that one split fitted. It is small, since it travels to the workers."""

    schema: Schema
    coefs: Array  # one row per model
    intercepts: Array
    chosen: int
    baseline: float  # the mean of the training targets

    def predictions(self, X: Matrix) -> Array:
        """In the target's own units, a row each: the chosen model's, each model's, the baseline."""
        each = self.schema.target.predicted(linear_predictor(X, self.coefs, self.intercepts)).T
        return np.vstack([each[self.chosen], each, np.full(each.shape[1], self.baseline)])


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
    blocks = Encoder(outer[0].schema).in_blocks(table.batches("Measuring"))
    found = blocks.reduce(partial(_out_of_fold, plan, outer, table.rows), _merged)
    if not found.errors.rows:
        raise ValueError("No held-out row has any weight, so the error cannot be measured.")
    return found


def assess_on(table: Table, predictors: Predictors) -> Assessment:
    """Predict all rows of another table."""
    encoder, name = Encoder(predictors.schema), predictors.schema.target.name
    assess = partial(_on_all, encoder, predictors, max(table.rows, 1))
    found = encoder.in_blocks(table.batches("Scoring")).reduce(assess, _merged)
    if not found.errors.rows:
        raise ValueError(f"{table.parts[0].source} has no rows with a value in {name!r}.")
    return found


def _out_of_fold(
    plan: FoldPlan, outer: list[Predictors], total: int, batch: TypedBatch
) -> Assessment:
    folds, tested = plan.fold_of(batch), np.zeros(len(batch), bool)
    predictions, encoder = np.zeros((len(outer[0].coefs) + 2, len(batch))), None
    for split, predictors in zip(plan.nesting.outer, outer, strict=True):
        if encoder is None or encoder.schema is not predictors.schema:
            encoder = Encoder(predictors.schema)
            X = encoder.matrix(batch.frame)
        rows = np.isin(np.arange(plan.nesting.folds), split.test)[folds].nonzero()[0]
        predictions[:, rows], tested[rows] = predictors.predictions(X)[:, rows], True
    assert encoder is not None
    return _assessed(encoder, batch, predictions, tested, total)


def _on_all(encoder: Encoder, predictors: Predictors, total: int, batch: TypedBatch) -> Assessment:
    predictions = predictors.predictions(encoder.matrix(batch.frame))
    return _assessed(encoder, batch, predictions, np.ones(len(batch), bool), total)


def _assessed(
    encoder: Encoder, batch: TypedBatch, predictions: Array, tested: Array, total: int
) -> Assessment:
    """`total` is the number of rows in all batches."""
    target, weight = encoder.schema.target, encoder.weights(batch.frame)
    y, family = target.values(batch.frame), FAMILIES[target.family]
    weight = tested * (1.0 if weight is None else weight)
    predictions = np.where(weight > 0, predictions, y)  # so that no wild one meets a weight of 0
    deviances, rows = weight * family.deviance(y, predictions[CHOSEN]), batch.frame[ROW].to_numpy()
    largest = np.argpartition(-deviances, WORST)[:WORST] if len(y) > WORST else range(len(y))
    worst = sorted(
        ((float(deviances[i]), batch.source, int(rows[i])) for i in largest), reverse=True
    )
    kept = (weight > 0) & in_sample(batch.start, len(batch), KEPT_PAIRS / total)
    pairs = np.column_stack([y[kept], predictions[CHOSEN, kept]])
    return Assessment(ErrorSums.of(y, predictions, weight, family), worst, pairs)


def _merged(parts: Sequence[Assessment]) -> Assessment:
    return Assessment(
        ErrorSums.merged([part.errors for part in parts]),
        sorted((row for part in parts for row in part.worst), reverse=True)[:WORST],
        np.concatenate([part.pairs for part in parts]),
    )
