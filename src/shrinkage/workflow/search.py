"""Try curves, pairs and the target's logarithm on a sample, and let each split choose among them.

All that looks at the target, the ranking of pairs included, is done anew for each training set.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from msgspec import structs

from shrinkage.data.rows import Batch
from shrinkage.data.storage import Array
from shrinkage.selection.folds import Split
from shrinkage.tables.basis import basis_of
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.reading import TypedBatch
from shrinkage.tables.schema import Schema
from shrinkage.workflow.candidates import Lineup
from shrinkage.workflow.designs import Design, with_ranked_pairs
from shrinkage.workflow.predictors import Recipe
from shrinkage.workflow.runners import Runner
from shrinkage.workflow.settings import Settings
from shrinkage.workflow.trials import Trial
from shrinkage.workflow.tuned_fits import TunedFit

# A richer model must lower the plain one's squared error by this share, and by this many standard
# errors of the difference. Among those that do, a simpler one is kept unless it loses that share.
LEAST_GAIN, LEAST_STANDARD_ERRORS, SIMPLER_WITHIN = 0.01, 1.5, 0.02
# Predictions may leave the range of the training targets by this share of it; or by that, where a
# trend is meant to carry on.
LEEWAY, TREND_LEEWAY = 0.05, 1.0
FIRST_DEPTH = 0.3  # over √rows: where the grids first end, as a share of their first alpha
MARGIN = 1 / 3  # a grid of pairs first ends at this share of the alpha that the curves took


@dataclass(frozen=True)
class Sample:
    """Rows in the order of their folds."""

    typed: TypedBatch
    folds: Array
    fold_count: int
    inner: dict[Split, list[Split]]  # by outer split, those that have rows on both sides

    def plain_matrix(self, schema: Schema) -> Array:
        return Encoder(schema).plain_matrix(self.typed.frame, training=True)

    def design(self, schema: Schema, plain: Array, log: bool, leeway: float) -> Design:
        """Under a schema without pairs, from its `plain_matrix`."""
        target = structs.replace(schema.target, transform="log" if log else None, root_weighted=log)
        y, weights = target.values(self.typed.frame), schema.weights_of(self.typed.frame)
        X, fitted = schema.expansion().widened(plain), target.transformed(y)[:, None]
        batch = Batch(X, fitted, target.training_weights(y, weights), self.folds)
        weights = np.ones(len(y)) if weights is None else weights
        schema = structs.replace(schema, target=target)
        return Design(schema, batch, y, weights, self.fold_count, leeway)


@dataclass(frozen=True)
class Found:
    """What the search has found for one split."""

    fits: dict[Recipe, TunedFit]  # to the sample's rows
    chosen: Recipe | None  # None if the plain model is kept


def search(
    sample: Sample,
    plain: Schema,
    held: dict[bool, Schema],
    recipes: Sequence[Recipe],
    settings: Settings,
    runner: Runner,
) -> list[Found]:
    """For each outer split. `held` is `plain` with its numbers held in, by `Recipe.log`."""
    frame, is_auto = sample.typed.frame, settings.wanted_terms == "auto"
    X = {log: sample.plain_matrix(schema) for log, schema in held.items()}
    bases = {log: basis_of(schema, frame, X[log]) for log, schema in held.items()}
    leeway = LEEWAY if settings.time is None else TREND_LEEWAY
    trains = sorted({s.train for outer, own in sample.inner.items() for s in (outer, *own)})
    first_depth = FIRST_DEPTH / np.sqrt(frame.height)

    @cache
    def curves_design(log: bool) -> Design:
        return sample.design(
            structs.replace(held[log], bends=bases[log].bends), X[log], log, leeway
        )

    fits: dict[Split, dict[Recipe, TunedFit]] = {split: {} for split in sample.inner}
    squares: dict[Split, dict[Recipe, Array]] = {split: {} for split in sample.inner}
    depths: dict[bool, float] = {}  # that the curves took, by the target's transform
    for recipe in runner.track(recipes, "Trying curves and pairs"):
        depth = first_depth
        if recipe.terms == "linear":
            design = sample.design(held[recipe.log], X[recipe.log], recipe.log, leeway)
        elif recipe.terms == "curves":
            design = curves_design(recipe.log)
        else:
            design = with_ranked_pairs(curves_design(recipe.log), bases[recipe.log], trains)
            depth = max(MARGIN * depths.get(recipe.log, depth), MARGIN**2 * depth)
        if is_auto and _adds_nothing(recipe, design):
            continue
        lineup = Lineup.of(settings, design.batch.X.shape[1], auto=["lasso"])
        trial = Trial(design, sample.inner, lineup, settings, depth)
        depths[recipe.log] = trial.depth
        for split in sample.inner:
            fits[split][recipe], squares[split][recipe] = (
                trial.fit(split),
                trial.inner_squares(split),
            )
    if not is_auto:
        return [Found(own, recipes[0]) for own in fits.values()]

    design = sample.design(plain, sample.plain_matrix(plain), bool(plain.target.transform), np.inf)
    lineup = Lineup.of(settings, design.batch.X.shape[1], auto=["ridge", "lasso"])
    reference = Trial(design, sample.inner, lineup, settings, first_depth * MARGIN**2)
    return [
        Found(fits[split], earned(reference.inner_squares(split), squares[split]))
        for split in sample.inner
    ]


def _adds_nothing(recipe: Recipe, design: Design) -> bool:
    added = {
        "linear": True,
        "curves": design.schema.bends,
        "pairs": any((design.pairs or {}).values()),
    }
    return not added[recipe.terms]


def earned(plain: Array, richer: dict[Recipe, Array]) -> Recipe | None:
    """The recipe that has earned its place, by its squared errors on the same rows as the plain.

    The simplest recipes come first.
    """

    def is_clearly_better(squares: Array) -> bool:
        gains = plain - squares
        standard_error = gains.std() / np.sqrt(len(gains))
        return gains.mean() > max(LEAST_GAIN * plain.mean(), LEAST_STANDARD_ERRORS * standard_error)

    errors = {recipe: own.mean() for recipe, own in richer.items() if is_clearly_better(own)}
    near_the_least = (1 + SIMPLER_WITHIN) * min(errors.values(), default=0)
    return next((recipe for recipe, error in errors.items() if error <= near_the_least), None)
