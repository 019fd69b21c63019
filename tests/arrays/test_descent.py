"""The teaching solvers, the two classroom workflows, and the mistakes usually made in them."""

import logging

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal

import shrinkage
from reference import planted, ridge_by_least_squares
from shrinkage import ConvergenceWarning, ElasticNet, Lasso, Ridge

stops_short = pytest.mark.filterwarnings("ignore::shrinkage.ConvergenceWarning")


@pytest.fixture
def shells(abalone):
    table = pd.read_csv(abalone)[:3132]
    table["Sex"] = table["Sex"].map({"M": 0, "F": 1, "I": 2})
    return table.iloc[:, :-1].to_numpy(), table["Rings"].to_numpy(float)


@pytest.fixture
def houses(data_dir):
    values = pd.read_csv(data_dir / "real_estate.csv").to_numpy()[:404]
    return values[:, 1:-1], values[:, -1]


def lasso_loss(model, X, y):
    spread = X.std(0) if model.scale else 1
    return (
        np.mean((y - model.predict(X)) ** 2) / 2 + model.alpha * np.abs(model.coef_ * spread).sum()
    )


def test_ridge_by_gradient_descent_on_abalone(shells, caplog):
    model = Ridge(alpha=0.2 * 3132, solver="gradient", learning_rate=0.01, max_iter=999)
    with (
        caplog.at_level(logging.INFO, "shrinkage"),
        pytest.warns(ConvergenceWarning, match=r"gap is 0\.\d+"),
    ):
        model.fit(*shells)
    expected = [-0.164641, 1.133036, 0.918376, 0.350289, 1.928466, 0.504157, 0.385153, 0.771714]
    assert_allclose([*model.coef_, model.intercept_], [*expected, 6.818153], atol=5e-7, rtol=0)
    assert [record.args[0] for record in caplog.records] == list(range(100, 1000, 100))
    assert len(model.loss_history_) == model.n_iter_ == 999
    assert Ridge(alpha=0.2 * 3132).fit(*shells).intercept_ == pytest.approx(8.704719, abs=5e-7)


def test_lasso_and_ridge_on_house_prices(houses):
    X, y = houses
    exact = Lasso(1000 / 404, scale="standard").fit(X, y)
    assert_allclose(
        exact.coef_ * X.std(0), [0, -0.431740, -4.739777, 1.778421, 1.363015, 0], atol=5e-7, rtol=0
    )
    assert exact.coef_[0] == exact.coef_[5] == 0
    near = Lasso(
        1000 / 404,
        scale="standard",
        solver="subgradient",
        learning_rate=0.00045 * 404,
        max_iter=2000,
    )
    with pytest.warns(ConvergenceWarning):
        near.fit(X, y)
    assert lasso_loss(near, X, y) - lasso_loss(exact, X, y) < 1e-5 * y.var() / 2
    coef, _ = ridge_by_least_squares(X / np.ptp(X, axis=0), y, 1)
    assert_allclose(Ridge(1, scale="minmax").fit(X, y).coef_ * np.ptp(X, axis=0), coef)


@pytest.mark.parametrize("shape", [(80, 6), (20, 30)])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    ("solver", "options"),
    [
        ("gradient", {"l1_ratio": 0}),
        ("proximal", {"l1_ratio": 1}),
        ("proximal", {"bounds": (-0.5, 1)}),
    ],
)
@pytest.mark.parametrize("step", [{}, {"learning_rate": 0.1, "scale": "standard"}])
def test_descent_reaches_the_exact_optimum(solver, options, step, form, shape):
    X, y = planted(*shape)
    X[:, 2], Y, weight = 7.3, np.column_stack([y, -y]), np.arange(len(y)) % 3
    found = ElasticNet(0.3, solver=solver, **options, **step).fit(form(X), Y, weight)
    exact = ElasticNet(0.3, scale=step.get("scale"), **options).fit(X, Y, weight)
    assert_allclose(found.coef_, exact.coef_, atol=1e-6)
    assert_allclose(found.intercept_, exact.intercept_, atol=1e-6)
    assert_array_equal(found.coef_ == 0, exact.coef_ == 0)


@stops_short
def test_subgradient_descent_comes_close_on_collinear_columns(shells):
    near, exact = Lasso(0.01, solver="subgradient").fit(*shells), Lasso(0.01).fit(*shells)
    assert 0 <= lasso_loss(near, *shells) - lasso_loss(exact, *shells) < 1e-5 * shells[1].var() / 2


@stops_short
def test_the_recorded_loss_and_gradient_are_those_of_the_objective(shells):
    X, y = shells
    model = Ridge(alpha=0.2 * len(y), solver="gradient", learning_rate=0.01, max_iter=50).fit(X, y)
    errors = model.predict(X) - y
    assert model.loss_history_[-1] == pytest.approx(
        np.mean(errors**2) / 2 + 0.1 * model.coef_ @ model.coef_
    )
    assert_allclose(model.gradient_, X.T @ errors / len(y) + 0.2 * model.coef_)
    assert model.intercept_gradient_ == pytest.approx(errors.mean())


@stops_short
def test_early_stopping_keeps_the_weights_that_had_the_best_loss():
    X, y = planted(80, 12)
    model = Lasso(0.5, solver="subgradient", learning_rate=0.1, decay=False, patience=30).fit(X, y)
    assert model.n_iter_ == model.loss_history_.argmin() + 1 + 30
    assert lasso_loss(model, X, y) == pytest.approx(model.loss_history_.min(), rel=1e-12)
    assert model.loss_history_[-1] > model.loss_history_.min()


def test_a_diverging_step_names_a_safe_one(houses):
    with pytest.raises(ValueError, match="safe rate") as raised:
        Ridge(solver="gradient", learning_rate=0.01).fit(*houses)
    safe = float(str(raised.value).split("columns is ")[1].split(";")[0])
    with pytest.warns(ConvergenceWarning):
        slow = Ridge(solver="gradient", learning_rate=safe, max_iter=500).fit(*houses)
    assert (np.diff(slow.loss_history_) < 0).all()
    assert_allclose(
        Ridge(solver="gradient").fit(*houses).coef_, Ridge().fit(*houses).coef_, rtol=1e-6
    )


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (Lasso(solver="gradient"), "smooth penalty"),
        (Ridge(solver="gradient", positive=True), "bounds"),
        (Ridge(learning_rate=0.1), "need a solver"),
        (Ridge(solver="newton"), "solver must be one of"),
    ],
)
def test_a_solver_that_does_not_fit_is_refused(model, cause):
    with pytest.raises(ValueError, match=cause):
        model.fit(*planted(20, 3))


@pytest.mark.parametrize("solver", ["auto", "proximal"])
def test_the_intercept_is_not_penalised(solver):
    X, y = planted(50, 4)
    near, far = (ElasticNet(0.5, solver=solver).fit(X, y + shift) for shift in (0, 1e6))
    assert_allclose(far.coef_, near.coef_, atol=1e-7)
    assert far.intercept_ - near.intercept_ == pytest.approx(1e6, abs=1e-6)


def test_features_are_scaled_and_rows_are_not():
    X, _ = planted(50, 4)
    scaler = shrinkage.StandardScaler().fit(X)
    assert_allclose(scaler.transform(X).std(0), 1)
    assert_array_equal(scaler.transform(X[:1]), scaler.transform(X)[:1])


def test_mean_squared_error_is_not_the_square_of_a_sum():
    assert shrinkage.mse([0, 0], [3, -3]) == 9


def test_an_unordered_category_is_not_coded_as_numbers():
    rows = {"kind": list("abc") * 20, "y": [0.0, 10, 0] * 20}
    assert_allclose(shrinkage.fit(rows, "y").predict({"kind": list("abc")}), [0, 10, 0], atol=1e-3)


def test_ridge_needs_no_inverse_of_a_singular_matrix():
    X, y = planted(30, 3)
    X = np.column_stack([X, X])
    assert_allclose(Ridge(1e-18).fit(X, y).coef_, ridge_by_least_squares(X, y, 0)[0])


@pytest.mark.parametrize("shape", [(7, 1), (404, 6), (9, 13)])
def test_any_shape_predicts_one_row_without_retraining(shape):
    X, y = planted(*shape)
    model, row = Lasso(0.1).fit(X, y), X[0].tolist()
    expected = X[0] @ model.coef_ + model.intercept_
    X[:], y[:] = np.nan, np.nan
    assert model.predict_one(row) == pytest.approx(expected)


@pytest.mark.parametrize("solver", ["gradient", "subgradient", "proximal"])
@pytest.mark.parametrize("shape", [(40, 5), (10, 30)])
def test_each_rule_refuses_a_rate_just_past_the_stable_one(solver, shape):
    X, y = planted(*shape)
    ones_and_x = np.column_stack([np.ones(len(y)), X])
    limit = 2 / np.linalg.eigvalsh(ones_and_x.T @ ones_and_x / len(y))[-1]
    with pytest.raises(ValueError, match="diverged") as raised:
        Ridge(1e-6, solver=solver, learning_rate=1.2 * limit, decay=False).fit(X, y)
    assert 0.4 * limit < float(str(raised.value).split("columns is ")[1].split(";")[0]) < limit


@stops_short
def test_subgradient_steps_shrink_with_the_square_of_the_epochs_left():
    X, y = planted(30, 3)
    w, b = np.zeros(3), 0.0
    for epoch in range(20):
        error, rate = X @ w + b - y, 0.05 * (1 - epoch / 20) ** 2
        w, b = w - rate * (X.T @ error / 30 + 0.1 * np.sign(w)), b - rate * error.mean()
    model = Lasso(0.1, solver="subgradient", learning_rate=0.05, max_iter=20).fit(X, y)
    assert_allclose([model.intercept_, *model.coef_], [b, *w])


@stops_short
def test_the_gap_of_a_descent_counts_its_intercept():
    X, y = planted(30, 3)
    model = Ridge(solver="gradient", learning_rate=0.05, max_iter=3).fit(X - X.mean(0), y + 100)
    assert model.dual_gap_ > np.mean(y + 100 - model.intercept_) ** 2 / 2
