"""What `shrinkage.fit` prepares, measures and points out."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import shrinkage
from reference import assert_same_model, homes, planted
from shrinkage.tables.reading import TypedBatch
from shrinkage.tables.target import Target
from shrinkage.workflow.fold_plan import fold_plan
from shrinkage.workflow.settings import Settings

QUICK = {"model": "ridge", "alpha": 1}


def notes(table, target="price", **options):
    return " ".join(shrinkage.fit(table, target, **(QUICK | options)).notes)


def numeric(n=90, p=5, **options):
    X, y = planted(n, p, **options)
    return X, y, pd.DataFrame(X).add_prefix("x").assign(y=y)


def folds_of(table, column=None, **options):
    frame = pl.from_pandas(table)
    sample = TypedBatch(frame, "", 0, frame)
    plan = fold_plan(sample, len(table), Target(name="y"), column, Settings(**options))
    return plan.fold_of(sample), plan


@pytest.mark.parametrize(
    ("name", "model"),
    [("ridge", shrinkage.Ridge), ("lasso", shrinkage.Lasso), ("elastic-net", shrinkage.ElasticNet)],
)
@pytest.mark.parametrize("scale", ["standard", "minmax", "robust", "none"])
def test_a_given_alpha_means_what_it_means_to_the_estimator(name, model, scale):
    X, y, table = numeric()
    weight = np.arange(len(y)) % 3
    found = shrinkage.fit(
        table.assign(w=weight), "y", model=name, alpha=0.2, scale=scale, weights="w"
    )
    expected = model(0.2, scale=None if scale == "none" else scale).fit(X, y, weight)
    assert_allclose(
        [*found.coefficients.values(), found.intercept],
        [*expected.coef_, expected.intercept_],
        atol=1e-10,
    )


@pytest.mark.parametrize("shape", [(90, 12), (40, 60)])
def test_the_nested_error_equals_an_explicit_loop(shape):
    X, y, table = numeric(*shape, noise=4)
    found, (folds, _) = shrinkage.fit(table, "y", model="lasso"), folds_of(table)
    grid, errors, baseline = found.saved.curve.alphas, [], []
    for fold in range(10):
        train, test = folds != fold, folds == fold
        inner = [
            (np.flatnonzero(folds[train] != k), np.flatnonzero(folds[train] == k))
            for k in set(folds[train])
        ]
        model = shrinkage.LassoCV(grid, cv=inner, scale="standard").fit(X[train], y[train])
        errors += list(y[test] - model.predict(X[test]))
        baseline += list(y[test] - y[train].mean())
    assert_allclose(
        [found.rmse, found.baseline_rmse], np.sqrt(np.mean(np.square([errors, baseline]), 1))
    )
    assert found.r2 == pytest.approx(1 - np.mean(np.square(errors)) / y.var())


def test_pure_noise_is_not_reported_as_signal():
    rng = np.random.default_rng(0)
    model = shrinkage.fit(pd.DataFrame(rng.standard_normal((60, 200))).add_prefix("x"), "x0")
    assert model.r2 < 0.05


def test_hold_outs_measure_and_the_saved_model_uses_all_rows():
    _, _, table = numeric(100)
    held = folds_of(table, test_size=0.25)[0] == 10
    by_share, by_file = (
        shrinkage.fit(table, "y", test_size=0.25, **QUICK),
        shrinkage.fit(table[~held], "y", test=table[held], **QUICK),
    )
    assert held.sum() == 25 and (by_share.rows, by_file.rows) == (100, 75)
    assert by_share.rmse == pytest.approx(by_file.rmse) == by_file.score(table[held])["rmse"]
    assert by_share.coefficients == pytest.approx(shrinkage.fit(table, "y", **QUICK).coefficients)


def test_groups_stay_in_one_fold():
    rng = np.random.default_rng(0)
    people = (
        pd.DataFrame(rng.standard_normal((30, 31)))
        .add_prefix("x")
        .assign(person=np.arange(30).astype(str))
    )
    visits = people.loc[people.index.repeat(8)]
    assert shrinkage.fit(visits, "x0", drop="person", folds=5).r2 > 0.9
    assert shrinkage.fit(visits, "x0", group="person", folds=5).r2 < 0.3


def test_time_folds_train_on_earlier_rows_only():
    X, y, table = numeric(140)
    table["day"] = np.random.default_rng(0).permutation(140) // 2 + 0.5
    found, (folds, _) = (
        shrinkage.fit(table, "y", time="day", drop="day", **QUICK),
        folds_of(table, "day", time="day"),
    )
    errors = []
    for period in range(2, 12):
        test = folds == period
        earlier = table.day < table.day[test].min()
        errors += list(
            y[test]
            - shrinkage.Ridge(1, scale="standard").fit(X[earlier], y[earlier]).predict(X[test])
        )
    assert found.rmse == pytest.approx(np.sqrt(np.mean(np.square(errors))))


def test_outliers_leave_the_training_rows_but_not_the_error():
    table = homes(200)
    spoilt = table.assign(price=table.price.mask(table.index == 7, 1e5))
    found = shrinkage.fit(spoilt, "price", drop_outliers=True, **QUICK)
    assert found.coefficients["area"] == pytest.approx(
        shrinkage.fit(table.drop(7), "price", **QUICK).coefficients["area"]
    )
    assert found.rmse == pytest.approx((1e5 - table.price[7]) / np.sqrt(200), rel=0.01)
    assert "1 outlying row" in " ".join(found.notes) and "Row 8 dominates" in " ".join(found.notes)


def test_clipping_holds_new_rows_to_the_training_quantiles():
    table = homes(400)
    model = shrinkage.fit(table, "price", clip=True, **QUICK)
    assert_allclose(
        model.predict(table[:1].assign(area=1e9)),
        model.predict(table[:1].assign(area=table.area.quantile(0.995))),
    )


def test_a_log_target_predicts_the_mean_in_original_units():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 2, 20_000)
    table = {"x": x, "y": np.exp(x + rng.normal(0, 0.8, len(x)))}
    model = shrinkage.fit(table, "y", log_target=True)
    assert_allclose(model.predict({"x": 1.0}), np.exp(1 + 0.8**2 / 2), rtol=0.02)
    assert model.rmse == pytest.approx(shrinkage.rmse(table["y"], model.predict(table)), rel=0.01)
    assert model.baseline_rmse == pytest.approx(table["y"].std(), rel=0.01)
    with pytest.raises(ValueError, match="above 0"):
        shrinkage.fit({"x": x, "y": x - 1}, "y", log_target=True)


def test_dates_give_trend_month_and_weekday():
    days = pd.date_range("2020-01-01", periods=900)
    y = 0.01 * np.arange(900) + 5 * (days.month == 3) + 2 * (days.day_of_week == 6)
    found = shrinkage.fit(
        pd.DataFrame({"day": days, "y": y}), "y", model="lasso", alpha=1e-6
    ).coefficients
    assert [
        found[f"day {name}"] for name in ("(days)", "month=Mar", "weekday=Sun")
    ] == pytest.approx([0.01, 5, 2], abs=1e-4)


def test_clean_data_gets_no_notes(abalone):
    assert not shrinkage.fit(abalone, "Rings").notes
    assert not shrinkage.fit(homes(), "price").notes
    coarse = np.random.default_rng(0).integers(3, size=(300, 3))
    assert not notes(
        pd.DataFrame(coarse, columns=["a", "b", "price"]).assign(price=lambda t: t.price + t.a)
    )


def test_identifiers_are_left_out_and_named():
    table = homes()
    marked = table.assign(
        n=np.arange(1, 121),
        ref=[f"r-{i}" for i in range(120)],
        ParcelID=np.arange(120) * 7919 + 10**6,
    )
    assert "identifiers: 'n', 'ref', 'ParcelID'" in notes(marked)
    assert_same_model(
        shrinkage.fit(marked, "price", **QUICK), shrinkage.fit(table, "price", **QUICK)
    )
    assert "identifiers: 'n', " in notes(marked.sample(105, random_state=0))
    assert "n" in shrinkage.fit(marked, "price", use="n", **QUICK).coefficients


def test_a_stand_in_is_pointed_out_with_its_flag():
    table = homes()
    marked, empty = (
        table.assign(age=table.age.mask(table.index % 9 == 0, value)) for value in (-999, np.nan)
    )
    assert "--na 'age=-999'" in notes(marked)
    assert_same_model(
        shrinkage.fit(marked, "price", na=-999, **QUICK), shrinkage.fit(empty, "price", **QUICK)
    )


def test_leaks_codes_and_rows_without_a_target_are_pointed_out():
    table = homes(300)
    land = np.random.default_rng(1).uniform(0, 900, 300)
    assert "exactly from 'land', 'house'. " in notes(
        table.assign(land=land, house=table.price - land)
    )
    assert "exactly from 'logged'. " in notes(table.assign(logged=np.log(table.price)))
    kind = np.arange(300) % 8
    assert "--categorical 'k'" in notes(table.assign(k=kind, price=table.price + 3000 * (kind % 2)))
    assert "Left out 30 rows without a target" in notes(
        table.assign(price=table.price.mask(table.index < 30))
    )


def test_duplicates_are_pointed_out_and_dropped_on_request():
    table = homes()
    doubled = pd.concat([table[:60], table[:20], table[60:]])
    assert "20 duplicate rows" in notes(doubled)
    assert_same_model(
        shrinkage.fit(doubled, "price", drop_duplicates=True, folds=3),
        shrinkage.fit(table, "price", folds=3),
    )


def test_thousands_of_levels_and_rare_ones():
    rng = np.random.default_rng(0)
    level, effect = np.arange(14_000) % 2000, rng.standard_normal(2000)
    table = pd.DataFrame(
        {"zip": [f"z{i}" for i in level], "y": effect[level] + rng.normal(0, 0.3, len(level))}
    )
    table.loc[0] = "lone", 25
    model = shrinkage.fit(table, "y", model="ridge")
    assert model.r2 > 0.75 and "zip=lone" not in model.coefficients
    assert max(map(abs, model.coefficients.values())) < 6


def test_too_many_levels_are_refused(monkeypatch):
    monkeypatch.setattr("shrinkage.tables.profile.MOST_LEVELS", 50)
    with pytest.raises(ValueError, match=r"levels, which is the limit.*drop='code'"):
        notes(homes().assign(code=[f"c{i // 2}" for i in range(120)]))


@pytest.mark.parametrize(
    "options",
    [
        {"model": "relaxed-lasso"},
        {"model": "adaptive-lasso", "rule": "1se"},
        {"select": "loo"},
        {"select": "bic"},
        {"select": "ebic", "model": "lasso", "clip": True, "drop_outliers": True},
        {"search": "grid", "folds": 2},
        {"search": "random", "trials": 30},
        {"model": "elastic-net", "l1_ratio": [0.2, 1], "test_size": 0.3},
        {"model": "ridge", "solver": "gradient"},
        {"model": "lasso", "solver": "proximal", "learning_rate": 0.2, "epochs": 5000},
        {"stability": True},
    ],
    ids=str,
)
def test_other_ways_to_choose_find_the_planted_model(options, tmp_path):
    options = {"folds": 5} | options
    model = shrinkage.fit(homes(300), "price", output=tmp_path / "model.json", **options)
    assert model.rmse < 140 and model.coefficients["area"] == pytest.approx(2, rel=0.04)
    assert shrinkage.load(tmp_path / "model.json").summary() == model.summary()
    if "stability" in options:
        assert (
            model.stability["frequencies"]["area"]
            == 1
            > 0.5
            > model.stability["frequencies"]["sold (days)"]
        )


def test_positive_coefficients():
    assert min(shrinkage.fit(homes(), "price", positive=True, folds=3).coefficients.values()) == 0


@pytest.mark.parametrize(
    ("name", "target", "limit"), [("ames", "SalePrice", 29_500), ("hitters", "Salary", 350)]
)
def test_nested_error_on_public_tables(name, target, limit, data_dir):
    assert (
        np.mean(
            [
                shrinkage.fit(data_dir / f"{name}.csv", target, seed=seed, terms="linear").rmse
                for seed in range(3)
            ]
        )
        < limit
    )


def test_curves_beat_the_plain_model_on_hitters(data_dir):
    model = shrinkage.fit(data_dir / "hitters.csv", "Salary")
    assert model.terms != "linear" and model.rmse < 290 < model.comparison[0]["rmse"]


def test_notes_on_public_tables(data_dir):
    ames = notes(data_dir / "ames.csv", "SalePrice", alpha=500)
    assert "'Order', 'PID'" in ames and "'MS SubClass'" in ames and "1500" in ames
    assert (
        "plain target does better"
        in shrinkage.fit(data_dir / "hitters.csv", "Salary", log_target=True, terms="linear").notes[
            0
        ]
    )


def test_a_small_table_s_folds_each_get_one_of_the_largest_targets():
    _, y, table = numeric(100)
    assert sorted(folds_of(table)[0][np.argsort(y)[-10:]]) == list(range(10))


def test_clipping_and_smearing_are_learned_without_the_test_rows():
    _, _, table = numeric(100)
    table["y"], held = np.exp(table.y / 4), folds_of(table, test_size=0.25)[0] == 10
    table.loc[held, "x0"] *= 3
    options = {"clip": True, "log_target": True, **QUICK}
    found = shrinkage.fit(table, "y", test_size=0.25, **options)
    predicted = shrinkage.fit(table[~held], "y", **options).predict(table[held])
    assert found.rmse == pytest.approx(shrinkage.rmse(table.y[held], predicted))
    assert found.mae == pytest.approx(shrinkage.mae(table.y[held], predicted))


def test_a_useless_model_says_so():
    noise = pd.DataFrame(np.random.default_rng(0).standard_normal((40, 20))).add_prefix("x")
    assert "no better than the mean" in notes(noise, "x0")
