"""What the solvers return."""

from dataclasses import dataclass

import numpy as np

from shrinkage.data.storage import ALL, Array, Index, Matrix, product, shifted, take


@dataclass(frozen=True)
class Solution:
    """One target's coefficients on unit-variance columns, one row per alpha."""

    index: Index  # the columns that `coefs` covers; the others are zero
    coefs: Array
    gaps: Array
    at_rounding: Array
    steps: Array


@dataclass(frozen=True)
class Fits:
    """Fits in the caller's units. Arrays run over targets, then alphas, then columns."""

    features: int
    index: Index
    coefs: Array
    intercepts: Array
    gaps: Array  # in the units of RSS / 2n
    null_loss: Array  # per target
    certified: Array
    steps: Array

    def full_coefs(self) -> Array:
        if isinstance(self.index, slice):
            return self.coefs
        full = np.zeros((*self.intercepts.shape, self.features))
        full[..., self.index] = self.coefs
        return full

    def predict(self, X: Matrix) -> Array:
        """Predictions by target, alpha and row."""
        coefs = self.coefs.reshape(self.intercepts.size, -1)
        fitted = product(coefs, shifted(take(X, self.index, axis=1)).T)
        return fitted.reshape(*self.intercepts.shape, -1) + self.intercepts[..., None]

    @property
    def shortfall(self) -> float:
        """The largest gap, as a share of the null loss, among uncertified fits; 0 if none."""
        if self.certified.all():
            return 0.0
        shares = self.gaps / np.maximum(self.null_loss, 1e-300)[:, None]
        return float(np.nan_to_num(shares[~self.certified], nan=np.inf).max())


def joined(runs: list[tuple[Solution, int]], features: int) -> Solution:
    """The first rows of each solution, one after another."""
    used = np.zeros(features, bool)
    for solution, _ in runs:
        used[solution.index] = True
    index: Index = ALL if used.all() else used.nonzero()[0]
    place = used.cumsum() - 1
    coefs, done = np.zeros((sum(count for _, count in runs), place[-1] + 1)), 0
    for solution, count in runs:
        coefs[done : done + count, place[solution.index]] = solution.coefs[:count]
        done += count
    gaps, at_rounding, steps = (
        np.concatenate([getattr(solution, name)[:count] for solution, count in runs])
        for name in ("gaps", "at_rounding", "steps")
    )
    return Solution(index, coefs, gaps, at_rounding, steps)
