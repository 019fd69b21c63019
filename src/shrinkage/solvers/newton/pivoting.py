"""The exact minimum of each fit's quadratic model plus its penalty, by block pivoting.

The model of the loss at w + s is −corr · s + s'Hs / 2. All fits of a stack pivot together.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from shrinkage.data.columns import GramColumns
from shrinkage.data.storage import Array
from shrinkage.solvers.active_set import solve_by_active_set
from shrinkage.solvers.block_pivoting import revised
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.systems import ActiveSystems
from shrinkage.solvers.tolerances import ROUNDING, WELL_WITHIN

MOST_ROUNDS = 8  # after which the signs are taken to cycle, as they do among dependent columns


@dataclass(frozen=True)
class DenseSystems:
    """A Hessian for each fit."""

    hessians: Array

    def take(self, fits: Array) -> Self:
        return type(self)(self.hessians[fits])

    def times(self, steps: Array) -> Array:
        return np.matvec(self.hessians, steps)

    def solve(self, active: Array, ridge: Array, sides: Array) -> Array:
        """Each system on its active columns, with rows of the identity for the others."""
        used, solved = np.flatnonzero(active.any(0)), np.zeros(active.shape)
        mask = active[:, used]
        blocks = self.hessians.take(used, 1).take(used, 2)
        if not mask.all():
            blocks *= mask[:, None]
        blocks.reshape(len(mask), -1)[:, :: len(used) + 1] += np.where(mask, ridge[:, used], 1)
        solved[:, used] = np.linalg.solve(blocks, sides[:, used, None])[..., 0] * mask
        return solved


def pivoted(
    systems: DenseSystems,
    penalty: NetPenalty,
    alphas: Array,
    damping: Array,
    coefs: Array,
    corr: Array,
) -> Array:
    """Each fit's goal. `alphas` is a column, and `damping` a ridge on the step."""
    slack, l1 = WELL_WITHIN * ROUNDING, alphas * penalty.l1
    signs, guess, _ = revised(penalty, alphas, l1, penalty.active_signs(coefs), coefs, corr, slack)
    goals, unsettled = np.empty_like(coefs), np.arange(len(coefs))
    for rounds in range(MOST_ROUNDS):
        active, ridge = signs != 0, alphas * penalty.l2
        sides = corr - l1 * signs - ridge * coefs
        if rounds:  # some coefficients have been sent to zero or a bound
            sides -= systems.times(np.where(active, 0, guess - coefs))
        found = np.where(active, coefs + systems.solve(active, ridge + damping, sides), guess)
        left = corr - systems.times(found - coefs) - damping * (found - coefs)
        signs, guess, wrong = revised(penalty, alphas, l1, signs, found, left, slack)
        goals[unsettled] = guess
        if not len(again := np.flatnonzero(wrong.any(1))):
            return goals
        if len(again) < len(signs):
            systems, by_fit = systems.take(again), (unsettled, alphas, damping, l1, coefs, corr)
            unsettled, alphas, damping, l1, coefs, corr = (each[again] for each in by_fit)
            signs, guess = signs[again], guess[again]
    for i, fit in enumerate(unsettled):
        gram = _convex(systems.hessians[i] + np.diag(damping[i]))
        own = ActiveSystems(GramColumns(gram), penalty.l2)
        xy = corr[i] + gram @ coefs[i]
        goals[fit], _ = solve_by_active_set(own, xy, penalty, alphas.item(i), coefs[i], 1.0)
    return goals


def _convex(gram: Array) -> Array:
    """Rounding may have bent a model downwards, so that it has no minimum."""
    try:
        np.linalg.cholesky(gram)
    except np.linalg.LinAlgError:
        return gram - 2 * np.linalg.eigvalsh(gram)[0] * np.eye(len(gram))
    return gram
