"""Cross-validate one recipe on the sample, with errors in the target's own units.

Those units let a model of the logarithm be compared with the others, row by row.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.estimators.fitting import warn_if_short
from shrinkage.selection.cross_validation import FittedPath, Progress, fitted_paths, side_by_side
from shrinkage.selection.curve import Errors
from shrinkage.selection.folds import Folds, Split
from shrinkage.selection.nesting import judged_together
from shrinkage.selection.tuning import Candidate, tune
from shrinkage.solvers.result import Fits
from shrinkage.workflow.candidates import Lineup
from shrinkage.workflow.designs import Design
from shrinkage.workflow.settings import Settings
from shrinkage.workflow.tuned_fits import Tuned, TunedFit, tuned_fits

# Weak penalties on many bends and pairs are by far the dearest. A grid ends once the held-out error
# is this share above its least, or half a decade has taken no more than that share off the training
# error; and at the latest at this share of its first alpha.
TURNED_UP, STILL_LEARNING, WEAKEST = 0.01, 0.02, 1e-6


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
        self._least: dict[int, float] = {}  # each candidate's least error so far
        self._last_problem = design.problem(list(inner)[-1].train)
        self.candidates = [
            _cut(each, depth) for each in self.lineup.candidates(self._last_problem, settings)
        ]
        curves, shortfall = tune(self, self.candidates, views)
        warn_if_short(shortfall, "A fit used to choose alpha")
        self.curves = dict(zip(inner, curves, strict=True))

    def errors(self, candidates: Sequence[Candidate]) -> list[Errors]:
        design, by_split, trained_on = self.design, [], None
        training_errors = np.zeros((len(candidates), 2))
        for split in self._distinct:
            if split.train != trained_on:  # neighbours may share their training rows
                trained_on, target = split.train, design.schema_for(split.train).target
                problem = design.problem(split.train)
                paths = list(fitted_paths(problem, candidates, self._progress[split.train]))
                training_errors += [_last_training_errors(path) for path in paths]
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
        return list(map(self._with_reach, candidates, merged, training_errors))

    def _with_reach(self, candidate: Candidate, errors: Errors, training_errors: Array) -> Errors:
        """Say that a weaker penalty might do better, unless the grid should end here."""
        first = next(each for each in self.candidates if each.objective is candidate.objective)
        curve, (before, last) = errors.curve(), training_errors
        least = self._least[id(first)] = min(self._least.get(id(first), np.inf), curve.least)
        goes_on = (
            candidate.onward
            and curve.mean[-1] < (1 + TURNED_UP) * least
            and before > (1 + STILL_LEARNING) * last
            and curve.alphas[-1] > WEAKEST * first.alphas[0]
        )
        return replace(errors, within_reach=0 * errors.values[:, -1]) if goes_on else errors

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


def _last_training_errors(path: FittedPath) -> Array:
    """The mean squared residual half a decade before the path's end, and at its end."""
    alphas, solution = path.candidate.alphas, path.solution
    earlier = np.argmax(alphas <= np.sqrt(10) * alphas[-1])
    return path.solver.problem.residuals(solution.index, solution.coefs[0, [int(earlier), -1]], 0)[
        1
    ]


def _cut(candidate: Candidate, depth: float) -> Candidate:
    """An open-ended grid of a sparse model, made to end at that depth for now."""
    if not (candidate.onward and candidate.objective.l1_ratio):
        return candidate
    steps = max(int(np.log(depth) / np.log(candidate.onward)), candidate.per_decade)
    return replace(candidate, alphas=candidate.alphas[0] * candidate.onward ** np.arange(steps + 1))
