"""Ridge regression by gradient descent, on abalone.

    python examples/ridge_by_gradient_descent.py [FOLDER FOR THE PLOTS]

It needs scikit-learn, for the comparison at the end.
"""

import logging
import sys
from pathlib import Path

import numpy as np
import polars as pl
import sklearn.linear_model
from matplotlib.figure import Figure

from shrinkage import Ridge, plots, rmse, train_test_split

table = pl.read_csv(Path(__file__).with_name("abalone.csv"))
# Sex has no order, so it gets a column for each level rather than the codes 0, 1 and 2.
features = table.drop("Rings").to_dummies("Sex")
X_train, X_test, y_train, y_test = train_test_split(
    features.to_numpy(), table["Rings"].to_numpy(), test_size=0.25, shuffle=False
)

print("A fixed step for a fixed number of epochs. It stops short of the optimum, and says so.")
logging.basicConfig(level=logging.INFO, format="  %(message)s", stream=sys.stdout)
fixed = Ridge(alpha=1.0, solver="gradient", learning_rate=0.01, max_iter=1000).fit(X_train, y_train)
logging.disable(logging.INFO)
print(f"  largest entry of the last gradient: {np.abs(fixed.gradient_).max():.3f}")
print(f"  test RMSE: {rmse(y_test, fixed.predict(X_test)):.3f}")

print("\nWith the step taken from the data, descent converges.")
model = Ridge(alpha=1.0, solver="gradient").fit(X_train, y_train)
print(f"  {model.n_iter_} epochs, test RMSE: {rmse(y_test, model.predict(X_test)):.3f}")

figure = Figure((11, 4), layout="constrained")
left, right = figure.subplots(1, 2)
plots.plot_loss(model, left)
plots.plot_rows(y_test[:100], model.predict(X_test[:100]), right)
figure.savefig(Path(*sys.argv[1:2], "ridge_by_gradient_descent.png"))

theirs = sklearn.linear_model.Ridge(alpha=1.0).fit(X_train, y_train)
print(f"\n{'':16}{'shrinkage':>12}{'scikit-learn':>14}")
for name, ours, other in zip(
    [*features.columns, "intercept"],
    [*model.coef_, model.intercept_],
    [*theirs.coef_, theirs.intercept_],
    strict=True,
):
    print(f"{name:16}{ours:12.5f}{other:14.5f}")
