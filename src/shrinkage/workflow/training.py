"""Tune and fit each model for each outer split, and once more on all rows.

`selection/nesting.py` explains the splits. No coefficient, scaling or choice rests on a split's
test rows. Two things are shared by all splits: the schema, which is learned without the target, and
the ends of each grid of alphas, which only say where to look.
"""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from shrinkage.data.dataset import Dataset
from shrinkage.data.prediction import linear_predictor
from shrinkage.data.problem import Problem
from shrinkage.data.rows import Batch, total
from shrinkage.data.storage import Array
from shrinkage.errors import ConvergenceWarning
from shrinkage.estimators.fitting import run_solver, warn_if_short
from shrinkage.selection.curve import Curve
from shrinkage.selection.foldless import Foldless
from shrinkage.selection.folds import Split
from shrinkage.selection.nesting import tune_within
from shrinkage.selection.tuning import Candidate, choose, tune
from shrinkage.solvers.descent import Descent
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.result import Fits
from shrinkage.solvers.solve import Solver
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.reading import TypedBatch
from shrinkage.tables.schema import Schema
from shrinkage.tables.target import Target
from shrinkage.workflow.assessment import Predictors
from shrinkage.workflow.candidates import Lineup
from shrinkage.workflow.datasets import dataset_of
from shrinkage.workflow.extremes import Fences, clipped
from shrinkage.workflow.fold_plan import FoldPlan, fold_plan
from shrinkage.workflow.preparation import Prepared
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import ModelName, Settings


@dataclass(frozen=True)
class TunedFit:
    """One model, as one split tuned and fitted it."""

    model: ModelName
    objective: Objective  # with `alpha`, as the model's estimator would take it
    alpha: float
    standard_l1_ratio: float | None  # the elastic net's mix on y / sd(y), if it was tuned so
    curve: Curve | None  # None if there was nothing to choose
    fits: Fits
    losses: Array | None  # by epoch, for a teaching solver


@dataclass(frozen=True)
class Trained:
    plan: FoldPlan
    outer: list[Predictors]  # for each outer split
    final: Predictors
    tuned: list[TunedFit]  # the final split's models
    problem: Problem  # that they were fitted to
    outliers: int  # rows that they were not

    @property
    def chosen(self) -> TunedFit:
        return self.tuned[self.final.chosen]


def train(prepared: Prepared, settings: Settings, runner: Runner) -> Trained:
    """Each outer split's predictors, and the final models."""
    sample, target = prepared.profile.sampled, prepared.schema.target
    plan = fold_plan(sample, target.values(sample.frame), prepared.fold_column, settings)
    lineup, predictors = Lineup.of(settings, len(prepared.schema.labels())), []
    for splits, schema, dataset in _datasets(prepared, plan, lineup, settings):
        candidates = lineup.candidates(dataset.problem(splits[-1].train), settings)
        curves_by_split = _curves(dataset, plan, splits, candidates, settings, runner)
        of_dataset = []
        for split, curves in zip(splits, curves_by_split, strict=True):
            problem, is_final = dataset.problem(split.train), split == plan.nesting.final
            tuned = _tuned_fits(problem, lineup, candidates, curves, settings, quietly=not is_final)
            of_dataset.append(_predictors(schema, tuned, problem))
            if is_final:
                outliers = dataset.problem().count - problem.count if settings.drop_outliers else 0
                final_fits, final_problem = tuned, problem
        predictors += (
            _smeared(dataset, target, splits, of_dataset) if target.transform else of_dataset
        )
    *outer, final = predictors
    return Trained(plan, outer, final, final_fits, final_problem, outliers)


def _datasets(
    prepared: Prepared, plan: FoldPlan, lineup: Lineup, settings: Settings
) -> Iterator[tuple[list[Split], Schema, Dataset]]:
    """All splits share one pass over the rows, unless each must learn its own quantiles."""
    splits, folds = [*plan.nesting.outer, plan.nesting.final], plan.nesting.folds
    table, schema, scales = prepared.table, prepared.schema, {o.scale for o in lineup.objectives}
    if not (settings.clip or settings.drop_outliers):
        fold_of = partial(_fold_or_outlier, plan, prepared.wild_targets)
        yield splits, schema, dataset_of(table, Encoder(schema), fold_of, folds + 1, scales)
        return
    sample_folds = plan.fold_of(prepared.profile.sampled)
    for split in splits:
        training = prepared.profile.sample.filter(np.isin(sample_folds, split.train))
        its_schema = clipped(schema, training) if settings.clip else schema
        fences = Fences.of(schema, training) if settings.drop_outliers else prepared.wild_targets
        fold_of = partial(_fold_or_outlier, plan, fences)
        yield (
            [split],
            its_schema,
            dataset_of(table, Encoder(its_schema), fold_of, folds + 1, scales),
        )


def _fold_or_outlier(plan: FoldPlan, fences: Fences, batch: TypedBatch) -> Array:
    """Outliers get one more fold of their own, which neither trains nor chooses alpha."""
    return np.where(fences.outside(batch.frame), plan.nesting.folds, plan.fold_of(batch))


def _curves(
    dataset: Dataset,
    plan: FoldPlan,
    splits: list[Split],
    candidates: list[Candidate],
    settings: Settings,
    runner: Runner,
) -> Sequence[list[Curve] | None]:
    """For each split, each candidate's curve from its training rows; None if there is no choice."""
    if len(candidates) == 1 and settings.alpha is not None:
        return [None] * len(splits)
    if settings.select == "cv":
        inner = [plan.nesting.inner(split.train) for split in splits]
        track = partial(runner.track, doing="Cross-validating")
        curves, shortfall = tune_within(dataset, inner, candidates, track)
    else:
        curves, shortfall = [], 0.0
        for split in runner.track(splits, "Choosing"):
            problem = dataset.problem(split.train)
            solvers = [Solver(problem, candidate.objective) for candidate in candidates]
            its_curves, its_shortfall = tune(Foldless(solvers, settings.select), candidates)
            curves, shortfall = curves + its_curves, max(shortfall, its_shortfall)
    warn_if_short(shortfall, "A fit used to choose alpha")
    return curves


def _tuned_fits(
    problem: Problem,
    lineup: Lineup,
    candidates: list[Candidate],
    curves: list[Curve] | None,
    settings: Settings,
    quietly: bool,
) -> list[TunedFit]:
    """Each model at its own best. `quietly` leaves a descent's messages to the final fit."""
    tuned = []
    for model, places in lineup.places.items():
        choice = choose(curves, settings.rule, places) if curves else None
        candidate = candidates[choice.candidate if choice else 0]
        asked = candidate.objective
        objective, factor = asked.on_plain_target(problem.y_unit.item())
        alpha = float(factor * (choice.alpha if choice else candidate.alphas[0]))
        curve = replace(choice.curve, alphas=factor * choice.curve.alphas) if choice else None
        solver = Solver(problem, objective)
        start = _along_the_grid(solver, curve, alpha) if curve and not lineup.descent else None
        fits, losses = _fit_once(solver, alpha, start, lineup.descent, quietly)
        ratio = asked.l1_ratio if asked.standard_target else None
        tuned.append(TunedFit(model, objective, alpha, ratio, curve, fits, losses))
    return tuned


def _along_the_grid(solver: Solver, curve: Curve, alpha: float) -> Array | None:
    """A start for the elastic net, whose one leap to a weak penalty stalls on dependent columns."""
    if not 0 < solver.objective.l1_ratio < 1:
        return None
    return solver.fits(curve.alphas[curve.alphas >= alpha]).full_coefs()[:, -1]


def _fit_once(
    solver: Solver, alpha: float, start: Array | None, descent: Descent | None, quietly: bool
) -> tuple[Fits, Array | None]:
    with warnings.catch_warnings():
        if descent and quietly:
            warnings.simplefilter("ignore", ConvergenceWarning)
            descent = replace(descent, progress=None)
        fits, histories = run_solver(solver, np.array([alpha]), descent, start)
    return fits, histories[0].losses if histories else None


def _predictors(schema: Schema, tuned: list[TunedFit], problem: Problem) -> Predictors:
    curves = [each.curve for each in tuned if each.curve]
    return Predictors(
        schema,
        coefs=np.array([each.fits.full_coefs().ravel() for each in tuned]),
        intercepts=np.array([each.fits.intercepts.item() for each in tuned]),
        chosen=choose(curves, "min").candidate if curves else 0,
        baseline=problem.y_centre.item(),
    )


def _smeared(
    dataset: Dataset, target: Target, splits: list[Split], predictors: list[Predictors]
) -> list[Predictors]:
    """exp(mean log y) is below the mean of y. Duan's factor, mean exp(residual), makes it up."""
    sums = dataset.rows.reduce(partial(_smearing_sums, target, splits, predictors), total)
    return [
        replace(
            each,
            intercepts=each.intercepts + target.transformed(means[:-1]),
            baseline=means.item(-1),
        )
        for each, means in zip(predictors, sums[:, :-1] / sums[:, -1:], strict=True)
    ]


def _smearing_sums(
    target: Target, splits: list[Split], predictors: list[Predictors], batch: Batch
) -> Array:
    """By split, over its training rows: sums of each model's exp(residual), of y, and of 1."""
    sums = []
    for split, each in zip(splits, predictors, strict=True):
        weight = batch.within(split.train).weights
        residuals = batch.y - linear_predictor(batch.X, each.coefs, each.intercepts)
        logs = np.column_stack([residuals, batch.y, np.zeros(len(batch))])
        sums.append(weight[weight > 0] @ target.predicted(logs[weight > 0]))
    return np.array(sums)
