"""A term turns typed columns into columns of X. A model is a sum of terms."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from shrinkage.data.storage import Array
from shrinkage.tables.times import clock_column, days_and_hours

MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
FIRST_WEEKDAY = WEEKDAYS.index("Thu")  # of 1 January 1970


@dataclass(frozen=True)
class Term(ABC):
    inputs: tuple[str, ...]  # the table's columns that it reads
    labels: Sequence[str]  # one for each column of X that it fills

    @abstractmethod
    def encode(self, frame: pl.DataFrame, out: Array, training: bool) -> None:
        """Fill in the term's columns, which are given as zeros."""


@dataclass(frozen=True)
class Value(Term):
    """A number as it is."""

    fill: float  # for a missing cell
    clip: tuple[float, float] | None

    def values(self, frame: pl.DataFrame) -> Array:
        series = frame.get_column(self.inputs[0])
        values = (series.fill_null(self.fill) if series.has_nulls() else series).to_numpy()
        return values if self.clip is None else np.clip(values, *self.clip)

    def encode(self, frame: pl.DataFrame, out: Array, training: bool) -> None:
        out[:, 0] = self.values(frame)


@dataclass(frozen=True)
class IsMissing(Term):
    """1 where a cell is missing."""

    def encode(self, frame: pl.DataFrame, out: Array, training: bool) -> None:
        out[:, 0] = frame.get_column(self.inputs[0]).is_null().to_numpy()


@dataclass(frozen=True)
class Levels(Term):
    """An indicator for each level, of which a row has one at most.

    A row without any is predicted as the average level, which `shares` gives. In training it gets
    zeros: small shares could be all that varies in a column, and would earn it a huge coefficient.
    """

    codes: Callable[[pl.DataFrame], Array]  # each row's place among the labels, or -1
    shares: Sequence[float] | None = None

    def encode(self, frame: pl.DataFrame, out: Array, training: bool) -> None:
        codes = self.codes(frame)
        known = (codes >= 0).nonzero()[0]
        out[known, codes[known]] = 1
        if self.shares and not training:
            out[codes < 0] = self.shares


def calendar_terms(name: str, hours: Sequence[int]) -> list[Term]:
    """A date's month and weekday, and its hour if it has any of these, by the local clock."""
    return [
        _cycle(name, "month", MONTHS),
        _cycle(name, "weekday", WEEKDAYS),
        *hour_terms(name, hours),
    ]


def hour_terms(name: str, hours: Sequence[int]) -> list[Term]:
    return [_cycle(name, "hour", hours, hours)] if hours else []


def _cycle(name: str, cycle: str, values: Sequence[object], hours: Sequence[int] = ()) -> Term:
    return Levels(
        (name,), [f"{name} {cycle}={each}" for each in values], _Calendar(name, cycle, hours)
    )


@dataclass(frozen=True)
class _Calendar:
    column: str
    cycle: str
    hours: Sequence[int]

    def __call__(self, frame: pl.DataFrame) -> Array:
        clock = frame.get_column(clock_column(self.column))
        day, hour = days_and_hours(clock.fill_null(0))
        if self.cycle == "month":
            codes = day.astype("datetime64[D]").astype("datetime64[M]").astype(int) % len(MONTHS)
        elif self.cycle == "weekday":
            codes = (day + FIRST_WEEKDAY) % len(WEEKDAYS)
        else:
            places = np.full(24, -1)
            places[list(self.hours)] = np.arange(len(self.hours))
            codes = places[hour]
        return np.where(clock.is_null().to_numpy(), -1, codes)
