"""Restarted FISTA, for working sets too large for a table."""

from collections.abc import Callable

import numpy as np

from shrinkage.data.columns import Columns
from shrinkage.data.storage import Array
from shrinkage.solvers.certificate import duality_gap, rounding_bound
from shrinkage.solvers.penalty import Penalty

CHECK_EVERY = 8


def largest_eigenvalue(times: Callable[[Array], Array], size: int, rounds: int = 30) -> float:
    """An estimate from below, by power iteration from a fixed start."""
    vector, value = np.cos(np.arange(size) ** 2.0)[None], 1.0
    for _ in range(rounds):
        vector = times(vector / max(float(np.linalg.norm(vector)), 1e-300))
        value = float(np.linalg.norm(vector))
    return value


def accelerate(
    columns: Columns,
    corr: Array,
    penalty: Penalty,
    alphas: Array,
    start: Array,
    y_unit: float,
    tol: float,
    max_iter: int,
    give_up: bool,
) -> tuple[Array, int] | None:
    """Coefficients for decreasing alphas, each started on the line through the last two.

    With `give_up`, the answer is None as soon as one alpha runs out of iterations.
    """
    coefs, steps = np.empty((len(alphas), len(corr))), 0
    curvature = max(largest_eigenvalue(columns.times, len(corr), 4), 1.0)
    for i, alpha in enumerate(alphas):
        coef = coefs[i - 1] if i else start
        if i > 1 and alphas[i - 2] > alphas[i - 1]:
            onward = (alphas[i - 1] - alpha) / (alphas[i - 2] - alphas[i - 1])
            coef = penalty.confine(coef + onward * (coef - coefs[i - 2]), np.sign(coef))
        left = corr - columns.times(coef[None])[0]
        point, point_left, age = coef, left, 0
        for step in range(max_iter):
            if step % CHECK_EVERY == 0 and _done(corr, penalty, alpha, coef, left, y_unit, tol):
                break
            new = penalty.proximal(point + point_left / curvature, alpha / curvature)
            new_left = corr - columns.times(new[None])[0]
            move, steps = new - point, steps + 1
            if move @ (point_left - new_left) > curvature * (move @ move) + (1e-14 * y_unit) ** 2:
                curvature *= 1.3
                continue
            advance = new - coef
            age = 0 if move @ advance < 0 else age + 1  # restart when momentum points uphill
            momentum = age / (age + 3)
            point, point_left = new + momentum * advance, new_left + momentum * (new_left - left)
            coef, left = new, new_left
        else:
            if give_up:
                return None
        coefs[i] = coef
    return coefs, steps


def _done(
    corr: Array, penalty: Penalty, alpha: float, coef: Array, left: Array, y_unit: float, tol: float
) -> bool:
    pull = penalty.pull(coef, left, alpha)
    mean_square = np.array([y_unit**2 - coef @ (corr + left)])
    bound = rounding_bound(coef, y_unit) / 2
    allowance = bound * (penalty.l1 == 0)
    gap = duality_gap(penalty, np.array([alpha]), coef[None], pull[None], mean_square, 0, allowance)
    if gap[0] <= 0.8 * tol * y_unit**2:
        return True
    return bool(np.abs(penalty.violation(coef, pull, alpha)).max() <= bound)
