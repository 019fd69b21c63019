"""A step towards the minimum of each fit's quadratic model, from products with its Hessian alone.

Each round runs conjugate gradients on the coefficients that are free to move, and then goes as far
that way as lowers the model. It serves where a factorisation would cost too much.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkage.data.storage import Array, is_sparse
from shrinkage.solvers.active_set import entering_signs
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.newton.likelihood import Likelihood
from shrinkage.solvers.tolerances import TINY

MOST_ROUNDS, MOST_PRODUCTS, MOST_HALVINGS = 8, 200, 12
PER_ROUND = 0.1  # of the violation is left, before the signs are looked at again


@dataclass(frozen=True)
class Curvature:
    """The Hessians of a stack of fits, as two operations on a row for each."""

    times: Callable[[Array], Array]
    precondition: Callable[[Array], Array]  # roughly the inverse, with the ridge and damping


def curvature_on_rows(likelihood: Likelihood, coefs: Array, ridge: Array) -> Curvature:
    """The true Hessians, by products with X, and preconditioned by their diagonals."""
    frame, rows = likelihood.frame, likelihood.held
    assert rows is not None
    rows = frame.moved(rows)
    eta = frame.predictor(frame.on_plain_columns(coefs), rows)
    curvature = frame.family.curvature(rows.y[:, 0], eta)
    has_classes, weighted = frame.family.outputs > 1, curvature * rows.weights

    def times(steps: Array) -> Array:
        change = frame.forward(frame.on_plain_columns(steps), rows.X)
        if has_classes:
            change -= (curvature * change).sum(1, keepdims=True)
        change *= weighted
        return frame.standardised(frame.backward(change, rows.X))

    own = weighted * (1 - curvature) if has_classes else weighted
    if is_sparse(rows.X):
        diagonal = frame.backward(own, rows.X.power(2))
        diagonal[:, :-1] *= frame.inverse_unit**2
    else:  # every column has a share in every row, and so about the mean curvature
        diagonal = own.sum(2).reshape(-1, 1).repeat(likelihood.features + 1, 1)
    inverse = 1 / (diagonal.reshape(coefs.shape) / frame.divisor + ridge)
    return Curvature(times, lambda residual: residual * inverse)


def iterated(
    curvature: Curvature,
    penalty: NetPenalty,
    alphas: Array,
    damping: Array,
    coefs: Array,
    corr: Array,
    share: Array,
) -> Array:
    """Each fit's goal, at which no more than this share of its violation is left."""
    goals, ridge = coefs, alphas * penalty.l2

    def times(steps: Array) -> Array:
        return curvature.times(steps) + damping * steps

    for rounds in range(MOST_ROUNDS):
        violation = penalty.violation(goals, penalty.pull(goals, corr, alphas), alphas)
        squares = np.vecdot(violation, violation)
        if not rounds:
            enough = share**2 * squares
        elif (squares <= enough).all():
            break
        signs = penalty.active_signs(goals)
        signs = np.where((signs == 0) & (violation != 0), entering_signs(goals, violation), signs)
        has_kinks = penalty.in_norm.any() or penalty.bounds is not None
        aim = np.maximum(enough, has_kinks * PER_ROUND**2 * squares)
        step, image = _solved(times, curvature.precondition, ridge, signs != 0, violation, aim)
        goals, corr = _downhill(times, penalty, alphas, goals, corr, signs, step, image)
    return goals


def _solved(
    times: Callable[[Array], Array],
    precondition: Callable[[Array], Array],
    ridge: Array,
    active: Array,
    side: Array,
    aim: Array,
) -> tuple[Array, Array]:
    """Conjugate gradients until the residual's squares are down to `aim`: s, and `times(s)`."""
    step, image, direction = np.zeros((3, *side.shape))
    residual, energy = side * active, np.full((len(side), 1), np.inf)
    for _ in range(MOST_PRODUCTS):
        if (np.vecdot(residual, residual) <= aim).all():
            break
        descent = precondition(residual) * active
        energy, before = np.vecdot(residual, descent)[:, None] + TINY, energy
        direction = descent + energy / before * direction
        of_loss = times(direction)
        response = (of_loss + ridge * direction) * active
        length = energy / np.maximum(np.vecdot(direction, response)[:, None], TINY)
        step += length * direction
        image += length * of_loss
        residual -= length * response
    return step, image


def _downhill(
    times: Callable[[Array], Array],
    penalty: NetPenalty,
    alphas: Array,
    start: Array,
    corr: Array,
    signs: Array,
    step: Array,
    image: Array,
) -> tuple[Array, Array]:
    """The step, stopped at kinks and bounds and halved until the model falls; and its `corr`."""
    for _ in range(MOST_HALVINGS):
        reached = penalty.confine(start + step, signs)
        if (reached == start + step).all():  # then conjugate gradients have lowered the model
            return reached, corr - image
        move = reached - start
        of_move = times(move)
        slope = alphas * (penalty.l1 * signs + penalty.l2 * (start + move / 2)) - corr
        rises = np.vecdot(move, slope + of_move / 2)[:, None] > 0
        if not rises.any():
            break
        step, image = (np.where(rises, each / 2, each) for each in (step, image))
    return np.where(rises, start, reached), np.where(rises, corr, corr - of_move)
