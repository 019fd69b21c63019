"""Random damage to tables and model files gives a result or a message, and nothing else."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

import shrinkage
from reference import homes

FIXTURE = Path(__file__).parent.parent / "data" / "model-version-1.json"
PIECES = [
    b'"',
    b",",
    b"\n",
    b"\r",
    b";",
    b"\t",
    b"\0",
    b"\xff",
    b" ",
    b"-",
    b"e999",
    b"",
    b"/",
    b"9" * 40,
]
VALUES = [None, -1, 0, 1e308, "", "x", [], {}, [0], ["a", "a"], True, 10**30]


def damaged(data, rng):
    for _ in range(rng.integers(1, 4)):
        place = rng.integers(len(data) if rng.random() < 0.8 else 30)
        data = (
            data[:place] + PIECES[rng.integers(len(PIECES))] + data[place + rng.choice([0, 1, 9]) :]
        )
    return data


@pytest.mark.parametrize("seed", range(3))
def test_damaged_tables(seed, tmp_path):
    rng, path, fitted = np.random.default_rng(seed), tmp_path / "table.csv", 0
    clean = homes(30).to_csv(index=False).encode()
    for _ in range(60):
        path.write_bytes(data := damaged(clean, rng))
        try:
            model = shrinkage.fit(path, "price", model="ridge", alpha=1, folds=2)
        except ValueError as error:
            assert type(error) is ValueError and re.search("table.csv|olumn", str(error)), data
            continue
        fitted += 1
        assert np.isfinite(model.rmse) and not any(
            name.startswith(("area=", "age=")) for name in model.coefficients
        )
        assert model.rows >= 29 or "Left out" in " ".join(model.notes) or b'"' in data, data
    assert fitted > 3


def with_one_value_changed(node, rng):
    key = rng.choice(list(node)) if isinstance(node, dict) else rng.integers(len(node))
    if isinstance(node[key], dict | list) and node[key] and rng.random() < 0.85:
        with_one_value_changed(node[key], rng)
    else:
        node[key] = VALUES[rng.integers(len(VALUES))]
    return node


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(2))
def test_damaged_models(seed, tmp_path, cli):
    rng, path, rows = np.random.default_rng(seed), tmp_path / "model.json", tmp_path / "rows.csv"
    homes(3).to_csv(rows, index=False)
    statuses = set()
    for turn in range(80):
        stored = json.loads(FIXTURE.read_text("utf-8"))
        with_one_value_changed(stored["schema"] if turn % 2 else stored, rng)
        path.write_bytes(
            json.dumps(stored).encode() if turn % 4 else damaged(FIXTURE.read_bytes(), rng)
        )
        for command in (["show", path], ["predict", path, rows, "--interval", 0.5]):
            status, _, error = cli(*command)
            assert status == 0 or error.startswith("Error: ")
            statuses.add(status)
    assert statuses == {0, 1}
