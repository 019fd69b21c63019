"""The files that the caller names, and a watch that they stay as they were."""

import bz2
import glob
import gzip
import lzma
import os
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET = (".parquet", ".pq")
COMPRESSED = (".gz", ".bz2", ".xz", ".zip")
TABLES = (".csv", ".tsv", ".txt", *COMPRESSED, *PARQUET, *WORKBOOKS)
NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"  # the folder of rows that lack a value
# What Spark, Hadoop, Arrow and Office leave beside their files.
MARKER = re.compile(
    r"_(SUCCESS|(common_)?metadata|(started|committed)_\d+|temporary)|~\$.*|.*\.crc"
)


@dataclass(frozen=True)
class Files:
    tables: list[Path]
    skipped: list[Path]  # in a folder, and of no kind that is read


def files_of(data: Any) -> Files:
    """The files that paths, globs and folders name; none for a table in memory."""
    named = [data] if isinstance(data, str | os.PathLike) else data
    found = Files([], [])
    if isinstance(named, list | tuple) and all(isinstance(n, str | os.PathLike) for n in named):
        for name in named:
            before = len(found.tables)
            for path in _matches(Path(name).expanduser()):
                _add(path, found)
            is_marker = len(named) > 1 and MARKER.fullmatch(Path(name).name)
            if len(found.tables) == before and not is_marker:
                raise FileNotFoundError(f"No table was found at {name}.")
    if len({path.resolve() for path in found.tables}) < len(found.tables):
        raise ValueError("A file is named twice, so its rows would be used twice.")
    return found


def _matches(path: Path) -> list[Path]:
    """The path itself, or what it matches as a glob. The shell may have expanded one already."""
    if path.exists() or str(path) == "-":
        return [] if MARKER.fullmatch(path.name) else [path]
    matches = map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    kept = {match for match in matches if not MARKER.fullmatch(match.name)}
    # `**` matches a folder and also all that is in it.
    return _in_order(match for match in kept if kept.isdisjoint(match.parents))


def _add(path: Path, found: Files) -> None:
    if not path.is_dir():
        found.tables.append(path)
        return
    # Unlike Path.rglob, this follows links to folders, and passes over hidden names.
    inside = map(Path, glob.glob("**", root_dir=path, recursive=True))  # noqa: PTH207
    for relative in _in_order(inside):
        if (path / relative).is_dir() or any(map(MARKER.fullmatch, relative.parts)):
            continue
        private = any(name[0] in "_~" and "=" not in name for name in relative.parts)
        is_table = relative.suffix.lower() in TABLES and not private
        (found.tables if is_table else found.skipped).append(path / relative)


def _in_order(paths: Iterable[Path]) -> list[Path]:
    """As their writers number them, with part 2 before part 10."""
    return sorted(
        paths, key=lambda path: (Path(re.sub(r"\d+", lambda n: n[0].zfill(20), str(path))), path)
    )


def partition_values(path: Path) -> dict[str, str | None]:
    """The columns that a file's folders hold for it, as in sales/region=north/part-0.parquet."""
    pairs = (folder.partition("=") for folder in path.absolute().parent.parts)
    return {
        unquote(name): None if value == NO_PARTITION else unquote(value)
        for name, equals, value in pairs
        if name and equals
    }


def decompressed(path: Path) -> IO[bytes]:
    """The file's bytes, unpacked if its name says that they are packed."""
    suffix = path.suffix.lower()
    if suffix != ".zip":
        opener: Any = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}.get(suffix, open)
        return opener(path, "rb")
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not n.endswith("/") and "__MACOSX/" not in n]
        if len(names) != 1:
            raise ValueError(f"{path} holds {len(names)} files rather than one table. Unpack it.")
        return archive.open(names[0])


class Watch:
    """Leaving its `with` block is an error if a file has changed since the watch began."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._stamps = {
            str(path): (path.absolute(), _stamp(path)) for path in paths if path.is_file()
        }

    def only(self, name: str) -> Watch:
        """The same watch, on the file of that name alone if it is among those watched."""
        narrow = Watch([])
        narrow._stamps = {name: self._stamps[name]} if name in self._stamps else {}
        return narrow

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        for name, (path, stamp) in self._stamps.items():
            if not path.is_file() or _stamp(path) != stamp:
                raise ValueError(
                    f"{name} changed while it was being read. Wait until it is written, and "
                    "run this again."
                )


def _stamp(path: Path) -> tuple[int, int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns, status.st_ino
