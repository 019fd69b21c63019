"""Estimated errors along a grid of alphas, and the alpha that they point to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from shrinkage.data.storage import ALL, Array, Index
from shrinkage.solvers.objective import Objective

ChoiceRule = Literal["min", "1se"]
IMPROVING = 1e-7  # a smaller relative gain at the end of the grid is not worth going on for
MOST_DECADES = 12


@dataclass(frozen=True)
class Curve:
    alphas: Array
    errors: Array  # by alpha and fold
    mean: Array
    standard_error: Array

    @property
    def best(self) -> int:
        return int(np.where(np.isnan(self.mean), np.inf, self.mean).argmin())

    def chosen(self, rule: ChoiceRule) -> int:
        """The best alpha's place, or that of the strongest within one standard error of it."""
        best = self.best
        if rule == "min":
            return best
        return int((self.mean <= self.mean[best] + self.standard_error[best]).argmax())

    def head(self, length: int) -> "Curve":
        return Curve(*(values[:length] for values in vars(self).values()))

    def followed_by(self, more: "Curve") -> "Curve":
        return Curve(
            *map(np.concatenate, zip(vars(self).values(), vars(more).values(), strict=True))
        )

    @property
    def falls_at_end(self) -> bool:
        mean = self.mean
        return self.best == len(mean) - 1 > 0 and mean[-2] - mean[-1] > IMPROVING * abs(mean[-1])


@dataclass(frozen=True)
class Errors:
    alphas: Array
    values: Array  # by target, alpha and fold
    standard_error: Array | None = None  # by target and alpha, where folds do not give it
    shortfall: float = 0.0  # the worst gap among uncertified fits

    def curve(self, targets: Index = ALL, folds: Index = ALL) -> Curve:
        errors = self.values[targets].mean(0)[:, folds]
        if self.standard_error is not None:
            each = self.standard_error[targets]
            spread = np.linalg.norm(each, axis=0) / len(each)
        else:
            spread = errors.std(1) / np.sqrt(max(errors.shape[1] - 1, 1))
        return Curve(self.alphas, errors, errors.mean(1), spread)

    def followed_by(self, more: "Errors") -> "Errors":
        spread = self.standard_error
        if spread is not None and more.standard_error is not None:
            spread = np.concatenate([spread, more.standard_error], axis=1)
        return replace(
            self,
            alphas=np.concatenate([self.alphas, more.alphas]),
            values=np.concatenate([self.values, more.values], axis=1),
            standard_error=spread,
            shortfall=max(self.shortfall, more.shortfall),
        )


Candidate = tuple[Objective, Array]  # with its decreasing alphas
Evaluate = Callable[[Sequence[Candidate]], list[Errors]]
View = tuple[Index, Index]  # the targets and folds that one choice rests on


def scan(
    evaluate: Evaluate,
    candidates: Sequence[Candidate],
    extend: bool,
    views: Sequence[View] = ((ALL, ALL),),
    tall: bool = True,
) -> tuple[list[list[Curve]], float]:
    """A curve for each candidate and view, and the worst shortfall of any fit.

    With `extend`, each curve gains a decade of alphas for as long as it still falls at its end.
    """
    errors = evaluate(candidates)
    ahead = 3 if tall else 1  # decades tried at a time: weak penalties are cheap on tall data only
    while True:
        curves = [[found.curve(*view) for view in views] for found in errors]
        if not extend:
            break
        more: dict[int, Candidate] = {}
        for i, (objective, grid) in enumerate(candidates):
            if len(grid) < 2 or not grid[1] < grid[0]:
                continue
            ratio, alphas = grid[1] / grid[0], errors[i].alphas
            decade = int(np.ceil(-1 / np.log10(ratio) - 1e-9))
            curves[i] = [_settled(curve, len(grid), decade) for curve in curves[i]]
            room = alphas[-1] > grid[-1] * 10.0 ** (1 - MOST_DECADES)
            if room and any(curve.falls_at_end for curve in curves[i]):
                more[i] = objective, alphas[-1] * ratio ** np.arange(1, ahead * decade + 1)
        if not more:
            break
        for i, found in zip(more, evaluate(list(more.values())), strict=True):
            errors[i] = errors[i].followed_by(found)
    return curves, max(found.shortfall for found in errors)


def _settled(curve: Curve, length: int, decade: int) -> Curve:
    while length < len(curve.alphas) and curve.head(length).falls_at_end:
        length += decade
    return curve.head(length)
