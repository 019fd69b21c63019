"""The teaching solvers: one loop, and three rules for a step."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from shrinkage.data.storage import ALL, Array
from shrinkage.solvers.certificate import certify
from shrinkage.solvers.coordinates import Coordinates
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.result import Solution
from shrinkage.solvers.solve import Solver

Rule = Literal["gradient", "subgradient", "proximal"]
RULES = get_args(Rule)
EPOCHS = 100_000
ROUND = 100  # epochs between looks at the loss; each epoch's loss is still recorded


@dataclass(frozen=True)
class Descent:
    rule: Rule
    learning_rate: float | None = None
    patience: int | None = None  # stop after this many epochs without a better loss
    decay: bool = True  # of subgradient steps
    progress: Callable[[int, float], None] | None = None


@dataclass(frozen=True)
class Trace:
    """How one descent went."""

    solution: Solution
    intercept_error: float  # how far the intercept is below the best one for these slopes
    losses: Array  # the objective after each epoch
    gradient: Array  # at the last epoch: one entry per feature, then the intercept's


def run_descent(solver: Solver, descent: Descent, alpha: float, target: int) -> Trace:
    """Step from zero until the fit is certified, patience ends or the epochs run out."""
    problem, objective = solver.problem, solver.objective
    space = Coordinates(solver, alpha, target, as_given=descent.learning_rate is not None)
    rate = descent.learning_rate or 1 / space.curvature
    step, epochs = _RULES[descent.rule](space.penalty), objective.max_iter or EPOCHS
    points, gradients = np.empty((2, ROUND + 1, len(space.start)))
    points[0], rows = space.start, list(zip(points, gradients, points[1:], strict=False))
    first_loss = best_loss = float(space.losses(points[:1], space.gradient(points[0])[None])[0])
    best, best_epoch, done, losses = space.start, 0, 0, []
    while True:
        count = min(ROUND, epochs - done, (descent.patience or epochs) + best_epoch - done)
        rates = np.full(count, rate)
        if descent.rule == "subgradient" and descent.decay:
            rates *= (1 - np.arange(done, done + count) / epochs) ** 2
        with np.errstate(all="ignore"):
            for (point, gradient, new), rate_now in zip(rows, rates[:, None] * space.moves):  # noqa: B905
                step(point, space.gradient(point, gradient), rate_now, new)
            last = points[count]
            space.gradient(last, gradients[count])
            losses.append(space.losses(points[1 : count + 1], gradients[1 : count + 1]))
        if not losses[-1][-1] <= first_loss and rate * space.curvature > 2:
            raise ValueError(
                f"Descent diverged with learning_rate={rate:g}. A safe rate for these columns is "
                f"{0.95 / space.curvature:.2g}; or set learning_rate=None, or scale the columns."
            )
        if losses[-1].min() < best_loss:
            lowest = int(losses[-1].argmin())
            best, best_loss = points[lowest + 1].copy(), losses[-1][lowest]
            best_epoch = done + lowest + 1
        done += count
        if descent.progress and (done - count) // ROUND < done // ROUND:
            descent.progress(done, float(losses[-1][-1]))
        # A small gap still allows loose slopes along flat directions, so ask more of the gradient.
        converged = (
            space.violation(last, gradients[count]) <= objective.tol / 50 * problem.y_unit[target]
        )
        if converged or losses[-1][-1] <= best_loss + 1e-14 * first_loss:
            best = last.copy()  # the loss cannot tell these apart, and the later is closer
        ended = done == epochs or done - best_epoch >= (descent.patience or epochs)
        if converged or ended:
            coefs, error = space.standardised(best)
            certificate = certify(problem, solver.penalty, np.array([alpha]), ALL, coefs, target)
            gaps = certificate.gaps + error**2 / 2
            exact = certificate.at_rounding & converged
            if ended or exact[0] or gaps[0] <= objective.tol * problem.y_unit[target] ** 2:
                solution = Solution(ALL, coefs, gaps, exact, np.array([done]))
                gradient = gradients[count] + space.penalty.l1 * np.sign(last)
                return Trace(solution, error, np.concatenate(losses), gradient[:-1])
        points[0] = last


Step = Callable[[Array, Array, Array, Array], None]


def gradient_rule(penalty: Penalty) -> Step:
    """w ← w − rate · gradient."""

    def step(point: Array, gradient: Array, rate: Array, new: Array) -> None:
        np.subtract(point, rate * gradient, new)

    return step


def subgradient_rule(penalty: Penalty) -> Step:
    """w ← w − rate · (gradient + l1 · sign(w))."""
    l1 = penalty.l1

    def step(point: Array, gradient: Array, rate: Array, new: Array) -> None:
        np.subtract(point, rate * (gradient + l1 * np.sign(point)), new)

    return step


def proximal_rule(penalty: Penalty) -> Step:
    """w ← soft_threshold(w − rate · gradient, rate · l1), then into the bounds."""

    def step(point: Array, gradient: Array, rate: Array, new: Array) -> None:
        new[:] = penalty.proximal(point - rate * gradient, rate)

    return step


_RULES = {"gradient": gradient_rule, "subgradient": subgradient_rule, "proximal": proximal_rule}
