"""Groups of features, against optimality conditions that are recomputed here."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import KFold, cross_val_score

import shrinkage
from family_reference import FAMILIES, fit_under, planted_under
from group_reference import group_gap, group_violation, used_groups
from reference import degenerate, planted
from shrinkage import ElasticNet, ElasticNetCV, Lasso, LassoCV, costs, path
from shrinkage.solvers.groups import quadratic

SHAPES = {"tall": (150, 24), "wide": (30, 90), "screened": (40, 720)}


def labels_of(kind, p):
    rng = np.random.default_rng(0)
    unequal = np.sqrt(2 * np.arange(p)).astype(int) % (p // 4)
    return {
        "unequal": np.sort(unequal),
        "scattered": rng.permutation(unequal),
        "mostly single": np.maximum(np.arange(p), 2),
        "larger than the rows": np.where(np.arange(p) < 2 * p // 3, -1, np.arange(p) // 3),
    }[kind]


def assert_optimal_path(X, y, labels, alphas=8, eps=0.01, **options):
    found = path(X, y, feature_groups=labels, alphas=alphas, eps=eps, **options)
    checked = {"weight": options.pop("sample_weight", None)}
    checked |= {"factor": options.pop("penalty_factor", 1.0)} | options
    for alpha, coef, intercept in zip(found.alphas, found.coefs, found.intercepts, strict=True):
        assert group_violation(X, y, coef, intercept, alpha, labels, **checked) < 1e-7
    return found


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", ["unequal", "scattered", "mostly single", "larger than the rows"])
@pytest.mark.parametrize("container", [np.array, scipy.sparse.csr_array])
def test_paths_keep_the_promise(shape, kind, container):
    X, y = planted(*SHAPES[shape])
    labels = labels_of(kind, X.shape[1])
    found = assert_optimal_path(container(X), y, labels)
    gaps = [group_gap(X, y, *fit, labels) for fit in zip(found.coefs, found.alphas, strict=True)]
    assert max(gaps) <= 1e-9
    assert_allclose(found.gaps / (y.var() / 2), gaps, atol=1e-12)
    counts = [len(used_groups(coef, labels)) for coef in found.coefs]
    assert counts[0] == 0 < counts[1] < counts[-1]
    assert Lasso(0.999 * found.alphas[0], feature_groups=labels).fit(X, y).coef_.any()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(
    "options",
    [
        {"l1_ratio": 0.4},
        {"scale": "standard"},
        {"scale": "robust", "l1_ratio": 0.9},
        {"scale": "minmax", "positive": True},
        {"positive": True, "l1_ratio": 0.5},
    ],
    ids=str,
)
def test_other_options_with_weights_and_a_free_group(shape, options):
    X, y = planted(*SHAPES[shape], seed=1)
    labels = np.random.default_rng(0).permutation(X.shape[1]) // 3
    weighting = {"sample_weight": np.arange(len(y)) % 3, "penalty_factor": labels % 4 + 1.0}
    weighting["penalty_factor"][labels == 0] = 0
    found = assert_optimal_path(X, y, labels, **weighting, **options)
    assert not found.coefs[0, labels != 0].any()
    assert "positive" in options or found.coefs[:, labels == 0].all()


def test_orthogonal_groups_have_a_closed_form():
    rng = np.random.default_rng(0)
    X = np.linalg.qr(rng.standard_normal((50, 6)))[0] * np.sqrt(50)
    y, labels = X @ [3, 4, 0.1, 0.2, 0.2, -2], list("aabbbc")
    found = Lasso(0.5, feature_groups=labels, fit_intercept=False).fit(X, y).coef_
    kept = 1 - 0.5 * np.sqrt(2) / 5
    assert_allclose(found, [3 * kept, 4 * kept, 0, 0, 0, -1.5], rtol=1e-8)


@pytest.mark.parametrize("shape", SHAPES)
def test_groups_of_one_column_are_the_lasso(shape):
    X, y = planted(*SHAPES[shape])
    lasso, single = path(X, y, alphas=10, eps=0.01), np.arange(X.shape[1])[::-1]
    assert_array_equal(path(X, y, alphas=lasso.alphas, feature_groups=single).coefs, lasso.coefs)
    # A group of two idle columns makes the group solver do the work.
    padded, labels = np.column_stack([X, np.ones((len(X), 2))]), np.append(single, [-1, -1])
    found = path(padded, y, alphas=lasso.alphas, feature_groups=labels).coefs[:, :-2]
    assert_allclose(found, lasso.coefs, atol=1e-6)
    assert_array_equal(found != 0, lasso.coefs != 0)


@pytest.mark.parametrize("scale", [None, "standard"])
def test_full_one_hot_blocks_enter_whole(scale):
    rng = np.random.default_rng(0)
    levels = [rng.integers(count, size=200) for count in (6, 2, 9)]
    X, labels = np.hstack([np.eye(v.max() + 1)[v] for v in levels]), np.repeat([0, 1, 2], [6, 2, 9])
    y = levels[0] % 3 + 0.3 * rng.standard_normal(200)
    found = assert_optimal_path(X, y, labels, eps=1e-5, scale=scale)
    assert used_groups(found.coefs[1], labels) == [0] and found.coefs[-1].all()
    if scale is None:  # of all the equal fits, the shortest has levels that sum to 0
        assert_allclose(np.add.reduceat(found.coefs, [0, 6, 8], axis=1), 0, atol=1e-4)


def test_a_factor_of_zero_or_infinity_takes_a_feature_out_of_its_group():
    X, y = planted(80, 7)
    labels, factor = [0, 0, 0, 0, 1, 1, 1], [np.inf, 0, 1, 3, 1, 1, 1]
    found = Lasso(0.3, feature_groups=labels, penalty_factor=factor).fit(X, y)
    same = {"labels": [9, 0, 0, 1, 1, 1], "factor": [0, 2, 2, 1, 1, 1]}
    assert found.coef_[0] == 0 and found.coef_[1:].all()
    assert group_violation(X[:, 1:], y, found.coef_[1:], found.intercept_, 0.3, **same) < 1e-6


@pytest.mark.parametrize("seed", range(18))
def test_degenerate_designs(seed):
    X, y = degenerate(seed)
    labels = np.random.default_rng(seed).integers(1 + X.shape[1] // 4, size=X.shape[1])
    found = path(X, y, feature_groups=labels, alphas=4, eps=1e-3)
    for coef, alpha in zip(found.coefs, found.alphas, strict=True):
        assert group_gap(X, y, coef, alpha, labels) <= 1e-9


@pytest.mark.parametrize("y_unit", [1e-40, 1, 1e40])
def test_columns_of_wildly_different_units_in_one_group(y_unit):
    X, y = planted(100, 12, correlation=0.99)
    X, labels = X * 10.0 ** (np.arange(12) % 4 * 2 - 3), np.arange(12) // 4
    found = path(X, y * y_unit, feature_groups=labels, alphas=6, eps=1e-6)
    for coef, alpha in zip(found.coefs / y_unit, found.alphas / y_unit, strict=True):
        assert group_gap(X, y, coef, alpha, labels) <= 1e-9


@pytest.mark.parametrize("method", ["splitting", "reweighting", "gradients"])
@pytest.mark.parametrize(
    "options", [{}, {"l1_ratio": 0.5, "positive": True}, {"family": "poisson"}]
)
@pytest.mark.parametrize("rows", [60, 9])
def test_each_method_reaches_the_optimum_by_itself(method, options, rows, monkeypatch):
    X, y = planted_under("poisson", rows, 40)
    if method == "splitting":
        monkeypatch.delattr(quadratic, "reweighted")
    elif method == "reweighting":
        monkeypatch.setattr(costs, "splitting_steps", lambda _: 0)
    else:
        monkeypatch.setattr(costs, "allows_pivoting", lambda *_: False)
        monkeypatch.setattr(costs, "reflects_by_rows", lambda *_: False)
        monkeypatch.setattr("shrinkage.solvers.newton.size.DENSE_LIMIT", 0)
        monkeypatch.setattr("shrinkage.solvers.groups.splitting.Stage", None)
    assert_optimal_path(X, y, labels_of("scattered", 40), alphas=4, eps=0.03, **options)


@pytest.mark.parametrize("seed", [36, 41, 50])
def test_groups_that_come_and_go_do_not_make_the_steps_diverge(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((8, 60)) * 10 ** rng.uniform(-3, 3, 60)
    labels, y = rng.integers(30, size=60), rng.poisson(1, 8)
    options = {"family": "poisson", "positive": True}
    found = ElasticNet(1e-3, feature_groups=labels, **options).fit(X, y)
    assert group_violation(X, y, found.coef_, found.intercept_, 1e-3, labels, 0.5, **options) < 1e-6


@pytest.mark.parametrize("seed", range(6))
def test_a_very_weak_penalty_on_wild_units_under_a_family(seed, monkeypatch):
    monkeypatch.setattr(costs, "splitting_steps", lambda _: 0)
    rng = np.random.default_rng(seed)
    X, y = planted_under("binomial", 30, 40, seed)
    X, labels = X * 10 ** rng.uniform(-3, 3, 40), rng.integers(16, size=40)
    found = Lasso(1e-5, feature_groups=labels, family="binomial").fit(X, y)
    fit = found.coef_, found.intercept_, 1e-5, labels
    assert group_violation(X, y, *fit, family="binomial") < 1e-7


def test_too_few_steps_give_a_warning():
    X, y = planted(60, 40, correlation=0.95)
    with pytest.warns(shrinkage.ConvergenceWarning):
        Lasso(0.01, feature_groups=np.arange(40) // 4, max_iter=2).fit(X, y)


@pytest.mark.parametrize("positive", [False, True])
def test_alpha_zero_is_least_squares(positive):
    X, y = planted(60, 8)
    found = path(X, y, alphas=[0.1, 0], feature_groups=np.arange(8) // 2, positive=positive)
    assert_allclose(found.coefs[1], Lasso(0, positive=positive).fit(X, y).coef_, atol=1e-9)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", [(200, 12), (50, 150)])
@pytest.mark.parametrize("container", [np.array, scipy.sparse.csc_array])
def test_every_family(family, shape, container):
    X, y = planted_under(family, *shape, informative=2)
    labels, weight = np.arange(shape[1]) % (shape[1] // 3), 1 + np.arange(len(y)) % 2
    l1_ratio, factor = (1.0, 1.0) if container is np.array else (0.7, 1.0 * (labels > 0))
    offset = None if family == "multinomial" else np.linspace(-0.3, 0.3, len(y))
    options = {"feature_groups": labels, "penalty_factor": factor}
    found = fit_under(shrinkage, family, container(X), y, 0.1, l1_ratio, weight, offset, **options)
    checked = {"family": family, "weight": weight, "factor": factor}
    checked |= {} if offset is None else {"offset": offset}
    fit = found.coef_, found.intercept_, 0.1, labels, l1_ratio
    assert group_violation(X, y, *fit, **checked) < 1e-7
    assert 0 < len(used_groups(found.coef_, labels)) < len(set(labels))


@pytest.mark.parametrize("shape", [(300, 20), (40, 200)])
@pytest.mark.parametrize("options", [{}, {"positive": True, "scale": "standard"}], ids=str)
def test_logistic_paths(shape, options):
    X, y = planted_under("binomial", *shape, correlation=0.9)
    assert_optimal_path(X, y, np.arange(shape[1]) // 5, 30, 0.02, family="binomial", **options)


def test_large_groups_are_screened_under_a_family():
    X, y = planted_under("binomial", 40, 400)
    labels = np.arange(400) % 8  # each is larger than the room for newcomers
    assert_optimal_path(X, y, labels, 5, 0.1, family="binomial")


def test_a_constant_column_does_not_slow_its_group(monkeypatch):
    monkeypatch.delattr(quadratic, "reweighted")
    X, y = planted(60, 8)
    X[:, 1] = 3
    found = assert_optimal_path(X * 1e-6, y, np.arange(8) // 4, alphas=3)
    assert not found.coefs[:, 1].any()


@pytest.mark.parametrize(
    ("tuned", "plain", "scoring"),
    [
        (LassoCV(), Lasso(), "neg_mean_squared_error"),
        (ElasticNetCV(scale="standard"), ElasticNet(scale="standard"), "neg_mean_squared_error"),
        (LassoCV(family="poisson"), Lasso(family="poisson"), "neg_mean_poisson_deviance"),
    ],
    ids=["lasso", "net", "poisson"],
)
@pytest.mark.parametrize("shape", [(90, 12), (30, 60)])
def test_cross_validation_equals_refitting(tuned, plain, scoring, shape):
    X, y = planted_under("poisson", *shape)
    labels, alphas = np.arange(shape[1]) // 4, [0.5, 0.15, 0.04]
    tuned.set_params(alphas=alphas, cv=3, feature_groups=labels).fit(X, y)
    plain.set_params(feature_groups=labels)
    expected = [
        -cross_val_score(plain.set_params(alpha=alpha), X, y, cv=KFold(3), scoring=scoring)
        for alpha in alphas
    ]
    assert_allclose(tuned.mse_path_, expected, rtol=1e-5)
    assert_allclose(tuned.coef_, plain.set_params(alpha=tuned.alpha_).fit(X, y).coef_, atol=1e-6)


def test_every_way_of_tuning_finds_the_true_group():
    rng = np.random.default_rng(0)
    X, labels = rng.standard_normal((300, 12)), np.arange(12) // 3
    y = X[:, 3:6] @ [2, 0, -1] + rng.standard_normal(300)
    options = {"feature_groups": labels, "rule": "1se"}
    classifier = shrinkage.LogisticRegressionCV(Cs=30, l1_ratios=[1], **options)
    for model in (
        LassoCV(**options).fit(X, y),
        shrinkage.RelaxedLassoCV(20, **options).fit(X, y),
        classifier.fit(X, y > 0),
        shrinkage.grid_search(Lasso(feature_groups=labels), X, y, alpha=[0.2, 2]).best,
    ):
        assert used_groups(model.coef_, labels) == [1], model


def test_warm_starts_and_partial_fits_change_no_answer():
    X, y = planted(120, 12)
    labels = np.arange(12) // 3
    expected = Lasso(0.1, feature_groups=labels).fit(X, y)
    warm = Lasso(0.1, feature_groups=labels, warm_start=True).fit(X[::2], y[::2]).fit(X, y)
    parts = Lasso(0.1, feature_groups=labels).partial_fit(X[:5], y[:5]).partial_fit(X[5:], y[5:])
    assert_allclose([warm.coef_, parts.coef_], [expected.coef_] * 2, atol=1e-7)
    assert warm.fit(X, y).n_iter_ == 1 < expected.n_iter_


def test_each_column_of_y_has_groups_of_its_own():
    X, y = planted(60, 8)
    Y, model = np.column_stack([y, 3 * X[:, 0]]), Lasso(0.5, feature_groups=np.arange(8) // 2)
    assert_allclose(model.fit(X, Y).coef_, [model.fit(X, own).coef_ for own in Y.T], atol=1e-8)


@pytest.mark.parametrize(
    "labels",
    [
        ["b", "a", "b", "c"],
        [1, "1", 1, 2.5],
        [(0, "a"), (0, "b"), (0, "a"), (1, "a")],
        (7.0, -1.0, 7.0, 0.0),
        np.array([200, 3, 200, 9], np.uint8),
        pd.Series(["x", "y", "x", "z"], index=[3, 2, 1, 0], dtype="category"),
    ],
    ids=repr,
)
def test_labels_may_be_of_any_kind(labels):
    X, y = planted(40, 4)
    expected = Lasso(0.3, feature_groups=[0, 1, 0, 2]).fit(X, y).coef_
    assert_allclose(Lasso(0.3, feature_groups=labels).fit(X, y).coef_, expected, atol=1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"feature_groups": [0, 0, 1]}, "each of the 4 features"),
        ({"feature_groups": 2}, "each of the 4 features"),
        ({"feature_groups": [[0, 1], [2, 3]]}, "each of the 4 features"),
        ({"feature_groups": [[0], [1], [2], [3, 4]]}, "each of the 4 features"),
        ({"feature_groups": [0, 0, np.nan, 1]}, "missing"),
        ({"feature_groups": ["a", None, "b", "b"]}, "missing"),
        ({"feature_groups": pd.array([0, 0, None, 1])}, "missing"),
        ({"bounds": (-1, 1)}, "only fix a sign"),
        ({"solver": "proximal"}, "cannot serve groups"),
        ({"cv": "bic"}, "number of folds"),
    ],
    ids=str,
)
def test_what_cannot_be_done_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        LassoCV(**{"feature_groups": [0, 0, 1, 1]} | options).fit(*planted(40, 4))
