"""Newton steps for a table with a category of many levels, by way of `elimination.py`.

The levels' own block of the Hessian is diagonal. So a Hessian is kept as one array, with a row for
each other coefficient and then each level, a column for each other coefficient, and a last column
for the levels' diagonal entries.
"""

from functools import partial

import numpy as np
lazy from scipy.sparse import diags_array

from shrinkage.data.level_problem import LevelColumns
from shrinkage.data.levels import Layout, LevelMatrix
from shrinkage.data.passes import Passes, Question
from shrinkage.data.rows import Batch, total
from shrinkage.data.storage import Array, scaled
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.elimination import Reduced
from shrinkage.solvers.newton.hessians import gram_of, row_weights
from shrinkage.solvers.newton.likelihood import Frame, Likelihood


def _places(layout: Layout) -> tuple[Array, Array]:
    """Of the other coefficients, with the intercept last; and of the largest category's."""
    levels, smaller = np.split(layout.levels, [layout.largest])
    return np.concatenate([layout.ordinary, smaller, [layout.width]]), levels


def level_hessians_at(likelihood: Likelihood, coefs: Array) -> Passes[Array]:
    """One such array for each fit."""
    asked = partial(_sums, likelihood.frame, coefs, likelihood.count)
    return (yield from likelihood.ask(Question(asked, total))) / likelihood.count


def _sums(frame: Frame, coefs: Array, count: int, batch: Batch) -> Array:
    X: LevelMatrix = batch.X
    others, levels = _places(X.layout)
    sums = np.zeros((len(coefs), len(others) + len(levels), len(others) + 1))
    for block in frame.blocks(batch, len(others)):
        indicators, inverse_unit = block.X.indicators, frame.inverse_unit[levels]
        written_out = np.hstack([block.X.ordinary, indicators[:, len(levels) :].toarray()])
        Z = frame.take(others[:-1]).unit_matrix(written_out, precise=True)
        of_levels = scaled(indicators[:, : len(levels)], inverse_unit, axis=1)
        for own, weights in zip(sums, row_weights(frame, coefs, count, block), strict=True):
            own[: len(others), :-1] += gram_of(Z, weights)
            own[len(others) :, :-1] += scaled(of_levels, weights).T @ Z
            own[len(others) :, -1] += (weights @ of_levels) * inverse_unit
    return sums


def as_columns(layout: Layout, hessian: Array) -> LevelColumns:
    """The Hessian as a Gram matrix that is never written out whole."""
    others, levels = _places(layout)
    gram, (across, diagonal) = hessian[: len(others), :-1], np.hsplit(hessian[len(others) :], [-1])
    overlaps, means = diags_array(diagonal.ravel(), format="csr"), np.zeros(len(levels))
    return LevelColumns(Layout(others, levels, len(levels)), gram, across, overlaps, means)


def eliminated(
    layout: Layout,
    hessian: Array,
    penalty: NetPenalty,
    alpha: float,
    damping: float,
    coef: Array,
    corr: Array,
) -> Array:
    """The minimum of one fit's quadratic model plus its penalty."""
    others, levels = _places(layout)
    gram = hessian[: len(others), :-1] + damping * np.eye(len(others))
    across, diagonal = hessian[len(others) :, :-1], hessian[len(others) :, -1] + damping
    reduced = Reduced(
        gram=gram,
        across=across,
        diagonal=diagonal,
        xy=corr[others] + gram @ coef[others] + coef[levels] @ across,
        level_xy=corr[levels] + across @ coef[others] + diagonal * coef[levels],
        penalty=penalty.take(others),
        level_penalty=penalty.take(levels),
        y_unit=1.0,
    )
    goal = np.empty(len(coef))
    goal[others], goal[levels], _ = reduced.solve(alpha, coef[others])
    return goal
