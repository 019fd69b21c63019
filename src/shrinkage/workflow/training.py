"""Tune and fit each model for each outer split, and once more on all rows.

`selection/nesting.py` explains the splits. No coefficient, scaling or choice rests on a split's
test rows. All splits share the schema and the knots, which are learned without the target; whether
the target is ever negative or 0; and the ends of each grid of alphas, which only say where to look.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np
from msgspec import structs

from shrinkage.data.dataset import Dataset
from shrinkage.data.problem import Problem
from shrinkage.data.rows import Batch, total
from shrinkage.data.storage import Array
from shrinkage.selection.curve import Curve
from shrinkage.selection.folds import Split
from shrinkage.selection.tuning import Candidate, choose
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.reading import TypedBatch
from shrinkage.tables.schema import Schema
from shrinkage.workflow.candidates import Lineup
from shrinkage.workflow.datasets import dataset_of
from shrinkage.workflow.extremes import Fences, clipped
from shrinkage.workflow.fold_plan import FoldPlan, fold_plan
from shrinkage.workflow.predictors import Entry, Predictor, Predictors, Recipe
from shrinkage.workflow.preparation import Prepared
from shrinkage.workflow.richer.holding import bounded
from shrinkage.workflow.richer.models import with_richer_models
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import ModelName, Settings
from shrinkage.workflow.task import Outcome, Task
from shrinkage.workflow.tuned_fits import Tuned, TunedFit, family_fits, tuned_fits

Curves = Sequence[list[Curve] | None]  # by split, and then by candidate


@dataclass(frozen=True)
class Trained:
    plan: FoldPlan
    outer: list[Outcome]
    final: Outcome
    problem: Problem  # of the final split's linear models
    outliers: int  # rows that are not in it

    @property
    def chosen(self) -> TunedFit:
        return self.final.fits[self.final.chosen]

    @property
    def is_plain(self) -> bool:
        """Whether the chosen model is one of the linear ones, which come first."""
        return self.final.chosen.recipe == next(iter(self.final.fits)).recipe

    @property
    def compared(self) -> list[Entry]:
        """The models that every split has fitted, so that their errors can be measured."""
        return [e for e in self.final.fits if all(e in outcome.fits for outcome in self.outer)]

    def predictors(self, outcome: Outcome) -> Predictors:
        compared = [outcome.fits[entry].predictor for entry in self.compared]
        return Predictors(outcome.fits[outcome.chosen].predictor, compared, outcome.baseline)


def train(prepared: Prepared, settings: Settings, runner: Runner) -> Trained:
    """Each outer split's models, and the final ones."""
    sample, target = prepared.profile.sampled, prepared.schema.target
    plan = fold_plan(sample, prepared.profile.rows, target, prepared.fold_column, settings)
    lineup, outcomes = Lineup.of(settings, prepared.schema), []
    for task in _tasks(prepared, plan, settings, runner):
        encoder, folds = Encoder(task.schema), plan.nesting.folds + 1
        dataset = dataset_of(prepared.table, encoder, task.fold_of, folds, lineup.scales)
        linear, problem = _linear_outcomes(task, dataset, lineup)
        outliers = dataset.problem().count - problem.count if settings.drop_outliers else 0
        del dataset  # the richer models need the memory
        outcomes += with_richer_models(task, linear)
    *outer, final = outcomes
    return Trained(plan, outer, final, problem, outliers)


def _tasks(
    prepared: Prepared, plan: FoldPlan, settings: Settings, runner: Runner
) -> Iterator[Task]:
    """All splits share one pass over the rows, unless each must learn its own quantiles."""
    splits, schema = [*plan.nesting.outer, plan.nesting.final], prepared.schema
    task = partial(Task, prepared, plan.nesting, settings, runner)
    if not (settings.clip or settings.drop_outliers):
        yield task(splits, schema, partial(_fold_or_outlier, plan, prepared.wild_targets))
        return
    sample_folds = plan.fold_of(prepared.profile.sampled)
    for split in splits:
        training = prepared.profile.sample.filter(np.isin(sample_folds, split.train))
        its_schema = clipped(schema, training) if settings.clip else schema
        fences = Fences.of(schema, training) if settings.drop_outliers else prepared.wild_targets
        yield task([split], its_schema, partial(_fold_or_outlier, plan, fences))


def _fold_or_outlier(plan: FoldPlan, fences: Fences, batch: TypedBatch) -> Array:
    """Outliers get one more fold of their own, which neither trains nor chooses alpha."""
    return np.where(fences.outside(batch.frame), plan.nesting.folds, plan.fold_of(batch))


def _linear_outcomes(task: Task, dataset: Dataset, lineup: Lineup) -> tuple[list[Outcome], Problem]:
    """The models on the columns as they are, for each split; and the last split's problem."""
    settings, splits, is_log = task.settings, task.splits, bool(task.schema.target.transform)
    problem = dataset.problem(splits[-1].train)
    candidates = lineup.candidates(problem, settings)
    all_curves = task.curves(dataset, splits, candidates)
    fit_each = _squared_fits if task.schema.target.is_squared else _family_fits
    outcomes = []
    for by_model, baseline in fit_each(task, dataset, lineup, candidates, all_curves):
        fits = {Entry(model, Recipe("linear", is_log)): fit for model, fit in by_model.items()}
        own_curves = [fit.tuned.curve for fit in fits.values() if fit.tuned.curve]
        best = choose(own_curves, "min").candidate if own_curves else 0
        outcomes.append(Outcome(fits, list(fits)[best], baseline))
    return _smeared(task, dataset, outcomes) if is_log else outcomes, problem


def _squared_fits(
    task: Task, dataset: Dataset, lineup: Lineup, candidates: list[Candidate], all_curves: Curves
) -> Iterator[tuple[dict[ModelName, TunedFit], Array]]:
    """For each split: each model's fit, and the baseline."""
    for split, curves in zip(task.splits, all_curves, strict=True):
        problem, quietly = dataset.problem(split.train), split != task.nesting.final
        fits = tuned_fits(problem, task.schema, lineup, candidates, curves, task.settings, quietly)
        yield fits, problem.y_centre


def _family_fits(
    task: Task, dataset: Dataset, lineup: Lineup, candidates: list[Candidate], all_curves: Curves
) -> Iterator[tuple[dict[ModelName, TunedFit], Array]]:
    """The same under another family."""
    wanted = [
        (split.train, _held(task, split), Tuned.of(candidates, curves, places, task.settings, 1.0))
        for split, curves in zip(task.splits, all_curves, strict=True)
        for places in lineup.places.values()
    ]
    found = family_fits(dataset, wanted)
    for _ in task.splits:
        fits, baselines = zip(*islice(found, len(lineup.places)), strict=True)
        yield dict(zip(lineup.places, fits, strict=True)), baselines[0]


def _held(task: Task, split: Split) -> Schema:
    """An exponential grows fast outside the data, so by default it gets a ceiling."""
    if task.settings.wanted_terms != "auto":
        return task.schema
    target = bounded(task.schema.target, task.target_range(split), task.nesting.in_time)
    return structs.replace(task.schema, target=target)


def _smeared(task: Task, dataset: Dataset, outcomes: list[Outcome]) -> list[Outcome]:
    """exp(mean log y) is below the mean of y. Duan's factor, mean exp(residual), makes it up."""
    predictors = [[fit.predictor for fit in outcome.fits.values()] for outcome in outcomes]
    sums = dataset.rows.reduce(partial(_smearing_sums, task.splits, predictors), total)
    averages, smeared = sums[:, :-1] / sums[:, -1:], []
    for split, outcome, (*factors, mean) in zip(task.splits, outcomes, averages, strict=True):
        schema, fits = _held(task, split), {}
        for (entry, fit), factor in zip(outcome.fits.items(), factors, strict=True):
            intercept = fit.predictor.intercept + float(schema.target.transformed(factor))
            fits[entry] = replace(fit, predictor=Predictor(schema, fit.predictor.coefs, intercept))
        smeared.append(Outcome(fits, outcome.chosen, np.array([mean])))
    return smeared


def _smearing_sums(splits: list[Split], predictors: list[list[Predictor]], batch: Batch) -> Array:
    """By split, over its training rows: sums of each model's exp(residual), of y, and of 1."""
    sums, y = [], batch.y[:, 0]
    for split, own in zip(splits, predictors, strict=True):
        weight, target = batch.within(split.train).weights, own[0].schema.target
        logs = np.column_stack([*(y - each.linear(batch.X) for each in own), y, np.zeros(len(y))])
        sums.append(weight[weight > 0] @ target.untransformed(logs[weight > 0]))
    return np.array(sums)
