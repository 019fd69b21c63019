"""What the estimators that choose their own alpha share."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.data.dataset import Dataset
from shrinkage.data.storage import ALL, Array
from shrinkage.estimators.base import LinearModel
from shrinkage.estimators.fitting import warn_if_short
from shrinkage.estimators.inputs import Inputs, checked_inputs
from shrinkage.estimators.options import checked_grid, require_choice
from shrinkage.estimators.splitting import splits_of
from shrinkage.selection.cross_validation import Loss, cross_validate
from shrinkage.selection.curve import ChoiceRule, Curve, View, scan
from shrinkage.selection.foldless import METHODS, without_folds
from shrinkage.solvers.grid import default_grid
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.solve import Solver


@dataclass(eq=False, repr=False)
class TunedModel(LinearModel):
    alphas: ArrayLike = 100
    _: KW_ONLY
    eps: float | None = None
    cv: Any = None
    rule: ChoiceRule = "min"

    def _objectives(self, features: int) -> list[Objective]:
        """The penalties to choose among."""
        return [self._objective(features, 1.0)]

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose alpha, then fit all rows. Rows of one group stay in one fold."""
        inputs = checked_inputs(X, y, sample_weight)
        solvers, curves = self._scan(inputs, y, groups, self.cv)
        best = int(np.argmin([curve.mean[curve.best] for (curve,) in curves]))
        (curve,), solver = curves[best], solvers[best]
        self._keep_curves([curve for (curve,) in curves], best, solver.objective)
        self.alpha_: Any = float(curve.alphas[curve.chosen(self.rule)])
        self._fit_at(solver, np.array([self.alpha_]), inputs)
        return self

    def _scan(
        self,
        inputs: Inputs,
        y: Any,
        groups: Any,
        cv: Any,
        loss: Loss | None = None,
        views: Sequence[View] = ((ALL, ALL),),
    ) -> tuple[list[Solver], list[list[Curve]]]:
        """A solver on all rows and the curves of errors, for each penalty."""
        require_choice("rule", self.rule, ("min", "1se"))
        grid, objectives = checked_grid(self.alphas, self.eps), self._objectives(inputs.features)
        for objective in objectives:
            self._descent(objective)  # refuse a wrong solver before the long part
        options, method = (self.fit_intercept, self.scale == "minmax"), None
        if isinstance(cv, str) and cv in METHODS:
            dataset, method = Dataset(inputs.rows, 1, *options), cv
            if groups is not None or any(
                o.gamma < 1 or callable(o.penalty_factor) for o in objectives
            ):
                raise ValueError(
                    f"cv={cv!r} cannot serve groups or this model; give a number of folds."
                )
            if cv != "loo" and (self.rule == "1se" or loss):
                raise ValueError(f'cv={cv!r} has no standard error or scoring; use folds or "loo".')
        else:
            dataset, splits = splits_of(cv, inputs, y, groups, *options)
        problem = dataset.problem()
        solvers = [Solver(problem, objective) for objective in objectives]
        grids = [
            default_grid(s, grid, self.eps) if isinstance(grid, int) else grid for s in solvers
        ]
        extend = isinstance(grid, int) and self.eps is None
        if method is None:
            candidates = list(zip(objectives, grids, strict=True))
            evaluate, tall = partial(cross_validate, splits, loss=loss), dataset.moments is not None
            curves, shortfall = scan(evaluate, candidates, extend, views, tall)
        else:
            curves, shortfall = without_folds(solvers, grids, method, extend, loss, views)
        warn_if_short(shortfall, "A fit used to choose alpha")
        return solvers, curves

    def _keep_curves(self, curves: list[Curve], best: int, objective: Objective) -> None:
        """With several penalties, grids that were extended less are padded with NaN."""
        length = max(len(curve.alphas) for curve in curves)
        alphas = np.full((len(curves), length), np.nan)
        errors = np.full((*alphas.shape, curves[0].errors.shape[1]), np.nan)
        for i, curve in enumerate(curves):
            alphas[i, : len(curve.alphas)], errors[i, : len(curve.alphas)] = (
                curve.alphas,
                curve.errors,
            )
        shared = len(curves) == 1 or not isinstance(checked_grid(self.alphas, None), int)
        self.alphas_: Array = alphas[0] if shared else alphas
        self.mse_path_: Array = errors[0] if len(curves) == 1 else errors
        self.curve_, self.l1_ratio_ = curves[best], objective.l1_ratio
