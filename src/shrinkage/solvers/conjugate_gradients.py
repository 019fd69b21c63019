"""Ridge by conjugate gradients, for sparse X that is too large to factorise."""

import numpy as np

from shrinkage.data.problem import Problem
from shrinkage.data.storage import Array
from shrinkage.solvers.certificate import rounding_bound
from shrinkage.solvers.tolerances import WELL_WITHIN

WEAK_RIDGE = 1e-6  # with less, the gap no longer tells the least norm from other exact fits
GAP = 1e-18  # of the variance of y. Ridge's gap is quadratic in the coefficients' error.
CHECK_EVERY = 8  # steps between looks at whether rounding has been reached


def conjugate_gradients(
    problem: Problem, l2: Array, alphas: Array, targets: Array, max_iter: int
) -> tuple[Array, int]:
    """One row of coefficients per pair of alpha and target, and the most steps that one took."""
    coefs, most = np.zeros((len(alphas), len(l2))), 0
    for i, (alpha, target) in enumerate(zip(alphas, targets, strict=True)):
        ridge, y_unit, coef = alpha * l2, problem.y_unit[target], coefs[i]
        # In the penalty's own metric, iterates that start at zero end at the least norm.
        weak = l2.all() and ridge.max() < WEAK_RIDGE
        metric = 1 / l2 if weak else 1 / (1 + ridge)
        gradient = problem.xy[target].copy()
        if i and targets[i - 1] == target and not weak:
            coef += coefs[i - 1]
            gradient -= problem.columns.times(coef[None])[0] + ridge * coef
        convexity = 2 * GAP * y_unit**2 * ridge.min()
        direction, energy = np.zeros_like(coef), np.inf
        for steps in range(1, max_iter + 1):
            if gradient @ gradient <= convexity:
                break
            # The gradient is updated and not recomputed, so it must get well below the bound.
            if steps % CHECK_EVERY == 1 and np.abs(
                gradient
            ).max() <= WELL_WITHIN**2 * rounding_bound(coef, y_unit):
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
