"""A family is a loss: how a linear predictor η = b + Xw is judged against the target y.

The loss of a row is half its deviance. Every method works entry by entry, on arrays that broadcast.
"""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]


class Family(ABC):
    @abstractmethod
    def mean(self, eta: Values) -> Values:
        """The prediction of y."""

    @abstractmethod
    def deviance(self, y: Values, mean: Values) -> Values:
        """Twice the loss of predicting `mean`; 0 where it is y."""

    @abstractmethod
    def gradient(self, y: Values, eta: Values) -> Values:
        """The loss's derivative in η."""

    @abstractmethod
    def curvature(self, y: Values, eta: Values) -> Values:
        """The loss's second derivative in η."""

    @abstractmethod
    def conjugate(self, y: Values, slope: Values) -> Values:
        """The most that slope · η − loss(η) can be. It gives the duality gap its lower bound."""


class Gaussian(Family):
    """Squared loss. Its sums over the rows all follow from moments, which the solvers exploit."""

    def mean(self, eta: Values) -> Values:
        return eta

    def deviance(self, y: Values, mean: Values) -> Values:
        return (y - mean) ** 2

    def gradient(self, y: Values, eta: Values) -> Values:
        return eta - y

    def curvature(self, y: Values, eta: Values) -> Values:
        return np.ones_like(eta)

    def conjugate(self, y: Values, slope: Values) -> Values:
        return slope * (y + slope / 2)


GAUSSIAN = Gaussian()
FAMILIES: dict[str, Family] = {"gaussian": GAUSSIAN}
