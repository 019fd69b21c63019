"""Sums over rows from which a classifier's accuracy, AUC and calibration follow. They merge."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.families import BINOMIAL, Family

# Log odds are counted in steps of this size and up to this far from 0, so that memory is bounded.
STEP, FARTHEST = 2.0**-12, 36.0
ROWS_PER_BIN, MOST_BINS = 30, 10


@dataclass(frozen=True)
class ClassSums:
    """All sums are of weights. With more than two classes, a row counts once for each."""

    confusion: Array  # by actual and by predicted class
    log_odds: Array  # the distinct ones, rising
    outcomes: Array  # for each of those: the rows that were not of the class, and those that were

    @classmethod
    def of(cls, family: Family, y: Array, eta: Array, weight: Array) -> ClassSums:
        """`eta` is by output and row."""
        count = max(family.outputs, 2)
        predicted = eta.argmax(0) if family.outputs > 1 else eta[0] > 0
        confusion = np.bincount(y.astype(int) * count + predicted, weight, count**2)
        log_odds = BINOMIAL.link(family.mean(eta)) if family.outputs > 1 else eta
        was = (family.observed(y) * weight).ravel()
        outcomes = np.array([np.tile(weight, family.outputs) - was, was])
        steps = np.round(log_odds.ravel().clip(-FARTHEST, FARTHEST) / STEP) * STEP
        return cls(confusion.reshape(count, count), *_gathered(steps, outcomes))

    @classmethod
    def merged(cls, parts: Sequence[ClassSums]) -> ClassSums:
        log_odds = np.concatenate([part.log_odds for part in parts])
        outcomes = np.hstack([part.outcomes for part in parts])
        return cls(
            np.sum([part.confusion for part in parts], axis=0), *_gathered(log_odds, outcomes)
        )

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def auc(self) -> float:
        """The chance that a row of the second class has higher odds than one of the first."""
        no, yes = self.outcomes
        return float(yes @ (no.cumsum() - no / 2) / (no.sum() * yes.sum()))

    def calibration(self, rows: int) -> Array:
        """For bins of about equal weight: the mean probability, and how often it came true."""
        weights = self.outcomes.sum(0)
        count = min(max(rows // ROWS_PER_BIN, 2), MOST_BINS)
        probabilities = BINOMIAL.mean(self.log_odds)
        # Among many classes most probabilities are near 0, so bins are even in their sum as well.
        sizes = weights / weights.sum() + weights * probabilities / (weights @ probabilities)
        bins = (count * (sizes.cumsum() - sizes / 2) / 2).astype(int)
        sums = np.array(
            [
                np.bincount(bins, each)
                for each in (weights * probabilities, self.outcomes[1], weights)
            ]
        )
        return sums[:2, sums[2] > 0] / sums[2, sums[2] > 0]


def _gathered(log_odds: Array, outcomes: Array) -> tuple[Array, Array]:
    distinct, places = np.unique(log_odds, return_inverse=True)
    return distinct, np.array([np.bincount(places, each, len(distinct)) for each in outcomes])
