"""From a dataset and its splits to each model's fit, at the alpha that the split itself chose."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from shrinkage.data.dataset import Dataset
from shrinkage.data.problem import Problem
from shrinkage.data.storage import Array
from shrinkage.errors import ConvergenceWarning
from shrinkage.estimators.fitting import run_solver, warn_if_short
from shrinkage.selection.curve import Curve
from shrinkage.selection.family_paths import fitted
from shrinkage.selection.folds import Folds
from shrinkage.selection.tuning import Candidate, choose
from shrinkage.solvers.descent import Descent
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.result import Fits
from shrinkage.solvers.solve import Solver
from shrinkage.tables.schema import Schema
from shrinkage.workflow.candidates import Lineup
from shrinkage.workflow.predictors import Predictor
from shrinkage.workflow.settings import ModelName, Settings


@dataclass(frozen=True)
class Tuned:
    """One model, as one split tuned it."""

    candidate: int  # its place in the lineup
    place: int  # of the alpha, on that candidate's grid
    objective: Objective  # with `alpha`, as the model's estimator would take it
    alpha: float
    standard_l1_ratio: float | None  # the elastic net's mix on y / sd(y), if it was tuned so
    curve: Curve | None  # None if there was nothing to choose

    @classmethod
    def of(
        cls,
        candidates: Sequence[Candidate],
        curves: list[Curve] | None,
        among: Sequence[int],
        settings: Settings,
        y_unit: float,
    ) -> Tuned:
        """The best of one model's candidates, whose places are `among`."""
        choice = choose(curves, settings.rule, among) if curves else None
        best, place = (choice.candidate, choice.place) if choice else (0, 0)
        asked = candidates[best].objective
        objective, factor = asked.on_plain_target(y_unit)
        alpha = float(factor * (choice.alpha if choice else candidates[best].alphas[0]))
        curve = replace(choice.curve, alphas=factor * choice.curve.alphas) if choice else None
        ratio = asked.l1_ratio if asked.standard_target else None
        return cls(best, place, objective, alpha, ratio, curve)


@dataclass(frozen=True)
class TunedFit:
    tuned: Tuned
    predictor: Predictor
    gap: float  # as a share of the null loss
    shortfall: float  # the same, if the fit is not certified; or else 0
    losses: Array | None = None  # by epoch, for a teaching solver

    @classmethod
    def of(cls, tuned: Tuned, schema: Schema, fits: Fits, losses: Array | None = None) -> TunedFit:
        """From the fit at one alpha."""
        predictor = Predictor.pruned(schema, fits.full_coefs()[:, 0], fits.intercepts[:, 0])
        gap = fits.gaps.item(0) / (fits.null_loss.item(0) or 1)
        return cls(tuned, predictor, gap, fits.shortfall, losses)


def tuned_fits(
    problem: Problem,
    schema: Schema,
    lineup: Lineup,
    candidates: list[Candidate],
    curves: list[Curve] | None,
    settings: Settings,
    quietly: bool = False,
) -> dict[ModelName, TunedFit]:
    """Each model at its own best. `quietly` leaves a descent's messages to the final fit."""
    found = {}
    for model, places in lineup.places.items():
        tuned = Tuned.of(candidates, curves, places, settings, problem.y_unit.item())
        solver = Solver(problem, tuned.objective)
        start = None if lineup.descent else _along_the_grid(solver, tuned)
        fits, losses = _fit_once(solver, tuned.alpha, start, lineup.descent, quietly)
        found[model] = TunedFit.of(tuned, schema, fits, losses)
    return found


def family_fits(
    dataset: Dataset, wanted: Sequence[tuple[Folds, Schema, Tuned]]
) -> Iterator[tuple[TunedFit, Array]]:
    """Under another family: each of these fits, in shared passes, and its baseline."""
    at_alphas = [(train, Candidate(t.objective, np.array([t.alpha]))) for train, _, t in wanted]
    for (_, schema, tuned), path in zip(wanted, fitted(dataset, at_alphas, {}), strict=True):
        warn_if_short(path.fits.shortfall, "The fit")
        yield TunedFit.of(tuned, schema, path.fits), path.null_means


def _along_the_grid(solver: Solver, tuned: Tuned) -> Array | None:
    """A start for the elastic net, whose one leap to a weak penalty stalls on dependent columns."""
    if tuned.curve is None or not 0 < solver.objective.l1_ratio < 1:
        return None
    return solver.fits(tuned.curve.alphas[: tuned.place + 1]).full_coefs()[:, -1]


def _fit_once(
    solver: Solver, alpha: float, start: Array | None, descent: Descent | None, quietly: bool
) -> tuple[Fits, Array | None]:
    with warnings.catch_warnings():
        if descent and quietly:
            warnings.simplefilter("ignore", ConvergenceWarning)
            descent = replace(descent, progress=None)
        fits, histories = run_solver(solver, np.array([alpha]), descent, start)
    return fits, histories[0].losses if histories else None
