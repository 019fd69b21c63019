"""Stability selection on arrays."""

from typing import Any

import numpy as np

from shrinkage import costs
from shrinkage.checks import checked_count, checked_number
from shrinkage.data.dataset import Dataset
from shrinkage.data.rows import Batch
from shrinkage.data.storage import is_sparse
from shrinkage.data.threads import borrowing_threads
from shrinkage.docstrings import documented
from shrinkage.estimators.arguments import checked_inputs
from shrinkage.estimators.options import Options, descent_of, objective_of, require_squared
from shrinkage.selection.folds import labelled
from shrinkage.selection.stability import SAMPLES, TALL_FOLDS, THRESHOLD, Stability, stability


@documented
@borrowing_threads
def stability_selection(
    X: Any,
    y: Any,
    *,
    samples: int = SAMPLES,
    threshold: float = THRESHOLD,
    picks: int | None = None,
    l1_ratio: float = 1.0,
    scale: Any = "standard",
    seed: int = 0,
    sample_weight: Any = None,
    **options: Any,
) -> Stability:
    """How often each feature is among the first `picks` to enter the path of half the rows.

    Returns the `frequencies`, the features `selected`, and a `false_selection_bound`.

    >>> import numpy as np
    >>> X = np.random.default_rng(0).standard_normal((200, 4))
    >>> y = 3 * X[:, 0] + np.random.default_rng(1).standard_normal(200)
    >>> stability_selection(X, y).selected
    array([0])
    """
    inputs, settings = checked_inputs(X, y, sample_weight), Options(scale=scale, **options)
    objective = objective_of(settings, inputs.features, l1_ratio)
    require_squared(objective.family, "Stability selection")
    if not checked_number("threshold", threshold, most=1) > 0.5:
        raise ValueError("threshold must be above 0.5, or no bound holds.")
    if inputs.y_shape not in ((), (1,)) or not l1_ratio or descent_of(settings, objective):
        raise ValueError(
            "Stability selection needs one target, an L1 penalty and the exact solver."
        )
    half = inputs.count // 2, inputs.features
    in_batches = not isinstance(inputs.rows, Batch)
    has_few_folds = in_batches or costs.is_tall(*half, is_sparse(X))
    folds = min(TALL_FOLDS, inputs.count) if has_few_folds else inputs.count
    rows = labelled(
        inputs.numbered_rows, np.random.default_rng(seed).permutation(inputs.count) % folds
    )
    tall = in_batches or (has_few_folds and costs.pays_by_fold(*half))
    dataset = Dataset(rows, folds, settings.fit_intercept, scale == "minmax", tall)
    picks = None if picks is None else checked_count("picks", picks)
    return stability(dataset, objective, seed, checked_count("samples", samples), threshold, picks)
