"""The other families give one model in memory, in batches and on Dask, in few passes."""

import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage
from family_reference import FAMILIES, drawn, fit_under, planted_under
from reference import homes, many_levels


@pytest.mark.parametrize("family", FAMILIES)
def test_dask_arrays_give_the_in_memory_fit(family):
    X, y = planted_under(family, 400, 6)
    X, weight = X + 1e6, np.arange(400) % 3
    offset = None if family == "multinomial" else np.linspace(-1, 1, 400)
    lazy = da.from_array(X, (70, 4)), da.from_array(y, 111)
    found, expected = (
        fit_under(shrinkage, family, *rows, 0.01, 0.8, weight, offset, scale="minmax")
        for rows in (lazy, (X, y))
    )
    assert_allclose(found.coef_, expected.coef_, atol=1e-7)
    assert_allclose(found.predict(lazy[0]).compute(), expected.predict(X), rtol=1e-6)


def test_passes_depend_on_neither_alphas_nor_folds():
    X, y = planted_under("binomial", 6000, 8)
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    def passes(alphas, folds):
        model = shrinkage.LassoCV(alphas, eps=0.01, cv=folds, family="binomial")
        expected = model.fit(X, y).curve_.errors
        reads.clear()
        model.fit(da.from_array(X, (3000, 8)).map_blocks(read, meta=X), y)
        assert_allclose(model.curve_.errors, expected, rtol=1e-7)
        return sum(reads) / len(X)

    few, many = passes(10, 3), passes(100, 10)
    assert many <= 1.25 * few <= 50  # the slowest of more fits may take a step more


def test_memory_is_flat_at_ten_times_the_rows():
    def peak(rows):
        rng = da.random.default_rng(0)
        X = rng.standard_normal((rows, 20), chunks=(5000, 20))
        y = X[:, 0] > rng.logistic(size=rows, chunks=5000)
        tracemalloc.start()
        model = shrinkage.LogisticRegression().fit(X, y)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert model.coef_[0, 0] == pytest.approx(1, abs=0.1)
        return most

    with da.core.config.set(scheduler="synchronous"):
        small = peak(15_000)
        assert peak(150_000) < 1.5 * small


def test_a_tall_array_is_not_copied():
    X = np.random.default_rng(0).standard_normal((100_000, 150))
    y = drawn("binomial", X[:, 0])
    for model in (shrinkage.LogisticRegression(), shrinkage.LassoCV(3, cv=3, family="binomial")):
        tracemalloc.start()
        model.fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < X.nbytes / 4, model


def tables():
    table, levelled = homes(400), many_levels(1500, 150)
    signal = np.abs(table.area - 1500) + 500 * (table.town == "Ashby")
    classes = np.array(["low", "mid", "high"])[drawn("multinomial", signal).astype(int)]
    counts = table.assign(price=drawn("poisson", table.price), years=1 + table.index % 3)
    linear = {"model": "lasso", "folds": 3}
    return {
        "curves": (table.assign(price=drawn("binomial", signal) > 0), "price", {"folds": 3}),
        "classes": (table.assign(price=classes), "price", linear),
        "counts": (counts, "price", linear | {"family": "poisson", "exposure": "years"}),
        "levels": (levelled.assign(y=drawn("binomial", levelled.y) > 0), "y", linear),
    }


@pytest.mark.parametrize("name", ["curves", "classes", "counts", "levels"])
def test_a_file_in_batches_gives_the_same_model(name, in_batches, tmp_path):
    (table, target, options), path = tables()[name], tmp_path / "table.csv"
    pd.DataFrame(table).to_csv(path, index=False)
    whole = shrinkage.fit(path, target, **options)
    in_batches(path.stat().st_size // 2)
    batched = shrinkage.fit(path, target, **options)
    assert (batched.model, batched.terms, batched.notes) == (whole.model, whole.terms, whole.notes)
    assert batched.alpha == pytest.approx(whole.alpha, rel=1e-9)
    assert batched.saved.accuracy.figures() == pytest.approx(whole.saved.accuracy.figures(), 1e-5)
    predict = "predict_proba" if whole.classes else "predict"
    assert_allclose(*(getattr(model, predict)(path) for model in (batched, whole)), atol=1e-6)
