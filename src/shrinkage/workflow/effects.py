"""What each input column, and each pair of them, adds to the linear predictor."""

from collections import defaultdict

import numpy as np

from shrinkage.data.levels import LevelMatrix
from shrinkage.data.storage import Array, Matrix, widened
from shrinkage.tables.schema import Group, Schema


class Effects:
    """Each is measured from its mean in training. With `base`, they sum to a row's predictor."""

    def __init__(self, schema: Schema, coefs: Array, intercept: float, means: Array) -> None:
        used: dict[Group, list[int]] = defaultdict(list, {(name,): [] for name in schema.inputs})
        for feature, (group, coef) in enumerate(zip(schema.groups(), coefs.tolist(), strict=True)):
            if coef:
                used[group].append(feature)
        self.groups = list(used)
        self.base = intercept + float(coefs @ means)
        self._features = [np.array(features, int) for features in used.values()]
        self._coefs, self._means = coefs, means

    def of(self, X: Matrix) -> Array:
        """By group and row."""
        found = np.zeros((len(self.groups), X.shape[0]))
        for effect, features in zip(found, self._features, strict=True):
            coefs = self._coefs[features]
            effect += _times(X, features, coefs) - coefs @ self._means[features]
        return found


def _times(X: Matrix, features: Array, coefs: Array) -> Array:
    if not isinstance(X, LevelMatrix):
        return X[:, features] @ coefs
    if np.isin(features, X.layout.ordinary).all():
        return X.columns(features) @ coefs
    return X @ widened(coefs, features, X.shape[1])
