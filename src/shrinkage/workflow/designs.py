"""A sample's rows under one recipe. With pairs, each training set has columns of its own."""

from collections.abc import Iterator, Sequence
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
from shrinkage.selection.products import strongest_products
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.solve import Solver
from shrinkage.tables.basis import Basis
from shrinkage.tables.pieces import Expansion, Pair, piece_values
from shrinkage.tables.schema import Schema

FEWEST_PAIRS, MOST_PAIRS, ROWS_PER_PAIR = 30, 600, 2  # that are offered to the lasso
BEND_PENALTY, PAIR_PENALTY = (
    1.4,
    2.0,
)  # times a plain feature's, as there are more to pick from
MOST_FACTORS = 300  # whose products are ranked; past it, those of the weightiest terms
RANKING_ALPHA = 0.2  # in standard errors of the mean target: the curves are fitted nearly in full


@dataclass(frozen=True)
class Design:
    schema: Schema  # without pairs
    batch: Batch  # its rows, with their folds
    y: Array  # in the target's own units
    weights: Array  # of the rows in an error, as against a fit
    folds: int
    leeway: float  # of the predictions, beyond the training targets
    pairs: dict[Folds, list[Pair]] | None = None  # by training set

    def rows_in(self, folds: Folds) -> Array:
        """The places of the rows of positive weight."""
        return np.flatnonzero(self.batch.within(folds).weights)

    def schema_for(self, train: Folds) -> Schema:
        target = self.schema.target.bounded_by(self.y[self.rows_in(train)], self.leeway)
        return structs.replace(self.schema, target=target, pairs=self._pairs_of(train))

    def matrix(self, train: Folds, rows: Array) -> Array:
        """Some rows of that training set's X."""
        return _with_pairs(self._pairs_of(train), self.batch.take(rows)).X

    def plain_matrix(self, rows: Array) -> Array:
        """Some rows of the plain features."""
        return self.batch.X[rows, : self.batch.X.shape[1] - len(self.schema.bends)]

    def penalty_factors(self, problem: Problem) -> Array:
        width, bends = self.batch.X.shape[1], len(self.schema.bends)
        return np.repeat(
            [1.0, BEND_PENALTY, PAIR_PENALTY], [width - bends, bends, problem.features - width]
        )

    def problem(self, train: Folds) -> Problem:
        if not self.pairs:
            return self._dataset.problem(train)
        widen, width = partial(_with_pairs, self.pairs[train]), self.batch.X.shape[1]
        if not costs.shares_moments(len(self.batch), width + len(self._all_pairs)):
            rows = replace(self.batch.take(self.rows_in(train)), fold=None)
            return Dataset(widen(rows)).problem()
        own = [width + self._all_pairs[pair] for pair in self.pairs[train]]
        index = np.array([*range(width), *own])
        by_fold = (self._dataset.moments_in([fold]) for fold in train)
        moments = merged([each.of_columns(index) for each in by_fold if isinstance(each, Moments)])
        assert moments is not None
        return GramProblem(moments, True, Mapped(self.batch.within(train), widen))

    def _pairs_of(self, train: Folds) -> list[Pair]:
        return self.pairs[train] if self.pairs else []

    @cached_property
    def _all_pairs(self) -> dict[Pair, int]:
        """A place for each pair that any training set has picked."""
        distinct = dict.fromkeys(chain(*(self.pairs or {}).values()))
        return {pair: place for place, pair in enumerate(distinct)}

    @cached_property
    def _dataset(self) -> Dataset:
        if not self.pairs:
            return Dataset(self.batch, self.folds)
        return Dataset(InTurn(self._folds_with_all_pairs), self.folds)

    def _folds_with_all_pairs(self) -> Iterator[Batch]:
        for fold in range(self.folds):
            yield _with_pairs(list(self._all_pairs), self.batch.take(self.rows_in((fold,))))


def _with_pairs(pairs: Sequence[Pair], batch: Batch) -> Batch:
    return replace(batch, X=Expansion([], pairs).widened(batch.X))


def with_ranked_pairs(curves: Design, basis: Basis, trains: Sequence[Folds]) -> Design:
    """For each training set, the pairs that best fit what its own curves leave unexplained."""
    batch = curves.batch
    count = min(max(len(batch) // ROWS_PER_PAIR, FEWEST_PAIRS), MOST_PAIRS)
    pairs: dict[Folds, list[Pair]] = {train: [] for train in trains}
    for train in trains if len(set(basis.terms)) > 1 else ():
        problem, rows = curves.problem(train), curves.rows_in(train)
        alpha = RANKING_ALPHA * problem.y_unit / np.sqrt(problem.count)
        fits = Solver(problem, Objective(scale="standard", first_of_copies=True)).fits(alpha)
        residuals = batch.y[:, 0] - fits.linear_predictor(batch.X).ravel()

        sizes = np.abs(fits.full_coefs().ravel()) * problem.deviation
        offered = _weightiest_factors(basis, sizes)
        factors = [basis.factors[place] for place in offered]
        values = piece_values(factors, curves.plain_matrix(rows))
        spreads = np.sqrt(np.vecdot(values, values) / len(rows))[:, None]
        values = (values / np.where(spreads > 0, spreads, 1)).astype(np.float32)
        best = strongest_products(
            values, basis.terms[offered], residuals[rows], batch.weights[rows], count
        )
        pairs[train] = [(factors[first], factors[second]) for first, second in best.tolist()]
    return replace(curves, pairs=pairs)


def _weightiest_factors(basis: Basis, sizes: Array) -> Array:
    """The places of the factors whose features, with their bends, have the largest effects."""
    of_features, of_bends = np.split(sizes, [len(sizes) - len(basis.bends)])
    bent = np.array([bend.feature for bend in basis.bends], int)
    of_features = of_features + np.bincount(bent, of_bends, len(of_features))
    of_factors = of_features[[factor.feature for factor in basis.factors]]
    return np.sort(np.argsort(-of_factors, kind="stable")[:MOST_FACTORS])
