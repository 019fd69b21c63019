"""The public options, and their translation into one problem's own penalty."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from shrinkage.data.problem import Problem
from shrinkage.data.scaling import Scale
from shrinkage.data.storage import Array
from shrinkage.families import GAUSSIAN, Family
from shrinkage.solvers.copies import later_copies
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.tolerances import PROMISED_GAP


@dataclass(frozen=True)
class Objective:
    """What to minimise, apart from alpha, in the caller's units."""

    l1_ratio: float = 1.0
    family: Family = GAUSSIAN
    summed: bool = False  # alpha weighs against RSS, as in `Ridge`, rather than RSS / n
    scale: Scale | None = None
    penalty_factor: Array | Callable[[Problem], Array] | None = None
    bounds: tuple[Array, Array] | None = None
    gamma: float = 1.0  # below 1, blend in an unpenalised refit on the chosen features
    tol: float = PROMISED_GAP
    max_iter: int | None = None
    standard_target: bool = False  # the ridge part is divided by sd(y), so y's unit is immaterial
    first_of_copies: bool = False  # of identical columns, a lasso uses the first alone

    @property
    def is_squared(self) -> bool:
        """Whether the loss is, so that moments stand in for the rows."""
        return self.family == GAUSSIAN

    def on_plain_target(self, y_unit: float) -> tuple["Objective", float]:
        """The same penalty without `standard_target`, and what its alphas are multiplied by."""
        if not self.standard_target:
            return self, 1.0
        factor = self.l1_ratio + (1 - self.l1_ratio) / (y_unit or 1)
        return replace(self, l1_ratio=self.l1_ratio / factor, standard_target=False), factor

    def shares_path_with(self, other: "Objective") -> bool:
        """Whether the two differ in nothing but `gamma`, which acts after the path is solved."""
        names = (name for name in vars(self) if name != "gamma")
        return all(_same(getattr(self, name), getattr(other, name)) for name in names)


def _same(first: object, second: object) -> bool:
    return first is second or bool(np.array_equal(first, second))  # type: ignore[arg-type]


def penalised(problem: Problem, objective: Objective) -> tuple[Problem, NetPenalty]:
    """The problem less its dropped columns, and the penalty at alpha 1 on its unit variances."""
    factor = objective.penalty_factor
    if callable(factor):
        factor = factor(problem)
    if factor is not None and np.isinf(factor).any():
        problem = problem.without(np.isinf(factor))
    unused = problem.inverse_unit == 0
    inverse_unit = problem.inverse_unit + unused
    size = inverse_unit
    if objective.scale is not None:
        size = np.where(unused, 1.0, size * problem.scaling(objective.scale)[1])
    weight = size if factor is None else size * np.where(unused, 1.0, factor)
    if objective.summed:
        weight = weight / problem.weight
    l1, l2 = weight * objective.l1_ratio, weight * size * (1 - objective.l1_ratio)
    if objective.standard_target:
        l2 = l2 / (problem.y_unit.item() or 1)
    if objective.first_of_copies:
        copies = later_copies(problem, l1, signed=objective.bounds is not None)
        problem = problem.without(copies) if copies.any() else problem
    if objective.bounds is None:
        return problem, NetPenalty(l1, l2)
    lower, upper = objective.bounds
    lower = np.where(unused, np.where(lower < 0, -np.inf, 0), lower / inverse_unit)
    upper = np.where(unused, np.inf, upper / inverse_unit)
    return problem, NetPenalty(l1, l2, (lower, upper))
