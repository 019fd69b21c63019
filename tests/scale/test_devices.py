"""Arrays of other libraries, on a device that NumPy cannot read."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

import shrinkage
from family_reference import drawn
from reference import planted
from shrinkage import plots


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


def test_device_arrays_in_every_other_call(on_device):
    X, y = planted(40, 3)
    model, alphas = shrinkage.Ridge().fit(X, y), np.array([0.1, 10])
    assert model.predict_one(on_device(X[0])) == pytest.approx(model.predict_one(X[0]))
    found, expected = (
        shrinkage.RidgeCV(to(alphas), store_cv_results=True).fit(to(X), to(y))
        for to in (on_device, np.asarray)
    )
    assert_allclose(found.cv_results_, expected.cv_results_)
    ax = plots.plot_residuals(on_device(y), model.predict(on_device(X)), Figure().subplots())
    assert_allclose(ax.lines[0].get_ydata(), y - model.predict(X))
    assert shrinkage.train_test_split(on_device(X))[1].shape == (10, 3)


def test_a_device_without_float64_is_fitted_on_the_host():
    library = pytest.importorskip("array_api_strict")
    X, y = planted(40, 3)
    X = X.astype(np.float32)
    rows = library.asarray(X, device=library.Device("no_float64"))
    assert_allclose(
        shrinkage.Lasso(0.1).fit(rows, y).predict(rows), shrinkage.Lasso(0.1).fit(X, y).predict(X)
    )


def test_bfloat16_works_and_sparse_tensors_are_refused_in_words():
    torch = pytest.importorskip("torch")
    X, y = (torch.asarray(values).bfloat16() for values in planted(40, 3))
    expected = shrinkage.LassoCV(scale="minmax").fit(X.double().numpy(), y.double().numpy())
    assert_allclose(shrinkage.LassoCV(scale="minmax").fit(X, y).coef_, expected.coef_)
    with pytest.raises(ValueError, match="sparse tensor"):
        shrinkage.Ridge().fit(X.float().to_sparse(), y)


@pytest.mark.parametrize("shape", [(90, 7), (40, 300)])
def test_other_families_on_a_device(on_device, shape):
    X, signal = planted(*shape)
    X[:, 0] += 1000
    for family, model, method in (
        ("poisson", shrinkage.LassoCV(5, eps=0.1, cv=3, family="poisson"), "predict"),
        ("binomial", shrinkage.LogisticRegression(), "predict_proba"),
        ("multinomial", shrinkage.LogisticRegression(l1_ratio=1), "predict_proba"),
    ):
        y, rows = drawn(family, signal), on_device(X)
        expected = getattr(model.fit(X, y), method)(X)
        found = getattr(model.fit(rows, on_device(y)), method)(rows)
        assert found.device == rows.device and shrinkage.rmse(expected, found) < 1e-6


@pytest.mark.parametrize("shape", [(90, 8), (30, 600)])
def test_groups_and_tasks_on_a_device(on_device, shape):
    X, y = planted(*shape)
    labels = np.arange(shape[1]) // 4
    for model, target in (
        (shrinkage.Lasso(0.05, feature_groups=labels), y),
        (shrinkage.Lasso(0.05, feature_groups=labels, family="binomial"), drawn("binomial", y)),
        (shrinkage.MultiTaskLasso(0.05), np.column_stack([y, X[:, 0]])),
    ):
        expected = model.fit(X, target).coef_
        assert_allclose(model.fit(on_device(X), on_device(target)).coef_, expected, atol=1e-6)
