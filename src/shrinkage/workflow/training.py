"""`shrinkage.fit`: read, prepare, compare, measure, and fit on all rows."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from shrinkage.data.rows import row_hash
from shrinkage.data.storage import Array
from shrinkage.estimators.options import Options
from shrinkage.selection.stability import TALL_CELLS, stability
from shrinkage.solvers.solve import Solver
from shrinkage.tables.encoding import Encoder
from shrinkage.tables.files import files_of
from shrinkage.tables.names import counted
from shrinkage.tables.schema import Schema
from shrinkage.workflow.assessment import Assessment, dominating_rows
from shrinkage.workflow.batches import dataset_of
from shrinkage.workflow.candidates import candidates_of
from shrinkage.workflow.dependence import dependence_notes
from shrinkage.workflow.fold_plan import fold_plan, group_keys
from shrinkage.workflow.measuring import measure
from shrinkage.workflow.model import Details, Model
from shrinkage.workflow.model_file import Accuracy, Compared, Saved, SavedCurve, SavedStability
from shrinkage.workflow.outputs import check_outputs
from shrinkage.workflow.preparation import Prepared, prepare, target_file
from shrinkage.workflow.rounds import Choice, Final, Trainer
from shrinkage.workflow.runners import runner_for
from shrinkage.workflow.settings import Settings

KEPT_RESIDUALS = 1999


def fit(data: Any, target: Any, *, progress: bool = False, **options: Any) -> Model:
    """Fit a model of the `target` column to a file, several files or a table in memory.

    Each flag of `shrinkage fit` is a keyword here, with `_` for `-`.
    """
    settings: Settings = Settings.of(options)
    inputs = [
        *files_of(data).tables,
        *files_of(settings.test).tables,
        *filter(None, [target_file(target)]),
    ]
    if len({path.resolve() for path in inputs}) < len(inputs):
        raise ValueError("The test file is also a training file, so its error would not be honest.")
    check_outputs([settings.output, settings.report], inputs)
    with (
        TemporaryDirectory() as scratch,
        runner_for(settings.workers, settings.scheduler, progress) as runner,
    ):
        prepared = prepare(data, target, settings, runner, Path(scratch))
        plan = fold_plan(
            prepared.profile.sample, prepared.schema.target, prepared.fold_column, settings
        )
        candidates = candidates_of(settings, prepared.schema.width)
        # Threads gain little on small matrices, and lose much if another process is busy.
        small = prepared.table.rows * Encoder(prepared.schema).ordinary_width ** 2 < 1e9
        with threadpool_limits(1 if small else None, "blas"):
            model = _trained(Trainer(prepared, plan, candidates, settings, runner), inputs)
    if settings.output:
        model.save(settings.output)
    if settings.report:
        model.report(settings.report)
    return model


def _trained(trainer: Trainer, inputs: list[Path]) -> Model:
    prepared, settings, models = trainer.prepared, trainer.settings, trainer.candidates.models
    outcomes, final = trainer.run(prepared.schema)
    found = measure(trainer, outcomes)
    last, notes = outcomes[-1], [*prepared.notes, *dominating_rows(found)]
    choice = final.choices[last.best]
    if settings.drop_outliers:
        dropped = counted(final.outliers, "outlying row")
        notes.append(f"Did not train on {dropped}; they still count in the error.")
    if settings.log_target:
        plain = measure(trainer, trainer.run(replace(prepared.schema, log_target=False))[0])
        if plain.rmse[0] < found.rmse[0]:
            notes.insert(
                0, f"The plain target does better: RMSE {plain.rmse[0]:,.6g} without --log-target."
            )
    residuals = _residuals(found, last.schema)
    notes = [*dependence_notes(trainer, choice, found.rmse[0], np.array(residuals)), *notes]
    if not choice.certified:
        notes.insert(
            0, f"The fit did not converge: its duality gap is {choice.gap:.2g} of the null loss."
        )
    if found.rmse[0] >= found.rmse[-1] > 0:
        notes.insert(0, "The model predicts no better than the mean does.")
    saved = Saved(
        schema=last.schema,
        model=models[last.best],
        alpha=choice.alpha,
        l1_ratio=choice.objective.l1_ratio,
        standard_l1_ratio=choice.standard_l1_ratio,
        gamma=choice.objective.gamma,
        scale=choice.objective.scale or "none",
        gap=choice.gap,
        rows=final.problem.count,
        target_mean=last.mean,
        intercept=float(last.intercepts[last.best]),
        coefficients=choice.coef.tolist(),
        deviations=final.problem.deviation.tolist(),
        accuracy=Accuracy(
            method=trainer.plan.method,
            rmse=float(found.rmse[0]),
            mae=found.mae,
            r2=found.r2,
            baseline_rmse=float(found.rmse[-1]),
        ),
        comparison=[
            Compared(
                model=name, alpha=each.alpha, nonzero=int(np.count_nonzero(each.coef)), rmse=rmse
            )
            for name, each, rmse in zip(
                models, final.choices, found.rmse[1:-1].tolist(), strict=True
            )
        ],
        residuals=residuals,
        curve=_curve(choice, settings),
        stability=_stability(prepared, last.schema, settings) if settings.stability else None,
        notes=notes,
    )
    path = None if choice.curve is None else _path(final, choice)
    return Model(
        saved,
        Details([each.absolute() for each in inputs], found.pairs[:, 1:], choice.losses, path),
    )


def _residuals(found: Assessment, schema: Schema) -> list[float]:
    """Sorted out-of-sample residuals, thinned evenly, on the scale that the model is fitted on."""
    actual, fitted = found.pairs[:, 1:].T
    if schema.log_target:
        actual, fitted = np.log(np.maximum([actual, fitted], 1e-300))
    residuals = np.sort(actual - fitted)
    count = min(len(residuals), KEPT_RESIDUALS)
    places = np.arange(1, count + 1) * (len(residuals) + 1) / (count + 1) - 1
    return residuals[np.rint(places).astype(int)].tolist()


def _curve(choice: Choice, settings: Settings) -> SavedCurve | None:
    if choice.curve is None or not np.isfinite(choice.curve.mean).any():
        return None
    curve, finite = choice.curve, np.isfinite(choice.curve.mean)
    return SavedCurve(
        measure="mean squared error"
        if settings.select in ("cv", "loo")
        else settings.select.upper(),
        alphas=curve.alphas[finite].tolist(),
        mean=curve.mean[finite].tolist(),
        standard_error=curve.standard_error[finite].tolist(),
    )


def _path(final: Final, choice: Choice) -> tuple[Array, Array]:
    """Coefficients per standard deviation along the grid."""
    assert choice.curve is not None
    alphas = choice.curve.alphas[choice.curve.alphas > 0]
    coefs = Solver(final.problem, choice.objective).fit(alphas).full_coefs()[0]
    return alphas, coefs * final.problem.deviation


def _stability(prepared: Prepared, schema: Schema, settings: Settings) -> SavedStability:
    cells = partial(_random_cells, settings.seed, prepared.fold_column if settings.group else None)
    dataset = dataset_of(prepared.table, schema, cells, TALL_CELLS)
    lasso = Options(scale="standard", positive=settings.positive)._objective(schema.width, 1.0)
    found = stability(dataset, lasso, 100, 0.75, None, settings.seed)
    return SavedStability(
        frequencies=found.frequencies.tolist(),
        threshold=found.threshold,
        false_selection_bound=found.false_selection_bound,
    )


def _random_cells(seed: int, group: str | None, frame: pl.DataFrame, numbers: Array) -> Array:
    keys = numbers if group is None else group_keys(frame.get_column(group))
    return (row_hash(keys, seed + 2) % TALL_CELLS).astype(int)
