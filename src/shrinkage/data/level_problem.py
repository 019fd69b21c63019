"""Least squares from the moments of a table with many levels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from shrinkage import costs
from shrinkage.data.columns import Columns
from shrinkage.data.levels import Layout, LevelMoments
from shrinkage.data.problem import Problem
from shrinkage.data.rows import Rows
from shrinkage.data.storage import ALL, STRIP, Array, Index, blocks_of, widened


@dataclass(frozen=True)
class LevelColumns(Columns):
    """Z'Z in three blocks. Among the levels it is `overlaps` less the outer product of `means`."""

    layout: Layout
    among_ordinary: Array
    across: Array  # by level and ordinary column
    overlaps: Any  # sparse, and diagonal within a category
    means: Array

    def take(self, index: Index) -> "LevelColumns":
        if index is ALL:
            return self
        places = np.full(self.layout.width, -1)
        places[index] = np.arange(len(places[index]))
        ordinary, levels = (
            (places[kind] >= 0).nonzero()[0] for kind in (self.layout.ordinary, self.layout.levels)
        )
        layout = Layout(
            places[self.layout.ordinary[ordinary]],
            places[self.layout.levels[levels]],
            int(np.count_nonzero(levels < self.layout.largest)),
        )
        return LevelColumns(
            layout,
            self.among_ordinary[np.ix_(ordinary, ordinary)],
            self.across[np.ix_(levels, ordinary)],
            self.overlaps[levels][:, levels],
            self.means[levels],
        )

    def gram(self, index: Index | int = ALL) -> Array:
        width = self.layout.width
        wanted = np.atleast_1d(np.arange(width)[index])
        rows = np.empty((len(wanted), width))
        for block in blocks_of(len(wanted), STRIP):
            rows[block] = self.times((wanted[block, None] == np.arange(width)).astype(float))
        return rows[0] if isinstance(index, int) else rows

    def times(self, coefs: Array) -> Array:
        slopes, effects = coefs[:, self.layout.ordinary], coefs[:, self.layout.levels]
        of_levels = slopes @ self.across.T + (self.overlaps @ effects.T).T
        of_levels -= (effects @ self.means)[:, None] * self.means
        return self.layout.joined(slopes @ self.among_ordinary + effects @ self.across, of_levels)

    def scaled(self, factors: Array) -> "LevelColumns":
        """Each column multiplied by its factor."""
        ordinary, levels = factors[self.layout.ordinary], factors[self.layout.levels]
        return LevelColumns(
            self.layout,
            self.among_ordinary * ordinary * ordinary[:, None],
            self.across * ordinary * levels[:, None],
            (self.overlaps * levels * levels[:, None]).tocsr(),
            self.means * levels,
        )


class LevelProblem(Problem):
    """Tall data with an intercept, whose Gram matrix is mostly the zeros between levels."""

    columns: LevelColumns
    sparse = True

    def __init__(self, moments: LevelMoments, source: Rows) -> None:
        layout, weight, ordinary = moments.layout, moments.weight, len(moments.layout.ordinary)
        variance = np.concatenate([moments.variance, moments.y_squares / weight])
        super().__init__(source, moments.count, weight, moments.mean, variance, layout.width, True)
        cross, sums = moments.ordinary.cross / weight, moments.sums / weight
        self.columns = LevelColumns(
            layout, cross[:ordinary], sums[:, :ordinary], moments.overlaps / weight, moments.shares
        ).scaled(self.inverse_unit)
        self.xy = layout.joined(cross[ordinary:], sums[:, ordinary:].T) * self.inverse_unit
        self.xy *= (self.y_unit > 0)[:, None]
        self.entries = (cross.size + sums.size) // costs.DENSE_ENTRIES + moments.overlaps.nnz
        self._extremes = moments.ranges

    def residuals(self, index: Index, coefs: Array, target: int | Array) -> tuple[Array, Array]:
        coefs, start = widened(coefs, index, self.features), self.xy[target]
        corr = start - self.columns.times(coefs)
        return corr, np.maximum(self.y_unit[target] ** 2 - np.vecdot(coefs, start + corr), 0)

    def _ranges(self) -> Array:
        assert self._extremes is not None
        return self._extremes

    def _masked(self, keep: Array) -> Columns:
        return self.columns.scaled(keep.astype(float))
