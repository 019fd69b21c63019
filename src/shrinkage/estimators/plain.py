"""Ridge, lasso and elastic net at a given alpha."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from shrinkage import costs
from shrinkage.checks import checked_number
from shrinkage.data.dataset import NO_ROWS, AnyMoments, plain_moments
from shrinkage.data.moments import merged
from shrinkage.data.problem import DesignProblem, GramProblem
from shrinkage.data.rows import Batch, gathered
from shrinkage.data.storage import Array, is_float64, is_sparse
from shrinkage.data.threads import borrowing_threads
from shrinkage.docstrings import documented
from shrinkage.estimators.base import LinearModel
from shrinkage.estimators.inputs import Inputs, require_same_columns
from shrinkage.estimators.options import (
    checked_alphas,
    family_of,
    objective_of,
    require_squared,
    with_groups,
)
from shrinkage.solvers.choice import solver_for
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.solve import Solver


@dataclass(eq=False, repr=False)
class PlainModel(LinearModel):
    alpha: ArrayLike = 1.0

    def _objective(self, features: int) -> Objective:
        return objective_of(self, features, self.l1_ratio, self._summed)  # type: ignore[attr-defined]

    @documented
    @borrowing_threads
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        check_input: bool = True,
        *,
        offset: Any = None,
    ) -> Self:
        """Fit the model, and return it."""
        inputs = self._inputs(X, y, sample_weight, offset)
        objective = self._objective(inputs.features)
        solver, moments = self._without_moments(inputs, objective), None
        if solver is None:
            dataset = inputs.dataset(self.fit_intercept, self.scale)
            solver = solver_for(dataset.problem(), objective)
            moments = dataset.moments[0] if dataset.moments else None
        self._solve(solver, inputs)
        # What `partial_fit` goes on from. Rows are copied, as the caller may reuse their memory.
        self._seen: AnyMoments | Batch | None = moments if objective.is_squared else None
        if moments is None and objective.is_squared and inputs.features <= costs.DENSE_LIMIT:
            self._seen = gathered(inputs.rows).copy()
        self._incremental = False
        return self

    def _without_moments(self, inputs: Inputs, objective: Objective) -> Solver | None:
        """A solver on the rows, if they are tall but their Gram matrix would outweigh the fit."""
        rows, features = inputs.rows, inputs.features
        if not (isinstance(rows, Batch) and objective.is_squared and rows.weight is None):
            return None
        sparse, entries = is_sparse(rows.X), getattr(rows.X, "nnz", None)
        is_one_fit = not inputs.y_shape or objective.multi_task
        needs_no_copy = sparse or is_float64(rows.X)
        if not (is_one_fit and needs_no_copy and costs.is_tall(len(rows), features, sparse)):
            return None
        if not objective.l1_ratio:
            iterates = entries and costs.gradient_steps(len(rows), features, entries, 1, 1)
            return self._on_rows(rows, objective) if iterates and not objective.bounds else None
        if not costs.may_skip_moments(len(rows), features, entries):
            return None
        solver = self._on_rows(rows, objective)
        drawn = solver.share_drawn(checked_alphas("alpha", self.alpha)[0])
        return solver if drawn < costs.FEW_DRAWN else None

    def _on_rows(self, rows: Batch, objective: Objective) -> Solver:
        return solver_for(DesignProblem(rows, self.fit_intercept), objective)

    @property
    def partial_fit(self) -> Callable[..., Self]:
        """Add rows. Only moments allow that, so it is absent under any family but the Gaussian."""
        if self.family != "gaussian":
            raise AttributeError(f"partial_fit needs the gaussian family, not {self.family}.")
        return self._partial_fit

    @documented
    def _partial_fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None
    ) -> Self:
        """Add rows. The model becomes the one that `fit` gives on all the rows so far."""
        inputs = self._inputs(X, y, sample_weight, offset)
        objective, ranges = self._objective(inputs.features), self.scale == "minmax"
        if self.scale == "robust":
            raise ValueError(
                'partial_fit cannot learn scale="robust", which needs all rows at once.'
            )
        if inputs.features > costs.DENSE_LIMIT:
            raise ValueError(
                f"partial_fit takes {costs.DENSE_LIMIT} features; X has {inputs.features}."
            )
        earlier = getattr(self, "_seen", None)
        if isinstance(earlier, Batch):
            earlier = plain_moments(earlier, ranges)
        if "n_features_in_" in vars(self):
            require_same_columns(self, inputs.names, inputs.features)
            if earlier is None or (ranges and earlier.ranges is None):
                raise ValueError(
                    "partial_fit cannot go on from this fit, which kept no moments for it. "
                    "Use partial_fit from the first batch on."
                )
            inputs.names = getattr(self, "feature_names_in_", None)
        new = plain_moments(inputs.rows, ranges)
        if earlier and new and earlier.cross.shape != new.cross.shape:
            raise ValueError("y has another number of columns than in the earlier batches.")
        moments = merged([earlier, new])
        if moments is None:
            raise ValueError(NO_ROWS)
        self._solve(solver_for(GramProblem(moments, self.fit_intercept), objective), inputs)
        self._seen, self._incremental = moments, True
        return self

    def _solve(self, solver: Solver, inputs: Inputs) -> None:
        alphas, problem = checked_alphas("alpha", self.alpha), solver.problem
        if len(alphas) not in (1, problem.targets):
            raise ValueError(
                f"alpha has {len(alphas)} values, but y has {problem.targets} columns."
            )
        self._fit_at(solver, alphas, inputs, self._warm_start(problem.targets, problem.features))

    def _warm_start(self, targets: int, features: int) -> Array | None:
        if not (getattr(self, "warm_start", False) and "coef_" in vars(self)):
            return None
        last = np.atleast_2d(np.asarray(self.coef_, float))
        if last.shape != (targets, features) or not np.isfinite(last).all():
            return None
        return last if self.family == "gaussian" else np.append(last, self.intercept_)

    def __getstate__(self) -> dict[str, Any]:
        """What a fit has seen is large and private, so only `partial_fit` saves its moments."""
        if getattr(self, "_incremental", True):
            return vars(self)
        return {**vars(self), "_seen": None}


@documented
@dataclass(eq=False, repr=False)
class Ridge(PlainModel):
    """Minimise RSS + alpha ‖w‖², which shrinks every slope and removes none.

    >>> X, y = [[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 7]
    >>> Ridge(alpha=5).fit(X, y).coef_.round(2)
    array([1., 0.])
    """

    _fitted_attributes = (*PlainModel._fitted_attributes, "solver_")

    l1_ratio: ClassVar[float] = 0.0
    _summed: ClassVar[bool] = True

    def _solve(self, solver: Solver, inputs: Inputs) -> None:
        super()._solve(solver, inputs)
        self.solver_ = self.solver
        if self.solver == "auto":  # the name that scikit-learn would give
            sparse = isinstance(inputs.rows, Batch) and is_sparse(inputs.rows.X)
            self.solver_ = "lbfgs" if self.positive else "sparse_cg" if sparse else "cholesky"


@dataclass(eq=False, repr=False, kw_only=True)
class L1Model(PlainModel):
    feature_groups: ArrayLike | None = None
    warm_start: bool = False
    # Accepted so that scikit-learn scripts run. They cannot change an exact answer.
    precompute: Any = False
    selection: str = "cyclic"

    def _objective(self, features: int) -> Objective:
        objective = super()._objective(features)
        return with_groups(objective, self.feature_groups, features, self._multi_task)


@documented
@dataclass(eq=False, repr=False)
class Lasso(L1Model):
    """Minimise RSS / 2n + alpha ‖w‖₁, which sets the weaker slopes to exactly zero.

    >>> X, y = [[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 7]
    >>> Lasso(alpha=0.5).fit(X, y).coef_
    array([1.6, 0. ])
    """

    l1_ratio: ClassVar[float] = 1.0


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNet(L1Model):
    """Minimise RSS / 2n + alpha l1_ratio ‖w‖₁ + alpha (1 − l1_ratio) ‖w‖² / 2.

    It gives zeros as the lasso does, and shares an effect among correlated features as ridge does.

    >>> X, y = [[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 7]
    >>> ElasticNet(alpha=0.5, l1_ratio=0.5).fit(X, y).coef_
    array([1.5, 0. ])
    """

    l1_ratio: float = 0.5


@documented
@dataclass(eq=False, repr=False)
class RelaxedLasso(Lasso):
    """`gamma` times the lasso, plus 1 − `gamma` times least squares on the features it chose.

    >>> X, y = [[0, 1], [1, 0], [2, 0], [3, 1]], [1, 3, 5, 7]
    >>> RelaxedLasso(alpha=0.5, gamma=0.5).fit(X, y).coef_
    array([1.8, 0. ])
    """

    _: KW_ONLY
    gamma: float = 0.5

    def _objective(self, features: int) -> Objective:
        require_squared(family_of(self), "The relaxed lasso")
        gamma = checked_number("gamma", self.gamma, most=1)
        return replace(super()._objective(features), gamma=gamma)
