"""Ridge on more columns than rows. Its slopes lie in the span of the rows, which is far smaller."""

from dataclasses import replace

import numpy as np

from shrinkage.data.passes import Passes
from shrinkage.data.problem import DesignProblem
from shrinkage.data.storage import Array
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.newton.path import Anchors, PathSolver
from shrinkage.solvers.tolerances import JITTER

MARGIN = 0.01  # of the tolerance, so that the way back cannot undo it


def in_span_of_rows(problem: DesignProblem, path: PathSolver, alphas: Array) -> Passes[Anchors]:
    """The fits on the principal components. They are only starts, until X itself certifies them."""
    l2, whole, outputs = path.on_features.l2, path.likelihood, path.likelihood.size.outputs
    assert whole.held is not None
    values, vectors = np.linalg.eigh(problem.columns.kernel(l2**-0.5))
    kept = values > JITTER * values[-1]
    values, vectors, count = values[kept], vectors[:, kept], int(np.count_nonzero(kept))
    frame = replace(whole.frame, origin=np.zeros(count), inverse_unit=np.ones(count), shift=None)
    components = replace(whole.held, X=vectors / problem.root[:, None])  # of unit variance
    null = np.column_stack([np.zeros((outputs, count)), path.null.reshape(outputs, -1)[:, -1]])
    small = PathSolver(
        replace(whole, frame=frame, held=components),
        NetPenalty(np.zeros(count), 1 / values),
        null.ravel(),
        np.zeros(null.size),
        np.inf,
        replace(path.goal, tol=MARGIN * path.goal.tol),
    )
    (found,) = yield from small.exact(alphas, (yield from small.anchors(alphas)))
    coefs = found.coefs.reshape(-1, count + 1)
    slopes = problem.columns.backward(coefs[:, :-1] / values @ vectors.T) / l2
    return Anchors(alphas, np.column_stack([slopes, coefs[:, -1]]).reshape(len(alphas), -1))
