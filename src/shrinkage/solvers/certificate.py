"""The proof that a fit is optimal, computed from the data and the coefficients alone.

Any multiple k of the residual that the penalty can hold at zero gives a lower bound on the
objective. The duality gap is the distance to that bound. It has a part from the loss and a part
from the penalty, and neither is ever negative. docs/mathematics.md derives both.
"""

from dataclasses import dataclass

import numpy as np

from shrinkage.data.problem import LeastSquares
from shrinkage.data.storage import ALL, Array, Index, blocks_of
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.tolerances import HALF_PRECISION, NEGLIGIBLE_GAP, ROUNDING

CACHED_ENTRIES = 12_000  # correlations that are looked through at a time
SMALL_BESIDE_ERROR = (
    1e-6  # where a fit explains nearly all of y, a gap must be small beside the rest
)


@dataclass(frozen=True)
class Certificate:
    """Arrays have one row for each alpha."""

    gaps: Array
    exact: Array  # the gap is negligible, or the optimality conditions hold to rounding
    corr: Array  # of every column with the residual
    entry: Array  # the largest alpha at which a column outside the index would enter


def rounding_bound(coefs: Array, y_unit: Array | float) -> Array:
    """The error of a computed correlation. Capped, so that huge slopes cannot excuse theirs."""
    return np.minimum(ROUNDING * (np.abs(coefs).sum(-1) + y_unit), HALF_PRECISION * y_unit)


def certify(
    problem: LeastSquares,
    penalty: Penalty,
    alphas: Array,
    index: Index,
    coefs: Array,
    target: int | Array,
    enough: float = 0.0,
) -> Certificate:
    """Judge one fit per alpha. `coefs` covers `index`, which must hold every free column.

    If the gaps are small `enough`, no time is spent on finding out whether the fits are exact.
    """
    corr, mean_square = problem.residuals(index, coefs, target)
    inner, y_unit = penalty.take(index), problem.y_unit[target]
    pull = inner.pull(coefs, corr[:, index], alphas[:, None])
    entry = _entry_outside(penalty, corr, index)
    gaps = duality_gap(inner, alphas, coefs, pull, mean_square, entry)
    exact = gaps <= np.minimum(NEGLIGIBLE_GAP * y_unit**2, SMALL_BESIDE_ERROR * mean_square)
    if not (exact | (gaps < enough)).all():
        # Rounding swamps the gap when a penalty is at or near zero. Allow for it and look again.
        bound = rounding_bound(coefs, y_unit)[:, None]
        entry = _entry_outside(penalty, corr, index, bound)
        violation = inner.violation(coefs, pull, alphas[:, None])
        settled = (np.abs(violation) <= bound).all(1) & (entry <= alphas)
        lenient = duality_gap(inner, alphas, coefs, pull, mean_square, entry, bound)
        gaps = np.where(settled | inner.free.any(), lenient, gaps)
        exact |= settled
    return Certificate(gaps, exact, corr, entry)


def duality_gap(
    penalty: Penalty,
    alphas: Array,
    coefs: Array,
    pull: Array,
    mean_square: Array,
    entry: Array | float = 0.0,
    allowance: Array | None = None,
    squared: bool = True,
) -> Array:
    """The objective less a lower bound on its minimum, for each row of coefficients.

    Pulls are first reduced by the allowance. `entry` speaks for the columns left out.
    Unless the loss is `squared`, `mean_square` is the mean deviance.
    """
    with np.errstate(all="ignore"):
        if not (penalty.in_norm.any() or np.any(entry)):
            return _ridge_gap(penalty, alphas, coefs, pull, mean_square, allowance)
        dual_norm = np.fmax(penalty.dual_norms(pull, allowance).max(1, initial=0), entry)
        k = 1 / np.fmax(dual_norm / alphas, 1)
    of_loss = loss_gap(mean_square / 2, k, squared)
    of_ridge = loss_gap(alphas * penalty.ridge(coefs), k)  # it counts as extra rows of squared loss
    of_norm = alphas * penalty.norm(coefs) - k * np.vecdot(pull, coefs)
    return np.maximum(of_loss + of_ridge + of_norm, 0)


def loss_gap(loss: Array, k: Array, squared: bool = True) -> Array:
    """The mean of loss(η) + conjugate(k g) − k g η, with g the gradient; or a bound on it.

    For every family it is convex in k, 0 at 1 and the loss itself at 0. So it lies below that
    chord, which costs no pass over the rows.
    """
    return (1 - k) ** 2 * loss if squared else (1 - k) * loss


def deviance_gap(
    penalty: Penalty,
    alphas: Array,
    coefs: Array,
    pull: Array,
    deviance: Array,
    allowance: Array | None = None,
) -> Array:
    """The gap under any family, where the free coefficients are themselves only nearly optimal.

    Each adds its pull times its distance from its optimum, which is counted as its size plus 1.
    """
    free = penalty.free
    unsettled = np.abs(pull[:, free]) - (0 if allowance is None else allowance)
    of_free = np.vecdot(np.maximum(unsettled, 0), 1 + np.abs(coefs[:, free]))
    held = np.where(free, 0, pull)
    return duality_gap(penalty, alphas, coefs, held, deviance, 0.0, allowance, False) + of_free


def _ridge_gap(
    penalty: Penalty,
    alphas: Array,
    coefs: Array,
    pull: Array,
    mean_square: Array,
    allowance: Array | None,
) -> Array:
    """Without a norm, strong convexity gives the bound; and the objective is never below 0."""
    size = np.abs(pull) if allowance is None else np.maximum(np.abs(pull) - allowance, 0)
    gaps = np.nansum(size * size / penalty.l2, axis=1) / (2 * alphas)
    return np.fmin(gaps, mean_square / 2 + alphas * penalty.value(coefs)) * size.any(1)


def _entry_outside(
    penalty: Penalty, corr: Array, index: Index, allowance: Array | None = None
) -> Array:
    entry = np.zeros(len(corr))
    if index is not ALL:
        for block in blocks_of(len(corr), 1 + CACHED_ENTRIES // corr.shape[1]):
            entry_alphas = penalty.entry_alphas(
                corr[block], None if allowance is None else allowance[block]
            )
            entry_alphas[:, index] = 0
            entry[block] = entry_alphas.max(1)
    return entry
