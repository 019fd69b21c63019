"""Arrays of other libraries, on a device that NumPy cannot read."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import shrinkage
from reference import planted


@pytest.fixture(params=["array_api_strict", "torch", "torch cuda", "cupy"])
def on_device(request):
    library = pytest.importorskip(request.param.split()[0])
    if request.param == "array_api_strict":
        return lambda values: library.asarray(values, device=library.Device("device1"))
    if request.param == "torch cuda":
        if not library.cuda.is_available():
            pytest.skip("no NVIDIA GPU")
        return lambda values: library.asarray(values, device="cuda")
    return library.asarray


@pytest.mark.parametrize("shape", [(90, 7), (30, 50), (40, 600)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_device_fits_equal_host_fits(on_device, shape, dtype):
    X, y = planted(*shape)
    X[:, 0] += 1000
    X, Y, weight = X.astype(dtype), np.column_stack([y, -y]), np.arange(len(y)) % 3.0
    for model in (
        shrinkage.Ridge(scale="minmax"),
        shrinkage.Ridge(0, fit_intercept=False),
        shrinkage.Lasso(0.05, scale="robust"),
        shrinkage.ElasticNet(0.05, l1_ratio=0.05, penalty_factor=np.arange(shape[1]) % 7 + 0.5),
        shrinkage.RidgeCV(),
        shrinkage.LassoCV(10, scale="standard"),
        shrinkage.ElasticNetCV(10, cv="loo"),
    ):
        for targets, weights in ((y, None), (Y, weight)):
            expected = model.fit(X, targets, weights).predict(X)
            rows = on_device(X)
            model.fit(rows, on_device(targets), None if weights is None else on_device(weights))
            found = model.predict(rows)
            assert type(found) is type(rows) and found.device == rows.device
            assert shrinkage.rmse(expected, found) < 1e-8
    assert_allclose(
        shrinkage.path(on_device(X), on_device(y), alphas=10).coefs,
        shrinkage.path(X, y, alphas=10).coefs,
        atol=1e-9,
    )
