"""Masks, wrappers and other containers, in every call that takes numbers."""

import numpy as np
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import shrinkage
from reference import planted

X, y = planted(30, 3)
MODEL = shrinkage.Ridge().fit(X, y)
MASKED = np.ma.array(y, mask=np.arange(30) == 2)


@pytest.mark.parametrize(
    "call",
    [
        lambda: MODEL.score(X, MASKED),
        lambda: MODEL.score(X, y, abs(MASKED)),
        lambda: MODEL.predict_one(MASKED[:3]),
        lambda: MODEL.predict([MASKED[:3], MASKED[3:6]]),
        lambda: shrinkage.mae(MASKED, y),
        lambda: shrinkage.rmse(y, MASKED),
        lambda: shrinkage.LassoCV().fit(X, y, groups=MASKED),
    ],
)
def test_masked_entries_are_refused_as_in_fit(call):
    with pytest.raises(ValueError, match="masked"):
        call()


class Labelled:
    """Like xarray's DataArray, it offers Dask's protocol though it holds a NumPy array."""

    def __init__(self, values):
        self.values, self.shape, self.ndim = values, values.shape, values.ndim

    def __array__(self, dtype=None, copy=None):
        return self.values

    def __dask_graph__(self):
        return None


def test_a_wrapper_that_only_looks_like_dask():
    assert_allclose(MODEL.predict(Labelled(X)), MODEL.predict(X))
    assert_allclose(shrinkage.Ridge().fit(Labelled(X), Labelled(y)).coef_, MODEL.coef_)


def test_splitting_keeps_each_container():
    expected, _ = shrinkage.train_test_split(X)
    sparse, _, table, _, column, _ = shrinkage.train_test_split(
        scipy.sparse.coo_matrix(X), pa.table({"a": X[:, 0]}), pa.array(X[:, 1])
    )
    assert_array_equal(sparse.toarray(), expected)
    assert_array_equal(np.column_stack([table["a"], column]), expected[:, :2])
