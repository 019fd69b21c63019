"""Parts of a table as a source of typed rows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from shrinkage.data.rows import Mapped, Result, Source
from shrinkage.data.storage import Array
from shrinkage.tables import cells, times
from shrinkage.tables.files import Watch
from shrinkage.tables.names import find
from shrinkage.tables.parts import ROW, FramePart, Part
from shrinkage.tables.survey import Evidence, Format, evidence_of, merged_evidence

NUMBER = "\0number"  # a column that keeps `TypedBatch.numbers` for rows that are not consecutive
GUESS_ROWS = 2000
IN_MEMORY_BYTES = 64 * 2**20  # a larger table is read again, a part at a time, for each pass

MakeSource = Callable[[Sequence[Any], str], Source[Any]]  # from items and a word for progress


@dataclass(frozen=True)
class TypedBatch:
    """Typed rows. `start` counts the rows before them, leaving out those without a target."""

    frame: pl.DataFrame
    source: str
    start: int
    raw: pl.DataFrame  # the same rows as they were read

    def __len__(self) -> int:
        return self.frame.height

    @property
    def numbers(self) -> Array:
        """Each row's place among all the rows that are used."""
        if NUMBER in self.frame.schema:
            return self.frame.get_column(NUMBER).to_numpy()
        return np.arange(self.start, self.start + len(self))

    def block(self, offset: int, length: int) -> "TypedBatch":
        frame, raw = self.frame.slice(offset, length), self.raw.slice(offset, length)
        return TypedBatch(frame, self.source, self.start + offset, raw)


@dataclass(frozen=True)
class Survey:
    evidence: dict[str, Evidence]
    lengths: list[int]  # rows kept, by part
    left_out: int  # rows without a target


@dataclass(frozen=True)
class Reading:
    """Which columns to take from each part, and which cells and rows count as missing."""

    names: Sequence[str]
    missing: list[str]
    target: str | None = None
    formats: dict[str, Format] = field(default_factory=dict)
    repeats: Array | None = None  # the sorted numbers of rows to leave out
    # For models of format version 1: 50% is 50, a time's offset is dropped, a missing token matches
    # only numbers that are written plainly, and stored numbers are all taken as float64.
    as_written: bool = False

    def tidy(
        self, part: Part, as_text: Collection[str] = ()
    ) -> tuple[pl.DataFrame, pl.DataFrame, int]:
        """The tidy columns, the same rows as read, and the number of rows without a target."""
        present = set(part.names)
        own = {
            name: name if name in present else find(name, part.names, part.source)
            for name in self.names
        }
        raw = part.read(
            {own[name] for name, form in self.formats.items() if form.simple} - set(as_text)
        )
        columns = [
            self._without_missing(
                cells.tidy(raw.get_column(own[name]).alias(name), self.as_written)
            )
            for name in self.names
        ]
        frame = pl.DataFrame([*columns, raw.get_column(ROW)])
        if self.target is None:
            return frame, raw, 0
        target = frame.get_column(self.target)
        kept = target.is_not_null()
        if target.dtype == pl.String:
            kept &= ~cells.is_no_number(target)
        left_out = len(kept) - int(kept.sum())
        return (frame.filter(kept), raw.filter(kept), left_out) if left_out else (frame, raw, 0)

    def _without_missing(self, series: pl.Series) -> pl.Series:
        series = cells.without_tokens(series, self.missing, any_mark=not self.as_written)
        form = self.formats.get(series.name)
        if self.missing and form and form.kind == "number" and not self.as_written:
            # Only now is it known what 1,234 and 12 kg stand for. A token of 5 matches 5%.
            written = cells.numbers(series, form.mark, percent=1)
            absent = written.is_in(cells.token_values(self.missing).implode()).fill_null(False)
            series = series.set(absent, None)
        return series

    def _typed(self, series: pl.Series, form: Format) -> list[pl.Series]:
        if form.kind == "date":
            clock, instant = times.moments_in_time(series, form.order or "day-first")
            trend = clock if self.as_written else instant
            return [trend.alias(series.name), clock.alias(times.clock_column(series.name))]
        if form.kind == "number":
            return [cells.numbers(series, form.mark, percent=1 if self.as_written else 0.01)]
        return [cells.levels(series, form.kind == "code", self.as_written)]

    def survey(self, part: Part) -> Survey:
        frame, raw, left_out = self.tidy(part)
        rows = frame.get_column(ROW)
        evidence = {
            name: evidence_of(frame.get_column(name), rows, part.source) for name in self.names
        }
        for name, dtype in raw.schema.items():
            if name in evidence and dtype in (pl.Categorical, pl.Enum):
                evidence[name].counts["declared labels"] = 1
        return Survey(evidence, [frame.height], left_out)

    def batch(self, placed: tuple[Part, int], as_text: Collection[str] = ()) -> TypedBatch:
        """The typed rows of a part and its first number. `raw` has `as_text` columns as typed."""
        part, start = placed
        frame, raw, _ = self.tidy(part, as_text)
        typed = (self._typed(frame.get_column(name), form) for name, form in self.formats.items())
        frame = pl.DataFrame([*chain(*typed), frame.get_column(ROW)])
        if self.repeats is not None:
            kept = ~np.isin(np.arange(start, start + frame.height), self.repeats)
            frame, raw = frame.filter(kept), raw.filter(kept)
            start -= int(np.searchsorted(self.repeats, start))
        return TypedBatch(frame, part.source, start, raw)


def _merged_surveys(parts: Sequence[Survey]) -> Survey:
    evidence = {
        name: merged_evidence([p.evidence[name] for p in parts]) for name in parts[0].evidence
    }
    lengths = [length for part in parts for length in part.lengths]
    return Survey(evidence, lengths, sum(part.left_out for part in parts))


class Table:
    """Reads its parts once to survey them; after `settle`, it gives typed batches."""

    def __init__(
        self,
        parts: Sequence[Part],
        watch: Watch,
        reading: Reading,
        make_source: MakeSource,
        hold: bool,
    ) -> None:
        """`watch` covers the parts' files. `hold` allows a small table to be kept in memory."""
        self.separators = {getattr(part, "separator", ",") for part in parts}
        self.in_memory = hold and sum(part.size for part in parts) <= IN_MEMORY_BYTES
        if self.in_memory:
            with watch:
                parts = [FramePart(p.source, p.names, p.first_row, 0, p.read()) for p in parts]
            watch = Watch([])
        self.parts, self.reading = parts, reading
        self._watch, self._make_source = watch, make_source
        if len(parts) > 1 and not self.in_memory:
            with watch:
                reading = replace(reading, formats=self._simple_at_first())
        self._survey(reading)
        self._batches: list[TypedBatch] | None = None

    def _survey(self, reading: Reading) -> None:
        self.survey = self._source(self.parts, "Reading").reduce(reading.survey, _merged_surveys)
        self.rows = sum(self.survey.lengths)

    def _source(self, items: Sequence[Any], doing: str) -> Source[Any]:
        return Watched(self._make_source(items, doing), self._watch)

    def _simple_at_first(self) -> dict[str, Format]:
        """Columns that start as numbers with a decimal point. Parsing them as such is faster.

        Whole numbers prove nothing: 4.321 or a long label may follow.
        """
        first = self.parts[0]
        head = FramePart(
            first.source, first.names, first.first_row, 0, first.read().head(GUESS_ROWS)
        )
        return {
            name: Format("number", simple=True)
            for name, found in self.reading.survey(head).evidence.items()
            if found["mark ."] and not found["not simple"]
        }

    def settle(self, formats: dict[str, Format]) -> None:
        """Fix how the columns are read."""
        reading = replace(self.reading, formats=formats, names=list(formats))
        self.reading, self._batches = reading, None
        target = formats.get(reading.target or "")
        if reading.missing and target and not target.simple:  # more rows may lack a target now
            evidence = self.survey.evidence
            self._survey(reading)
            self.survey = replace(self.survey, evidence=evidence)

    def leave_out(self, repeats: Array) -> None:
        """From now on, pass over the rows with these sorted numbers."""
        self.reading, self._batches = replace(self.reading, repeats=repeats), None
        self.rows -= len(repeats)

    @property
    def placed(self) -> list[tuple[Part, int]]:
        starts = np.cumsum([0, *self.survey.lengths]).tolist()
        return list(zip(self.parts, starts, strict=False))

    def batches(self, doing: str) -> Source[TypedBatch]:
        if not self.in_memory:
            return Mapped(self._source(self.placed, doing), partial(Reading.batch, self.reading))
        self._batches = self._batches or [self.reading.batch(placed) for placed in self.placed]
        return self._make_source(self._batches, doing)

    def batch(self, part: Part, start: int, as_text: Collection[str]) -> TypedBatch:
        """One of the `placed` parts, read here and now. `raw` has `as_text` columns as typed."""
        with self._watch.only(part.source):
            return self.reading.batch((part, start), as_text)


@dataclass(frozen=True)
class Watched:
    """A source whose files must not change during a pass."""

    source: Source[Any]
    watch: Watch

    def reduce(
        self, function: Callable[[Any], Result], merge: Callable[[Sequence[Result]], Result]
    ) -> Result:
        with self.watch:
            return self.source.reduce(function, merge)
