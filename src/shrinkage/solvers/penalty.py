"""What the certificate, the screening and the iterative solver may ask of a penalty.

Every penalty is alpha (norm(w) + Σ l2ⱼ wⱼ² / 2), within bounds. A new one defines its norm.
Coefficients run along the last axis; any axes before it are targets or alphas.
"""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np

from shrinkage.data.storage import Array, Index


class Penalty(ABC):
    l2: Array
    bounds: tuple[Array, Array] | None

    @abstractmethod
    def norm(self, coefs: Array) -> Array:
        """The part of the penalty that has a kink at zero, and so gives exact zeros."""

    @property
    @abstractmethod
    def in_norm(self) -> Array:
        """Which columns the norm bears on."""

    @abstractmethod
    def thresholded(self, point: Array, step: Array | float) -> Array:
        """The w that minimises step · norm(w) + |w − point|² / 2."""

    @abstractmethod
    def dual_norms(self, pull: Array, allowance: Array | None = None) -> Array:
        """For each column, the alpha that would just hold it at zero against this pull.

        The largest is the dual norm. Pulls are first reduced by the allowance for rounding.
        """

    @abstractmethod
    def violation(self, coefs: Array, pull: Array, alphas: Array | float) -> Array:
        """How far each coefficient is from its optimality condition, and in which direction."""

    @abstractmethod
    def take(self, index: Index) -> Self:
        """The penalty on some of the columns."""

    @property
    def free(self) -> Array:
        """Which columns have no penalty at all."""
        return ~self.in_norm & (self.l2 == 0)

    def ridge(self, coefs: Array) -> Array:
        return (coefs * coefs) @ self.l2 / 2

    def value(self, coefs: Array) -> Array:
        """The penalty at alpha 1."""
        return self.norm(coefs) + self.ridge(coefs)

    def proximal(self, point: Array, step: Array | float) -> Array:
        """The w within bounds that minimises step · value(w) + |w − point|² / 2."""
        return self.clip(self.thresholded(point, step) / (1 + step * self.l2))

    def clip(self, coefs: Array) -> Array:
        return coefs if self.bounds is None else np.clip(coefs, *self.bounds)

    def confine(self, coefs: Array, signs: Array) -> Array:
        """Coefficients that were carried on from some with these signs, made allowable again."""
        return self.clip(coefs)

    def pull(self, coefs: Array, corr: Array, alphas: Array | float) -> Array:
        """Minus the gradient of the loss and the ridge, given the residual's correlations."""
        return corr - alphas * self.l2 * coefs

    def entry_alphas(self, corr: Array, allowance: Array | None = None) -> Array:
        """For columns at zero with these correlations, the alphas below which they would enter."""
        if self.bounds is not None:  # a bound at zero takes up any pull towards it
            corr = np.where(np.where(corr > 0, self.bounds[1] > 0, self.bounds[0] < 0), corr, 0)
        return self.dual_norms(corr, allowance)
