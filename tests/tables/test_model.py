"""Predicting with a fitted model, and its file."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec import structs
from numpy.testing import assert_allclose, assert_array_equal

import shrinkage
from reference import homes

FIXTURE = Path(__file__).parent.parent / "data" / "model-version-1.json"


@pytest.fixture(scope="module")
def model():
    return shrinkage.fit(homes().drop(columns="sold"), "price", model="ridge")


def by_hand(model, area, age, town):
    found = model.coefficients
    return model.intercept + found["area"] * area + found["age"] * age + found[f"town={town}"]


def test_any_batch_predicts(model, tmp_path, caplog):
    table, path = homes(), tmp_path / "new.csv"
    usual = np.average([by_hand(model, 900, 5, town) for town in table.town])
    path.write_text("extra;AGE;town;area\nx;5;;900,0\n" * 1 + "x;5;;900\n" * 4)
    assert_allclose(model.predict(path), [usual] * 5)
    path.write_text("age,area,town\n5,900,Atlantis\n,900,ashby\n5,90000,Ashby\n")
    expected = [
        usual,
        by_hand(model, 900, table.age.median(), "Ashby"),
        by_hand(model, 90_000, 5, "Ashby"),
    ]
    assert_allclose(model.predict(path), expected)
    assert "town=Atlantis" in caplog.text and "outside the training range of 'area'" in caplog.text
    assert_allclose(model.predict({"area": 900, "age": None, "town": "Ashby"}), expected[1:2])
    assert_allclose(model.predict([900, "Atlantis", 5]), expected[:1])
    assert len(model.predict(pd.DataFrame({"area": [None, 1], "age": None, "town": None}))) == 2


def test_a_missing_column_is_named(model):
    with pytest.raises(ValueError, match="no column 'age'"):
        model.predict({"area": 900, "town": "Ashby"})
    with pytest.raises(ValueError, match="takes 3: 'area', 'town', 'age'"):
        model.predict([900, 5])


def test_codes_match_however_they_are_stored(tmp_path):
    path = tmp_path / "codes.csv"
    path.write_text("code,y\n" + "020,1\n030,5\n1.50,9\n" * 10)
    model = shrinkage.fit(path, "y", categorical="code", model="ridge", alpha=1e-9)
    for codes in ([20, 30, 1.5], ["20.0", "30", "1.5"], np.array([20, 30, 1.5])):
        assert_allclose(model.predict({"code": codes}), [1, 5, 9])


def test_a_reloaded_model_predicts_identically(tmp_path):
    model = shrinkage.fit(homes(), "price", clip=True, log_target=True, folds=3)
    model.save(tmp_path / "model.json")
    again, rows = shrinkage.load(tmp_path / "model.json"), homes(seed=1)
    assert_array_equal(again.predict(rows, interval=0.8), model.predict(rows, interval=0.8))


def holds(new, old):
    """Whether all that is in the old JSON is in the new."""
    if isinstance(old, dict):
        return all(holds(new[name], value) for name, value in old.items())
    if isinstance(old, list):
        return all(holds(*pair) for pair in zip(new, old, strict=True))
    return new == old


def test_a_model_of_format_version_1_opens_whole(tmp_path):
    stored, model = json.loads(FIXTURE.read_text("utf-8")), shrinkage.load(FIXTURE)
    found = dict(zip(model.coefficients, stored["coefficients"], strict=True))
    expected = stored["intercept"] + 1000 * found["area"] + found["town=Büren"] + 10 * found["age"]
    expected += 18_687 * found["sold (days)"] + found["sold month=Mar"] + found["sold weekday=Mon"]
    row = {"area": 1000, "town": "Büren", "age": 10, "sold": "2021-03-01"}
    assert_allclose(model.predict(row), expected)
    model.save(tmp_path / "again.json")
    again = json.loads((tmp_path / "again.json").read_text("utf-8"))
    schema = stored["schema"]
    schema |= {"columns": schema.pop("features"), "target": {"name": "price", "transform": None}}
    assert not schema.pop("log_target") and holds(again, stored | {"version": 2})
    assert shrinkage.load(tmp_path / "again.json") == model


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:200], "damaged"),
        (lambda text: "[]", "not a shrinkage model"),
        (lambda text: text.replace('"version": 1', '"version": 3'), "newer.*Upgrade"),
        (lambda text: text.replace('"coefficients": [', '"coefficients": [1,'), "do not match"),
        (lambda text: text.replace('"clip"', '"clop"'), "unknown field"),
    ],
)
def test_a_damaged_or_newer_file(damage, cause, tmp_path):
    (tmp_path / "model.json").write_text(damage(FIXTURE.read_text("utf-8")), "utf-8")
    with pytest.raises(ValueError, match=cause):
        shrinkage.load(tmp_path / "model.json")


def test_an_interrupted_save_leaves_the_old_file(model, tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    path.write_text("the old model")

    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.save(path)
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "the old model"


@pytest.mark.parametrize("name", ["abalone", "ames"])
def test_intervals_cover_what_they_claim(name, request):
    if name == "ames":
        table, target = pd.read_csv(request.getfixturevalue("data_dir") / "ames.csv"), "SalePrice"
    else:
        table, target = pd.read_csv(request.getfixturevalue("abalone")), "Rings"
    covered = []
    for seed in range(4):
        train, test = shrinkage.train_test_split(table, seed=seed)
        model = shrinkage.fit(train, target, model="lasso", log_target=seed % 2 == 1)
        _, lower, upper = model.predict(test, interval=0.9).T
        covered.append(test[target].between(lower, upper).mean())
    assert 0.87 < np.mean(covered) < 0.93


def test_an_interval_needs_enough_residuals(model):
    with pytest.raises(ValueError, match=r"120 residuals support interval=0\.983"):
        model.predict(homes(), interval=0.999)


def test_a_figure_that_is_not_finite_is_saved_and_opened(model, tmp_path):
    accuracy = structs.replace(model.saved.accuracy, rmse=np.inf, r2=-np.inf)
    shrinkage.Model(structs.replace(model.saved, accuracy=accuracy)).save(tmp_path / "model.json")
    assert shrinkage.load(tmp_path / "model.json").saved.accuracy == accuracy


def test_a_null_figure_of_format_version_1_opens(tmp_path):
    stored = json.loads(FIXTURE.read_text("utf-8"))
    stored["accuracy"]["r2"] = stored["comparison"][0]["rmse"] = None
    (tmp_path / "model.json").write_text(json.dumps(stored))
    model = shrinkage.load(tmp_path / "model.json")
    assert np.isnan(model.r2) and model.saved.coefficients == stored["coefficients"]


def test_an_interval_takes_the_residuals_of_the_documented_rank(model):
    middle, lower, upper = model.predict([900, "Ashby", 5], interval=0.9)[0]
    rank, residuals, bands = int(121 * 0.05), model.saved.residuals, model.saved.bands
    centre, below, above = (
        np.interp(middle, bands.predictions, each)
        for each in (bands.centres, bands.below, bands.above)
    )
    expected = centre + below * residuals[rank - 1], centre + above * residuals[-rank]
    assert_allclose([lower - middle, upper - middle], expected)


def test_rare_and_unseen_levels_share_one_coefficient():
    kinds = ["a", "b"] * 20 + [f"rare {i}" for i in range(10)]
    table = {"kind": kinds, "y": [1, 2] * 20 + [9] * 10}
    assert_allclose(
        shrinkage.fit(table, "y", model="ridge", alpha=1e-9).predict({"kind": "new"}), 9
    )
