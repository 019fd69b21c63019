"""Ridge by conjugate gradients, for sparse X that is too large to factorise.

The unknowns are the slopes or, if there are far fewer rows, one number for each row. Along a path,
each fit starts at the best mix of the earlier ones, which leaves few steps to take.
"""

from abc import ABC, abstractmethod
from sys import maxsize
from typing import NamedTuple

import numpy as np

from shrinkage import costs
from shrinkage.data.columns import Columns, SparseColumns
from shrinkage.data.problem import DesignProblem, Problem
from shrinkage.data.storage import Array, scaled, with_entries
from shrinkage.data.threads import SparseKernel
from shrinkage.solvers.certificate import rounding_bound
from shrinkage.solvers.tolerances import JITTER, TINY, WELL_WITHIN

WEAK_RIDGE = 1e-6  # with less, the gap no longer tells the least norm from other exact fits
GAP = 1e-18  # of the variance of y. Ridge's gap is quadratic in the coefficients' error.
CHECK_EVERY = 8  # steps between looks at whether rounding has been reached
MOST_EARLIER = 64  # fits that are kept to mix


class System(ABC):
    """(A + alpha · diag(ridge)) x = side, for one target at a time."""

    side: Array
    ridge: Array

    @abstractmethod
    def pose(self, problem: Problem, target: int) -> None:
        """Turn to this target."""

    @abstractmethod
    def times(self, x: Array) -> Array:
        """A x."""

    @abstractmethod
    def metric(self, alpha: float) -> Array:
        """Roughly the inverse of the matrix's diagonal."""

    @abstractmethod
    def is_solved(self, alpha: float, x: Array, left: Array, energy: float, steps: int) -> bool:
        """`left` is the side less the matrix times x, and `energy` its square in the metric."""

    @abstractmethod
    def coefs(self, x: Array) -> Array: ...


class ByColumns(System):
    def __init__(self, columns: Columns, l2: Array) -> None:
        self.columns, self.ridge, self._inverse_l2 = columns, l2, 1 / np.maximum(l2, TINY)

    def pose(self, problem: Problem, target: int) -> None:
        self.side, self.y_unit = problem.xy[target], problem.y_unit[target]

    def times(self, x: Array) -> Array:
        return self.columns.times(x[None])[0]

    def metric(self, alpha: float) -> Array:
        # In the penalty's own metric, iterates that start at zero end at the least norm.
        return self._inverse_l2 if is_weak(self.ridge, alpha) else 1 / (1 + alpha * self.ridge)

    def is_solved(self, alpha: float, x: Array, left: Array, energy: float, steps: int) -> bool:
        allowed = 2 * GAP * self.y_unit**2
        if energy <= allowed and (left * self._inverse_l2) @ left <= allowed * alpha:
            return True
        # What is left is updated and not recomputed, so it must get well below the bound.
        is_due = steps % CHECK_EVERY == 0 or not energy
        return is_due and np.abs(left).max() <= WELL_WITHIN**2 * rounding_bound(x, self.y_unit)

    def coefs(self, x: Array) -> Array:
        return x


class ByRows(System):
    """The slopes are Z'x / l2, where A is Z diag(1 / l2) Z'."""

    def __init__(self, columns: SparseColumns, l2: Array) -> None:
        stored = scaled(columns.stored, l2**-0.5, axis=1)
        self.columns, self.l2, self.ridge = columns, l2, np.ones(columns.rows)
        self.diagonal = with_entries(stored, stored.data**2) @ np.ones(len(l2))
        self._kernel, self._along = SparseKernel(stored), columns.root * columns.means.any()

    def pose(self, problem: Problem, target: int) -> None:
        assert isinstance(problem, DesignProblem)
        self.side, self.allowed = problem.y[target], 2 * GAP * problem.y_unit[target] ** 2
        self._understated = 1.0  # the gap over its estimate, when last computed

    def times(self, x: Array) -> Array:
        """The means are the columns' along the rows' roots, so centring is a projection."""
        found = self._kernel.times(x - (x @ self._along) * self._along)
        return found - (found @ self._along) * self._along

    def metric(self, alpha: float) -> Array:
        return 1 / (self.diagonal + alpha)

    def is_solved(self, alpha: float, x: Array, left: Array, energy: float, steps: int) -> bool:
        """The gap is left' A left / 2 alpha. That costs a step, so the diagonal is asked first."""
        estimate, allowed = (left * self.diagonal) @ left, self.allowed * alpha
        if estimate * self._understated > allowed:
            return False
        exact = float(left @ self.times(left))
        self._understated = exact / (estimate + TINY)
        return exact <= allowed

    def coefs(self, x: Array) -> Array:
        return self.columns.backward(x[None])[0] / self.l2


def is_weak(l2: Array, alpha: float) -> bool:
    return bool(l2.all() and alpha * l2.max() < WEAK_RIDGE)


class Earlier:
    """An orthonormal basis of a system's earlier solutions, and the system within it."""

    def __init__(self, system: System, room: int) -> None:
        self.system, self.count = system, 0
        self.basis, self.images = np.empty((2, room, len(system.side)))
        self.of_a, self.of_ridge = np.zeros((2, room, room))
        self.of_side = np.zeros(room)

    def best_mix(self, alpha: float) -> tuple[Array, Array]:
        """x, and what it leaves of the side."""
        system, used = self.system, slice(self.count)
        matrix = (self.of_a + alpha * self.of_ridge)[used, used]
        shares = np.linalg.solve(matrix, self.of_side[used])
        x = shares @ self.basis[used]
        return x, system.side - shares @ self.images[used] - alpha * system.ridge * x

    def add(self, x: Array) -> None:
        """Once there is no room, the basis starts anew from this one."""
        self.count %= len(self.basis)
        new, size, last = x, np.linalg.norm(x), self.count
        for _ in range(2):  # once leaves too much rounding
            new = new - self.basis[:last] @ new @ self.basis[:last]
        if (length := np.linalg.norm(new)) > JITTER * size:
            self.basis[last] = new = new / length
            self.images[last], self.of_side[last] = self.system.times(new), self.system.side @ new
            self.count, used = last + 1, slice(last + 1)
            for matrix, image in (
                (self.of_a, self.images[last]),
                (self.of_ridge, self.system.ridge * new),
            ):
                matrix[last, used] = matrix[used, last] = self.basis[used] @ image


class Iterated(NamedTuple):
    coefs: Array  # a row for each pair of alpha and target
    most_steps: int  # that one fit took
    is_within_budget: bool


def conjugate_gradients(
    problem: Problem, l2: Array, alphas: Array, targets: Array, max_iter: int, budget: int = maxsize
) -> Iterated:
    """Each fit may take `max_iter` steps, and all together the `budget`."""
    coefs, most, system = np.zeros((len(alphas), len(l2))), 1, _system(problem, l2, alphas.min())
    for target in np.unique(targets).tolist():
        fits = np.flatnonzero(targets == target)
        system.pose(problem, target)
        earlier = Earlier(system, min(len(fits) - 1, MOST_EARLIER))
        for fit, alpha in zip(fits, alphas[fits].tolist(), strict=True):
            x, left = np.zeros(len(system.side)), system.side.copy()
            if earlier.count and alpha and not is_weak(l2, alpha):
                x, left = earlier.best_mix(alpha)
            steps = _iterate(system, alpha, x, left, min(max_iter, budget))
            coefs[fit], most, budget = system.coefs(x), max(most, steps), budget - steps
            if not budget:
                return Iterated(coefs, most, False)
            if steps and fit != fits[-1]:
                earlier.add(x)
    return Iterated(coefs, most, True)


def _system(problem: Problem, l2: Array, least: float) -> System:
    """For alphas down to the `least`."""
    columns, is_wide = problem.columns, costs.iterates_by_rows(problem.count, len(l2))
    if is_wide and isinstance(columns, SparseColumns) and l2.all() and not is_weak(l2, least):
        return ByRows(columns, l2)
    return ByColumns(columns, l2)


def _iterate(system: System, alpha: float, x: Array, left: Array, max_iter: int) -> int:
    """Improve x and what it leaves in place, and return the steps taken."""
    metric, ridge = system.metric(alpha), alpha * system.ridge
    direction, energy = np.zeros_like(x), np.inf
    for steps in range(max_iter):
        descent = metric * left
        energy, before = float(left @ descent), energy
        if system.is_solved(alpha, x, left, energy, steps):
            return steps
        direction *= energy / before
        direction += descent
        response = system.times(direction)
        response += ridge * direction
        length = energy / (direction @ response)
        x += length * direction
        left -= length * response
    return max_iter
