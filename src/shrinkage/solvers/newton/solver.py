"""The way in to Newton's method: one objective on one problem, under any other family."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shrinkage.data.passes import Passes, alone
from shrinkage.data.problem import DesignProblem, Problem
from shrinkage.data.storage import ALL, Array
from shrinkage.solvers.elastic_net import NetPenalty
from shrinkage.solvers.newton.null_model import Prepared, with_null_model
from shrinkage.solvers.newton.path import Anchors, PathSolver
from shrinkage.solvers.newton.rotation import in_span_of_rows
from shrinkage.solvers.newton.stack import NoOptimum, Reached, Stack
from shrinkage.solvers.newton.survey import sample_of, surveyed
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.result import Fits, Solution
from shrinkage.solvers.solve import Solver


class NewtonSolver(Solver):
    """The problem gives the columns' statistics and the rows; its least squares go unused."""

    def __init__(self, problem: Problem, objective: Objective) -> None:
        super().__init__(problem, objective)
        self.family, self.is_ridge = objective.family, False
        self._prepared: Prepared | None = None

    @property
    def prepared(self) -> Prepared:
        return alone(self.problem.source, self.prepare())

    @property
    def top(self) -> float:
        return self.prepared.path.top * self.curvature

    @property
    def curvature(self) -> float:
        return self.prepared.survey.unit

    @property
    def null_means(self) -> Array:
        """What a model without features predicts at an offset of 0, for each output."""
        return self.family.mean(self.prepared.survey.intercepts[:, None])[:, 0]

    def fits(self, alphas: Array, start: Array | None = None) -> Fits:
        """A `start` has a row for each output: the slopes, and then the intercept."""
        self.require_optimum()
        guide = None if start is None else Anchors(alphas[-1:], start.reshape(1, -1))
        return alone(self.problem.source, self.job(alphas, guide))

    def onward(self, alphas: Array, above: float, earlier: Fits) -> Fits:
        return alone(self.problem.source, self.job(alphas, above=(above, rows_of(earlier)[-1])))

    def require_optimum(self) -> None:
        if self.prepared.survey.is_at_edge:
            means = self.prepared.survey.means
            cause = (
                "a class has no rows" if len(means) > 1 else f"y is {means.item():g} in every row"
            )
            raise NoOptimum(f"There is no optimum: {cause}, which only an infinite intercept fits.")

    def prepare(self) -> Passes[Prepared]:
        """Survey the target and fit the null model, once."""
        if self._prepared is None:
            survey = yield from surveyed(self.problem, self.family)
            self._prepared = yield from with_null_model(survey, self.penalty, self.objective)
        return self._prepared

    def sketch(self, alphas: Array) -> Passes[Anchors | None]:
        """Rough fits in the caller's units, to guide those to similar rows; None if they cannot."""
        prepared = yield from self.prepare()
        alphas = np.unique(alphas / self.curvature)[::-1]
        alphas = alphas[(alphas > 0) & (alphas < prepared.path.top)]
        likelihood = prepared.path.likelihood
        takes_guides = likelihood.size.takes_guides or likelihood.held is None
        has_own_starts = prepared.path.screens or self._rotates(len(alphas))
        if has_own_starts or not takes_guides or prepared.survey.is_at_edge or not len(alphas):
            return None
        on_sample = yield from self._on_sample(prepared)
        anchors = yield from (on_sample or prepared.path).anchors(alphas)
        if on_sample:
            anchors = yield from prepared.path.refined(anchors, alphas)
        return Anchors(anchors.alphas * self.curvature, self._plain(anchors.coefs))

    def job(
        self, alphas: Array, guide: Anchors | None = None, above: tuple[float, Array] | None = None
    ) -> Passes[Fits]:
        """The fits. Where the null model has no optimum, they come as near as need be.

        `above` is a larger alpha and its fit, in the caller's units, from which the path goes on.
        """
        prepared = yield from self.prepare()
        path, unit = prepared.path, prepared.survey.unit
        distinct, places = np.unique(-alphas / unit, return_inverse=True)
        distinct = -distinct
        is_null = distinct >= path.top
        penalised = distinct[~is_null & (distinct > 0)]
        runs = [prepared.null] * int(np.count_nonzero(is_null))
        if len(penalised):
            onward = path if guide or len(penalised) > 1 else replace(path, only_alpha=penalised[0])
            if above and penalised[0] < above[0] / unit < path.top:
                onward = yield from path.resumed(above[0] / unit, self._standard(above[1]))
            anchors = yield from self._anchors(replace(prepared, path=onward), penalised, guide)
            runs += yield from onward.exact(penalised, anchors)
        if not is_null[-1] and distinct[-1] == 0:
            free = NetPenalty.bounds_only(path.likelihood.width, path.penalty.bounds)
            stack = Stack(path.likelihood, free, np.ones(1), replace(path.goal, may_run_away=True))
            start = runs[-1].coefs[-1:] if runs else path.null[None]
            runs.append((yield from stack.solve(start, path.null)))
        return self._as_fits(prepared, runs, places, alphas)

    def _anchors(self, prepared: Prepared, alphas: Array, guide: Anchors | None) -> Passes[Anchors]:
        path = prepared.path
        if path.screens:
            return (yield from path.anchors(alphas))
        if self._rotates(len(alphas)) and isinstance(self.problem, DesignProblem):
            return (yield from in_span_of_rows(self.problem, path, alphas))
        if guide is not None:
            rough = Anchors(guide.alphas / self.curvature, self._standard(guide.coefs))
        elif on_sample := (yield from self._on_sample(prepared)):
            rough = yield from on_sample.anchors(alphas)
        elif len(alphas) == 1:
            return Anchors(alphas, path.null[None])
        else:
            return (yield from path.anchors(alphas))
        return (yield from path.refined(rough, alphas)) if path.is_dense(alphas) else rough

    def _rotates(self, fits: int) -> bool:
        penalty, likelihood = self.penalty, self.prepared.survey.likelihood
        is_ridge = penalty.l2.all() and not penalty.in_norm.any() and penalty.bounds is None
        return bool(is_ridge and self.problem.inverse_unit.any()) and likelihood.size.rotates(fits)

    def _on_sample(self, prepared: Prepared) -> Passes[PathSolver | None]:
        """The same problem on fewer rows, if that saves much."""
        path, problem = prepared.path, self.problem
        rows = path.likelihood.size.sample_rows(in_batches=path.likelihood.held is None)
        if rows is None:
            return None
        sample = yield from sample_of(prepared.survey, problem.weight, rows)
        if not sample.count:
            return None
        _, losses = yield from sample.pulls(path.null[None], with_loss=True)
        goal = replace(path.goal, null_loss=max(losses.item(), 0))
        return replace(path, likelihood=sample, goal=goal)

    @property
    def _origin(self) -> Array:
        return self.prepared.survey.origin

    def _plain(self, coefs: Array) -> Array:
        """Rows of coefficients, from unit-variance columns to the caller's."""
        plain = coefs.reshape(-1, self.problem.features + 1).copy()
        plain[:, :-1] *= self.problem.inverse_unit
        plain[:, -1] -= plain[:, :-1] @ self._origin
        return plain.reshape(coefs.shape)

    def _standard(self, plain: Array) -> Array:
        """The other way."""
        inverse = self.problem.inverse_unit
        coefs = plain.reshape(-1, len(inverse) + 1).copy()
        coefs[:, -1] = (coefs[:, -1] + coefs[:, :-1] @ self._origin) * self.problem.intercept
        coefs[:, :-1] *= (inverse > 0) / np.where(inverse > 0, inverse, 1)
        return coefs.reshape(plain.shape)

    def _as_fits(
        self, prepared: Prepared, runs: Sequence[Reached], places: Array, alphas: Array
    ) -> Fits:
        outputs, unit = self.family.outputs, prepared.survey.unit
        coefs, losses, gaps, certified, steps = (
            np.concatenate([getattr(run, name) for run in runs])[places]
            for name in ("coefs", "losses", "gaps", "certified", "steps")
        )
        coefs = coefs.reshape(len(places), outputs, -1).swapaxes(0, 1)
        # What all classes share changes no probability, so only an L1 part gains by it.
        if outputs > 1 and self.penalty.bounds is None:
            is_smooth = np.append(~self.penalty.in_norm, False)
            coefs = coefs - coefs.mean(0) * (is_smooth | (alphas[:, None] == 0))
        gaps, certified, steps = (
            each[None].repeat(outputs, 0) for each in (gaps * unit, certified, steps)
        )
        solution = Solution(ALL, coefs[..., :-1], gaps, certified, steps)
        index, slopes = self.on_callers_columns(solution)
        intercepts = coefs[..., -1] - slopes @ self._origin
        if outputs > 1:
            intercepts -= intercepts.mean(0)
        null_loss = np.full(outputs, prepared.path.goal.null_loss * unit)
        verdicts = gaps, null_loss, certified, steps, losses * unit
        return Fits(self.problem.features, index, slopes, intercepts, *verdicts)


def rows_of(fits: Fits) -> Array:
    """A row for each alpha, as `NewtonSolver` takes a start or a guide."""
    return fits.with_intercepts().reshape(fits.intercepts.shape[1], -1)
