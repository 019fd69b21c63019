"""Predictions as CSV that a spreadsheet will not take for formulas."""

import csv
import io
from collections.abc import Iterable
from typing import BinaryIO

import polars as pl


def _inert(text: pl.Series) -> pl.Series:
    """An apostrophe before text that starts like a formula. Numbers stay as they are."""
    risky = text.str.contains(r"^\s*[-=+@]|^[\t\r]") & ~text.str.contains(
        r"^[-+][\d.,]+([eE][-+]?\d+)?$"
    )
    return ("'" + text).alias(text.name).zip_with(risky.fill_null(False), text)


def write_csv(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    for place, frame in enumerate(frames):
        if not place:
            header = io.StringIO()
            csv.writer(header, lineterminator="\n").writerow(_inert(pl.Series(frame.columns)))
            file.write(header.getvalue().encode())
        columns = [
            s if s.dtype.is_numeric() else _inert(s.cast(pl.String)) for s in frame.iter_columns()
        ]
        file.write(pl.DataFrame(columns).write_csv(include_header=False).encode())
