"""Relaxed and adaptive lasso, selection without folds, and stability selection."""

import math

import numpy as np
import pandas as pd
import pytest
import scipy.linalg
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, model_selection
from sklearn.datasets import load_diabetes

from reference import planted
from shrinkage import (
    AdaptiveLassoCV,
    ElasticNet,
    ElasticNetCV,
    Lasso,
    LassoCV,
    RelaxedLasso,
    RelaxedLassoCV,
    Ridge,
    RidgeCV,
    stability_selection,
)

# From glmnet 5.0 on scikit-learn's unscaled diabetes data, intercept first:
#   fit <- glmnet(x, y, lambda = c(20, 10, 3), relax = TRUE, control = list(thresh = 1e-20))
#   coef(fit, s = 3, gamma = 0.25)
GLMNET_RELAXED = [
    -237.23999638,
    0,
    -19.55349842,
    5.63856567,
    1.03627355,
    -0.15532635,
    0,
    -0.83323629,
    0,
    47.41130664,
    0.24206858,
]


def test_the_relaxed_lasso_equals_glmnet():
    found = RelaxedLasso(3, gamma=0.25, scale="standard").fit(
        *load_diabetes(return_X_y=True, scaled=False)
    )
    assert_allclose([found.intercept_, *found.coef_], GLMNET_RELAXED, atol=1e-6)


@pytest.mark.parametrize("shape", [(60, 10), (30, 50)])
def test_relaxed_cross_validation_equals_refits(shape):
    X, y = planted(*shape, informative=3)
    grid = {"alpha": [1, 0.5, 0.2], "gamma": [0, 0.5, 1]}
    found = RelaxedLassoCV(grid["alpha"], gamma=grid["gamma"]).fit(X, y)
    search = model_selection.GridSearchCV(
        RelaxedLasso(), grid, scoring="neg_mean_squared_error"
    ).fit(X, y)
    assert_allclose(found.mse_path_.mean(2).T.ravel(), -search.cv_results_["mean_test_score"])
    assert {"alpha": found.alpha_, "gamma": found.gamma_} == search.best_params_
    chosen = Lasso(0.5).fit(X, y).coef_ != 0
    assert_allclose(
        RelaxedLasso(0.5, gamma=0).fit(X, y).coef_[chosen],
        linear_model.LinearRegression().fit(X[:, chosen], y).coef_,
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_adaptive_lasso_finds_a_support_that_the_plain_one_misses(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((1000, 8))
    X[:, 2] = 2 / 3 * (X[:, 0] + X[:, 1]) + X[:, 2] / 3  # it mimics the two true features
    y = 2 * X[:, 0] + 3 * X[:, 1] + rng.standard_normal(1000)
    assert LassoCV(rule="1se", scale="standard").fit(X, y).coef_[2] > 0.1
    assert np.flatnonzero(AdaptiveLassoCV(rule="1se").fit(X, y).coef_).tolist() == [0, 1]


def test_adaptive_weights_are_learned_inside_each_fold():
    X, y = planted(50, 80)
    found = AdaptiveLassoCV([0.01]).fit(X, y)
    first_fold = AdaptiveLassoCV([0.01]).fit(X[10:], y[10:])
    assert found.mse_path_[0] == pytest.approx(np.mean((y[:10] - first_fold.predict(X[:10])) ** 2))


@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_criteria_equal_those_of_lars_at_its_knots(criterion):
    X, y = load_diabetes(return_X_y=True)
    theirs = linear_model.LassoLarsIC(criterion).fit(X, y)
    ours = LassoCV(theirs.alphas_, cv=criterion).fit(X, y)
    assert_allclose(ours.curve_.mean, theirs.criterion_, rtol=1e-10)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-8)


@pytest.mark.parametrize(("tuned", "plain"), [(RidgeCV, Ridge), (ElasticNetCV, ElasticNet)])
def test_degrees_of_freedom_are_the_divergence_of_the_fit(tuned, plain):
    X, y = planted(30, 8)
    bic, aic = (tuned([0.7], cv=name).fit(X, y).curve_.mean[0] for name in ("bic", "aic"))
    fitted = plain(0.7).fit(X, y).predict(X)
    nudged = plain(0.7).fit(X, y[:, None] + 1e-6 * np.eye(30)).predict(X).diagonal()
    assert (bic - aic) / (np.log(30) - 2) == pytest.approx(
        (nudged - fitted).sum() / 1e-6 - 1, rel=1e-5
    )


def test_extended_bic_keeps_a_wide_model_small():
    X, y = planted(100, 1000, correlation=0, informative=3, noise=0.5)
    assert 3 <= np.count_nonzero(LassoCV(cv="ebic", scale="standard").fit(X, y).coef_) <= 5


@pytest.mark.parametrize("name", ["diabetes", "hitters"])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_approximate_leave_one_out_is_near_the_real_one(name, l1_ratio, request):
    X, y = load_diabetes(return_X_y=True)
    if name == "hitters":
        table = pd.read_csv(request.getfixturevalue("data_dir") / "hitters.csv").dropna()
        y, X = (
            table.pop("Salary").to_numpy(),
            pd.get_dummies(table, drop_first=True).to_numpy(float),
        )
    X = (X - X.mean(0)) / X.std(0)
    found = ElasticNetCV(l1_ratio=l1_ratio, cv="loo").fit(X, y)
    refits = ElasticNetCV([found.alpha_], l1_ratio=l1_ratio, cv=model_selection.LeaveOneOut()).fit(
        X, y
    )
    assert found.mse_path_.min() == pytest.approx(refits.mse_path_.mean(), rel=0.02)


@pytest.mark.parametrize("shape", [(400, 60), (120, 200)])
def test_false_selections_stay_within_the_bound(shape):
    false, true = [], []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal(shape)
        y = X[:, :3].sum(1) + rng.standard_normal(len(X))
        found = stability_selection(X, y, samples=40, seed=seed)
        false.append(np.count_nonzero(found.selected >= 3))
        true.append(np.count_nonzero(found.selected < 3))
        assert 0.9 * found.picks <= found.frequencies.sum() <= found.picks + 1e-9
    assert np.mean(false) <= found.false_selection_bound <= 1 and min(true) == 3
    assert_array_equal(
        found.frequencies, stability_selection(X, y, samples=40, seed=seed).frequencies
    )


def test_features_that_enter_together_share_the_picks():
    X = np.random.default_rng(0).standard_normal((50_000, 20))
    found = stability_selection(X, X[:, :4].sum(1), samples=20, penalty_factor=np.arange(20) < 19)
    assert found.frequencies[:4].sum() == pytest.approx(found.picks) and found.frequencies[19] == 1


def test_the_standard_error_of_leave_one_out_is_that_of_its_squares():
    found = RidgeCV([3], store_cv_results=True).fit(*planted(40, 5))
    assert found.curve_.standard_error == pytest.approx(found.cv_results_.std(ddof=1) / np.sqrt(40))


def test_extended_bic_adds_the_logarithm_of_the_number_of_such_models():
    X, y = planted(60, 20)
    extended, plain = (LassoCV([0.5], cv=name).fit(X, y) for name in ("ebic", "bic"))
    ways = math.comb(20, np.count_nonzero(plain.coef_))
    assert extended.curve_.mean - plain.curve_.mean == pytest.approx(np.log(ways))


def test_the_adaptive_power_on_uncorrelated_features():
    """There each slope is a soft threshold, whose sizes go as one over the first slopes' power."""
    X, slopes = scipy.linalg.hadamard(64)[:, 1:3], np.array([4.0, 2.0])
    for power in (1, 2):
        shrunk = slopes - AdaptiveLassoCV([0.05], power=power).fit(X, X @ slopes).coef_
        assert shrunk[1] / shrunk[0] == pytest.approx(2**power)


def test_half_samples_come_in_complementary_pairs():
    """Each feature rests on one row, so it can be picked in just one half of a pair."""
    found = stability_selection(np.eye(12)[:, :11], 2.0 ** np.arange(12), samples=10, picks=11)
    assert found.frequencies.max() == 0.5
