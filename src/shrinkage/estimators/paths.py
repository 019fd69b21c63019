"""Coefficients along a grid of alphas."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.checks import checked_count, require_choice
from shrinkage.data.storage import Array, namespace
from shrinkage.data.threads import borrowing_threads
from shrinkage.docstrings import documented, documented_with
from shrinkage.estimators.arguments import checked_inputs
from shrinkage.estimators.fitting import run_solver, stretches_until, warn_if_short
from shrinkage.estimators.options import (
    GRID_ALPHAS,
    Options,
    checked_grid,
    descent_of,
    family_of,
    objective_of,
    with_groups,
)
from shrinkage.estimators.prediction import means, predictions
from shrinkage.families import GAUSSIAN, Family
from shrinkage.solvers.choice import solver_for
from shrinkage.solvers.grid import default_grid
from shrinkage.solvers.result import Fits
lazy from shrinkage.plots import plot_path


@documented_with(
    alphas="The alphas, decreasing.",
    coefs="A row of slopes for each alpha. If y has columns, targets are the second axis.",
    intercepts="The intercept for each alpha.",
    gaps="The duality gap for each alpha, in units of RSS / 2n or deviance / 2n.",
    family="The loss that was minimised.",
)
@dataclass(frozen=True)
class Path:
    """The fits along a grid of alphas, as `path` returns them.

    >>> path([[0], [1], [2]], [0, 3, 6], alphas=[1, 0]).predict([[3]])
    array([[6., 9.]])
    """

    alphas: Array
    coefs: Array
    intercepts: Array
    gaps: Array
    feature_names_in_: Array | None
    family: Family = GAUSSIAN

    @property
    def n_features_in_(self) -> int:
        """The number of features."""
        return self.coefs.shape[-1]

    @documented
    def predict(self, X: Any, offset: Any = None) -> Any:
        """Predictions by row of X, then alpha, then target if y had columns."""
        coefs = self.coefs.reshape(-1, self.n_features_in_)
        if np.ndim(offset) == 2 and self.coefs.ndim == 3:  # one for each target, at every alpha
            offset = np.tile(offset, len(coefs) // offset.shape[1])
        fitted = means(self.family, predictions(self, X, coefs, self.intercepts.ravel(), offset))
        if self.coefs.ndim == 2:
            return fitted
        return namespace(fitted).reshape(fitted, (-1, *self.intercepts.shape))

    @documented_with(target="Which column of y to draw, if it had several.")
    def plot(self, ax: Any = None, names: Any = None, target: int = 0) -> Any:
        """Draw the coefficients against alpha, and return the Matplotlib axes."""
        coefs = self.coefs if self.coefs.ndim == 2 else self.coefs[:, target]
        return plot_path(self.alphas, coefs, self.feature_names_in_ if names is None else names, ax)


@documented_with(eps="The last alpha over the first; by default 0.001.")
@borrowing_threads
def path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 1.0,
    alphas: ArrayLike = GRID_ALPHAS,
    eps: float | None = None,
    max_features: int | None = None,
    feature_groups: ArrayLike | None = None,
    multi_task: bool = False,
    sample_weight: Any = None,
    offset: Any = None,
    **options: Any,
) -> Path:
    """Minimise the `ElasticNet` objective at each alpha, and return the `Path`.

    A grid that is taken from the data starts at the alpha at which the first feature enters.

    >>> path([[0], [1], [2]], [0, 3, 6], alphas=3, eps=0.25).coefs.round(2).ravel().tolist()
    [0.0, 1.5, 2.25]
    """
    settings = Options(**options)
    inputs = checked_inputs(X, y, sample_weight, offset, family_of(settings))
    objective, grid = objective_of(settings, inputs.features, l1_ratio), checked_grid(alphas, eps)
    require_choice("multi_task", multi_task, (True, False))
    objective = with_groups(objective, feature_groups, inputs.features, multi_task)
    most = None if max_features is None else checked_count("max_features", max_features, 0)
    dataset = inputs.dataset(settings.fit_intercept, settings.scale)
    solver = solver_for(dataset.problem(), objective)
    grid = default_grid(solver, grid, eps) if isinstance(grid, int) else grid
    descent = descent_of(settings, objective)
    if most is None:
        fits, _ = run_solver(solver, grid, descent)
    else:
        fits = Fits.joined(list(stretches_until(solver, grid, descent, most)))
        warn_if_short(fits.shortfall, "The fit", descent)
    coefs, intercepts, gaps = (
        values.swapaxes(0, 1) if inputs.y_shape else values[0]
        for values in (fits.full_coefs(), fits.intercepts, fits.gaps)
    )
    return Path(grid[: len(coefs)], coefs, intercepts, gaps, inputs.names, inputs.family)
