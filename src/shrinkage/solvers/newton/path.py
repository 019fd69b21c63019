"""A path of alphas under one family, from rough to exact.

1. A few *anchors* are fitted roughly, one after another, and on a sample if there are many rows.
2. Every alpha starts on the line between its anchors, and all are finished as one stack.

With many columns, each stack is solved on a working set, and then checked against all the others.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from shrinkage.data.passes import Passes
from shrinkage.data.storage import Array
from shrinkage.solvers.newton.likelihood import Likelihood
from shrinkage.solvers.newton.stack import Goal, Reached, Stack
from shrinkage.solvers.penalty import Penalty

STRIDE = 0.45  # an anchor's alpha over the one before, where alphas are closer than that
ROUGH_STEPS = 30
FITS_PER_ANCHOR = 4
DEEPEST_RUNG = 1e-9  # of the first alpha: below it, intermediate alphas are no help
NEWCOMERS = 0.5  # of the active features: room for them in a working set, beyond the spare ones
SPARE = 30
TRUSTED = 0.3  # of the penalty: pulls that are further off would draw in too many features
CLOSE = 0.9  # of its penalty: a feature with this much pull at an anchor is held ready


@dataclass(frozen=True)
class Anchors:
    """Rough fits at decreasing alphas."""

    alphas: Array
    coefs: Array
    likely: Array | None = None  # by anchor and feature: whether it is active, or nearly
    hessian: Array | None = None  # near the last of them

    def starts(self, alphas: Array) -> Array:
        """On the line between the two nearest."""
        between = np.interp(-alphas, -self.alphas, np.arange(len(self.alphas)))
        before = between.astype(int)
        after, onward = np.minimum(before + 1, len(self.alphas) - 1), (between - before)[:, None]
        used, starts = (
            np.flatnonzero(self.coefs.any(0)),
            np.zeros((len(alphas), self.coefs.shape[1])),
        )
        coefs = self.coefs[:, used]
        starts[:, used] = coefs[before] + onward * (coefs[after] - coefs[before])
        return starts


@dataclass(frozen=True)
class PathSolver:
    likelihood: Likelihood
    on_features: Penalty  # of one output's slopes
    null: Array  # the fit at every alpha from `top` up
    null_corr: Array
    top: float
    goal: Goal
    only_alpha: float = 0.0  # if one fit is wanted, from no start

    @cached_property
    def penalty(self) -> Penalty:
        return self._on_coefs(self.on_features)

    @cached_property
    def screens(self) -> bool:
        """Whether working sets pay."""
        likelihood, is_sparse = self.likelihood, bool(self.on_features.in_norm.any())
        can_take = likelihood.held is not None and likelihood.layout is None
        if not (can_take and is_sparse):
            return False
        drawn = self.penalty.share_drawn(self.null_corr, self.only_alpha) if self.only_alpha else 1
        return likelihood.size.screens(drawn)

    @cached_property
    def rough(self) -> Goal:
        return replace(self.goal, tol=0.0, max_steps=ROUGH_STEPS)

    @cached_property
    def _usual_l1(self) -> float:
        return float(np.median(self.on_features.l1[self.on_features.in_norm]))

    def resumed(self, alpha: float, coefs: Array) -> Passes[PathSolver]:
        """For the path below this alpha, at which these are the fit."""
        coefs = self.penalty.clip(coefs)
        corr, _ = yield from self.likelihood.pulls(coefs[None])
        return replace(self, top=alpha, null=coefs, null_corr=corr[0])

    def anchors(self, alphas: Array) -> Passes[Anchors]:
        """For these decreasing alphas, all below `top`."""
        rungs = self._rungs(alphas)
        known = [(self.top, self.null)] if np.isfinite(self.top) else []
        hessian, entry = None, self._entry_alphas(self.null_corr[None])
        likely = [entry >= CLOSE * self.top] * len(known)
        for place, alpha in enumerate(rungs):
            start, at = self._carried_on(known, alpha)[None], rungs[place : place + 1]
            if self.screens:
                goal = replace(self.rough, rough_violation=TRUSTED * alpha * self._usual_l1)
                found, entry = yield from self._screened(at, start, entry, goal)
                likely.append(entry >= CLOSE * alpha)
            else:
                stack = Stack(self.likelihood, self.penalty, at, self.rough)
                found = yield from stack.solve(start, self.null, hessian)
            known.append((alpha, found.coefs[0]))
            hessian = found.hessian
        at, coefs = map(np.array, zip(*known, strict=True))
        return Anchors(at, coefs, np.array(likely) if self.screens else None, hessian)

    def is_dense(self, alphas: Array) -> bool:
        """Whether so many fits lie between two anchors that it pays to refine those first."""
        return len(alphas) >= FITS_PER_ANCHOR * len(self._rungs(alphas))

    def refined(self, anchors: Anchors, wanted: Array) -> Passes[Anchors]:
        """Anchors from other rows, such as a sample or another fold, moved to these."""
        alphas = self._rungs(wanted)
        starts = self.penalty.clip(anchors.starts(alphas))
        stack = Stack(self.likelihood, self.penalty, alphas, self.rough)
        coefs = (yield from stack.solve(starts, self.null)).coefs
        if not np.isfinite(self.top):
            return Anchors(alphas, coefs)
        return Anchors(np.append(self.top, alphas), np.vstack([self.null, coefs]))

    def exact(self, alphas: Array, anchors: Anchors) -> Passes[list[Reached]]:
        """The fits, in one run or more."""
        starts = self.penalty.clip(anchors.starts(alphas))
        if not self.screens or anchors.likely is None:
            stack = Stack(self.likelihood, self.penalty, alphas, self.goal)
            hessian = anchors.hessian if len(alphas) == 1 else None
            return [(yield from stack.solve(starts, self.null, hessian))]
        runs = []
        for place, (above, below) in enumerate(pairwise(anchors.alphas)):
            if (run := (alphas < above) & (alphas >= below)).any():
                wanted = np.where(anchors.likely[place : place + 2].any(0), np.inf, 0)
                runs.append(
                    (yield from self._screened(alphas[run], starts[run], wanted, self.goal))[0]
                )
        return runs

    def _on_coefs(self, on_features: Penalty) -> Penalty:
        return on_features.with_free_column().repeated(self.likelihood.frame.family.outputs)

    def _rungs(self, alphas: Array) -> Array:
        """The anchors' alphas. Working sets need short strides, even where no fit is wanted."""
        rungs = [self.top]
        while rungs[-1] > alphas[-1]:
            below, reach = alphas[alphas < rungs[-1]], STRIDE * rungs[-1]
            within = below[below >= reach]
            needs_rung = self.screens and reach > DEEPEST_RUNG * self.top
            rungs.append(within[-1] if len(within) else reach if needs_rung else below[0])
        return np.array(rungs[1:])

    def _carried_on(self, known: list[tuple[float, Array]], alpha: float) -> Array:
        """A start on the line through the last two anchors, but no further than they are apart."""
        if len(known) < 2:
            return known[-1][1] if known else self.null
        (first, earlier), (second, latest) = known[-2:]
        onward = min((second - alpha) / (first - second) / np.sqrt(STRIDE), 1)
        return self.penalty.confine(latest + onward * (latest - earlier), np.sign(latest))

    def _by_feature(self, values: Array) -> Array:
        """Rows of coefficients, as a row for each fit and output, without the intercepts."""
        return values.reshape(-1, self.likelihood.features + 1)[:, :-1]

    def _entry_alphas(self, corr: Array) -> Array:
        """For each feature, the alpha below which some fit's pull would move it from zero."""
        return self._by_feature(self.penalty.entry_alphas(corr)).max(0)

    def _screened(
        self, alphas: Array, starts: Array, priority: Array, goal: Goal
    ) -> Passes[tuple[Reached, Array]]:
        """The fits, and each feature's entry alpha. The first set is picked by `priority`."""
        features, outputs = self.likelihood.features, self.likelihood.frame.family.outputs
        held = self._by_feature(starts).any(0) | self._by_feature(self.null).any(0)
        held |= ~self.on_features.in_norm | (priority == np.inf)
        steps = np.zeros(len(alphas), int)
        while True:
            room = SPARE + int(NEWCOMERS * np.count_nonzero(held))
            drawn = np.flatnonzero(~held & (priority > CLOSE * STRIDE * alphas[-1]))
            held[drawn[np.argsort(-priority[drawn])[:room]]] = True
            index = self.on_features.whole(held.nonzero()[0])
            held[index] = True
            places = (
                np.append(index, features) + (features + 1) * np.arange(outputs)[:, None]
            ).ravel()
            penalty = self._on_coefs(self.on_features.take(index))
            stack = Stack(self.likelihood.take(index), penalty, alphas, goal)
            found = yield from stack.solve(starts[:, places], self.null[places])
            starts, steps = np.zeros_like(starts), steps + found.steps
            starts[:, places] = found.coefs
            corr, _ = yield from self.likelihood.pulls(starts)
            entry = self._by_feature(self.penalty.entry_alphas(corr))
            excess = (entry / alphas.repeat(outputs)[:, None]).max(0)
            if (excess[~held] <= (1 if goal.tol else 1 / CLOSE)).all():
                return replace(found, coefs=starts, steps=steps, hessian=None), entry.max(0)
            priority = np.where(excess > CLOSE, excess * alphas[-1], 0)
