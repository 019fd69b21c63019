"""Each flag that picks a model has its own effect, checked against the estimators."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import shrinkage
from reference import planted

X, y = planted(120, 25, informative=3, noise=2)
TABLE = pd.DataFrame(X).add_prefix("x").assign(y=y)


def fit(table=TABLE, **options):
    return shrinkage.fit(table, "y", **{"folds": 4} | options)


def coefs(model):
    return np.array(list(model.coefficients.values()))


def test_the_one_standard_error_rule():
    least, found = fit(model="lasso"), fit(model="lasso", rule="1se")
    alphas, mean, spread = (
        np.array(getattr(least.saved.curve, name)) for name in ("alphas", "mean", "standard_error")
    )
    assert least.alpha == alphas[mean.argmin()]
    assert found.alpha == alphas[mean <= mean.min() + spread[mean.argmin()]].max() > least.alpha


def test_the_relaxed_lasso():
    found = fit(model="relaxed-lasso")
    expected = shrinkage.RelaxedLasso(found.alpha, gamma=found.gamma, scale="standard").fit(X, y)
    assert found.gamma < 1
    assert_allclose(coefs(found), expected.coef_, atol=1e-9)


def test_the_adaptive_lasso():
    found = fit(model="adaptive-lasso")
    assert_allclose(
        coefs(found), shrinkage.AdaptiveLassoCV([found.alpha]).fit(X, y).coef_, atol=1e-9
    )
    assert np.count_nonzero(coefs(found)) < np.count_nonzero(coefs(fit(model="lasso")))


@pytest.mark.parametrize("search", ["grid", "random"])
def test_a_search_finds_the_scaling_that_helps(search):
    """Min-max scaling penalises the useless columns hardest, as each has one far value."""
    rng = np.random.default_rng(0)
    noise = rng.standard_t(2, (120, 60))
    signal = rng.choice([-1.0, 1.0], (120, 3))
    table = pd.DataFrame(np.hstack([signal, noise])).add_prefix("x")
    table["y"] = signal.sum(1) + rng.standard_normal(120)
    found = fit(table, model="ridge", search=search)
    assert found.scale == "minmax" and found.rmse < 0.9 * fit(table, model="ridge").rmse


def test_a_search_tries_each_mix_and_a_random_one_so_many_alphas():
    assert fit(model="elastic-net", search="grid").saved.standard_l1_ratio == 0.9
    few, many = (fit(model="lasso", search="random", trials=n).saved.curve.alphas for n in (30, 90))
    assert (len(few), len(many)) == (10, 30)


@pytest.mark.parametrize(("informative", "best"), [(2, "lasso"), (60, "ridge")])
def test_the_best_model_is_chosen(informative, best):
    X, y = planted(90, 60, correlation=0, informative=informative, noise=informative**0.5)
    found = fit(pd.DataFrame(X).add_prefix("x").assign(y=y), folds=6)
    errors = {each["model"]: each["rmse"] for each in found.comparison}
    assert found.model == best and errors[best] < 0.9 * max(errors.values())
    assert found.rmse < (errors[best] + max(errors.values())) / 2


def test_the_best_of_several_mixes_is_chosen():
    assert fit(model="elastic-net", l1_ratio=[0.01, 0.99]).saved.standard_l1_ratio == 0.99


@pytest.mark.parametrize("select", ["loo", "aic", "bic", "ebic"])
def test_choosing_without_folds(select):
    found = fit(model="lasso", select=select)
    expected = shrinkage.LassoCV(found.saved.curve.alphas, cv=select, scale="standard").fit(X, y)
    assert found.alpha == expected.alpha_
    assert_allclose(found.saved.curve.mean, expected.curve_.mean)


@pytest.mark.filterwarnings("ignore::shrinkage.ConvergenceWarning")
@pytest.mark.parametrize("limit", [{"epochs": 7}, {"patience": 3}])
def test_a_descent_takes_its_rate_and_its_limits(limit):
    options = {"solver": "subgradient", "learning_rate": 0.2}
    found = fit(model="lasso", alpha=0.5, **options, **limit)
    limits = {"max_iter": limit.get("epochs"), "patience": limit.get("patience")}
    expected = shrinkage.Lasso(0.5, scale="standard", **options, **limits).fit(X, y)
    assert_allclose(found.details.losses, expected.loss_history_)
    assert_allclose(coefs(found), expected.coef_)


def test_the_seed_and_the_folds():
    first, again, other = (fit(model="ridge", seed=seed).rmse for seed in (1, 1, 2))
    assert first == again != other
    assert "7-fold" in fit(model="ridge", folds=7).method != fit(model="ridge").method


def test_a_separator_that_is_not_found_unaided(tmp_path):
    TABLE.to_csv(tmp_path / "t.csv", index=False, sep="^")
    assert fit(tmp_path / "t.csv", separator="^").rmse == pytest.approx(fit().rmse)


def test_the_weights_count_in_the_error():
    weighted = fit(
        TABLE.assign(w=1 * (np.arange(120) < 60)),
        weights="w",
        model="ridge",
        test=TABLE.assign(w=1 * (np.arange(120) >= 60)),
    )
    assert weighted.rmse == pytest.approx(shrinkage.rmse(y[60:], weighted.predict(TABLE[60:])))
