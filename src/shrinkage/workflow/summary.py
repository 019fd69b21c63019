"""What is kept of a fit: the record that is saved, and the details that only a report shows."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from msgspec import structs

from shrinkage.data.levels import LevelMatrix
from shrinkage.data.problem import Problem
from shrinkage.data.rows import in_memory, in_sample
from shrinkage.data.storage import ALL, Array, Matrix
from shrinkage.estimators.options import Options, objective_of
from shrinkage.selection.class_sums import ClassSums
from shrinkage.selection.stability import TALL_FOLDS, stability
from shrinkage.solvers.choice import solver_for
from shrinkage.solvers.objective import Objective
from shrinkage.tables.basis import usual_range
from shrinkage.tables.columns import Quantity
from shrinkage.tables.encoding import BLOCK_ENTRIES, Encoder
from shrinkage.tables.reading import TypedBatch
from shrinkage.tables.schema import Schema
from shrinkage.workflow.assessment import EACH_MODEL, Assessment
from shrinkage.workflow.datasets import dataset_of
from shrinkage.workflow.effects import Effects
from shrinkage.workflow.fold_plan import Keys
from shrinkage.workflow.intervals import calibrated
from shrinkage.workflow.model_file import (
    Accuracy,
    Compared,
    Details,
    Histogram,
    Output,
    Saved,
    SavedCurve,
    SavedEffect,
    SavedStability,
)
from shrinkage.workflow.predictors import Predictor
from shrinkage.workflow.preparation import Prepared
from shrinkage.workflow.settings import Settings
from shrinkage.workflow.training import Trained
from shrinkage.workflow.transfers import transfers_of

REPEATS = 4  # rows are drawn for each that has a weight
BINS = 30  # of a histogram


def saved_of(
    prepared: Prepared, trained: Trained, found: Assessment, notes: list[str], settings: Settings
) -> Saved:
    """The model as its file holds it."""
    entry, tuned, predictor = trained.final.chosen, trained.chosen.tuned, trained.chosen.predictor
    schema, encoder = predictor.schema, Encoder(predictor.schema)
    X = encoder.matrix(_typical_rows(prepared, encoder), training=True)
    means, deviations = _statistics(trained, X)
    first, *further = _outputs(predictor, trained.final.baseline, means, X)
    residuals, bands = (
        ([], None) if schema.target.classes else calibrated(found.pairs, schema.target)
    )
    return Saved(
        schema=schema,
        model=entry.model,
        terms=entry.recipe.terms,
        alpha=tuned.alpha,
        l1_ratio=tuned.objective.l1_ratio,
        standard_l1_ratio=tuned.standard_l1_ratio,
        gamma=tuned.objective.gamma,
        scale=tuned.objective.scale or "none",
        gap=trained.chosen.gap,
        rows=trained.problem.count,
        deviations=deviations.tolist(),
        means=means.tolist(),
        **structs.asdict(first),
        further_classes=further,
        histograms={} if entry.recipe.terms == "linear" else _histograms(schema, prepared),
        accuracy=_accuracy(trained.plan.method, found),
        comparison=_comparison(trained, found),
        residuals=residuals,
        bands=bands,
        curve=_saved_curve(trained, settings),
        stability=_stability(prepared, schema, settings) if settings.stability else None,
        notes=notes,
    )


def _outputs(predictor: Predictor, baseline: Array, means: Array, X: Matrix) -> Iterator[Output]:
    each = np.atleast_2d(predictor.coefs), np.atleast_1d(predictor.intercept), baseline
    for coefs, intercept, mean in zip(*each, strict=True):
        transfers = transfers_of(predictor.schema, coefs, X)
        yield Output(
            target_mean=float(mean),
            intercept=float(intercept),
            coefficients=coefs.tolist(),
            transfers=transfers,
            effects=_ranked(Effects(predictor.schema, coefs, means, transfers), X),
        )


def _accuracy(method: str, found: Assessment) -> Accuracy:
    fields: dict[str, Any] = {"method": method, **found.figures()}
    if isinstance(found.sums, ClassSums):
        fields["confusion"] = found.sums.confusion.tolist()
        fields["calibration"] = list(map(tuple, found.sums.calibration(found.rows).T.tolist()))
    return Accuracy(**fields)


def details_of(
    prepared: Prepared, trained: Trained, found: Assessment, inputs: Sequence[Path]
) -> Details:
    chosen, sample = trained.chosen, prepared.profile.sample
    curve, samples, path = chosen.tuned.curve, {}, None
    target, rows = prepared.schema.target, trained.problem.source
    is_cheap = target.is_squared or (
        rows is not None and in_memory(rows) and target.loss.outputs == 1
    )
    if trained.is_plain and curve is not None and is_cheap:
        path = _path(trained.problem, chosen.tuned.objective, curve.alphas)
    if not trained.is_plain:
        numbers = (each.name for each in prepared.schema.columns if isinstance(each, Quantity))
        samples = {name: sample[name].to_numpy() for name in numbers}
    pairs = None if target.classes else found.pairs
    return Details([each.absolute() for each in inputs], pairs, chosen.losses, path, samples)


def _typical_rows(prepared: Prepared, encoder: Encoder) -> pl.DataFrame:
    """Rows from all over the sample, each as often as its weight says, that are quickly encoded."""
    sample, most = prepared.profile.sample, 1 + BLOCK_ENTRIES // max(encoder.ordinary_width, 1)
    weights = prepared.schema.weights_of(sample)
    if weights is None or not weights.any():
        return sample.filter(in_sample(0, sample.height, most / sample.height))
    count = min(most, REPEATS * sample.height)
    return sample[
        np.searchsorted(weights.cumsum(), (np.arange(count) + 0.5) * weights.sum() / count)
    ]


def _statistics(trained: Trained, X: Matrix) -> Array:
    """The features' means and deviations. The linear problem knows those of a plain model."""
    problem = trained.problem
    if trained.is_plain:
        return np.array([problem.mean, problem.deviation])
    found = np.zeros((2, X.shape[1]))
    found[:, : problem.features] = problem.mean, problem.deviation
    places, values = (X.layout.ordinary, X.ordinary) if isinstance(X, LevelMatrix) else (ALL, X)
    found[:, places] = values.mean(0), values.std(0)
    return found


def _ranked(effects: Effects, X: Matrix) -> list[SavedEffect]:
    sizes = effects.of(X).std(1)
    return [
        SavedEffect(columns=list(effects.groups[place]), size=sizes.item(place))
        for place in np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    ]


def _histograms(schema: Schema, prepared: Prepared) -> dict[str, Histogram]:
    found = {}
    for column in schema.columns:
        values = prepared.profile.sample[column.name].drop_nulls()
        if isinstance(column, Quantity) and len(values):
            low, high = usual_range(np.clip(values.to_numpy(), *column.clip or (None, None)))
            counts = np.bincount(_bins(values.to_numpy(), low, high), minlength=BINS)
            found[column.name] = Histogram(low=low, high=high, counts=counts.tolist())
    return found


def _bins(values: Array, low: float, high: float) -> Array:
    shares = (values[(low <= values) & (values <= high)] - low) / ((high - low) or 1)
    return np.minimum(shares * BINS, BINS - 1).astype(int)


def _comparison(trained: Trained, found: Assessment) -> list[Compared]:
    """A chosen model that not every split has fitted gets the error of the whole procedure."""
    errors = dict(zip(trained.compared, found.errors[EACH_MODEL].tolist(), strict=True))
    errors.setdefault(trained.final.chosen, found.error)
    return [
        Compared(
            model=entry.model,
            terms=entry.recipe.terms,
            log_target=entry.recipe.log,
            alpha=trained.final.fits[entry].tuned.alpha,
            nonzero=int(
                np.count_nonzero(np.atleast_2d(trained.final.fits[entry].predictor.coefs).any(0))
            ),
            **{found.target.measure: error},
        )
        for entry, error in errors.items()
    ]


def _saved_curve(trained: Trained, settings: Settings) -> SavedCurve | None:
    curve = trained.chosen.tuned.curve
    if curve is None or not np.isfinite(curve.mean).any():
        return None
    curve = curve.take(np.isfinite(curve.mean))
    by_criterion = trained.is_plain and settings.select not in ("cv", "loo")
    target = trained.chosen.predictor.schema.target
    usual, factor = ("log loss", 0.5) if target.classes else ("mean deviance", 1)
    usual = "mean squared error" if target.is_squared else usual
    return SavedCurve(
        measure=settings.select.upper() if by_criterion else usual,
        alphas=curve.alphas.tolist(),
        mean=(factor * curve.mean).tolist(),
        standard_error=(factor * curve.standard_error).tolist(),
    )


def _path(problem: Problem, objective: Objective, alphas: Array) -> tuple[Array, Array]:
    """Coefficients per standard deviation along the grid."""
    alphas = alphas[alphas > 0]
    (coefs,) = solver_for(problem, objective).fits(alphas).full_coefs()
    return alphas, coefs * problem.deviation


def _stability(prepared: Prepared, schema: Schema, settings: Settings) -> SavedStability:
    # Another seed than that of the folds, or of the sample.
    keys = Keys(prepared.fold_column if settings.group else None, False, settings.seed + 2)
    # The bends and pairs were picked with the help of the target, so their counts would flatter.
    encoder = Encoder(structs.replace(schema, bends=[], pairs=[]))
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
