"""A category of many levels, allowed for in the search without a column for each level.

Its levels get a ridge penalty λ, as random effects do. Given the other coefficients, a level's
effect is then its mean residual times n / (n + λ), for its weight n. Putting that back leaves plain
least squares on rows that have lost a share 1 − √(λ / (n + λ)) of their level's mean.
"""

from dataclasses import dataclass, replace

import numpy as np

from shrinkage.data.rows import Batch
from shrinkage.data.storage import Array
from shrinkage.solvers.result import Fits


@dataclass(frozen=True)
class LevelEffects:
    means: Array  # by level: of the columns of X and then of y, less those of all rows
    trust: Array  # by level: n / (n + λ)

    @classmethod
    def of(cls, batch: Batch, levels: Array, count: int) -> "LevelEffects":
        """From training rows and their levels, of which there are `count`."""
        from scipy.sparse import csr_array

        weights, rows = batch.weights / batch.weights.mean(), len(batch)
        members = csr_array((weights, (levels, np.arange(rows))), (count, rows))
        sizes = members.sum(1)
        sums = np.hstack([members @ batch.X, members @ batch.y])
        means = (sums - np.outer(sizes, sums.sum(0) / rows)) / np.where(sizes, sizes, 1)[:, None]

        # λ is the variance within levels over that between them, from a one-way ANOVA.
        y, filled = batch.y[:, 0] - weights @ batch.y[:, 0] / rows, np.count_nonzero(sizes)
        within = weights @ (y - means[levels, -1]) ** 2 / max(rows - filled, 1)
        between = max(sizes @ means[:, -1] ** 2 - filled * within, 0) / rows
        total = sizes * between + within
        return cls(means, np.divide(sizes * between, total, out=np.zeros(count), where=total > 0))

    def removed_from(self, batch: Batch, levels: Array) -> Batch:
        """The training rows on which least squares finds the other coefficients."""
        lost = (self.means * (1 - np.sqrt(1 - self.trust))[:, None])[levels]
        return replace(batch, X=batch.X - lost[:, :-1], y=batch.y - lost[:, -1:])

    def given(self, fits: Fits) -> Array:
        """Each level's effect, by target, alpha and level."""
        explained = fits.linear_predictor(self.means[:, :-1]) - fits.intercepts[..., None]
        return self.trust * (self.means[:, -1] - explained)
