"""Stability selection on arrays."""

from typing import Any

import numpy as np

from shrinkage.data.dataset import Dataset, suits_moments
from shrinkage.data.rows import Batch
from shrinkage.data.storage import is_sparse
from shrinkage.estimators.arguments import checked_inputs
from shrinkage.estimators.options import Options, checked_count, checked_number
from shrinkage.selection.folds import labelled
from shrinkage.selection.stability import TALL_CELLS, Stability, stability


def stability_selection(
    X: Any,
    y: Any,
    *,
    samples: int = 100,
    threshold: float = 0.75,
    picks: int | None = None,
    l1_ratio: float = 1.0,
    scale: Any = "standard",
    seed: int = 0,
    sample_weight: Any = None,
    **options: Any,
) -> Stability:
    """How often each feature is among the first `picks` to enter the path of half the rows.

    By default `picks` is as large as keeps the expected false selections at 1 or fewer.
    """
    inputs, settings = checked_inputs(X, y, sample_weight), Options(scale=scale, **options)
    objective = settings._objective(inputs.features, l1_ratio)
    if not checked_number("threshold", threshold, most=1) > 0.5:
        raise ValueError("threshold must be above 0.5, or no bound holds.")
    if inputs.y_shape not in ((), (1,)) or not l1_ratio or settings._descent(objective):
        raise ValueError(
            "Stability selection needs one target, an L1 penalty and the exact solver."
        )
    tall = not isinstance(inputs.rows, Batch) or suits_moments(
        inputs.count // 2, inputs.features, is_sparse(X)
    )
    cells = min(TALL_CELLS, inputs.count) if tall else inputs.count
    rows = labelled(
        inputs.numbered_rows, np.random.default_rng(seed).permutation(inputs.count) % cells
    )
    dataset = Dataset(rows, cells, settings.fit_intercept, scale == "minmax", tall)
    picks = None if picks is None else checked_count("picks", picks)
    return stability(dataset, objective, checked_count("samples", samples), threshold, picks, seed)
