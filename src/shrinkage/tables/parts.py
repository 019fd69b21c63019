"""A table is a list of parts, each small enough to read into memory, here or on a worker."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from shrinkage.tables.names import lookup, plain

ROW = "\0row"  # the column that holds each row's number in its file, as a spreadsheet shows it
PART_BYTES = 16 * 2**20
COLUMNS_PER_PART = 5000  # a wider table has larger parts, as each part pays for each column
MOST_COLUMNS = 50_000
HEADER_TRIES = 10  # rows of full width that may be the header
HEAD_ROWS = 60  # the header must be among these


@dataclass(frozen=True)
class ReadOptions:
    header: bool = True
    encoding: str | None = None
    separator: str | None = None
    sheet: str | None = None
    keep_ragged: bool = False  # a row of the wrong length stays, with all its cells missing


@dataclass(frozen=True)
class Part(ABC):
    source: str  # how messages name the file
    names: tuple[str, ...]
    first_row: int
    size: int  # in bytes, roughly

    @abstractmethod
    def read(self, wanted: Collection[str], numeric: Collection[str] = ()) -> pl.DataFrame:
        """At least the `wanted` columns, and `ROW`. Those in `numeric` may come back parsed."""

    def _numbered(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame.hstack([pl.Series(ROW, np.arange(frame.height) + self.first_row)])


def without_empty_rows(frame: pl.DataFrame, kept: Sequence[int] = ()) -> pl.DataFrame:
    """In a table of one column an empty row stays, as it is how a missing cell is written."""
    columns = [series for series in frame if series.name != ROW]
    if len(columns) < 2 or not all(series.has_nulls() for series in columns):
        return frame
    return frame.filter(
        ~pl.all_horizontal(pl.exclude(ROW).is_null()) | pl.col(ROW).is_in(list(kept))
    )


@dataclass(frozen=True)
class FramePart(Part):
    frame: pl.DataFrame

    def read(self, wanted: Collection[str], numeric: Collection[str] = ()) -> pl.DataFrame:
        return self.frame if ROW in self.frame.columns else self._numbered(self.frame)


@dataclass(frozen=True)
class ParquetPart(Part):
    path: Path
    length: int

    def read(self, wanted: Collection[str], numeric: Collection[str] = ()) -> pl.DataFrame:
        scan = pl.scan_parquet(self.path, glob=False, hive_partitioning=False)
        places = [place for place, name in enumerate(self.names) if name in wanted] or [0]
        frame = scan.select(pl.nth(places)).slice(self.first_row - 1, self.length).collect()
        frame.columns = [self.names[place] for place in places]
        return self._numbered(frame)


@dataclass(frozen=True)
class ArrayPart(Part):
    """Rows of one or two `.npy` files, side by side."""

    paths: tuple[Path, ...]
    length: int

    def read(self, wanted: Collection[str], numeric: Collection[str] = ()) -> pl.DataFrame:
        rows = slice(self.first_row - 1, self.first_row - 1 + self.length)
        arrays = [np.load(path, mmap_mode="r", allow_pickle=False)[rows] for path in self.paths]
        # Each array keeps its type, as long whole numbers may be labels.
        native = (np.asarray(a, a.dtype.newbyteorder("=")).reshape(len(a), -1) for a in arrays)
        columns = (column for array in native for column in array.T)
        return self._numbered(pl.DataFrame(dict(zip(self.names, columns, strict=True))))


@dataclass(frozen=True)
class PartitionPart(Part):
    """A part of a file, and the columns that the names of its folders hold."""

    inner: Part
    values: tuple[str | None, ...]

    @classmethod
    def of(cls, part: Part, values: dict[str, str | None]) -> Part:
        """The part with those of the columns that it lacks."""
        added = {name: value for name, value in values.items() if not lookup(name, part.names)}
        if not added:
            return part
        names = header_names([*part.names, *added], part.source)
        return cls(part.source, names, part.first_row, part.size, part, tuple(added.values()))

    @property
    def separator(self) -> str:
        return getattr(self.inner, "separator", ",")

    def read(self, wanted: Collection[str], numeric: Collection[str] = ()) -> pl.DataFrame:
        own, added = self.names[: -len(self.values)], self.names[-len(self.values) :]
        frame = replace(self.inner, names=own).read(wanted, numeric)
        if isinstance(self.inner, FramePart):
            frame = frame.rename(dict(zip(self.inner.names, own, strict=True)))
        return frame.with_columns(
            pl.lit(value, pl.String).alias(name)
            for name, value in zip(added, self.values, strict=True)
        )


def part_bytes(columns: int) -> int:
    """The size of a part of a table with so many columns."""
    return PART_BYTES * (1 + columns // COLUMNS_PER_PART)


def header_row(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> tuple[int, int]:
    """The place of the header below any titles, and how many of the wanted names it holds."""
    keys = {plain(name) for name in wanted if not name.isdecimal()}  # a number could be any cell
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    widest = max(map(len, filled))
    wide = [i for i, cells in enumerate(filled) if 2 * len(cells) > widest] or [0]
    # A survey's header may be mostly blank. It still has several cells, and names the target.
    blank = [i for i in range(wide[0]) if len(filled[i]) > 1 and len(rows[i]) >= len(rows[wide[0]])]
    places = [*wide[:HEADER_TRIES], *blank]
    found = [len(keys.intersection(map(plain, filled[i]))) for i in places]
    return places[found.index(max(found))], max(found)


def header_names(cells: Sequence[str], source: str) -> tuple[str, ...]:
    """A blank name becomes `column 3`, and a name that comes again becomes `name (2)`."""
    if len(cells) > MOST_COLUMNS:
        raise ValueError(f"{source} has {len(cells):,} columns; the limit is {MOST_COLUMNS:,}.")
    names: dict[str, None] = {}
    copies: Counter[str] = Counter()
    for place, cell in enumerate(cells, 1):
        name = first = cell.strip() or f"column {place}"
        if name[0] + name[-1] == "^$":  # Polars would take it for a pattern
            raise ValueError(f"{source}: rename {name!r}, which starts with ^ and ends with $.")
        while name in names:
            copies[first] += 1
            name = f"{first} ({copies[first] + 1})"
        names[name] = None
    return tuple(names)


def numbered_names(width: int, source: str) -> tuple[str, ...]:
    return header_names([str(place) for place in range(1, width + 1)], source)
