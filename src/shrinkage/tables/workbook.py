"""One sheet of a workbook."""

from collections.abc import Collection
from functools import partial
from pathlib import Path

import fastexcel
import polars as pl

from shrinkage.tables.logs import quiet
from shrinkage.tables.names import listed, lookup
from shrinkage.tables.parts import (
    HEAD_ROWS,
    ROW,
    FramePart,
    ReadOptions,
    header_names,
    header_row,
    numbered_names,
    without_empty_rows,
)


def sheet_part(path: Path, wanted: Collection[str], options: ReadOptions) -> FramePart:
    try:
        with quiet("fastexcel"):  # it logs each column whose type it cannot tell
            return _sheet_part(fastexcel.read_excel(path), str(path), wanted, options)
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"{path} is not a workbook that can be read: {reason}") from None


def _sheet_part(
    book: fastexcel.ExcelReader, source: str, wanted: Collection[str], options: ReadOptions
) -> FramePart:
    sheet, (head, place) = _chosen_sheet(book, source, wanted, options)
    skipped = place + 1 if options.header else 0
    load = partial(
        book.load_sheet, sheet, header_row=None, skip_rows=skipped, whitespace_as_null=True
    )
    frame = pl.DataFrame(load(schema_sample_rows=None))
    if any(map(_mixes_numbers_and_text, frame.iter_columns())):
        as_numbers = pl.DataFrame(load(dtypes="float"))
        frame = pl.DataFrame(list(map(_in_full_precision, frame, as_numbers, strict=True)))
    cells = head[place] if options.header else [""] * frame.width
    # The used range often runs past the data.
    kept = [
        i for i, s in enumerate(frame.iter_columns()) if cells[i].strip() or s.null_count() < len(s)
    ]
    frame = frame[:, kept]
    if options.header:
        names = header_names([cells[i] for i in kept], source)
    else:
        names = numbered_names(len(kept), source)
    frame.columns = list(names)
    frame = frame.with_columns(pl.int_range(pl.len()).add(skipped + 1).alias(ROW))
    return FramePart(source, names, skipped + 1, 0, without_empty_rows(frame))


def _mixes_numbers_and_text(column: pl.Series) -> bool:
    return column.dtype == pl.String and column.cast(pl.Float64, strict=False).count() > 0


def _in_full_precision(column: pl.Series, exact: pl.Series) -> pl.Series:
    """In a column that also holds text, fastexcel rounds numbers to nine decimals."""
    if column.dtype != pl.String:
        return column
    rounded = (column.cast(pl.Float64, strict=False) != exact).fill_null(False)
    return column.zip_with(~rounded, exact.cast(pl.String))


def _chosen_sheet(
    book: fastexcel.ExcelReader, source: str, wanted: Collection[str], options: ReadOptions
) -> tuple[str, tuple[list[list[str]], int]]:
    """The sheet asked for, or else the only visible one whose header holds the wanted names."""
    sheets = book.sheet_names
    if options.sheet is not None:
        by_number = {str(place): name for place, name in enumerate(sheets, 1)}
        sheet = lookup(options.sheet, sheets) or by_number.get(options.sheet)
        if sheet is None:
            raise ValueError(f"{source} has no sheet {options.sheet!r}, only {listed(sheets, 12)}.")
        sheets = [sheet]
    heads, scores = {}, {}
    for sheet in sheets:
        top = book.load_sheet(
            sheet, header_row=None, skip_rows=0, n_rows=HEAD_ROWS, dtypes="string"
        )
        rows = [[cell or "" for cell in row] for row in pl.DataFrame(top).rows()]
        if rows and (top.visible == "visible" or options.sheet is not None):
            place, scores[sheet] = header_row(rows, wanted)
            heads[sheet] = rows, place
    if not heads:
        raise ValueError(f"{source} is empty, but for any hidden sheet that sheet= can name.")
    best = [sheet for sheet in heads if scores[sheet] == max(scores.values())]
    if len(best) > 1 and (scores[best[0]] or not options.header):
        raise ValueError(
            f"{source} has data in the sheets {listed(best, 12)}; pick one with sheet={best[0]!r}."
        )
    return best[0], heads[best[0]]
