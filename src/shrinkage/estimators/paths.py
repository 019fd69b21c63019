"""Coefficients along a grid of alphas."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike

from shrinkage.data.storage import Array, namespace
from shrinkage.estimators.arguments import checked_inputs
from shrinkage.estimators.fitting import fit
from shrinkage.estimators.inputs import column_names, require_same_columns
from shrinkage.estimators.options import Options, checked_grid
from shrinkage.estimators.prediction import matrix_to_predict, predictions
from shrinkage.solvers.grid import default_grid
from shrinkage.solvers.solve import Solver


@dataclass(frozen=True)
class Path:
    """One row per alpha. If y has columns, targets are the second axis."""

    alphas: Array
    coefs: Array
    intercepts: Array
    gaps: Array
    feature_names_in_: Array | None

    @property
    def n_features_in_(self) -> int:
        return self.coefs.shape[-1]

    def predict(self, X: Any) -> Any:
        """Predictions by row of X, then alpha, then target if y had columns."""
        names, X = column_names(X), matrix_to_predict(X)
        require_same_columns(self, names, X.shape[1])
        fitted = predictions(X, self.coefs.reshape(-1, X.shape[1]), self.intercepts.ravel())
        if self.coefs.ndim == 2:
            return fitted
        return namespace(fitted).reshape(fitted, (-1, *self.intercepts.shape))

    def plot(self, ax: Any = None, names: Any = None, target: int = 0) -> Any:
        """Draw the coefficients against alpha, and return the Matplotlib axes."""
        from shrinkage.report.plots import plot_path

        coefs = self.coefs if self.coefs.ndim == 2 else self.coefs[:, target]
        return plot_path(self.alphas, coefs, self.feature_names_in_ if names is None else names, ax)


def path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 1.0,
    alphas: ArrayLike = 100,
    eps: float | None = None,
    sample_weight: Any = None,
    **options: Any,
) -> Path:
    """Minimise the `ElasticNet` objective at each alpha, with the estimators' other options.

    `alphas` is the grid, or how many values to take from the data: from the alpha at which
    the first feature enters down to `eps` (by default 0.001) times that.
    """
    inputs, settings = checked_inputs(X, y, sample_weight), Options(**options)
    objective, grid = settings._objective(inputs.features, l1_ratio), checked_grid(alphas, eps)
    dataset = inputs.dataset(settings.fit_intercept, settings.scale)
    solver = Solver(dataset.problem(), objective)
    grid = default_grid(solver, grid, eps) if isinstance(grid, int) else grid
    fits, _ = fit(solver, grid, settings._descent(objective))
    coefs, intercepts, gaps = (
        values.swapaxes(0, 1) if inputs.y_shape else values[0]
        for values in (fits.full_coefs(), fits.intercepts, fits.gaps)
    )
    return Path(grid, coefs, intercepts, gaps, inputs.names)
