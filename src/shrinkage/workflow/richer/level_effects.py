"""A category of many levels, allowed for in the search without a column for each level.

Its levels get a ridge penalty λ, as random effects do. Given the other coefficients, a level's
effect is then its mean residual times its *trust*, n / (n + λ) for n rows. Putting that back leaves
plain least squares, on moments that have lost that share of what the level's mean adds to them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shrinkage.data.moments import Moments
from shrinkage.data.rows import Batch
from shrinkage.data.storage import Array
from shrinkage.solvers.result import Fits

MOST_TRUST = 1 - 1e-6  # so that a column which is constant within levels is not left as rounding


@dataclass(frozen=True)
class LevelSums:
    """For each level that some rows have: its weight, and its weighted sums of [X y] − `shift`."""

    levels: Array
    weights: Array
    sums: Array
    shift: Array

    @classmethod
    def of(cls, batch: Batch, levels: Array) -> LevelSums:
        order = np.argsort(levels, kind="stable")
        present, starts = np.unique(levels[order], return_index=True)
        columns, weights = np.vstack([batch.X.T, batch.y.T]).take(order, 1), batch.weights[order]
        shift = columns[:, :1].copy()
        columns -= shift
        columns *= weights
        sums = np.add.reduceat(columns, starts, axis=1).T
        return cls(present, np.add.reduceat(weights, starts), sums, shift.ravel())

    def of_columns(self, index: Array) -> LevelSums:
        with_y = np.append(index, -1)
        return replace(self, sums=self.sums[:, with_y], shift=self.shift[with_y])


@dataclass(frozen=True)
class LevelEffects:
    """Arrays run over the levels."""

    weights: Array
    means: Array  # of the columns of X and then of y, less those of all rows
    trust: Array

    @classmethod
    def of(cls, parts: Sequence[LevelSums], count: int, y: Array, weights: Array) -> LevelEffects:
        """From the training rows' sums, targets and weights. There are `count` levels."""
        sizes, sums = np.zeros(count), np.zeros((count, len(parts[0].shift)))
        for part in parts:
            sizes[part.levels] += part.weights
            sums[part.levels] += part.sums + np.outer(part.weights, part.shift - parts[0].shift)
        sums -= np.outer(sizes, sums.sum(0) / sizes.sum())
        means = sums / np.where(sizes > 0, sizes, 1)[:, None]

        # λ is the variance within levels over that between them, from a one-way ANOVA.
        rows, filled, shares = len(y), int(np.count_nonzero(sizes)), sizes / sizes.sum()
        of_means = shares @ means[:, -1] ** 2
        within = (
            max(np.cov(y, aweights=weights, ddof=0) - of_means, 0) * rows / max(rows - filled, 1)
        )
        signal = rows * shares * max(of_means - within * filled / rows, 0)
        trust = np.divide(signal, signal + within, out=np.zeros(count), where=signal > 0)
        return cls(sizes, means, np.minimum(trust, MOST_TRUST))

    def removed_from(self, moments: Moments) -> Moments:
        """The training moments on which least squares finds the other coefficients."""
        lost = (self.means * np.sqrt(self.weights * self.trust)[:, None])[self.trust > 0]
        squares = lost.T @ lost
        y_squares = np.maximum(moments.y_squares - squares[-1, -1], 0)
        return replace(moments, cross=moments.cross - squares[:, :-1], y_squares=y_squares)

    def given(self, fits: Fits, levels: Array) -> Array:
        """The effects of these levels, with a last axis for them."""
        present, places = np.unique(levels, return_inverse=True)
        means = self.means[present]
        explained = fits.linear_predictor(means[:, :-1]) - fits.intercepts[..., None]
        return (self.trust[present] * (means[:, -1] - explained))[..., places]
