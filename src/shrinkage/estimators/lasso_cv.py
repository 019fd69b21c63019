"""The lasso and its relatives, with alpha chosen from the data."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.data.storage import off_device
from shrinkage.estimators.options import checked_number
from shrinkage.estimators.tuned import TunedModel
from shrinkage.selection.criteria import adaptive_factors
from shrinkage.selection.curve import Curve
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.relaxation import GAMMAS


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

    gamma: ArrayLike = GAMMAS

    def _objectives(self, features: int) -> list[Objective]:
        lasso, gammas = self._objective(features, 1.0), _listed("gamma", self.gamma)
        return [replace(lasso, gamma=checked_number("gamma", gamma, most=1)) for gamma in gammas]

    def _keep_curves(self, curves: list[Curve], best: int, objective: Objective) -> None:
        super()._keep_curves(curves, best, objective)
        self.gamma_ = np.float64(objective.gamma)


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
    listed = np.atleast_1d(off_device(values)).tolist()
    if not listed:
        raise ValueError(f"{name} must hold at least one value.")
    return listed
