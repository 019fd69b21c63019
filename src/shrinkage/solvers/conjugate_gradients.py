"""Ridge by conjugate gradients, for sparse X that is too large to factorise."""

import numpy as np

from shrinkage.data.problem import Problem
from shrinkage.data.storage import Array
from shrinkage.solvers.certificate import rounding_bound

GAP = 1e-18  # of the variance of y. Ridge's gap is quadratic in the coefficients' error.


def conjugate_gradients(
    problem: Problem, l2: Array, alphas: Array, targets: Array, max_iter: int
) -> tuple[Array, int]:
    """One row of coefficients per pair of alpha and target, and the most steps that one took."""
    coefs, most = np.zeros((len(alphas), len(l2))), 0
    for i, (alpha, target) in enumerate(zip(alphas, targets, strict=True)):
        ridge, y_unit, coef = alpha * l2, problem.y_unit[target], coefs[i]
        # In the penalty's own metric, iterates that start at zero end at the least norm.
        weak = l2.all() and ridge.max() < 1e-6
        metric = 1 / l2 if weak else 1 / (1 + ridge)
        gradient = problem.corr[target].copy()
        if i and targets[i - 1] == target and not weak:
            coef += coefs[i - 1]
            gradient -= problem.columns.times(coef[None])[0] + ridge * coef
        convexity = 2 * GAP * y_unit**2 * ridge.min()
        direction, energy = np.zeros_like(coef), np.inf
        for steps in range(1, max_iter + 1):
            if gradient @ gradient <= convexity:
                break
            if steps % 8 == 1 and np.abs(gradient).max() <= rounding_bound(coef, y_unit) / 64:
                break
            descent = metric * gradient
            energy, before = gradient @ descent, energy
            direction *= energy / before
            direction += descent
            response = problem.columns.times(direction[None])[0] + ridge * direction
            length = energy / (direction @ response)
            coef += length * direction
            gradient -= length * response
        most = max(most, steps)
    return coefs, most
