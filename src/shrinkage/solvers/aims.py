"""When an iterative solver may stop."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from shrinkage.data.storage import Array, Index
from shrinkage.solvers.certificate import duality_gap, rounding_bound
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.tolerances import ROUNDING, TINY, WELL_WITHIN

VIOLATION_PER_GAP = 2
RISEN = 10  # the least distance of a point that is worse than its start
GAP_MARGIN = 0.8  # of the tolerance, so that the certificate's own rounding cannot undo it


@dataclass(frozen=True)
class Aim(ABC):
    """For a stack of fits, one at each alpha."""

    penalty: Penalty
    alphas: Array

    @abstractmethod
    def distances(self, fits: Index, coefs: Array, corr: Array) -> Array:
        """For these of the fits, how many times too large the error is. At 1 it is small enough."""


@dataclass(frozen=True)
class SmallGap(Aim):
    """The certificate would accept the fit, under squared loss."""

    xy: Array  # Z'y
    y_unit: float
    tol: float
    # The gap is only the square of an error in a group's direction, so there more is asked.
    is_curved: bool = False

    def distances(self, fits: Index, coefs: Array, corr: Array) -> Array:
        penalty, alphas, variance = self.penalty, self.alphas[fits], self.y_unit**2
        pull = penalty.pull(coefs, corr, alphas[:, None])
        bound = rounding_bound(coefs, self.y_unit) / 2
        mean_square = variance - np.vecdot(coefs, self.xy + corr)
        allowance = None if penalty.in_norm.all() else bound[:, None] * ~penalty.in_norm
        gaps = duality_gap(penalty, alphas, coefs, pull, mean_square, 0, allowance)
        violations = np.abs(penalty.violation(coefs, pull, alphas[:, None])).max(1)
        distances = gaps / (GAP_MARGIN * self.tol * variance + TINY)
        if self.is_curved:
            allowed = VIOLATION_PER_GAP * self.tol * self.y_unit
            distances = np.maximum(distances, violations / (allowed + TINY))
        # A fit is also finished if only rounding is left. The pace is learned from logarithms.
        return np.fmin(distances, violations / (bound + TINY)) + TINY


@dataclass(frozen=True)
class GoodStep(Aim):
    """The objective is lower than at the start, and no violation is larger than `allowed`."""

    starts: Array
    start_corr: Array
    allowed: Array

    def distances(self, fits: Index, coefs: Array, corr: Array) -> Array:
        penalty, alphas, starts = self.penalty, self.alphas[fits], self.starts[fits]
        pull, steps = penalty.pull(coefs, corr, alphas[:, None]), coefs - starts
        violations = np.abs(penalty.violation(coefs, pull, alphas[:, None])).max(1)
        of_loss = -np.vecdot(steps, self.start_corr[fits] + corr) / 2
        noise = WELL_WITHIN * ROUNDING * np.linalg.norm(steps, axis=1)
        rises = of_loss + alphas * penalty.change(starts, coefs) > noise
        distances, least = violations / self.allowed[fits], RISEN * rises + TINY
        return np.maximum(distances, least)
