"""Every way of fitting, against optimality conditions recomputed here."""

from itertools import product

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model

from reference import degenerate, planted, relative_gap, violation
from shrinkage import ConvergenceWarning, ElasticNet, Lasso, Ridge, costs, path
from shrinkage.data.dataset import Dataset
from shrinkage.data.rows import Batch
from shrinkage.solvers.certificate import certify
from shrinkage.solvers.objective import Objective, penalised


def fit_in_batches(model, X, y, weight):
    for rows in np.array_split(np.arange(len(y)), 3):
        model.partial_fit(X[rows], y[rows], None if weight is None else weight[rows])
    return model


STORAGES = {
    "dense": lambda model, X, y, weight: model.fit(X, y, weight),
    "sparse": lambda model, X, y, weight: model.fit(scipy.sparse.csr_array(X), y, weight),
    "batched": fit_in_batches,
}


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("shape", [(60, 8), (24, 40)])
def test_every_combination_is_optimal_or_refused(shape, l1_ratio, storage):
    X, y = planted(*shape)
    X[np.abs(X) < 0.4] = 0
    Y, counts = np.column_stack([y, X[:, 0] - y]), np.arange(len(y)) % 4
    factors = np.resize([1, 0, 2, np.inf, 1, 1, 0.5, 1], shape[1])
    for weight, scale, bounds, factor, targets, intercept in product(
        [None, counts],
        [None, "standard", "minmax", "robust"],
        [(-np.inf, np.inf), (0, np.inf), (-0.3, 0.5)],
        [1.0, factors],
        [y, Y],
        [True, False],
    ):
        shared = {"scale": scale, "bounds": bounds, "fit_intercept": intercept}
        model = ElasticNet(0.05, l1_ratio=l1_ratio, penalty_factor=factor, **shared)
        if storage == "batched" and scale == "robust":
            with pytest.raises(ValueError, match="robust"):
                fit_in_batches(model, X, targets, weight)
            continue
        STORAGES[storage](model, X, targets, weight)
        fits = zip(
            np.atleast_2d(targets.T),
            np.atleast_2d(model.coef_),
            np.broadcast_to(model.intercept_, targets.ndim),
            strict=True,
        )
        for fitted in fits:
            assert (
                violation(X, *fitted, 0.05, l1_ratio, weight=weight, factor=factor, **shared)
                < 1e-10
            )


@pytest.mark.parametrize("seed", range(72))
def test_degenerate_designs_along_a_path_and_from_cold(seed):
    X, y = degenerate(seed)
    l1_ratio = [1, 1, 0.6, 0][seed // 6 % 4]
    for grid in ({"alphas": 20, "eps": 1e-6}, {"alphas": [1e-7]}):
        found = path(X, y, l1_ratio=l1_ratio, **grid)
        for alpha, coef, intercept in zip(found.alphas, found.coefs, found.intercepts, strict=True):
            size = 1 + np.abs(coef) @ X.std(0) / y.std()
            assert violation(X, y, coef, intercept, alpha, l1_ratio) < 1e-11 * size
    assert_array_equal(found.coefs, path(X, y, l1_ratio=l1_ratio, **grid).coefs)


@pytest.mark.parametrize("seed", [1697, 2213])
def test_a_path_that_breaks_down_is_repaired(seed):
    X, y = degenerate(seed)
    weight = np.arange(len(y)) % 4
    model = Lasso(1e-9).fit(X, y, weight)
    assert violation(X, y, model.coef_, model.intercept_, 1e-9, weight=weight) < 1e-9


@pytest.mark.parametrize("l1_ratio", [1, 0.9, 0.1])
@pytest.mark.parametrize("shape", [(900, 300), (150, 1200), (400, 900)])
def test_large_supports_keep_the_promise(shape, l1_ratio):
    X, y = planted(*shape, informative=120, noise=3)
    found = path(X, y, l1_ratio=l1_ratio, alphas=40)
    assert np.count_nonzero(found.coefs[-1]) > 100
    assert not found.coefs[0].any() and found.coefs[1].any()
    for alpha, coef in zip(found.alphas, found.coefs, strict=True):
        assert relative_gap(X, y, coef, alpha, l1_ratio) < 1e-9


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.5}, {"positive": True}, {"l1_ratio": 0}])
def test_iterative_solvers_agree_with_direct_ones(options, monkeypatch):
    X = scipy.sparse.random_array((300, 700), density=0.03, rng=0, format="csc")
    y = X[:, :40].sum(1) + np.random.default_rng(0).normal(0, 0.3, 300)
    grid = {"alphas": np.geomspace(0.01, 0.001, 6), **options}
    direct = path(X, y, **grid)
    monkeypatch.setattr(costs, "DENSE_LIMIT", 50)
    assert_allclose(path(X, y, **grid).coefs, direct.coefs, atol=1e-6)
    with pytest.warns(ConvergenceWarning, match=r"duality gap is \d.* Raise max_iter"):
        path(X, y, max_iter=2, **grid)


def test_a_strong_penalty_on_many_tall_columns():
    X, y = planted(700, 600)
    model = Lasso(0.8).fit(X, y)
    assert model.coef_.any() and relative_gap(X, y, model.coef_, 0.8) < 1e-12


@pytest.mark.parametrize("used", [[], [0, 3], list(range(9))])
@pytest.mark.parametrize("l1_ratio", [1, 0.5])
def test_the_certificate_measures_a_wrong_answer(used, l1_ratio):
    X, y = planted(40, 9)
    problem, penalty = penalised(Dataset(Batch(X, y[:, None])).problem(), Objective(l1_ratio))
    coef, index = np.zeros(9), np.array(used, int)
    coef[index] = 0.1
    found = certify(problem, penalty, np.array([0.2]), index, (coef * X.std(0))[None, index], 0)
    assert not found.exact[0]
    assert_allclose(found.gaps[0] / (y.var() / 2), relative_gap(X, y, coef, 0.2, l1_ratio))


@pytest.mark.parametrize("shape", [(80, 12), (30, 70)])
@pytest.mark.parametrize("options", [{}, {"positive": True}, {"fit_intercept": False}])
@pytest.mark.parametrize("model", [Ridge, Lasso, ElasticNet])
def test_agrees_with_scikit_learn(model, options, shape):
    X, y = planted(*shape)
    weight = np.random.default_rng(1).uniform(0.2, 3, len(y))
    tight = {"tol": 1e-14, "max_iter": 10**6}
    theirs = getattr(linear_model, model.__name__)(0.2, **options, **tight).fit(X, y, weight)
    ours = model(0.2, **options).fit(X, y, weight)
    loose = model is Ridge and "positive" in options  # theirs is L-BFGS-B
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-4 if loose else 1e-9)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4 if loose else 1e-9)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


def test_bounds_that_exclude_zero_are_met_exactly():
    X, y = planted(50, 6)
    bounds = np.array([0.1, -9, -9, 0.7, -9, -0.2]), np.array([0.3, -0.4, 9, 0.7, 9, 0])
    for model in (Lasso(0.1, bounds=bounds), Lasso(0, bounds=bounds), Lasso(99, bounds=bounds)):
        model.fit(X, y)
        assert violation(X, y, model.coef_, model.intercept_, model.alpha, bounds=bounds) < 1e-12


def test_a_path_predicts_for_each_alpha_and_target():
    X, y = planted(40, 5)
    found = path(X, np.column_stack([y, -y]), alphas=[0.1, 1, 0])
    assert_array_equal(found.alphas, [1, 0.1, 0])
    assert_allclose(found.predict(X)[:, 1, 1], Lasso(0.1).fit(X, -y).predict(X))
    assert_allclose(path(X, y, alphas=[0.1]).predict(X)[:, 0], Lasso(0.1).fit(X, y).predict(X))
