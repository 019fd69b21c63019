"""The options that every estimator and `path` share, and their checks."""

import logging
from collections.abc import Hashable
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shrinkage.checks import checked_count, checked_number, require_choice
from shrinkage.data.conversion import numbers
from shrinkage.data.scaling import SCALES, Scale
from shrinkage.data.storage import Array, off_device
from shrinkage.families import GAUSSIAN, USUAL_POWER, Family, family_named
from shrinkage.solvers.descent import RULES, Descent
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.tolerances import PROMISED_GAP

EXACT_SOLVERS = ("auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")
FAMILIES = ("gaussian", "binomial", "poisson", "gamma", "tweedie")
GRID_ALPHAS = 100
logger = logging.getLogger("shrinkage")


@dataclass(eq=False, repr=False, kw_only=True)
class Options:
    family: str = "gaussian"
    tweedie_power: float = USUAL_POWER
    fit_intercept: bool = True
    positive: bool = False
    tol: float = PROMISED_GAP
    max_iter: int | None = None
    scale: Scale | None = None
    penalty_factor: ArrayLike | None = None
    bounds: tuple[ArrayLike | None, ArrayLike | None] | None = None
    solver: str = "auto"
    learning_rate: float | None = None
    patience: int | None = None
    decay: bool = True


def family_of(options: Options) -> Family:
    """The family that the options name."""
    if options.family == "gaussian":
        return GAUSSIAN
    require_choice("family", options.family, FAMILIES)
    power = options.tweedie_power
    if options.family == "tweedie" and not (isinstance(power, Real) and 1 <= float(power) <= 2):
        raise ValueError(f"tweedie_power must be from 1 (Poisson) to 2 (gamma); got {power!r}.")
    return family_named(options.family, power)


def require_squared(family: Family, what: str) -> None:
    """Refuse something that rests on squared loss."""
    if family != GAUSSIAN:
        raise ValueError(f"{what} needs the gaussian family, and cannot serve {family.name}.")


def objective_of(
    options: Options, features: int, l1_ratio: float, summed: bool = False
) -> Objective:
    """What the options ask to minimise. `summed` weighs alpha against RSS, as `Ridge` does."""
    require_choice("fit_intercept", options.fit_intercept, (True, False))
    require_choice("positive", options.positive, (True, False))
    require_choice("scale", options.scale, (None, *SCALES))
    factor = None
    if options.penalty_factor is not None:
        factor = _per_feature("penalty_factor", options.penalty_factor, features)
        if (factor < 0).any():
            raise ValueError("penalty_factor must not be negative.")
    bounds = _bounds(options, features)
    dropped = np.isinf(factor) if factor is not None else False
    if bounds is not None and (dropped & ((bounds[0] > 0) | (bounds[1] < 0))).any():
        raise ValueError("An infinite penalty_factor drops a feature whose bounds exclude 0.")
    return Objective(
        l1_ratio=checked_number("l1_ratio", l1_ratio, most=1),
        family=family_of(options),
        summed=summed,
        scale=options.scale,
        penalty_factor=factor,
        bounds=bounds,
        tol=checked_number("tol", options.tol),
        max_iter=None if options.max_iter is None else checked_count("max_iter", options.max_iter),
    )


def with_groups(
    objective: Objective, feature_groups: Any, features: int, multi_task: bool = False
) -> Objective:
    """The same, with these groups of features, and perhaps with targets that share theirs."""
    if feature_groups is None and not multi_task:
        return objective
    if multi_task:
        require_squared(objective.family, "A multi-task fit")
    if objective.bounds is not None and multi_task:
        raise ValueError("A multi-task fit takes neither bounds nor positive=True.")
    if objective.bounds is not None and not np.isin(objective.bounds, (-np.inf, 0, np.inf)).all():
        raise ValueError("With feature_groups, bounds can only fix a sign: each is 0 or infinite.")
    labels = None if feature_groups is None else _group_numbers(feature_groups, features)
    return replace(objective, feature_groups=labels, multi_task=multi_task)


def _group_numbers(feature_groups: Any, features: int) -> Array:
    """Equal labels get the same number."""
    given = off_device(feature_groups)
    are_numbers = isinstance(given, np.ndarray) and given.dtype.kind in "iu"
    if isinstance(given, list | tuple):  # NumPy would merge 1 with "1", and unpack tuples
        given = np.fromiter(given, object)
    labels = np.asarray(given, None if are_numbers else object)
    if labels.shape != (features,) or not (are_numbers or all(map(_is_label, labels))):
        raise ValueError(
            f"feature_groups needs a label for each of the {features} features, and none may be "
            "missing: for instance [0, 0, 1] or ['age', 'town', 'town']."
        )
    if are_numbers:
        return np.unique(labels, return_inverse=True)[1]
    seen: dict[Hashable, int] = {}
    return np.array([seen.setdefault(label, len(seen)) for label in labels])


def _is_label(value: Any) -> bool:
    """NaN does not equal itself, and whether pandas.NA does is no boolean."""
    is_itself = value is not None and isinstance(value, Hashable) and value == value
    return is_itself is True or is_itself is np.True_


def _bounds(options: Options, features: int) -> tuple[Array, Array] | None:
    if options.bounds is None and not options.positive:
        return None
    pair = (None, None) if options.bounds is None else options.bounds
    if not hasattr(pair, "__len__") or len(pair) != 2:
        raise ValueError("bounds must be a pair (lower, upper).")
    lower, upper = (
        _per_feature("bounds", default if given is None else given, features)
        for given, default in zip(pair, (-np.inf, np.inf), strict=True)
    )
    lower = np.maximum(lower, 0) if options.positive else lower
    if ((lower > upper) | (lower == np.inf) | (upper == -np.inf)).any():
        raise ValueError("bounds leave no value for some feature: lower is above upper.")
    return None if np.isinf(lower).all() and np.isinf(upper).all() else (lower, upper)


def descent_of(options: Options, objective: Objective) -> Descent | None:
    """The teaching solver that was asked for, if any."""
    require_choice("solver", options.solver, EXACT_SOLVERS + RULES)
    if options.solver in EXACT_SOLVERS:
        if options.learning_rate is not None or options.patience is not None:
            raise ValueError(f"learning_rate and patience need a solver among {RULES}.")
        return None
    require_squared(objective.family, f"solver={options.solver!r}")
    if objective.has_groups:
        raise ValueError(f'solver="{options.solver}" cannot serve groups or tasks. Use "auto".')
    if options.solver == "gradient" and objective.l1_ratio > 0:
        raise ValueError(
            'solver="gradient" needs a smooth penalty, and the L1 penalty has no gradient '
            'at 0. Use "proximal" or "subgradient".'
        )
    if options.solver != "proximal" and objective.bounds is not None:
        raise ValueError(f'solver="{options.solver}" cannot keep to bounds. Use "proximal".')
    if objective.gamma < 1:
        raise ValueError('The relaxed lasso needs solver="auto".')
    rate, patience = options.learning_rate, options.patience
    if rate is not None and not checked_number("learning_rate", rate):
        raise ValueError("learning_rate must be above 0.")
    patience = None if patience is None else checked_count("patience", patience)
    return Descent(options.solver, rate, patience, options.decay, _log_progress)  # type: ignore[arg-type]


def _log_progress(epoch: int, loss: float) -> None:
    logger.info("epoch %d: loss %.9g", epoch, loss)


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
        return GRID_ALPHAS if alphas is None else checked_count("alphas", alphas)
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
