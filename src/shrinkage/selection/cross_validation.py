"""K-fold cross-validation. On tall data, training and validation both work on moments."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage.data.dataset import Dataset
from shrinkage.data.levels import LevelMoments
from shrinkage.data.moments import Moments
from shrinkage.data.problem import Problem
from shrinkage.data.rows import Batch, gathered, total
from shrinkage.data.storage import Array
from shrinkage.selection.curve import Candidate, Errors
from shrinkage.selection.folds import Split
from shrinkage.selection.headroom import error_within_reach
from shrinkage.solvers.result import Fits, Solution
from shrinkage.solvers.solve import Solver

# Of y and predictions, each with a column per target, and of weights: one value, or one per target.
Loss = Callable[[Array, Array, Array | None], float | Array]
# Moments give an error as a difference of large terms. It is trusted down to these shares of the
# variance of y, and of the variance that the fit's terms have one by one.
TRUSTED_OF_TARGET, TRUSTED_OF_TERMS = 1e-8, 1e-12


def cross_validate(
    splits: Iterable[Split],
    candidates: Sequence[Candidate],
    loss: Loss | None = None,
    look_beyond: bool = False,
) -> list[Errors]:
    """Each candidate's error on every test set; mean squared error unless a loss is given.

    With `look_beyond`, also what a weaker penalty than the last could reach.
    """
    values: list[list[Array]] = [[] for _ in candidates]
    reaches: list[list[Array | None]] = [[] for _ in candidates]
    shortfalls = [0.0] * len(candidates)
    for split in splits:
        fitted = fit_each(split.dataset.problem(split.train), candidates)
        for i, (solver, solutions, fits) in enumerate(fitted):
            shortfalls[i] = max(shortfalls[i], fits.shortfall)
            found = [held_out_errors(split.dataset, cells, fits, loss) for cells in split.tests]
            values[i] += found
            if look_beyond:
                alpha, last = candidates[i][1][-1], np.array(found)[..., -1]
                reaches[i].append(error_within_reach(solver, solutions, alpha, last, loss is None))
    if not values[0]:
        raise ValueError("cv gives no split with both training and test rows of positive weight.")
    return [
        Errors(alphas, np.stack(found, axis=2), None, shortfall, _by_fold(reach))
        for (_, alphas), found, shortfall, reach in zip(
            candidates, values, shortfalls, reaches, strict=True
        )
    ]


def _by_fold(reaches: list[Array | None]) -> Array | None:
    known = [reach for reach in reaches if reach is not None]
    return np.concatenate(known).T if known and len(known) == len(reaches) else None


def fit_each(
    problem: Problem, candidates: Sequence[Candidate]
) -> Iterator[tuple[Solver, list[Solution], Fits]]:
    """Fit the candidates in turn. Neighbours that differ only in `gamma` share one path."""
    sharing: list[list[Candidate]] = []
    for objective, alphas in candidates:
        if (
            sharing
            and objective.shares_path_with(sharing[-1][0][0])
            and np.array_equal(alphas, sharing[-1][0][1])
        ):
            sharing[-1].append((objective, alphas))
        else:
            sharing.append([(objective, alphas)])
    for group in sharing:
        objectives, grids = zip(*group, strict=True)
        solver = Solver(problem, replace(objectives[0], gamma=1.0))
        solutions = solver.solve(grids[0])
        for fits in solver.relaxed(solutions, [each.gamma for each in objectives]):
            yield solver, solutions, fits


def held_out_errors(dataset: Dataset, cells: Sequence[int], fits: Fits, loss: Loss | None) -> Array:
    """The error on these cells, by target and alpha."""
    rows = dataset.rows_in(cells)
    if loss is not None:
        batch = gathered(rows).counted()
        return losses(loss, batch, fits.predict(batch.X))
    if dataset.moments is not None:
        moments = dataset.moments_in(cells)
        assert moments is not None
        errors = squared_errors(moments, fits)
        y_variance = moments.y_squares[:, None] / moments.weight
        terms = fits.coefs**2 @ moments.variance[fits.index]
        if (errors >= TRUSTED_OF_TARGET * y_variance + TRUSTED_OF_TERMS * terms).all():
            return errors
    totals = rows.reduce(partial(_weighted_squares, fits), total)
    return totals[..., 0] / totals[..., 1]


def losses(loss: Loss, batch: Batch, predictions: Array) -> Array:
    """The loss by target and alpha, from predictions by target, alpha and row."""
    found = [loss(batch.y, fitted, batch.weight) for fitted in predictions.transpose(1, 2, 0)]
    return np.array([np.broadcast_to(each, len(predictions)) for each in found]).T


def squared_errors(moments: Moments | LevelMoments, fits: Fits) -> Array:
    """Mean squared errors on the rows that the moments sum up, by target and alpha."""
    x_mean, y_mean = np.split(moments.mean, [fits.features])
    bias = y_mean[:, None] - fits.intercepts - fits.coefs @ x_mean[fits.index]
    return moments.residual_variance(fits.index, fits.coefs) + bias**2


def _weighted_squares(fits: Fits, batch: Batch) -> Array:
    totals = np.zeros((*fits.intercepts.shape, 2))
    index = np.flatnonzero(batch.weights)
    for block in batch.blocks(index):
        totals[..., 0] += (fits.predict(block.X) - block.y.T[:, None]) ** 2 @ block.weights
        totals[..., 1] += block.weights.sum()
    return totals
