"""The models that the settings ask to compare, with their grids of alphas."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from shrinkage.data.problem import Problem
from shrinkage.data.scaling import SCALES, Scale
from shrinkage.data.storage import Array
from shrinkage.estimators.options import Options, descent_of, objective_of
from shrinkage.families import GAUSSIAN
from shrinkage.selection.adaptive import adaptive_factors
from shrinkage.selection.tuning import Candidate
from shrinkage.solvers.choice import ready_solvers
from shrinkage.solvers.descent import Descent
from shrinkage.solvers.grid import default_grid, geometric, log_uniform
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.relaxation import GAMMAS
from shrinkage.solvers.solve import Solver
from shrinkage.tables.schema import Schema
from shrinkage.workflow.settings import ModelName, Settings

COMPARED: list[ModelName] = ["ridge", "lasso", "elastic-net"]
SEARCHED_RATIOS, USUAL_RATIO = (0.1, 0.5, 0.9), 0.5
# Between such neighbours the error changes by far less than its standard error.
PER_DECADE, RIDGE_PER_DECADE = 12, 6
# Under the other families each alpha costs its own products with X, so there are fewer.
FAMILY_PER_DECADE, FAMILY_RIDGE_PER_DECADE, FAMILY_RIDGE_TOP = 6, 4, 0.02
MANY_ROWS = 3000


@dataclass(frozen=True)
class Lineup:
    """The objectives to compare. A model, such as the elastic net, may have several."""

    objectives: list[Objective]
    places: dict[ModelName, list[int]]  # of each model's objectives
    descent: Descent | None

    @classmethod
    def of(cls, settings: Settings, schema: Schema, auto: Sequence[ModelName] = COMPARED) -> Lineup:
        """`auto` are the models to compare if none is named."""
        family, width = schema.target.loss, len(schema.labels())
        objectives: list[Objective] = []
        places: dict[ModelName, list[int]] = {}
        scales = (
            SCALES if settings.search else [None if settings.scale == "none" else settings.scale]
        )
        for model, scale in product(auto if settings.model == "auto" else [settings.model], scales):
            options = Options(
                scale=scale,  # type: ignore[arg-type]
                positive=settings.positive,
                solver=settings.solver,
                learning_rate=settings.learning_rate,
                max_iter=settings.epochs,
                patience=settings.patience,
            )
            for objective in _objectives(model, options, settings, schema, width):
                places.setdefault(model, []).append(len(objectives))
                is_standard = objective.standard_target and family == GAUSSIAN
                objectives.append(replace(objective, family=family, standard_target=is_standard))
                descent = descent_of(options, objective)
        return cls(objectives, places, descent)

    @property
    def scales(self) -> set[Scale | None]:
        return {objective.scale for objective in self.objectives}

    def with_factors(self, factors: Callable[[Problem], Array]) -> Lineup:
        """The same objectives, with each feature's penalty multiplied by its factor."""

        def combined(objective: Objective) -> Callable[[Problem], Array]:
            if objective.penalty_factor is None:
                return factors
            return lambda problem: adaptive_factors(problem, factors(problem))

        objectives = [replace(each, penalty_factor=combined(each)) for each in self.objectives]
        return replace(self, objectives=objectives)

    def candidates(self, problem: Problem, settings: Settings) -> list[Candidate]:
        """Each objective with its alphas. A random search shares a model's trials among its own."""
        if settings.alpha is not None:
            return [Candidate(each, np.array([float(settings.alpha)])) for each in self.objectives]
        candidates = [_on_grid(solver) for solver in ready_solvers(problem, self.objectives)]
        if settings.search == "random":
            generator = np.random.default_rng(settings.seed)
            for own in self.places.values():
                for place in own:
                    first, *_, last = candidates[place].alphas
                    drawn = log_uniform(generator, first, last, -(-settings.trials // len(own)))
                    candidates[place] = replace(candidates[place], alphas=np.sort(drawn)[::-1])
        return candidates


def _objectives(
    model: str, options: Options, settings: Settings, schema: Schema, width: int
) -> list[Objective]:
    if model == "ridge":
        return [objective_of(options, width, 0.0, summed=True)]
    if model == "elastic-net":
        usual = SEARCHED_RATIOS if settings.search else USUAL_RATIO
        ratios = np.atleast_1d(usual if settings.l1_ratio is None else settings.l1_ratio).tolist()
        nets = (objective_of(options, width, ratio) for ratio in ratios)
        tuned = settings.alpha is None
        return [
            replace(net, standard_target=tuned, first_of_copies=net.l1_ratio == 1) for net in nets
        ]
    lasso = replace(objective_of(options, width, 1.0), first_of_copies=True)
    if model == "group-lasso":
        return [replace(lasso, feature_groups=partial(_by_column, _column_numbers(schema)))]
    if model == "relaxed-lasso":
        return [replace(lasso, gamma=gamma) for gamma in GAMMAS]
    return [replace(lasso, penalty_factor=adaptive_factors) if model == "adaptive-lasso" else lasso]


def _column_numbers(schema: Schema) -> Array:
    """For each feature before the pairs, the place of the input column that it comes from."""
    places, groups = {name: place for place, name in enumerate(schema.inputs)}, schema.groups()
    return np.array([places[name] for (name,) in groups[: len(groups) - len(schema.pairs)]])


def _by_column(numbers: Array, problem: Problem) -> Array:
    """Pairs are picked one by one, so each is a group of its own."""
    return np.append(numbers, np.arange(len(numbers), problem.features))


def _on_grid(solver: Solver) -> Candidate:
    problem, objective = solver.problem, solver.objective
    top, bottom = default_grid(solver, 2, None)
    if objective.l1_ratio and (problem.sparse or problem.count < problem.features):
        bottom = min(10 * bottom, top)  # the last decade is the costly one; it is added if needed
    density = PER_DECADE if objective.l1_ratio else RIDGE_PER_DECADE
    if not objective.is_squared and objective.l1_ratio:  # weaker ones lie below the noise
        density, bottom = FAMILY_PER_DECADE, top / max(np.sqrt(problem.count), 10)
    elif not objective.is_squared:
        density, top = FAMILY_RIDGE_PER_DECADE, max(FAMILY_RIDGE_TOP * top, 10 * bottom)
        bottom *= min(MANY_ROWS / problem.count, 1)  # or the grid would only have to go on
    count = max(2, round(density * np.log10(top / bottom)) + 1)
    return Candidate.open_ended(objective, geometric(top, bottom / top, count))
