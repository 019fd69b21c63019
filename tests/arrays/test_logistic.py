"""The two classifiers, as stand-ins for scikit-learn's."""

import inspect
import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model
from sklearn.datasets import load_breast_cancer, load_iris
from sklearn.metrics import get_scorer
from sklearn.utils import estimator_checks

import shrinkage
from family_reference import family_violation, planted_under
from shrinkage import LogisticRegression, LogisticRegressionCV

CLASSES = ["binomial", "multinomial"]
TIGHT = {"tol": 1e-10, "max_iter": 100_000}


def labelled(family, n=120, p=5):
    X, y = planted_under(family, n, p)
    return X, np.array(["pear", "apple", "fig"])[y.astype(int)]


@pytest.mark.parametrize(
    "model",
    [
        LogisticRegression(),
        LogisticRegression(l1_ratio=0.5),
        LogisticRegressionCV(Cs=3, cv=3),
        shrinkage.Ridge(family="poisson"),
        shrinkage.ElasticNet(0.01, family="gamma"),
        shrinkage.LassoCV(5, cv=3, family="tweedie"),
    ],
    ids=repr,
)
def test_passes_the_estimator_checks(model):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*does not inherit from|Skipping check")
        results = estimator_checks.check_estimator(model)
        estimator_checks.check_dataframe_column_names_consistency("model", model)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("name", ["LogisticRegression", "LogisticRegressionCV"])
def test_takes_the_same_keywords(name):
    ours, theirs = getattr(shrinkage, name), getattr(linear_model, name)
    assert set(inspect.signature(theirs).parameters) <= set(inspect.signature(ours).parameters)
    X, y = labelled("multinomial")
    assert ours(**theirs().get_params()).fit(X, y).score(X, y) == ours().fit(X, y).score(X, y)


@pytest.mark.parametrize("family", CLASSES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"C": 0.05, "fit_intercept": False},
        {"C": np.inf},
        {"alpha": 0},
        {"alpha": 7, "l1_ratio": 0.8},
        {"class_weight": "balanced"},
        {"class_weight": {"pear": 3}},
        {"C": 0.1, "l1_ratio": 1},
        {"C": 0.1, "l1_ratio": 0.4},
    ],
    ids=str,
)
def test_agrees_with_scikit_learn(family, options):
    (X, y), weight = labelled(family), 0.5 + np.arange(120) % 3
    solver = "newton-cd-gram" if options.get("l1_ratio") else "newton-cholesky"
    with warnings.catch_warnings(action="ignore"):
        theirs = linear_model.LogisticRegression(solver=solver, **TIGHT, **options)
        theirs.fit(X, y, weight)
    ours = LogisticRegression(**options).fit(X, y, weight)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-5)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-5)
    for model in (ours, ours.to_sklearn(), pickle.loads(pickle.dumps(ours)).sparsify()):
        assert_array_equal(model.predict(X), theirs.predict(X))
        assert model.score(X, y, weight) == pytest.approx(theirs.score(X, y, weight))
        for method in ("decision_function", "predict_proba", "predict_log_proba"):
            assert_allclose(getattr(model, method)(X), getattr(theirs, method)(X), atol=1e-5)


@pytest.mark.parametrize("family", CLASSES)
@pytest.mark.parametrize(
    "options",
    [
        {"scoring": "neg_log_loss"},
        {"scoring": "neg_log_loss", "alphas": 3},
        {"scoring": "neg_log_loss", "alphas": [5, 0, 100], "refit": False},
        {"scoring": "accuracy", "use_legacy_attributes": True, "class_weight": "balanced"},
        {"scoring": "balanced_accuracy"},
        {"scoring": "neg_log_loss", "use_legacy_attributes": True, "refit": False},
    ],
    ids=str,
)
def test_cross_validation_agrees_with_scikit_learn(family, options):
    X, y = labelled(family)
    options = options if "alphas" in options else options | {"Cs": [0.01, 0.2, 4]}
    names = "alpha_", "alphas_", "C_", "Cs_", "coef_", "intercept_", "scores_", "coefs_paths_"
    with warnings.catch_warnings(action="ignore"):
        theirs = linear_model.LogisticRegressionCV(solver="newton-cholesky", **TIGHT, **options)
        theirs.fit(X, y)
        wanted = {name: getattr(theirs, name) for name in names}
    ours = LogisticRegressionCV(l1_ratios=(0,), **options).fit(X, y)
    for name, expected in wanted.items():
        found = getattr(ours, name)
        if isinstance(expected, dict):
            assert list(found) == list(expected)
            found, expected = list(found.values()), list(expected.values())
        assert_allclose(found, expected, atol=1e-5, strict=True, err_msg=name)
    assert ours.n_iter_.shape == theirs.n_iter_.shape


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (LogisticRegression(alpha=2, C=2), "not both"),
        (LogisticRegression(alpha=-1), "alpha must be"),
        (LogisticRegressionCV(alphas=[1, 2], Cs=3), "not both"),
        (LogisticRegressionCV(alphas=[1, -2]), "alphas must be"),
        (LogisticRegressionCV(alphas=[1, np.inf]), "alphas must be"),
        (LogisticRegressionCV(Cs=[1, 0]), "Cs must be"),
        (LogisticRegressionCV(Cs=[1, -np.inf]), "Cs must be"),
    ],
    ids=str,
)
def test_a_strength_is_given_once_and_in_range(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(*labelled("binomial"))


@pytest.mark.parametrize("load", [load_breast_cancer, load_iris])
@pytest.mark.parametrize("l1_ratio", [0, 1])
def test_unscaled_data_is_solved_at_every_default_c(load, l1_ratio):
    X, y = load(return_X_y=True)
    family = CLASSES[y.max() - 1]
    for C in np.geomspace(1e-4, 1e4, 5):
        model = LogisticRegression(C=C, l1_ratio=l1_ratio).fit(X, y)
        fitted = model.coef_, model.intercept_, 1 / (C * len(y)), l1_ratio
        assert family_violation(family, X, y, *fitted) < 2e-8
    assert LogisticRegressionCV(l1_ratios=[l1_ratio]).fit(X, y).score(X, y) > 0.96


def test_a_class_that_a_fold_lacks():
    X, y = labelled("multinomial")
    y[0] = "plum"
    model = LogisticRegressionCV(scoring="neg_log_loss").fit(X, y)
    assert np.isfinite(model.scores_).all() and 0.01 < model.C_ < 100
    assert_allclose(model.coef_, LogisticRegression(C=model.C_).fit(X, y).coef_, atol=1e-6)


def test_a_warm_start_saves_steps_and_changes_no_answer():
    X, y = labelled("binomial", 300, 10)
    cold = LogisticRegression(C=1.1).fit(X, y)
    warm = LogisticRegression(warm_start=True).fit(X, y).set_params(C=1.1).fit(X, y)
    assert_allclose(warm.coef_, cold.coef_, atol=1e-7)
    assert warm.n_iter_ < cold.n_iter_


def test_probabilities_far_from_the_data_are_finite():
    X, y = labelled("multinomial")
    model = LogisticRegression().fit(X, y)
    assert_allclose(model.predict_proba(1e6 * X).sum(1), 1)
    assert np.isfinite(model.predict_log_proba(1e6 * X)).all()


@pytest.mark.parametrize("scoring", ["neg_log_loss", "roc_auc"])
def test_the_score_of_the_cv_class_is_its_scoring(scoring):
    X, y = labelled("binomial")
    model, weight = LogisticRegressionCV(Cs=3, scoring=scoring).fit(X, y), 1 + np.arange(120) % 3
    expected = get_scorer(scoring)(model, X, y, sample_weight=weight)
    assert model.score(X, y, weight) == pytest.approx(expected)


def test_a_scorer_s_positive_class_is_the_second():
    X, y = labelled("binomial")
    found, expected = (
        LogisticRegressionCV(Cs=3, scoring="f1").fit(X, each) for each in (y, y == "pear")
    )
    assert_array_equal(found.scores_, expected.scores_)


def test_a_missing_label_and_an_offset_that_no_class_owns_are_refused():
    X, y = labelled("multinomial")
    with pytest.raises(ValueError, match="missing labels"):
        LogisticRegression().fit(X, [np.nan, *y[1:].tolist()])
    with pytest.raises(ValueError, match="a column for each of the 3 classes"):
        LogisticRegression().fit(X, y, offset=np.ones(120))


def test_the_multinomial_lasso_s_free_direction_does_not_stall_the_pivoting(monkeypatch):
    monkeypatch.delattr("shrinkage.solvers.newton.pivoting.solve_by_active_set")
    X, y = planted_under("multinomial", 2000, 30)
    model = LogisticRegressionCV(Cs=np.geomspace(1e-3, 1, 40), l1_ratios=[1], cv=2).fit(X, y)
    assert (np.median(model.coef_, axis=0) == 0).all()
