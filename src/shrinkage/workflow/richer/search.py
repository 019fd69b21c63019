"""Try curves, pairs and the target's logarithm on a sample, and let each split choose among them.

All that looks at the target, the ranking of pairs included, is done anew for each training set.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from msgspec import structs

from shrinkage.data.storage import Array
from shrinkage.selection.folds import Split
from shrinkage.tables.basis import Basis, basis_of
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.schema import Schema
from shrinkage.workflow.candidates import Lineup
from shrinkage.workflow.predictors import Recipe
from shrinkage.workflow.richer.designs import Design
from shrinkage.workflow.richer.holding import bounded
from shrinkage.workflow.richer.ranking import with_ranked_pairs
from shrinkage.workflow.richer.sample import Sample, without_large_categories
from shrinkage.workflow.richer.trials import Trial
from shrinkage.workflow.task import Task
from shrinkage.workflow.tuned_fits import TunedFit

# A richer model must lower the plain one's deviance by this share, and by this many standard
# errors of the difference. Among those that do, a simpler one is kept unless it loses that share.
LEAST_GAIN, LEAST_STANDARD_ERRORS, SIMPLER_WITHIN = 0.01, 1.5, 0.02
FIRST_DEPTH = 0.3  # over √rows: where the grids first end, as a share of their first alpha
MARGIN = 1 / 3  # a grid of pairs first ends at this share of the alpha that the curves took
FAMILY_CAUTION = 6  # under another family, grids first end at this many times those alphas


@dataclass(frozen=True)
class Found:
    """What the search has found for one split."""

    fits: dict[Recipe, TunedFit]
    chosen: Recipe | None  # None if the plain model is kept


def search(
    task: Task, sample: Sample, held: dict[bool, Schema], recipes: Sequence[Recipe]
) -> list[Found]:
    """For each split. `held` has the schema with its numbers held in, by `Recipe.log`."""
    settings, is_auto = task.settings, task.settings.wanted_terms == "auto"
    designs = Designs(sample, held, task.nesting.in_time)
    caution = 1 if task.schema.target.is_squared else FAMILY_CAUTION
    first_depth: float = FIRST_DEPTH / np.sqrt(len(sample.folds))
    fits: dict[Recipe, list[TunedFit]] = {}
    deviances: dict[Recipe, dict[Split, Array]] = {}
    depths: dict[Recipe, float] = {}
    for recipe in task.runner.track(recipes, "Trying curves and pairs"):
        design, depth = designs.of(recipe), first_depth
        if is_auto and _adds_nothing(recipe, design):
            continue
        if recipe.terms == "pairs":
            depth = MARGIN * max(depths.get(Recipe("curves", recipe.log), depth), MARGIN * depth)
        trial = Trial(
            design,
            Lineup.of(settings, design.schema, ["lasso"]),
            settings,
            caution * depth,
        )
        fits[recipe], depths[recipe] = [trial.fit(split) for split in task.splits], trial.depth
        deviances[recipe] = trial.inner_deviances() if is_auto else {}

    chosen: list[Recipe | None] = [recipes[0]] * len(task.splits)
    if is_auto:
        plain = _plain_deviances(task, sample, MARGIN**2 * first_depth)
        chosen = [
            earned(plain[s], {r: own[s] for r, own in deviances.items()}) for s in task.splits
        ]
    return [Found({r: own[i] for r, own in fits.items()}, each) for i, each in enumerate(chosen)]


def _adds_nothing(recipe: Recipe, design: Design) -> bool:
    """Whether the table has no bends, or no pairs, so that a simpler recipe is the same model."""
    if recipe.terms == "curves":
        return not design.schema.bends
    return recipe.terms == "pairs" and not design.pairs


class Designs:
    """The design of each recipe. Those of one transform share their plain features and curves."""

    def __init__(self, sample: Sample, held: dict[bool, Schema], in_time: bool) -> None:
        self._sample, self._bound = sample, partial(bounded, in_time=in_time)
        self._schemas = {log: without_large_categories(schema) for log, schema in held.items()}
        self._plain = {log: _features(each, sample) for log, each in self._schemas.items()}
        self._curves: dict[bool, tuple[Design, Basis]] = {}

    def of(self, recipe: Recipe) -> Design:
        sample, log = self._sample, recipe.log
        schema, plain = self._schemas[log], self._plain[log]
        if recipe.terms == "linear":
            return Design.of(sample, schema, plain, log, self._bound)
        if log not in self._curves:
            basis = basis_of(schema, sample.frame, plain)
            schema = structs.replace(schema, bends=basis.bends)
            self._curves[log] = Design.of(sample, schema, plain, log, self._bound), basis
        curves, basis = self._curves[log]
        if recipe.terms == "curves":
            return curves
        trains = {split.train for outer, own in sample.inner.items() for split in (outer, *own)}
        return with_ranked_pairs(curves, basis, sorted(trains))


def _features(schema: Schema, sample: Sample) -> Array:
    return Encoder(schema).plain_matrix(sample.frame, training=True)


def _plain_deviances(task: Task, sample: Sample, depth: float) -> dict[Split, Array]:
    """The inner errors of the linear model, on the same rows as the others'."""
    schema = without_large_categories(task.schema)
    X, log = _features(schema, sample), bool(schema.target.transform)
    design = Design.of(sample, schema, X, log, lambda target, _: target)
    lineup = Lineup.of(task.settings, schema, ["ridge", "lasso"])
    return Trial(design, lineup, task.settings, depth).inner_deviances()


def earned(plain: Array, richer: dict[Recipe, Array]) -> Recipe | None:
    """The recipe that has earned its place, by its deviances on the same rows as the plain.

    The simplest recipes come first.
    """

    def is_clearly_better(deviances: Array) -> bool:
        gains = plain - deviances
        standard_error = gains.std() / np.sqrt(len(gains))
        return gains.mean() > max(LEAST_GAIN * plain.mean(), LEAST_STANDARD_ERRORS * standard_error)

    errors = {recipe: own.mean() for recipe, own in richer.items() if is_clearly_better(own)}
    near_the_least = (1 + SIMPLER_WITHIN) * min(errors.values(), default=0)
    return next((recipe for recipe, error in errors.items() if error <= near_the_least), None)
