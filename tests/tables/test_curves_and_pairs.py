"""Curves, pairs and the logarithm: when they are chosen; that they are exact, safe and honest."""

import json
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage
from reference import many_levels
from shrinkage.selection.products import strongest_products

CASES = Path(__file__).parent.parent / "data" / "cases"
NOISE = 0.3
TRUTHS = {
    "linear": lambda t, e: 2 * t.a - t.b + (t.kind == "x") + e,
    "curves": lambda t, e: 2 * np.abs(t.a) - t.b + e,
    "pairs": lambda t, e: 2 * t.a * t.b + 2 * t.c * (t.kind == "x") + e,
    "log": lambda t, e: np.exp(3 + t.a - t.b / 2 + e),
    "all": lambda t, e: np.exp(3 + np.abs(t.a) + t.b * t.c / 2 + e / 2),
}


def table_of(truth, rows=500, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.uniform(-2, 2, (rows, 4)).round(4), columns=list("abcd"))
    table["kind"] = rng.choice(list("xyz"), rows)
    return table.assign(y=TRUTHS[truth](table, NOISE * rng.standard_normal(rows)).round(5))


def fit(table, **options):
    return shrinkage.fit(table, "y", **{"folds": 3} | options)


@pytest.fixture(scope="module")
def rich():
    return fit(table_of("all", 800))


def design(stored, table):
    """X, as docs/model-format.md describes it."""
    plain = []
    for column in stored["schema"]["columns"]:
        values = table[column["name"]]
        if column["kind"] == "number":
            plain.append(values.clip(*column["clip"]).to_numpy())
        else:
            plain += [(values == level).to_numpy(float) for level in column["levels"]]

    def piece(each):
        return np.clip(plain[each["feature"]], each["low"], each["high"]) - each["origin"]

    bends = [piece(bend) for bend in stored["schema"]["bends"]]
    pairs = [piece(first) * piece(second) for first, second in stored["schema"]["pairs"]]
    factors = np.repeat([1, 1.4, 2], [len(plain), len(bends), len(pairs)])
    return np.column_stack([*plain, *bends, *pairs]), factors


@pytest.mark.parametrize(
    ("truth", "terms", "log"),
    [
        ("linear", "linear", False),
        ("curves", "curves", False),
        ("pairs", "pairs", False),
        ("log", "linear", True),
        ("all", "pairs", True),
    ],
)
def test_the_simplest_model_that_holds_the_truth_is_chosen(truth, terms, log):
    model, fresh = fit(table_of(truth, 900)), table_of(truth, 3000, seed=1)
    assert (model.terms, model.log_target) == (terms, log)
    ideal = shrinkage.rmse(fresh.y, TRUTHS[truth](fresh, 0))
    assert model.score(fresh)["rmse"] < 1.2 * ideal
    assert [each["model"] for each in model.comparison[:3]] == ["ridge", "lasso", "elastic-net"]


@pytest.mark.parametrize("seed", range(4))
def test_pure_noise_keeps_the_plain_model_and_its_error_is_not_flattered(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.standard_normal((150, 50))).add_prefix("x")
    model = fit(table.assign(y=10 + rng.standard_normal(150)))
    assert (model.terms, model.log_target) == ("linear", False)
    assert min(each["rmse"] for each in model.comparison) > 0.95 * model.baseline_rmse
    assert any(each["terms"] == "pairs" for each in model.comparison)


@pytest.mark.parametrize(
    "options",
    [
        # All splits share the ends of a grid, unless each has its own pass.
        {"model": "lasso", "terms": "pairs", "alpha": 0.1},
        {"time": "d"},
        {"drop_outliers": True},
    ],
    ids=str,
)
def test_held_out_targets_take_no_part_in_the_model_that_predicts_them(options):
    table = table_of("all").sort_values("d", ignore_index=True)
    if "alpha" in options:  # so that there are many more pairs than places for them
        table = table.join(pd.DataFrame(np.random.default_rng(1).random((500, 20))).add_prefix("x"))
    first = fit(table, test_size=0.3, **options)
    actual, predicted = first.details.pairs.T
    held = table.y.isin(actual)
    table.loc[held, "y"] = table.y[held].to_numpy()[::-1]
    assert held.sum() == len(actual) >= 150 and first.terms == "pairs"
    assert_allclose(fit(table, test_size=0.3, **options).details.pairs[:, 1], predicted, rtol=1e-6)


@pytest.mark.parametrize("searched", [2**24, 2**18], ids=["all rows", "a sample"])
def test_the_saved_model_is_an_exact_lasso_on_all_rows(searched, monkeypatch, tmp_path):
    monkeypatch.setattr("shrinkage.workflow.richer.sample.SEARCHED_ENTRIES", searched)
    table, path = table_of("all", 900), tmp_path / "model.json"
    model = fit(table, output=path)
    stored = json.loads(path.read_text("utf-8"))
    X, factors = design(stored, table)
    coefs, shares = np.array(stored["coefficients"]), np.sqrt(table.y) / np.sqrt(table.y).sum()
    eta = stored["intercept"] + X @ coefs
    residuals = shares * (np.log(table.y) - eta)
    spreads = np.sqrt(shares @ (X - shares @ X) ** 2)
    pulls = residuals @ X / (stored["alpha"] * factors * spreads)
    assert model.terms == "pairs" and abs(residuals.sum()) < 1e-10 and max(abs(pulls)) < 1 + 1e-6
    assert_allclose(pulls[coefs != 0], np.sign(coefs[coefs != 0]), atol=1e-6)
    target = stored["schema"]["target"]
    expected = np.exp(eta).clip(target["floor"], target["ceiling"])
    assert_allclose(shrinkage.load(path).predict(table), expected)


def test_the_logarithm_s_predictions_are_not_too_low_where_the_noise_is_large():
    rng = np.random.default_rng(0)
    wild, x = rng.random(6000) < 0.5, rng.uniform(0, 3, 6000)
    table = {
        "wild": wild,
        "x": x,
        "y": np.exp(x + np.where(wild, 0.8, 0.1) * rng.normal(size=6000)),
    }
    model = fit(table, log_target=True, terms="curves")
    found = model.predict({"wild": [False, True], "x": [1.5, 1.5]})
    assert_allclose(found, np.exp(1.5 + np.array([0.1, 0.8]) ** 2 / 2), rtol=0.04)


def test_products_are_ranked_by_their_correlation_with_the_residual():
    rng = np.random.default_rng(0)
    factors, kinds = rng.standard_normal((7, 80)) + 0.5, np.array([0, 0, 1, 2, 2, 3, 4])
    residuals, weights = rng.standard_normal(80) + 1, rng.random(80)

    def strength(pair):
        both = np.cov(factors[pair[0]] * factors[pair[1]], residuals, aweights=weights)
        return -(both[0, 1] ** 2) / both[0, 0]

    pairs = [[i, j] for j in range(7) for i in range(j) if kinds[i] != kinds[j]]
    found = strongest_products(factors, kinds, residuals[None], weights, 9)
    assert found.tolist() == sorted(pairs, key=strength)[:9]


def test_two_labels_make_a_pair():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"day": rng.choice(list("MTWS"), 600), "shift": rng.choice(list("abc"), 600)}
    )
    busy = (table.day == "S") == (table["shift"] == "c")
    model = fit(table.assign(y=5 * busy + rng.standard_normal(600)))
    assert model.rmse < 1.1 and "day × shift" in model.effects


def test_nothing_blows_up_outside_the_training_range(rich):
    far = pd.DataFrame({"a": [1e9, -1e9], "b": [1e9, 1e9], "c": [1e9, -1e9], "d": 0, "kind": "new"})
    edge = far.assign(**{name: far[name].clip(-2, 2) for name in "abc"})
    found = rich.predict(far, interval=0.9)
    assert_allclose(found, rich.predict(edge, interval=0.9))
    assert found.min() > 0 and found[:, 0].max() <= 1.2 * table_of("all", 800).y.max()


def test_an_asked_for_logarithm_does_not_blow_up_either():
    table = table_of("log")
    assert fit(table, log_target=True).predict(table[:1].assign(a=500)) < 2 * table.y.max()


def test_a_trend_in_time_carries_on():
    table = table_of("curves").assign(day=np.arange(500) / 2)
    table["y"] += table.day / 50
    model = fit(table, time="day")
    later = model.predict(table[:1].assign(day=300)) - model.predict(table[:1].assign(day=250))
    assert model.terms != "linear" and later == pytest.approx(1, rel=0.15)


@pytest.mark.parametrize("terms", [None, "linear"])
def test_a_price_is_never_negative_by_default(terms):
    model = shrinkage.fit(CASES / "negative_price.csv", "price", terms=terms)
    found = model.predict(CASES / "negative_price_new.csv", interval=0.8)
    assert found.shape == (2, 3) and found.min() >= 0


def test_a_named_model_says_when_a_price_is_negative(caplog):
    model = shrinkage.fit(CASES / "negative_price.csv", "price", model="ridge")
    assert model.predict(CASES / "negative_price_new.csv").max() < 0
    assert "2 rows got a negative prediction" in caplog.text


@pytest.mark.parametrize("options", [{}, {"terms": "linear"}, {"model": "ridge"}], ids=str)
def test_intervals_cover_in_each_fifth_of_the_predictions(options):
    model, fresh = fit(table_of("log", 4000), **options), table_of("log", 20_000, seed=1)
    predicted, lower, upper = model.predict(fresh, interval=0.9).T
    fifths = pd.Series(predicted).rank(method="first") // (len(fresh) / 5 + 1)
    assert fresh.y.between(lower, upper).groupby(fifths).mean().between(0.85, 0.95).all()


@pytest.mark.parametrize("name", ["ridge", "lasso"])
def test_a_named_model_is_the_textbook_s(name):
    table = table_of("all").drop(columns="kind")
    model = fit(table, model=name)
    estimator = {"ridge": shrinkage.Ridge, "lasso": shrinkage.Lasso}[name]
    expected = estimator(model.alpha, scale="standard").fit(table[list("abcd")], table.y)
    assert list(model.coefficients) == list("abcd") and len(model.comparison) == 1
    assert_allclose(model.predict(table), expected.predict(table[list("abcd")]))


@pytest.mark.parametrize(
    "options",
    [
        {"model": "ridge", "terms": "pairs"},
        {"model": "elastic-net", "terms": "pairs"},
        {"model": "relaxed-lasso", "terms": "auto"},
        {"model": "adaptive-lasso", "terms": "pairs"},
        {"model": "group-lasso", "terms": "pairs"},
        {"model": "lasso", "terms": "pairs", "alpha": 0.01},
        {"scale": "robust", "clip": True},
        {"search": "grid", "rule": "1se"},
        {"select": "bic", "stability": True},
        {"weights": "w", "group": "g"},
    ],
    ids=lambda options: " ".join(map(str, options.values())),
)
@pytest.mark.parametrize("searched", [2**24, 2**18], ids=["all rows", "a sample"])
def test_other_options_go_with_pairs(options, searched, monkeypatch, tmp_path):
    monkeypatch.setattr("shrinkage.workflow.richer.sample.SEARCHED_ENTRIES", searched)
    table = table_of("pairs", 450).drop(columns="d")
    if "weights" in options:
        table = table.assign(w=table.index % 3, g=table.index // 5)
        table.loc[table.w == 0, "y"] = 9
    model = fit(table, output=tmp_path / "model.json", **options)
    assert model.terms == "pairs" and model.rmse < 0.7 and model.comparison[0]["rmse"] > 2
    assert shrinkage.load(tmp_path / "model.json").summary() == model.summary()


def test_positive_curves_never_fall():
    table = table_of("curves")
    model = fit(table, positive=True)
    along = model.predict(table.iloc[[0] * 50].assign(a=np.linspace(-2, 2, 50)))
    assert model.terms == "curves" and np.diff(along).min() >= 0 < np.ptp(along)
    with pytest.raises(ValueError, match="no direction"):
        fit(table, positive=True, terms="pairs")


def test_a_category_of_many_levels_stands_beside_curves():
    table = many_levels(2500, 200, even=True)
    table.insert(len(table.columns) - 1, "bent", np.random.default_rng(5).uniform(-2, 2, 2500))
    before = fit(table, terms="linear").rmse
    table["y"] += 3 * table.bent.abs()
    model = fit(table)
    assert model.terms != "linear" and model.rmse < 1.1 * before
    assert_allclose(model.explain(table).sum_horizontal(), model.predict(table))


@pytest.mark.parametrize(
    ("truth", "terms", "log"),
    [
        (lambda level, x, e: 30 * level + 2 * x**2 + 0.3 * e, "curves", False),
        (lambda level, x, e: np.exp(level + 0.2 * x + 0.05 * e), "linear", True),
        (lambda level, x, e: np.exp(level) + 9 + 3 * x + 0.1 * e, "linear", False),
    ],
    ids=["levels hide a curve", "levels multiply", "levels pose as a curve"],
)
def test_the_search_allows_for_a_category_of_many_levels(truth, terms, log):
    rng = np.random.default_rng(0)
    codes, noise = rng.integers(0, 170, 3000), rng.standard_normal(3000)
    level = rng.uniform(0, 3, 170)[codes]
    x = level + 0.5 * rng.standard_normal(3000)
    model = fit({"shop": [f"s{code}" for code in codes], "x": x, "y": truth(level, x, noise)})
    assert (model.terms, model.log_target) == (terms, log)
    assert model.rmse < 1.4 * shrinkage.rmse(truth(level, x, 0), truth(level, x, noise))


def test_a_sample_s_range_does_not_cap_the_table_s_predictions(monkeypatch):
    monkeypatch.setattr("shrinkage.workflow.richer.sample.SEARCHED_ENTRIES", 2**17)
    table = table_of("curves", 4000).assign(size=np.random.default_rng(3).lognormal(0, 1.2, 4000))
    table["y"] += 3 * table["size"] - 10
    assert fit(table, terms="curves").predict(table).max() == pytest.approx(table.y.max(), rel=0.02)


def test_a_prediction_that_is_held_in_is_reported(rich, caplog):
    found = rich.predict({"a": 2, "b": 2, "c": 2, "d": 0, "kind": "x"})
    assert found == rich.saved.schema.target.ceiling and "Held in 1 prediction" in caplog.text


def test_a_date_s_curve_goes_on_at_its_average_slope():
    table, days = table_of("curves", 700), np.arange(700)
    table["sold"] = np.datetime64("2021-01-01") + days.astype("timedelta64[D]")
    table["y"] += days / 100 + np.cos(days * 2 * np.pi / 699)
    model = fit(table)
    at = model.explain(
        table.iloc[[0] * 4].assign(
            sold=table.sold[0] + pd.to_timedelta([700, 1064, 2156, 2520], "D")
        )
    )
    assert at["sold"][1] - at["sold"][0] == pytest.approx(3.64, rel=0.15)
    assert at["sold"][3] == pytest.approx(at["sold"][2], abs=0.3)
    assert any(name.startswith("sold (days) after 2022-") for name in model.coefficients)


def test_an_exact_line_and_a_constant_keep_the_plain_model():
    table = table_of("linear", 200)
    for y in (20 + 2 * table.a + 3 * table.b, 7):
        model = fit(table.assign(y=y))
        assert (model.terms, model.log_target) == ("linear", False)


def test_a_test_file_s_zeros_do_not_spoil_a_logarithm_s_intervals():
    table = table_of("log")
    model = fit(table, test=table.assign(y=table.y.mask(table.index < 30, 0)))
    predicted, lower, upper = model.predict(table, interval=0.9).T
    assert model.log_target and (upper / predicted).max() < 5 and (lower / predicted).min() > 1e-4


def test_intervals_hold_their_predictions_and_cover_a_target_of_many_zeros():
    train, fresh = (table_of("linear", rows, rows) for rows in (3000, 9000))
    model, actual = fit(train.assign(y=train.y.clip(0))), fresh.y.clip(0)
    predicted, lower, upper = model.predict(fresh, interval=0.9).T
    assert ((lower <= predicted) & (predicted <= upper)).all()
    assert 0.85 < actual.between(lower, upper)[predicted > 1].mean() < 0.95


def test_effects_are_measured_from_the_weighted_average_row():
    table = table_of("curves")
    table["w"] = 1 + 9 * (table.b > 1)
    base = fit(table, weights="w").explain(table[:1])["(base)"].item()
    assert base == pytest.approx(np.average(table.y, weights=table.w), abs=0.03)


def test_the_terms_have_a_cap():
    table = pd.DataFrame(np.random.default_rng(0).random((40, 801))).add_prefix("x")
    table["y"] = table.x0
    with pytest.raises(ValueError, match="800 encoded columns at most"):
        fit(table, terms="curves")
    assert "were not tried" in " ".join(fit(table).notes)


@pytest.mark.parametrize("way", ["in batches", "on workers"])
def test_batches_and_workers_give_the_same_model(way, in_batches, monkeypatch, tmp_path):
    monkeypatch.setattr("shrinkage.workflow.richer.sample.SEARCHED_ENTRIES", 2**19)
    table, path = table_of("all", 1500), tmp_path / "rows.csv"
    table.to_csv(path, index=False)
    expected = fit(table)
    in_batches(15_000)
    found = fit(path, workers=1 if way == "on workers" else None)
    assert expected.terms == "pairs" and found.rmse == pytest.approx(expected.rmse, rel=1e-8)
    assert found.coefficients == pytest.approx(expected.coefficients, rel=1e-6, abs=1e-9)


def test_memory_is_flat_in_the_rows(in_batches, monkeypatch, tmp_path):
    monkeypatch.setattr("shrinkage.tables.profile.SAMPLE_ROWS", 600)
    monkeypatch.setattr("shrinkage.workflow.assessment.KEPT_PAIRS", 600)
    in_batches(100_000)
    peaks = []
    for rows in (5000, 50_000):
        table_of("pairs", rows).to_csv(tmp_path / "rows.csv", index=False)
        tracemalloc.start()
        assert fit(tmp_path / "rows.csv", terms="pairs").rmse < 2 * NOISE
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


def test_an_explanation_sums_to_the_linear_predictor_and_finds_each_part(rich):
    table = table_of("all", 400, seed=2)
    parts, predicted = rich.explain(table).to_pandas(), rich.predict(table)
    free = predicted < rich.saved.schema.target.ceiling
    assert list(parts)[:6] == ["(base)", "a", "b", "c", "d", "kind"]
    assert_allclose(parts.sum(axis=1)[free], np.log(predicted)[free])
    assert np.std(parts.a - table.a.abs()) < 0.1 > abs(parts.a.mean())
    assert np.corrcoef(parts["b × c"], table.b * table.c)[0, 1] > 0.97
    assert set(list(rich.effects)[:2]) == {"a", "b × c"}
    assert rich.effects["a"] == pytest.approx(table.a.abs().std(), rel=0.15)


def test_a_pair_keeps_nothing_that_one_of_its_columns_explains():
    table = table_of("pairs", 900)
    table["b"] = (table.a + table.b).round(4)  # so the mean of a × b, given a, is a²
    table["y"] = table.a * table.b + NOISE * table.d
    parts = fit(table).explain(table).to_pandas()
    assert parts["a × b"].std() > 0.3
    assert all(abs(np.corrcoef(parts["a × b"], table[name] ** 2)[0, 1]) < 0.1 for name in "ab")


def test_a_model_of_format_version_1_is_explained():
    model = shrinkage.load(CASES.parent / "model-version-1.json")
    row = dict.fromkeys(model.saved.schema.inputs)
    total = model.explain(row).sum_horizontal().to_numpy()
    assert_allclose(np.exp(total) if model.log_target else total, model.predict(row))


def test_the_commands_rank_and_explain(rich, cli, tmp_path):
    rich.save(tmp_path / "model.json")
    shown = cli("show", tmp_path / "model.json")[1]
    plain = min(each["rmse"] for each in rich.comparison[:3])
    assert f"the logarithm, RMSE is {1 - rich.rmse / plain:.0%} below the plain model's" in shown
    assert any(line.startswith("a ") and "falls, then rises" in line for line in shown.splitlines())
    table_of("all", 5).to_csv(tmp_path / "new.csv", index=False)
    flags = "--explain", "--keep", "a", "--interval", 0.9
    printed = cli("predict", tmp_path / "model.json", tmp_path / "new.csv", *flags)[1]
    assert printed.startswith("a,prediction,lower,upper,(base) (effect),a (effect),b (effect),")


@pytest.mark.parametrize(
    "damage",
    [
        lambda stored: stored["schema"]["bends"][0].update(feature=99),
        lambda stored: stored["schema"]["pairs"][0][0].update(low="nan"),
        lambda stored: stored["schema"]["pairs"].pop(),
        lambda stored: stored["bands"]["above"].pop(),
        lambda stored: stored["effects"][0].update(columns=["other"]),
    ],
)
def test_a_damaged_term_is_refused(damage, rich, tmp_path):
    rich.save(path := tmp_path / "model.json")
    damage(stored := json.loads(path.read_text("utf-8")))
    path.write_text(json.dumps(stored))
    with pytest.raises(ValueError, match="damaged"):
        shrinkage.load(path)
