"""Least squares on the features that a lasso chose, for the relaxed lasso."""

import numpy as np

from shrinkage.data.columns import GramColumns
from shrinkage.data.problem import Problem
from shrinkage.solvers.active_set import descend
from shrinkage.solvers.certificate import rounding_bound
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.result import Solution
from shrinkage.solvers.systems import ActiveSystems

GAMMAS = (0.0, 0.25, 0.5, 0.75, 1.0)  # the blends that are tried by default, as in glmnet


def refit(problem: Problem, penalty: Penalty, solution: Solution, target: int) -> Solution:
    """For each row of the solution, the unpenalised optimum on its non-zero columns."""
    refits, index = np.zeros_like(solution.coefs), solution.index
    gram, y_unit = problem.columns.take(index).gram(), problem.y_unit[target]
    corr, penalty = problem.corr[target, index], penalty.take(index)
    none = np.zeros(len(corr))
    bounds_only = Penalty(none, none, penalty.bounds)
    for i, coef in enumerate(solution.coefs):
        chosen = coef.nonzero()[0]
        if i and np.array_equal(chosen, solution.coefs[i - 1].nonzero()[0]):
            refits[i] = refits[i - 1]
        elif len(chosen):
            systems = ActiveSystems(GramColumns(gram).take(chosen), none[chosen])
            own = bounds_only.take(chosen)
            refits[i, chosen], _ = descend(systems, corr[chosen], own, 0, coef[chosen], y_unit)
    # The certificate: no chosen column is correlated with the refit's residual beyond rounding.
    left, mean_square = problem.residuals(index, refits, target)
    pull = bounds_only.pull(refits, left[:, index], 0.0) * (solution.coefs != 0)
    exact = np.abs(pull).max(1, initial=0) <= rounding_bound(refits, y_unit)
    return Solution(index, refits, np.where(exact, 0, mean_square / 2), exact, solution.steps)


def blend(lasso: Solution, refitted: Solution, gamma: float) -> Solution:
    """`gamma` of the lasso and the rest of its refit, certified only as well as both are."""
    if gamma == 1:
        return lasso
    coefs = gamma * lasso.coefs + (1 - gamma) * refitted.coefs
    gaps, exact = np.maximum(lasso.gaps, refitted.gaps), lasso.at_rounding & refitted.at_rounding
    return Solution(lasso.index, coefs, gaps, exact, lasso.steps)
