"""What the solvers pass on. In `Solution` and `Fits`, axes run over targets, alphas and columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shrinkage.data.prediction import linear_predictor
from shrinkage.data.storage import ALL, Array, Index, Matrix, to_host, widened
from shrinkage.solvers.tolerances import TINY


@dataclass(frozen=True)
class Point:
    """Where one target's path stands at one alpha."""

    alpha: float
    coef: Array
    corr: Array  # of each column with the residual

    def on(self, index: Index) -> Point:
        """For some of the columns."""
        return Point(self.alpha, self.coef[index], self.corr[index])


@dataclass(frozen=True)
class Solution:
    """Coefficients on unit-variance columns."""

    index: Index  # the columns that `coefs` covers; the others are zero
    coefs: Array
    gaps: Array
    exact: Array  # the gap is negligible, or the optimality conditions hold to rounding
    steps: Array

    @classmethod
    def of_one(cls, index: Index, coefs: Array, gaps: Array, exact: Array, steps: int) -> Solution:
        """One target's, from a row for each alpha and the steps that all of them took."""
        each = np.full((1, len(gaps)), -(-steps // len(gaps)))
        return cls(index, coefs[None], gaps[None], exact[None], each)

    def head(self, alphas: int) -> Solution:
        """The part for the first so many alphas."""
        arrays = self.coefs, self.gaps, self.exact, self.steps
        return Solution(self.index, *(values[:, :alphas] for values in arrays))


BY_TARGET, BY_ALPHA = 0, 1
FIELDS_BY_ALPHA = ("coefs", "intercepts", "gaps", "certified", "steps")  # of `Fits`


def joined(solutions: Sequence[Solution], features: int, axis: int) -> Solution:
    """The solutions one after another, `BY_TARGET` or `BY_ALPHA`, on the columns that any uses."""
    if len(solutions) == 1:
        return solutions[0]
    gaps, exact, steps = (
        np.concatenate([getattr(solution, name) for solution in solutions], axis)
        for name in ("gaps", "exact", "steps")
    )
    used = np.zeros(features, bool)
    for solution in solutions:
        used[solution.index] = True
    places = used.cumsum() - 1
    coefs, done = np.zeros((*gaps.shape, places[-1] + 1)), 0
    for solution in solutions:
        own = slice(done, done := done + solution.gaps.shape[axis])
        (coefs[:, own] if axis == BY_ALPHA else coefs[own])[..., places[solution.index]] = (
            solution.coefs
        )
    return Solution(ALL if used.all() else used.nonzero()[0], coefs, gaps, exact, steps)


@dataclass(frozen=True)
class Fits:
    """Coefficients in the caller's units, with their intercepts."""

    features: int
    index: Index
    coefs: Array
    intercepts: Array
    gaps: Array  # in the units of RSS / 2n
    null_loss: Array  # per target
    certified: Array
    steps: Array
    losses: Array | None = None  # by alpha, half the mean deviance, unless the loss is squared

    def full_coefs(self) -> Array:
        return widened(self.coefs, self.index, self.features)

    def take(self, places: Index) -> Fits:
        """The fits at some of the alphas."""
        own = {name: getattr(self, name)[:, places] for name in FIELDS_BY_ALPHA}
        return replace(self, losses=None, **own)

    @classmethod
    def joined(cls, stretches: Sequence[Fits]) -> Fits:
        """Those of one path, one after another."""
        whole = [replace(each, index=ALL, coefs=each.full_coefs()) for each in stretches]
        own: dict[str, Any] = {
            name: np.concatenate([getattr(each, name) for each in whole], BY_ALPHA)
            for name in FIELDS_BY_ALPHA
        }
        return replace(whole[0], losses=None, **own)

    def at(self, place: int) -> Fits:
        """The fits at one of the alphas."""
        return self.take(np.array([place]))

    def with_intercepts(self) -> Array:
        """By alpha and target: every feature's slope, and then the intercept."""
        by_target = np.concatenate([self.full_coefs(), self.intercepts[..., None]], axis=2)
        return by_target.swapaxes(0, 1)

    def linear_predictor(self, X: Matrix) -> Array:
        """By target, alpha and row."""
        coefs = self.coefs.reshape(self.intercepts.size, -1)
        eta = to_host(linear_predictor(X, coefs, self.intercepts.ravel(), self.index))
        return eta.T.reshape(*self.intercepts.shape, -1)

    @property
    def shortfall(self) -> float:
        """The largest gap, as a share of the null loss, among uncertified fits; 0 if none."""
        if self.certified.all():
            return 0.0
        shares = self.gaps / np.maximum(self.null_loss, TINY)[:, None]
        return float(np.nan_to_num(shares[~self.certified], nan=np.inf, posinf=np.inf).max())
