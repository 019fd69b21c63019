"""The proof that a fit is optimal, computed from the data and the coefficients alone."""

from dataclasses import dataclass

import numpy as np

from shrinkage.data.problem import Problem
from shrinkage.data.storage import ALL, EPS, Array, Index, spans
from shrinkage.solvers.penalty import Penalty

ROUNDING = 128 * EPS  # of |w|₁ + sd(y): the bound on a computed correlation's error
NEGLIGIBLE_GAP = 1e-11  # of the variance of y


@dataclass(frozen=True)
class Certificate:
    gaps: Array
    at_rounding: Array  # the gap is negligible, or the optimality conditions hold to rounding
    corr: Array  # of every column with each fit's residual
    entry: Array  # the largest alpha at which a column outside the index would enter


def rounding_bound(coefs: Array, y_unit: Array | float) -> Array:
    """Capped, so that coefficients that have blown up cannot excuse their own error."""
    return np.minimum(ROUNDING * (np.abs(coefs).sum(-1) + y_unit), 1e-7 * y_unit)


def duality_gap(
    penalty: Penalty,
    alphas: Array,
    coefs: Array,
    pull: Array,
    mean_square: Array,
    entry: Array | float = 0.0,
    allowance: Array | float = 0.0,
) -> Array:
    """The objective less a lower bound on its minimum, for each row of coefficients.

    The dual point is the residual, shrunk until it is feasible; the ridge term counts as extra
    rows. Pulls are first reduced by the allowance. `entry` speaks for the columns left out.
    """
    size = np.abs(pull) - allowance
    with np.errstate(all="ignore"):
        if not (penalty.l1.any() or np.any(entry)):  # ridge: strong convexity gives the bound
            size = np.maximum(size, 0)
            gaps = np.nansum(size * size / penalty.l2, axis=1) / (2 * alphas)
            return np.fmin(gaps, mean_square / 2 + alphas * penalty.value(coefs)) * size.any(1)
        entry = np.fmax(np.fmax.reduce(size / penalty.l1, axis=1, initial=0), entry)
        shrink = 1 / np.fmax(entry / alphas, 1)
    loss = mean_square + alphas * ((coefs * coefs) @ penalty.l2)
    slackness = alphas * (np.abs(coefs) @ penalty.l1) - shrink * np.vecdot(pull, coefs)
    return np.maximum((1 - shrink) ** 2 * loss / 2 + slackness, 0)


def certify(
    problem: Problem,
    penalty: Penalty,
    alphas: Array,
    index: Index,
    coefs: Array,
    target: int | Array,
) -> Certificate:
    """Judge one fit per alpha. `coefs` covers `index`, which must hold every free column."""
    corr, mean_square = problem.residuals(index, coefs, target)
    inner, y_unit = penalty.take(index), problem.y_unit[target]
    pull = inner.pull(coefs, corr[:, index], alphas[:, None])
    entry = _entry(penalty, corr, index)
    gaps = duality_gap(inner, alphas, coefs, pull, mean_square, entry)
    # Where the fit explains nearly all of y, a gap can be tiny beside y and still matter.
    at_rounding = gaps <= np.minimum(NEGLIGIBLE_GAP * y_unit**2, 1e-6 * mean_square)
    if not at_rounding.all():
        # Rounding swamps the gap when a penalty is at or near zero. Allow for it and look again.
        bound = rounding_bound(coefs, y_unit)[:, None]
        entry = _entry(penalty, corr, index, bound)
        violation = inner.violation(coefs, pull, alphas[:, None])
        settled = (np.abs(violation) <= bound).all(1) & (entry <= alphas)
        relaxed = duality_gap(inner, alphas, coefs, pull, mean_square, entry, bound)
        gaps = np.where(settled | inner.free.any(), relaxed, gaps)
        at_rounding |= settled
    return Certificate(gaps, at_rounding, corr, entry)


def _entry(penalty: Penalty, corr: Array, index: Index, allowance: Array | None = None) -> Array:
    if index is ALL:
        return np.zeros(len(corr))
    l1 = penalty.l1.copy()
    l1[index] = np.inf
    entry, inverse = np.empty(len(corr)), 1 / l1
    for span in spans(len(corr), 1 + 12_000 // len(l1)):  # a few rows stay in the cache
        pull = penalty.pull_at_zero(corr[span])
        if allowance is not None:
            pull -= allowance[span]
        pull *= inverse
        entry[span] = pull.max(1)
    return entry
