"""Delimited text, cut into parts at the ends of rows.

A regular file is read where it lies: UTF-8, well quoted, every row as long as the header. Any
other is first copied to a regular one by the `csv` module, which is slower but names the row at
fault.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice, repeat
from pathlib import Path
from typing import BinaryIO, TextIO

import polars as pl

from shrinkage.tables import parts
from shrinkage.tables.files import COMPRESSED, decompressed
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

    def read(self, numeric: Collection[str] = ()) -> pl.DataFrame:
        with self.path.open("rb") as file:
            file.seek(self.start)
            data = file.read(self.size)
        schema = {name: pl.Float64 if name in numeric else pl.String for name in self.names}
        try:
            # The line in front keeps Polars from taking text such as x^2 for compressed data.
            frame = pl.read_csv(
                b"\n" + data,
                skip_lines=1,
                has_header=False,
                separator=self.separator,
                schema=schema,
            )
        except pl.exceptions.ComputeError:
            if not numeric:
                raise
            return self.read()
        frame = self._numbered(frame)
        if b" " in data or b'""' in data:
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
        rows = list(_reader(iter(lines), separator))
    place, _ = header_row(rows, wanted)
    cells = rows[place]
    if not options.header:
        names, skipped = numbered_names(len(cells), source), _first_filled(rows)
        return replace(layout, separator=separator, skipped=skipped, names=names)
    while cells and not cells[-1].strip():
        cells = cells[:-1]
    return replace(
        layout, separator=separator, skipped=place + 1, names=header_names(cells, source)
    )


def _separator_of(lines: list[str], wanted: Collection[str]) -> str:
    """The one under which a row names the wanted columns, and rows line up."""
    merits, tables = {}, {}
    for separator in SEPARATORS:
        rows = list(_reader(iter(lines), separator))
        place, found = header_row(rows, wanted)
        tables[separator] = rows = [row for row in rows[place:] if row] or [[]]
        even = round(sum(len(row) == len(rows[0]) for row in rows) / len(rows), 1)
        several = len(rows[0]) > 1 and (separator != " " or even > 0.8)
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
        "with encoding=, such as encoding='cp1252', 'latin-1' or 'utf-16'."
    )


def _reader(lines: Iterator[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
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
        while data := _whole_rows(file):
            data = data if file.peek(1) else data.rstrip(b"\r\n")
            bare = quoted_cell.sub(b"q", data) if b'"' in data else data
            rows = bare.count(b"\n") + (not bare.endswith(b"\n"))
            if not _is_regular(bare, separator, rows, width) or not _is_utf8(data):
                return None
            found.append(layout.part(row, start, len(data)))
            row, start = row + rows, file.tell()
    return found


def _whole_rows(file: BinaryIO) -> bytes:
    """About a part's worth of bytes, up to the end of a line that is not inside a quoted cell."""
    pieces = [file.read(parts.PART_BYTES), file.readline(LONGEST_LINE)]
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


def copied_parts(layout: Layout, path: Path) -> list[Part]:
    """Write the rows to `path` as a regular file, and cut it into parts on the way."""
    separator = layout.separator if layout.separator in SEPARATORS[:-1] else ","
    regular, found, first_row = (
        replace(layout, path=path, separator=separator),
        [],
        layout.skipped + 1,
    )
    with layout.lines() as lines, path.open("wb") as copy:
        for text, count in _rewritten(_full_rows(lines, layout), separator):
            start = copy.tell()
            found.append(regular.part(first_row, start, copy.write(text.encode())))
            first_row += count
    return list(found)


def _full_rows(lines: Iterator[str], layout: Layout) -> Iterator[list[str]]:
    """The rows below the header, each with a cell for every column, less blank lines at the end."""
    width, number, blank_lines, has_gaps = len(layout.names), 0, 0, False
    try:
        for number, row in enumerate(_reader(lines, layout.separator, strict=True), 1):
            if number <= layout.skipped:
                continue
            if not row:
                blank_lines += 1
                continue
            yield from repeat([""] * width, blank_lines)
            blank_lines, has_gaps = 0, has_gaps or blank_lines > 0
            yield row if len(row) == width else _fitted(row, number, layout)
        if width == 1 and has_gaps:  # this file writes a missing cell as a blank line
            yield from repeat([""], blank_lines)
    except csv.Error as error:
        raise ValueError(
            f"{layout.source}, row {number + 1}: a quotation mark is out of place ({error}). "
            "Close it, or double any that belongs inside a quoted cell."
        ) from None


def _rewritten(rows: Iterator[list[str]], separator: str) -> Iterator[tuple[str, int]]:
    """The text of each part, and its number of rows."""
    for first in rows:
        text, count = io.StringIO(), 0
        writer = csv.writer(text, delimiter=separator)
        for count, row in enumerate(chain([first], rows), 1):  # noqa: B007
            writer.writerow(row)
            if text.tell() >= parts.PART_BYTES:
                break
        yield text.getvalue(), count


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
        f"per column, with quotes around any that holds {layout.separator!r}, or set separator=."
    )
