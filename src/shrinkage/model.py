"""A fitted model for tables: it predicts, scores, describes and saves itself."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl
from msgspec import to_builtins

from shrinkage.data.storage import Array
from shrinkage.docstrings import documented_with
from shrinkage.report.text import coefficients, effects, errors_line, headline, ranked_effects
from shrinkage.tables.names import counted
from shrinkage.text import SHOWN_ROWS, html_summary
from shrinkage.workflow.assessment import assess_on
from shrinkage.workflow.model_file import Details, Saved, as_json, read_model
from shrinkage.workflow.new_data import new_table
from shrinkage.workflow.outputs import atomic, check_outputs
from shrinkage.workflow.predicting import EFFECT, predicted_batches, predictors_of
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import FileOptions, FileSettings, texts
lazy from shrinkage.report.page import page  # Matplotlib is slow to load

SUMMARY = (
    *("target", "family", "classes", "log_target", "rows", "model", "terms", "alpha", "l1_ratio"),
    *("gamma", "scale", "gap", "intercept", "coefficients", "method"),
    *("rmse", "mae", "r2", "baseline_rmse", "deviance", "baseline_deviance"),
    *("log_loss", "baseline_log_loss", "accuracy", "auc", "confusion"),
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


class Field[Value](property):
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
    A measure of error that does not suit the target is None.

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
    family = Field[str]("schema.target.family", "The loss, such as 'gaussian' or 'binomial'.")
    method = Field[str]("accuracy.method", "How the errors were measured, in words.")
    rmse = Field[float]("accuracy.rmse", "The root mean squared error on held-out rows.")
    mae = Field[float]("accuracy.mae", "The mean absolute error on held-out rows.")
    r2 = Field[float]("accuracy.r2", "The share of variance explained on held-out rows.")
    baseline_rmse = Field[float]("accuracy.baseline_rmse", "The RMSE of predicting the mean.")
    deviance = Field[float]("accuracy.deviance", "The mean deviance on held-out rows.")
    baseline_deviance = Field[float]("accuracy.baseline_deviance", "That of predicting the mean.")
    log_loss = Field[float]("accuracy.log_loss", "The mean log loss on held-out rows.")
    baseline_log_loss = Field[float]("accuracy.baseline_log_loss", "That of the classes' shares.")
    accuracy = Field[float]("accuracy.accuracy", "The share of held-out rows classified rightly.")
    auc = Field[float]("accuracy.auc", "For two classes, the area under the held-out ROC curve.")

    @property
    def classes(self) -> list[Any] | None:
        """The sorted classes, if any: booleans or whole numbers if they spell such, or text."""
        labels = self.saved.schema.target.classes
        if [label.lower() for label in labels] == ["false", "true"]:
            return [False, True]
        are_whole = all(re.fullmatch(r"-?\d{1,18}(\.0*)?", label) for label in labels)
        return (
            [int(label.partition(".")[0]) for label in labels] if are_whole else [*labels]
        ) or None

    @property
    def confusion(self) -> list[list[float]] | None:
        """The held-out rows of each class, by the class that they were given."""
        return [list(row) for row in self.saved.accuracy.confusion] or None

    @property
    def intercept(self) -> Any:
        """The intercept; with more than two classes, a list of one for each."""
        intercepts = [own.intercept for _, own in self.saved.outputs()]
        return intercepts if len(intercepts) > 1 else intercepts[0]

    @property
    def log_target(self) -> bool:
        """Whether the logarithm of the target was fitted."""
        return self.saved.schema.target.transform == "log"

    @property
    def coefficients(self) -> dict[str, float]:
        """Each encoded column's coefficient, in the columns' own units.

        With more than two classes each has its own, under a name such as `age [setosa]`.
        """
        labels = self.saved.schema.labels()
        return {
            label + ending: value
            for ending, own in self.saved.outputs()
            for label, value in zip(labels, own.coefficients, strict=True)
        }

    @property
    def comparison(self) -> list[dict[str, Any]]:
        """For each one compared: `model`, `terms`, `log_target`, `alpha`, `nonzero`, its error."""
        return [
            {name: value for name, value in each.items() if value is not None}
            for each in to_builtins(self.saved.comparison)
        ]

    @property
    def effects(self) -> dict[str, float]:
        """The standard deviation of what each input column or pair adds, the largest first."""
        return {each.name: each.effect.size for each in ranked_effects(self.saved)}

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
        measure = self.saved.schema.target.measure_in_words
        return f"<{self.model} model of {self.target!r}, {measure} {self.saved.error:.4g}>"

    def _repr_html_(self) -> str:
        """For a notebook: the errors, the largest effects and the notes."""
        facts = errors_line(self.saved.accuracy.figures())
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
        """One prediction or class per row. With `interval`: prediction, lower and upper."""
        frame = pl.concat(self.predict_batches(data, interval=interval, **options))
        if classes := self.classes:
            labels = self.saved.schema.target.classes
            return np.array(classes)[frame["prediction"].cast(pl.Enum(labels)).to_physical()]
        values = frame.to_numpy(writable=True, order="c")
        return values[:, 0] if interval is None else values

    @documented
    def predict_proba(self, data: Any, **options: Unpack[FileOptions]) -> Array:
        """By row, the probability of each of the `classes`."""
        if not self.classes:
            raise ValueError(f"{self.target!r} is a number, and has no classes. Use predict.")
        frame = pl.concat(self.predict_batches(data, **options))
        return frame[:, 1:].to_numpy(writable=True, order="c")

    @documented
    def explain(self, data: Any, **options: Unpack[FileOptions]) -> pl.DataFrame:
        """What each input column, and each pair, adds to each row's linear predictor.

        The first column, `(base)`, is that of the average training row. A row's entries sum to its
        prediction, or under `log_target` to its logarithm, before any floor or ceiling applies.
        Under another family they sum to the log odds, or to the logarithm of the mean. With more
        than two classes, each has such columns, which sum to its score.
        """
        frame = pl.concat(self.predict_batches(data, explain=True, **options))
        frame = frame[:, 1 + len(self.classes or ()) :]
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
        """For rows with a target: `rows`, `notes`, and the measures of error that suit it."""
        saved, settings = self.saved, FileSettings.of(**options)
        with new_table(data, saved.schema, settings, Runner(progress), True, target) as table:
            found = assess_on(table, predictors_of(saved))
        left_out = table.survey.left_out
        notes = [f"Left out {counted(left_out, 'row')} without a target."] if left_out else []
        return {"rows": found.rows, **found.figures(), "notes": notes}

    @documented
    def save(self, path: str | PathLike[str]) -> None:
        """Write the model as JSON, which `shrinkage.load` opens."""
        self._write(path, as_json(self.saved))

    @documented
    def report(self, path: str | PathLike[str]) -> None:
        """Write one self-contained HTML page about the model."""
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
