"""Solve (G + ridge) x = b on the active columns, by whichever way is cheapest at that size."""

from functools import cached_property

import numpy as np

from shrinkage import costs
from shrinkage.data.columns import Columns, GramColumns, RowColumns
from shrinkage.data.storage import Array
from shrinkage.solvers.tableau import Tableau
from shrinkage.solvers.tolerances import HALF_PRECISION, JITTER

SAFE_DIVISOR = 10 * JITTER  # the least ridge that the Woodbury identity may divide by
AHEAD = 0.65  # a tableau is swept at this share of the ridge, to serve the alphas that follow
FRESH_ROUNDS, MOST_ROUNDS = 5, 50  # of conjugate gradients: with a new tableau, and with any
COLUMNS_PER_ROUND = 5  # a new tableau costs one round for every so many active columns
RESIDUAL_SHARE = 1e-25  # of the squared right-hand side: a residual at the level of rounding


class ActiveSystems:
    """The linear systems of one working set. Arguments hold one row per alpha."""

    def __init__(self, columns: Columns, l2: Array, reuse: bool = False) -> None:
        """`reuse` says that many similar systems will follow, so that a tableau pays off."""
        self.columns, self.l2, self.reuse = columns, l2, reuse
        self._free = (l2 == 0).nonzero()[0]
        self._least_l2 = float(l2[l2 > 0].min()) if len(self._free) < len(l2) else 0.0
        self._kernel: tuple[Array, Array] | None = None
        self._tableau: tuple[Tableau, float] | None = None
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
            alpha, size, columns = alphas[0], len(index), self.columns
            least_ridge, penalised = alpha * self._least_l2, size - len(self._free)
            wide = (
                isinstance(columns, RowColumns) and penalised > columns.rows + costs.WOODBURY_MARGIN
            )
            if wide and least_ridge > SAFE_DIVISOR:
                return self._by_rows(active[0], alpha, sides * active, jitter)
            large = size > costs.FRESH_LIMIT and len(self.l2) <= costs.DENSE_LIMIT
            if self.reuse and large and least_ridge > HALF_PRECISION and not len(self._free):
                return self._by_tableau(active[0], alpha, sides[0], guess[0] * active[0])[None]
        return self._directly(index, active, alphas, sides, jitter)

    def _directly(
        self, index: Array, active: Array, alphas: Array, sides: Array, jitter: float
    ) -> Array:
        """All systems in one call, each padded with rows of the identity."""
        if len(self.l2) > costs.DENSE_LIMIT:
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

    def _by_tableau(self, active: Array, alpha: float, side: Array, solved: Array) -> Array:
        """Conjugate gradients, preconditioned by a tableau swept with a nearby ridge."""
        if self._tableau is None:
            ridged = self.gram.copy()
            ridged.flat[:: len(side) + 1] += AHEAD * alpha * self.l2
            self._tableau, self._spent = (Tableau(GramColumns(ridged), len(side)), AHEAD * alpha), 0
        tableau, swept_alpha = self._tableau
        tableau.move_to(active)
        excess = (alpha - swept_alpha) * self.l2
        residual = (side - solved @ self.gram - alpha * self.l2 * solved) * active
        direction, image, energy = np.zeros_like(side), np.zeros_like(side), np.inf
        goal = RESIDUAL_SHARE * (side * active) @ side
        for rounds in range(MOST_ROUNDS):  # noqa: B007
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
        self._spent += max(rounds - FRESH_ROUNDS, 0)
        if COLUMNS_PER_ROUND * self._spent > np.count_nonzero(active) and alpha < swept_alpha:
            self._tableau = None
        return solved
