"""The solver that an objective needs."""

from collections.abc import Sequence

from shrinkage.data.passes import together
from shrinkage.data.problem import Problem
from shrinkage.solvers.groups.tasks import TaskSolver
from shrinkage.solvers.newton.solver import NewtonSolver
from shrinkage.solvers.objective import Objective
from shrinkage.solvers.solve import Solver


def solver_for(problem: Problem, objective: Objective) -> Solver:
    """Under ridge, tasks have no bearing on each other."""
    if not objective.is_squared:
        return NewtonSolver(problem, objective)
    has_tasks = objective.multi_task and problem.targets > 1 and objective.l1_ratio > 0
    return (TaskSolver if has_tasks else Solver)(problem, objective)


def ready_solvers(problem: Problem, objectives: Sequence[Objective]) -> list[Solver]:
    """One for each objective, whose null models have been fitted in the same passes."""
    solvers = [solver_for(problem, objective) for objective in objectives]
    jobs = [(each.prepare(), None) for each in solvers if isinstance(each, NewtonSolver)]
    together(problem.source, jobs)
    for solver in solvers:
        solver.require_optimum()
    return solvers
