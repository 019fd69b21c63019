"""Estimated errors along a grid of alphas, and the alpha that they point to."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from shrinkage.data.storage import ALL, Array, Index
from shrinkage.solvers.objective import Objective

ChoiceRule = Literal["min", "1se"]
IMPROVING = 1e-7  # a smaller relative gain is not worth a longer grid
PROMISING = 1e-4  # the least relative gain that is worth looking for beyond a flat stretch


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
    # By target and fold, the least error that a weaker penalty than the last could give.
    # None if no weaker penalty would change the fits, or if the grid is not to be extended.
    within_reach: Array | None = None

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
            within_reach=more.within_reach,
        )

    def could_improve(self, targets: Index, folds: Index) -> bool:
        """Whether a weaker penalty might beat the best so far, however flat the curve is now."""
        if self.within_reach is None:
            return False
        curve = self.curve(targets, folds)
        best, hoped = curve.mean[curve.best], self.within_reach[targets][:, folds].mean()
        return curve.falls_at_end or bool(hoped < best - PROMISING * abs(best))


Candidate = tuple[Objective, Array]  # with its decreasing alphas
Evaluate = Callable[[Sequence[Candidate]], list[Errors]]
View = tuple[Index, Index]  # the targets and folds that one choice rests on


def scan(
    evaluate: Evaluate,
    candidates: Sequence[Candidate],
    extend: bool,
    views: Sequence[View] = ((ALL, ALL),),
    tall: bool = True,
    equal_lengths: bool = False,
) -> tuple[list[list[Curve]], float]:
    """A curve for each candidate and view, and the worst shortfall of any fit.

    With `extend`, weaker penalties are tried for as long as one could still do better, and each
    curve keeps the decades that lead to its best. `equal_lengths` keeps as many for all curves.
    """
    errors, grids = evaluate(candidates), [grid for _, grid in candidates]
    lengths = np.array([[len(grid)] * len(views) for grid in grids])
    open_ended = [i for i, grid in enumerate(grids) if extend and grid[-1] < grid[0]]

    def lengthen(added: dict[int, int]) -> None:
        more = [(candidates[i][0], _continued(errors[i].alphas, n)) for i, n in added.items()]
        for i, found in zip(added, evaluate(more) if more else [], strict=True):
            errors[i] = errors[i].followed_by(found)

    ahead = 3 if tall else 1  # decades tried at a time: weak penalties are cheap on tall data only
    while hopeful := [i for i in open_ended if any(errors[i].could_improve(*v) for v in views)]:
        lengthen({i: ahead * _per_decade(grids[i]) for i in hopeful})
    for i in open_ended:
        lengths[i] = [_useful_length(errors[i].curve(*view), grids[i]) for view in views]
    if equal_lengths:
        lengths[:] = longest = int(lengths.max())
        lacking = {i: longest - len(found.alphas) for i, found in enumerate(errors)}
        lengthen({i: count for i, count in lacking.items() if count > 0})
    curves = [
        [found.curve(*view).head(length) for view, length in zip(views, own, strict=True)]
        for found, own in zip(errors, lengths, strict=True)
    ]
    return curves, max(found.shortfall for found in errors)


def _per_decade(grid: Array) -> int:
    return int(np.ceil(1 / np.log10(grid[0] / grid[1]) - 1e-9))


def _continued(alphas: Array, count: int) -> Array:
    return alphas[-1] * (alphas[1] / alphas[0]) ** np.arange(1, count + 1)


def _useful_length(curve: Curve, grid: Array) -> int:
    """The first grid, and as few further decades as come within a hair of the best error."""
    length, best = len(grid), curve.mean[curve.best]
    while length < len(curve.alphas):
        head = curve.head(length)
        if not head.falls_at_end and head.mean[head.best] <= best + IMPROVING * abs(best):
            break
        length += _per_decade(grid)
    return length
