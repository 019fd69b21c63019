"""Paths for a table with one category of many levels, in time that grows in step with them.

Take the intercept out of the centring and make it a free column. The levels' indicators are then
orthogonal, so given all other coefficients, each level's is a soft threshold. What remains is a
small problem in the other coefficients. Its Hessian is a Schur complement that changes only when
a level enters or leaves, and Newton steps with a line search solve it exactly.
"""

from dataclasses import dataclass

import numpy as np

from shrinkage.data.columns import GramColumns
from shrinkage.data.level_problem import LevelColumns
from shrinkage.data.storage import Array
from shrinkage.solvers.active_set import solve_by_active_set
from shrinkage.solvers.certificate import rounding_bound
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.stages import carried_on
from shrinkage.solvers.systems import ActiveSystems
from shrinkage.solvers.tolerances import WELL_WITHIN

MOST_STEPS = 200  # for one alpha; the caller's certificate notices if they run out
# Where all levels of a group move, the Hessian is singular along the group's own column. A ridge
# of this share of the relative violation bounds the step there, and fades as the fit closes in.
DAMPING = 1e-3
FLAT_ENOUGH = 0.1  # a line search ends once the slope is down to this share of the first
MOST_HALVINGS = 50


@dataclass(frozen=True)
class Reduced:
    """The problem as a function of the other coefficients, of which the intercept is the last."""

    gram: Array  # among the others
    across: Array  # by level and other column
    diagonal: Array  # among the levels
    xy: Array
    level_xy: Array
    penalty: NetPenalty
    level_penalty: NetPenalty
    y_unit: float

    def levels(self, left: Array, alpha: float) -> Array:
        """The levels' best coefficients, from their correlations with what the others leave."""
        return self.level_penalty.proximal(left / self.diagonal, alpha / self.diagonal)

    def solve(self, alpha: float, coef: Array) -> tuple[Array, Array, int]:
        """The others' optimum from this start, the levels' optimum, and the steps taken."""
        penalty, hessian, moved = self.penalty, self.gram, np.zeros(len(self.diagonal), bool)
        for steps in range(MOST_STEPS):  # noqa: B007
            left = self.level_xy - self.across @ coef
            levels = self.levels(left, alpha)
            corr = self.xy - self.gram @ coef - levels @ self.across
            violation = np.abs(penalty.violation(coef, penalty.pull(coef, corr, alpha), alpha))
            if violation.max() <= WELL_WITHIN * rounding_bound(
                np.append(coef, levels), self.y_unit
            ):
                break
            moving = self.level_penalty.active_signs(levels) != 0
            if (moving != moved).any():
                hessian, moved = self._schur_complement(moving, alpha), moving
            damped = hessian + DAMPING * violation.max() / self.y_unit * np.eye(len(coef))
            systems = ActiveSystems(GramColumns(damped), penalty.l2)
            goal, _ = solve_by_active_set(
                systems, corr + damped @ coef, penalty, alpha, coef, self.y_unit
            )
            if (goal == coef).all():
                break
            coef = self._lowest_towards(goal, coef, left, alpha)
        return coef, levels, steps

    def _schur_complement(self, moving: Array, alpha: float) -> Array:
        curvature = (self.diagonal + alpha * self.level_penalty.l2)[moving]
        absorbed = self.across[moving] / np.sqrt(curvature)[:, None]
        return self.gram - absorbed.T @ absorbed

    def _lowest_towards(self, goal: Array, coef: Array, left: Array, alpha: float) -> Array:
        """The goal, or a point near the objective's minimum on the way there.

        The slope decides, since near the optimum the objective's own changes are lost to rounding.
        """
        step = goal - coef
        level_step, gram_step = self.across @ step, self.gram @ step

        def slope(share: float, side: float) -> float:
            point = goal if share == 1 else coef + share * step
            signs = np.where(point == 0, side * np.sign(step), np.sign(point))
            of_penalty = alpha * (self.penalty.l1 * signs + self.penalty.l2 * point) @ step
            of_levels = level_step @ self.levels(left - share * level_step, alpha)
            return float(gram_step @ point - step @ self.xy + of_levels + of_penalty)

        first, (low, high) = slope(0, +1), (0.0, 1.0)
        if first >= 0 or slope(1, -1) <= -first * DAMPING:
            return goal
        for _ in range(MOST_HALVINGS):
            share = (low + high) / 2
            found = slope(share, +1)
            low, high = (share, high) if found <= 0 else (low, share)
            if FLAT_ENOUGH * first <= found <= 0:
                break
        return coef + low * step


def eliminate_path(
    columns: LevelColumns, xy: Array, penalty: NetPenalty, alphas: Array, y_unit: float
) -> tuple[Array, int]:
    """Coefficients for decreasing alphas, and the Newton steps taken in all."""
    layout = columns.layout
    levels, smaller = np.split(layout.levels, [layout.largest])
    others = np.concatenate([layout.ordinary, smaller])
    reduced = _reduced(columns, xy, penalty, levels, others, y_unit)
    coefs, steps = np.empty((len(alphas), layout.width)), 0
    coef = before = reduced.penalty.clip(np.zeros(len(others) + 1))
    for i, alpha in enumerate(alphas):
        (start,) = carried_on(reduced.penalty, alphas[:i], alphas[i : i + 1], before, coef)
        before = coef
        coef, coefs[i, levels], taken = reduced.solve(alpha, start)
        coefs[i, others], steps = coef[:-1], steps + taken
    return coefs, steps


def _reduced(
    columns: LevelColumns,
    xy: Array,
    penalty: NetPenalty,
    levels: Array,
    others: Array,
    y_unit: float,
) -> Reduced:
    """Undo the centring of the indicators, and add the intercept's column in its place."""
    count, ordinary = len(levels), len(columns.among_ordinary)
    # Every level against the ordinary columns, the smaller categories' levels and the intercept.
    of_levels = np.hstack(
        [columns.across, columns.overlaps[:, count:].toarray(), columns.means[:, None]]
    )
    across, of_smaller = np.split(of_levels, [count])
    gram = np.zeros((len(others) + 1,) * 2)
    gram[:ordinary, :ordinary], gram[-1, -1] = columns.among_ordinary, 1
    gram[ordinary:-1], gram[:, ordinary:-1] = of_smaller, of_smaller.T
    diagonal = columns.overlaps.diagonal()[:count]
    return Reduced(
        gram=gram,
        across=across,
        diagonal=np.where(diagonal > 0, diagonal, 1),  # a level without rows stays at 0
        xy=np.append(xy[others], 0),
        level_xy=xy[levels],
        penalty=penalty.take(others).with_free_column(),
        level_penalty=penalty.take(levels),
        y_unit=y_unit,
    )
