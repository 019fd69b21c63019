"""What conjugate gradients need of a stack's Hessians: their products, and a rough inverse."""

from collections.abc import Callable

import numpy as np

from shrinkage.data.storage import Array, is_sparse, on_device, product
from shrinkage.solvers.newton.likelihood import Likelihood
from shrinkage.solvers.tolerances import TINY

Operator = Callable[[Array], Array]  # on a row for each fit
LEAST_WEIGHT = 1e-20  # of a row: products of smaller ones would be slow, as subnormals
INVERSE_JITTER = 1e-4  # of the mean diagonal entry: an inverse must suit the neighbours too


def curvature_on_rows(
    likelihood: Likelihood, coefs: Array, precise: bool
) -> tuple[Operator, Array]:
    """The products of the true Hessians, by way of X; and roughly their diagonals."""
    frame, Z, count = likelihood.frame, likelihood.unit_matrix(precise), likelihood.count
    assert likelihood.held is not None
    rows, kind = frame.moved(likelihood.held), float if on_device(Z) else Z.dtype
    curvature = frame.family.curvature(
        rows.y[:, 0], frame.predictor(frame.on_plain_columns(coefs), rows)
    )
    weighted = curvature * (rows.weights * (count / frame.divisor))
    has_classes, transposed = frame.family.outputs > 1, Z.T
    own = weighted * (1 - curvature) if has_classes else weighted
    if is_sparse(Z):
        diagonal = own.reshape(-1, count) @ Z.power(2)
    else:  # every column has a share in every row, and so about the mean curvature
        diagonal = own.sum(2).reshape(-1, 1).repeat(Z.shape[1], 1)
    curvature, weighted = (
        np.maximum(each, LEAST_WEIGHT).astype(kind) for each in (curvature, weighted)
    )

    def times(steps: Array) -> Array:
        sizes = np.abs(steps).max(1, keepdims=True) + TINY  # so that float32 cannot underflow
        units = (steps / sizes).astype(kind).reshape(-1, Z.shape[1])
        change = (Z @ units.T).T if is_sparse(Z) else product(units, transposed)
        change = change.reshape(weighted.shape)
        if has_classes:
            change -= (curvature * change).sum(1, keepdims=True)
        change = (change * weighted).reshape(-1, count)
        found = (transposed @ change.T).T if is_sparse(Z) else product(change, Z)
        return np.multiply(found.reshape(steps.shape), sizes / count, order="C")

    return times, np.ascontiguousarray(diagonal).reshape(coefs.shape) / count


class Preconditioner:
    """The inverse of one fit's Hessian on its active columns, once there is one."""

    def __init__(self) -> None:
        self.products = 0  # that were spent since it last changed
        self._active, self._inverse = np.zeros(0, int), np.zeros((0, 0))

    def invert(self, block: Array, active: Array, ridge: Array) -> None:
        """`block` and `ridge` cover the active columns."""
        block = block + np.diag(ridge + INVERSE_JITTER * block.diagonal().mean())
        self._active, self._inverse, self.products = active, np.linalg.inv(block), 0

    def with_diagonal(self, diagonal: Array) -> Operator:
        """The other columns are divided by their diagonal entries."""
        reciprocal, active, inverse = 1 / diagonal, self._active, self._inverse

        def precondition(residual: Array) -> Array:
            descent = residual * reciprocal
            if len(active):
                descent[:, active] = residual[:, active] @ inverse
            return descent

        return precondition
