"""The model file: JSON, checked as it is read. Opening one runs nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import chain
from math import isfinite
from pathlib import Path
from typing import Annotated, Any

import msgspec

from shrinkage.data.storage import Array
from shrinkage.tables.record import Record
from shrinkage.tables.schema import Schema
from shrinkage.workflow.intervals import Bands
from shrinkage.workflow.settings import Terms
from shrinkage.workflow.transfers import Transfers

FORMAT = "shrinkage-model"
VERSION = 2
LARGEST_FILE = 2**28
Count = Annotated[int, msgspec.Meta(ge=0)]


class Compared(Record, frozen=True, kw_only=True):
    model: str
    terms: Terms = "linear"
    log_target: bool = False
    alpha: float
    nonzero: Count
    # It has the one of these that is the target's measure.
    rmse: float | None = None
    log_loss: float | None = None
    deviance: float | None = None

    @property
    def error(self) -> float:
        return next(each for each in (self.rmse, self.log_loss, self.deviance) if each is not None)


class SavedEffect(Record, frozen=True, kw_only=True):
    columns: Annotated[list[str], msgspec.Meta(min_length=1, max_length=2)]
    size: float  # its standard deviation over the training rows


class Histogram(Record, frozen=True, kw_only=True):
    """How a number's rows are spread, in equal bins that leave out its few most extreme ones."""

    low: float
    high: float
    counts: Annotated[list[Count], msgspec.Meta(min_length=1)]


class Accuracy(Record, frozen=True, kw_only=True):
    method: str
    # For a number:
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None
    baseline_rmse: float | None = None
    # And under another family than the Gaussian:
    deviance: float | None = None
    baseline_deviance: float | None = None
    # For classes:
    log_loss: float | None = None
    baseline_log_loss: float | None = None
    accuracy: float | None = None
    auc: float | None = None
    confusion: list[list[float]] = []  # the held-out rows' weight, by actual and predicted class
    calibration: list[tuple[float, float]] = []  # probabilities, and how often they came true

    def figures(self) -> dict[str, float]:
        found = msgspec.structs.asdict(self)
        return {name: value for name, value in found.items() if isinstance(value, float)}


class Output(Record, frozen=True, kw_only=True):
    """One linear predictor. The names are those of `Saved`, which holds the first itself."""

    target_mean: float
    intercept: float
    coefficients: list[float]
    transfers: Transfers
    effects: list[SavedEffect]


class SavedCurve(Record, frozen=True, kw_only=True):
    measure: str
    alphas: list[float]
    mean: list[float]
    standard_error: list[float]

    def __post_init__(self) -> None:
        if not 0 < len(self.alphas) == len(self.mean) == len(self.standard_error):
            raise ValueError("the curve's lists differ in length")


class SavedStability(Record, frozen=True, kw_only=True):
    frequencies: list[float]
    threshold: float
    false_selection_bound: float


class Saved(Record, frozen=True, kw_only=True):
    format: str = FORMAT
    version: int = VERSION
    schema: Schema
    model: str
    terms: Terms = "linear"
    alpha: float
    l1_ratio: float
    standard_l1_ratio: float | None = None  # the mix as asked for, if it was on y / sd(y)
    gamma: float
    scale: str
    gap: float
    rows: Count
    target_mean: float
    intercept: float
    coefficients: list[float]
    deviations: list[float]
    means: list[float] = []
    transfers: Transfers = msgspec.field(default_factory=Transfers)
    effects: list[SavedEffect] = []  # the largest first
    further_classes: list[Output] = []  # with more than two classes, those after the first
    histograms: dict[str, Histogram] = {}  # by a number's name, if there are curves to draw
    accuracy: Accuracy
    comparison: list[Compared]
    residuals: list[float]
    bands: Bands | None = None
    curve: SavedCurve | None = None
    stability: SavedStability | None = None
    notes: list[str]

    def __post_init__(self) -> None:
        schema, plain = self.schema, len(self.schema.plain_labels())
        lists = [self.coefficients, self.deviations, *([self.means] if self.means else [])]
        if (
            {len(values) for values in lists} != {plain + len(schema.bends) + len(schema.pairs)}
            or (self.stability and len(self.stability.frequencies) != plain)
            or any(piece.feature >= plain for piece in chain(schema.pieces, self.transfers.pieces))
            or any(each.pair >= len(schema.pairs) for each in self.transfers.each)
            or not {name for each in self.effects for name in each.columns} <= set(schema.inputs)
        ):
            raise ValueError("the coefficients do not match the schema's columns")
        if not all(map(isfinite, [self.intercept, *self.coefficients])):
            raise ValueError("a coefficient is not a finite number")
        names = [self.schema.target.name, *(column.name for column in self.schema.columns)]
        if len(set(names)) < len(names) or self.residuals != sorted(self.residuals):
            raise ValueError("a column is named twice, or the residuals are out of order")
        self._check_target()

    def _check_target(self) -> None:
        target, figures = self.schema.target, self.accuracy.figures()
        if len(self.further_classes) != target.loss.outputs - 1:
            raise ValueError("the coefficients do not match the classes")
        wanted = {"accuracy"} if target.classes else {"rmse", "mae", "r2", "baseline_rmse"}
        if not wanted | {target.measure, f"baseline_{target.measure}"} <= set(figures) or any(
            getattr(each, target.measure) is None for each in self.comparison
        ):
            raise ValueError("a measure of the error is missing")
        if self.further_classes:
            sides = {len(self.accuracy.confusion), *map(len, self.accuracy.confusion)}
            if sides != {len(target.classes)} or not self.outputs():  # each checks itself
                raise ValueError("the confusion table does not match the classes")

    @property
    def error(self) -> float:
        """By the target's own measure."""
        return self.accuracy.figures()[self.schema.target.measure]

    def outputs(self) -> list[tuple[str, Saved]]:
        """Each linear predictor as a model of its own, after what its names should end in."""
        if not self.further_classes:
            return [("", self)]
        found, changed = [], msgspec.structs.replace
        own_fields = [{}, *map(msgspec.structs.asdict, self.further_classes)]
        for label, own in zip(self.schema.target.classes, own_fields, strict=True):
            schema = changed(self.schema, target=changed(self.schema.target, classes=[label]))
            found.append((f" [{label}]", changed(self, schema=schema, further_classes=[], **own)))
        return found


@dataclass(frozen=True)
class Details:
    """What a fresh fit knows and a model file leaves out, such as rows of the training data."""

    inputs: Sequence[Path] = ()
    pairs: Array | None = None  # actual and predicted values of tested rows, in the rows' order
    losses: Array | None = None
    path: tuple[Array, Array] | None = None  # alphas, and coefficients per standard deviation
    samples: dict[str, Array] = field(default_factory=dict)  # of numbers; NaN where missing


class _Heading(msgspec.Struct):
    format: str
    version: int


def as_json(saved: Saved) -> bytes:
    """JSON has no infinity or NaN, so such a figure is written as the text "inf" or "nan"."""
    fields = with_non_finite(msgspec.to_builtins(saved), str)
    return msgspec.json.format(msgspec.json.encode(fields), indent=1) + b"\n"


def with_non_finite(value: Any, stand_in: Callable[[float], Any]) -> Any:
    """Nested dicts and lists, with each infinity and NaN replaced by its stand-in."""
    if isinstance(value, dict):
        return {name: with_non_finite(each, stand_in) for name, each in value.items()}
    if isinstance(value, list | tuple):
        return [with_non_finite(each, stand_in) for each in value]
    return stand_in(value) if isinstance(value, float) and not isfinite(value) else value


def _from_version_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Version 1 took cells as written, and wrote null for a figure that was not finite."""

    def restored(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: restored(each) for name, each in value.items()}
        if isinstance(value, list):
            return [restored(each) for each in value]
        return "nan" if value is None else value

    figures = {"gap", "target_mean", "deviations", "accuracy", "comparison", "residuals", "curve"}
    absent = {"curve"} if fields.get("curve") is None else set()
    fields |= {name: restored(fields[name]) for name in (figures - absent) & set(fields)}
    if isinstance(schema := fields.get("schema"), dict):
        transform = "log" if schema.pop("log_target", False) else None
        schema["target"] = {"name": schema.get("target"), "transform": transform}
        schema |= {"columns": schema.pop("features", None), "as_written": True}
        for compared in fields["comparison"] if isinstance(fields.get("comparison"), list) else ():
            if isinstance(compared, dict):
                compared["log_target"] = bool(transform)
    return fields | {"version": 2}


def read_model(path: Path) -> Saved:
    with path.open("rb") as file:
        data = file.read(LARGEST_FILE).removeprefix(b"\xef\xbb\xbf")
    try:
        heading = msgspec.json.decode(data, type=_Heading)
        if heading.format != FORMAT or heading.version < 1:
            raise msgspec.DecodeError(f"its format is {heading.format!r} {heading.version}")
        if heading.version <= VERSION:
            fields = msgspec.json.decode(data)
            fields = _from_version_1(fields) if heading.version == 1 else fields
            return msgspec.convert(fields, Saved, strict=False)  # not strict, to read "inf"
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise ValueError(
            f"{path} is damaged or is not a shrinkage model ({error}). Fit the model again."
        ) from None
    raise ValueError(
        f"{path} has format version {heading.version}, newer than this release reads "
        f"({VERSION}). Upgrade shrinkage."
    )
