"""Cross-validate one recipe on the sample, with errors in the target's own units.

Those units let a model of the logarithm be compared with the others, row by row.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.estimators.fitting import warn_if_short
from shrinkage.selection.cross_validation import Progress, fitted_paths, side_by_side
from shrinkage.selection.curve import Errors
from shrinkage.selection.folds import Folds, Split
from shrinkage.selection.nesting import judged_together
from shrinkage.selection.tuning import Candidate, tune
from shrinkage.solvers.result import Fits
from shrinkage.workflow.candidates import Lineup
from shrinkage.workflow.designs import Design
from shrinkage.workflow.settings import Settings
from shrinkage.workflow.tuned_fits import Tuned, TunedFit, tuned_fits

# Weak penalties on many bends and pairs are by far the dearest. A grid goes on only while its last
# half decade has taken this share off the error, and never below that share of its first alpha.
STILL_FALLING, WEAKEST = 0.005, 2e-5


class Trial:
    """The judge of one design. It keeps its paths, since outer splits need the same fits."""

    weak_is_cheap = tries_zero = False

    def __init__(
        self,
        design: Design,
        inner: dict[Split, list[Split]],
        lineup: Lineup,
        settings: Settings,
        depth: float,
    ) -> None:
        """`inner` is by outer split. Grids first reach down to `depth` times their first alpha."""
        self.design, self.inner, self.settings = design, inner, settings
        self.lineup = (
            lineup.with_factors(design.penalty_factors)
            if design.pairs or design.schema.bends
            else lineup
        )
        self._distinct, views = judged_together(list(inner.values()))
        self._progress: dict[Folds, Progress] = defaultdict(Progress)
        self._paths: dict[tuple[Folds, int], list[Fits]] = defaultdict(list)
        self._last_problem = design.problem(list(inner)[-1].train)
        self.candidates = [
            each.down_to(depth) if each.onward and each.objective.l1_ratio else each
            for each in self.lineup.candidates(self._last_problem, settings)
        ]
        curves, shortfall = tune(self, self.candidates, views)
        warn_if_short(shortfall, "A fit used to choose alpha")
        self.curves = dict(zip(inner, curves, strict=True))

    def errors(self, candidates: Sequence[Candidate]) -> list[Errors]:
        design, by_split, trained_on = self.design, [], None
        for split in self._distinct:
            if split.train != trained_on:  # neighbours may share their training rows
                trained_on, target = split.train, design.schema_for(split.train).target
                problem = design.problem(split.train)
                paths = list(fitted_paths(problem, candidates, self._progress[split.train]))
                for path in paths:
                    self._paths[split.train, id(path.candidate.objective)].append(path.fits)
            rows = design.rows_in(split.test)
            X, shares = design.matrix(split.train, rows), design.weights[rows]
            found = []
            for path in paths:
                squares = (design.y[rows] - target.predicted(path.fits.linear_predictor(X))) ** 2
                values = squares @ shares[:, None] / shares.sum()
                found.append(Errors(path.candidate.alphas, values, None, path.fits.shortfall))
            by_split.append(found)
        merged = map(side_by_side, zip(*by_split, strict=True))
        return list(map(self._with_reach, candidates, merged))

    def _with_reach(self, candidate: Candidate, errors: Errors) -> Errors:
        """Say that a weaker penalty might do better, unless the grid should end here."""
        if not candidate.onward:
            return errors
        first = next(each for each in self.candidates if each.objective is candidate.objective)
        stretch = errors.curve().mean[-1 - candidate.per_decade // 2 :]
        falls = stretch[-1] < min(
            (1 - STILL_FALLING) * stretch[0], (1 + STILL_FALLING) * min(stretch)
        )
        if falls and errors.alphas[-1] > WEAKEST * first.alphas[0]:
            return replace(errors, within_reach=np.zeros_like(errors.values[:, -1]))
        return errors

    def _tuned(self, outer: Split, y_unit: float = 1.0) -> Tuned:
        among = range(len(self.candidates))
        return Tuned.of(self.candidates, self.curves[outer], among, self.settings, y_unit)

    def _kept_fit(self, outer: Split, train: Folds) -> TunedFit:
        """The fit to a training set that has been judged, as the outer split has tuned it."""
        tuned = self._tuned(outer)
        place = tuned.place
        for fits in self._paths[train, id(self.candidates[tuned.candidate].objective)]:
            if place < fits.gaps.size:
                break
            place -= fits.gaps.size
        tuned = self._tuned(outer, float(np.sqrt(2 * fits.null_loss.item())))
        return TunedFit.of(tuned, self.design.schema_for(train), fits.at(place))

    def inner_squares(self, outer: Split) -> Array:
        """The weighted squared error of each row that this split's inner splits test."""
        design, squares = self.design, []
        for split in self.inner[outer]:
            rows, predictor = (
                design.rows_in(split.test),
                self._kept_fit(outer, split.train).predictor,
            )
            errors = design.y[rows] - predictor.predictions(design.plain_matrix(rows))
            squares.append(design.weights[rows] * errors**2)
        return np.concatenate(squares)

    def fit(self, outer: Split) -> TunedFit:
        """On the outer split's training rows. The lineup must have one model."""
        if outer.train in self._progress:
            return self._kept_fit(outer, outer.train)
        is_last = outer == list(self.inner)[-1]
        problem = self._last_problem if is_last else self.design.problem(outer.train)
        schema, curves = self.design.schema_for(outer.train), self.curves[outer]
        (fit,) = tuned_fits(
            problem, schema, self.lineup, self.candidates, curves, self.settings
        ).values()
        return fit

    @property
    def depth(self) -> float:
        """The weakest alpha that any split has chosen, over the first of its grid."""
        curves = [curve for own in self.curves.values() for curve in own]
        return min(float(curve.alphas[curve.best] / (curve.alphas[0] or 1)) for curve in curves)
