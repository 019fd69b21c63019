"""What the certificate, the screening and the iterative solver may ask of a penalty.

Every penalty is alpha (norm(w) + Σ l2ⱼ wⱼ² / 2), within bounds. A new one defines its norm.
Coefficients run along the last axis; any axes before it are targets or alphas.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Self

import numpy as np

from shrinkage.data.storage import Array, Index

Parts = tuple[Array, Array, tuple[Array, Array] | None]  # l1, l2 and the bounds


class Penalty(ABC):
    l1: Array  # each column's weight in the norm
    l2: Array
    bounds: tuple[Array, Array] | None

    @abstractmethod
    def norm(self, coefs: Array) -> Array:
        """The part of the penalty that has a kink at zero, and so gives exact zeros."""

    @abstractmethod
    def norm_change(self, old: Array, new: Array) -> Array:
        """norm(new) − norm(old), without losing a small difference to rounding."""

    @abstractmethod
    def proximal_map(self, steps: Array) -> Callable[[Array], Array]:
        """From z, the w within bounds that minimises step · value(w) + ‖units ∘ (w − z)‖² / 2.

        `steps` is a column, with a row for each fit.
        """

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

    @abstractmethod
    def with_free_column(self) -> Self:
        """The same, and one more coefficient that has neither penalty nor bounds."""

    def repeated(self, count: int) -> Self:
        """The same for each of several outputs, whose coefficients follow one another."""
        return self if count == 1 else self.take(np.tile(np.arange(len(self.l1)), count))

    def whole(self, index: Array) -> Array:
        """These columns, and all that the norm cannot judge apart from them."""
        return index

    @property
    def tasks(self) -> int:
        """How many targets' coefficients follow one another, over the same columns."""
        return 1

    @property
    def units(self) -> Array | float:
        """Of the coefficients, in which `proximal_map` has a closed form."""
        return 1.0

    @property
    def in_norm(self) -> Array:
        """Which columns the norm bears on."""
        return self.l1 > 0

    @property
    def free(self) -> Array:
        """Which columns have no penalty at all."""
        return ~self.in_norm & (self.l2 == 0)

    def ridge(self, coefs: Array) -> Array:
        return (coefs * coefs) @ self.l2 / 2

    def value(self, coefs: Array) -> Array:
        """The penalty at alpha 1."""
        return self.norm(coefs) + self.ridge(coefs)

    def change(self, old: Array, new: Array) -> Array:
        """value(new) − value(old), without losing a small difference to rounding."""
        return self.norm_change(old, new) + ((new - old) * (new + old)) @ self.l2 / 2

    def clip(self, coefs: Array) -> Array:
        return coefs if self.bounds is None else np.clip(coefs, *self.bounds)

    def active_signs(self, coefs: Array) -> Array:
        """The signs of the coefficients that are held neither at zero nor at a bound; else 0."""
        if self.bounds is None:
            return np.sign(coefs)
        return np.sign(coefs) * ((self.bounds[0] < coefs) & (coefs < self.bounds[1]))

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

    def first_alpha(self, corr: Array) -> float:
        """At which the first penalised column would enter a fit that has none."""
        return float((self.entry_alphas(corr) * self.in_norm).max())

    def share_drawn(self, corr: Array, alpha: float) -> float:
        """The share of the columns that these correlations pull to enter at this alpha."""
        return float(np.mean(self.entry_alphas(corr) >= alpha))

    def _parts(self, index: Index) -> Parts:
        bounds = self.bounds and (self.bounds[0][index], self.bounds[1][index])
        return self.l1[index], self.l2[index], bounds

    def _parts_with_free_column(self) -> Parts:
        bounds = self.bounds and (
            np.append(self.bounds[0], -np.inf),
            np.append(self.bounds[1], np.inf),
        )
        return np.append(self.l1, 0), np.append(self.l2, 0), bounds
