"""Solve on the few columns that may matter, then check all others for a run of alphas at once."""

import numpy as np

from shrinkage.data.problem import GramProblem, Problem
from shrinkage.data.storage import ALL, Array
from shrinkage.solvers.active_set import descend
from shrinkage.solvers.certificate import Certificate, certify, rounding_bound
from shrinkage.solvers.engine import Engine
from shrinkage.solvers.penalty import Penalty
from shrinkage.solvers.result import Solution, joined
from shrinkage.solvers.screening import SPARE, Point, entry_forecast, likely_columns
from shrinkage.solvers.systems import ActiveSystems


def null_point(problem: Problem, penalty: Penalty, target: int) -> Point:
    """Where the path starts: only free features are fitted, and the first other is about to be."""
    corr, coef = problem.corr[target], penalty.clip(np.zeros(problem.features))
    free = penalty.free
    held = (free | (coef != 0)).nonzero()[0]
    if len(held):
        inner = penalty.take(held)
        lower, upper = inner.bounds or (-np.inf, np.inf)
        fixed = np.where(free[held], lower, coef[held]), np.where(free[held], upper, coef[held])
        inner = Penalty(inner.l1, inner.l2, fixed)
        systems = ActiveSystems(problem.columns.take(held), inner.l2)
        coef[held], _ = descend(systems, corr[held], inner, 0.0, coef[held], problem.y_unit[target])
        corr = problem.residuals(held, coef[held][None], target)[0][0]
        corr *= np.abs(corr) > rounding_bound(coef, problem.y_unit[target])
    l1 = penalty.l1 if penalty.l1.all() else np.where(penalty.l1 > 0, penalty.l1, np.inf)
    return Point(float((penalty.pull_at_zero(corr) / l1).max()), coef, corr)


def solve_path(
    problem: Problem,
    penalty: Penalty,
    alphas: Array,
    target: int,
    point: Point,
    tol: float,
    max_iter: int | None,
) -> Solution:
    """Fits at decreasing alphas, for any penalty, from the null point."""
    engine = Engine(problem, penalty, target, len(alphas) > 1, tol, max_iter)
    if not _worth_screening(engine):
        engine.work_on(ALL)
        return _run(engine, alphas, point)[0]

    before, missed, done, runs = point, np.zeros(0, int), 0, []
    floor = 1e-9 * point.alpha  # below this, intermediate alphas are no help
    while done < len(alphas):
        entries = entry_forecast(penalty, before, point, missed)
        index, reach = likely_columns(entries, point, alphas[-1], engine.cheap_columns)
        reach = reach if point.alpha > floor else 0
        run = alphas[done : done + np.count_nonzero(alphas[done:] >= reach)]
        asked = len(run) > 0
        run = run if asked else np.array([reach])
        engine.work_on(index)
        solution, certificate = _run(engine, run, point)
        beaten = _beaten(engine, certificate, run)
        good = int(beaten.any(1).argmax()) if beaten.any() else len(run)
        missed = _worst_missed(missed[:0] if good else missed, beaten, certificate, engine)
        if not good:
            continue
        if asked:
            runs.append((solution, good))
            done += good
        if run[good - 1] < point.alpha:
            earlier = max(good - 4, 0)
            closer = run[good - 1] < run[earlier] < point.alpha
            before = Point(run[earlier], point.coef, certificate.corr[earlier]) if closer else point
            coef = np.zeros(problem.features)
            coef[solution.index] = solution.coefs[good - 1]
            point = Point(float(run[good - 1]), coef, certificate.corr[good - 1])
    return joined(runs, problem.features)


def _worth_screening(engine: Engine) -> bool:
    """With few columns, or cheap ones, working sets cost more than they save."""
    problem, p = engine.problem, engine.problem.features
    if isinstance(problem, GramProblem):
        small = p <= 1500
    else:
        small = p <= 420 or (engine.piecewise_linear and p <= 2000 and problem.count * p <= 150_000)
    return not small and bool(engine.penalty.l1.any())


def _run(engine: Engine, alphas: Array, start: Point) -> tuple[Solution, Certificate]:
    """Solve on the working set, certify, and repair what rounding or a tie has spoilt."""
    coefs, steps = engine.solve(alphas, start.alpha, start.coef[engine.index])
    for repaired in (False, True):
        index, used = engine.support(coefs)
        certificate = certify(engine.problem, engine.penalty, alphas, index, used, engine.target)
        if repaired or certificate.at_rounding.all():
            break
        spoilt = ~certificate.at_rounding & ~_beaten(engine, certificate, alphas).any(1)
        if not engine.repair(alphas, coefs, spoilt.nonzero()[0], start.coef[engine.index]):
            break
    counts = np.full(len(alphas), -(-steps // len(alphas)))
    return Solution(index, used, certificate.gaps, certificate.at_rounding, counts), certificate


def _beaten(engine: Engine, certificate: Certificate, alphas: Array) -> Array:
    """For each alpha, the columns outside the working set that ought to have entered."""
    doubtful = (~certificate.at_rounding & (certificate.entry > alphas)).nonzero()[0]
    if engine.index is ALL or not len(doubtful):
        return np.zeros((len(alphas), 0), bool)
    penalty, beaten = engine.penalty, np.zeros(certificate.corr.shape, bool)
    limit = alphas[doubtful, None] * penalty.l1
    beaten[doubtful] = penalty.pull_at_zero(certificate.corr[doubtful]) > limit
    beaten[:, engine.index] = False
    return beaten


def _worst_missed(known: Array, beaten: Array, certificate: Certificate, engine: Engine) -> Array:
    new, penalty = np.flatnonzero(beaten.any(0)), engine.penalty
    room = max(SPARE, len(known), len(engine.corr) // 4)
    if len(new) > room:  # a long step makes most columns violate, though few will enter
        pull = np.abs(certificate.corr[beaten.any(1).argmax(), new]) / penalty.l1[new]
        new = new[np.argpartition(-pull, room)[:room]]
    return np.concatenate([known, new])
