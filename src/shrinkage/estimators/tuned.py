"""What the estimators that choose their own alpha share."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.data.storage import ALL, Array
from shrinkage.estimators.arguments import checked_inputs
from shrinkage.estimators.base import LinearModel
from shrinkage.estimators.fitting import warn_if_short
from shrinkage.estimators.inputs import Inputs
from shrinkage.estimators.options import checked_grid, require_choice
from shrinkage.estimators.splitting import splits_of
from shrinkage.selection.criteria import CRITERIA
from shrinkage.selection.cross_validation import Loss, cross_validate
from shrinkage.selection.curve import ChoiceRule, Curve, View, scan
from shrinkage.selection.foldless import METHODS, without_folds
from shrinkage.solvers.grid import default_grid
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.solve import Solver


@dataclass(eq=False, repr=False)
class TunedModel(LinearModel):
    alphas: ArrayLike | None = 100
    _: KW_ONLY
    eps: float | None = None
    cv: Any = None
    rule: ChoiceRule = "min"

    def _objectives(self, features: int) -> list[Objective]:
        """The penalties to choose among."""
        return [self._objective(features, 1.0)]

    def _grid(self) -> Array | int:
        """The caller's alphas in decreasing order, or how many to take from the data."""
        return checked_grid(self.alphas, self.eps)

    @property
    def _measures_squared_error(self) -> bool:
        return not (isinstance(self.cv, str) and self.cv in CRITERIA)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose alpha, then fit all rows. Rows of one group stay in one fold."""
        inputs = checked_inputs(X, y, sample_weight)
        solvers, curves = self._scan(inputs, y, groups, self.cv)
        best = int(np.argmin([curve.mean[curve.best] for (curve,) in curves]))
        (curve,), solver = curves[best], solvers[best]
        self._keep_curves([curve for (curve,) in curves], best, solver.objective)
        self.alpha_: Any = curve.alphas[curve.chosen(self.rule)]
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
        grid, objectives = self._grid(), self._objectives(inputs.features)
        for objective in objectives:
            self._descent(objective)  # refuse a wrong solver before the long part
        options, method = (self.fit_intercept, self.scale == "minmax"), None
        if isinstance(cv, str) and cv in METHODS:
            dataset, method = inputs.dataset(self.fit_intercept, self.scale), cv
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
            evaluate = partial(cross_validate, splits, loss=loss, look_beyond=extend)
            tall = dataset.moments is not None
            curves, shortfall = scan(evaluate, candidates, extend, views, tall, equal_lengths=True)
        else:
            curves, shortfall = without_folds(solvers, grids, method, extend, loss, views, True)
        warn_if_short(shortfall, "A fit used to choose alpha")
        return solvers, curves

    def _keep_curves(self, curves: list[Curve], best: int, objective: Objective) -> None:
        """Keep the chosen penalty's curve, and every penalty's errors in scikit-learn's shape."""
        shared = len(curves) == 1 or not isinstance(self._grid(), int)
        self.alphas_: Array = curves[0].alphas if shared else np.array([c.alphas for c in curves])
        self.curve_, self.l1_ratio_ = curves[best], np.float64(objective.l1_ratio)
        vars(self).pop("mse_path_", None)
        if self._measures_squared_error:
            self.mse_path_: Array = np.squeeze([curve.errors for curve in curves])
