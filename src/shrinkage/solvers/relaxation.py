"""Least squares on the features that a lasso chose, for the relaxed lasso."""

import numpy as np

from shrinkage.data.columns import GramColumns
from shrinkage.data.problem import Problem
from shrinkage.data.storage import Array
from shrinkage.solvers.active_set import descend
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.result import Solution
from shrinkage.solvers.systems import ActiveSystems

GAMMAS = (0.0, 0.25, 0.5, 0.75, 1.0)  # the blends that are tried by default, as in glmnet


def refit(problem: Problem, penalty: Penalty, solution: Solution, target: int) -> Array:
    """For each row of the solution, the unpenalised optimum on its non-zero columns."""
    refits, index = np.zeros_like(solution.coefs), solution.index
    gram = problem.columns.take(index).gram()
    corr, penalty = problem.corr[target, index], penalty.take(index)
    for i, coef in enumerate(solution.coefs):
        chosen = coef.nonzero()[0]
        if i and np.array_equal(chosen, solution.coefs[i - 1].nonzero()[0]):
            refits[i] = refits[i - 1]
        elif len(chosen):
            none = np.zeros(len(chosen))
            systems = ActiveSystems(GramColumns(gram).take(chosen), none)
            bounds_only = Penalty(none, none, penalty.take(chosen).bounds)
            start, y_unit = coef[chosen], problem.y_unit[target]
            refits[i, chosen], _ = descend(systems, corr[chosen], bounds_only, 0, start, y_unit)
    return refits
