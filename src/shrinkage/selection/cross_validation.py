"""K-fold cross-validation. On tall data, training and validation both work on moments."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain

import numpy as np

from shrinkage.data.dataset import Dataset
from shrinkage.data.levels import LevelMoments
from shrinkage.data.moments import Moments
from shrinkage.data.problem import Problem
from shrinkage.data.rows import BLOCK_ENTRIES, Batch, gathered
from shrinkage.data.storage import Array, is_sparse, widened
from shrinkage.selection.curve import Errors
from shrinkage.selection.error_sums import ErrorSums
from shrinkage.selection.folds import Folds, Split
from shrinkage.selection.headroom import error_within_reach, least_squares_error
from shrinkage.selection.tuning import CHEAP_DECADES, Candidate
from shrinkage.solvers.choice import solver_for
from shrinkage.solvers.result import Fits, Solution
from shrinkage.solvers.solve import Solver
from shrinkage.solvers.tolerances import JITTER, TRUSTED_CONDITION

# Of y and predictions, each with a column per target, and of weights: one value, or one per target.
Measure = Callable[[Array, Array, Array | None], float | Array]
# Moments give an error as a difference of large terms. It is trusted down to these shares of the
# variance of y, and of the variance that the fit's terms have one by one.
TRUSTED_OF_TARGET, TRUSTED_OF_TERMS = 1 / TRUSTED_CONDITION, 10 * JITTER
NO_SPLITS = "cv gives no split with both training and test rows of positive weight."


@dataclass
class Progress:
    """What one pass has found out about a split, and a pass over a longer grid can use."""

    # The last coefficients and their alpha, by an objective's identity.
    weakest: dict[int, tuple[Array, float]] = field(default_factory=dict)
    least_error: Array | None = None  # on the training rows


@dataclass(frozen=True)
class CrossValidation:
    """The judge that fits each split's training rows, and measures the error on its test rows."""

    splits: Callable[[], Iterable[tuple[Dataset, Split]]]  # it is called once for each pass
    weak_is_cheap: bool
    measure: Measure | None = None  # by default, the mean squared error
    tries_zero = False
    progress: dict[int, Progress] = field(default_factory=dict)  # by the split's place

    @property
    def decades(self) -> float:
        return CHEAP_DECADES if self.weak_is_cheap else 1

    def errors(self, candidates: Sequence[Candidate]) -> list[Errors]:
        by_split, trained_on, paths = [], None, []
        for place, (dataset, split) in enumerate(self.splits()):
            if (dataset, split.train) != trained_on:  # neighbours may share their training rows
                trained_on = dataset, split.train
                progress = self.progress.setdefault(place, Progress())
                paths = list(fitted_paths(dataset.problem(split.train), candidates, progress))
            by_split.append([self._errors_of(p, dataset, split.test, progress) for p in paths])
        if not by_split:
            raise ValueError(NO_SPLITS)
        return [side_by_side(own) for own in zip(*by_split, strict=True)]

    def _errors_of(
        self, path: FittedPath, dataset: Dataset, test: Folds, progress: Progress
    ) -> Errors:
        alphas, reach = path.candidate.alphas, None
        values = held_out_errors(dataset, test, path.fits, self.measure)
        if path.candidate.onward:
            if progress.least_error is None:
                progress.least_error = least_squares_error(path.solver.problem)
            squared, least = self.measure is None, progress.least_error
            reach = error_within_reach(
                path.solver, path.solution, alphas[-1], values[:, -1], squared, least
            )
        return Errors(alphas, values[..., None], None, path.fits.shortfall, reach)


def side_by_side(by_split: Sequence[Errors]) -> Errors:
    """One candidate's errors on all the splits."""
    reaches = [errors.within_reach for errors in by_split if errors.within_reach is not None]
    return Errors(
        by_split[0].alphas,
        np.concatenate([errors.values for errors in by_split], axis=2),
        shortfall=max(errors.shortfall for errors in by_split),
        within_reach=np.hstack(reaches) if len(reaches) == len(by_split) else None,
    )


@dataclass(frozen=True)
class FittedPath:
    candidate: Candidate
    solver: Solver
    solution: Solution
    fits: Fits


def fitted_paths(
    problem: Problem, candidates: Sequence[Candidate], progress: Progress, tol: float = 0.0
) -> Iterator[FittedPath]:
    """Fit the candidates in turn. Neighbours that differ only in `gamma` share one solution.

    A path whose grid has been lengthened goes on from where it had stopped. `tol` loosens the
    objectives' own, which saves time wherever the solver is an iterative one.
    """
    groups: list[list[Candidate]] = []
    for candidate in candidates:
        if groups and _share_a_solution(candidate, groups[-1][0]):
            groups[-1].append(candidate)
        else:
            groups.append([candidate])
    for group in groups:
        objective = group[0].objective
        solver = solver_for(problem, replace(objective, gamma=1.0, tol=max(tol, objective.tol)))
        alphas, (start, above) = group[0].alphas, progress.weakest.get(id(objective), (None, 0.0))
        solution = solver.solve(alphas, start, above)
        if group[0].onward and objective.l1_ratio:
            last = solution.coefs[:, -1].copy()  # a view would keep the whole path
            last = widened(last, solution.index, problem.features)
            progress.weakest[id(objective)] = last, float(alphas[-1])
        blends = solver.relaxed(solution, [candidate.objective.gamma for candidate in group])
        for candidate, fits in zip(group, blends, strict=True):
            yield FittedPath(candidate, solver, solution, fits)


def _share_a_solution(first: Candidate, second: Candidate) -> bool:
    same_alphas = np.array_equal(first.alphas, second.alphas)
    return same_alphas and first.objective.shares_path_with(second.objective)


def held_out_errors(dataset: Dataset, folds: Folds, fits: Fits, measure: Measure | None) -> Array:
    """The error on these folds, by target and alpha."""
    rows = dataset.rows_in(folds)
    if measure is not None:
        batch = gathered(rows).counted()
        return measured(measure, batch, fits.linear_predictor(batch.X))
    if dataset.tall:
        moments = dataset.moments_in(folds)
        assert moments is not None
        errors = squared_errors(moments, fits)
        y_variance = moments.y_squares[:, None] / moments.weight
        terms = fits.coefs**2 @ moments.variance[fits.index]
        if (errors >= TRUSTED_OF_TARGET * y_variance + TRUSTED_OF_TERMS * terms).all():
            return errors
    sums = rows.reduce(partial(_error_sums, fits), lambda lists: list(chain(*lists)))
    return ErrorSums.merged(sums).mean_deviance


def measured(measure: Measure, batch: Batch, predictions: Array) -> Array:
    """The measure by target and alpha, from predictions by target, alpha and row."""
    found = [measure(batch.y, fitted, batch.weight) for fitted in predictions.transpose(1, 2, 0)]
    return np.array([np.broadcast_to(each, len(predictions)) for each in found]).T


def squared_errors(moments: Moments | LevelMoments, fits: Fits) -> Array:
    """Mean squared errors on the rows that the moments sum up, by target and alpha."""
    x_mean, y_mean = np.split(moments.mean, [fits.features])
    bias = y_mean[:, None] - fits.intercepts - fits.coefs @ x_mean[fits.index]
    return moments.residual_variance(fits.index, fits.coefs) + bias**2


def _error_sums(fits: Fits, batch: Batch) -> list[ErrorSums]:
    least = 1
    if is_sparse(batch.X):  # a block's predictions may be as many as the slopes, which it must read
        batch, least = replace(batch, X=batch.X.tocsr()), fits.coefs.shape[-1]
        least = max(least, BLOCK_ENTRIES // fits.intercepts.size)
    sums = [
        ErrorSums.of(block.y.T[:, None], fits.linear_predictor(block.X), block.weight)
        for block in batch.blocks(np.flatnonzero(batch.weights), least)
    ]
    return [ErrorSums.merged(sums)] if sums else []
