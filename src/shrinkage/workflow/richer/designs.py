"""A sample's rows under one recipe. With pairs, each training set has columns of its own."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain

import numpy as np
from msgspec import structs

from shrinkage import costs
from shrinkage.data.dataset import Dataset
from shrinkage.data.moments import Moments, merged
from shrinkage.data.problem import GramProblem, Problem
from shrinkage.data.rows import Batch, InTurn, Mapped
from shrinkage.data.storage import Array
from shrinkage.selection.folds import Folds
from shrinkage.solvers.result import Fits
from shrinkage.tables.pieces import Expansion, Pair
from shrinkage.tables.schema import Schema
from shrinkage.tables.target import Target
from shrinkage.workflow.richer.level_effects import LevelEffects
from shrinkage.workflow.richer.sample import Sample

# Times a plain feature's penalty, as there are more of them to pick from.
BEND_PENALTY, PAIR_PENALTY = 1.4, 2.0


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
    ) -> "Design":
        """`plain` holds the sample's plain features."""
        target = structs.replace(schema.target, transform="log" if log else None, root_weighted=log)
        y, weights = target.values(sample.frame), schema.weights_of(sample.frame)
        X, fitted = schema.expansion().widened(plain), target.transformed(y)[:, None]
        batch = Batch(X, fitted, target.training_weights(y, weights), sample.folds)
        weights = np.ones(len(y)) if weights is None else weights
        return cls(sample, structs.replace(schema, target=target), batch, y, weights, bound)

    def penalty_factors(self, problem: Problem) -> Array:
        width, bends = self.batch.X.shape[1], len(self.schema.bends)
        counts = [width - bends, bends, problem.features - width]
        return np.repeat([1.0, BEND_PENALTY, PAIR_PENALTY], counts)

    def rows_in(self, folds: Folds) -> Array:
        return np.flatnonzero(np.isin(np.arange(self.sample.fold_count), folds)[self.sample.folds])

    def shared_problem(self, train: Folds) -> Problem | None:
        """From moments that serve all training sets; None if it is cheaper to take its own."""
        if self.sample.levels is not None:
            return None
        if not self.pairs:
            return self._dataset.problem(train)
        width = self.batch.X.shape[1]
        if not costs.shares_moments(len(self.batch), width + len(self._all_pairs)):
            return None
        index = np.array([*range(width), *(width + self._all_pairs[p] for p in self.pairs[train])])
        by_fold = (self._dataset.moments_in([fold]) for fold in train)
        moments = merged([each.of_columns(index) for each in by_fold if isinstance(each, Moments)])
        assert moments is not None
        rows = Mapped(self.batch.within(train), partial(_with_pairs, self.pairs[train]))
        return GramProblem(moments, True, rows)

    @cached_property
    def _all_pairs(self) -> dict[Pair, int]:
        """A place for each pair that any training set has picked."""
        distinct = dict.fromkeys(chain(*(self.pairs or {}).values()))
        return {pair: place for place, pair in enumerate(distinct)}

    @cached_property
    def _dataset(self) -> Dataset:
        rows = InTurn(self._folds_with_all_pairs) if self.pairs else self.batch
        return Dataset(rows, self.sample.fold_count)

    def _folds_with_all_pairs(self) -> Iterator[Batch]:
        for fold in range(self.sample.fold_count):
            yield _with_pairs(list(self._all_pairs), self.batch.take(self.rows_in((fold,))))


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
        target = design.bound(design.schema.target, design.y[self.rows])
        pairs = design.pairs[self.folds] if design.pairs else []
        return structs.replace(design.schema, target=target, pairs=pairs)

    def problem(self) -> Problem:
        if (shared := self.design.shared_problem(self.folds)) is not None:
            return shared
        batch, levels = replace(self._batch(self.rows), fold=None), self.design.sample.levels
        if levels is not None:
            batch = self._level_effects.removed_from(batch, levels[self.rows])
        return Dataset(batch).problem()

    def linear_predictor(self, fits: Fits, rows: Array) -> Array:
        """Of fits to this set's problem, by alpha and by these rows of the sample."""
        eta, levels = fits.linear_predictor(self._batch(rows).X), self.design.sample.levels
        if levels is not None:
            eta += self._level_effects.given(fits)[..., levels[rows]]
        return eta[0]

    def squared_errors(self, fits: Fits, rows: Array) -> Array:
        """In the target's own units, by alpha and row."""
        predicted = self.schema.target.predicted(self.linear_predictor(fits, rows))
        return (self.design.y[rows] - predicted) ** 2

    def _batch(self, rows: Array) -> Batch:
        return _with_pairs(self.schema.pairs, self.design.batch.take(rows))

    @cached_property
    def _level_effects(self) -> LevelEffects:
        levels = self.design.sample.levels
        assert levels is not None
        return LevelEffects.of(self._batch(self.rows), levels[self.rows], levels.max() + 1)


def _with_pairs(pairs: Sequence[Pair], batch: Batch) -> Batch:
    return replace(batch, X=Expansion([], pairs).widened(batch.X))
