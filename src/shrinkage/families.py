"""A family is a loss: how a linear predictor η = b + Xw is judged against the target y.

The loss of a row is half its deviance, up to a term that depends on y alone. Rows run along the
last axis. The axis before it has the family's `outputs`: one, or one for each class.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float64]
FamilyName = Literal["gaussian", "binomial", "multinomial", "poisson", "gamma", "tweedie"]

LARGEST_EXPONENT = 700.0  # exp overflows a little above it
LEAST_SHARE = 1e-15  # a probability is held this far from 0 and 1, where its logarithm is needed
USUAL_POWER = 1.5


@dataclass(frozen=True)
class Family(ABC):
    name: ClassVar[FamilyName]
    allowed: ClassVar[str] = "numbers"  # targets, in words

    @property
    def outputs(self) -> int:
        """How many linear predictors a row has."""
        return 1

    @abstractmethod
    def allows(self, y: Values) -> NDArray[np.bool_]:
        """Which targets are in the family's range."""

    @abstractmethod
    def mean(self, eta: Values) -> Values:
        """The prediction of y; for classes, the probability of each."""

    @abstractmethod
    def link(self, mean: Values) -> Values:
        """The η that predicts this mean. It is finite even at the edge of the range."""

    @abstractmethod
    def loss(self, y: Values, eta: Values) -> Values:
        """Of each row."""

    @abstractmethod
    def gradient(self, y: Values, eta: Values) -> Values:
        """The loss's derivative in η. It takes the memory of `eta`, as this is the inner loop."""

    @abstractmethod
    def curvature(self, y: Values, eta: Values) -> Values:
        """The loss's second derivative in η."""

    @abstractmethod
    def least_loss(self, y: Values) -> Values:
        """Of each row, if y is predicted perfectly."""

    def observed(self, y: Values) -> Values:
        """What the mean predicts, by output and row."""
        return y[None]

    def is_at_edge(self, mean: Values) -> bool:
        """Whether only an infinite η gives this mean, so that no intercept is the best."""
        return bool((mean <= 0).any())

    def deviance(self, y: Values, eta: Values) -> Values:
        """Twice the loss beyond the least."""
        return 2 * np.maximum(self.loss(y, eta) - self.least_loss(y), 0)


class Gaussian(Family):
    """Squared loss. Its sums over the rows all follow from moments, which the solvers exploit."""

    name = "gaussian"

    def allows(self, y: Values) -> NDArray[np.bool_]:
        return np.isfinite(y)

    def mean(self, eta: Values) -> Values:
        return eta

    def link(self, mean: Values) -> Values:
        return mean

    def loss(self, y: Values, eta: Values) -> Values:
        return (y - eta) ** 2 / 2

    def gradient(self, y: Values, eta: Values) -> Values:
        return np.subtract(eta, y, out=eta)

    def curvature(self, y: Values, eta: Values) -> Values:
        return np.ones_like(eta)

    def least_loss(self, y: Values) -> Values:
        return np.zeros_like(y)

    def is_at_edge(self, mean: Values) -> bool:
        return False

    def deviance(self, y: Values, eta: Values) -> Values:
        return (y - eta) ** 2


class Binomial(Family):
    """Logistic regression: y is a yes or a no, or a share of yeses, and η its log odds."""

    name, allowed = "binomial", "numbers from 0 to 1"

    def allows(self, y: Values) -> NDArray[np.bool_]:
        return (y >= 0) & (y <= 1)

    def mean(self, eta: Values) -> Values:
        odds = _exp(eta)
        return odds / (1 + odds)

    def link(self, mean: Values) -> Values:
        return np.log(np.maximum(mean, LEAST_SHARE) / np.maximum(1 - mean, LEAST_SHARE))

    def loss(self, y: Values, eta: Values) -> Values:
        if eta.max(initial=0) > LARGEST_EXPONENT:
            return np.logaddexp(0, eta) - y * eta  # the same, but several times slower
        return np.log1p(np.exp(eta)) - y * eta

    def gradient(self, y: Values, eta: Values) -> Values:
        odds = _exp(eta, out=eta)
        divisor = odds + 1
        odds *= 1 - y  # the mean less y would lose its digits as both come near 1
        odds -= y
        return np.divide(odds, divisor, out=odds)

    def curvature(self, y: Values, eta: Values) -> Values:
        odds = _exp(eta)
        return odds / (1 + odds) / (1 + odds)

    def least_loss(self, y: Values) -> Values:
        return -_x_log_x(y) - _x_log_x(1 - y)

    def is_at_edge(self, mean: Values) -> bool:
        return bool(((mean <= 0) | (mean >= 1)).any())


@dataclass(frozen=True)
class Multinomial(Family):
    """y is the number of a row's class, and η has a score for each class."""

    classes: int
    name, allowed = "multinomial", "classes"

    @property
    def outputs(self) -> int:
        return self.classes

    def allows(self, y: Values) -> NDArray[np.bool_]:
        return (y >= 0) & (y < self.classes)

    def mean(self, eta: Values) -> Values:
        odds = np.exp(eta - eta.max(-2, keepdims=True))
        return np.divide(odds, odds.sum(-2, keepdims=True), out=odds)

    def link(self, mean: Values) -> Values:
        return np.log(np.maximum(mean, LEAST_SHARE))

    def loss(self, y: Values, eta: Values) -> Values:
        behind = eta - eta.max(-2, keepdims=True)
        own = behind[..., y.astype(int), np.arange(len(y))]
        return (np.log(np.exp(behind).sum(-2)) - own)[..., None, :]

    def gradient(self, y: Values, eta: Values) -> Values:
        shares, observed = self.mean(eta), self.observed(y)
        shares *= 1 - observed  # the own class's μ − 1 is more exact as minus the others' sum
        shares -= observed * shares.sum(-2, keepdims=True)
        return shares

    def curvature(self, y: Values, eta: Values) -> Values:
        """The probabilities μ, which stand for the matrix diag(μ) − μμ'."""
        return self.mean(eta)

    def least_loss(self, y: Values) -> Values:
        return np.zeros_like(y)

    def observed(self, y: Values) -> Values:
        return (y == np.arange(self.classes)[:, None]).astype(float)


class LogLink(Family):
    """η is the logarithm of the mean, so each coefficient multiplies the prediction."""

    power: float  # of the mean, that the variance is in proportion to
    allowed = "numbers that are not negative"

    def allows(self, y: Values) -> NDArray[np.bool_]:
        return y >= 0

    def mean(self, eta: Values) -> Values:
        return _exp(eta)

    def link(self, mean: Values) -> Values:
        return np.log(np.where(mean > 0, mean, LEAST_SHARE))


class Poisson(LogLink):
    """Counts, whose variance is in proportion to their mean."""

    name, power = "poisson", 1

    def loss(self, y: Values, eta: Values) -> Values:
        return _exp(eta) - y * eta

    def gradient(self, y: Values, eta: Values) -> Values:
        return np.subtract(_exp(eta, out=eta), y, out=eta)

    def curvature(self, y: Values, eta: Values) -> Values:
        return _exp(eta)

    def least_loss(self, y: Values) -> Values:
        return y - _x_log_x(y)


class Gamma(LogLink):
    """Positive amounts, whose spread is in proportion to their mean."""

    name, power, allowed = "gamma", 2, "numbers above 0"

    def allows(self, y: Values) -> NDArray[np.bool_]:
        return y > 0

    def loss(self, y: Values, eta: Values) -> Values:
        return y * _exp(-eta) + eta

    def gradient(self, y: Values, eta: Values) -> Values:
        ratio = np.multiply(_exp(np.negative(eta, out=eta), out=eta), y, out=eta)
        return np.subtract(1, ratio, out=ratio)

    def curvature(self, y: Values, eta: Values) -> Values:
        return y * _exp(-eta)

    def least_loss(self, y: Values) -> Values:
        return 1 + np.log(y)


@dataclass(frozen=True)
class Tweedie(LogLink):
    """Amounts that may be 0, whose variance goes with their mean to a power between 1 and 2."""

    power: float
    name = "tweedie"

    def loss(self, y: Values, eta: Values) -> Values:
        rising, falling = self._parts(y, eta)
        return rising / (2 - self.power) + falling / (self.power - 1)

    def gradient(self, y: Values, eta: Values) -> Values:
        return np.subtract(*self._parts(y, eta), out=eta)

    def curvature(self, y: Values, eta: Values) -> Values:
        rising, falling = self._parts(y, eta)
        return rising * (2 - self.power) + falling * (self.power - 1)

    def least_loss(self, y: Values) -> Values:
        return y ** (2 - self.power) / ((2 - self.power) * (self.power - 1))

    def _parts(self, y: Values, eta: Values) -> tuple[Values, Values]:
        return _exp((2 - self.power) * eta), y * _exp((1 - self.power) * eta)


def _exp(values: Values, out: Values | None = None) -> Values:
    """Never infinite. Looking for a large value is cheaper than capping them all."""
    if values.max(initial=0) > LARGEST_EXPONENT:
        values = np.minimum(values, LARGEST_EXPONENT)
    return np.exp(values, out=out)


def _x_log_x(values: Values) -> Values:
    return values * np.log(np.where(values > 0, values, 1))


GAUSSIAN, BINOMIAL = Gaussian(), Binomial()


def family_named(name: str, power: float = USUAL_POWER, classes: int = 2) -> Family:
    """`power` is Tweedie's, from 1 to 2, at whose ends it is Poisson and gamma."""
    if name == "tweedie":
        return {1: Poisson(), 2: Gamma()}.get(power, Tweedie(power))  # type: ignore[call-overload]
    if name == "multinomial":
        return Multinomial(classes)
    return {each.name: each for each in (GAUSSIAN, BINOMIAL, Poisson(), Gamma())}[name]  # type: ignore[index]
