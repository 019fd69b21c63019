"""Default grids of alphas."""

import numpy as np

from shrinkage.data.level_problem import LevelProblem
from shrinkage.data.storage import Array
from shrinkage.solvers.solve import Solver
from shrinkage.solvers.tolerances import JITTER, TRUSTED_CONDITION

DEFAULT_EPS = 1e-3  # the last alpha over the first, as in scikit-learn
# Ridge's grid runs from where every direction is all but removed, to where all are nearly whole.
ABOVE_SPECTRUM, BELOW_SPECTRUM = 1000, 1 / 100
BELOW_SPARSE = 1 / 20  # of the mean variance: weaker penalties are slow, and are added if needed


def geometric(top: float, eps: float, count: int) -> Array:
    """`count` alphas in equal ratios, from `top` down to `eps` times that."""
    return top * eps ** (np.arange(count) / max(count - 1, 1))


def log_uniform(generator: np.random.Generator, first: float, last: float, count: int) -> Array:
    """Random alphas between two, as likely in any decade as in any other."""
    return first * (last / first) ** generator.random(count)


def default_grid(solver: Solver, count: int, eps: float | None) -> Array:
    """From the alpha at which the first feature enters or, for ridge, across the spectrum."""
    if solver.objective.l1_ratio == 0:
        top, bottom = _ridge_ends(solver)
        return geometric(top * solver.curvature, eps or bottom / top, count)
    top = solver.top
    if not top:  # nothing is left to explain, so any alpha gives the same fit
        return np.full(count, np.finfo(float).resolution)
    return geometric(top, eps or DEFAULT_EPS, count)


def _ridge_ends(solver: Solver) -> tuple[float, float]:
    problem, l2 = solver.problem, solver.penalty.l2
    variances = 1 / l2[(l2 > 0) & (problem.inverse_unit > 0)]  # in the penalty's units
    if not len(variances):
        return 1.0, DEFAULT_EPS
    largest, bottom = variances.sum(), BELOW_SPECTRUM * variances.min()
    uses_spectrum = (
        solver.is_ridge and solver.ridge.has_spectrum and not isinstance(problem, LevelProblem)
    )
    if uses_spectrum and (spectrum := solver.ridge.quick()) is not None:
        largest = spectrum.values[-1]
        least = spectrum.values[spectrum.values > 10 * JITTER * largest][0]
        bottom = min(bottom, max(BELOW_SPECTRUM * least, 2 * largest / TRUSTED_CONDITION))
    elif problem.sparse:
        bottom = BELOW_SPARSE * variances.mean()
    return float(ABOVE_SPECTRUM * largest), float(bottom)
