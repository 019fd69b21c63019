"""Several targets as one: a problem whose coefficients are those of each target in turn."""

from dataclasses import dataclass

import numpy as np

from shrinkage.data.columns import Columns
from shrinkage.data.problem import LeastSquares, Problem
from shrinkage.data.storage import ALL, Array, Index


@dataclass(frozen=True)
class TaskColumns(Columns):
    """A copy of the columns for each task. An index must hold the same columns of each in turn."""

    shared: Columns
    tasks: int

    @property
    def of_one_task(self) -> Columns:
        return self.shared

    def take(self, index: Index) -> TaskColumns:
        return TaskColumns(self.shared.take(of_first_task(index, self.tasks)), self.tasks)

    def gram(self, index: Index | int = ALL) -> Array:
        return np.kron(np.eye(self.tasks), self.shared.gram())[index]

    def times(self, coefs: Array) -> Array:
        return self.shared.times(coefs.reshape(len(coefs) * self.tasks, -1)).reshape(coefs.shape)

    def roughly_times(self, coefs: Array) -> Array:
        by_task = coefs.reshape(len(coefs) * self.tasks, -1)
        return self.shared.roughly_times(by_task).reshape(coefs.shape)


def of_first_task(index: Index, tasks: int) -> Index:
    return index if isinstance(index, slice) else index[: len(index) // tasks]


class JointProblem(LeastSquares):
    """Its one target is all of the `shared` problem's, and its loss is the sum of theirs."""

    def __init__(self, shared: Problem) -> None:
        self.shared, self.tasks = shared, shared.targets
        self.count, self.sparse, self.entries = shared.count, shared.sparse, shared.entries
        self.features = self.tasks * shared.features
        self.columns, self.xy = TaskColumns(shared.columns, self.tasks), shared.xy.reshape(1, -1)
        self.y_unit = np.array([np.linalg.norm(shared.y_unit)])

    def residuals(self, index: Index, coefs: Array, target: int | Array) -> tuple[Array, Array]:
        fits = len(coefs)
        by_task = coefs.reshape(fits * self.tasks, coefs.shape[1] // self.tasks)
        targets = np.tile(np.arange(self.tasks), fits)
        corr, squares = self.shared.residuals(of_first_task(index, self.tasks), by_task, targets)
        return corr.reshape(fits, -1), squares.reshape(fits, -1).sum(1)
