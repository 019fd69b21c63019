"""The teaching solvers: start at zero, and in each epoch take one step against the gradient.

`textbook.py` has the loss and its gradient in θ = (intercept, slopes).
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from shrinkage.data.storage import ALL, Array
from shrinkage.solvers.certificate import certify
from shrinkage.solvers.result import Solution
from shrinkage.solvers.solve import Solver
from shrinkage.solvers.textbook import TextbookObjective
from shrinkage.solvers.tolerances import ROUNDING

Rule = Literal["gradient", "subgradient", "proximal"]
RULES = get_args(Rule)
EPOCHS = 100_000
LOOK_EVERY = 100  # epochs between looks at the loss; each epoch's loss is still recorded
SAFE_SHARE = 0.95  # of 1 / curvature: the rate that is advised, which rounding cannot make unsafe
# A small gap still allows loose slopes along flat directions, so more is asked of the gradient.
GRADIENT_SHARE = 1 / 50  # of the tolerance


def gradient_step(objective: TextbookObjective, theta: Array, rate: Array) -> Array:
    """Against the gradient. It serves ridge, whose objective is smooth."""
    return theta - rate * objective.gradient(theta)


def subgradient_step(objective: TextbookObjective, theta: Array, rate: Array) -> Array:
    """The same, with sign(θ) as the slope of |θ|."""
    subgradient = objective.gradient(theta)
    subgradient += objective.l1 * np.sign(theta)
    return theta - rate * subgradient


def proximal_step(objective: TextbookObjective, theta: Array, rate: Array) -> Array:
    """A gradient step on the smooth terms, then a soft threshold, then into the bounds."""
    return objective.kinks.proximal(theta - rate * objective.gradient(theta), rate)


STEPS = {"gradient": gradient_step, "subgradient": subgradient_step, "proximal": proximal_step}


@dataclass(frozen=True)
class Descent:
    """How to descend."""

    rule: Rule
    learning_rate: float | None = None  # None takes a safe one, on standardised columns
    patience: int | None = None  # stop after this many epochs without a better loss
    decay: bool = True  # of subgradient steps
    progress: Callable[[int, float], None] | None = None


class History:
    """Each epoch's loss, and the best θ so far."""

    def __init__(self, objective: TextbookObjective, start: Array) -> None:
        self._objective, self._losses = objective, [np.zeros(0)]
        self.first_loss = self.best_loss = self.last_loss = float(objective.loss(start[None])[0])
        self.best, self.last, self.best_epoch, self.epochs = start, start, 0, 0
        self.last_change = np.inf  # of the loss, in the last epoch

    def add(self, thetas: list[Array]) -> None:
        """Record the θ after each of some more epochs."""
        joined = b"".join(thetas)  # type: ignore[arg-type]  # as np.array would, but quicker
        losses = self._objective.loss(np.frombuffer(joined).reshape(len(thetas), -1))
        lowest = int(losses.argmin())
        if losses[lowest] < self.best_loss:
            self.best, self.best_loss = thetas[lowest], losses[lowest]
            self.best_epoch = self.epochs + lowest + 1
        self.last_change = abs(losses[-1] - (losses[-2] if len(losses) > 1 else self.last_loss))
        self.last, self.last_loss, self.epochs = thetas[-1], losses[-1], self.epochs + len(thetas)
        if self.last_loss <= self.best_loss + ROUNDING * self.first_loss:
            self.best = self.last  # the loss cannot tell them apart, and the later is closer
        self._losses.append(losses)

    @property
    def losses(self) -> Array:
        return np.concatenate(self._losses)

    @property
    def gradient(self) -> Array:
        """At the last epoch: the intercept's, then each slope's."""
        return self._objective.gradient(self.last) + self._objective.l1 * np.sign(self.last)

    @property
    def mean_residual(self) -> float:
        """How far the best θ's intercept is below the best one for its slopes."""
        return self._objective.mean_residual(self.best)


def run_descent(
    solver: Solver, descent: Descent, alpha: float, target: int
) -> tuple[Solution, History]:
    """Step from zero until the fit is certified, patience ends or the epochs run out."""
    objective = TextbookObjective(solver, alpha, target, as_given=descent.learning_rate is not None)
    step, first_rate = STEPS[descent.rule], descent.learning_rate or 1 / objective.curvature
    epochs = solver.objective.max_iter or EPOCHS

    theta = objective.kinks.clip(np.zeros(1 + solver.problem.features))
    rate_vector = np.full(len(theta), first_rate)  # NumPy multiplies by it faster than by a number
    history = History(objective, theta)
    while True:
        last_epoch = min(epochs, history.best_epoch + (descent.patience or epochs))
        coming, visited = range(history.epochs, min(history.epochs + LOOK_EVERY, last_epoch)), []
        with np.errstate(all="ignore"):
            for rate in _rates(descent, rate_vector, coming, epochs):
                theta = step(objective, theta, rate)
                visited.append(theta)
            history.add(visited)

        _refuse_divergence(history, objective, first_rate)
        if descent.progress and coming.start // LOOK_EVERY < history.epochs // LOOK_EVERY:
            descent.progress(history.epochs, float(history.last_loss))
        must_end = history.epochs in (epochs, history.best_epoch + (descent.patience or epochs))
        if solution := _solution_if_done(solver, objective, history, alpha, target, must_end):
            return solution, history


def _rates(descent: Descent, rate: Array, coming: range, epochs: int) -> Iterable[Array]:
    """The rate for each of the coming epochs."""
    if descent.rule == "subgradient" and descent.decay:  # or it would jump over zero for ever
        return np.outer((1 - np.arange(coming.start, coming.stop) / epochs) ** 2, rate)
    return [rate] * len(coming)


def _refuse_divergence(history: History, objective: TextbookObjective, rate: float) -> None:
    if not history.last_loss <= history.first_loss and rate * objective.curvature > 2:
        raise ValueError(
            f"Descent diverged with learning_rate={rate:g}. A safe rate for these columns is "
            f"{SAFE_SHARE / objective.curvature:.2g}; or leave the rate out, or scale the columns."
        )


def _solution_if_done(
    solver: Solver,
    objective: TextbookObjective,
    history: History,
    alpha: float,
    target: int,
    must_end: bool,
) -> Solution | None:
    """The best θ with its certificate, once that holds or the descent must end; until then None.

    The certificate is costly, so it waits until the loss is flat and the gradient is small.
    """
    tol, y_unit = solver.objective.tol, solver.problem.y_unit[target]
    flat = history.last_change <= max(tol, ROUNDING) * history.first_loss
    converged = flat and objective.violation(history.last) <= GRADIENT_SHARE * tol * y_unit
    if converged:
        history.best = history.last
    elif not must_end:
        return None
    coefs = history.best[None, 1:] * objective.spreads
    found = certify(solver.problem, solver.penalty, np.array([alpha]), ALL, coefs, target)
    gaps, exact = found.gaps + history.mean_residual**2 / 2, found.exact & converged
    done = must_end or exact.item() or gaps.item() <= tol * y_unit**2
    return Solution.of_one(ALL, coefs, gaps, exact, history.epochs) if done else None
