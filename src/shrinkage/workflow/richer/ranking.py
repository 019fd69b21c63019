"""Picking each training set's pairs, by what its own curves leave unexplained."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shrinkage.data.passes import alone
from shrinkage.data.problem import Problem
from shrinkage.data.storage import Array
from shrinkage.families import Family
from shrinkage.selection.folds import Folds
from shrinkage.selection.products import strongest_products
from shrinkage.solvers.newton.solver import NewtonSolver
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.result import Fits
from shrinkage.solvers.solve import Solver
from shrinkage.solvers.tolerances import TINY
from shrinkage.tables.basis import Basis
from shrinkage.tables.pieces import Pair, piece_values
from shrinkage.workflow.richer.designs import SEARCH_GAP, Design, TrainingSet
from shrinkage.workflow.richer.sample import MOST_PAIRS

FEWEST_PAIRS, ROWS_PER_PAIR = 30, 2  # that are offered to the lasso
MOST_FACTORS = 300  # whose products are ranked; past it, those of the weightiest features
RANKING_ALPHA = 0.2  # in standard errors of the mean target: the curves are fitted nearly in full
RANKING_SHARE = 1.0  # the same under another family, of the first alpha over √rows
LEAST_CURVATURE = 0.01  # of the mean: no row that is predicted surely and wrongly may decide all


def with_ranked_pairs(curves: Design, basis: Basis, trains: Sequence[Folds]) -> Design:
    """The design with pairs for each of these training sets; as it is, if there can be none."""
    if len(set(basis.terms)) < 2:
        return curves
    count = min(len(curves.batch) // ROWS_PER_PAIR, MOST_PAIRS)
    count = max(count // curves.schema.target.loss.outputs, FEWEST_PAIRS)
    return replace(
        curves, pairs={t: _best_pairs(TrainingSet(curves, t), basis, count) for t in trains}
    )


def _best_pairs(training: TrainingSet, basis: Basis, count: int) -> list[Pair]:
    problem, rows, batch = training.problem(), training.rows, training.design.batch
    family, y = training.schema.target.loss, batch.y[rows, 0]
    fits = _curves_in_full(problem, family)
    (eta,) = training.linear_predictor(fits, rows)
    # Those of a Newton step: the gradient over the curvature, weighted by the curvature.
    curvature = family.curvature(y, eta)
    curvature = (curvature * (1 - curvature) if family.outputs > 1 else curvature).mean(0)
    curvature = np.maximum(curvature, LEAST_CURVATURE * curvature.mean()) + TINY
    residuals, weights = -family.gradient(y, eta) / curvature, batch.weights[rows] * curvature

    offered = _weightiest_factors(basis, np.abs(fits.full_coefs()[:, 0]).sum(0) * problem.deviation)
    factors = [basis.factors[place] for place in offered]
    values = piece_values(factors, batch.X[rows, : problem.features - len(basis.bends)])
    sizes = np.sqrt(np.vecdot(values, values) / len(rows))[:, None]
    # Ranks need few digits, and single precision halves the work.
    values = (values / np.where(sizes > 0, sizes, 1)).astype(np.float32)
    best = strongest_products(values, basis.terms[offered], residuals, weights, count)
    return [(factors[first], factors[second]) for first, second in best.tolist()]


def _curves_in_full(problem: Problem, family: Family) -> Fits:
    lasso = Objective(family=family, scale="standard", first_of_copies=True)
    if lasso.is_squared:
        return Solver(problem, lasso).fits(RANKING_ALPHA * problem.y_unit / np.sqrt(problem.count))
    solver = NewtonSolver(problem, replace(lasso, tol=SEARCH_GAP))
    alpha = RANKING_SHARE * solver.top / np.sqrt(problem.count)
    return alone(None, solver.job(np.array([alpha or 1.0])))


def _weightiest_factors(basis: Basis, sizes: Array) -> Array:
    """The places of the factors whose features, with their bends, have the largest effects."""
    of_features, of_bends = np.split(sizes, [len(sizes) - len(basis.bends)])
    bent = np.array([bend.feature for bend in basis.bends], int)
    of_features = of_features + np.bincount(bent, of_bends, len(of_features))
    of_factors = of_features[[factor.feature for factor in basis.factors]]
    return np.sort(np.argsort(-of_factors, kind="stable")[:MOST_FACTORS])
