"""One table gives one model, however it is stored, cut up or run."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from distributed import LocalCluster
from numpy.testing import assert_allclose

import shrinkage
from reference import many_levels


def random_table(seed):
    """Numbers of any size with gaps, few and many levels, times, and a column to partition by."""
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1200, 1600))
    table = many_levels(count, [200, 30, 200][seed % 3], seed=seed, even=True).assign(
        size=(rng.lognormal(0, 1, count) * 10.0 ** rng.integers(-6, 7)).round(12),
        rooms=rng.integers(1, 7, count),
        lift=rng.choice(["yes", "no"], count),
        seen=pd.Timestamp("2022-01-01") + pd.to_timedelta(rng.integers(0, 2000, count) * 6, "h"),
        region=np.sort(rng.choice(["east", "north side", "west"], count)),
    )
    table["y"] += table.rooms + 2 * (table.region == "west") + (table.lift == "yes")
    table["y"] = table.y.round(6).mask(rng.random(count) < 0.01)
    return table.assign(size=table["size"].mask(rng.random(count) < 0.05))


def stored(table, folder):
    """Each way to hand over the table."""
    cuts = np.array_split(np.arange(len(table)), 11)
    for kind in ("csv", "parquet"):
        getattr(table, f"to_{kind}")(folder / f"one.{kind}", index=False)
        (folder / kind).mkdir()
        for place, rows in enumerate(cuts):
            getattr(table.iloc[rows], f"to_{kind}")(folder / kind / f"{place}.{kind}", index=False)
    table.to_parquet(folder / "partitioned", partition_cols=["region"], index=False)
    pl.from_pandas(table).write_excel(folder / "one.xlsx")
    names = "one.csv", "csv", "one.parquet", "parquet", "partitioned", "one.xlsx"
    frames = {"pandas": table, "dask": dd.from_pandas(table, npartitions=5)}
    return {name: folder / name for name in names} | frames


@pytest.fixture(scope="module")
def scheduler():
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=1, threads_per_worker=1, **private) as cluster:
        yield cluster.scheduler_address


@pytest.mark.parametrize(("seed", "way"), [(0, "in memory"), (1, "in batches"), (2, "on workers")])
def test_storage_changes_nothing(seed, way, tmp_path, in_batches, request):
    table, options = random_table(seed), {"model": ["elastic-net", "lasso"][seed > 0], "folds": 3}
    expected = shrinkage.fit(table, "y", **options)
    predictions, forms = expected.predict(table), stored(table, tmp_path)
    if way == "in batches":
        in_batches(30_000)
    if way == "on workers":
        options["scheduler"] = request.getfixturevalue("scheduler")
        forms = {name: forms[name] for name in ("csv", "partitioned", "one.xlsx", "dask")}
    for name, data in forms.items():
        found = shrinkage.fit(data, "y", **options)
        assert (found.rows, found.notes) == (table.y.count(), expected.notes), name
        assert (found.alpha, found.rmse) == pytest.approx((expected.alpha, expected.rmse), 1e-8), (
            name
        )
        assert found.coefficients == pytest.approx(expected.coefficients, rel=1e-6, abs=1e-9), name
        assert_allclose(found.predict(data), predictions, atol=1e-7, err_msg=name)
