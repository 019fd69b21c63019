"""Choosing alpha without folds, by an information criterion."""

from math import lgamma

import numpy as np

from shrinkage.data.columns import RowColumns
from shrinkage.data.problem import Problem
from shrinkage.data.storage import Array
from shrinkage.selection.curve import Errors
from shrinkage.solvers.active_set import pattern
from shrinkage.solvers.result import Solution
from shrinkage.solvers.ridge import RidgeSolver
from shrinkage.solvers.solve import Solver

CRITERIA = ("aic", "bic", "ebic")
TOO_LIGHT = "An information criterion counts weights as rows; these sum to too few."
EBIC_GAMMA = 0.5
LEAST_NOISE = 1e-13  # of the variance of y: a smaller mean square is rounding


def information_criterion(solver: Solver, alphas: Array, criterion: str) -> Errors:
    """Minus twice the Gaussian log-likelihood, plus a price for each degree of freedom."""
    problem, solutions = solver.problem, solver.solve(alphas)
    if problem.weight < min(problem.count / 2, 8):
        raise ValueError(TOO_LIGHT)
    n, values, noise = problem.weight, [], noise_variance(problem)
    for target, solution in enumerate(solutions):
        floor = max(LEAST_NOISE * problem.y_unit[target] ** 2, 1e-300)
        mean_square = np.maximum(
            problem.residuals(solution.index, solution.coefs, target)[1], floor
        )
        freedom = degrees_of_freedom(solver, solution, alphas)
        if noise is None:
            # Without an estimate of the noise, near-interpolation would always look best.
            value = n * (np.log(2 * np.pi * mean_square) + 1)
            value[freedom > max(problem.count / 2, np.count_nonzero(solver.penalty.free))] = np.inf
        else:
            variance = max(noise[target], floor)
            value = n * (np.log(2 * np.pi * variance) + mean_square / variance)
        value += freedom * (2 if criterion == "aic" else np.log(n))
        if criterion == "ebic":
            sizes, p = np.count_nonzero(solution.coefs, axis=1), problem.features
            ways = [lgamma(p + 1) - lgamma(k + 1) - lgamma(p - k + 1) for k in sizes]
            value += 2 * EBIC_GAMMA * np.array(ways)
        values.append(value)
    shortfall = solver.in_callers_units(solutions).shortfall
    return Errors(alphas, np.array(values)[..., None], np.zeros_like(values), shortfall)


def noise_variance(problem: Problem) -> Array | None:
    """Each target's residual variance under least squares, if there are rows to spare."""
    ridge = RidgeSolver(problem, np.ones(problem.features))
    if problem.count <= problem.features + problem.intercept or not ridge.decomposable:
        return None
    spectrum = ridge.spectrum(0)
    spare = problem.weight - len(spectrum.values) - problem.intercept
    if spare <= 0:
        raise ValueError(TOO_LIGHT)
    return (problem.y_unit**2 - (spectrum.components**2).sum(1)) * problem.weight / spare


def degrees_of_freedom(solver: Solver, solution: Solution, alphas: Array) -> Array:
    """The trace of the hat matrix on the active columns; for the lasso, their number."""
    if solver.is_ridge:
        return (1 / (1 + alphas[:, None] / solver.ridge.spectrum(alphas.min()).values)).sum(1)
    penalty = solver.penalty.take(solution.index)
    size = np.abs(solution.coefs)  # at the very alpha where one leaves, rounding may be left of it
    actives = (pattern(penalty, solution.coefs) != 0) & (size > 1e-12 * size.sum(1)[:, None])
    freedom = actives.sum(1).astype(float)
    columns = solver.problem.columns.take(solution.index)
    for i in np.flatnonzero(freedom * penalty.l2.any()):
        index = actives[i].nonzero()[0]
        active, ridge = columns.take(index), alphas[i] * penalty.l2[index] + 1e-13
        if isinstance(active, RowColumns) and len(index) > active.rows and ridge.min() > 1e-9:
            block, ridge = active.kernel(ridge**-0.5), np.ones(active.rows)
        else:
            block = active.gram()
        freedom[i] = np.linalg.solve(block + np.diag(ridge), block).trace()
    return freedom


def adaptive_factors(problem: Problem, factor: Array | None = None, power: float = 1.0) -> Array:
    """The adaptive lasso's penalty factors: one over the slopes of a first, ridge fit.

    Generalised cross-validation chooses that fit's alpha, so it needs these rows alone.
    """
    if factor is not None and np.isinf(factor).any():
        problem = problem.without(np.isinf(factor))
    ridge, alphas = RidgeSolver(problem, np.ones(problem.features)), np.logspace(3, -5, 33)
    alpha = 1.0
    if ridge.decomposable:
        spectrum = ridge.spectrum(alphas[-1])
        kept, squares = 1 / (1 + alphas[:, None] / spectrum.values), (spectrum.components**2).sum(0)
        error = max((problem.y_unit**2).sum() - squares.sum(), 0) + (1 - kept) ** 2 @ squares
        spare = np.maximum(
            max(problem.weight, problem.count) - problem.intercept - kept.sum(1), 1e-9
        )
        alpha = alphas[(error / spare**2).argmin()]
    slopes, _ = ridge.solve(np.full(problem.targets, alpha), np.arange(problem.targets))
    size = np.linalg.norm(slopes, axis=0) / (np.linalg.norm(problem.y_unit) or 1)
    factors = np.where(size > 1e-12, np.maximum(size, 1e-12) ** -power, np.inf)
    return (
        factors
        if factor is None
        else np.where(factor == 0, 0, factors) * np.maximum(factor, 1e-300)
    )
