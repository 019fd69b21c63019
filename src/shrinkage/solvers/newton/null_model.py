"""The fit without any penalised feature. It sets the first alpha, and the scale of the gap."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkage.data.passes import Passes
from shrinkage.data.storage import Array
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.newton.path import PathSolver
from shrinkage.solvers.newton.stack import Goal, Reached, Stack
from shrinkage.solvers.newton.survey import Survey
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.tolerances import NEGLIGIBLE_GAP, TINY

MAX_STEPS = 200  # for each alpha, unless the objective says
NULL_GAP = NEGLIGIBLE_GAP / 100  # the null model is itself the fit at the first alpha


@dataclass(frozen=True)
class Prepared:
    survey: Survey
    path: PathSolver
    null: Reached


def with_null_model(survey: Survey, on_features: Penalty, objective: Objective) -> Passes[Prepared]:
    """The intercepts and the free features are fitted, and all others held nearest to 0."""
    likelihood, outputs = survey.likelihood, objective.family.outputs
    penalty = on_features.with_free_column().repeated(outputs)
    start = np.zeros((outputs, likelihood.features + 1))
    start[:, -1] = survey.intercepts
    start = penalty.clip(start.reshape(1, -1))
    corr, losses = yield from likelihood.pulls(start, with_loss=True)
    max_steps = objective.max_iter or MAX_STEPS
    goal = Goal(max(losses.item(), 0), max(objective.tol, TINY), survey.offset, max_steps)
    null = Reached(start, losses, np.zeros(1), np.ones(1, bool), np.zeros(1, int))

    if survey.is_at_edge and outputs == 1:  # y is the same in every row, and is all but met
        goal = replace(goal, null_loss=0.0)
        path = PathSolver(likelihood, on_features, start[0], 0 * corr[0], 0.0, goal)
        return Prepared(survey, path, null)
    if np.abs(corr[0, penalty.free]).max() > goal.rounding(start).item():
        # If this fit has an optimum, then so has every fit with a penalty.
        may_run_away = bool(on_features.free.any())
        exactly = replace(goal, tol=NULL_GAP, max_steps=MAX_STEPS, may_run_away=may_run_away)
        stack = Stack(likelihood, _pinned(penalty, start[0]), np.ones(1), exactly)
        null = yield from stack.solve(start, start[0])
        corr, goal = stack.corr, replace(goal, null_loss=max(null.losses.item(), 0))

    corr = corr[0] * (np.abs(corr[0]) > goal.rounding(null.coefs))
    has_ridge_alone = (~penalty.in_norm & ~penalty.free).any()  # which leaves nothing at 0
    top = np.inf if has_ridge_alone else penalty.first_alpha(corr)
    path = PathSolver(likelihood, on_features, null.coefs[0], corr, top, goal)
    return Prepared(survey, path, null)


def _pinned(penalty: Penalty, coefs: Array) -> NetPenalty:
    """No penalty, but bounds that hold each penalised coefficient where it is."""
    lower, upper = (np.where(penalty.free, b, coefs) for b in penalty.bounds or (-np.inf, np.inf))
    return NetPenalty.bounds_only(len(coefs), (lower, upper))
