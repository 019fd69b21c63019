"""Writing files so that a failure leaves what was there, and no input is overwritten."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO
from uuid import uuid4


def check_outputs(outputs: Iterable[str | PathLike[str] | None], inputs: Iterable[Path]) -> None:
    """Refuse, before any work is done, outputs that cannot or must not be written."""
    taken = [(path, "an input") for path in inputs]
    for output in (Path(output).expanduser() for output in outputs if output):
        if output.is_dir() or not output.resolve().parent.is_dir():
            raise ValueError(f"Cannot write {output}: it must name a file in a folder that exists.")
        for path, role in taken:
            linked = output.exists() and path.exists() and output.samefile(path)
            if linked or output.resolve() == path.resolve():
                raise ValueError(f"Writing {output} would overwrite {role}. Choose another name.")
        taken.append((output, "another output"))


@contextmanager
def atomic(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is whole."""
    if path.exists() and not path.is_file():  # a pipe or a device must not be replaced
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    partial = path.with_name(f".{uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
