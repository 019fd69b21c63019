"""Dask collections, and a cluster of real worker processes on loopback."""

import os
import socket
import subprocess
import sys
from functools import partial

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.model_selection import TimeSeriesSplit

import shrinkage
from reference import assert_same_model, homes, planted


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    ) as started:
        yield started


@pytest.fixture
def folder(tmp_path):
    table = homes(800)
    for part in range(6):
        table[part::6].to_csv(tmp_path / f"part-{part}.csv", index=False, sep=",;"[part % 2])
    return tmp_path


@pytest.mark.parametrize(
    "model",
    [
        shrinkage.Ridge(0),
        shrinkage.Lasso(0.05, scale="robust"),
        shrinkage.RidgeCV(scale="standard"),
        shrinkage.LassoCV(scale="minmax"),
        shrinkage.ElasticNetCV(scale="standard", cv=TimeSeriesSplit(3)),
    ],
    ids=repr,
)
def test_arrays_give_the_in_memory_fit(model, cluster):
    X, y = planted(400, 6)
    X, weight = X * 1e-2 + 1e8, np.arange(400) % 3
    expected = model.fit(X, y, weight).coef_
    with Client(cluster):
        model.fit(da.from_array(X, (70, 4)), da.from_array(y, 111), weight)
    assert_allclose(model.coef_, expected, rtol=1e-9)


def test_frames_are_accepted_and_predictions_stay_lazy():
    X, y = planted(200, 3)
    table = pd.DataFrame(X, columns=list("abc")).assign(y=y)
    lazy = dd.from_pandas(table, npartitions=4)
    model = shrinkage.Lasso(0.1).fit(lazy[list("abc")], lazy["y"])
    assert list(model.feature_names_in_) == list("abc")
    assert_allclose(
        model.predict(lazy[list("abc")]).compute(), shrinkage.Lasso(0.1).fit(X, y).predict(X)
    )
    assert model.score(lazy[list("abc")], lazy["y"]) == pytest.approx(model.score(X, y))
    spoilt = model.predict(da.from_array(X * np.nan, 50))
    with pytest.raises(ValueError, match="NaN"):
        spoilt.compute()


def test_a_worker_that_dies_in_mid_fit_changes_nothing(cluster, tmp_path):
    X, y = planted(400, 6)
    marker, chunks = tmp_path / "died", da.from_array(X, (50, 6))

    def die_once(block):
        try:
            marker.touch(exist_ok=False)
        except FileExistsError:
            return block
        os._exit(1)

    with Client(cluster):
        fatal = chunks[300:].map_blocks(die_once, meta=X)
        found = shrinkage.LassoCV().fit(da.concatenate([chunks[:300], fatal]), y)
    assert marker.exists()
    assert_allclose(found.coef_, shrinkage.LassoCV().fit(X, y).coef_, rtol=1e-9)


def test_workers_read_the_files(cluster, folder):
    fit = partial(shrinkage.fit, folder, "price", folds=3)
    assert_same_model(fit(scheduler=cluster.scheduler_address, progress=True), fit())
    with (folder / "part-4.csv").open("a") as file:
        file.write("about 12,Ashby,1,2021-01-01,5\n")
    with pytest.raises(ValueError, match=r"part-4\.csv, row 135"):
        fit(scheduler=cluster.scheduler_address, strict=True)


def test_a_local_cluster(folder):
    assert_same_model(
        shrinkage.fit(folder, "price", workers=2, model="lasso"),
        shrinkage.fit(folder, "price", model="lasso"),
    )


def test_an_unreachable_scheduler(folder, cli, monkeypatch):
    monkeypatch.setattr("shrinkage.workflow.runners.CONNECT_SECONDS", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        status, _, error = cli("fit", folder, "--target", "price", "--scheduler", address)
    assert status == 1 and f"No Dask scheduler answers at {address}" in error


LOADS = []


def note_load(part):
    LOADS.append(part)


def shuffled_frame(how):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.standard_normal((2000, 3)), columns=list("abc"))
    table = table.assign(y=table @ [1, 2, 3], key=rng.integers(50, size=2000))

    def load(part):
        note_load(part)
        return table[part::8]

    frame = dd.from_map(load, range(8), meta=table[:0])
    keys = dd.from_pandas(pd.DataFrame({"key": range(50), "z": 1}), npartitions=4)
    return {
        "merge": lambda: frame.merge(keys, on="key"),
        "sort": lambda: frame.sort_values("key"),
        "index": lambda: frame.set_index("key"),
        "disk": lambda: frame.shuffle("key", shuffle_method="disk"),
    }[how]()


@pytest.mark.parametrize("how", ["merge", "sort", "index", "disk"])
def test_rows_of_a_shuffled_frame_stay_paired(how):
    frame = shuffled_frame(how)
    X, y = frame[list("abc")], frame["y"]
    assert_allclose(shrinkage.LassoCV().fit(X, y, 1 + X.a**2).coef_, [1, 2, 3], rtol=1e-5)
    LOADS.clear()
    model = shrinkage.Ridge(1e-9).fit(X, y)
    assert_allclose(model.coef_, [1, 2, 3])
    assert sorted(LOADS) == list(range(8))
    assert model.score(X, y) == pytest.approx(1) and shrinkage.rmse(y, model.predict(X)) < 1e-9


def test_groups_of_a_shuffled_frame_stay_with_their_rows():
    frame = shuffled_frame("merge")
    frame = frame.assign(y=frame.y + frame.key % 7)
    table = frame.compute()
    found, expected = (
        shrinkage.LassoCV().fit(each[list("abc")], each.y, groups=each.key)
        for each in (frame, table)
    )
    assert_allclose(found.mse_path_, expected.mse_path_)


def test_arrays_that_were_shuffled_apart_are_refused():
    frame = shuffled_frame("merge")
    X, y = (each.to_dask_array(lengths=True) for each in (frame[list("abc")], frame["y"]))
    with pytest.raises(ValueError, match="would not stay paired"):
        shrinkage.Ridge().fit(X, y)
    X, y = frame[list("abc")], frame["y"]
    for pair in ((X, y.compute()), (X.compute(), y)):
        with pytest.raises(ValueError, match="would not stay paired"):
            shrinkage.Ridge().fit(*pair)


def test_small_parquet_files_and_unequal_partitions(tmp_path):
    X, y = planted(400, 3)
    table = pd.DataFrame(X, columns=list("abc")).assign(y=y, unused=0.0, spare=1.0)
    dd.from_pandas(table, npartitions=8).to_parquet(tmp_path)
    frame, expected = dd.read_parquet(tmp_path), shrinkage.LassoCV().fit(X, y).coef_
    for target in (frame["y"], y, dd.from_pandas(table.y, npartitions=3)):
        assert_allclose(shrinkage.LassoCV().fit(frame[list("abc")], target).coef_, expected)


def run_script(text, folder, **environment):
    (folder / "script.py").write_text(text)
    homes().to_csv(folder / "homes.csv", index=False)
    options = {"capture_output": True, "text": True, "env": os.environ | environment}
    return subprocess.run([sys.executable, "script.py"], cwd=folder, timeout=40, **options)


def test_workers_need_no_main_guard_and_log_nothing(tmp_path):
    script = """
import logging, shrinkage
logging.basicConfig()
print(shrinkage.fit("homes.csv", "price", workers=1, model="ridge", alpha=1).rows)
"""
    ended = run_script(script, tmp_path)
    assert (ended.stdout, ended.stderr) == ("120\n", "")


def test_a_worker_that_dies_at_the_start_is_one_message(tmp_path):
    (tmp_path / "sitecustomize.py").write_text(
        "import os, sys\nif '--multiprocessing-fork' in sys.orig_argv:\n    os._exit(1)\n"
    )
    script = """
import sys, shrinkage.cli
sys.argv[1:] = ["fit", "homes.csv", "--target", "price", "--workers", "1"]
shrinkage.cli.main()
"""
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    ended = run_script(script, tmp_path, PYTHONPATH=path)
    assert ended.returncode == 1 and len(ended.stderr.splitlines()) == 1
    assert "workers could not start" in ended.stderr


def test_groups_and_tasks_on_dask_arrays():
    X, y = planted(300, 8)
    labels = np.arange(8) // 2
    for model, target in (
        (shrinkage.LassoCV(5, cv=3, feature_groups=labels), y),
        (shrinkage.LogisticRegression(C=0.1, l1_ratio=1, feature_groups=labels), y > 3),
        (shrinkage.MultiTaskLassoCV(5, cv=3), np.column_stack([y, X[:, 0]])),
    ):
        expected = model.fit(X, target).coef_
        found = model.fit(da.from_array(X, (70, 4)), da.from_array(target, 111)).coef_
        assert_allclose(found, expected, atol=1e-6)
