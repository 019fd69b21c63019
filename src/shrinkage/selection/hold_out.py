"""One split of arrays into training and test rows."""

from typing import Any

import numpy as np

from shrinkage.data.cluster import is_dask
from shrinkage.data.storage import Array, is_sparse, on_device, take
from shrinkage.docstrings import documented
from shrinkage.selection.folds import held_out_count


@documented
def train_test_split(
    *arrays: Any, test_size: float = 0.25, seed: int = 0, shuffle: bool = True
) -> list[Any]:
    """The training part and then the test part of each array, split alike.

    >>> train_test_split([1, 2, 3, 4], shuffle=False)
    [array([1, 2, 3]), array([4])]
    """
    if any(map(is_dask, arrays)):
        raise ValueError("Split a Dask frame with its own random_split, or compute it first.")
    arrays = tuple(array if hasattr(array, "shape") else np.asarray(array) for array in arrays)
    lengths = {array.shape[0] for array in arrays}
    if len(lengths) != 1:
        raise ValueError(f"Give arrays with one number of rows; got {sorted(lengths)}.")
    (count,) = lengths
    tested = test_size if test_size >= 1 else held_out_count(count, test_size)
    if not 0 < tested < count or tested % 1:
        raise ValueError(f"test_size={test_size} does not divide {count} rows into two parts.")
    order = np.random.default_rng(seed).permutation(count) if shuffle else np.arange(count)
    parts = np.split(order, [count - int(tested)])
    return [_rows_of(array, part) for array in arrays for part in parts]


def _rows_of(array: Any, rows: Array) -> Any:
    """These rows, in the array's own kind of container."""
    if is_sparse(array):
        return array.tocsr()[rows].asformat(array.format)
    if on_device(array):
        return take(array, rows)
    if type(array).__module__.startswith("pyarrow"):
        return array.take(rows)
    return getattr(array, "iloc", array)[rows]
