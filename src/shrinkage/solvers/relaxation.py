"""Least squares on the features that a lasso chose, for the relaxed lasso."""

import numpy as np

from shrinkage.data.columns import GramColumns
from shrinkage.data.problem import Problem
from shrinkage.solvers.active_set import solve_by_active_set
from shrinkage.solvers.certificate import rounding_bound
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.result import Solution
from shrinkage.solvers.systems import ActiveSystems

GAMMAS = (0.0, 0.25, 0.5, 0.75, 1.0)  # the blends that are tried by default, as in glmnet


def refit(problem: Problem, penalty: Penalty, solution: Solution) -> Solution:
    """For each fit of the solution, the unpenalised optimum on its non-zero columns."""
    index, coefs = solution.index, np.zeros_like(solution.coefs)
    columns = GramColumns(problem.columns.take(index).gram())
    unpenalised = NetPenalty.bounds_only(coefs.shape[-1], penalty.take(index).bounds)
    gaps, exact = np.zeros(solution.gaps.shape), np.zeros(solution.gaps.shape, bool)
    for target, (path, refits) in enumerate(zip(solution.coefs, coefs, strict=True)):
        xy, y_unit = problem.xy[target, index], problem.y_unit[target]
        for i, coef in enumerate(path):
            chosen = coef.nonzero()[0]
            if i and np.array_equal(chosen, path[i - 1].nonzero()[0]):
                refits[i] = refits[i - 1]
            elif len(chosen):
                own = unpenalised.take(chosen)
                systems = ActiveSystems(columns.take(chosen), own.l2)
                refits[i, chosen], _ = solve_by_active_set(
                    systems, xy[chosen], own, 0, coef[chosen], y_unit
                )
        # The certificate: no chosen column is correlated with the residual beyond rounding.
        left, mean_square = problem.residuals(index, refits, target)
        pull = unpenalised.pull(refits, left[:, index], 0.0) * (path != 0)
        exact[target] = np.abs(pull).max(1, initial=0) <= rounding_bound(refits, y_unit)
        gaps[target] = np.where(exact[target], 0, mean_square / 2)
    return Solution(index, coefs, gaps, exact, solution.steps)


def blend(lasso: Solution, refitted: Solution, gamma: float) -> Solution:
    """`gamma` of the lasso and the rest of its refit, certified only as well as both are."""
    if gamma == 1:
        return lasso
    coefs = gamma * lasso.coefs + (1 - gamma) * refitted.coefs
    gaps, exact = np.maximum(lasso.gaps, refitted.gaps), lasso.exact & refitted.exact
    return Solution(lasso.index, coefs, gaps, exact, lasso.steps)
