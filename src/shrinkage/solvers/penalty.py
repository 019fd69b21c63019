"""The one penalty: alpha (Σ l1ⱼ |wⱼ| + Σ l2ⱼ wⱼ² / 2), within bounds."""

from dataclasses import dataclass

import numpy as np

from shrinkage.data.storage import ALL, Array, Index


def soft_threshold(values: Array, threshold: Array) -> Array:
    """Move each value towards zero by the threshold, stopping at zero."""
    return values - np.minimum(np.maximum(values, -threshold), threshold)


@dataclass(frozen=True)
class Penalty:
    l1: Array
    l2: Array
    bounds: tuple[Array, Array] | None = None

    def take(self, index: Index) -> "Penalty":
        if index is ALL:
            return self
        bounds = self.bounds and (self.bounds[0][index], self.bounds[1][index])
        return Penalty(self.l1[index], self.l2[index], bounds)

    def with_free_column(self) -> "Penalty":
        """The same, and one more coefficient that has neither penalty nor bounds."""
        bounds = self.bounds and (
            np.append(self.bounds[0], -np.inf),
            np.append(self.bounds[1], np.inf),
        )
        return Penalty(np.append(self.l1, 0), np.append(self.l2, 0), bounds)

    @property
    def free(self) -> Array:
        return self.l1 + self.l2 == 0

    @property
    def piecewise_linear(self) -> bool:
        """Whether this is a lasso whose only bounds, if any, keep penalised features positive."""
        if self.l2.any():
            return False
        if self.bounds is None:
            return True
        lower, upper = self.bounds
        return bool((((lower == 0) & (self.l1 > 0) | (lower == -np.inf)) & (upper == np.inf)).all())

    def value(self, coefs: Array) -> Array:
        return np.abs(coefs) @ self.l1 + (coefs * coefs) @ self.l2 / 2

    def clip(self, coefs: Array) -> Array:
        return coefs if self.bounds is None else np.clip(coefs, *self.bounds)

    def proximal(self, point: Array, step: Array | float) -> Array:
        """The w that minimises step * penalty(w) + |w - point|² / 2."""
        return self.clip(soft_threshold(point, step * self.l1) / (1 + step * self.l2))

    def confine(self, coefs: Array, signs: Array) -> Array:
        """The nearest coefficients that respect the bounds and, where it is penalised, the sign."""
        return self.clip(np.where(coefs * signs * self.l1 < 0, 0.0, coefs))

    def pull(self, coefs: Array, corr: Array, alphas: Array | float) -> Array:
        """Minus the gradient of the smooth terms, less any part that a bound pushes back."""
        pull = corr - alphas * self.l2 * coefs
        if self.bounds is None:
            return pull
        balance = alphas * self.l1 * np.sign(coefs)
        pull = np.where(coefs <= self.bounds[0], np.maximum(pull, balance), pull)
        return np.where(coefs >= self.bounds[1], np.minimum(pull, balance), pull)

    def pull_at_zero(self, corr: Array) -> Array:
        """The size of the pull on coefficients that are zero."""
        if self.bounds is None:
            return np.abs(corr)
        return np.maximum(corr * (self.bounds[1] > 0), -corr * (self.bounds[0] < 0))

    def violation(self, coefs: Array, pull: Array, alphas: Array | float) -> Array:
        """How far each coefficient is from its optimality condition, and in which direction."""
        l1 = alphas * self.l1
        return np.where(coefs == 0, soft_threshold(pull, l1), pull - np.copysign(l1, coefs))
