"""A fitted model for tables: it predicts, scores, explains and saves itself."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from msgspec import to_builtins

from shrinkage.data.storage import Array
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.names import counted, find
from shrinkage.workflow.assessment import predicted
from shrinkage.workflow.measuring import measure_on
from shrinkage.workflow.model_file import Saved, as_json, read_model
from shrinkage.workflow.new_data import Surprises, new_table
from shrinkage.workflow.outputs import atomic, check_outputs
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import FileSettings

logger = logging.getLogger("shrinkage")


@dataclass(frozen=True)
class Details:
    """What a fresh fit knows and a model file leaves out, such as rows of the training data."""

    inputs: Sequence[Path] = ()
    pairs: Array | None = None  # actual and predicted values of tested rows, in the rows' order
    losses: Array | None = None
    path: tuple[Array, Array] | None = None  # alphas, and coefficients per standard deviation


@dataclass(frozen=True, repr=False)
class Model:
    """Made by `shrinkage.fit` or `shrinkage.load`. Its methods take the reading options."""

    saved: Saved
    details: Details = field(default_factory=Details, compare=False)

    def __repr__(self) -> str:
        saved = self.saved
        return f"<{saved.model} model of {saved.schema.target!r}, RMSE {saved.accuracy.rmse:.4g}>"

    def __getattr__(self, name: str) -> Any:
        """The entries of `summary`, such as `rmse` and `coefficients`."""
        if name.startswith("_") or name == "saved" or name not in (summary := self.summary()):
            raise AttributeError(f"A Model has no attribute {name!r}.")
        return summary[name]

    def summary(self) -> dict[str, Any]:
        """What `--json` prints."""
        saved, labels = self.saved, self.saved.schema.labels()
        shown = ("rows", "model", "alpha", "l1_ratio", "gamma", "scale", "gap", "intercept")
        found = {"target": saved.schema.target, "log_target": saved.schema.log_target}
        found |= {name: getattr(saved, name) for name in shown}
        found["coefficients"] = dict(zip(labels, saved.coefficients, strict=True))
        found |= to_builtins(saved.accuracy) | {"comparison": to_builtins(saved.comparison)}
        if saved.stability:
            frequencies = dict(zip(labels, saved.stability.frequencies, strict=True))
            found["stability"] = to_builtins(saved.stability) | {"frequencies": frequencies}
        return found | {"notes": list(saved.notes)}

    def predict(self, data: Any, *, interval: float | None = None, **options: Any) -> Array:
        """One prediction per row. With `interval`, three columns: prediction, lower and upper."""
        frames = list(self.predict_batches(data, interval=interval, **options))
        values = pl.concat(frames).to_numpy(writable=True, order="c")
        return values[:, 0] if interval is None else values

    def predict_batches(
        self,
        data: Any,
        *,
        interval: float | None = None,
        keep: Sequence[str] = (),
        progress: bool = False,
        **options: Any,
    ) -> Iterator[pl.DataFrame]:
        """Frames of the `keep` columns and the predictions, a batch at a time.

        Unseen levels and values outside the training range are logged as warnings at the end.
        """
        saved, runner, schema = self.saved, Runner(progress), self.saved.schema
        margins = {} if interval is None else self.margins(interval)
        coefs, surprises, encoder = np.array(saved.coefficients), Surprises(schema), Encoder(schema)
        keep = [keep] if isinstance(keep, str) else keep
        with new_table(data, schema, FileSettings.of(options), runner, scored=False) as table:
            for part, start in runner.track(table.placed, "Predicting"):
                kept = list(dict.fromkeys(find(name, part.names, part.source) for name in keep))
                if clash := {"prediction", *margins}.intersection(kept):
                    raise ValueError(f"Cannot keep {clash.pop()!r}: the output has that column.")
                whole = table.chunk(part, start, as_text=kept)
                surprises.add(whole)
                for chunk in encoder.slices(whole):
                    fitted = predicted(schema, coefs, saved.intercept, encoder.matrix(chunk.frame))
                    columns = {name: chunk.raw.get_column(name) for name in kept} | {
                        "prediction": fitted
                    }
                    for name, margin in margins.items():
                        columns[name] = (
                            fitted * np.exp(margin) if schema.log_target else fitted + margin
                        )
                    yield pl.DataFrame(columns)
        for note in surprises.notes():
            logger.warning(note)

    def margins(self, level: float) -> dict[str, float]:
        """The residuals that a new one falls between, with this chance, by its rank alone."""
        if not 0 < level < 1:
            raise ValueError(f"--interval is a share between 0 and 1, such as 0.9; got {level}.")
        residuals = self.saved.residuals
        rank = int((len(residuals) + 1) * (1 - level) / 2 + 1e-9)
        if not rank:
            most = int(1000 * (len(residuals) - 1) / (len(residuals) + 1)) / 1000
            raise ValueError(
                f"{counted(len(residuals), 'residual')} support --interval {most} at most."
            )
        return {"lower": residuals[rank - 1], "upper": residuals[-rank]}

    def score(
        self, data: Any, *, target: Any = None, progress: bool = False, **options: Any
    ) -> dict[str, Any]:
        """The errors on rows whose target is known. `target` names another column or file."""
        saved, schema = self.saved, self.saved.schema
        with new_table(
            data, schema, FileSettings.of(options), Runner(progress), True, target
        ) as table:
            found = measure_on(
                table,
                schema,
                np.array([saved.coefficients]),
                np.array([saved.intercept]),
                saved.target_mean,
            )
        left_out = table.survey.left_out
        return {
            "rows": found.rows,
            "rmse": float(found.rmse[0]),
            "mae": found.mae,
            "r2": found.r2,
            "baseline_rmse": float(found.rmse[-1]),
            "notes": [f"Left out {counted(left_out, 'row')} without a target."] if left_out else [],
        }

    def save(self, path: str | PathLike[str]) -> None:
        self._write(path, as_json(self.saved))

    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page about the model."""
        from shrinkage.report.page import page

        self._write(path, page(self).encode())

    def _write(self, path: str | PathLike[str], content: bytes) -> None:
        path = Path(path).expanduser()
        check_outputs([path], self.details.inputs)
        with atomic(path) as file:
            file.write(content)


def load(path: str | PathLike[str]) -> Model:
    """Open a model that `Model.save` or `shrinkage fit --output` wrote."""
    return Model(read_model(Path(path).expanduser()))
