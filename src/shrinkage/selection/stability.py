"""Stability selection (Meinshausen and Bühlmann, 2010): how often half the rows pick a feature."""

from dataclasses import dataclass

import numpy as np

from shrinkage.data.dataset import Dataset
from shrinkage.data.storage import Array
from shrinkage.solvers.grid import default_grid
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.solve import Solver

TALL_CELLS = 20  # half-samples of tall data are unions of this many cells' moments


@dataclass(frozen=True)
class Stability:
    frequencies: Array  # the share of half-samples in which each feature was picked
    threshold: float
    picks: int  # the most features that one half-sample may pick

    @property
    def selected(self) -> Array:
        """The places of the features that reach the threshold."""
        return np.flatnonzero(self.frequencies >= self.threshold)

    @property
    def false_selection_bound(self) -> float:
        """A bound on the expected number of irrelevant features among the selected."""
        return self.picks**2 / ((2 * self.threshold - 1) * len(self.frequencies))


def stability(
    dataset: Dataset,
    objective: Objective,
    samples: int,
    threshold: float,
    picks: int | None,
    seed: int,
) -> Stability:
    """Each half-sample picks the first features to enter its path.

    By default it picks as many as keep the bound on false selections at 1.
    """
    generator = np.random.default_rng(seed)
    counts, depth = np.zeros(0), 0.25
    cells = np.array([cell for cell in range(dataset.cells) if dataset.has_rows([cell])])
    if len(cells) < 4:
        raise ValueError("Stability selection needs at least 4 rows of positive weight.")
    for sample in range(samples):
        if sample % 2 == 0:  # complementary halves, so that every row counts equally
            halves = np.array_split(generator.permutation(cells), 2)
        solver = Solver(dataset.problem(halves[sample % 2].tolist()), objective)
        if not sample:
            counts = np.zeros(solver.problem.features)
            picks = picks or max(1, int(np.sqrt((2 * threshold - 1) * len(counts)) + 1e-9))
        assert picks is not None
        while True:
            alphas = default_grid(solver, int(-40 * np.log(depth)) + 2, depth)
            (solution,) = solver.solve(alphas)
            free = solver.penalty.free[solution.index]  # always in, and not counted as picks
            entered = np.logical_or.accumulate(solution.coefs != 0) & ~free
            enough = entered.sum(1) >= min(picks, len(counts) - np.count_nonzero(free))
            if enough[-1] or depth < 1e-3:
                break
            depth /= 3
        last = int(enough.argmax()) if enough[-1] else len(alphas) - 1
        # Of features that enter between two alphas, the larger are taken to have come first.
        order = np.lexsort((-np.abs(solution.coefs[last]), -entered[: last + 1].sum(0)))[:picks]
        picked = free.copy()
        picked[order] |= entered[last, order]
        counts[solution.index] += picked
        depth = max(0.6 * alphas[last] / alphas[0], 1e-4)  # the next path need go little further
    assert picks is not None
    return Stability(counts / samples, threshold, picks)
