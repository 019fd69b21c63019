"""Sums within groups of columns, and the way back from groups to columns."""

import numpy as np

from shrinkage.data.storage import ALL, Array, Index


class Grouping:
    """The last axis of an array holds each task's columns in turn. A group spans all the tasks."""

    def __init__(self, labels: Array, tasks: int = 1) -> None:
        """`labels` has a whole number for each of one task's columns."""
        self.tasks, self.width = tasks, len(labels)
        is_sorted = (labels[:-1] <= labels[1:]).all()
        self.order: Index = ALL if is_sorted else np.argsort(labels, kind="stable")
        rising = labels[self.order]
        is_first = np.ones(self.width, bool)
        is_first[1:] = rising[1:] != rising[:-1]
        self._starts = is_first.nonzero()[0]
        self.count = len(self._starts)
        self.labels = np.empty(self.width, int)  # counted from 0, without gaps
        self.labels[self.order] = is_first.cumsum() - 1
        self.sizes = np.bincount(self.labels)

    def by_task(self, values: Array) -> Array:
        """With an axis of their own for the tasks."""
        return values.reshape(*values.shape[:-1], self.tasks, self.width)

    def sums(self, by_column: Array) -> Array:
        """For each group, from one task's columns."""
        if self.count == self.width:
            return by_column[..., self.order]
        return np.add.reduceat(by_column[..., self.order], self._starts, axis=-1)

    def inner(self, first: Array, second: Array) -> Array:
        """For each group, the inner product of the two arrays' parts."""
        if self.tasks == 1:
            return self.sums(first * second)
        return self.sums(np.einsum("...tj,...tj->...j", self.by_task(first), self.by_task(second)))

    def lengths(self, values: Array) -> Array:
        return np.sqrt(self.inner(values, values))

    def on_columns(self, by_group: Array) -> Array:
        """Each group's value on its columns, for one task."""
        if self.order is not ALL:
            return by_group.take(self.labels, -1)
        return by_group if self.count == self.width else by_group.repeat(self.sizes, -1)

    def spread(self, by_group: Array) -> Array:
        """The same for every task."""
        return self.for_each_task(self.on_columns(by_group))

    def for_each_task(self, by_column: Array) -> Array:
        return by_column if self.tasks == 1 else np.concatenate([by_column] * self.tasks, -1)

    def scaled(self, values: Array, factors: Array) -> Array:
        """Each group's part multiplied by its factor."""
        if self.tasks == 1:
            return values * self.on_columns(factors)
        return (self.by_task(values) * self.on_columns(factors)[..., None, :]).reshape(values.shape)

    def of_first(self, by_column: Array) -> Array:
        """For each group, the value of its first column."""
        return by_column[: self.width][self.order][self._starts]

    def columns_of(self, chosen: Array) -> Array:
        """The places of these groups' columns: task by task, and within a task group by group."""
        own = np.arange(self.width)[self.order][chosen.repeat(self.sizes)]
        return (own + self.width * np.arange(self.tasks)[:, None]).ravel()
