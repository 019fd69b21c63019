"""Cross-validation and search, against scikit-learn and explicit refits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, metrics, model_selection

import shrinkage
from reference import planted
from shrinkage import ElasticNet, ElasticNetCV, Lasso, LassoCV, Ridge, RidgeCV

TIGHT = {"tol": 1e-13, "max_iter": 10**6}
SPLITTERS = [
    4,
    model_selection.KFold(3, shuffle=True, random_state=0),
    model_selection.ShuffleSplit(3, test_size=0.3, random_state=0),
    model_selection.TimeSeriesSplit(3),
    [(np.arange(30) % 20, np.arange(15, 35))],
]


@pytest.mark.parametrize("cv", SPLITTERS, ids=["count", "shuffled", "random", "time", "overlap"])
@pytest.mark.parametrize("shape", [(70, 8), (40, 50)])
def test_matches_scikit_learn(shape, cv):
    X, y = planted(*shape)
    weight = np.random.default_rng(0).uniform(0.5, 2, len(y))
    options = {"l1_ratio": [0.3, 1], "alphas": 15, "eps": 0.03, "cv": cv}
    theirs = linear_model.ElasticNetCV(**options, **TIGHT).fit(X, y, weight)
    ours = ElasticNetCV(**options).fit(X, y, weight)
    assert_allclose(ours.alphas_, theirs.alphas_)
    assert_allclose(ours.mse_path_.squeeze(), theirs.mse_path_, rtol=1e-7)
    assert (ours.alpha_, ours.l1_ratio_) == pytest.approx((theirs.alpha_, theirs.l1_ratio_))
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)


@pytest.mark.parametrize("scale", ["standard", "minmax", "robust"])
@pytest.mark.parametrize("shape", [(60, 5), (30, 40)])
@pytest.mark.parametrize(("tuned", "plain"), [(RidgeCV, Ridge), (LassoCV, Lasso)])
def test_scaling_is_learned_inside_group_folds(tuned, plain, shape, scale):
    X, y = planted(*shape)
    X[:5] *= 6
    groups = np.random.default_rng(0).integers(9, size=len(y))
    found = tuned([1, 0.1], cv=3, scale=scale).fit(X, y, groups=groups)
    for alpha, errors in zip(found.alphas_, found.mse_path_, strict=True):
        scores = model_selection.cross_val_score(
            plain(alpha, scale=scale),
            X,
            y,
            groups=groups,
            cv=model_selection.GroupKFold(3),
            scoring="neg_mean_squared_error",
        )
        assert_allclose(errors, -scores)


def test_the_one_standard_error_rule():
    X, y = planted(80, 20, noise=3)
    least, found = LassoCV().fit(X, y), LassoCV(rule="1se").fit(X, y)
    mean, best = least.mse_path_.mean(1), least.mse_path_.mean(1).argmin()
    limit = mean[best] + least.mse_path_[best].std(ddof=1) / np.sqrt(5)
    assert found.alpha_ == least.alphas_[mean <= limit].max() > least.alpha_


def test_only_a_default_grid_is_extended():
    X, y = planted(100, 4, noise=1e-3)
    found = LassoCV().fit(X, y)
    assert found.alpha_ < 1e-3 * found.alphas_[0]
    assert_allclose(np.diff(np.log(found.alphas_)), np.log(1e-3) / 99)
    assert len(LassoCV(eps=1e-3).fit(X, y).alphas_) == 100
    assert LassoCV([1, 2]).fit(X, y).alphas_.tolist() == [2, 1]


def test_the_error_of_a_near_perfect_fit_is_not_lost_to_rounding():
    X, y = planted(100, 4, noise=1e-9)
    scores = model_selection.cross_val_score(Ridge(0), X, y, scoring="neg_mean_squared_error")
    assert_allclose(RidgeCV([0], cv=5).fit(X, y).mse_path_, -scores, rtol=1e-3)


def test_the_ridge_grid_spans_the_spectrum():
    X, y = planted(100, 10, correlation=0.99)
    values, grid = np.linalg.svdvals(X - X.mean(0)) ** 2, RidgeCV().fit(X, y).alphas_
    assert grid.min() < values.min() / 10 and grid.max() > 10 * values.max()


@pytest.mark.parametrize("shape", [(50, 6), (20, 30)])
@pytest.mark.parametrize(
    "options",
    [
        {"store_cv_results": True},
        {"alpha_per_target": True},
        {"scoring": "neg_mean_absolute_error", "store_cv_results": True},
        {"scoring": "explained_variance", "alpha_per_target": True},
        {"scoring": "r2", "cv": 4},
    ],
    ids=str,
)
def test_ridge_options_match_scikit_learn(options, shape):
    X, y = planted(*shape)
    Y = np.column_stack([y, y + np.random.default_rng(0).normal(0, 9, len(y))])
    alphas = np.logspace(-1, 3, 9)
    ours, theirs = (
        RidgeCV(alphas, **options).fit(X, Y),
        linear_model.RidgeCV(alphas, **options).fit(X, Y),
    )
    for name in ["alpha_", "best_score_", "coef_", "intercept_"] + ["cv_results_"] * (
        "store_cv_results" in options
    ):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7)


@pytest.mark.parametrize("model", [Ridge, Lasso])
def test_an_alpha_for_each_target(model):
    X, y = planted(40, 5)
    found = model([0.1, 2]).fit(X, np.column_stack([y, -y]))
    assert_allclose(found.coef_, [model(0.1).fit(X, y).coef_, model(2).fit(X, -y).coef_])


def test_ridge_with_bounds_uses_five_folds():
    X, y = planted(40, 5)
    found = RidgeCV(positive=True).fit(X, y)
    assert found.mse_path_.shape[1] == 5 and found.coef_.min() == 0


def test_grid_search_matches_scikit_learn():
    X, y = planted(60, 6)
    grid = {"alpha": [0.01, 0.3, 0.1], "l1_ratio": [0.2, 1], "scale": [None, "minmax", "robust"]}
    ours = shrinkage.grid_search(ElasticNet(), X, y, **grid)
    theirs = model_selection.GridSearchCV(ElasticNet(), grid, scoring="neg_mean_squared_error").fit(
        X, y
    )
    assert_allclose(ours.table["mse"], np.sort(-theirs.cv_results_["mean_test_score"]))
    assert ours.best.get_params() == theirs.best_estimator_.get_params()
    assert_allclose(ours.best.predict(X), theirs.predict(X))


def test_random_search_is_seeded_and_scores_each_trial():
    X, y = planted(60, 6)
    first, again, other = (
        shrinkage.random_search(
            Ridge(), X, y, alpha=(0.1, 100), scale=[None, "standard"], trials=8, seed=seed
        ).table
        for seed in (1, 1, 2)
    )
    assert_array_equal(first["alpha"], again["alpha"])
    assert len(first["alpha"]) == 8 and not set(first["alpha"]) & set(other["alpha"])
    for row in pd.DataFrame(first).itertuples():
        model = Ridge(row.alpha, scale=row.scale if isinstance(row.scale, str) else None)
        scores = model_selection.cross_val_score(model, X, y, scoring="neg_mean_squared_error")
        assert row.mse == pytest.approx(-scores.mean())


def test_the_split_is_seeded_and_keeps_rows_together():
    X, y = pd.DataFrame({"a": np.arange(10)}), np.arange(10)
    X_train, X_test, y_train, y_test = shrinkage.train_test_split(X, y, seed=3)
    assert len(y_test) == 3 and sorted([*y_train, *y_test]) == list(range(10))
    assert_array_equal(np.append(X_train, X_test), np.append(y_train, y_test))
    assert_array_equal(y_test, shrinkage.train_test_split(y, seed=3)[1])
    assert shrinkage.train_test_split(y, test_size=2, shuffle=False)[1].tolist() == [8, 9]


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (shrinkage.mse, metrics.mean_squared_error),
        (shrinkage.rmse, metrics.root_mean_squared_error),
        (shrinkage.mae, metrics.mean_absolute_error),
        (shrinkage.r2, metrics.r2_score),
    ],
)
def test_metrics_match_scikit_learn(ours, theirs):
    true, fitted, weights = np.random.default_rng(0).random((3, 20, 2))
    assert ours(true, fitted, weights[:, 0]) == pytest.approx(
        theirs(true, fitted, sample_weight=weights[:, 0])
    )
    assert ours(true[:, :1], fitted[:, 0]) == pytest.approx(theirs(true[:, 0], fitted[:, 0]))
