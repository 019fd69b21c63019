"""Ridge's residual for each row when that row is left out, at every alpha, without refitting.

With U the spectrum's orthonormal basis, least squares leaves row i a residual e and a slack
s = 1 − leverage. The penalty removes the share f = alpha / (value + alpha) of each component c,
and the left-out residual is

    (e + Σ f c U[i]) / (s + Σ f U[i]²).

A row that dwarfs the others has a leverage so near 1 that rounding swamps e and s. For such rows
both are worked out again from the other rows, in sums where nothing cancels.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from shrinkage.data.problem import Problem
from shrinkage.data.rows import Batch, total
from shrinkage.data.storage import Array, blocks_of
from shrinkage.solvers.spectrum import CarefulSpectrum, ColumnSpectrum, RowSpectrum, Spectrum
from shrinkage.solvers.tolerances import JITTER, ROUNDING, TINY

SAFE_SLACK = 1e-6  # a smaller one, found by subtraction from 1, has lost too many digits
BASIS_ROUNDING = ROUNDING / 2  # of an entry of U, per unit of the columns' condition number
PENALISED_LEVERAGE = 1e-9  # a row with no slack and less than this is fitted by free features
CACHED_ROWS, CACHED_FITS = 1024, 200  # the work on so many rows and fits stays in the cache
LOW_RANK_SHARE = 0.75  # factors with more columns than this share of the alphas save nothing


class SlackLostError(ArithmeticError):
    """Some row needs `RidgeResiduals.refined`."""


@dataclass(frozen=True)
class Leverages:
    """A block of rows as least squares sees them."""

    block: Batch
    U: Array  # by row and component
    constant: Array  # each row's entry in the intercept's basis vector
    slack: Array
    residuals: Array  # by target and row

    @property
    def basis(self) -> Array:
        """The hat matrix is this times its transpose."""
        return np.column_stack([self.U, self.constant])


@dataclass(frozen=True)
class Dominant:
    """The rows whose leverage is nearly 1."""

    basis: Array
    slack: Array
    residuals: Array


@dataclass(frozen=True)
class RidgeResiduals:
    """Call it on a batch for blocks of rows, some targets, and residuals by target, alpha, row."""

    problem: Problem
    spectrum: Spectrum
    alphas: Array
    dominant: Dominant | None = None

    def __call__(self, batch: Batch) -> Iterator[tuple[Batch, slice, Array]]:
        values, components = self.spectrum.values, self.spectrum.components
        # Where e and s are both 0, alpha cancels from the ratio; a tiny one gives its limit.
        alphas = np.maximum(self.alphas, TINY**0.5 * min(values.min(initial=1), 1))[:, None]
        removed = alphas / (values + alphas)  # by alpha and component
        mixing, modes = _low_rank_factors(removed, len(components))
        for rows in map(self._with_exact_slack, self._least_squares(batch)):
            weight = self._inverse_denominators(rows, removed)
            for targets in blocks_of(len(components), 1 + CACHED_FITS // len(alphas)):
                shrunk = components[targets, None] * modes  # by target, mode and component
                found = (np.concatenate(shrunk) @ rows.U.T).reshape(*shrunk.shape[:2], len(rows.U))
                found = found if mixing is None else mixing @ found
                found += rows.residuals[targets, None]
                found *= weight
                yield rows.block, targets, found

    def _inverse_denominators(self, rows: Leverages, removed: Array) -> Array:
        """By alpha and row. A row that free features fit exactly says nothing of alpha: 0."""
        squares = rows.U * rows.U
        denominators = removed @ squares.T
        denominators += rows.slack
        unchecked = self.dominant is None and not self._interpolates
        if unchecked and denominators[self.alphas.argmin()].min() < SAFE_SLACK:
            raise SlackLostError
        penalised_leverage = squares @ np.isfinite(self.spectrum.values)
        testable = (rows.slack > 0) | (penalised_leverage > PENALISED_LEVERAGE)
        return np.divide(testable, denominators + ~testable, out=denominators)

    @property
    def _interpolates(self) -> bool:
        """Whether least squares fits every row exactly."""
        rank_is_known = isinstance(self.spectrum, RowSpectrum | CarefulSpectrum)
        rank = len(self.spectrum.values) + self.problem.intercept
        return rank_is_known and rank >= self.problem.count

    def _least_squares(self, batch: Batch) -> Iterator[Leverages]:
        problem = self.problem
        for block, U, y in self._bases(batch):
            constant = problem.intercept * np.sqrt(block.weights / problem.weight)
            slack = 1 - constant**2 - np.vecdot(U, U)
            residuals = y.T - self.spectrum.components @ U.T
            if self._interpolates:
                slack[:], residuals[:] = 0, 0
            yield Leverages(block, U, constant, slack, residuals)

    def _bases(self, batch: Batch) -> Iterator[tuple[Batch, Array, Array]]:
        """Blocks of rows, with their rows of U and of the centred targets."""
        if isinstance(self.spectrum, RowSpectrum):
            yield batch.counted(), self.spectrum.U, self.spectrum.problem.y.T
            return
        size = max(CACHED_ROWS, self.problem.features)
        for large in batch.blocks(least=size):
            for block in map(large.take, blocks_of(len(large), size)):
                Z, y = self.problem.standardised(block)
                yield block, Z @ self.spectrum.basis, y

    def refined(self) -> Self:
        """The same, after two more passes that find the dominant rows and measure them.

        The hat matrix H is a projection, so a row's leverage h gives h (1 − h) = Σ H[i, j]² over
        the other rows j. Residuals are orthogonal to H[i], so h e[i] = −Σ H[i, j] e[j].
        """
        source = self.problem.source
        assert source is not None and isinstance(self.spectrum, ColumnSpectrum)
        basis = source.reduce(self._dominant_basis, np.concatenate)
        sums = source.reduce(partial(self._sums_over_others, basis), total)
        leverage = np.vecdot(basis, basis)
        slack, residuals = sums[0] / leverage, -sums[1:] / leverage
        rounding = BASIS_ROUNDING * max(float(np.linalg.norm(self.spectrum.basis)), 1)
        real = slack > rounding**2
        return replace(self, dominant=Dominant(basis, slack * real, residuals * real))

    def _dominant_basis(self, batch: Batch) -> Array:
        found = [rows.basis[rows.slack < SAFE_SLACK] for rows in self._least_squares(batch)]
        return np.concatenate([np.zeros((0, len(self.spectrum.values) + 1)), *found])

    def _sums_over_others(self, basis: Array, batch: Batch) -> Array:
        """For each dominant row i: Σ H[i, j]², and then Σ H[i, j] e[j] for each target."""
        sums = np.zeros((1 + self.problem.targets, len(basis)))
        for rows in self._least_squares(batch):
            hat = rows.basis @ basis.T
            hat[_is_own_entry(hat)] = 0
            sums[0] += np.vecdot(hat.T, hat.T)
            sums[1:] += rows.residuals @ hat
        return sums

    def _with_exact_slack(self, rows: Leverages) -> Leverages:
        if self.dominant is not None:
            here, there = _is_own_entry(rows.basis @ self.dominant.basis.T).nonzero()
            rows.slack[here] = self.dominant.slack[there]
            rows.residuals[:, here] = self.dominant.residuals[:, there]
        return rows


def _is_own_entry(hat: Array) -> Array:
    """A dominant row's entry of H is nearly 1 with itself, and nearly 0 with any other row."""
    return hat > 0.5


def _low_rank_factors(removed: Array, targets: int) -> tuple[Array | None, Array]:
    """Two factors whose product is `removed` to rounding; or None and itself.

    Neighbouring alphas remove nearly the same shares, so a few modes stand for all of them.
    Finding the modes costs about as much as one target's product, and shortens every target's.
    """
    if targets == 1:
        return None, removed
    sizes = np.maximum(removed.max(1, initial=0), TINY)[:, None]
    left, singular, right = np.linalg.svd(removed / sizes, full_matrices=False)
    rank = max(1, int(np.count_nonzero(singular > JITTER)))
    if rank > LOW_RANK_SHARE * min(removed.shape):
        return None, removed
    return sizes * left[:, :rank] * singular[:rank], right[:rank]
