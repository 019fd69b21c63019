"""Targets that share their features. They are solved as one, whose groups span them all."""

from functools import cached_property

import numpy as np

from shrinkage.data.problem import LeastSquares
from shrinkage.data.storage import Array
from shrinkage.data.tasks import JointProblem, of_first_task
from shrinkage.solvers.groups.penalty import GroupPenalty
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.result import BY_ALPHA, Point, Solution, joined
from shrinkage.solvers.solve import Solver
from shrinkage.solvers.tolerances import TINY
from shrinkage.solvers.working_set import null_point


class TaskSolver(Solver):
    """The targets share one row of alphas, and a gap in proportion to their variances."""

    @cached_property
    def _posed(self) -> tuple[LeastSquares, Penalty]:
        assert isinstance(self.penalty, GroupPenalty)
        return JointProblem(self.problem), self.penalty.for_tasks(self.problem.targets)

    @cached_property
    def null_points(self) -> list[Point]:
        """Just one. Only free features are in it, and those fit each target apart."""
        coef, corr = np.zeros(self.problem.xy.size), self.problem.xy.ravel()
        if self.penalty.free.any():
            apart = [null_point(self.problem, self.penalty, t) for t in range(self.problem.targets)]
            coef, corr = np.hstack([(point.coef, point.corr) for point in apart])
        _, joint_penalty = self._posed
        return [Point(joint_penalty.first_alpha(corr), coef, corr)]

    def solve(self, alphas: Array, start: Array | None = None, above: float = 0.0) -> Solution:
        targets, count = np.arange(self.problem.targets), int(np.count_nonzero(alphas))
        if self._is_linear_system(alphas):
            return self._least_squares(alphas, targets)
        start = None if start is None else start.ravel()
        parts = [self._by_target(self._penalised_path(alphas[:count], 0, start, above))]
        if count < len(alphas):
            parts.append(self._least_squares(alphas[count:], targets))
        return joined(parts, self.problem.features, BY_ALPHA)

    def _by_target(self, joint: Solution) -> Solution:
        tasks, variances = self.problem.targets, self.problem.y_unit[:, None] ** 2
        _, fits, width = joint.coefs.shape
        return Solution(
            of_first_task(joint.index, tasks),
            joint.coefs.reshape(fits, tasks, width // tasks).swapaxes(0, 1),
            joint.gaps * variances / (variances.sum() + TINY),
            joint.exact.repeat(tasks, 0),
            joint.steps.repeat(tasks, 0),
        )
