"""Choose and fit each model in each round, without a look at that round's test rows."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from shrinkage.data.dataset import Dataset
from shrinkage.data.problem import Problem
from shrinkage.data.rows import Batch, total
from shrinkage.data.storage import ALL, Array
from shrinkage.errors import ConvergenceWarning
from shrinkage.estimators.fitting import fit, warn_if_short
from shrinkage.selection.cross_validation import cross_validate
from shrinkage.selection.curve import Candidate, Curve, Errors, scan
from shrinkage.selection.foldless import without_folds
from shrinkage.selection.folds import Split
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.solve import Solver
from shrinkage.tables.profile import NUMBER
from shrinkage.tables.schema import Schema
from shrinkage.workflow.batches import Fences, clipped, dataset_of
from shrinkage.workflow.candidates import Candidates, grids_of
from shrinkage.workflow.fold_plan import Cells, FoldPlan, Round
from shrinkage.workflow.preparation import Prepared
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import Settings


@dataclass(frozen=True)
class Choice:
    """One model as one round tuned and fitted it."""

    objective: Objective
    alpha: float
    curve: Curve | None  # None if there was nothing to choose
    coef: Array
    intercept: float
    gap: float  # as a share of the null loss
    certified: bool
    losses: Array | None  # by epoch, for a teaching solver
    standard_l1_ratio: float | None  # the elastic net's mix on y / sd(y), if it was tuned so


@dataclass(frozen=True)
class Outcome:
    """A round's result. It is small, since it travels to the workers."""

    round: Round
    schema: Schema
    coefs: Array  # one row per model
    intercepts: Array  # under --log-target, these include the correction for the back-transform
    best: int
    mean: float  # of the target in the training rows


@dataclass(frozen=True)
class Final:
    choices: list[Choice]
    problem: Problem
    outliers: int


@dataclass(frozen=True)
class Trainer:
    prepared: Prepared
    plan: FoldPlan
    candidates: Candidates
    settings: Settings
    runner: Runner

    def run(self, schema: Schema) -> tuple[list[Outcome], Final]:
        """An outcome for each round, and more of the final one."""
        outcomes = []
        for rounds, own_schema, dataset in self._datasets(schema):
            grids = grids_of(self.candidates, dataset.problem(rounds[-1].train), self.settings)
            found = []
            for each, curves in zip(rounds, self._curves(dataset, rounds, grids), strict=True):
                problem = dataset.problem(each.train)
                choices = [
                    self._fitted(problem, name, grids, curves, final=not each.test)
                    for name in self.candidates.models
                ]
                best = np.argmin([c.curve.mean[c.curve.best] if c.curve else 0 for c in choices])
                coefs, intercepts = (
                    np.array([c.coef for c in choices]),
                    np.array([c.intercept for c in choices]),
                )
                found.append(
                    Outcome(each, own_schema, coefs, intercepts, int(best), problem.y_centre.item())
                )
            if schema.log_target:
                found = _back_transformed(dataset, found)
            outcomes += found
        outliers = dataset.problem().count - problem.count if self.settings.drop_outliers else 0
        return outcomes, Final(choices, problem, outliers)

    def _datasets(self, schema: Schema) -> Iterator[tuple[list[Round], Schema, Dataset]]:
        """All rounds share one pass over the rows, unless each learns its own quantiles."""
        plan, settings, table = self.plan, self.settings, self.prepared.table
        scales = {objective.scale for objective in self.candidates.objectives}
        if not (settings.clip or settings.drop_outliers):
            yield plan.rounds, schema, dataset_of(table, schema, plan.cells, plan.count, scales)
            return
        sample = self.prepared.profile.sample
        cells = plan.cells(sample, sample.get_column(NUMBER).to_numpy())
        for each in plan.rounds:
            training = sample.filter(np.isin(cells, each.train))
            own = clipped(schema, training) if settings.clip else schema
            fences = Fences.of(schema, training) if settings.drop_outliers else Fences({})
            yield (
                [each],
                own,
                dataset_of(table, own, partial(_cells_apart, plan, fences), 2 * plan.count, scales),
            )

    def _curves(
        self, dataset: Dataset, rounds: list[Round], grids: list[Candidate]
    ) -> list[Sequence[Curve | None]]:
        """For each round, the curve of each candidate."""
        settings = self.settings
        if len(grids) == 1 and settings.alpha is not None:
            return [[None]] * len(rounds)
        extend = settings.alpha is None and settings.search != "random"
        if settings.select != "cv":
            by_round = []
            for each in self.runner.track(rounds, "Choosing"):
                problem = dataset.problem(each.train)
                solvers = [Solver(problem, objective) for objective, _ in grids]
                curves, shortfall = without_folds(
                    solvers, [alphas for _, alphas in grids], settings.select, extend
                )
                warn_if_short(shortfall, "A fit used to choose alpha")
                by_round.append([curve for (curve,) in curves])
            return list(by_round)
        # Rounds share training sets: without folds i and j serves round i and round j alike.
        tests: dict[Cells, set[int]] = defaultdict(set)
        inner = [
            [pair for pair in self.plan.inner(r.train) if self._usable(dataset, *pair)]
            for r in rounds
        ]
        if not all(inner):
            raise ValueError("Too few rows have weight to choose a model. Lower --folds.")
        for train, cell in (pair for pairs in inner for pair in pairs):
            tests[train].add(cell)
        order = [(train, cell) for train, cells in tests.items() for cell in sorted(cells)]
        splits = [
            Split(dataset, train, [[cell] for cell in sorted(cells)])
            for train, cells in tests.items()
        ]
        views = [(ALL, np.array([order.index(pair) for pair in pairs])) for pairs in inner]
        curves, shortfall = scan(
            partial(self._validate, splits), grids, extend, views, dataset.moments is not None
        )
        warn_if_short(shortfall, "A fit used to choose alpha")
        return list(zip(*curves, strict=True))

    def _usable(self, dataset: Dataset, train: Cells, cell: int) -> bool:
        return dataset.has_rows(train) and dataset.has_rows([cell])

    def _validate(self, splits: list[Split], grids: Sequence[Candidate]) -> list[Errors]:
        tracked: Iterable[Split] = self.runner.track(splits, "Cross-validating")
        extend = self.settings.alpha is None and self.settings.search != "random"
        return cross_validate(tracked, grids, look_beyond=extend)

    def _fitted(
        self,
        problem: Problem,
        model: str,
        grids: list[Candidate],
        curves: Sequence[Curve | None],
        final: bool,
    ) -> Choice:
        own = [i for i, name in enumerate(self.candidates.names) if name == model]
        best = min(own, key=lambda i: c.mean[c.best] if (c := curves[i]) else 0)
        (objective, alphas), curve = grids[best], curves[best]
        standard_l1_ratio = objective.l1_ratio if objective.standard_target else None
        objective, factor = objective.on_plain_target(problem.y_unit.item())
        curve = curve and replace(curve, alphas=curve.alphas * factor)
        alpha = float(curve.alphas[curve.chosen(self.settings.rule)] if curve else alphas[0])
        descent = self.candidates.descent
        with warnings.catch_warnings():
            if descent and not final:  # the final descent speaks for all
                warnings.simplefilter("ignore", ConvergenceWarning)
                descent = replace(descent, progress=None)
            fits, traces = fit(Solver(problem, objective), np.array([alpha]), descent)
        gap, losses = (
            fits.gaps.item() / (fits.null_loss.item() or 1),
            traces[0].losses if traces else None,
        )
        return Choice(
            objective,
            alpha,
            curve,
            fits.full_coefs()[0, 0],
            fits.intercepts.item(),
            gap,
            not fits.shortfall,
            losses,
            standard_l1_ratio,
        )


def _cells_apart(plan: FoldPlan, fences: Fences, frame: pl.DataFrame, numbers: Array) -> Array:
    """Outliers get cells of their own, which neither train nor choose alpha."""
    return plan.cells(frame, numbers) + plan.count * fences.outside(frame)


def _back_transformed(dataset: Dataset, outcomes: list[Outcome]) -> list[Outcome]:
    """exp(mean log y) is below the mean of y. Duan's smearing factor makes up for it."""
    totals = dataset.rows.reduce(partial(_smearing_sums, outcomes), total)
    return [
        replace(outcome, intercepts=outcome.intercepts + np.log(means[:-1]), mean=means.item(-1))
        for outcome, means in zip(outcomes, totals[:, :-1] / totals[:, -1:], strict=True)
    ]


def _smearing_sums(outcomes: list[Outcome], batch: Batch) -> Array:
    """By round: weighted sums of each model's exp(residual), of the plain target, and of 1."""
    sums = []
    for outcome in outcomes:
        weight = batch.within(outcome.round.train).weights
        residuals = batch.y - batch.X @ outcome.coefs.T - outcome.intercepts
        logs = np.column_stack([residuals, batch.y, np.zeros(len(batch))])
        sums.append(weight[weight > 0] @ np.exp(logs[weight > 0]))
    return np.array(sums)
