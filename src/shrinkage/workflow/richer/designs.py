"""A sample's rows under one recipe. With pairs, each training set has columns of its own."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np
from msgspec import structs

from shrinkage import costs
from shrinkage.data.moments import Moments, merged, moments_of
from shrinkage.data.problem import GramProblem, Problem
from shrinkage.data.rows import Batch, Mapped
from shrinkage.data.storage import Array
from shrinkage.selection.deviance_validation import RowError, predictors_on
from shrinkage.selection.folds import Folds
from shrinkage.solvers.result import Fits
from shrinkage.tables.pieces import Expansion, Pair
from shrinkage.tables.schema import Schema
from shrinkage.tables.target import Target
from shrinkage.workflow.doubt import choosing_error
from shrinkage.workflow.richer.level_effects import LevelEffects, LevelSums
from shrinkage.workflow.richer.sample import Sample

# Times a plain feature's penalty, as there are more of them to pick from.
BEND_PENALTY, PAIR_PENALTY = 1.4, 2.0
# For the Newton fits that only rank pairs or choose alpha. Their error is near the gap's square.
SEARCH_GAP = 2e-2


@dataclass(frozen=True)
class Design:
    sample: Sample
    schema: Schema  # without pairs
    batch: Batch  # the sample under that schema
    y: Array  # in the target's own units
    weights: Array  # of the rows in an error, as against a fit
    bound: Callable[[Target, Array], Target]  # by the targets that train
    pairs: dict[Folds, list[Pair]] | None = None  # by training set

    @classmethod
    def of(
        cls,
        sample: Sample,
        schema: Schema,
        plain: Array,
        log: bool,
        bound: Callable[[Target, Array], Target],
    ) -> Design:
        """`plain` holds the sample's plain features."""
        target = structs.replace(schema.target, transform="log" if log else None, root_weighted=log)
        y, weights = target.values(sample.frame), schema.weights_of(sample.frame)
        X, fitted = schema.expansion().widened(plain), target.transformed(y)[:, None]
        batch = Batch(
            X,
            fitted,
            target.training_weights(y, weights),
            sample.folds,
            offset=target.offsets(sample.frame),
        )
        weights = np.ones(len(y)) if weights is None else weights
        return cls(sample, structs.replace(schema, target=target), batch, y, weights, bound)

    @cached_property
    def rates(self) -> Array:
        return self.schema.target.rates(self.sample.frame)

    @cached_property
    def error(self) -> RowError:
        return choosing_error(self.schema.target, self.y, len(self.y))

    def penalty_factors(self, problem: Problem) -> Array:
        width, bends = self.batch.X.shape[1], len(self.schema.bends)
        counts = [width - bends, bends, problem.features - width]
        return np.repeat([1.0, BEND_PENALTY, PAIR_PENALTY], counts)

    def rows_in(self, folds: Folds) -> Array:
        return np.flatnonzero(np.isin(np.arange(self.sample.fold_count), folds)[self.sample.folds])

    def shared_columns(self, train: Folds) -> Array | None:
        """A training set's places among the columns of all; None if it is cheaper apart."""
        width = self.batch.X.shape[1]
        if not costs.shares_moments(len(self.batch), width + len(self._all_pairs)):
            return None
        own = (width + self._all_pairs[pair] for pair in (self.pairs[train] if self.pairs else ()))
        return np.array([*range(width), *own])

    @cached_property
    def _all_pairs(self) -> dict[Pair, int]:
        """A place for each pair that any training set has picked."""
        distinct = dict.fromkeys(chain(*(self.pairs or {}).values()))
        return {pair: place for place, pair in enumerate(distinct)}

    @cached_property
    def shared(self) -> dict[int, tuple[Moments, LevelSums | None]]:
        """The `statistics` of each fold that has rows, over the columns of all training sets."""
        pairs, folds = list(self._all_pairs), np.unique(self.sample.folds).tolist()
        return {fold: self.statistics(self.rows_in((fold,)), pairs) for fold in folds}

    def statistics(self, rows: Array, pairs: Sequence[Pair]) -> tuple[Moments, LevelSums | None]:
        batch, levels = _with_pairs(pairs, self.batch.take(rows)), self.sample.levels
        moments = moments_of(batch)
        assert moments is not None
        return moments, None if levels is None else LevelSums.of(batch, levels[rows])


@dataclass(frozen=True)
class TrainingSet:
    """Some folds of a design, with the pairs that they have picked."""

    design: Design
    folds: Folds

    @cached_property
    def rows(self) -> Array:
        return self.design.rows_in(self.folds)

    @cached_property
    def schema(self) -> Schema:
        design = self.design
        target = design.bound(design.schema.target, design.rates[self.rows])
        pairs = design.pairs[self.folds] if design.pairs else []
        return structs.replace(design.schema, target=target, pairs=pairs)

    def problem(self) -> Problem:
        moments = merged([moments for moments, _ in self._statistics])
        assert moments is not None
        if self.design.sample.levels is not None:
            return GramProblem(self._level_effects.removed_from(moments), True)
        rows = Mapped(self.design.batch.within(self.folds), partial(_with_pairs, self.schema.pairs))
        return GramProblem(moments, True, rows)

    def linear_predictor(self, fits: Fits, rows: Array) -> Array:
        """Of fits to this set's problem, by alpha, by output and by these rows of the sample."""
        batch = _with_pairs(self.schema.pairs, self.design.batch.take(rows))
        eta, levels = predictors_on(fits, batch), self.design.sample.levels
        if levels is not None:
            eta += self._level_effects.given(fits, levels[rows]).swapaxes(0, 1)
        return eta

    def deviances(self, fits: Fits, rows: Array) -> Array:
        """By alpha and row. Squared errors are in the target's own units."""
        design, target = self.design, self.schema.target
        offsets = None if design.batch.offset is None else design.batch.offset[rows]
        scores = target.scores(self.linear_predictor(fits, rows), offsets)
        return design.error(target.loss, design.y[rows], scores)

    @cached_property
    def _statistics(self) -> list[tuple[Moments, LevelSums | None]]:
        design, index = self.design, self.design.shared_columns(self.folds)
        if index is None:
            return [design.statistics(self.rows, self.schema.pairs)]
        parts = [design.shared[fold] for fold in self.folds if fold in design.shared]
        if not design.pairs:
            return parts
        return [
            (moments.of_columns(index), sums and sums.of_columns(index)) for moments, sums in parts
        ]

    @cached_property
    def _level_effects(self) -> LevelEffects:
        batch, levels = self.design.batch, self.design.sample.levels
        assert levels is not None
        sums = [sums for _, sums in self._statistics if sums]
        return LevelEffects.of(
            sums, levels.max() + 1, batch.y[self.rows, 0], batch.weights[self.rows]
        )


def _with_pairs(pairs: Sequence[Pair], batch: Batch) -> Batch:
    return replace(batch, X=Expansion([], pairs).widened(batch.X))
