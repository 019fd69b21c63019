"""Newton's method on the groups' lengths. It is slow, but no scaling or correlation holds it up.

A length ‖v‖ is the least of (‖v‖² / η + η) / 2. So given an η for each group, the fit is a ridge
regression, and what is left to minimise is smooth and convex in η ≥ 0 (Bach and others, 2012,
section 5). A group whose η is 0 is out of the model.
"""

from dataclasses import dataclass

import numpy as np

from shrinkage.data.columns import Columns, GramColumns
from shrinkage.data.storage import Array
from shrinkage.solvers.active_set import solve_by_active_set
from shrinkage.solvers.aims import Aim
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.groups.penalty import GroupPenalty
from shrinkage.solvers.systems import ActiveSystems
from shrinkage.solvers.tolerances import HALF_PRECISION, JITTER, ROUNDING, TINY

MOST_ROUNDS, MOST_STEPS, MOST_HALVINGS = 30, 40, 30
SPARE_GROUPS = 10  # may enter in a round, and as many more as are active


def reweighted(columns: Columns, aim: Aim, fit: int, coef: Array, corr: Array) -> Array:
    """One of the aim's fits, from these coefficients and their correlations."""
    penalty, alpha, coef = aim.penalty, aim.alphas.item(fit), coef.copy()
    assert isinstance(penalty, GroupPenalty)
    grouping = penalty.grouping
    for _ in range(MOST_ROUNDS):
        if aim.distances(slice(fit, fit + 1), coef[None], corr[None]) <= 1:
            break
        index = grouping.columns_of(_in_play(penalty, alpha, coef, corr))
        gram = columns.take(index).of_one_task.gram()
        move = np.zeros(len(coef))
        found = Reweighting(gram, penalty.take(index), alpha, coef[index], corr[index]).solved()
        move[index], coef[index] = found - coef[index], found
        corr = corr - columns.times(move[None])[0]
    return coef


def _in_play(penalty: GroupPenalty, alpha: float, coef: Array, corr: Array) -> Array:
    """The groups that are active or free, and those that are pulled hardest to enter."""
    chosen = (penalty.lengths(coef) > 0) | (penalty.weights == 0)
    pulls = penalty.dual_norms_by_group(penalty.clip(corr)) * ~chosen
    hardest = np.argsort(-pulls)[: SPARE_GROUPS + np.count_nonzero(chosen)]
    chosen[hardest] |= pulls[hardest] > alpha
    return chosen


@dataclass(frozen=True)
class RidgeFit:
    """At some η. Arrays run over tasks and columns, in the penalty's units."""

    coefs: Array
    pull: Array
    response: Array  # by column and column: how the pull falls as a coefficient is let grow


class Reweighting:
    """One fit on one set of groups, in the penalty's units."""

    def __init__(
        self, gram: Array, penalty: GroupPenalty, alpha: float, coef: Array, corr: Array
    ) -> None:
        self.penalty, self.grouping, self.start = penalty, penalty.grouping, coef
        self.weights = alpha * penalty.weights
        self.is_penalised = self.weights > 0
        # The jitter holds dependent free columns near their start.
        self.xy = self.grouping.by_task(corr + JITTER * coef) + self.grouping.by_task(coef) @ gram
        self.gram = gram + np.diag(JITTER + alpha * penalty.l2[: len(gram)])
        self.units = penalty.units[: len(gram)]

    def solved(self) -> Array:
        lengths = self.penalty.lengths(self.start) * self.is_penalised
        fit = self._ridge_fit(lengths)
        for _ in range(MOST_STEPS):
            gradient = self._slopes(fit, fit)
            unsettled = np.where(lengths > 0, np.abs(gradient), -gradient)
            if (unsettled <= ROUNDING * self.weights).all():
                break
            step = self._newton_goal(lengths, fit, gradient) - lengths
            for _ in range(MOST_HALVINGS):
                trial = self._ridge_fit(lengths + step)
                if step @ self._slopes(fit, trial) <= 0:
                    break
                step /= 2
            lengths, fit = lengths + step, trial
            if (np.abs(step) <= HALF_PRECISION * lengths).all():  # the next would be all rounding
                break
        return fit.coefs.ravel()

    def _slopes(self, first: RidgeFit, second: RidgeFit) -> Array:
        """The objective's mean gradient between two η, or its gradient if they are the same."""
        overlap = self.grouping.inner(self._relative(first), self._relative(second))
        return self.weights * (1 - overlap) / 2

    def _relative(self, fit: RidgeFit) -> Array:
        """The pull as a share of its group's weight. At the optimum its length is 1 at most."""
        weights = np.where(self.is_penalised, self.weights, np.inf)
        return (fit.pull / self.units / self.grouping.on_columns(weights)).ravel()

    def _ridge_fit(self, lengths: Array) -> RidgeFit:
        """The ridge r may be 0 or infinite, so the unknown is t = w + pull, with pull = r w."""
        strength = self.grouping.on_columns(self.weights) * self.units**2
        slack = self.grouping.on_columns(np.where(self.is_penalised, lengths, 1))
        if self.penalty.bounds:
            slack = slack * self._unbounded(strength, slack)
        strength = np.where(slack > 0, strength, 1)
        of_coefs, of_pull = slack / (slack + strength), strength / (slack + strength)
        system = self.gram * of_coefs + np.diag(of_pull)
        solved = np.linalg.solve(system, np.hstack([self.xy.T, self.gram]))
        sums, response = np.split(solved.T, [len(self.xy)])
        coefs, pull = (self.penalty.clip(sums * share) for share in (of_coefs, of_pull))
        return RidgeFit(coefs, pull, response * of_pull)

    def _unbounded(self, strength: Array, slack: Array) -> Array:
        """Which coefficients of the ridge fit their bounds do not hold at 0."""
        assert self.penalty.bounds
        index, found = slack.nonzero()[0], np.zeros(len(slack), bool)
        if len(index):
            bounds = self.penalty.bounds[0][index], self.penalty.bounds[1][index]
            ridge = NetPenalty(np.zeros(len(index)), strength[index] / slack[index], bounds)
            systems, xy = ActiveSystems(GramColumns(self.gram, index), ridge.l2), self.xy[0, index]
            coef, _ = solve_by_active_set(
                systems, xy, ridge, 1, self.start[index], np.abs(xy).max()
            )
            found[index] = coef != 0
        return found

    def _newton_goal(self, lengths: Array, fit: RidgeFit, gradient: Array) -> Array:
        """The η ≥ 0 at the minimum of the quadratic model."""
        grouping, relative = self.grouping, self._relative(fit)
        directions = grouping.by_task(relative) / self.units
        hessian = grouping.sums(grouping.sums(fit.response * (directions.T @ directions)).T)
        # One over a pull is nearly linear in η, and this makes the step Newton's for that.
        pulls = grouping.lengths(relative)
        index = np.flatnonzero(hessian.diagonal() > TINY)
        sizes = np.sqrt(hessian.diagonal()[index])
        unit = hessian[np.ix_(index, index)] / sizes / sizes[:, None]
        unit = (unit + unit.T) / 2
        sizes *= np.sqrt((1 + pulls[index]) / 2) / pulls[index]
        start, goal = lengths[index] * sizes, np.zeros(len(lengths))
        if len(index):
            bounds = np.zeros(len(index)), np.full(len(index), np.inf)
            positive = NetPenalty.bounds_only(len(index), bounds)
            xy, systems = (
                start @ unit - gradient[index] / sizes,
                ActiveSystems(GramColumns(unit), positive.l2),
            )
            found, _ = solve_by_active_set(systems, xy, positive, 0, start, np.abs(xy).max())
            goal[index] = found / sizes
        return goal
