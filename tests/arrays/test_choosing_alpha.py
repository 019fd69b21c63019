"""The CV classes find the best alpha, and measure what they say that they measure."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model, metrics, model_selection

import shrinkage
from reference import planted
from shrinkage import ElasticNetCV, Lasso, LassoCV, RelaxedLasso, Ridge, RidgeCV
from shrinkage.data.dataset import Dataset
from shrinkage.data.rows import Batch
from shrinkage.selection.cross_validation import CrossValidation
from shrinkage.selection.folds import leave_each_out
from shrinkage.selection.tuning import Candidate
from shrinkage.solvers.objective import Objective


def awkward(seed):
    """Wildly unequal scales, and a target that rests on small columns or on a tiny difference."""
    rng = np.random.default_rng(seed)
    n, p = [(150, 4), (80, 12), (30, 40)][seed % 3]
    Z = rng.standard_normal((n, p))
    X = Z * 10.0 ** rng.uniform(-3, 3, p)
    X[:, 0] = Z[:, 0] * 1e6  # useless, and the first to enter
    if seed % 2:
        X[:, 1] = X[:, 0] + Z[:, 1] * 10.0 ** rng.uniform(2, 3)
    return X, Z[:, 1] + Z[:, 2] + rng.standard_normal(n) * 10.0 ** rng.uniform(-2, -0.5)


CV_CLASSES = [
    RidgeCV(),
    RidgeCV(cv=5),
    RidgeCV(scale="standard"),
    LassoCV(),
    LassoCV(scale="standard"),
    ElasticNetCV(),
    shrinkage.RelaxedLassoCV(gamma=[0.5]),
    shrinkage.AdaptiveLassoCV(),
]


@pytest.mark.parametrize("model", CV_CLASSES, ids=repr)
@pytest.mark.parametrize("seed", range(12))
def test_the_default_grid_is_as_good_as_a_far_wider_one(model, seed):
    X, y = awkward(seed)
    found = type(model)(**model.get_params()).fit(X, y)
    ratio = found.alphas_[1] / found.alphas_[0]
    wide = found.alphas_[0] * ratio ** np.arange(0, 1000, 2)
    wide = wide[wide > found.alphas_[0] * (1e-40 if isinstance(model, RidgeCV) else 1e-14)]
    best = type(model)(**model.get_params() | {"alphas": wide}).fit(X, y)
    assert found.curve_.mean.min() <= 1.01 * best.curve_.mean.min()


@pytest.mark.parametrize(
    "model", [RidgeCV(), RidgeCV(scoring="r2"), LassoCV(), LassoCV(cv="bic")], ids=repr
)
def test_a_duration_is_found_between_start_and_end(model):
    rng = np.random.default_rng(0)
    start, duration = rng.uniform(0, 3e7, 300), rng.uniform(0, 600, 300)
    X, y = np.column_stack([start, start + duration]), duration + rng.normal(0, 10, 300)
    assert model.fit(X, y).score(X, y) > 0.99


def test_a_lone_number_is_ridge_s_alpha():
    X, y = planted(40, 4)
    for alpha in (1, 10):
        assert_allclose(RidgeCV(alphas=alpha).fit(X, y).coef_, Ridge(alpha).fit(X, y).coef_)


@pytest.mark.parametrize("shape", [(60, 4), (12, 11), (12, 30)])
@pytest.mark.parametrize("cell", [999_999, 1e9])
def test_leave_one_out_with_one_wild_cell_equals_refits(cell, shape):
    X, y = planted(*shape)
    X[7, 1] = cell
    found, weight = RidgeCV([10, 0.1], store_cv_results=True), np.arange(len(y)) % 3 + 1.0
    found.fit(X, y, weight)
    for place, alpha in enumerate([10, 0.1]):
        for row in (0, 7):
            rest = np.arange(len(y)) != row
            refit = linear_model.Ridge(alpha, solver="svd").fit(X[rest], y[rest], weight[rest])
            expected = weight[row] * (y[row] - refit.predict(X[[row]])[0]) ** 2
            assert found.cv_results_[row, place] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("cv", [None, 4])
def test_a_scorer_sees_all_targets(cv):
    X, y = planted(50, 12)
    Y = np.column_stack([100 * y, np.random.default_rng(0).standard_normal(50)])
    scorer = metrics.make_scorer(metrics.r2_score, multioutput="variance_weighted")
    options = {"alphas": np.logspace(-2, 3, 11), "scoring": scorer, "cv": cv}
    ours, theirs = RidgeCV(**options).fit(X, Y), linear_model.RidgeCV(**options).fit(X, Y)
    assert (ours.alpha_, ours.best_score_) == pytest.approx((theirs.alpha_, theirs.best_score_))


def test_r2_on_one_row_is_undefined_and_does_not_choose():
    X, y = planted(20, 4)
    with pytest.warns(UserWarning, match="undefined"):
        assert np.isnan(shrinkage.r2([1.0], [2.0]))
    alphas, cv = [1e3, 1, 1e-3], model_selection.LeaveOneOut()
    with pytest.warns(UserWarning, match="undefined"):
        found = RidgeCV(alphas, cv=cv, scoring="r2").fit(X, y)
    assert np.isnan(found.best_score_) and found.alpha_ == RidgeCV(alphas).fit(X, y).alpha_ < 1e3


@pytest.mark.parametrize(
    "other",
    [{"penalty_factor": np.array([9.0, 9, 0, 0])}, {"bounds": (np.zeros(4), np.full(4, 0.1))}],
    ids=["factors", "bounds"],
)
def test_candidates_that_differ_get_their_own_paths(other):
    X, y = planted(40, 4)
    dataset = Dataset(Batch(X, y[:, None], fold=np.arange(40) // 10), 4)
    judge = CrossValidation(lambda: [(dataset, s) for s in leave_each_out((0, 1, 2, 3))], True)
    candidates = [Candidate(each, np.array([0.3])) for each in (Objective(), Objective(**other))]
    expected = LassoCV([0.3], cv=4, **other).fit(X, y).mse_path_
    assert_allclose(judge.errors(candidates)[1].values.ravel(), expected.ravel())


@pytest.mark.parametrize("shape", [(900, 599), (900, 600), (20, 30)])
def test_partial_fit_follows_any_fit(shape):
    X, y = planted(shape[0] + 50, shape[1])
    reused = X[:-50].copy()
    model = Lasso(0.8).fit(reused, y[:-50])
    reused[:] = 0
    assert_allclose(model.partial_fit(X[-50:], y[-50:]).coef_, Lasso(0.8).fit(X, y).coef_)


def test_the_gap_of_the_relaxed_lasso_covers_its_refit(monkeypatch):
    X, y = planted(60, 8)
    assert RelaxedLasso(0.5).fit(X, y).dual_gap_ < 1e-12
    monkeypatch.setattr(
        "shrinkage.solvers.relaxation.solve_by_active_set", lambda *given: (given[4], 1)
    )
    with pytest.warns(shrinkage.ConvergenceWarning):
        assert RelaxedLasso(0.5).fit(X, y).dual_gap_ > 0.1
