"""Stability selection (Meinshausen and Bühlmann, 2010): how often half the rows pick a feature."""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from shrinkage.data.dataset import Dataset
from shrinkage.data.storage import Array
from shrinkage.solvers.grid import default_grid
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.solve import Solver

TALL_FOLDS = 20  # half-samples of tall data are unions of this many folds' moments
SAMPLES, THRESHOLD = 100, 0.75
ALPHAS_PER_FOLDING = 40  # for each factor of e in alpha
# How far down a path goes, as a share of its first alpha: at first, at the most, as a share of
# what the last half-sample needed, and as a share of a try that fell short.
FIRST_DEPTH, DEEPEST, MARGIN, DEEPER = 0.25, 1e-3, 0.6, 1 / 3


@dataclass(frozen=True)
class Stability:
    """What `stability_selection` found."""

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
    seed: int,
    samples: int = SAMPLES,
    threshold: float = THRESHOLD,
    picks: int | None = None,
) -> Stability:
    """Each half-sample picks the first features to enter its path.

    By default it picks as many as keep the bound on false selections at 1.
    """
    generator, picked, depth = np.random.default_rng(seed), [], FIRST_DEPTH
    folds = np.array([fold for fold in range(dataset.folds) if dataset.has_rows([fold])])
    if len(folds) < 4:
        raise ValueError("Stability selection needs at least 4 rows of positive weight.")
    for sample in range(samples):
        if sample % 2 == 0:  # complementary halves, so that every row counts equally
            halves = np.array_split(generator.permutation(folds), 2)
        solver = Solver(dataset.problem(halves[sample % 2].tolist()), objective)
        picks = picks or max(1, isqrt(int(round((2 * threshold - 1) * solver.problem.features, 9))))
        first, needed = _first_to_enter(solver, picks, depth)
        picked.append(first)
        depth = max(MARGIN * needed, DEEPEST / 10)
    assert picks is not None
    return Stability(np.mean(picked, axis=0), threshold, picks)


def _first_to_enter(solver: Solver, picks: int, depth: float) -> tuple[Array, float]:
    """A mask of those features and of the free ones, and the depth at which the last entered."""
    free = solver.penalty.free  # always in, and not counted as picks
    while True:
        alphas = default_grid(solver, int(-ALPHAS_PER_FOLDING * np.log(depth)) + 2, depth)
        solution = solver.solve(alphas)
        (coefs,) = solution.coefs
        entered = np.logical_or.accumulate(coefs != 0) & ~free[solution.index]
        enough = entered.sum(1) >= min(picks, np.count_nonzero(~free))
        if enough[-1] or depth < DEEPEST:
            break
        depth *= DEEPER
    last = int(enough.argmax()) if enough[-1] else len(alphas) - 1
    # Of features that enter between two alphas, the larger are taken to have come first.
    order = np.lexsort((-np.abs(coefs[last]), -entered[: last + 1].sum(0)))[:picks]
    picked = free.copy()
    picked[np.arange(len(free))[solution.index][order[entered[last, order]]]] = True
    return picked, alphas[last] / alphas[0]
