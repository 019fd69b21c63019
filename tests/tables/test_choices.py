"""The workflow's choices are right on tables that used to mislead it."""

from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import shrinkage
from reference import assert_same_model, homes, planted

CASES = Path(__file__).parent.parent / "data" / "cases"


def test_a_duration_is_found_between_start_and_end():
    rng = np.random.default_rng(0)
    start, duration = rng.uniform(0, 3e7, 400), rng.uniform(0, 3600, 400)
    y = duration / 104 + rng.standard_normal(400)
    for model in ("ridge", "lasso"):
        table = {"start": start, "end": start + duration, "y": y}
        assert shrinkage.fit(table, "y", model=model).rmse < 1.1
    assert shrinkage.fit(table, "y", model="lasso", search="random", folds=3).rmse < 1.1


def test_the_unit_of_the_target_changes_nothing():
    X, y = planted(150, 30, noise=3)
    table = pd.DataFrame(X).add_prefix("x")
    small, large = (
        shrinkage.fit(table.assign(y=y * unit), "y", model="elastic-net") for unit in (1e-2, 1e5)
    )
    assert_allclose(large.predict(table), 1e7 * small.predict(table))
    assert large.rmse == pytest.approx(1e7 * small.rmse)
    assert 0 < np.count_nonzero(list(large.coefficients.values())) < 25
    again = shrinkage.ElasticNet(large.alpha, l1_ratio=large.l1_ratio, scale="standard")
    assert_allclose(again.fit(X, y * 1e5).predict(X), large.predict(table))


def test_a_dropped_outlier_does_not_choose_alpha():
    model = shrinkage.fit(CASES / "outlier_alpha.csv", "cars", drop_outliers=True)
    assert model.coefficients == pytest.approx({"temp": 20.03, "rain": -14.76}, abs=0.05)


def visits(labels):
    rng = np.random.default_rng(0)
    patient = np.arange(240) // 6
    table = pd.DataFrame(rng.standard_normal((40, 35))[patient]).add_prefix("trait")
    dose = rng.standard_normal(240)
    y = dose + 2 * rng.standard_normal(40)[patient] + 0.3 * rng.standard_normal(240)
    return table.assign(patient_id=labels(patient), dose=dose, y=y)


@pytest.mark.parametrize("labels", [lambda p: p + 100, lambda p: [f"P{i}" for i in p]])
def test_both_errors_are_told_for_repeated_subjects(labels):
    usual = shrinkage.fit(visits(labels), "y", model="ridge")
    new = shrinkage.fit(visits(labels), "y", model="ridge", group="patient_id")
    assert f"RMSE is {usual.rmse:.4g} for" in usual.notes[0] and new.rmse > 2 * usual.rmse
    assert f"but {new.rmse:.4g} for new ones" in usual.notes[0]
    assert "--group 'patient_id'" in usual.notes[0] and "--group" not in " ".join(new.notes)


def test_both_errors_are_told_for_a_series():
    walk = np.random.default_rng(1).standard_normal(365).cumsum()
    table = pd.DataFrame({"day": pd.date_range("2023-01-01", periods=365), "y": walk})
    usual, later = (shrinkage.fit(table, "y", model="ridge", time=time) for time in (None, "day"))
    assert f"but {later.rmse:.4g} for later rows" in usual.notes[0]
    assert "--time 'day'" in usual.notes[0]


def test_independent_rows_get_no_such_note():
    table = homes(300).assign(customer_id=np.arange(300) % 50 + 1000)
    assert "RMSE is" not in " ".join(shrinkage.fit(table, "price", model="ridge").notes)


def test_group_folds_do_not_rest_on_the_hash_of_polars(monkeypatch):
    table, options = visits(lambda p: p), {"group": "patient_id", "model": "ridge", "alpha": 1}
    expected, usual = shrinkage.fit(table, "y", stability=True, **options), pl.Series.hash
    monkeypatch.setattr(pl.Series, "hash", lambda series, *_: usual(series, 12345))
    found = shrinkage.fit(table, "y", stability=True, **options)
    assert_same_model(found, expected)
    assert found.stability == expected.stability


def test_robust_scaling_is_the_same_in_memory_and_in_batches(in_batches, tmp_path, monkeypatch):
    homes(900).to_csv(tmp_path / "homes.csv", index=False)
    monkeypatch.setattr("shrinkage.data.rows.SAMPLE_ROWS", 200)
    options = {"scale": "robust", "model": "lasso", "alpha": 20}
    whole = shrinkage.fit(tmp_path / "homes.csv", "price", **options)
    in_batches(5000)
    assert_same_model(shrinkage.fit(tmp_path / "homes.csv", "price", **options), whole)
