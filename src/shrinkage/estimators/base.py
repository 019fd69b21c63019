"""What every fitted linear model can do."""

from copy import copy
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike
lazy from scipy.sparse import csr_matrix
lazy from sklearn import linear_model

from shrinkage.data.conversion import numbers
from shrinkage.data.storage import Array
from shrinkage.docstrings import documented
from shrinkage.estimators.arguments import checked_inputs
from shrinkage.estimators.fitting import run_solver
from shrinkage.estimators.inputs import Inputs, remember_columns
from shrinkage.estimators.options import Options, descent_of, family_of
from shrinkage.estimators.prediction import means, predictions
from shrinkage.estimators.protocols import Estimator
from shrinkage.families import GAUSSIAN
from shrinkage.selection.metrics import explained_deviance, r2
from shrinkage.solvers.solve import Solver
from shrinkage.text import SHOWN_ROWS, html_summary

AFTER_DESCENT = ("loss_history_", "gradient_", "intercept_gradient_")
SHOWN_TARGETS = 5


@dataclass(eq=False, repr=False, kw_only=True)
class LinearModel(Options, Estimator):
    # Accepted so that scikit-learn scripts run. They cannot change an exact answer.
    copy_X: bool = True
    random_state: Any = None

    _summed: ClassVar[bool] = False
    _multi_task: ClassVar[bool] = False

    _fitted_attributes: ClassVar[tuple[str, ...]] = (
        *("coef_", "intercept_", "dual_gap_", "n_iter_", "n_features_in_", "feature_names_in_"),
        *AFTER_DESCENT,
    )

    def _inputs(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Inputs:
        return checked_inputs(X, y, sample_weight, offset, family_of(self))

    def _fit_at(
        self, solver: Solver, alphas: Array, inputs: Inputs, start: Array | None = None
    ) -> None:
        """Fit at one alpha, or at one for each target, and keep the result."""
        alphas = alphas[:, None] if len(alphas) > 1 else alphas
        fits, histories = run_solver(solver, alphas, descent_of(self, solver.objective), start)
        coefs, single = fits.full_coefs()[:, 0], solver.problem.targets == 1
        self.coef_: Array = coefs[0] if single else coefs
        each_intercept = inputs.y_shape and self.fit_intercept
        self.intercept_: Any = fits.intercepts[:, 0] if each_intercept else fits.intercepts[0, 0]
        self.dual_gap_: Any = fits.gaps[0, 0] if single else fits.gaps[:, 0]
        self.n_iter_: Any = max(fits.steps.item(), 1) if single else np.maximum(fits.steps[:, 0], 1)
        for name in AFTER_DESCENT:
            vars(self).pop(name, None)
        if histories:
            losses, gradients = (
                [h.losses for h in histories],
                np.array([h.gradient for h in histories]),
            )
            gradients = gradients[0] if single else gradients
            self.loss_history_ = losses[0] if single else losses
            self.intercept_gradient_, self.gradient_ = gradients.T[0], gradients[..., 1:]
        remember_columns(self, inputs.names, inputs.features)

    @documented
    def predict(self, X: Any, offset: Any = None) -> Any:
        """The mean of y for each row. Device arrays stay on their device, and Dask stays lazy."""
        return means(family_of(self), self._linear_predictor(X, offset))

    def _linear_predictor(self, X: Any, offset: Any) -> Any:
        self._require_fitted()
        return predictions(self, X, np.asarray(self.coef_), self.intercept_, offset)

    @documented
    def predict_one(self, values: ArrayLike) -> Any:
        """The prediction for one row."""
        return self.predict(numbers(values, "The row")[None])[0]

    @documented
    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, offset: Any = None
    ) -> float:
        """R², the share of the variance of y that is explained; or that share of the deviance."""
        eta, family = self._linear_predictor(X, offset), family_of(self)
        if family == GAUSSIAN:
            return r2(y, eta, sample_weight)
        return explained_deviance(family, y, eta, sample_weight)

    def __sklearn_tags__(self) -> Any:
        tags, squared = super().__sklearn_tags__(), self.family == "gaussian"
        tags.target_tags.multi_output, tags.target_tags.positive_only = squared, not squared
        return tags

    def _repr_html_(self) -> str:
        """For a notebook: the options and, once fitted, the largest coefficients."""
        if not self.__sklearn_is_fitted__():
            return html_summary(repr(self), "Not fitted yet.")
        coefs, names = np.atleast_2d(self.coef_), getattr(self, "feature_names_in_", None)
        sizes = np.abs(coefs).max(0)
        facts = f"{np.count_nonzero(sizes):,} of {len(sizes):,} features are used"
        if np.ndim(alpha := getattr(self, "alpha_", [])) == 0:
            facts += f", at alpha {alpha:.4g}"
        largest = np.argsort(-sizes, kind="stable")[: min(SHOWN_ROWS, np.count_nonzero(sizes))]
        rows = [
            [f"x{j}" if names is None else names[j], *coefs[:SHOWN_TARGETS, j]] for j in largest
        ]
        rows.append(["(intercept)", *np.broadcast_to(self.intercept_, len(coefs))[:SHOWN_TARGETS]])
        return html_summary(repr(self), f"{facts}.", ["Feature", "Coefficient"], rows)

    def to_sklearn(self) -> Any:
        """The fitted scikit-learn estimator, such as `Ridge` or `Lasso`, that predicts the same.

        Under a log link it is a `TweedieRegressor`. It serves tools, such as skl2onnx, that accept
        no other class. It lacks some of this model's options, so a refit may give another model.
        """
        self._require_fitted()
        fitted = vars(self)
        alpha = fitted["alpha_"] if "alpha_" in fitted else fitted.get("alpha", 1.0)
        options = {"alpha": alpha, "fit_intercept": self.fit_intercept, "positive": self.positive}
        if self.family == "binomial":
            raise ValueError("scikit-learn has no binomial regressor; use LogisticRegression.")
        if self.family != "gaussian":
            power = {"poisson": 1, "gamma": 2}.get(self.family, self.tweedie_power)
            twin = linear_model.TweedieRegressor(power=power, link="log")
            twin.fit([[0.0], [1.0]], [1.0, 2.0])  # it keeps its link in private state
        elif self._summed:
            twin = linear_model.Ridge(**options)
        else:
            name = "ElasticNet" if "l1_ratio" in fitted else "Lasso"
            twin = getattr(linear_model, "MultiTask" * self._multi_task + name)()
            options["l1_ratio"] = fitted.get("l1_ratio_", fitted.get("l1_ratio"))
            twin.set_params(**{key: options[key] for key in options.keys() & twin.get_params()})
        twin.coef_ = np.array(self.coef_, float)
        twin.n_features_in_ = twin.coef_.shape[-1]
        for name in {"intercept_", "feature_names_in_", "n_iter_", "dual_gap_"} & set(fitted):
            setattr(twin, name, copy(fitted[name]))
        return twin

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a SciPy matrix."""
        return csr_matrix(self.coef_)
