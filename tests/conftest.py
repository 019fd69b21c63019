import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets that the project does not ship."""
    folder = os.environ.get("SHRINKAGE_DATA")
    if not folder:
        pytest.skip("set SHRINKAGE_DATA to the folder of public data sets (docs/architecture.md)")
    return Path(folder)
