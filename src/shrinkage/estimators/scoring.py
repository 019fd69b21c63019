"""`RidgeCV`'s `scoring`, as a measure of error in the predictions."""

from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.estimators.protocols import Estimator
from shrinkage.selection.cross_validation import Measure
from shrinkage.selection.metrics import mae, mse, r2, rmse

OWN: dict[str, Measure] = {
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


def measure_of(scoring: Any, per_target: bool) -> Measure | None:
    """The measure to minimise. A scorer sees all targets at once, unless each has its own alpha."""
    if scoring is None:
        return None
    return partial(_by_target if per_target else _jointly, _negated_score(scoring))


def _negated_score(scoring: Any) -> Measure:
    if callable(scoring):
        return partial(_negated, scoring)
    if scoring in OWN:
        return OWN[scoring]
    try:
        from sklearn.metrics import get_scorer
    except ImportError:
        raise ValueError(f"Without scikit-learn, scoring must be one of {sorted(OWN)}.") from None
    return partial(_negated, get_scorer(scoring))


def _jointly(measure: Measure, y: Array, fitted: Array, weight: Array | None) -> float | Array:
    one_target = y.shape[1] == 1
    return measure(y[:, 0], fitted[:, 0], weight) if one_target else measure(y, fitted, weight)


def _by_target(measure: Measure, y: Array, fitted: Array, weight: Array | None) -> Array:
    return np.array([measure(*pair, weight) for pair in zip(y.T, fitted.T, strict=True)])


def _negated(scorer: Any, y: Array, fitted: Array, weight: Array | None) -> float:
    parameters = signature(scorer).parameters
    takes_weights = "sample_weight" in parameters or len(parameters) > 3
    plain = weight is None or (weight == 1).all() or not takes_weights
    weighted = {} if plain else {"sample_weight": weight}
    return -float(scorer(_Identity(), fitted, y, **weighted))
