"""The estimators in scikit-learn's own checks and tools."""

import inspect
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, preprocessing
from sklearn.base import clone
from sklearn.exceptions import UnsetMetadataPassedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

import shrinkage
from reference import planted

SIX = ["Ridge", "Lasso", "ElasticNet", "RidgeCV", "LassoCV", "ElasticNetCV"]
# The checks give any class named StandardScaler an option that ours does not have.
MORE = ["RelaxedLasso", "RelaxedLassoCV", "AdaptiveLassoCV", "MinMaxScaler", "RobustScaler"]
MORE += [f"MultiTask{name}" for name in SIX if "Ridge" not in name]


@pytest.mark.parametrize("name", SIX + MORE)
def test_passes_the_estimator_checks(name):
    model = getattr(shrinkage, name)()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*does not inherit from|Skipping check")
        results = estimator_checks.check_estimator(model)
        estimator_checks.check_dataframe_column_names_consistency(name, model)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("name", SIX)
def test_takes_the_same_keywords_and_gives_the_same_shapes(name):
    ours, theirs = getattr(shrinkage, name), getattr(linear_model, name)
    assert set(inspect.signature(theirs).parameters) <= set(inspect.signature(ours).parameters)
    X, y = planted(40, 4)
    first, second = ours(**theirs().get_params()).fit(X, y), theirs().fit(X, y)
    for attribute in vars(second):
        if attribute.endswith("_") and attribute not in ("solver_", "n_iter_"):
            assert np.shape(getattr(first, attribute)) == np.shape(getattr(second, attribute))


@pytest.mark.parametrize("name", SIX)
def test_pipelines_searches_clones_and_pickles(name):
    X, y = planted(60, 5)
    X = pd.DataFrame(X, columns=list("abcde"))
    steps = make_pipeline(preprocessing.StandardScaler(), getattr(shrinkage, name)())
    search = GridSearchCV(steps, {f"{name.lower()}__fit_intercept": [False, True]}).fit(X, y)
    assert list(search.best_params_.values()) == [True]
    assert_array_equal(pickle.loads(pickle.dumps(search)).predict(X), search.predict(X))
    assert_allclose(clone(search.best_estimator_).fit(X, y).predict(X), search.predict(X))


@pytest.mark.parametrize("name", SIX)
def test_weights_are_routed_or_refused_but_never_ignored(name):
    X, y = planted(60, 5)
    weight, model = np.arange(60.0), getattr(shrinkage, name)
    with sklearn.config_context(enable_metadata_routing=True):
        with pytest.raises(UnsetMetadataPassedError):
            make_pipeline(model()).fit(X, y, sample_weight=weight)
        steps = clone(make_pipeline(model().set_fit_request(sample_weight=True)))
        assert_allclose(
            steps.fit(X, y, sample_weight=weight)[-1].coef_, model().fit(X, y, weight).coef_
        )


def test_groups_are_routed_to_a_group_splitter():
    X, y = planted(60, 5)
    groups, model = np.arange(60) % 7, shrinkage.LassoCV(cv=GroupKFold(3))
    with sklearn.config_context(enable_metadata_routing=True):
        routed = make_pipeline(clone(model)).fit(X, y, groups=groups)[-1]
    assert_allclose(routed.mse_path_, model.fit(X, y, groups=groups).mse_path_)


@pytest.mark.parametrize("name", ["StandardScaler", "MinMaxScaler", "RobustScaler"])
def test_scalers_match_and_share_their_logic_with_scale(name):
    X, y = planted(50, 4)
    X[:, 2] = 7.3
    scaler = getattr(shrinkage, name)().fit(X)
    assert_allclose(
        scaler.transform(X), getattr(preprocessing, name)().fit_transform(X), atol=1e-12
    )
    assert_allclose(scaler.inverse_transform(scaler.transform(X)), X)
    inside = shrinkage.Lasso(0.1, scale=name.removesuffix("Scaler").lower()).fit(X, y)
    assert_allclose(
        inside.coef_ * scaler.scale_, shrinkage.Lasso(0.1).fit(scaler.transform(X), y).coef_
    )


@pytest.mark.parametrize("name", SIX)
def test_fitted_scalars_are_numpy_s(name):
    model = getattr(shrinkage, name)().fit(*planted(40, 4))
    assert model.intercept_.round(2) == round(float(model.intercept_), 2)
    scalars = {"alpha_", "l1_ratio_", "dual_gap_", "best_score_"} & set(vars(model))
    assert {type(getattr(model, each)) for each in scalars} == {np.float64}


def test_the_path_of_errors_has_scikit_learn_s_shape_and_no_gaps():
    X, y = planted(100, 4, noise=0.01)
    found = shrinkage.ElasticNetCV(l1_ratio=[0.1, 0.5, 1]).fit(X, y)
    assert found.mse_path_.mean(-1).min() == found.curve_.mean.min()
    assert found.mse_path_.shape == (3, found.alphas_.shape[1], 5)
    for options in ({"alphas": [0.1]}, {"cv": [(np.arange(70), np.arange(70, 100))], "eps": 0.1}):
        ours, theirs = (each.LassoCV(**options).fit(X, y) for each in (shrinkage, linear_model))
        assert ours.mse_path_.shape == theirs.mse_path_.shape


@pytest.mark.parametrize("model", [shrinkage.LassoCV(cv="bic"), shrinkage.RidgeCV(scoring="r2")])
def test_the_path_of_errors_holds_nothing_but_squared_errors(model):
    assert len(model.fit(*planted(40, 4)).curve_.mean) >= 100 and not hasattr(model, "mse_path_")


class Halved(shrinkage.Lasso):
    def __init__(self, strength=1.0):
        super().__init__(alpha=strength / 2)
        self.strength = strength


def test_a_subclass_with_its_own_constructor_is_cloned():
    X, y = planted(40, 4)
    copy = clone(Halved(0.4))
    assert repr(copy) == "Halved(strength=0.4)"
    assert_allclose(copy.fit(X, y).coef_, shrinkage.Lasso(0.2).fit(X, y).coef_)


def test_coefficients_set_by_hand_predict():
    model = shrinkage.Ridge()
    model.coef_, model.intercept_ = [1, 2], 3
    assert model.predict([[1, 1], [0, 2]]).tolist() == [6, 7]


@pytest.mark.parametrize("options", [{}, {"solver": "svd"}, {"positive": True}], ids=str)
def test_the_solver_s_name_and_an_absent_intercept(options):
    X, y = planted(40, 4)
    ours, theirs = (
        each.Ridge(fit_intercept=False, **options).fit(X, y[:, None])
        for each in (shrinkage, linear_model)
    )
    assert ours.solver_ == theirs.solver_
    assert np.shape(ours.intercept_) == np.shape(theirs.intercept_) and ours.intercept_ == 0


def test_scalers_name_their_columns():
    X = pd.DataFrame(planted(20, 2)[0], columns=["a", "b"])
    assert make_pipeline(shrinkage.MinMaxScaler()).fit(X).get_feature_names_out().tolist() == [
        "a",
        "b",
    ]
    estimator_checks.check_transformer_get_feature_names_out("scaler", shrinkage.RobustScaler())
    estimator_checks.check_transformer_get_feature_names_out_pandas(
        "scaler", shrinkage.RobustScaler()
    )


@pytest.mark.parametrize("name", [*SIX, "RelaxedLassoCV"])
@pytest.mark.parametrize("targets", [1, 2])
def test_the_scikit_learn_twin_predicts_the_same(name, targets):
    X, y = planted(50, 4)
    X, y = pd.DataFrame(X, columns=list("abcd")), y if targets == 1 else np.column_stack([y, -y])
    model = getattr(shrinkage, name)(scale="standard").fit(X, y)
    twin = model.to_sklearn()
    assert type(twin) is getattr(linear_model, name.removesuffix("CV").removeprefix("Relaxed"))
    assert twin.alpha == getattr(model, "alpha_", 1)
    assert_allclose(pickle.loads(pickle.dumps(twin)).predict(X), model.predict(X))


@pytest.mark.parametrize("shape", [(500, 40), (40, 500)])
def test_a_pickle_holds_nothing_of_the_training_rows(shape):
    assert len(pickle.dumps(shrinkage.Ridge().fit(*planted(*shape)))) < 8 * shape[1] + 1500
