"""Choosing alpha without folds, by an information criterion."""

from math import lgamma

import numpy as np

from shrinkage.data.columns import RowColumns
from shrinkage.data.problem import Problem
from shrinkage.data.storage import Array, Index
from shrinkage.selection.curve import Errors
from shrinkage.solvers.ridge import RidgeSolver
from shrinkage.solvers.solve import Solver
from shrinkage.solvers.tolerances import DEPENDENT, JITTER, TINY

CRITERIA = ("aic", "bic", "ebic")
TOO_LIGHT = "An information criterion counts weights as rows; these sum to too few."
LEAST_WEIGHT = 8  # so much in all will do, however small each row's weight is
EBIC_GAMMA = 0.5
NO_SLOPE = 10 * JITTER  # of the other slopes: at the alpha where one leaves, so much may be left


def information_criterion(solver: Solver, alphas: Array, criterion: str) -> Errors:
    """Minus twice the Gaussian log-likelihood, plus a price for each degree of freedom."""
    problem, solution = solver.problem, solver.solve(alphas)
    if problem.weight < min(problem.count / 2, LEAST_WEIGHT):
        raise ValueError(TOO_LIGHT)
    n, values, noise = problem.weight, [], noise_variance(problem)
    for target, coefs in enumerate(solution.coefs):
        rounding = max(JITTER * problem.y_unit[target] ** 2, TINY)
        mean_square = np.maximum(problem.residuals(solution.index, coefs, target)[1], rounding)
        freedom = degrees_of_freedom(solver, solution.index, coefs, alphas)
        if noise is None:
            # Without an estimate of the noise, near-interpolation would always look best.
            value = n * (np.log(2 * np.pi * mean_square) + 1)
            value[freedom > max(problem.count / 2, np.count_nonzero(solver.penalty.free))] = np.inf
        else:
            variance = max(noise[target], rounding)
            value = n * (np.log(2 * np.pi * variance) + mean_square / variance)
        value += freedom * (2 if criterion == "aic" else np.log(n))
        if criterion == "ebic":
            sizes, p = np.count_nonzero(coefs, axis=1), problem.features
            ways = [lgamma(p + 1) - lgamma(k + 1) - lgamma(p - k + 1) for k in sizes]
            value += 2 * EBIC_GAMMA * np.array(ways)
        values.append(value)
    shortfall = solver.in_callers_units(solution).shortfall
    return Errors(alphas, np.array(values)[..., None], np.zeros_like(values), shortfall)


def noise_variance(problem: Problem) -> Array | None:
    """Each target's residual variance under least squares, if there are rows to spare."""
    ridge = RidgeSolver(problem, np.ones(problem.features))
    if problem.count <= problem.features + problem.intercept or not ridge.has_spectrum:
        return None
    spectrum = ridge.spectrum(0)
    spare = problem.weight - len(spectrum.values) - problem.intercept
    if spare <= 0:
        raise ValueError(TOO_LIGHT)
    return (problem.y_unit**2 - (spectrum.components**2).sum(1)) * problem.weight / spare


def degrees_of_freedom(solver: Solver, index: Index, coefs: Array, alphas: Array) -> Array:
    """The trace of the hat matrix on the active columns; for the lasso, their number."""
    if solver.is_ridge:
        return (1 / (1 + alphas[:, None] / solver.ridge.spectrum(alphas.min()).values)).sum(1)
    penalty = solver.penalty.take(index)
    size = np.abs(coefs)
    actives = (penalty.active_signs(coefs) != 0) & (size > NO_SLOPE * size.sum(1)[:, None])
    freedom = actives.sum(1).astype(float)
    columns = solver.problem.columns.take(index)
    for i in np.flatnonzero(freedom * penalty.l2.any()):
        chosen = actives[i].nonzero()[0]
        active, ridge = columns.take(chosen), alphas[i] * penalty.l2[chosen] + JITTER
        if (
            isinstance(active, RowColumns)
            and len(chosen) > active.rows
            and ridge.min() > 10 * DEPENDENT
        ):
            block, ridge = active.kernel(ridge**-0.5), np.ones(active.rows)
        else:
            block = active.gram()
        freedom[i] = np.linalg.solve(block + np.diag(ridge), block).trace()
    return freedom
