"""Answers printed in books and standards, and figures to beat on public data."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.datasets import load_diabetes

from shrinkage import ElasticNet, Lasso, LassoCV, Ridge, RidgeCV, path, rmse

NIST = Path(__file__).parent.parent / "data" / "nist"


@pytest.mark.parametrize("name", ["Norris", "Pontius", "Longley", "Wampler1", "Wampler4"])
@pytest.mark.parametrize("model", [Ridge, Lasso])
def test_nist_certified_values(model, name):
    certified = np.array(json.loads((NIST / "certified.json").read_text())[name]["coefficients"])
    table = pd.read_csv(NIST / f"{name}.csv")
    y, X = table.pop("y").to_numpy(float), table.to_numpy(float)
    X = X if name == "Longley" else X ** np.arange(1, len(certified))
    slopes = np.linalg.lstsq((X - X.mean(0)) / X.std(0), y - y.mean())[0] / X.std(0)
    found = model(0).fit(X, y)

    def error(intercept, slopes):
        return max(np.abs(np.append(intercept, slopes) / certified - 1).max(), 1e-15)

    assert error(found.intercept_, found.coef_) <= 10 * error(y.mean() - X.mean(0) @ slopes, slopes)


def test_diabetes_entry_order_of_efron_and_others():
    X, y = load_diabetes(return_X_y=True)
    active = path(X, y, alphas=4000, eps=1e-4).coefs != 0
    assert (np.nonzero(active[1:] != active[:-1])[1] + 1).tolist() == [
        3,
        9,
        4,
        7,
        2,
        10,
        5,
        8,
        6,
        1,
        7,
        7,
    ]
    printed = [-10.0, -239.8, 519.8, 324.4, -792.2, 476.7, 101.0, 177.1, 751.3, 67.6]
    assert_allclose(Lasso(0).fit(X, y).coef_, printed, atol=0.051)


def test_prostate_table_of_hastie_and_others(data_dir):
    table = pd.read_csv(data_dir / "prostate.csv")
    train, y = table.pop("train"), table.pop("lpsa")
    X = (table - table.mean()) / table.std()
    for model, printed, error, tolerance in (
        (Ridge(0), [2.465, 0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267], 0.521, 5e-4),
        (
            Lasso(0.2092, scale="standard"),
            [2.468, 0.533, 0.169, 0, 0.002, 0.094, 0, 0, 0],
            0.479,
            6e-4,
        ),
        # The book prints the mean of y as ridge's intercept; 2.464 is the fitted one.
        (Ridge(24), [2.464, 0.420, 0.238, -0.046, 0.162, 0.227, 0, 0.040, 0.133], 0.492, 3e-3),
    ):
        model.fit(X[train], y[train])
        assert_allclose([model.intercept_, *model.coef_], printed, atol=tolerance)
        assert rmse(y[~train], model.predict(X[~train])) ** 2 == pytest.approx(error, abs=tolerance)


def test_hitters_optimum_and_glmnet_lambda(data_dir):
    X = pd.get_dummies(pd.read_csv(data_dir / "hitters.csv").dropna(), drop_first=True)
    y = X.pop("Salary")
    lasso = Lasso(16.78016, scale="standard").fit(X, y)
    expected = {"Hits": 1.87082, "Walks": 2.22096, "CRuns": 0.20426, "CRBI": 0.41568}
    expected |= {"League_N": 1.76582, "Division_W": -103.54986, "PutOuts": 0.22050}
    found = {name: coef for name, coef in zip(X, lasso.coef_, strict=True) if coef}
    assert found == pytest.approx(expected, abs=1e-5)
    assert lasso.intercept_ == pytest.approx(19.5782, abs=1e-4)
    ridge = Ridge(len(y) * 11497.57 / y.std(ddof=0), scale="standard").fit(X, y)
    assert_allclose(
        [ridge.intercept_, np.linalg.norm(ridge.coef_)], [407.35605, 6.360612], rtol=3e-5
    )


def test_the_documented_conversion_from_glmnet():
    """glmnet 5.0 printed these for glmnet(x, y, alpha = 0.3, lambda = 4), with thresh 1e-20."""
    X, y = load_diabetes(return_X_y=True, scaled=False)
    mix, strength = 0.3, 4
    l1, l2 = strength * mix, strength * (1 - mix) / y.std()
    found = ElasticNet(l1 + l2, l1_ratio=l1 / (l1 + l2), scale="standard").fit(X, y)
    printed = [
        0,
        -17.09475936,
        5.45514758,
        0.98849016,
        -0.10010973,
        -0.00396184,
        -0.82823313,
        0,
        44.00349330,
        0.24401346,
    ]
    assert_allclose(found.coef_, printed, atol=1e-6)


@pytest.mark.parametrize(("model", "figure"), [(RidgeCV, 2.129), (LassoCV, 2.128)])
def test_abalone_error(model, figure, abalone):
    X = pd.get_dummies(pd.read_csv(abalone))
    y = X.pop("Rings")
    assert (
        rmse(y[3132:], model(scale="standard").fit(X[:3132], y[:3132]).predict(X[3132:]))
        < 1.01 * figure
    )


@pytest.mark.parametrize(
    ("model", "scale", "figure"),
    [(RidgeCV, "standard", 8.905), (LassoCV, "standard", 8.888), (LassoCV, None, 8.94)],
)
def test_real_estate_error_in_ten_folds(model, scale, figure, data_dir):
    """Unscaled, the best alpha lies far below the usual grid, which must then be extended."""
    values = pd.read_csv(data_dir / "real_estate.csv").to_numpy()
    X, y, fold = values[:, 1:-1], values[:, -1], np.arange(414) % 10
    fitted = np.empty(414)
    for k in range(10):
        fitted[fold == k] = model(scale=scale).fit(X[fold != k], y[fold != k]).predict(X[fold == k])
    assert rmse(y, fitted) < 1.01 * figure


def test_the_documented_conversion_from_glmnet_without_an_intercept():
    """glmnet 5.0 printed these for the same call with intercept = FALSE and thresh 1e-24."""
    manual = (Path(__file__).parents[2] / "docs" / "switching.md").read_text("utf-8")
    exec(re.search(r"```python\n(.*?)```", manual, re.S)[1], names := {})
    X, y = load_diabetes(return_X_y=True, scaled=False)
    printed = (
        "0 -27.78916345 4.52600493 0.86204377 0.03907699 -0.15996057 -1.96280759 0 21.95227698 0"
    )
    found = names["like_glmnet"](y, 4, 0.3, intercept=False).fit(X, y)
    assert_allclose(found.coef_, np.array(printed.split(), float), atol=1e-6)
