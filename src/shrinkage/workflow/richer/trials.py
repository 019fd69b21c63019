"""Cross-validate one recipe on the sample, with errors in the target's own units.

Those units let a model of the logarithm be compared with the others, row by row.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from shrinkage.data.passes import alone
from shrinkage.data.storage import Array
from shrinkage.estimators.fitting import warn_if_short
from shrinkage.selection.cross_validation import Progress, fitted_paths, side_by_side
from shrinkage.selection.curve import Errors
from shrinkage.selection.folds import Folds, Split
from shrinkage.selection.nesting import judged_together
from shrinkage.selection.tuning import Candidate, choose, tune
from shrinkage.solvers.newton.solver import NewtonSolver, rows_of
from shrinkage.solvers.result import Fits
from shrinkage.workflow.candidates import Lineup
from shrinkage.workflow.richer.designs import SEARCH_GAP, Design, TrainingSet
from shrinkage.workflow.settings import Settings
from shrinkage.workflow.tuned_fits import Tuned, TunedFit, tuned_fits

# Weak penalties on many bends and pairs are by far the dearest. A grid goes on only while its last
# half decade has taken this share off the error, and never below that share of its first alpha.
STILL_FALLING, WEAKEST = 0.005, 2e-5
ITERATED_GAP = 1e-5  # under squared loss; it spares the group lasso its slowest steps
FAMILY_DECADES = 1 / 3  # are added at a time where each fit reads the rows many times


class Trial:
    """The judge of one design. It keeps its paths, since outer splits need the same fits."""

    tries_zero = False

    def __init__(self, design: Design, lineup: Lineup, settings: Settings, depth: float) -> None:
        """Grids first reach down to `depth` times their first alpha."""
        self.design, self.inner, self.settings = design, design.sample.inner, settings
        self.decades = 1 if design.schema.target.is_squared else FAMILY_DECADES
        is_plain = not (design.pairs or design.schema.bends)
        self.lineup = lineup if is_plain else lineup.with_factors(design.penalty_factors)
        self._distinct, views = judged_together(list(self.inner.values()))
        self._progress: dict[Folds, Progress] = defaultdict(Progress)
        # By training set and candidate: for each alpha, a stretch of the path and a place in it.
        self._kept: dict[tuple[Folds, int], list[tuple[Fits, int]]] = defaultdict(list)
        self._last_problem = TrainingSet(design, list(self.inner)[-1].train).problem()
        self.candidates = [
            each.down_to(depth) if each.onward and each.objective.l1_ratio else each
            for each in self.lineup.candidates(self._last_problem, settings)
        ]
        curves, shortfall = tune(self, self.candidates, views)
        warn_if_short(shortfall, "A fit used to choose alpha")
        self.curves = dict(zip(self.inner, curves, strict=True))

    def errors(self, candidates: Sequence[Candidate]) -> list[Errors]:
        by_split = []
        for train, splits in groupby(self._distinct, lambda split: split.train):
            training = TrainingSet(self.design, train)
            paths = list(zip(candidates, self._paths(training, candidates), strict=True))
            for candidate, fits in paths:
                stretch = [(fits, place) for place in range(len(candidate.alphas))]
                self._kept[train, self._place_of(candidate)] += stretch
            by_split += [[_errors_of(*path, training, s.test) for path in paths] for s in splits]
        merged = map(side_by_side, zip(*by_split, strict=True))
        return list(map(self._with_reach, candidates, merged, strict=True))

    def _paths(self, training: TrainingSet, candidates: Sequence[Candidate]) -> Iterator[Fits]:
        """Each goes on from where it had stopped."""
        problem = training.problem()
        if self.design.schema.target.is_squared:
            paths = fitted_paths(problem, candidates, self._progress[training.folds], ITERATED_GAP)
            yield from (path.fits for path in paths)
            return
        for candidate in candidates:
            solver = NewtonSolver(problem, replace(candidate.objective, tol=SEARCH_GAP))
            above = None
            if kept := self._kept[training.folds, self._place_of(candidate)]:
                above = candidate.alphas[0] / (candidate.onward or 1), rows_of(kept[-1][0])[-1]
            yield alone(None, solver.job(candidate.alphas, above=above))

    def _place_of(self, stretch: Candidate) -> int:
        """Of the candidate whose grid this is a part of."""
        return [each.objective is stretch.objective for each in self.candidates].index(True)

    def _with_reach(self, candidate: Candidate, errors: Errors) -> Errors:
        """Say that a weaker penalty might do better, unless the grid should end here."""
        if not candidate.onward:
            return errors
        means = errors.curve().mean[-1 - candidate.per_decade // 2 :]
        has_fallen = means[-1] < (1 - STILL_FALLING) * means[0]
        has_turned = means[-1] > (1 + STILL_FALLING) * means.min()
        weakest = WEAKEST * self.candidates[self._place_of(candidate)].alphas[0]
        if has_fallen and not has_turned and errors.alphas[-1] > weakest:
            return replace(errors, within_reach=np.zeros_like(errors.values[:, -1]))
        return errors

    def _kept_fits(self, outer: Split, train: Folds) -> Fits:
        """To a training set that has been judged, at the outer split's choice."""
        choice = choose(self.curves[outer], self.settings.rule)
        fits, place = self._kept[train, choice.candidate][choice.place]
        return fits.at(place)

    def inner_deviances(self) -> dict[Split, Array]:
        """By outer split: the weighted deviance of each row that its inner splits test."""
        found: dict[Split, list[Array]] = {outer: [] for outer in self.inner}
        for train, splits in groupby(self._distinct, lambda split: split.train):
            training = TrainingSet(self.design, train)
            for split in splits:
                rows = self.design.rows_in(split.test)
                for outer in (outer for outer, own in self.inner.items() if split in own):
                    (deviances,) = training.deviances(self._kept_fits(outer, train), rows)
                    found[outer].append(self.design.weights[rows] * deviances)
        return {outer: np.concatenate(deviances) for outer, deviances in found.items()}

    def fit(self, outer: Split) -> TunedFit:
        """On the outer split's training rows. The lineup must have one model."""
        training, curves = TrainingSet(self.design, outer.train), self.curves[outer]
        is_last = outer == list(self.inner)[-1]  # it may be the final model, which must be exact
        if outer.train in self._progress and not is_last:
            fits, among = self._kept_fits(outer, outer.train), range(len(curves))
            y_unit = float(np.sqrt(2 * fits.null_loss.item()))
            tuned = Tuned.of(self.candidates, curves, among, self.settings, y_unit)
            return TunedFit.of(tuned, training.schema, fits)
        problem = self._last_problem if is_last else training.problem()
        if not self.design.schema.target.is_squared:
            tuned = Tuned.of(self.candidates, curves, range(len(curves)), self.settings, 1.0)
            job = NewtonSolver(problem, tuned.objective).job(np.array([tuned.alpha]))
            return TunedFit.of(tuned, training.schema, alone(None, job))
        fitted = tuned_fits(
            problem, training.schema, self.lineup, self.candidates, curves, self.settings
        )
        return next(iter(fitted.values()))

    @property
    def depth(self) -> float:
        """The weakest alpha that any split has chosen, over the first of its grid."""
        curves = [curve for own in self.curves.values() for curve in own]
        return min(float(curve.alphas[curve.best] / (curve.alphas[0] or 1)) for curve in curves)


def _errors_of(candidate: Candidate, fits: Fits, training: TrainingSet, test: Folds) -> Errors:
    rows = training.design.rows_in(test)
    means = np.average(training.deviances(fits, rows), 1, training.design.weights[rows])
    return Errors(candidate.alphas, means[None, :, None], None, fits.shortfall)
