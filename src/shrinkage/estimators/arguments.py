"""The way in for X, y and weights of any kind."""

from typing import Any

from shrinkage.data.cluster import is_dask
from shrinkage.estimators.dask_inputs import dask_inputs
from shrinkage.estimators.inputs import Inputs, inputs_in_memory
from shrinkage.families import GAUSSIAN, Family


def checked_inputs(
    X: Any, y: Any, sample_weight: Any, offset: Any = None, family: Family = GAUSSIAN
) -> Inputs:
    """The arguments of a `fit`, as a source of rows."""
    if y is None:
        raise ValueError("Fitting requires y to be passed, but the target y is None.")
    return (dask_inputs if is_dask(X) else inputs_in_memory)(X, y, sample_weight, offset, family)
