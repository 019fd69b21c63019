"""The penalty of the lasso, ridge and the elastic net: its norm is Σ l1ⱼ |wⱼ|.

It treats each column by itself, so once the signs are known the optimum solves a linear system.
The pivoting solvers rest on that, and serve this penalty alone.
"""

from collections.abc import Callable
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

    def norm_change(self, old: Array, new: Array) -> Array:
        return (np.abs(new) - np.abs(old)) @ self.l1

    def proximal(self, point: Array, step: Array | float) -> Array:
        """The w within bounds that minimises step · value(w) + |w − point|² / 2."""
        return self.clip(soft_threshold(point, step * self.l1) / (1 + step * self.l2))

    def proximal_map(self, steps: Array) -> Callable[[Array], Array]:
        thresholds, kept = steps * self.l1, 1 / (1 + steps * self.l2) if self.l2.any() else None

        def proximal(point: Array) -> Array:
            found = soft_threshold(point, thresholds)
            return self.clip(found if kept is None else found * kept)

        return proximal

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
        return self if index is ALL else type(self)(*self._parts(index))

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
        return type(self)(*self._parts_with_free_column())
