"""Exact ridge, lasso and elastic-net regression, from arrays or from raw tables."""

from shrinkage.errors import ConvergenceWarning
from shrinkage.estimators.lasso_cv import AdaptiveLassoCV, ElasticNetCV, LassoCV, RelaxedLassoCV
from shrinkage.estimators.logistic import LogisticRegression
from shrinkage.estimators.logistic_cv import LogisticRegressionCV
from shrinkage.estimators.multi_task import (
    MultiTaskElasticNet,
    MultiTaskElasticNetCV,
    MultiTaskLasso,
    MultiTaskLassoCV,
)
from shrinkage.estimators.paths import Path, path
from shrinkage.estimators.plain import ElasticNet, Lasso, RelaxedLasso, Ridge
from shrinkage.estimators.ridge_cv import RidgeCV
from shrinkage.estimators.scalers import MinMaxScaler, RobustScaler, StandardScaler
from shrinkage.estimators.search import grid_search, random_search
from shrinkage.estimators.stability import stability_selection
from shrinkage.selection.hold_out import train_test_split
from shrinkage.selection.metrics import mae, mse, r2, rmse

# These need more than NumPy.
lazy import shrinkage.plots as plots
lazy from shrinkage.model import Model, load
lazy from shrinkage.table_fit import fit

__version__ = "0.2.0"
__all__ = [
    "AdaptiveLassoCV",
    "ConvergenceWarning",
    "ElasticNet",
    "ElasticNetCV",
    "Lasso",
    "LassoCV",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MinMaxScaler",
    "Model",
    "MultiTaskElasticNet",
    "MultiTaskElasticNetCV",
    "MultiTaskLasso",
    "MultiTaskLassoCV",
    "Path",
    "RelaxedLasso",
    "RelaxedLassoCV",
    "Ridge",
    "RidgeCV",
    "RobustScaler",
    "StandardScaler",
    "fit",
    "grid_search",
    "load",
    "mae",
    "mse",
    "path",
    "plots",
    "r2",
    "random_search",
    "rmse",
    "stability_selection",
    "train_test_split",
]
