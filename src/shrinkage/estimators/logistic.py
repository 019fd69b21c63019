"""Logistic regression at a given strength of penalty."""

from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Any, Self

import numpy as np

from shrinkage.checks import checked_number
from shrinkage.data.storage import Array, to_host
from shrinkage.data.threads import borrowing_threads
from shrinkage.docstrings import documented_with
from shrinkage.estimators.classifier import MEANINGS, Classifier, given
from shrinkage.solvers.newton.solver import NewtonSolver


@documented_with(
    alpha="The weight of the penalty against the summed loss. 0 leaves the penalty out.",
    C="1 / alpha, which may be given in its place.",
    **MEANINGS,
)
@dataclass(eq=False, repr=False)
class LogisticRegression(Classifier):
    """Minimise Σ log loss + alpha (l1_ratio ‖w‖₁ + (1 − l1_ratio) ‖w‖² / 2), for any classes.

    >>> X, y = [[0], [1], [2], [3]], ["no", "no", "yes", "yes"]
    >>> LogisticRegression().fit(X, y).predict_proba([[1.5], [3]]).round(2).tolist()
    [[0.5, 0.5], [0.19, 0.81]]
    """

    penalty: str | None = "deprecated"
    _: KW_ONLY
    alpha: float = 1.0
    C: float | None = None
    l1_ratio: float = 0.0
    warm_start: bool = False

    @documented_with(**MEANINGS)
    @borrowing_threads
    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> Self:
        """Fit the model, and return it."""
        alpha = self._checked_alpha()
        inputs, classes = self._inputs(X, y, sample_weight, offset)
        objective = self._objective(inputs, self.l1_ratio)
        solver = NewtonSolver(inputs.dataset(self.fit_intercept, self.scale).problem(), objective)
        start = self._warm_start(inputs.family.outputs, inputs.features)
        self._keep(solver.fits(np.array([alpha]), start), inputs, classes)
        return self

    def _checked_alpha(self) -> float:
        alpha, C = checked_number("alpha", self.alpha), given(self.C)
        if C is not None:
            if not (isinstance(C, Real) and float(C) > 0):
                raise ValueError(f"C must be a number above 0; got {C!r}.")
            if alpha != LogisticRegression.alpha:
                raise ValueError("Give alpha or C, which is 1 / alpha, but not both.")
            alpha = 1 / float(C)
        return 0.0 if self.penalty is None else alpha

    def _warm_start(self, outputs: int, features: int) -> Array | None:
        if not (self.warm_start and "coef_" in vars(self)):
            return None
        last = np.column_stack([to_host(self.coef_), self.intercept_])
        return last if last.shape == (outputs, features + 1) and np.isfinite(last).all() else None
