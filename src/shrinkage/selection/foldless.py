"""Choosing alpha from fits on all the rows: by leave-one-out or by an information criterion."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from shrinkage.costs import DENSE_LIMIT
from shrinkage.data.storage import Array
from shrinkage.selection.criteria import CRITERIA, information_criterion
from shrinkage.selection.cross_validation import Measure
from shrinkage.selection.curve import Errors
from shrinkage.selection.headroom import error_within_reach, least_squares_error
from shrinkage.selection.leave_one_out import leave_one_out
from shrinkage.selection.tuning import CHEAP_DECADES, Candidate
from shrinkage.solvers.solve import Solver

METHODS = ("loo", *CRITERIA)


@dataclass(frozen=True)
class Foldless:
    """The judge for one of the `METHODS`. It needs a solver on all the rows for each objective."""

    solvers: Sequence[Solver]
    method: str
    measure: Measure | None = None  # for leave-one-out; by default, the mean squared error
    decades = CHEAP_DECADES
    least_errors: dict[int, Array] = field(default_factory=dict)  # by a solver's identity

    def __post_init__(self) -> None:
        if self.method == "loo" and self.solvers[0].problem.count < 2:
            raise ValueError("Leave-one-out needs 2 rows of positive weight; got n_samples=1.")
        if any(solver.is_ridge and not solver.ridge.has_spectrum for solver in self.solvers):
            raise ValueError(
                f"With sparse X, ridge by {self.method} needs at most {DENSE_LIMIT} features, or "
                "as few rows and no free feature. Give a number of folds."
            )

    @property
    def tries_zero(self) -> bool:
        """Only at alpha 0 does an exact relation leave no trace of the other features."""
        problem = self.solvers[0].problem
        return self.method in CRITERIA and problem.count > problem.features + 1

    def errors(self, candidates: Sequence[Candidate]) -> list[Errors]:
        return [self._errors_of(candidate) for candidate in candidates]

    def _errors_of(self, candidate: Candidate) -> Errors:
        solver = next(each for each in self.solvers if each.objective is candidate.objective)
        alphas = candidate.alphas
        if self.method == "loo":
            errors = leave_one_out(solver, alphas, self.measure)
        else:
            errors = information_criterion(solver, alphas, self.method)
        if not candidate.onward:
            return errors
        last, squared = errors.values[:, -1, 0], self.method == "loo" and self.measure is None
        if id(solver) not in self.least_errors:
            self.least_errors[id(solver)] = least_squares_error(solver.problem)
        weakest, least = solver.solve(alphas[-1:]), self.least_errors[id(solver)]
        reach = error_within_reach(solver, weakest, alphas[-1], last, squared, least)
        return replace(errors, within_reach=reach)
