"""The errors of predictions on rows that took no part in making them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shrinkage.data.rows import in_sample
from shrinkage.data.storage import Array, Matrix, take
from shrinkage.selection.class_sums import ClassSums
from shrinkage.selection.deviance_validation import row_deviances
from shrinkage.selection.error_sums import ErrorSums
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.parts import ROW
from shrinkage.tables.reading import TypedBatch
from shrinkage.tables.schema import Schema
from shrinkage.tables.table import Table
from shrinkage.tables.target import Target
from shrinkage.workflow.fold_plan import FoldPlan
from shrinkage.workflow.predictors import Predictors

WORST = 5  # rows
KEPT_PAIRS = 20_000
# The order in which an assessment holds its errors.
CHOSEN, EACH_MODEL, BASELINE = 0, slice(1, -1), -1


@dataclass(frozen=True)
class Assessment:
    target: Target
    rows: int  # of positive weight
    weight: float
    deviances: Array  # their sums for the `CHOSEN` model, `EACH_MODEL` and the `BASELINE`
    sums: ErrorSums | ClassSums  # likewise of each, for a number; of the chosen one, for classes
    worst: list[tuple[float, str, int]]  # the chosen one's largest deviances, with files and rows
    pairs: Array  # a seeded sample of its (actual, predicted) numbers, in the order of the rows

    @property
    def errors(self) -> Array:
        """Each one's, by the target's own measure."""
        return self.target.measured(self.deviances / self.weight)

    @property
    def error(self) -> float:
        """Of the chosen model."""
        return float(self.errors[CHOSEN])

    def figures(self) -> dict[str, float]:
        measure, sums = self.target.measure, self.sums
        figures = {measure: self.error, f"baseline_{measure}": float(self.errors[BASELINE])}
        if isinstance(sums, ClassSums):
            has_auc = len(self.target.classes) == 2 and sums.confusion.any(1).all()
            ranking = {"auc": sums.auc} if has_auc else {}
            return figures | {"accuracy": sums.accuracy} | ranking
        of_numbers = {
            "rmse": sums.rmse.item(CHOSEN),
            "mae": sums.mae.item(CHOSEN),
            "r2": sums.r2.item(CHOSEN),
            "baseline_rmse": sums.rmse.item(BASELINE),
        }
        return of_numbers if self.target.is_squared else of_numbers | figures


def assess_out_of_fold(table: Table, plan: FoldPlan, outer: list[Predictors]) -> Assessment:
    """Predict each row by the outer split that held it back."""
    blocks = Encoder(outer[0].chosen.schema).in_blocks(table.batches("Measuring"))
    found = blocks.reduce(partial(_out_of_fold, plan, outer, table.rows), _merged)
    if not found.rows:
        raise ValueError("No held-out row has any weight, so the error cannot be measured.")
    return found


def assess_on(table: Table, predictors: Predictors) -> Assessment:
    """Predict all rows of another table."""
    schema = predictors.chosen.schema
    assess = partial(_on_all, predictors, max(table.rows, 1))
    found = Encoder(schema).in_blocks(table.batches("Scoring")).reduce(assess, _merged)
    if not found.rows:
        name = schema.target.name
        raise ValueError(f"{table.parts[0].source} has no rows with a value in {name!r}.")
    return found


def _out_of_fold(
    plan: FoldPlan, outer: list[Predictors], total: int, batch: TypedBatch
) -> Assessment:
    folds, tested = plan.fold_of(batch), np.zeros(len(batch), bool)
    schema, offsets = outer[0].chosen.schema, _offsets(outer[0], batch)
    scores = np.zeros((len(outer[0].compared) + 2, schema.target.loss.outputs, len(batch)))
    plain: dict[int, Matrix] = {}
    for split, predictors in zip(plan.nesting.outer, outer, strict=True):
        plain = _plain_features(predictors, batch, known=plain)
        rows = np.isin(np.arange(plan.nesting.folds), split.test)[folds].nonzero()[0]
        held_back = {key: take(X, rows) for key, X in plain.items()}
        scores[..., rows], tested[rows] = predictors.scores(held_back, offsets[rows]), True
    return _assessed(schema, batch, scores, tested, total)


def _on_all(predictors: Predictors, total: int, batch: TypedBatch) -> Assessment:
    plain = _plain_features(predictors, batch, known={})
    scores = predictors.scores(plain, _offsets(predictors, batch))
    return _assessed(predictors.chosen.schema, batch, scores, np.ones(len(batch), bool), total)


def _offsets(predictors: Predictors, batch: TypedBatch) -> Array:
    offsets = predictors.chosen.schema.target.offsets(batch.frame)
    return np.zeros(len(batch)) if offsets is None else offsets[:, 0]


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
    schema: Schema, batch: TypedBatch, scores: Array, tested: Array, total: int
) -> Assessment:
    """`scores` are by model, output and row. `total` is the number of rows in all batches."""
    target, weight = schema.target, schema.weights_of(batch.frame)
    y, family, rows = target.values(batch.frame), target.loss, batch.frame[ROW].to_numpy()
    if len(wrong := np.flatnonzero(~family.allows(y))):
        raise ValueError(
            f"{batch.source}, row {rows[wrong[0]]}: the {family.name} family takes "
            f"{family.allowed}, but {target.name!r} is {y[wrong[0]]:g}."
        )
    weight = tested * (1.0 if weight is None else weight)
    scores = np.where(weight > 0, scores, 0)  # so that no wild one meets a weight of 0
    deviances = weight * row_deviances(family, y, scores)
    largest = (
        np.argpartition(-deviances[CHOSEN], WORST)[:WORST] if len(y) > WORST else range(len(y))
    )
    worst = sorted(
        ((float(deviances[CHOSEN, i]), batch.source, int(rows[i])) for i in largest), reverse=True
    )
    sums: ErrorSums | ClassSums
    if target.classes:
        sums, pairs = ClassSums.of(family, y, scores[CHOSEN], weight), np.zeros((0, 2))
    else:
        predictions = family.mean(scores[:, 0])
        kept = (weight > 0) & in_sample(batch.start, len(batch), KEPT_PAIRS / total)
        sums = ErrorSums.of(y, predictions, weight)
        pairs = np.column_stack([y[kept], predictions[CHOSEN, kept]])
    counts = int(np.count_nonzero(weight)), float(weight.sum())
    return Assessment(target, *counts, deviances.sum(1), sums, worst, pairs)


def _merged(parts: Sequence[Assessment]) -> Assessment:
    sums: list[Any] = [part.sums for part in parts]
    return Assessment(
        parts[0].target,
        sum(part.rows for part in parts),
        sum(part.weight for part in parts),
        np.sum([part.deviances for part in parts], axis=0),
        parts[0].sums.merged(sums),
        sorted((row for part in parts for row in part.worst), reverse=True)[:WORST],
        np.concatenate([part.pairs for part in parts]),
    )
