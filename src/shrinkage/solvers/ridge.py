"""Ridge: a factorisation for one alpha, a spectrum for many, iteration for large sparse X."""

from functools import cached_property

import numpy as np

from shrinkage import costs
from shrinkage.data.problem import DesignProblem, Problem
from shrinkage.data.storage import Array
from shrinkage.solvers.conjugate_gradients import conjugate_gradients
from shrinkage.solvers.fista import fixed_probe
from shrinkage.solvers.spectrum import (
    Spectrum,
    careful_spectrum,
    is_trusted,
    is_wide,
    quick_spectrum,
)
from shrinkage.solvers.tolerances import TRUSTED_CONDITION

PROBE_MARGIN = 10  # one probe can understate the condition number by about this much


class RidgeSolver:
    """Minimises |y - Zw|² / 2 + alpha Σ l2ⱼ wⱼ² / 2. At alpha 0 it gives the least such penalty."""

    def __init__(self, problem: Problem, l2: Array) -> None:
        self.problem, self.l2 = problem, l2
        self.has_spectrum = costs.has_spectrum(problem.sparse, problem.count, len(l2), not l2.all())
        # A careful spectrum is as large as the data made dense.
        self._allows_careful = not problem.sparse or len(l2) <= costs.DENSE_LIMIT
        self._quick: Spectrum | None = None

    def quick(self) -> Spectrum | None:
        """The spectrum of the Gram matrix, unless a feature is free."""
        if self._quick is None and self.l2.all():
            self._quick = quick_spectrum(self.problem, self.l2)
        return self._quick

    @cached_property
    def careful(self) -> Spectrum:
        return careful_spectrum(self.problem, self.l2)

    def spectrum(self, least_alpha: float) -> Spectrum:
        """The cheapest spectrum that is accurate down to this alpha."""
        quick = (
            self.quick() if not self._allows_careful or self._quick_serves(least_alpha) else None
        )
        return quick or self.careful

    def _quick_serves(self, alpha: float) -> bool:
        return alpha > 0 and (quick := self.quick()) is not None and is_trusted(quick, alpha)

    def solve(
        self, alphas: Array, targets: Array, max_iter: int, careful: bool = False
    ) -> tuple[Array, int]:
        """One row of coefficients for each pair of alpha and target, and the steps taken.

        The methods are tried from the cheapest on. `careful` goes straight to the most accurate.
        """
        least = float(alphas.min())
        if self.has_spectrum and least and not careful:
            # Once the spectrum is known, nothing is cheaper.
            for method in () if self._quick else (self._iterated, self._factorised):
                if found := method(alphas, targets):
                    return found
            if self._quick_serves(least):
                return self.spectrum(least).coefs(alphas, targets), 1
        if self._allows_careful:
            return self.careful.coefs(alphas, targets), 1
        iterated = conjugate_gradients(self.problem, self.l2, alphas, targets, max_iter)
        return iterated.coefs, iterated.most_steps

    def _iterated(self, alphas: Array, targets: Array) -> tuple[Array, int] | None:
        """None unless X is sparse, and the steps cost less than a direct solve."""
        problem, distinct = self.problem, len(np.unique(alphas))
        shape = problem.count, problem.features, problem.entries
        if not (problem.sparse and (budget := costs.gradient_steps(*shape, len(alphas), distinct))):
            return None
        found = conjugate_gradients(problem, self.l2, alphas, targets, budget, budget)
        return (found.coefs, found.most_steps) if found.is_within_budget else None

    def _factorised(self, alphas: Array, targets: Array) -> tuple[Array, int] | None:
        """None if the alphas are many, or a system is too near to singular."""
        problem, rising = (
            self.problem,
            np.unique(alphas).tolist(),
        )  # the weakest is likeliest to fail
        if not costs.factorises_each(len(rising)) or (is_wide(problem) and not self.l2.all()):
            return None
        system, ridge, sides, size = self._system()
        solved, diagonal = np.empty((len(alphas), len(system))), system.diagonal().copy()
        for alpha in rising:
            np.fill_diagonal(system, diagonal + alpha * ridge)
            own = alphas == alpha
            if (found := _solve_if_trusted(system, sides[targets[own]], size)) is None:
                return None
            solved[own] = found
        if isinstance(problem, DesignProblem) and is_wide(problem):
            solved = problem.columns.backward(solved) / self.l2
        return solved, 1

    def _system(self) -> tuple[Array, Array | float, Array, float]:
        """On the smaller side: a new matrix, its ridge at alpha 1, each target's side, its norm."""
        problem = self.problem
        if not (isinstance(problem, DesignProblem) and is_wide(problem)):
            return problem.columns.gram().copy(), self.l2, problem.xy, np.sqrt(problem.features)
        kernel, root = problem.columns.kernel(self.l2**-0.5), problem.root
        size = float(np.linalg.norm(kernel))
        if problem.intercept:  # y has no component along the intercept's direction
            kernel += size * root * root[:, None]
        return kernel, 1.0, problem.y, size


def _solve_if_trusted(system: Array, sides: Array, size: float) -> Array | None:
    """Solve, with one extra right-hand side whose growth reveals a poor condition number."""
    probe = fixed_probe(len(system))
    try:
        solved = np.linalg.solve(system, np.concatenate([sides, probe[None]]).T).T
    except np.linalg.LinAlgError:
        return None
    return (
        solved[:-1] if size * np.abs(solved[-1]).max() < TRUSTED_CONDITION / PROBE_MARGIN else None
    )
