"""Choosing a penalty and its alpha. The CV classes, searches and `shrinkage.fit` all call `tune`.

A *candidate* is a penalty with its alphas. A *judge* estimates each candidate's error at each
alpha, by cross-validation, leave-one-out or a criterion. The least error is the *choice*.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Protocol

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.selection.curve import EVERYTHING, ChoiceRule, Curve, Errors, View
from shrinkage.solvers.objective import Objective

IMPROVING = 1e-5  # a smaller relative gain is not worth a longer grid
PROMISING = 1e-4  # the least relative gain that is worth looking for beyond a flat stretch
CHEAP_DECADES = 3  # are added at a time where weak penalties cost little


@dataclass(frozen=True)
class Candidate:
    objective: Objective
    alphas: Array  # decreasing
    onward: float | None = None  # if the grid is open-ended, each further alpha over the one before

    @classmethod
    def open_ended(cls, objective: Objective, alphas: Array) -> Candidate:
        """A geometric grid that may go on as it began."""
        return cls(objective, alphas, alphas[1] / alphas[0] if alphas[-1] < alphas[0] else None)

    def down_to(self, depth: float) -> Candidate:
        """The open-ended grid as far as this share of its first alpha, and a decade at least."""
        assert self.onward
        steps = max(round(np.log(depth) / np.log(self.onward)), self.per_decade)
        return replace(self, alphas=self.alphas[0] * self.onward ** np.arange(steps + 1))

    @property
    def per_decade(self) -> int:
        assert self.onward
        return int(np.ceil(round(-1 / np.log10(self.onward), 9)))


class Judge(Protocol):
    @property
    def decades(self) -> float:
        """Of alpha, that an open-ended grid gains at a time: fewer if weak penalties are dear."""

    @property
    def tries_zero(self) -> bool:
        """Whether an open-ended grid should end at alpha 0."""

    def errors(self, candidates: Sequence[Candidate]) -> list[Errors]:
        """Each candidate's errors."""


@dataclass(frozen=True)
class Choice:
    candidate: int  # its place among the candidates
    curve: Curve
    place: int  # of the chosen alpha on the curve

    @property
    def alpha(self) -> np.float64:
        return self.curve.alphas[self.place]


def choose(curves: Sequence[Curve], rule: ChoiceRule, among: Sequence[int] | None = None) -> Choice:
    """The candidate whose curve gets lowest, and on it the alpha that the rule picks."""
    best = min(range(len(curves)) if among is None else among, key=lambda i: curves[i].least)
    return Choice(best, curves[best], curves[best].chosen(rule))


def tune(
    judge: Judge,
    candidates: Sequence[Candidate],
    views: Sequence[View] = (EVERYTHING,),
    equal_lengths: bool = False,
) -> tuple[list[list[Curve]], float]:
    """For each view, each candidate's curve; and the worst gap among uncertified fits.

    An open-ended grid goes on for as long as a weaker penalty could do better in any view. Each
    curve then keeps only the decades that lead to its own best, so views do not affect each other.
    With `equal_lengths`, all keep as many as the longest.
    """
    errors = judge.errors(candidates)
    while hopeful := [
        i for i, found in enumerate(errors) if any(_hopeful(found, v) for v in views)
    ]:
        _lengthen(
            judge,
            candidates,
            errors,
            {i: ceil(judge.decades * candidates[i].per_decade) for i in hopeful},
        )

    lengths = np.array(
        [
            [_useful_length(c, e.curve(v)) for c, e in zip(candidates, errors, strict=True)]
            for v in views
        ]
    )
    if equal_lengths:
        lengths[:] = longest = int(lengths.max())
        _lengthen(
            judge, candidates, errors, {i: longest - len(e.alphas) for i, e in enumerate(errors)}
        )
    places = [[np.arange(length) for length in own] for own in lengths]
    if judge.tries_zero and all(candidate.onward for candidate in candidates):
        at_zero = judge.errors([Candidate(each.objective, np.zeros(1)) for each in candidates])
        errors = [found.followed_by(end) for found, end in zip(errors, at_zero, strict=True)]
        places = [[np.append(kept, -1) for kept in own] for own in places]
    curves = [
        [found.curve(view).take(kept) for found, kept in zip(errors, own, strict=True)]
        for view, own in zip(views, places, strict=True)
    ]
    return curves, max(found.shortfall for found in errors)


def _falls_at_end(curve: Curve) -> bool:
    mean = curve.mean
    return curve.best == len(mean) - 1 > 0 and mean[-2] - mean[-1] > IMPROVING * abs(mean[-1])


def _hopeful(errors: Errors, view: View) -> bool:
    """Whether a weaker penalty might beat the best so far, however flat the curve is now."""
    if errors.within_reach is None:
        return False
    curve, hoped = errors.curve(view), errors.within_reach[view.targets][:, view.splits].mean()
    return _falls_at_end(curve) or bool(hoped < curve.least - PROMISING * abs(curve.least))


def _lengthen(
    judge: Judge, candidates: Sequence[Candidate], errors: list[Errors], counts: dict[int, int]
) -> None:
    """Judge so many more alphas of each of these candidates, and add them to `errors`."""
    further = {
        i: errors[i].alphas[-1] * (candidates[i].onward or 1) ** np.arange(1, count + 1)
        for i, count in counts.items()
        if count > 0
    }
    more = [replace(candidates[i], alphas=alphas) for i, alphas in further.items()]
    for i, found in zip(further, judge.errors(more) if more else [], strict=True):
        errors[i] = errors[i].followed_by(found)


def _useful_length(candidate: Candidate, curve: Curve) -> int:
    """The first grid, and as few further decades as come within a hair of the least error."""
    length = len(candidate.alphas)
    while length < len(curve.alphas):
        head = curve.take(slice(length))
        if not _falls_at_end(head) and head.least <= curve.least + IMPROVING * abs(curve.least):
            break
        length += candidate.per_decade
    return min(length, len(curve.alphas))
