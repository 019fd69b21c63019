"""Restarted FISTA: proximal gradient steps with momentum. It serves any penalty, at any size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.solvers.aims import Aim
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.tolerances import ROUNDING, TINY

CHECK_EVERY = 8  # steps; a look at the gap costs about as much as one
LEAST_CURVATURE = 1.0  # that of one unit-variance column
ROUGH_ROUNDS = 4  # of power iteration; the curvature is raised whenever a step shows it too low
CURVATURE_GROWTH = 1.3
MOMENTUM_DELAY = 3  # momentum is age / (age + this), as in Nesterov's method


def fixed_probe(size: int) -> Array:
    """A vector with no special direction, which is the same on every run."""
    return np.cos(np.arange(size) ** 2.0)


def largest_eigenvalue(times: Callable[[Array], Array], size: int, rounds: int) -> float:
    """An estimate from below, by power iteration."""
    vector, value = fixed_probe(size)[None], 1.0
    for _ in range(rounds):
        vector = times(vector / max(float(np.linalg.norm(vector)), TINY))
        value = float(np.linalg.norm(vector))
    return value


def carried_on(penalty: Penalty, alphas: Array, earlier: Array, latest: Array) -> Array:
    """A start for the last of three alphas, on the line through the optima at the first two."""
    if len(alphas) < 3 or alphas[-3] <= alphas[-2]:
        return latest
    onward = (alphas[-2] - alphas[-1]) / (alphas[-3] - alphas[-2])
    return penalty.confine(latest + onward * (latest - earlier), np.sign(latest))


@dataclass
class Fista:
    """It minimises w'Gw / 2 − xy · w plus the aim's penalty. `steps` counts the work done."""

    times: Callable[[Array], Array]  # rows of coefficients, times G
    xy: Array
    aim: Aim
    y_unit: float
    steps: int = 0

    def __post_init__(self) -> None:
        units = self.aim.penalty.units
        largest = largest_eigenvalue(
            lambda vector: self.times(vector / units) / units, len(self.xy), ROUGH_ROUNDS
        )
        self.curvature = max(largest, LEAST_CURVATURE) * units**2

    def path(self, start: Array, max_iter: int, give_up: bool) -> Array | None:
        """Coefficients for the aim's alphas. With `give_up`, None once one runs out of steps."""
        alphas = self.aim.alphas
        coefs, earlier, latest = np.empty((len(alphas), len(start))), start, start
        for fit in range(len(alphas)):
            start = carried_on(self.aim.penalty, alphas[: fit + 1], earlier, latest)
            coefs[fit], converged = self.minimised(fit, start, max_iter)
            if give_up and not converged:
                return None
            earlier, latest = latest, coefs[fit]
        return coefs

    def minimised(self, fit: int, coef: Array, max_iter: int) -> tuple[Array, bool]:
        """One of the aim's fits, and whether it has converged."""
        penalty, alpha, own = self.aim.penalty, self.aim.alphas[fit], slice(fit, fit + 1)
        corr = self._residual_corr(coef)
        ahead, ahead_corr, age = coef, corr, 0  # the point that momentum has carried `coef` to
        for step in range(max_iter):
            if step % CHECK_EVERY == 0 and self.aim.distances(own, coef[None], corr[None]) <= 1:
                return coef, True
            self.steps += 1
            new = penalty.proximal(ahead + ahead_corr / self.curvature, alpha / self.curvature)
            new_corr, move = self._residual_corr(new), new - ahead
            bend = move @ (ahead_corr - new_corr) - (ROUNDING * self.y_unit) ** 2
            force = self.curvature * move
            if bend > force @ move:  # the step was too long for the loss here
                self.curvature = CURVATURE_GROWTH * self.curvature
                continue
            advance = new - coef
            age = 0 if force @ advance < 0 else age + 1  # restart when momentum points uphill
            momentum = age / (age + MOMENTUM_DELAY)
            ahead, ahead_corr = new + momentum * advance, new_corr + momentum * (new_corr - corr)
            coef, corr = new, new_corr
        return coef, False

    def _residual_corr(self, coef: Array) -> Array:
        return self.xy - self.times(coef[None])[0]
