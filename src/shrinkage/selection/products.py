"""Which products of two factors would do most for a fit. None of them is ever formed.

With factors F, weights w and residuals r, the matrix F diag(w r) F' holds every product's
covariance with the residual. Two more such matrices give every product's spread.
"""

from functools import reduce

import numpy as np

from shrinkage.data.storage import Array

LEAST_VARIANCE = 1e-3  # a product with less is all but constant


def strongest_products(
    factors: Array, kinds: Array, residuals: Array, weights: Array, count: int
) -> Array:
    """Up to `count` rows of two places among the factors, the strongest first.

    `factors` has a row for each, with a mean square near 1. Two of one kind are never multiplied.
    `residuals` has a row for each output.
    """
    shares = weights / weights.sum()
    residuals = residuals - (residuals @ shares)[:, None]
    residuals = residuals / (np.sqrt((residuals**2 @ shares).sum()) or 1)
    rooted = factors * np.sqrt(shares).astype(factors.dtype)
    by_output = (np.abs((rooted * each) @ rooted.T) for each in residuals.astype(factors.dtype))
    covariances = reduce(np.hypot, by_output)
    means, squares = rooted @ rooted.T, rooted * factors
    variances = squares @ squares.T - means**2

    first, second = np.triu((kinds[:, None] != kinds) & (variances > LEAST_VARIANCE)).nonzero()
    correlations = covariances[first, second] / np.sqrt(variances[first, second])
    best = np.argsort(-correlations, kind="stable")[:count]
    return np.column_stack([first[best], second[best]])
