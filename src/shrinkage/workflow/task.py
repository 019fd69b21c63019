"""What the fitting of some outer splits is given, and what it gives for each."""

from dataclasses import dataclass

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.selection.folds import Split
from shrinkage.selection.nesting import Nesting
from shrinkage.tables.encoding import FoldOf
from shrinkage.tables.schema import Schema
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

    def target_range(self, split: Split) -> Array:
        """Of the split's training rows; or of all rows, if the table is larger than its sample."""
        profile, target = self.prepared.profile, self.schema.target
        if profile.sample.height < profile.rows:
            tame = self.prepared.wild_targets.limits.get(target.name, (None, None))
            return np.clip(
                [profile.spreads[target.name].low, profile.spreads[target.name].high], *tame
            )
        values = target.values(profile.sample)[np.isin(self.fold_of(profile.sampled), split.train)]
        return np.array([values.min(), values.max()])


@dataclass(frozen=True)
class Outcome:
    fits: dict[Entry, TunedFit]
    chosen: Entry
    baseline: Array  # as in `Predictors`
