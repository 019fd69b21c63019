"""The lasso and its relatives, with alpha chosen from the data."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.checks import checked_number
from shrinkage.data.storage import off_device
from shrinkage.docstrings import documented
from shrinkage.estimators.options import family_of, require_squared, with_groups
from shrinkage.estimators.tuned import TunedModel
from shrinkage.selection.adaptive import adaptive_factors
from shrinkage.selection.curve import Curve
from shrinkage.selection.tuning import Choice
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.relaxation import GAMMAS


@dataclass(eq=False, repr=False, kw_only=True)
class L1TunedModel(TunedModel):
    feature_groups: ArrayLike | None = None
    # Accepted so that scikit-learn scripts run. They cannot change an exact answer.
    precompute: Any = "auto"
    selection: str = "cyclic"
    verbose: int = 0
    n_jobs: int | None = None

    def _objective(self, features: int, l1_ratio: float) -> Objective:
        objective = super()._objective(features, l1_ratio)
        return with_groups(objective, self.feature_groups, features, self._multi_task)


@documented
@dataclass(eq=False, repr=False)
class LassoCV(L1TunedModel):
    """`Lasso` with alpha chosen by cross-validation.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((200, 4))
    >>> y = 3 * X[:, 0] + np.random.default_rng(1).standard_normal(200)
    >>> LassoCV(rule="1se").fit(X, y).coef_ != 0
    array([ True, False, False, False])
    """


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class ElasticNetCV(L1TunedModel):
    """`ElasticNet` with alpha chosen by cross-validation, and `l1_ratio` too if it is a list.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((200, 4))
    >>> y = 3 * X[:, 0] + np.random.default_rng(1).standard_normal(200)
    >>> ElasticNetCV(l1_ratio=[0.5, 1]).fit(X, y).score(X, y) > 0.9
    True
    """

    l1_ratio: ArrayLike = 0.5

    def _objectives(self, features: int) -> list[Objective]:
        return [self._objective(features, ratio) for ratio in _listed("l1_ratio", self.l1_ratio)]


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class RelaxedLassoCV(L1TunedModel):
    """`RelaxedLasso` with alpha and `gamma` chosen together by cross-validation.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((200, 4))
    >>> y = 3 * X[:, 0] + np.random.default_rng(1).standard_normal(200)
    >>> RelaxedLassoCV().fit(X, y).coef_.round().tolist()
    [3.0, 0.0, 0.0, 0.0]
    """

    _fitted_attributes = ("gamma_", *TunedModel._fitted_attributes)

    gamma: ArrayLike = GAMMAS

    def _objectives(self, features: int) -> list[Objective]:
        require_squared(family_of(self), "The relaxed lasso")
        lasso, gammas = self._objective(features, 1.0), _listed("gamma", self.gamma)
        return [replace(lasso, gamma=checked_number("gamma", gamma, most=1)) for gamma in gammas]

    def _keep(self, curves: list[Curve], choice: Choice, objective: Objective) -> None:
        super()._keep(curves, choice, objective)
        self.gamma_ = np.float64(objective.gamma)


@documented
@dataclass(eq=False, repr=False, kw_only=True)
class AdaptiveLassoCV(L1TunedModel):
    """A lasso that penalises each feature by one over its ridge slope, to the `power`.

    The ridge slopes are learned again inside each fold.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((200, 4))
    >>> y = 3 * X[:, 0] + np.random.default_rng(1).standard_normal(200)
    >>> AdaptiveLassoCV(rule="1se").fit(X, y).coef_ != 0
    array([ True, False, False, False])
    """

    scale: Any = "standard"
    power: float = 1.0
    feature_groups: ClassVar[None] = None  # type: ignore[misc]  # its factors are for lone features

    def _objectives(self, features: int) -> list[Objective]:
        require_squared(family_of(self), "The adaptive lasso")
        lasso, power = self._objective(features, 1.0), checked_number("power", self.power)
        assert not callable(lasso.penalty_factor)
        factors = partial(adaptive_factors, factor=lasso.penalty_factor, power=power)
        return [replace(lasso, penalty_factor=factors)]


def _listed(name: str, values: Any) -> list[Any]:
    listed = np.atleast_1d(off_device(values)).tolist()
    if not listed:
        raise ValueError(f"{name} must hold at least one value.")
    return listed
