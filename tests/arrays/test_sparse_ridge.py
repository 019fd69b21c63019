"""Ridge by conjugate gradients, against least squares with extra rows."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from reference import ridge_by_least_squares
from shrinkage import AdaptiveLassoCV, Ridge, RidgeCV, costs, path
from shrinkage.solvers import conjugate_gradients
from shrinkage.solvers.quadrature import quadrature

SHAPES = [(150, 60), (30, 200)]


@pytest.fixture(autouse=True)
def steps(monkeypatch):
    """Makes small matrices count as too large to factorise, and lists the steps of each fit."""
    monkeypatch.setattr(costs, "DENSE_LIMIT", 10)
    monkeypatch.setattr(costs, "SPARSE_MOMENT_LIMIT", 10)
    taken, iterate = [], conjugate_gradients._iterate

    def spy(system, *rest):
        taken.append((len(system.side), iterate(system, *rest)))
        return taken[-1][1]

    monkeypatch.setattr(conjugate_gradients, "_iterate", spy)
    return taken


def counts(n, p):
    rng = np.random.default_rng(0)
    X = rng.poisson(3 / (1 + np.arange(p)) ** 0.7, (n, p)).astype(float)
    return X, X[:, :5].sum(1) + rng.standard_normal(n)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("alpha", [1e-2, 1, 1e4])
def test_one_fit_iterates_on_the_smaller_side(shape, alpha, steps):
    X, y = counts(*shape)
    weight, sparse = 1.0 + np.arange(len(y)) % 3, scipy.sparse.csr_array(X)
    found = Ridge(alpha).fit(sparse, np.column_stack([y, 0 * y]), weight)
    coef, intercept = ridge_by_least_squares(X, y, alpha, weight)
    assert_allclose(found.coef_, [coef, 0 * coef], atol=1e-7)
    assert_allclose(found.intercept_, [intercept, 0], atol=1e-6)
    assert {size for size, _ in steps} == {min(shape)}
    through_zero = np.linalg.solve(X.T @ X + alpha * np.eye(shape[1]), X.T @ y)
    assert_allclose(Ridge(alpha, fit_intercept=False).fit(sparse, y).coef_, through_zero, atol=1e-7)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("room", [5, 64])
def test_a_path_starts_each_fit_from_the_earlier_ones(shape, room, steps, monkeypatch):
    monkeypatch.setattr(conjugate_gradients, "MOST_EARLIER", room)
    X, y = counts(*shape)
    alphas = np.geomspace(10, 0.01, 40)
    found = path(scipy.sparse.csc_array(X), y, l1_ratio=0, alphas=alphas)
    expected = [ridge_by_least_squares(X, y, alpha * len(y))[0] for alpha in alphas]
    assert_allclose(found.coefs, expected, atol=1e-7)
    Ridge(alphas[-1] * len(y)).fit(scipy.sparse.csc_array(X), y)
    (_, warm), (_, cold) = steps[-2:]
    assert room == 5 or warm < cold / 3


@pytest.mark.parametrize("shape", SHAPES)
def test_held_out_errors_equal_those_on_dense_rows(shape):
    X, y = counts(*shape)
    model = RidgeCV([0.5, 5, 50], cv=3)
    expected = model.fit(X, y).mse_path_
    assert_allclose(model.fit(scipy.sparse.coo_array(X), y).mse_path_, expected, rtol=1e-7)


@pytest.mark.parametrize("budget", [5, 10_000])
def test_tall_counts_are_iterated_on_until_a_direct_solve_is_cheaper(budget, monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(costs, "gradient_steps", lambda *_: budget)
    X, y = counts(400, 60)
    model = Ridge(0.5).fit(scipy.sparse.csr_array(X[:300]), y[:300])
    assert (model.n_iter_ > 5) == (budget > 5)
    assert_allclose(model.coef_, ridge_by_least_squares(X[:300], y[:300], 0.5)[0], atol=1e-7)
    model.partial_fit(scipy.sparse.csr_array(X[300:]), y[300:])
    assert_allclose(model.coef_, ridge_by_least_squares(X, y, 0.5)[0], atol=1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_quadrature_gives_quadratic_forms_of_a_matrix_function(seed):
    rng = np.random.default_rng(seed)
    Z, vectors = rng.standard_normal((40, 90)) / 6, rng.standard_normal((3, 90))
    vectors[0] = 0
    values, weights = quadrature(lambda rows: rows @ Z.T @ Z, vectors, 60)
    expected = np.vecdot(vectors, np.linalg.solve(Z.T @ Z + 0.1 * np.eye(90), vectors.T).T)
    assert_allclose((weights / (values + 0.1)).sum(1), expected, rtol=1e-8)


@pytest.mark.parametrize(("shape", "noise"), [((900, 150), 1), ((900, 150), 12), ((400, 500), 1)])
def test_the_adaptive_lasso_picks_its_first_ridge_as_on_dense_rows(shape, noise):
    X, y = counts(*shape)
    y = y + noise * np.random.default_rng(1).standard_normal(len(y))
    model = AdaptiveLassoCV([0.003], cv=2)
    expected = model.fit(X, y).coef_
    assert_allclose(model.fit(scipy.sparse.csr_array(X), y).coef_, expected, atol=1e-4)
