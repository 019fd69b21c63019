"""Targets that share their features, against scikit-learn and recomputed optimality conditions."""

import inspect

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model

import shrinkage
from group_reference import group_gap, group_violation, used_groups
from reference import planted
from shrinkage import MultiTaskElasticNet, MultiTaskLasso, path

NAMES = ["MultiTaskLasso", "MultiTaskElasticNet", "MultiTaskLassoCV", "MultiTaskElasticNetCV"]
TIGHT = {"tol": 1e-14, "max_iter": 100_000}


def tasks(n, p, count=3, seed=0):
    X, rng = planted(n, p, seed)[0], np.random.default_rng(seed)
    noise = rng.standard_normal((n, count))
    return X, (X[:, :4] @ rng.standard_normal((4, count)) + noise + 5) * np.arange(1, count + 1)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("count", [1, 3])
def test_takes_the_same_keywords_and_gives_the_same_shapes(name, count):
    ours, theirs = getattr(shrinkage, name), getattr(linear_model, name)
    assert set(inspect.signature(theirs).parameters) <= set(inspect.signature(ours).parameters)
    X, Y = tasks(40, 5, count)
    options = theirs().get_params() | ({"alphas": 5, "eps": 0.1} if name.endswith("CV") else {})
    first, second = ours(**options).fit(X, Y), theirs(**options).fit(X, Y)
    for attribute in vars(second).keys() - {"eps_"}:
        if attribute.endswith("_"):
            assert np.shape(getattr(first, attribute)) == np.shape(getattr(second, attribute))
    twin = first.to_sklearn()
    assert type(twin).__name__ == name.removesuffix("CV")
    assert twin.predict(X).shape == second.predict(X).shape == first.predict(X).shape
    assert_allclose(twin.predict(X), first.predict(X))


@pytest.mark.parametrize("name", NAMES[:2])
@pytest.mark.parametrize("shape", [(80, 10), (25, 60), (30, 600)])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_fits_equal_scikit_learn_s(name, shape, fit_intercept):
    X, Y = tasks(*shape)
    weight, options = 1.0 + np.arange(len(X)) % 3, {"alpha": 0.8, "fit_intercept": fit_intercept}
    expected = getattr(linear_model, name)(**options, **TIGHT).fit(X, Y, weight)
    for container in (np.array, scipy.sparse.csr_array):
        found = getattr(shrinkage, name)(**options).fit(container(X), Y, weight)
        assert_allclose(found.coef_, expected.coef_, atol=2e-6)
        assert_allclose(found.intercept_, expected.intercept_, atol=1e-5)
        assert_array_equal(found.coef_ != 0, expected.coef_ != 0)


@pytest.mark.parametrize(
    ("name", "options"),
    [("MultiTaskLassoCV", {}), ("MultiTaskElasticNetCV", {"l1_ratio": [0.3, 0.9]})],
)
@pytest.mark.parametrize("shape", [(80, 10), (24, 40)])
def test_cross_validation_equals_scikit_learn_s(name, options, shape):
    X, Y = tasks(*shape)
    options = options | {"alphas": 8, "eps": 0.02, "cv": 3}
    found = getattr(shrinkage, name)(**options).fit(X, Y)
    expected = getattr(linear_model, name)(**options, **TIGHT).fit(X, Y)
    assert_allclose(found.alphas_, expected.alphas_, rtol=1e-12)
    assert_allclose(found.mse_path_, expected.mse_path_, rtol=1e-6)
    assert found.alpha_ == pytest.approx(expected.alpha_)
    assert_allclose(found.coef_, expected.coef_, atol=1e-6)


@pytest.mark.parametrize("shape", [(100, 12), (30, 600)])
@pytest.mark.parametrize("size", [1, 3])
def test_paths_keep_the_promise(shape, size):
    X, Y = tasks(*shape)
    Y[:, 0], labels = 7, np.arange(shape[1]) % (shape[1] // size)  # the first task is constant
    found = path(X, Y, multi_task=True, feature_groups=labels, alphas=12, eps=0.01)
    gaps = [group_gap(X, Y, *fit, labels) for fit in zip(found.coefs, found.alphas, strict=True)]
    assert max(gaps) <= 1e-9 and not found.coefs[:, 0].any()
    assert_allclose(found.gaps.sum(1) / (Y.var(0).sum() / 2), gaps, atol=1e-12)
    counts = [len(used_groups(coefs[1:], labels)) for coefs in found.coefs]
    assert counts[0] == 0 < counts[1] < counts[-1]


@pytest.mark.parametrize("shape", [(100, 12), (30, 600)])
@pytest.mark.parametrize("steps", [0, 1000], ids=["reweighting", "splitting"])
def test_free_features_and_scaling(shape, steps, monkeypatch):
    monkeypatch.setattr("shrinkage.costs.splitting_steps", lambda _: steps)
    X, Y = tasks(*shape)
    factor = np.where(np.arange(shape[1]) == 7, 0, 1 + np.arange(shape[1]) % 2)
    found = MultiTaskElasticNet(1.0, scale="standard", penalty_factor=factor).fit(X, Y)
    fit = found.coef_, found.intercept_, 1.0, np.arange(shape[1]), 0.5
    assert group_violation(X, Y, *fit, scale="standard", factor=factor) < 1e-7
    assert found.coef_[:, 7].all() and not found.coef_.all()


def test_without_an_l1_penalty_the_tasks_are_apart():
    X, Y = tasks(50, 6)
    ridge = MultiTaskElasticNet(0.1, l1_ratio=0).fit(X, Y)
    assert_allclose(ridge.coef_, linear_model.Ridge(5).fit(X, Y).coef_)
    least_squares = linear_model.LinearRegression().fit(X, Y).coef_
    assert_allclose(MultiTaskLasso(0).fit(X, Y).coef_, least_squares)
    assert_allclose(path(X, Y, multi_task=True, alphas=[1, 0]).coefs[1], least_squares)


def test_warm_starts_and_partial_fits_change_no_answer():
    X, Y = tasks(90, 8)
    expected = MultiTaskLasso(0.5).fit(X, Y)
    warm = MultiTaskLasso(0.5, warm_start=True).fit(X[::2], Y[::2]).fit(X, Y)
    parts = MultiTaskLasso(0.5).partial_fit(X[:5], Y[:5]).partial_fit(X[5:], Y[5:])
    assert_allclose([warm.coef_, parts.coef_], [expected.coef_] * 2, atol=1e-7)
    assert warm.fit(X, Y).n_iter_ == 1 < expected.n_iter_


@pytest.mark.parametrize(
    ("options", "columns", "message"),
    [
        ({}, 0, "mono-task outputs, use Lasso"),
        ({"alpha": [1, 2, 3]}, slice(3), "share one alpha"),
        ({"positive": True}, slice(3), "neither bounds nor positive"),
        ({"family": "poisson"}, slice(3), "takes one target"),
    ],
)
def test_what_cannot_be_done_is_refused(options, columns, message):
    X, Y = tasks(30, 5)
    with pytest.raises(ValueError, match=message):
        MultiTaskLasso(**options).fit(X, np.abs(Y[:, columns]))


@pytest.mark.parametrize("shape", [(60, 6), (12, 40), (12, 600)])
def test_more_tasks_than_columns_or_rows(shape):
    X, Y = tasks(*shape, count=30)
    Y[:, 3], labels = 7, np.arange(shape[1])
    found = path(X, Y, multi_task=True, alphas=5, eps=0.03)
    gaps = [group_gap(X, Y, *fit, labels) for fit in zip(found.coefs, found.alphas, strict=True)]
    assert max(gaps) <= 1e-9 and not found.coefs[:, 3].any()
