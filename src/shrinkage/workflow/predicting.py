"""Predictions for new rows, a batch at a time."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from shrinkage.data.prediction import linear_predictor
from shrinkage.data.storage import Array, Matrix
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.names import find
from shrinkage.tables.schema import TIMES
from shrinkage.workflow.effects import Effects
from shrinkage.workflow.intervals import bounds, margins
from shrinkage.workflow.model_file import Saved
from shrinkage.workflow.new_data import new_table
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import FileSettings
from shrinkage.workflow.surprises import Surprises

BASE = "(base)"  # the linear predictor of the average training row
EFFECT = " (effect)"  # follows a name, so that the column itself can be kept beside its effect
logger = logging.getLogger("shrinkage")


def predicted_batches(
    saved: Saved,
    data: Any,
    interval: float | None,
    explain: bool,
    keep: Sequence[str],
    settings: FileSettings,
    runner: Runner,
) -> Iterator[pl.DataFrame]:
    """Frames of the `keep` columns and the `Outputs`. Surprises are logged last."""
    schema = saved.schema
    encoder, surprises, outputs = (
        Encoder(schema),
        Surprises(schema),
        Outputs(saved, interval, explain),
    )
    with new_table(data, schema, settings, runner, scored=False, carried=keep) as table:
        for part, start in runner.track(table.placed, "Predicting"):
            kept = list(dict.fromkeys(find(name, part.names, part.source) for name in keep))
            if clash := set(outputs.names) & set(kept):
                raise ValueError(f"Cannot keep {clash.pop()!r}: the output has that column.")
            batch = table.batch(part, start)
            surprises.add(batch)
            for block in encoder.blocks(batch):
                X = encoder.matrix(block.frame)
                unheld = schema.target.unheld(linear_predictor(X, outputs.coefs, saved.intercept))
                surprises.add_predictions(unheld)
                values = outputs.of(X, schema.target.held(unheld))
                found = dict(zip(outputs.names, values, strict=True))
                yield pl.DataFrame({name: block.raw.get_column(name) for name in kept} | found)
    for note in surprises.notes():
        logger.warning(note)


class Outputs:
    """The columns that `predict` writes: the prediction, then any bounds, then any effects."""

    def __init__(self, saved: Saved, interval: float | None, explain: bool) -> None:
        self.saved, self.coefs = saved, np.array(saved.coefficients)
        self.margins = {} if interval is None else margins(saved.residuals, interval)
        self.names = ["prediction", *self.margins]
        self.effects = None
        if explain:
            means = np.array(saved.means or np.zeros(len(self.coefs)))
            self.effects = Effects(saved.schema, self.coefs, means, saved.transfers)
            self.base = saved.intercept + self.coefs @ means
            named = [BASE, *(TIMES.join(group) for group in self.effects.groups)]
            self.names += [name + EFFECT for name in _distinct(named)]

    def of(self, X: Matrix, predictions: Array) -> list[Array]:
        saved, values = self.saved, [predictions]
        if self.margins:
            values += bounds(predictions, self.margins, saved.bands, saved.schema.target)
        if self.effects:
            values += [np.full(len(predictions), self.base), *self.effects.of(X)]
        return values


def _distinct(names: Sequence[str]) -> Iterator[str]:
    """A table may have a column that is named like a pair, and then the pair gets a number."""
    seen: set[str] = set()
    for name in names:
        while name in seen:
            name += " (2)"
        seen.add(name)
        yield name
