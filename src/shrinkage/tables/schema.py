"""How each column becomes numbers. A model file stores this, so that any batch can be predicted."""

from typing import Annotated

import msgspec
import numpy as np
import polars as pl

from shrinkage.data.storage import Array
from shrinkage.tables.cells import Mark, level_keys
from shrinkage.tables.times import Order, clock_column, days_and_hours

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
OTHER_SPELLINGS = {"true": ("1", "T", "yes"), "false": ("0", "F", "no")}
FEW_LEVELS = 100  # among more, a missing cell that has no column counts as a rare level
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Record(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    pass


class Quantity(Record, frozen=True, kw_only=True, tag_field="kind"):
    name: str
    fill: float  # the training median, used for a missing cell
    indicator: bool  # whether a second column marks the missing cells
    low: float
    high: float
    clip: tuple[float, float] | None = None

    @property
    def width(self) -> int:
        """The number of columns that it is encoded as."""
        return len(self.labels())

    def labels(self) -> list[str]:
        return [self.name, f"{self.name} (missing)"][: 1 + self.indicator]

    def encode(self, frame: pl.DataFrame) -> list[Array]:
        """One array per label."""
        series = frame.get_column(self.name)
        values = (series.fill_null(self.fill) if series.has_nulls() else series).to_numpy()
        values = values if self.clip is None else np.clip(values, *self.clip)
        return [values, series.is_null().to_numpy()] if self.indicator else [values]


class Number(Quantity, frozen=True, kw_only=True, tag="number"):
    mark: Mark = "."
    unit: str = ""


class Date(Quantity, frozen=True, kw_only=True, tag="date"):
    """A trend in days since 1970, and the local month, weekday and hour as categories."""

    order: Order | None  # of day and month, if the training dates showed one
    hours: list[Annotated[int, msgspec.Meta(ge=0, lt=24)]] = []  # those seen, if they varied

    def labels(self) -> list[str]:
        months = [f"{self.name} month={month}" for month in MONTHS]
        weekdays = [f"{self.name} weekday={weekday}" for weekday in WEEKDAYS]
        hours = [f"{self.name} hour={hour}" for hour in self.hours]
        return [f"{self.name} (days)", *super().labels()[1:], *months, *weekdays, *hours]

    def encode(self, frame: pl.DataFrame) -> list[Array]:
        clock = frame.get_column(clock_column(self.name))
        known, (day, hour) = clock.is_not_null().to_numpy(), days_and_hours(clock.fill_null(0))
        month = day.astype("datetime64[D]").astype("datetime64[M]").astype(int) % 12
        weekday = (day + 3) % 7  # 1 January 1970 was a Thursday
        cycles = (month, range(12)), (weekday, range(7)), (hour, self.hours)
        hot = [(at == each) & known for at, choices in cycles for each in choices]
        return [*super().encode(frame), *hot]


class Category(Record, frozen=True, kw_only=True, tag_field="kind", tag="category"):
    """One column per level, then one for all other levels and one for missing cells, if kept."""

    name: str
    levels: list[str]
    pooled: bool
    indicator: bool
    shares: list[Share]  # of the training rows, by column; a cell with no column gets these
    numeric: bool = False  # the levels are numbers, so 020 and 20.0 are one level

    def __post_init__(self) -> None:
        keys = level_keys(pl.Series(self.levels, dtype=pl.String))
        if len(self.shares) != len(self.labels()) or keys.n_unique() < len(keys):
            raise ValueError(f"the levels of {self.name!r} repeat or do not match their shares")

    @property
    def width(self) -> int:
        """The number of columns that it is encoded as."""
        return len(self.shares)

    def labels(self) -> list[str]:
        extra = ["(other)"] * self.pooled + ["(missing)"] * self.indicator
        taken = set(self.levels)
        extra = [f"({label})" if label in taken else label for label in extra]
        return [f"{self.name}={level}" for level in (*self.levels, *extra)]

    def codes(self, series: pl.Series) -> Array:
        """The place of each cell's level, or -1."""
        present = series.drop_nulls().unique()
        keys = level_keys(pl.Series([*self.levels, *present], dtype=pl.String)).to_list()
        known = dict(zip(keys, range(len(self.levels)), strict=False))
        for key, spellings in OTHER_SPELLINGS.items():
            known = dict.fromkeys(spellings, known[key]) | known if key in known else known
        places = [known.get(key, -1) for key in keys[len(self.levels) :]]
        found = series.replace_strict(present, places, default=-1, return_dtype=pl.Int64)
        return found.to_numpy(writable=True)

    def columns(self, series: pl.Series) -> Array:
        """The column that each cell sets to 1, or -1 where it has none."""
        codes, missing = self.codes(series), series.is_null().to_numpy()
        if self.pooled:
            codes[codes < 0] = len(self.levels)
        if not self.indicator and "NA" in self.levels:  # pandas reads that level as missing
            codes[missing] = self.levels.index("NA")
        elif self.indicator or len(self.shares) <= FEW_LEVELS:
            codes[missing] = len(self.shares) - 1 if self.indicator else -1
        return codes


Feature = Number | Date | Category


class Schema(Record, frozen=True, kw_only=True):
    target: str
    features: Annotated[list[Feature], msgspec.Meta(min_length=1)]
    missing: list[str] = []  # the caller's own tokens for a missing cell
    header: bool = True
    log_target: bool = False
    weights: str | None = None
    as_written: bool = False  # the rules of format version 1; see `Reading`

    @property
    def width(self) -> int:
        """The number of encoded columns."""
        return sum(feature.width for feature in self.features)

    def labels(self) -> list[str]:
        return [label for feature in self.features for label in feature.labels()]
