"""What is kept of a fit: the record that is saved, and the details that only a report shows."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from shrinkage.data.problem import Problem
from shrinkage.data.storage import Array
from shrinkage.estimators.options import Options, objective_of
from shrinkage.selection.stability import TALL_FOLDS, stability
from shrinkage.solvers.solve import Solver
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.reading import TypedBatch
from shrinkage.tables.schema import Schema
from shrinkage.workflow.assessment import EACH_MODEL, Assessment
from shrinkage.workflow.datasets import dataset_of
from shrinkage.workflow.fold_plan import Keys
from shrinkage.workflow.intervals import kept_residuals
from shrinkage.workflow.model_file import (
    Accuracy,
    Compared,
    Details,
    Saved,
    SavedCurve,
    SavedStability,
)
from shrinkage.workflow.preparation import Prepared
from shrinkage.workflow.settings import Settings
from shrinkage.workflow.training import Trained, TunedFit


def saved_of(
    prepared: Prepared, trained: Trained, found: Assessment, notes: list[str], settings: Settings
) -> Saved:
    """The model as its file holds it."""
    chosen, final = trained.chosen, trained.final
    comparison = [
        Compared(model=each.model, alpha=each.alpha, nonzero=int(np.count_nonzero(coef)), rmse=rmse)
        for each, coef, rmse in zip(
            trained.tuned, final.coefs, found.errors.rmse[EACH_MODEL].tolist(), strict=True
        )
    ]
    return Saved(
        schema=final.schema,
        model=chosen.model,
        alpha=chosen.alpha,
        l1_ratio=chosen.objective.l1_ratio,
        standard_l1_ratio=chosen.standard_l1_ratio,
        gamma=chosen.objective.gamma,
        scale=chosen.objective.scale or "none",
        gap=chosen.fits.gaps.item() / (chosen.fits.null_loss.item() or 1),
        rows=trained.problem.count,
        target_mean=final.baseline,
        intercept=float(final.intercepts[final.chosen]),
        coefficients=final.coefs[final.chosen].tolist(),
        deviations=trained.problem.deviation.tolist(),
        accuracy=Accuracy(method=trained.plan.method, **found.figures()),
        comparison=comparison,
        residuals=kept_residuals(found.pairs, final.schema.target),
        curve=_saved_curve(chosen, settings),
        stability=_stability(prepared, final.schema, settings) if settings.stability else None,
        notes=notes,
    )


def details_of(trained: Trained, found: Assessment, inputs: Sequence[Path]) -> Details:
    chosen = trained.chosen
    path = None if chosen.curve is None else _path(trained.problem, chosen, chosen.curve.alphas)
    return Details([each.absolute() for each in inputs], found.pairs, chosen.losses, path)


def _saved_curve(chosen: TunedFit, settings: Settings) -> SavedCurve | None:
    if chosen.curve is None or not np.isfinite(chosen.curve.mean).any():
        return None
    curve = chosen.curve.take(np.isfinite(chosen.curve.mean))
    return SavedCurve(
        measure="mean squared error"
        if settings.select in ("cv", "loo")
        else settings.select.upper(),
        alphas=curve.alphas.tolist(),
        mean=curve.mean.tolist(),
        standard_error=curve.standard_error.tolist(),
    )


def _path(problem: Problem, chosen: TunedFit, alphas: Array) -> tuple[Array, Array]:
    """Coefficients per standard deviation along the grid."""
    alphas = alphas[alphas > 0]
    (coefs,) = Solver(problem, chosen.objective).fits(alphas).full_coefs()
    return alphas, coefs * problem.deviation


def _stability(prepared: Prepared, schema: Schema, settings: Settings) -> SavedStability:
    # Another seed than that of the folds, or of the sample.
    keys = Keys(prepared.fold_column if settings.group else None, False, settings.seed + 2)
    encoder = Encoder(schema)
    dataset = dataset_of(prepared.table, encoder, partial(_random_fold, keys), TALL_FOLDS)
    lasso = objective_of(Options(scale="standard", positive=settings.positive), encoder.width, 1.0)
    found = stability(dataset, lasso, settings.seed)
    return SavedStability(
        frequencies=found.frequencies.tolist(),
        threshold=found.threshold,
        false_selection_bound=found.false_selection_bound,
    )


def _random_fold(keys: Keys, batch: TypedBatch) -> Array:
    return (keys.of(batch) % TALL_FOLDS).astype(int)
