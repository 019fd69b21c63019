"""The adaptive lasso's penalty factors: one over the slopes of a first, ridge fit."""

from typing import NamedTuple

import numpy as np

from shrinkage import costs
from shrinkage.data.problem import DesignProblem, Problem
from shrinkage.data.storage import Array
from shrinkage.solvers.quadrature import quadrature
from shrinkage.solvers.ridge import RidgeSolver
from shrinkage.solvers.solve import MAX_ITER
from shrinkage.solvers.spectrum import is_wide
from shrinkage.solvers.tolerances import DEPENDENT, JITTER, TINY

RIDGE_ALPHAS = np.logspace(3, -5, 33)  # on unit-variance columns
LANCZOS_STEPS = 100
NO_SLOPE = 10 * JITTER  # of sd(y): a feature whose ridge slope is smaller is dropped


def adaptive_factors(problem: Problem, factor: Array | None = None, power: float = 1.0) -> Array:
    """A factor for each feature, times the caller's own `factor`. It needs these rows alone."""
    if factor is not None and np.isinf(factor).any():
        problem = problem.without(np.isinf(factor))
    ridge = RidgeSolver(problem, np.ones(problem.features))
    alphas = np.full(problem.targets, _best_alpha(ridge))
    slopes, _ = ridge.solve(alphas, np.arange(problem.targets), MAX_ITER)
    size = np.linalg.norm(slopes, axis=0) / (np.linalg.norm(problem.y_unit) or 1)
    factors = np.where(size > NO_SLOPE, np.maximum(size, NO_SLOPE) ** -power, np.inf)
    return (
        factors if factor is None else np.where(factor == 0, 0, factors) * np.maximum(factor, TINY)
    )


class Directions(NamedTuple):
    """Of the fitted values, with each one's amount of something."""

    values: Array
    amounts: Array

    def removed(self, alphas: Array) -> Array:
        """The share that ridge removes, by alpha and direction."""
        return alphas[:, None] / (self.values + alphas[:, None])


def _best_alpha(ridge: RidgeSolver) -> float:
    """By generalised cross-validation: the training error over the squared spare rows."""
    problem, alphas = ridge.problem, RIDGE_ALPHAS
    if problem.sparse and costs.estimates_spectrum(problem.count, problem.features):
        of_y, dimensions = _estimated(problem)
    else:
        spectrum = ridge.spectrum(alphas[-1])
        of_y = Directions(spectrum.values, (spectrum.components**2).sum(0))
        dimensions = Directions(spectrum.values, np.ones(len(spectrum.values)))
    unexplained = max((problem.y_unit**2).sum() - of_y.amounts.sum(), 0)
    error = unexplained + of_y.removed(alphas) ** 2 @ of_y.amounts
    fitted = (1 - dimensions.removed(alphas)) @ dimensions.amounts
    spare = max(problem.weight, problem.count) - problem.intercept - fitted
    return float(alphas[(error / np.maximum(spare, DEPENDENT) ** 2).argmin()])


def _estimated(problem: Problem) -> tuple[Directions, Directions]:
    """The squares of y and the dimensions, by products with the smaller of ZZ' and Z'Z."""
    side = problem.count if is_wide(problem) else problem.features
    signs = np.random.default_rng(0).choice([-1.0, 1.0], side)
    if isinstance(problem, DesignProblem) and is_wide(problem):
        columns, root = problem.columns, problem.root
        signs -= problem.intercept * (signs @ root) * root
        signs *= np.sqrt((len(signs) - problem.intercept) / (signs @ signs))
        values, weights = quadrature(
            lambda rows: columns.forward(columns.backward(rows)),
            np.vstack([signs, problem.y]),
            LANCZOS_STEPS,
        )
    else:
        vectors = np.vstack([signs, problem.xy])
        values, weights = quadrature(problem.columns.times, vectors, LANCZOS_STEPS)
        weights[1:] /= values[1:]  # from the squares of Z'y to those of y
    return Directions(values[1:].ravel(), weights[1:].ravel()), Directions(values[0], weights[0])
