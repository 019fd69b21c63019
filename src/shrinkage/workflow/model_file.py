"""The model file: JSON, checked as it is read. Opening one runs nothing."""

from pathlib import Path
from typing import Annotated

import msgspec

from shrinkage.tables.encoding import width_of
from shrinkage.tables.schema import Record, Schema

FORMAT = "shrinkage-model"
VERSION = 1
LARGEST_FILE = 2**28
Count = Annotated[int, msgspec.Meta(ge=0)]


class Compared(Record, frozen=True, kw_only=True):
    model: str
    alpha: float
    nonzero: Count
    rmse: float


class Accuracy(Record, frozen=True, kw_only=True):
    method: str
    rmse: float
    mae: float
    r2: float
    baseline_rmse: float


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
    alpha: float
    l1_ratio: float
    gamma: float
    scale: str
    gap: float
    rows: Count
    target_mean: float
    intercept: float
    coefficients: list[float]
    deviations: list[float]
    accuracy: Accuracy
    comparison: list[Compared]
    residuals: list[float]
    curve: SavedCurve | None = None
    stability: SavedStability | None = None
    notes: list[str]

    def __post_init__(self) -> None:
        lists = [self.coefficients, self.deviations]
        lists += [self.stability.frequencies] if self.stability else []
        if {len(values) for values in lists} != {width_of(self.schema)}:
            raise ValueError("the coefficients do not match the schema's columns")
        names = [self.schema.target, *(feature.name for feature in self.schema.features)]
        if len(set(names)) < len(names) or self.residuals != sorted(self.residuals):
            raise ValueError("a column is named twice, or the residuals are out of order")


class _Heading(msgspec.Struct):
    format: str
    version: int


def as_json(saved: Saved) -> bytes:
    return msgspec.json.format(msgspec.json.encode(saved), indent=1) + b"\n"


def read_model(path: Path) -> Saved:
    with path.open("rb") as file:
        data = file.read(LARGEST_FILE).removeprefix(b"\xef\xbb\xbf")
    try:
        heading = msgspec.json.decode(data, type=_Heading)
        if heading.format != FORMAT or heading.version < 1:
            raise msgspec.DecodeError(f"its format is {heading.format!r} {heading.version}")
        if heading.version <= VERSION:
            return msgspec.json.decode(data, type=Saved)
    except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
        raise ValueError(
            f"{path} is damaged or is not a shrinkage model ({error}). Fit the model again."
        ) from None
    raise ValueError(
        f"{path} has format version {heading.version}, newer than this release reads "
        f"({VERSION}). Upgrade shrinkage."
    )
