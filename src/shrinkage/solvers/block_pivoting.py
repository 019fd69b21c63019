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
    states, done, rounds = np.empty((len(alphas), 2, len(corr))), 0, 0
    above, coef = start
    state = np.array([coef, corr - systems.times(coef[None])[0]])  # and the residual's correlations
    trend = np.zeros_like(state)  # as alpha falls
    slack, most = ROUNDING / 2 * y_unit, len(alphas)
    while done < len(alphas):
        expected = min(len(corr), int(np.count_nonzero(state[0])) * 9 // 8 + 6)
        small = expected < 50 and len(corr) < 2000
        stack = alphas[done : done + (min(most, STACK_ENTRIES // expected**2) if small else 1)]
        if expected + 12 < len(corr):  # distant alphas may need far larger systems
            stack = stack[: max(1, int(np.count_nonzero(stack > 0.6 * above)))]
        found = states[done : done + len(stack)]
        found[:] = state + (above - stack)[:, None, None] * trend
        solved, taken = _pivot(systems, corr, penalty, stack, state[0], found, slack)
        rounds, most = (
            rounds + taken,
            2 * len(stack) + 8 if solved == len(stack) else 1 + len(stack) // 2,
        )
        if not solved:
            alpha, solved = stack[0], 1
            if 1e-9 * above < alpha < NEAR * above:
                rungs = np.array([np.sqrt(alpha * above), alpha])
                (_, coef), taken = pivot_path(
                    systems, corr, penalty, rungs, (above, state[0]), y_unit
                )
            else:
                coef, taken = descend(systems, corr, penalty, alpha, state[0], y_unit)
            found[0], rounds = (coef, corr - systems.times(coef[None])[0]), rounds + taken
        if solved > 1:
            above, state = stack[solved - 2], found[solved - 2]
        alpha, last = stack[solved - 1], found[solved - 1]
        trend = (last - state) / (above - alpha) if above > alpha else 0 * trend
        above, state, done = alpha, last, done + solved
    return states[:, 0], rounds


def _pivot(
    systems: ActiveSystems,
    corr: Array,
    penalty: Penalty,
    stack: Array,
    start: Array,
    states: Array,
    slack: float,
) -> tuple[int, int]:
    """Make forecast states optimal, in place. Returns how many come before a stall, and rounds."""
    todo, alphas, signs = np.arange(len(stack)), stack[:, None], pattern(penalty, start)[None]
    coefs, left = np.where(signs, states[:, 0], start), states[:, 1]
    l1 = alphas * penalty.l1
    fewest, patience, rounds = 2**62, PATIENCE, 0
    while True:
        allowed = penalty.confine(coefs, signs)
        leaving = allowed != coefs
        if penalty.bounds is None:
            entering, towards = np.abs(left) > l1 + slack, np.sign(left)
        else:
            violation = penalty.violation(allowed, penalty.pull(allowed, left, alphas), alphas)
            entering, towards = np.abs(violation) > slack, entering_signs(allowed, violation)
        entering &= signs == 0
        if rounds:
            faults = leaving | entering
            count = int(np.count_nonzero(faults))
            if len(states) > 1 or not count:
                states[todo, 0], states[todo, 1] = coefs, left
            if not count:
                return len(stack), rounds
            fewest, patience = (count, PATIENCE) if count < fewest else (fewest, patience - 1)
            if patience < 0:
                return int(todo[faults.any(1)][0]), rounds
        signs = np.where(entering, towards, signs * ~leaving)
        if rounds and len(todo) > 1:
            wrong = faults.any(1)
            todo, alphas, l1, signs, allowed = (
                a[wrong] for a in (todo, alphas, l1, signs, allowed)
            )
        active, sides = signs != 0, corr - l1 * signs
        if penalty.bounds is None:
            coefs = systems.solve(active, alphas[:, 0], sides, allowed)
        else:
            held = allowed * ~active
            coefs = held + systems.solve(active, alphas[:, 0], sides - systems.times(held), allowed)
        left = corr - systems.times(coefs)
        rounds += 1
