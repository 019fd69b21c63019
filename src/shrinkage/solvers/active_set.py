"""A monotone active-set method: slow, but it ends at the optimum from any feasible start.

Each round takes a Newton step on the active columns, as far as signs and bounds allow. The step
is computed from the true gradient, so repeating it also refines an inaccurate answer.
"""

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.solvers.certificate import rounding_bound
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.systems import JITTER, ActiveSystems


def pattern(penalty: Penalty, coefs: Array) -> Array:
    """The signs of the coefficients that are held neither at zero nor at a bound."""
    if penalty.bounds is None:
        return np.sign(coefs)
    return np.sign(coefs) * ((penalty.bounds[0] < coefs) & (coefs < penalty.bounds[1]))


def entering_signs(coefs: Array, violation: Array) -> Array:
    """A coefficient leaves zero towards its pull, and keeps its sign when it leaves a bound."""
    return np.sign(np.where(coefs == 0, violation, coefs))


def descend(
    systems: ActiveSystems, corr: Array, penalty: Penalty, alpha: float, start: Array, y_unit: float
) -> tuple[Array, int]:
    """The optimum at one alpha, and the number of rounds taken."""
    coef, alphas, jitter, full_step = penalty.clip(start), np.array([alpha]), JITTER, False
    for rounds in range(1, 30 * len(coef) + 200):  # noqa: B007
        pull = penalty.pull(coef, corr - systems.times(coef[None])[0], alpha)
        violation = penalty.violation(coef, pull, alpha)
        size, floor = np.abs(violation), rounding_bound(coef, y_unit) / 8
        if size.max() <= floor:
            break
        signs = pattern(penalty, coef)
        entering = (signs == 0) & (size > floor)
        if full_step or size[signs != 0].max(initial=0) <= floor:
            # The worst few only: many at once are mostly turned away again.
            worst = np.argsort(-size * entering)[: 1 + np.count_nonzero(signs) // 4]
            worst = worst[entering[worst]]
            signs[worst] = entering_signs(coef[worst], violation[worst])
        entering &= signs != 0
        while True:
            step = systems.solve(
                (signs != 0)[None], alphas, violation[None], 0 * coef[None], jitter
            )[0]
            backwards = entering & (step * violation < 0)
            if not backwards.any():
                break
            signs[backwards], entering[backwards] = 0, False
        if step @ violation < 0:  # rounding made the block indefinite
            jitter *= 10
            continue
        goal = coef + step
        allowed = penalty.confine(goal, signs)
        stopped = (allowed != goal).nonzero()[0]
        full_step = not len(stopped)
        if not full_step:
            reach = (allowed[stopped] - coef[stopped]) / step[stopped]
            goal = penalty.confine(coef + reach.min() * step, signs)
            first = stopped[reach <= reach.min()]
            goal[first] = allowed[first]
        coef = goal
    return coef, rounds
