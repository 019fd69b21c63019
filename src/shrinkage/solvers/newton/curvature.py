"""What conjugate gradients need of a stack's Hessians: their products, and a rough inverse."""

from typing import Literal

import numpy as np

from shrinkage.data.storage import Array, is_sparse, on_device
from shrinkage.solvers.inverse import inverse
from shrinkage.solvers.iteration import Operator
from shrinkage.solvers.newton.likelihood import Likelihood

LEAST_WEIGHT = 1e-20  # of a row: products of smaller ones would be slow, as subnormals
INVERSE_JITTER = 1e-4  # of the mean diagonal entry: an inverse must suit the neighbours too


def curvature_on_rows(
    likelihood: Likelihood, coefs: Array, precise: bool
) -> tuple[Operator, Array, type]:
    """The true Hessians' products, by way of X; roughly their diagonals; and their precision."""
    frame, products, count = likelihood.frame, likelihood.written_out(precise), likelihood.count
    Z = products.X
    assert likelihood.held is not None
    rows, kind = frame.moved(likelihood.held), float if on_device(Z) else Z.dtype.type
    curvature = frame.family.curvature(
        rows.y[:, 0], frame.predictor(frame.on_plain_columns(coefs), rows)
    )
    weighted = curvature * (rows.weights * (count / frame.divisor))
    has_classes = frame.family.outputs > 1
    own = weighted * (1 - curvature) if has_classes else weighted
    if is_sparse(Z):
        diagonal = products.of_squares.backward(own.reshape(-1, count))
    else:  # every column has a share in every row, and so about the mean curvature
        diagonal = own.sum(2).reshape(-1, 1).repeat(Z.shape[1], 1)
    # In the order of memory that `forward` gives.
    order: Literal["F", "C"] = "F" if is_sparse(Z) and not has_classes else "C"
    curvature, weighted = (
        np.maximum(each, LEAST_WEIGHT).astype(kind, order=order)
        for each in (curvature, weighted / count)
    )

    def times(steps: Array) -> Array:
        change = products.forward(steps.reshape(-1, Z.shape[1])).reshape(weighted.shape)
        if has_classes:
            change -= (curvature * change).sum(1, keepdims=True)
        change *= weighted
        found = products.backward(change.reshape(-1, count))
        return np.ascontiguousarray(found).reshape(steps.shape)

    return times, np.ascontiguousarray(diagonal).reshape(coefs.shape) / count, kind


class Preconditioner:
    """The inverse of one fit's Hessian on its active columns, once there is one."""

    def __init__(self) -> None:
        self.products = 0  # that were spent since it last changed
        self._active, self._inverse = np.zeros(0, int), np.zeros((0, 0))

    def invert(self, block: Array, active: Array, ridge: Array) -> None:
        """`block` and `ridge` cover the active columns."""
        block = block + np.diag(ridge + INVERSE_JITTER * block.diagonal().mean())
        self._active, self.products = active, 0
        try:
            self._inverse = inverse(block)
        except np.linalg.LinAlgError:  # rounding has bent the Hessian; the diagonal must do
            self._active = active[:0]

    def with_diagonal(self, diagonal: Array, precision: type) -> Operator:
        """The other columns are divided by their diagonal entries."""
        reciprocal: Array = (1 / diagonal).astype(precision)
        self._inverse = self._inverse.astype(precision, copy=False)
        active, inverted = self._active, self._inverse

        def precondition(residual: Array) -> Array:
            descent = residual * reciprocal
            if len(active):
                descent[:, active] = residual[:, active] @ inverted
            return descent

        return precondition
