"""Columns that are copies of each other, up to their sign, as a yes/no category's two are.

The lasso is indifferent to how such copies share their effect, so rounding would decide, and the
same table could give other coefficients when it is read in other batches.
"""

import numpy as np

from shrinkage.costs import DENSE_LIMIT
from shrinkage.data.problem import Problem
from shrinkage.data.storage import Array
from shrinkage.solvers.tolerances import DEPENDENT, JITTER


def later_copies(problem: Problem, l1: Array, signed: bool) -> Array:
    """Which columns repeat an earlier one of the same penalty. `signed`: only with its sign."""
    xy = problem.xy[0] if signed else np.abs(problem.xy[0])
    used = problem.inverse_unit.nonzero()[0]
    order = used[np.argsort(xy[used])]
    # Copies are equally correlated with y, which leaves few pairs to look at.
    tied = np.diff(xy[order]) < DEPENDENT * problem.y_unit[0]
    suspects = np.unique(np.concatenate([order[:-1][tied], order[1:][tied]]))
    copies = np.zeros(problem.features, bool)
    if 0 < len(suspects) <= DENSE_LIMIT:
        gram, own = problem.columns.take(suspects).gram(), l1[suspects]
        same = (gram if signed else np.abs(gram)) > 1 - JITTER
        same &= np.abs(own - own[:, None]) <= DEPENDENT * own
        copies[suspects] = np.tril(same, -1).any(1)
    return copies
