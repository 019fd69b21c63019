"""Adding one number to a feature's slope in every class changes no probability.

The lasso settles that freedom: its penalty is least where the median slope is 0. A Newton step is
blind to it and would slide without end. So in each step one zero of each feature is held still,
and afterwards the median is moved to 0 (Friedman, Hastie and Tibshirani, 2010).
"""

from dataclasses import dataclass

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.penalty import Penalty

HOLD = 1e3  # a ridge on the step, on unit variances


@dataclass(frozen=True)
class Gauge:
    classes: int
    loose: Array  # by feature: whether only the lasso's penalty settles its slopes

    @classmethod
    def of(cls, penalty: Penalty, classes: int) -> Gauge | None:
        if not isinstance(penalty, NetPenalty):  # a group's length is curved in that direction
            return None
        loose = (penalty.in_norm & (penalty.l2 == 0)).reshape(classes, -1)[0]
        return cls(classes, loose) if classes > 1 and loose.any() and not penalty.bounds else None

    def holding(self, coefs: Array, corr: Array) -> Array:
        """A ridge for each coefficient, which is large on each feature's least pulled zero."""
        pulls = self._by_class(np.where(coefs == 0, np.abs(corr), np.inf))
        is_least = np.arange(self.classes)[:, None] == pulls.argmin(1)[:, None]
        return (HOLD * (is_least & self.loose & np.isfinite(pulls))).reshape(coefs.shape)

    def centred(self, coefs: Array) -> Array:
        """Of two middle slopes, the one nearer to 0 is taken, so that zeros stay zeros."""
        rising = np.sort(self._by_class(coefs), axis=1)
        lower, upper = rising[:, (self.classes - 1) // 2], rising[:, self.classes // 2]
        median = np.where(np.abs(lower) < np.abs(upper), lower, upper) * self.loose
        return (self._by_class(coefs) - median[:, None]).reshape(coefs.shape)

    def _by_class(self, values: Array) -> Array:
        return values.reshape(len(values), self.classes, len(self.loose))
