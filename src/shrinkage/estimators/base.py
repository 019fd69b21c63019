"""What every fitted linear model can do."""

from copy import copy
from dataclasses import dataclass
from math import isfinite
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.data.conversion import numbers
from shrinkage.data.storage import Array
from shrinkage.estimators.fitting import fit
from shrinkage.estimators.inputs import Inputs, column_names, remember_columns, require_same_columns
from shrinkage.estimators.options import Options
from shrinkage.estimators.prediction import matrix_to_predict, predictions
from shrinkage.estimators.protocols import Estimator
from shrinkage.selection.metrics import r2
from shrinkage.solvers.solve import Solver


@dataclass(eq=False, repr=False, kw_only=True)
class LinearModel(Options, Estimator):
    # Accepted so that scikit-learn scripts run. They cannot change an exact answer.
    copy_X: bool = True
    random_state: Any = None

    _summed: ClassVar[bool] = False

    def _fit_at(self, solver: Solver, alphas: Array, inputs: Inputs) -> None:
        """Fit at one alpha, or at one for each target, and keep the result."""
        alphas = alphas[:, None] if len(alphas) > 1 else alphas
        fits, traces = fit(solver, alphas, self._descent(solver.objective))
        coefs, single = fits.full_coefs()[:, 0], solver.problem.targets == 1
        self.coef_: Array = coefs[0] if single else coefs
        each_intercept = inputs.y_shape and self.fit_intercept
        self.intercept_: Any = fits.intercepts[:, 0] if each_intercept else fits.intercepts[0, 0]
        self.dual_gap_: Any = fits.gaps[0, 0] if single else fits.gaps[:, 0]
        self.n_iter_: Any = max(fits.steps.item(), 1) if single else np.maximum(fits.steps[:, 0], 1)
        for name in ("loss_history_", "gradient_", "intercept_gradient_"):
            vars(self).pop(name, None)
        if traces:
            gradients = np.array([trace.gradient for trace in traces])[0 if single else slice(None)]
            self.loss_history_ = traces[0].losses if single else [trace.losses for trace in traces]
            self.gradient_, self.intercept_gradient_ = gradients[..., :-1], gradients.T[-1]
        remember_columns(self, inputs.names, inputs.features)

    def predict(self, X: Any) -> Any:
        """One prediction per row. Device arrays stay on their device, and Dask stays lazy."""
        self._require_fitted()
        coef = np.asarray(self.coef_)
        if (
            type(X) is np.ndarray
            and X.shape == (1, *coef.shape)
            and X.ndim == 2
            and X.dtype.kind == "f"
        ):
            fitted = np.vdot(X, coef) + self.intercept_  # one row is worth a short cut
            if isfinite(fitted.item()):
                return np.array(fitted, ndmin=1)
        names, X = column_names(X), matrix_to_predict(X)
        require_same_columns(self, names, X.shape[1], coef)
        return predictions(X, coef.astype(float, copy=False), self.intercept_)

    def predict_one(self, values: ArrayLike) -> Any:
        """The prediction for one row, given as its numbers."""
        return self.predict(numbers(values, "The row")[None])[0]

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², the share of the variance of y that the predictions explain."""
        return r2(y, self.predict(X), sample_weight)

    def to_sklearn(self) -> Any:
        """The fitted scikit-learn `Ridge`, `Lasso` or `ElasticNet` that predicts the same.

        It serves tools, such as skl2onnx, that accept no other class. It has this model's alpha,
        but not the options that scikit-learn lacks, so refitting it may give another model.
        """
        from sklearn import linear_model

        self._require_fitted()
        fitted = vars(self)
        alpha = fitted["alpha_"] if "alpha_" in fitted else fitted.get("alpha", 1.0)
        options = {"alpha": alpha, "fit_intercept": self.fit_intercept, "positive": self.positive}
        if self._summed:
            twin = linear_model.Ridge(**options)
        elif "l1_ratio" in fitted:
            ratio = fitted.get("l1_ratio_", fitted["l1_ratio"])
            twin = linear_model.ElasticNet(l1_ratio=ratio, **options)
        else:
            twin = linear_model.Lasso(**options)
        twin.coef_ = np.array(self.coef_, float)
        twin.n_features_in_ = twin.coef_.shape[-1]
        for name in {"intercept_", "feature_names_in_", "n_iter_", "dual_gap_"} & set(fitted):
            setattr(twin, name, copy(fitted[name]))
        return twin

    @property
    def sparse_coef_(self) -> Any:
        from scipy.sparse import csr_matrix

        return csr_matrix(self.coef_)
