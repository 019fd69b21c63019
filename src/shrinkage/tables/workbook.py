"""One sheet of a workbook."""

from collections.abc import Collection
from pathlib import Path

import fastexcel
import polars as pl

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
        return _sheet_part(fastexcel.read_excel(path), str(path), wanted, options)
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise ValueError(f"{path} is not a workbook that can be read: {reason}") from None


def _sheet_part(
    book: fastexcel.ExcelReader, source: str, wanted: Collection[str], options: ReadOptions
) -> FramePart:
    sheet, (head, place) = _chosen_sheet(book, source, wanted, options)
    skipped = place + 1 if options.header else 0
    loaded = book.load_sheet(
        sheet, header_row=None, skip_rows=skipped, schema_sample_rows=None, whitespace_as_null=True
    )
    frame = pl.DataFrame(loaded)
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


def _chosen_sheet(
    book: fastexcel.ExcelReader, source: str, wanted: Collection[str], options: ReadOptions
) -> tuple[str, tuple[list[list[str]], int]]:
    """The sheet asked for, or else the only one whose header holds the wanted names."""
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
        if rows:
            place, scores[sheet] = header_row(rows, wanted)
            heads[sheet] = rows, place
    if not heads:
        raise ValueError(f"{source} is empty.")
    best = [sheet for sheet in heads if scores[sheet] == max(scores.values())]
    if len(best) > 1 and (scores[best[0]] or not options.header):
        raise ValueError(
            f"{source} has data in the sheets {listed(best, 12)}; pick one with --sheet."
        )
    return best[0], heads[best[0]]
