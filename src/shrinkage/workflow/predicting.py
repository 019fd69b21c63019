"""Predictions for new rows, a batch at a time."""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from shrinkage.data.prediction import linear_predictor
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.names import find
from shrinkage.workflow.intervals import margins
from shrinkage.workflow.model_file import Saved
from shrinkage.workflow.new_data import new_table
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import FileSettings
from shrinkage.workflow.surprises import Surprises

logger = logging.getLogger("shrinkage")


def predicted_batches(
    saved: Saved,
    data: Any,
    interval: float | None,
    keep: Sequence[str],
    settings: FileSettings,
    runner: Runner,
) -> Iterator[pl.DataFrame]:
    """Frames of the `keep` columns, the prediction and any interval. Surprises are logged last."""
    schema, coefs = saved.schema, np.array(saved.coefficients)
    shifts = {"prediction": 0.0} | ({} if interval is None else margins(saved.residuals, interval))
    encoder, surprises = Encoder(schema), Surprises(schema)
    with new_table(data, schema, settings, runner, scored=False, carried=keep) as table:
        for part, start in runner.track(table.placed, "Predicting"):
            kept = list(dict.fromkeys(find(name, part.names, part.source) for name in keep))
            if clash := shifts.keys() & kept:
                raise ValueError(f"Cannot keep {clash.pop()!r}: the output has that column.")
            batch = table.batch(part, start)
            surprises.add(batch)
            for block in encoder.blocks(batch):
                eta = linear_predictor(encoder.matrix(block.frame), coefs, saved.intercept)
                outputs = {
                    name: schema.target.predicted(eta + shift) for name, shift in shifts.items()
                }
                yield pl.DataFrame({name: block.raw.get_column(name) for name in kept} | outputs)
    for note in surprises.notes():
        logger.warning(note)
