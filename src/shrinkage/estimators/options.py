"""The options that every estimator and `path` share, and their checks."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.data.conversion import numbers
from shrinkage.data.scaling import SCALES, Scale
from shrinkage.data.storage import Array
from shrinkage.solvers.descent import RULES, Descent
from shrinkage.solvers.objective import TOLERANCE, Objective

EXACT_SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")
logger = logging.getLogger("shrinkage")


@dataclass(eq=False, repr=False, kw_only=True)
class Options:
    fit_intercept: bool = True
    positive: bool = False
    tol: float = TOLERANCE
    max_iter: int | None = None
    scale: Scale | None = None
    penalty_factor: ArrayLike | None = None
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None
    solver: str = "auto"
    learning_rate: float | None = None
    patience: int | None = None
    decay: bool = True

    def _objective(self, features: int, l1_ratio: float, summed: bool = False) -> Objective:
        require_choice("fit_intercept", self.fit_intercept, (True, False))
        require_choice("positive", self.positive, (True, False))
        require_choice("scale", self.scale, (None, *SCALES))
        factor = None
        if self.penalty_factor is not None:
            factor = _per_feature("penalty_factor", self.penalty_factor, features)
            if (factor < 0).any():
                raise ValueError("penalty_factor must not be negative.")
        bounds = self._bounds(features)
        dropped = np.isinf(factor) if factor is not None else False
        if bounds is not None and (dropped & ((bounds[0] > 0) | (bounds[1] < 0))).any():
            raise ValueError("An infinite penalty_factor drops a feature whose bounds exclude 0.")
        return Objective(
            l1_ratio=checked_number("l1_ratio", l1_ratio, most=1),
            summed=summed,
            scale=self.scale,
            penalty_factor=factor,
            bounds=bounds,
            tol=checked_number("tol", self.tol),
            max_iter=None if self.max_iter is None else checked_count("max_iter", self.max_iter),
        )

    def _bounds(self, features: int) -> tuple[Array, Array] | None:
        if self.bounds is None and not self.positive:
            return None
        pair = (None, None) if self.bounds is None else self.bounds
        if not hasattr(pair, "__len__") or len(pair) != 2:
            raise ValueError("bounds must be a pair (lower, upper).")
        lower, upper = (
            _per_feature("bounds", default if given is None else given, features)
            for given, default in zip(pair, (-np.inf, np.inf), strict=True)
        )
        lower = np.maximum(lower, 0) if self.positive else lower
        if ((lower > upper) | (lower == np.inf) | (upper == -np.inf)).any():
            raise ValueError("bounds leave no value for some feature: lower is above upper.")
        return None if np.isinf(lower).all() and np.isinf(upper).all() else (lower, upper)

    def _descent(self, objective: Objective) -> Descent | None:
        """The teaching solver that was asked for, if any."""
        require_choice("solver", self.solver, EXACT_SOLVERS + RULES)
        if self.solver in EXACT_SOLVERS:
            if self.learning_rate is not None or self.patience is not None:
                raise ValueError(f"learning_rate and patience need a solver among {RULES}.")
            return None
        if self.solver == "gradient" and objective.l1_ratio > 0:
            raise ValueError(
                'solver="gradient" needs a smooth penalty, and the L1 penalty has no gradient '
                'at 0. Use "proximal" or "subgradient".'
            )
        if self.solver != "proximal" and objective.bounds is not None:
            raise ValueError(f'solver="{self.solver}" cannot keep to bounds. Use "proximal".')
        if objective.gamma < 1:
            raise ValueError('The relaxed lasso needs solver="auto".')
        rate, patience = self.learning_rate, self.patience
        if rate is not None and not checked_number("learning_rate", rate):
            raise ValueError("learning_rate must be above 0.")
        patience = None if patience is None else checked_count("patience", patience)
        return Descent(self.solver, rate, patience, self.decay, _log_progress)  # type: ignore[arg-type]


def _log_progress(epoch: int, loss: float) -> None:
    logger.info("epoch %d: loss %.9g", epoch, loss)


def require_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if isinstance(value, np.ndarray | list) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def checked_number(name: str, value: Any, most: float = np.inf) -> float:
    if not isinstance(value, float | Real) or not 0 <= float(value) <= most or value == np.inf:
        allowed = "a finite number that is not negative" if most == np.inf else f"from 0 to {most}"
        raise ValueError(f"{name} must be {allowed}; got {value!r}.")
    return float(value)


def checked_count(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, int | Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number, at least {least}; got {value!r}.")
    return int(value)


def checked_alphas(name: str, values: Any) -> Array:
    if isinstance(values, float):
        return np.array([checked_number(name, values)])
    alphas = np.atleast_1d(numbers(values, name)).astype(float)
    if alphas.ndim != 1 or not len(alphas) or not 0 <= alphas.min() <= alphas.max() < np.inf:
        raise ValueError(f"{name} must be finite and not negative; got {values!r}.")
    return alphas


def checked_grid(alphas: Any, eps: Any) -> Array | int:
    """The caller's alphas in decreasing order, or how many to take from the data."""
    if eps is not None and not checked_number("eps", eps, most=1):
        raise ValueError("eps must be above 0.")
    if alphas is None or isinstance(alphas, int | Integral):
        return 100 if alphas is None else checked_count("alphas", alphas)
    return np.sort(checked_alphas("alphas", alphas))[::-1]


def _per_feature(name: str, values: Any, features: int) -> Array:
    array = numbers(values, name).astype(float)
    if array.shape not in ((), (features,)):
        raise ValueError(
            f"{name} needs one value or one per feature ({features}); got {array.shape}."
        )
    if np.isnan(array).any():
        raise ValueError(f"{name} contains NaN.")
    return np.broadcast_to(array, features)
