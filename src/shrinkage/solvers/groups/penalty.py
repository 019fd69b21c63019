"""The penalty of the group lasso and of the multi-task lasso: its norm is Σ ‖l1 ∘ w of a group‖₂.

Within a group, l2 goes with the square of l1. Bounds can only fix a coefficient's sign.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from shrinkage.data.storage import Array, Index
from shrinkage.data.tasks import of_first_task
from shrinkage.solvers.groups.grouping import Grouping
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.tolerances import TINY


@dataclass(frozen=True)
class GroupPenalty(Penalty):
    l1: Array
    l2: Array
    bounds: tuple[Array, Array] | None
    grouping: Grouping  # a column outside the norm is a group of its own

    @property
    def tasks(self) -> int:
        return self.grouping.tasks

    @cached_property
    def units(self) -> Array:
        """l1 over its group's weight, so that ‖l1 ∘ w‖ = weight · ‖units ∘ w‖.

        In these units the norm is a plain length, whose threshold has a closed form. The weights
        are such that a group's columns, each divided by its unit, have a mean variance of 1.
        """
        grouping, l1 = self.grouping, np.maximum(self.l1[: self.grouping.width], TINY)
        relative = l1 / grouping.on_columns(grouping.of_first(l1))
        mean_variance = grouping.sums(relative**-2) / grouping.sizes
        return grouping.for_each_task(relative * grouping.on_columns(np.sqrt(mean_variance)))

    @cached_property
    def weights(self) -> Array:
        """Of each group's length in those units."""
        return self.grouping.of_first(self.l1) / self.grouping.of_first(self.units)

    @cached_property
    def ridges(self) -> Array:
        """Each group's l2, in those units."""
        return self.grouping.of_first(self.l2 / self.units**2)

    def lengths(self, coefs: Array) -> Array:
        return self.grouping.lengths(coefs * self.units)

    def norm(self, coefs: Array) -> Array:
        return self.lengths(coefs) @ self.weights

    def norm_change(self, old: Array, new: Array) -> Array:
        of_squares = self.grouping.inner((new - old) * self.units, (new + old) * self.units)
        return of_squares / (self.lengths(old) + self.lengths(new) + TINY) @ self.weights

    def proximal_map(self, steps: Array) -> Callable[[Array], Array]:
        thresholds, kept = steps * self.weights + TINY, 1 / (1 + steps * self.ridges)

        def proximal(point: Array) -> Array:
            point = self.clip(point)
            return self.grouping.scaled(point, kept * _beyond(self.lengths(point), thresholds))

        return proximal

    def dual_norms_by_group(self, pull: Array) -> Array:
        return self.grouping.lengths(pull / self.units) / np.maximum(self.weights, TINY)

    def dual_norms(self, pull: Array, allowance: Array | None = None) -> Array:
        size = pull if allowance is None else np.maximum(np.abs(pull) - allowance, 0)
        return self.grouping.spread(self.dual_norms_by_group(size))

    def violation(self, coefs: Array, pull: Array, alphas: Array | float) -> Array:
        grouping, lengths = self.grouping, self.lengths(coefs)
        is_zero = lengths == 0
        unheld = np.where(is_zero, _beyond(self.dual_norms_by_group(pull), alphas), 1)
        slopes = grouping.scaled(coefs * self.units**2, alphas * self.weights / (lengths + is_zero))
        return grouping.scaled(pull, unheld) - slopes

    def confine(self, coefs: Array, signs: Array) -> Array:
        """What was at zero stays there."""
        return self.clip(coefs * (signs != 0))

    def pull(self, coefs: Array, corr: Array, alphas: Array | float) -> Array:
        """The same, less any part that a bound pushes back."""
        pull = corr - alphas * self.l2 * coefs if self.has_ridge else corr
        return pull if self.bounds is None else np.where(coefs == 0, self.clip(pull), pull)

    @cached_property
    def has_ridge(self) -> bool:
        return bool(self.l2.any())

    def whole(self, index: Array) -> Array:
        chosen = np.zeros(self.grouping.count, bool)
        chosen[self.grouping.labels[index % self.grouping.width]] = True
        return self.grouping.columns_of(chosen)

    def take(self, index: Index) -> Self:
        """With several tasks, `index` must hold the same columns of each in turn."""
        if isinstance(index, slice):
            return self
        labels = self.grouping.labels[of_first_task(index, self.tasks)]
        return type(self)(*self._parts(index), Grouping(labels, self.tasks))

    def with_free_column(self) -> Self:
        labels = np.append(self.grouping.labels, self.grouping.count)
        return type(self)(*self._parts_with_free_column(), Grouping(labels))

    def for_tasks(self, tasks: int) -> Self:
        """The same for the coefficients of so many targets, which follow one another."""
        index = np.tile(np.arange(self.grouping.width), tasks)
        return type(self)(*self._parts(index), Grouping(self.grouping.labels, tasks))


def _beyond(lengths: Array, thresholds: Array | float) -> Array:
    """The share of each length that lies beyond its threshold."""
    divisors = np.maximum(lengths, thresholds + TINY)
    return 1 - thresholds / divisors
