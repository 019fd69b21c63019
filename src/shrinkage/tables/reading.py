"""One part of a table, read: as evidence for the survey, or as typed rows."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain

import numpy as np
import polars as pl

from shrinkage.data.storage import Array
from shrinkage.tables import cells
from shrinkage.tables.formats import Format
from shrinkage.tables.names import find, lookup
from shrinkage.tables.parts import ROW, Part
from shrinkage.tables.survey import Evidence, evidence_of, merged_evidence

NUMBER = "\0number"  # a column that keeps `TypedBatch.numbers` for rows that are not consecutive
LAST_ROWS = 12  # of a file: totals and footnotes are sought among these

Place = tuple[str, int]  # a file and a row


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
        kept = self.frame.get_column(NUMBER, default=None)
        return np.arange(self.start, self.start + len(self)) if kept is None else kept.to_numpy()

    def block(self, offset: int, length: int) -> TypedBatch:
        if not offset and length >= len(self):
            return self
        frame, raw = self.frame.slice(offset, length), self.raw.slice(offset, length)
        return TypedBatch(frame, self.source, self.start + offset, raw)


@dataclass(frozen=True)
class Survey:
    evidence: dict[str, Evidence]
    lengths: list[int]  # rows kept, by part
    left_out: int  # rows without a target
    first_rows: dict[str, pl.DataFrame]  # of each file, as they were read
    last_rows: dict[str, pl.DataFrame]

    @classmethod
    def merged(cls, parts: Sequence[Survey]) -> Survey:
        names, last_rows = parts[0].evidence, dict(parts[0].last_rows)
        for source, rows in chain(*(part.last_rows.items() for part in parts[1:])):
            both = [last_rows[source], rows] if source in last_rows else [rows]
            last_rows[source] = pl.concat(both, how="diagonal_relaxed").tail(LAST_ROWS)
        return cls(
            {name: merged_evidence([part.evidence[name] for part in parts]) for name in names},
            [length for part in parts for length in part.lengths],
            sum(part.left_out for part in parts),
            dict(chain(*(part.first_rows.items() for part in reversed(parts)))),
            last_rows,
        )


@dataclass(frozen=True)
class Reading:
    """Which columns to take from each part, and which cells and rows count as missing."""

    names: Sequence[str]
    missing: list[str]  # tokens, each perhaps after a column's name and =
    target: str | None = None
    formats: dict[str, Format] = field(default_factory=dict)  # by the name of the typed column
    skipped: frozenset[Place] = frozenset()  # rows that are no data, such as totals
    passed_over: Array | None = None  # the sorted numbers of more rows to leave out
    tally: tuple[str, Array] | None = None  # a column of weights, and each row's number of copies
    carried: Sequence[str] = ()  # columns that are wanted only as they were typed
    # For models of format version 1: 50% is 50, a time's offset is dropped, a missing token matches
    # only numbers that are written plainly, and stored numbers are all taken as float64.
    as_written: bool = False
    has_classes: bool = False  # the target holds labels

    @cached_property
    def _tokens(self) -> dict[str | None, list[str]]:
        """By the column that they are for; under None, those for all."""
        tokens: dict[str | None, list[str]] = {None: []}
        for text in self.missing:
            splits = [(text[:i], text[i + 1 :]) for i, mark in enumerate(text) if mark == "="]
            named = [
                (name, token) for given, token in splits if (name := lookup(given, self.names))
            ]
            name, token = named[0] if named and not self.as_written else (None, text)
            tokens.setdefault(name, []).append(token)
        return tokens

    def own_names(self, part: Part) -> dict[str, str]:
        """How the part spells each name."""
        present = set(part.names)
        return {
            n: n if n in present else find(n, part.names, part.source)
            for n in (*self.names, *self.carried)
        }

    def _read(self, part: Part) -> tuple[pl.DataFrame, dict[str, pl.Series]]:
        """The rows as they were read, and the tidy columns."""
        own = self.own_names(part)
        simple = {own[name] for name, form in self.formats.items() if form.simple}
        raw = part.read(set(own.values()), simple - {own[name] for name in self.carried})
        if skipped := [row for source, row in self.skipped if source == part.source]:
            raw = raw.filter(~raw.get_column(ROW).is_in(skipped))
        tidy = (
            cells.tidy(raw.get_column(own[name]).alias(name), self.as_written)
            for name in self.names
        )
        return raw, {series.name: self._without_missing(series) for series in tidy}

    def _without_missing(self, series: pl.Series) -> pl.Series:
        tokens = self._tokens[None] + self._tokens.get(series.name, [])
        series = cells.without_tokens(series, tokens, any_mark=not self.as_written)
        form = self.formats.get(series.name)
        if tokens and form and form.kind == "number" and not self.as_written:
            # Only now is it known what 1,234 and 12 kg stand for. A token of 5 matches 5%.
            written = replace(form, factors=dict.fromkeys(form.factors, 1.0)).numbers(series)
            absent = written.is_in(cells.token_values(tokens).implode()).fill_null(False)
            series = series.set(absent, None)
        return series

    def _has_target(self, tidy: dict[str, pl.Series]) -> pl.Series | None:
        """Which rows have one; None if all do, or if none is needed."""
        if self.target is None:
            return None
        target, form = tidy[self.target], self.formats.get(self.target)
        if form is not None and not form.simple:
            target = form.numbers(target)
        elif target.dtype == pl.String:
            is_missing = cells.is_no_class if self.has_classes else cells.is_no_number
            target = target.set(is_missing(target).fill_null(False), None)
        return target.is_not_null() if target.has_nulls() else None

    def survey(self, part: Part) -> Survey:
        raw, tidy = self._read(part)
        kept, rows = self._has_target(tidy), raw.get_column(ROW)
        if kept is not None:
            rows, tidy = rows.filter(kept), pl.DataFrame(tidy).filter(kept).to_dict()
        evidence = evidence_of(list(tidy.values()), rows.to_numpy(), part.source)
        for name, dtype in raw.schema.items():
            if name in evidence and isinstance(dtype, pl.Categorical | pl.Enum):
                evidence[name].counts["declared labels"] = 1
        # Gathering copies the rows, where a slice would keep the whole part in memory.
        places = np.arange(raw.height)
        first, last = (
            {part.source: raw[at]} if len(at) else {} for at in (places[:1], places[-LAST_ROWS:])
        )
        return Survey(evidence, [len(rows)], raw.height - len(rows), first, last)

    def target_labels(self, part: Part) -> Counter[str]:
        """How many rows have each spelling."""
        labels = cells.levels(self._read(part)[1][self.target or ""], numeric=False).drop_nulls()
        return Counter(dict(labels.alias("").value_counts().rows()))

    def batch(self, placed: tuple[Part, int]) -> TypedBatch:
        """The typed rows of a part, and the number of its first."""
        part, start = placed
        raw, tidy = self._read(part)
        typed = (
            form.typed(tidy[form.source or name], name, self.as_written)
            for name, form in self.formats.items()
        )
        frame = pl.DataFrame([*chain(*typed), raw.get_column(ROW)])
        if (has_target := self._has_target(tidy)) is not None:
            frame, raw = frame.filter(has_target), raw.filter(has_target)
        if self.passed_over is not None:
            kept = ~np.isin(np.arange(start, start + frame.height), self.passed_over)
            frame, raw = frame.filter(kept), raw.filter(kept)
            start -= int(np.searchsorted(self.passed_over, start))
        if self.tally is not None:
            weights, copies = self.tally
            own, start = copies[start : start + frame.height], int(copies[:start].sum())
            rows = np.arange(frame.height).repeat(own)
            frame, raw = (
                frame.with_columns(frame.get_column(weights) / pl.Series(own))[rows],
                raw[rows],
            )
        return TypedBatch(frame, part.source, start, raw)
