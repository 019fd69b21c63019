"""Lasso by subgradient descent and ridge in closed form, on house prices in Taipei.

    python examples/lasso_on_house_prices.py FILE [FOLDER FOR THE PLOTS]

FILE is the Real Estate Valuation data of Yeh and Hsu (2018), as the publisher's workbook or as
CSV. Download it from the UCI Machine Learning Repository: https://doi.org/10.24432/C5J30W
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from matplotlib.figure import Figure

import shrinkage
from shrinkage import ElasticNet, Lasso, LassoCV, Ridge, StandardScaler, plots, rmse

if len(sys.argv) < 2:
    sys.exit(__doc__)
file = Path(sys.argv[1])
table = (
    pl.read_csv(file, infer_schema_length=None) if file.suffix == ".csv" else pl.read_excel(file)
).drop("No")
names, values = table.columns[:-1], table.unique(maintain_order=True).drop_nulls().to_numpy()
X, X_test, y, y_test = shrinkage.train_test_split(
    values[:, :-1], values[:, -1], test_size=10, shuffle=False
)

# Subgradient steps only approach the optimum, so ask for less than the default tolerance.
alpha = 1000 / len(y)
descent = Lasso(alpha, scale="standard", solver="subgradient", learning_rate=0.00045 * len(y))
descent.set_params(max_iter=2000, patience=1500, tol=1e-3).fit(X, y)
exact = Lasso(alpha, scale="standard").fit(X, y)
deviations = StandardScaler().fit(X).scale_
print(f"{'Slope per standard deviation':40}{'subgradient':>12}{'exact':>12}")
for name, near, best in zip(
    names, descent.coef_ * deviations, exact.coef_ * deviations, strict=True
):
    print(f"{name:40}{near:12.6f}{best:12.6f}")

search = shrinkage.grid_search(
    ElasticNet(),
    X,
    y,
    alpha=np.logspace(-3, 1, 25),
    l1_ratio=[0.1, 0.5, 1],
    scale=["standard", "minmax", "robust"],
)
validated = LassoCV(scale="standard").fit(X, y)
house = [2013.25, 12.0, 400.0, 5, 24.975, 121.54]
print(f"\n{'':24}{'test RMSE':>10}{'one house':>11}")
for name, model in {
    "lasso by subgradient": descent,
    "ridge in closed form": Ridge(alpha=1, scale="minmax").fit(X, y),
    "cross-validated lasso": validated,
    "best of a grid search": search.best,
}.items():
    print(f"{name:24}{rmse(y_test, model.predict(X_test)):10.3f}{model.predict_one(house):11.2f}")
print(f"The search chose {search.best}.")

figure = Figure((13, 4), layout="constrained")
left, right = figure.subplots(1, 2)
shrinkage.path(StandardScaler().fit_transform(X), y).plot(left, names)
plots.plot_cv(validated, right)
figure.savefig(Path(*sys.argv[2:3], "lasso_on_house_prices.png"))
