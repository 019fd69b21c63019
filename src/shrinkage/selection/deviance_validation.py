"""K-fold cross-validation under a family other than the Gaussian, whose errors need the rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np

from shrinkage.data.dataset import Dataset
from shrinkage.data.passes import Passes, Question, together
from shrinkage.data.rows import BLOCK_ENTRIES, Batch, total
from shrinkage.data.storage import Array, blocks_of
from shrinkage.families import Family
from shrinkage.selection.cross_validation import NO_SPLITS, side_by_side
from shrinkage.selection.curve import Errors
from shrinkage.selection.family_paths import FamilyPath, Guides, fitted
from shrinkage.selection.folds import Split
from shrinkage.selection.tuning import Candidate
from shrinkage.solvers.result import Fits

# The error of some fits on the test rows, by alpha.
FitMeasure = Callable[[Family, Fits], Passes[Array]]
RowError = Callable[[Family, Array, Array], Array]  # of y and η, by alpha and row
LARGEST_DEVIANCE = 1e140
VISIBLE_GAIN = 2e-3  # of the error, that a decade of alpha would bring at the last slope


def row_deviances(family: Family, y: Array, eta: Array) -> Array:
    """By fit and row. A wild one is capped, so that its square is still a number."""
    with np.errstate(over="ignore"):
        return np.minimum(family.deviance(y, eta)[:, 0], LARGEST_DEVIANCE)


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
    per_row = fits.intercepts.size + (batch.X.shape[1] if isinstance(batch.X, np.ndarray) else 0)
    for places in blocks_of(len(rows), 1 + BLOCK_ENTRIES // per_row):
        block = batch.take(rows[places])
        sums[:-1] += of_rows(family, block.y[:, 0], predictors_on(fits, block)) @ block.weights
        sums[-1] += block.weights.sum()
    return sums


@dataclass(frozen=True)
class DevianceValidation:
    """The judge that fits each split's training rows, and measures the error on its test rows."""

    splits: Callable[[], Iterable[tuple[Dataset, Split]]]  # it is called once for each round
    measure: FitMeasure = mean_error
    kept: list[Fits] | None = None  # if given, it gets each split's fits, candidate by candidate
    decades, tries_zero = 1, False

    def errors(self, candidates: Sequence[Candidate]) -> list[Errors]:
        found: list[Errors] = []
        guides: Guides = {}
        for dataset, own in groupby(self.splits(), lambda each: each[0]):
            wanted = [(split, candidate) for _, split in own for candidate in candidates]
            found += self.errors_of_each(dataset, wanted, guides)
        if not found:
            raise ValueError(NO_SPLITS)
        merged = (side_by_side(found[place :: len(candidates)]) for place in range(len(candidates)))
        return list(map(_closed_if_flat, candidates, merged, strict=True))

    def errors_of_each(
        self, dataset: Dataset, wanted: Sequence[tuple[Split, Candidate]], guides: Guides
    ) -> list[Errors]:
        """Of each candidate on its split. Splits that train on the same folds share a fit."""
        distinct = {(split.train, id(each)): (split.train, each) for split, each in wanted}
        paths = dict(zip(distinct, fitted(dataset, list(distinct.values()), guides), strict=True))
        own = [paths[split.train, id(candidate)] for split, candidate in wanted]
        jobs = [
            (self.measure(candidate.objective.family, path.fits), split.test)
            for path, (split, candidate) in zip(own, wanted, strict=True)
        ]
        if self.kept is not None:
            self.kept.extend(path.fits for path in own)
        return list(map(_errors_of, own, together(dataset.rows, jobs), strict=True))


def _errors_of(path: FamilyPath, values: Array) -> Errors:
    reach = None
    if path.held_back is not None:
        reach = np.full((1, 1), -np.inf if path.held_back else values[-1])
    return Errors(path.alphas, values[None, :, None], None, path.fits.shortfall, reach)


def _closed_if_flat(candidate: Candidate, errors: Errors) -> Errors:
    """Weak penalties are the dearest, so a grid does not go on for a gain that nobody would see."""
    if errors.within_reach is None or len(errors.alphas) < 2 or np.isinf(errors.within_reach).any():
        return errors
    *_, before, last = errors.curve().mean
    is_falling = (before - last) * candidate.per_decade > VISIBLE_GAIN * last
    return errors if is_falling else replace(errors, within_reach=None)
