"""Which products of two factors would do most for a fit. None of them is ever formed.

With factors F, weights w and residuals r, the matrix F diag(w r) F' holds every product's
covariance with the residual. Two more such matrices give every product's spread.
"""

import numpy as np

from shrinkage.data.storage import Array

LEAST_VARIANCE = 1e-3  # a product with less is all but constant


def strongest_products(
    factors: Array, kinds: Array, residuals: Array, weights: Array, count: int
) -> Array:
    """Up to `count` rows of two places among the factors, the strongest first.

    `factors` has a row for each, with a mean square near 1. Two of one kind are never multiplied.
    """
    shares = weights / weights.sum()
    residuals = residuals - shares @ residuals
    residuals = residuals / (np.sqrt(shares @ residuals**2) or 1)
    rooted = factors * np.sqrt(shares).astype(factors.dtype)
    covariances = (rooted * residuals.astype(factors.dtype)) @ rooted.T
    means, squares = rooted @ rooted.T, rooted * factors
    variances = squares @ squares.T - means**2

    first, second = np.triu((kinds[:, None] != kinds) & (variances > LEAST_VARIANCE)).nonzero()
    correlations = np.abs(covariances[first, second]) / np.sqrt(variances[first, second])
    best = np.argsort(-correlations, kind="stable")[:count]
    return np.column_stack([first[best], second[best]])
