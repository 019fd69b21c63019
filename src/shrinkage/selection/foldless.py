"""Choosing alpha from fits on all the rows: by leave-one-out or by an information criterion."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shrinkage.data.storage import ALL, Array
from shrinkage.selection.criteria import CRITERIA, information_criterion
from shrinkage.selection.cross_validation import Loss
from shrinkage.selection.curve import Candidate, Curve, Errors, View, scan
from shrinkage.selection.headroom import error_within_reach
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
    equal_lengths: bool = False,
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
    evaluate = partial(_evaluate, solvers, method, loss, extend)
    objectives = [solver.objective for solver in solvers]
    candidates = list(zip(objectives, grids, strict=True))
    curves, shortfall = scan(evaluate, candidates, extend, views, equal_lengths=equal_lengths)
    if extend and method in CRITERIA and problem.count > problem.features + 1:
        # Only at alpha 0 does an exact relation leave no trace of the other features.
        ends = evaluate([(objective, np.zeros(1)) for objective in objectives])
        curves = [
            [curve.followed_by(end.curve(*view)) for curve, view in zip(own, views, strict=True)]
            for own, end in zip(curves, ends, strict=True)
        ]
    return curves, shortfall


def _evaluate(
    solvers: Sequence[Solver],
    method: str,
    loss: Loss | None,
    look_beyond: bool,
    candidates: Sequence[Candidate],
) -> list[Errors]:
    by_objective, found = {id(solver.objective): solver for solver in solvers}, []
    for objective, alphas in candidates:
        solver = by_objective[id(objective)]
        if method == "loo":
            errors = leave_one_out(solver, alphas, loss)
        else:
            errors = information_criterion(solver, alphas, method)
        if look_beyond:
            last, squared = errors.values[:, -1, 0], method == "loo" and loss is None
            reach = error_within_reach(solver, solver.solve(alphas[-1:]), alphas[-1], last, squared)
            errors = replace(errors, within_reach=None if reach is None else reach[:, None])
        found.append(errors)
    return found
