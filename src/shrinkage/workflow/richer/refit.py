"""Fitting each split's choice again, to all rows and all categories, on the terms that it used."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np
from msgspec import structs

from shrinkage.data.problem import Problem
from shrinkage.data.storage import Array
from shrinkage.selection.folds import Split
from shrinkage.selection.tuning import Candidate
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.schema import Schema
from shrinkage.workflow.candidates import Lineup
from shrinkage.workflow.datasets import dataset_of
from shrinkage.workflow.richer.designs import BEND_PENALTY, PAIR_PENALTY
from shrinkage.workflow.richer.holding import bounded
from shrinkage.workflow.richer.sample import large_categories
from shrinkage.workflow.richer.search import Found
from shrinkage.workflow.task import Task
from shrinkage.workflow.tuned_fits import Tuned, TunedFit, curves_of, tuned_fits

DEPTH = 0.1  # of the sample's alpha: more rows bear a weaker penalty


def refitted(task: Task, held: dict[bool, Schema], found: list[Found]) -> list[Found]:
    """Only the chosen models are kept. One pass over the table serves each transform."""
    fits: dict[Split, TunedFit] = {}
    for log, schema in held.items():
        sampled = {
            split: own.fits[own.chosen]
            for split, own in zip(task.splits, found, strict=True)
            if own.chosen and own.chosen.log == log
        }
        if sampled:
            fits |= zip(sampled, _fitted(replace(task, schema=schema), sampled), strict=True)
    return [
        Found({own.chosen: fits[split]} if own.chosen else {}, own.chosen)
        for split, own in zip(task.splits, found, strict=True)
    ]


def _fitted(task: Task, sampled: dict[Split, TunedFit]) -> Iterator[TunedFit]:
    """The moments cover the terms of all splits, and each split drops those of the others."""
    schemas = [_on_all_columns(fit.predictor.schema, task.schema) for fit in sampled.values()]
    union = structs.replace(
        schemas[0],
        bends=list(dict.fromkeys(chain(*(each.bends for each in schemas)))),
        pairs=list(dict.fromkeys(chain(*(each.pairs for each in schemas)))),
    )
    encoder, settings, nesting = Encoder(union), task.settings, task.nesting
    dataset = dataset_of(task.prepared.table, encoder, task.fold_of, nesting.folds + 1)
    unweighted = Lineup.of(settings, encoder.width, ["lasso"])
    for (split, fit), own in zip(sampled.items(), schemas, strict=True):
        lineup = unweighted.with_factors(partial(_factors, union, own))
        problem = dataset.problem(split.train)
        candidates = lineup.candidates(problem, settings)
        if not large_categories(union):  # whose levels may need any alpha
            candidates = [_closed(each, fit.tuned) for each in candidates]
        (curves,) = curves_of(dataset, nesting, [split], candidates, settings, task.runner)
        target = bounded(union.target, task.target_range(split), nesting.in_time)
        schema = structs.replace(union, target=target)
        yield from tuned_fits(problem, schema, lineup, candidates, curves, settings).values()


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
