"""The lasso and the elastic net for several targets that share their features."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.docstrings import documented_with
from shrinkage.estimators.base import LinearModel
from shrinkage.estimators.inputs import Inputs
from shrinkage.estimators.lasso_cv import ElasticNetCV, LassoCV
from shrinkage.estimators.plain import ElasticNet, Lasso
from shrinkage.solvers.solve import Solver

documented = documented_with(
    alpha="The strength of the penalty.",
    tol="The duality gap to reach, as a share of the targets' summed variances.",
    coef_="The slopes in your units, a row for each target. A feature is in all rows or in none.",
    intercept_="One for each target.",
)


class MultiTask(LinearModel):
    """What the four classes change in those that they are made from."""

    _multi_task = True

    def _inputs(self, X: Any, y: Any, sample_weight: Any, offset: Any) -> Inputs:
        inputs = super()._inputs(X, y, sample_weight, offset)
        if not inputs.y_shape:
            plain = "ElasticNet" if isinstance(self, ElasticNet | ElasticNetCV) else "Lasso"
            plain += "CV" * isinstance(self, LassoCV | ElasticNetCV)
            raise ValueError(f"y needs a column for each task. For mono-task outputs, use {plain}.")
        return inputs

    def _fit_at(
        self, solver: Solver, alphas: Array, inputs: Inputs, start: Array | None = None
    ) -> None:
        if len(alphas) > 1:
            raise ValueError(f"The tasks share one alpha, but {len(alphas)} were given.")
        super()._fit_at(solver, alphas, inputs, start)
        self.coef_ = np.atleast_2d(self.coef_)
        self.dual_gap_, self.n_iter_ = np.sum(self.dual_gap_), int(np.max(self.n_iter_))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output = False
        return tags


@documented
@dataclass(eq=False, repr=False)
class MultiTaskLasso(MultiTask, Lasso):
    """Minimise RSS / 2n + alpha Σⱼ ‖wⱼ‖₂, where wⱼ holds feature j's slopes for all the targets.

    >>> X, y = [[0, 1], [1, 0], [2, 0], [3, 1]], [[0, 0], [3, 4], [6, 8], [9, 12]]
    >>> MultiTaskLasso(alpha=3.125).fit(X, y).coef_.round(6).tolist()
    [[1.5, 0.0], [2.0, 0.0]]
    """


@documented
@dataclass(eq=False, repr=False)
class MultiTaskElasticNet(MultiTask, ElasticNet):
    """Minimise RSS / 2n + alpha l1_ratio Σⱼ ‖wⱼ‖₂ + alpha (1 − l1_ratio) Σⱼ ‖wⱼ‖² / 2.

    wⱼ holds feature j's slopes for all the targets.

    >>> X, y = [[0, 1], [1, 0], [2, 0], [3, 1]], [[0, 0], [3, 4], [6, 8], [9, 12]]
    >>> MultiTaskElasticNet(alpha=2.5).fit(X, y).coef_.round(6).tolist()
    [[1.2, 0.0], [1.6, 0.0]]
    """


@documented
@dataclass(eq=False, repr=False)
class MultiTaskLassoCV(MultiTask, LassoCV):
    """`MultiTaskLasso` with alpha chosen by cross-validation.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((200, 4))
    >>> y = X[:, :1] * [3, -1] + np.random.default_rng(1).standard_normal((200, 2))
    >>> (MultiTaskLassoCV(rule="1se").fit(X, y).coef_ != 0).sum(0)
    array([2, 0, 0, 0])
    """


@documented
@dataclass(eq=False, repr=False)
class MultiTaskElasticNetCV(MultiTask, ElasticNetCV):
    """`MultiTaskElasticNet` with alpha chosen by cross-validation, and `l1_ratio` if it is a list.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((200, 4))
    >>> y = X[:, :1] * [3, -1] + np.random.default_rng(1).standard_normal((200, 2))
    >>> MultiTaskElasticNetCV(l1_ratio=[0.5, 1]).fit(X, y).coef_[:, 0].round().tolist()
    [3.0, -1.0]
    """
