"""Models with curves, pairs or a logarithm, beside the linear ones.

`search.py` finds them on a sample. If that leaves out rows, or a category of many levels, each
split's choice is fitted again to the whole table, on the bends and pairs that it used.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import numpy as np
from msgspec import structs

from shrinkage import costs
from shrinkage.data.problem import Problem
from shrinkage.data.rows import row_hash
from shrinkage.data.storage import Array
from shrinkage.selection.folds import Split
from shrinkage.selection.nesting import Nesting
from shrinkage.selection.tuning import Candidate
from shrinkage.tables.basis import MOST_BENDS, MOST_KNOTS, usual_range
from shrinkage.tables.columns import Category, Column, Quantity
from shrinkage.tables.encoding import Encoder, FoldOf
from shrinkage.tables.reading import TypedBatch
from shrinkage.tables.schema import Schema
from shrinkage.workflow.candidates import Lineup
from shrinkage.workflow.datasets import dataset_of
from shrinkage.workflow.designs import BEND_PENALTY, MOST_PAIRS, PAIR_PENALTY
from shrinkage.workflow.predictors import Entry, Recipe
from shrinkage.workflow.preparation import Prepared
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.search import Found, Sample, search
from shrinkage.workflow.settings import ModelName, Settings, Terms
from shrinkage.workflow.tuned_fits import Tuned, TunedFit, curves_of, tuned_fits

FEWEST_ROWS = 30  # in fewer, a richer model cannot show that it is better
MOST_FEATURES = 800  # plain ones, apart from the levels of large categories
SEARCHED_ENTRIES = 2**24  # of the sample's X, with its bends and pairs
REFIT_DEPTH = 0.1  # more rows bear a weaker penalty, but by then the bends and pairs are few
LOG_MARGIN = 0.15  # of a number's usual range, on each side: that takes in a normal one's tails
SAMPLE_SEED = 2**31  # not that of the table's sample, nor a likely one for the folds


@dataclass(frozen=True)
class Task:
    """Some outer splits that share a schema, and all that fitting them needs."""

    prepared: Prepared
    nesting: Nesting
    settings: Settings
    runner: Runner
    splits: list[Split]  # the last one trains on all that the others do
    schema: Schema
    fold_of: FoldOf

    def sampled_targets(self, split: Split) -> Array:
        """Of the table's sample, in the split's training rows."""
        sample = self.prepared.profile.sampled
        return self.schema.target.values(sample.frame)[np.isin(self.fold_of(sample), split.train)]


@dataclass(frozen=True)
class Outcome:
    """What one split has fitted."""

    fits: dict[Entry, TunedFit]
    chosen: Entry
    baseline: float  # the mean of the training targets


def with_richer_models(task: Task, linear: list[Outcome]) -> list[Outcome]:
    """Each split's outcome, with the richer models that the settings ask for."""
    if task.nesting.in_time and len(task.splits) > 1:  # knots must not know the later rows' range
        each = zip(task.splits, linear, strict=True)
        return [with_richer_models(replace(task, splits=[s]), [own])[0] for s, own in each]
    recipes, small = _recipes(task), _without_large_categories(task.schema)
    sample = _sample(task, small) if recipes and _is_searchable(task, small) else None
    if sample is None:
        return linear
    # No criterion allows for the ranking of pairs, and no other scaling suits columns of mostly 0.
    settings = replace(task.settings, select="cv", scale="standard", search=None)
    held = {log: _held_in(task, sample, log) for log in {recipe.log for recipe in recipes}}
    searched = {log: _without_large_categories(schema) for log, schema in held.items()}
    found = search(sample, small, searched, recipes, settings, task.runner)
    if small.columns != task.schema.columns or not _is_whole(task, small):
        found = _refitted(replace(task, settings=settings), held, found)
    model: ModelName = "lasso" if settings.model == "auto" else settings.model
    return [
        Outcome(
            before.fits | {Entry(model, recipe): fit for recipe, fit in own.fits.items()},
            Entry(model, own.chosen) if own.chosen else before.chosen,
            before.baseline,
        )
        for before, own in zip(linear, found, strict=True)
    ]


def _recipes(task: Task) -> list[Recipe]:
    """Those to try beside the plain one, the simplest first."""
    wanted, target = task.settings.wanted_terms, task.schema.target
    plain = Recipe("linear", bool(target.transform))
    if wanted != "auto":
        return [] if wanted == "linear" else [Recipe(wanted, plain.log)]
    is_positive = task.prepared.profile.spreads[target.name].low > 0
    logs = [True] if plain.log else [False, True] if is_positive else [False]
    kinds: list[Terms] = (
        ["linear", "curves"] if task.settings.positive else ["linear", "curves", "pairs"]
    )
    return [Recipe(terms, log) for terms in kinds for log in logs if (terms, log) != plain]


def _without_large_categories(schema: Schema) -> Schema:
    small = [
        column
        for column in schema.columns
        if not (isinstance(column, Category) and len(column.shares) > costs.MANY_LEVELS)
    ]
    return schema if len(small) == len(schema.columns) else structs.replace(schema, columns=small)


def _held_in(task: Task, sample: Sample, log: bool) -> Schema:
    """The schema with each number held to its training range. A trend in time carries on."""
    trend = task.prepared.fold_column if task.nesting.in_time else None

    def held(column: Column) -> Column:
        if not isinstance(column, Quantity) or column.name == trend:
            return column
        low, high = column.clip or (column.low, column.high)
        if len(values := sample.typed.frame[column.name].drop_nulls().to_numpy().clip(low, high)):
            if trend:  # the later rows are yet to come
                low, high = float(values.min()), float(values.max())
            if log:  # the exponential of a stray value would be wild
                first, last = usual_range(values)
                margin = LOG_MARGIN * (last - first)
                low, high = max(low, first - margin), min(high, last + margin)
        return structs.replace(column, clip=(low, high))

    return structs.replace(task.schema, columns=[held(column) for column in task.schema.columns])


def is_too_wide(schema: Schema) -> bool:
    return len(_without_large_categories(schema).plain_labels()) > MOST_FEATURES


def _is_searchable(task: Task, small: Schema) -> bool:
    if task.settings.wanted_terms == "auto":
        has_rows = task.prepared.table.rows >= FEWEST_ROWS
        return has_rows and bool(small.columns) and not is_too_wide(small)
    if is_too_wide(small):
        raise ValueError(
            f"terms={task.settings.terms!r} takes {MOST_FEATURES} encoded columns at most, and "
            f"the table has {len(small.plain_labels()):,}. Leave some out with drop=."
        )
    return bool(small.columns)


def _searched_rows(small: Schema) -> int:
    bends = min(MOST_KNOTS * len(small.numbers), MOST_BENDS)
    return SEARCHED_ENTRIES // (len(small.plain_labels()) + bends + MOST_PAIRS)


def _is_whole(task: Task, small: Schema) -> bool:
    profile = task.prepared.profile
    return profile.rows == profile.sample.height <= _searched_rows(small)


def _sample(task: Task, small: Schema) -> Sample | None:
    """Rows that some split trains on. None if a split would have too few to choose with."""
    whole = task.prepared.profile.sampled
    folds, weights = task.fold_of(whole), task.schema.weights_of(whole.frame)
    usable = np.isin(folds, task.splits[-1].train) & (True if weights is None else weights > 0)
    rows = usable.nonzero()[0]
    rows = np.sort(
        rows[np.argsort(row_hash(whole.numbers[rows], SAMPLE_SEED))[: _searched_rows(small)]]
    )
    rows = rows[np.argsort(folds[rows], kind="stable")]
    frame, filled = whole.frame[rows], set(folds[rows].tolist())
    inner = {
        outer: [
            s for s in task.nesting.inner(outer.train) if filled & {*s.train} and filled & {*s.test}
        ]
        for outer in task.splits
    }
    if not all(inner.values()):
        if task.settings.wanted_terms != "auto":
            raise ValueError("Too few rows have weight to choose a model. Use fewer folds.")
        return None
    return Sample(TypedBatch(frame, whole.source, 0, frame), folds[rows], task.nesting.folds, inner)


def _refitted(task: Task, held: dict[bool, Schema], found: list[Found]) -> list[Found]:
    """Each split's choice alone, fitted to the whole table. One pass serves each transform."""
    refitted: dict[Split, TunedFit] = {}
    for log, schema in held.items():
        sampled = {
            split: own.fits[own.chosen]
            for split, own in zip(task.splits, found, strict=True)
            if own.chosen and own.chosen.log == log
        }
        if sampled:
            fits = _fitted_to_table(replace(task, schema=schema), sampled)
            refitted |= dict(zip(sampled, fits, strict=True))
    return [
        Found({own.chosen: refitted[split]} if own.chosen else {}, own.chosen)
        for split, own in zip(task.splits, found, strict=True)
    ]


def _fitted_to_table(task: Task, sampled: dict[Split, TunedFit]) -> Iterator[TunedFit]:
    """The moments cover the terms of all splits, and each split drops those of the others."""
    schemas = [
        _with_large_categories(fit.predictor.schema, task.schema) for fit in sampled.values()
    ]
    union = structs.replace(
        schemas[0],
        bends=list(dict.fromkeys(chain(*(each.bends for each in schemas)))),
        pairs=list(dict.fromkeys(chain(*(each.pairs for each in schemas)))),
    )
    encoder, settings = Encoder(union), task.settings
    whole = Lineup.of(settings, encoder.width, auto=["lasso"])
    folds = task.nesting.folds + 1
    dataset = dataset_of(task.prepared.table, encoder, task.fold_of, folds)
    for (split, fit), own in zip(sampled.items(), schemas, strict=True):
        lineup = whole.with_factors(partial(_factors, union, own))
        problem = dataset.problem(split.train)
        candidates = [_closed(each, fit.tuned) for each in lineup.candidates(problem, settings)]
        (curves,) = curves_of(dataset, task.nesting, [split], candidates, settings, task.runner)
        schema = structs.replace(union, target=own.target)
        yield from tuned_fits(problem, schema, lineup, candidates, curves, settings).values()


def _closed(candidate: Candidate, on_sample: Tuned) -> Candidate:
    """A grid that ends somewhat below the alpha that the sample took, relative to its first."""
    if not (candidate.onward and on_sample.curve):
        return candidate
    depth = REFIT_DEPTH * on_sample.alpha / on_sample.curve.alphas[0]
    return replace(candidate.down_to(depth), onward=None)


def _with_large_categories(small: Schema, whole: Schema) -> Schema:
    """The small schema's target, bends and pairs, on all the columns."""
    kept = {column.name for column in small.columns}
    is_kept = [c.name in kept for c in whole.columns for term in c.terms() for _ in term.labels]
    places = np.flatnonzero(is_kept).tolist()
    return structs.replace(
        small,
        columns=whole.columns,
        bends=[bend.moved(places) for bend in small.bends],
        pairs=[(first.moved(places), second.moved(places)) for first, second in small.pairs],
    )


def _factors(union: Schema, own: Schema, problem: Problem) -> Array:
    """Penalty factors on the union's columns. An infinite one drops its column."""
    bends, pairs = set(own.bends), set(own.pairs)
    added: Sequence[float] = [
        *(BEND_PENALTY if bend in bends else np.inf for bend in union.bends),
        *(PAIR_PENALTY if pair in pairs else np.inf for pair in union.pairs),
    ]
    return np.concatenate([np.ones(problem.features - len(added)), added])
