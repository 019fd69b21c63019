"""Delimited text, cut into parts at the ends of rows.

A regular file is read where it lies: UTF-8, well quoted, every row as long as the header. Any
other is first copied to a regular one by the `csv` module, which is slower but names the row at
fault.
"""

import csv
import gzip
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import TextIO

import polars as pl

from shrinkage.tables import parts
from shrinkage.tables.names import counted, quoted
from shrinkage.tables.parts import (
    HEAD_ROWS,
    ROW,
    Part,
    ReadOptions,
    header_names,
    header_row,
    numbered_names,
    without_empty_rows,
)

SEPARATORS = ("\t", ";", "|", ",", " ")  # a comma is last but one, as it may be a decimal comma
LONGEST_LINE = 2**24


@dataclass(frozen=True)
class TextPart(Part):
    path: Path
    start: int
    separator: str

    def read(self, numeric: Collection[str] = ()) -> pl.DataFrame:
        with self.path.open("rb") as file:
            file.seek(self.start)
            data = file.read(self.size)
        schema = {name: pl.Float64 if name in numeric else pl.String for name in self.names}
        try:
            frame = pl.read_csv(data, has_header=False, separator=self.separator, schema=schema)
        except pl.exceptions.ComputeError:
            if not numeric:
                raise
            return self.read()
        frame = self._numbered(frame)
        if b" " in data:
            frame = frame.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))
        return without_empty_rows(frame.select(pl.exclude(ROW), ROW))


@dataclass(frozen=True)
class Layout:
    path: Path
    source: str
    encoding: str | None
    separator: str
    skipped: int  # rows above the data
    names: tuple[str, ...]

    def open(self) -> TextIO:
        opener = gzip.open if self.path.suffix.lower() == ".gz" else open
        return opener(self.path, "rt", encoding=self.encoding or "utf-8-sig", newline="")  # type: ignore[operator]


def layout_of(path: Path, source: str, wanted: Collection[str], options: ReadOptions) -> Layout:
    """The separator is the one under which a row names the wanted columns, and rows line up."""
    layout = Layout(path, source, options.encoding, ",", 0, ())
    with layout.open() as file:
        lines = list(islice(_lines(file, source), HEAD_ROWS))
    if not "".join(lines).strip():
        raise ValueError(f"{source} is empty.")
    if "\0" in lines[0]:
        raise ValueError(_not_text(source))
    choices = []
    for rank, separator in enumerate([options.separator] if options.separator else SEPARATORS):
        rows = list(_reader(iter(lines), separator))
        place, found = header_row(rows, wanted if options.header else ())
        widths = [len(row) for row in rows[place:] if row]
        even = round(widths.count(widths[0]) / len(widths), 1) if widths else 0
        several = len(rows[place]) > 1 and (separator != " " or even > 0.8)
        choices.append(((found, several, even, -rank), separator, place, rows[place]))
    _, separator, place, cells = max(choices)
    while options.header and cells and not cells[-1].strip():
        cells = cells[:-1]
    if options.header:
        return replace(
            layout, separator=separator, skipped=place + 1, names=header_names(cells, source)
        )
    first = _first_filled(lines, separator)
    return replace(
        layout, separator=separator, skipped=first, names=numbered_names(len(cells), source)
    )


def _first_filled(lines: list[str], separator: str) -> int:
    """Without a header, only lines too short to be rows are titles."""
    widths = [len(row) for row in _reader(iter(lines), separator)]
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
        "with --encoding, such as --encoding cp1252, --encoding latin-1 or --encoding utf-16."
    )


def _reader(lines: Iterator[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    csv.field_size_limit(LONGEST_LINE)
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def regular_parts(layout: Layout) -> list[Part] | None:
    """The parts of the file as it lies, or None if it is not regular."""
    separator, width, found = layout.separator.encode(), len(layout.names), []
    if (
        layout.encoding
        or layout.path.suffix.lower() == ".gz"
        or separator == b" "
        or len(separator) > 1
    ):
        return None
    edge = re.escape(separator) + rb"\r\n"
    quoted_cell = re.compile(rb'"(?<![^' + edge + rb']")(?:[^"]++|"")*+"(?![^' + edge + rb"])")
    with layout.path.open("rb") as file:
        head = b"".join(file.readline(LONGEST_LINE) for _ in range(layout.skipped))
        if head.count(b"\r") != head.count(b"\r\n") or b'"' in quoted_cell.sub(
            b"", head.removeprefix(b"\xef\xbb\xbf")
        ):
            return None
        if any(b"\n" in cell for cell in quoted_cell.findall(head)):
            return None
        row, start = layout.skipped + 1, file.tell()
        while data := file.read(parts.PART_BYTES) + file.readline(LONGEST_LINE):
            for _ in range(100):  # the cut must not fall inside a quoted cell
                if b'"' not in data or data.count(b'"') % 2 == 0:
                    break
                data += file.readline(LONGEST_LINE)
            data = data if file.peek(1) else data.rstrip(b"\r\n")
            bare = quoted_cell.sub(b"q", data) if b'"' in data else data
            rows = bare.count(b"\n") + (not bare.endswith(b"\n"))
            if not _is_regular(bare, separator, rows, width) or not _is_utf8(data):
                return None
            found.append(
                TextPart(
                    layout.source,
                    layout.names,
                    row,
                    len(data),
                    layout.path,
                    start,
                    layout.separator,
                )
            )
            row, start = row + rows, file.tell()
    return list(found)


def _is_regular(bare: bytes, separator: bytes, rows: int, width: int) -> bool:
    others = bytes(set(range(256)) - set(separator + b'\n"'))
    skeleton = bare.translate(None, others).removesuffix(b"\n") + b"\n"
    lone_return = b"\r" in bare and bare.count(b"\r") != bare.count(b"\r\n")
    return bool(bare) and not lone_return and skeleton == (separator * (width - 1) + b"\n") * rows


def _is_utf8(data: bytes) -> bool:
    return data.isascii() or data.decode(errors="ignore").encode() == data


def regular_copy(layout: Layout, path: Path) -> Layout:
    """Write the rows to `path` as a regular file, each keeping its row number."""
    width, number = len(layout.names), 0
    separator = layout.separator if layout.separator in SEPARATORS[:-1] else ","
    with layout.open() as file, path.open("w", encoding="utf-8", newline="") as copy:
        writer = csv.writer(copy, delimiter=separator)
        try:
            rows = _reader(_lines(file, layout.source), layout.separator, strict=True)
            for number, row in enumerate(rows, 1):
                if number <= layout.skipped:
                    row = [""] * width
                writer.writerow(row if len(row) == width else _fitted(row, number, layout))
        except csv.Error as error:
            raise ValueError(
                f"{layout.source}, row {number + 1}: a quotation mark is out of place ({error}). "
                "Close it, or double any that belongs inside a quoted cell."
            ) from None
    return replace(layout, path=path, encoding=None, separator=separator)


def _fitted(row: list[str], number: int, layout: Layout) -> list[str]:
    """A row of another length than the header, if it is plain what it means."""
    width, text = len(layout.names), "".join(row).strip()
    remark = len(row) == 1 and (text.startswith(("#", "```")) or (width > 2 and " " in text))
    if not text or (remark and not any(mark in text for mark in "\t;|")):
        return [""] * width
    if len(row) > width and not "".join(row[width:]).strip():
        return row[:width]
    raise ValueError(
        f"{layout.source}, row {number}: it has {counted(len(row), 'cell')}, starting with "
        f"{quoted(row[0])}, but the table has {counted(width, 'column')}. Give each row one cell "
        f"per column, with quotes around any that holds {layout.separator!r}, or set --separator."
    )
