"""Nested cross-validation: the error of a procedure that chooses its own alpha.

Each *outer* split holds some folds back, to test on. Its training folds are split again, and those
*inner* splits choose alpha. So the held-back rows take no part in the model that predicts them.
With five folds, outer split 4 is:

    fold     0      1      2      3      4
    inner    test   train  train  train  -
    inner    train  test   train  train  -      and so on, which gives alpha
    outer    train  train  train  train  test

The *final* split trains on all folds and tests on none. It gives the model that is kept.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from shrinkage import costs
from shrinkage.data.dataset import Dataset
from shrinkage.data.storage import ALL
from shrinkage.selection.cross_validation import CrossValidation
from shrinkage.selection.curve import Curve, View
from shrinkage.selection.deviance_validation import DevianceValidation, FitMeasure
from shrinkage.selection.folds import Folds, Split, forward_in_time, leave_each_out, with_rows
from shrinkage.selection.tuning import Candidate, tune


@dataclass(frozen=True)
class Nesting:
    folds: int
    outer: list[Split]
    in_time: bool  # the folds are in order of time, and only earlier ones may train

    @property
    def final(self) -> Split:
        return Split(tuple(range(self.folds)), ())

    def inner(self, train: Folds) -> list[Split]:
        """The splits that choose alpha within these training folds."""
        return forward_in_time(train) if self.in_time else leave_each_out(train)


def tune_within(
    dataset: Dataset,
    inner_splits: Sequence[Sequence[Split]],
    candidates: Sequence[Candidate],
    track: Callable[[Sequence[Split]], Iterable[Split]],
    measure: FitMeasure,
) -> tuple[list[list[Curve]], float]:
    """For each outer split, each candidate's curve from its inner splits; and the worst gap.

    The `measure` is for the families other than the Gaussian.
    """
    usable = [with_rows(dataset, splits) for splits in inner_splits]
    if not all(usable):
        raise ValueError("Too few rows have weight to choose a model. Use fewer folds.")
    distinct, views = judged_together(usable)
    cheap = dataset.tall and costs.weak_penalties_are_cheap(dataset.width)

    def splits() -> Iterable[tuple[Dataset, Split]]:
        return ((dataset, split) for split in track(distinct))

    is_squared = candidates[0].objective.is_squared
    judge = CrossValidation(splits, cheap) if is_squared else DevianceValidation(splits, measure)
    return tune(judge, candidates, views)


def judged_together(inner_splits: Sequence[Sequence[Split]]) -> tuple[list[Split], list[View]]:
    """The distinct inner splits, and each outer split's view of its own among them.

    Outer splits i and j both have an inner split that trains without folds i and j. The splits are
    sorted, so that those which share a fit are neighbours.
    """
    distinct = sorted({split for splits in inner_splits for split in splits})
    places = {split: place for place, split in enumerate(distinct)}
    return distinct, [View(ALL, np.array([places[s] for s in splits])) for splits in inner_splits]
