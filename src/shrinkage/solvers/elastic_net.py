"""The penalty of the lasso, ridge and the elastic net: its norm is Σ l1ⱼ |wⱼ|.

It treats each column by itself, so once the signs are known the optimum solves a linear system.
The pivoting solvers rest on that, and serve this penalty alone.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from shrinkage.data.storage import ALL, Array, Index
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.tolerances import TINY


def soft_threshold(values: Array, threshold: Array) -> Array:
    """Move each value towards zero by the threshold, stopping at zero."""
    return values - np.minimum(np.maximum(values, -threshold), threshold)


@dataclass(frozen=True)
class NetPenalty(Penalty):
    l1: Array
    l2: Array
    bounds: tuple[Array, Array] | None = None

    @classmethod
    def bounds_only(cls, size: int, bounds: tuple[Array, Array] | None) -> Self:
        return cls(np.zeros(size), np.zeros(size), bounds)

    def norm(self, coefs: Array) -> Array:
        return np.abs(coefs) @ self.l1

    def change(self, old: Array, new: Array) -> Array:
        """value(new) − value(old), without losing a small difference to rounding."""
        return (np.abs(new) - np.abs(old)) @ self.l1 + ((new - old) * (new + old)) @ self.l2 / 2

    @property
    def in_norm(self) -> Array:
        return self.l1 > 0

    def thresholded(self, point: Array, step: Array | float) -> Array:
        return soft_threshold(point, step * self.l1)

    def dual_norms(self, pull: Array, allowance: Array | None = None) -> Array:
        size = np.abs(pull)
        if allowance is not None:
            size -= allowance
        size *= self._inverse_l1
        return size

    @cached_property
    def _inverse_l1(self) -> Array:
        return 1 / np.maximum(self.l1, TINY)

    def violation(self, coefs: Array, pull: Array, alphas: Array | float) -> Array:
        l1 = alphas * self.l1
        return np.where(coefs == 0, soft_threshold(pull, l1), pull - np.copysign(l1, coefs))

    def take(self, index: Index) -> Self:
        if index is ALL:
            return self
        bounds = self.bounds and (self.bounds[0][index], self.bounds[1][index])
        return type(self)(self.l1[index], self.l2[index], bounds)

    def confine(self, coefs: Array, signs: Array) -> Array:
        """A coefficient that has crossed its kink goes back to zero."""
        return self.clip(np.where(coefs * signs * self.l1 < 0, 0.0, coefs))

    def pull(self, coefs: Array, corr: Array, alphas: Array | float) -> Array:
        """The same, less any part that a bound pushes back."""
        pull = corr - alphas * self.l2 * coefs
        if self.bounds is None:
            return pull
        balance = alphas * self.l1 * np.sign(coefs)
        pull = np.where(coefs <= self.bounds[0], np.maximum(pull, balance), pull)
        return np.where(coefs >= self.bounds[1], np.minimum(pull, balance), pull)

    def active_signs(self, coefs: Array) -> Array:
        """The signs of the coefficients that are held neither at zero nor at a bound; else 0."""
        if self.bounds is None:
            return np.sign(coefs)
        return np.sign(coefs) * ((self.bounds[0] < coefs) & (coefs < self.bounds[1]))

    @property
    def piecewise_linear(self) -> bool:
        """Whether this is a lasso whose only bounds, if any, keep penalised features positive."""
        if self.l2.any():
            return False
        if self.bounds is None:
            return True
        lower, upper = self.bounds
        simple_lower = (lower == -np.inf) | ((lower == 0) & self.in_norm)
        return bool((simple_lower & (upper == np.inf)).all())

    def with_free_column(self) -> Self:
        """The same, and one more coefficient that has neither penalty nor bounds."""
        bounds = self.bounds and (
            np.append(self.bounds[0], -np.inf),
            np.append(self.bounds[1], np.inf),
        )
        return type(self)(np.append(self.l1, 0), np.append(self.l2, 0), bounds)

    def repeated(self, count: int) -> Self:
        """The same for each of several outputs, whose coefficients follow one another."""
        return self if count == 1 else self.take(np.tile(np.arange(len(self.l1)), count))
