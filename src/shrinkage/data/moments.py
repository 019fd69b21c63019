"""Weighted means and centred cross-products of [X y], which merge without loss."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from shrinkage.data.products import gram_matrix
from shrinkage.data.rows import Batch
from shrinkage.data.storage import (
    ALL,
    EPS,
    STRIP,
    Array,
    Index,
    blocks_of,
    extremes,
    is_float64,
    is_sparse,
    product,
    scaled,
    shifted,
    take,
    to_host,
)

DWARFED = 100  # squares about a point this many variances from the mean lose two digits
SHIFT_ATTEMPTS = 3  # a mean found from spoilt sums may itself be too rough a shift
UNCOPIED_ROWS = 16  # for each column, in a block that is a view of X
GUESS_FROM_ENTRIES, GUESS_ROWS = 2**21, 64  # on so large an X, a shift is guessed from so few rows
FEW_CONSTANT = 5


@dataclass(frozen=True)
class Moments:
    """The mean is `shift + offset`: one float cannot hold a mean of 1e8 to 1e-16 of a spread."""

    count: int  # rows of positive weight
    weight: float
    shift: Array
    offset: Array
    cross: Array  # centred [X y]' X: one row per feature, then one per target
    y_squares: Array
    ranges: Array | None = None  # the least and greatest value of each feature, if asked for

    @cached_property
    def mean(self) -> Array:
        return self.shift + self.offset

    @cached_property
    def variance(self) -> Array:
        return np.maximum(self.cross.diagonal(), 0) / self.weight

    def of_columns(self, index: Array) -> Moments:
        """The moments of some of X's columns, and of the targets."""
        with_targets = np.append(index, np.arange(self.cross.shape[1], len(self.cross)))
        return replace(
            self,
            shift=self.shift[with_targets],
            offset=self.offset[with_targets],
            cross=self.cross[with_targets].take(index, axis=1),
            ranges=None,
        )

    def residual_variance(self, index: Index, coefs: Array) -> Array:
        """The variance of y − Xw, for coefficients by target, alpha and column in `index`."""
        features = self.cross.shape[1]
        xx, xy = self.cross[:features][index], self.cross[features:, None, index]
        xx = xx if index is ALL else take(xx, index, axis=1)
        squares = self.y_squares[:, None] + np.vecdot(coefs, coefs @ xx - 2 * xy)
        return np.maximum(squares, 0) / self.weight


def moments_of(batch: Batch, index: Array | None = None, ranges: bool = False) -> Moments | None:
    """The moments of the batch, or of its rows in `index`. None if they have no weight.

    Sums about 0 need no copy of X. Where a column's mean then turns out to dwarf its spread, the
    rows are summed again about that mean.
    """
    features, shift = batch.X.shape[1], _likely_shift(batch, index)
    with np.errstate(all="ignore"):
        for _ in range(SHIFT_ATTEMPTS):
            sums = None
            for block in batch.blocks(index, _block_rows(batch, index, shift)):
                sums = sums or RunningSums(block, shift, ranges)
                sums.add(block)
            if sums is None:
                return None
            moments = sums.centred()
            require_finite(moments.cross.diagonal(), moments.y_squares)
            mean = moments.mean[:features]
            if not dwarfed(moments.offset[:features], moments.variance, mean).any():
                break
            shift = shift_for(mean, moments.variance)
    return moments


def _block_rows(batch: Batch, index: Array | None, shift: Array | None) -> int:
    """Each block costs a pass over a p × p matrix, so it has p rows, and more if it is no copy."""
    if is_sparse(batch.X):
        return len(batch)
    scattered = index is not None and len(index) and index[-1] - index[0] >= len(index)
    copied = scattered or shift is not None or batch.weight is not None or not is_float64(batch.X)
    return batch.X.shape[1] * (1 if copied else UNCOPIED_ROWS)


class RunningSums:
    """Weighted sums of products of [X − shift, y − its first block's mean, 1], block by block."""

    def __init__(self, first: Batch, shift: Array | None, ranges: bool) -> None:
        features, targets = first.X.shape[1], first.y.shape[1]
        self.shift, self.y_shift = shift, first.weights @ first.y / first.weights.sum()
        self.count = 0
        # By X's columns, then the targets, then the ones; against X's columns.
        self.with_x = np.zeros((features + targets + 1, features))
        self.side_sums, self.side_squares = np.zeros((2, targets + 1))  # of the targets and ones
        self.ranges: list[Array] | None = [] if ranges else None

    def add(self, block: Batch) -> None:
        X, side = shifted(block.X, self.shift), np.empty((len(self.side_sums), len(block)))
        np.subtract(block.y.T, self.y_shift[:, None], out=side[:-1])
        side[-1] = 1
        if block.weight is not None:  # each factor of a product carries the weight's root
            root = np.sqrt(block.weight)
            X, side = scaled(X, root), side * root
        among_x, with_side = self.with_x[: X.shape[1]], self.with_x[X.shape[1] :]
        if not self.count and isinstance(X, np.ndarray):
            np.matmul(X.T, X, out=among_x)  # so that no second matrix is needed
        else:
            among_x += gram_matrix(X)
        with_side += product(side, X)
        self.side_sums += side @ side[-1]
        self.side_squares += np.vecdot(side, side)
        self.count += len(block)
        if self.ranges is not None:
            self.ranges.append(extremes(block.X))

    def centred(self) -> Moments:
        """Move the sums to the mean, in place: Σ (u − ū)(v − v̄) = Σ uv − v̄ Σ u."""
        features, weight = self.with_x.shape[1], self.side_sums.item(-1)
        sums = np.concatenate([self.with_x[-1], self.side_sums[:-1]])
        offset, cross = sums / weight, self.with_x[:-1]
        for block in blocks_of(len(cross), STRIP):
            cross[block] -= sums[block, None] * offset[:features]
        y_squares = np.maximum(self.side_squares[:-1] - (sums * offset)[features:], 0)
        shift = np.concatenate(
            [np.zeros(features) if self.shift is None else self.shift, self.y_shift]
        )
        return Moments(
            self.count, weight, shift, offset, cross, y_squares, _widest(self.ranges or [])
        )


def dwarfed(offset: Array, variance: Array, mean: Array) -> Array:
    """Which columns lie so far from the point of accumulation that their variance is spoilt."""
    return offset * offset > DWARFED * (variance + (EPS * mean) ** 2)


def shift_for(mean: Array, variance: Array) -> Array:
    return np.where(mean * mean > DWARFED / 4 * variance, mean, 0)


def require_finite(x_squares: Array, y_squares: Array) -> None:
    """Sums of squares reveal every NaN and infinity, which saves a pass over the data."""
    for name, squares in (("X", x_squares), ("y", y_squares)):
        if not squares.max(initial=0) < np.inf:
            raise ValueError(
                f"{name} contains NaN, infinity or a value too large to square, in column "
                f"{np.isfinite(squares).argmin()}; remove or fill in those values."
            )


def _likely_shift(batch: Batch, index: Array | None) -> Array | None:
    """A shift guessed from a few rows, where a wasted pass over all would be costly."""
    n, p = len(batch) if index is None else len(index), batch.X.shape[1]
    if n * p < GUESS_FROM_ENTRIES or is_sparse(batch.X):
        return None
    spread = np.linspace(0, n - 1, GUESS_ROWS).astype(int)
    sample = batch.take(spread if index is None else index[spread]).counted()
    if len(sample) < GUESS_ROWS / 4:
        return None
    X = to_host(shifted(sample.X))
    with np.errstate(all="ignore"):
        mean, variance = X.mean(0), X.var(0)
        far = dwarfed(mean, variance, mean)
        flat = far & (variance <= (8 * EPS * mean) ** 2)
        # Many columns that seem constant are rare indicators, whose other values were missed.
        far &= ~flat | (np.count_nonzero(flat) < FEW_CONSTANT)
        return shift_for(mean, variance) if far.any() else None


def _widest(ranges: Sequence[Array]) -> Array | None:
    return extremes(np.concatenate(ranges)) if ranges else None


def merged(parts: Sequence[Moments | None]) -> Moments | None:
    """The moments of all the parts' rows together."""
    found = [part for part in parts if part is not None]
    if len(found) < 2:
        return found[0] if found else None
    p = found[0].cross.shape[1]
    weights = np.array([part.weight for part in found])
    shift = found[weights.argmax()].mean
    apart = np.array([part.shift for part in found]) - shift
    apart += [part.offset for part in found]
    offset = weights @ apart / weights.sum()
    apart -= offset
    cross = (apart.T * weights) @ apart[:, :p]
    y_squares = weights @ apart[:, p:] ** 2
    for part in found:
        cross += part.cross
        y_squares += part.y_squares
    ranges = _widest([part.ranges for part in found if part.ranges is not None])
    count = sum(part.count for part in found)
    return Moments(count, float(weights.sum()), shift, offset, cross, y_squares, ranges)
