"""Grid and random search over alpha, `l1_ratio` and the scaling."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.estimators.arguments import checked_inputs
from shrinkage.estimators.fitting import warn_if_short
from shrinkage.estimators.options import checked_alphas, checked_count
from shrinkage.estimators.plain import PlainModel
from shrinkage.estimators.splitting import splits_of
from shrinkage.selection.cross_validation import cross_validate
from shrinkage.solvers.solve import Solver


@dataclass(frozen=True)
class Search:
    table: dict[str, Array]  # columns alpha, l1_ratio, scale, mse and standard_error; best first
    best: PlainModel  # refitted on all rows


def grid_search(
    estimator: PlainModel,
    X: Any,
    y: Any,
    *,
    alpha: Sequence[float],
    l1_ratio: Sequence[float] | None = None,
    scale: Sequence[str | None] | None = None,
    cv: Any = 5,
    sample_weight: Any = None,
    groups: Any = None,
) -> Search:
    """Cross-validate every combination. Options left out keep the estimator's value."""
    trials = product(checked_alphas("alpha", alpha).tolist(), *_choices(estimator, l1_ratio, scale))
    return _search(estimator, list(trials), X, y, cv, sample_weight, groups)


def random_search(
    estimator: PlainModel,
    X: Any,
    y: Any,
    *,
    alpha: tuple[float, float],
    l1_ratio: Sequence[float] | None = None,
    scale: Sequence[str | None] | None = None,
    trials: int = 60,
    seed: int = 0,
    cv: Any = 5,
    sample_weight: Any = None,
    groups: Any = None,
) -> Search:
    """Cross-validate random combinations: alpha log-uniform in a range, the rest from lists."""
    ends = checked_alphas("alpha", alpha)
    if len(ends) != 2 or not 0 < ends[0] <= ends[1]:
        raise ValueError(f"alpha must be a range (low, high) above 0; got {alpha!r}.")
    generator, count = np.random.default_rng(seed), checked_count("trials", trials)
    alphas = np.exp(generator.uniform(np.log(ends[0]), np.log(ends[1]), count)).tolist()
    ratios, scales = (
        [values[i] for i in generator.integers(len(values), size=count)]
        for values in _choices(estimator, l1_ratio, scale)
    )
    drawn = list(zip(alphas, ratios, scales, strict=True))
    return _search(estimator, drawn, X, y, cv, sample_weight, groups)


def _choices(estimator: Any, l1_ratio: Any, scale: Any) -> tuple[list[Any], list[Any]]:
    if not isinstance(estimator, PlainModel):
        raise ValueError("Search takes a Ridge, Lasso, ElasticNet or RelaxedLasso from shrinkage.")
    if l1_ratio is not None and "l1_ratio" not in estimator.get_params():
        raise ValueError(f"{type(estimator).__name__} has no l1_ratio to search; use ElasticNet.")
    ratios = np.atleast_1d(estimator.l1_ratio if l1_ratio is None else l1_ratio).tolist()  # type: ignore[attr-defined]
    scales = np.atleast_1d(np.array(estimator.scale if scale is None else scale, object)).tolist()
    if not ratios or not scales:
        raise ValueError("l1_ratio and scale must each hold at least one value.")
    return ratios, scales


def _variant(estimator: PlainModel, **options: Any) -> PlainModel:
    """An unfitted copy, with those of the options that the estimator has."""
    variant = type(estimator)(**estimator.get_params())
    vars(variant).update({name: value for name, value in options.items() if name in vars(variant)})
    return variant


def _search(
    estimator: PlainModel, trials: list[Any], X: Any, y: Any, cv: Any, weight: Any, groups: Any
) -> Search:
    """Trials that differ only in alpha share a path, and all share the folds' moments."""
    inputs, paths = checked_inputs(X, y, weight), defaultdict(list)
    for alpha, l1_ratio, scale in trials:
        paths[l1_ratio, scale].append(alpha)
    candidates = [
        (
            _variant(estimator, l1_ratio=l1_ratio, scale=scale)._own_objective(inputs.features),
            np.unique(alphas)[::-1],
        )
        for (l1_ratio, scale), alphas in paths.items()
    ]
    ranges = any(scale == "minmax" for _, scale in paths)
    dataset, splits = splits_of(cv, inputs, y, groups, estimator.fit_intercept, ranges)
    errors = cross_validate(splits, candidates)
    warn_if_short(max(found.shortfall for found in errors), "A fit in the search")
    rows = [
        (alpha, *key, mean, spread)
        for key, curve in zip(paths, (found.curve() for found in errors), strict=True)
        for alpha, mean, spread in zip(
            curve.alphas.tolist(), curve.mean, curve.standard_error, strict=True
        )
    ]
    rows.sort(key=lambda row: row[3])
    names = ("alpha", "l1_ratio", "scale", "mse", "standard_error")
    table = dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True))
    best = _variant(estimator, **dict(zip(names[:3], rows[0], strict=False)))
    best._solve(Solver(dataset.problem(), best._own_objective(inputs.features)), inputs)
    return Search(table, best)
