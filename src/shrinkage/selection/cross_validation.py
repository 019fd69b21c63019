"""K-fold cross-validation. On tall data, training and validation both work on moments."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby

import numpy as np

from shrinkage.data.dataset import Dataset
from shrinkage.data.moments import Moments
from shrinkage.data.problem import Problem
from shrinkage.data.rows import Batch, gathered, total
from shrinkage.data.storage import ALL, Array, take
from shrinkage.selection.curve import Candidate, Errors
from shrinkage.selection.folds import Split
from shrinkage.solvers.result import Fits
from shrinkage.solvers.solve import Solver

Loss = Callable[[Array, Array, Array | None], float]  # of y, predictions and weights
LOST_TO_ROUNDING = 1e-8  # of the variance of y: moments cannot measure a smaller error well


def cross_validate(
    splits: Iterable[Split], candidates: Sequence[Candidate], loss: Loss | None = None
) -> list[Errors]:
    """Each candidate's error on every test set; mean squared error unless a loss is given."""
    values: list[list[Array]] = [[] for _ in candidates]
    shortfalls = [0.0] * len(candidates)
    for split in splits:
        for i, fits in enumerate(fit_each(split.dataset.problem(split.train), candidates)):
            shortfalls[i] = max(shortfalls[i], fits.shortfall)
            values[i] += [
                held_out_errors(split.dataset, cells, fits, loss) for cells in split.tests
            ]
    if not values[0]:
        raise ValueError("cv gives no split with both training and test rows of positive weight.")
    return [
        Errors(alphas, np.stack(found, axis=2), shortfall=shortfall)
        for (_, alphas), found, shortfall in zip(candidates, values, shortfalls, strict=True)
    ]


def fit_each(problem: Problem, candidates: Sequence[Candidate]) -> Iterator[Fits]:
    """Fit the candidates in turn. Neighbours that differ only in `gamma` share one path."""

    def path_key(candidate: Candidate) -> tuple[object, ...]:
        objective, alphas = candidate
        return objective.l1_ratio, objective.summed, objective.scale, alphas.tobytes()

    for _, group in groupby(candidates, path_key):
        objectives, grids = zip(*group, strict=True)
        solver = Solver(problem, replace(objectives[0], gamma=1.0))
        yield from solver.relaxed(solver.solve(grids[0]), [each.gamma for each in objectives])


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
        if (errors.min(1) >= LOST_TO_ROUNDING * moments.y_squares / moments.weight).all():
            return errors
    totals = rows.reduce(partial(_weighted_squares, fits), total)
    return totals[..., 0] / totals[..., 1]


def losses(loss: Loss, batch: Batch, predictions: Array) -> Array:
    """The loss by target and alpha, from predictions by target, alpha and row."""
    pairs = zip(batch.y.T, predictions, strict=True)
    return np.array([[loss(y, fitted, batch.weight) for fitted in path] for y, path in pairs])


def squared_errors(moments: Moments, fits: Fits) -> Array:
    """Mean squared errors on the rows that the moments sum up, by target and alpha."""
    p, index, coefs, mean = fits.features, fits.index, fits.coefs, moments.mean
    xx, xy = moments.cross[:p][index], moments.cross[p:, None, index]
    xx = xx if index is ALL else take(xx, index, axis=1)
    squares = moments.y_squares[:, None] + np.vecdot(coefs, coefs @ xx - 2 * xy)
    bias = mean[p:, None] - fits.intercepts - coefs @ mean[:p][index]
    return np.maximum(squares, 0) / moments.weight + bias**2


def _weighted_squares(fits: Fits, batch: Batch) -> Array:
    totals = np.zeros((*fits.intercepts.shape, 2))
    index = np.flatnonzero(batch.weights)
    for block in batch.blocks(index):
        totals[..., 0] += (fits.predict(block.X) - block.y.T[:, None]) ** 2 @ block.weights
        totals[..., 1] += block.weights.sum()
    return totals
