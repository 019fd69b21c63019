"""The lasso path, followed exactly from one change of the signs to the next, as LARS does.

While the signs hold, each column has a line, `at_zero + alpha * slope`. For an active column it is
the coefficient, and for an idle one the correlation with the residual. As alpha falls, the next
change is at the largest alpha where
- an active column's line reaches 0, so that it leaves; or
- an idle column's line reaches ± alpha * l1, so that it enters.
One pivot on the tableau then updates all the lines.
"""

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.tableau import Tableau
from shrinkage.solvers.tolerances import DEPENDENT, TINY

LATE_ENTRY = 1 + DEPENDENT  # keeps out a copy of an active column, which sits on its penalty
PIVOTS_PER_COLUMN, SPARE_PIVOTS = 20, 100  # far more than a path needs, unless ties make it cycle


def follow_path(
    tableau: Tableau, xy: Array, penalty: NetPenalty, alphas: Array, start: Array
) -> tuple[Array, int]:
    """Coefficients for decreasing alphas, from the optimum at a larger one; and the pivots made.

    If the pivots cycle, the caller's certificate fails and a repair follows.
    """
    lines, coefs = Lines(tableau, xy, penalty, start), np.zeros((len(alphas), len(xy)))
    ones_and_alphas = np.column_stack([np.ones(len(alphas)), alphas])
    wanted, done = [*alphas.tolist(), -np.inf], 0  # plain floats compare much faster
    with np.errstate(all="ignore"):
        for pivots in range(1, PIVOTS_PER_COLUMN * len(xy) + SPARE_PIVOTS):  # noqa: B007
            column, knot = lines.next_change()
            if not wanted[done] < knot:  # the lines hold for some of the wanted alphas
                first = done
                while done < len(alphas) and not wanted[done] < knot:
                    done += 1
                ones_and_alphas[first:done].dot(lines.of_coefs(), coefs[first:done])
                if done == len(alphas):
                    break
            lines.change(column)
    return penalty.clip(coefs), pivots


class Lines:
    """Every column's line, and what it must reach for the column to change."""

    def __init__(self, tableau: Tableau, xy: Array, penalty: NetPenalty, start: Array) -> None:
        self.tableau, self.l1, size = tableau, penalty.l1, len(xy)
        free, signs = penalty.l1 == 0, np.zeros(size)
        self.both = np.array([xy, signs])  # each line at zero, then the slopes
        if (free | (start != 0) | tableau.swept).any():
            tableau.move_to(free | (start != 0))
            signs = np.sign(start) * (tableau.swept & ~free)
            self.both[1] = -self.l1 * signs
            self.both = tableau.transform(self.both)
        self.at_zero, self.slope = self.both
        # A line ends at `at_zero`, at alpha 0. If that has the safe sign, the column never changes:
        # its own sign for an active column, and minus for an idle one that must stay positive.
        self.safe_when_idle = (
            np.zeros(size) if penalty.bounds is None else -1.0 * (penalty.bounds[0] == 0)
        )
        self.safe_sign = np.where(tableau.swept, signs, self.safe_when_idle)
        # A column changes where its line reaches ± alpha * threshold. An active column's
        # threshold is 0, written TINY to avoid 0 / 0. A free one never changes.
        self.threshold_when_idle = np.where(free, np.inf, self.l1 * LATE_ENTRY)
        self.threshold = np.where(signs, TINY, self.threshold_when_idle)
        self.kept_out: list[int] = []  # columns that depend on the active ones
        self._knots = np.empty(size)

    def of_coefs(self) -> Array:
        """The values at zero, and the slopes, of the coefficients, which are 0 for idle columns."""
        return self.both * self.tableau.swept

    def next_change(self) -> tuple[int, float]:
        """The column that changes next, and the alpha at which it does."""
        # at_zero + alpha * slope = ± alpha * threshold, so alpha = at_zero / (± threshold − slope).
        at_zero, knots = self.at_zero, self._knots
        np.copysign(self.threshold, at_zero, knots)
        knots -= self.slope
        np.divide(at_zero, knots, knots)
        knots[at_zero * self.safe_sign > 0] = 0
        column = int(knots.argmax())
        return column, knots.item(column)

    def change(self, j: int) -> None:
        """Let column j enter or leave."""
        at_zero, slope = self.at_zero, self.slope
        leaving, own_at_zero, own_slope = self.tableau.swept.item(j), at_zero.item(j), slope.item(j)
        effect = self.tableau.pivot(j)
        if effect is None:
            self.threshold[j] = np.inf
            self.kept_out.append(j)
            return
        if not leaving:  # from now on, its penalty takes alpha * l1 of its correlation
            self.safe_sign[j] = sign = 1.0 if own_at_zero > 0 else -1.0
            slope[j] = own_slope = own_slope - sign * self.l1.item(j)
            self.threshold[j] = TINY
        at_zero -= own_at_zero * effect
        slope -= own_slope * effect
        if leaving:  # its penalty gives that back; until now, its safe sign was its own
            slope[j] += self.safe_sign.item(j) * self.l1.item(j)
            self.safe_sign[j] = self.safe_when_idle[j]
            for idle in (j, *self.kept_out):  # there may be room for those kept out, too
                self.threshold[idle] = self.threshold_when_idle[idle]
            self.kept_out.clear()
