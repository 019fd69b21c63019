"""Run the solver that was asked for, and say so if its answer is not certified."""

import sys
import warnings
from dataclasses import replace
from traceback import walk_stack

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.errors import ConvergenceWarning
from shrinkage.solvers.descent import Descent, Trace, run_descent
from shrinkage.solvers.result import Fits, joined
from shrinkage.solvers.solve import Solver

REMEDIES = {
    None: "Raise max_iter or alpha, or scale the columns.",
    "gradient": 'Raise max_iter, set learning_rate=None, or use solver="auto".',
    "proximal": 'Raise max_iter, set learning_rate=None, or use solver="auto".',
    "subgradient": 'Subgradient steps only approach the optimum; "proximal" and "auto" reach it.',
}


def fit(solver: Solver, alphas: Array, descent: Descent | None) -> tuple[Fits, list[Trace]]:
    """Fits by target and alpha; for a teaching solver, also a trace of each in the same order."""
    traces: list[Trace] = []
    if descent is None:
        fits = solver.fit(alphas)
    else:
        problem = solver.problem
        rows = np.broadcast_to(alphas, (problem.targets, alphas.shape[-1]))
        paths = [[run_descent(solver, descent, a, t) for a in row] for t, row in enumerate(rows)]
        solutions = [joined([(t.solution, 1) for t in path], problem.features) for path in paths]
        fits, traces = solver.in_callers_units(solutions), [t for path in paths for t in path]
        errors = np.reshape([trace.intercept_error for trace in traces], rows.shape)
        fits = replace(fits, intercepts=fits.intercepts - errors)
    warn_if_short(fits.shortfall, "The fit", descent)
    return fits, traces


def warn_if_short(shortfall: float, what: str, descent: Descent | None = None) -> None:
    if shortfall:
        warn(
            f"{what} did not converge: its duality gap is {shortfall:.2g} of the null model's "
            f"loss. {REMEDIES[descent.rule if descent else None]}",
            ConvergenceWarning,
        )


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn, pointing at the line that called this package."""
    warnings.warn(message, category, stacklevel=_callers_level())


def _callers_level() -> int:
    """How far up the stack the first frame outside this package lies."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(sys._getframe(1)))
    return next((i for i, name in enumerate(modules, 1) if not name.startswith("shrinkage.")), 1)
