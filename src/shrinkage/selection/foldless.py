"""Choosing alpha from fits on all the rows: by leave-one-out or by an information criterion."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from shrinkage.data.storage import ALL, Array
from shrinkage.selection.criteria import CRITERIA, information_criterion
from shrinkage.selection.cross_validation import Loss
from shrinkage.selection.curve import Candidate, Curve, Errors, View, scan
from shrinkage.selection.leave_one_out import leave_one_out
from shrinkage.solvers.solve import Solver
from shrinkage.solvers.systems import DENSE_LIMIT

METHODS = ("loo", *CRITERIA)


def without_folds(
    solvers: Sequence[Solver],
    grids: Sequence[Array],
    method: str,
    extend: bool,
    loss: Loss | None = None,
    views: Sequence[View] = ((ALL, ALL),),
) -> tuple[list[list[Curve]], float]:
    """A curve for each solver and view, and the worst shortfall of any fit."""
    problem = solvers[0].problem
    if method == "loo" and problem.count < 2:
        raise ValueError("Leave-one-out needs 2 rows of positive weight; got n_samples=1.")
    if any(solver.is_ridge and not solver.ridge.decomposable for solver in solvers):
        raise ValueError(
            f"With sparse X, ridge by {method} needs at most {DENSE_LIMIT} features, or as few "
            "rows and no free feature. Give a number of folds."
        )
    evaluate = partial(_evaluate, solvers, method, loss)
    objectives = [solver.objective for solver in solvers]
    curves, shortfall = scan(evaluate, list(zip(objectives, grids, strict=True)), extend, views)
    if extend and method in CRITERIA and problem.count > problem.features + 1:
        # Only at alpha 0 does an exact relation leave no trace of the other features.
        ends = evaluate([(objective, np.zeros(1)) for objective in objectives])
        curves = [
            [curve.followed_by(end.curve(*view)) for curve, view in zip(own, views, strict=True)]
            for own, end in zip(curves, ends, strict=True)
        ]
    return curves, shortfall


def _evaluate(
    solvers: Sequence[Solver], method: str, loss: Loss | None, candidates: Sequence[Candidate]
) -> list[Errors]:
    by_objective = {id(solver.objective): solver for solver in solvers}
    pairs = [(by_objective[id(objective)], alphas) for objective, alphas in candidates]
    if method == "loo":
        return [leave_one_out(solver, alphas, loss) for solver, alphas in pairs]
    return [information_criterion(solver, alphas, method) for solver, alphas in pairs]
