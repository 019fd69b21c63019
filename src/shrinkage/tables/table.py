"""Parts of a table as a source of typed rows."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shrinkage.data.rows import Mapped, Source
from shrinkage.data.storage import Array
from shrinkage.tables.files import Watch
from shrinkage.tables.formats import Format
from shrinkage.tables.parts import FramePart, Part
from shrinkage.tables.reading import Place, Reading, Survey, TypedBatch

GUESS_ROWS = 2000
IN_MEMORY_BYTES = 64 * 2**20  # a larger table is read again, a part at a time, for each pass

MakeSource = Callable[[Sequence[Any], str], Source[Any]]  # from items and a word for progress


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
                parts = [_in_memory(part, reading) for part in parts]
            watch = Watch([])
        self.parts, self.reading, self._unsettled = parts, reading, reading
        self._watch, self._make_source = watch, make_source
        self._batches: list[TypedBatch] | None = None
        self.skip([])

    def skip(self, places: Iterable[Place]) -> None:
        """Survey the table, without these rows or any that were skipped before.

        Rows get new numbers, so this undoes `settle`, `leave_out` and `repeat`.
        """
        reading = replace(self._unsettled, skipped=self._unsettled.skipped.union(places))
        self.reading = self._unsettled = reading
        if len(self.parts) > 1 and not self.in_memory:
            with self._watch:
                reading = replace(reading, formats=self._simple_at_first())
        self._survey(reading)

    def target_labels(self) -> Counter[str]:
        """Take the target for labels from now on, and count the rows of each spelling."""
        if not self._unsettled.has_classes:
            self.reading = self._unsettled = replace(self._unsettled, has_classes=True)
            if self.survey.left_out:  # some of those may have a class after all
                self.skip([])
        only = replace(self._unsettled, names=[self.reading.target or ""], carried=())
        return self._source(self.parts, "Reading").reduce(only.target_labels, _all_counts)

    def _survey(self, reading: Reading) -> None:
        self.survey = self._source(self.parts, "Reading").reduce(reading.survey, Survey.merged)
        self.rows = sum(self.survey.lengths)

    def _source(self, items: Sequence[Any], doing: str) -> Source[Any]:
        return Watched(self._make_source(items, doing), self._watch)

    def _simple_at_first(self) -> dict[str, Format]:
        """Columns that start as numbers with a decimal point. Parsing them as such is faster.

        Whole numbers prove nothing: 4.321 or a long label may follow.
        """
        first = _in_memory(self.parts[0], self.reading)
        head = replace(first, frame=first.frame.head(GUESS_ROWS))
        return {
            name: Format("number", simple=True)
            for name, found in self.reading.survey(head).evidence.items()
            if found["mark ."] and not found["not simple"]
        }

    def settle(self, formats: dict[str, Format]) -> None:
        """Fix which typed columns there are, and how each is read."""
        names = list(dict.fromkeys(form.source or name for name, form in formats.items()))
        target, before = self.reading.target or "", self.reading.formats
        self.reading, self._batches = replace(self.reading, formats=formats, names=names), None
        if (
            target in formats
            and not formats[target].simple
            and formats[target] != before.get(target)
        ):
            # More rows may lack a target now. Only its own column need be read to count them.
            survey, only = self.survey, {target: formats[target]}
            self._survey(replace(self.reading, formats=only, names=[target]))
            self.survey = replace(survey, lengths=self.survey.lengths)

    def leave_out(self, numbers: Array) -> None:
        """From now on, pass over the rows that now have these sorted numbers."""
        self.rows -= len(numbers)
        if (gone := self.reading.passed_over) is not None:
            before = np.searchsorted(gone - np.arange(len(gone)), numbers, "right")
            numbers = np.union1d(gone, numbers + before)
        self.reading, self._batches = replace(self.reading, passed_over=numbers), None

    def repeat(self, weights: str, copies: Array) -> None:
        """From now on, give so many copies of each row, which share its weight."""
        self.reading, self._batches = replace(self.reading, tally=(weights, copies)), None
        self.rows = int(copies.sum())

    @property
    def placed(self) -> list[tuple[Part, int]]:
        starts = np.cumsum([0, *self.survey.lengths]).tolist()
        return list(zip(self.parts, starts, strict=False))

    def batches(self, doing: str) -> Source[TypedBatch]:
        if not self.in_memory:
            return Mapped(self._source(self.placed, doing), partial(Reading.batch, self.reading))
        self._batches = self._batches or [self.reading.batch(placed) for placed in self.placed]
        return self._make_source(self._batches, doing)

    def batch(self, part: Part, start: int) -> TypedBatch:
        """One of the `placed` parts, read here and now."""
        with self._watch.only(part.source):
            return self.reading.batch((part, start))


def _all_counts(parts: Sequence[Counter[str]]) -> Counter[str]:
    return sum(parts, Counter())


def _in_memory(part: Part, reading: Reading) -> FramePart:
    frame = part.read(set(reading.own_names(part).values()))
    return FramePart(part.source, part.names, part.first_row, 0, frame)


@dataclass(frozen=True)
class Watched:
    """A source whose files must not change during a pass."""

    source: Source[Any]
    watch: Watch

    def reduce[Result](
        self, function: Callable[[Any], Result], merge: Callable[[Sequence[Result]], Result]
    ) -> Result:
        with self.watch:
            return self.source.reduce(function, merge)
