"""Delimited text, cut into parts at the ends of rows.

A regular file is read where it lies: UTF-8, well quoted, every row as long as the header. Any
other is first copied to a regular one by the `csv` module, which is slower but can set aside
a row at fault.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO, TextIO

import polars as pl

from shrinkage.tables import parts
from shrinkage.tables.files import COMPRESSED, decompressed
from shrinkage.tables.parts import (
    HEAD_ROWS,
    Part,
    ReadOptions,
    header_names,
    header_row,
    numbered_names,
    without_empty_rows,
)

SEPARATORS = ("\t", ";", "|", ",", " ")  # a comma is last but one, as it may be a decimal comma
LONGEST_LINE = 2**24
BYTE_ORDER_MARK = b"\xef\xbb\xbf"
# A cell that is several: it has a run of spaces by a number, or numbers not in groups of three.
SEVERAL_CELLS = re.compile(
    r"\d {2,}\S|\S {2,}-?\d|^(?!-?\d{1,3}( \d{3})+([.,]\d+)?$)-?[\d.]+( -?[\d.]+)+$"
)


@dataclass(frozen=True)
class TextPart(Part):
    path: Path
    start: int
    separator: str
    kept_rows: tuple[int, ...] = ()  # they stay though they are empty

    def read(self, wanted: Collection[str], numeric: Collection[str] = ()) -> pl.DataFrame:
        with self.path.open("rb") as file:
            file.seek(self.start)
            # The line in front keeps Polars from taking text such as x^2 for compressed data.
            data = b"\n" + file.read(self.size)
        # The first column comes too, as it is where totals and footnotes are labelled.
        places = [place for place, name in enumerate(self.names) if name in wanted or not place]
        frame = self._parsed(data, places, numeric)
        if len(places) < len(self.names) and all(series.has_nulls() for series in frame):
            frame = self._parsed(data, range(len(self.names)), numeric)  # to tell the empty rows
        return without_empty_rows(self._numbered(frame), self.kept_rows)

    def _parsed(self, data: bytes, places: Sequence[int], numeric: Collection[str]) -> pl.DataFrame:
        schema = {name: pl.Float64 if name in numeric else pl.String for name in self.names}
        columns = list(places) if len(places) < len(schema) else None
        try:
            frame = pl.read_csv(
                data,
                skip_lines=1,
                has_header=False,
                separator=self.separator,
                schema=schema,
                columns=columns,
            )
        except pl.exceptions.ComputeError:
            if not numeric:
                raise
            return self._parsed(data, places, ())
        if b" " in data or b'""' in data:
            frame = frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
        return frame


@dataclass(frozen=True)
class Layout:
    path: Path
    source: str
    encoding: str | None
    separator: str
    skipped: int  # rows above the data
    names: tuple[str, ...]

    def part(self, first_row: int, start: int, size: int) -> TextPart:
        """The rows in these bytes of the file."""
        return TextPart(self.source, self.names, first_row, size, self.path, start, self.separator)

    @contextmanager
    def lines(self) -> Iterator[Iterator[str]]:
        """The file's lines. While they are open, the `csv` module accepts cells of any length."""
        usual_limit = csv.field_size_limit(LONGEST_LINE)
        try:
            with (
                decompressed(self.path) as data,
                io.TextIOWrapper(data, self.encoding or "utf-8-sig", newline="") as file,
            ):
                yield _lines(file, self.source)
        finally:
            csv.field_size_limit(usual_limit)


def layout_of(path: Path, source: str, wanted: Collection[str], options: ReadOptions) -> Layout:
    """The separator, and the header's place and names."""
    layout = Layout(path, source, options.encoding, ",", 0, ())
    with layout.lines() as all_lines:
        lines = list(islice(all_lines, HEAD_ROWS))
        if not "".join(lines).strip():
            raise ValueError(f"{source} is empty.")
        if "\0" in lines[0]:
            raise ValueError(_not_text(source))
        wanted = wanted if options.header else ()
        separator = options.separator or _separator_of(lines, wanted)
        rows = list(csv_reader(iter(lines), separator))
    place, _ = header_row(rows, wanted)
    cells = rows[place]
    if not options.header:
        names, skipped = numbered_names(len(cells), source), _first_filled(rows)
        return replace(layout, separator=separator, skipped=skipped, names=names)
    while cells and not cells[-1].strip():
        cells = cells[:-1]
    if _has_row_names([row for row in rows[place + 1 :] if row], len(rows[place])):
        cells = ["rownames", *cells]
    return replace(
        layout, separator=separator, skipped=place + 1, names=header_names(cells, source)
    )


def _has_row_names(rows: list[list[str]], headings: int) -> bool:
    """Whether each row starts with a name that has no heading, as R's write.table leaves it."""
    whole = rows[:-1] or rows  # the last may have been cut short
    names = {row[0] for row in whole if not re.fullmatch(r"-?\d*[.,]\d+", row[0])}
    return 0 < len(whole) == len(names) and all(len(r) == headings + 1 and r[-1] for r in whole)


def _separator_of(lines: list[str], wanted: Collection[str]) -> str:
    """The one under which a row names the wanted columns, and rows line up."""
    merits, tables = {}, {}
    for separator in SEPARATORS:
        rows = list(csv_reader(iter(lines), separator))
        place, found = header_row(rows, wanted)
        tables[separator] = rows = [row for row in rows[place:] if row] or [[]]
        even = round(sum(len(row) == len(rows[len(rows) // 2]) for row in rows) / len(rows), 1)
        several = min(len(rows[0]), len(rows[len(rows) // 2])) > 1 and (
            separator != " " or even > 0.8
        )
        merits[separator] = found, several, even
    best = max(SEPARATORS, key=merits.__getitem__)
    if best == "\t" and merits[" "] >= merits[best]:  # the tabs may be just more white space
        packed = [any(SEVERAL_CELLS.search(cell.strip()) for cell in row) for row in tables[best]]
        if 2 * sum(packed) > len(packed) and len(tables[" "][0]) > len(tables[best][0]):
            return " "
    return best


def _first_filled(rows: list[list[str]]) -> int:
    """Without a header, only lines too short to be rows are titles."""
    widths = [len(row) for row in rows]
    return next(i for i, width in enumerate(widths) if width > 1 or max(widths) == 1)


def _lines(file: TextIO, source: str) -> Iterator[str]:
    try:
        while line := file.readline(LONGEST_LINE):
            if len(line) == LONGEST_LINE:
                raise ValueError(f"{source} has a line of over {LONGEST_LINE:,} characters.")
            yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise ValueError(_not_text(source)) from None


def _not_text(source: str) -> str:
    return (
        f"{source} is not text in the expected encoding (UTF-8 by default). Name its encoding "
        "with encoding='gb18030' for Chinese, encoding='cp1252' for Western European, "
        "encoding='cp1251' for Russian, encoding='cp932' for Japanese, or encoding='utf-16'."
    )


def csv_reader(lines: Iterator[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == " ":
        lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def regular_parts(layout: Layout) -> list[Part] | None:
    """The parts of the file as it lies, or None if it is not regular."""
    separator, width = layout.separator.encode(), len(layout.names)
    packed = layout.path.suffix.lower() in COMPRESSED
    # One column has no separator to tell a footnote from a cell, or a blank line from a row.
    if layout.encoding or packed or separator == b" " or len(separator) > 1 or width == 1:
        return None
    edge = re.escape(separator) + rb"\r\n"
    quoted_cell = re.compile(rb'"(?<![^' + edge + rb']")(?:[^"]++|"")*+"(?![^' + edge + rb"])")
    found: list[Part] = []
    with layout.path.open("rb") as file:
        file.seek(len(BYTE_ORDER_MARK) * (file.read(3) == BYTE_ORDER_MARK))
        head = b"".join(file.readline(LONGEST_LINE) for _ in range(layout.skipped))
        if head.count(b"\r") != head.count(b"\r\n") or b'"' in quoted_cell.sub(b"", head):
            return None
        if any(b"\n" in cell for cell in quoted_cell.findall(head)):
            return None
        row, start = layout.skipped + 1, file.tell()
        while data := _whole_rows(file, len(layout.names)):
            data = data if file.peek(1) else data.rstrip(b"\r\n")
            bare = quoted_cell.sub(b"q", data) if b'"' in data else data
            rows = bare.count(b"\n") + (not bare.endswith(b"\n"))
            if not _is_regular(bare, separator, rows, width) or not _is_utf8(data):
                return None
            found.append(layout.part(row, start, len(data)))
            row, start = row + rows, file.tell()
    return found


def _whole_rows(file: BinaryIO, columns: int) -> bytes:
    """About a part's worth of bytes, up to the end of a line that is not inside a quoted cell."""
    pieces = [file.read(parts.part_bytes(columns)), file.readline(LONGEST_LINE)]
    quotes, extra = pieces[0].count(b'"') + pieces[1].count(b'"'), 0
    while quotes % 2 and extra < LONGEST_LINE and (line := file.readline(LONGEST_LINE)):
        pieces.append(line)
        quotes, extra = quotes + line.count(b'"'), extra + len(line)
    return b"".join(pieces)


def _is_regular(bare: bytes, separator: bytes, rows: int, width: int) -> bool:
    others = bytes(set(range(256)) - set(separator + b'\n"'))
    skeleton = bare.translate(None, others).removesuffix(b"\n") + b"\n"
    lone_return = b"\r" in bare and bare.count(b"\r") != bare.count(b"\r\n")
    return bool(bare) and not lone_return and skeleton == (separator * (width - 1) + b"\n") * rows


def _is_utf8(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data
