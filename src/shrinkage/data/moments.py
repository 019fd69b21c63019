"""Weighted means and centred cross-products of [X y], which merge without loss."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkage.data.rows import Batch
from shrinkage.data.storage import (
    ALL,
    EPS,
    Array,
    Index,
    extremes,
    is_float64,
    is_sparse,
    product,
    scaled,
    shifted,
    spans,
    take,
    to_host,
)

DWARFED = 100  # squares about a point this many variances from the mean lose two digits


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

    def residual_variance(self, index: Index, coefs: Array) -> Array:
        """The variance of y − Xw, for coefficients by target, alpha and column in `index`."""
        features = self.cross.shape[1]
        xx, xy = self.cross[:features][index], self.cross[features:, None, index]
        xx = xx if index is ALL else take(xx, index, axis=1)
        squares = self.y_squares[:, None] + np.vecdot(coefs, coefs @ xx - 2 * xy)
        return np.maximum(squares, 0) / self.weight


def moments_of(batch: Batch, index: Array | None = None, ranges: bool = False) -> Moments | None:
    """The moments of the batch, or of its rows in `index`. None if they have no weight."""
    p = batch.X.shape[1]
    copied = batch.weight is not None or not is_float64(batch.X)
    if index is not None and len(index):
        copied |= index[-1] - index[0] >= len(index)
    # Each block costs a few passes over a p x p matrix, so blocks grow with p.
    least = len(batch) if is_sparse(batch.X) else p * (1 if copied else 16)
    shift = _likely_shift(batch, index)
    with np.errstate(all="ignore"):
        for _ in range(3):
            blocks = batch.blocks(index, least if shift is None else min(least, max(p, 2**12)))
            moments = _summed(blocks, shift, ranges)
            if moments is None:
                break
            require_finite(moments.cross.diagonal(), moments.y_squares)
            mean = moments.mean[:p]
            if not dwarfed(moments.offset[:p], moments.variance, mean).any():
                break
            shift = shift_for(mean, moments.variance)
    return moments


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
    if n * p < 2**21 or is_sparse(batch.X):
        return None
    spread = np.linspace(0, n - 1, 64).astype(int)
    sample = batch.take(spread if index is None else index[spread]).counted()
    if len(sample) < 16:
        return None
    X = to_host(shifted(sample.X))
    with np.errstate(all="ignore"):
        mean, variance = X.mean(0), X.var(0)
        far = dwarfed(mean, variance, mean)
        flat = far & (variance <= (8 * EPS * mean) ** 2)
        # Many columns that seem constant are rare indicators, whose other values were missed.
        far &= ~flat | (np.count_nonzero(flat) < 5)
        return shift_for(mean, variance) if far.any() else None


def _summed(blocks: Iterable[Batch], shift: Array | None, ranges: bool) -> Moments | None:
    count, bounds = 0, []
    for block in blocks:
        (n, p), targets, weight = block.X.shape, block.y.shape[1], block.weight
        side = np.empty((targets + 1, n))  # the targets and the intercept's column
        side[-1] = 1
        if not count:
            y_shift = side[-1] @ block.y / n if weight is None else weight @ block.y / weight.sum()
            cross, side_sums = np.zeros((p + targets + 1, p)), np.zeros((2, targets + 1))
        np.subtract(block.y.T, y_shift[:, None], out=side[:-1])
        X = shifted(block.X, shift)
        if weight is not None:
            root = np.sqrt(weight)
            X = scaled(X, root)
            side *= root
        if not count and isinstance(X, np.ndarray):
            np.matmul(X.T, X, out=cross[:p])
        else:
            cross[:p] += to_host(X.T @ X)
        cross[p:] += product(side, X)
        side_sums[0] += side @ side[-1]
        side_sums[1] += np.vecdot(side, side)
        count += n
        if ranges:
            bounds.append(extremes(block.X))
    if not count:
        return None
    total, sums = side_sums.item(0, -1), np.concatenate([cross[-1], side_sums[0, :-1]])
    offset, cross = sums / total, cross[:-1]
    for span in spans(len(cross), 128):  # in strips, so that no second matrix is needed
        cross[span] -= sums[span, None] * offset[:p]
    origin = np.concatenate([np.zeros(p) if shift is None else shift, y_shift])
    y_squares = np.maximum(side_sums[1, :-1] - sums[p:] * offset[p:], 0)
    return Moments(count, total, origin, offset, cross, y_squares, _widest(bounds))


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
