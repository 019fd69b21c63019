"""`LogisticRegressionCV`'s `scoring`, as a measure of error in some fits."""

from dataclasses import dataclass
from functools import partial
from inspect import signature
from typing import Any

import numpy as np

from shrinkage.data.cluster import computed_together
from shrinkage.data.passes import Passes, Question
from shrinkage.data.rows import Batch, stacked
from shrinkage.data.storage import Array, off_device
from shrinkage.estimators.classifier import Classifier
from shrinkage.estimators.inputs import checked_weights
from shrinkage.estimators.labels import checked_labels
from shrinkage.estimators.logistic import LogisticRegression
from shrinkage.families import Family
from shrinkage.selection.deviance_validation import FitMeasure, RowError, mean_error, row_deviances
from shrinkage.solvers.result import Fits


def _minus_hits(family: Family, y: Array, eta: Array) -> Array:
    return -1.0 * ((eta.argmax(1) if family.outputs > 1 else eta[:, 0] > 0) == y)


def _log_losses(family: Family, y: Array, eta: Array) -> Array:
    return row_deviances(family, y, eta) / 2


OWN: dict[str, RowError] = {"accuracy": _minus_hits, "neg_log_loss": _log_losses}
NO_OFFSET = f"With an offset, scoring must be one of {[*OWN]}."


def class_measure(scoring: Any, classes: Array) -> FitMeasure:
    """Minus the score."""
    scoring = "accuracy" if scoring is None else scoring
    if isinstance(scoring, str) and scoring in OWN:
        return partial(mean_error, of_rows=OWN[scoring])
    if callable(scoring):
        return _Scorer(scoring, classes)
    return _Scorer(_scorer_named(scoring), np.arange(len(classes)))  # so that 1 is the positive


def scored(scoring: Any, model: Classifier, X: Any, y: Any, weight: Any, offset: Any) -> float:
    """A fitted model's score."""
    if scoring == "neg_log_loss":
        found = computed_together(y, model.predict_log_proba(X, offset), weight)
        y, logs, weight = map(off_device, found)
        is_own = checked_labels(y)[:, None] == model.classes_
        if not is_own.any(1).all():
            raise ValueError("y has a label that is not among the model's classes.")
        return float(np.average(logs[is_own], weights=checked_weights(weight, len(logs))))
    if offset is not None:
        raise ValueError(NO_OFFSET)
    scorer = scoring if callable(scoring) else _scorer_named(scoring)
    return float(scorer(model, X, y, **({} if weight is None else {"sample_weight": weight})))


def _scorer_named(name: str) -> Any:
    try:
        from sklearn.metrics import get_scorer
    except ImportError:
        raise ValueError(f"Without scikit-learn, scoring must be one of {[*OWN]}.") from None
    return get_scorer(name)


@dataclass(frozen=True)
class _Scorer:
    """A scikit-learn scorer wants a model and the test rows, all at once."""

    scorer: Any
    classes: Array

    def __call__(self, family: Family, fits: Fits) -> Passes[Array]:
        test: Batch = yield Question(Batch.counted, stacked)
        if test.offset is not None:
            raise ValueError(NO_OFFSET)
        labels, weights = self.classes[test.y[:, 0].astype(int)], test.weights
        is_plain = (
            np.ptp(weights) <= 1e-12 * weights[0] or len(signature(self.scorer).parameters) <= 3
        )
        weighted = {} if is_plain else {"sample_weight": weights}
        model, scores = LogisticRegression(), []
        model.classes_ = self.classes
        for coefs, intercepts in zip(
            fits.full_coefs().swapaxes(0, 1), fits.intercepts.T, strict=True
        ):
            model.coef_, model.intercept_ = coefs, intercepts
            scores.append(self.scorer(model, test.X, labels, **weighted))
        return -np.array(scores, float)
