"""Leave-one-out without refitting: a row's residual is divided by one less its leverage.

That is exact for ridge. For the lasso and the elastic net it is an approximation, which
assumes that leaving out a row changes no sign.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage.data.problem import Problem
from shrinkage.data.rows import Batch, Result, gathered, total
from shrinkage.data.storage import Array
from shrinkage.selection.cross_validation import Loss, losses
from shrinkage.selection.curve import Errors
from shrinkage.selection.ridge_residuals import RidgeResiduals, SlackLostError
from shrinkage.solvers.active_set import pattern
from shrinkage.solvers.result import Solution
from shrinkage.solvers.solve import Solver

# For a batch: each block of rows, some targets, and left-out residuals by target, alpha and row.
# Like all rows of Z, they carry the root of the row's share of the weight.
Residuals = Callable[[Batch], Iterator[tuple[Batch, slice, Array]]]


def leave_one_out(solver: Solver, alphas: Array, loss: Loss | None = None) -> Errors:
    """The error at each alpha, and its standard error over the rows."""
    measure = partial(_errors, solver.problem, alphas, loss)
    if solver.is_ridge:
        return _of_ridge(measure, solver, alphas)
    solutions = solver.solve(alphas)
    errors = measure(partial(_approximate_residuals, solver, solutions, alphas))
    return replace(errors, shortfall=solver.in_callers_units(solutions).shortfall)


def left_out_predictions(solver: Solver, alphas: Array) -> Array:
    """Ridge's leave-one-out predictions, by target, alpha and row of positive weight."""
    assert solver.problem.source is not None
    batch = gathered(solver.problem.source).counted()
    return _of_ridge(partial(_predictions, solver.problem, batch=batch), solver, alphas)


def _of_ridge(use: Callable[[Residuals], Result], solver: Solver, alphas: Array) -> Result:
    """Dominant rows are rare, so they are looked for only once the quick way has met one."""
    try:
        return use(RidgeResiduals(solver.problem, solver.ridge.spectrum(alphas.min()), alphas))
    except SlackLostError:
        return use(RidgeResiduals(solver.problem, solver.ridge.careful, alphas).refined())


def _errors(problem: Problem, alphas: Array, loss: Loss | None, residuals: Residuals) -> Errors:
    assert problem.source is not None
    if loss is not None:
        batch = gathered(problem.source).counted()
        values = losses(loss, batch, _predictions(problem, residuals, batch))
        return Errors(alphas, values[..., None], np.zeros_like(values))
    mean, second = problem.source.reduce(partial(_sums, problem, residuals, len(alphas)), total)
    spread = np.sqrt(np.maximum(second - mean**2, 0) / max(problem.count - 1, 1))
    return Errors(alphas, mean[..., None], spread)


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
