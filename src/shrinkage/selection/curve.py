"""Estimated errors along a grid of alphas."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from shrinkage.data.storage import ALL, Array, Index

ChoiceRule = Literal["min", "1se"]


@dataclass(frozen=True)
class Curve:
    """The errors that one choice of alpha rests on. Alphas decrease."""

    alphas: Array
    errors: Array  # by alpha and split
    mean: Array
    standard_error: Array

    @property
    def best(self) -> int:
        """The place of the least mean error."""
        return int(np.where(np.isnan(self.mean), np.inf, self.mean).argmin())

    @property
    def least(self) -> float:
        """The least mean error."""
        return float(self.mean[self.best])

    def chosen(self, rule: ChoiceRule) -> int:
        """The best alpha's place, or that of the strongest within one standard error of it."""
        if rule == "min":
            return self.best
        return int((self.mean <= self.least + self.standard_error[self.best]).argmax())

    def take(self, places: Index) -> Curve:
        """The curve at some of its alphas."""
        return Curve(*(values[places] for values in vars(self).values()))


@dataclass(frozen=True)
class View:
    """The targets and the splits that one choice may look at."""

    targets: Index
    splits: Index


EVERYTHING = View(ALL, ALL)


@dataclass(frozen=True)
class Errors:
    """All that a judge found for one candidate. Each view takes its own curve from it."""

    alphas: Array
    values: Array  # by target, alpha and split
    standard_error: Array | None = None  # by target and alpha, where splits do not give it
    shortfall: float = 0.0  # the worst gap among uncertified fits
    # By target and split, the least error that a weaker penalty than the last could give.
    # None if no weaker penalty would change the fits, or if the grid is not open-ended.
    within_reach: Array | None = None

    def curve(self, view: View = EVERYTHING) -> Curve:
        errors = self.values[view.targets].mean(0)[:, view.splits]
        if self.standard_error is not None:
            each = self.standard_error[view.targets]
            spread = np.linalg.norm(each, axis=0) / len(each)
        else:
            spread = errors.std(1) / np.sqrt(max(errors.shape[1] - 1, 1))
        return Curve(self.alphas, errors, errors.mean(1), spread)

    def followed_by(self, more: Errors) -> Errors:
        """These errors, and then those at some weaker penalties."""
        spread = None
        if self.standard_error is not None and more.standard_error is not None:
            spread = np.concatenate([self.standard_error, more.standard_error], axis=1)
        return Errors(
            np.concatenate([self.alphas, more.alphas]),
            np.concatenate([self.values, more.values], axis=1),
            spread,
            max(self.shortfall, more.shortfall),
            more.within_reach,
        )
