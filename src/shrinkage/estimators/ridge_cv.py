"""Ridge with alpha chosen from the data."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from shrinkage.data.rows import gathered
from shrinkage.data.storage import ALL, Array, is_sparse
from shrinkage.estimators.inputs import Inputs, checked_inputs
from shrinkage.estimators.options import checked_grid
from shrinkage.estimators.scoring import loss_of
from shrinkage.estimators.tuned import TunedModel
from shrinkage.selection.leave_one_out import left_out_predictions
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.ridge import is_decomposable
from shrinkage.solvers.solve import Solver


@dataclass(eq=False, repr=False, kw_only=True)
class RidgeCV(TunedModel):
    """`Ridge` with alpha chosen by exact leave-one-out, unless `cv` says otherwise."""

    scoring: Any = None
    alpha_per_target: bool = False
    store_cv_results: bool = False
    gcv_mode: str | None = None  # accepted so that scikit-learn scripts run

    _summed: ClassVar[bool] = True

    def _objectives(self, features: int) -> list[Objective]:
        return [self._objective(features, 0.0, summed=True)]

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
        (solver,), (curves,) = self._scan(inputs, y, groups, cv, loss_of(self.scoring), views)
        places = [curve.chosen(self.rule) for curve in curves]
        alphas, errors = np.array(
            [(c.alphas[i], c.mean[i]) for c, i in zip(curves, places, strict=True)]
        ).T
        self._keep_curves(curves, 0, solver.objective)
        self.alpha_, self.best_score_ = (
            (alphas, -errors) if each else (alphas.item(), -errors.item())
        )
        if self.store_cv_results:
            self.cv_results_ = self._cv_results(solver, inputs)
        self._fit_at(solver, alphas, inputs)
        return self

    def _cv_results(self, solver: Solver, inputs: Inputs) -> Array:
        """By row, target and alpha, in the caller's order: squared errors, or predictions."""
        given = not isinstance(checked_grid(self.alphas, None), int)
        alphas = np.atleast_1d(np.asarray(self.alphas, float)) if given else self.curve_.alphas
        batch = gathered(inputs.rows)
        counted = batch.weights > 0
        results = np.full((inputs.count, solver.problem.targets, len(alphas)), np.nan)
        results[counted] = left_out_predictions(solver, alphas).transpose(2, 0, 1)
        if self.scoring is None:
            results = (results - batch.y[..., None]) ** 2 * batch.weights[:, None, None]
        return results if inputs.y_shape else results[:, 0]
