"""A stand-in for the spectrum of a matrix that is known only by its products.

Lanczos's method, started at v, gives a few values and weights such that Σ weight · f(value) is
close to v' f(A) v for any smooth f (Golub and Meurant, 2010). For v of random signs, that in turn
is close to the trace of f(A).
"""

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.solvers.iteration import Operator
from shrinkage.solvers.tolerances import JITTER, TINY


def quadrature(times: Operator, vectors: Array, steps: int) -> tuple[Array, Array]:
    """Values and weights, a row for each of the vectors. A must have no negative eigenvalue."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    latest, earlier, coupling = vectors / (lengths + TINY), 0 * vectors, 0 * lengths
    lower_halves = np.zeros((len(vectors), steps + 1, steps))  # of tridiagonal matrices
    for step in range(steps):
        rest = times(latest) - coupling * earlier
        diagonal = np.vecdot(rest, latest)[:, None]
        rest -= diagonal * latest
        coupling = np.linalg.norm(rest, axis=1, keepdims=True)
        lower_halves[:, step : step + 2, step] = np.hstack([diagonal, coupling])
        latest, earlier = rest / (coupling + TINY), latest
    values, rotations = np.linalg.eigh(lower_halves[:, :steps])
    return np.maximum(values, JITTER), (lengths * rotations[:, 0]) ** 2
