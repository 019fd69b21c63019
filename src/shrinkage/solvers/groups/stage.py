"""Some steps of Douglas–Rachford splitting (Lions and Mercier, 1979), for a stack of fits.

The state is the point z = w + u / ρ, where u is a slope of the penalty at the coefficients w. A
step reflects z through the penalty's proximal point, which is a threshold on each group's length,
and then through the loss's, which is one matrix product. At the optimum, u is the residual's
correlation and z stays put. Correlated columns slow this far less than they do a gradient method.
"""

from typing import NamedTuple

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.solvers.groups.penalty import GroupPenalty
from shrinkage.solvers.groups.reflection import Reflection
from shrinkage.solvers.tolerances import TINY

CYCLE = 6  # one step in so many goes half way, or some directions would swing for ever


class Moved(NamedTuple):
    """Each array has a row for each fit."""

    coefs: Array
    slopes: Array
    imbalance: Array  # log₂ of the last step's change in u / ρ, over its change in w


class Stage:
    """All is in the penalty's units, and then divided by a size that suits single precision."""

    def __init__(
        self,
        penalty: GroupPenalty,
        alphas: Array,
        stiffness: float,
        coefs: Array,
        corr: Array,
        slopes: Array,
    ) -> None:
        """`alphas` is a column, `corr` is minus the loss's gradient at `coefs`, `slopes` is u."""
        self.penalty, self.grouping = penalty, penalty.grouping
        size = np.abs(coefs).max() + np.abs(corr).max() + TINY
        self._of_coefs, self._of_slopes = (
            penalty.units / size,
            1 / (stiffness * size * penalty.units),
        )
        self._thresholds = alphas * (penalty.weights / (stiffness * size)) + TINY
        self._doubled = 2 * self._thresholds
        self._kept = 1 / (1 + alphas * (penalty.ridges / stiffness)) if penalty.has_ridge else 1.0
        coefs, stride = coefs * self._of_coefs, corr * self._of_slopes
        # The loss reflects `source` to `image` exactly. Other points go by their offset from it.
        self._source, self._image = coefs - stride, coefs + stride
        self._start = coefs + slopes * self._of_slopes

    def run(self, reflect: Reflection, steps: int) -> Moved:
        point, source, image = self._start, self._source, self._image
        mirrored, offset = self._mirrored(point), np.empty(point.shape, np.float32)
        by_task = offset.reshape(-1, self.grouping.width)
        for left in reversed(range(steps)):
            np.subtract(mirrored, source, out=offset, casting="same_kind")
            before, mirrored_before = point, mirrored
            point = image + reflect(by_task).reshape(point.shape)
            if left % CYCLE == 0:
                point += before
                point /= 2
            mirrored = self._mirrored(point)
        coefs = (point + mirrored) / 2
        imbalance = _imbalance(point - before, mirrored - mirrored_before)
        return Moved(coefs / self._of_coefs, (point - coefs) / self._of_slopes, imbalance)

    def _mirrored(self, point: Array) -> Array:
        """Twice the penalty's proximal point, less the point: w − u / ρ."""
        allowed = self.penalty.clip(point)
        lengths = np.maximum(self.grouping.lengths(allowed), self._thresholds)
        factors = 1 - self._doubled / lengths
        if self.penalty.has_ridge:
            factors = self._kept * (factors + 1) - 1
        mirrored = self.grouping.scaled(allowed, factors)
        return mirrored if allowed is point else mirrored + (allowed - point)


def _imbalance(of_point: Array, of_mirrored: Array) -> Array:
    of_slopes, of_coefs = of_point - of_mirrored, of_point + of_mirrored
    squares = [np.vecdot(change, change) + TINY for change in (of_slopes, of_coefs)]
    return np.log2(squares[0] / squares[1]) / 2
