"""`RidgeCV`'s `scoring`, as a loss of the predictions."""

from functools import partial
from inspect import signature
from typing import Any

from shrinkage.data.storage import Array
from shrinkage.estimators.protocols import Estimator
from shrinkage.selection.cross_validation import Loss
from shrinkage.selection.metrics import mae, mse, r2, rmse

OWN: dict[str, Loss] = {
    "neg_mean_squared_error": mse,
    "neg_root_mean_squared_error": rmse,
    "neg_mean_absolute_error": mae,
    "r2": lambda y, fitted, weight: -r2(y, fitted, weight),
}


class _Identity(Estimator):
    """Lets a scikit-learn scorer, which wants a model and X, judge predictions already made."""

    def predict(self, fitted: Array) -> Array:
        return fitted

    def score(self, fitted: Array, y: Array, sample_weight: Array | None = None) -> float:
        return r2(y, fitted, sample_weight)


def loss_of(scoring: Any) -> Loss | None:
    if scoring is None:
        return None
    if callable(scoring):
        return partial(_negated, scoring)
    if scoring in OWN:
        return OWN[scoring]
    try:
        from sklearn.metrics import get_scorer
    except ImportError:
        raise ValueError(f"Without scikit-learn, scoring must be one of {sorted(OWN)}.") from None
    return partial(_negated, get_scorer(scoring))


def _negated(scorer: Any, y: Array, fitted: Array, weight: Array | None) -> float:
    plain = weight is None or (weight == 1).all() or len(signature(scorer).parameters) < 4
    weighted = {} if plain else {"sample_weight": weight}
    return -float(scorer(_Identity(), fitted, y, **weighted))
