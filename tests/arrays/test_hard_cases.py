"""Inputs that have broken other implementations."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

from reference import planted, ridge_by_least_squares, violation
from shrinkage import ElasticNet, ElasticNetCV, Lasso, LassoCV, Ridge, RidgeCV, path

PLAIN = [partial(Ridge, 0.5), partial(Lasso, 0.05), partial(ElasticNet, 0.05)]
TUNED = [partial(model, alphas=12) for model in (RidgeCV, LassoCV, ElasticNetCV)]
NAMES = ["Ridge", "Lasso", "ElasticNet", "RidgeCV", "LassoCV", "ElasticNetCV"]
every_model = pytest.mark.parametrize("model", PLAIN + TUNED, ids=NAMES)
plain_models = pytest.mark.parametrize("model", PLAIN, ids=NAMES[:3])
tuned_models = pytest.mark.parametrize("model", TUNED, ids=NAMES[3:])
both_shapes = pytest.mark.parametrize("shape", [(60, 6), (25, 40)], ids=["tall", "wide"])
both_forms = pytest.mark.parametrize(
    "form", [np.asarray, scipy.sparse.csr_array], ids=["dense", "sparse"]
)
scalings = pytest.mark.parametrize("scale", ["standard", "minmax", "robust"])


def assert_same_fit(first, second, tolerance=1e-8):
    assert_allclose(first.coef_, second.coef_, rtol=tolerance, atol=tolerance)
    assert_allclose(first.intercept_, second.intercept_, rtol=tolerance, atol=tolerance)


def uneven(count):
    return np.random.default_rng(3).uniform(0.1, 3, count)


@every_model
@both_shapes
@both_forms
@scalings
def test_a_constant_column_gets_exactly_zero(model, shape, form, scale):
    X, y = planted(*shape)
    padded = model(scale=scale).fit(
        form(np.column_stack([X, np.full(len(y), 7.3)])), y, uneven(len(y))
    )
    assert padded.coef_[-1] == 0
    assert_allclose(
        padded.coef_[:-1], model(scale=scale).fit(X, y, uneven(len(y))).coef_, atol=1e-8
    )


@both_shapes
@scalings
@pytest.mark.parametrize(("tuned", "plain"), [(RidgeCV, Ridge), (LassoCV, Lasso)])
def test_a_column_constant_in_one_training_set(tuned, plain, shape, scale):
    X, y = planted(*shape)
    cut = len(y) // 5
    X[cut:, 0] = 7.3
    found = tuned([0.1], cv=5, scale=scale).fit(X, y)
    without = plain(0.1, scale=scale).fit(X[cut:, 1:], y[cut:])
    assert_allclose(found.mse_path_[0], np.mean((y[:cut] - without.predict(X[:cut, 1:])) ** 2))


@every_model
@both_shapes
@scalings
def test_tiny_values_are_not_taken_for_constant(model, shape, scale):
    X, y = planted(*shape)
    assert_allclose(
        model(scale=scale).fit(X * 1e-12, y).coef_ * 1e-12,
        model(scale=scale).fit(X, y).coef_,
        atol=1e-8,
    )


@every_model
@both_shapes
@both_forms
def test_huge_means_move_only_the_intercept(model, shape, form):
    X, y = planted(*shape)
    means = np.resize([1e8, 0, -1e6], shape[1])
    far = X * 1e-2 + means
    expected = model(scale="standard").fit(far - means, y)
    found = model(scale="standard").fit(form(far), y)
    assert_allclose(found.coef_, expected.coef_, rtol=1e-8, atol=1e-7)
    assert_allclose(found.predict(form(far)), expected.predict(far - means), atol=1e-4)


@both_shapes
@both_forms
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_spreads_that_differ_hugely(l1_ratio, shape, form):
    X, y = planted(*shape)
    X *= np.resize([1e-5, 1, 1e5], shape[1])
    found = path(form(X), y, l1_ratio=l1_ratio, alphas=[1, 1e-3, 1e-7])
    single = ElasticNet(1e-3, l1_ratio=l1_ratio).fit(form(X), y)
    assert violation(X, y, single.coef_, single.intercept_, 1e-3, l1_ratio) < 1e-9
    for fitted in zip(found.coefs, found.intercepts, found.alphas, strict=True):
        assert violation(X, y, *fitted, l1_ratio) < 1e-9


@every_model
@both_shapes
@both_forms
@pytest.mark.parametrize("scale", [None, "minmax", "robust"])
def test_rows_of_no_weight_are_as_if_deleted(model, shape, form, scale):
    X, y = planted(*shape)
    weight = uneven(len(y))
    weight[: len(y) // 5] = weight[-3] = 0
    kept = weight > 0
    X[~kept], y[~kept] = 1e200, -1e200
    found = model(scale=scale).fit(form(X), y, weight)
    assert_same_fit(found, model(scale=scale).fit(X[kept], y[kept], weight[kept]))


@tuned_models
def test_a_fold_of_no_weight_is_left_out(model):
    X, y = planted(60, 6)
    fold = np.arange(60) // 15
    pairs = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(4)]
    assert_same_fit(model(cv=pairs).fit(X, y, fold > 0), model(cv=3).fit(X[15:], y[15:]))


@every_model
@both_shapes
@pytest.mark.parametrize("scale", [None, "standard", "robust"])
def test_integer_weights_are_repeated_rows(model, shape, scale):
    X, y = planted(*shape)
    counts, fold = np.arange(len(y)) % 3 + 1, np.arange(len(y)) % 4

    def fitted(X, y, weight, fold):
        pairs = [(np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(4)]
        return model(scale=scale, **({"cv": pairs} if model in TUNED else {})).fit(X, y, weight)

    weighted = fitted(X, y, counts, fold)
    repeated = fitted(X.repeat(counts, 0), y.repeat(counts), None, fold.repeat(counts))
    assert_same_fit(weighted, repeated, 1e-7)
    if model in TUNED:
        assert_allclose(weighted.alphas_, repeated.alphas_, rtol=1e-7)


@both_shapes
def test_huge_weights(shape):
    X, y = planted(*shape)
    weight = uneven(len(y)) * 1e11
    found = RidgeCV([2.0]).fit(X, y, weight)
    assert_same_fit(found, Ridge(2.0).fit(X, y, weight))
    assert_allclose(
        found.coef_, ridge_by_least_squares(X, y, 2.0 * (shape[0] > shape[1]), weight)[0], atol=1e-7
    )


@every_model
@both_shapes
@pytest.mark.parametrize("form", ["csr_array", "csc_matrix", "coo_array"])
@pytest.mark.parametrize("index_type", [np.int32, np.int64])
def test_sparse_equals_dense(model, shape, form, index_type):
    X, y = planted(*shape)
    X[X < 0.5] = 0
    sparse = getattr(scipy.sparse, form)(X)
    if form == "coo_array":
        sparse.coords = tuple(each.astype(index_type) for each in sparse.coords)
    else:
        sparse.indices, sparse.indptr = (
            sparse.indices.astype(index_type),
            sparse.indptr.astype(index_type),
        )
    assert_same_fit(model().fit(sparse, y, uneven(len(y))), model().fit(X, y, uneven(len(y))))
    assert_array_equal(sparse.toarray(), X)


@both_forms
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("design", ["tall", "wide", "lone level"])
def test_leave_one_out_equals_refits_down_to_alpha_zero(design, weighted, form):
    X, y = planted(15, 40) if design == "wide" else planted(30, 5)
    if design == "lone level":
        X = np.column_stack([X, np.arange(30) == 7, X[:, 0]])
    weight = uneven(len(y)) if weighted else np.ones(len(y))
    for alphas in ([3, 1e-15, 0], [3, 0.1]):
        found = RidgeCV(alphas).fit(form(X), y, weight)
        for alpha, error in zip(alphas, found.mse_path_, strict=True):
            squares = []
            for row in range(len(y)):
                rest = np.arange(len(y)) != row
                coef, intercept = ridge_by_least_squares(
                    X[rest], y[rest], alpha * (alpha > 1e-9), weight[rest]
                )
                squares.append((y[row] - X[row] @ coef - intercept) ** 2)
            assert_allclose(error, np.average(squares, weights=weight), rtol=1e-8)
        assert found.alpha_ == alphas[found.mse_path_.argmin()]


@every_model
@pytest.mark.parametrize("dtype", [np.float32, np.int8, bool])
def test_narrow_types_agree_with_float64(model, dtype):
    rng = np.random.default_rng(0)
    X = rng.random((20_000, 30)) < np.geomspace(0.5, 2e-4, 30)
    y = X @ rng.normal(0, 2, 30) + rng.normal(size=20_000)
    found = model(scale="standard").fit(X.astype(dtype), y)
    assert found.coef_.dtype == np.float64
    assert_same_fit(found, model(scale="standard").fit(X.astype(float), y), 1e-10)
    assert_allclose(found.predict(X.astype(dtype)), found.predict(X.astype(float)))


def test_wide_float32_is_converted_in_chunks(monkeypatch):
    X, y = planted(20, 600)
    X = (X + 100).astype(np.float32)
    expected = [model().fit(X.astype(float), y) for model in PLAIN]
    monkeypatch.setattr("shrinkage.data.design.CONVERTED_ENTRIES", 1000)
    for model, other in zip(PLAIN, expected, strict=True):
        assert_same_fit(model().fit(X, y), other)


@every_model
@both_shapes
@pytest.mark.parametrize("intercept", [True, False])
def test_read_only_mapped_and_strided_inputs(model, shape, intercept, tmp_path):
    X, y = planted(*shape)
    weight, model = uneven(len(y)), partial(model, fit_intercept=intercept)
    expected = model().fit(X.copy(), y.copy(), weight.copy())
    np.save(tmp_path / "X.npy", X)
    for view in (
        np.load(tmp_path / "X.npy", mmap_mode="r"),
        X.repeat(2, 1)[:, ::2],
        np.asfortranarray(X),
        X[::-1].copy()[::-1],
    ):
        view.flags.writeable = y.flags.writeable = weight.flags.writeable = False
        assert_same_fit(model().fit(view, y, weight), expected)


def test_a_positive_grid_starts_at_the_largest_positive_correlation():
    X = np.random.default_rng(0).standard_normal((500, 2))
    y = X @ [0.5, -6]
    found = path(X, y, positive=True)
    assert_allclose(found.alphas[0], np.cov(X[:, 0], y, ddof=0)[0, 1])
    assert found.coefs[1, 0] > 0 and not found.coefs[0].any() and not found.coefs[:, 1].any()
    assert LassoCV(positive=True).fit(X, y).alphas_[0] == pytest.approx(found.alphas[0])


@every_model
@both_forms
def test_penalty_factors_of_zero_and_infinity(model, form):
    X, y = planted(60, 6)
    free = model(penalty_factor=np.zeros(6)).fit(form(X), y)
    assert_allclose(free.coef_, ridge_by_least_squares(X, y, 0)[0], atol=1e-10)
    mixed = model(penalty_factor=[0, 0, 1, 1, np.inf, np.inf]).fit(form(X), y)
    assert_allclose(X[:, :2].T @ (y - mixed.predict(X)), 0, atol=1e-9)
    assert not mixed.coef_[4:].any()
    assert_allclose(
        mixed.coef_[:4], model(penalty_factor=[0, 0, 1, 1]).fit(X[:, :4], y).coef_, atol=1e-8
    )


@every_model
@both_shapes
@pytest.mark.parametrize("value", [0, 0.1])
def test_a_constant_target(model, shape, value):
    X, _ = planted(*shape)
    found = model().fit(X, np.full(len(X), value), uneven(len(X)))
    assert not found.coef_.any() and found.intercept_ == pytest.approx(value) and found.n_iter_ == 1


@plain_models
@both_forms
def test_one_row(model, form):
    found = model().fit(form([[1.0, 2.0, 3.0]]), [4.0])
    assert not found.coef_.any() and found.intercept_ == 4


def test_one_column_follows_the_scalar_formula():
    X, y = planted(30, 1)
    variance, covariance = np.cov(X[:, 0], y, ddof=0)[0]
    expected = np.sign(covariance) * (abs(covariance) - 0.06) / (variance + 0.14)
    assert_allclose(ElasticNet(0.2, l1_ratio=0.3).fit(X, y).coef_, [expected])


@both_shapes
@both_forms
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_dependent_columns(l1_ratio, shape, form):
    X, y = planted(*shape)
    y = y + 3 * X[:, 0]
    X = np.column_stack([X[:, 0], -X[:, 0], X, np.eye(3)[np.arange(len(y)) % 3], X[:, 1:4].sum(1)])
    found = ElasticNet(0.01, l1_ratio=l1_ratio).fit(form(X), y)
    assert violation(X, y, found.coef_, found.intercept_, 0.01, l1_ratio) < 1e-11
    assert_array_equal(found.coef_, ElasticNet(0.01, l1_ratio=l1_ratio).fit(form(X), y).coef_)
    if l1_ratio < 1:
        assert found.coef_[0] > 0
        assert_allclose(found.coef_[:3] * [1, -1, 1], found.coef_[0])


@both_shapes
@both_forms
@pytest.mark.parametrize("model", [Ridge, Lasso, ElasticNet])
@pytest.mark.parametrize("scale", [None, "standard"])
def test_alpha_zero_gives_the_least_norm(model, scale, shape, form):
    X, y = planted(*shape)
    spread = X.std(0) if scale else 1
    expected = ridge_by_least_squares(X / spread, y, 0)[0] / spread
    assert_allclose(model(0, scale=scale).fit(form(X), y).coef_, expected, atol=1e-10)


@plain_models
@both_forms
def test_robust_scaling_of_a_mostly_zero_column(model, form):
    X, y = planted(80, 1)
    X[8:] = 0
    assert_same_fit(model(scale="robust").fit(form(X), y), model(scale="standard").fit(X, y))


@pytest.mark.parametrize("criterion", ["aic", "bic", "ebic"])
@pytest.mark.parametrize("scale", [None, "standard"])
def test_a_criterion_on_an_exact_relation(criterion, scale):
    t = np.arange(-10.0, 11)
    found = LassoCV(cv=criterion, scale=scale).fit(np.column_stack([t, t**3]), 2 * t)
    assert found.coef_[1] == 0 and found.coef_[0] == pytest.approx(2)
    assert np.isfinite(found.curve_.mean).all()


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@every_model
def test_a_long_column_needs_no_square_matrix(model):
    X, y = planted(500_000, 1)
    assert peak_bytes(lambda: model().fit(X, y)) < 20 * X.nbytes


@pytest.mark.parametrize(
    "model", [Ridge(1.0), Lasso(3e-5), ElasticNet(6e-5), RidgeCV([1, 10])], ids=repr
)
def test_a_huge_sparse_matrix_needs_no_square_matrix(model):
    X = scipy.sparse.random_array((50_000, 50_000), density=4e-5, rng=0, format="csr")
    y = X @ np.random.default_rng(0).standard_normal(50_000)
    assert peak_bytes(lambda: model.fit(X, y)) < 100e6
    assert model.coef_.any()


@every_model
@both_shapes
@both_forms
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_values_that_are_not_finite(model, shape, form, bad):
    X, y = planted(*shape)
    fitted = model().fit(X, y)
    for name, place in (("X", 0), ("y", 1), ("sample_weight", 2)):
        arguments = [X.copy(), y.copy(), np.ones(len(y))]
        arguments[place].flat[3] = bad
        with pytest.raises(ValueError, match=f"{name} contains NaN"):
            model().fit(form(arguments[0]), *arguments[1:])
    fitted.coef_[3], X[0, 3] = 0, bad
    for rows in (X, X[:1]):
        with pytest.raises(ValueError, match="X contains NaN"):
            fitted.predict(form(rows))


@every_model
def test_other_bad_input_names_its_cause(model):
    X, y = planted(20, 3)
    frame = pd.DataFrame(X, columns=list("abc"))
    alpha = {"alphas": [1, -1]} if model in TUNED else {"alpha": -1}
    for cause, call in {
        "alpha.* not negative": lambda: model().set_params(**alpha).fit(X, y),
        "must not be negative": lambda: model().fit(X, y, -np.ones(20)),
        "20 rows but y has 19": lambda: model().fit(X, y[1:]),
        "sample_weight has shape": lambda: model().fit(X, y, np.ones(3)),
        "same order": lambda: model().fit(frame, y).predict(frame[list("cba")]),
        "lower is above upper": lambda: model(bounds=(1, 0)).fit(X, y),
        "one per feature": lambda: model(penalty_factor=[1, 1]).fit(X, y),
        "scale must be one of": lambda: model(scale="z").fit(X, y),
        "rectangle of numbers": lambda: model().fit(frame.assign(a="x"), y),
        "dates or times": lambda: model().fit(frame.assign(a=pd.Timestamp("2020-01-01")), y),
        "none negative": lambda: model().fit(X, y).score(X, y, -np.ones(20)),
        "masked": lambda: model().fit(np.ma.masked_less(X, 0), y),
    }.items():
        with pytest.raises(ValueError, match=cause):
            call()


def test_leave_one_out_with_a_free_feature_that_rests_on_one_row():
    X, y = planted(60, 5)
    found = RidgeCV(penalty_factor=[1] * 5 + [0]).fit(np.column_stack([X, np.arange(60) == 7]), y)
    without = RidgeCV(found.alphas_).fit(np.delete(X, 7, 0), np.delete(y, 7))
    assert_allclose(found.mse_path_ * 60, without.mse_path_ * 59)


@pytest.mark.parametrize("mean", [1e4, 1e5])
@pytest.mark.parametrize("model", [Lasso, ElasticNet])
def test_large_means_without_an_intercept(model, mean):
    X, y = planted(60, 5)
    X, y = X + mean, y + 2 * mean
    found = model(1e-4, fit_intercept=False).fit(X, y)
    assert_allclose(found.coef_, np.linalg.lstsq(X, y)[0], atol=0.02)


@pytest.mark.parametrize(
    ("model", "form"),
    [
        (Ridge(1e-6, positive=True), np.asarray),
        (ElasticNet(0.1, l1_ratio=1e-3, penalty_factor=np.arange(6000) > 0), np.asarray),
        (ElasticNetCV(5, l1_ratio=1e-3, cv="aic"), np.asarray),
        (RidgeCV([1e4, 1e2, 1], positive=True), np.asarray),
        (RidgeCV([1e4, 1e2, 1], penalty_factor=np.arange(6000) > 0), scipy.sparse.csr_array),
    ],
    ids=range(5),
)
def test_many_active_columns_need_no_square_matrix(model, form):
    X, y = planted(40, 6000)
    assert peak_bytes(lambda: model.fit(form(X), y)) < 15 * X.nbytes
    assert model.coef_.any()
