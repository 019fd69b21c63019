"""Whatever the caller names as data, as a list of parts."""

import lzma
import shutil
import sys
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import polars as pl
lazy from dask import compute, delayed

from shrinkage.data.cluster import is_dask, partitions
from shrinkage.tables import parts
from shrinkage.tables.delimited import Layout, layout_of, regular_parts
from shrinkage.tables.files import PARQUET, WORKBOOKS, Watch, files_of, partition_values
from shrinkage.tables.frames import frame_of
from shrinkage.tables.irregular import copied_parts
from shrinkage.tables.names import listed
from shrinkage.tables.parts import (
    ArrayPart,
    FramePart,
    ParquetPart,
    Part,
    PartitionPart,
    ReadOptions,
    header_names,
    numbered_names,
)
from shrinkage.tables.problems import Problems
lazy from shrinkage.tables.workbook import sheet_part

ARRAY_TARGET = "y"
IN_MEMORY = "the table"  # how messages name data that came from no file

Each = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # `map`, perhaps on workers


@dataclass(frozen=True)
class Opened:
    parts: list[Part]
    watch: Watch


def open_parts(
    data: Any,
    wanted: Collection[str],
    options: ReadOptions,
    scratch: Path,
    problems: Problems,
    each: Each = map,
    target_file: Path | None = None,
) -> Opened:
    """`wanted` are names that the header should hold. Copies of files are made in `scratch`."""
    files = files_of(data)
    if not files.tables:
        return Opened(_parts_in_memory(data, scratch), Watch([]))
    if target_file is not None and [path.suffix.lower() for path in files.tables] != [".npy"]:
        raise ValueError("A target in a .npy file needs the features in one .npy file.")
    watch = Watch([*files.tables, *filter(None, [target_file])])
    with watch:
        opened = [_opened(path, wanted, options, scratch, target_file) for path in files.tables]
        by_file = list(_with_text_cut(opened, scratch, each, problems, options))
    found = [
        PartitionPart.of(part, partition_values(path) if options.header else {})
        for path, own in zip(files.tables, by_file, strict=True)
        for part in own
    ]
    empty = [path for path, own in zip(files.tables, by_file, strict=True) if not own]
    if not found:
        raise ValueError(f"{listed(empty)} {'has' if len(empty) == 1 else 'have'} no rows of data.")
    problems.notes += [f"Found no rows of data in {listed(empty)}."] * bool(empty)
    if files.skipped:
        skipped = listed(files.skipped)
        problems.notes.append(f"Skipped {skipped}. To read such a file as a table, name it itself.")
    return Opened(found, watch)


def _parts_in_memory(data: Any, scratch: Path) -> list[Part]:
    if not is_dask(data):
        frame = frame_of(data)
        return [FramePart(IN_MEMORY, tuple(frame.columns), 1, 0, frame)]
    # One computation fixes the rows and their order for all the passes that follow.
    paths = compute(*(delayed(_spilled)(part, scratch) for part in partitions(data)))
    found = [
        part
        for place, path in enumerate(paths, 1)
        for part in _parquet_parts(path, f"partition {place}")
    ]
    if not found:
        raise ValueError("The table has no rows of data.")
    return found


def _spilled(partition: Any, scratch: Path) -> Path:
    path = scratch / f"{uuid4()}.parquet"
    frame_of(partition).write_parquet(path)
    return path


def _with_text_cut(
    opened: Sequence[Layout | list[Part]],
    scratch: Path,
    each: Each,
    problems: Problems,
    options: ReadOptions,
) -> Iterator[list[Part]]:
    """The parts of each file. Text is read where it lies if it is regular, or else from a copy."""
    in_place = iter(each(regular_parts, [item for item in opened if isinstance(item, Layout)]))
    for item in opened:
        if not isinstance(item, Layout):
            yield item
        elif (regular := next(in_place)) is not None:
            yield regular
        else:
            with _unpacking(item.source):
                copied = copied_parts(
                    item, scratch / f"{uuid4()}.csv", problems, options.keep_ragged
                )
            yield copied


@contextmanager
def _unpacking(source: str) -> Iterator[None]:
    """Name the file whose compression or encoding fails."""
    try:
        yield
    except (
        EOFError,
        LookupError,
        OSError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
    ) as error:
        raise ValueError(f"{source} cannot be read: {error}.") from None


def _opened(
    path: Path,
    wanted: Collection[str],
    options: ReadOptions,
    scratch: Path,
    target_file: Path | None,
) -> Layout | list[Part]:
    source, suffix = str(path), path.suffix.lower()
    if suffix in WORKBOOKS:
        return [sheet_part(path, wanted, options)]
    if suffix in PARQUET:
        return _parquet_parts(path, source)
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
    with _unpacking(source):
        return layout_of(path.absolute(), source, wanted, options)


def _starts(rows: int, width: int) -> list[tuple[int, int, int]]:
    """The first row, the size in bytes and the length of each part of a table of numbers."""
    length = max(1, parts.part_bytes(width) // (8 * width))
    return [
        (start + 1, 8 * width * min(length, rows - start), length)
        for start in range(0, rows, length)
    ]


def _parquet_parts(path: Path, source: str) -> list[Part]:
    try:
        scan = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        names, rows = scan.collect_schema().names(), scan.select(pl.len()).collect().item()
    except pl.exceptions.PolarsError as error:
        raise ValueError(f"{path} is not a Parquet file that can be read: {error}") from None
    known = header_names(names, source)
    return [
        ParquetPart(source, known, first, size, path.absolute(), length)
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
    except ValueError, EOFError:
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
