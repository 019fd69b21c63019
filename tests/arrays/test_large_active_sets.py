"""The methods for hundreds of active columns, against plain linear algebra and the duality gap."""

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose

from family_reference import planted_under
from reference import planted, relative_gap, ridge_by_least_squares
from shrinkage import ElasticNet, Lasso, LogisticRegression, LogisticRegressionCV, costs, path
from shrinkage.data import products
from shrinkage.solvers import block_pivoting, engine, polish, refinement, symmetric
from shrinkage.solvers.inverse import ActiveInverse
from shrinkage.solvers.newton import hessians, net_steering, size
from shrinkage.solvers.newton.curvature import Preconditioner


def worst_gap(X, y, found, l1_ratio):
    return max(
        relative_gap(X, y, *fit, l1_ratio) for fit in zip(found.coefs, found.alphas, strict=True)
    )


@pytest.mark.parametrize("seed", range(5))
def test_a_matrix_in_bands_follows_one_held_whole(seed, monkeypatch):
    monkeypatch.setattr(symmetric, "BAND", 4)
    rng, held, whole = np.random.default_rng(seed), symmetric.Symmetric(), np.zeros((0, 0))
    for added in rng.integers(3, 12, 6):
        known, noise = len(whole), rng.standard_normal((len(whole) + added,) * 2)
        whole, old = noise + noise.T, whole
        whole[:known, :known] = old
        held.append(whole[known:])
        rows, diagonal = rng.standard_normal((3, len(whole))), rng.standard_normal(len(whole))
        held.change(2 * rows, rows, diagonal)
        kept = np.flatnonzero(rng.random(len(whole)) < 0.8)
        held.keep(kept)
        whole = (whole - 2 * rows.T @ rows + np.diag(diagonal))[np.ix_(kept, kept)]
        assert_allclose([held.row(j) for j in range(len(kept))], whole, atol=1e-12)
        assert_allclose(held.times(rows[:, kept]), rows[:, kept] @ whole, atol=1e-11)


def test_an_inverse_follows_the_active_columns_until_it_has_no_room():
    rng = np.random.default_rng(0)
    Z, ridge, active = rng.standard_normal((50, 120)), rng.uniform(1, 2, 120), np.arange(120) < 70
    kept, moves = ActiveInverse(Z.T @ Z, ridge, active, float), 0
    while kept.move_to(active := active ^ (rng.random(120) < 0.08)):
        expected = np.linalg.inv((Z.T @ Z + np.diag(ridge))[np.ix_(active, active)])
        assert_allclose(kept.times(np.eye(120)[active])[:, active], expected, atol=1e-10)
        moves += 1
    assert moves > 3


@pytest.mark.parametrize(
    ("shape", "correlation", "l1_ratio", "needs_double", "positive"),
    [
        ((300, 120), 0.5, 0.3, False, False),
        ((300, 120), 0.5, 0.3, False, True),
        ((150, 700), 0.5, 0.3, False, False),
        ((150, 700), 0.5, 0.3, False, True),
        ((300, 120), 1 - 1e-7, 0.9, True, False),
    ],
)
def test_refinement_ends_where_factorising_does(
    shape, correlation, l1_ratio, needs_double, positive, monkeypatch
):
    X, y = planted(*shape, correlation=correlation, informative=40)
    options = {"l1_ratio": l1_ratio, "positive": positive, "eps": 1e-6 if needs_double else 1e-2}
    expected, precisions = path(X, y, **options), []

    def spy(*arguments):
        precisions.append(arguments[-1])
        return ActiveInverse(*arguments)

    monkeypatch.setattr(costs, "REFINED_SIDE", 5)
    monkeypatch.setattr(costs, "STACKED_SIDE", 5)
    monkeypatch.setattr(refinement, "ActiveInverse", spy)
    if not needs_double:
        monkeypatch.delattr(engine, "solve_by_active_set")  # no repair may hide a fault
    found = path(X, y, **options)
    assert (float in precisions) == needs_double and 0 < len(precisions) < 50
    assert_allclose(found.predict(X), expected.predict(X), atol=1e-6)
    assert positive or worst_gap(X, y, found, l1_ratio) < 1e-9 + 2 * worst_gap(
        X, y, expected, l1_ratio
    )


def test_a_run_of_the_elastic_net_follows_the_last_one_s_trend(monkeypatch):
    X, y = planted(60, 3000, correlation=0.9)
    trends, follow = [], block_pivoting.BlockPivoting.path

    def spy(pivoting, alphas, before, now):
        trends.append(before.alpha > now.alpha)
        return follow(pivoting, alphas, before, now)

    monkeypatch.setattr(block_pivoting.BlockPivoting, "path", spy)
    assert worst_gap(X, y, path(X, y, l1_ratio=0.5, eps=0.01), 0.5) < 1e-10
    assert sum(trends) > len(trends) / 2


def word_pairs():
    """Sparse columns in nearly equal pairs."""
    rng = np.random.default_rng(0)
    X, other = (scipy.sparse.random_array((4500, 2100), density=0.002, rng=i) for i in (0, 1))
    X = scipy.sparse.hstack([X, X + 0.3 * other], format="csc")
    return X, X @ rng.standard_normal(4200) + rng.standard_normal(4500)


def test_conjugate_gradients_finish_what_fista_begins(monkeypatch):
    X, y = word_pairs()
    monkeypatch.setattr(costs, "allows_pivoting", lambda *_: False)
    polished = Lasso(1e-4).fit(X, y)
    monkeypatch.setattr(polish, "SETTLED", -1)
    assert polished.n_iter_ < 0.7 * Lasso(1e-4).fit(X, y).n_iter_
    assert relative_gap(X, y, polished.coef_, 1e-4) < 1e-9


@pytest.mark.parametrize("density", [0.002, 0.3])
@pytest.mark.parametrize("kind", ["csr", "csc"])
def test_a_sparse_gram_matrix_by_either_method(density, kind, monkeypatch):
    monkeypatch.setattr(products, "WRITTEN_OUT", 500)
    X = scipy.sparse.random_array((400, 60), density=density, rng=0, format=kind)
    assert_allclose(products.gram_matrix(X), X.toarray().T @ X.toarray(), atol=1e-12)


@pytest.mark.parametrize("shape", [(80, 20), (20, 80)])
def test_ridge_at_a_few_alphas_needs_no_spectrum(shape, monkeypatch):
    X, y = planted(*shape)
    monkeypatch.delattr(np.linalg, "eigh")
    found = path(X, np.column_stack([y, y**2]), l1_ratio=0, alphas=[3, 0.1, 0.1, 0.01])
    for alpha, coefs in zip(found.alphas, found.coefs, strict=True):
        expected = [ridge_by_least_squares(X, each, alpha * len(y))[0] for each in (y, y**2)]
        assert_allclose(coefs, expected, atol=1e-9)


def test_a_finished_fit_is_not_spoilt_while_its_stack_iterates():
    """In single precision its residual would underflow, and its step then go anywhere."""
    X, y = planted(600, 400, informative=20)
    found = LogisticRegressionCV(cv=2).fit(X, y > 3)
    assert found.n_iter_[..., :3].max() <= 4


def test_iteration_copes_with_a_ridge_beyond_single_precision(monkeypatch):
    (X, y), usual = word_pairs(), np.arange(4200) % 7 > 0
    X = (X @ scipy.sparse.diags_array(np.where(usual, 1, 1e-25))).tocsc()  # as good as absent
    monkeypatch.setattr(costs, "allows_pivoting", lambda *_: False)
    for model, target in ((ElasticNet(1e-3), y), (LogisticRegression(), y > 0)):
        found = model.fit(X, target).coef_[..., usual]
        assert_allclose(found, model.fit(X[:, usual], target).coef_, atol=1e-4)


def test_fista_takes_over_where_conjugate_gradients_stall(monkeypatch):
    """As they do once a lasso has more active columns than there are rows."""
    X, y = word_pairs()
    monkeypatch.setattr(costs, "allows_pivoting", lambda *_: False)
    monkeypatch.setattr(polish.PolishedFista, "_polished", lambda _, __, now, ___: now.coefs)
    assert relative_gap(X, y, Lasso(3e-4).fit(X, y).coef_, 3e-4) < 1e-9


@pytest.mark.parametrize("length", [1e-6, 1])
def test_a_hessian_learns_the_response_to_a_move(length):
    rng = np.random.default_rng(0)
    old, true = (Z.T @ Z for Z in rng.standard_normal((2, 40, 8)))
    move = length * rng.standard_normal(8)
    found = hessians.learned(old, move, true @ move)
    assert_allclose(found @ move, true @ move)
    assert_allclose(found, found.T)
    assert np.linalg.eigvalsh(found).min() > 0
    assert hessians.learned(old, move, -true @ move) is old


def test_a_lone_fit_that_mends_its_hessian_needs_fewer_steps(monkeypatch):
    monkeypatch.setattr(size.Size, "hessian_price", lambda *_: 1e9)  # so that one must serve
    X, y = planted_under("binomial", 2000, 30)
    mended = LogisticRegression().fit(X, y)
    monkeypatch.setattr(net_steering, "learned", lambda hessian, *_: hessian)
    stale = LogisticRegression().fit(X, y)
    assert_allclose(mended.coef_, stale.coef_, atol=1e-7)
    assert mended.n_iter_ < stale.n_iter_


def test_a_preconditioner_that_cannot_invert_divides_by_the_diagonal():
    preconditioner = Preconditioner()
    preconditioner.invert(np.array([[1.0, 2], [2, 1]]), np.arange(2), np.zeros(2))
    precondition = preconditioner.with_diagonal(np.array([[1.0, 2, 4]]), float)
    assert_allclose(precondition(np.ones((1, 3))), [[1, 0.5, 0.25]])
