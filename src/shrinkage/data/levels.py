"""Rows whose categories have many levels, and their moments.

No two indicators of one category share a row. So a row needs one number for each category, and
the moments need a count for each level and its sums of the ordinary columns: nothing grows with
the square of the levels.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array, hstack

from shrinkage.data.moments import Moments, merged, moments_of
from shrinkage.data.rows import Batch
from shrinkage.data.storage import ALL, Array, Index, Matrix, take, widened

WHOLE = 1 - 1e-12  # a level with this share of the weight is constant, but for rounding


@dataclass(frozen=True)
class Layout:
    """Where the two kinds of column stand in X."""

    ordinary: Array
    levels: Array  # the indicators, those of the largest category first
    largest: int  # how many that category has

    @property
    def width(self) -> int:
        return len(self.ordinary) + len(self.levels)

    def widened(self, count: int) -> Layout:
        """With so many more ordinary columns at the end."""
        return replace(self, ordinary=np.append(self.ordinary, self.width + np.arange(count)))

    def joined(self, ordinary: Array, levels: Array) -> Array:
        """Values for the two kinds of column, along the last axis, in the order of X."""
        whole = np.empty((*ordinary.shape[:-1], self.width))
        whole[..., self.ordinary], whole[..., self.levels] = ordinary, levels
        return whole


@dataclass(frozen=True)
class LevelMatrix:
    """X as ordinary columns and codes. Where that is of no help, it acts as a sparse matrix."""

    layout: Layout
    ordinary: Array
    codes: Array  # by row and category: a place in `layout.levels`, or -1 for none
    stand_ins: Array | None = None  # by category: what a code of -1 is multiplied as, if not 0

    __array_ufunc__ = None  # so that NumPy leaves `array @ X` to `__rmatmul__`

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.codes), self.layout.width

    def __getitem__(self, key: tuple[Index, Index]) -> Matrix:
        rows, columns = key
        if not (isinstance(columns, slice) and columns == ALL):
            return self.tocsr()[rows, columns]
        return replace(self, ordinary=take(self.ordinary, rows), codes=self.codes[rows])

    def __matmul__(self, coefs: Array) -> Array:
        found, of_levels = self.ordinary @ coefs[self.layout.ordinary], coefs[self.layout.levels]
        for category, codes in enumerate(self.codes.T):
            effects = of_levels[codes]
            unknown = 0 if self.stand_ins is None else self.stand_ins[category] @ of_levels
            effects[codes < 0] = unknown
            found += effects
        return found

    def __rmatmul__(self, values: Array) -> Array:
        """For training rows, in which an unknown level counts as 0."""
        return self.layout.joined(values @ self.ordinary, values @ self.indicators)

    def stacked(self, parts: Sequence[LevelMatrix]) -> LevelMatrix:
        """The rows of all the parts, which have this one's layout."""
        ordinary = np.concatenate([part.ordinary for part in parts])
        return replace(self, ordinary=ordinary, codes=np.concatenate([p.codes for p in parts]))

    def columns(self, index: Array) -> Array:
        """Some columns in full."""
        if np.isin(index, self.layout.ordinary).all():
            return self.ordinary[:, np.searchsorted(self.layout.ordinary, index)]
        return self @ (np.arange(self.layout.width)[:, None] == index).astype(float)

    @cached_property
    def indicators(self) -> Any:
        """The level columns alone, as a SciPy matrix."""
        known = self.codes >= 0
        starts = np.append(0, known.sum(1).cumsum())
        entries = np.ones(starts[-1]), self.codes[known], starts
        return csr_array(entries, (len(known), len(self.layout.levels)))

    def tocsr(self) -> Any:
        order = np.argsort(np.concatenate([self.layout.ordinary, self.layout.levels]))
        both = hstack([csr_array(self.ordinary), self.indicators], format="csr")[:, order]
        both.sort_indices()
        return both

    def tocsc(self) -> Any:
        return self.tocsr().tocsc()

    def toarray(self) -> Array:
        return self.layout.joined(self.ordinary, self.indicators.toarray())


@dataclass(frozen=True)
class LevelMoments:
    """What `Moments` holds, for a `LevelMatrix`."""

    layout: Layout
    ordinary: Moments
    sums: Array  # by level: weighted sums of the centred ordinary columns, then of the targets
    overlaps: Any  # sparse: the weight of the rows that have both of two levels

    @property
    def count(self) -> int:
        return self.ordinary.count

    @property
    def weight(self) -> float:
        return self.ordinary.weight

    @property
    def y_squares(self) -> Array:
        return self.ordinary.y_squares

    @cached_property
    def shares(self) -> Array:
        """Each level's share of the weight, which is its indicator's mean."""
        shares = self.overlaps.diagonal() / self.weight
        return np.where(shares > WHOLE, 1, shares)

    @cached_property
    def mean(self) -> Array:
        means, y_means = np.split(self.ordinary.mean, [len(self.layout.ordinary)])
        return np.concatenate([self.layout.joined(means, self.shares), y_means])

    @cached_property
    def variance(self) -> Array:
        return self.layout.joined(self.ordinary.variance, self.shares * (1 - self.shares))

    @property
    def ranges(self) -> Array | None:
        of_levels = np.array([self.shares == 1, self.shares > 0])
        known = self.ordinary.ranges
        return None if known is None else self.layout.joined(known, of_levels)

    def written_out(self) -> Moments:
        """The same moments, as those of a matrix with a column for each level."""
        layout, plain, count = self.layout, self.ordinary, len(self.layout.ordinary)
        targets = np.arange(layout.width, layout.width + len(plain.y_squares))
        plain_rows = np.concatenate([layout.ordinary, targets])
        among_levels = self.overlaps.toarray() - self.weight * np.outer(self.shares, self.shares)
        varies = self.shares < 1
        cross = np.empty((layout.width + len(targets), layout.width))
        cross[plain_rows] = layout.joined(plain.cross, self.sums.T * varies)
        cross[layout.levels] = layout.joined(self.sums[:, :count], among_levels * varies)
        cross[layout.levels[~varies]] = 0
        shift, offset = np.zeros((2, len(cross)))
        shift[plain_rows], shift[layout.levels] = plain.shift, self.shares
        offset[plain_rows] = plain.offset
        return replace(plain, shift=shift, offset=offset, cross=cross, ranges=self.ranges)

    def residual_variance(self, index: Index, coefs: Array) -> Array:
        """The variance of y − Xw, for coefficients by target, alpha and column in `index`."""
        coefs, ordinary = widened(coefs, index, self.layout.width), len(self.layout.ordinary)
        slopes, effects = coefs[..., self.layout.ordinary], coefs[..., self.layout.levels]
        # By level, the sum of the residuals that the ordinary columns leave.
        left = self.sums[:, ordinary:].T[:, None] - slopes @ self.sums[:, :ordinary].T
        of_effects = (effects.reshape(-1, len(self.sums)) @ self.overlaps).reshape(effects.shape)
        change = np.vecdot(effects, of_effects - 2 * left) / self.weight
        change -= (effects @ self.shares) ** 2
        return np.maximum(self.ordinary.residual_variance(ALL, slopes) + change, 0)


def level_moments_of(batch: Batch, index: Array | None, ranges: bool) -> LevelMoments | None:
    """The moments of the batch, or of its rows in `index`. None if they have no weight."""
    batch = (batch if index is None else batch.take(index)).counted()
    X: LevelMatrix = batch.X
    ordinary = moments_of(replace(batch, X=X.ordinary), None, ranges) if len(batch) else None
    if ordinary is None:
        return None
    centred = np.hstack([X.ordinary, batch.y]) - ordinary.shift
    centred -= ordinary.offset
    indicators = X.indicators
    weighted = (indicators.T * batch.weights).tocsr()
    return LevelMoments(X.layout, ordinary, weighted @ centred, weighted @ indicators)


def merged_level_moments(parts: Sequence[LevelMoments]) -> LevelMoments:
    """The moments of all the parts' rows together."""
    ordinary = merged([part.ordinary for part in parts])
    assert ordinary is not None
    # Each part's sums are about its own mean, and move to the common one.
    moves = [
        (part.ordinary.shift - ordinary.shift) + (part.ordinary.offset - ordinary.offset)
        for part in parts
    ]
    sums = np.array([part.overlaps.diagonal() for part in parts]).T @ np.array(moves)
    for part in parts:
        sums += part.sums
    overlaps = sum((part.overlaps for part in parts[1:]), parts[0].overlaps)
    return LevelMoments(parts[0].layout, ordinary, sums, overlaps)
