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
from shrinkage.solvers.groups.grouping import Grouping
from shrinkage.solvers.groups.penalty import GroupPenalty
from shrinkage.solvers.penalty import Penalty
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
    feature_groups: Array | Callable[[Problem], Array] | None = None  # a number for each feature
    multi_task: bool = False  # a feature's slopes for all the targets are one group
    gamma: float = 1.0  # below 1, blend in an unpenalised refit on the chosen features
    tol: float = PROMISED_GAP
    max_iter: int | None = None
    standard_target: bool = False  # the ridge part is divided by sd(y), so y's unit is immaterial
    first_of_copies: bool = False  # of identical columns, a lasso uses the first alone

    @property
    def is_squared(self) -> bool:
        """Whether the loss is, so that moments stand in for the rows."""
        return self.family == GAUSSIAN

    @property
    def has_groups(self) -> bool:
        return self.multi_task or self.feature_groups is not None

    def on_plain_target(self, y_unit: float) -> tuple[Objective, float]:
        """The same penalty without `standard_target`, and what its alphas are multiplied by."""
        if not self.standard_target:
            return self, 1.0
        factor = self.l1_ratio + (1 - self.l1_ratio) / (y_unit or 1)
        return replace(self, l1_ratio=self.l1_ratio / factor, standard_target=False), factor

    def shares_path_with(self, other: Objective) -> bool:
        """Whether the two differ in nothing but `gamma`, which acts after the path is solved."""
        names = (name for name in vars(self) if name != "gamma")
        return all(_same(getattr(self, name), getattr(other, name)) for name in names)


def _same(first: object, second: object) -> bool:
    return first is second or bool(np.array_equal(first, second))  # type: ignore[arg-type]


def penalised(problem: Problem, objective: Objective) -> tuple[Problem, Penalty]:
    """The problem less its dropped columns, and the penalty at alpha 1 on its unit variances."""
    factor, labels = (
        given(problem) if callable(given) else given
        for given in (objective.penalty_factor, objective.feature_groups)
    )
    if factor is not None and np.isinf(factor).any():
        problem = problem.without(np.isinf(factor))
    grouping = None
    if objective.l1_ratio and (labels is not None or objective.multi_task):
        grouping, factor = _groups(problem.features, labels, factor)
    l1, l2 = _strengths(problem, objective, factor)
    outputs = problem.targets if objective.multi_task else objective.family.outputs
    if grouping and (outputs > 1 or grouping.count < grouping.width):
        l1 = l1 * grouping.on_columns(np.sqrt(grouping.sizes))
        # A constant column counts in its group's size, and has no further part in it.
        varying = Grouping(_apart(grouping.labels, problem.inverse_unit == 0))
        return problem, GroupPenalty(l1, l2, _unit_bounds(problem, objective), varying)
    if objective.first_of_copies:
        copies = later_copies(problem, l1, signed=objective.bounds is not None)
        problem = problem.without(copies) if copies.any() else problem
    return problem, NetPenalty(l1, l2, _unit_bounds(problem, objective))


def _groups(
    features: int, labels: Array | None, factor: Array | None
) -> tuple[Grouping, Array | None]:
    """A feature that is free or dropped leaves its group. The others share their mean factor."""
    labels = np.arange(features) if labels is None else labels
    if factor is None:
        return Grouping(labels), None
    grouping = Grouping(_apart(labels, (factor == 0) | np.isinf(factor)))
    return grouping, grouping.on_columns(grouping.sums(factor) / grouping.sizes)


def _apart(labels: Array, alone: Array) -> Array:
    """With a new label for each of the features that are to be alone."""
    return np.where(alone, labels.max() + alone.cumsum(), labels)


def _strengths(problem: Problem, objective: Objective, factor: Array | None) -> tuple[Array, Array]:
    """l1 and l2, for each feature by itself."""
    unused = problem.inverse_unit == 0
    size = problem.inverse_unit + unused
    if objective.scale is not None:
        size = np.where(unused, 1.0, size * problem.scaling(objective.scale)[1])
    weight = size if factor is None else size * np.where(unused, 1.0, factor)
    if objective.summed:
        weight = weight / problem.weight
    l1, l2 = weight * objective.l1_ratio, weight * size * (1 - objective.l1_ratio)
    return l1, l2 / (problem.y_unit.item() or 1) if objective.standard_target else l2


def _unit_bounds(problem: Problem, objective: Objective) -> tuple[Array, Array] | None:
    if objective.bounds is None:
        return None
    unused, (lower, upper) = problem.inverse_unit == 0, objective.bounds
    inverse_unit = problem.inverse_unit + unused
    lower = np.where(unused, np.where(lower < 0, -np.inf, 0), lower / inverse_unit)
    return lower, np.where(unused, np.inf, upper / inverse_unit)
