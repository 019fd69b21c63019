"""A fit to large sparse X borrows BLAS's threads, gives them back, and finds the same answer."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from threadpoolctl import threadpool_info, threadpool_limits

from shrinkage import Lasso, LassoCV, LogisticRegression, Ridge, RidgeCV, costs, path
from shrinkage.data import threads

FITS = {
    "ridge": lambda X, y: Ridge().fit(X, y).coef_,
    "ridge on the rows": lambda X, y: Ridge().fit(X[:30], y[:30]).coef_,
    "lasso": lambda X, y: Lasso(1e-3).fit(X=X, y=y).coef_,
    "path": lambda X, y: path(X, y, alphas=8, eps=0.1).coefs,
    "LassoCV": lambda X, y: LassoCV([1e-2, 1e-3], cv=2).fit(X, y).coef_,
    "RidgeCV": lambda X, y: RidgeCV([1, 10], cv=2).fit(X, y).coef_,
    "classes": lambda X, y: LogisticRegression().fit(X, np.sign(y.round())).coef_,
}


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


@pytest.fixture
def data():
    X = scipy.sparse.random_array((300, 200), density=0.05, rng=0, format="csr")
    return X, X @ np.random.default_rng(0).standard_normal(200)


@pytest.fixture
def helpers(monkeypatch):
    """Makes small matrices count as large, and lists the threads that multiplied a strip."""
    for name in ("DENSE_LIMIT", "SPARSE_MOMENT_LIMIT", "THREAD_SHARE"):
        monkeypatch.setattr(costs, name, 10)
    seen, each = set(), threads._each

    def spy(product, strips):
        return each(lambda *own: seen.add(threading.get_ident()) or product(*own), strips)

    monkeypatch.setattr(threads, "_each", spy)
    threads._blas.cache_clear()  # other tests may have loaded another BLAS since
    return seen


@pytest.mark.parametrize("name", FITS)
def test_the_answer_is_that_of_one_thread(name, data, helpers):
    with threadpool_limits(1):
        expected = FITS[name](*data)
    assert helpers <= {threading.get_ident()}
    with threadpool_limits(3):
        assert_allclose(FITS[name](*data), expected, atol=1e-6)
        assert len(helpers) > 1 and blas_threads() == {3}


def test_threads_come_back_after_an_error_and_after_fits_side_by_side(data, helpers):
    X, y = data
    before = threading.active_count()
    with threadpool_limits(2):
        with pytest.raises(ValueError, match="inconsistent"):
            Ridge().fit(X, y[1:])
        with ThreadPoolExecutor(4) as pool:
            found = list(pool.map(lambda _: Ridge().fit(X, y).coef_, range(12)))
        assert helpers and blas_threads() == {2} and threading.active_count() == before
    assert_allclose(found, [found[0]] * 12, atol=1e-8)
