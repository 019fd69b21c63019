"""Solve one target on a working set of columns, by the method that suits its size and penalty.

FISTA            a set too large to factorise, or very sparse X
splitting        else groups or several tasks
homotopy         else the lasso, from an optimum
block pivoting   else: the elastic net, bounds, or a warm start
"""

from dataclasses import dataclass

import numpy as np

from shrinkage import costs
from shrinkage.data.problem import LeastSquares
from shrinkage.data.storage import ALL, Array, Index
from shrinkage.solvers.active_set import solve_by_active_set
from shrinkage.solvers.aims import SmallGap
from shrinkage.solvers.block_pivoting import BlockPivoting
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.fista import Fista
from shrinkage.solvers.groups.penalty import GroupPenalty
from shrinkage.solvers.groups.quadratic import group_path
from shrinkage.solvers.groups.tuning import Tuning
from shrinkage.solvers.homotopy import follow_path
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.polish import PolishedFista
from shrinkage.solvers.result import Point
from shrinkage.solvers.screening import FOR_CHEAP_COLUMNS, FOR_PIVOTS, FOR_STACKS, Appetite
from shrinkage.solvers.systems import ActiveSystems
from shrinkage.solvers.tableau import Tableau
from shrinkage.solvers.tolerances import NEGLIGIBLE_GAP

ROUGH_GAP = 1e-3  # of the variance of y
NEARLY_ALL = 0.9  # of a tableau's columns: if more are to stay, the others are not worth removing


@dataclass
class Engine:
    """Call `work_on`, then `solve`. A tableau is carried from one working set to the next."""

    problem: LeastSquares
    whole_penalty: Penalty
    target: int
    tol: float
    max_iter: int
    many_alphas: bool
    warm: bool = False  # the start is near the answer, but is no optimum to follow a path from

    def __post_init__(self) -> None:
        problem, penalty = self.problem, self.whole_penalty
        self.y_unit = float(problem.y_unit[self.target])
        self.by_homotopy = (
            isinstance(penalty, NetPenalty) and penalty.piecewise_linear and not self.warm
        )
        self._has_groups, self._tuning = isinstance(penalty, GroupPenalty), Tuning()
        # Splitting needs a new inverse for each working set, so under groups any sparse X will do.
        self.cheap_products = problem.sparse and (
            self._has_groups
            or costs.has_cheap_products(
                problem.count, problem.features, problem.entries, self.by_homotopy
            )
        )
        self.index: Index = ALL
        self._tableau: Tableau | None = None

    def work_on(self, index: Index, roughly: bool = False) -> None:
        """Make these columns the working set; also those that the kept tableau has active.

        A fit that will only be a start may be made `roughly`, which helps the methods that iterate.
        """
        is_rough = roughly and (self._has_groups or not self.many_alphas)
        self._tol = max(self.tol, ROUGH_GAP) if is_rough else self.tol
        size = self.problem.features if isinstance(index, slice) else len(index)
        size //= self.whole_penalty.tasks
        cheaper_to_iterate = self.cheap_products and size > costs.SPARSE_TABLEAU
        self.iterative = cheaper_to_iterate or not self._could_pivot(size)
        if self.iterative or (self._tableau and not self._tableau.worth_keeping):
            self._tableau = None
        if self._tableau is None:
            self._take(index)
            return
        # The columns that stay come first, in the tableau's order, and the new ones follow.
        wanted = np.zeros(self.problem.features, bool)
        wanted[index] = True
        staying = (wanted[self.index] | self._tableau.swept).nonzero()[0]
        if len(staying) > NEARLY_ALL * len(self.xy):
            staying = np.arange(len(self.xy))
        wanted[self.index] = False
        self._take(
            np.concatenate([np.arange(len(wanted))[self.index][staying], wanted.nonzero()[0]])
        )
        self._tableau.exchange(staying, self.columns.gram(slice(len(staying), len(self.xy))))

    def _take(self, index: Index) -> None:
        self.index, self.columns = index, self.problem.columns.take(index)
        self.penalty, self.xy = (
            self.whole_penalty.take(index),
            self.problem.xy[self.target, index],
        )

    def _could_pivot(self, size: int) -> bool:
        """Or split, under groups. Then too no matrix need be larger than the number of rows."""
        by_rows = not self.problem.sparse if self._has_groups else self.whole_penalty.l2.any()
        return costs.allows_pivoting(self.problem.count, size, bool(by_rows))

    @property
    def appetite(self) -> Appetite:
        if self.cheap_products:
            return FOR_CHEAP_COLUMNS
        return FOR_STACKS if self._has_groups else FOR_PIVOTS

    @property
    def was_rough(self) -> bool:
        """Whether the last answer is only a start, which no method takes for an optimum."""
        return self.enough > self.tol * self.y_unit**2

    @property
    def enough(self) -> float:
        """The gap at which the present method stops; 0 if it is a direct one."""
        is_direct = isinstance(self.penalty, NetPenalty) and not self.iterative
        return 0.0 if is_direct else self._tol * self.y_unit**2

    def solve(self, alphas: Array, before: Point, now: Point) -> tuple[Array, int]:
        """Coefficients on the working set, and the steps. `now` is the optimum above the alphas."""
        xy, penalty, above, start = self.xy, self.penalty, now.alpha, now.coef[self.index]
        if not above and penalty.in_norm.any() and penalty.bounds is None:  # y is all explained
            return np.tile(start, (len(alphas), 1)), 0
        if self.iterative and (found := self._iterate(alphas, above, start)) is not None:
            return found
        if isinstance(penalty, GroupPenalty):
            return group_path(self.columns, self._aim(alphas), start, self._tuning, self.max_iter)
        assert isinstance(penalty, NetPenalty)
        if self.by_homotopy:
            self._tableau = self._tableau or Tableau(self.columns, len(xy))
            return follow_path(self._tableau, xy, penalty, alphas, start)
        systems = ActiveSystems(self.columns, penalty.l2)
        pivoting = BlockPivoting(systems, xy, penalty, self.y_unit, self.many_alphas)
        latest = now.on(self.index)
        earlier = latest if before is now else before.on(self.index)
        return pivoting.path(alphas, earlier, latest), pivoting.rounds

    def _aim(self, alphas: Array) -> SmallGap:
        return SmallGap(self.penalty, alphas, self.xy, self.y_unit, self._tol, self._has_groups)

    def _iterate(self, alphas: Array, above: float, start: Array) -> tuple[Array, int] | None:
        """FISTA's answer; or None, for good, once it has proved slower than pivoting would be."""
        size = len(start) // self.penalty.tasks
        on_trial, limit = self._could_pivot(size), self.max_iter
        if on_trial:
            stride = np.log(above / alphas[-1]) / len(alphas) if 0 < alphas[-1] < above else 1
            limit = costs.trial_steps(size, stride, self.by_homotopy, len(alphas))
        fista = (Fista if self._has_groups else PolishedFista)(
            self.columns, self.penalty, self._tuning
        )
        coefs = fista.path(self._aim(alphas), start, limit, give_up=on_trial)
        if coefs is None:
            self.iterative = self.cheap_products = False
            return None
        self.by_homotopy &= not self.was_rough  # it can only go on from an optimum
        return coefs, fista.steps

    def repair(self, alphas: Array, coefs: Array, spoilt: Array, start: Array) -> bool:
        """Bring these rows to the optimum in place, if the working set allows a direct solve."""
        penalty = self.penalty
        if self.iterative or not len(spoilt) or not isinstance(penalty, NetPenalty):
            return False
        systems = ActiveSystems(self.columns, penalty.l2)
        for i in spoilt:
            # A row that has broken down is a worse start than the one before it.
            starts = np.array([coefs[i - 1] if i else start, coefs[i]])
            with np.errstate(all="ignore"):
                losses = np.vecdot(starts, systems.times(starts) / 2 - self.xy)
                losses += alphas[i] * penalty.value(starts)
            better = starts[int(losses[1] <= losses[0] + NEGLIGIBLE_GAP * self.y_unit**2)]
            coefs[i], _ = solve_by_active_set(
                systems, self.xy, penalty, alphas[i], better, self.y_unit
            )
        self._tableau = None  # it may have drifted
        return True

    def support(self, coefs: Array) -> tuple[Index, Array]:
        """The columns that are active at some alpha or outside the norm, and their coefficients."""
        used = self.penalty.whole((coefs.any(0) | ~self.penalty.in_norm).nonzero()[0])
        if isinstance(self.index, slice):
            return (ALL, coefs) if 2 * len(used) > coefs.shape[1] else (used, coefs[:, used])
        return self.index[used], coefs[:, used]
