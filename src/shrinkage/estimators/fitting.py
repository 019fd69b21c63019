"""Run the solver that was asked for, and say so if its answer is not certified."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from shrinkage.data.storage import Array
from shrinkage.errors import ConvergenceWarning, warn
from shrinkage.solvers.descent import Descent, History, run_descent
from shrinkage.solvers.result import BY_ALPHA, BY_TARGET, Fits, joined
from shrinkage.solvers.solve import Solver

STRETCH = 0.5  # its last alpha over its first, at the least
REMEDIES = {
    None: "Raise max_iter or alpha, or scale the columns.",
    "gradient": 'Allow more epochs, leave the learning rate out, or use solver="auto".',
    "proximal": 'Allow more epochs, leave the learning rate out, or use solver="auto".',
    "subgradient": 'Subgradient steps only approach the optimum; "proximal" and "auto" reach it.',
}


def run_solver(
    solver: Solver, alphas: Array, descent: Descent | None, start: Array | None = None
) -> tuple[Fits, list[History]]:
    """Fits by target and alpha; for a teaching solver, also each one's history in the same order.

    The exact solvers take a warm `start`. A descent always starts from zero.
    """
    fits, histories = (
        _descended(solver, alphas, descent) if descent else (solver.fits(alphas, start), [])
    )
    warn_if_short(fits.shortfall, "The fit", descent)
    return fits, histories


def stretches_until(
    solver: Solver, alphas: Array, descent: Descent | None, most: int
) -> Iterator[Fits]:
    """The path a stretch at a time, until before the first fit with more than `most` features."""
    fits, done = None, 0
    while done < len(alphas):
        stretch = alphas[done:][alphas[done:] >= STRETCH * alphas[done]]
        if descent:
            fits = _descended(solver, stretch, descent)[0]
        else:
            fits = solver.onward(stretch, alphas[done - 1], fits) if fits else solver.fits(stretch)
        counts = np.count_nonzero(fits.coefs.any(0), axis=1)
        allowed = int(np.logical_and.accumulate(counts <= most).sum())
        if not (done or allowed):
            raise ValueError(
                f"The first alpha already has {counts[0]} features, and max_features is {most}."
            )
        yield fits.take(slice(allowed))
        done = done + allowed if allowed == len(stretch) else len(alphas)


def _descended(solver: Solver, alphas: Array, descent: Descent) -> tuple[Fits, list[History]]:
    features, paths, histories = solver.problem.features, [], []
    by_target = np.broadcast_to(alphas, (solver.problem.targets, alphas.shape[-1]))
    for target, own in enumerate(by_target):
        runs = [run_descent(solver, descent, alpha, target) for alpha in own]
        paths.append(joined([solution for solution, _ in runs], features, BY_ALPHA))
        histories += [history for _, history in runs]
    fits = solver.in_callers_units(joined(paths, features, BY_TARGET))
    # Those intercepts are the best for the slopes. A descent keeps the ones that it got to.
    short_by = np.reshape([history.mean_residual for history in histories], by_target.shape)
    return replace(fits, intercepts=fits.intercepts - short_by), histories


def warn_if_short(shortfall: float, what: str, descent: Descent | None = None) -> None:
    """Warn that `what` is not certified, unless its shortfall is 0."""
    if shortfall:
        warn(
            f"{what} did not converge: its duality gap is {shortfall:.2g} of the null model's "
            f"loss. {REMEDIES[descent.rule if descent else None]}",
            ConvergenceWarning,
        )
