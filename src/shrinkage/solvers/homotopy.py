"""The lasso path, followed exactly from one change of the sign pattern to the next.

While the pattern holds, the active coefficients and the inactive columns' correlations are
`level + alpha * slope`. The pattern changes at the largest alpha where a coefficient reaches
zero or a correlation reaches its penalty; one pivot then updates both lines.
"""

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.tableau import Tableau

LATE_ENTRY = 1 + 1e-10  # keeps out a copy of an active column, which sits exactly on its penalty
TINY = 1e-300  # a margin of exactly zero could give 0 / 0


def follow_path(
    tableau: Tableau, corr: Array, penalty: Penalty, alphas: Array, start: Array
) -> tuple[Array, int]:
    """Coefficients for decreasing alphas, from the optimum at a larger one; and the pivots made.

    Ties can make the pivots cycle. The caller's certificate then fails and a repair follows.
    """
    l1, swept = penalty.l1, tableau.swept
    free = l1 == 0
    active, signs, lines = free | (start != 0), np.zeros(len(l1)), np.zeros((2, len(l1)))
    lines[0] = corr
    if (active | swept).any():
        tableau.move_to(active)
        signs = np.sign(start) * (swept & ~free)
        lines[1] = -l1 * signs
        lines = tableau.transform(lines)
    level, slope = lines
    # A column cannot change while its level has the sign of its gate.
    idle_gate = np.zeros(len(l1)) if penalty.bounds is None else -1.0 * (penalty.bounds[0] == 0)
    gate = np.where(swept, signs, idle_gate)
    idle_margin = np.where(free, np.inf, l1 * LATE_ENTRY)
    margin = np.where(signs, TINY, idle_margin)
    dependent: list[int] = []

    coefs, knots = np.zeros((len(alphas), len(l1))), np.empty(len(l1))
    basis = np.ones((len(alphas), 2))
    basis[:, 1] = alphas
    wanted, done = [*alphas.tolist(), -np.inf], 0
    with np.errstate(all="ignore"):
        for steps in range(20 * len(l1) + 100):  # noqa: B007
            np.copysign(margin, level, knots)
            knots -= slope
            np.divide(level, knots, knots)
            knots[level * gate > 0] = 0
            j = int(knots.argmax())
            knot = knots.item(j)
            if not wanted[done] < knot:
                first = done
                while done < len(alphas) and not wanted[done] < knot:
                    done += 1
                basis[first:done].dot(lines * swept, coefs[first:done])
                if done == len(alphas):
                    break
            leaving, height, rise = swept.item(j), level.item(j), slope.item(j)
            change = tableau.pivot(j)
            if change is None:
                margin[j] = np.inf
                dependent.append(j)
                continue
            if not leaving:
                gate[j] = sign = 1.0 if height > 0 else -1.0
                slope[j] = rise = rise - sign * l1.item(j)
                margin[j] = TINY
            level -= height * change
            slope -= rise * change
            if leaving:
                slope[j] += gate.item(j) * l1.item(j)
                gate[j], margin[j] = idle_gate[j], idle_margin[j]
                while dependent:  # a departure may leave room for them
                    k = dependent.pop()
                    margin[k] = idle_margin[k]
    return penalty.clip(coefs), steps + 1
