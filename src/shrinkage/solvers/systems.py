"""Solve (G + ridge) x = b on the active columns, by whichever way is cheapest at that size."""

from functools import cached_property

import numpy as np

from shrinkage.data.columns import Columns, GramColumns, RowColumns
from shrinkage.data.storage import Array
from shrinkage.solvers.tableau import Tableau

JITTER = 1e-13  # keeps a block of dependent columns solvable
DIRECT_LIMIT = 160  # active columns up to which a fresh factorisation beats a kept table
AHEAD = 0.65  # a table is swept at this share of the ridge, to serve the alphas that follow
FRESH_ROUNDS = 5  # what conjugate gradients take with a new table
SAFE_PIVOT, SAFE_DIVISOR = 1e-7, 1e-12  # the least ridges to pivot on and to divide by
DENSE_LIMIT = 4000  # the side of the largest square matrix that is formed by choice


class ActiveSystems:
    """The linear systems of one working set. Arguments hold one row per alpha."""

    def __init__(self, columns: Columns, l2: Array, reuse: bool = False) -> None:
        """`reuse` says that many similar systems will follow, so that a table pays off."""
        self.columns, self.l2, self.reuse = columns, l2, reuse
        self._free = (l2 == 0).nonzero()[0]
        self._least_l2 = float(l2[l2 > 0].min()) if len(self._free) < len(l2) else 0.0
        self._kernel: tuple[Array, Array] | None = None
        self._table: tuple[Tableau, float] | None = None
        self._spent = 0

    @cached_property
    def gram(self) -> Array:
        return self.columns.gram()

    def times(self, coefs: Array) -> Array:
        columns = self.columns
        if isinstance(columns, RowColumns) and 2 * columns.rows < len(self.l2):
            return columns.times(coefs)
        return coefs @ self.gram

    def solve(
        self, active: Array, alphas: Array, sides: Array, guess: Array, jitter: float = JITTER
    ) -> Array:
        """The solutions, which are zero off the active columns. Iteration starts at the guess."""
        index = active[0].nonzero()[0] if len(active) == 1 else np.flatnonzero(active.any(0))
        if len(alphas) == 1:
            columns, size, alpha = self.columns, len(index), alphas[0]
            rows_fewer = isinstance(columns, RowColumns) and size > columns.rows + 20 + len(
                self._free
            )
            if rows_fewer and alpha * self._least_l2 > SAFE_DIVISOR:
                return self._by_rows(active[0], alpha, sides * active, jitter)
            pivotable = alpha * self._least_l2 > SAFE_PIVOT and not len(self._free)
            if self.reuse and size > DIRECT_LIMIT and pivotable and len(self.l2) <= DENSE_LIMIT:
                return self._by_table(active[0], alpha, sides[0], guess[0] * active[0])[None]
        return self._directly(index, active, alphas, sides, jitter)

    def _directly(
        self, index: Array, active: Array, alphas: Array, sides: Array, jitter: float
    ) -> Array:
        """All systems in one call, each padded with rows of the identity."""
        if len(self.l2) > DENSE_LIMIT or (8 * len(index) < len(self.l2) and not self.reuse):
            block = self.columns.take(index).gram().copy()
        else:
            block = self.gram.take(index, axis=0).take(index, axis=1)
        ridge, solved = np.maximum(alphas[:, None] * self.l2[index], jitter), np.zeros(active.shape)
        if len(alphas) == 1:
            block.flat[:: len(index) + 1] += ridge[0]
            solved[0][index] = np.linalg.solve(block, sides[0][index])
            return solved
        mask = active[:, index]
        blocks = block * mask[:, None]
        blocks.reshape(len(alphas), -1)[:, :: len(index) + 1] += np.where(mask, ridge, 1.0)
        solved[:, index] = np.linalg.solve(blocks, sides[:, index, None])[..., 0] * mask
        return solved

    def _by_rows(self, active: Array, alpha: float, side: Array, jitter: float) -> Array:
        """More active columns than rows: the Woodbury identity gives a system of the rows' size."""
        columns, free = self.columns, self._free[active[self._free]]
        assert isinstance(columns, RowColumns)
        active, rows = active & (self.l2 > 0), columns.rows
        known, kernel = self._kernel or (np.zeros_like(active), np.zeros((rows, rows)))
        for change, sign in ((active & ~known, 1), (known & ~active, -1)):
            index = change.nonzero()[0]
            if len(index):
                kernel += sign * columns.take(index).kernel(self.l2[index] ** -0.5)
        self._kernel = active, kernel
        inverse = np.divide(1, self.l2, out=np.zeros(len(active)), where=active)
        system, wanted = kernel.copy(), columns.forward(side * inverse)[0]
        system.flat[:: rows + 1] += alpha
        if len(free):  # columns with no ridge to divide by stay on as unknowns
            border, corner = columns.take(free).forward(np.eye(len(free))), np.eye(len(free))
            system = np.block([[system, border.T], [border, -jitter / alpha * corner]])
            wanted = np.append(wanted, side[0, free])
        dual = np.linalg.solve(system, wanted)
        solved = (side - columns.backward(dual[None, :rows])) * inverse / alpha
        solved[0, free] = -dual[rows:] / alpha
        return solved

    def _by_table(self, active: Array, alpha: float, side: Array, solved: Array) -> Array:
        """Conjugate gradients, preconditioned by a table swept with a nearby ridge."""
        if self._table is None:
            ridged = self.gram.copy()
            ridged.flat[:: len(side) + 1] += AHEAD * alpha * self.l2
            self._table, self._spent = (Tableau(GramColumns(ridged), len(side)), AHEAD * alpha), 0
        tableau, swept_alpha = self._table
        tableau.move_to(active)
        excess = (alpha - swept_alpha) * self.l2
        residual = (side - solved @ self.gram - alpha * self.l2 * solved) * active
        direction, image, energy = np.zeros_like(side), np.zeros_like(side), np.inf
        goal = 1e-25 * (side * active) @ side
        for rounds in range(50):  # noqa: B007
            if residual @ residual <= goal:
                break
            step = tableau.transform(residual) * active
            energy, before = residual @ step, energy
            direction = step + energy / before * direction
            image = residual + energy / before * image  # the swept matrix times the direction
            response = image + excess * direction
            length = energy / (direction @ response)
            solved += length * direction
            residual -= length * response
        # A new table costs about as much as one round for every five active columns.
        self._spent += max(rounds - FRESH_ROUNDS, 0)
        if 5 * self._spent > np.count_nonzero(active) and alpha < swept_alpha:
            self._table = None
        return solved
