"""Fitting each split's choice again, to all rows and all categories, on the terms that it used."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import NamedTuple

import numpy as np
from msgspec import structs

from shrinkage.data.dataset import Dataset
from shrinkage.data.problem import Problem
from shrinkage.data.storage import Array
from shrinkage.selection.cross_validation import side_by_side
from shrinkage.selection.deviance_validation import DevianceValidation
from shrinkage.selection.folds import Split, with_rows
from shrinkage.selection.tuning import Candidate
from shrinkage.solvers.objective import Objective
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.schema import Schema
from shrinkage.workflow.candidates import FAMILY_PER_DECADE, Lineup
from shrinkage.workflow.datasets import dataset_of
from shrinkage.workflow.richer.designs import BEND_PENALTY, PAIR_PENALTY
from shrinkage.workflow.richer.holding import bounded
from shrinkage.workflow.richer.sample import large_categories
from shrinkage.workflow.richer.search import Found
from shrinkage.workflow.task import Outcome, Task
from shrinkage.workflow.tuned_fits import Tuned, TunedFit, family_fits, tuned_fits

DEPTH = 0.1  # of the sample's alpha: more rows bear a weaker penalty
HEADROOM = 10  # times that alpha: a large category's levels may need a stronger one


class Wanted(NamedTuple):
    split: Split
    schema: Schema
    lineup: Lineup
    on_sample: Tuned
    sampled_share: float  # of the rows


def refitted(
    task: Task, held: dict[bool, Schema], found: list[Found], linear: list[Outcome], share: float
) -> list[Found]:
    """Only the chosen models are kept. The sample had this `share` of the training rows."""
    fits: dict[Split, TunedFit] = {}
    for log, schema in held.items():
        sampled = {
            split: own.fits[own.chosen]
            for split, own in zip(task.splits, found, strict=True)
            if own.chosen and own.chosen.log == log
        }
        if sampled:
            fits |= zip(sampled, _fitted(replace(task, schema=schema), sampled, share), strict=True)
    kept = []
    for split, own, plain in zip(task.splits, found, linear, strict=True):
        is_kept = own.chosen and not _has_lost(task, fits[split], plain.fits[plain.chosen])
        chosen = own.chosen if is_kept else None
        kept.append(Found({chosen: fits[split]} if chosen else {}, chosen))
    return kept


def _has_lost(task: Task, richer: TunedFit, plain: TunedFit) -> bool:
    """Under another family the search is blind to large categories, which may undo its gain."""
    if task.schema.target.is_squared or task.settings.wanted_terms != "auto":
        return False
    curves = richer.tuned.curve, plain.tuned.curve
    return bool(curves[0] and curves[1] and curves[0].least >= curves[1].least)


def _fitted(task: Task, sampled: dict[Split, TunedFit], share: float) -> Iterator[TunedFit]:
    """The moments cover the terms of all splits, and each split drops those of the others."""
    schemas = [_on_all_columns(fit.predictor.schema, task.schema) for fit in sampled.values()]
    union = structs.replace(
        schemas[0],
        bends=list(dict.fromkeys(chain(*(each.bends for each in schemas)))),
        pairs=list(dict.fromkeys(chain(*(each.pairs for each in schemas)))),
    )
    encoder, settings, nesting = Encoder(union), task.settings, task.nesting
    dataset = dataset_of(task.prepared.table, encoder, task.fold_of, nesting.folds + 1)
    unweighted, wanted = Lineup.of(settings, union, ["lasso"]), []
    for (split, fit), own in zip(sampled.items(), schemas, strict=True):
        target = bounded(union.target, task.target_range(split), nesting.in_time)
        lineup = unweighted.with_factors(partial(_factors, union, own))
        wanted.append(
            Wanted(split, structs.replace(union, target=target), lineup, fit.tuned, share)
        )
    return (_squared_fits if union.target.is_squared else _family_fits)(task, dataset, wanted)


def _squared_fits(task: Task, dataset: Dataset, wanted: list[Wanted]) -> Iterator[TunedFit]:
    for split, schema, lineup, on_sample, _ in wanted:
        problem, settings = dataset.problem(split.train), task.settings
        candidates = lineup.candidates(problem, settings)
        if not large_categories(schema):  # whose levels may need any alpha
            candidates = [_closed(each, on_sample) for each in candidates]
        (curves,) = task.curves(dataset, [split], candidates)
        yield from tuned_fits(problem, schema, lineup, candidates, curves, settings).values()


def _family_fits(task: Task, dataset: Dataset, wanted: list[Wanted]) -> Iterator[TunedFit]:
    """All splits share their passes. Only a large category calls for a new choice of alpha."""
    if task.settings.alpha is None and large_categories(task.schema):
        tuned = list(_validated(task, dataset, wanted))
    else:
        tuned = [_carried_over(task, each) for each in wanted]
    chosen = [(each.split.train, each.schema, own) for each, own in zip(wanted, tuned, strict=True)]
    return (fit for fit, _ in family_fits(dataset, chosen))


def _carried_over(task: Task, wanted: Wanted) -> Tuned:
    """The noise that a lasso must resist falls with the root of the rows. Ridge allows for them."""
    on_sample = wanted.on_sample
    objective = wanted.lineup.objectives[on_sample.candidate]
    is_kept = task.settings.alpha is not None or objective.summed
    alpha = on_sample.alpha * (1 if is_kept else np.sqrt(wanted.sampled_share))
    return replace(on_sample, objective=objective, alpha=float(alpha), curve=None)


def _validated(task: Task, dataset: Dataset, wanted: list[Wanted]) -> Iterator[Tuned]:
    grids = [[_around(each.on_sample, o) for o in each.lineup.objectives] for each in wanted]
    inner = [with_rows(dataset, task.nesting.inner(each.split.train)) for each in wanted]
    judged = [
        (split, candidate)
        for splits, candidates in zip(inner, grids, strict=True)
        for candidate in candidates
        for split in splits
    ]
    errors = iter(DevianceValidation(list, task.measure).errors_of_each(dataset, judged, {}))
    for splits, candidates in zip(inner, grids, strict=True):
        curves = [side_by_side(list(islice(errors, len(splits)))).curve() for _ in candidates]
        yield Tuned.of(candidates, curves, range(len(curves)), task.settings, 1.0)


def _around(on_sample: Tuned, objective: Objective) -> Candidate:
    count = 1 + round(FAMILY_PER_DECADE * np.log10(HEADROOM / DEPTH))
    return Candidate(objective, on_sample.alpha * np.geomspace(HEADROOM, DEPTH, count))


def _closed(candidate: Candidate, on_sample: Tuned) -> Candidate:
    """A grid that ends somewhat below the alpha that the sample took, relative to its first."""
    if not (candidate.onward and on_sample.curve):
        return candidate
    depth = DEPTH * on_sample.alpha / on_sample.curve.alphas[0]
    return replace(candidate.down_to(depth), onward=None)


def _on_all_columns(searched: Schema, whole: Schema) -> Schema:
    """The searched schema's target, bends and pairs, among the large categories too."""
    kept = {column.name for column in searched.columns}
    is_kept = [
        column.name in kept for column, _, features in whole.placed_terms() for _ in features
    ]
    places = np.flatnonzero(is_kept).tolist()
    return structs.replace(
        searched,
        columns=whole.columns,
        bends=[bend.moved(places) for bend in searched.bends],
        pairs=[(first.moved(places), second.moved(places)) for first, second in searched.pairs],
    )


def _factors(union: Schema, own: Schema, problem: Problem) -> Array:
    """Penalty factors on the union's columns. An infinite one drops its column."""
    bends, pairs = set(own.bends), set(own.pairs)
    added = [
        *(BEND_PENALTY if bend in bends else np.inf for bend in union.bends),
        *(PAIR_PENALTY if pair in pairs else np.inf for pair in union.pairs),
    ]
    return np.concatenate([np.ones(problem.features - len(added)), added])
