"""Block pivoting: guess the signs, solve for them, and correct all wrong guesses at once.

It serves the elastic net and general bounds, whose paths are not straight between changes, and any
warm start. It can cycle; the active-set method, which cannot, then finishes that alpha.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shrinkage import costs
from shrinkage.data.storage import Array
from shrinkage.solvers.active_set import entering_signs, solve_by_active_set
from shrinkage.solvers.certificate import rounding_bound
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.refinement import Refinement
from shrinkage.solvers.result import Point
from shrinkage.solvers.systems import ActiveSystems
from shrinkage.solvers.tolerances import DEPENDENT, NEGLIGIBLE_GAP, ROUNDING, WELL_WITHIN

PATIENCE = 3  # rounds allowed without fewer wrong guesses
# Of the violation: what a step leaves while signs are in doubt, and the most that any should leave.
ROUGH_SHARE, LEAST_GAIN = 0.03, 0.1
NEAR = 0.8  # a stall over a longer step in alpha is cured by an intermediate alpha
GROWTH, NEWCOMERS = 9 / 8, 6  # the active columns of the next few alphas, from today's
STACK_GROWTH = 8  # a stack that was solved is followed by one of twice the length, and this many


@dataclass
class Patience:
    """It runs out when the signs stop getting better."""

    rounds: int = PATIENCE
    fewest_wrong: float = np.inf

    def note(self, wrong: int) -> None:
        self.rounds = PATIENCE if wrong < self.fewest_wrong else self.rounds - 1
        self.fewest_wrong = min(self.fewest_wrong, wrong)

    @property
    def is_lost(self) -> bool:
        return self.rounds < 0


@dataclass
class BlockPivoting:
    """One target on one working set. `rounds` counts the work done."""

    systems: ActiveSystems
    xy: Array  # Z'y
    penalty: NetPenalty
    y_unit: float
    many_alphas: bool  # so that a kept inverse may pay
    rounds: int = 0

    def path(self, alphas: Array, before: Point, now: Point) -> Array:
        """Coefficients for decreasing alphas, from the optimum above them and an earlier point.

        Several alphas are solved as one stack where their systems are small.
        """
        coefs, corrs = np.empty((2, len(alphas), len(self.xy)))
        done, longest = 0, len(alphas)
        while done < len(alphas):
            length = self._stack_length(alphas[done : done + longest], before, now)
            stack = slice(done, done + length)
            coefs[stack], corrs[stack] = _forecast(before, now, alphas[stack])
            active = int(np.count_nonzero(now.coef))
            refines = self.many_alphas and self.systems.suits_refinement(active, alphas[done])
            correct = self._refine if refines else self._correct
            solved = correct(alphas[stack], now.coef, coefs[stack], corrs[stack])
            longest = 2 * length + STACK_GROWTH if solved == length else 1 + length // 2
            if not solved:
                coefs[done] = self._past_stall(alphas[done], now)
                corrs[done], solved = self._residual_corr(coefs[done][None])[0], 1
            done += solved
            before = (
                Point(alphas[done - 2], coefs[done - 2], corrs[done - 2]) if solved > 1 else now
            )
            now = Point(alphas[done - 1], coefs[done - 1], corrs[done - 1])
        return coefs

    def _residual_corr(self, coefs: Array) -> Array:
        return self.xy - self.systems.times(coefs)

    def _stack_length(self, alphas: Array, before: Point, now: Point) -> int:
        """How many of these alphas to solve together."""
        columns = len(self.xy)
        side = min(columns, int(GROWTH * np.count_nonzero(now.coef)) + NEWCOMERS)
        if side >= costs.STACKED_SIDE or columns >= costs.DENSE_LIMIT / 2:
            return 1
        alphas = alphas[: costs.STACKED_ENTRIES // side**2]
        if side + 2 * NEWCOMERS >= columns:  # no system can grow much larger
            return len(alphas)
        drawn = np.abs(_forecast(before, now, alphas)[1]) >= alphas[:, None] * self.penalty.l1
        return max(1, int(np.count_nonzero(drawn.sum(1) < side + NEWCOMERS)))

    def _first_guess(
        self, alphas: Array, l1: Array, start: Array, coefs: Array, corrs: Array
    ) -> tuple[Array, Array]:
        """Signs and coefficients: the start's, as the forecast revises them."""
        signs = self.penalty.active_signs(start)[None]
        return self._revised(alphas, l1, signs, np.where(signs, coefs, start), corrs)[:2]

    def _correct(self, stack: Array, start: Array, coefs: Array, corrs: Array) -> int:
        """Turn forecasts into optima, in place. Returns how many come before the first stall."""
        unsettled, alphas = np.arange(len(stack)), stack[:, None]
        l1, patience = alphas * self.penalty.l1, Patience()
        signs, guess = self._first_guess(alphas, l1, start, coefs, corrs)
        while True:
            found = self._solved_for(alphas, l1, signs, guess)
            found_corr = self._residual_corr(found)
            signs, guess, wrong = self._revised(alphas, l1, signs, found, found_corr)
            count = int(np.count_nonzero(wrong))
            if not count or len(stack) > 1:
                coefs[unsettled], corrs[unsettled] = found, found_corr
            if not count:
                return len(stack)
            patience.note(count)
            if len(unsettled) > 1:  # go on with only the alphas that still have a wrong guess
                kept = wrong.any(1)
                unsettled, alphas, l1 = unsettled[kept], alphas[kept], l1[kept]
                signs, guess = signs[kept], guess[kept]
            if patience.is_lost:
                return int(unsettled[0])

    @cached_property
    def _refinement(self) -> Refinement:
        return Refinement(self.systems.gram, self.penalty.l2)

    def _refine(self, stack: Array, start: Array, coefs: Array, corrs: Array) -> int:
        """`_correct` for one alpha, by steps that grow more exact as the signs settle."""
        alphas, alpha, gram = stack[:, None], stack.item(), self.systems.gram
        l1, patience = alphas * self.penalty.l1, Patience()
        signs, guess = self._first_guess(alphas, l1, start, coefs, corrs)
        rounding = rounding_bound(start, self.y_unit).item() / 2
        # The gap is about the violation times |w|₁, so large slopes call for every last digit.
        floor = min(rounding, NEGLIGIBLE_GAP * self.y_unit**2 / np.abs(start).sum())
        count, before = 1, np.inf  # of wrong signs; the last round's violation
        while not patience.is_lost:
            moved = np.flatnonzero(guess != coefs)
            pull = (
                corrs - (guess - coefs)[:, moved] @ gram[moved] - alphas * self.penalty.l2 * guess
            )
            (active,) = signs != 0
            violation = (pull - l1 * signs)[0] * active
            size = np.abs(violation).max()
            has_stalled = not size < LEAST_GAIN * before
            if not count and size <= (rounding if has_stalled else floor):
                return 1
            if not count and has_stalled:
                self._refinement.sharpen()
                patience.rounds -= 1
            share, before = ROUGH_SHARE if count else WELL_WITHIN * floor / size, size
            coefs[:] = guess + self._refinement.step(active, alpha, violation, share)
            corrs[:], self.rounds = self._residual_corr(coefs), self.rounds + 1
            signs, guess, wrong = self._revised(alphas, l1, signs, coefs, corrs)
            if count := int(np.count_nonzero(wrong)):
                patience.note(count)
        return 0

    def _solved_for(self, alphas: Array, l1: Array, signs: Array, guess: Array) -> Array:
        """The optimum if the signs are right. Columns without a sign stay as in the guess."""
        self.rounds += 1
        active, sides = signs != 0, self.xy - l1 * signs
        if self.penalty.bounds is None:
            return self.systems.solve(active, alphas[:, 0], sides)
        at_bounds = guess * ~active
        return at_bounds + self.systems.solve(
            active, alphas[:, 0], sides - self.systems.times(at_bounds)
        )

    def _revised(
        self, alphas: Array, l1: Array, signs: Array, coefs: Array, corrs: Array
    ) -> tuple[Array, Array, Array]:
        return revised(self.penalty, alphas, l1, signs, coefs, corrs, ROUNDING / 2 * self.y_unit)

    def _past_stall(self, alpha: float, now: Point) -> Array:
        if DEPENDENT * now.alpha < alpha < NEAR * now.alpha:
            return self.path(np.array([np.sqrt(alpha * now.alpha), alpha]), now, now)[1]
        coef, rounds = solve_by_active_set(
            self.systems, self.xy, self.penalty, alpha, now.coef, self.y_unit
        )
        self.rounds += rounds
        return coef


def revised(
    penalty: NetPenalty,
    alphas: Array,
    l1: Array,
    signs: Array,
    coefs: Array,
    corrs: Array,
    slack: float,
) -> tuple[Array, Array, Array]:
    """Better signs, the nearest allowed coefficients, and which signs were wrong.

    A coefficient that has crossed zero or a bound leaves. An idle one that is pulled harder than
    its penalty, by more than the `slack` for rounding, enters.
    """
    allowed = penalty.confine(coefs, signs)
    leaving = allowed != coefs
    if penalty.bounds is None:
        entering, towards = np.abs(corrs) > l1 + slack, np.sign(corrs)
    else:
        violation = penalty.violation(allowed, penalty.pull(allowed, corrs, alphas), alphas)
        entering, towards = np.abs(violation) > slack, entering_signs(allowed, violation)
    entering &= signs == 0
    return np.where(entering, towards, signs * ~leaving), allowed, leaving | entering


def _forecast(before: Point, now: Point, alphas: Array) -> tuple[Array, Array]:
    """Coefficients and correlations at these alphas, on the line through two earlier points."""
    if before.alpha <= now.alpha:
        return now.coef, now.corr
    onward = ((now.alpha - alphas) / (before.alpha - now.alpha))[:, None]
    coefs = now.coef + onward * (now.coef - before.coef)
    return coefs, now.corr + onward * (now.corr - before.corr)
