"""Leave-one-out without refitting: a row's residual is divided by one less its leverage.

That is exact for ridge. For the lasso and the elastic net it is an approximation, which
assumes that leaving out a row changes no sign.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from shrinkage.data.problem import Problem
from shrinkage.data.rows import Batch, gathered, total
from shrinkage.data.storage import Array, spans
from shrinkage.selection.cross_validation import Loss, losses
from shrinkage.selection.curve import Errors
from shrinkage.solvers.active_set import pattern
from shrinkage.solvers.result import Solution
from shrinkage.solvers.solve import Solver
from shrinkage.solvers.spectrum import CarefulSpectrum, RowSpectrum, Spectrum

# For a batch: each block of rows, some targets, and left-out residuals by target, alpha and row.
# Like all rows of Z, they carry the root of the row's share of the weight.
Residuals = Callable[[Batch], Iterator[tuple[Batch, slice, Array]]]


def leave_one_out(solver: Solver, alphas: Array, loss: Loss | None = None) -> Errors:
    problem, shortfall = solver.problem, 0.0
    assert problem.source is not None
    if solver.is_ridge:
        residuals: Residuals = _ridge_method(solver, alphas)
    else:
        solutions = solver.solve(alphas)
        shortfall = solver.in_callers_units(solutions).shortfall
        residuals = partial(_approximate_residuals, solver, solutions, alphas)
    if loss is not None:
        batch = gathered(problem.source).counted()
        values = losses(loss, batch, _predictions(problem, residuals, batch))
        return Errors(alphas, values[..., None], np.zeros_like(values), shortfall)
    sums = partial(_sums, problem, residuals, len(alphas))
    mean, second = problem.source.reduce(sums, total)
    spread = np.sqrt(np.maximum(second - mean**2, 0) / max(problem.count - 1, 1))
    return Errors(alphas, mean[..., None], spread, shortfall)


def left_out_predictions(solver: Solver, alphas: Array) -> Array:
    """Ridge's leave-one-out predictions, by target, alpha and row of positive weight."""
    assert solver.problem.source is not None
    batch = gathered(solver.problem.source).counted()
    return _predictions(solver.problem, _ridge_method(solver, alphas), batch)


def _ridge_method(solver: Solver, alphas: Array) -> Residuals:
    spectrum = solver.ridge.spectrum(alphas.min())
    certain = (
        1e-9 if isinstance(spectrum, CarefulSpectrum) else 1e-13
    )  # a leverage this near 1 is 1
    return partial(_ridge_residuals, solver.problem, spectrum, alphas, certain)


def _sums(problem: Problem, residuals: Residuals, count: int, batch: Batch) -> Array:
    """Weighted means of the squared and the fourth-power residuals, by target and alpha."""
    sums = np.zeros((2, problem.targets, count))
    for block, targets, found in residuals(batch):
        sums[0, targets] += np.vecdot(found, found)
        found *= found
        if block.weight is not None:
            found /= np.sqrt(block.weight)
        sums[1, targets] += problem.weight * np.vecdot(found, found)
    return sums


def _predictions(problem: Problem, residuals: Residuals, batch: Batch) -> Array:
    parts: list[list[Array]] = [[] for _ in range(problem.targets)]
    for block, targets, found in residuals(batch):
        found = block.y.T[targets, None] - found / np.sqrt(block.weights / problem.weight)
        for part, predictions in zip(parts[targets], found, strict=True):
            part.append(predictions)
    return np.array([np.concatenate(part, axis=1) for part in parts])


def _ridge_residuals(
    problem: Problem, spectrum: Spectrum, alphas: Array, certain: float, batch: Batch
) -> Iterator[tuple[Batch, slice, Array]]:
    # Each quantity is split into what least squares leaves and what the penalty adds. For a row
    # that least squares fits exactly, the first is set to zero and alpha cancels from the rest.
    alphas = np.maximum(alphas, 1e-100 * min(spectrum.values.min(initial=1), 1))
    removed = alphas[:, None] / (spectrum.values + alphas[:, None])
    components, groups = spectrum.components, spans(problem.targets, 1 + 200 // len(alphas))
    # Over many alphas the shares are nearly of low rank, which shortens the largest product.
    mixing, modes = _factors(removed) if problem.targets > 8 else (None, removed)
    for block, U, y in _bases(problem, spectrum, batch):
        squares = U * U
        outside = 1 - problem.intercept * block.weights / problem.weight - squares.sum(1)
        loose = outside > certain
        unexplained = (y.T - components @ U.T) * loose
        gain = removed @ squares.T
        gain += outside * loose
        # A row that free features fit exactly says nothing of alpha, so it is left out.
        testable = loose | (squares @ np.isfinite(spectrum.values) > certain)
        gain = np.divide(testable, gain + ~testable, out=gain)
        for targets in groups:
            shrunk = components[targets, None] * modes
            found = (np.concatenate(shrunk) @ U.T).reshape(len(shrunk), len(modes), len(U))
            found = found if mixing is None else mixing @ found
            found += unexplained[targets, None]
            found *= gain
            yield block, targets, found


def _factors(removed: Array) -> tuple[Array | None, Array]:
    """Two factors whose product has each row of `removed` to rounding, if that saves work."""
    sizes = np.maximum(removed.max(1, initial=0), 1e-300)[:, None]
    left, singular, right = np.linalg.svd(removed / sizes, full_matrices=False)
    rank = max(1, int(np.count_nonzero(singular > 1e-13)))
    if 4 * rank > 3 * min(removed.shape):
        return None, removed
    return sizes * left[:, :rank] * singular[:rank], right[:rank]


def _bases(
    problem: Problem, spectrum: Spectrum, batch: Batch
) -> Iterator[tuple[Batch, Array, Array]]:
    """Blocks of rows, with their rows of U and of the centred targets."""
    if isinstance(spectrum, RowSpectrum):
        yield batch.counted(), spectrum.U, spectrum.problem.y.T
        return
    size = max(1024, problem.features)  # so that the work on a block stays in the cache
    for large in batch.blocks(least=size):
        for span in spans(len(large), size):
            block = large.take(span)
            Z, y = problem.standardised(block)
            yield block, Z @ spectrum.basis, y


def _approximate_residuals(
    solver: Solver, solutions: Sequence[Solution], alphas: Array, batch: Batch
) -> Iterator[tuple[Batch, slice, Array]]:
    problem = solver.problem
    for target, solution in enumerate(solutions):
        penalty = solver.penalty.take(solution.index)
        gram, actives = (
            problem.columns.take(solution.index).gram(),
            pattern(penalty, solution.coefs),
        )
        for block in batch.blocks(least=8 * len(gram)):
            Z, y = problem.standardised(block)
            Z = Z[:, solution.index]
            room = np.empty((len(block), len(alphas)))
            room[:] = (1 - problem.intercept * block.weights / problem.weight)[:, None]
            for i, alpha in enumerate(alphas):
                if not i or penalty.l2.any() or (actives[i] != actives[i - 1]).any():
                    active = actives[i].nonzero()[0]
                    system = gram[active][:, active] + np.diag(alpha * penalty.l2[active] + 1e-12)
                    whitened = Z[:, active] @ np.linalg.inv(np.linalg.cholesky(system)).T
                    leverage = np.vecdot(whitened, whitened)
                room[:, i] -= leverage
            found = y[:, target, None] - Z @ solution.coefs.T
            yield (
                block,
                slice(target, target + 1),
                _bounded(found, room, y[:, target]).T[None].copy(),
            )


def _bounded(residuals: Array, room: Array, y: Array) -> Array:
    """A feature that rests on one row leaves with it, so there the formula divides by zero.

    Such a row keeps its error from the last alpha at which it had any room.
    """
    found = np.column_stack([y, residuals / np.maximum(room, 1e-6)])
    latest = np.maximum.accumulate((room > 1e-6) * np.arange(1, found.shape[1]), axis=1)
    return np.take_along_axis(found, latest, axis=1)
