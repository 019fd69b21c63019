"""K-fold cross-validation under a family other than the Gaussian, whose fits need the rows.

Rows in batches are read for all splits and candidates together, so that the count of passes does
not grow with them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np

from shrinkage.data.dataset import Dataset
from shrinkage.data.passes import Passes, Question, together
from shrinkage.data.rows import Batch, Mapped, in_memory, total
from shrinkage.data.storage import Array, blocks_of
from shrinkage.families import Family
from shrinkage.selection.cross_validation import NO_SPLITS, side_by_side
from shrinkage.selection.curve import Errors
from shrinkage.selection.folds import Folds, Split
from shrinkage.selection.headroom import deviance_within_reach
from shrinkage.selection.tuning import Candidate
from shrinkage.solvers.newton.path import Anchors
from shrinkage.solvers.newton.solver import NewtonSolver
from shrinkage.solvers.result import Fits

# The error of some fits on the test rows, by alpha.
FitMeasure = Callable[[Family, Fits], Passes[Array]]
RowError = Callable[[Family, Array, Array], Array]  # of y and η, by alpha and row
PREDICTIONS = 2**18  # that are judged at a time


def row_deviances(family: Family, y: Array, eta: Array) -> Array:
    return family.deviance(y, eta)[:, 0]


def mean_error(family: Family, fits: Fits, of_rows: RowError = row_deviances) -> Passes[Array]:
    """The weighted mean of an error of each row."""
    sums = yield Question(partial(_error_sums, family, fits, of_rows), total)
    return sums[:-1] / sums[-1]


def predictors_on(fits: Fits, block: Batch) -> Array:
    """With the offset; by alpha, output and row."""
    eta = fits.linear_predictor(block.X).swapaxes(0, 1)
    return eta if block.offset is None else eta + block.offset.T


def _error_sums(family: Family, fits: Fits, of_rows: RowError, batch: Batch) -> Array:
    """For each alpha, and then the weight."""
    rows, sums = np.flatnonzero(batch.weights), np.zeros(fits.intercepts.shape[1] + 1)
    for places in blocks_of(len(rows), 1 + PREDICTIONS // fits.intercepts.size):
        block = batch.take(rows[places])
        sums[:-1] += of_rows(family, block.y[:, 0], predictors_on(fits, block)) @ block.weights
        sums[-1] += block.weights.sum()
    return sums


@dataclass(frozen=True)
class DevianceValidation:
    """The judge that fits each split's training rows, and measures the error on its test rows."""

    splits: Callable[[], Iterable[tuple[Dataset, Split]]]  # it is called once for each round
    measure: FitMeasure = mean_error
    kept: list[list[Fits]] | None = None  # if given, it gets the fits by split and candidate
    for_testing: Callable[[Batch], Batch] | None = None  # such as with other weights
    weak_is_cheap = tries_zero = False

    def errors(self, candidates: Sequence[Candidate]) -> list[Errors]:
        by_split: list[list[Errors]] = []
        guides: list[Anchors | None] = []
        for dataset, splits in self._sharing_passes():
            trains = list(dict.fromkeys(split.train for split in splits))
            if not guides:
                guides = sketches(dataset, trains[0], candidates)
            paths = dict(zip(trains, fitted(dataset, trains, candidates, guides), strict=True))
            tested = [(path, split.test) for split in splits for path in paths[split.train]]
            jobs = [(self.measure(solver.family, fits), test) for (solver, fits), test in tested]
            rows = Mapped(dataset.rows, self.for_testing) if self.for_testing else dataset.rows
            values = iter(together(rows, jobs))
            for own in (paths[split.train] for split in splits):
                each = zip(candidates, own, strict=True)
                by_split.append([_errors_of(one, *path, next(values)) for one, path in each])
                if self.kept is not None:
                    self.kept.append([fits for _, fits in own])
        if not by_split:
            raise ValueError(NO_SPLITS)
        return [side_by_side(own) for own in zip(*by_split, strict=True)]

    def _sharing_passes(self) -> Iterator[tuple[Dataset, list[Split]]]:
        """In memory a pass costs nothing, and each training set holds a copy of its rows."""

        def shared(each: tuple[Dataset, Split]) -> tuple[Dataset, Folds | None]:
            return each[0], each[1].train if in_memory(each[0].rows) else None

        for (dataset, _), own in groupby(self.splits(), shared):
            yield dataset, [split for _, split in own]


def sketches(
    dataset: Dataset, train: Folds, candidates: Sequence[Candidate]
) -> list[Anchors | None]:
    """For each candidate, rough fits to one training set, from which all sets' fits can start."""
    problem = dataset.problem(train)
    jobs = [(NewtonSolver(problem, c.objective).sketch(c.alphas), train) for c in candidates]
    return together(dataset.rows, jobs)


def fitted(
    dataset: Dataset,
    trains: Sequence[Folds],
    candidates: Sequence[Candidate],
    guides: Sequence[Anchors | None],
) -> list[list[tuple[NewtonSolver, Fits]]]:
    """By training set and candidate."""
    problems = map(dataset.problem, trains)
    solvers = [[NewtonSolver(each, c.objective) for c in candidates] for each in problems]
    jobs = [
        (solver.job(candidate.alphas, guide), train)
        for train, own in zip(trains, solvers, strict=True)
        for solver, candidate, guide in zip(own, candidates, guides, strict=True)
    ]
    fits = iter(together(dataset.rows, jobs))
    return [[(solver, next(fits)) for solver in own] for own in solvers]


def _errors_of(candidate: Candidate, solver: NewtonSolver, fits: Fits, values: Array) -> Errors:
    reach = None
    if candidate.onward:
        reach = deviance_within_reach(solver, fits, candidate.alphas[-1], values[-1])
    return Errors(candidate.alphas, values[None, :, None], None, fits.shortfall, reach)
