import logging
import os
import signal
import sys
import warnings
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets that the project does not ship."""
    folder = os.environ.get("SHRINKAGE_DATA")
    if not folder:
        pytest.skip("set SHRINKAGE_DATA to the folder of public data sets (docs/architecture.md)")
    return Path(folder)


@pytest.fixture(scope="session")
def abalone():
    return Path(__file__).parent.parent / "examples" / "abalone.csv"


@pytest.fixture
def cli(monkeypatch, capfd):
    """Run the command in this process. Gives its exit status, output and error output."""
    from shrinkage.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["shrinkage", *map(str, arguments)])
        monkeypatch.setattr(signal, "signal", lambda *_: None)
        with warnings.catch_warnings(), pytest.raises(SystemExit) as ended:
            warnings.simplefilter("default")
            main()
        out, err = capfd.readouterr()
        code = ended.value.code
        return (1, out, err + code) if isinstance(code, str) else (code or 0, out, err)

    return run


@pytest.fixture
def in_batches(monkeypatch):
    """Call it with a size in bytes, and files are read in parts of that size from then on."""

    def switch(size):
        monkeypatch.setattr("shrinkage.tables.parts.PART_BYTES", size)
        monkeypatch.setattr("shrinkage.tables.table.IN_MEMORY_BYTES", -1)

    return switch


@pytest.fixture(autouse=True)
def root_logger_as_it_was():
    """The command points the root logger at a stream that is closed once its test ends."""
    handlers = logging.root.handlers[:]
    yield
    logging.root.handlers[:] = handlers
