"""What the fitting of some outer splits is given, and what it gives for each."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from shrinkage.data.dataset import Dataset
from shrinkage.data.storage import Array
from shrinkage.estimators.fitting import warn_if_short
from shrinkage.selection.curve import Curve
from shrinkage.selection.deviance_validation import FitMeasure, mean_error
from shrinkage.selection.foldless import Foldless
from shrinkage.selection.folds import Split
from shrinkage.selection.nesting import Nesting, tune_within
from shrinkage.selection.tuning import Candidate, tune
from shrinkage.solvers.solve import Solver
from shrinkage.tables.encoding import FoldOf
from shrinkage.tables.schema import Schema
from shrinkage.workflow.doubt import choosing_error
from shrinkage.workflow.predictors import Entry
from shrinkage.workflow.preparation import Prepared
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import Settings
from shrinkage.workflow.tuned_fits import TunedFit


@dataclass(frozen=True)
class Task:
    prepared: Prepared
    nesting: Nesting
    settings: Settings
    runner: Runner
    splits: list[Split]  # they share the schema; the last one trains on all that the others do
    schema: Schema
    fold_of: FoldOf

    @property
    def measure(self) -> FitMeasure:
        """What alpha is chosen by, under a family other than the Gaussian."""
        profile, target = self.prepared.profile, self.schema.target
        of_rows = choosing_error(target, target.values(profile.sample), profile.rows)
        return partial(mean_error, of_rows=of_rows)

    def curves(
        self, dataset: Dataset, splits: Sequence[Split], candidates: list[Candidate]
    ) -> Sequence[list[Curve] | None]:
        """By split, each candidate's curve from its training rows; None if there is no choice."""
        settings = self.settings
        if len(candidates) == 1 and settings.alpha is not None:
            return [None] * len(splits)
        if settings.select == "cv":
            inner = [self.nesting.inner(split.train) for split in splits]
            track = partial(self.runner.track, doing="Cross-validating")
            curves, shortfall = tune_within(dataset, inner, candidates, track, self.measure)
        else:
            curves, shortfall = [], 0.0
            for split in self.runner.track(splits, "Choosing"):
                problem = dataset.problem(split.train)
                solvers = [Solver(problem, candidate.objective) for candidate in candidates]
                its_curves, its_shortfall = tune(Foldless(solvers, settings.select), candidates)
                curves, shortfall = curves + its_curves, max(shortfall, its_shortfall)
        warn_if_short(shortfall, "A fit used to choose alpha")
        return curves

    def target_range(self, split: Split) -> Array:
        """Of the split's training rates; or of all rows, in a table larger than its sample."""
        profile, target = self.prepared.profile, self.schema.target
        if profile.sample.height < profile.rows and not target.exposure:
            tame = self.prepared.wild_targets.limits.get(target.name, (None, None))
            return np.clip(
                [profile.spreads[target.name].low, profile.spreads[target.name].high], *tame
            )
        values = target.rates(profile.sample)[np.isin(self.fold_of(profile.sampled), split.train)]
        return np.array([values.min(), values.max()])


@dataclass(frozen=True)
class Outcome:
    fits: dict[Entry, TunedFit]
    chosen: Entry
    baseline: Array  # as in `Predictors`
