"""A fitted model for tables: it predicts, scores, describes and saves itself."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any, Generic, TypeVar, Unpack

import numpy as np
import polars as pl
from msgspec import to_builtins

from shrinkage.data.storage import Array
from shrinkage.docstrings import documented_with
from shrinkage.report.text import coefficients, effects, headline
from shrinkage.tables.names import counted
from shrinkage.tables.schema import TIMES
from shrinkage.text import SHOWN_ROWS, figure, html_summary
from shrinkage.workflow.assessment import assess_on
from shrinkage.workflow.model_file import Details, Saved, as_json, read_model
from shrinkage.workflow.new_data import new_table
from shrinkage.workflow.outputs import atomic, check_outputs
from shrinkage.workflow.predicting import EFFECT, predicted_batches
from shrinkage.workflow.predictors import Predictor, Predictors
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import FileOptions, FileSettings, texts

Value = TypeVar("Value")
SUMMARY = (
    *(
        "target",
        "log_target",
        "rows",
        "model",
        "terms",
        "alpha",
        "l1_ratio",
        "gamma",
        "scale",
        "gap",
    ),
    *("intercept", "coefficients", "method", "rmse", "mae", "r2", "baseline_rmse"),
    *("effects", "comparison", "stability", "notes"),
)
documented = documented_with(
    data="Paths, a table in memory, or one row: a dict, or a list in the training order.",
    interval="A coverage such as 0.9, to get a lower and an upper bound too.",
    explain="Add the columns of `explain`, with ' (effect)' after each name.",
    keep="Columns of the data to carry along.",
    target="The column or .npy file that holds the target, if it is not the model's own.",
    progress="Show progress bars on standard error.",
    options=f"How to read a file, as for `fit`: {', '.join(FileOptions.__annotations__)}.",
    path="The file's name.",
)


class Field(property, Generic[Value]):
    """A read-only attribute that the saved record holds."""

    def __init__(self, path: str, doc: str) -> None:
        super().__init__(attrgetter(f"saved.{path}"))
        self.__doc__ = doc

    def __get__(self, model: Any, owner: type | None = None) -> Value:  # type: ignore[override]
        return super().__get__(model, owner)


@dataclass(frozen=True, repr=False)
class Model:
    """A model of one column of a table, as `shrinkage.fit` and `shrinkage.load` return it.

    Its attributes, such as `rmse`, `coefficients` and `notes`, are the entries of `summary()`.

    Examples
    --------
    >>> table = {"area": [50.5, 60.5, 70.5, 80.5, 90.5], "price": [101, 121, 141, 161, 181]}
    >>> model = fit(table, "price", model="ridge", alpha=0)
    >>> model.predict({"area": 75}).round()
    array([150.])
    """

    saved: Saved
    details: Details = field(default_factory=Details, compare=False)

    target = Field[str]("schema.target.name", "The name of the column that is predicted.")
    rows = Field[int]("rows", "How many rows the model was fitted on.")
    model = Field[str]("model", "Which model was chosen, such as 'lasso'.")
    terms = Field[str]("terms", "Which terms it has: 'linear', 'curves' or 'pairs'.")
    alpha = Field[float](
        "alpha", "The strength of the penalty, as that model's estimator would take it."
    )
    l1_ratio = Field[float]("l1_ratio", "The share of the penalty that is L1.")
    gamma = Field[float]("gamma", "The share of the lasso in a relaxed lasso; otherwise 1.")
    scale = Field[str]("scale", "The scaling that the penalty applied to.")
    gap = Field[float]("gap", "The duality gap, as a share of the null model's loss.")
    intercept = Field[float]("intercept", "The intercept.")
    method = Field[str]("accuracy.method", "How the errors were measured, in words.")
    rmse = Field[float]("accuracy.rmse", "The root mean squared error on held-out rows.")
    mae = Field[float]("accuracy.mae", "The mean absolute error on held-out rows.")
    r2 = Field[float]("accuracy.r2", "The share of variance explained on held-out rows.")
    baseline_rmse = Field[float]("accuracy.baseline_rmse", "The RMSE of predicting the mean.")

    @property
    def log_target(self) -> bool:
        """Whether the logarithm of the target was fitted."""
        return self.saved.schema.target.transform == "log"

    @property
    def coefficients(self) -> dict[str, float]:
        """Each encoded column's coefficient, in the columns' own units."""
        return dict(zip(self.saved.schema.labels(), self.saved.coefficients, strict=True))

    @property
    def comparison(self) -> list[dict[str, Any]]:
        """For each one compared: `model`, `terms`, `log_target`, `alpha`, `nonzero` and `rmse`."""
        return to_builtins(self.saved.comparison)

    @property
    def effects(self) -> dict[str, float]:
        """The standard deviation of what each input column or pair adds, the largest first."""
        return {TIMES.join(effect.columns): effect.size for effect in self.saved.effects}

    @property
    def stability(self) -> dict[str, Any] | None:
        """If it was asked for: `frequencies`, `threshold` and `false_selection_bound`."""
        if (found := self.saved.stability) is None:
            return None
        frequencies = dict(zip(self.saved.schema.plain_labels(), found.frequencies, strict=True))
        return to_builtins(found) | {"frequencies": frequencies}

    @property
    def notes(self) -> list[str]:
        """What the fit changed or doubts."""
        return list(self.saved.notes)

    def summary(self) -> dict[str, Any]:
        """The attributes by name, as `--json` prints them."""
        return {name: value for name in SUMMARY if (value := getattr(self, name)) is not None}

    def __repr__(self) -> str:
        return f"<{self.model} model of {self.target!r}, RMSE {self.rmse:.4g}>"

    def _repr_html_(self) -> str:
        """For a notebook: the errors, the largest effects and the notes."""
        facts = f"RMSE {figure(self.rmse)}, against {figure(self.baseline_rmse)} for the mean."
        rows: Sequence[Sequence[object]]
        if self.terms == "linear":
            headings = ["Feature", "Coefficient", "Per std. dev."]
            rows = [each[:3] for each in coefficients(self.saved) if each.value][:SHOWN_ROWS]
        else:
            headings = ["Column or pair", "Typical effect", "Shape"]
            rows = effects(self.saved, SHOWN_ROWS)
        return html_summary(headline(self.saved), facts, headings, rows, self.notes)

    @documented
    def predict(
        self, data: Any, *, interval: float | None = None, **options: Unpack[FileOptions]
    ) -> Array:
        """One prediction per row. With `interval`, three columns: prediction, lower and upper."""
        frames = list(self.predict_batches(data, interval=interval, **options))
        values = pl.concat(frames).to_numpy(writable=True, order="c")
        return values[:, 0] if interval is None else values

    @documented
    def explain(self, data: Any, **options: Unpack[FileOptions]) -> pl.DataFrame:
        """What each input column, and each pair, adds to each row's linear predictor.

        The first column, `(base)`, is that of the average training row. A row's entries sum to its
        prediction, or under `log_target` to its logarithm, before any floor or ceiling applies.
        """
        frame = pl.concat(self.predict_batches(data, explain=True, **options))[:, 1:]
        return frame.rename(lambda name: name.removesuffix(EFFECT))

    @documented
    def predict_batches(
        self,
        data: Any,
        *,
        interval: float | None = None,
        explain: bool = False,
        keep: str | Sequence[str] = (),
        progress: bool = False,
        **options: Unpack[FileOptions],
    ) -> Iterator[pl.DataFrame]:
        """Frames of the `keep` columns and the predictions, a batch at a time.

        Unseen levels and values outside the training range are logged as warnings at the end.
        """
        settings = FileSettings.of(**options)
        return predicted_batches(
            self.saved, data, interval, explain, texts(keep), settings, Runner(progress)
        )

    @documented
    def score(
        self,
        data: Any,
        *,
        target: Any = None,
        progress: bool = False,
        **options: Unpack[FileOptions],
    ) -> dict[str, Any]:
        """For rows with a target: `rows`, `rmse`, `mae`, `r2`, `baseline_rmse` and `notes`."""
        saved, settings = self.saved, FileSettings.of(**options)
        predictor = Predictor(saved.schema, np.array(saved.coefficients), saved.intercept)
        with new_table(data, saved.schema, settings, Runner(progress), True, target) as table:
            found = assess_on(table, Predictors(predictor, [], saved.target_mean))
        left_out = table.survey.left_out
        notes = [f"Left out {counted(left_out, 'row')} without a target."] if left_out else []
        return {"rows": found.errors.rows, **found.figures(), "notes": notes}

    @documented
    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON, which `shrinkage.load` opens."""
        self._write(path, as_json(self.saved))

    @documented
    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page about the model."""
        from shrinkage.report.page import page  # Matplotlib is slow to load

        self._write(path, page(self.saved, self.details).encode())

    def _write(self, path: str | PathLike[str], content: bytes) -> None:
        check_outputs([path], self.details.inputs)
        with atomic(Path(path).expanduser()) as file:
            file.write(content)


@documented
def load(path: str | PathLike[str]) -> Model:
    """Open a model that `Model.save` or `shrinkage fit --output` wrote.

    >>> fit({"x": [1.5, 2, 3, 4], "y": [3, 4, 6, 8]}, "y").save("model.json")
    >>> load("model.json").rows
    4
    """
    return Model(read_model(Path(path).expanduser()))
