"""What the two logistic regressions share: their options, and all that a fitted one can do."""

from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import csr_matrix
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.utils import ClassifierTags, InputTags, Tags, TargetTags

from shrinkage.checks import checked_number, require_choice
from shrinkage.data.cluster import computed_together
from shrinkage.data.scaling import Scale
from shrinkage.data.storage import Array, is_sparse, off_device, to_host
from shrinkage.docstrings import documented_with
from shrinkage.estimators.fitting import warn_if_short
from shrinkage.estimators.inputs import Inputs, checked_weights, remember_columns
from shrinkage.estimators.labels import (
    checked_labels,
    class_factors,
    class_inputs,
    weighted_by_class,
)
from shrinkage.estimators.options import Options, objective_of, with_groups
from shrinkage.estimators.prediction import applied, predictions
from shrinkage.estimators.protocols import Estimator
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.result import Fits
from shrinkage.solvers.tolerances import PROMISED_GAP

SOLVERS = (
    *("auto", "lbfgs", "liblinear", "sag", "saga"),
    *("newton-cd", "newton-cd-gram", "newton-cg", "newton-cholesky"),
)
RATIO_OF_PENALTY = {"l1": 1.0, "l2": 0.0, None: 0.0}
MEANINGS = {
    "y": "A label for each row: whole numbers, text or booleans, of two classes or more.",
    "offset": "Added to each row's log odds; with more than two classes, a column for each.",
    "class_weight": 'A dict of each class\'s weight, or "balanced" to weigh all classes equally.',
    "penalty": 'scikit-learn\'s older way to set the penalty: "l1", "l2", "elasticnet" or None.',
    "tol": "The duality gap to reach, as a share of the null deviance. It can only be tightened.",
    "max_iter": "The most Newton steps for each alpha.",
    "classes_": "The sorted labels.",
    "coef_": "The slopes in your units: a row for the second of two classes, or for each of more.",
    "intercept_": "One for each row of `coef_`.",
    "dual_gap_": "How far above its minimum the objective can be, in units of the mean log loss.",
    "n_iter_": "The Newton steps that were taken.",
    "solver_": 'The `solver` that was named, or "newton-cholesky". The method is always Newton\'s.',
} | dict.fromkeys(
    ["solver", "dual", "intercept_scaling"],
    "Accepted so that scikit-learn scripts run. The intercept is never penalised.",
)


@dataclass(eq=False, repr=False, kw_only=True)
class Classifier(Estimator):
    fit_intercept: bool = True
    class_weight: Any = None
    scale: Scale | None = None
    penalty_factor: ArrayLike | None = None
    feature_groups: ArrayLike | None = None
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None
    tol: float = PROMISED_GAP
    max_iter: int | None = None
    # Accepted so that scikit-learn scripts run. They cannot change an exact answer.
    solver: str = "auto"
    dual: bool = False
    intercept_scaling: float = 1
    random_state: Any = None
    verbose: int = 0
    n_jobs: int | None = None

    _fitted_attributes: ClassVar[tuple[str, ...]] = (
        *("classes_", "coef_", "intercept_", "dual_gap_", "n_iter_", "solver_"),
        *("n_features_in_", "feature_names_in_"),
    )

    def _inputs(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> tuple[Inputs, Array]:
        """The rows with their class's weight, and the classes."""
        inputs, classes = class_inputs(X, y, sample_weight, offset)
        factors = class_factors(self.class_weight, inputs, classes)
        if factors is not None:
            inputs = inputs.mapped(partial(weighted_by_class, factors))
        return inputs, classes

    def _objective(self, inputs: Inputs, l1_ratio: Any) -> Objective:
        require_choice("solver", self.solver, SOLVERS)
        penalty = getattr(self, "penalty", "deprecated")
        require_choice("penalty", penalty, ("deprecated", "elasticnet", *RATIO_OF_PENALTY))
        l1_ratio = RATIO_OF_PENALTY.get(penalty, l1_ratio or 0.0)
        options = Options(
            fit_intercept=self.fit_intercept,
            scale=self.scale,
            penalty_factor=self.penalty_factor,
            bounds=self.bounds,
            tol=min(checked_number("tol", self.tol), PROMISED_GAP),
            max_iter=self.max_iter,
        )
        objective = objective_of(options, inputs.features, l1_ratio, summed=True)
        objective = with_groups(objective, self.feature_groups, inputs.features)
        return replace(objective, family=inputs.family)

    def _keep(self, fits: Fits, inputs: Inputs, classes: Array) -> None:
        """Keep the fit at one alpha."""
        warn_if_short(fits.shortfall, "The fit")
        self.classes_, self.dual_gap_ = classes, fits.gaps[0, 0]
        self.coef_: Any = fits.full_coefs()[:, 0]
        self.intercept_, self.n_iter_ = fits.intercepts[:, 0], np.maximum(fits.steps[0], 1)
        self.solver_ = "newton-cholesky" if self.solver == "auto" else self.solver
        remember_columns(self, inputs.names, inputs.features)

    @documented_with(**MEANINGS)
    def decision_function(self, X: Any, offset: Any = None) -> Any:
        """The log odds of the second of two classes; with more, a score for each class."""
        self._require_fitted()
        coefs, intercepts = (
            np.asarray(self.coef_.toarray() if is_sparse(self.coef_) else self.coef_),
            self.intercept_,
        )
        if len(coefs) == 1:
            coefs, intercepts = coefs[0], np.ravel(intercepts)[0]
        return predictions(self, X, coefs, intercepts, offset)

    @documented_with(**MEANINGS)
    def predict(self, X: Any, offset: Any = None) -> Any:
        """The likeliest class of each row."""
        scores = self.decision_function(X, offset)
        return applied(partial(_likeliest, self.classes_), scores)

    @documented_with(**MEANINGS)
    def predict_proba(self, X: Any, offset: Any = None) -> Any:
        """By row, the probability of each class in `classes_`."""
        return applied(_probabilities, self.decision_function(X, offset))

    @documented_with(**MEANINGS)
    def predict_log_proba(self, X: Any, offset: Any = None) -> Any:
        """The logarithms of `predict_proba`, which stay finite where that rounds to 0."""
        return applied(_log_probabilities, self.decision_function(X, offset))

    @documented_with(**MEANINGS)
    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of rows whose class is predicted rightly."""
        y, predicted, weight = computed_together(y, self.predict(X, offset), sample_weight)
        y, predicted = checked_labels(y), off_device(predicted)
        if len(y) != len(predicted):
            raise ValueError(f"X has {len(predicted)} rows but y has {len(y)}.")
        return float(np.average(y == predicted, weights=checked_weights(weight, len(y))))

    def sparsify(self) -> Self:
        """Make `coef_` a SciPy matrix, and return the model."""
        self._require_fitted()
        self.coef_ = csr_matrix(self.coef_)
        return self

    def densify(self) -> Self:
        """Make `coef_` a NumPy array again, and return the model."""
        self._require_fitted()
        self.coef_ = to_host(self.coef_)
        return self

    def to_sklearn(self) -> Any:
        """The fitted scikit-learn `LogisticRegression` that predicts the same.

        It serves tools, such as skl2onnx, that accept no other class.
        """
        self._require_fitted()
        twin = LogisticRegression(fit_intercept=self.fit_intercept)
        for name in set(Classifier._fitted_attributes) & set(vars(self)):
            setattr(twin, name, copy(getattr(self, name)))
        return twin

    def __sklearn_tags__(self) -> Any:
        return Tags(
            "classifier",
            TargetTags(required=True),
            classifier_tags=ClassifierTags(),
            input_tags=InputTags(sparse=True),
        )


def given(option: Any) -> Any:
    """None for the words with which scikit-learn marks an option that was left alone."""
    return None if isinstance(option, str) and option in ("warn", "deprecated") else option


def class_scores(scores: Array) -> Array:
    """A column for each class, also where there are only the log odds of the second."""
    return np.column_stack([np.zeros(len(scores)), scores]) if scores.ndim == 1 else scores


def _likeliest(classes: Array, scores: Array) -> Array:
    return classes[(scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(1)]


def _log_probabilities(scores: Array) -> Array:
    behind = np.array(class_scores(scores).T, order="C")  # NumPy is slow along a short last axis
    behind -= behind.max(0)
    return (behind - np.log(np.exp(behind).sum(0))).T


def _probabilities(scores: Array) -> Array:
    return np.exp(_log_probabilities(scores))
