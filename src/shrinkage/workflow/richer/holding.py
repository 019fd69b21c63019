"""Keeping a richer model's predictions sane outside the rows that it was trained on."""

from dataclasses import replace

import numpy as np
import polars as pl
from msgspec import structs

from shrinkage.data.storage import Array
from shrinkage.tables.basis import usual_range
from shrinkage.tables.columns import Column, Quantity
from shrinkage.tables.pieces import Piece
from shrinkage.tables.schema import Schema
from shrinkage.tables.target import Target
from shrinkage.workflow.predictors import Predictor

# Predictions may leave the range of the training targets by this share of it. An exponential
# overshoots sooner, and gets less, unless it is meant to follow a trend in time.
LEEWAY, LOG_LEEWAY = 1.0, 0.2
LOG_MARGIN = 0.15  # of a number's usual range, on each side: that takes in a normal one's tails
TREND_POINTS = 200


def bounded(target: Target, values: Array, in_time: bool) -> Target:
    """With a floor and a ceiling for its predictions, from its rates in training."""
    if not (target.is_squared or target.has_log_link):
        return target  # a probability needs none
    margin = (LOG_LEEWAY if target.transform and not in_time else LEEWAY) * np.ptp(values)
    if target.has_log_link:
        return structs.replace(target, ceiling=float(values.max() + margin))
    floor = max(values.min() - margin, 0 if target.never_negative else -np.inf)
    return structs.replace(target, floor=float(floor), ceiling=float(values.max() + margin))


def held_in(schema: Schema, sample: pl.DataFrame, log: bool, time: str | None) -> Schema:
    """With each number held to its training range, but for the `time` that orders the rows."""

    def held(column: Column) -> Column:
        if not isinstance(column, Quantity) or column.name == time:
            return column
        low, high = column.clip or (column.low, column.high)
        if len(values := sample[column.name].drop_nulls().to_numpy().clip(low, high)):
            if time:  # the later rows are yet to come
                low, high = float(values.min()), float(values.max())
            # The exponential of a stray value would be wild.
            if (log or schema.target.has_log_link) and not column.is_time:
                first, last = usual_range(values)
                margin = LOG_MARGIN * (last - first)
                low, high = max(low, first - margin), min(high, last + margin)
        return structs.replace(column, clip=(low, high))

    return structs.replace(schema, columns=[held(column) for column in schema.columns])


def with_trends(predictor: Predictor) -> Predictor:
    """A time's curve goes on at its average slope, for as long again.

    New rows mostly come later, so a flat end would be wrong. It takes one more bend, which is 0
    in every training row.
    """
    schema, coefs = predictor.schema, predictor.coefs
    first_pair = coefs.shape[-1] - len(schema.pairs)
    of_bends = coefs.T[first_pair - len(schema.bends) : first_pair]
    columns, bends, slopes = list(schema.columns), [], []
    for place, (column, feature) in enumerate(zip(schema.columns, schema.starts(), strict=True)):
        if not (isinstance(column, Quantity) and column.is_time and column.clip):
            continue
        low, high = column.clip
        end, points = 2 * high - low, np.linspace(low, high, TREND_POINTS)
        columns[place] = structs.replace(column, clip=(low, end))
        own = zip(schema.bends, of_bends, strict=True)
        if bent := [
            np.multiply.outer(coef, bend.of(points))
            for bend, coef in own
            if bend.feature == feature
        ]:
            bends.append(Piece(feature=feature, side="above", low=high, high=end, origin=high))
            slopes.append(
                np.sum(bent, axis=0) @ (points - points.mean()) / (TREND_POINTS * points.var())
            )
    if columns == schema.columns:
        return predictor
    schema = structs.replace(schema, columns=columns, bends=[*schema.bends, *bends])
    by_column = [*coefs.T[:first_pair], *slopes, *coefs.T[first_pair:]]
    coefs = np.array(by_column).T
    return replace(predictor, schema=schema, coefs=coefs)
