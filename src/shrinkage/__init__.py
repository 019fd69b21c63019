"""Exact ridge, lasso and elastic-net regression, from arrays or from raw tables."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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

if TYPE_CHECKING:
    from shrinkage import plots
    from shrinkage.model import Model, load
    from shrinkage.table_fit import fit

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

# These need more than NumPy, so they load on first use.
_LAZY = {"fit": "table_fit", "load": "model", "Model": "model", "plots": "plots"}


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:  # or a type checker would accept any misspelt name

    def __getattr__(name: str) -> Any:
        if name not in _LAZY:
            raise AttributeError(f"module 'shrinkage' has no attribute {name!r}")
        module = import_module(f"shrinkage.{_LAZY[name]}")
        return module if name == "plots" else getattr(module, name)
