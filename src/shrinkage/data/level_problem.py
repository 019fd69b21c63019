"""Least squares from the moments of a table with many levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.sparse import coo_array

from shrinkage import costs
from shrinkage.data.columns import Columns
from shrinkage.data.levels import Layout, LevelMoments
from shrinkage.data.problem import Problem
from shrinkage.data.rows import Rows
from shrinkage.data.storage import ALL, STRIP, Array, Index, blocks_of, widened


class InOrder(NamedTuple):
    """The blocks of `LevelColumns` spread over all columns, so that a product reorders nothing."""

    ordinary: Array  # their places
    overlaps: Any
    rows: Array  # of the Gram matrix, for each ordinary column; and then the means

    def times(self, coefs: Array) -> Array:
        along = coefs @ self.rows.T
        found = np.hstack([coefs[:, self.ordinary], -along[:, -1:]]) @ self.rows
        found += (self.overlaps @ coefs.T).T
        found[:, self.ordinary] += along[:, :-1]
        return found


@dataclass(frozen=True)
class LevelColumns(Columns):
    """Z'Z in three blocks. Among the levels it is `overlaps` less the outer product of `means`."""

    layout: Layout
    among_ordinary: Array
    across: Array  # by level and ordinary column
    overlaps: Any  # sparse, and diagonal within a category
    means: Array

    def take(self, index: Index) -> LevelColumns:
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
        return self._in_order.times(coefs)

    def roughly_times(self, coefs: Array) -> Array:
        return self._in_single.times(coefs)

    @cached_property
    def _in_order(self) -> InOrder:
        layout, pairs = self.layout, self.overlaps.tocoo()
        places = layout.levels[pairs.row], layout.levels[pairs.col]
        overlaps = coo_array((pairs.data, places), shape=(layout.width,) * 2).tocsr()
        # The ordinary block is in `rows` and in its transpose, so each has half of it.
        rows = layout.joined(self.among_ordinary / 2, self.across.T)
        means = layout.joined(np.zeros(len(rows)), self.means)
        return InOrder(layout.ordinary, overlaps, np.vstack([rows, means]))

    @cached_property
    def _in_single(self) -> InOrder:
        ordinary, overlaps, rows = self._in_order
        return InOrder(ordinary, overlaps.astype(np.float32), rows.astype(np.float32))

    def scaled(self, factors: Array) -> LevelColumns:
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
