"""A quadratic loss plus a group penalty: by splitting, and by Newton's method if that is slow."""

import numpy as np

from shrinkage import costs
from shrinkage.data.storage import Array
from shrinkage.solvers.aims import Aim
from shrinkage.solvers.groups.reweighting import reweighted
from shrinkage.solvers.groups.splitting import Splitting

SPAN = 3  # the first alpha of a stack over its last; beyond that they need another stiffness
SMALL_STACK, LARGE_STACK = (
    2**13,
    2**16,
)  # coefficients: one is all overhead, and one leaves the cache


def minimised(
    splitting: Splitting, aim: Aim, fits: Array, starts: Array, corr: Array, max_iter: int
) -> Array:
    """These of the aim's fits. `corr` is minus the loss's gradient at each start."""
    width = splitting.penalty.grouping.width
    limit = min(costs.splitting_steps(width), max_iter) if width <= costs.DENSE_LIMIT else max_iter
    coefs, unfinished = splitting.minimised(aim, fits, starts, corr, limit)
    for place in unfinished if limit < max_iter else ():
        left = corr[place] - splitting.columns.times(coefs[[place]] - starts[place])[0]
        coefs[place] = reweighted(splitting.columns, aim, fits[place], coefs[place], left)
    return coefs


def group_path(splitting: Splitting, aim: Aim, xy: Array, start: Array, max_iter: int) -> Array:
    """Coefficients for all the aim's alphas, a stack at a time."""
    alphas, width = aim.alphas, len(start)
    coefs, done = np.empty((len(alphas), width)), 0
    while done < len(alphas):
        near = int(np.count_nonzero(SPAN * alphas[done:] >= alphas[done]))
        count = min(max(near, SMALL_STACK // width), 1 + LARGE_STACK // width)
        fits = np.arange(done, min(done + count, len(alphas)))
        starts = np.tile(start, (len(fits), 1))
        if done > 1 and (stride := alphas[done - 2] - alphas[done - 1]):
            onward = (alphas[done - 1] - alphas[fits, None]) / stride
            starts = aim.penalty.confine(
                starts + onward * (start - coefs[done - 2]), np.sign(start)
            )
        coefs[fits] = minimised(
            splitting, aim, fits, starts, xy - splitting.columns.times(starts), max_iter
        )
        start, done = coefs[fits[-1]], done + len(fits)
    return coefs
