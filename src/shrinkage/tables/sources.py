"""Whatever the caller names as data, as a list of parts."""

import glob
import os
import shutil
import sys
import zlib
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import polars as pl

from shrinkage.tables import parts
from shrinkage.tables.delimited import Layout, layout_of, regular_copy, regular_parts
from shrinkage.tables.frames import frame_of
from shrinkage.tables.parts import (
    ArrayPart,
    FramePart,
    ParquetPart,
    Part,
    ReadOptions,
    header_names,
    numbered_names,
)

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
TABLES = (".csv", ".tsv", ".txt", ".gz", *PARQUET, *WORKBOOKS)
ARRAY_TARGET = "y"

Each = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # `map`, perhaps on workers


def files_of(data: Any) -> list[Path]:
    """The files that paths, globs and folders name; none for a table in memory."""
    named = [data] if isinstance(data, str | os.PathLike) else data
    if not isinstance(named, list | tuple) or not all(
        isinstance(n, str | os.PathLike) for n in named
    ):
        return []
    found = []
    for name in named:
        path = Path(name).expanduser()
        if path.is_dir():
            visible = (
                f
                for f in path.rglob("*")
                if not any(p[0] in "._~" for p in f.relative_to(path).parts)
            )
            matches = [f for f in visible if f.is_file() and f.suffix.lower() in TABLES]
        elif path.exists() or str(path) == "-":
            matches = [path]
        else:
            matches = [Path(match) for match in glob.glob(str(path), recursive=True)]  # noqa: PTH207
        if not matches:
            raise FileNotFoundError(f"No table was found at {name}.")
        found += sorted(matches)
    if len({path.resolve() for path in found}) < len(found):
        raise ValueError("A file is named twice, so its rows would be used twice.")
    return found


def open_parts(
    data: Any,
    wanted: Collection[str],
    options: ReadOptions,
    scratch: Path,
    each: Each = map,
    target_file: Path | None = None,
) -> list[Part]:
    """`wanted` are names that the header should hold. Copies of files are made in `scratch`."""
    files = files_of(data)
    if not files:
        frame = frame_of(data)
        return [FramePart("the table", tuple(frame.columns), 1, 0, frame)]
    if target_file is not None and (len(files) > 1 or files[0].suffix.lower() != ".npy"):
        raise ValueError("A target in a .npy file needs the features in one .npy file.")
    opened = [_opened(path, wanted, options, scratch, target_file) for path in files]
    layouts = [found for found in opened if isinstance(found, Layout)]
    in_place = iter(each(regular_parts, layouts))
    found: list[Part] = []
    for path, item in zip(files, opened, strict=True):
        if isinstance(item, Layout):
            pieces = next(in_place)
            if pieces is None:
                pieces = regular_parts(_readable(regular_copy, item, scratch / f"{uuid4()}.csv"))
            item = pieces or []
        if not item and len(files) == 1:
            raise ValueError(f"{path} has no rows of data.")
        found += item
    if not found:
        raise ValueError("None of the files has a row of data.")
    return found


def _readable(read: Callable[..., Layout], *arguments: Any) -> Layout:
    try:
        return read(*arguments)
    except (EOFError, zlib.error, LookupError) as error:
        name = getattr(arguments[0], "source", arguments[0])
        raise ValueError(f"{name} cannot be read: {error}.") from None


def _opened(
    path: Path,
    wanted: Collection[str],
    options: ReadOptions,
    scratch: Path,
    target_file: Path | None,
) -> Layout | list[Part]:
    source, suffix = str(path), path.suffix.lower()
    if suffix in WORKBOOKS:
        from shrinkage.tables.workbook import sheet_part

        return [sheet_part(path, wanted, options)]
    if suffix in PARQUET:
        return _parquet_parts(path)
    if suffix == ".npy":
        return _array_parts(path, target_file)
    if source == "-" or not path.is_file():  # a stream can be read only once
        copy, source = scratch / str(uuid4()), "standard input" if source == "-" else source
        with (
            sys.stdin.buffer if str(path) == "-" else path.open("rb") as stream,
            copy.open("wb") as file,
        ):
            shutil.copyfileobj(stream, file)
        path = copy
    return _readable(layout_of, path.absolute(), source, wanted, options)


def _starts(rows: int, width: int) -> list[tuple[int, int, int]]:
    """The first row, the size in bytes and the length of each part of a table of numbers."""
    length = max(1, parts.PART_BYTES // (8 * width))
    return [
        (start + 1, 8 * width * min(length, rows - start), length)
        for start in range(0, rows, length)
    ]


def _parquet_parts(path: Path) -> list[Part]:
    try:
        scan = pl.scan_parquet(path, glob=False)
        names, rows = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{path} is not a Parquet file that can be read: {error}") from None
    known = header_names(names, str(path))
    return [
        ParquetPart(str(path), known, first, size, path.absolute(), length)
        for first, size, length in _starts(rows, len(names))
    ]


def _array_parts(path: Path, target_file: Path | None) -> list[Part]:
    X, paths = _array(path), (path.absolute(),)
    names = numbered_names(X.shape[1] if X.ndim == 2 else 1, str(path))
    if target_file is not None:
        y = _array(target_file)
        if y.shape not in ((len(X),), (len(X), 1)):
            raise ValueError(f"{target_file} has shape {y.shape}, but {path} has {len(X)} rows.")
        names, paths = (*names, ARRAY_TARGET), (*paths, target_file.absolute())  # type: ignore[assignment]
    return [
        ArrayPart(str(path), names, first, size, paths, length)
        for first, size, length in _starts(len(X), len(names))
    ]


def _array(path: Path) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, "r")
    except (ValueError, EOFError):
        array = None
    if (
        array is None
        or array.dtype.kind not in "fiub"
        or array.ndim not in (1, 2)
        or not array.size
    ):
        raise ValueError(
            f"{path} is not a table of numbers in .npy format. Pickles are never loaded."
        )
    return array
