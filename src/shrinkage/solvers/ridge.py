"""Ridge: a factorisation for one alpha, a spectrum for many, iteration for large sparse X."""

from functools import cached_property

import numpy as np

from shrinkage.data.problem import DesignProblem, Problem
from shrinkage.data.storage import Array
from shrinkage.solvers.conjugate_gradients import conjugate_gradients
from shrinkage.solvers.engine import MAX_ITER
from shrinkage.solvers.spectrum import (
    TRUSTED_CONDITION,
    Spectrum,
    careful_spectrum,
    is_trusted,
    is_wide,
    quick_spectrum,
)
from shrinkage.solvers.systems import DENSE_LIMIT


def is_decomposable(sparse: bool, rows: int, features: int, any_free: bool) -> bool:
    """Whether a spectrum can be had without a huge dense matrix."""
    return not sparse or features <= DENSE_LIMIT or (rows <= DENSE_LIMIT and not any_free)


class RidgeSolver:
    """Minimises |y - Zw|² / 2 + alpha Σ l2ⱼ wⱼ² / 2. At alpha 0 it gives the least such penalty."""

    def __init__(self, problem: Problem, l2: Array) -> None:
        self.problem, self.l2 = problem, l2
        self.decomposable = is_decomposable(problem.sparse, problem.count, len(l2), not l2.all())
        # A careful spectrum is as large as the data made dense.
        self._allows_careful = not problem.sparse or len(l2) <= DENSE_LIMIT

    @cached_property
    def quick(self) -> Spectrum | None:
        return quick_spectrum(self.problem, self.l2) if self.l2.all() else None

    @cached_property
    def careful(self) -> Spectrum:
        return careful_spectrum(self.problem, self.l2)

    def spectrum(self, least_alpha: float) -> Spectrum:
        """The cheapest spectrum that is accurate down to this alpha."""
        quick = self.quick if not self._allows_careful or self._quick_serves(least_alpha) else None
        return quick or self.careful

    def _quick_serves(self, alpha: float) -> bool:
        return alpha > 0 and self.quick is not None and is_trusted(self.quick, alpha)

    def solve(
        self, alphas: Array, targets: Array, max_iter: int | None = None, careful: bool = False
    ) -> tuple[Array, int]:
        """One row of coefficients for each pair of alpha and target, and the steps taken."""
        problem, least = self.problem, float(alphas.min())
        decomposed, one_alpha = "quick" in vars(self), 0 < least == alphas.max()
        if self.decomposable and not careful:
            if problem.sparse and least and not decomposed:
                # Iteration is often quicker. It gets about the time that the other way would take.
                direct = min(problem.count, problem.features) ** 3 / (200 if one_alpha else 15)
                step = problem.entries + 2 * (problem.count + problem.features) + 10_000
                if (budget := int(direct / step / len(alphas))) > 20:
                    coefs, steps = conjugate_gradients(problem, self.l2, alphas, targets, budget)
                    if steps < budget:
                        return coefs, steps
            if (
                one_alpha
                and not decomposed
                and (factorised := self._factorise(least, targets)) is not None
            ):
                return factorised, 1
            if self._quick_serves(least):
                return self.spectrum(least).coefs(alphas, targets), 1
        if self._allows_careful:
            return self.careful.coefs(alphas, targets), 1
        return conjugate_gradients(problem, self.l2, alphas, targets, max_iter or MAX_ITER)

    def _factorise(self, alpha: float, targets: Array) -> Array | None:
        problem = self.problem
        if not is_wide(problem):
            system = problem.columns.gram().copy()
            system.flat[:: len(system) + 1] += alpha * self.l2
            return _solve_if_trusted(system, problem.corr[targets], np.sqrt(len(system)))
        if not self.l2.all():
            return None
        assert isinstance(problem, DesignProblem)
        system, root = problem.columns.kernel(self.l2**-0.5), problem.root
        size = float(np.linalg.norm(system))
        if problem.intercept:  # y has no component along the intercept's direction
            system += size * root * root[:, None]
        system.flat[:: len(system) + 1] += alpha
        dual = _solve_if_trusted(system, problem.y[targets], size)
        return None if dual is None else problem.columns.backward(dual) / self.l2


def _solve_if_trusted(system: Array, sides: Array, size: float) -> Array | None:
    """Solve, with one extra right-hand side whose growth reveals a poor condition number."""
    probe = np.cos(np.arange(len(system)) ** 2.0)
    try:
        solved = np.linalg.solve(system, np.concatenate([sides, probe[None]]).T).T
    except np.linalg.LinAlgError:
        return None
    return solved[:-1] if size * np.abs(solved[-1]).max() < TRUSTED_CONDITION / 10 else None
