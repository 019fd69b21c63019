"""The other families, against optimality conditions recomputed here and against other libraries."""

import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose
from sklearn import linear_model, metrics
from sklearn.model_selection import KFold, StratifiedKFold

import shrinkage
from family_reference import (
    FAMILIES,
    POWERS,
    drawn,
    family_violation,
    fit_under,
    logistic_gap,
    planted_under,
)
from reference import degenerate, planted
from shrinkage import ElasticNet, Lasso, LassoCV, LogisticRegression, Ridge, RidgeCV, path
from shrinkage.families import family_named
from shrinkage.solvers.newton.likelihood import Likelihood

GLMNET = json.loads((Path(__file__).parent.parent / "data" / "glmnet" / "fits.json").read_text())
EXACT = 2e-8


def assert_optimal(family, X, y, alpha, l1_ratio=1.0, factor=1.0, **options):
    model = fit_under(shrinkage, family, X, y, alpha, l1_ratio, penalty_factor=factor, **options)
    fitted = model.coef_, model.intercept_, alpha, l1_ratio
    assert family_violation(family, X, y, *fitted, factor=factor, **options) < EXACT
    return model


@pytest.mark.parametrize("name", ["gaussian", "binomial", *POWERS])
def test_a_family_s_methods_describe_one_loss(name):
    family, step = family_named(name), 1e-4
    y, eta = np.random.default_rng(0).uniform(0.1, 0.9, (2, 20))
    below, at, above = (family.loss(y, eta + change) for change in (-step, 0, step))
    assert_allclose(family.gradient(y, eta.copy()), (above - below) / (2 * step), atol=1e-7)
    assert_allclose(family.curvature(y, eta), (above - 2 * at + below) / step**2, atol=1e-5)
    assert_allclose(family.least_loss(y), family.loss(y, family.link(y)), atol=1e-14)
    assert_allclose(family.mean(family.link(y)), y)


@pytest.mark.parametrize("storage", [np.asarray, scipy.sparse.csr_array], ids=["dense", "sparse"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("shape", [(90, 8), (36, 80)])
@pytest.mark.parametrize("family", FAMILIES)
def test_every_combination_is_optimal(family, shape, l1_ratio, storage):
    X, y = planted_under(family, *shape, informative=8)
    X[np.abs(X) < 0.6] = 0
    rng, outputs = np.random.default_rng(0), (3,) * (family == "multinomial")
    factors = np.append(0, np.resize([2, np.inf, 1, 1, 0.5], shape[1] - 1))
    for weight, factor, bounds in product(
        [None, np.arange(len(y)) % 4], [1.0, factors], [(-np.inf, np.inf), (0, np.inf), (-0.1, 0.2)]
    ):
        options = {
            "scale": rng.choice([None, "standard", "minmax", "robust"]),
            "fit_intercept": bool(rng.integers(3)),
            "offset": rng.normal(0, 0.5, (len(y), *outputs)) if rng.integers(2) else None,
        }
        assert_optimal(
            family, storage(X), y, 0.02, l1_ratio, factor, weight=weight, bounds=bounds, **options
        )


@pytest.mark.parametrize("seed", range(48))
def test_degenerate_designs_along_a_path_and_from_cold(seed):
    X, signal = degenerate(seed)
    family, l1_ratio = ["binomial", *POWERS][seed // 6 % 4], [1, 0.6, 1, 0, 1][seed % 5]
    y = drawn(family, signal, seed)
    found = path(X, y, family=family, l1_ratio=l1_ratio, alphas=15, eps=1e-3)
    for fit in zip(found.coefs, found.intercepts, found.alphas, strict=True):
        assert family_violation(family, X, y, *fit, l1_ratio) < EXACT
    assert_optimal(family, X, y, found.alphas[-1], l1_ratio)


@pytest.mark.parametrize(
    ("shape", "density"),
    [((12_000, 12), 1), ((1500, 200), 1), ((120, 900), 1), ((600, 2500), 0.02)],
    ids=["sampled", "blended", "screened", "sparse"],
)
def test_logistic_paths_keep_the_promise_and_say_so(shape, density):
    X, signal = planted(*shape, informative=shape[1] // 4)
    X *= np.random.default_rng(0).random(shape) < density
    y = drawn("binomial", signal if density == 1 else X[:, :300].sum(1))
    stored = X if density == 1 else scipy.sparse.csc_array(X)
    found = path(stored, y, family="binomial", alphas=30, eps=0.02)
    assert not found.coefs[0].any() and found.coefs[1].any()
    null_loss = metrics.log_loss(y, np.full(len(y), y.mean()))
    fits = zip(found.coefs, found.intercepts, found.alphas, strict=True)
    gaps = np.array([logistic_gap(X, y, *fit) for fit in fits])
    assert found.gaps.max() <= 1e-9 * null_loss and gaps.max() < 1e-9


@pytest.mark.parametrize("family", FAMILIES)
def test_the_gap_bounds_how_far_an_unfinished_fit_is_from_the_optimum(family):
    X, y = planted_under(family, 200, 12)

    def objective(model):
        if family == "multinomial":
            loss = metrics.log_loss(y, model.predict_proba(X))
        elif family == "binomial":
            loss = metrics.log_loss(y, model.predict(X))
        else:
            loss = metrics.mean_tweedie_deviance(y, model.predict(X), power=POWERS[family]) / 2
        return loss + 0.01 * np.abs(model.coef_).sum()

    best = objective(fit_under(shrinkage, family, X, y, 0.01))
    for steps in (1, 2):
        with pytest.warns(shrinkage.ConvergenceWarning, match="duality gap"):
            early = fit_under(shrinkage, family, X, y, 0.01, max_iter=steps)
        assert 0 < objective(early) - best <= early.dual_gap_


@pytest.mark.parametrize("case", GLMNET["fits"], ids=lambda c: f"{c['family']} {c['l1_ratio']}")
def test_agrees_with_glmnet(case):
    family, X, weight = case["family"], np.array(GLMNET["X"]), np.array(GLMNET["weight"])
    offset = None if family == "multinomial" else GLMNET["offset"]
    fitted = X, np.array(case["y"]), case["alpha"], case["l1_ratio"], weight, offset
    model = fit_under(shrinkage, family, *fitted, scale="standard")
    found = np.column_stack([np.atleast_1d(model.intercept_), np.atleast_2d(model.coef_)])
    assert_allclose(found, case["coefs"], atol=2e-6)
    assert ((found == 0) == (np.array(case["coefs"]) == 0)).all()


@pytest.mark.parametrize(("family", "power"), [*POWERS.items(), ("tweedie", 1.2)])
def test_ridge_agrees_with_scikit_learn(family, power):
    X, y = planted_under(family, 150, 6)
    weight, options = np.arange(150) % 3 + 0.5, {"tweedie_power": power} if power == 1.2 else {}
    ours = Ridge(0.1 * weight.sum(), family=family, **options).fit(X, y, weight)
    theirs = linear_model.TweedieRegressor(
        power=power, link="log", alpha=0.1, solver="newton-cholesky", tol=1e-13
    ).fit(X, y, weight)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-7)
    for model in (ours, ours.to_sklearn()):
        assert_allclose(model.predict(X), theirs.predict(X), rtol=1e-6)
        assert model.score(X, y, weight) == pytest.approx(theirs.score(X, y, weight))


@pytest.mark.parametrize(("family", "power"), POWERS.items())
def test_the_elastic_net_agrees_with_scikit_learn(family, power):
    X, y = planted_under(family, 150, 6)
    options = {"alpha": 0.05, "l1_ratio": 0.7}
    theirs = linear_model.TweedieRegressor(power=power, link="log", tol=1e-12, **options).fit(X, y)
    assert_allclose(ElasticNet(family=family, **options).fit(X, y).coef_, theirs.coef_, atol=1e-6)


def test_closed_forms():
    group, exposure = np.arange(40) % 2, np.linspace(1, 3, 40)
    counts = np.random.default_rng(0).poisson(exposure * (1 + 2 * group))
    rates = np.bincount(group, counts) / np.bincount(group, exposure)
    model = Lasso(0, family="poisson").fit(group[:, None], counts, offset=np.log(exposure))
    assert_allclose(model.predict([[0], [1]], offset=np.log([1, 10])), rates * [1, 10], rtol=1e-8)
    shares = Ridge(0, family="binomial").fit([[0], [1]], [0.2, 0.9], [30, 5])
    assert_allclose(shares.coef_, np.log(9 * 4), rtol=1e-8)


def test_a_gaussian_offset_is_taken_from_the_target():
    X, y = planted(50, 4)
    offset = np.arange(50.0)
    model, plain = LassoCV().fit(X, y + offset, offset=offset), LassoCV().fit(X, y)
    assert_allclose(model.predict(X, offset=offset), plain.predict(X) + offset)


@pytest.mark.parametrize("family", ["binomial", *POWERS])
def test_cross_validation_equals_an_explicit_loop(family):
    X, y = planted_under(family, 120, 10)
    weight, offset = 1.0 + np.arange(120) % 3, np.linspace(-0.5, 0.5, 120)
    options = {"family": family, "scale": "standard"}
    model = LassoCV(8, eps=0.01, cv=4, rule="1se", **options).fit(X, y, weight, offset=offset)

    def deviance(alpha, train, test):
        fit = Lasso(alpha, **options).fit(X[train], y[train], weight[train], offset=offset[train])
        judged = y[test], fit.predict(X[test], offset=offset[test])
        if family == "binomial":
            return 2 * metrics.log_loss(*judged, sample_weight=weight[test])
        return metrics.mean_tweedie_deviance(
            *judged, sample_weight=weight[test], power=POWERS[family]
        )

    splits = list((StratifiedKFold if family == "binomial" else KFold)(4).split(X, y))
    errors = np.array([[deviance(alpha, *each) for each in splits] for alpha in model.alphas_])
    assert_allclose(model.curve_.errors, errors, rtol=1e-6)
    best = errors.mean(1).argmin()
    within = errors.mean(1) <= errors[best].mean() + errors[best].std(ddof=1) / 2
    assert model.alpha_ == model.alphas_[within.argmax()] > model.alphas_[best]
    fitted = model.coef_, model.intercept_, model.alpha_
    shared = {"weight": weight, "offset": offset, "scale": "standard"}
    assert family_violation(family, X, y, *fitted, **shared) < EXACT


@pytest.mark.parametrize("model", [LassoCV, RidgeCV])
def test_the_default_grid_reaches_a_column_of_a_small_spread(model):
    X = np.random.default_rng(0).standard_normal((400, 2))
    y = drawn("poisson", X[:, 0] + X[:, 1])
    found = model(family="poisson").fit(X * [1e3, 1e-3], y)
    assert_allclose(found.coef_ * [1e3, 1e-3], 0.5, atol=0.12)


@pytest.mark.parametrize("alpha", [1e-2, 1e-5, 1e-9])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("wrong", [0, 1], ids=["separable", "nearly"])
@pytest.mark.parametrize("classes", [2, 3])
def test_separable_classes_have_an_optimum_under_any_penalty(classes, wrong, l1_ratio, alpha):
    X, signal = planted(150, 6, noise=0)
    y = np.floor(signal.argsort().argsort() * classes / 150)
    y[signal.argsort()[:wrong]] = 1
    assert_optimal("binomial" if classes == 2 else "multinomial", X, y, alpha, l1_ratio)


def test_where_there_is_no_optimum_the_message_says_so():
    X, signal = planted(60, 3, noise=0)
    is_high, counts = signal > 3, np.random.default_rng(0).poisson(2, 60)
    flag = np.column_stack([X, is_high])
    for model, rows, y, cause in [
        (LogisticRegression(C=np.inf), X, is_high, "separate the classes"),
        (LogisticRegression(C=np.inf), X, np.digitize(signal, [2, 4]), "separate the classes"),
        (LogisticRegression(penalty_factor=[1, 1, 1, 0]), flag, is_high, "separate the classes"),
        (Ridge(0, family="binomial"), flag, is_high & (counts > 1), "separate the classes"),
        (Lasso(0, family="poisson"), flag, counts * is_high, "whose target is 0"),
        (Lasso(family="poisson"), X, 0 * counts, "y is 0 in every row"),
        (LassoCV(family="tweedie"), X, 0 * counts, "y is 0 in every row"),
        (Ridge(family="binomial"), X, np.ones(60), "y is 1 in every row"),
    ]:
        with pytest.raises(ValueError, match=f"There is no optimum.*{cause}"):
            model.fit(rows, y)


def test_one_positive_in_ten_thousand():
    X, signal = planted(10_000, 5)
    y = 1.0 * (signal == np.sort(signal)[-50])
    found = path(X, y, family="binomial", alphas=20)
    for fit in zip(found.coefs, found.intercepts, found.alphas, strict=True):
        assert family_violation("binomial", X, y, *fit) < 1e-4 * EXACT * 10
    model = LassoCV(10, family="binomial").fit(X, y)  # one fold trains on no positive at all
    assert np.isfinite(model.curve_.mean).all()
    assert model.predict(X).mean() == pytest.approx(1e-4)


@pytest.mark.parametrize("family", ["binomial", *POWERS])
def test_offsets_of_thirty(family):
    X, y = planted_under(family, 200, 5)
    plain = assert_optimal(family, X, y, 0.01)
    for offset in (-30, 30):
        moved = assert_optimal(family, X, y, 0.01, offset=np.full(200, offset))
        assert_allclose(moved.coef_, plain.coef_, atol=1e-7)
    assert_optimal(family, X, y, 0.01, offset=30 * np.sign(X[:, 0]))
    if family in ("binomial", "poisson"):  # offsets that no column can undo
        assert_optimal(family, X, y, 0.01, offset=np.resize([-30, 30], 200))


@pytest.mark.parametrize("family", POWERS)
@pytest.mark.parametrize("size", [1e-9, 1e9])
def test_the_size_of_the_means_changes_only_the_intercept(family, size):
    X, y = planted_under(family, 200, 5)
    plain = Lasso(0.02, family=family).fit(X, y)
    sized = assert_optimal(family, X + 1e6, size * y, 0.02 * size ** (2 - POWERS[family]))
    assert_allclose(sized.coef_, plain.coef_, atol=1e-7)


def test_means_from_one_to_a_billion():
    X = np.random.default_rng(0).uniform(0, 1, (300, 3))
    y = np.random.default_rng(1).poisson(1e9 ** X[:, 0])
    assert_allclose(assert_optimal("poisson", X, y, 1.0).coef_, [np.log(1e9), 0, 0], atol=1e-3)
    assert LassoCV(family="poisson").fit(X, y).coef_[0] == pytest.approx(np.log(1e9), abs=1e-3)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_duplicate_and_constant_columns(family, l1_ratio):
    X, y = planted_under(family, 100, 4)
    assert_optimal(family, np.column_stack([X, X, -X, np.ones(100)]), y, 1e-4, l1_ratio)


@pytest.mark.parametrize(
    ("model", "y", "cause"),
    [
        (Lasso(family="poisson"), [1, 2, -3, 4], "not negative, but y has -3"),
        (Ridge(family="gamma"), [1, 2, 0, 4], "above 0, but y has 0"),
        (ElasticNet(family="binomial"), [0, 1, 2, 1], "from 0 to 1, but y has 2"),
        (Lasso(family="logit"), [0, 1, 0, 1], "family must be one of"),
        (Lasso(family="tweedie", tweedie_power=3), [0, 1, 0, 1], "tweedie_power"),
        (Lasso(family="poisson"), np.ones((4, 2)), "one target"),
        (Lasso(family="poisson", solver="proximal"), [0, 1, 0, 1], "gaussian"),
        (LassoCV(family="poisson", cv="loo"), [0, 1, 0, 1], "gaussian"),
        (LassoCV(family="poisson", cv="aic"), [0, 1, 0, 1], "gaussian"),
    ],
)
def test_what_a_family_cannot_do_is_refused_in_words(model, y, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(np.arange(4.0)[:, None], y)


def test_a_level_without_events_at_a_very_weak_penalty():
    X, _ = planted(300, 3)
    X[:, 2] = np.arange(300) % 3 == 0
    y = 1.0 * np.isin(np.arange(300), [0, 90])
    found = path(X, y, family="poisson", alphas=30, eps=1e-9)
    for fit in zip(found.coefs, found.intercepts, found.alphas, strict=True):
        assert family_violation("poisson", X, y, *fit) < EXACT


def test_working_sets_stay_small_where_the_features_outnumber_the_rows(monkeypatch):
    X, y = planted_under("poisson", 200, 2000, correlation=0.9, informative=30)
    widths, take = [], Likelihood.take
    monkeypatch.setattr(
        Likelihood, "take", lambda *both: widths.append(len(both[1])) or take(*both)
    )
    found = path(X, y, family="poisson", alphas=20)
    fit = found.coefs[-1], found.intercepts[-1], found.alphas[-1]
    assert max(widths) < 2.5 * len(y) and family_violation("poisson", X, y, *fit) < EXACT
