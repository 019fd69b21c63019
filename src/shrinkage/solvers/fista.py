"""Restarted FISTA: proximal gradient steps with momentum. It serves any penalty, at any size."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from shrinkage.data.columns import Columns
from shrinkage.data.storage import Array
from shrinkage.solvers.certificate import duality_gap, rounding_bound
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.tolerances import ROUNDING, TINY

CHECK_EVERY = 8  # steps; a look at the gap costs about as much as one
GAP_MARGIN = 0.8  # of the tolerance, so that the certificate's own rounding cannot undo it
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
    """One target on one working set. `steps` counts the work done."""

    columns: Columns
    xy: Array  # Z'y
    penalty: Penalty
    y_unit: float
    tol: float
    steps: int = 0

    def __post_init__(self) -> None:
        self.curvature = max(largest_eigenvalue(self.columns.times, len(self.xy), ROUGH_ROUNDS), 1)

    def path(self, alphas: Array, start: Array, max_iter: int, give_up: bool) -> Array | None:
        """Coefficients for decreasing alphas. With `give_up`, None once one runs out of steps."""
        coefs, earlier, latest = np.empty((len(alphas), len(start))), start, start
        for i, alpha in enumerate(alphas):
            start = carried_on(self.penalty, alphas[: i + 1], earlier, latest)
            coefs[i], converged = self._minimise(alpha, start, max_iter)
            if give_up and not converged:
                return None
            earlier, latest = latest, coefs[i]
        return coefs

    def _residual_corr(self, coef: Array) -> Array:
        return self.xy - self.columns.times(coef[None])[0]

    def _minimise(self, alpha: float, coef: Array, max_iter: int) -> tuple[Array, bool]:
        corr = self._residual_corr(coef)
        ahead, ahead_corr, age = coef, corr, 0  # the point that momentum has carried `coef` to
        for step in range(max_iter):
            if step % CHECK_EVERY == 0 and self._converged(alpha, coef, corr):
                return coef, True
            self.steps += 1
            new = self.penalty.proximal(ahead + ahead_corr / self.curvature, alpha / self.curvature)
            new_corr, move = self._residual_corr(new), new - ahead
            bend = move @ (ahead_corr - new_corr) - (ROUNDING * self.y_unit) ** 2
            if bend > self.curvature * (move @ move):  # the step was too long for the loss here
                self.curvature *= CURVATURE_GROWTH
                continue
            advance = new - coef
            age = 0 if move @ advance < 0 else age + 1  # restart when momentum points uphill
            momentum = age / (age + MOMENTUM_DELAY)
            ahead, ahead_corr = new + momentum * advance, new_corr + momentum * (new_corr - corr)
            coef, corr = new, new_corr
        return coef, False

    def _converged(self, alpha: float, coef: Array, corr: Array) -> bool:
        penalty, variance = self.penalty, self.y_unit**2
        pull, bound = penalty.pull(coef, corr, alpha), rounding_bound(coef, self.y_unit) / 2
        mean_square = np.array([variance - coef @ (self.xy + corr)])
        allowance = bound * ~penalty.in_norm
        gap = duality_gap(
            penalty, np.array([alpha]), coef[None], pull[None], mean_square, 0, allowance
        )
        if gap[0] <= GAP_MARGIN * self.tol * variance:
            return True
        return bool(np.abs(penalty.violation(coef, pull, alpha)).max() <= bound)
