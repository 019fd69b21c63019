"""Estimators that choose their own alpha."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.data.dataset import Dataset
from shrinkage.data.rows import gathered
from shrinkage.data.storage import ALL, Array, is_sparse
from shrinkage.estimators.base import LinearModel
from shrinkage.estimators.fitting import warn_if_short
from shrinkage.estimators.inputs import Inputs, checked_inputs
from shrinkage.estimators.options import checked_grid, checked_number, require_choice
from shrinkage.estimators.scoring import loss_of
from shrinkage.estimators.splitting import splits_of
from shrinkage.selection.criteria import adaptive_factors
from shrinkage.selection.cross_validation import Loss, cross_validate
from shrinkage.selection.curve import ChoiceRule, Curve, View, scan
from shrinkage.selection.foldless import METHODS, without_folds
from shrinkage.selection.leave_one_out import left_out_predictions
from shrinkage.solvers.engine import DENSE_LIMIT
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
            curves, shortfall = scan(
                partial(cross_validate, splits, loss=loss), candidates, extend, views
            )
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
        if isinstance(self, RelaxedLassoCV):
            self.gamma_ = objective.gamma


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
        bounded = self._bounds(inputs.features) is not None
        too_large = is_sparse(X) and min(inputs.count, inputs.features) > DENSE_LIMIT
        if cv is None and groups is None and not too_large:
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


@dataclass(eq=False, repr=False, kw_only=True)
class SparseTunedModel(TunedModel):
    # Accepted so that scikit-learn scripts run. They cannot change an exact answer.
    precompute: Any = "auto"
    selection: str = "cyclic"
    verbose: int = 0
    n_jobs: int | None = None


@dataclass(eq=False, repr=False)
class LassoCV(SparseTunedModel):
    """`Lasso` with alpha chosen by cross-validation."""


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNetCV(SparseTunedModel):
    """`ElasticNet` with alpha chosen by cross-validation, and `l1_ratio` too if it is a list."""

    l1_ratio: ArrayLike = 0.5

    def _objectives(self, features: int) -> list[Objective]:
        return [self._objective(features, ratio) for ratio in _listed("l1_ratio", self.l1_ratio)]


@dataclass(eq=False, repr=False, kw_only=True)
class RelaxedLassoCV(SparseTunedModel):
    """`RelaxedLasso` with alpha and `gamma` chosen together by cross-validation."""

    gamma: ArrayLike = (0.0, 0.25, 0.5, 0.75, 1.0)

    def _objectives(self, features: int) -> list[Objective]:
        lasso, gammas = self._objective(features, 1.0), _listed("gamma", self.gamma)
        return [replace(lasso, gamma=checked_number("gamma", gamma, most=1)) for gamma in gammas]


@dataclass(eq=False, repr=False, kw_only=True)
class AdaptiveLassoCV(SparseTunedModel):
    """A lasso that penalises each feature by one over its ridge slope, to the `power`.

    The ridge slopes are learned again inside each fold.
    """

    scale: Any = "standard"
    power: float = 1.0

    def _objectives(self, features: int) -> list[Objective]:
        lasso, power = self._objective(features, 1.0), checked_number("power", self.power)
        assert not callable(lasso.penalty_factor)
        factors = partial(adaptive_factors, factor=lasso.penalty_factor, power=power)
        return [replace(lasso, penalty_factor=factors)]


def _listed(name: str, values: Any) -> list[Any]:
    listed = np.atleast_1d(values).tolist()
    if not listed:
        raise ValueError(f"{name} must hold at least one value.")
    return listed
