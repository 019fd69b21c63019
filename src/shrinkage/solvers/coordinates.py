"""The variables that a teaching solver steps on, and the objective as a function of them."""

from functools import cached_property

import numpy as np

from shrinkage.data.problem import GramProblem
from shrinkage.data.storage import Array
from shrinkage.solvers.fista import largest_eigenvalue
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.solve import Solver


class Coordinates:
    """A point is (slopes, intercept, 1), so that the smooth part of the objective is θ'Hθ / 2.

    The slopes belong to the caller's columns after `scale` if `as_given`, and otherwise to
    centred unit-variance columns. On tall data H is formed once, whatever the number of rows.
    """

    def __init__(self, solver: Solver, alpha: float, target: int, as_given: bool) -> None:
        problem, penalty, scale = solver.problem, solver.penalty, solver.objective.scale
        used, size = problem.inverse_unit > 0, problem.features + 2
        self.columns, self.corr = problem.columns, problem.corr[target]
        self.y_variance = problem.y_unit[target] ** 2
        self.unit, means, y_mean = np.ones(problem.features), np.zeros(problem.features), 0.0
        if as_given:
            centre, spread = problem.scaling(scale) if scale else (0.0, 1.0)
            self.unit = np.where(used, 1 / ((problem.inverse_unit + ~used) * spread), 1.0)
            means = (problem.centre - centre) / spread * used * problem.intercept
            y_mean = problem.y_centre[target]
        self.mean_error = np.append(means, [problem.intercept, -y_mean])  # of the predictions
        self.ridge = alpha * penalty.l2 * self.unit**2 * used
        bounds = penalty.bounds and (
            np.append(penalty.bounds[0] / self.unit, [-np.inf] * 2),
            np.append(penalty.bounds[1] / self.unit, [np.inf] * 2),
        )
        self.penalty = Penalty(
            np.append(alpha * penalty.l1 * self.unit, [0, 0]), np.zeros(size), bounds
        )
        self.moves = np.append(np.ones(size - 1), 0)
        self.start = self.penalty.clip(1 - self.moves)
        self.hessian = self.times(np.eye(size)) if isinstance(problem, GramProblem) else None
        self.gradient = self._gradient if self.hessian is None else self.hessian.dot

    def times(self, points: Array) -> Array:
        """points @ H."""
        slopes, one = points[:, :-2], points[:, -1:]
        coefs, found = slopes * self.unit, (points @ self.mean_error)[:, None] * self.mean_error
        found[:, :-2] += (self.columns.times(coefs) - one * self.corr) * self.unit
        found[:, :-2] += self.ridge * slopes
        found[:, -1] += one[:, 0] * self.y_variance - coefs @ self.corr
        return found

    def _gradient(self, point: Array, out: Array | None = None) -> Array:
        return np.positive(self.times(point[None])[0], out)

    @cached_property
    def curvature(self) -> float:
        """The largest eigenvalue of the Hessian. Steps longer than 2 / curvature diverge."""
        if self.hessian is not None:
            return float(np.linalg.eigvalsh(self.hessian[:-1, :-1])[-1]) or 1.0
        estimate = largest_eigenvalue(
            lambda v: self.times(v * self.moves) * self.moves, self.moves.size
        )
        return 1.1 * estimate or 1.0

    def losses(self, points: Array, gradients: Array) -> Array:
        return np.vecdot(points, gradients) / 2 + np.abs(points) @ self.penalty.l1

    def violation(self, point: Array, gradient: Array) -> float:
        """The worst breach of the optimality conditions, on unit-variance columns."""
        pull = self.penalty.pull(point, -gradient, 1.0)
        violation = np.abs(self.penalty.violation(point, pull, 1.0))
        return max((violation[:-2] / self.unit).max(), violation[-2])

    def standardised(self, point: Array) -> tuple[Array, float]:
        """The slopes on unit-variance columns, and the mean residual."""
        return point[None, :-2] * self.unit, -float(point @ self.mean_error)
