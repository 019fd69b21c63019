"""The way in to the exact solvers. They minimise |y − Zw|² / 2 + alpha · penalty(w).

Z is X with unit-variance columns. A `Problem` holds what is known of Z and y, an `Objective` holds
the caller's options, and `penalised` turns those into the `Penalty`. For the lasso and elastic net:

    Solver.solve → solve_path (working sets) → Engine (homotopy, block pivoting, ...) → certify

Throughout, `xy` is Z'y and `corr` is Z' times a residual: correlations, but in the units of y. The
`pull` on a coefficient is its `corr` less the ridge's gradient. A fit is `exact` if it is optimal
to rounding, and `certified` if it is that or within the tolerance.
"""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from shrinkage import costs
from shrinkage.data.level_problem import LevelProblem
from shrinkage.data.problem import LeastSquares, Problem
from shrinkage.data.storage import ALL, EPS, Array, Index
from shrinkage.solvers.certificate import certify
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.elimination import eliminate_path
from shrinkage.solvers.engine import Engine
from shrinkage.solvers.objective import Objective, penalised
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.relaxation import blend, refit
from shrinkage.solvers.result import BY_ALPHA, BY_TARGET, Fits, Point, Solution, joined
from shrinkage.solvers.ridge import RidgeSolver
from shrinkage.solvers.working_set import null_point, solve_path

MAX_ITER = 20_000  # steps of an iterative solver for each alpha, unless the objective says
ROUNDED_ZERO = 8 * EPS  # of |w|₁: a least-squares slope that is smaller is a zero


class Solver:
    """One objective on one problem, at any alphas.

    Alphas are decreasing: one row for all targets, or one row for each.
    """

    def __init__(self, problem: Problem, objective: Objective) -> None:
        self.objective, self.max_iter = objective, objective.max_iter or MAX_ITER
        self.problem, self.penalty = penalised(problem, objective)
        self.is_ridge = objective.l1_ratio == 0 and objective.bounds is None

    @cached_property
    def ridge(self) -> RidgeSolver:
        """It also serves alpha 0, where it picks among equal fits by the penalty's own scale."""
        l1, l2 = self.penalty.l1, self.penalty.l2
        return RidgeSolver(self.problem, l2 if self.objective.l1_ratio < 1 else l1 * l1)

    @cached_property
    def null_points(self) -> list[Point]:
        return [null_point(self.problem, self.penalty, t) for t in range(self.problem.targets)]

    @property
    def top(self) -> float:
        """The alpha at which the first feature enters."""
        return max(point.alpha for point in self.null_points)

    @property
    def curvature(self) -> float:
        """Of a row's loss, in its linear predictor. A ridge is strong or weak beside it."""
        return 1.0

    def require_optimum(self) -> None:
        """Raise an error if the target admits none. Under squared loss it always does."""

    def share_drawn(self, alpha: float) -> float:
        """The share of the columns that are pulled to enter the null model at this alpha."""
        _, penalty = self._posed
        return penalty.share_drawn(self.null_points[0].corr, alpha)

    def fits(self, alphas: Array, start: Array | None = None) -> Fits:
        """The answer in the caller's units. So is a warm `start`, a row for each target."""
        return self._fits(alphas, start, 0.0)

    def onward(self, alphas: Array, above: float, earlier: Fits) -> Fits:
        """The same, where the path goes on from earlier fits whose last alpha was `above`."""
        return self._fits(alphas, earlier.at(-1).full_coefs()[:, 0], above)

    def _fits(self, alphas: Array, start: Array | None, above: float) -> Fits:
        if start is not None:
            inverse = self.problem.inverse_unit
            start = np.divide(start, inverse, out=np.zeros(start.shape), where=inverse > 0)
        return self.relaxed(self.solve(alphas, start, above), [self.objective.gamma])[0]

    def solve(self, alphas: Array, start: Array | None = None, above: float = 0.0) -> Solution:
        """The answer on unit-variance columns, perhaps from a warm start near the first alpha's.

        If the start is the optimum at a larger alpha, `above` is that alpha, and the path goes on.
        """
        if (by_elimination := self._by_elimination(alphas)) is not None:
            return by_elimination
        targets = np.arange(self.problem.targets)
        if self._is_linear_system(alphas):
            return self._least_squares(alphas, targets)
        paths = [
            self._path(
                alphas[t] if alphas.ndim == 2 else alphas,
                t,
                None if start is None else start[t],
                above,
            )
            for t in targets.tolist()
        ]
        return joined(paths, self.problem.features, BY_TARGET)

    def relaxed(self, solution: Solution, gammas: Sequence[float]) -> list[Fits]:
        """For each gamma, that share of the solution plus the rest of its unpenalised refit."""
        if min(gammas) == 1:
            return [self.in_callers_units(solution)] * len(gammas)
        refitted = refit(self.problem, self.penalty, solution)
        return [self.in_callers_units(blend(solution, refitted, gamma)) for gamma in gammas]

    def _is_linear_system(self, alphas: Array) -> bool:
        penalises = alphas.any() and (
            self.objective.penalty_factor is None or not self.penalty.free.all()
        )
        return self.is_ridge or not (penalises or self.penalty.bounds)

    def _by_elimination(self, alphas: Array) -> Solution | None:
        """The solution for a table with many levels, if that method applies and is certified."""
        problem, penalty = self.problem, self.penalty
        if not isinstance(penalty, NetPenalty):
            return None
        if not (isinstance(problem, LevelProblem) and alphas.all() and problem.y_unit.item()):
            return None
        if problem.features - problem.columns.layout.largest > costs.MOST_BESIDE_LEVELS:
            return None
        y_unit = problem.y_unit.item()
        coefs, steps = eliminate_path(problem.columns, problem.xy[0], penalty, alphas, y_unit)
        found = certify(problem, penalty, alphas, ALL, coefs, 0)
        return (
            Solution.of_one(ALL, coefs, found.gaps, found.exact, steps)
            if found.exact.all()
            else None
        )

    def _path(self, alphas: Array, target: int, start: Array | None, above: float) -> Solution:
        """Alpha 0 is least squares, unless there are bounds."""
        count = len(alphas) if self.penalty.bounds else int(np.count_nonzero(alphas))
        parts = [self._penalised_path(alphas[:count], target, start, above)] if count else []
        if count < len(alphas):
            parts.append(self._least_squares(alphas[count:], np.array([target])))
        return joined(parts, self.problem.features, BY_ALPHA)

    @property
    def _posed(self) -> tuple[LeastSquares, Penalty]:
        """What the engine is given."""
        return self.problem, self.penalty

    def _penalised_path(
        self, alphas: Array, target: int, start: Array | None, above: float
    ) -> Solution:
        (problem, penalty), point, warm = self._posed, self.null_points[target], False
        if start is not None and 0 < (above or alphas[0]) < point.alpha:
            coef, warm = penalty.clip(start), not above
            corr = problem.residuals(ALL, coef[None], target)[0][0]
            point = Point(above or alphas[0], coef, corr)
        tol, many_alphas = self.objective.tol, len(alphas) > 1
        engine = Engine(problem, penalty, target, tol, self.max_iter, many_alphas, warm)
        return solve_path(engine, alphas, point)

    def _least_squares(self, alphas: Array, targets: Array) -> Solution:
        """Ridge, or any penalty at alpha 0, for all the targets in one go."""
        shape = len(targets), alphas.shape[-1]
        # One entry for each pair of target and alpha.
        alphas = alphas.ravel() if alphas.ndim == 2 else np.concatenate([alphas] * len(targets))
        targets = targets.repeat(shape[1])
        penalty = NetPenalty(np.zeros(self.problem.features), self.ridge.l2)
        for careful in (False, True):
            coefs, steps = self.ridge.solve(alphas, targets, self.max_iter, careful)
            if not self.is_ridge:
                coefs *= np.abs(coefs) > ROUNDED_ZERO * np.abs(coefs).sum(1, keepdims=True)
            found = certify(self.problem, penalty, alphas, ALL, coefs, targets)
            if found.exact.all() or not self.ridge.has_spectrum:
                break
        gaps, exact = found.gaps.reshape(shape), found.exact.reshape(shape)
        return Solution(ALL, coefs.reshape(*shape, -1), gaps, exact, np.full(shape, steps))

    def in_callers_units(self, solution: Solution) -> Fits:
        """Undo the scaling of the columns, and recover the intercepts that centring removed."""
        problem, (index, coefs) = self.problem, self.on_callers_columns(solution)
        intercepts = problem.y_centre[:, None] - coefs @ problem.centre[index]
        variance, gaps = problem.y_unit**2, solution.gaps
        certified = solution.exact | (gaps <= self.objective.tol * variance[:, None])
        return Fits(
            problem.features,
            index,
            coefs,
            intercepts,
            gaps,
            variance / 2,
            certified,
            solution.steps,
        )

    def on_callers_columns(self, solution: Solution) -> tuple[Index, Array]:
        """The slopes without the scaling of the columns, and which columns they cover."""
        coefs = (
            solution.coefs * self.problem.inverse_unit[solution.index] + 0.0
        )  # no negative zeros
        if self.objective.bounds is None:
            return solution.index, coefs
        return ALL, self._exactly_within_bounds(solution, coefs)

    def _exactly_within_bounds(self, solution: Solution, coefs: Array) -> Array:
        """All columns' coefficients. One that is at a bound gets the caller's very number."""
        assert self.penalty.bounds and self.objective.bounds
        index, used = solution.index, self.problem.inverse_unit[solution.index] > 0
        for scaled, given in zip(self.penalty.bounds, self.objective.bounds, strict=True):
            coefs = np.where((solution.coefs == scaled[index]) & used, given[index], coefs)
        full = np.zeros((*solution.gaps.shape, self.problem.features))
        full[..., index] = coefs
        return np.clip(full, *self.objective.bounds)
