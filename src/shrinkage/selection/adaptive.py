"""The adaptive lasso's penalty factors: one over the slopes of a first, ridge fit."""

import numpy as np

from shrinkage.data.problem import Problem
from shrinkage.data.storage import Array
from shrinkage.solvers.ridge import RidgeSolver
from shrinkage.solvers.solve import MAX_ITER
from shrinkage.solvers.tolerances import DEPENDENT, JITTER, TINY

RIDGE_ALPHAS = np.logspace(3, -5, 33)  # on unit-variance columns
NO_SLOPE = 10 * JITTER  # of sd(y): a feature whose ridge slope is smaller is dropped


def adaptive_factors(problem: Problem, factor: Array | None = None, power: float = 1.0) -> Array:
    """A factor for each feature, times the caller's own `factor`. It needs these rows alone."""
    if factor is not None and np.isinf(factor).any():
        problem = problem.without(np.isinf(factor))
    ridge = RidgeSolver(problem, np.ones(problem.features))
    alphas = np.full(problem.targets, _best_alpha(ridge) if ridge.has_spectrum else 1.0)
    slopes, _ = ridge.solve(alphas, np.arange(problem.targets), MAX_ITER)
    size = np.linalg.norm(slopes, axis=0) / (np.linalg.norm(problem.y_unit) or 1)
    factors = np.where(size > NO_SLOPE, np.maximum(size, NO_SLOPE) ** -power, np.inf)
    return (
        factors if factor is None else np.where(factor == 0, 0, factors) * np.maximum(factor, TINY)
    )


def _best_alpha(ridge: RidgeSolver) -> float:
    """By generalised cross-validation: the training error over the squared spare rows."""
    problem, spectrum = ridge.problem, ridge.spectrum(RIDGE_ALPHAS[-1])
    kept, squares = (
        1 / (1 + RIDGE_ALPHAS[:, None] / spectrum.values),
        (spectrum.components**2).sum(0),
    )
    error = max((problem.y_unit**2).sum() - squares.sum(), 0) + (1 - kept) ** 2 @ squares
    spare = max(problem.weight, problem.count) - problem.intercept - kept.sum(1)
    return float(RIDGE_ALPHAS[(error / np.maximum(spare, DEPENDENT) ** 2).argmin()])
