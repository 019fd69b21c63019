"""Block pivoting: guess the sign pattern, solve for it, and correct all wrong guesses at once.

It serves the elastic net and general bounds, whose paths are not straight between changes.
"""

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.solvers.active_set import descend, entering_signs, pattern
from shrinkage.solvers.certificate import ROUNDING
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.systems import ActiveSystems

PATIENCE = 3  # rounds allowed without fewer wrong guesses
STACK_ENTRIES = 12_000  # small systems are solved together, up to this many entries in all
NEAR = 0.8  # a stall over a longer step in alpha is cured by an intermediate alpha


def pivot_path(
    systems: ActiveSystems,
    corr: Array,
    penalty: Penalty,
    alphas: Array,
    start: tuple[float, Array],
    y_unit: float,
) -> tuple[Array, int]:
    """Coefficients for decreasing alphas, from the optimum at a larger one; and the rounds made."""
    coefs, done, rounds = np.empty((len(alphas), len(corr))), 0, 0
    above, coef = start
    while done < len(alphas):
        expected = min(len(corr), np.count_nonzero(coef) * 5 // 4 + 12)
        stack = alphas[done : done + max(1, STACK_ENTRIES // expected**2)]
        if expected < len(corr):  # distant alphas may need far larger systems
            stack = stack[: max(1, np.count_nonzero(stack > 0.5 * above))]
        found, solved, taken = _pivot(systems, corr, penalty, stack, coef, y_unit)
        rounds += taken
        for i in (~solved).nonzero()[0]:
            alpha = float(stack[i])
            if i:
                above, coef = stack[i - 1], found[i - 1]
            if 1e-9 * above < alpha < NEAR * above:
                rungs = np.array([np.sqrt(alpha * above), alpha])
                ladder, taken = pivot_path(systems, corr, penalty, rungs, (above, coef), y_unit)
                found[i] = ladder[-1]
            else:
                found[i], taken = descend(systems, corr, penalty, alpha, coef, y_unit)
            rounds += taken
        coefs[done : done + len(stack)] = found
        done += len(stack)
        above, coef = stack[-1], found[-1]
    return coefs, rounds


def _pivot(
    systems: ActiveSystems, corr: Array, penalty: Penalty, stack: Array, start: Array, y_unit: float
) -> tuple[Array, Array, int]:
    """Pivot at each alpha of the stack. Returns coefficients, which ones are final, and rounds."""
    found, solved = np.empty((len(stack), len(corr))), np.zeros(len(stack), bool)
    todo, alphas = np.arange(len(stack)), stack[:, None]
    coefs, signs = start[None], pattern(penalty, start)[None]
    left = corr - systems.times(coefs)
    slack = ROUNDING / 8 * (np.abs(start).sum() + y_unit)
    fewest, patience, rounds = np.inf, PATIENCE, 0
    while True:
        allowed = penalty.confine(coefs, signs)
        leaving = allowed != coefs
        pull = penalty.pull(allowed, left, alphas)
        violation = penalty.violation(allowed, pull, alphas)
        entering = (np.abs(violation) > slack) & (signs == 0)
        signs = np.where(entering, entering_signs(allowed, violation), signs * ~leaving)
        if rounds:
            faults = leaving | entering
            wrong = faults.any(1)
            found[todo], solved[todo] = coefs, ~wrong
            count = np.count_nonzero(faults)
            fewest, patience = (count, PATIENCE) if count < fewest else (fewest, patience - 1)
            if not count or patience < 0:
                return found, solved, rounds
            if len(todo) > 1:
                todo, alphas, signs, allowed = (a[wrong] for a in (todo, alphas, signs, allowed))
        active, sides = signs != 0, corr - alphas * penalty.l1 * signs
        if penalty.bounds is None:
            coefs = systems.solve(active, alphas[:, 0], sides)
        else:
            held = allowed * ~active
            coefs = held + systems.solve(active, alphas[:, 0], sides - systems.times(held))
        left = corr - systems.times(coefs)
        rounds += 1
