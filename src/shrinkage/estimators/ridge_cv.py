"""Ridge with alpha chosen from the data."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.data.rows import gathered
from shrinkage.data.storage import ALL, Array, is_sparse
from shrinkage.estimators.arguments import checked_inputs
from shrinkage.estimators.fitting import warn
from shrinkage.estimators.inputs import Inputs
from shrinkage.estimators.options import checked_alphas, checked_grid
from shrinkage.estimators.scoring import loss_of
from shrinkage.estimators.tuned import TunedModel
from shrinkage.selection.curve import Curve
from shrinkage.selection.leave_one_out import left_out_predictions
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.ridge import is_decomposable
from shrinkage.solvers.solve import Solver


@dataclass(eq=False, repr=False)
class RidgeCV(TunedModel):
    """`Ridge` with alpha chosen by exact leave-one-out, unless `cv` says otherwise."""

    alphas: ArrayLike | None = None
    _: KW_ONLY
    scoring: Any = None
    alpha_per_target: bool = False
    store_cv_results: bool = False
    gcv_mode: str | None = None  # accepted so that scikit-learn scripts run

    _summed: ClassVar[bool] = True

    def _objectives(self, features: int) -> list[Objective]:
        return [self._objective(features, 0.0, summed=True)]

    def _grid(self) -> Array | int:
        """As in scikit-learn, a lone number is an alpha here, and not a count of them."""
        alphas = None if self.alphas is None else checked_alphas("alphas", self.alphas)
        return checked_grid(alphas, self.eps)

    @property
    def _measures_squared_error(self) -> bool:
        return super()._measures_squared_error and self.scoring is None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose alpha, then fit all rows. With groups or bounds, five folds are the default."""
        inputs, cv = checked_inputs(X, y, sample_weight), self.cv
        (objective,) = self._objectives(inputs.features)
        bounded, any_free = objective.bounds is not None, np.any(objective.penalty_factor == 0)
        decomposable = is_decomposable(is_sparse(X), inputs.count, inputs.features, bool(any_free))
        if cv is None and groups is None and decomposable:
            cv = "loo"
        if bounded and isinstance(cv, str) and cv == "loo":
            cv = 5
        if self.store_cv_results and not (isinstance(cv, str) and cv == "loo"):
            raise ValueError("store_cv_results needs leave-one-out, without bounds or groups.")
        each = self.alpha_per_target and inputs.y_shape not in ((), (1,))
        views = [(slice(t, t + 1), ALL) for t in range(inputs.y_shape[0])] if each else [(ALL, ALL)]
        loss = loss_of(self.scoring, each)
        (solver,), (curves,) = self._scan(inputs, y, groups, cv, loss, views)
        undefined = loss is not None and any(map(_tells_nothing, curves))
        if undefined:
            warn(
                f"scoring={self.scoring!r} cannot rank the alphas; R², for one, is undefined on "
                "a fold of one row. Alpha was chosen by mean squared error instead."
            )
            (solver,), (curves,) = self._scan(inputs, y, groups, cv, None, views)
        places = [curve.chosen(self.rule) for curve in curves]
        alphas, errors = np.array(
            [(c.alphas[i], c.mean[i]) for c, i in zip(curves, places, strict=True)]
        ).T
        scores = np.full_like(errors, np.nan) if undefined else -errors
        self._keep_curves(curves[:1], 0, solver.objective)
        if each and self._measures_squared_error:
            self.mse_path_ = np.squeeze([curve.errors for curve in curves])
        self.alpha_, self.best_score_ = (alphas, scores) if each else (alphas[0], scores[0])
        if self.store_cv_results:
            self.cv_results_ = self._cv_results(solver, inputs)
        self._fit_at(solver, alphas, inputs)
        return self

    def _cv_results(self, solver: Solver, inputs: Inputs) -> Array:
        """By row, target and alpha, in the caller's order: squared errors, or predictions."""
        given = self.alphas is not None
        alphas = checked_alphas("alphas", self.alphas) if given else self.curve_.alphas
        batch = gathered(inputs.rows)
        counted = batch.weights > 0
        results = np.full((inputs.count, solver.problem.targets, len(alphas)), np.nan)
        results[counted] = left_out_predictions(solver, alphas).transpose(2, 0, 1)
        if self.scoring is None:
            results = (results - batch.y[..., None]) ** 2 * batch.weights[:, None, None]
        return results if inputs.y_shape else results[:, 0]


def _tells_nothing(curve: Curve) -> bool:
    """Whether the score is undefined at every alpha, or the same at all."""
    return bool(np.isnan(curve.mean).all() or (len(curve.mean) > 1 and np.ptp(curve.mean) == 0))
