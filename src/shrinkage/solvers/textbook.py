"""The objective as a textbook writes it, for the teaching solvers.

Put a column of ones in front of X, and the intercept b in front of the slopes w: θ = (b, w). Then

    loss(θ)     = mean((Xθ − y)²) / 2 + Σ l2 θ² / 2 + Σ l1 |θ|
    gradient(θ) = X'(Xθ − y) / n + l2 θ                              (of the two smooth terms)

where l1 and l2 are 0 for the intercept. X'X / n and X'y / n are summed once, so on tall data an
epoch costs the same whatever the number of rows.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from shrinkage.data.problem import GramProblem
from shrinkage.data.storage import Array
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.fista import largest_eigenvalue
from shrinkage.solvers.solve import Solver

POWER_ROUNDS, POWER_MARGIN = 30, 1.1  # power iteration estimates the curvature from below


class TextbookObjective:
    """X is the caller's columns after `scale` if `as_given`, or else centred unit-variance ones."""

    def __init__(self, solver: Solver, alpha: float, target: int, as_given: bool) -> None:
        problem, used = solver.problem, solver.problem.inverse_unit > 0
        # The data is held as unit-variance columns Z, and X = means + Z * spreads.
        self._Z, self.spreads = problem.columns, np.ones(problem.features)
        means, self._y_mean = np.zeros(problem.features), 0.0
        if as_given:
            (means, self.spreads), self._y_mean = _after_scaling(solver), problem.y_centre[target]
        self._means = _with_intercept(problem.intercept, means)  # of the ones, and of X

        self.l2 = _with_intercept(0, alpha * solver.penalty.l2 * self.spreads**2 * used)
        self.l1 = _with_intercept(0, alpha * solver.penalty.l1 * self.spreads)
        bounds = solver.penalty.bounds and (
            _with_intercept(-np.inf, solver.penalty.bounds[0] / self.spreads),
            _with_intercept(np.inf, solver.penalty.bounds[1] / self.spreads),
        )
        self.kinks = NetPenalty(self.l1, np.zeros_like(self.l1), bounds)  # all that is not smooth

        covariances = _with_intercept(0, problem.xy[target] * self.spreads)
        self._xy = covariances + self._means * self._y_mean  # X'y / n
        self._yy = problem.y_unit[target] ** 2 + self._y_mean**2  # y'y / n
        # The Hessian, X'X / n + diag(l2), is formed where the moments are at hand.
        self._hessian: Array | None = None
        self._hessian_times: Callable[[Array], Array] = self._by_products
        if isinstance(problem, GramProblem):
            self._hessian = self._by_products(np.eye(len(self.l1)))
            self._hessian_times = self._hessian.dot

    def gradient(self, theta: Array) -> Array:
        """Of the smooth terms: X'(Xθ − y) / n + l2 θ, which is (X'X / n + l2) θ − X'y / n."""
        gradient = self._hessian_times(theta)
        gradient -= self._xy
        return gradient

    def loss(self, thetas: Array) -> Array:
        """For each row. The smooth terms are θ'Hθ / 2 − θ'X'y / n + y'y / 2n."""
        squares = np.vecdot(thetas, self._hessian_times(thetas.T).T)
        return (squares + self._yy) / 2 - thetas @ self._xy + np.abs(thetas) @ self.l1

    def _by_products(self, columns: Array) -> Array:
        """The Hessian times one θ or a column each. X'X / n is cov(X) plus its means' product."""
        thetas = np.atleast_2d(columns.T)
        found = (thetas @ self._means)[:, None] * self._means + self.l2 * thetas
        found[:, 1:] += self._Z.times(thetas[:, 1:] * self.spreads) * self.spreads
        return found.T.reshape(columns.shape)

    @cached_property
    def curvature(self) -> float:
        """The largest eigenvalue of the Hessian. Steps longer than 2 / curvature diverge."""
        if self._hessian is not None:
            return float(np.linalg.eigvalsh(self._hessian)[-1]) or 1.0
        estimate = largest_eigenvalue(
            lambda v: self._by_products(v.T).T, len(self.l1), POWER_ROUNDS
        )
        return POWER_MARGIN * estimate or 1.0

    def violation(self, theta: Array) -> float:
        """The worst breach of the optimality conditions, on unit-variance columns."""
        pull = self.kinks.pull(theta, -self.gradient(theta), 1.0)
        violation = np.abs(self.kinks.violation(theta, pull, 1.0))
        return max(violation[0], (violation[1:] / self.spreads).max())

    def mean_residual(self, theta: Array) -> float:
        """How far the intercept is below the best one for these slopes."""
        return float(self._y_mean - theta @ self._means)


def _after_scaling(solver: Solver) -> tuple[Array, Array]:
    """The means and standard deviations of the caller's columns, once `scale` is applied."""
    problem, scale = solver.problem, solver.objective.scale
    used = problem.inverse_unit > 0  # a constant column is left at zero
    subtracted, divisor = problem.scaling(scale) if scale else (0.0, 1.0)
    means = (problem.centre - subtracted) / divisor * used * problem.intercept
    return means, np.divide(1, problem.inverse_unit * divisor, out=np.ones(len(used)), where=used)


def _with_intercept(first: float, rest: Array) -> Array:
    return np.concatenate([[first], rest])
