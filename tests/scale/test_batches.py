"""Files in batches, memory maps and `partial_fit` give the in-memory model."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage
from reference import assert_same_model, homes, planted


def awkward():
    """Huge means, quoted line breaks, gaps, copies, and a level that comes only at the end."""
    table = homes(600)
    table = table.assign(area=table.area * 1e-5 + 1e8, age=table.age.mask(table.index < 200))
    table.loc[590:, "town"] = 'Far\n"Away", Yonder'
    table.loc[100:103, "price"] = np.nan
    return pd.concat([table, table[:5]])


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("csv", {}),
        ("parquet", {"scale": "minmax", "drop_duplicates": True, "test_size": 0.2}),
        ("csv", {"scale": "robust", "time": "sold", "model": "lasso", "drop_duplicates": True}),
        ("parquet", {"clip": True, "drop_outliers": True, "log_target": True, "model": "lasso"}),
        ("csv", {"select": "loo", "model": "ridge"}),
    ],
    ids=str,
)
def test_the_batch_size_changes_nothing(kind, options, in_batches, tmp_path):
    path, options = tmp_path / f"homes.{kind}", {"folds": 4} | options
    getattr(awkward(), f"to_{kind}")(path, index=False)
    whole = shrinkage.fit(path, "price", **options)
    expected, score = whole.predict(path), whole.score(path)
    in_batches(4000)
    batched = shrinkage.fit(tmp_path, "price", **options)
    # A prediction subtracts terms near 2e13, so errors in original units keep fewer digits.
    assert_same_model(batched, whole, errors=1e-4)
    assert batched.notes == whole.notes
    assert_allclose(whole.predict(path), expected, atol=0.1)
    assert whole.score(path)["rmse"] == pytest.approx(score["rmse"], rel=1e-4)


def test_a_bad_cell_in_the_last_batch_is_named(in_batches, tmp_path):
    path = tmp_path / "homes.csv"
    path.write_text(homes(600).to_csv(index=False) + "about 12,Ashby,1,2021-01-01,5\n")
    in_batches(2000)
    with pytest.raises(ValueError, match="row 602, column 'area': 'about 12'"):
        shrinkage.fit(path, "price", strict=True)


def test_the_sample_does_not_depend_on_the_batches(in_batches, tmp_path, monkeypatch):
    path = tmp_path / "homes.csv"
    homes(900).to_csv(path, index=False)
    monkeypatch.setattr("shrinkage.tables.profile.SAMPLE_ROWS", 200)
    whole = shrinkage.fit(path, "price", clip=True, model="lasso")
    in_batches(5000)
    assert_same_model(shrinkage.fit(path, "price", clip=True, model="lasso"), whole)


@pytest.mark.parametrize("model", [shrinkage.Ridge, shrinkage.Lasso, shrinkage.ElasticNet])
@pytest.mark.parametrize("scale", ["standard", "minmax"])
def test_partial_fit_with_huge_means(model, scale):
    X, y = planted(300, 6)
    X = X * 1e-2 + 1e8
    streamed = model(0.05, scale=scale).fit(X[:50], y[:50])
    for rows in np.split(np.arange(50, 300), [1, 3, 100]):
        streamed.partial_fit(X[rows], y[rows])
    assert_allclose(streamed.coef_, model(0.05, scale=scale).fit(X, y).coef_, rtol=1e-10)


@pytest.mark.parametrize(
    "model",
    [shrinkage.Lasso(0.1), shrinkage.LassoCV(scale="minmax"), shrinkage.RidgeCV([1, 2])],
    ids=repr,
)
@pytest.mark.parametrize(("order", "dtype"), [("C", "f8"), ("F", "f8"), ("C", "f4"), ("F", "f4")])
def test_a_memory_map_is_not_copied(model, order, dtype, tmp_path):
    X = np.random.default_rng(0).standard_normal((200_000, 100), dtype)
    np.save(tmp_path / "X.npy", np.asarray(X + 50, order=order))
    mapped, y = np.load(tmp_path / "X.npy", mmap_mode="r"), X[:, 0] + X[::-1, 1].astype(float)
    tracemalloc.start()
    model.fit(mapped, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 4 and model.coef_[0] > 0.8
