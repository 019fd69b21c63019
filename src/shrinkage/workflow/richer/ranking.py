"""Picking each training set's pairs, by what its own curves leave unexplained."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.selection.folds import Folds
from shrinkage.selection.products import strongest_products
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.solve import Solver
from shrinkage.tables.basis import Basis
from shrinkage.tables.pieces import Pair, piece_values
from shrinkage.workflow.richer.designs import Design, TrainingSet
from shrinkage.workflow.richer.sample import MOST_PAIRS

FEWEST_PAIRS, ROWS_PER_PAIR = 30, 2  # that are offered to the lasso
MOST_FACTORS = 300  # whose products are ranked; past it, those of the weightiest features
RANKING_ALPHA = 0.2  # in standard errors of the mean target: the curves are fitted nearly in full


def with_ranked_pairs(curves: Design, basis: Basis, trains: Sequence[Folds]) -> Design:
    """The design with pairs for each of these training sets; as it is, if there can be none."""
    if len(set(basis.terms)) < 2:
        return curves
    count = min(max(len(curves.batch) // ROWS_PER_PAIR, FEWEST_PAIRS), MOST_PAIRS)
    return replace(
        curves, pairs={t: _best_pairs(TrainingSet(curves, t), basis, count) for t in trains}
    )


def _best_pairs(training: TrainingSet, basis: Basis, count: int) -> list[Pair]:
    problem, rows, batch = training.problem(), training.rows, training.design.batch
    alpha = RANKING_ALPHA * problem.y_unit / np.sqrt(problem.count)
    fits = Solver(problem, Objective(scale="standard", first_of_copies=True)).fits(alpha)
    residuals = batch.y[rows, 0] - training.linear_predictor(fits, rows)[0]

    offered = _weightiest_factors(basis, np.abs(fits.full_coefs().ravel()) * problem.deviation)
    factors = [basis.factors[place] for place in offered]
    values = piece_values(factors, batch.X[rows, : problem.features - len(basis.bends)])
    sizes = np.sqrt(np.vecdot(values, values) / len(rows))[:, None]
    # Ranks need few digits, and single precision halves the work.
    values = (values / np.where(sizes > 0, sizes, 1)).astype(np.float32)
    best = strongest_products(values, basis.terms[offered], residuals, batch.weights[rows], count)
    return [(factors[first], factors[second]) for first, second in best.tolist()]


def _weightiest_factors(basis: Basis, sizes: Array) -> Array:
    """The places of the factors whose features, with their bends, have the largest effects."""
    of_features, of_bends = np.split(sizes, [len(sizes) - len(basis.bends)])
    bent = np.array([bend.feature for bend in basis.bends], int)
    of_features = of_features + np.bincount(bent, of_bends, len(of_features))
    of_factors = of_features[[factor.feature for factor in basis.factors]]
    return np.sort(np.argsort(-of_factors, kind="stable")[:MOST_FACTORS])
