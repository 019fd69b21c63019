"""Pick the algorithm for each working set, and carry its state over to the next."""

import numpy as np

from shrinkage.data.problem import Problem
from shrinkage.data.storage import ALL, Array, Index
from shrinkage.solvers.active_set import descend
from shrinkage.solvers.block_pivoting import pivot_path
from shrinkage.solvers.fista import accelerate
from shrinkage.solvers.homotopy import follow_path
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.systems import DENSE_LIMIT, ActiveSystems
from shrinkage.solvers.tableau import Tableau

SPARSE_TABLE_LIMIT = 600  # past this, products with a large sparse X are cheaper than a table
MAX_ITER = 20_000


class Engine:
    """Solves one target on a changing set of columns."""

    def __init__(
        self,
        problem: Problem,
        penalty: Penalty,
        target: int,
        many_alphas: bool,
        tol: float,
        max_iter: int | None,
    ) -> None:
        self.problem, self.penalty, self.target = problem, penalty, target
        self.many_alphas, self.tol, self.max_iter = many_alphas, tol, max_iter or MAX_ITER
        self.y_unit = float(problem.y_unit[target])
        self.piecewise_linear = penalty.piecewise_linear
        side = min(problem.count, problem.features)
        self.cheap_columns = problem.sparse and (
            side > DENSE_LIMIT or side**2 > 50 * problem.entries
        )
        self.index: Index = ALL
        self._tableau: Tableau | None = None

    def _allows_table(self, size: int) -> bool:
        """With a ridge term, the systems are never larger than the number of rows."""
        return size <= DENSE_LIMIT or (
            self.problem.count <= DENSE_LIMIT and bool(self.penalty.l2.any())
        )

    def work_on(self, index: Index) -> None:
        """Change the working set. Columns that stay keep their part of the table."""
        size = self.problem.features if isinstance(index, slice) else len(index)
        self.iterative = not self._allows_table(size) or (
            self.cheap_columns and size > SPARSE_TABLE_LIMIT
        )
        if self.iterative or (self._tableau and not self._tableau.worth_keeping):
            self._tableau = None
        tableau = self._tableau
        if tableau is not None:
            new = np.zeros(self.problem.features, bool)
            new[index] = True
            keep = (new[self.index] | tableau.swept).nonzero()[0]
            new[self.index] = False
            kept = np.arange(len(new))[self.index][keep]
            index = np.concatenate([kept, new.nonzero()[0]])
        self.index, self.columns = index, self.problem.columns.take(index)
        self.inner, self.corr = self.penalty.take(index), self.problem.corr[self.target, index]
        if tableau is not None:
            tableau.exchange(keep, self.columns.gram(slice(len(keep), len(self.corr))))

    def solve(self, alphas: Array, above: float, start: Array) -> tuple[Array, int]:
        """Coefficients on the working set, from the optimum at `above`; and the steps taken."""
        corr, penalty = self.corr, self.inner
        if not above and penalty.l1.any() and penalty.bounds is None:  # nothing is left to explain
            return np.tile(start, (len(alphas), 1)), 0
        if self.iterative:
            optional = self._allows_table(len(corr))
            limit = self._trial_steps(alphas, above) if optional else self.max_iter
            found = accelerate(
                self.columns, corr, penalty, alphas, start, self.y_unit, self.tol, limit, optional
            )
            if found is not None:
                return found
            self.iterative = self.cheap_columns = False  # too ill-conditioned for iteration
        if self.piecewise_linear:
            self._tableau = self._tableau or Tableau(self.columns, len(corr))
            return follow_path(self._tableau, corr, penalty, alphas, start)
        systems = ActiveSystems(self.columns, penalty.l2, self.many_alphas)
        return pivot_path(systems, corr, penalty, alphas, (above, start), self.y_unit)

    def _trial_steps(self, alphas: Array, above: float) -> int:
        """The FISTA steps for one alpha that would cost about as much as pivoting to it."""
        steps = max(72, len(self.corr) ** 2 // 50_000) * (1 if self.piecewise_linear else 6)
        stride = np.log(above / alphas[-1]) / len(alphas) if 0 < alphas[-1] < above else 1
        return int(steps * np.clip(15 * stride, 1, 15))

    def repair(self, alphas: Array, coefs: Array, spoilt: Array, start: Array) -> bool:
        """Bring these rows to the optimum in place, if the working set allows a direct solve."""
        if self.iterative or not len(spoilt):
            return False
        systems, penalty = ActiveSystems(self.columns, self.inner.l2, reuse=False), self.inner
        for i in spoilt:
            starts = np.array([coefs[i - 1] if i else start, coefs[i]])
            with np.errstate(all="ignore"):
                losses = np.vecdot(starts, systems.times(starts) / 2 - self.corr)
                losses += alphas[i] * penalty.value(starts)
            better = starts[int(losses[1] <= losses[0] + 1e-12 * self.y_unit**2)]
            coefs[i], _ = descend(systems, self.corr, penalty, alphas[i], better, self.y_unit)
        self._tableau = None  # it may have drifted
        return True

    def support(self, coefs: Array) -> tuple[Index, Array]:
        """The columns that are used or free, and the coefficients on them."""
        if self.index is ALL and coefs.shape[1] < 64:
            return ALL, coefs
        used = (coefs.any(0) | (self.inner.l1 == 0)).nonzero()[0]
        if isinstance(self.index, slice):
            return (ALL, coefs) if 2 * len(used) > coefs.shape[1] else (used, coefs[:, used])
        return self.index[used], coefs[:, used]
