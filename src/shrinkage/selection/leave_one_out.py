"""Leave-one-out without refitting: a row's residual is divided by one less its leverage.

That is exact for ridge. For the lasso and the elastic net it is an approximation, which
assumes that leaving out a row changes no sign.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage.data.problem import Problem
from shrinkage.data.rows import Batch, gathered, total
from shrinkage.data.storage import Array
from shrinkage.selection.cross_validation import Measure, measured
from shrinkage.selection.curve import Errors
from shrinkage.selection.ridge_residuals import SAFE_SLACK, RidgeResiduals, SlackLostError
from shrinkage.solvers.result import Solution
from shrinkage.solvers.solve import Solver
from shrinkage.solvers.tolerances import JITTER

# For a batch: each block of rows, some targets, and left-out residuals by target, alpha and row.
# Like all rows of Z, they carry the root of the row's share of the weight.
Residuals = Callable[[Batch], Iterator[tuple[Batch, slice, Array]]]
ROWS_PER_COLUMN = 8  # in a block, so that its rows cost more than its factorisations


def leave_one_out(solver: Solver, alphas: Array, measure: Measure | None = None) -> Errors:
    """The error at each alpha, and its standard error over the rows."""
    errors_of = partial(_errors, solver.problem, alphas, measure)
    if solver.is_ridge:
        return _of_ridge(errors_of, solver, alphas)
    solution = solver.solve(alphas)
    errors = errors_of(partial(_approximate_residuals, solver, solution, alphas))
    return replace(errors, shortfall=solver.in_callers_units(solution).shortfall)


def left_out_predictions(solver: Solver, alphas: Array) -> Array:
    """Ridge's leave-one-out predictions, by target, alpha and row of positive weight."""
    assert solver.problem.source is not None
    batch = gathered(solver.problem.source).counted()
    return _of_ridge(partial(_predictions, solver.problem, batch=batch), solver, alphas)


def _of_ridge[Result](use: Callable[[Residuals], Result], solver: Solver, alphas: Array) -> Result:
    """Dominant rows are rare, so they are looked for only once the quick way has met one."""
    try:
        return use(RidgeResiduals(solver.problem, solver.ridge.spectrum(alphas.min()), alphas))
    except SlackLostError:
        return use(RidgeResiduals(solver.problem, solver.ridge.careful, alphas).refined())


def _errors(
    problem: Problem, alphas: Array, measure: Measure | None, residuals: Residuals
) -> Errors:
    assert problem.source is not None
    if measure is not None:
        batch = gathered(problem.source).counted()
        values = measured(measure, batch, _predictions(problem, residuals, batch))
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
    solver: Solver, solution: Solution, alphas: Array, batch: Batch
) -> Iterator[tuple[Batch, slice, Array]]:
    """Each fit counts as a ridge on its active columns, whose leverages are known."""
    problem, penalty = solver.problem, solver.penalty.take(solution.index)
    gram = problem.columns.take(solution.index).gram()
    for block in batch.blocks(least=ROWS_PER_COLUMN * len(gram)):
        Z, y = problem.standardised(block)
        Z = Z[:, solution.index]
        beside_intercept = 1 - problem.intercept * block.weights / problem.weight
        for target, coefs in enumerate(solution.coefs):
            actives, slack = penalty.active_signs(coefs) != 0, np.empty((len(block), len(alphas)))
            for i, alpha in enumerate(alphas):
                if not i or penalty.l2.any() or (actives[i] != actives[i - 1]).any():
                    leverages = _leverages(Z, gram, actives[i].nonzero()[0], alpha * penalty.l2)
                slack[:, i] = beside_intercept - leverages
            found = _divided(y[:, target, None] - Z @ coefs.T, slack, y[:, target])
            yield block, slice(target, target + 1), found.T[None].copy()


def _leverages(Z: Array, gram: Array, active: Array, ridge: Array) -> Array:
    system = gram[active][:, active] + np.diag(ridge[active] + 10 * JITTER)
    whitened = Z[:, active] @ np.linalg.inv(np.linalg.cholesky(system)).T
    return np.vecdot(whitened, whitened)


def _divided(residuals: Array, slack: Array, y: Array) -> Array:
    """By row and alpha. A feature that rests on one row leaves with it, so there the slack is 0.

    Such a row keeps its error from the last alpha at which it had any slack.
    """
    found = np.column_stack([y, residuals / np.maximum(slack, SAFE_SLACK)])
    latest = np.maximum.accumulate((slack > SAFE_SLACK) * np.arange(1, found.shape[1]), axis=1)
    return np.take_along_axis(found, latest, axis=1)
