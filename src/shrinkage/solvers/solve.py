"""The way in to the exact solvers: pick the method, and return to the caller's units."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shrinkage.data.level_problem import LevelProblem
from shrinkage.data.problem import Problem
from shrinkage.data.storage import ALL, EPS, Array, Index
from shrinkage.solvers.certificate import certify
from shrinkage.solvers.elimination import eliminate_path, suits_elimination
from shrinkage.solvers.objective import Objective, penalised
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.relaxation import blend, refit
from shrinkage.solvers.result import Fits, Solution, joined
from shrinkage.solvers.ridge import RidgeSolver
from shrinkage.solvers.screening import Point
from shrinkage.solvers.working_set import null_point, solve_path


class Solver:
    """One objective on one problem, at any alphas."""

    def __init__(self, problem: Problem, objective: Objective) -> None:
        self.objective = objective
        self.problem, self.penalty = penalised(problem, objective)
        self.is_ridge = objective.l1_ratio == 0 and objective.bounds is None

    @cached_property
    def ridge(self) -> RidgeSolver:
        l1, l2, ratio = self.penalty.l1, self.penalty.l2, self.objective.l1_ratio
        return RidgeSolver(self.problem, l2 if ratio < 1 else l1 * l1)

    @cached_property
    def null_points(self) -> list[Point]:
        return [null_point(self.problem, self.penalty, t) for t in range(self.problem.targets)]

    def is_sparse_at(self, alpha: float) -> bool:
        """Whether few enough columns are drawn to enter that a working set will stay small."""
        penalty = self.penalty
        drawn = penalty.pull_at_zero(self.null_points[0].corr) >= alpha * penalty.l1
        return bool(6 * np.count_nonzero(drawn) < self.problem.features)

    def fit(self, alphas: Array) -> Fits:
        """Fit every target at these decreasing alphas, or each at its own row of them."""
        return self.relaxed(self.solve(alphas), [self.objective.gamma])[0]

    def solve(self, alphas: Array) -> list[Solution]:
        """A solution on unit-variance columns for each target."""
        targets = range(self.problem.targets)
        if (by_levels := self._by_elimination(alphas)) is not None:
            return [by_levels]
        if self.is_ridge or not (self.penalty.bounds or (alphas.any() and self._penalises)):
            return self._least_squares(alphas, np.array(targets))
        return [self._path(alphas[t] if alphas.ndim == 2 else alphas, t) for t in targets]

    def relaxed(self, solutions: list[Solution], gammas: Sequence[float]) -> list[Fits]:
        """For each gamma, that share of the solutions plus the rest of their unpenalised refits."""
        if min(gammas) == 1:
            return [self.in_callers_units(solutions)] * len(gammas)
        refits = [refit(self.problem, self.penalty, s, t) for t, s in enumerate(solutions)]
        pairs = list(zip(solutions, refits, strict=True))
        return [self.in_callers_units([blend(*pair, gamma) for pair in pairs]) for gamma in gammas]

    def _by_elimination(self, alphas: Array) -> Solution | None:
        """The solution for a table with many levels, if that method applies and is certified."""
        problem, penalty = self.problem, self.penalty
        if not (isinstance(problem, LevelProblem) and suits_elimination(problem.columns)):
            return None
        if not (alphas.all() and problem.y_unit.item()):
            return None
        y_unit = problem.y_unit.item()
        coefs, steps = eliminate_path(problem.columns, problem.corr[0], penalty, alphas, y_unit)
        certificate = certify(problem, penalty, alphas, ALL, coefs, 0)
        if not certificate.at_rounding.all():
            return None
        counts = np.full(len(alphas), -(-steps // len(alphas)))
        return Solution(ALL, coefs, certificate.gaps, certificate.at_rounding, counts)

    @property
    def _penalises(self) -> bool:
        return self.objective.penalty_factor is None or not self.penalty.free.all()

    def _path(self, alphas: Array, target: int) -> Solution:
        problem, objective = self.problem, self.objective
        count = len(alphas) if self.penalty.bounds else int(np.count_nonzero(alphas))
        start, limits = self.null_points[target], (objective.tol, objective.max_iter)
        path = solve_path(problem, self.penalty, alphas[:count], target, start, *limits)
        if count == len(alphas):
            return path
        (unpenalised,) = self._least_squares(alphas[count:], np.array([target]))
        return joined([(path, count), (unpenalised, len(alphas) - count)], problem.features)

    def _least_squares(self, alphas: Array, targets: Array) -> list[Solution]:
        """Ridge, or any penalty at alpha 0, for all the targets in one go."""
        count = alphas.shape[-1]
        alphas = alphas.ravel() if alphas.ndim == 2 else np.concatenate([alphas] * len(targets))
        pairs = targets.repeat(count)
        penalty = Penalty(np.zeros(self.problem.features), self.ridge.l2)
        for careful in (False, True):
            coefs, steps = self.ridge.solve(alphas, pairs, self.objective.max_iter, careful)
            if not self.is_ridge:  # a lasso's zeros stay exact at alpha 0
                coefs *= np.abs(coefs) > EPS * 8 * np.abs(coefs).sum(1, keepdims=True)
            certificate = certify(self.problem, penalty, alphas, ALL, coefs, pairs)
            if certificate.at_rounding.all() or not self.ridge.decomposable:
                break
        coefs = coefs.reshape(len(targets), count, -1)
        gaps, exact = (
            certificate.gaps.reshape(-1, count),
            certificate.at_rounding.reshape(-1, count),
        )
        counts = np.full(count, steps)
        return [Solution(ALL, *parts, counts) for parts in zip(coefs, gaps, exact, strict=True)]

    def in_callers_units(self, solutions: Sequence[Solution]) -> Fits:
        """One record from a solution for each target."""
        problem, bounds = self.problem, self.objective.bounds
        shape = len(solutions), len(solutions[0].gaps)
        whole = solutions[0]
        if len(solutions) > 1:
            whole = joined([(solution, shape[1]) for solution in solutions], problem.features)
        index: Index = whole.index
        coefs = whole.coefs * problem.inverse_unit[index] + 0.0  # no negative zeros
        if bounds is not None:
            full = np.zeros((len(coefs), problem.features))
            full[:, index] = coefs
            for inner, outer in zip(self.penalty.bounds or (), bounds, strict=True):
                at_bound = (whole.coefs == inner[index]) & (problem.inverse_unit[index] > 0)
                full[:, index] = np.where(at_bound, outer[index], full[:, index])
            index, coefs = ALL, np.clip(full, *bounds)
        coefs = coefs.reshape(*shape, -1)
        intercepts = problem.y_centre[:, None] - coefs @ problem.centre[index]
        gaps, variance = whole.gaps.reshape(shape), problem.y_unit**2
        certified = whole.at_rounding.reshape(shape) | (
            gaps <= self.objective.tol * variance[:, None]
        )
        steps = whole.steps.reshape(shape)
        return Fits(
            problem.features, index, coefs, intercepts, gaps, variance / 2, certified, steps
        )
