"""The text that `help()` shows for parameters and fitted attributes, written once for all."""

import inspect
import textwrap
from collections.abc import Callable
from functools import cache
from typing import Any

_IGNORED = "Accepted so that scikit-learn scripts run. It cannot change an exact answer."
MEANINGS = {
    # Data
    "X": "The features, a row for each case: an array, a numeric data frame, a SciPy sparse "
    "matrix, or a Dask or device array.",
    "y": "The target: one value for each row, or one column for each target.",
    "sample_weight": "A weight for each row, which counts as that many copies of it.",
    "offset": "A known part of each row's linear predictor, such as the logarithm of an exposure.",
    "groups": "A label for each row. Rows of one label stay in one fold.",
    "y_true": "The true values.",
    "y_pred": "The predicted values, in the same shape.",
    "values": "The row's numbers.",
    "arrays": "Arrays, frames or sparse matrices that have the same rows.",
    # The objective
    "family": '"gaussian"; "poisson", "gamma" or "tweedie", on a log link; or "binomial", for a '
    "target from 0 to 1. Its deviance takes the place of RSS.",
    "tweedie_power": "The power of the mean that the variance goes with, from 1 to 2.",
    "alpha": "The strength of the penalty: one number, or one for each target.",
    "l1_ratio": "The share of the penalty that is L1, from 0 (ridge) to 1 (lasso). `ElasticNetCV` "
    "also takes a list to choose from.",
    "gamma": "The share of the lasso; the rest is least squares on the features that it chose. "
    "`RelaxedLassoCV` takes a list to choose from.",
    "power": "How strongly a small ridge slope raises a feature's penalty.",
    "fit_intercept": "Whether to fit an intercept, which is never penalised.",
    "positive": "Allow no negative coefficient.",
    "scale": 'None, "standard", "minmax" or "robust". The penalty applies to the features so '
    "scaled, within each fold. `coef_` stays in your units.",
    "penalty_factor": "A multiplier of each feature's penalty: 0 leaves it free, and inf drops it.",
    "feature_groups": "A label for each feature. Features of one label enter or leave together: "
    "‖w‖₁ becomes the sum over the groups of √(their size) times the length of their slopes. "
    "They do nothing without an L1 part.",
    "multi_task": "Make the targets share their features, as `MultiTaskElasticNet` does.",
    "max_features": "End the path before the first alpha at which more features are in the model.",
    "bounds": "(lower, upper) for the coefficients: numbers, or one for each feature.",
    # Solving
    "tol": "For the iterative solvers: the duality gap to reach, as a share of the variance of y.",
    "max_iter": "For the iterative solvers: the most steps for each alpha.",
    "solver": '"auto" is exact. "gradient", "subgradient" and "proximal" descend, for teaching.',
    "learning_rate": "The step of a descent, on your columns after `scale`. None takes a safe one.",
    "patience": "End a descent after this many epochs without a better loss.",
    "decay": "Whether subgradient steps shrink as the epochs run out.",
    "warm_start": "Start from the last fit's coefficients. It changes the work, not the answer.",
    # Choosing alpha
    "alphas": "The alphas to try, or how many to take from the data. For `RidgeCV`, a lone number "
    "is an alpha, and None takes 100.",
    "eps": "The last alpha over the first. By default 0.001, and less for as long as a weaker "
    "penalty could predict better.",
    "cv": "A number of unshuffled folds, a splitter, or pairs of training and test indices. The CV "
    'classes also take "loo", "aic", "bic" and "ebic". None is 5 folds, or "loo" for `RidgeCV`.',
    "rule": '"min" takes the least error; "1se" the strongest within a standard error of it.',
    "scoring": "A scikit-learn scorer or its name. None is the mean squared error.",
    "alpha_per_target": "Choose an alpha for each column of y.",
    "store_cv_results": "Keep each row's leave-one-out results in `cv_results_`.",
    "estimator": "A `Ridge`, `Lasso`, `ElasticNet` or `RelaxedLasso`, with the other options.",
    "trials": "How many combinations to try.",
    "seed": "The seed of all that is random.",
    "samples": "How many half-samples to draw.",
    "threshold": "The share of half-samples that must pick a feature, above 0.5.",
    "picks": "How many features each half-sample picks. By default, as many as keep the expected "
    "false selections at 1 or fewer.",
    "test_size": "A share of the rows, rounded up, or a whole number of them.",
    "shuffle": "Whether to shuffle. If not, the last rows are the test rows.",
    "options": "Any of the estimators' options, such as `scale`, `penalty_factor` and `bounds`.",
    "ax": "The Matplotlib axes to draw on. By default, new ones.",
    "names": "A name for each feature.",
    "actual": "The true values.",
    "predicted": "The predicted values.",
    **dict.fromkeys(["copy_X", "random_state", "precompute", "selection", "verbose"], _IGNORED),
    **dict.fromkeys(["n_jobs", "gcv_mode", "check_input"], _IGNORED),
    # Fitted attributes
    "coef_": "The slopes in your units: one for each feature, or a row of them for each target.",
    "intercept_": "The intercept, or one for each target.",
    "dual_gap_": "How far above its minimum the objective can be at most, in units of RSS / 2n "
    "or deviance / 2n.",
    "n_iter_": "The pivots, rounds or epochs that the fit took.",
    "n_features_in_": "The number of features.",
    "feature_names_in_": "Their names, if X had any.",
    "loss_history_": "After a descent, the objective after each epoch.",
    "gradient_": "After a descent, the last gradient in the slopes.",
    "intercept_gradient_": "After a descent, the last gradient in the intercept.",
    "solver_": "The name that scikit-learn would give the solver.",
    "alpha_": "The chosen alpha.",
    "l1_ratio_": "The chosen share of L1 penalty.",
    "gamma_": "The chosen share of the lasso.",
    "alphas_": "The alphas that were tried, decreasing; a row for each penalty if they differ.",
    "mse_path_": "The mean squared errors, or deviances, by penalty, alpha and fold, without axes "
    "of length one. Absent under a criterion or a scorer.",
    "curve_": "The chosen penalty's `alphas`, `mean` error and `standard_error`.",
    "best_score_": "The chosen alpha's score; without `scoring`, minus the mean squared error.",
    "cv_results_": "If stored, by row and alpha: squared errors, or predictions under a scorer.",
    "center_": "What is subtracted from each column.",
    "scale_": "What each column is then divided by.",
}
WIDTH = 88


def documented[Documented](public: Documented, **own: str) -> Documented:
    """Add the sections Parameters and Attributes to a docstring, ahead of its example.

    Attributes are those that a class lists as `_fitted_attributes`. `own` meanings come first.
    """
    item: Any = public
    meanings = MEANINGS | own
    text, prompt, example = inspect.cleandoc(item.__doc__ or "").partition("\n>>> ")
    parameters = {
        _heading(parameter): meanings[name]
        for name, parameter in inspect.signature(item).parameters.items()
        if name != "self"
    }
    attributes = {name: meanings[name] for name in getattr(item, "_fitted_attributes", ())}
    sections = [
        text.rstrip(),
        _section("Parameters", parameters),
        _section("Attributes", attributes),
    ]
    sections.append(f"Examples\n--------{prompt}{example}" if example else "")
    item.__doc__ = "\n\n".join(filter(None, sections)) + "\n"
    return public


def documented_with[Documented](**own: str) -> Callable[[Documented], Documented]:
    """`documented`, for a call that gives some names a meaning of its own."""
    return lambda public: documented(public, **own)


def _heading(parameter: inspect.Parameter) -> str:
    stars = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")  # type: ignore[call-overload]
    default = "" if parameter.default is parameter.empty else f" : default {parameter.default!r}"
    return f"{stars}{parameter.name}{default}"


def _section(title: str, entries: dict[str, str]) -> str:
    lines = [f"{heading}\n{_wrapped(meaning)}" for heading, meaning in entries.items()]
    return "\n".join([title, "-" * len(title), *lines]) if entries else ""


@cache
def _wrapped(meaning: str) -> str:
    return textwrap.fill(meaning, WIDTH, initial_indent="    ", subsequent_indent="    ")
