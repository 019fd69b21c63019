"""Default grids of alphas."""

import numpy as np

from shrinkage.data.level_problem import LevelProblem
from shrinkage.data.storage import Array
from shrinkage.solvers.solve import Solver
from shrinkage.solvers.spectrum import TRUSTED_CONDITION

DEFAULT_EPS = 1e-3


def geometric(top: float, eps: float, count: int) -> Array:
    return top * eps ** (np.arange(count) / max(count - 1, 1))


def default_grid(solver: Solver, count: int, eps: float | None) -> Array:
    """From the alpha at which the first feature enters or, for ridge, across the spectrum."""
    if solver.objective.l1_ratio == 0:
        top, bottom = _ridge_span(solver)
        return geometric(top, eps or bottom / top, count)
    top = max(point.alpha for point in solver.null_points)
    if not top:  # nothing is left to explain, so any alpha gives the same fit
        return np.full(count, np.finfo(float).resolution)
    return geometric(top, eps or DEFAULT_EPS, count)


def _ridge_span(solver: Solver) -> tuple[float, float]:
    l2 = solver.penalty.l2
    variances = 1 / l2[(l2 > 0) & (solver.problem.inverse_unit > 0)]  # in the penalty's units
    if not len(variances):
        return 1.0, DEFAULT_EPS
    largest, bottom = variances.sum(), variances.min() / 100
    has_spectrum = solver.ridge.decomposable and not isinstance(solver.problem, LevelProblem)
    if solver.is_ridge and has_spectrum and solver.ridge.quick is not None:
        values = solver.ridge.quick.values
        largest = values[-1]
        least = values[values > largest * 1e-12][0]
        bottom = min(bottom, max(least / 100, 2 * largest / TRUSTED_CONDITION))
    elif solver.problem.sparse:  # weak penalties are slow to iterate on, and are added if needed
        bottom = variances.mean() / 20
    return float(1000 * largest), float(bottom)
