"""The three scalings as transformers. They learn what `scale=` learns."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from shrinkage.data.conversion import numbers
from shrinkage.data.dataset import Dataset
from shrinkage.data.scaling import Scale
from shrinkage.data.storage import Array, is_sparse
from shrinkage.docstrings import documented, documented_with
from shrinkage.estimators.inputs import (
    checked_batch,
    checked_matrix,
    column_names,
    remember_columns,
    require_same_columns,
)
from shrinkage.estimators.protocols import Estimator


@dataclass(eq=False, repr=False)
class Scaler(Estimator):
    """Maps each column to (x − `center_`) / `scale_`. A constant column is only shifted."""

    _kind: ClassVar[Scale]
    _fitted_attributes = ("center_", "scale_", "n_features_in_", "feature_names_in_")

    @documented_with(y="Ignored.")
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Learn each column's centre and spread, and return the scaler."""
        names, X = column_names(X), _dense(X)
        batch = checked_batch(X, np.zeros(len(X)), sample_weight)
        self.center_, self.scale_ = Dataset(batch, tall=False).problem().scaling(self._kind)
        remember_columns(self, names, X.shape[1])
        return self

    @documented
    def transform(self, X: Any) -> Array:
        """The scaled columns."""
        return (self._checked(X) - self.center_) / self.scale_

    @documented_with(y="Ignored.")
    def fit_transform(self, X: Any, y: Any = None, sample_weight: Any = None) -> Array:
        """`fit`, and then `transform` the same rows."""
        return self.fit(X, y, sample_weight).transform(X)

    @documented
    def inverse_transform(self, X: Any) -> Array:
        """Scaled columns, back in their own units."""
        return self._checked(X) * self.scale_ + self.center_

    @documented_with(input_features="Names to use, which must match those seen in `fit`.")
    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The names of the columns, which scaling leaves as they are: x0, x1, … if unnamed."""
        self._require_fitted()
        known = getattr(self, "feature_names_in_", None)
        count: int = vars(self)["n_features_in_"]
        if input_features is None:
            return np.array([f"x{j}" for j in range(count)], object) if known is None else known
        names = np.array(input_features, object)
        if known is not None and not np.array_equal(names, known):
            raise ValueError("input_features is not equal to feature_names_in_.")
        if len(names) != count:
            raise ValueError(f"input_features should have length equal to {count}.")
        return names

    def _checked(self, X: Any) -> Array:
        self._require_fitted()
        names, X = column_names(X), _dense(X)
        require_same_columns(self, names, X.shape[1])
        if not np.isfinite(X).all():
            raise ValueError("X contains NaN or infinity; remove or fill in those values.")
        return X


def _dense(X: Any) -> Array:
    if is_sparse(X):
        raise ValueError("Centring would make sparse X dense. Use the estimators' scale= instead.")
    return checked_matrix(numbers(X, "X"))


@documented
class StandardScaler(Scaler):
    """Subtract the mean and divide by the standard deviation (ddof 0).

    >>> StandardScaler().fit_transform([[1], [2], [4]]).round(2).ravel().tolist()
    [-1.07, -0.27, 1.34]
    """

    _kind = "standard"


@documented
class MinMaxScaler(Scaler):
    """Map each column's range to 0 to 1.

    >>> MinMaxScaler().fit_transform([[1], [2], [4]]).round(2).ravel().tolist()
    [0.0, 0.33, 1.0]
    """

    _kind = "minmax"


@documented
class RobustScaler(Scaler):
    """Subtract the median and divide by the interquartile range, or if 0 the standard deviation.

    >>> RobustScaler().fit_transform([[1], [2], [4]]).round(2).ravel().tolist()
    [-0.67, 0.0, 1.33]
    """

    _kind = "robust"
