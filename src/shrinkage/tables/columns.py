"""What a model knows of each input column: how to parse new cells, and its plain terms."""

import re
from typing import Annotated, Self

import msgspec
import polars as pl

from shrinkage.data.storage import Array
from shrinkage.tables.amounts import Mark
from shrinkage.tables.cells import level_keys
from shrinkage.tables.formats import Conventions, Format
from shrinkage.tables.record import Record
from shrinkage.tables.survey import Evidence
from shrinkage.tables.terms import IsMissing, Levels, Term, Value, calendar_terms, hour_terms
from shrinkage.tables.times import Order

OTHER_SPELLINGS = {"true": ("1", "T", "yes"), "false": ("0", "F", "no")}
TIME_NAME = re.compile(r"(?i)(^|[\W_])(date|time|timestamp|year|day|week|period)$|日期|时间")
FEW_LEVELS = 100  # among more, a missing cell that has no column counts as a rare level
Hour = Annotated[int, msgspec.Meta(ge=0, lt=24)]
Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class Quantity(Record, frozen=True, kw_only=True, tag_field="kind"):
    name: str
    fill: float  # the training median, used for a missing cell
    indicator: bool  # whether a second column marks the missing cells
    low: float
    high: float
    clip: tuple[float, float] | None = None

    @property
    def input(self) -> str:
        """The table's column that it is read from."""
        return self.name

    @property
    def is_time(self) -> bool:
        """Whether it moves on with the calendar, as far as its kind or its name tells."""
        return isinstance(self, Date) or (
            isinstance(self, Number) and bool(TIME_NAME.search(self.name))
        )

    def _value_terms(self, label: str) -> list[Term]:
        inputs = (self.name,)
        missing = [IsMissing(inputs, [f"{self.name} (missing)"])] * self.indicator
        return [Value(inputs, [label], self.fill, self.clip), *missing]

    def unfamiliar(self, series: pl.Series) -> pl.Series:
        """The cells that lie outside the training range."""
        return series.filter((series < self.low) | (series > self.high))


class Number(Quantity, frozen=True, kw_only=True, tag="number"):
    mark: Mark = "."
    unit: str = ""
    inside: str | None = None  # the column of text in which the number stands before that unit

    @property
    def input(self) -> str:
        return self.inside or self.name

    def terms(self) -> list[Term]:
        return self._value_terms(self.name)

    def format(self, found: Evidence, conventions: Conventions) -> Format:
        if self.inside:
            return Format("inside", self.mark, unit=self.unit, source=self.inside)
        return conventions.number_format(self.name, found, self.unit)

    def clipped(self, low: float, high: float) -> Self:
        return msgspec.structs.replace(self, clip=(low, high))


class Date(Quantity, frozen=True, kw_only=True, tag="date"):
    """A trend in days since 1970, and the local month, weekday and hour as categories."""

    order: Order | None  # of day and month, if the training dates showed one
    hours: list[Hour] = []  # those seen, if they varied

    def terms(self) -> list[Term]:
        return [*self._value_terms(f"{self.name} (days)"), *calendar_terms(self.name, self.hours)]

    def format(self, found: Evidence, conventions: Conventions) -> Format:
        return conventions.date_format(self.name, found, self.order)


class Clock(Quantity, frozen=True, kw_only=True, tag="clock"):
    """A time of day: hours since midnight, and the hour as a category."""

    hours: list[Hour]

    def terms(self) -> list[Term]:
        return [*self._value_terms(f"{self.name} (hours)"), *hour_terms(self.name, self.hours)]

    def format(self, found: Evidence, conventions: Conventions) -> Format:
        return conventions.clock_format(self.name, found)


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
        if len(self.shares) != len(keys) + self.pooled + self.indicator or keys.n_unique() < len(
            keys
        ):
            raise ValueError(f"the levels of {self.name!r} repeat or do not match their shares")

    @property
    def input(self) -> str:
        """The table's column that it is read from."""
        return self.name

    def terms(self) -> list[Term]:
        extra = ["(other)"] * self.pooled + ["(missing)"] * self.indicator
        extra = [f"({label})" if label in self.levels else label for label in extra]
        labels = [f"{self.name}={level}" for level in (*self.levels, *extra)]
        return [Levels((self.name,), labels, self.codes, self.shares)]

    def format(self, found: Evidence, conventions: Conventions) -> Format:
        return Format("code" if self.numeric else "text")

    def unfamiliar(self, series: pl.Series) -> pl.Series:
        """The cells whose level was unseen or rare in training."""
        return series.filter(self._places(series) < 0).drop_nulls()

    def codes(self, frame: pl.DataFrame) -> Array:
        """The column that each cell sets to 1, or -1 where it has none."""
        series = frame.get_column(self.name)
        codes, missing = self._places(series), series.is_null().to_numpy()
        if self.pooled:
            codes[codes < 0] = len(self.levels)
        if not self.indicator and "NA" in self.levels:  # pandas reads that level as missing
            codes[missing] = self.levels.index("NA")
        elif self.indicator or len(self.shares) <= FEW_LEVELS:
            codes[missing] = len(self.shares) - 1 if self.indicator else -1
        return codes

    def _places(self, series: pl.Series) -> Array:
        """The place of each cell's level, or -1."""
        present = series.drop_nulls().unique()
        keys = level_keys(pl.Series([*self.levels, *present], dtype=pl.String)).to_list()
        known = dict(zip(keys, range(len(self.levels)), strict=False))
        for key, spellings in OTHER_SPELLINGS.items():
            known = dict.fromkeys(spellings, known[key]) | known if key in known else known
        places = [known.get(key, -1) for key in keys[len(self.levels) :]]
        found = series.replace_strict(present, places, default=-1, return_dtype=pl.Int64)
        return found.to_numpy(writable=True)


Column = Number | Date | Clock | Category
