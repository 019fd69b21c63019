"""Delimited text that cannot be read where it lies, copied to a regular file by `csv`."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, count, repeat
from pathlib import Path
from typing import Any

from shrinkage.tables import parts
from shrinkage.tables.delimited import SEPARATORS, Layout, csv_reader
from shrinkage.tables.names import counted, listed, quoted
from shrinkage.tables.parts import Part
from shrinkage.tables.problems import Problems, are_few

REMARK = re.compile(r"^[#*`]|[:：。]|\S \S+ \S|^[^\d]* [^\d]*$")  # a lone cell that is prose


def copied_parts(layout: Layout, path: Path, problems: Problems, keep_ragged: bool) -> list[Part]:
    """Write the rows to `path` as a regular file, and cut it into parts on the way."""
    separator = layout.separator if layout.separator in SEPARATORS[:-1] else ","
    regular, rows = replace(layout, path=path, separator=separator), FullRows(layout)
    found, first_row = [], layout.skipped + 1
    with layout.lines() as lines, path.open("wb") as copy:
        for text, length in _rewritten(rows.of(lines), separator):
            start, ragged = copy.tell(), (row for row in rows.ragged if row >= first_row)
            part = regular.part(first_row, start, copy.write(text.encode()))
            found.append(replace(part, kept_rows=tuple(ragged)) if keep_ragged else part)
            first_row += length
    rows.report(problems, first_row - layout.skipped - 1, keep_ragged)
    return list(found)


class FullRows:
    """Gives each row a cell for every column. One that cannot fit is emptied, and noted."""

    def __init__(self, layout: Layout) -> None:
        self.layout, self.width = layout, len(layout.names)
        self.ragged: list[int] = []
        self.first_fault = ""
        self.remarks: list[int] = []

    def of(self, lines: Iterator[str]) -> Iterator[list[str]]:
        """The rows below the header, less blank lines at the end."""
        blank_lines, has_gaps = 0, False
        for number, row in enumerate(self._parsed(lines), 1):
            if number <= self.layout.skipped:
                continue
            if row == []:
                blank_lines += 1
                continue
            yield from repeat([""] * self.width, blank_lines)
            blank_lines, has_gaps = 0, has_gaps or blank_lines > 0
            yield row if row and len(row) == self.width else self._fitted(row, number)
        if self.width == 1 and has_gaps:  # this file writes a missing cell as a blank line
            yield from repeat([""], blank_lines)

    def _parsed(self, lines: Iterator[str]) -> Iterator[list[str] | None]:
        """None for a line with a misplaced quote. One that swallows other lines is an error."""
        reader: Any = csv_reader(lines, self.layout.separator, strict=True)
        for number in count(1):
            before = reader.line_num
            try:
                yield next(reader)
            except StopIteration:
                return
            except csv.Error as error:
                if reader.line_num > before + 1:
                    raise ValueError(
                        f"{self.layout.source}, row {number}: a quotation mark is out of place "
                        f"({error}). Close it, or double any that belongs inside a quoted cell."
                    ) from None
                yield None

    def _fitted(self, row: list[str] | None, number: int) -> list[str]:
        text = "".join(row or "").strip()
        if row and len(row) > self.width and not "".join(row[self.width :]).strip():
            return row[: self.width]
        if row and len(row) == 1 and REMARK.search(text) and not re.search("[\t;|]", text):
            self.remarks.append(number)
        elif row is None or text:
            self.ragged.append(number)
            self.first_fault = self.first_fault or _fault(row, self.width)
        return [""] * self.width

    def report(self, problems: Problems, rows: int, kept: bool) -> None:
        source, separator = self.layout.source, self.layout.separator
        if self.remarks:
            problems.notes.append(f"Skipped the remarks in {_rows(self.remarks)} of {source}.")
        if not self.ragged:
            return
        others = f" So it is with {counted(len(self.ragged) - 1, 'more row')}." * (
            len(self.ragged) > 1
        )
        done = "Read as empty" if kept else "Left out"
        problems.add(
            f"{source}, row {self.ragged[0]}: {self.first_fault}.{others} Give each row one cell "
            f"per column, with quotes around any that holds {separator!r}, or set separator=.",
            f"{done} {counted(len(self.ragged), 'row')} of the wrong length: "
            f"{_rows(self.ragged)} of {source}.",
            are_few(len(self.ragged), rows),
        )


def _fault(row: list[str] | None, width: int) -> str:
    if row is None:
        return "a quotation mark is out of place"
    has = f"it has {counted(len(row), 'cell')}, starting with {quoted(row[0])}"
    return f"{has}, but the table has {counted(width, 'column')}"


def _rows(numbers: list[int]) -> str:
    return f"row{'s' * (len(numbers) > 1)} {listed(numbers, 6)}"


def _rewritten(rows: Iterator[list[str]], separator: str) -> Iterator[tuple[str, int]]:
    """The text of each part, and its number of rows."""
    for first in rows:
        text, length = io.StringIO(), 0
        writer = csv.writer(text, delimiter=separator)
        for length, row in enumerate(chain([first], rows), 1):  # noqa: B007
            writer.writerow(row)
            if text.tell() >= parts.part_bytes(len(row)):
                break
        yield text.getvalue(), length
