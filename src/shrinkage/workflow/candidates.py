"""The models that the settings ask to compare, with their grids of alphas."""

from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from shrinkage.data.problem import Problem
from shrinkage.data.scaling import SCALES
from shrinkage.estimators.options import Options
from shrinkage.selection.criteria import adaptive_factors
from shrinkage.selection.curve import Candidate
from shrinkage.solvers.descent import Descent
from shrinkage.solvers.grid import default_grid, geometric
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.relaxation import GAMMAS
from shrinkage.solvers.solve import Solver
from shrinkage.workflow.settings import Settings

PER_DECADE = 12  # the error changes by far less than its standard error between such neighbours


@dataclass(frozen=True)
class Candidates:
    names: list[str]  # the model that each objective belongs to
    objectives: list[Objective]
    descent: Descent | None

    @property
    def models(self) -> list[str]:
        return list(dict.fromkeys(self.names))


def candidates_of(settings: Settings, width: int) -> Candidates:
    models = ["ridge", "lasso", "elastic-net"] if settings.model == "auto" else [settings.model]
    scales = SCALES if settings.search else [None if settings.scale == "none" else settings.scale]
    mixed = settings.l1_ratio or ([0.1, 0.5, 0.9] if settings.search else [0.5])
    names, objectives = [], []
    for model, scale in product(models, scales):
        options = Options(
            scale=scale,  # type: ignore[arg-type]
            positive=settings.positive,
            solver=settings.solver,
            learning_rate=settings.learning_rate,
            max_iter=settings.epochs,
            patience=settings.patience,
        )
        ratios = {"ridge": [0.0], "elastic-net": mixed}.get(model, [1.0])
        for ratio, gamma in product(ratios, GAMMAS if model == "relaxed-lasso" else [1.0]):
            objective = replace(options._objective(width, ratio, model == "ridge"), gamma=gamma)
            objective = replace(objective, first_of_copies=ratio == 1)
            if model == "elastic-net" and settings.alpha is None:
                objective = replace(objective, standard_target=True)
            if model == "adaptive-lasso":
                objective = replace(objective, penalty_factor=adaptive_factors)
            descent = options._descent(objective)
            names.append(model)
            objectives.append(objective)
    return Candidates(names, objectives, descent)


def grids_of(candidates: Candidates, problem: Problem, settings: Settings) -> list[Candidate]:
    """Each objective's alphas. A random search draws them, and may leave an objective one only."""
    generator, grids = np.random.default_rng(settings.seed), []
    for name, objective in zip(candidates.names, candidates.objectives, strict=True):
        if settings.alpha is not None:
            grids.append((objective, np.array([float(settings.alpha)])))
            continue
        top, bottom = default_grid(Solver(problem, objective), 2, None)
        if objective.l1_ratio and (problem.sparse or problem.count < problem.features):
            bottom *= 10  # the last decade is the costly one; it is added if the error still falls
        if settings.search == "random":
            count = -(-settings.trials // candidates.names.count(name))
            alphas = top * (bottom / top) ** np.sort(generator.random(count))
        else:
            density = PER_DECADE if objective.l1_ratio else PER_DECADE / 2
            alphas = geometric(top, bottom / top, round(density * np.log10(top / bottom)) + 1)
        grids.append((objective, alphas))
    return grids
